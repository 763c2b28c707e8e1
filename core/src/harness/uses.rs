//! What counts as a use of the subject, beside a call that reaches a stub under the subject's own name.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::Value;

use super::is_name_character;
use crate::server::ToolRef;
use crate::subject::SKILL_FILE;
use crate::wire::{Item, Request};

/// The arguments in which harnesses name the skill to load.
pub const SKILL_KEYS: [&str; 4] = ["skill", "name", "id", "command"];
/// The arguments in which harnesses name the sub-agent to start.
const AGENT_KEYS: [&str; 4] = ["subagent_type", "agent_type", "agent_name", "agent"];

#[derive(Clone, Debug, Default)]
pub struct Uses {
    pub subject: String,
    pub skills: Vec<OwnSkill>,
    /// Each of a plugin's agents, and its name among the subject's tools.
    pub agents: Vec<(String, String)>,
    /// The subject's name for each tool of a plugin's servers.
    pub served: HashMap<ToolRef, String>,
    pub is_a_program: bool,
}

#[derive(Clone, Debug)]
pub struct OwnSkill {
    pub name: String,
    pub description: String,
    /// A line of its body.
    pub telling_line: Option<String>,
}

impl Uses {
    pub(super) fn of(subject: &str) -> Self {
        Self { subject: subject.to_owned(), ..Self::default() }
    }

    pub fn own(&self, tool: &str) -> ToolRef {
        ToolRef::mcp(&self.subject, tool)
    }

    /// `tool` as the subject's, if it is of one of a plugin's servers.
    pub(crate) fn attribute(&self, tool: &ToolRef) -> Option<ToolRef> {
        let is_of_the_plugin = self.served.keys().any(|served| served.server == tool.server);
        is_of_the_plugin.then(|| self.own(self.served.get(tool).unwrap_or(&tool.name)))
    }

    /// The subject's skills and agents that a call of one of the harness's own tools uses.
    pub(crate) fn within(&self, tool: &ToolRef, arguments: &Value) -> Vec<ToolRef> {
        let is_called =
            |given: &str, name: &str| given == name || given == format!("{}:{name}", self.subject);
        let loaded = skills_loaded_by(tool, arguments);
        let skills = self
            .skills
            .iter()
            .map(|skill| &skill.name)
            .filter(|name| loaded.iter().any(|given| is_called(given, name)));
        let started = || {
            AGENT_KEYS
                .iter()
                .filter_map(|key| arguments[key].as_str())
                .filter(|_| tool.server.is_none())
        };
        let agents =
            self.agents.iter().filter(|(name, _)| started().any(|given| is_called(given, name)));
        skills.chain(agents.map(|(_, tool)| tool)).map(|tool| self.own(tool)).collect()
    }

    /// The subject's skills whose body `request` holds, however it got there: a harness adds it unasked to a prompt
    /// that names the skill in its way.
    pub(crate) fn shown_in(&self, request: &Request) -> Vec<ToolRef> {
        let texts = || {
            request.items.iter().filter_map(|item| match item {
                Item::User(text) => Some(text),
                Item::Result(result) => Some(&result.text),
                Item::Reply(_) => None,
            })
        };
        let is_shown = |line: &String| texts().any(|text| text.contains(line));
        let shown =
            self.skills.iter().filter(|skill| skill.telling_line.as_ref().is_some_and(is_shown));
        shown.map(|skill| self.own(&skill.name)).collect()
    }
}

/// The names of the skills that a call loads: through the harness's tool for skills, or by the path of their file.
pub fn skills_loaded_by(tool: &ToolRef, arguments: &Value) -> IndexSet<String> {
    if tool.server.is_some() {
        return IndexSet::new();
    }
    let named = SKILL_KEYS.into_iter().find_map(|key| arguments[key].as_str());
    let named = named
        .filter(|_| is_for_skills(&tool.name))
        .map(|name| name.trim().trim_start_matches('/').to_owned());
    let text = arguments.to_string();
    let ending = format!("/{SKILL_FILE}");
    let folders = text
        .match_indices(&ending)
        .filter_map(|(end, _)| text[..end].rsplit(|c| !is_name_character(c) && c != '.').next());
    named.into_iter().chain(folders.map(str::to_owned)).filter(|name| !name.is_empty()).collect()
}

/// Whether a harness's tool loads a skill, as `Skill`, `skills` and `activate_skill` do.
pub fn is_for_skills(tool: &str) -> bool {
    let name = tool.to_lowercase();
    ["skill", "skills"].iter().any(|word| {
        name == *word
            || ["use_", "activate_", "load_"].iter().any(|verb| name == format!("{verb}{word}"))
    })
}
