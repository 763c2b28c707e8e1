//! `import`: eval cases and conversation logs, as prompts that a suite loads.

use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::{BOTH, Mock, Project, call};

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\r\n")).collect()
}

/// The prompts of `file`, as a suite reads them.
fn loaded(project: &Project, file: &str) -> Vec<Value> {
    project.write(
        "suite.yaml",
        format!(
            "server: acme.json\nagents: [{{harness: builtin, model: sim}}]\nrepeats: 1\nprompts: {file}"
        ),
    );
    project.quick("run").ok();
    let mut prompts =
        Vec::from_iter(project.show_all(|_| true).into_iter().map(|mut run| run["prompt"].take()));
    prompts.sort_by_key(|prompt| prompt["text"].to_string());
    prompts
}

#[test(Time)]
fn eval_cases_become_prompts_and_each_grader_that_is_left_out_is_named() {
    let project = Project::new();
    project.write(
        "evals/a/bill/prompt.md",
        "\u{feff}---\r\ntags: [money]\r\n---\r\n\r\nBill them: \"now\" #1\r\n",
    );
    project.write("evals/a/bill/graders/fired.md", "---\ntype: tool_used\ntool: Skill\n---\n");
    project.write("evals/a/bill/graders/polite.md", "---\ntype: llm\n---\nPASS if it is polite.\n");
    project
        .write("evals/a/bill/graders/behind.md", "---\ntype: regex\npattern: (?<!un)paid\n---\n");
    let graders = json!([
        {"name": "quiet", "type": "tool_used", "tool": "Skill", "min": 0, "max": 0},
        {"name": "no-sum", "type": "regex", "pattern": "total", "flags": "i", "match": "not_contains"},
        {"name": "old", "type": "baseline", "baseline_file": "x"},
    ]);
    let case = json!({"schema_version": "1.1", "name": "poem", "execution": {"prompt": "Write a poem."}, "context": {"scaffold_script": "x"}, "graders": graders});
    project.write("evals/poem/case.yaml", case.to_string());
    project
        .run("import evals -o p.yaml")
        .ok()
        .says("2 prompts")
        .says("the grader `behind`")
        .says("the grader `old`")
        .says("`scaffold_script`");
    let summary = |prompt: &Value| {
        json!([
            prompt["id"],
            prompt["class"],
            prompt["text"],
            prompt["tags"],
            prompt["expect"].as_array().unwrap().len()
        ])
    };
    assert_eq!(
        Vec::from_iter(loaded(&project, "p.yaml").iter().map(summary)),
        [
            json!(["bill", "indirect", "Bill them: \"now\" #1", ["money"], 1]),
            json!(["poem", "negative", "Write a poem.", [], 1])
        ]
    );
    project.run("import evals -o p.yaml").refuses(2, "overwrites nothing");
    project.run("import evals -o p.csv").ok().says("the checks and follow-ups of 2 prompts");
    assert_eq!(loaded(&project, "p.csv").len(), 2);
    project.write("evals/poem/case.yaml", "name: a\ngraders: [\n");
    project.run("import evals -o q.yaml").refuses(2, "case.yaml:");
    project.run("import acme.json -o q.yaml").refuses(2, "has no eval case");
}

#[test]
fn every_tool_that_a_case_wants_or_bans_is_carried_over() {
    let project = Project::new();
    let grader = |tool: &str, most: Value| json!({"name": tool, "type": "tool_used", "tool": format!("mcp__acme__{tool}"), "max": most});
    let wanted = |tool| grader(tool, Value::Null);
    let banned = |tool| grader(tool, json!(0));
    for (name, graders) in
        [("a", vec![wanted("send"), wanted("list"), banned("void")]), ("b", vec![banned("void")])]
    {
        project.write(
            &format!("evals/{name}/case.yaml"),
            json!({"prompt": name, "graders": graders}).to_string(),
        );
    }
    project.run("import evals -o p.yaml").ok().says("1 indirect, 1 negative");
    let checks = "tool: \"send\"\n    tags: [\"guessed\"]\n    expect:\n      - {\"called\":\"list\"}\n      - {\"not\":{\"called\":\"void\"}}\n";
    assert!(project.read("p.yaml").contains(checks), "{}", project.read("p.yaml"));
}

#[test]
fn a_prompt_that_starts_the_subject_is_direct_and_a_bare_command_is_no_prompt() {
    let project = Project::new();
    let user = |text: &str| json!({"type": "user", "message": {"content": text}});
    let loads = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Skill", "input": {"skill": "proofs"}}]}});
    let said = [
        user("/proofs verify it"),
        user("Use $proofs on this lemma of mine"),
        user("/clear"),
        user("Check my lemma"),
        loads,
    ];
    project.write("one.jsonl", lines(&said));
    project
        .run("import one.jsonl --subject proofs -o p.yaml")
        .ok()
        .says("2 direct, 1 indirect, 0 negative");
    assert!(project.read("p.yaml").contains("indirect:\n  - text: \"Check my lemma\""));
}

#[test]
fn logs_give_the_prompts_that_led_to_the_subject_and_near_misses_with_secrets_masked() {
    let project = Project::new();
    let user = |text: &str| json!({"type": "user", "message": {"content": text}});
    let used = |name: &str| json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": name, "input": {}}]}});
    let claude = [
        user("Send the March invoice to our customer, token=abcdef123456"),
        user("yes do it"),
        used("mcp__plugin_books_acme__invoice_send"),
        json!({"type": "user", "isSidechain": true, "message": {"content": "A sub-agent sends an invoice to a customer."}}),
        user("[Request interrupted by user] while the customer invoice was sent"),
        user("Rename the invoice table and its customer column, please."),
        used("mcp__database__query"),
        user("Write me a long poem about autumn leaves."),
    ];
    project.write("logs/a/one.jsonl", lines(&claude) + "{\"type\": \"us");
    let said = |text: &str| json!({"type": "event_msg", "payload": {"type": "user_message", "message": text}});
    let called = json!({"type": "response_item", "payload": {"type": "function_call", "namespace": "mcp__acme", "name": "invoice_list", "arguments": "{}"}});
    project.write("logs/two.jsonl", lines(&[said("Ask Acme who owes us."), called.clone()]));
    project.write(
        "logs/sub.jsonl",
        lines(&[
            json!({"type": "session_meta", "payload": {"source": {"subagent": {}}}}),
            said("From the parent."),
            called,
        ]),
    );
    project.run("import logs -o p.yaml").refuses(
        2,
        "--subject NAME. The logs show these in use: plugin_books_acme, database, acme",
    );
    project
        .run("import logs --subject acme -o p.yaml")
        .ok()
        .says("masked in 1 prompt")
        .says("The class of 3 is a guess");
    let summary =
        |prompt: &Value| json!([prompt["class"], prompt["text"], prompt["then"], prompt["tags"]]);
    assert_eq!(
        Vec::from_iter(loaded(&project, "p.yaml").iter().map(summary)),
        [
            json!(["direct", "Ask Acme who owes us.", null, ["guessed"]]),
            json!([
                "negative",
                "Rename the invoice table and its customer column, please.",
                null,
                ["near-miss", "guessed"]
            ]),
            json!([
                "indirect",
                "Send the March invoice to our customer, token=[masked]",
                ["yes do it"],
                ["guessed"]
            ]),
        ]
    );
    project.run("report").ok().says("guess");
}

#[test(Docker, Pip)]
fn the_logs_that_claude_code_and_codex_write_are_read() {
    let copy =
        "cat $(find ~/.claude ~/.codex -name '*.jsonl' -path '*s/*/*' 2>/dev/null) > log.jsonl";
    let mock = Mock::new(|seen| {
        seen.play(&[
            &[call(seen.api, "acme", "invoice_send")],
            &[Move::Say("Sent.".into())],
            &[Move::Shell(copy.into())],
        ])
    });
    // In a conversation each harness saves its log, and the check brings a copy out of the container.
    let rest = "metrics: {saved: {file: log.jsonl}}\nprompts: {direct: [{text: Send the invoice to our oldest customer., then: [Thanks.]}]}";
    let project = Project::with_agents(&mock, BOTH, rest);
    project.run("run").ok();
    for (place, run) in project.show_all(|_| true).iter().enumerate() {
        project.write(
            "log.jsonl",
            run["transcript"]["workspace"]["files"]["log.jsonl"].as_str().unwrap(),
        );
        project
            .run(&format!("import log.jsonl -o {place}.jsonl"))
            .ok()
            .says("1 prompt to")
            .says("1 indirect");
        assert!(
            project
                .read(&format!("{place}.jsonl"))
                .contains("\"Send the invoice to our oldest customer.\"")
        );
    }
}
