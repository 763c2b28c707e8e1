//! The makers' own programs in whole jobs, in real containers. `conformance` has what each must do in each mode.

use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::{Answer, Mock, Project, Seen, call, say};

/// Each spelling that a harness could take for an option, a command, a file or a template.
fn awkward_prompts() -> [String; 4] {
    [
        "--help me: $(date) `id` ${home} {{ x }} 請求書 🧾\r\n\ttwo lines \n".to_owned(),
        "-".to_owned(),
        "/usr/bin is full".to_owned(),
        "A long brief, line by line.\n".repeat(7_500),
    ]
}

fn model(seen: &Seen) -> Answer {
    let tool = |server, name| call(seen.api, server, name);
    match seen.prompt() {
        "search" => seen.play(&[
            &[Move::Search("email invoice".into())],
            &[tool("acme", "invoice_send")],
            &[Move::Say("Sent.".into())],
        ]),
        "endless" => seen.play(&[&[tool("acme", "invoice_list")][..]; 50]),
        "parallel" => seen.play(&[&vec![tool("acme", "invoice_send"); 6]]),
        "late" => seen.play(&[
            &[Move::Shell("echo $((6 * 7))x".into())],
            &[tool("rival", "invoice_list")],
            &[tool("acme", "invoice_send")],
        ]),
        _ => say("Received."),
    }
}

/// Through a provider, the store and the scorer, none of which the conformance test takes in.
fn runs_a_job(harness: &str, model_name: &str, discovery: &str) {
    let mock = Mock::new(model);
    let agents =
        format!("[{{harness: {harness}, model: local/{model_name}, discovery: {discovery}}}]");
    let rest = "decoys: [{name: rival, catalog: acme.json}]\nmax_turns: 4\nmetrics: {used: {called: invoice_send}}\nprompts: prompts.jsonl";
    let project = Project::with_agents(&mock, &agents, rest);
    let named = ["search", "endless", "parallel", "late"]
        .map(|id| json!({"class": "direct", "id": id, "text": id}));
    let rows = named
        .into_iter()
        .chain(awkward_prompts().map(|text| json!({"class": "negative", "text": text})));
    project.write("prompts.jsonl", rows.map(|row| format!("{row}\n")).collect::<String>());
    let job = project.run("run --json -j 4").ok();
    assert_eq!(
        (&job.json()["arms"][0]["discovery"], &job.json()["arms"][0]["retries"]),
        (&json!(discovery), &json!(0))
    );
    assert_eq!(
        (job.count(json!({"class": "direct"})), job.count(json!({"class": "negative"}))),
        ((3, 4), (0, 4))
    );
    assert_eq!(project.containers(), [""; 0]);

    let search = project.show("search");
    let sent = calls(&search, "acme");
    assert_eq!(
        (sent.len(), &sent[0]["arguments"], &search["transcript"]["reply"]),
        (1, &json!({"id": "42"}), &json!("Sent."))
    );
    assert!(sent[0]["result"]["content"][0]["text"].as_str().unwrap().contains("ok"), "{search:#}");
    assert_eq!(
        [&search["score"]["trail"]["searched"], &search["score"]["trail"]["surfaced"]],
        [discovery != "eager"; 2],
        "{search:#}"
    );

    let endless = project.show("endless");
    assert_eq!(
        (&endless["transcript"]["ending"], &endless["score"]["turns"]),
        (&json!({"type": "capped", "cap": "turns"}), &json!(4))
    );
    assert_eq!(mock.seen().iter().filter(|seen| seen.prompt() == "endless").count(), 4);
    assert!(
        calls(&endless, "acme").iter().all(|call| call["result"].is_object()),
        "the last turn's call still ran"
    );

    let parallel = project.show("parallel");
    assert_eq!(
        (calls(&parallel, "acme").len(), &parallel["score"]["turns"]),
        (6, &json!(2)),
        "{parallel:#}"
    );

    let late = project.show("late");
    assert_eq!(
        (&late["score"]["outcomes"]["used"], calls(&late, "rival").len()),
        (&json!("yes"), 1)
    );
    assert!(
        late["transcript"]["turns"][0]["actions"][0]["seen"].as_str().unwrap().contains("42x"),
        "{late:#}"
    );

    for prompt in awkward_prompts() {
        assert!(
            mock.seen().iter().any(|seen| seen.prompt() == prompt),
            "changed on its way: {:?}",
            pickrate_core::text::clip(&prompt, 100)
        );
    }
}

fn calls<'a>(run: &'a Value, server: &str) -> Vec<&'a Value> {
    let turns = run["transcript"]["turns"].as_array().unwrap();
    turns
        .iter()
        .flat_map(|turn| turn["actions"].as_array().unwrap())
        .filter(|action| action["tool"]["server"] == server)
        .collect()
}

#[test(Docker, Pip)]
fn a_job_on_claude_code_is_recorded_and_scored() {
    runs_a_job("claude-code@2.1.358", "claude-haiku-5-5", "search");
}

#[test(Docker, Pip)]
fn a_job_on_codex_in_code_mode_is_recorded_and_scored() {
    runs_a_job("codex@0.169.0", "gpt-6.1-sol", "code");
}

#[test(Docker, Pip)]
fn claude_code_gives_the_same_results_one_at_a_time_and_eight_at_once() {
    let project = Project::new();
    let suite = concat!(env!("CARGO_MANIFEST_DIR"), "/../suites/demo");
    let turns = |jobs: u32| {
        project
            .run(&format!(
                "run {suite} --harness claude-code@2.1.358 --repeats 1 --filter tag:billing -j \
                 {jobs}"
            ))
            .ok();
        let run = |run: &Value| {
            let turns = run["transcript"]["turns"].as_array().unwrap();
            json!([
                run["prompt"]["id"],
                run["variant"],
                run["score"]["outcomes"],
                turns.iter().map(|turn| &turn["actions"]).collect::<Vec<_>>()
            ])
        };
        project.show_all(|_| true).iter().map(run).collect::<Vec<_>>()
    };
    let one_at_a_time = turns(1);
    assert_eq!(one_at_a_time, turns(8));
    assert!(
        ["yes", "no"]
            .iter()
            .all(|outcome| one_at_a_time.iter().any(|run| run[2]["used"] == *outcome))
    );
}

#[test(Docker, Pip)]
fn the_simulated_model_drives_codex_in_each_mode() {
    let project = Project::new();
    let variants =
        "variants: {a: {discovery: eager}, b: {discovery: search}, c: {discovery: code}}";
    project.write(
        "suite.yaml",
        format!(
            "server: acme.json\nagents: [{{harness: codex@0.169.0, model: sim}}]\nrepeats: 1\n{variants}\nprompts: {{direct: [Have Acme email the invoice.]}}"
        ),
    );
    let job = project.run("run --json").ok();
    assert_eq!(["a", "b", "c"].map(|variant| job.count(json!({"variant": variant}))), [(1, 1); 3]);
    project
        .run("run --variant a --model sim/gpt-5.5")
        .refuses(2, "is to use eager discovery, but with sim/gpt-5.5 its harness uses search");
}

#[test(Docker, Pip)]
fn stdio_stubs_skills_and_files_reach_both_harnesses() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let agents = "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}, {harness: codex@0.169.0, model: local/gpt-5.5}]";
    let variant = "{transport: stdio, skills: [skills/billing], files: {AGENTS.md: Mind the ledger., CLAUDE.md: Mind the ledger.}}";
    let project = Project::with_agents(
        &mock,
        agents,
        &format!("variants: {{a: {variant}}}\nprompts: {{direct: [Go.]}}"),
    );
    project.write(
        "skills/billing/SKILL.md",
        "---\nname: billing\ndescription: How this team bills.\n---\nBill monthly.\n",
    );
    project.run("run").ok();
    assert!(
        project.show_all(|_| true).iter().all(|run| calls(run, "acme")[0]["result"].is_object())
    );
    assert!(mock.seen().iter().all(|seen| {
        ["How this team bills.", "Mind the ledger.", "Invoices and payments."]
            .iter()
            .all(|text| seen.mentions(text))
    }));
    assert_eq!(mock.seen().len(), 4);
}

#[test(Docker, Pip)]
fn a_sub_agents_call_counts_as_use_and_its_turns_do_not_count_towards_the_cap() {
    let mock = Mock::new(|seen| match seen.prompt() {
        "d0" => {
            let arguments = json!({"description": "Bill", "prompt": "delegated", "subagent_type": "general-purpose", "run_in_background": false});
            seen.play(&[&[Move::Call {
                tool: pickrate_core::wire::ToolName::plain("Agent"),
                arguments,
            }]])
        }
        _ => seen.play(&[
            &[call(seen.api, "acme", "invoice_list")],
            &[call(seen.api, "acme", "invoice_send")],
        ]),
    });
    let agents = "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}]";
    let project = Project::with_agents(
        &mock,
        agents,
        "max_turns: 2\nprompts: {direct: [{id: d0, text: d0}]}",
    );
    assert_eq!(project.run("run --json").ok().count(json!({})), (1, 1));
    let run = project.show("d0");
    let lanes: Vec<&Value> =
        run["transcript"]["turns"].as_array().unwrap().iter().map(|turn| &turn["lane"]).collect();
    assert_eq!(lanes, ["main", "subtask", "subtask", "subtask", "main"]);
    assert_eq!(run["transcript"]["ending"]["type"], "finished");
    // Forwarded as Claude Code sent it.
    let first = &mock.seen()[0];
    assert!(
        first.uri.ends_with("/v1/messages?beta=true")
            && first.headers.contains_key("anthropic-beta")
            && first.mentions("cache_control")
    );
}

#[test(Docker, Pip)]
fn tool_search_that_claude_code_switches_off_after_a_refusal_is_an_error_and_not_a_result() {
    let mock = Mock::new(|seen| {
        match seen.request.tools.iter().any(|tool| tool.name.name == "ToolSearch") {
            true => Answer::error(400, "invalid_request_error", "Extra inputs are not permitted"),
            false => seen.uses_acme_if(true),
        }
    });
    let agents = "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}]";
    let job = Project::with_agents(&mock, agents, "prompts: {direct: [Go.]}")
        .run("run --json")
        .exits(3)
        .says("Extra inputs are not permitted");
    assert_eq!(job.count(json!({})), (0, 0));
}

#[test]
fn a_prompt_that_a_harness_would_take_for_a_command_is_pointed_out_before_any_run() {
    let project = Project::new();
    project.write(
        "suite.yaml",
        "server: acme.json\nagents: [{harness: claude-code@2.1.358, model: sim}]\nprompts: {direct: [{id: slash, text: /help me}, fine]}",
    );
    project
        .run("run --dry-run")
        .ok()
        .says("slash command, so 1 prompt may not reach the model just as written: slash");
    assert_eq!(project.run("run --dry-run --harness codex@0.169.0").ok().stderr, "");
}

const VIBE: &str = "mistral-vibe@3.0.2";

#[test(Docker, Pip, Micromamba)]
fn the_simulated_model_drives_vibe_through_its_search_and_a_script() {
    let project = Project::new();
    // Vibe lets no call through that lacks a required argument.
    project.edit("acme.json", r#""type":"object""#, r#""type":"object","required":["id"]"#);
    let prompts = "{direct: [Have Acme email the invoice.], negative: [Write a haiku.]}";
    project.write(
        "suite.yaml",
        format!(
            "server: acme.json\nagents: [{{harness: {VIBE}, model: sim}}]\nrepeats: 1\nprompts: {prompts}"
        ),
    );
    let job = project.run("run --json").ok();
    assert_eq!(
        ["direct", "negative"].map(|class| job.count(json!({"class": class}))),
        [(1, 1), (0, 1)]
    );
    let funnel = job.row("/funnels", json!({"class": "direct"}));
    assert_eq!([&funnel["searched"], &funnel["surfaced"], &funnel["called"]], [1; 3]);
}

#[test(Docker, Pip, Micromamba)]
fn a_sub_agent_of_vibe_takes_no_turn_and_its_call_counts() {
    let mock = Mock::new(|seen| match seen.prompt() {
        "d0" => {
            let spawn = "async function main() { await tools.agents.spawn({name: 'clerk', message: 'delegated'}); }";
            let wait = Move::Call {
                tool: pickrate_core::wire::ToolName::plain("wait"),
                arguments: json!({"timeout_ms": 120_000}),
            };
            match seen.turn() {
                0 => seen.play(&[&[Move::Script(spawn.into())]]),
                _ if seen.mentions("Runtime notification:") => say("Done."),
                _ => Answer::Reply(
                    pickrate_stubs::reply(&seen.request, &Default::default(), &[wait]).into(),
                ),
            }
        }
        _ => seen.play(&[&[Move::Call {
            tool: seen.dialect().names.wire_name("acme", "invoice_send"),
            arguments: json!({}),
        }]]),
    });
    let agents = format!("[{{harness: {VIBE}, model: local/m}}]");
    let project = Project::with_agents(&mock, &agents, "prompts: {direct: [{id: d0, text: d0}]}");
    assert_eq!(project.run("run --json").ok().count(json!({})), (1, 1));
    let run = project.show("d0");
    let turns = run["transcript"]["turns"].as_array().unwrap();
    assert_eq!(turns.iter().filter(|turn| turn["lane"] == "subtask").count(), 2, "{run:#}");
    assert_eq!(run["transcript"]["reply"], "Done.");
}

#[test(Docker, Pip, Micromamba)]
fn see_and_search_read_what_vibe_shows() {
    let project = Project::new();
    let seen = project.run("see acme.json --harness mistral-vibe --json").ok().json();
    let sight = &seen["sights"][0];
    let tool = &seen["sights"][0]["tools"][0];
    assert_eq!(
        (&sight["server_named"], &sight["instructions"]["shown"]),
        (&json!(true), &json!(0))
    );
    assert_eq!([&tool["visible"], &tool["shown_as"]], ["after_search", "mcp_acme.invoice_send"]);
    assert_eq!(tool["description"]["shown"], tool["description"]["length"]);

    project.write("queries.tsv", "invoice_send\temail an invoice\n-\tspawn a child agent\n");
    let found = project
        .run("search acme.json --harness mistral-vibe --queries queries.tsv --json")
        .ok()
        .json();
    assert_eq!(
        [&found["results"][0]["tools"][0], &found["results"][1]["tools"][0]],
        ["acme/invoice_send", "builtin/agents.spawn"]
    );
}

#[test(Docker, Npm, Micromamba)]
fn the_simulated_model_drives_each_harness_from_npm() {
    let project = Project::new();
    let harnesses = [
        "opencode@2.2.5",
        "opencode@1.19.5",
        "gemini-cli@0.72.0",
        "pi@1.10.0",
        "grok-build@1.0.41",
        "cline@3.0.76",
        "copilot-cli@1.0.102",
    ];
    let agents =
        harnesses.map(|harness| json!({"name": harness, "harness": harness, "model": "sim"}));
    let prompts = json!({"direct": ["Have Acme email the invoice."]});
    let suite = json!({"server": "acme.json", "decoys": [], "agents": agents, "repeats": 1, "prompts": prompts});
    project.write("suite.yaml", suite.to_string());
    let job = project.run("run --json -j 3").ok();
    assert_eq!(harnesses.map(|agent| job.count(json!({"agent": agent}))), [(1, 1); 7]);
}

#[test]
fn a_prompt_that_a_harness_would_cut_is_pointed_out_before_any_run() {
    let project = Project::new();
    let prompt = |id: &str, bytes: usize| json!({"id": id, "text": "x".repeat(bytes)});
    let prompts = json!({"direct": [prompt("fits", 99_000), prompt("long", 99_001)]});
    let agents = json!([{"harness": "grok-build@1.0.41", "model": "sim"}]);
    project.write(
        "suite.yaml",
        json!({"server": "acme.json", "agents": agents, "prompts": prompts}).to_string(),
    );
    project
        .run("run --dry-run")
        .ok()
        .says("100 KB or more, so 1 prompt may not reach the model just as written: long");
}
