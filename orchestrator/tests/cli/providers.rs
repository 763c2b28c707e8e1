//! Reaching providers as the manual says, and `builtin` as a client of each API.

use pickrate_core::wire::model::Api;
use pickrate_core::wire::{Reply, ToolCall, ToolKind, ToolName};
use regex::Regex;
use serde_json::{Value, json};

use crate::manual::blocks;
use crate::support::{Answer, Mock, Project, Seen, prompts, say};

const KEY: &str = "canary-41c07e2b8d";

fn header(seen: &Seen, name: &str) -> Option<String> {
    Some(seen.headers.get(name)?.to_str().unwrap().to_owned())
}

fn calling(name: &str, arguments: Value) -> Reply {
    let call = ToolCall {
        id: "c1".into(),
        name: ToolName::plain(name),
        kind: ToolKind::Function,
        arguments,
    };
    Reply { calls: vec![call], ..Reply::default() }
}

fn stream(events: &[Value]) -> Answer {
    let events: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Answer::Status(200, Vec::new(), events + "data: [DONE]\n\n")
}

#[test(Time)]
fn each_recipe_in_the_manual_reaches_its_path_with_its_key_in_one_header() {
    let expected = [
        ("/anthropic/v1/messages", "x-api-key"),
        ("/openai/v1/responses", "authorization"),
        ("/openai/v1/responses", "api-key"),
        ("/anthropic/v1/messages", "x-api-key"),
        ("/v1/chat/completions", "authorization"),
        ("/v1/chat/completions", "authorization"),
        ("/v1/chat/completions", "authorization"),
        ("/v1/chat/completions", "authorization"),
    ];
    let recipes = blocks("docs/providers.md", "yaml").split_off(1);
    let origin = Regex::new(r#"https?://[^/"]+"#).unwrap();
    assert_eq!(recipes.len(), expected.len());
    for (recipe, (path, carrier)) in recipes.iter().zip(expected) {
        let mock = Mock::new(|seen| seen.uses_acme_if(true));
        let name = recipe.lines().nth(1).unwrap().trim().split(':').next().unwrap().to_uppercase();
        let project = Project::new().env(&format!("PICKRATE_{name}_API_KEY"), KEY);
        let recipe = origin.replace(recipe, &mock.url);
        project.write(
            "suite.yaml",
            format!("server: acme.json\nrepeats: 1\n{recipe}{}", prompts([1, 0, 0])),
        );
        assert_eq!(project.quick("run").ok().count(json!({"metric": "used"})), (1, 1), "{recipe}");
        for seen in mock.seen() {
            let keyed =
                seen.headers.iter().filter(|(_, value)| value.to_str().unwrap().ends_with(KEY));
            assert_eq!(
                (&*seen.uri, Vec::from_iter(keyed.map(|(name, _)| name.as_str()))),
                (path, vec![carrier])
            );
        }
    }
}

#[test]
fn the_built_in_providers_in_the_manual_have_prices_and_no_known_trouble() {
    let project = Project::new();
    let agents = &blocks("docs/providers.md", "yaml")[0];
    project.write("suite.yaml", format!("server: acme.json\n{agents}{}", prompts([5, 5, 5])));
    let estimate = project.run("run --dry-run --budget 5 --json").ok();
    let range = &estimate.json()["cost_range_usd"];
    assert!(0.0 < range[0].as_f64().unwrap() && range[0].as_f64() < range[1].as_f64(), "{range}");
    assert!(!estimate.stderr.contains("Agent"), "{}", estimate.stderr);
}

#[test]
fn a_pairing_that_is_known_to_miss_is_warned_of_before_any_run() {
    for (agent, warning) in [
        ("harness: codex@0.169.0, model: openrouter/openai/gpt-5.5", "will probably score 0%"),
        (
            "harness: builtin, model: openai/gpt-5.6-luna, api: openai-chat",
            "refuses tools on Chat Completions",
        ),
        (
            "harness: claude-code@2.1.358, model: openrouter/qwen/qwen3-coder",
            "Set `discovery: eager`",
        ),
    ] {
        let project = Project::new();
        project.write(
            "suite.yaml",
            format!("server: acme.json\nagents: [{{{agent}}}]\n{}", prompts([1, 0, 0])),
        );
        project.run("run --dry-run").ok().says(warning);
    }
}

#[test]
fn builtin_prefers_responses_and_an_agent_may_pick_another_api() {
    let mock = Mock::new(|_| say("No."));
    let agents = "[{name: a, harness: builtin, model: local/a}, {name: b, harness: builtin, model: local/b, api: gemini}]";
    let project = Project::with_agents(&mock, agents, &prompts([0, 0, 1]));
    project.quick("run").ok();
    let api_of =
        |model: &str| mock.seen().into_iter().find(|seen| seen.request.model == model).unwrap().api;
    assert_eq!([api_of("a"), api_of("b")], [Api::OpenaiResponses, Api::Gemini]);
    project.edit("suite.yaml", "local/b", "chat/b");
    project
        .quick("run")
        .refuses(2, "builtin cannot use gemini with chat/b; they have in common openai-chat");
}

#[test]
fn headers_and_a_key_from_a_file_go_with_every_request_and_a_header_cannot_hold_the_key() {
    let mock = Mock::new(|_| say("0.9"));
    let provider = format!(
        "  team: {{api: openai-chat, base_url: '{}/llm', exact: true, headers: {{X-Team: 7}}}}\n",
        mock.url
    );
    let rest = format!(
        "{provider}judge: team/j\nmetrics: {{m: {{judge: 'Well?'}}}}\n{}",
        prompts([1, 0, 0])
    );
    let project = Project::with_agents(&mock, "[{harness: builtin, model: team/m}]", &rest);
    project.write(
        "keys.env",
        format!(
            "\u{feff}# for evals\r\n\r\nexport PICKRATE_TEAM_API_KEY=\"{KEY}\"\r\nPICKRATE_DB=other.db\r\n"
        ),
    );
    project.quick("run --env-file keys.env").ok();
    assert!(project.path("other.db").exists() && !mock.questions().is_empty());
    for seen in mock.seen() {
        let sent = (&*seen.uri, header(&seen, "x-team"), header(&seen, "authorization"));
        assert_eq!(
            sent,
            ("/llm/chat/completions", Some("7".into()), Some(format!("Bearer {KEY}")))
        );
    }

    project.write("keys.env", format!("A=1\nPICKRATE_TEAM_API_KEY {KEY}\n"));
    let bad_line =
        project.quick("run --env-file keys.env").refuses(2, "keys.env:2: this is not NAME=value");
    project.edit("suite.yaml", "X-Team: 7", &format!("Authorization: {KEY}"));
    let bad_header =
        project.quick("run").refuses(2, "the header `Authorization` is pickrate's to set");
    assert!(!bad_line.stderr.contains(KEY) && !bad_header.stderr.contains(KEY));
}

#[test]
fn a_strict_provider_takes_every_tool_and_a_call_is_scored_under_the_real_name() {
    let long = |end: &str| format!("list_every_open_pull_request_of_the_current_repository_{end}");
    let names = [long("a"), long("b"), "files.read".into(), "files_read".into()];
    let schema = json!({"type": "object", "anyOf": [{"properties": {"ids": {"type": "array"}}}]});
    let mock = Mock::new(|seen| {
        let tools = &seen.request.tools;
        let legal = Regex::new(r"^[A-Za-z0-9_-]{1,64}$").unwrap();
        let distinct =
            std::collections::HashSet::<_>::from_iter(tools.iter().map(|tool| tool.name.flat()));
        let accepted =
            json!({"type": "object", "properties": {"ids": {"type": "array", "items": {}}}});
        if distinct.len() < 4
            || !distinct.iter().all(|name| legal.is_match(name))
            || tools[0].schema != accepted
        {
            return Answer::error(400, "invalid_request_error", "A tool is not allowed.");
        }
        let asked = tools.iter().find(|tool| tool.description == seen.prompt()).unwrap();
        if seen.turn() == 0 {
            Answer::Reply(calling(&asked.name.flat(), json!({})).into())
        } else {
            say("Done.")
        }
    });
    let direct = Vec::from_iter(names.iter().map(|name| json!({"text": name, "tool": name})));
    let project = Project::on(&mock, &format!("prompts: {}", json!({"direct": direct})));
    let tools =
        names.iter().map(|name| json!({"name": name, "description": name, "inputSchema": schema}));
    project.write("acme.json", Value::from_iter(tools).to_string());
    let job = project.quick("run").ok();
    assert_eq!(
        (job.count(json!({"metric": "correct"})), &job.json()["warnings"]),
        ((4, 4), &json!([]))
    );
}

#[test]
fn on_anthropics_api_a_search_keeps_the_cache_and_the_thinking_valid() {
    let thought = json!({"type": "thinking", "thinking": "I should search.", "signature": "sig-1"});
    let mock = Mock::new(move |seen| {
        let search = json!({"type": "tool_use", "id": "c1", "name": "search_tools", "input": {"query": "email"}});
        let content = json!({"content": [thought, search], "stop_reason": "tool_use"});
        if seen.turn() == 0 { Answer::json(200, content) } else { say("Done.") }
    });
    let agents = "[{harness: builtin, model: messages/m, discovery: search}]";
    let project = Project::with_agents(&mock, agents, &prompts([0, 1, 0]));
    assert_eq!(project.quick("run").ok().json()["funnels"][0]["surfaced"], 1);
    let [first, second] = [0, 1].map(|turn| mock.seen()[turn].rpc());
    assert_eq!((&first["system"], &first["tools"][0]), (&second["system"], &second["tools"][0]));
    assert_eq!(first["system"][0]["cache_control"]["type"], "ephemeral");
    assert_eq!(
        (&second["tools"][1]["defer_loading"], &second["messages"][1]["content"][0]["signature"]),
        (&json!(true), &json!("sig-1"))
    );
    let result = &second["messages"][2]["content"][0];
    assert_eq!(
        result["content"],
        json!([{"type": "tool_reference", "tool_name": "mcp__acme__invoice_send"}])
    );
    assert_eq!(result["cache_control"]["type"], "ephemeral");
}

#[test]
fn a_search_that_the_provider_ran_is_no_call_of_the_harness() {
    let search = json!({"type": "tool_search_call", "execution": "server", "call_id": null, "arguments": {"paths": []}});
    let answer = json!({"type": "message", "content": [{"type": "output_text", "text": "There is no such tool."}]});
    let mock = Mock::new(move |_| {
        stream(&[json!({"type": "response.completed", "response": {"output": [search, answer]}})])
    });
    let project = Project::with_agents(
        &mock,
        "[{harness: builtin, model: responses/m}]",
        &format!("repeats: 20\n{}", prompts([1, 0, 0])),
    );
    project.quick("run -j 1").ok().says("The provider ran the tool search itself");
    assert_eq!(
        (mock.seen().len(), &project.show("d0")["score"]["trail"]["searched"]),
        (20, &json!(false))
    );
}

#[test]
fn a_policy_block_within_a_stream_is_not_taken_for_an_outage() {
    let failed = json!({"status": "failed", "error": {"code": "cyber_policy", "message": "This was flagged."}});
    let mock =
        Mock::new(move |_| stream(&[json!({"type": "response.failed", "response": failed})]));
    let project = Project::with_agents(
        &mock,
        "[{harness: builtin, model: responses/m}]",
        &prompts([1, 0, 0]),
    );
    project.quick("run").exits(3).says("This was flagged");
    assert_eq!(mock.seen().len(), 3, "one request in each attempt");
}
