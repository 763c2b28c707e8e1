//! What one wording of a server changes from another.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::arms::tools_of;
use crate::digest;
use crate::server::catalog::{Listing, Tool};
use crate::subject::{Page, Subject};
use crate::suite::Variant;
use crate::task::workspace::Content;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// The part that changed, such as `instructions` or `run_create: description`.
    pub what: String,
    /// The lines of the diff. Each starts with `-`, `+` or a space.
    pub lines: Vec<String>,
}

pub fn changes(before: &Variant, after: &Variant) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut note =
        |what: &str, before: &Value, after: &Value| changes.extend(change(what, before, after));
    note("kind", &json!(before.subject.noun()), &json!(after.subject.noun()));
    note("server name", &json!(before.server.name), &json!(after.server.name));
    note(
        if after.subject == Subject::Cli { "note" } else { "instructions" },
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
    changes.extend(reordered(old.keys().copied().collect(), new.keys().copied().collect()));
    let (old, new) = (json!(before.replies), json!(after.replies));
    for (part, what) in [("tools", "replies of"), ("state", "state")] {
        let (old, new) = (&old[part], &new[part]);
        changes.extend(
            keys(old, new).filter_map(|key| change(&format!("{what} {key}"), &old[key], &new[key])),
        );
    }
    changes.extend(changed_files(&before.subject, &after.subject));
    let (old, new) = (json!(before.setup), json!(after.setup));
    changes.extend(keys(&old, &new).filter_map(|key| change(key, &old[key], &new[key])));
    changes
}

/// The changes to the files of a skill or plugin. A page's name and description are left to the wording's own diff.
pub(crate) fn changed_files(before: &Subject, after: &Subject) -> Vec<Change> {
    let Some((old, new)) = before.files().zip(after.files()) else { return Vec::new() };
    let text = |path: &str, content: Option<&Content>| match content
        .map(|content| (content, str::from_utf8(&content.0)))
    {
        None => Value::Null,
        Some((content, Err(_))) => {
            json!(format!("a binary file with the SHA-256 {}", digest::hex(&[&content.0])))
        }
        Some((content, _)) if path.ends_with(".md") => {
            let Page { mut fields, body, .. } = Page::of(content);
            fields.retain(|key, _| key != "name" && key != "description");
            json!(
                fields.iter().map(|(key, value)| format!("{key}: {value}\n")).collect::<String>()
                    + &body
            )
        }
        Some((_, Ok(text))) => json!(text),
    };
    let paths = IndexSet::<&String>::from_iter(old.keys().chain(new.keys()))
        .into_iter()
        .filter(|path| old.get(*path) != new.get(*path));
    paths
        .filter_map(|path| change(path, &text(path, old.get(path)), &text(path, new.get(path))))
        .collect()
}

/// How a server's current listing differs from its recorded catalog. Tools are matched by name, and may be malformed.
pub fn drift(before: &Listing, after: &Listing) -> Vec<Change> {
    let mut changes = Vec::from_iter(change(
        "instructions",
        &json!(before.instructions),
        &json!(after.instructions),
    ));
    let (old, new) = (by_name(before), by_name(after));
    for (name, tool) in &old {
        match new.get(name) {
            None => changes.extend(change(&format!("{name}: removed"), tool, &Value::Null)),
            Some(other) => changes.extend(keys(tool, other).filter_map(|field| {
                change(&format!("{name}: {field}"), &tool[field], &other[field])
            })),
        }
    }
    let added = new.iter().filter(|(name, _)| !old.contains_key(*name));
    changes.extend(
        added.filter_map(|(name, tool)| change(&format!("{name}: added"), &Value::Null, tool)),
    );
    changes.extend(reordered(
        old.keys().map(String::as_str).collect(),
        new.keys().map(String::as_str).collect(),
    ));
    changes
}

fn by_name(listing: &Listing) -> IndexMap<String, &Value> {
    let mut tools = IndexMap::new();
    for tool in &listing.tools {
        let mut name = tool["name"].as_str().unwrap_or("a tool with no name").to_owned();
        while tools.contains_key(&name) {
            name += " (again)";
        }
        tools.insert(name, tool);
    }
    tools
}

fn change(what: &str, before: &Value, after: &Value) -> Option<Change> {
    (before != after)
        .then(|| Change { what: what.to_owned(), lines: lines(&shown(before), &shown(after)) })
}

/// The change, if any, in the order of the tools that both lists have.
fn reordered(old: IndexSet<&str>, new: IndexSet<&str>) -> Option<Change> {
    let order = |of: &IndexSet<&str>, other| {
        json!(
            of.intersection::<std::hash::RandomState>(other)
                .copied()
                .collect::<Vec<_>>()
                .join("\n")
        )
    };
    change("tool order", &order(&old, &new), &order(&new, &old))
}

fn keys<'a>(a: &'a Value, b: &'a Value) -> impl Iterator<Item = &'a String> {
    let all = [a, b].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
    all.collect::<IndexSet<_>>().into_iter()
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
    let only_ends_differ = before.lines().eq(after.lines());
    let hunks = diff.grouped_ops(2);
    let changes = hunks.iter().flatten().flat_map(|op| diff.iter_changes(op));
    changes
        .map(|change| {
            // A change of trailing white space alone would otherwise show as two equal lines.
            let line = change.value().trim_end_matches(['\r', '\n']);
            let has_a_blank_end = line.ends_with([' ', '\t'])
                || (only_ends_differ && change.value().ends_with("\r\n"));
            let end = if change.tag() != ChangeTag::Equal && has_a_blank_end { "␣" } else { "" };
            format!("{}{line}{end}", change.tag())
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::lines;

    #[test]
    fn a_windows_line_end_is_marked_only_where_it_is_the_whole_change() {
        assert_eq!(lines("a\r\nb\r\n", "a\r\nc\r\n"), [" a", "-b", "+c"]);
        assert_eq!(lines("a\n", "a\r\n"), ["-a", "+a␣"]);
    }
}
