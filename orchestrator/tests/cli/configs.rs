//! Servers from clients' config files, and servers that show their tools only to some clients.

use serde_json::{Value, json};

use crate::support::mcp::{answer, handshake, serving};
use crate::support::{Answer, Latch, Mock, Project};

/// Lists a tool for each word of `$TOOLS`.
const SERVER: &str = r#"
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  tools=$(for name in ${TOOLS:-plain}; do printf '{"name":"%s","inputSchema":{"type":"object"}},' "$name"; done)
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"a","version":"1"}}' ;;
    *tools/list*) result="{\"tools\":[${tools%,}]}" ;;
    *) continue ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done
"#;

fn recorded(project: &Project, server: &str) -> String {
    let catalog = project.run(&format!("record {server}")).ok().json();
    Vec::from_iter(
        catalog["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()),
    )
    .join(" ")
}

fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

#[test]
fn each_clients_file_is_read_as_that_client_reads_it() {
    let project = Project::new().env("TEAM", "billing").env("PICKRATE_INPUT_TOOL_SET", "typed");
    ["server.sh", "app/main.sh", "plugin/bin/main.sh"]
        .iter()
        .for_each(|path| project.write(path, SERVER));
    project.write("app/dev.vars", "# for development\r\nTOOLS='from file'\r\n");
    project.write("tools.txt", "read erase\n");
    let here = project.path("").canonicalize().unwrap().display().to_string();
    let claude = json!({"mcpServers": {"a": {"command": "false"}}, "projects": {
        "/elsewhere": {"mcpServers": {"b": {"command": "false"}}},
        here: {"mcpServers": {"a": {"command": "sh", "args": ["server.sh"]}}},
    }});
    let files = [
        (
            "app/.vscode/mcp.json",
            r#"// Shared
            {"servers": {"a": {"command": "sh", "args": ["main.sh",], "env": {"TOOLS": "a//b $TEAM ${input:tool-set}", "UNSET": null},},},}"#,
            "a//b $TEAM typed",
        ),
        (
            "app/.vscode/settings.json",
            r#"{"mcp": {"servers": {"a": {"command": "sh", "args": ["${workspaceFolder}${/}main.sh"], "envFile": "dev.vars"}}}}"#,
            "from file",
        ),
        (
            "app/.cursor/mcp.json",
            r#"{"mcpServers": {"a": {"command": "sh", "args": ["main.sh"], "env": {"TOOLS": "${env:TEAM} ${workspaceFolderBasename}"}}}}"#,
            "billing app",
        ),
        (
            ".gemini/settings.json",
            r#"{"mcp": {"excluded": ["b"]}, "mcpServers": {"b": {"command": "false"},
            "a": {"command": "sh", "args": ["server.sh"], "env": {"TOOLS": "$TEAM x y"}, "includeTools": ["billing", "x"], "excludeTools": ["x"]}}}"#,
            "billing",
        ),
        (
            "cline.json",
            r#"{"mcpServers": {"b": {"command": "false", "disabled": true}, "a": {"transport": {"type": "stdio", "command": "sh", "args": ["server.sh"]}}}}"#,
            "plain",
        ),
        (
            "opencode.jsonc",
            r#"{"mcp": {"b": {"enabled": false}, "a": {"type": "local", "command": ["sh", "server.sh"], "environment": {"TOOLS": "{env:TEAM} {file:tools.txt}"}}}}"#,
            "billing read erase",
        ),
        (
            "opencode.json",
            r#"{"tools": {"a_*": false, "a_re?d": true}, "mcp": {"a": {"type": "local", "command": ["sh", "server.sh"], "environment": {"TOOLS": "read erase"}}}}"#,
            "read",
        ),
        (
            "allowed.json",
            r#"{"mcp": {"allowed": ["a"]}, "mcpServers": {"b": {"command": "false"}, "a": {"command": "sh", "args": ["server.sh"]}}}"#,
            "plain",
        ),
        (
            ".zed/settings.json",
            r#"{"context_servers": {"a": {"command": {"path": "sh", "args": ["server.sh"], "env": {"TOOLS": "zed"}}}}}"#,
            "zed",
        ),
        (
            "config.toml",
            "model = 'm'\r\n[mcp_servers.a]\r\ncommand = 'sh'\r\nargs = ['server.sh']\r\ndisabled_tools = ['y']\r\nenv = {TOOLS = '${x} y'}\r\n",
            "${x}",
        ),
        (
            "plugin/.mcp.json",
            r#"{"a": {"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/bin/main.sh"]}}"#,
            "plain",
        ),
        (
            "plugin/.claude-plugin/plugin.json",
            r#"{"name": "acme", "mcpServers": "./.mcp.json"}"#,
            "plain",
        ),
        ("saved/.claude.json", &claude.to_string(), "plain"),
    ];
    for (path, text, tools) in files {
        project.write(path, text);
        assert_eq!(recorded(&project, &format!("--from {path}")), tools, "{path}");
    }
    let ranked =
        project.run("search acme.json --offline --harness codex --decoys cline.json --json").ok();
    assert!(!ranked.stdout.is_empty(), "the decoy that is switched off would have failed to start");
}

#[test]
fn a_config_that_cannot_be_used_names_the_cause_and_quotes_no_line() {
    let project = Project::new();
    for (path, text, cause) in [
        (
            "a.json",
            "{\"servers\": {\n\"a\": {\"env\": \"canary\" \"x}}}",
            "a.json:2: this is not valid JSON",
        ),
        ("a.toml", "[mcp_servers.a]\nurl = canary\n", "a.toml:2: this is not valid TOML"),
        (
            "b.json",
            r#"{"servers": {"a": {"command": "${input:api-key}"}}}"#,
            "put the answer in the variable PICKRATE_INPUT_API_KEY",
        ),
        (
            "c.json",
            r#"{"servers": {"a": {"command": "${config:python}"}}}"#,
            "only the editor can fill in `${config:python}`",
        ),
        (
            "d.json",
            r#"{"servers": {"a": {"command": "x", "disabled": true}}}"#,
            "its servers are all switched off",
        ),
        (
            "b.toml",
            "[mcp_servers.a]\nurl = 'http://127.0.0.1:1'\nbearer_token_env_var = 'ACME_TOKEN'",
            "it needs the variable ACME_TOKEN",
        ),
    ] {
        project.write(path, text);
        assert!(
            !project
                .run(&format!("record --from {path}"))
                .refuses(2, cause)
                .stderr
                .contains("canary")
        );
    }
}

#[test]
fn codexs_remote_server_gets_its_token_and_headers() {
    let server = serving(json!([tool("send")]));
    let project = Project::new().env("ACME_TOKEN", "dummy-token").env("TEAM", "billing");
    let keys = "bearer_token_env_var = 'ACME_TOKEN'\nenv_http_headers = {x-team = 'TEAM', x-unset = 'UNSET'}";
    project.write("config.toml", format!("[mcp_servers.a]\nurl = '{}'\n{keys}", server.url));
    assert_eq!(recorded(&project, "--from config.toml"), "send");
    let headers = &server.seen()[0].headers;
    assert_eq!([&headers["authorization"], &headers["x-team"]], ["Bearer dummy-token", "billing"]);
}

#[test(Time)]
fn tools_for_capable_clients_and_those_that_come_late_are_recorded() {
    let has_listed = Latch::default();
    let server = Mock::new(move |seen| {
        answer(seen, |method, params| match method {
            "initialize" => {
                let mut hello = handshake("Invoices.");
                hello["capabilities"]["tools"]["listChanged"] =
                    params["capabilities"]["elicitation"].is_object().into();
                Some(hello)
            }
            _ if has_listed.is_open() => Some(json!({"tools": [tool("early"), tool("late")]})),
            _ => {
                has_listed.open();
                Some(json!({"tools": [tool("early")]}))
            }
        })
    });
    assert_eq!(recorded(&Project::new(), &server.url), "early late");
}

#[test]
fn a_ping_on_a_requests_stream_is_answered() {
    let server = Mock::new(|seen| {
        match answer(seen, |method, _| {
            (method == "tools/list").then(|| json!({"tools": [tool("send")]}))
        }) {
            Answer::Status(200, _, body) if seen.rpc()["method"] == "tools/list" => {
                let ping = json!({"jsonrpc": "2.0", "id": "p1", "method": "ping"});
                Answer::Status(
                    200,
                    vec![("content-type", "text/event-stream".into())],
                    format!("data: {ping}\n\ndata: {body}\n\n"),
                )
            }
            other => other,
        }
    });
    assert_eq!(recorded(&Project::new(), &server.url), "send");
    assert!(
        server
            .seen()
            .iter()
            .any(|seen| seen.rpc() == json!({"jsonrpc": "2.0", "id": "p1", "result": {}}))
    );
}
