//! Reads YAML within limits, and explains what is wrong with it.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor,
};

use super::{File, Problem};
use crate::{limits, text};

pub(crate) fn parse<T: DeserializeOwned>(file: &File) -> Result<T, Problem> {
    refuse_deep_brackets(file)?;
    let audit = Audit { depth: 0, values: &Cell::new(0), bytes: &Cell::new(0) };
    let audited = audit.deserialize(serde_yaml::Deserializer::from_str(&file.text));
    audited.and_then(|()| serde_yaml::from_str(&file.text)).map_err(|error| {
        let line = error.location().map(|location| location.line());
        let mut before = (1..).zip(file.text.lines()).take(line.unwrap_or(0));
        match before.find(|(_, text)| {
            text.contains(":\u{a0}") || text.trim_start_matches(' ').starts_with('\u{a0}')
        }) {
            Some((line, _)) => file
                .problem(Some(line), "this line has a no-break space where YAML needs a plain one"),
            None => file.problem(line, explain(&error.to_string())),
        }
    })
}

/// The parser takes time with the square of the depth before it applies any limit of its own.
fn refuse_deep_brackets(file: &File) -> Result<(), Problem> {
    let mut depth = 0usize;
    let too_deep = file.text.bytes().position(|byte| {
        depth = match byte {
            b'[' | b'{' => depth + 1,
            b']' | b'}' => depth.saturating_sub(1),
            _ => depth,
        };
        depth > 32 * limits::YAML_DEPTH
    });
    too_deep
        .map_or(Ok(()), |offset| Err(file.problem(Some(file.line_at(offset)), nested_too_deep())))
}

fn nested_too_deep() -> String {
    format!("values are nested more than {} deep", limits::YAML_DEPTH)
}

fn expands_too_far() -> String {
    format!(
        "with its aliases expanded, the file is over the limit of {} values or {} MiB of text",
        limits::YAML_VALUES,
        limits::YAML_TEXT_BYTES >> 20
    )
}

/// Rewords serde's and the parser's messages for someone who is writing a suite.
pub(crate) fn explain(message: &str) -> String {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" at line \d+ column \d+").expect("a valid pattern"));
    let message = PLACE.replace_all(message, "");
    let quoted =
        |text: &str| text.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    for (serde_says, noun) in [("unknown field ", "key"), ("unknown variant ", "value")] {
        if let Some((_, rest)) = message.split_once(serde_says)
            && let Some((name, known)) = quoted(rest).split_first()
        {
            let suggestion = text::suggest(name, known.iter().map(String::as_str));
            return format!("unknown {noun} `{}`; {suggestion}", text::brief(name, 60));
        }
    }
    if message.contains("repetition limit") {
        return expands_too_far();
    }
    let hints = [
        (
            "mapping values are not allowed",
            "check the indentation; and text that holds `: ` needs quotes",
        ),
        (
            "cannot start any token",
            "indent with spaces, not tabs, and put quotes round text that starts with a symbol",
        ),
        ("tab character", "indent with spaces, not tabs"),
        ("while scanning an alias", "put quotes round text that starts with `*`"),
        (
            "did not find expected",
            "check the indentation, and put quotes round text that starts with a quote or bracket",
        ),
        ("more than one document", "remove the second `---`"),
    ];
    let message = text::brief(&message, 400)
        .replace("missing field", "missing key")
        .replace("a sequence", "a list");
    match hints.iter().find(|(symptom, _)| message.contains(symptom)) {
        Some((_, hint)) => format!("{message}; {hint}"),
        None => message,
    }
}

/// A first pass that builds nothing: it refuses repeated keys, and files that expand without bound.
#[derive(Clone, Copy)]
struct Audit<'a> {
    depth: usize,
    values: &'a Cell<usize>,
    bytes: &'a Cell<usize>,
}

impl Audit<'_> {
    fn count<E: de::Error>(self, bytes: usize) -> Result<Self, E> {
        self.values.update(|values| values + 1);
        self.bytes.update(|before| before + bytes);
        if self.values.get() > limits::YAML_VALUES || self.bytes.get() > limits::YAML_TEXT_BYTES {
            return Err(E::custom(expands_too_far()));
        }
        if self.depth > limits::YAML_DEPTH {
            return Err(E::custom(nested_too_deep()));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Audit<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! count_scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E: de::Error>(self $(, _: $scalar)?) -> Result<(), E> {
            self.count(0).map(drop)
        }
    )*};
}

impl<'de> Visitor<'de> for Audit<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value with no YAML tag; put quotes round text that starts with `!`")
    }

    count_scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    count_scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.count(text.len()).map(drop)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.count(0)?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inner = self.count(0)?;
        let mut seen = HashSet::new();
        let mut fresh = |key: &str| match seen.insert(key.to_owned()) {
            true => Ok(key.len()),
            false => Err(format!(
                "`{}` stands twice; merge the two, or remove one",
                text::brief(key, 60)
            )),
        };
        while let Some(bytes) = entries.next_key_seed(Key(&mut fresh))? {
            self.count(bytes)?;
            entries.next_value_seed(inner)?;
        }
        Ok(())
    }
}

/// Passes a key to a function. An error raised there is reported at the key's own line.
struct Key<F>(F);

impl<'de, T, F: FnOnce(&str) -> Result<T, String>> DeserializeSeed<'de> for Key<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> Result<T, String>> Visitor<'_> for Key<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key; put quotes round text that starts with `{`")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<T, E> {
        self.0(key).map_err(E::custom)
    }
}
