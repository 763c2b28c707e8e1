//! The main path, in the process sandbox: a suite becomes runs, and runs become rates.

use pickrate_core::wire::model::Api;
use serde_json::{Value, json};

use crate::support::{Mock, Project, call, prompts};

const HANDOFF: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../suites/handoff");
const NO_ENGINE: &str = "unix:///nonexistent/docker.sock";

#[test]
fn the_demo_needs_no_engine_and_names_its_report() {
    let project = Project::new().env("DOCKER_HOST", NO_ENGINE);
    let demo = project.run("demo").ok().says("Using the process sandbox").says("144 of 144 runs");
    let demo = demo.says("The model is simulated").says("144/144 runs. old used: direct");
    assert!(demo.stdout.lines().all(|line| line.chars().count() <= 100), "{}", demo.stdout);
    let page = project.read(demo.stdout.lines().last().unwrap().strip_prefix("Report: ").unwrap());
    assert!(page.contains("<svg") && page.contains("The model is simulated"));
    let report = project.run("report --json").ok();
    assert_eq!(
        report.row("/comparisons", json!({"class": "indirect", "metric": "used"}))["verdict"],
        "higher"
    );
}

#[test(Time)]
fn the_handoff_suite_plans_1080_runs_and_runs_on_the_simulated_model() {
    let project = Project::new();
    assert_eq!(project.quick(&format!("run {HANDOFF} --dry-run")).ok().json()["planned"], 1080);
    let job = project
        .quick(&format!(
            "run {HANDOFF} --harness builtin --model sim --repeats 1 --filter tag:files"
        ))
        .ok();
    assert_eq!(job.json()["job"]["judge"], "sim");
    let count = |variant, metric| {
        job.count(
            json!({"variant": variant, "class": "indirect", "tag": "files", "metric": metric}),
        )
        .0
    };
    assert!(
        count("new", "used") > count("old", "used"),
        "a renamed tool counts under its old name"
    );
    assert_eq!(count("new", "used_or_offered"), count("new", "used") + count("new", "offered"));
}

#[test(Time)]
fn the_seed_alone_decides_a_simulated_job() {
    let project = Project::new();
    let rows = |flags: &str| {
        project
            .quick(&format!(
                "run {HANDOFF} --harness builtin --model sim --repeats 2 --filter tag:media {flags}"
            ))
            .ok();
        let row = |row: &Value| {
            json!([
                row["prompt_id"],
                row["variant"],
                row["repeat"],
                row["seed"],
                row["metrics"],
                row["tokens"]
            ])
        };
        project.rows().iter().map(row).collect::<Vec<_>>()
    };
    let one_at_a_time = rows("-j 1");
    assert_eq!(one_at_a_time, rows("-j 8"));
    assert_ne!(one_at_a_time, rows("--seed 2"));
    // Rounds in order, and a prompt's variants side by side with one seed.
    assert!(one_at_a_time.is_sorted_by_key(|row| row[2].as_u64()));
    assert!(
        one_at_a_time.chunks(2).all(|pair| pair[0][3] == pair[1][3] && pair[0][1] != pair[1][1])
    );
}

#[test]
fn builtin_searches_calls_and_answers_in_every_api_streamed_or_not() {
    let mock = Mock::new(|seen| {
        let send = pickrate_stubs::Move::Call {
            tool: pickrate_core::wire::ToolName::plain("mcp__acme__invoice_send"),
            arguments: json!({"id": "42"}),
        };
        seen.play(&[&[pickrate_stubs::Move::Search("email".into())], &[send]])
    });
    let agents = "[{name: a, harness: builtin, model: chat/m}, {name: b, harness: builtin, model: messages/m}, {name: c, harness: builtin, model: responses/m}, {name: d, harness: builtin, model: generate/m}]";
    let variants = "metrics: {any: {called: builtin/*}, named: {called: builtin/search_tools}}\nvariants: {whole: {discovery: search}, streamed: {discovery: search, settings: {stream: true}}}\n";
    let project = Project::with_agents(&mock, agents, &format!("{variants}{}", prompts([1, 0, 0])));
    project.quick("run --allow-host").ok();
    let runs = project.show_all(|_| true);
    assert_eq!(runs.len(), 8);
    for run in runs {
        let (transcript, turns) = (&run["transcript"], &run["transcript"]["turns"]);
        assert_eq!(
            turns[0]["actions"][0]["results"],
            json!([{"server": "acme", "name": "invoice_send"}]),
            "{run:#}"
        );
        assert_eq!(turns[1]["actions"][0]["arguments"], json!({"id": "42"}));
        assert_eq!(run["score"]["outcomes"], json!({"any": "no", "named": "yes"}));
        assert_eq!(
            turns[1]["actions"][0]["seen"],
            turns[1]["actions"][0]["result"]["content"][0]["text"]
        );
        assert_eq!(
            (&transcript["reply"], &transcript["ending"]["type"]),
            (&json!("Done."), &json!("finished"))
        );
        assert!(transcript["usage"]["input"].as_u64().unwrap() > 0);
    }
    for (api, stream) in Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        assert_eq!(
            mock.seen()
                .iter()
                .filter(|seen| (seen.api, seen.request.stream) == (api, stream))
                .count(),
            3
        );
    }
}

#[test]
fn checks_follow_renames_decoys_and_expectations() {
    let mock = Mock::new(|seen| match seen.prompt() {
        "send" => seen.play(&[&[call(
            seen.api,
            "acme",
            if seen.mentions("bill") { "bill" } else { "invoice_send" },
        )]]),
        "list" => seen.play(&[&[call(seen.api, "acme", "invoice_list")]]),
        _ => seen.play(&[&[call(seen.api, "rival", "invoice_send")]]),
    });
    let project = Project::on(
        &mock,
        "decoys: [{name: rival, catalog: acme.json}]
variants: {old: {}, new: {tools: {invoice_send: {name: bill}}}}
metrics:
  sent: {called: [invoice_send]}
  by_new_name: {called: bill}
  any: {called: '*'}
  rival: {called: rival/*}
  said: {all: [{reply: {contains: DONE}}, {not: {reply: {regex: '^done'}}}]}
prompts:
  direct: [{text: send, tool: invoice_send}, {text: list, expect: [{metric: sent}]}, other]
",
    );
    let job = project.quick("run").ok();
    for variant in ["old", "new"] {
        let counts = ["sent", "by_new_name", "any", "rival", "said", "correct"]
            .map(|metric| job.count(json!({"variant": variant, "metric": metric})));
        assert_eq!(counts, [(1, 3), (1, 3), (2, 3), (1, 3), (3, 3), (1, 2)], "{variant}");
    }
}

#[test]
fn a_capped_run_counts_what_it_did_and_leaves_the_rest_open() {
    let mock = Mock::new(|seen| {
        let tool = [call(
            seen.api,
            "acme",
            if seen.prompt() == "d0" { "invoice_send" } else { "invoice_list" },
        )];
        seen.play(&[&tool[..]; 9])
    });
    let metrics =
        "max_turns: 2\nmetrics: {sent: {called: invoice_send}, unsent: {not: {metric: sent}}}\n";
    let job = Project::on(&mock, &format!("{metrics}{}", prompts([2, 0, 0])))
        .quick("run")
        .ok()
        .says("within 2 turns");
    let rate = |metric| job.row("/rates", json!({"metric": metric}));
    assert_eq!(
        [&rate("sent")["successes"], &rate("sent")["capped"], &rate("sent")["unsettled"]],
        [1, 2, 1]
    );
    assert_eq!(rate("sent")["bounds"]["range"], json!([0.5, 1.0]));
    assert_eq!(rate("unsent")["successes"], 0, "not having called it yet is not a yes");
    assert_eq!(
        mock.seen().len(),
        4,
        "the request past the cap is never sent, and a capped run never retried"
    );
}

#[test(Time)]
fn flags_select_and_replace() {
    let project = Project::new();
    project.write(
        "suite.yaml",
        "server: acme.json
agents: [{harness: claude-code@2.1.358, model: anthropic/a}, {harness: codex@0.169.0, model: openai/b}]
variants: {old: {}, new: {}}
prompts: {direct: [a], indirect: [{text: b, tags: [x]}, {id: c, text: c}], negative: [{text: d, tags: [x]}]}
",
    );
    for (flags, planned) in [
        ("", 96),
        ("--repeats 1 --agent codex --variant new", 4),
        ("--repeats 1 --harness builtin --model sim", 8),
        ("--repeats 1 --harness builtin --model sim --model sim/other", 16),
        ("--repeats 1 --filter class:direct --filter class:negative", 8),
        ("--repeats 1 --filter tag:x --filter class:negative", 4),
        ("--repeats 1 --filter id:c", 4),
    ] {
        assert_eq!(
            project.quick(&format!("run --dry-run {flags}")).ok().json()["planned"],
            planned,
            "{flags}"
        );
    }
    project
        .quick("run --variant nwe")
        .refuses(2, "--variant: the suite has no `nwe`; did you mean `new`?");
    project.quick("run --filter tag:y").refuses(2, "no prompt has the tag `y`");
    project.quick("run --model openai/b").refuses(2, "have no API in common");
}

#[test]
fn what_is_missing_is_said_once_and_no_job_is_made() {
    let project = Project::new().env("DOCKER_HOST", NO_ENGINE);
    project.run("run").refuses(2, "there is no suite.yaml");
    project.write(
        "suite.yaml",
        "server: acme.json\nagents: [{harness: claude-code@2.1.358, model: anthropic/m}]\nprompts: {direct: [a]}",
    );
    project.run("run").refuses(2, "ANTHROPIC_API_KEY is not set");
    project
        .run("run --model sim")
        .refuses(3, "no Docker engine answers at unix:///nonexistent/docker.sock");
    project.run("run --model sim -o out.pdf").refuses(2, "the extension picks the format");
    project.run("run --model sim -o acme.json").refuses(2, "one of the command's own inputs");
    project.run("report").refuses(2, "there are no jobs yet");
    assert_eq!(project.run("jobs --json").ok().json()["jobs"], json!([]));
}

#[test]
fn nothing_of_a_suites_choosing_runs_on_the_host_unless_allowed() {
    let project = Project::new();
    for (agent, rest) in [
        ("{harness: claude-code@2.1.358, model: sim}", ""),
        ("{harness: builtin, model: sim, env: {LD_PRELOAD: ./x.so}}", ""),
        ("{harness: builtin, model: sim}", "variants: {a: {files: {x: y}}}"),
        (
            "{harness: builtin, model: sim}",
            "judge: {command: touch ran}\nmetrics: {m: {judge: Well?}}",
        ),
    ] {
        project.write(
            "suite.yaml",
            format!("server: acme.json\nagents: [{agent}]\nprompts: {{direct: [a]}}\n{rest}"),
        );
        project.quick("run").refuses(2, "pass --allow-host");
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn direct_prompts_that_score_zero_are_called_a_likely_fault() {
    let mock = Mock::new(|seen| seen.uses_acme_if(false));
    Project::on(&mock, &prompts([2, 0, 0])).quick("run").ok().says("usually means a broken set-up");
}

#[test]
fn the_default_job_is_the_latest_of_this_folders_suite() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &prompts([1, 0, 0]));
    project.write("other.yaml", project.read("suite.yaml") + "name: other\n");
    let ours = project.quick("run").ok().json();
    let other = project.quick("run other.yaml").ok().json();
    assert_eq!(project.run("report --json").ok().json(), ours);
    assert_eq!(
        project
            .run(&format!("report --json {}", &other["job"]["id"].as_str().unwrap()[..6]))
            .ok()
            .json(),
        other
    );
    project.run("jobs").ok().says("other").says("complete 1/1");
    project.run("show 1").ok().says("calls acme/invoice_send {\"id\":\"42\"}").says("used: yes");
    project.run("show 2").refuses(2, "has no run 2");
}

#[test]
fn the_doctor_gives_each_failure_its_remedy_and_no_keys_value() {
    let project = Project::new().env("OPENAI_API_KEY", "dummy-doctor-key");
    let healthy = project
        .quick("doctor")
        .ok()
        .says("builtin reached the server in a simulated run")
        .says("OPENAI_API_KEY is set");
    assert!(!healthy.stdout.contains("dummy-doctor-key"));
    project.write(
        "suite.yaml",
        "server: acme.json\nagents: [{harness: builtin, model: anthropic/m}]\nprompts: {direct: [a]}",
    );
    let sick = project
        .env("DOCKER_HOST", NO_ENGINE)
        .run("doctor --json")
        .exits(3)
        .says("set it, or try")
        .says("start it, or pass");
    let failed = ["suite", "database", "key of anthropic", "engine"]
        .map(|name| sick.row("/checks", json!({"name": name}))["ok"] == false);
    assert_eq!(failed, [false, false, true, true]);
}
