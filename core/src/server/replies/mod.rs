//! What a stub answers, as a `replies` file says it. `docs/replies.md` describes each key.

mod play;
mod template;
mod validate;

pub use play::{PlayError, Played, Player, failure};

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::input::TextOr;
use crate::input::matcher::Fields;

const LONGEST_DELAY: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Replies {
    /// The server's state at the start of each run.
    pub state: Fields,
    /// Each tool's rules, keyed by the name that checks use for the tool.
    pub tools: IndexMap<String, Vec<Rule>>,
}

impl Replies {
    /// Whether any template does more than look up values, and so could take any time or memory.
    pub fn computes(&self) -> bool {
        let rules = || self.tools.values().flatten();
        rules().any(|rule| template::computes(&serde_json::json!(rule)))
            || rules().filter_map(|rule| rule.condition.as_deref()).any(template::is_computation)
    }
}

/// Declares a struct whose every key is optional, and is left out of a file when it has no value.
macro_rules! sparse {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $kind:ty,)* }) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name {
            $($(#[$field_meta])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$kind>,)*
        }
    };
}

sparse! {
    /// A tool's first rule that applies gives the answer.
    Rule {
        when: Fields,
        #[serde(rename = "if")]
        condition: String,
        chance: f64,
        times: u32,
        #[serde(default, deserialize_with = "steps")]
        #[schemars(with = "Option<Vec<TextOr<Rule>>>")]
        sequence: Vec<Rule>,

        from: String,
        #[serde(rename = "where")]
        filter: Fields,
        missing: String,
        add: Value,
        update: Fields,
        remove: bool,
        page: Value,
        cursor: String,
        fields: Vec<String>,
        set: Fields,

        text: Value,
        structured: Fields,
        error: String,
        result: Fields,
        rpc_error: Fields,
        size: usize,
        delay: String,
    }
}

/// Text alone is a rule with that `text`.
impl From<TextOr<Rule>> for Rule {
    fn from(written: TextOr<Rule>) -> Self {
        match written {
            TextOr::Text(text) => Self { text: Some(text.into()), ..Self::default() },
            TextOr::Other(rule) => rule,
        }
    }
}

fn steps<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Rule>>, D::Error> {
    Ok(Some(Vec::<TextOr<Rule>>::deserialize(deserializer)?.into_iter().map(Rule::from).collect()))
}

impl Replies {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Rule {
    pub(crate) fn always_applies(&self) -> bool {
        self.when.is_none()
            && self.condition.is_none()
            && self.chance.is_none()
            && self.times.is_none()
    }

    fn delay(&self) -> Result<Duration, String> {
        let delay = self.delay.as_deref().map_or(Ok(Duration::ZERO), humantime::parse_duration);
        delay
            .ok()
            .filter(|delay| *delay <= LONGEST_DELAY)
            .ok_or_else(|| "`delay` is a time of up to 1h, with its unit, such as 500ms".to_owned())
    }
}

/// Turns a tool's result into text. Structured content is added only if no block has text of its own.
pub fn result_text(result: &Value) -> String {
    let blocks = || result["content"].as_array().into_iter().flatten();
    let own_text = |block: &Value| {
        block["text"].as_str().or(block["resource"]["text"].as_str()).map(str::to_owned)
    };
    let described = |block: &Value| {
        let about = block.get("resource").unwrap_or(block);
        let facts = ["name", "uri", "mimeType", "description"]
            .into_iter()
            .filter_map(|key| about[key].as_str());
        format!(
            "[{}: {}]",
            block["type"].as_str().unwrap_or("content"),
            Vec::from_iter(facts).join(", ")
        )
    };
    let has_text = blocks().filter_map(own_text).any(|text| !text.is_empty());
    let structured = result.get("structuredContent").filter(|_| !has_text).map(Value::to_string);
    let texts = blocks().map(|block| own_text(block).unwrap_or_else(|| described(block)));
    Vec::from_iter(texts.chain(structured)).join("\n")
}
