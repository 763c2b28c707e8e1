//! Joins a Chat Completions stream into the reply that the same request would have got unstreamed.

use serde_json::{Map, Value, json};

use super::usage::add_counts;
use super::{ReplyError, list, string};

/// The fields whose text comes in pieces. Any other field is given whole.
const IN_PIECES: [&str; 7] =
    ["content", "refusal", "reasoning", "reasoning_content", "text", "summary", "arguments"];

/// `is_closed` says that the stream ended with `[DONE]`.
pub(super) fn join(
    chunks: impl Iterator<Item = Result<Value, ReplyError>>,
    is_closed: bool,
) -> Result<Value, ReplyError> {
    let mut whole = json!({});
    let mut message = json!({});
    let mut usage = Map::new();
    let mut reason = None::<String>;
    let mut is_counted = false;
    for chunk in chunks {
        let chunk = chunk?;
        let choice = &chunk["choices"][0];
        merge(&mut message, &choice["delta"]);
        merge(&mut whole, &json!({"model": chunk["model"], "service_tier": chunk["service_tier"]}));
        add_counts(&mut usage, &chunk);
        is_counted = chunk["usage"].is_object();
        let given = Some(string(&choice["finish_reason"])).filter(|reason| !reason.is_empty());
        // Some servers close every stream with a `stop`, after the reason that counts.
        reason = reason.clone().filter(|first| first != "stop").or(given).or(reason);
    }
    // Some servers never give a reason. `[DONE]` alone does not show that such a stream is whole, since a proxy adds it
    // to a broken one too.
    if reason.is_none() && !(is_closed && is_counted) {
        return Err(ReplyError::Cut);
    }
    whole["choices"] = json!([{"message": message, "finish_reason": reason}]);
    whole["usage"] = usage.into();
    Ok(whole)
}

/// Adds the fields of `delta` to the object `whole`.
fn merge(whole: &mut Value, delta: &Value) {
    let Some(whole) = whole.as_object_mut() else { return };
    for (key, piece) in delta.as_object().into_iter().flatten() {
        let so_far = whole.entry(key).or_insert(Value::Null);
        match (&mut *so_far, piece) {
            (_, Value::Null) => {}
            (Value::String(text), Value::String(more)) if is_a_piece(key, text, more) => {
                *text += more
            }
            (Value::String(_) | Value::Array(_) | Value::Object(_), Value::String(more))
                if more.is_empty() => {}
            (Value::Object(_), Value::Object(_)) => merge(so_far, piece),
            // Mistral's content is text in one chunk, and a list of blocks in the next.
            (Value::Array(_), Value::String(_)) | (_, Value::Array(_)) => {
                let mut entries = blocks(so_far.take());
                blocks(piece.clone()).iter().for_each(|piece| add_entry(key, &mut entries, piece));
                *so_far = entries.into();
            }
            _ => *so_far = piece.clone(),
        }
    }
}

/// A function's name comes in pieces from some servers, and whole in every chunk from others.
fn is_a_piece(key: &str, so_far: &str, more: &str) -> bool {
    IN_PIECES.contains(&key) || (key == "name" && so_far != more)
}

fn blocks(content: Value) -> Vec<Value> {
    match content {
        Value::String(text) if !text.is_empty() => vec![json!({"type": "text", "text": text})],
        other => list(&other).to_vec(),
    }
}

/// Adds `piece` to the entry of the list `key` that it continues, or else as a new entry.
fn add_entry(key: &str, entries: &mut Vec<Value>, piece: &Value) {
    let id = string(&piece["id"]);
    // Some servers give every call the same index, or none, so a new id also begins a new entry.
    let is_same = |entry: &&mut Value| {
        entry["index"] == piece["index"] && (id.is_empty() || entry["id"] == id)
    };
    let continued = match key {
        "tool_calls" => entries.iter_mut().rfind(is_same),
        "reasoning_details" if piece["type"] != "reasoning.encrypted" => {
            entries.last_mut().filter(is_same).filter(|entry| entry["type"] == piece["type"])
        }
        _ => None,
    };
    match continued {
        Some(entry) => merge(entry, piece),
        None => entries.push(piece.clone()),
    }
}
