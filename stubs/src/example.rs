//! A value that fits a JSON Schema, for a stub's structured result or a simulated call's arguments.

use serde_json::{Map, Value, json};

/// Schemas can refer to themselves, and can be wide at every level.
const DEPTH: usize = 8;
const VALUES: usize = 2_000;

/// Has the required properties alone. Free text is `text`.
pub(crate) fn example(schema: &Value, text: &str) -> Value {
    Builder { root: schema, text, left: VALUES }.value(schema, DEPTH)
}

struct Builder<'a> {
    root: &'a Value,
    text: &'a str,
    left: usize,
}

impl Builder<'_> {
    fn value(&mut self, schema: &Value, depth: usize) -> Value {
        let (Some(depth), Some(left)) = (depth.checked_sub(1), self.left.checked_sub(1)) else {
            return Value::Null;
        };
        self.left = left;
        let given =
            [&schema["const"], &schema["enum"][0], &schema["default"], &schema["examples"][0]];
        if let Some(value) = given.into_iter().find(|value| !value.is_null()) {
            return value.clone();
        }
        let root = self.root;
        let referred =
            schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
        let branch = ["anyOf", "oneOf", "allOf"].into_iter().find_map(|key| schema[key].get(0));
        if let Some(inner) = referred.or(branch).filter(|_| schema["properties"].is_null()) {
            return self.value(inner, depth);
        }
        match schema["type"].as_str().or(schema["type"][0].as_str()) {
            Some("string") => self.string(schema).into(),
            Some("integer" | "number") => number(schema),
            Some("boolean") => true.into(),
            Some("null") => Value::Null,
            Some("array") => {
                let length = schema["minItems"]
                    .as_u64()
                    .unwrap_or(1)
                    .clamp(1, 20)
                    .min(schema["maxItems"].as_u64().unwrap_or(20));
                (0..length).map(|_| self.value(&schema["items"], depth)).collect()
            }
            _ => {
                let required =
                    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
                let properties = required
                    .map(|name| (name.to_owned(), self.value(&schema["properties"][name], depth)));
                properties.collect::<Map<_, _>>().into()
            }
        }
    }

    fn string(&self, schema: &Value) -> String {
        let text = match schema["format"].as_str() {
            Some("date-time") => "2026-01-05T09:00:00Z",
            Some("date") => "2026-01-05",
            Some("time") => "09:00:00Z",
            Some("email") => "user@example.com",
            Some("uri" | "url") => "https://example.com/",
            Some("uuid") => "00000000-0000-4000-8000-000000000000",
            _ => self.text,
        };
        let length =
            |key: &str, default| schema[key].as_u64().map_or(default, |n| n.min(1_000) as usize);
        let least = length("minLength", 0).max(text.chars().count());
        text.chars()
            .chain(std::iter::repeat('x'))
            .take(least.min(length("maxLength", 200)))
            .collect()
    }
}

fn number(schema: &Value) -> Value {
    let above = schema["exclusiveMinimum"].as_i64().map(|bound| json!(bound.saturating_add(1)));
    let capped = Some(&schema["maximum"])
        .filter(|maximum| maximum.as_f64().is_some_and(|maximum| maximum < 1.0));
    schema.get("minimum").cloned().or(above).or(capped.cloned()).unwrap_or(json!(1))
}
