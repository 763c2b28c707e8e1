//! The suite file as users write it. `docs/suites.md` describes each key, and editors show the comments here.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

use crate::harness::{Discovery, Transport};
use crate::input::yaml;
pub(super) use crate::input::{List, TextOr};
use crate::server::replies::Rule;
use crate::stats::Amount;
use crate::task::check::Want;
use crate::task::prompt::Class;
use crate::wire::model::{Api, Auth, Price};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a suite, with the keys `server`, `agents` and `prompts`")]
pub(super) struct Suite {
    pub name: Option<String>,
    /// The server under test: its catalog's file, or keys.
    pub server: Option<TextOr<Server>>,
    /// Or a skill under test: its folder.
    pub skill: Option<String>,
    /// Or a plugin under test: its folder, or keys.
    pub plugin: Option<TextOr<Plugin>>,
    /// Or a command-line tool under test.
    pub cli: Option<Cli>,
    /// Or an instruction file under test, such as AGENTS.md.
    pub agents_md: Option<String>,
    /// The model that plays the user, in prompts with a `goal`.
    pub user: Option<TextOr<User>>,
    /// Rivals: bundled names, catalogs or skills' folders. `[]` for none.
    pub decoys: Option<List<TextOr<Server>>>,
    #[serde(default)]
    pub harnesses: List<String>,
    pub agents: List<Agent>,
    #[serde(default)]
    pub providers: IndexMap<String, Provider>,
    #[serde(default)]
    pub prices: IndexMap<String, Price>,
    /// Runs of each prompt, for each agent and variant.
    pub repeats: Option<u32>,
    /// Answered requests of the main loop in one run.
    pub max_turns: Option<u32>,
    pub timeout: Option<String>,
    pub seed: Option<u64>,
    /// Wordings to compare. The first is the control.
    #[serde(default)]
    pub variants: IndexMap<String, Option<Variant>>,
    pub judge: Option<TextOr<Judge>>,
    /// Yes/no questions about each run. The first is the headline.
    #[serde(default)]
    pub metrics: IndexMap<String, Check>,
    #[serde(default)]
    pub thresholds: List<Threshold>,
    pub workspace: Option<TextOr<Workspace>>,
    /// By class, or the name of a CSV, TSV, JSON, JSON Lines or YAML file.
    pub prompts: Option<TextOr<Prompts>>,
    /// Work to be done, each piece with its hidden tests. Or the name of a YAML file of them.
    pub tasks: Option<TextOr<Vec<Task>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a threshold, such as {class: direct, floor: 0.9}")]
pub(super) struct Threshold {
    pub class: Option<Class>,
    pub metric: Option<String>,
    /// In place of a metric: the mean of this in a run.
    pub amount: Option<Amount>,
    pub variant: Option<String>,
    pub floor: Option<f64>,
    pub ceiling: Option<f64>,
    /// The largest rise of an amount over the baseline: 25% is 0.25.
    pub rise: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Server {
    pub name: Option<String>,
    pub catalog: Option<String>,
    pub replies: Option<TextOr<Replies>>,
    pub live: Option<TextOr<Live>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Plugin {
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
pub(super) struct Cli {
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
pub(super) struct SubjectKeys<'a> {
    pub server: Option<&'a TextOr<Server>>,
    pub skill: Option<&'a String>,
    pub plugin: Option<&'a TextOr<Plugin>>,
    pub cli: Option<&'a Cli>,
    pub agents_md: Option<&'a String>,
}

impl<'a> SubjectKeys<'a> {
    /// The subject's own replies, with the key that they are under.
    pub(super) fn replies(&self) -> Option<(&'static str, &'a TextOr<Replies>)> {
        match (self.server, self.plugin, self.cli) {
            (Some(TextOr::Other(server)), ..) => Some(("server", server.replies.as_ref()?)),
            (_, Some(TextOr::Other(plugin)), _) => Some(("plugin", plugin.replies.as_ref()?)),
            (.., cli) => Some(("cli", cli?.replies.as_ref()?)),
        }
    }
}

impl Suite {
    pub(super) fn subject_keys(&self) -> SubjectKeys<'_> {
        let Self { server, skill, plugin, cli, agents_md, .. } = self;
        SubjectKeys {
            server: server.as_ref(),
            skill: skill.as_ref(),
            plugin: plugin.as_ref(),
            cli: cli.as_ref(),
            agents_md: agents_md.as_ref(),
        }
    }
}

impl Variant {
    pub(super) fn subject_keys(&self) -> SubjectKeys<'_> {
        let Self { server, skill, plugin, cli, agents_md, .. } = self;
        SubjectKeys {
            server: server.as_ref(),
            skill: skill.as_ref(),
            plugin: plugin.as_ref(),
            cli: cli.as_ref(),
            agents_md: agents_md.as_ref(),
        }
    }

    /// Whether it brings tools of its own, in place of the subject's.
    pub(super) fn replaces_the_tools(&self) -> bool {
        self.catalog.is_some()
            || self.server.is_some()
            || self.skill.is_some()
            || self.plugin.is_some()
            || self.cli.is_some()
            || self.agents_md.is_some()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct User {
    pub model: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the keys `tools` and `state`")]
pub(super) struct Replies {
    #[serde(default)]
    pub state: Map<String, Value>,
    #[serde(default)]
    pub tools: IndexMap<String, List<TextOr<Rule>>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Live {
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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Workspace {
    pub folder: Option<String>,
    /// In place of `folder`: a folder of a git repository, and which of its commits to take.
    pub git: Option<String>,
    #[schemars(with = "Option<Value>")]
    pub commit: Option<String>,
    #[serde(default)]
    pub files: IndexMap<String, TextOr<FromFile>>,
    #[serde(default)]
    pub setup: List<String>,
    pub image: Option<String>,
    pub network: Option<bool>,
}

/// Declares a struct with the keys that agents and variants share, which `flatten` could not check.
macro_rules! with_setup {
    ($(#[$meta:meta])* struct $name:ident { $($fields:tt)* }) => {
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub(super) struct $name {
            $($fields)*
            discovery: Option<Discovery>,
            transport: Option<Transport>,
            #[serde(default)]
            #[schemars(with = "IndexMap<String, Value>")]
            env: IndexMap<String, String>,
            #[serde(default)]
            #[schemars(with = "Vec<Value>")]
            args: Vec<String>,
            #[serde(default)]
            settings: Map<String, Value>,
            #[serde(default)]
            files: IndexMap<String, TextOr<FromFile>>,
            #[serde(default)]
            skills: List<String>,
        }

        impl $name {
            pub(super) fn setup(&self) -> Setup<'_> {
                let Self { discovery, transport, env, args, settings, files, skills, .. } = self;
                Setup { discovery: *discovery, transport: *transport, env, args, settings, files, skills: &skills.0 }
            }
        }
    };
}

pub(super) struct Setup<'a> {
    pub discovery: Option<Discovery>,
    pub transport: Option<Transport>,
    pub env: &'a IndexMap<String, String>,
    pub args: &'a [String],
    pub settings: &'a Map<String, Value>,
    pub files: &'a IndexMap<String, TextOr<FromFile>>,
    pub skills: &'a [String],
}

with_setup! {
    #[serde(expecting = "an agent, such as {harness: builtin, model: sim}")]
    struct Agent {
        pub name: Option<String>,
        /// `builtin`, or a harness at an exact version, as in claude-code@2.1.358.
        pub harness: String,
        /// PROVIDER/MODEL, or `sim`, which needs no key.
        pub model: String,
        /// Which of the provider's APIs to use, where the harness speaks several.
        pub api: Option<Api>,
        #[serde(default)]
        pub shuffle: bool,
        pub stop: Option<crate::harness::Stop>,
        pub tier: Option<crate::harness::ServiceTier>,
    }
}

with_setup! {
    #[serde(expecting = "a variant's changes, or {} for none")]
    struct Variant {
        /// With `true`, the subject is not installed, nor is any copy of it in the workspace.
        #[serde(default)]
        pub without: bool,
        /// Its own rivals, in place of the suite's.
        pub decoys: Option<List<TextOr<Server>>>,
        /// These five put another subject in the suite's place.
        pub server: Option<TextOr<Server>>,
        pub skill: Option<String>,
        pub plugin: Option<TextOr<Plugin>>,
        pub cli: Option<Cli>,
        pub agents_md: Option<String>,
        /// A skill's description.
        pub description: Option<TextOr<FromFile>>,
        /// A command-line tool's help, and its note. `null` removes the note.
        pub help: Option<TextOr<FromFile>>,
        #[serde(default, deserialize_with = "present")]
        pub note: Option<Option<TextOr<FromFile>>>,
        /// `null` removes them.
        #[serde(default, deserialize_with = "present")]
        pub instructions: Option<Option<TextOr<FromFile>>>,
        #[serde(default)]
        pub tools: IndexMap<String, Option<Map<String, Value>>>,
        pub catalog: Option<String>,
        #[serde(default)]
        pub renamed: IndexMap<String, Option<String>>,
        pub server_name: Option<String>,
        pub order: Option<List<String>>,
        pub replies: Option<TextOr<Replies>>,
    }
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FromFile {
    pub file: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a provider, with the keys `api` and `base_url`")]
pub(super) struct Provider {
    pub api: List<Api>,
    pub base_url: Option<String>,
    /// Never add `/v1` to the address.
    #[serde(default)]
    pub exact: bool,
    /// The one header that carries the key.
    pub auth: Option<Auth>,
    /// Sent with every request. They are stored with each job, so they must hold no secret.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Value>")]
    pub headers: IndexMap<String, String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Judge {
    pub model: Option<String>,
    pub command: Option<Command>,
    pub threshold: Option<f64>,
    /// Show the judge the model's reasoning too.
    #[serde(default)]
    pub reasoning: bool,
}

/// A line for the shell, or a program and its arguments.
pub(super) type Command = TextOr<Vec<String>>;

impl Command {
    pub(super) fn words(&self) -> Vec<String> {
        match self {
            Self::Text(line) => vec!["sh".into(), "-c".into(), line.clone()],
            Self::Other(words) => words.clone(),
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a check, such as {called: [a_tool]}")]
pub(super) struct Check {
    pub called: Option<List<String>>,
    pub with: Option<Map<String, Value>>,
    pub times: Option<Value>,
    pub failed: Option<bool>,
    /// With `true`, only the run's first call counts.
    pub first: Option<bool>,
    pub in_order: Option<Vec<TextOr<Check>>>,
    pub searched: Option<Value>,
    pub shell: Option<TextOr<Text>>,
    pub reply: Option<Text>,
    pub file: Option<TextOr<FileCheck>>,
    pub command: Option<TextOr<CommandCheck>>,
    pub state: Option<Map<String, Value>>,
    /// Paths that the agent changed, written as in a `.gitignore`.
    pub changed: Option<List<String>>,
    /// With `true`, the task's hidden tests pass.
    pub verified: Option<bool>,
    pub judge: Option<String>,
    pub not: Option<Box<Check>>,
    pub all: Option<Vec<Check>>,
    pub any: Option<Vec<Check>>,
    pub metric: Option<String>,
    pub want: Option<Want>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "{contains: TEXT} or {regex: PATTERN}")]
pub(super) struct Text {
    pub contains: Option<String>,
    pub regex: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FileCheck {
    pub path: String,
    pub contains: Option<String>,
    pub regex: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CommandCheck {
    pub run: String,
    #[serde(default)]
    pub status: u8,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "the keys `direct`, `indirect` and `negative`, or the name of a file"
)]
pub(super) struct Prompts {
    /// These name the server.
    pub direct: Option<Vec<PromptEntry>>,
    /// These fit the server without naming it.
    pub indirect: Option<Vec<PromptEntry>>,
    /// These must not go to the server.
    pub negative: Option<Vec<PromptEntry>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Prompt {
    #[schemars(with = "Option<Value>")]
    pub id: Option<String>,
    pub text: String,
    #[serde(default)]
    pub tags: List<String>,
    #[serde(default)]
    pub tool: List<String>,
    #[serde(default)]
    pub expect: List<Check>,
    #[serde(default)]
    pub holdout: bool,
    /// What the user says next, one message each time that the agent ends its turn.
    #[serde(default)]
    pub then: List<String>,
    /// What a simulated user wants and knows.
    pub goal: Option<String>,
    pub workspace: Option<TextOr<Workspace>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a task, with the keys `text`, `workspace` and `verify`")]
pub(super) struct Task {
    /// The folder of a Harbor task, or of many. It takes the place of `id`, `text`, `workspace`, `verify` and `solution`.
    pub harbor: Option<String>,
    #[schemars(with = "Option<Value>")]
    pub id: Option<String>,
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub tags: List<String>,
    #[serde(default)]
    pub expect: List<Check>,
    #[serde(default)]
    pub holdout: bool,
    #[serde(default)]
    pub then: List<String>,
    pub goal: Option<String>,
    pub workspace: Option<TextOr<Workspace>>,
    /// A line for the shell that exits with 0 once the task is solved, or keys.
    pub verify: Option<TextOr<Verify>>,
    /// What proves that the task can be solved. No agent sees it.
    pub solution: Option<Solution>,
    pub max_turns: Option<u32>,
    pub timeout: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Verify {
    /// A folder of hidden tests, which is laid over the workspace once the agent has ended.
    pub files: Option<String>,
    /// Paths to remove before that.
    #[serde(default)]
    pub remove: List<String>,
    pub run: String,
    pub timeout: Option<String>,
    /// Tests that stay as the agent left them, written as in a `.gitignore`. Its changes to any others are undone.
    #[serde(default)]
    pub keep: List<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "{patch: FILE} or {run: LINE}")]
pub(super) struct Solution {
    pub patch: Option<String>,
    pub run: Option<String>,
}

/// A prompt's text alone, or with its other keys.
pub(super) struct PromptEntry(pub Prompt);

impl<'de> Deserialize<'de> for PromptEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entry;

        impl<'de> Visitor<'de> for Entry {
            type Value = Prompt;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a prompt; one that YAML would read as something else needs quotes")
            }

            fn visit_str<E>(self, text: &str) -> Result<Prompt, E> {
                Ok(Prompt { text: text.to_owned(), ..Prompt::default() })
            }

            /// `Reminder: pay` is a map to YAML, and its first words an unknown key.
            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Prompt, A::Error> {
                Prompt::deserialize(MapAccessDeserializer::new(entries)).map_err(|error| {
                    let message = yaml::explain(&error.to_string());
                    match message.split_once("; expected one of").filter(|_| message.starts_with("unknown key")) {
                        Some((unknown, choices)) if choices.contains("holdout") => de::Error::custom(format!(
                            "a prompt with `: ` in it needs quotes; without them this is a map with the {unknown}"
                        )),
                        _ => error,
                    }
                })
            }
        }

        deserializer.deserialize_any(Entry).map(Self)
    }
}

impl JsonSchema for PromptEntry {
    fn schema_name() -> Cow<'static, str> {
        "PromptEntry".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        TextOr::<Prompt>::json_schema(generator)
    }
}

/// The JSON Schema of a suite's file, for editors. It checks shapes, and only loading checks names.
pub fn suite_schema() -> Value {
    schema_of::<Suite>()
}

pub fn replies_schema() -> Value {
    schema_of::<Replies>()
}

/// In the draft that editors know best.
fn schema_of<T: JsonSchema>() -> Value {
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<T>()
        .into()
}
