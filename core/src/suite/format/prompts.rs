//! The keys of a prompt, of a task, and of the workspace in which either runs.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::{Check, FromFile, List, TextOr};
use crate::input::yaml;

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "the keys `direct`, `indirect` and `negative`, or the name of a file"
)]
pub(in crate::suite) struct Prompts {
    /// These name the server.
    pub direct: Option<Vec<PromptEntry>>,
    /// These fit the server without naming it.
    pub indirect: Option<Vec<PromptEntry>>,
    /// These must not go to the server.
    pub negative: Option<Vec<PromptEntry>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::suite) struct Prompt {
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
pub(in crate::suite) struct Task {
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
pub(in crate::suite) struct Verify {
    /// A folder of hidden tests, which is laid over the workspace once the agent has ended.
    pub files: Option<String>,
    /// Paths to remove before that.
    #[serde(default)]
    pub remove: List<String>,
    pub run: String,
    pub timeout: Option<String>,
    /// Files that are tests beside those with the usual names, written as in a `.gitignore`.
    #[serde(default)]
    pub tests: List<String>,
    /// Tests that stay as the agent left them, written as in a `.gitignore`. Its changes to any others are undone.
    #[serde(default)]
    pub keep: List<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "{patch: FILE} or {run: LINE}")]
pub(in crate::suite) struct Solution {
    pub patch: Option<String>,
    pub run: Option<String>,
}

/// A prompt's text alone, or with its other keys.
pub(in crate::suite) struct PromptEntry(pub Prompt);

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
                    match message
                        .split_once("; expected one of")
                        .filter(|_| message.starts_with("unknown key"))
                    {
                        Some((unknown, choices)) if choices.contains("holdout") => {
                            de::Error::custom(format!(
                                "a prompt with `: ` in it needs quotes; without them this is a \
                                 map with the {unknown}"
                            ))
                        }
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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::suite) struct Workspace {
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
