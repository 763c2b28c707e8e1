//! The keys that describe what is under test, and how it answers.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Command, FromFile, List, TextOr};
use crate::server::replies::Rule;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::suite) struct Server {
    pub name: Option<String>,
    pub catalog: Option<String>,
    pub replies: Option<TextOr<Replies>>,
    pub live: Option<TextOr<Live>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::suite) struct Plugin {
    pub folder: String,
    /// The recorded catalog of each of its servers, by the server's name.
    #[serde(default)]
    pub servers: IndexMap<String, String>,
    pub replies: Option<TextOr<Replies>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a command-line tool, with the keys `name`, `help` and `note`"
)]
pub(in crate::suite) struct Cli {
    pub name: String,
    /// What `--help` prints.
    pub help: TextOr<FromFile>,
    /// What the project's AGENTS.md or CLAUDE.md says of it.
    pub note: Option<TextOr<FromFile>>,
    /// Commands that checks and replies can name: `invoice send` as `invoice_send`.
    #[serde(default)]
    pub commands: List<String>,
    pub replies: Option<TextOr<Replies>>,
}

/// The keys that name a subject, of a suite or of a variant.
pub(in crate::suite) struct SubjectKeys<'a> {
    pub server: Option<&'a TextOr<Server>>,
    pub skill: Option<&'a String>,
    pub plugin: Option<&'a TextOr<Plugin>>,
    pub cli: Option<&'a Cli>,
    pub agents_md: Option<&'a String>,
}

impl<'a> SubjectKeys<'a> {
    /// The subject's own replies, with the key that they are under.
    pub(in crate::suite) fn replies(&self) -> Option<(&'static str, &'a TextOr<Replies>)> {
        match (self.server, self.plugin, self.cli) {
            (Some(TextOr::Other(server)), ..) => Some(("server", server.replies.as_ref()?)),
            (_, Some(TextOr::Other(plugin)), _) => Some(("plugin", plugin.replies.as_ref()?)),
            (.., cli) => Some(("cli", cli?.replies.as_ref()?)),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the keys `tools` and `state`")]
pub(in crate::suite) struct Replies {
    #[serde(default)]
    pub state: Map<String, Value>,
    #[serde(default)]
    pub tools: IndexMap<String, List<TextOr<Rule>>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::suite) struct Live {
    pub command: Option<Command>,
    #[serde(default)]
    pub env: IndexMap<String, String>,
    pub url: Option<String>,
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    #[serde(default)]
    pub allow: List<String>,
    pub concurrency: Option<u32>,
    pub reset: Option<Command>,
    /// Run it in each run's container, where it sees the agent's files.
    #[serde(default)]
    pub inside: bool,
    /// Files and folders that it needs there, beside those that its command names.
    #[serde(default)]
    pub files: List<String>,
    pub timeout: Option<String>,
}
