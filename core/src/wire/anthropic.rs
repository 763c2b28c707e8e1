//! Anthropic's Messages API.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    AnswerForm, Finish, Item, Reply, ReplyError, Request, ToolCall, ToolKind, ToolName, ToolResult,
    ToolSpec, arguments, list, paragraphs, string, texts, tokens,
};
use crate::wire::model::Api;
use crate::wire::usage::add_counts;

/// The API requires a limit. This one is within what every current model accepts.
const MAX_TOKENS: u32 = 8192;

pub(super) fn read_request(body: &Value, request: &mut Request) {
    request.system = texts(&body["system"]);
    request.tools = list(&body["tools"]).iter().map(read_tool).collect();
    if let schema @ Value::Object(_) = &body["output_config"]["format"]["schema"] {
        request.form = AnswerForm::Schema(schema.clone());
    }
    for message in list(&body["messages"]) {
        let content = &message["content"];
        match message["role"].as_str() {
            Some("assistant") => request.items.push(Item::Reply(read_content(content))),
            Some("system") => request.system.extend(texts(content)),
            _ => {
                let results = list(content).iter().filter(|block| block["type"] == "tool_result");
                request.items.extend(results.map(read_result).map(Item::Result));
                request.items.extend(texts(content).into_iter().map(Item::User));
            }
        }
    }
}

fn read_tool(tool: &Value) -> ToolSpec {
    ToolSpec {
        name: ToolName::plain(string(&tool["name"])),
        kind: if tool["input_schema"].is_null() { ToolKind::Hosted } else { ToolKind::Function },
        description: string(&tool["description"]),
        schema: tool["input_schema"].clone(),
        deferred: tool["defer_loading"] == true,
        ..ToolSpec::default()
    }
}

fn read_result(block: &Value) -> ToolResult {
    let found = list(&block["content"]).iter().filter_map(|part| part["tool_name"].as_str());
    ToolResult {
        call_id: string(&block["tool_use_id"]),
        text: texts(&block["content"]).join("\n"),
        tools: found
            .map(|name| ToolSpec { name: ToolName::plain(name), ..ToolSpec::default() })
            .collect(),
        is_error: block["is_error"] == true,
    }
}

fn read_content(content: &Value) -> Reply {
    let call = |block: &Value| {
        let kind = match block["type"].as_str()? {
            "tool_use" => ToolKind::Function,
            "server_tool_use" | "mcp_tool_use" => ToolKind::Hosted,
            _ => return None,
        };
        let name = ToolName::plain(string(&block["name"]));
        Some(ToolCall { id: string(&block["id"]), name, kind, arguments: block["input"].clone() })
    };
    Reply {
        text: texts(content).concat(),
        reasoning: paragraphs(list(content).iter().map(|block| string(&block["thinking"]))),
        calls: list(content).iter().filter_map(call).collect(),
        ..Reply::default()
    }
}

pub(super) fn read_reply(message: &Value) -> Result<Reply, ReplyError> {
    if !message["content"].is_array() {
        return Err(ReplyError::Malformed("it has no `content`".into()));
    }
    let reply =
        Reply { native: Some(message["content"].clone()), ..read_content(&message["content"]) };
    reply.billed_as(Api::Anthropic, message).ended_by(message["stop_reason"].as_str())
}

pub(super) fn read_stream(
    events: impl Iterator<Item = Result<Value, ReplyError>>,
) -> Result<Reply, ReplyError> {
    let mut model = Value::Null;
    let mut stop_reason = Value::Null;
    let mut usage = serde_json::Map::new();
    // Each block so far, with the JSON of its input.
    let mut blocks: BTreeMap<u64, (Value, String)> = BTreeMap::new();
    for event in events {
        let event = event?;
        add_counts(&mut usage, &event);
        let index = tokens(&event["index"]);
        let delta = &event["delta"];
        match event["type"].as_str() {
            Some("message_start") => model = event["message"]["model"].clone(),
            Some("content_block_start") if event["content_block"].is_object() => {
                blocks.insert(index, (event["content_block"].clone(), String::new()));
            }
            Some("content_block_delta") => {
                if let Some((block, input)) = blocks.get_mut(&index) {
                    input.extend(delta["partial_json"].as_str());
                    extend(block, delta);
                }
            }
            Some("message_delta") => stop_reason = delta["stop_reason"].clone(),
            Some("message_stop") => {
                let content: Vec<Value> =
                    blocks.into_values().map(|(block, input)| complete(block, input)).collect();
                let message = json!({"model": model, "content": content, "stop_reason": stop_reason, "usage": usage});
                return read_reply(&message);
            }
            _ => {}
        }
    }
    Err(ReplyError::Cut)
}

fn extend(block: &mut Value, delta: &Value) {
    for key in ["text", "thinking", "signature", "content"] {
        match (block.get_mut(key), delta[key].as_str()) {
            (_, None) => {}
            (Some(Value::String(text)), Some(more)) => *text += more,
            (_, Some(first)) => block[key] = first.into(),
        }
    }
}

fn complete(mut block: Value, input: String) -> Value {
    if !input.is_empty() {
        block["input"] = arguments(&input.into());
    }
    block
}

pub(super) fn write_request(request: &Request) -> Value {
    let mut messages = Vec::new();
    let both_results = |a: &Item, b: &Item| matches!((a, b), (Item::Result(_), Item::Result(_)));
    for items in request.items.chunk_by(both_results) {
        let result = |item: &Item| match item {
            Item::Result(result) => Some(write_result(result)),
            _ => None,
        };
        messages.push(match &items[0] {
            Item::User(text) => json!({"role": "user", "content": text}),
            Item::Reply(reply) => json!({"role": "assistant", "content": write_content(reply)}),
            Item::Result(_) => json!({"role": "user", "content": items.iter().filter_map(result).collect::<Value>()}),
        });
    }
    let mut body = json!({"max_tokens": MAX_TOKENS, "system": request.system.join("\n\n"), "messages": messages});
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(write_tool).collect();
        // Only a request with tools is asked again in part: its start by other runs, and all of it by the next turn.
        end_cached_part(&mut body["system"]);
        if let Some(last) = body["messages"].as_array_mut().and_then(|all| all.last_mut()) {
            end_cached_part(&mut last["content"]);
        }
    }
    if let AnswerForm::Schema(schema) = &request.form {
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    body
}

fn write_tool(tool: &ToolSpec) -> Value {
    let mut written = json!({"name": tool.name.flat(), "description": tool.description, "input_schema": tool.schema});
    if tool.deferred {
        written["defer_loading"] = true.into();
    }
    written
}

/// A result that refers to tools may hold nothing else.
fn write_result(result: &ToolResult) -> Value {
    let reference =
        |tool: &ToolSpec| json!({"type": "tool_reference", "tool_name": tool.name.flat()});
    let content: Value = match result.tools.is_empty() {
        true => result.text.as_str().into(),
        false => result.tools.iter().map(reference).collect(),
    };
    json!({"type": "tool_result", "tool_use_id": result.call_id, "content": content, "is_error": result.is_error})
}

/// Asks for all of the request up to the end of `content` to be cached.
fn end_cached_part(content: &mut Value) {
    if content.as_str().is_some_and(|text| !text.is_empty()) {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    if let Some(last) = content.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
}

fn write_content(reply: &Reply) -> Value {
    reply.native.clone().unwrap_or_else(|| {
        let text = (!reply.text.is_empty()).then(|| json!({"type": "text", "text": reply.text}));
        let call = |c: &ToolCall| json!({"type": "tool_use", "id": c.id, "name": c.name.flat(), "input": c.arguments});
        let thinking = (!reply.reasoning.is_empty()).then(|| json!({"type": "thinking", "thinking": reply.reasoning, "signature": ""}));
        thinking.into_iter().chain(text).chain(reply.client_calls().map(call)).collect()
    })
}

pub(super) fn write_reply(reply: &Reply, id: &str) -> Value {
    let usage = reply.usage.unwrap_or_default();
    let stop_reason = match (reply.finish == Finish::Length, reply.is_final()) {
        (true, _) => "max_tokens",
        (_, true) => "end_turn",
        (_, false) => "tool_use",
    };
    json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": reply.model,
        "content": write_content(reply), "stop_reason": stop_reason, "stop_sequence": null,
        "usage": {
            "input_tokens": usage.input, "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read, "cache_creation_input_tokens": usage.cache_write,
        },
    })
}

pub(super) fn stream(mut message: Value) -> Vec<Value> {
    let content = std::mem::replace(&mut message["content"], json!([]));
    let end = json!({"stop_reason": message["stop_reason"].take(), "stop_sequence": null});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, block) in list(&content).iter().enumerate() {
        let mut start = block.clone();
        let delta = match block["type"].as_str() {
            Some(kind @ ("text" | "thinking")) => {
                start[kind] = "".into();
                json!({"type": format!("{kind}_delta"), kind: block[kind]})
            }
            _ => {
                start["input"] = json!({});
                json!({"type": "input_json_delta", "partial_json": block["input"].to_string()})
            }
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": end, "usage": message["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events
}
