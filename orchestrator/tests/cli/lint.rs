//! `lint`'s flags and exit codes. The rules themselves are tested in the core.

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::mcp::serving;

#[test]
fn errors_and_too_many_warnings_fail_and_rules_can_be_chosen() {
    let project = Project::new();
    project.run("lint acme.json").ok().says("acme, 2 tools: 0 errors, 5 warnings, 4 info");
    project.run("lint acme.json --max-warn 5").ok();
    project.run("lint acme.json --max-warn 4").exits(1).says("5 warnings, and --max-warn is 4");
    assert_eq!(project.run("lint acme.json --quiet").ok().stdout, "");
    let findings =
        project.run("lint acme.json --rules no-hints,no-title --skip no-title --json").ok().json()
            ["findings"]
            .take();
    assert_eq!(
        findings
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| json!([finding["rule"], finding["severity"], finding["tool"]]))
            .collect::<Value>(),
        json!([["no-hints", "warning", "invoice_send"], ["no-hints", "warning", "invoice_list"]])
    );
    project.run("lint acme.json --rules no-hint").exits(2).says("did you mean `no-hints`?");
    project.run("lint -- false").refuses(2, "could not be read");
}

#[test]
fn a_live_server_with_tools_that_no_client_would_take_is_linted() {
    let server =
        serving(json!([{"name": "a\u{1b}[2J"}, {"name": "a\u{1b}[2J", "inputSchema": []}, 7]));
    let linted = Project::new().run(&format!("lint {} --quiet", server.url)).exits(1);
    assert!(!linted.stdout.contains('\u{1b}') && !linted.stdout.contains("warning"));
    linted
        .says("duplicate-name")
        .says("invalid-schema")
        .says("no-description")
        .says("Tool number 3 has no name");
}

#[test]
fn every_rule_gives_its_severity_and_source() {
    let project = Project::new();
    project
        .run("lint --list-rules")
        .ok()
        .says("no-hints (warning)")
        .says("Observed in Grok Build 1.0.41");
    project.run("lint --why generic-name").ok().says("read on 2026-12-25: https://");
    let rules = project.run("lint --list-rules --json").ok().json();
    let docs = include_str!("../../../docs/discovery.md");
    for rule in rules["rules"].as_array().unwrap() {
        assert!(
            rule["source"]["address"].is_string() || rule["source"]["harnesses"].is_string(),
            "{rule}"
        );
        assert!(docs.contains(&format!("`{}`", rule["rule"].as_str().unwrap())), "{rule}");
    }
}
