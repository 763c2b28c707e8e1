//! What one wording of a server changes from another.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::arms::tools_of;
use crate::folder::{Entry, Folder, Mode};
use crate::harness::Setup;
use crate::input::File;
use crate::job::FirstRequest;
use crate::server::catalog::{Listing, Tool};
use crate::subject::{Page, Subject};
use crate::suite::Variant;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// The part that changed, such as `instructions` or `run_create: description`.
    pub what: String,
    /// The lines of the diff. Each starts with `-`, `+` or a space.
    pub lines: Vec<String>,
}

/// What differs in the system prompt and the tools of two first requests.
pub fn wire_changes(before: &FirstRequest, after: &FirstRequest) -> Vec<Change> {
    let names: IndexSet<&String> = before.tools.keys().chain(after.tools.keys()).collect();
    let tools = names.into_iter().map(|name| {
        change(
            &format!("the tool {name}"),
            &json!(before.tools.get(name)),
            &json!(after.tools.get(name)),
        )
    });
    let system = change("the system prompt", &json!(before.system), &json!(after.system));
    [system].into_iter().chain(tools).flatten().collect()
}

pub fn changes(before: &Variant, after: &Variant) -> Vec<Change> {
    let names = |own: &Variant| match &own.decoys {
        Some(own) => Vec::from_iter(
            own.servers
                .iter()
                .map(|server| &*server.name)
                .chain(own.skills.keys().map(String::as_str)),
        )
        .join("\n"),
        None => "the suite's".to_owned(),
    };
    let decoys = (before.decoys != after.decoys)
        .then(|| Change { what: "decoys".into(), lines: lines(&names(before), &names(after)) });
    changes_of_its_own(before, after).into_iter().chain(decoys).collect()
}

fn changes_of_its_own(before: &Variant, after: &Variant) -> Vec<Change> {
    if before.without || after.without {
        let [old, new] = [before, after].map(|own| {
            json!((!own.without).then(|| format!("{}, {}", own.server.name, own.size())))
        });
        let subject = change(after.subject.noun(), &old, &new);
        return subject.into_iter().chain(changed_setup(&before.setup, &after.setup)).collect();
    }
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
    let old = tools_of(before);
    let new = tools_of(after);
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
    let old = json!(before.replies);
    let new = json!(after.replies);
    for (part, what) in [("tools", "replies of"), ("state", "state")] {
        let old = &old[part];
        let new = &new[part];
        changes.extend(
            keys(old, new).filter_map(|key| change(&format!("{what} {key}"), &old[key], &new[key])),
        );
    }
    changes.extend(changed_files(&before.subject, &after.subject));
    changes.extend(changed_setup(&before.setup, &after.setup));
    changes
}

fn changed_setup(before: &Setup, after: &Setup) -> Vec<Change> {
    let [old, new] = [before, after].map(|setup| {
        let texts = |folder: &Folder| {
            Value::from_iter(
                folder
                    .entries()
                    .map(|(path, entry)| (path.clone(), describe(entry, str::to_owned))),
            )
        };
        let mut json = json!(setup);
        json["files"] = texts(&setup.files);
        json["skills"] = texts(&setup.skills);
        json
    });
    let is_the_same = |key: &str| match key {
        "files" => before.files == after.files,
        "skills" => before.skills == after.skills,
        _ => false,
    };
    let keys = keys(&old, &new).filter(|key| !is_the_same(key));
    keys.filter_map(|key| change(key, &old[key], &new[key])).collect()
}

/// The changes to the files of a skill or plugin. A page's name and description are left to the wording's own diff.
pub(crate) fn changed_files(before: &Subject, after: &Subject) -> Vec<Change> {
    let Some((old, new)) = before.files().zip(after.files()) else { return Vec::new() };
    let of_path = |path: &String| {
        let compared = |text: &str| match File::decode(path, text.as_bytes()) {
            Ok(file) if path.ends_with(".md") => {
                let Page { mut fields, body, .. } = Page::read(&file);
                fields.retain(|key, _| key != "name" && key != "description");
                String::from_iter(fields.iter().map(|(key, value)| format!("{key}: {value}\n")))
                    + &body
            }
            _ => text.to_owned(),
        };
        let [old, new] = [old, new]
            .map(|folder| json!(folder.entry(path).map(|entry| describe(entry, compared))));
        change(path, &old, &new)
    };
    let paths =
        IndexSet::<&String>::from_iter(old.entries().chain(new.entries()).map(|(path, _)| path));
    paths
        .into_iter()
        .filter(|path| old.entry(path) != new.entry(path))
        .filter_map(of_path)
        .collect()
}

/// An entry as a diff shows it. `compared` gives the part of a text that counts. A baseline's files have no text.
fn describe(entry: &Entry, compared: impl Fn(&str) -> String) -> String {
    let (content, mode) = match entry {
        Entry::File { content, mode } => (content, mode),
        Entry::Link(target) => return format!("a link to {target}"),
        Entry::EmptyFolder => return "an empty folder".to_owned(),
    };
    let bytes = content.bytes().map(|bytes| &**bytes);
    let text = bytes.and_then(|bytes| str::from_utf8(bytes).ok()).map(compared);
    let text = text.unwrap_or_else(|| format!("a file with the SHA-256 {}", content.digest()));
    match *mode == Mode::USUAL.for_running(bytes.unwrap_or_default()) {
        true => text,
        false => format!("mode {:o}\n{text}", mode.bits()),
    }
}

/// How a server's current listing differs from its recorded catalog. Tools are matched by name, and may be malformed.
pub fn drift(before: &Listing, after: &Listing) -> Vec<Change> {
    let mut changes = Vec::from_iter(change(
        "instructions",
        &json!(before.instructions),
        &json!(after.instructions),
    ));
    let old = by_name(before);
    let new = by_name(after);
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
