//! What a stand-in model can do, and how each move is spelt for the tools that a request offers.

use pickrate_core::model::Usage;
use pickrate_core::wire::{Item, Reply, Request, ToolCall, ToolKind, ToolName, ToolSpec};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// Passed over where tools are loaded up front.
    Search(String),
    Call {
        tool: ToolName,
        arguments: Value,
    },
    /// Passed over where there is no shell.
    Shell(String),
    /// Passed over where there is no code mode.
    Script(String),
    Say(String),
}

/// The harness's own tools, told by their shape on the wire.
pub(crate) struct Toolbox<'a> {
    pub(crate) search: Option<&'a ToolSpec>,
    /// In code mode, everything is done through this.
    pub(crate) script: Option<&'a ToolSpec>,
    pub(crate) shell: Option<&'a ToolSpec>,
}

impl<'a> Toolbox<'a> {
    pub(crate) fn of(request: &'a Request) -> Self {
        let named = |names: &[&str]| {
            request.tools.iter().find(|tool| names.contains(&tool.name.flat().as_str()))
        };
        Self {
            search: named(&["ToolSearch", "tool_search", "search_tools"]),
            script: named(&["exec"]).filter(|tool| tool.kind == ToolKind::Freeform),
            shell: named(&["Bash", "exec_command", "bash", "shell"]),
        }
    }

    pub(crate) fn can_search(&self) -> bool {
        self.search.or(self.script).is_some()
    }

    /// The tool and arguments for `action`, if it is a call and the harness has a way to make it.
    pub(crate) fn spell(&self, action: &Move) -> Option<(ToolName, ToolKind, Value)> {
        let call = |tool: &ToolSpec, arguments| Some((tool.name.clone(), tool.kind, arguments));
        match (action, self.script) {
            (Move::Say(_), _) | (Move::Script(_), None) => None,
            (Move::Script(source), Some(script)) => call(script, source.as_str().into()),
            (Move::Search(query), None) => call(self.search?, json!({"query": query})),
            (Move::Call { tool, arguments }, None) => {
                Some((tool.clone(), ToolKind::Function, arguments.clone()))
            }
            (Move::Shell(command), None) => {
                let shell = self.shell?;
                let key =
                    if shell.schema["properties"]["cmd"].is_null() { "command" } else { "cmd" };
                call(shell, json!({key: command}))
            }
            (Move::Search(query), Some(script)) => call(script, search_script(query).into()),
            (Move::Call { tool, arguments }, Some(script)) => call(
                script,
                format!("text(await tools[{}]({arguments}))", json!(tool.flat())).into(),
            ),
            (Move::Shell(command), Some(script)) => call(
                script,
                format!("text(await tools.exec_command({}))", json!({"cmd": command})).into(),
            ),
        }
    }
}

/// Prints the eight MCP tools that hold most of the query's words, as a list of JSON objects.
fn search_script(query: &str) -> String {
    let words = json!(query.to_lowercase().split_whitespace().collect::<Vec<_>>());
    format!(
        "const hits = t => {words}.filter(w => (t.name + ' ' + t.description).toLowerCase().includes(w)).length;\n\
         const found = ALL_TOOLS.filter(t => t.name.startsWith('mcp__') && hits(t)).sort((a, b) => hits(b) - hits(a));\n\
         text(found.slice(0, 8).map(t => ({{name: t.name, description: t.description.split('exec tool declaration')[0]}})));"
    )
}

/// The replies that `request` already holds.
pub(crate) fn turns_taken(request: &Request) -> usize {
    request.items.iter().filter(|item| matches!(item, Item::Reply(_))).count()
}

/// One reply that makes all of `moves` at once. Tokens are counted as four bytes each.
pub fn reply(request: &Request, moves: &[Move]) -> Reply {
    let (toolbox, turn) = (Toolbox::of(request), turns_taken(request));
    let said = moves
        .iter()
        .filter_map(|action| if let Move::Say(text) = action { Some(text.as_str()) } else { None });
    let text = said.collect::<Vec<_>>().join("\n");
    let call = |(place, (name, kind, arguments))| ToolCall {
        id: format!("call_{turn}_{place}"),
        name,
        kind,
        arguments,
    };
    let calls: Vec<ToolCall> =
        moves.iter().filter_map(|action| toolbox.spell(action)).enumerate().map(call).collect();

    let item = |item: &Item| match item {
        Item::User(text) => text.len(),
        Item::Reply(reply) => reply.text.len(),
        Item::Result(result) => result.text.len(),
    };
    let tools = request.tools.iter().map(|tool| tool.description.len());
    let read: usize = request
        .system
        .iter()
        .map(String::len)
        .chain(request.items.iter().map(item))
        .chain(tools)
        .sum();
    let written =
        text.len() + calls.iter().map(|call| call.arguments.to_string().len()).sum::<usize>();
    let usage = Usage {
        input: read.div_ceil(4) as u64,
        output: written.div_ceil(4) as u64,
        ..Usage::default()
    };
    Reply { model: request.model.clone(), text, calls, usage: Some(usage), ..Reply::default() }
}
