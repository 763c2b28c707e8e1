//! Calls forwarded to a real server.

use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Answer, Latch, Mock, Project, obedient, prompts, seen_by_the_model};

const TOKEN: &str = "live-token-0123456789";

/// A server over HTTP that wants [`TOKEN`], repeats it in every answer, and lists the calls it got.
fn server() -> (Mock, Arc<Mutex<Vec<String>>>) {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let mock = Mock::new(move |seen| {
        let message: Value = serde_json::from_slice(&seen.body).unwrap_or_default();
        let tool = |name, reads| json!({"name": name, "description": "Real words.", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": reads}});
        let result = match message["method"].as_str() {
            _ if seen
                .headers
                .get("authorization")
                .is_none_or(|sent| *sent != format!("Bearer {TOKEN}")) =>
            {
                return Answer::json(401, json!({}));
            }
            Some("initialize") => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}})
            }
            Some("tools/list") => {
                json!({"tools": [tool("invoice_list", true), tool("invoice_send", false), tool("invoice_void", false)]})
            }
            Some("tools/call") => {
                let mut log = log.lock().unwrap();
                log.push(message["params"]["name"].as_str().unwrap().to_owned());
                json!({"content": [{"type": "text", "text": format!("call {} with {TOKEN}", log.len())}]})
            }
            Some(_) => return Answer::Status(202, Vec::new(), String::new()),
            None => return Answer::Status(405, Vec::new(), String::new()),
        };
        Answer::Status(
            200,
            vec![("content-type", "application/json".into())],
            json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string(),
        )
    });
    (mock, calls)
}

fn live(model: &Mock, server: &Mock, keys: &str, rest: &str) -> Project {
    let project = Project::on(model, rest).env("PICKRATE_LIVE_TOKEN", TOKEN);
    let live = format!(
        "server: {{name: acme, live: {{url: '{}', headers: {{Authorization: 'Bearer ${{PICKRATE_LIVE_TOKEN}}'}}, {keys}}}}}",
        server.url
    );
    project.edit("suite.yaml", "server: acme.json", &live);
    project
}

#[test]
fn only_allowed_calls_go_through_in_the_variants_words_and_can_be_played_back() {
    let model = obedient();
    let (server, calls) = server();
    let asked = json!(
        json!([["owed", {}], ["invoice_send", {"id": "1"}], ["invoice_void", {}], ["owed", {}]])
            .to_string()
    );
    let variant = "variants: {new: {tools: {invoice_list: {name: owed, description: New words.}, invoice_void: {annotations: {readOnlyHint: true}}}}}";
    let project = live(
        &model,
        &server,
        "allow: invoice_send",
        &format!("{variant}\nprompts: {{direct: [{{id: p, text: {asked}}}]}}"),
    );
    project.quick("run").refuses(2, "--allow-host");
    assert!(server.seen().is_empty());
    project.quick("run --allow-host --save-replies saved.yaml").ok();
    assert_eq!(*calls.lock().unwrap(), ["invoice_list", "invoice_send", "invoice_list"]);
    let seen = seen_by_the_model(&project.show("p"));
    assert!(
        seen[0] == "call 1 with [redacted]" && seen[2].starts_with("Permission denied"),
        "{seen:?}"
    );
    assert!(
        model
            .seen()
            .iter()
            .all(|request| request.mentions("New words.") && !request.mentions(TOKEN))
    );

    let tools =
        json!(["invoice_list", "invoice_send", "invoice_void"].map(|name| json!({"name": name})));
    let offline =
        Project::on(&model, &format!("{variant}\nprompts: {{direct: [{{id: p, text: {asked}}}]}}"));
    offline.write("acme.json", tools.to_string());
    offline.write("saved.yaml", project.read("saved.yaml"));
    offline.edit("suite.yaml", "acme.json", "{catalog: acme.json, replies: saved.yaml}");
    offline.quick("run").ok();
    let again = seen_by_the_model(&offline.show("p"));
    assert_eq!([0, 1, 3].map(|call| &again[call]), [0, 1, 3].map(|call| &seen[call]));
}

#[test]
fn a_suite_cannot_name_another_variable_or_trust_a_stale_hint() {
    let model = obedient();
    let (server, _) = server();
    let project = live(&model, &server, "allow: invoice_send, concurrency: 2", &prompts([1, 0, 0]));
    project.quick("run --allow-host").refuses(2, "`concurrency` must be 1");
    project.edit("suite.yaml", "allow: invoice_send, concurrency: 2}", "}, catalog: acme.json");
    project.write(
        "acme.json",
        json!([{"name": "invoice_void", "annotations": {"readOnlyHint": true}}]).to_string(),
    );
    project.quick("run --allow-host").refuses(2, "no longer marks as read-only `invoice_void`");
    project.edit("suite.yaml", "PICKRATE_LIVE_TOKEN", "PICKRATE_LIVE_OTHER");
    project.quick("run --allow-host").refuses(2, "PICKRATE_LIVE_OTHER, which is not set");
    project.edit("suite.yaml", "PICKRATE_LIVE_OTHER", "ANTHROPIC_API_KEY");
    project.quick("run --allow-host").refuses(2, "only variables that start with PICKRATE_LIVE_");
}

#[test(Time)]
fn a_run_that_wrote_is_not_retried_after_an_error_or_a_kill() {
    let latch = Latch::default();
    let (server, calls) = server();
    let held = latch.clone();
    let model = Mock::new(move |seen| match (seen.prompt(), seen.turn()) {
        (_, 0) => seen.uses_acme_if(true),
        ("d0", _) if !held.is_open() => Answer::error(400, "invalid_request_error", "no"),
        ("d1", _) => {
            held.pass();
            seen.uses_acme_if(true)
        }
        _ => seen.uses_acme_if(true),
    });
    // A check of the reply keeps each run open until its end.
    let rest = format!("metrics: {{answered: {{reply: {{regex: '.'}}}}}}\n{}", prompts([2, 0, 0]));
    let project = live(&model, &server, "allow: '*', reset: 'echo >> resets'", &rest);
    let running = project.start("run --sandbox process --allow-host");
    latch.wait_until_holding(1);
    running.signal(Signal::KILL);
    running.finish();
    let job = project.run("resume --allow-host --json").exits(3).says("--retry-writes");
    assert_eq!(
        (calls.lock().unwrap().len(), &job.json()["arms"][0]["errors"]),
        (2, &json!({"provider": 1, "worker": 1}))
    );
    project.run("resume --allow-host").exits(3);
    latch.open();
    assert_eq!(
        project.run("resume --allow-host --retry-writes --json").ok().count(json!({})),
        (2, 2)
    );
    assert_eq!((calls.lock().unwrap().len(), project.read("resets").len()), (4, 4));
}

#[test(Venv)]
fn a_real_stateful_server_takes_one_run_at_a_time_and_no_provider_key() {
    let model = obedient();
    let branch = json!(json!([["git_create_branch", {"repo_path": "repo", "branch_name": "made"}], ["git_branch", {"repo_path": "repo", "branch_type": "local"}]]).to_string());
    let project = Project::on(
        &model,
        &format!(
            "repeats: 3\nprompts: {{direct: [{{text: {branch}, expect: [{{called: git_create_branch, failed: false}}]}}]}}"
        ),
    );
    let reset = "env > env.txt; rm -rf repo; git init -q repo && git -C repo -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first";
    let program = crate::support::mcp::installed(&project).join("mcp-server-git");
    project.edit(
        "suite.yaml",
        "acme.json",
        &format!(
            "{{name: acme, live: {{command: [{program:?}], allow: [git_create_branch, \
             git_branch], reset: {reset:?}}}}}"
        ),
    );
    let project = project.env("PICKRATE_LOCAL_API_KEY", "dummy-key-0123456789");
    assert_eq!(project.quick("run --allow-host").ok().count(json!({"metric": "correct"})), (3, 3));
    assert!(
        project
            .show_all(|_| true)
            .iter()
            .all(|run| seen_by_the_model(run)[0].starts_with("Created branch 'made'"))
    );
    assert!(!project.read("env.txt").contains("API_KEY"));
}
