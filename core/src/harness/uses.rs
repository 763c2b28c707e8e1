//! What counts as a use of the subject, beside a call that reaches a stub under the subject's own name.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde_json::Value;

use super::is_name_character;
use crate::server::ToolRef;
use crate::subject::SKILL_FILE;
use crate::wire::{Item, Request};

/// The arguments in which harnesses name the skill to load.
pub const SKILL_KEYS: [&str; 4] = ["skill", "name", "id", "command"];
/// The arguments in which harnesses name the sub-agent to start.
const AGENT_KEYS: [&str; 4] = ["subagent_type", "agent_type", "agent_name", "agent"];

/// How many of a skill's passages one text must hold to be taken for its body.
const PASSAGES: usize = 3;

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
    /// What else a harness calls it, after its file or folder.
    pub(super) alias: String,
    /// Where its page is installed.
    pub(super) path: String,
    /// Pieces of its body that no other skill has, the longest first.
    pub(super) passages: Vec<String>,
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

    /// The subject's skills and agents that a call of one of the harness's own tools uses. `seen` is the call's result, once it has one.
    pub(crate) fn within(
        &self,
        tool: &ToolRef,
        arguments: &Value,
        seen: Option<&str>,
    ) -> Vec<ToolRef> {
        let is_called =
            |given: &str, name: &str| given == name || given == format!("{}:{name}", self.subject);
        // A read that gave no front matter may have failed. If it gave the body, `shown_in` finds that.
        let is_read =
            is_for_skills(&tool.name) || seen.is_none_or(|seen| seen.contains("description:"));
        let loaded = skills_loaded_by(tool, arguments);
        let is_loaded = |skill: &&OwnSkill| {
            loaded
                .iter()
                .any(|given| is_called(given, &skill.name) || is_called(given, &skill.alias))
        };
        let skills =
            self.skills.iter().filter(|skill| is_read && is_loaded(skill)).map(|skill| &skill.name);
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
        let holds_the_body = |skill: &OwnSkill, text: &String| {
            !skill.passages.is_empty()
                && skill.passages.iter().take(PASSAGES).all(|passage| text.contains(passage))
        };
        // Claude Code marks a command that the user typed, so its body may be too short to know.
        let was_typed = |name: &String| {
            let marks = [name.clone(), format!("{}:{name}", self.subject)]
                .map(|name| format!("<command-name>/{name}</command-name>"));
            request.items.iter().any(|item| matches!(item, Item::User(text) if marks.iter().any(|mark| text.contains(mark))))
        };
        let is_shown = |skill: &&OwnSkill| {
            texts().any(|text| holds_the_body(skill, text))
                || was_typed(&skill.name)
                || was_typed(&skill.alias)
        };
        self.skills.iter().filter(is_shown).map(|skill| self.own(&skill.name)).collect()
    }
}

/// The names of the skills that a call loads: through the harness's tool for skills, or by reading their file.
pub fn skills_loaded_by(tool: &ToolRef, arguments: &Value) -> IndexSet<String> {
    static PRINTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"\b(?:awk|bat|cat|head|less|more|nl|sed|tail|Get-Content) (?:'[^'\n]*'|"[^"\n]*"|\\\n|[^|;&>\n])*"#,
        )
        .expect("a valid pattern")
    });
    let is_for = |verbs: &[&str]| verbs.iter().any(|verb| tool.name.to_lowercase().contains(verb));
    if tool.server.is_some() || is_for(&["write", "edit", "patch", "replace", "create"]) {
        return IndexSet::new();
    }
    let named = SKILL_KEYS.into_iter().find_map(|key| arguments[key].as_str());
    let named =
        named.filter(|_| is_for_skills(&tool.name)).map(|name| name.trim().trim_start_matches('/'));
    let text = texts(arguments);
    let ending = &format!("/{SKILL_FILE}");
    let reads = match is_for(&["read", "view"]) {
        true => vec![text.as_str()],
        false => PRINTING.find_iter(&text).map(|command| command.as_str()).collect(),
    };
    let folders = reads.into_iter().flat_map(|read| {
        let ends = read.match_indices(ending);
        ends.filter_map(|(end, _)| read[..end].rsplit(|c| !is_name_character(c) && c != '.').next())
    });
    named.into_iter().chain(folders).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// The texts within `arguments`, each on its own line, but for a list's, which are one command's words.
fn texts(arguments: &Value) -> String {
    match arguments {
        // A script has its commands' line ends escaped.
        Value::String(text) => text.replace("\\n", "\n"),
        Value::Array(items) => Vec::from_iter(items.iter().map(texts)).join(" "),
        Value::Object(fields) => Vec::from_iter(fields.values().map(texts)).join("\n"),
        _ => String::new(),
    }
}

/// Whether a harness's tool loads a skill, as `Skill`, `skills` and `activate_skill` do.
pub fn is_for_skills(tool: &str) -> bool {
    let name = tool.to_lowercase();
    ["skill", "skills"].iter().any(|word| {
        name == *word
            || ["use_", "activate_", "load_"].iter().any(|verb| name == format!("{verb}{word}"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_skills_file_is_loaded_by_what_prints_it_and_by_nothing_else() {
        for (tool, arguments, loads) in [
            ("Read", json!({"file_path": "/a/proofs/SKILL.md"}), true),
            ("Bash", json!({"command": "pwd\ncat a/proofs/SKILL.md"}), true),
            ("Bash", json!({"command": "sed -n '1,20p;21q' a/proofs/SKILL.md"}), true),
            ("shell", json!({"command": ["cat", "a/proofs/SKILL.md"]}), true),
            ("exec", json!(r#"tools.exec_command({cmd: "pwd\nhead a/proofs/SKILL.md"})"#), true),
            ("Bash", json!({"command": "cat notes; ls a/proofs/SKILL.md"}), false),
            ("Bash", json!({"command": "cat notes > a/proofs/SKILL.md"}), false),
            ("Edit", json!({"file_path": "/a/proofs/SKILL.md"}), false),
        ] {
            assert_eq!(
                skills_loaded_by(&ToolRef::builtin(tool), &arguments).contains("proofs"),
                loads,
                "{arguments}"
            );
        }
    }
}
