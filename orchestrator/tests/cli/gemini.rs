//! A provider that speaks the Gemini API: keys, tokens, faults and judging.

use std::time::Duration;

use serde_json::json;

use crate::support::{Answer, Mock, Project, prompts, say};

const KEY: &str = "test-key-0123456789";

fn project(mock: &Mock, rest: &str) -> Project {
    let agents = "[{harness: builtin, model: generate/m, settings: {stream: true}}]";
    Project::with_agents(mock, agents, &format!("{rest}{}", prompts([1, 0, 0])))
        .env("PICKRATE_GENERATE_API_KEY", KEY)
}

fn quota(id: &str, delay: &str) -> Answer {
    let details = json!([{"@type": "google.rpc.QuotaFailure", "violations": [{"quotaId": id}]}, {"retryDelay": delay}]);
    Answer::json(
        429,
        json!({"error": {"code": 429, "message": "Over the quota.", "details": details}}),
    )
}

#[test]
fn the_key_goes_in_googles_header_and_thoughts_are_paid_for() {
    let mock = Mock::new(|_| {
        let counts = json!({"promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 10, "thoughtsTokenCount": 90});
        let candidate = json!({"content": {"parts": [{"text": "Hello."}]}, "finishReason": "STOP"});
        Answer::Bytes(
            format!(
                "data: {}\r\n\r\n",
                json!({"candidates": [candidate], "usageMetadata": counts})
            )
            .into(),
        )
    });
    let prices = "prices: {generate/m: {input: 1000, output: 10000, cache_read: 500}}\n";
    let job = project(&mock, prices).quick("run --allow-host").ok().json();
    assert!((job["job"]["cost_usd"].as_f64().unwrap() - 1.8).abs() < 1e-9, "{}", job["job"]);
    let seen = &mock.seen()[0];
    assert_eq!(seen.uri, "/v1beta/models/m:streamGenerateContent?alt=sse");
    assert_eq!(
        (seen.headers["x-goog-api-key"].to_str().unwrap(), seen.headers.get("authorization")),
        (KEY, None)
    );
}

#[test]
fn a_rate_limit_is_waited_out_for_as_long_as_its_body_says_and_a_cut_stream_is_retried() {
    let mock = Mock::new(|seen| match seen.number {
        0 => quota("RequestsPerMinute", "0.4s"),
        1 => Answer::Cut,
        _ => seen.uses_acme_if(true),
    });
    assert_eq!(project(&mock, "").quick("run --allow-host").ok().count(json!({})), (1, 1));
    let seen = mock.seen();
    assert!(seen[1].at - seen[0].at >= Duration::from_millis(400));
    assert_eq!(seen.len(), 4);
}

#[test(Time)]
fn a_days_quota_or_a_bad_key_stops_the_job_at_once() {
    let bad_key = || {
        Answer::json(
            400,
            json!({"error": {"message": "No.", "details": [{"reason": "API_KEY_INVALID"}]}}),
        )
    };
    let answers: [(fn() -> Answer, _); 2] =
        [(|| quota("RequestsPerDay", "9s"), "is used up"), (bad_key, "PICKRATE_GENERATE_API_KEY")];
    for (answer, remedy) in answers {
        let mock = Mock::new(move |_| answer());
        project(&mock, "").quick("run --allow-host").exits(3).says(remedy);
        assert_eq!(mock.seen().len(), 1);
    }
}

#[test]
fn a_judge_is_asked_for_json_of_a_schema() {
    let mock = Mock::new(|seen| {
        say(if seen.question().is_some() { r#"{"probability": 0.9}"# } else { "Hello." })
    });
    let rest = "judge: {model: generate/j}\nmetrics: {greets: {judge: Does it greet?}}\n";
    assert_eq!(project(&mock, rest).quick("run --allow-host").ok().count(json!({})), (1, 1));
    let asked = &mock.questions()[0];
    assert_eq!(
        (&*asked.uri, asked.mentions("responseJsonSchema")),
        ("/v1beta/models/j:generateContent", true)
    );
}
