//! `record` and `init`, on servers of both eras over both transports.

use serde_json::{Value, json};

use crate::support::mcp::{answer, handshake, installed, serving};
use crate::support::project::EXECUTABLE;
use crate::support::{Answer, Mock, Project, say, wait_until};

const CANARY: &str = "canary-9f8e7d6c5b4a";

fn tools() -> Value {
    json!([
        {"name": "z_send", "x-vendor": {"b": 1, "a": 2}, "description": "\n  Two: \"lines\" #1 \u{2028}\u{85}\n", "inputSchema": {"type": "object"}},
        {"name": "a_list", "description": "List them.", "inputSchema": {"type": "object"}, "annotations": {"vendorHint": true}},
    ])
}

fn recorded(project: &Project) -> Value {
    serde_json::from_str(&project.read("out.json")).unwrap()
}

#[test]
fn pages_in_a_stream_within_a_session_are_saved_as_served_and_no_tool_is_called() {
    let server = Mock::new(|seen| {
        let page = |method: &str, params: &Value| match (method, params["cursor"].as_str()) {
            ("tools/list", _) if seen.headers["mcp-session-id"] != "s1" => None,
            ("tools/list", None) => Some(json!({"tools": [tools()[0]], "nextCursor": "2"})),
            ("tools/list", Some("2")) => Some(json!({"tools": [tools()[1]]})),
            _ => None,
        };
        let Answer::Status(200, _, body) = answer(seen, page) else {
            return Answer::Status(202, Vec::new(), String::new());
        };
        let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "busy"}});
        let headers =
            vec![("content-type", "text/event-stream".into()), ("mcp-session-id", "s1".into())];
        Answer::Status(
            200,
            headers,
            format!(": hello\n\nid: 0\ndata:\n\ndata: {log}\n\ndata: {body}\n\n"),
        )
    });
    let project = Project::new();
    project
        .run(&format!("record {}/mcp -o out.json", server.url))
        .ok()
        .says("Wrote out.json, with 2 tools");
    assert_eq!(
        project.read("out.json"),
        format!("{:#}\n", json!({"instructions": "Invoices and payments.", "tools": tools()}))
    );
    assert!(server.seen().iter().all(|seen| seen.rpc()["method"] != "tools/call"));
}

#[test]
fn a_server_that_knows_only_the_newer_protocol_is_read() {
    let server = Mock::new(|seen| {
        let modern = |method: &str, params: &Value| {
            let mut result = match (
                method,
                params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()?,
            ) {
                ("server/discover", "2026-07-28") => {
                    json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "instructions": "New."})
                }
                ("tools/list", "2026-07-28") => json!({"tools": tools()}),
                _ => return None,
            };
            result["resultType"] = json!("complete");
            result["ttlMs"] = json!(0);
            result["cacheScope"] = json!("private");
            Some(result)
        };
        match seen.rpc()["method"] == "initialize" {
            true => Answer::json(
                400,
                json!({"jsonrpc": "2.0", "id": seen.rpc()["id"], "error": {"code": -32601, "message": "no handshake"}}),
            ),
            false => answer(seen, modern),
        }
    });
    let project = Project::new();
    for server in [server.url.clone(), format!("-- {EXECUTABLE} internal bridge {}", server.url)] {
        project.write("out.json", "");
        project.run(&format!("record -o out.json {server}")).ok();
        assert_eq!(recorded(&project), json!({"instructions": "New.", "tools": tools()}));
    }
}

#[test]
fn noise_on_stdout_is_passed_over_and_the_servers_children_are_ended() {
    let server = serving(tools());
    let project = Project::new();
    let script = format!(
        "sleep 600 & echo $! > child; echo Starting; echo '{{\"level\": 1}}'; printf '\\377 ready '; {EXECUTABLE} internal bridge {}",
        server.url
    );
    project.run_with(&["record", "-o", "out.json", "--", "sh", "-c", &script]).ok();
    assert_eq!(recorded(&project)["tools"], tools());
    let state = format!("/proc/{}/stat", project.read("child").trim());
    wait_until("the child is gone", || {
        std::fs::read_to_string(&state).map_or(true, |state| state.contains(") Z"))
    });
}

#[test]
fn credentials_are_sent_and_never_saved_or_shown() {
    let server = Mock::new(|seen| {
        let key = seen
            .headers
            .get("x-api-key")
            .or(seen.headers.get("authorization"))
            .map(|key| key.to_str().unwrap().to_owned());
        match key.filter(|key| key.ends_with(CANARY)) {
            _ if seen.uri.starts_with("/closed") => Answer::Status(
                401,
                Vec::new(),
                format!("{} {:?} is refused", seen.uri, seen.headers),
            ),
            Some(key) => answer(seen, |method, _| {
                Some(if method == "initialize" {
                    handshake(&key)
                } else {
                    json!({"tools": tools()})
                })
            }),
            None => Answer::Status(401, Vec::new(), String::new()),
        }
    });
    let project = Project::new().env("ACME", CANARY);
    let url = &server.url;
    project.write(".mcp.json", json!({"mcpServers": {"other": {"command": "false"}, "acme": {"type": "http", "url": url, "headers": {"X-Api-Key": "${ACME}"}}}}).to_string());
    project.run(&format!("record {url}")).refuses(2, "status 401, so it needs valid credentials");
    project.run("record --from .mcp.json").refuses(2, "name one of its servers: other, acme");
    for way in [
        format!("{url} --bearer {CANARY}"),
        format!("{url} --header x-api-key:{CANARY}"),
        "--from .mcp.json acme".into(),
    ] {
        let saved = project.run(&format!("record {way}")).ok().says("replaced by [redacted]");
        assert!(saved.stdout.contains("z_send") && !format!("{saved:?}").contains(CANARY));
    }
    let refused = project
        .run(&format!("record {url}/closed?api_key={CANARY}-2 --bearer {CANARY}"))
        .refuses(2, "status 401");
    assert!(!refused.stderr.contains(CANARY), "{}", refused.stderr);
}

#[test]
fn a_server_that_cannot_be_read_is_named_with_its_cause_and_nothing_is_written() {
    let project = Project::new();
    let looping = Mock::new(|seen| {
        answer(seen, |method, _| {
            (method == "tools/list").then(|| json!({"tools": [], "nextCursor": "again"}))
        })
    });
    let page = Mock::new(|_| Answer::Bytes("<html>".into()));
    project.write("crash.sh", "echo 'No module named acme' >&2; exit 1");
    for (server, cause) in [
        ("-- sh crash.sh", "it ended before it had answered. It printed: No module named acme"),
        ("-- no-such-program", "could not be started"),
        ("--timeout 200ms -- sleep 600", "no answer within 200ms"),
        (&looping.url, "go round in a loop"),
        (&page.url, "which is not MCP"),
    ] {
        project.run(&format!("record -o out.json {server}")).refuses(2, cause);
    }
    assert!(!project.path("out.json").exists());
    project.write("notes.json", "{\"keep\": 1}");
    let server = serving(tools());
    project.run(&format!("record {} -o notes.json", server.url)).exits(2).says("notes.json");
    assert_eq!(project.read("notes.json"), "{\"keep\": 1}");
}

#[test]
fn check_shows_each_kind_of_drift_and_writes_nothing() {
    let project = Project::new();
    let server = serving(tools());
    project.run(&format!("record {} -o out.json", server.url)).ok();
    let before = project.read("out.json");
    project.run(&format!("record {} -o out.json --check", server.url)).ok().says("up to date");
    let mut reworded = tools();
    reworded[1]["description"] = "List them all.".into();
    for (tools, said) in [
        (reworded, "a_list: description - List them. + List them all."),
        (json!([tools()[1], tools()[0]]), "tool order"),
        (json!([tools()[0]]), "a_list: removed"),
    ] {
        let drifted = serving(tools);
        project.run(&format!("record {} -o out.json --check", drifted.url)).exits(1).says(said);
    }
    assert_eq!(project.read("out.json"), before);
    project
        .run(&format!("record {} -o missing.json --check", server.url))
        .refuses(2, "there is no file");
}

#[test]
fn init_writes_a_suite_that_runs_at_once_and_overwrites_nothing() {
    let project = Project::new();
    let server = serving(tools());
    project.run(&format!("init {}", server.url)).ok().says("Acme-Billing.json has 2 tools");
    let job = project.quick("run --repeats 1").ok();
    assert_eq!(job.count(json!({"class": "negative", "tag": "starter", "metric": "used"})).1, 5);
    let suite = project.read("suite.yaml");
    project
        .run(&format!("init {}", server.url))
        .refuses(2, "suite.yaml exists, and init overwrites nothing");
    project.write("next/acme.json", "mine");
    project.run(&format!("init {} --name acme -o next", server.url)).refuses(2, "acme.json exists");
    assert_eq!(
        (
            project.read("suite.yaml"),
            project.read("next/acme.json"),
            project.path("next/suite.yaml").exists()
        ),
        (suite, "mine".into(), false)
    );
}

#[test]
fn a_model_drafts_prompts_that_are_marked_as_its_own() {
    let drafts = json!({"prompts": [
        {"class": "direct", "text": "Acme: send #4 \"now\"", "tool": "invoice_send", "near_miss": false},
        {"class": "indirect", "text": "Who owes us?", "tool": "made_up", "near_miss": false},
        {"class": "negative", "text": "A regex for invoice numbers", "tool": "", "near_miss": true},
        {"class": "negative", "text": "A regex for invoice numbers", "tool": "", "near_miss": true},
    ]});
    let model = Mock::new(move |seen| {
        say(&if seen.request.model == "good" {
            format!("```json\n{drafts}\n```")
        } else {
            "I would rather not.".into()
        })
    });
    let project = Project::new().env("PICKRATE_LOCAL_BASE_URL", &model.url);
    project
        .run("init acme.json --model local/bad")
        .refuses(3, "drafted no prompts, so nothing was written");
    project.run("init acme.json --model local/good").ok().says("3 model-written prompts");
    assert!(
        model.seen()[0].mentions("Email an invoice")
            && project.read("suite.yaml").contains("by local/good")
    );
    project.quick("run --repeats 1").ok();
    let row = |class: &str| project.rows().into_iter().find(|row| row["class"] == class).unwrap();
    assert_eq!(
        (&row("direct")["prompt"], &row("negative")["tags"]),
        (&json!("Acme: send #4 \"now\""), &json!(["model-written", "near-miss"]))
    );
    project.run("init acme.json --model sim -o simulated").ok();
    assert!(project.read("simulated/suite.yaml").contains("by the simulated model"));
}

#[test(Venv)]
fn the_reference_git_and_time_servers_are_recorded_linted_and_run() {
    let project = Project::new();
    let programs = installed(&project).display().to_string();
    for (name, tools, tool) in [("git", 12, "git_status"), ("time", 2, "get_current_time")] {
        let server = format!("--timeout 5m -- {programs}/mcp-server-{name}");
        let made = project.run(&format!("init --json -o {name} {server}")).ok().json();
        assert_eq!(made["tools"], tools);
        project
            .run(&format!("record --check -o {} {server}", made["catalog"].as_str().unwrap()))
            .ok();
        project.run(&format!("lint {name}")).ok().says("no-instructions");
        project.quick(&format!("run {name} --repeats 1")).ok();
        project
            .run(&format!("search {name} --offline --harness claude-code --json"))
            .ok()
            .says(tool);
    }
}
