//! The model APIs: streams in the shapes that providers send, and properties of every reader.

use pickrate_core::wire::model::{Api, Usage};
use pickrate_core::wire::{
    Endpoint, Failure, FailureKind, Finish, Item, Reply, ReplyError, Request, ToolCall, ToolKind,
    ToolName, ToolResult,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// With OpenRouter's keep-alive comments, and the line ends that some proxies give.
fn read(api: Api, events: &[Value]) -> Reply {
    let body: String = events
        .iter()
        .map(|event| format!(": OPENROUTER PROCESSING\r\n\r\ndata:{event}\r\n\r\n"))
        .collect();
    api.read_reply((body + "data: [DONE]\r\n\r\n").as_bytes()).unwrap()
}

fn calls(reply: &Reply) -> Value {
    reply.calls.iter().map(|call| json!([call.name.flat(), call.arguments])).collect()
}

#[test]
fn an_anthropic_stream_is_joined_from_its_pieces() {
    let start = |index: u32, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u32, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 3, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 1});
    let reply = read(
        Api::Anthropic,
        &[
            json!({"type": "message_start", "message": {"model": "m-1", "usage": usage}}),
            start(0, json!({"type": "thinking", "thinking": ""})),
            delta(0, json!({"type": "thinking_delta", "thinking": "Hmm."})),
            json!({"type": "ping"}),
            start(1, json!({"type": "text", "text": ""})),
            delta(1, json!({"type": "text_delta", "text": "One "})),
            delta(1, json!({"type": "text_delta", "text": "moment."})),
            start(2, json!({"type": "tool_use", "id": "a", "name": "send", "input": {}})),
            delta(2, json!({"type": "input_json_delta", "partial_json": "{\"id\":"})),
            delta(2, json!({"type": "input_json_delta", "partial_json": " 4}"})),
            start(3, json!({"type": "tool_use", "id": "b", "name": "list", "input": {}})),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": null, "output_tokens": 9, "cost": 0.5}}),
            json!({"type": "message_stop"}),
        ],
    );
    assert_eq!(
        (&*reply.model, &*reply.text, calls(&reply)),
        ("m-1", "One moment.", json!([["send", {"id": 4}], ["list", {}]]))
    );
    assert_eq!(
        (reply.usage, reply.cost_usd),
        (Some(Usage { input: 3, output: 9, cache_read: 100, cache_write: 20 }), Some(0.5))
    );
}

#[test]
fn a_chat_stream_keeps_interleaved_calls_apart() {
    let piece = |call: Value| json!({"choices": [{"delta": {"content": null, "tool_calls": [call]}, "finish_reason": null}]});
    let usage = json!({
        "prompt_tokens": 50, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 30},
        "cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 5.0},
    });
    let reply = read(
        Api::OpenaiChat,
        &[
            piece(
                json!({"index": 0, "id": "a", "function": {"name": "send", "arguments": "{\"id\""}}),
            ),
            piece(json!({"index": 1, "id": "b", "function": {"name": "list", "arguments": ""}})),
            piece(json!({"index": 0, "function": {"arguments": ":4}"}})),
            piece(
                json!({"index": 1, "id": "c", "function": {"name": "list", "arguments": "{oops"}}),
            ),
            json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
            json!({"choices": [], "usage": usage}),
        ],
    );
    assert_eq!(calls(&reply), json!([["send", {"id": 4}], ["list", {}], ["list", "{oops"]]));
    assert_eq!(
        (reply.usage, reply.cost_usd),
        (Some(Usage { input: 20, output: 7, cache_read: 30, cache_write: 0 }), Some(5.25))
    );
}

#[test]
fn a_reply_whose_only_call_the_provider_made_itself_is_final() {
    let output = json!([
        {"type": "reasoning", "summary": []},
        {"type": "web_search_call", "action": {"query": "weather"}},
        {"type": "message", "content": [{"type": "output_text", "text": "Sunny."}]},
    ]);
    let reply = read(
        Api::OpenaiResponses,
        &[json!({"type": "response.completed", "response": {"error": null, "output": output}})],
    );
    assert_eq!(
        (reply.is_final(), &*reply.text, calls(&reply)),
        (true, "Sunny.", json!([["web_search", {"query": "weather"}]]))
    );
}

#[test]
fn a_gemini_stream_leaves_out_thoughts_and_bills_them_as_output() {
    let chunk = |parts: Value| json!({"candidates": [{"content": {"role": "model", "parts": parts}}], "usageMetadata": {"promptTokenCount": 50}});
    let send = |id: u32| json!({"functionCall": {"name": "send", "args": {"id": id}}});
    let counts = json!({"promptTokenCount": 50, "cachedContentTokenCount": 30, "candidatesTokenCount": 7, "thoughtsTokenCount": 100});
    let events = [
        chunk(json!([{"text": "Hmm.", "thought": true}, {"text": "One "}])),
        chunk(json!([{"text": "moment."}, send(1)])),
        chunk(json!([send(2), {"functionCall": {"name": "list"}}])),
        json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": counts, "modelVersion": "m-1"}),
    ];
    let reply = read(Api::Gemini, &events);
    assert_eq!(
        (&*reply.model, &*reply.text, calls(&reply)),
        ("m-1", "One moment.", json!([["send", {"id": 1}], ["send", {"id": 2}], ["list", {}]]))
    );
    assert_ne!(reply.calls[0].id, reply.calls[1].id);
    assert_eq!(reply.usage, Some(Usage { input: 20, output: 107, cache_read: 30, cache_write: 0 }));

    let begun = format!("data: {}\n\n", events[0]);
    assert_eq!(Api::Gemini.read_reply(begun.as_bytes()), Err(ReplyError::Cut));
    assert_eq!(Api::Gemini.read_partial_reply(begun.as_bytes()).reported.usage.unwrap().input, 50);
}

#[test]
fn a_prompt_that_gemini_blocks_is_ended_by_a_filter_and_not_tried_again() {
    let blocked = Api::Gemini.read_reply(br#"{"promptFeedback": {"blockReason": "SAFETY"}}"#);
    assert_eq!(blocked.unwrap().finish, Finish::Filter);
}

#[test]
fn only_the_endpoints_of_a_model_are_known() {
    let gemini = |path: &str| Endpoint::at(Api::Gemini, &format!("/v1beta/{path}"));
    let streamed = gemini("models/m-2.5:streamGenerateContent").unwrap();
    let request = streamed.read_request(b"{}").unwrap();
    assert_eq!((&*request.model, request.stream), ("m-2.5", true));
    assert_eq!(streamed.query(Some("key=dummy&alt=sse")), Some("alt=sse"));
    assert!(gemini("models/m:countTokens").unwrap().counts_tokens);
    for path in
        ["files", "models/m:predict", "models/../files:generateContent", "models/%2e:countTokens"]
    {
        assert_eq!(gemini(path), None, "{path}");
    }
    assert!(Endpoint::at(Api::Anthropic, "/v1/messages/count_tokens").unwrap().counts_tokens);
    assert_eq!(Endpoint::at(Api::Anthropic, "/v1/messages/batches"), None);
}

fn quota(id: &str) -> Value {
    let details = json!([
        {"@type": "google.rpc.QuotaFailure", "violations": [{"quotaId": id}]},
        {"@type": "google.rpc.RetryInfo", "retryDelay": "1.5s"},
    ]);
    json!({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": details}})
}

#[test]
fn the_wait_that_google_asks_for_is_read_from_the_body() {
    let delay = Failure::retry_delay(quota("any").to_string().as_bytes());
    assert_eq!(delay, Some(std::time::Duration::from_millis(1500)));
}

#[test]
fn refusals_that_look_alike_are_told_apart() {
    for (status, body, kind) in [
        (
            402,
            json!({"error": {"code": 402, "metadata": {"limit_source": "openrouter_in_flight_budget"}}}),
            FailureKind::RateLimit,
        ),
        (403, json!({"error": {"message": "Your input was flagged"}}), FailureKind::Rejected),
        (403, json!({"error": {"message": "Key limit exceeded"}}), FailureKind::NoCredit),
        (403, json!({"error": {"type": "permission_error"}}), FailureKind::BadKey),
        (400, json!([{"error": {"message": "Please pass a valid API key"}}]), FailureKind::BadKey),
        (
            400,
            json!({"error": {"message": "x/y is not a valid model ID"}}),
            FailureKind::UnknownModel,
        ),
        (400, json!({"error": {"code": "context_length_exceeded"}}), FailureKind::ContextFull),
        (403, json!({"error": {"status": "PERMISSION_DENIED"}}), FailureKind::BadKey),
        (429, quota("GenerateRequestsPerMinutePerProjectPerModel"), FailureKind::RateLimit),
        (429, quota("GenerateRequestsPerDayPerProjectPerModel"), FailureKind::NoCredit),
        (408, json!("Timed out"), FailureKind::Unavailable),
    ] {
        assert_eq!(Failure::read(status, body.to_string().as_bytes()).kind, kind, "{body}");
    }
}

/// Gemini has no count of tokens written to the cache: they are input.
fn as_counted_by(api: Api, reply: &Reply) -> Reply {
    let merged =
        |usage: Usage| Usage { input: usage.input + usage.cache_write, cache_write: 0, ..usage };
    let usage = if api == Api::Gemini { reply.usage.map(merged) } else { reply.usage };
    Reply { usage, ..reply.clone() }
}

fn any_reply() -> impl Strategy<Value = Reply> {
    let call = ("[a-z_]{1,8}", any::<String>()).prop_map(|(name, text)| ToolCall {
        id: format!("id_{name}"),
        name: ToolName::plain(name),
        kind: ToolKind::Function,
        arguments: json!({"text": text}),
    });
    (".*", prop::collection::vec(call, 0..4), any::<[u32; 4]>(), any::<bool>()).prop_map(
        |(text, calls, tokens, truncated)| {
            let [input, output, cache_read, cache_write] = tokens.map(u64::from);
            Reply {
                model: "m".into(),
                reasoning: text.trim().to_uppercase(),
                text,
                calls,
                finish: if truncated { Finish::Length } else { Finish::Complete },
                usage: Some(Usage { input, output, cache_read, cache_write }),
                ..Reply::default()
            }
        },
    )
}

/// JSON of any shape, with the keys and names that the readers look for.
fn any_json() -> impl Strategy<Value = Value> {
    let words = "type content choices message messages delta tool_calls function output input item response usage index text error \
        tools role name arguments content_block content_block_start message_stop response.completed tool_use function_call assistant \
        candidates contents parts functionCall functionResponse finishReason usageMetadata model";
    let word = prop::sample::select(words.split_whitespace().collect::<Vec<_>>());
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        word.clone().prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 60, 6, move |inner| {
        let object =
            prop::collection::vec((word.clone(), inner.clone()), 0..6).prop_map(Value::from_iter);
        prop_oneof![1 => prop::collection::vec(inner, 0..3).prop_map(Value::from), 3 => object]
    })
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_reply_reads_back_as_it_was_written(reply in any_reply(), stream in any::<bool>()) {
        for api in Api::ALL {
            let read = api.read_reply(api.write_reply(&reply, "1", stream).1.as_bytes()).unwrap();
            prop_assert_eq!(Reply { native: None, ..read }, as_counted_by(api, &reply));
        }
    }

    #[test]
    fn a_reply_cut_anywhere_is_an_error_or_has_lost_nothing(reply in any_reply(), stream in any::<bool>(), at in any::<prop::sample::Index>()) {
        for api in Api::ALL {
            let whole = api.write_reply(&reply, "1", stream).1.into_bytes();
            match api.read_reply(&whole[..at.index(whole.len())]) {
                Ok(read) => prop_assert_eq!(Reply { native: None, ..read }, as_counted_by(api, &reply)),
                Err(error) => prop_assert!(!matches!(error, ReplyError::Failed(_))),
            }
        }
    }

    #[test]
    fn a_request_reads_back_as_it_was_written(prompt in ".+", reply in any_reply()) {
        let reply = Reply { text: reply.text + ".", calls: reply.calls, ..Reply::default() };
        let results = reply.calls.iter().map(|call| Item::Result(ToolResult { call_id: call.id.clone(), text: prompt.clone(), ..Default::default() }));
        let items = [Item::User(prompt.clone()), Item::Reply(reply.clone())].into_iter().chain(results).collect();
        let request = Request { model: "m".into(), system: vec![prompt], items, ..Request::default() };
        for api in Api::ALL {
            let path = format!("{}/{}", Endpoint::root(api), Endpoint::of(api, &request).path());
            let read = Endpoint::at(api, &path).unwrap().read_request(&api.write_request(&request));
            prop_assert_eq!(&read.unwrap(), &request);
        }
    }

    #[test]
    fn json_of_any_shape_is_read_without_a_panic_and_an_error_is_never_a_reply(events in prop::collection::vec(any_json(), 1..5)) {
        let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        for api in Api::ALL {
            prop_assert!(api.read_request(events[0].to_string().as_bytes()).is_ok());
            for body in [&events[0].to_string(), &stream] {
                prop_assert!(api.read_reply(body.as_bytes()).is_err() || !events[0]["error"].is_object());
            }
        }
    }
}

#[test]
fn a_finish_reason_is_known_or_the_reply_needs_content() {
    let finish = |text: &str, reason: &str| {
        let body = json!({"choices": [{"message": {"content": text}, "finish_reason": reason}]});
        Api::OpenaiChat.read_reply(body.to_string().as_bytes()).ok().map(|reply| reply.finish)
    };
    for (text, reason, expected) in [
        ("", "stop", Some(Finish::Complete)),
        ("Hi", "MAX_TOKENS", Some(Finish::Length)),
        ("", "refusal", Some(Finish::Refusal)),
        ("", "content_filter", Some(Finish::Filter)),
        ("Hi", "something_new", Some(Finish::Unknown)),
        ("", "something_new", None),
        ("Hi", "network_error", None),
        ("Hi", "tool_calls", None),
    ] {
        assert_eq!(finish(text, reason), expected, "{text:?} {reason}");
    }
}

#[test]
fn a_full_context_is_known_in_each_providers_words() {
    for message in [
        "Input is too long for requested model.",
        "This model's maximum context length is 8192 tokens.",
        "The decoder prompt is longer than the maximum model length of 4096.",
        "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        "Range of input length should be [1, 30720]",
        "the request exceeds the available context size",
    ] {
        let body = json!({"error": {"message": message}}).to_string();
        assert_eq!(Failure::read(400, body.as_bytes()).kind, FailureKind::ContextFull, "{message}");
    }
}

#[test]
fn all_that_is_billed_is_counted_under_each_providers_names() {
    let of_chat = |more: Value| {
        let mut usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
        json_patch::merge(&mut usage, &more);
        let body = json!({"choices": [{"message": {"content": "Hi"}}], "usage": usage});
        let Usage { input, output, cache_read, cache_write } =
            Api::OpenaiChat.read_reply(body.to_string().as_bytes()).unwrap().usage.unwrap();
        [input, output, cache_read, cache_write]
    };
    for (more, expected) in [
        (json!({"total_tokens": 180}), [100, 80, 0, 0]),
        (
            json!({"total_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 7}}),
            [100, 10, 0, 0],
        ),
        (json!({"prompt_cache_hit_tokens": 60}), [40, 10, 60, 0]),
        (json!({"num_cached_tokens": 60}), [40, 10, 60, 0]),
        (json!({"prompt_tokens_details": {"cache_creation_input_tokens": 60}}), [40, 10, 0, 60]),
        (
            json!({"prompt_tokens_details": {"cache_creation_tokens": 60}, "cache_creation_input_tokens": 60}),
            [40, 10, 0, 60],
        ),
        (json!({"cache_read_input_tokens": 900, "total_tokens": 110}), [100, 10, 900, 0]),
    ] {
        assert_eq!(of_chat(more.clone()), expected, "{more}");
    }
    let iterations = json!([{"type": "compaction", "input_tokens": 500, "output_tokens": 50}, {"input_tokens": 9, "output_tokens": 2}]);
    let body = json!({"content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 9, "output_tokens": 2, "iterations": iterations}});
    assert_eq!(
        Api::Anthropic.read_reply(body.to_string().as_bytes()).unwrap().usage.unwrap().total(),
        561
    );
}

#[test]
fn a_chat_stream_that_bends_the_format_is_whole_and_can_be_sent_back() {
    let delta = |delta: Value| json!({"choices": [{"delta": delta, "finish_reason": null}]});
    let detail = |text: &str| json!([{"type": "reasoning.text", "index": 0, "text": text}]);
    let call = json!({"id": "a", "function": {"name": "send", "arguments": {"id": 4}}, "extra_content": {"google": {"thought_signature": "s"}}});
    let mut events = vec![
        delta(
            json!({"reasoning_content": "It ", "reasoning_details": detail("It "), "channel": "analysis"}),
        ),
        delta(json!({"reasoning_content": "fits.", "reasoning_details": detail("fits.")})),
        delta(json!({"tool_calls": [call]})),
    ];
    let uncounted: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    assert_eq!(
        Api::OpenaiChat.read_reply((uncounted + "data: [DONE]\n\n").as_bytes()),
        Err(ReplyError::Cut)
    );

    events.push(json!({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}}));
    let reply = read(Api::OpenaiChat, &events);
    assert_eq!((&*reply.reasoning, calls(&reply)), ("It fits.", json!([["send", {"id": 4}]])));
    let call = json!({"id": "a", "type": "function", "function": {"name": "send", "arguments": "{\"id\":4}"}, "extra_content": call["extra_content"]});
    let message = json!({"role": "assistant", "content": null, "reasoning_content": "It fits.", "reasoning_details": detail("It fits."), "tool_calls": [call]});
    assert_eq!(reply.native, Some(message));
}

#[test]
fn what_the_provider_ran_is_never_the_clients_call() {
    let function = |id: &str| json!({"id": id, "type": "function", "function": {"name": id, "arguments": "{}"}});
    let used = |kind: &str| json!({"type": kind, "id": kind, "name": kind, "input": {}});
    let output = json!([
        {"type": "tool_search_call", "execution": "server"},
        {"type": "shell_call", "call_id": "a"},
        {"type": "shell_call_output", "call_id": "a"},
        {"type": "mcp_call", "name": "send"},
        {"type": "apply_patch_call", "call_id": "b"},
    ]);
    for (api, body, expected) in [
        (Api::OpenaiResponses, json!({"status": "completed", "output": output}), "apply_patch"),
        (
            Api::OpenaiChat,
            json!({"choices": [{"message": {"tool_calls": [function("srvtoolu_1"), function("own")]}}]}),
            "own",
        ),
        (
            Api::Anthropic,
            json!({"content": (["server_tool_use", "mcp_tool_use", "tool_use"].map(used))}),
            "tool_use",
        ),
    ] {
        let reply = api.read_reply(body.to_string().as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(reply.client_calls().map(|call| call.name.flat())), [expected]);
    }
}

#[test]
fn openrouters_error_gives_the_upstream_cause() {
    for raw in [
        json!("Array has no items."),
        json!({"error": {"message": "Array has no items."}}).to_string().into(),
    ] {
        let body =
            json!({"error": {"message": "Provider returned error", "metadata": {"raw": raw}}});
        assert_eq!(
            Failure::read(400, body.to_string().as_bytes()).message,
            "Provider returned error: Array has no items."
        );
    }
}

#[test]
fn the_system_text_ends_in_a_cache_breakpoint_for_the_models_that_take_one() {
    for (model, is_marked) in [
        ("gpt-5.6", true),
        ("gpt-6-luna", true),
        ("gpt-5.5", false),
        ("gpt-35-turbo", false),
        ("gpt-oss-20b", false),
    ] {
        let request =
            Request { model: model.into(), system: vec!["Be brief.".into()], ..Request::default() };
        let body = Api::OpenaiResponses.write_request(&request);
        assert_eq!(
            String::from_utf8_lossy(body.as_ref()).contains("prompt_cache_breakpoint"),
            is_marked,
            "{model}"
        );
        assert_eq!(
            Api::OpenaiResponses.read_request(body.as_ref()).unwrap().system,
            request.system
        );
    }
}
