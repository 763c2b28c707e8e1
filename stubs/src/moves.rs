//! What a stand-in model can do, and how each move is spelt for the tools that a request offers.

use pickrate_core::harness::{
    Dialect, SKILL_KEYS, ScriptTool, before_hash, fill, fill_value, is_for_skills,
};
use pickrate_core::wire::model::Usage;
use pickrate_core::wire::{Item, Reply, Request, ToolCall, ToolKind, ToolName, ToolSpec};
use serde_json::{Value, json};

use crate::example::example;

#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// Searches for tools. It is skipped where tools are loaded up front.
    Search(String),
    /// Asks for a tool's description. It is skipped where a search gives the description too.
    Describe(ToolName),
    Call {
        tool: ToolName,
        arguments: Value,
    },
    /// A call to one of the harness's own tools, which never goes through a script or another tool.
    Own {
        tool: ToolName,
        arguments: Value,
    },
    /// Runs a shell command. It is skipped where there is no shell.
    Shell(String),
    /// Runs a script. It is skipped where there is no code mode.
    Script(String),
    /// Loads a skill by the harness's tool for that, or else by reading its file.
    Skill(String),
    Say(String),
}

/// The harness's own tools, as far as a request offers them.
pub(crate) struct Toolbox<'a> {
    dialect: &'a Dialect,
    offered: &'a [ToolSpec],
    search: Option<&'a ToolSpec>,
    /// The code-mode tool, if the request offers one. The servers' tools are then called through it.
    script: Option<(&'a ToolSpec, &'a ScriptTool)>,
    shell: Option<&'a ToolSpec>,
}

type Spelt = (ToolName, ToolKind, Value);

impl<'a> Toolbox<'a> {
    pub(crate) fn of(request: &'a Request, dialect: &'a Dialect) -> Self {
        let offered = |name: &String| request.tools.iter().find(|tool| tool.name.flat() == *name);
        Self {
            dialect,
            offered: &request.tools,
            search: dialect.search_tool.as_ref().and_then(offered),
            script: dialect.script_tool.as_ref().and_then(|own| Some((offered(&own.name)?, own))),
            shell: dialect.shell_tools.iter().find_map(offered),
        }
    }

    pub(crate) fn can_search(&self) -> bool {
        self.spell(&Move::Search(String::new())).is_some()
    }

    /// The tool and arguments for `action`, if it is a call and the harness has a way to make it.
    pub(crate) fn spell(&self, action: &Move) -> Option<Spelt> {
        match action {
            Move::Say(_) => None,
            Move::Script(source) => self.run(source),
            Move::Search(query) => self.search(query),
            Move::Describe(tool) => {
                let template = self.dialect.describe_with.clone()?.into();
                Some(call(self.search?, fill_value(&template, &[("tool", vec![tool.flat()])])))
            }
            Move::Call { tool, arguments } => self.call(tool, arguments),
            Move::Own { tool, arguments } => {
                Some((tool.clone(), ToolKind::Function, arguments.clone()))
            }
            Move::Shell(command) => self.shell(command),
            Move::Skill(name) => self.skill(name),
        }
    }

    fn run(&self, source: &str) -> Option<Spelt> {
        let (tool, _) = self.script?;
        let is_text = tool.kind == ToolKind::Freeform;
        Some(call(tool, if is_text { source.into() } else { json!({"code": source}) }))
    }

    fn search(&self, query: &str) -> Option<Spelt> {
        match self.script.map(|(_, own)| own).filter(|own| !own.searches_with.is_empty()) {
            Some(ScriptTool { search: Some(template), .. }) => {
                self.run(&fill(template, &[("query", vec![json!(query).to_string()])]))
            }
            Some(_) => self.run(&search_script(query)),
            None => Some(call(self.search?, json!({"query": query}))),
        }
    }

    fn call(&self, tool: &ToolName, arguments: &Value) -> Option<Spelt> {
        if let Some(template) = self.script.and_then(|(_, own)| own.call.as_ref()) {
            let values =
                [("tool", vec![accessor(tool)]), ("arguments", vec![arguments.to_string()])];
            return self.run(&fill(template, &values));
        }
        let (name, arguments) = match &self.dialect.call_tool {
            Some(through) => {
                let wrapped = json!({&through.tool: tool.flat(), &through.arguments: arguments});
                (ToolName::plain(&through.name), wrapped)
            }
            None => (self.as_offered(tool).clone(), arguments.clone()),
        };
        Some((name, ToolKind::Function, arguments))
    }

    /// The name under which the request offers `tool`, which differs if the harness has added a hash to it.
    fn as_offered(&self, tool: &'a ToolName) -> &'a ToolName {
        let names = || self.offered.iter().map(|spec| &spec.name);
        let is_hashed = |name: &&ToolName| {
            name.namespace == tool.namespace
                && before_hash(&name.name).is_some_and(|stem| tool.name.starts_with(stem))
        };
        let longest = || names().filter(is_hashed).max_by_key(|name| name.name.len());
        names().find(|name| *name == tool).or_else(longest).unwrap_or(tool)
    }

    fn skill(&self, name: &str) -> Option<Spelt> {
        let by_tool = |tool: &ToolSpec| {
            let key =
                SKILL_KEYS.into_iter().find(|key| tool.schema["properties"][key].is_object())?;
            let is_its_own = tool.name.namespace.is_none() && is_for_skills(&tool.name.name);
            is_its_own.then(|| call(tool, json!({key: name})))
        };
        let folder = name.rsplit(':').next().unwrap_or(name);
        self.offered
            .iter()
            .find_map(by_tool)
            .or_else(|| self.shell(&format!("cat $(find ~ -path '*/{folder}/SKILL.md')")))
    }

    fn shell(&self, command: &str) -> Option<Spelt> {
        if let Some(template) = self.script.and_then(|(_, own)| own.shell.as_ref()) {
            return self.run(&fill(template, &[("command", vec![json!(command).to_string()])]));
        }
        let shell = self.shell?;
        let takes = |key: &str| !shell.schema["properties"][key].is_null();
        let mut arguments = example(&shell.schema, "Run a command.");
        let (key, value) = match (takes("cmd"), takes("commands")) {
            (true, _) => ("cmd", json!(command)),
            (_, true) => ("commands", json!([command])),
            _ => ("command", json!(command)),
        };
        arguments.as_object_mut()?.insert(key.to_owned(), value);
        Some(call(shell, arguments))
    }
}

fn call(tool: &ToolSpec, arguments: Value) -> Spelt {
    (tool.name.clone(), tool.kind, arguments)
}

/// How a script reaches `tool`: `tools.acme.send`, or `tools["my-server"].send`.
fn accessor(tool: &ToolName) -> String {
    tool.flat().split('.').fold("tools".to_owned(), |path, part| {
        let is_identifier = !part.starts_with(|c: char| c.is_ascii_digit()) && !part.contains('-');
        if is_identifier { format!("{path}.{part}") } else { format!("{path}[{}]", json!(part)) }
    })
}

/// A script that prints the eight MCP tools that hold most of the query's words, as a list of JSON objects.
fn search_script(query: &str) -> String {
    let words = json!(query.to_lowercase().split_whitespace().collect::<Vec<_>>());
    format!(
        "const hits = t => {words}.filter(w => (t.name + ' ' + t.description).toLowerCase().includes(w)).length;\n\
         const found = ALL_TOOLS.filter(t => t.name.startsWith('mcp__') && hits(t)).sort((a, b) => hits(b) - hits(a));\n\
         text(found.slice(0, 8).map(t => ({{name: t.name, description: t.description.split('exec tool declaration')[0]}})));"
    )
}

/// Counts the model's replies that `request` already holds.
pub(crate) fn turns_taken(request: &Request) -> usize {
    request.items.iter().filter(|item| matches!(item, Item::Reply(_))).count()
}

/// One reply that makes all of `moves` at once. Tokens are counted as four bytes each.
pub fn reply(request: &Request, dialect: &Dialect, moves: &[Move]) -> Reply {
    let toolbox = Toolbox::of(request, dialect);
    let turn = turns_taken(request);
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

    let written =
        text.len() + calls.iter().map(|call| call.arguments.to_string().len()).sum::<usize>();
    let usage = Usage {
        input: request.text_bytes().div_ceil(4) as u64,
        output: written.div_ceil(4) as u64,
        ..Usage::default()
    };
    Reply { model: request.model.clone(), text, calls, usage: Some(usage), ..Reply::default() }
}
