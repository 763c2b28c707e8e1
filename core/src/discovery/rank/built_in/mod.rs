//! The built-in tools that compete with servers' tools in a harness's search.
//!
//! Each line of a table has a tool's name, the words of its search hint, and the other words that find it.
//! A tool whose line has only a name is loaded up front, and found only by a query that is that name.
//!
//! They are the tools of the harness's first checked version: Claude Code's with `claude-haiku-5-5`, and
//! Codex's with `gpt-5.5`. The tests that compare each ranker with the real harness keep them true.

use std::sync::LazyLock;

use serde_json::json;

use super::Kind;
use crate::server::catalog::{Catalog, Server, Tool};

/// The harness's built-in tools, as a server with an empty name, which no server in a suite can have.
pub(super) fn tools_of(kind: Kind) -> Option<&'static Server> {
    static CLAUDE_CODE: LazyLock<Server> = LazyLock::new(|| read(include_str!("claude-code.tsv")));
    static CODEX: LazyLock<Server> = LazyLock::new(|| read(include_str!("codex.tsv")));
    match kind {
        Kind::ClaudeCode => Some(&CLAUDE_CODE),
        Kind::Codex => Some(&CODEX),
        Kind::GrokBuild | Kind::Builtin | Kind::Bm25 => None,
    }
}

fn read(table: &str) -> Server {
    let tool = |line: &str| {
        let mut fields = line.split('\t');
        let name = fields.next();
        let hint = fields.next();
        let words = fields.next();
        let meta = json!({"anthropic/searchHint": hint, "anthropic/alwaysLoad": words.is_none()});
        Tool::new(json!({"name": name, "description": words, "_meta": meta})).ok()
    };
    let tools = table.lines().filter_map(tool).collect();
    let catalog = Catalog { instructions: None, tools, other: Default::default() };
    Server { name: String::new(), catalog }
}
