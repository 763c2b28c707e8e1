//! How one harness's turns, searches and tool names look on the wire.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Discovery;
use crate::catalog::Server;
use crate::limits;
use crate::transcript::{Call, Lane, ToolRef};
use crate::wire::{Request, ToolName, ToolResult};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Dialect {
    pub names: Naming,
    pub search_tool: Option<String>,
    pub script_tool: Option<ScriptTool>,
    /// Its own tools that run a command line.
    pub shell_tools: Vec<String>,
    /// Text that the headers of a main-loop request contain. With none, every request is one.
    pub main: HeaderMarks,
    /// The same for a sub-agent's requests. What is neither is a side request.
    pub subtask: Option<HeaderMarks>,
}

type HeaderMarks = IndexMap<String, Vec<String>>;

/// Tools are called `mcp__SERVER__TOOL`, with `_` for each character that the harness does not keep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Naming {
    /// Characters kept beside ASCII letters, digits and `_`.
    pub keep: String,
    /// `mcp__SERVER` travels apart, as the tool's namespace.
    pub namespaced: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptTool {
    pub name: String,
    /// A script that holds one of these is a search.
    pub searches_with: Vec<String>,
}

impl Naming {
    /// That of Claude Code and `builtin`.
    pub fn plain() -> Self {
        Self { keep: "-".into(), namespaced: false }
    }

    pub fn codex() -> Self {
        Self { keep: String::new(), namespaced: true }
    }

    pub fn wire_name(&self, server: &str, tool: &str) -> ToolName {
        let clean = |name: &str| {
            name.replace(|c: char| !c.is_ascii_alphanumeric() && !self.keep.contains(c), "_")
        };
        let name =
            ToolName { namespace: Some(format!("mcp__{}", clean(server))), name: clean(tool) };
        if self.namespaced { name } else { ToolName::plain(name.flat()) }
    }
}

impl Dialect {
    pub fn lane<'a>(&self, header: impl Fn(&str) -> Option<&'a str>) -> Lane {
        let marked = |marks: &HeaderMarks| {
            marks.iter().all(|(name, texts)| {
                header(name).is_some_and(|value| texts.iter().all(|t| value.contains(t)))
            })
        };
        if self.subtask.as_ref().is_some_and(marked) {
            Lane::Subtask
        } else if marked(&self.main) {
            Lane::Main
        } else {
            Lane::Side
        }
    }

    pub fn is_script(&self, tool: &ToolRef) -> bool {
        tool.server.is_none()
            && self.script_tool.as_ref().is_some_and(|script| script.name == tool.name)
    }

    /// The command line that `call` gave the harness's shell.
    pub fn shell_command(&self, call: &Call) -> Option<String> {
        if call.tool.server.is_some() || !self.shell_tools.contains(&call.tool.name) {
            return None;
        }
        let join = |words: &Value, between: &str| match words {
            Value::Array(words) => {
                Some(words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(between))
            }
            line => line.as_str().map(str::to_owned),
        };
        let given = [("command", " "), ("cmd", " "), ("commands", "\n")];
        given.into_iter().find_map(|(key, between)| join(&call.arguments[key], between))
    }

    /// The mode that `request` is in, by the tools it offers.
    pub fn discovery(&self, request: &Request) -> Discovery {
        let offers = |name: &String| request.tools.iter().any(|tool| tool.name.flat() == *name);
        if self.script_tool.as_ref().is_some_and(|script| offers(&script.name)) {
            Discovery::Code
        } else if self.search_tool.as_ref().is_some_and(offers) {
            Discovery::Search
        } else {
            Discovery::Eager
        }
    }
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// The way back from the names a model uses to the servers' own.
#[derive(Debug)]
pub struct ToolIndex {
    naming: Naming,
    tools: HashMap<String, ToolRef>,
    /// Each server with the prefix of its tools' names, the longest first.
    prefixes: Vec<(String, String)>,
}

impl ToolIndex {
    pub fn new<'a>(naming: &Naming, servers: impl IntoIterator<Item = &'a Server>) -> Self {
        let mut index =
            Self { naming: naming.clone(), tools: HashMap::new(), prefixes: Vec::new() };
        for server in servers {
            index.prefixes.push((server.name.clone(), naming.wire_name(&server.name, "").flat()));
            for tool in server.catalog.names() {
                let name = naming.wire_name(&server.name, tool).flat();
                index.tools.entry(name).or_insert_with(|| ToolRef::mcp(&server.name, tool));
            }
        }
        index.prefixes.sort_by_key(|(_, prefix)| std::cmp::Reverse(prefix.len()));
        index
    }

    /// A name that the model made up under a server's prefix still counts as an attempt at that server.
    pub fn resolve(&self, name: &str) -> ToolRef {
        let invented = || {
            self.prefixes
                .iter()
                .find_map(|(server, prefix)| Some(ToolRef::mcp(server, name.strip_prefix(prefix)?)))
        };
        self.listed(name).cloned().or_else(invented).unwrap_or_else(|| ToolRef::builtin(name))
    }

    /// The catalog's tool of that name. Codex cuts a long or clashing name, and ends it with a hash.
    pub fn listed(&self, name: &str) -> Option<&ToolRef> {
        self.tools.get(name).or_else(|| {
            let is_hash =
                |end: &str| end.len() >= 8 && end.bytes().all(|byte| byte.is_ascii_hexdigit());
            let (stem, _) = name.rsplit_once('_').filter(|(_, end)| is_hash(end))?;
            let longer = self.tools.iter().filter(|(whole, _)| whole.starts_with(stem));
            longer.min_by_key(|(whole, _)| *whole).map(|(_, tool)| tool)
        })
    }

    /// Whether some tool has just this name.
    pub fn is_exact(&self, name: &str) -> bool {
        self.tools.contains_key(name)
    }

    /// What a search found: the tools it refers to, or else those that its text names.
    pub fn found(&self, result: &ToolResult) -> Vec<ToolRef> {
        match result.tools.is_empty() {
            true => self.named_in(&result.text),
            false => result
                .tools
                .iter()
                .take(limits::TOOLS_A_SERVER)
                .map(|tool| self.resolve(&tool.name.flat()))
                .collect(),
        }
    }

    /// The servers' tools that `text` names, in its order.
    pub fn named_in(&self, text: &str) -> Vec<ToolRef> {
        // In printed JSON a name can follow an escape such as `\n` with no space between.
        let named = text
            .split(|c| !is_name_character(c))
            .filter_map(|word| self.listed(&word[word.find("mcp__")?..]));
        named.collect::<indexmap::IndexSet<_>>().into_iter().cloned().collect()
    }

    /// Whether the harness would give these two tools the same name.
    pub fn same_on_the_wire(&self, a: &ToolRef, b: &ToolRef) -> bool {
        let name = |tool: &ToolRef| {
            tool.server.as_ref().map(|server| self.naming.wire_name(server, &tool.name))
        };
        name(a) == name(b)
    }
}
