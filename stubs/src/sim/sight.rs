//! What a request shows of the prompt and of the servers, wherever its harness puts them.

use std::sync::LazyLock;

use pickrate_core::wire::{Item, Request, ToolName, ToolSpec};
use regex::Regex;
use serde_json::Value;

pub(super) struct Sight<'a> {
    pub prompt: &'a str,
    /// Each server's name, with as much of its instructions as is shown.
    pub servers: Vec<(String, String)>,
    /// The MCP tools whose descriptions are shown.
    pub tools: Vec<Tool>,
}

pub(super) struct Tool {
    pub name: ToolName,
    pub flat: String,
    pub description: String,
    pub schema: Value,
}

impl Tool {
    fn new(spec: &ToolSpec) -> Self {
        let (name, description, schema) =
            (spec.name.clone(), spec.description.clone(), spec.schema.clone());
        Self { flat: name.flat(), name, description, schema }
    }

    pub(super) fn server(&self) -> &str {
        self.flat.split("__").nth(1).unwrap_or_default()
    }

    pub(super) fn own_name(&self) -> &str {
        self.flat.splitn(3, "__").nth(2).unwrap_or_default()
    }
}

impl<'a> Sight<'a> {
    pub(super) fn of(request: &'a Request) -> Self {
        let opening = request
            .items
            .iter()
            .map_while(|item| if let Item::User(text) = item { Some(text) } else { None });
        let mut context: Vec<&str> = opening.map(String::as_str).collect();
        let prompt = context.pop().unwrap_or_default();
        context.extend(request.system.iter().map(String::as_str));
        let mut sight = Self { prompt, servers: Vec::new(), tools: Vec::new() };
        context.iter().for_each(|text| sight.read_context(text));

        let results = request
            .items
            .iter()
            .filter_map(|item| if let Item::Result(r) = item { Some(r) } else { None });
        let printed: Vec<ToolSpec> =
            results.clone().flat_map(|result| printed_tools(&result.text)).collect();
        for spec in
            request.tools.iter().chain(results.flat_map(|result| &result.tools)).chain(&printed)
        {
            let tool = Tool::new(spec);
            if tool.flat.starts_with("mcp__")
                && !sight.tools.iter().any(|known| known.flat == tool.flat)
            {
                sight.learn(tool.server(), &spec.namespace_description);
                sight.tools.push(tool);
            }
        }
        sight
    }

    pub(super) fn instructions(&self, server: &str) -> &str {
        self.servers
            .iter()
            .find(|(name, _)| name == server)
            .map_or("", |(_, instructions)| instructions)
    }

    fn read_context(&mut self, text: &str) {
        // Codex lists `- mcp__SERVER: first line`. Claude Code and `builtin` list bare `mcp__SERVER__TOOL`.
        static LISTED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^(?:- )?mcp__([A-Za-z0-9_-]+?)(?:__\S+|: (.*))?$")
                .expect("a valid pattern")
        });
        for found in LISTED.captures_iter(text) {
            self.learn(&found[1], found.get(2).map_or("", |line| line.as_str()));
        }
        // Both put each server's instructions under `## SERVER`. Claude Code's list of skills follows the last.
        let Some((_, sections)) = text.split_once("# MCP Server Instructions") else { return };
        let sections = ["\n\nThe following skills", "</system-reminder>"]
            .into_iter()
            .fold(sections, |text, end| text.split_once(end).map_or(text, |(before, _)| before));
        let mut current = None;
        for line in sections.lines() {
            let heading = line.strip_prefix("## ").filter(|name| !name.contains(' '));
            match (heading, &current) {
                (Some(name), _) => current = Some(name.replace(['.', ':'], "_")),
                (None, Some(server)) => self.learn(server, line),
                (None, None) => {}
            }
        }
    }

    fn learn(&mut self, server: &str, instructions: &str) {
        match self.servers.iter_mut().find(|(name, _)| name == server) {
            Some((_, known)) if !known.contains(instructions) => {
                *known += &format!("\n{instructions}")
            }
            Some(_) => {}
            None => self.servers.push((server.to_owned(), instructions.to_owned())),
        }
    }
}

/// The tools in the output of a code-mode search.
fn printed_tools(output: &str) -> Vec<ToolSpec> {
    let printed: Vec<Value> =
        output.lines().find_map(|line| serde_json::from_str(line).ok()).unwrap_or_default();
    let spec = |tool: &Value| {
        let (name, description) = (tool["name"].as_str()?, tool["description"].as_str()?);
        Some(ToolSpec {
            name: ToolName::plain(name),
            description: description.to_owned(),
            ..ToolSpec::default()
        })
    };
    printed.iter().filter_map(spec).collect()
}
