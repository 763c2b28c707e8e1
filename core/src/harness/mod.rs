//! A harness's manifest: where its package comes from, how it is started, and how to read its requests.
//! `docs/contributing/harnesses.md` describes each key.

mod agent;
mod dialect;
mod installation;
mod launch;
mod names;
mod own_tools;
mod package;
mod pairing;
mod releases;
mod uses;
mod varying;

pub(crate) use agent::check_discovery;
pub use agent::{Agent, ServiceTier, Stop};
pub use dialect::{CallTool, Dialect, Lane, Listed, Listing, OwnCall, ScriptTool, SubAgent};
pub use installation::{Installation, Plugins};
pub use launch::{LISTED, Launch, Leg, Message, PROGRAM, Places, WarmStart, fill, fill_value};
pub(crate) use names::is_name_character;
pub use names::{Naming, ToolIndex, before_hash, dotted};
pub use own_tools::OwnTools;
pub use package::{Package, Registry, Release, Runtime, Source};
pub use releases::{Lag, releases_between};
pub use uses::{OwnSkill, SKILL_KEYS, Uses, is_for_skills, skills_loaded_by};
pub use varying::{Sent, Varying};

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::folder::Folder;
use crate::wire::model::Api;

/// The harness that is part of the `pickrate` executable.
pub const BUILTIN: &str = "builtin";

/// A harness at an exact version. Only a harness with no package, such as `builtin`, has no version.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Harness {
    pub manifest: Manifest,
    pub version: Option<String>,
}

impl Harness {
    pub fn is_builtin(&self) -> bool {
        self.manifest.name == BUILTIN
    }

    /// The packages that may hold this version, in the order to try them. A source that lists the
    /// version gives the only one; otherwise each source with `any_version` gives one.
    pub fn packages(&self, architecture: &str) -> Vec<Package> {
        let Some(version) = &self.version else { return Vec::new() };
        let sources = || self.manifest.sources.iter();
        let package = |source: &Source| source.package(version, architecture);
        match sources().find(|source| source.versions.contains_key(version)) {
            Some(source) => vec![package(source)],
            None => sources().filter(|source| source.any_version).map(package).collect(),
        }
    }

    /// The first of [`Self::packages`].
    pub fn package(&self, architecture: &str) -> Option<Package> {
        self.packages(architecture).into_iter().next()
    }
}

impl fmt::Display for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.manifest.name)?;
        self.version.iter().try_for_each(|version| write!(f, "@{version}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    /// The one major version that this manifest is for, if the harness has a manifest for each.
    pub major: Option<u32>,
    /// The model APIs that the harness speaks, in order of preference.
    pub apis: Vec<Api>,
    /// Where the harness's package comes from. If this is empty, the program comes from the base image.
    #[serde(default)]
    pub sources: Vec<Source>,
    /// The program and its arguments. Unless these hold `${prompt}` or `${prompt_file}`, the prompt
    /// is sent on standard input, the one route that takes any text unchanged.
    pub command: Vec<String>,
    /// Arguments that make the program print its version.
    #[serde(default)]
    pub version_args: Vec<String>,
    pub warm_up: Option<WarmUp>,
    #[serde(default)]
    pub env: IndexMap<String, String>,
    /// JSON and TOML files by their path below the home folder. The first takes a suite's `settings`.
    #[serde(default)]
    pub config: IndexMap<String, Map<String, Value>>,
    pub mcp: Option<McpConfig>,
    /// The folder, below the home folder, in which the harness finds skills.
    pub skills: Option<String>,
    pub plugins: Option<Plugins>,
    /// The file in the workspace that the harness reads as the project's notes, if it is not `AGENTS.md`.
    pub notes: Option<String>,
    /// How the harness continues a conversation. Without this, it cannot.
    pub follow_up: Option<FollowUp>,
    /// The harness's discovery modes. The first is its default.
    pub discovery: IndexMap<Discovery, Mode>,
    #[serde(default)]
    pub dialect: Dialect,
    /// The parts of a request that differ from run to run, and that the model does not read. Without this, twins share nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub varying: Option<Varying>,
    /// The switch that takes the harness's own tools out of its search.
    pub without_builtins: Option<Switch>,
    /// The switch that makes the harness list tools in an order drawn from `${seed}`.
    pub shuffle: Option<Switch>,
    /// The arguments that give the harness its shell, if it is to have one only for tasks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub task_args: Vec<String>,
    /// Prompts that the harness does not pass to the model unchanged.
    #[serde(default)]
    pub special_prompts: Vec<SpecialPrompt>,
    /// How runs differ from the harness as its users have it. Reports list these.
    #[serde(default)]
    pub departures: Vec<String>,
}

impl Manifest {
    pub fn always_has_a_shell(&self) -> bool {
        !self.dialect.shell_tools.is_empty() && self.task_args.is_empty()
    }

    /// The longest prompt in bytes, if the prompt is passed as an argument. Linux takes no argument over 128 KiB.
    pub fn longest_prompt(&self) -> Option<usize> {
        let word = self.command.iter().find(|word| word.contains("${prompt}"))?;
        Some((128 * 1024_usize).saturating_sub(word.len()))
    }

    pub(crate) fn check_prompt(&self, prompt: &str) -> Result<(), String> {
        match self.longest_prompt() {
            Some(longest) if prompt.len() > longest || prompt.contains('\0') => Err(format!(
                "{} takes its prompt as an argument, which can hold {longest} bytes and no NUL; shorten the prompt",
                self.name
            )),
            _ => Ok(()),
        }
    }

    /// The mode in which the harness answers keyword queries or, if `keywords` is false, JavaScript filters.
    pub fn mode_for(&self, keywords: bool) -> Option<Discovery> {
        let has = |mode: &Discovery| self.discovery.contains_key(mode);
        let code = Some(Discovery::Code).filter(|_| self.dialect.ranks_in_scripts() == keywords);
        Some(Discovery::Search).filter(|mode| keywords && has(mode)).or(code.filter(has))
    }

    pub fn listed_versions(&self) -> Vec<&str> {
        self.sources.iter().flat_map(|source| source.versions.keys().map(String::as_str)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpecialPrompt {
    pub regex: Option<crate::input::Pattern>,
    /// If set, only a prompt of more than this many bytes matches.
    pub longer_than: Option<usize>,
    /// What the harness does with a prompt that matches.
    pub effect: String,
}

impl SpecialPrompt {
    pub fn matches(&self, prompt: &str) -> bool {
        self.regex.as_ref().is_none_or(|regex| regex.is_match(prompt))
            && self.longer_than.is_none_or(|bytes| prompt.len() > bytes)
    }
}

/// A wait for a harness that would otherwise ask the model before its servers have connected. The
/// harness gets the prompt only once it has listed every server's tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct WarmUp {
    /// A command that connects to the servers, if the main command does not. The main one then starts after the wait.
    pub service: Vec<String>,
    /// A command that is run repeatedly during the wait.
    pub poll: Vec<String>,
    /// How many more milliseconds the harness needs to take the tools in, once it has listed them.
    pub settle_ms: u64,
    /// A message that is sent as one line of JSON in place of the bare prompt. Standard input then stays open.
    pub message: Option<Value>,
}

/// How a harness is started again, in the same container, with the user's next message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct FollowUp {
    /// The arguments that make it go on from its last conversation.
    pub args: Vec<String>,
    /// Words of its command that keep it from saving a conversation, and are left out of every start.
    pub without: Vec<String>,
    /// Whether it saves the servers' tools with the conversation, and so may ask the model before it lists them again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub remembers_tools: bool,
}

/// Where in the harness's config each server goes, and what its entry looks like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpConfig {
    pub file: String,
    pub key: String,
    /// Whether the entries form a list, rather than a map keyed by the server's name.
    #[serde(default)]
    pub list: bool,
    /// Whether the harness takes only letters, digits, `_` and `-` in a server's name. Other characters become `_`.
    #[serde(default)]
    pub plain_names: bool,
    pub http: Option<Value>,
    pub stdio: Option<Value>,
}

/// How the model comes to know a server's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Discovery {
    /// They are all in the first request.
    Eager,
    /// It calls a search tool.
    Search,
    /// It writes a script over the list of tools.
    Code,
}

impl fmt::Display for Discovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eager => "eager",
            Self::Search => "search",
            Self::Code => "code",
        })
    }
}

/// Arguments and settings that change one thing about a harness.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Switch {
    pub args: Vec<String>,
    pub settings: Map<String, Value>,
}

/// What puts a harness into one discovery mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Mode {
    /// The model name that the harness is told when the model is plain `sim`.
    pub sim_model: Option<String>,
    /// Matches model names that select this mode, whatever was asked for. It is used where no harness is started.
    pub models: Option<crate::input::Pattern>,
    pub env: IndexMap<String, String>,
    pub settings: Map<String, Value>,
    /// Settings that are merged into each server's entry in the harness's config.
    pub server: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Http,
    Stdio,
}

/// What an agent or a variant changes about the harness.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub discovery: Option<Discovery>,
    pub transport: Option<Transport>,
    pub env: IndexMap<String, String>,
    pub args: Vec<String>,
    pub settings: Map<String, Value>,
    /// A path that starts with `~/` is below the home folder, and any other below the workspace.
    pub files: Folder,
    /// The skills' files. Each path starts with the skill's name, as in `deploy/SKILL.md`.
    pub skills: Folder,
}

impl Setup {
    /// Whether this sets more than `discovery` and `transport`, and so could make even `builtin`
    /// run something of the suite's choosing.
    pub fn reaches_the_host(&self) -> bool {
        *self != Self { discovery: self.discovery, transport: self.transport, ..Self::default() }
    }
}
