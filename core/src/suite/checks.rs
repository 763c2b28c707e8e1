//! The checks that refer to no tool and no other check.

use serde::Deserialize;
use serde_json::Value;

use super::Variant;
use super::format::{self, TextOr};
use crate::folder::check_relative;
use crate::input::Pattern;
use crate::input::matcher::{self, Fields};
use crate::input::yaml::explain;
use crate::task::check::{Check, Text};
use crate::text;

pub(super) fn text(raw: &format::Text) -> Result<Text, String> {
    optional_text(&raw.contains, &raw.regex)?.ok_or_else(|| EITHER.to_owned())
}

const EITHER: &str = "this takes either `contains` or `regex`";

fn optional_text(
    contains: &Option<String>,
    regex: &Option<String>,
) -> Result<Option<Text>, String> {
    match (contains.as_deref(), regex.as_deref()) {
        (None, None) => Ok(None),
        (Some(""), None) | (None, Some("")) => {
            Err("every text would match this, since it is empty".into())
        }
        (Some(part), None) => Ok(Some(Text::Contains(part.to_owned()))),
        (None, Some(source)) => Pattern::new(source).map(Text::Regex).map(Some),
        (Some(_), Some(_)) => Err(EITHER.into()),
    }
}

pub(super) fn searched(raw: &Value) -> Result<Check, String> {
    match raw {
        Value::Bool(true) => Ok(Check::Searched(None)),
        Value::Bool(false) => Ok(Check::Not(Check::Searched(None).into())),
        Value::Object(_) => {
            let raw =
                format::Text::deserialize(raw).map_err(|error| explain(&error.to_string()))?;
            Ok(Check::Searched(Some(text(&raw)?)))
        }
        _ => Err("`searched` is true, false, {contains: TEXT} or {regex: PATTERN}".into()),
    }
}

pub(super) fn shell(raw: &TextOr<format::Text>) -> Result<Check, String> {
    match raw {
        TextOr::Text(source) => text(&format::Text { contains: None, regex: Some(source.clone()) }),
        TextOr::Other(raw) => text(raw),
    }
    .map(Check::Shell)
}

pub(super) fn verified(wanted: bool) -> Result<Check, String> {
    let failed = "`verified` takes only `true`; for a task that was not solved, put it in a `not`";
    wanted.then_some(Check::Verified).ok_or_else(|| failed.into())
}

pub(super) fn file(raw: &TextOr<format::FileCheck>) -> Result<Check, String> {
    let (path, text) = match raw {
        TextOr::Text(path) => (path, None),
        TextOr::Other(file) => (&file.path, optional_text(&file.contains, &file.regex)?),
    };
    check_relative(path).map(|()| Check::File(path.clone(), text))
}

pub(super) fn command(raw: &TextOr<format::CommandCheck>) -> Result<Check, String> {
    let (line, status) = match raw {
        TextOr::Text(line) => (line, 0),
        TextOr::Other(command) => (&command.run, command.status.into()),
    };
    if line.trim().is_empty() {
        Err("the command is empty".into())
    } else {
        Ok(Check::Command(line.clone(), status))
    }
}

/// Makes a `state` check. A key that no variant's replies have is refused, since it would be a "no" in every run.
pub(super) fn state(wanted: &Fields, variants: &[Variant]) -> Result<Check, String> {
    let known =
        || variants.iter().flat_map(|variant| variant.replies.state.keys()).map(String::as_str);
    if let Some(key) = wanted.keys().find(|key| !known().any(|known| known == *key)) {
        return Err(format!(
            "the `state` of the server's replies has no `{key}`; {}",
            text::suggest(key, known())
        ));
    }
    if wanted.is_empty() {
        return Err("`state` is empty".into());
    }
    matcher::validate(wanted).map(|()| Check::State(wanted.clone()))
}

/// Reads `times` as the least and the most calls allowed.
pub(super) fn times(raw: &Value) -> Result<(usize, Option<usize>), String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Range {
        min: Option<usize>,
        max: Option<usize>,
    }

    let exact = raw.as_u64().map(|times| (times as usize, Some(times as usize)));
    let range = Range::deserialize(raw)
        .ok()
        .filter(|_| raw.is_object())
        .map(|range| (range.min.unwrap_or(0), range.max));
    let can_fail_and_pass =
        |(min, max): &(usize, Option<usize>)| max.map_or(*min > 0, |max| *min <= max);
    exact
        .or(range)
        .filter(can_fail_and_pass)
        .ok_or_else(|| "`times` is a number, or a range such as {min: 1, max: 3}".into())
}
