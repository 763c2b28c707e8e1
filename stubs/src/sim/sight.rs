//! What a request shows of the prompt and of the servers, wherever its harness puts them.

use std::sync::LazyLock;

use pickrate_core::harness::{Dialect, Listed, Naming};
use pickrate_core::model_text::untagged;
use pickrate_core::wire::{Item, Request, ToolName, ToolSpec};
use regex::Regex;
use serde_json::{Map, Value, json};

pub(super) struct Sight<'a> {
    pub prompt: &'a str,
    /// Each server's name, with as much of its instructions as is shown.
    pub servers: Vec<(String, String)>,
    /// The MCP tools that are defined, or that a search has shown.
    pub tools: Vec<Tool>,
}

pub(super) struct Tool {
    pub name: ToolName,
    pub flat: String,
    pub server: String,
    pub own_name: String,
    pub description: String,
    pub schema: Value,
}

impl Tool {
    /// Returns `None` for one of the harness's own tools.
    fn new(spec: &ToolSpec, naming: &Naming) -> Option<Self> {
        let flat = spec.name.flat();
        let (server, own_name) = naming.split(&flat)?;
        Some(Self {
            name: spec.name.clone(),
            server: server.to_owned(),
            own_name: own_name.to_owned(),
            description: spec.description.clone(),
            schema: spec.schema.clone(),
            flat,
        })
    }
}

impl<'a> Sight<'a> {
    pub(super) fn of(request: &'a Request, dialect: &Dialect) -> Self {
        let opening = request
            .items
            .iter()
            .map_while(|item| if let Item::User(text) = item { Some(text) } else { None });
        let mut context: Vec<&str> = opening.map(String::as_str).collect();
        let last = context.iter().rposition(|text| !text.starts_with("<system-reminder>"));
        let prompt = last.map(|place| untagged(context.remove(place))).unwrap_or_default();
        context.extend(request.system.iter().map(String::as_str));
        let mut sight = Self { prompt, servers: Vec::new(), tools: Vec::new() };
        for text in &context {
            match &dialect.server_listing {
                Some(listing) => sight.read_listing(&listing.regex(), text),
                None => sight.read_context(text),
            }
        }

        // The latest first, since a later result may describe what an earlier one only named.
        let texts = request.results().rev().map(|result| &result.text).chain(&request.system);
        let listed = texts.flat_map(|text| dialect.listed(text)).map(listed_tool);
        let printed: Vec<ToolSpec> = listed
            .chain(request.results().flat_map(|result| printed_tools(&result.text)))
            .collect();
        let loaded = request.results().flat_map(|result| &result.tools);
        for spec in request.tools.iter().chain(loaded).chain(&printed) {
            if let Some(tool) = Tool::new(spec, &dialect.names)
                && !sight.tools.iter().any(|known| known.flat == tool.flat)
            {
                sight.learn(&tool.server, &spec.namespace_description);
                sight.tools.push(tool);
            }
        }
        sight
    }

    fn read_listing(&mut self, listing: &Regex, text: &str) {
        for found in listing.captures_iter(text) {
            let group = |name| found.name(name).map_or("", |group| group.as_str());
            self.learn(group("name"), group("instructions"));
        }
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
        // Claude Code and `builtin` put each server's instructions under `## SERVER`. Claude Code's
        // list of skills follows.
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
        let name = tool["name"].as_str()?;
        let description = tool["description"].as_str()?;
        Some(ToolSpec {
            name: ToolName::plain(name),
            description: description.to_owned(),
            ..ToolSpec::default()
        })
    };
    printed.iter().filter_map(spec).collect()
}

/// Turns a tool listed in TypeScript into a spec, whose schema has the required parameters as far
/// as their types are plain.
fn listed_tool(listed: Listed) -> ToolSpec {
    static REQUIRED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?s)/\*.*?\*/|(\w+): (?:"([^"]*)"|(string|number|boolean)(\[\])?|(Array<)|\{.*?\})"#,
        )
        .expect("a valid pattern")
    });
    let parameter = |found: regex::Captures<'_>| {
        let group = |place| found.get(place).map(|group| group.as_str());
        let schema = match (group(2), group(3)) {
            (Some(literal), _) => json!({"const": literal}),
            _ if group(4).or(group(5)).is_some() => json!({"const": []}),
            (_, kind) => json!({"type": kind.unwrap_or("object")}),
        };
        Some((group(1)?.to_owned(), schema))
    };
    let properties: Map<_, _> =
        REQUIRED.captures_iter(&listed.parameters).filter_map(parameter).collect();
    ToolSpec {
        name: ToolName::plain(listed.name),
        description: listed.description,
        schema: json!({"required": properties.keys().collect::<Vec<_>>(), "properties": properties}),
        ..ToolSpec::default()
    }
}
