//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{
    AnswerForm, Finish, Item, Reply, ReplyError, Request, ToolCall, ToolKind, ToolName, ToolResult,
    ToolSpec,
};
use super::{alternatives, arguments, list, paragraphs, string, texts, usage};
use crate::wire::model::Api;

/// The name of the API's own search tool, which has only a type on the wire.
const TOOL_SEARCH: &str = "tool_search";
/// Calls of these types are the harness's to carry out, though they name no function.
const CLIENT_TOOLS: [&str; 4] = ["local_shell", "shell", "apply_patch", "computer"];

pub(super) fn read_request(body: &Value, request: &mut Request) {
    request.system = texts(&body["instructions"]);
    request.tools = read_tools(&body["tools"]);
    request.form = match &body["text"]["format"]["schema"] {
        schema @ Value::Object(_) => AnswerForm::Schema(schema.clone()),
        _ if body["top_logprobs"].is_u64() => AnswerForm::LogProbabilities,
        _ => AnswerForm::Free,
    };
    request.items.extend(body["input"].as_str().map(|text| Item::User(text.to_owned())));
    for item in list(&body["input"]) {
        match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
            ("additional_tools", _) => request.tools.extend(read_tools(&item["tools"])),
            ("message", Some("system" | "developer")) => {
                request.system.extend(texts(&item["content"]))
            }
            ("message", Some("user")) => {
                request.items.extend(texts(&item["content"]).into_iter().map(Item::User))
            }
            (kind, _) if kind.ends_with("_output") && item["execution"] != "server" => {
                request.items.push(Item::Result(ToolResult {
                    call_id: string(&item["call_id"]),
                    text: texts(&item["output"]).join("\n"),
                    tools: read_tools(&item["tools"]),
                    is_error: false,
                }))
            }
            // The items of one reply stand one after another.
            _ => match request.items.last_mut() {
                Some(Item::Reply(reply)) => add_output(reply, item),
                _ => {
                    let mut reply = Reply::default();
                    add_output(&mut reply, item);
                    request.items.push(Item::Reply(reply));
                }
            },
        }
    }
}

fn read_tools(tools: &Value) -> Vec<ToolSpec> {
    let spec = |tool: &Value, namespace: &Value| ToolSpec {
        name: name(
            &namespace["name"],
            tool["name"].as_str().or(tool["type"].as_str()).unwrap_or_default(),
        ),
        kind: match tool["type"].as_str() {
            Some("function") => ToolKind::Function,
            Some("custom") => ToolKind::Freeform,
            Some(TOOL_SEARCH) => ToolKind::Search,
            _ => ToolKind::Hosted,
        },
        description: string(&tool["description"]),
        schema: tool["parameters"].clone(),
        namespace_description: string(&namespace["description"]),
        deferred: false,
    };
    let specs = |entry: &Value| match entry["tools"].as_array() {
        Some(members) => members.iter().map(|tool| spec(tool, entry)).collect(),
        None => vec![spec(entry, &Value::Null)],
    };
    list(tools).iter().flat_map(specs).collect()
}

/// A tool's name with its namespace. The default namespace, `functions`, counts as none.
fn name(namespace: &Value, name: &str) -> ToolName {
    let namespace = namespace.as_str().filter(|namespace| !matches!(*namespace, "functions" | ""));
    ToolName { namespace: namespace.map(str::to_owned), name: name.to_owned() }
}

fn add_output(reply: &mut Reply, item: &Value) {
    let named = || name(&item["namespace"], item["name"].as_str().unwrap_or_default());
    let (kind, name, arguments) = match item["type"].as_str().unwrap_or("message") {
        "message" => {
            if !reply.text.is_empty() {
                reply.text += "\n\n";
            }
            reply.text += &texts(&item["content"]).concat();
            reply.alternatives.extend(alternatives(&item["content"][0]["logprobs"]));
            return;
        }
        "function_call" => (ToolKind::Function, named(), arguments(&item["arguments"])),
        "custom_tool_call" => (ToolKind::Freeform, named(), item["input"].clone()),
        "reasoning" => {
            let said = [&item["summary"], &item["content"]].into_iter().flat_map(texts);
            reply.reasoning =
                paragraphs([std::mem::take(&mut reply.reasoning)].into_iter().chain(said));
            return;
        }
        "tool_search_call" => {
            let kind =
                if item["execution"] == "server" { ToolKind::Hosted } else { ToolKind::Search };
            (kind, ToolName::plain(TOOL_SEARCH), arguments(&item["arguments"]))
        }
        // A call whose result is in the same reply was run by the provider, whatever its type.
        other if other.ends_with("_output") => {
            let answered = reply.calls.iter_mut().filter(|call| item["call_id"] == call.id);
            return answered.for_each(|call| call.kind = ToolKind::Hosted);
        }
        other => {
            let Some(tool) = other.strip_suffix("_call") else { return };
            let kind =
                if CLIENT_TOOLS.contains(&tool) { ToolKind::Function } else { ToolKind::Hosted };
            (kind, ToolName::plain(tool), item["action"].clone())
        }
    };
    reply.calls.push(ToolCall { id: string(&item["call_id"]), name, kind, arguments });
}

pub(super) fn read_reply(response: &Value) -> Result<Reply, ReplyError> {
    if matches!(response["status"].as_str(), Some("in_progress" | "queued" | "cancelled")) {
        return Err(ReplyError::Cut);
    }
    let output = response["output"]
        .as_array()
        .ok_or_else(|| ReplyError::Malformed("it has no `output`".into()))?;
    assemble(response, output, response["status"].as_str())
}

pub(super) fn read_stream(
    events: impl Iterator<Item = Result<Value, ReplyError>>,
) -> Result<Reply, ReplyError> {
    let mut done = Vec::new();
    for event in events {
        let event = event?;
        let response = &event["response"];
        match event["type"].as_str() {
            Some("response.output_item.done") => done.push(event["item"].clone()),
            // Harnesses act on the items one by one. Not every provider repeats them at the end.
            Some(kind @ ("response.completed" | "response.incomplete" | "response.done")) => {
                let output = if done.is_empty() { list(&response["output"]) } else { &done };
                let status = match kind {
                    "response.incomplete" => "incomplete",
                    _ => response["status"].as_str().unwrap_or("completed"),
                };
                return assemble(response, output, Some(status));
            }
            _ => {}
        }
    }
    Err(ReplyError::Cut)
}

fn assemble(response: &Value, output: &[Value], status: Option<&str>) -> Result<Reply, ReplyError> {
    let mut reply = Reply { native: Some(output.into()), ..Reply::default() }
        .billed_as(Api::OpenaiResponses, response);
    output.iter().for_each(|item| add_output(&mut reply, item));
    if response["tool_usage"]["web_search"].is_null() {
        // Opening a page that a search found has no fee.
        let is_a_search = |item: &&Value| {
            item["type"] == "web_search_call"
                && item["action"]["type"].as_str().is_none_or(|action| action == "search")
        };
        reply.billing.web_searches =
            reply.billing.web_searches.max(output.iter().filter(is_a_search).count() as u64);
    }
    let mut parts = output.iter().flat_map(|item| list(&item["content"]));
    if parts.any(|part| part["type"] == "refusal") {
        reply.finish = Finish::Refusal;
    }
    let reply = reply.ended_by(response["incomplete_details"]["reason"].as_str().or(status))?;
    // A response whose status is `incomplete` was cut short, even if its reason is unknown.
    let is_cut = reply.finish == Finish::Unknown && status == Some("incomplete");
    Ok(Reply { finish: if is_cut { Finish::Length } else { reply.finish }, ..reply })
}

pub(super) fn write_request(request: &Request) -> Value {
    let items = |item: &Item| match item {
        Item::User(text) => vec![json!({"type": "message", "role": "user", "content": text})],
        Item::Reply(reply) => write_output(reply),
        Item::Result(r) => {
            vec![json!({"type": "function_call_output", "call_id": r.call_id, "output": r.text})]
        }
    };
    let system = request.system.join("\n\n");
    let input = request.items.iter().flat_map(items);
    let mut body = if takes_cache_breakpoints(&request.model) {
        // `instructions` cannot hold the mark up to which all runs share the cache.
        let mut text = json!({"type": "input_text", "text": system});
        text["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
        let developer = json!({"role": "developer", "content": [text]});
        json!({"input": Value::from_iter([developer].into_iter().chain(input)), "store": false})
    } else {
        json!({"instructions": system, "input": Value::from_iter(input), "store": false})
    };
    if !request.tools.is_empty() {
        let tool = |t: &ToolSpec| json!({"type": "function", "name": t.name.flat(), "description": t.description, "parameters": t.schema, "strict": false});
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    match &request.form {
        // Models that do not reason may refuse a request for their reasoning.
        AnswerForm::Free if ["gpt-3", "gpt-4"].iter().any(|old| request.model.contains(old)) => {}
        AnswerForm::Free => body["include"] = json!(["reasoning.encrypted_content"]),
        AnswerForm::LogProbabilities => {
            body["include"] = json!(["message.output_text.logprobs"]);
            body["top_logprobs"] = 20.into();
            body["max_output_tokens"] = 16.into();
            body["temperature"] = 0.into();
        }
        AnswerForm::Schema(schema) => {
            body["text"] = json!({"format": {"type": "json_schema", "name": "answer", "strict": true, "schema": schema}});
        }
    }
    body
}

fn write_output(reply: &Reply) -> Vec<Value> {
    if let Some(native) = &reply.native {
        return list(native).to_vec();
    }
    let content = json!([{"type": "output_text", "text": reply.text, "annotations": []}]);
    let message =
        json!({"type": "message", "role": "assistant", "status": "completed", "content": content});
    let call = |call: &ToolCall| {
        let name = &call.name.name;
        let arguments = &call.arguments;
        let mut item = match call.kind {
            ToolKind::Function => {
                json!({"type": "function_call", "name": name, "arguments": arguments.to_string()})
            }
            ToolKind::Freeform => {
                json!({"type": "custom_tool_call", "name": name, "input": arguments})
            }
            ToolKind::Search => {
                json!({"type": "tool_search_call", "execution": "client", "arguments": arguments})
            }
            ToolKind::Hosted => json!({"type": format!("{name}_call"), "action": arguments}),
        };
        item["call_id"] = call.id.as_str().into();
        if let Some(namespace) = &call.name.namespace {
            item["namespace"] = namespace.as_str().into();
        }
        item
    };
    let reasoning = json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": reply.reasoning}]});
    (!reply.reasoning.is_empty())
        .then_some(reasoning)
        .into_iter()
        .chain((!reply.text.is_empty()).then_some(message))
        .chain(reply.calls.iter().map(call))
        .collect()
}

pub(super) fn write_reply(reply: &Reply, id: &str) -> Value {
    json!({
        "id": format!("resp_{id}"), "object": "response", "created_at": 0, "model": reply.model,
        "status": if reply.finish == Finish::Length { "incomplete" } else { "completed" },
        "incomplete_details": (reply.finish == Finish::Length).then(|| json!({"reason": "max_output_tokens"})),
        "output": write_output(reply),
        "usage": usage::write_openai(reply, "input_tokens", "output_tokens"),
    })
}

pub(super) fn stream(response: Value) -> Vec<Value> {
    let mut events = vec![json!({"type": "response.created", "response": {"id": response["id"]}})];
    for (index, item) in list(&response["output"]).iter().enumerate() {
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    events.push(
        json!({"type": format!("response.{}", string(&response["status"])), "response": response}),
    );
    events
}

/// OpenAI's models do from GPT-5.6 on.
fn takes_cache_breakpoints(model: &str) -> bool {
    let version = model.strip_prefix("gpt-").and_then(|rest| rest.split('-').next());
    let numbers = version.and_then(|version| {
        version.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u8>>>()
    });
    // Azure spells GPT-3.5 as `gpt-35`.
    numbers.is_some_and(|numbers| numbers >= vec![5, 6] && numbers[0] != 35)
}
