//! A tool's input schema in the form that strict providers accept. One schema that they refuse fails the whole request.

use serde_json::{Map, Value, json};

use super::list;

const COMBINATIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Keywords whose value is a schema or a list of them, and those whose value maps names to schemas.
const HOLD_SCHEMAS: [&str; 6] =
    ["items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"];
const NAME_SCHEMAS: [&str; 3] = ["properties", "$defs", "definitions"];

/// `schema` as an object with properties. It allows all that `schema` does, and may allow more.
pub fn accepted_schema(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    let mut properties =
        root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    let mut required = list(&schema["required"]).to_vec();
    for keyword in COMBINATIONS {
        for branch in list(&root.shift_remove(keyword).unwrap_or_default()) {
            let target =
                branch["$ref"].as_str().and_then(|to| schema.pointer(to.strip_prefix('#')?));
            let branch = target.unwrap_or(branch);
            add_properties(&mut properties, branch, schema);
            let needed = list(&branch["required"]).iter().filter(|_| keyword == "allOf");
            required
                .extend(Vec::from_iter(needed.filter(|name| !required.contains(name)).cloned()));
        }
    }
    root.retain(|keyword, _| !matches!(keyword.as_str(), "enum" | "not" | "const"));
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), properties.into());
    root.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
    let mut root = root.into();
    mend_within(&mut root);
    root
}

/// Adds the properties of `branch`. One that two branches define differently may be either.
fn add_properties(properties: &mut Map<String, Value>, branch: &Value, root: &Value) {
    let own = branch["properties"].as_object().into_iter().flatten();
    for (name, new) in own.filter(|(name, _)| root["properties"].get(name).is_none()) {
        let known = properties.entry(name).or_insert_with(|| new.clone());
        if known != new {
            *known = json!({"anyOf": [known.take(), new]});
        }
    }
}

/// Gives each array its `items`, and takes out each `pattern` that looks around.
fn mend_within(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    let is_array = |kind: &Value| kind == "array" || list(kind).iter().any(|kind| kind == "array");
    if fields.get("type").is_some_and(is_array) {
        fields.entry("items").or_insert(json!({}));
    }
    fields
        .retain(|keyword, value| keyword != "pattern" || !value.as_str().is_some_and(looks_around));
    for (keyword, value) in fields {
        match value {
            Value::Object(named) if NAME_SCHEMAS.contains(&keyword.as_str()) => {
                named.values_mut().for_each(mend_within)
            }
            _ if !HOLD_SCHEMAS.contains(&keyword.as_str()) => {}
            Value::Array(schemas) => schemas.iter_mut().for_each(mend_within),
            schema => mend_within(schema),
        }
    }
}

pub(crate) fn looks_around(pattern: &str) -> bool {
    ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|mark| pattern.contains(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_at_the_top_becomes_optional_properties() {
        let branch = |kind: &str, key: &str| json!({"properties": {"kind": {"const": kind}, key: {"type": "array"}}, "required": [key]});
        let schema = json!({"oneOf": [branch("a", "ids"), {"$ref": "#/$defs/b"}], "$defs": {"b": branch("b", "names")}});
        let accepted = accepted_schema(&schema);
        let any = json!({"type": "array", "items": {}});
        let kind = json!({"anyOf": [{"const": "a"}, {"const": "b"}]});
        assert_eq!(accepted["properties"], json!({"kind": kind, "ids": any, "names": any}));
        assert_eq!(
            [&accepted["type"], &accepted["oneOf"], &accepted["required"]],
            [&json!("object"), &Value::Null, &Value::Null]
        );
    }

    #[test]
    fn only_keywords_are_mended_and_not_data_or_names_that_look_like_them() {
        let schema = json!({"type": "object", "required": ["pattern"], "properties": {
            "pattern": {"type": "string", "pattern": "^a+$", "default": "(?=a)"},
            "not": {"type": "object", "default": {"type": "array"}},
        }});
        assert_eq!(accepted_schema(&schema), schema);
        let looking = json!({"properties": {"id": {"type": "string", "pattern": "^(?!-).*"}}});
        assert_eq!(accepted_schema(&looking)["properties"]["id"], json!({"type": "string"}));
    }
}
