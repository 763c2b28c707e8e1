//! Rules on a tool's input schema and hints.

use serde_json::Value;

use super::{Linted, Tool, listed};
use crate::server::catalog::is_refused_parameter;
use crate::text;
use crate::wire::looks_around;
use crate::words::plain_words;

/// Parameters whose allowed values are things that the tool does.
const SELECTORS: [&str; 7] = ["action", "operation", "op", "command", "method", "function", "verb"];
/// A tool's meaning counts as hidden in its parameters when their descriptions have `OUTWEIGH`
/// times as many words as the tool's own description, and at least `SUBSTANTIAL` words in all.
const OUTWEIGH: usize = 8;
const SUBSTANTIAL: usize = 40;

pub(super) fn conflicting_hints(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    (tool.hint("readOnlyHint")? && tool.hint("destructiveHint")?).then(|| {
        "`readOnlyHint` and `destructiveHint` are both true. Set the wrong one to false.".into()
    })
}

pub(super) fn no_hints(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    let unset = tool.hint("readOnlyHint").or(tool.hint("destructiveHint")).is_none();
    unset.then(|| {
        "With neither `readOnlyHint` nor `destructiveHint`, clients take the tool to be \
         destructive."
            .into()
    })
}

pub(super) fn invalid(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    let schema = &tool.0["inputSchema"];
    if !schema.is_object() {
        return Some(
            "There is no `inputSchema` object. For no parameters, write {\"type\": \"object\"}."
                .into(),
        );
    }
    if schema["type"] != "object" {
        return Some("The input schema must have \"type\": \"object\".".into());
    }
    let cause = crate::server::schema::compile(schema).err()?;
    Some(format!("The input schema is not valid: {}", text::brief(&cause, 200)))
}

pub(super) fn refused_parameter(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    let names =
        tool.parameters().map(|(name, _)| name.as_str()).filter(|name| is_refused_parameter(name));
    Some(listed(names)).filter(|names| !names.is_empty()).map(|names| {
        format!(
            "Claude Code drops the tool because of the name {names}. Use up to 64 letters, \
             digits, `_`, `.` and `-`."
        )
    })
}

pub(super) fn refused(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    // A schema whose type is not `object` is left to the rule `invalid-schema`.
    let schema = Some(&tool.0["inputSchema"]).filter(|schema| schema["type"] == "object")?;
    let at_the_root = ["anyOf", "oneOf", "allOf", "enum", "not"]
        .into_iter()
        .find(|key| schema.get(key).is_some());
    let at_the_root = at_the_root.map(|key| {
        format!(
            "Providers refuse `{key}` at the top of an input schema. Say it in the description."
        )
    });
    at_the_root.or_else(|| refused_within(schema).map(str::to_owned))
}

fn refused_within(schema: &Value) -> Option<&'static str> {
    if schema["pattern"].as_str().is_some_and(looks_around) {
        return Some(
            "Providers refuse a `pattern` with a look-ahead or a look-behind. Say it in the description.",
        );
    }
    if schema["type"] == "array" && schema.get("items").or(schema.get("prefixItems")).is_none() {
        return Some("Providers refuse an array with no `items`.");
    }
    let named = ["properties", "$defs", "definitions"]
        .into_iter()
        .filter_map(|key| schema[key].as_object());
    let lists = ["anyOf", "oneOf", "allOf", "prefixItems"]
        .into_iter()
        .filter_map(|key| schema[key].as_array());
    let single = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
    named
        .flat_map(|parts| parts.values())
        .chain(lists.flatten())
        .chain(single)
        .find_map(refused_within)
}

/// The schema, its `items` and its `anyOf`, `oneOf` and `allOf` choices, each with the target of its `$ref`.
fn with_parts<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let choices =
        ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    let parts = [schema, &schema["items"]].into_iter().chain(choices);
    parts
        .flat_map(|part| {
            [
                Some(part),
                part["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?)),
            ]
        })
        .flatten()
        .collect()
}

fn mentions(text: &str, name: &str) -> bool {
    let text = plain_words(text).to_lowercase();
    let name = plain_words(name).to_lowercase();
    let stem = name.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(&name);
    text.match_indices(stem).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && (stem.len() > 2 || !text[at + stem.len()..].starts_with(char::is_alphanumeric))
    })
}

pub(super) fn undocumented(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    let says =
        |schema: &Value| schema["description"].as_str().is_some_and(|text| !text.trim().is_empty());
    let explains = |schema: &&Value| {
        let fields = schema["properties"].as_object();
        says(schema)
            || schema.get("enum").or(schema.get("const")).is_some()
            || fields.is_some_and(|fields| fields.values().any(says))
    };
    let bare = |(name, schema): &(&String, &Value)| {
        !with_parts(schema, &tool.0["inputSchema"]).iter().any(explains)
            && !mentions(tool.description(), name)
    };
    let names: Vec<&str> = tool.parameters().filter(bare).map(|(name, _)| name.as_str()).collect();
    (!names.is_empty()).then(|| format!("Nothing explains {}.", listed(names)))
}

pub(super) fn unsearchable(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    let searched = format!("{} {}", tool.name(), tool.description());
    let selectors = tool.parameters().filter(|(name, _)| SELECTORS.contains(&name.as_str()));
    let values = selectors
        .flat_map(|(_, schema)| with_parts(schema, &tool.0["inputSchema"]))
        .filter_map(|part| part["enum"].as_array());
    let hidden: Vec<&str> = values
        .flatten()
        .filter_map(Value::as_str)
        .filter(|value| !mentions(&searched, value))
        .collect();
    // A single hidden value is usually in the description as a synonym, such as `new` for "create".
    if hidden.len() > 1 {
        return Some(format!(
            "Only a parameter's allowed values say that it can {}. Name them in the description.",
            listed(hidden)
        ));
    }
    let words = |text: &str| text.split_whitespace().count();
    let documented: usize =
        tool.parameters().filter_map(|(_, schema)| schema["description"].as_str()).map(words).sum();
    let own = words(tool.description());
    (documented >= SUBSTANTIAL.max(OUTWEIGH * own)).then(|| {
        format!(
            "Search sees the description's {own} words, and not the parameters' {documented}. \
             Move up what people would look for."
        )
    })
}
