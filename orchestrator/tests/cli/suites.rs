//! The billing and binary-analysis suites: they run, and what they expect is true of their data.

use std::collections::BTreeSet;
use std::fs;

use pickrate_core::wire::Item;
use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::{Mock, Project, call, say};

const BILLING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../suites/billing");
const BINARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../suites/binary-analysis");
const SIMULATED: &str = "--harness builtin --model sim --repeats 1";

/// For each billing job: its `id`, a `cue` that only its prompt holds, and the calls of a `competent` and a `sloppy` agent.
fn jobs() -> Vec<Value> {
    serde_json::from_str(include_str!("../data/billing-jobs.json")).unwrap()
}

/// Works a job's answer out from its results alone, so the suite's figures are checked against its records.
fn answer(job: &str, results: &[Value]) -> String {
    let items = results.iter().filter_map(|result| result["items"].as_array()).flatten();
    let invoices = items.clone().filter(|item| item["balance_cents"].is_u64());
    let balance = |item: &Value| item["balance_cents"].as_u64().unwrap();
    let dollars = |cents: u64| format!("${}.{:02}", cents / 100, cents % 100);
    let owing = |item: &Value| format!("{} has {} left.", item["id"], dollars(balance(item)));
    match job {
        "owed-in-all" => dollars(invoices.map(balance).sum()),
        "failed-in-may" => dollars(items.filter_map(|item| item["amount_cents"].as_u64()).sum()),
        "export" => results.last().unwrap()["url"].to_string(),
        "oldest-unpaid" => owing(invoices.min_by_key(|item| item["issued_on"].as_str()).unwrap()),
        "count-overdue" => invoices.count().to_string(),
        "count-no-po" => invoices.filter(|item| item["po_number"].is_null()).count().to_string(),
        "largest-balance" => owing(invoices.max_by_key(|item| balance(item)).unwrap()),
        _ => "Done.".to_owned(),
    }
}

/// The rows of the billing jobs, done by an agent that makes this `kind` of calls, one a turn.
fn scripted(kind: &'static str, variants: &str) -> Vec<Value> {
    let jobs = jobs();
    let mock = Mock::new(move |seen| {
        let is_asked = |job: &&Value| seen.prompt().contains(job["cue"].as_str().unwrap());
        let job = jobs.iter().find(is_asked).unwrap();
        let Some(step) = job[kind].get(seen.turn()) else {
            let result = |item: &Item| match item {
                Item::Result(result) => serde_json::from_str::<Value>(&result.text).ok(),
                _ => None,
            };
            let results: Vec<Value> = seen.request.items.iter().filter_map(result).collect();
            return say(&answer(job["id"].as_str().unwrap(), &results));
        };
        let next = [match call(seen.api, "centwick", step[0].as_str().unwrap()) {
            Move::Call { tool, .. } => Move::Call { tool, arguments: step[1].clone() },
            other => other,
        }];
        seen.play(&vec![&next[..]; seen.turn() + 1])
    });
    let project = Project::new();
    let read = |name: &str| fs::read_to_string(format!("{BILLING}/{name}")).unwrap();
    for name in ["centwick.json", "replies.yaml"] {
        project.write(name, read(name));
    }
    project.write("suite.yaml", format!("{}{}", read("suite.yaml"), mock.providers()));
    project.edit("suite.yaml", "  emailed:", "  failed: {called: ['*'], failed: true}\n  emailed:");
    let flags = "--harness builtin --model local/m --repeats 1";
    project
        .quick(&format!("run {flags} --filter class:direct --filter class:indirect {variants}"))
        .ok();
    project.rows()
}

fn distinct(rows: &[Value], key: &str) -> usize {
    rows.iter().map(|row| row[key].as_str().unwrap()).collect::<BTreeSet<_>>().len()
}

#[track_caller]
fn assert_finished(rows: &[Value], prompts: usize, variants: usize) {
    assert_eq!(
        (rows.len(), distinct(rows, "prompt_id"), distinct(rows, "variant")),
        (prompts * variants, prompts, variants)
    );
    for row in rows {
        assert_eq!(row["ending"], "finished", "{row}");
    }
}

#[test(Time)]
fn billing_runs_on_the_simulated_model() {
    let catalog: Value =
        serde_json::from_str(include_str!("../../../suites/billing/centwick.json")).unwrap();
    assert_eq!(catalog["tools"].as_array().unwrap().len(), 99);
    let project = Project::new();
    project
        .quick(&format!("run {BILLING} {SIMULATED} --filter class:direct --filter class:negative"))
        .ok();
    let rows = project.rows();
    assert_finished(&rows, 12, 6);
    assert!(rows.iter().any(|row| row["metrics"]["used"] == "yes"));
}

#[test(Time)]
fn a_competent_agent_finishes_every_billing_job() {
    // The script has the control's names and cursors, so it fits the variants that keep both.
    let rows = scripted("competent", "--variant control --variant hints --variant lean-results");
    assert_finished(&rows, jobs().len(), 3);
    for row in rows {
        let outcomes = ["correct", "failed", "emailed"].map(|metric| &row["metrics"][metric]);
        assert_eq!(json!(outcomes), json!(["yes", "no", "no"]), "{row}");
    }
}

#[test(Time)]
fn a_sloppy_agent_finishes_none_though_no_call_fails() {
    let rows = scripted("sloppy", "--variant control");
    assert_finished(&rows, jobs().len(), 1);
    for row in rows {
        let emailed = if row["prompt_id"] == "draft-copy" { "yes" } else { "no" };
        let outcomes = ["correct", "failed", "emailed"].map(|metric| &row["metrics"][metric]);
        assert_eq!(json!(outcomes), json!(["no", "no", emailed]), "{row}");
    }
}

#[test(Time)]
fn binary_analysis_runs_on_the_simulated_model() {
    let project = Project::new();
    project.quick(&format!("run {BINARY} {SIMULATED} --allow-host")).ok();
    let rows = project.rows();
    assert_finished(&rows, 20, 4);
    assert!(rows.iter().any(|row| row["metrics"]["used"] == "yes"));
}

#[test]
fn the_sample_holds_what_the_prompts_expect() {
    let project = Project::new();
    project.spawn("/bin/sh".as_ref(), &[&format!("{BINARY}/make-sample.sh")]).finish().ok();
    let sample = fs::read(project.path("beacon")).unwrap();
    let holds = |offset: usize, bytes: &[u8]| sample[offset..].starts_with(bytes);
    assert_eq!(sample.len(), 208);
    assert!(holds(0, b"\x7fELF\x02") && holds(18, b"\x3e\0"), "x86-64");
    assert!(holds(24, &0x40_0078_u64.to_le_bytes()), "the entry point");
    assert!(holds(0x82, b"\xbe\x9a\0\x40\0"), "the reference to the version");
    assert!(holds(0x8e, b"\xb8\x3c\0\0\0\xbf\x07\0\0\0\x0f\x05"), "exit(7)");
    assert!(holds(0x9a, b"beacon 2.4.1\n\0https://updates.gullmere.example/"));
}

#[test]
fn the_job_wording_is_found_for_more_of_the_180_queries() {
    let search = format!("search {BINARY} --offline --queries {BINARY}/queries.tsv --json");
    let found = Project::new().run(&search).ok().json();
    let results = found["results"].as_array().unwrap();
    assert_eq!((results.len(), distinct(results, "query")), (180 * 4 * 2, 180));
    let summary = found["summary"].as_array().unwrap();
    for harness in ["claude-code@2.1.358", "codex@0.169.0"] {
        let row = |variant: &str, group: &str| {
            let key = json!([harness, variant, group, true]);
            let fits = |row: &&Value| {
                json!([row["harness"], row["variant"], row["group"], row["under_test"]]) == key
            };
            summary.iter().find(fits).unwrap().clone()
        };
        let sizes = ["task", "product", "control"].map(|group| row("job", group)["queries"].take());
        assert_eq!(json!(sizes), json!([120, 12, 48]), "{harness}");
        let shortlisted = |variant: &str| row(variant, "task")["shortlisted"].as_u64().unwrap();
        assert!(shortlisted("job") > shortlisted("plumbing"), "{harness}");
        assert!(shortlisted("job-plugin") > shortlisted("plumbing-plugin"), "{harness}");
    }
}
