//! A live MCP server on loopback, which answers as each test tells it to.

use serde_json::{Value, json};

use super::{Answer, Mock, Seen};

impl Seen {
    pub(crate) fn rpc(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// `result` is given a request's method and parameters. `None` is the usual handshake, or else an unknown method.
pub(crate) fn answer(seen: &Seen, result: impl Fn(&str, &Value) -> Option<Value>) -> Answer {
    let message = seen.rpc();
    let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) else {
        return Answer::Status(202, Vec::new(), String::new());
    };
    let hello = (method == "initialize").then(|| handshake("Invoices and payments."));
    Answer::json(
        200,
        match result(method, &message["params"]).or(hello) {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}})
            }
        },
    )
}

pub(crate) fn handshake(instructions: &str) -> Value {
    let info = json!({"name": "Acme Billing", "version": "3"});
    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info, "instructions": instructions})
}

/// It lists `tools`, and nothing else.
pub(crate) fn serving(tools: Value) -> Mock {
    Mock::new(move |seen| {
        answer(seen, |method, _| (method == "tools/list").then(|| json!({"tools": tools})))
    })
}

/// The folder that has the programs `mcp-server-git` and `mcp-server-time`.
pub(crate) fn installed(project: &super::Project) -> std::path::PathBuf {
    static INSTALLED: std::sync::Once = std::sync::Once::new();
    let venv = format!("{}/reference-servers", env!("CARGO_TARGET_TMPDIR"));
    let packages = "mcp==2.4.1 mcp-server-git==2026.10.19 mcp-server-time==2026.10.19";
    let install = format!("python3 -m venv {venv} && {venv}/bin/pip install --quiet {packages}");
    INSTALLED.call_once(|| drop(project.spawn("sh".as_ref(), &["-c", &install]).finish().ok()));
    format!("{venv}/bin").into()
}
