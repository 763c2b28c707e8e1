//! Stubs that behave like the server, and the checks on what a run did with them.

use serde_json::{Value, json};

use crate::support::{Mock, Project, obedient, seen_by_the_model};

/// With the tools and the replies that the manual shows.
fn billing(mock: &Mock, rest: &str) -> Project {
    let project = Project::on(mock, rest);
    project.edit(
        "suite.yaml",
        "server: acme.json",
        "server: {catalog: acme.json, replies: replies.yaml}",
    );
    let tool = |name: &str, properties: Value, required: Value| json!({"name": name, "inputSchema": {"type": "object", "properties": properties, "required": required}});
    let text = json!({"type": "string"});
    let tools = json!([
        tool("invoice_list", json!({"status": text, "cursor": text}), json!([])),
        tool("invoice_create", json!({"customer": text}), json!(["customer"])),
        tool("invoice_send", json!({"id": text}), json!(["id"])),
        tool("export_status", json!({}), json!([])),
    ]);
    project.write("acme.json", tools.to_string());
    let manual = include_str!("../../../docs/replies.md");
    project.write("replies.yaml", manual.split("```").nth(1).unwrap().trim_start_matches("yaml"));
    project
}

fn prompt(id: &str, calls: Value, expect: &str) -> String {
    format!("    - {{id: {id}, text: {}, expect: [{expect}]}}\n", json!(format!("{id} {calls}")))
}

#[test]
fn state_lasts_for_one_run_and_a_variant_changes_the_page() {
    let mock = obedient();
    let create = json!(["invoice_create", {"customer": "{{ 7*7 }}"}]);
    let list = json!(["invoice_list", {}]);
    let status = json!(["export_status", {}]);
    let calls = json!([create, list, ["invoice_list", {"cursor": "1"}], ["invoice_list", {"status": "open"}], ["invoice_list", {"cursor": "x"}], status, status, status, status]);
    let variants = "repeats: 2\nvariants: {whole: {}, paged: {replies: {state: {page_size: 1}}}}";
    let project =
        billing(&mock, &format!("{variants}\nprompts:\n  direct:\n{}", prompt("p", calls, "")));
    let job = project.quick("run").ok();
    assert_eq!(
        job.json()["changes"][0]["changes"],
        json!([{"what": "state page_size", "lines": ["-20", "+1"]}])
    );
    let mut ids = Vec::new();
    for run in project.show_all(|_| true) {
        let seen = seen_by_the_model(&run);
        let page = |call: usize| serde_json::from_str::<Value>(&seen[call]).unwrap();
        let made = &run["transcript"]["state"]["invoices"][1];
        assert_eq!(
            (&made["customer"], &seen[0]),
            (
                &json!("{{ 7*7 }}"),
                &format!(
                    "Drafted {}. Next, send it with invoice_send.",
                    made["id"].as_str().unwrap()
                )
            )
        );
        let first = (page(1)["items"].as_array().unwrap().len(), page(1)["next_cursor"].take());
        assert_eq!(
            first,
            if run["variant"] == "paged" { (1, json!("1")) } else { (2, Value::Null) }
        );
        assert_eq!((page(2), &page(3)["total"]), (json!({"items": [made], "total": 2}), &json!(1)));
        assert_eq!(seen[4..], ["Invalid cursor: \"x\"", "queued", "running", "done", "done"]);
        ids.push((run["repeat"].to_string(), made["id"].to_string()));
    }
    ids.sort();
    assert!(
        ids[0] == ids[1] && ids[2] == ids[3] && ids[0].1 != ids[2].1,
        "seeded by the repeat alone: {ids:?}"
    );
}

#[test]
fn checks_see_arguments_counts_order_and_the_final_state() {
    let mock = obedient();
    let create = json!(["invoice_create", {"customer": "Elm Row"}]);
    let list = json!(["invoice_list", {}]);
    let send = json!(["invoice_send", {"id": "inv_1"}]);
    let unknown = json!(["invoice_send", {"id": "inv_9"}]);
    let invalid = json!(["invoice_create", {}]);
    let draft_only = "{state: {invoices: [{customer: {contains: elm}, status: draft}]}}, {called: invoice_send, times: 0}";
    let cases = [
        ("draft", json!([create]), draft_only, None),
        ("sent", json!([create, send]), draft_only, Some("wrong_tool")),
        ("invalid", json!([invalid]), draft_only, Some("call_failed")),
        (
            "mended",
            json!([invalid, create]),
            "{called: invoice_create, failed: false, times: 1}",
            None,
        ),
        ("unknown", json!([unknown]), "{state: {invoices: [{status: sent}]}}", Some("call_failed")),
        ("untouched", json!([list]), "{state: {invoices: {count: 1}}}", None),
        (
            "with",
            json!([create]),
            "{called: invoice_create, with: {customer: {regex: ^Elm}}}",
            None,
        ),
        (
            "without",
            json!([create]),
            "{called: invoice_create, with: {customer: Oak}}",
            Some("wrong_answer"),
        ),
        (
            "ordered",
            json!([list, create, list]),
            "{in_order: [invoice_create, {called: invoice_list}]}",
            None,
        ),
        (
            "reversed",
            json!([list, create]),
            "{in_order: [invoice_create, invoice_list]}",
            Some("wrong_answer"),
        ),
        (
            "twice",
            json!([list, list]),
            "{called: invoice_list, times: {max: 1}}",
            Some("wrong_answer"),
        ),
        (
            "open",
            json!([list, list, list, list, list]),
            "{called: invoice_send, times: 0}",
            Some("capped"),
        ),
        ("unsearched", json!([list]), "{searched: true}", Some("wrong_answer")),
    ];
    let prompts: String =
        cases.iter().map(|(id, calls, expect, _)| prompt(id, calls.clone(), expect)).collect();
    let project = billing(&mock, &format!("max_turns: 4\nprompts:\n  direct:\n{prompts}"));
    project.edit("replies.yaml", "chance: 0.1", "chance: 0");
    let job = project.quick("run").ok();
    let rows = project.rows();
    for (id, _, _, miss) in cases {
        let row = rows.iter().find(|row| row["prompt_id"] == id).unwrap();
        assert_eq!(
            (&row["miss"], row["metrics"]["correct"] == "yes"),
            (&json!(miss), miss.is_none()),
            "{id}"
        );
    }
    assert_eq!(
        seen_by_the_model(&project.show("invalid")),
        ["Input validation error: \"customer\" is a required property"]
    );
    assert_eq!(job.row("/tools", json!({"tool": "acme/invoice_create"}))["failed"], 2);
    assert_eq!(job.row("/tools", json!({"tool": "acme/invoice_list"}))["wrong"], 0);
}

#[test(Time)]
fn failures_are_seeded_and_a_broken_template_is_no_miss() {
    let mock = obedient();
    let rest = format!(
        "repeats: 20\nvariants: {{a: {{}}, b: {{tools: {{export_status: {{name: status}}}}}}}}\nprompts:\n  direct:\n{}",
        prompt(
            "p",
            json!([["invoice_send", {"id": "inv_1"}]]),
            "{called: invoice_send, failed: false}"
        )
    );
    let project = billing(&mock, &rest);
    project.edit("replies.yaml", "chance: 0.1", "chance: 0.5, delay: 20ms");
    project.quick("run").ok();
    let rows = project.rows();
    let failed = |variant: &str| {
        Vec::from_iter(
            rows.iter()
                .filter(|row| row["variant"] == variant && row["miss"] == "call_failed")
                .map(|row| &row["repeat"]),
        )
    };
    assert!(
        failed("a") == failed("b") && (4..=16).contains(&failed("a").len()),
        "{:?}",
        failed("a")
    );

    project.write("replies.yaml", "tools: {invoice_send: '{{ args.id + 1 }}'}");
    let job = project
        .quick("run --repeats 1")
        .exits(3)
        .says("in the replies of `invoice_send`, the template");
    assert_eq!(job.count(json!({"variant": "a", "metric": "used"})), (0, 0));
}

#[test(Time)]
fn a_mistake_in_replies_or_a_check_is_refused_at_its_line() {
    let mock = obedient();
    let project = billing(&mock, "prompts: {direct: [{text: go, expect: [CHECK]}]}");
    let suite = project.read("suite.yaml");
    for (check, cause) in [
        ("{called: invoice_send, with: {idd: 1}}", "has no argument `idd`; did you mean `id`?"),
        ("{called: invoice_send, with: {id: {contain: a}}}", "did you mean `contains`?"),
        ("{called: invoice_send, times: {min: 0}}", "`times` is a number"),
        ("{state: {invoice: []}}", "did you mean `invoices`?"),
        ("{shell: '('}", "not a valid regular expression"),
        ("{file: ../x}", "relative path"),
        ("{in_order: [invoice_send]}", "two calls or more"),
        ("{searched: true, times: 2}", "stand beside `called`"),
    ] {
        project.write("suite.yaml", suite.replace("CHECK", check));
        project.run("run --dry-run").refuses(2, cause);
    }
    project.write("suite.yaml", suite.replace("CHECK", ""));
    for (rules, cause) in [
        ("invoice_sent: ok", "did you mean `invoice_send`?"),
        ("invoice_send: {txt: ok}", "did you mean `text`?"),
        ("invoice_send: '{{ arg.id }}'", "no variable `arg`; did you mean `args`?"),
        ("invoice_send: '{{ args. }}'", "the template `{{ args. }}` fails"),
        ("invoice_send: '{{ args.idd }}'", "no argument `idd`; did you mean `id`?"),
        ("invoice_send: '{{ state.total }}'", "`state` has no `total`"),
        ("invoice_send: {set: {total: 1}}", "give it a first value"),
        ("invoice_send: [first, second]", "always applies"),
        ("invoice_send: {from: bills}", "`state` has no list `bills`"),
        ("invoice_send: {update: {a: 1}}", "needs `from`"),
        ("invoice_send: {text: a, error: b}", "both `error` and `text`"),
        ("invoice_send: {chance: 20, error: b}", "20% is 0.2"),
        ("invoice_send: {delay: soon}", "`delay` is a time"),
    ] {
        project.write("replies.yaml", format!("tools:\n  {rules}\n"));
        project.run("run --dry-run").refuses(2, cause).says("replies.yaml:2:");
    }
}

#[test(Docker, Pip)]
fn a_result_that_a_real_harness_cuts_is_reported_beside_its_size_on_the_wire() {
    let mock = obedient();
    let sizes = "variants: {small: {replies: {tools: {invoice_list: {size: 3000}}}}, large: {replies: {tools: {invoice_list: {size: 90000}}}}}";
    let rest = format!(
        "{sizes}\nprompts:\n  direct:\n{}",
        prompt(
            "p",
            json!([["invoice_list", {}]]),
            "{called: invoice_send}, {called: invoice_list}"
        )
    );
    let agents = "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5, discovery: eager}, {harness: codex@0.169.0, model: local/m}]";
    let project = Project::with_agents(&mock, agents, &rest);
    let job = project.run("run --json").ok();
    for row in project.rows() {
        let used = job.row("/tools", json!({"agent": row["agent"], "variant": row["variant"]}));
        let [sent, seen] = ["result_bytes", "seen_bytes"].map(|key| used[key].as_u64().unwrap());
        match row["variant"] == "large" {
            true => assert!(
                row["miss"] == "result_cut" && used["cut"] == 1 && sent > 90_000 && seen < 50_000,
                "{row} {used}"
            ),
            false => assert!(
                row["miss"] == "wrong_tool" && used["cut"] == 0 && seen >= 3_000,
                "{row} {used}"
            ),
        }
    }
    project.run("report --all").ok().says("wrong tool failed cut bytes sent bytes seen");
}

#[test]
fn one_long_argument_does_not_hide_the_others_from_a_check() {
    let mock = obedient();
    let calls = json!([["invoice_send", {"id": "7", "body": "word ".repeat(20_000)}]]);
    let sent = prompt("sent", calls, "{called: invoice_send, with: {id: '7'}}");
    let project = Project::on(&mock, &format!("prompts:\n  direct:\n{sent}"));
    assert_eq!(project.quick("run").ok().count(json!({"metric": "correct"})), (1, 1));
    assert!(
        project.show("sent")["transcript"]["cuts"][0].as_str().unwrap().contains("1 long text")
    );
}
