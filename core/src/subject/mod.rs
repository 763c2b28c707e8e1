//! What is under test: a server, a skill, a plugin, a command-line tool or an instruction file.
//!
//! Every subject's wording is a [`Server`](crate::server::catalog::Server): a name, instructions, and a "tool" for each
//! way to use it. Variants, checks, A/B and the gate know only that, and a [`Subject`] holds the rest.
//!
//! | Subject | Its instructions | Its tools |
//! |---|---|---|
//! | server | Its own | Its own |
//! | skill | None | The skill, with its name and description |
//! | plugin | Those of its first server | Its skills, commands and agents, and its servers' tools |
//! | cli | The note in the project's file | `help`, each listed command, and the program for any other call |
//! | agents_md | The file's text | None |

pub mod cli;
mod help;
mod imports;
mod layout;
mod page;
mod sections;

pub(crate) use imports::{Import, imports_in};
pub(crate) use layout::{Layout, Placed, each, steps};
pub use page::Page;
pub use sections::{Section, sections};

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::folder::Folder;
use crate::server::catalog::Catalog;

pub const SKILL_FILE: &str = "SKILL.md";
pub const MARKETPLACE_FILE: &str = ".claude-plugin/marketplace.json";
pub const PLUGIN_FILE: &str = ".claude-plugin/plugin.json";
/// Where in a workspace any harness looks for the project's instructions.
pub const INSTRUCTION_FILES: [&str; 14] = [
    "AGENTS.md",
    "AGENTS.override.md",
    "AGENT.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    "agents.md",
    "claude.md",
    ".claude/CLAUDE.md",
    ".cline/rules",
    ".clinerules",
    ".gemini/GEMINI.md",
    ".github/copilot-instructions.md",
    ".grok/rules",
];
/// What the name of a plugin's agent starts with, among the plugin's tools.
pub const AGENT_PREFIX: &str = "agent:";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub enum Subject {
    #[default]
    Server,
    Skill(Folder),
    Plugin(Plugin),
    Cli,
    AgentsMd,
    /// The suite compares agents.
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plugin {
    pub files: Folder,
    /// What each of its tools is, keyed by the tool's name.
    pub parts: BTreeMap<String, Part>,
    /// Its servers' names and instructions. The first one's instructions are in the wording instead.
    pub servers: Vec<(String, Option<String>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Part {
    Skill { folder: String },
    Command { file: String },
    Agent { file: String },
    Tool { server: String },
}

/// A real server that runs in each run's own container, in the agent's workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inside {
    /// A word that is the path of one of `files`, or of a folder of them, is replaced by where that is put.
    pub command: Vec<String>,
    pub env: IndexMap<String, String>,
    /// The server's own files, which are put beside the workspace.
    pub files: Folder,
    /// The time limit for each answer.
    pub timeout: Duration,
    /// The catalog as it was saved. Only a new job compares the server with it, so it is not stored.
    #[serde(skip)]
    pub recorded: Option<Catalog>,
}

impl Part {
    /// The path of its Markdown file in the plugin.
    pub(crate) fn page(&self) -> Option<String> {
        match self {
            Self::Skill { folder } => Some(format!("{folder}{SKILL_FILE}")),
            Self::Command { file } | Self::Agent { file } => Some(file.clone()),
            Self::Tool { .. } => None,
        }
    }
}

impl Subject {
    /// What users call it, as in "the skill proofs".
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Skill(_) => "skill",
            Self::Plugin(_) => "plugin",
            Self::Cli => "command-line tool",
            Self::AgentsMd => "instruction file",
            Self::Nothing => "suite",
        }
    }

    /// Whether a model may have to find it by a tool search. All the others are in view from the first request.
    pub fn is_searched_for(&self) -> bool {
        match self {
            Self::Server => true,
            Self::Plugin(plugin) => {
                plugin.parts.values().all(|part| matches!(part, Part::Tool { .. }))
            }
            Self::Skill(_) | Self::Cli | Self::AgentsMd | Self::Nothing => false,
        }
    }

    /// Whether it is something that an agent can choose to use.
    pub fn is_a_tool(&self) -> bool {
        !matches!(self, Self::AgentsMd | Self::Nothing)
    }

    pub fn files(&self) -> Option<&Folder> {
        match self {
            Self::Skill(files) | Self::Plugin(Plugin { files, .. }) => Some(files),
            Self::Server | Self::Cli | Self::AgentsMd | Self::Nothing => None,
        }
    }
}

/// One way to use a subject, as a tool of its wording.
pub(crate) fn as_a_tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
}
