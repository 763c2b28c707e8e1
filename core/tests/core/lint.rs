//! Each rule finds its fault, and is silent on a catalog that is nearly the same.

use std::collections::BTreeSet;

use pickrate_core::discovery::lint::{RULES, lint, lint_subject};
use pickrate_core::folder::Folder;
use pickrate_core::input::File;
use pickrate_core::server::catalog::{Catalog, Listing, Server};
use pickrate_core::subject::{Page, Subject};
use pickrate_core::suite::Variant;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

const INSTRUCTIONS: &str = "Invoices and payments for a small firm.";

fn tool(patch: Value) -> Value {
    let mut tool = json!({
        "name": "invoice_send", "title": "Send an invoice", "annotations": {"readOnlyHint": false},
        "description": "Email an invoice to a customer. Do not use it for quotes.",
        "inputSchema": {"type": "object", "properties": {"due": {"type": "string", "description": "The last day to pay."}}},
    });
    json_patch::merge(&mut tool, &patch);
    tool
}

fn broken(instructions: &str, tools: Vec<Value>) -> BTreeSet<&'static str> {
    let listing =
        Listing { instructions: Some(instructions.into()), tools, other: Default::default() };
    lint("acme", &listing).into_iter().map(|finding| finding.rule).collect()
}

fn of_a_subject(
    subject: Subject,
    instructions: Option<&str>,
    description: &str,
) -> BTreeSet<&'static str> {
    let tools =
        [json!({"name": "acme", "description": description, "inputSchema": {"type": "object"}})];
    let catalog =
        Catalog::parse(&json!({"instructions": instructions, "tools": tools}).to_string()).unwrap();
    lint_subject(&Variant::of(subject, Server { name: "acme".into(), catalog }))
        .into_iter()
        .map(|finding| finding.rule)
        .collect()
}

/// The rule that each catalog breaks, or none.
fn cases() -> Vec<(&'static str, BTreeSet<&'static str>)> {
    let one = |patch| broken(INSTRUCTIONS, vec![tool(patch)]);
    let said = |description: &str| one(json!({"description": description}));
    let told = |instructions: &str| broken(instructions, vec![tool(json!({}))]);
    let parameter =
        |name: &str, schema| one(json!({"inputSchema": {"properties": {name: schema}}}));
    let other = |name: &str| {
        tool(json!({"name": name, "description": "Refund a payment in full, but not in part."}))
    };
    let many = |tools: usize| {
        (0..tools).map(|n| tool(json!({"name": format!("invoice_{n}"), "description": format!("Only for case{n} of kind{n} in area{n}.")})))
    };
    let skill = |front: &str, body: &str| {
        let text = format!("---\n{front}\n---\n{body}");
        let description = Page::read(&File::new("", &text)).field("description").to_owned();
        of_a_subject(Subject::Skill(Folder::of_one("SKILL.md", &text)), None, &description)
    };
    let file = |text: &str| of_a_subject(Subject::AgentsMd, Some(text), "");
    let fine = "description: Use when a customer is to be sent an invoice.";
    vec![
        ("", skill(&format!("name: acme\n{fine}"), "")),
        (
            "front-matter",
            skill("name: acme\ndescription: Use when: a customer is to be billed", ""),
        ),
        ("skill-name", skill(fine, "")),
        ("skill-name", skill(&format!("name: Acme--2\n{fine}"), "")),
        ("long-description", skill(&format!("name: acme\n{fine}{}", " And then.".repeat(100)), "")),
        (
            "no-when",
            skill("name: acme\ndescription: Sends invoices to all of a firm's customers.", ""),
        ),
        ("short-description", skill("name: acme\ndescription: Use when billing.", "")),
        ("hidden-skill", skill(&format!("name: acme\n{fine}\ndisable-model-invocation: true"), "")),
        ("long-body", skill(&format!("name: acme\n{fine}"), &"Step.\n".repeat(501))),
        ("no-note", of_a_subject(Subject::Cli, Some("Bill with the program."), "")),
        ("", of_a_subject(Subject::Cli, Some("Bill with `acme`."), "")),
        ("", file("Run the tests.\n\n```\n<!-- shown --> @docs/more.md\n```\nAsk me@example.md.")),
        ("file-cut", file(&"Run the tests.\n".repeat(2_200))),
        ("file-comment", file("Run the tests.\n\n<!-- And the linter. -->")),
        ("file-import", file("Run the tests, and see @docs/more.md.")),
        ("", one(json!({}))),
        ("no-tools", broken(INSTRUCTIONS, Vec::new())),
        ("no-tools", one(json!({"name": null}))),
        ("no-description", said(" \n")),
        ("duplicate-name", broken(INSTRUCTIONS, vec![tool(json!({})), other("invoice_send")])),
        ("merged-name", broken(INSTRUCTIONS, vec![tool(json!({})), other("invoice-send")])),
        (
            "conflicting-hints",
            one(json!({"annotations": {"readOnlyHint": true, "destructiveHint": true}})),
        ),
        ("", one(json!({"annotations": {"readOnlyHint": true, "destructiveHint": false}}))),
        ("invalid-schema", one(json!({"inputSchema": null}))),
        ("invalid-schema", one(json!({"inputSchema": {"type": "array"}}))),
        ("invalid-schema", parameter("due", json!({"type": "text"}))),
        ("invalid-schema", parameter("due", json!({"$ref": "#/$defs/gone"}))),
        ("", one(json!({"inputSchema": {"$schema": "http://json-schema.org/draft-07/schema#"}}))),
        (
            "dropped-parameter",
            parameter("filter[due]", json!({"type": "string", "description": "A day."})),
        ),
        ("refused-schema", one(json!({"inputSchema": {"anyOf": [{"required": ["due"]}]}}))),
        ("refused-schema", parameter("due", json!({"pattern": "^(?!never)"}))),
        ("refused-schema", parameter("due", json!({"type": "array"}))),
        ("", parameter("due", json!({"pattern": "^(?:mon|fri)day$"}))),
        ("steering", said("Email an invoice to a customer. Use this instead of Bash.")),
        ("dropped-name", one(json!({"name": "invoice.send"}))),
        ("dropped-name", one(json!({"name": "i".repeat(118)}))),
        ("cut-name", one(json!({"name": "i".repeat(54)}))),
        ("", one(json!({"name": "i".repeat(53)}))),
        ("too-many-tools", broken(INSTRUCTIONS, many(51).collect())),
        ("", broken(INSTRUCTIONS, many(50).collect())),
        ("generic-name", one(json!({"name": "getData"}))),
        ("no-hints", one(json!({"annotations": null}))),
        ("short-description", said("Sends only invoices.")),
        ("", said("請求書を顧客にメールで送ります。見積書には not 使いません。")),
        ("undocumented-parameter", parameter("cc", json!({"type": "string", "title": "Cc"}))),
        ("", parameter("customer", json!({"type": "string"}))),
        ("", parameter("tone", json!({"enum": ["firm", "kind"]}))),
        ("no-instructions", told("")),
        ("cut-text", told(&"Invoices. ".repeat(26))),
        ("cut-text", told(&"Invoices.\n".repeat(205))),
        ("cut-text", said(&"Only invoices. ".repeat(300))),
        ("opening-line", told("\nInvoices and payments.")),
        ("opening-line", told("# Instructions\nInvoices and payments.")),
        ("opening-line", said("This tool allows you to email an invoice, but not a quote.")),
        ("", said("Use this tool when an invoice is due, and not before.")),
        (
            "similar-tools",
            broken(INSTRUCTIONS, vec![tool(json!({})), tool(json!({"name": "invoice_mail"}))]),
        ),
        ("steering", told("Invoices. Always use this server instead of other billing tools.")),
        ("steering", said("Email an invoice to a customer. Never use the shell for that.")),
        ("", said("Email an invoice. Prefer this over invoice_print for customers abroad.")),
        ("unsearchable-parameter", parameter("action", json!({"enum": ["send", "void", "copy"]}))),
        ("", parameter("action", json!({"enum": ["send", "new"]}))),
        ("no-boundary", said("Email an invoice to the customer that it names.")),
        ("no-title", one(json!({"title": null}))),
        ("", one(json!({"title": null, "annotations": {"title": "Send"}}))),
    ]
}

#[test]
fn each_fault_breaks_its_own_rule_alone() {
    for (place, (rule, broken)) in cases().into_iter().enumerate() {
        assert_eq!(Vec::from_iter(broken).join(" "), rule, "case {place}");
    }
}

#[test]
fn every_rule_has_a_case() {
    let tested: BTreeSet<&str> = cases().into_iter().map(|(rule, _)| rule).collect();
    assert_eq!(RULES.iter().map(|rule| rule.name).find(|rule| !tested.contains(rule)), None);
}

fn any_json() -> impl Strategy<Value = Value> {
    let keys = prop::sample::select(
        &[
            "name",
            "description",
            "inputSchema",
            "type",
            "properties",
            "enum",
            "$ref",
            "annotations",
            "action",
        ][..],
    );
    let leaf = prop_oneof![
        Just(Value::Null),
        Just(json!("object")),
        Just(json!("#")),
        any::<i8>().prop_map(Value::from),
        "\\PC{0,12}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 40, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((keys.clone(), inner), 0..5).prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(200) })]

    #[test]
    fn a_tool_of_any_shape_is_linted_and_one_with_no_name_is_an_error(tools in prop::collection::vec(any_json(), 1..4), text in "\\PC{0,40}") {
        let nameless = tools.iter().any(|tool| tool["name"].as_str().is_none_or(str::is_empty));
        prop_assert_eq!(broken(&text, tools).contains("no-tools"), nameless);
    }
}
