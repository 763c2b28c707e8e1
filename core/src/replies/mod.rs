//! What a stub answers, as a `replies` file says it. `docs/replies.md` describes each key.

mod play;
mod saved;
mod template;

pub use play::{Played, Player, failure};
pub use saved::Recording;

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::limits;
use crate::matcher::{self, Fields};
use crate::suite::TextOr;

const LONGEST_DELAY: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Replies {
    /// How each run finds the server.
    pub state: Fields,
    /// By the names that checks know.
    pub tools: IndexMap<String, Vec<Rule>>,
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
    /// The key at fault, and what is wrong with it.
    pub(crate) fn validate(
        &self,
        state: &Fields,
        arguments: &[&str],
    ) -> Result<(), (&'static str, String)> {
        let names = template::Names {
            arguments: arguments.to_vec(),
            state: state.keys().map(String::as_str).collect(),
        };
        if let Some(key) =
            self.set.iter().flat_map(Fields::keys).find(|key| !state.contains_key(*key))
        {
            return Err(("set", format!("`state` has no `{key}`; give it a first value there")));
        }
        if let Some(slip) = self.misspelt_field(state) {
            return Err(("where", slip));
        }
        let refuse = |key, message: &str| Err((key, message.to_owned()));
        let given = serde_json::json!(self);
        let among = |keys: &[&'static str]| -> Vec<&'static str> {
            keys.iter().copied().filter(|key| given.get(key).is_some()).collect()
        };
        for keys in [
            &["add", "update", "remove"][..],
            &["error", "result", "rpc_error", "text"],
            &["error", "result", "rpc_error", "structured"],
            &["add", "where"],
        ] {
            if let [first, second, ..] = among(keys)[..] {
                return refuse(
                    second,
                    &format!("a rule cannot have both `{first}` and `{second}`"),
                );
            }
        }
        match (
            &self.from,
            among(&["where", "missing", "add", "update", "remove", "page", "cursor", "fields"])
                .first(),
        ) {
            (None, Some(key)) => {
                return refuse(
                    key,
                    &format!("`{key}` needs `from`, the name of a list in `state`"),
                );
            }
            (Some(list), _) if !state.get(list).is_some_and(Value::is_array) => {
                let lists = state
                    .iter()
                    .filter(|(_, value)| value.is_array())
                    .map(|(name, _)| name.as_str());
                return refuse(
                    "from",
                    &format!("`state` has no list `{list}`; {}", crate::text::suggest(list, lists)),
                );
            }
            _ => {}
        }
        if self.chance.is_some_and(|chance| !(0.0..=1.0).contains(&chance)) {
            return refuse("chance", "`chance` is from 0 to 1: 20% is 0.2");
        }
        if self.size.is_some_and(|size| size > limits::RESULT_BYTES / 2) {
            return refuse(
                "size",
                &format!("`size` can be up to {} bytes", limits::RESULT_BYTES / 2),
            );
        }
        if self
            .page
            .as_ref()
            .is_some_and(|size| !size.is_string() && size.as_u64().unwrap_or(0) == 0)
        {
            return refuse("page", "`page` is the number of items on a page, from 1");
        }
        if self.rpc_error.as_ref().is_some_and(|error| {
            !(error.get("code").is_some_and(Value::is_i64) && error.contains_key("message"))
        }) {
            return refuse(
                "rpc_error",
                "`rpc_error` has a whole number as its `code`, and a `message`",
            );
        }
        self.delay().map_err(|cause| ("delay", cause))?;
        for (key, fields) in [("when", &self.when), ("where", &self.filter)] {
            fields.iter().try_for_each(matcher::validate).map_err(|cause| (key, cause))?;
        }
        self.condition
            .iter()
            .try_for_each(|source| names.validate_condition(source))
            .map_err(|cause| ("if", cause))?;
        for key in among(&[
            "where",
            "missing",
            "add",
            "update",
            "page",
            "set",
            "text",
            "structured",
            "error",
        ]) {
            names.validate(&given[key]).map_err(|cause| (key, cause))?;
        }
        let Some(steps) = &self.sequence else { return Ok(()) };
        let conditions = among(&["when", "if", "chance", "times", "sequence"]);
        if steps.is_empty() || given.as_object().is_some_and(|keys| keys.len() > conditions.len()) {
            return refuse(
                "sequence",
                "`sequence` lists one answer or more, and beside it stand only `when`, `if`, `chance` and `times`",
            );
        }
        for step in steps {
            if !step.always_applies() || step.sequence.is_some() {
                return refuse(
                    "sequence",
                    "a step of a `sequence` is an answer, with no condition or sequence of its own",
                );
            }
            step.validate(state, arguments).map_err(|(_, cause)| ("sequence", cause))?;
        }
        Ok(())
    }

    /// A field that no item has yet may still be added, unless it is nearly the name of one.
    fn misspelt_field(&self, state: &Fields) -> Option<String> {
        let items = state.get(self.from.as_ref()?)?.as_array()?;
        let fields: indexmap::IndexSet<&String> =
            items.iter().filter_map(Value::as_object).flat_map(Fields::keys).collect();
        self.filter
            .as_ref()?
            .keys()
            .filter(|name| name.len() > 3 && !fields.contains(name))
            .find_map(|name| {
                let near =
                    fields.iter().find(|field| strsim::damerau_levenshtein(name, field) == 1)?;
                Some(format!("no item has `{name}`; did you mean `{near}`?"))
            })
    }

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
