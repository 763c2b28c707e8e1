//! The keys of a check, in a metric or in what a prompt expects.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{List, TextOr};
use crate::task::check::Want;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a check, such as {called: [a_tool]}")]
pub(in crate::suite) struct Check {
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
pub(in crate::suite) struct Text {
    pub contains: Option<String>,
    pub regex: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::suite) struct FileCheck {
    pub path: String,
    pub contains: Option<String>,
    pub regex: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::suite) struct CommandCheck {
    pub run: String,
    #[serde(default)]
    pub status: u8,
}
