//! The suite file as users write it. `docs/suites.md` describes each key, and editors show the comments here.

mod arms;
mod checks;
mod prompts;
mod subjects;

pub(super) use arms::*;
pub(super) use checks::*;
pub(super) use prompts::*;
pub(super) use subjects::*;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub(super) use crate::input::{List, TextOr};
use crate::stats::Amount;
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
pub(super) struct User {
    pub model: String,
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
