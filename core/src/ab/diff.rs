//! What one variant's text changes from another's.

use serde::Serialize;
use serde_json::{Value, json};
use similar::TextDiff;

use super::arms::tools_of;
use crate::catalog::Tool;
use crate::suite::Variant;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// Such as `instructions` or `run_create: description`.
    pub what: String,
    /// Each starts with `-`, `+` or a space.
    pub lines: Vec<String>,
}

pub fn changes(before: &Variant, after: &Variant) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut note = |what: &str, before: &Value, after: &Value| {
        if before != after {
            changes.push(Change {
                what: what.to_owned(),
                lines: lines(&shown(before), &shown(after)),
            });
        }
    };
    note("server name", &json!(before.server.name), &json!(after.server.name));
    note(
        "instructions",
        &json!(before.server.catalog.instructions),
        &json!(after.server.catalog.instructions),
    );
    let (old, new) = (tools_of(before), tools_of(after));
    let summary = |tool: &Tool| json!(format!("{}: {}", tool.name(), tool.description()));
    for (known, tool) in &old {
        match new.get(known) {
            None => note(&format!("{known}: removed"), &summary(tool), &Value::Null),
            Some(other) => {
                for field in keys(tool.json(), other.json()) {
                    note(&format!("{known}: {field}"), &tool.json()[field], &other.json()[field]);
                }
            }
        }
    }
    for (known, tool) in new.iter().filter(|(known, _)| !old.contains_key(*known)) {
        note(&format!("{known}: added"), &Value::Null, &summary(tool));
    }
    let order = |of: &indexmap::IndexMap<&str, &Tool>| {
        json!(
            of.keys()
                .copied()
                .filter(|name| old.contains_key(name) && new.contains_key(name))
                .collect::<Vec<_>>()
                .join("\n")
        )
    };
    note("tool order", &order(&old), &order(&new));
    let (old, new) = (json!(before.setup), json!(after.setup));
    keys(&old, &new).for_each(|key| note(key, &old[key], &new[key]));
    changes
}

fn keys<'a>(a: &'a Value, b: &'a Value) -> impl Iterator<Item = &'a String> {
    let all = [a, b].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
    all.collect::<indexmap::IndexSet<_>>().into_iter()
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Object(empty) if empty.is_empty() => String::new(),
        Value::String(text) => format!("{text}\n"),
        other => format!("{other:#}\n"),
    }
}

fn lines(before: &str, after: &str) -> Vec<String> {
    let diff = TextDiff::from_lines(before, after);
    let hunks = diff.grouped_ops(2);
    let changes = hunks.iter().flatten().flat_map(|op| diff.iter_changes(op));
    changes
        .map(|change| format!("{}{}", change.tag(), change.value().trim_end_matches('\n')))
        .collect()
}
