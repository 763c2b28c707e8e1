//! The stub, to clients of every version of the protocol.
#![cfg(test)]

use futures_util::FutureExt;
use pickrate_core::server::catalog::{Catalog, Server};
use pickrate_stubs::mcp::{Answer, Event, Stub};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn tools() -> Value {
    let total = json!({"type": "object", "required": ["sum", "parts"], "properties": {
        "sum": {"type": "integer", "minimum": 5},
        "parts": {"type": "array", "items": {"$ref": "#/$defs/part"}},
    }, "$defs": {"part": {"enum": ["tax"]}}});
    json!([
        {"name": "z.send", "x-vendor": {"b": 1, "a": 2}, "description": "  Two\nlines. ", "inputSchema": {"type": "object"}, "_meta": {"k": true}},
        {"name": "total", "inputSchema": {"type": "object"}, "outputSchema": total},
    ])
}

fn answer(message: &[u8]) -> Answer {
    let catalog =
        Catalog::parse(&json!({"instructions": "Pay.", "tools": tools()}).to_string()).unwrap();
    let server = Server { name: "acme".into(), catalog };
    Stub { server: &server, seed: 1, responder: None }.answer(message).now_or_never().unwrap()
}

fn ask(method: &str, params: Value) -> Value {
    let body = answer(
        json!({"jsonrpc": "2.0", "id": "x", "method": method, "params": params})
            .to_string()
            .as_bytes(),
    )
    .body
    .unwrap();
    assert_eq!(body["id"], "x");
    body
}

#[test]
fn the_handshake_agrees_on_the_clients_version_or_offers_the_latest_that_has_one() {
    for (asked, agreed) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("2031-01-01", "2025-11-25"),
    ] {
        let result = ask("initialize", json!({"protocolVersion": asked}))["result"].take();
        assert_eq!(
            json!([
                result["protocolVersion"],
                result["instructions"],
                result["serverInfo"]["name"]
            ]),
            json!([agreed, "Pay.", "acme"])
        );
    }
    assert_eq!(
        answer(br#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#),
        Answer::default()
    );
}

#[test]
fn a_client_of_2026_needs_no_handshake() {
    let params =
        |version: &str| json!({"_meta": {"io.modelcontextprotocol/protocolVersion": version}});
    let found = ask("server/discover", params("2026-07-28"))["result"].take();
    assert_eq!(
        json!([found["supportedVersions"][0], found["instructions"]]),
        json!(["2026-07-28", "Pay."])
    );
    let listed = ask("tools/list", params("2026-07-28"))["result"].take();
    assert_eq!(
        json!([listed["resultType"], listed["ttlMs"], listed["cacheScope"]]),
        json!(["complete", 0, "private"])
    );
    assert_eq!(ask("tools/list", params("2031-01-01"))["error"]["data"]["requested"], "2031-01-01");
}

#[test]
fn tools_are_served_exactly_as_written() {
    assert_eq!(
        ask("tools/list", json!({}))["result"].to_string(),
        json!({"tools": tools()}).to_string()
    );
}

#[test]
fn a_call_gets_structured_content_that_fits_its_output_schema() {
    assert_eq!(
        ask("tools/call", json!({"name": "total"}))["result"]["structuredContent"],
        json!({"sum": 5, "parts": ["tax"]})
    );
    assert!(
        ask("tools/call", json!({"name": "z.send"}))["result"].get("structuredContent").is_none()
    );
}

#[test]
fn a_batch_is_answered_and_a_call_to_an_unknown_tool_is_recorded_as_failed() {
    let answer = answer(br#"[{"id": 1, "method": "tools/call", "params": {"name": "nope"}}, {"method": "x"}, {"id": 2, "method": "x"}]"#);
    let body = answer.body.unwrap();
    assert_eq!(
        json!([body[0]["error"]["code"], body[1]["error"]["code"], body[2]]),
        json!([-32602, -32601, null])
    );
    assert!(matches!(&answer.events[..], [Event::Called { failed: true, .. }]));
}

#[test]
fn a_batch_that_is_too_long_is_refused_and_not_cut() {
    let batch = |messages| json!(vec![json!({"id": 1, "method": "ping"}); messages]).to_string();
    assert_eq!(answer(batch(100).as_bytes()).body.unwrap().as_array().unwrap().len(), 100);
    let refusal = answer(batch(101).as_bytes()).body.unwrap();
    assert_eq!(refusal["error"]["message"], "a batch has at most 100 messages");
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Silence costs a harness seconds, or the server.
    #[test]
    fn every_request_gets_a_result_or_an_error(
        method in "tools/(call|list)|initialize|server/discover|.*",
        params in prop::sample::select(vec![json!(null), json!([]), json!("x"), json!({"name": 3}), json!({"name": "total", "arguments": 1, "_meta": []})]),
        noise in any::<Vec<u8>>(),
    ) {
        let body = ask(&method, params);
        prop_assert!(body["result"].is_object() != body["error"].is_object());
        prop_assert!(answer(&noise).events.is_empty());
    }
}
