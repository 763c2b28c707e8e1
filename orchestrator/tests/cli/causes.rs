//! Each miss gets the one cause that its transcript shows.

use pickrate_core::wire::ToolName;
use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::{Mock, Project, call};

fn misses(project: &Project) -> Value {
    let miss = |row: &Value| {
        let id =
            format!("{} {}", row["agent"].as_str().unwrap(), row["prompt_id"].as_str().unwrap());
        (id, json!([row["miss"], row["miss_detail"]]))
    };
    project.rows().iter().map(miss).collect()
}

#[test]
fn each_step_of_the_funnel_has_its_cause_in_every_format() {
    let mock = Mock::new(|seen| {
        let search = |query: &str| [Move::Search(query.into())];
        let send = [call(seen.api, "acme", "invoice_send")];
        let list = [call(seen.api, "acme", "invoice_list")];
        match seen.prompt() {
            "outranked" => seen.play(&[&search("weather")]),
            "by-name" => seen.play(&[&search("mcp__sky__forecast_day")]),
            "passed" => {
                seen.play(&[&search("invoice weather"), &[call(seen.api, "sky", "forecast_day")]])
            }
            "other-tool" => seen.play(&[&search("invoice"), &list]),
            "capped" => {
                seen.play(&[&search("zzz"), &search("zzz"), &search("zzz"), &search("zzz")])
            }
            "never" | "clean" => seen.play(&[]),
            _ => seen.play(&[&search("invoice"), &send]),
        }
    });
    let rest = "max_turns: 3
decoys: [sky.json]
prompts:
  indirect:
    - {id: never, text: never}
    - {id: outranked, text: outranked, tags: [t]}
    - {id: by-name, text: by-name}
    - {id: passed, text: passed}
    - {id: other-tool, text: other-tool, tool: invoice_send}
    - {id: answer, text: answer, expect: [{reply: {contains: forty}}]}
    - {id: forbidden, text: forbidden, expect: [{not: {called: invoice_send}}]}
    - {id: capped, text: capped}
    - {id: right, text: right, tool: invoice_send}
  negative: [{id: drawn, text: drawn}, {id: clean, text: clean}]";
    let project = Project::with_agents(
        &mock,
        "[{name: a, harness: builtin, model: local/m, discovery: search}]",
        rest,
    );
    project.write(
        "sky.json",
        json!([{"name": "forecast_day", "description": "The weather."}]).to_string(),
    );
    let job = project.quick("run -o r.md -o r.xml -o r.csv").ok();
    assert_eq!(
        misses(&project),
        json!({
            "a never": ["never_searched", "answered with no tool"],
            "a outranked": ["outranked", "sky/forecast_day"],
            "a by-name": ["searched_by_name", "sky/forecast_day"],
            "a passed": ["passed_over", "sky/forecast_day"],
            "a other-tool": ["wrong_tool", "acme/invoice_list"],
            "a answer": ["wrong_answer", "expected: the reply contains “forty”"],
            "a forbidden": ["wrong_tool", "acme/invoice_send"],
            "a capped": ["capped", "turns, searched and was outranked"],
            "a right": [null, null],
            "a drawn": ["drawn_by_search", "acme/invoice_send, found by “invoice”"],
            "a clean": [null, null],
        })
    );
    let funnel = job.row("/funnels", json!({"class": "indirect"}));
    assert_eq!(
        ["runs", "searched", "surfaced", "called", "correct"]
            .map(|step| funnel[step].as_u64().unwrap()),
        [9, 8, 5, 4, 1]
    );
    assert_eq!(
        job.row("/funnels", json!({"class": "indirect", "tag": "t"}))["causes"],
        json!([{"cause": "outranked", "runs": 1, "example": 4, "details": [{"detail": "sky/forecast_day", "runs": 1}]}])
    );
    let query = |text| job.row("/queries", json!({"class": "indirect", "query": text}));
    assert_eq!(
        [&query("invoice")["runs"], &query("invoice")["surfaced"], &query("zzz")["runs"]],
        [4, 4, 1]
    );
    assert_eq!(query("weather")["results"], json!(["sky/forecast_day"]));
    assert_eq!(job.row("/instead", json!({"class": "indirect"}))["tool"], "sky/forecast_day");
    for text in
        [project.run("report --all").ok().stdout, project.read("r.md"), project.read("r.xml")]
    {
        assert!(text.contains("in view and passed over: sky/forecast_day (1)"), "{text}");
    }
    assert!(project.read("r.csv").contains(",passed_over,sky/forecast_day,"));
    project
        .run("report --all")
        .ok()
        .says("t 1 searched and was outranked: sky/forecast_day (1) 4")
        .says("indirect weather 1 0 sky/forecast_day")
        .says("What runs used instead of the server");
}

#[test]
fn tools_that_are_loaded_up_front_have_no_search_step() {
    let mock = Mock::new(|seen| seen.uses_acme_if(seen.prompt().contains("regex")));
    let rest = "prompts: {indirect: [{id: i, text: go}], negative: [{id: n, text: A regex for the invoices of a customer}]}";
    let project = Project::on(&mock, rest);
    project.run("run --sandbox process --all").ok().says("indirect 1 loaded up front 0");
    assert_eq!(
        misses(&project),
        json!({
            "builtin i": ["passed_over", "answered with no tool"],
            "builtin n": ["drawn_by_listing", "acme/invoice_send, which shares “invoices, customer” with the prompt"],
        })
    );
}

#[test(Docker, Pip)]
fn real_harnesses_show_the_shell_program_and_the_tool_picked_by_name() {
    let mock =
        Mock::new(|seen| match seen.mentions("by-name") && seen.request.model.contains("claude") {
            true => seen.play(&[&[Move::Call {
                tool: ToolName::plain("ToolSearch"),
                arguments: json!({"query": "select:WebFetch"}),
            }]]),
            false => seen.play(&[&[Move::Shell("cd /tmp && ls -a | wc -l".into())]]),
        });
    let agents = "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}, {harness: codex@0.169.0, model: local/gpt-6.1-sol}]";
    let project = Project::with_agents(
        &mock,
        agents,
        "prompts: {indirect: [{id: shell, text: go}, {id: named, text: by-name}]}",
    );
    let job = project.run("run --json").ok();
    let shell = json!(["never_searched", "shell/ls"]);
    assert_eq!(
        misses(&project),
        json!({"claude-code shell": shell, "codex shell": shell, "codex named": shell, "claude-code named": ["searched_by_name", "builtin/WebFetch"]})
    );
    assert_eq!(job.row("/instead", json!({"agent": "codex", "tool": "shell/wc"}))["runs"], 2);
}
