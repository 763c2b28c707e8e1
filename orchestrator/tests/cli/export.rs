//! `export`, and `import --run`: runs as ATIF and as cases.

use std::path::Path;

use pickrate_core::wire::ToolName;
use pickrate_core::wire::model::Usage;
use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::{CLAUDE_CODE, Mock, Project, call};

/// Has Harbor's own validator read each file in `folder`.
pub(crate) fn harbor_accepts(project: &Project, folder: &str) {
    const SCRIPT: &str = "import pathlib, sys
from harbor.utils.trajectory_validator import TrajectoryValidator
files = list(pathlib.Path(sys.argv[1]).iterdir())
assert files
for file in files:
    validator = TrajectoryValidator()
    assert validator.validate(file), (file, validator.errors)";
    let python = std::env::var("PICKRATE_TEST_HARBOR").unwrap();
    project.spawn(Path::new(&python), &["-c", SCRIPT, folder]).finish().ok();
}

fn exported(project: &Project) -> Value {
    project.run("export -o traces").ok().says("Wrote 1 run");
    let job = project.latest_job()["id"].take();
    serde_json::from_str(&project.read(&format!("traces/{}-1.json", job.as_str().unwrap())))
        .unwrap()
}

#[test]
fn a_turn_has_its_time_tokens_reasoning_and_calls_and_no_key_is_written() {
    let mock = Mock::new(|seen| {
        seen.uses_acme_if(true).but(|reply| {
            reply.reasoning = "It wants an invoice, and sk-later-a-key-1234567890.".into();
            reply.usage = Some(Usage { input: 100, output: 7, cache_read: 900, cache_write: 0 });
        })
    });
    let rest = "prices: {local/m: {input: 1, output: 1, cache_read: 1}}\nprompts: {indirect: [{text: Bill them., holdout: true}]}";
    let project = Project::on(&mock, rest);
    project.quick("run").ok();
    let trajectory = exported(&project.env("OPENAI_API_KEY", "sk-later-a-key-1234567890"));
    let [prompt, first, last] = &trajectory["steps"].as_array().unwrap()[..] else {
        panic!("{trajectory:#}")
    };
    assert_eq!(*prompt, json!({"source": "user", "message": "Bill them.", "step_id": 1}));
    assert_eq!(
        first["metrics"],
        json!({"prompt_tokens": 1000, "completion_tokens": 7, "cached_tokens": 900, "cost_usd": 0.001007})
    );
    assert_eq!(first["tool_calls"][0]["function_name"], "acme/invoice_send");
    assert!(
        first["observation"]["results"][0]["content"].is_string()
            && first["reasoning_content"].as_str().unwrap().starts_with("It wants")
    );
    assert!(first["timestamp"].as_str().unwrap() <= last["timestamp"].as_str().unwrap());
    assert_eq!(
        (
            &trajectory["final_metrics"]["total_prompt_tokens"],
            &trajectory["extra"]["run"]["holdout"]
        ),
        (&json!(2000), &json!(true))
    );
    assert!(!trajectory.to_string().contains("sk-later"));
}

#[test(Docker, Pip, Harbor)]
fn each_sub_agent_has_a_trajectory_of_its_own() {
    let delegate = |prompt: &str| Move::Own {
        tool: ToolName::plain("Agent"),
        arguments: json!({"subagent_type": "general-purpose", "description": "Help", "prompt": prompt, "run_in_background": false}),
    };
    let mock = Mock::new(move |seen| match seen.prompt().contains("Delegate") {
        true => seen.play(&[&["First part.", "Second part."].map(delegate)]),
        false => seen.play(&[&[Move::Shell("echo helped".into())]]),
    });
    let project = Project::with_agents(&mock, CLAUDE_CODE, "prompts: {direct: [Delegate.]}");
    project.run("run").ok();
    let trajectory = exported(&project);
    harbor_accepts(&project, "traces");
    let helpers = trajectory["subagent_trajectories"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(helpers.iter().map(|own| own["steps"].as_array().unwrap().len())),
        [2, 2]
    );
    assert_eq!(trajectory["steps"][1].to_string().matches("subagent_trajectory_ref").count(), 2);
}

#[test]
fn a_run_becomes_a_case_that_is_checked_in_the_same_way() {
    let mock = Mock::new(|seen| seen.play(&[&[call(seen.api, "acme", "invoice_list")]]));
    let checks = "[{called: '*', times: {min: 1, max: 2}, with: {id: '42'}}, {not: {searched: true}}, {in_order: [invoice_list, invoice_send]},
      {any: [{reply: {contains: a}}, {reply: {regex: b+}}, {file: out.txt}, {shell: ls}]}]";
    let prompts = format!(
        "prompts: {{indirect: [{{text: 'Bill: them #1', tool: invoice_send, then: [Yes.], expect: {checks}}}]}}"
    );
    let project = Project::on(&mock, &prompts);
    project.quick("run").ok();
    let explained = || {
        project
            .run("show 1")
            .ok()
            .stdout
            .lines()
            .skip(2)
            .filter(|line| !line.contains("took"))
            .collect::<String>()
    };
    let before = explained();
    project.run("import --run 1 -o cases.yaml").ok().says("1 indirect");
    project.edit("suite.yaml", &prompts, "prompts: cases.yaml");
    project.quick("run").ok();
    assert_eq!(explained(), before);
    project.run("import --run 9 -o other.yaml").exits(2);
}
