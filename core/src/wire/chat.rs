//! OpenAI's Chat Completions API.

use serde_json::{Value, json};

use super::{
    AnswerForm, Finish, Item, Reply, ReplyError, Request, ToolCall, ToolKind, ToolName, ToolResult,
    ToolSpec,
};
use super::{alternatives, arguments, list, paragraphs, string, texts, usage};
use crate::wire::model::Api;

/// The fields of a reply's message that go back in the next request. Strict servers refuse the others that they send.
const SENT_BACK: [&str; 6] = [
    "content",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "extra_content",
    "thought_signature",
];

pub(super) fn read_request(body: &Value, request: &mut Request) {
    let tool = |tool: &Value| ToolSpec {
        name: ToolName::plain(string(&tool["function"]["name"])),
        description: string(&tool["function"]["description"]),
        schema: tool["function"]["parameters"].clone(),
        ..ToolSpec::default()
    };
    request.tools = list(&body["tools"]).iter().map(tool).collect();
    request.form = match &body["response_format"]["json_schema"]["schema"] {
        schema @ Value::Object(_) => AnswerForm::Schema(schema.clone()),
        _ if body["logprobs"] == true => AnswerForm::LogProbabilities,
        _ => AnswerForm::Free,
    };
    for message in list(&body["messages"]) {
        let texts = texts(&message["content"]);
        match message["role"].as_str() {
            Some("system" | "developer") => request.system.extend(texts),
            Some("assistant") => request.items.push(Item::Reply(read_message(message))),
            Some("tool") => request.items.push(Item::Result(ToolResult {
                call_id: string(&message["tool_call_id"]),
                text: texts.join("\n"),
                ..ToolResult::default()
            })),
            _ => request.items.extend(texts.into_iter().map(Item::User)),
        }
    }
}

fn read_message(message: &Value) -> Reply {
    let call = |call: &Value| ToolCall {
        id: string(&call["id"]),
        name: ToolName::plain(string(&call["function"]["name"])),
        kind: if is_hosted(call) { ToolKind::Hosted } else { ToolKind::Function },
        arguments: Some(arguments(&call["function"]["arguments"]))
            .filter(|given| !given.is_null())
            .unwrap_or(json!({})),
    };
    Reply {
        text: texts(&message["content"]).concat() + &string(&message["refusal"]),
        reasoning: reasoning(message),
        calls: list(&message["tool_calls"]).iter().map(call).collect(),
        finish: if string(&message["refusal"]).is_empty() {
            Finish::Complete
        } else {
            Finish::Refusal
        },
        ..Reply::default()
    }
}

/// Whether the provider ran `call` itself. LiteLLM lists Anthropic's server tools as functions, and only the id tells.
fn is_hosted(call: &Value) -> bool {
    let id = string(&call["id"]);
    id.starts_with("srvtoolu_")
        || id.starts_with("mcptoolu_")
        || !matches!(call["type"].as_str(), None | Some("" | "function" | "custom"))
}

/// Servers give the thinking in one of four places, and some in two of them.
fn reasoning(message: &Value) -> String {
    let details = list(&message["reasoning_details"]).iter();
    let blocks = list(&message["content"]).iter().flat_map(|block| texts(&block["thinking"]));
    let places = [
        string(&message["reasoning_content"]),
        string(&message["reasoning"]),
        paragraphs(details.map(|detail| string(&detail["text"]) + &string(&detail["summary"]))),
        blocks.collect(),
    ];
    places.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
}

/// `message` as the next request is to hold it.
fn sent_back(message: &Value) -> Value {
    let call = |call: &Value| {
        let (function, given) = (&call["function"], arguments(&call["function"]["arguments"]));
        // Servers parse the arguments for their chat template, and fail on any but an object.
        let given = if given.is_object() { given.to_string() } else { "{}".into() };
        let mut kept = json!({"id": call["id"], "type": "function", "function": {"name": function["name"], "arguments": given}});
        keep(&mut kept, call, &["extra_content", "provider_specific_fields"]);
        kept
    };
    let mut kept = json!({"role": "assistant", "content": null});
    keep(&mut kept, message, &SENT_BACK);
    let calls = Vec::from_iter(list(&message["tool_calls"]).iter().filter(|call| !is_hosted(call)));
    if !calls.is_empty() {
        kept["tool_calls"] = calls.into_iter().map(call).collect();
    }
    kept
}

fn keep(kept: &mut Value, from: &Value, keys: &[&str]) {
    keys.iter().filter(|key| !from[key].is_null()).for_each(|key| kept[key] = from[key].clone());
}

pub(super) fn read_reply(body: &Value) -> Result<Reply, ReplyError> {
    let choice = &body["choices"][0];
    if !choice["message"].is_object() {
        return Err(ReplyError::Malformed("it has no `choices` with a `message`".into()));
    }
    let reply = Reply {
        alternatives: alternatives(&choice["logprobs"]["content"]),
        native: Some(sent_back(&choice["message"])),
        ..read_message(&choice["message"])
    };
    reply.billed_as(Api::OpenaiChat, body).ended_by(choice["finish_reason"].as_str())
}

pub(super) fn write_request(request: &Request) -> Value {
    let system = json!({"role": "system", "content": request.system.join("\n\n")});
    let message = |item: &Item| match item {
        Item::User(text) => json!({"role": "user", "content": text}),
        Item::Reply(reply) => write_message(reply),
        Item::Result(result) => {
            json!({"role": "tool", "tool_call_id": result.call_id, "content": result.text})
        }
    };
    let messages: Value = [system].into_iter().chain(request.items.iter().map(message)).collect();
    let mut body = json!({"messages": messages});
    if !request.tools.is_empty() {
        let function = |t: &ToolSpec| json!({"name": t.name.flat(), "description": t.description, "parameters": t.schema});
        body["tools"] = request
            .tools
            .iter()
            .map(|t| json!({"type": "function", "function": function(t)}))
            .collect();
    }
    // A stream reports its tokens only if asked.
    if request.stream {
        body["stream_options"] = json!({"include_usage": true});
    }
    match &request.form {
        AnswerForm::Free => {}
        AnswerForm::LogProbabilities => {
            body["logprobs"] = true.into();
            body["top_logprobs"] = 20.into();
            body["max_completion_tokens"] = 16.into();
            body["temperature"] = 0.into();
        }
        AnswerForm::Schema(schema) => {
            let format = json!({"name": "answer", "strict": true, "schema": schema});
            body["response_format"] = json!({"type": "json_schema", "json_schema": format});
        }
    }
    body
}

fn write_message(reply: &Reply) -> Value {
    reply.native.clone().unwrap_or_else(|| {
        let mut message = json!({"role": "assistant", "content": reply.text});
        if !reply.reasoning.is_empty() {
            message["reasoning_content"] = reply.reasoning.as_str().into();
        }
        if !reply.is_final() {
            let function =
                |c: &ToolCall| json!({"name": c.name.flat(), "arguments": c.arguments.to_string()});
            let call =
                |c: &ToolCall| json!({"id": c.id, "type": "function", "function": function(c)});
            message["tool_calls"] = reply.client_calls().map(call).collect();
        }
        message
    })
}

pub(super) fn write_reply(reply: &Reply, id: &str) -> Value {
    let finish_reason = match (reply.finish == Finish::Length, reply.is_final()) {
        (true, _) => "length",
        (_, true) => "stop",
        (_, false) => "tool_calls",
    };
    json!({
        "id": format!("chatcmpl-{id}"), "object": "chat.completion", "created": 0, "model": reply.model,
        "choices": [{"index": 0, "message": write_message(reply), "finish_reason": finish_reason}],
        "usage": usage::write_openai(reply, "prompt_tokens", "completion_tokens"),
    })
}

pub(super) fn stream(mut whole: Value) -> Vec<Value> {
    let mut delta = whole["choices"][0]["message"].take();
    for (index, call) in
        delta.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten().enumerate()
    {
        call["index"] = index.into();
    }
    let chunk = |delta: Value, finish_reason: &Value, usage: &Value| {
        json!({
            "id": whole["id"], "object": "chat.completion.chunk", "created": 0, "model": whole["model"],
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}], "usage": usage,
        })
    };
    vec![
        chunk(delta, &Value::Null, &Value::Null),
        chunk(json!({}), &whole["choices"][0]["finish_reason"], &whole["usage"]),
    ]
}
