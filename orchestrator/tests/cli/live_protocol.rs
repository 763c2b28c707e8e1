//! What the protocol lets a live server ask of its client.

use serde_json::{Value, json};

use crate::support::{Answer, Mock, Project, Seen, mcp, prompts, seen_by_the_model};

fn tool(more: Value) -> Value {
    let mut tool = json!({"name": "invoice_send", "annotations": {"readOnlyHint": true}, "inputSchema": {"type": "object"}});
    tool.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    tool
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

/// What the model is shown of one call to `server`.
fn result_of(server: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> String {
    let server = Mock::new(server);
    let model = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&model, &format!("repeats: 1\n{}", prompts([1, 0, 0])));
    project.edit(
        "suite.yaml",
        "server: acme.json",
        &format!("server: {{name: acme, live: '{}/mcp'}}", server.url),
    );
    project.quick("run --allow-host").ok();
    seen_by_the_model(&project.show("d0")).remove(0)
}

#[test]
fn an_empty_cursor_is_followed_unless_the_server_starts_again() {
    for (second, tools) in [("b", 2), ("a", 1)] {
        let server = Mock::new(move |seen| {
            mcp::answer(seen, |method, params| {
                let name = if params["cursor"] == "" { second } else { "a" };
                (method == "tools/list")
                    .then(|| json!({"tools": [{"name": name}], "nextCursor": ""}))
            })
        });
        let project = Project::new();
        project.run(&format!("record {}/mcp -o new.json", server.url)).ok();
        let catalog: Value = serde_json::from_str(&project.read("new.json")).unwrap();
        assert_eq!(catalog["tools"].as_array().unwrap().len(), tools);
    }
}

#[test]
fn a_stream_that_the_server_closes_is_taken_up_from_its_last_event() {
    let events =
        |body| Answer::Status(200, vec![("content-type", "text/event-stream".into())], body);
    let result = result_of(move |seen| match seen.headers.get("last-event-id") {
        Some(id) => {
            let id: u64 = id.to_str().unwrap().parse().unwrap();
            events(format!(
                "data: {}\n\n",
                json!({"jsonrpc": "2.0", "id": id, "result": text("Resumed.")})
            ))
        }
        None if seen.rpc()["method"] == "tools/call" => {
            events(format!("id: {}\nretry: 1\ndata:\n\n", seen.rpc()["id"]))
        }
        None => mcp::answer(seen, |method, _| {
            (method == "tools/list").then(|| json!({"tools": [tool(json!({}))]}))
        }),
    });
    assert_eq!(result, "Resumed.");
}

#[test]
fn a_tool_that_requires_a_task_is_called_as_one_however_a_plain_call_is_refused() {
    for refusal in [None, Some(json!({"content": [], "isError": true}))] {
        let result = result_of(move |seen| {
            mcp::answer(seen, |method, params| match method {
                "tools/list" => Some(
                    json!({"tools": [tool(json!({"execution": {"taskSupport": "required"}}))]}),
                ),
                "tools/call" if params["task"].is_object() => {
                    Some(json!({"task": {"taskId": "t7", "status": "working"}}))
                }
                "tools/call" => refusal.clone(),
                "tasks/result" if params["taskId"] == "t7" => Some(text("Done as a task.")),
                _ => None,
            })
        });
        assert_eq!(result, "Done as a task.");
    }
}

#[test]
fn an_argument_that_the_schema_marks_goes_as_a_header_too() {
    let schema = json!({"type": "object", "properties": {"id": {"type": "string", "x-mcp-header": "Invoice"}}});
    let result = result_of(move |seen| match seen.rpc()["method"].as_str() {
        Some("initialize") => Answer::json(
            200,
            json!({"jsonrpc": "2.0", "id": seen.rpc()["id"], "error": {"code": -32601, "message": "No"}}),
        ),
        _ => mcp::answer(seen, |method, _| {
            let mut result = match method {
                "server/discover" => {
                    json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
                }
                "tools/list" => json!({"tools": [tool(json!({"inputSchema": schema}))]}),
                _ => text(seen.headers.get("mcp-param-invoice")?.to_str().unwrap()),
            };
            let marks = json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"});
            result.as_object_mut().unwrap().extend(marks.as_object().unwrap().clone());
            Some(result)
        }),
    });
    assert_eq!(result, "42");
}
