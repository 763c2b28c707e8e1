//! Refuses `null`, or an empty list, where it would seem to remove something and would be read as a missing key.

use serde_yaml::{Mapping, Value};

use crate::input::{At, Problem};

/// Keys whose `null` means something: it removes a wording, or is a list or a section that was left empty.
const MAY_BE_NULL: [&str; 10] = [
    "instructions",
    "note",
    "direct",
    "indirect",
    "negative",
    "variants",
    "metrics",
    "thresholds",
    "providers",
    "prices",
];
/// Keys that hold the user's own JSON or a patch, in which `null` is a value like any other.
const HOLD_DATA: [&str; 6] = ["settings", "with", "state", "replies", "tools", "renamed"];
/// Keys that hold a map by the user's own names, which may be any word.
const HOLD_NAMES: [&str; 8] =
    ["variants", "metrics", "providers", "prices", "env", "files", "headers", "servers"];
/// A variant's lists that are added to its agent's.
const ADDED: [&str; 2] = ["args", "skills"];

/// Checks a suite's file, or a file of prompts. It must already have been read as one.
pub(super) fn check(root: &At<'_>) -> Result<(), Problem> {
    let document: Value =
        serde_yaml::from_str(&root.file.text).map_err(|error| root.problem(error))?;
    within(&document, root)?;
    emptied_lists(&document, root)
}

fn within(value: &Value, at: &At<'_>) -> Result<(), Problem> {
    match value {
        Value::Sequence(items) => {
            items.iter().enumerate().try_for_each(|(index, item)| within(item, &at.item(index)))
        }
        Value::Mapping(keys) => {
            entries(keys).try_for_each(|(key, value)| of_a_key(&key, value, &at.key(&key)))
        }
        _ => Ok(()),
    }
}

fn of_a_key(key: &str, value: &Value, at: &At<'_>) -> Result<(), Problem> {
    match value {
        Value::Null if !MAY_BE_NULL.contains(&key) => Err(refusal(key, at)),
        _ if HOLD_DATA.contains(&key) => Ok(()),
        Value::Mapping(names) if HOLD_NAMES.contains(&key) => {
            entries(names).try_for_each(|(name, value)| match value {
                // A variant with no changes.
                Value::Null if key == "variants" => Ok(()),
                Value::Null => Err(at.key(&name).problem(format!(
                    "`{name}` has no value, and `null` does not remove it; give it one, or leave it out"
                ))),
                value => within(value, &at.key(&name)),
            })
        }
        value => within(value, at),
    }
}

fn refusal(key: &str, at: &At<'_>) -> Problem {
    let advice = match key {
        "server" | "skill" | "plugin" | "cli" | "agents_md" | "catalog" => {
            "for a variant with no subject, write `without: true`"
        }
        "decoys" => "for no rivals, write `decoys: []`",
        _ => "give it a value, or leave the key out",
    };
    at.problem(format!("`{key}` is null, which would change nothing; {advice}"))
}

/// An empty list in a variant would seem to take away what an agent has.
fn emptied_lists(suite: &Value, root: &At<'_>) -> Result<(), Problem> {
    let is_empty = |list: &Value| list.as_sequence().is_some_and(Vec::is_empty);
    let agents = &suite["agents"];
    let agents = agents.as_sequence().map_or(std::slice::from_ref(agents), Vec::as_slice);
    for (name, variant) in suite["variants"].as_mapping().into_iter().flat_map(entries) {
        for key in ADDED.into_iter().filter(|key| is_empty(&variant[key])) {
            if agents.iter().any(|agent| agent.get(key).is_some_and(|list| !is_empty(list))) {
                return Err(root.key("variants").key(&name).key(key).problem(format!(
                    "a variant's `{key}` are added to the agent's, so `[]` removes none; \
                     move the agent's to the variants that are to have them"
                )));
            }
        }
    }
    Ok(())
}

/// A map's keys as text, since YAML reads a name such as `2` as a number.
fn entries(map: &Mapping) -> impl Iterator<Item = (String, &Value)> {
    let text = |key: &Value| match key {
        Value::String(text) => text.clone(),
        other => serde_yaml::to_string(other).unwrap_or_default().trim().to_owned(),
    };
    map.iter().map(move |(key, value)| (text(key), value))
}
