//! Google's Gemini API. The model, and whether to stream, are in a request's path and not in its body.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    AnswerForm, Finish, Item, Reply, ReplyError, Request, ToolCall, ToolKind, ToolName, ToolResult,
    ToolSpec, list, string, texts,
};
use crate::wire::model::Api;
use crate::wire::usage::add_counts;

/// The ids of one message's calls or results. The API's own are optional; without one, a call and its
/// result are paired by their name and order.
#[derive(Default)]
struct Ids(HashMap<String, usize>);

impl Ids {
    fn next(&mut self, function: &Value) -> String {
        let name = string(&function["name"]);
        let count = self.0.entry(name.clone()).or_default();
        *count += 1;
        let own = function["id"].as_str().filter(|id| !id.is_empty());
        own.map_or_else(|| format!("{name}#{count}"), str::to_owned)
    }

    /// Adds `id` to `fields`, unless [`Self::next`] made the id up.
    fn with(id: &str, name: &str, mut fields: Value) -> Value {
        if !id.starts_with(&format!("{name}#")) {
            fields["id"] = id.into();
        }
        fields
    }
}

pub(super) fn read_request(body: &Value, request: &mut Request) {
    request.system = texts(&body["systemInstruction"]["parts"]);
    for tool in list(&body["tools"]) {
        let function = |declared: &Value| ToolSpec {
            name: ToolName::plain(string(&declared["name"])),
            description: string(&declared["description"]),
            schema: declared.get("parametersJsonSchema").unwrap_or(&declared["parameters"]).clone(),
            ..ToolSpec::default()
        };
        request.tools.extend(list(&tool["functionDeclarations"]).iter().map(function));
        // Every other key, such as `googleSearch`, is a tool that Google runs.
        let hosted = tool.as_object().into_iter().flat_map(|tool| tool.keys());
        request.tools.extend(hosted.filter(|key| *key != "functionDeclarations").map(|key| {
            ToolSpec { name: ToolName::plain(key), kind: ToolKind::Hosted, ..ToolSpec::default() }
        }));
    }
    if let schema @ Value::Object(_) = &body["generationConfig"]["responseJsonSchema"] {
        request.form = AnswerForm::Schema(schema.clone());
    }
    for content in list(&body["contents"]) {
        let parts = list(&content["parts"]);
        let mut ids = Ids::default();
        if content["role"] == "model" {
            request.items.push(Item::Reply(read_parts(parts)));
            continue;
        }
        request.items.extend(parts.iter().filter_map(|part| match part.get("functionResponse") {
            Some(result) => Some(Item::Result(read_result(result, ids.next(result)))),
            None => Some(Item::User(part["text"].as_str()?.to_owned())),
        }));
    }
}

/// A response is any object. By convention it holds `output` or `error`.
fn read_result(result: &Value, call_id: String) -> ToolResult {
    let response = &result["response"];
    let error = response.get("error").filter(|error| !error.is_null());
    let said = error.or(response.get("output")).unwrap_or(response);
    let text = said.as_str().map_or_else(|| said.to_string(), str::to_owned);
    ToolResult { call_id, text, is_error: error.is_some(), tools: Vec::new() }
}

fn read_parts(parts: &[Value]) -> Reply {
    let mut ids = Ids::default();
    let call = |call: &Value| ToolCall {
        id: ids.next(call),
        name: ToolName::plain(string(&call["name"])),
        kind: ToolKind::Function,
        arguments: call.get("args").cloned().unwrap_or_else(|| json!({})),
    };
    let text = |is_thought: bool| {
        let own = parts.iter().filter(|part| (part["thought"] == true) == is_thought);
        own.filter_map(|part| part["text"].as_str()).collect()
    };
    Reply {
        text: text(false),
        reasoning: text(true),
        calls: parts.iter().filter_map(|part| part.get("functionCall")).map(call).collect(),
        ..Reply::default()
    }
}

pub(super) fn read_reply(body: &Value) -> Result<Reply, ReplyError> {
    read_stream([Ok(body.clone())].into_iter()).map_err(|error| match error {
        ReplyError::Cut => {
            ReplyError::Malformed("it has no `candidates` with a `finishReason`".into())
        }
        other => other,
    })
}

/// Each event is a reply of its own, with the next parts and the tokens so far.
pub(super) fn read_stream(
    events: impl Iterator<Item = Result<Value, ReplyError>>,
) -> Result<Reply, ReplyError> {
    let mut parts = Vec::new();
    let mut model = Value::Null;
    let mut counts = serde_json::Map::new();
    let mut finish = None;
    let mut searches = 0;
    for chunk in events {
        let chunk = chunk?;
        let candidate = &chunk["candidates"][0];
        parts.extend_from_slice(list(&candidate["content"]["parts"]));
        model = chunk.get("modelVersion").cloned().unwrap_or(model);
        add_counts(&mut counts, &chunk);
        searches = searches.max(list(&candidate["groundingMetadata"]["webSearchQueries"]).len());
        let blocked =
            chunk["promptFeedback"]["blockReason"].is_string().then_some("content_filter");
        finish = blocked.or(candidate["finishReason"].as_str()).map(str::to_owned).or(finish);
    }
    // The last event of a stream often has an empty text, which is refused if it is sent back.
    parts.retain(|part| *part != json!({"text": ""}));
    let native = Some(json!({"role": "model", "parts": parts}));
    let mut reply = Reply { native, ..read_parts(&parts) }
        .billed_as(Api::Gemini, &json!({"model": model, "usageMetadata": counts}));
    // Before Gemini 3 the fee is for the request, however many searches it made.
    let most = if reply.model.starts_with("gemini-2") { 1 } else { usize::MAX };
    reply.billing.web_searches = searches.min(most) as u64;
    reply.ended_by(Some(&finish.ok_or(ReplyError::Cut)?))
}

pub(super) fn write_request(request: &Request) -> Value {
    let (mut contents, mut calls): (Vec<Value>, &[ToolCall]) = (Vec::new(), &[]);
    for item in &request.items {
        let part = match item {
            Item::Reply(reply) => {
                calls = &reply.calls;
                contents.push(write_content(reply));
                continue;
            }
            Item::User(text) => json!({"text": text}),
            Item::Result(result) => {
                let call = calls.iter().find(|call| call.id == result.call_id);
                let name = call.map(|call| call.name.flat()).unwrap_or_default();
                let key = if result.is_error { "error" } else { "output" };
                let fields = json!({"name": name, "response": {key: result.text}});
                json!({"functionResponse": Ids::with(&result.call_id, &name, fields)})
            }
        };
        // The results of one reply's calls must come in one message.
        let open = contents.last_mut().filter(|last| last["role"] == "user");
        match open.and_then(|last| last["parts"].as_array_mut()) {
            Some(parts) => parts.push(part),
            None => contents.push(json!({"role": "user", "parts": [part]})),
        }
    }
    let mut body = json!({"contents": contents});
    if !request.system.is_empty() {
        body["systemInstruction"] = json!({"parts": [{"text": request.system.join("\n\n")}]});
    }
    if !request.tools.is_empty() {
        let declare = |t: &ToolSpec| json!({"name": t.name.flat(), "description": t.description, "parametersJsonSchema": t.schema});
        let declared: Value = request.tools.iter().map(declare).collect();
        body["tools"] = json!([{"functionDeclarations": declared}]);
    }
    if let AnswerForm::Schema(schema) = &request.form {
        body["generationConfig"] =
            json!({"responseMimeType": "application/json", "responseJsonSchema": schema});
    }
    body
}

fn write_content(reply: &Reply) -> Value {
    reply.native.clone().unwrap_or_else(|| {
        let call = |call: &ToolCall| {
            let name = call.name.flat();
            let fields = json!({"name": name, "args": call.arguments});
            json!({"functionCall": Ids::with(&call.id, &name, fields)})
        };
        let text =
            (!reply.text.is_empty() || reply.calls.is_empty()).then(|| json!({"text": reply.text}));
        let thought = (!reply.reasoning.is_empty())
            .then(|| json!({"text": reply.reasoning, "thought": true}));
        let parts: Value =
            thought.into_iter().chain(text).chain(reply.client_calls().map(call)).collect();
        json!({"role": "model", "parts": parts})
    })
}

pub(super) fn write_reply(reply: &Reply, id: &str) -> Value {
    let usage = reply.usage.unwrap_or_default();
    let finish = if reply.finish == Finish::Length { "MAX_TOKENS" } else { "STOP" };
    json!({
        "responseId": id, "modelVersion": reply.model,
        "candidates": [{"index": 0, "content": write_content(reply), "finishReason": finish}],
        "usageMetadata": {
            "promptTokenCount": usage.prompt(), "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output, "totalTokenCount": usage.total(),
        },
    })
}
