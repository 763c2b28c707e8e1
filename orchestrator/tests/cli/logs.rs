//! `import` of conversation logs as clients write them.

use serde_json::{Value, json};

use crate::support::Project;

fn log(lines: &[(u32, Value)]) -> String {
    let line = |(second, line): &(u32, Value)| {
        let mut line = line.clone();
        line["timestamp"] = format!("2026-03-02T09:00:{second:02}Z").into();
        format!("{line}\n")
    };
    lines.iter().map(line).collect()
}

fn claude(kind: &str, content: Value, is_a_sub_agent: bool) -> Value {
    json!({"type": kind, "sessionId": "s1", "isSidechain": is_a_sub_agent, "message": {"content": content}})
}

fn codex(kind: &str, payload: Value) -> Value {
    json!({"type": kind, "payload": payload})
}

#[test]
fn only_typed_text_is_a_prompt_sub_agents_count_and_unread_files_are_counted() {
    const FIRST: &str = "Tell me a long joke about penguins please";
    const SECOND: &str = "Get last month billed before the weekend";
    const THIRD: &str = "Chase everyone who still owes us money";
    let project = Project::new();
    let noted = format!(
        "<system-reminder>Be brief.</system-reminder>\n{SECOND}<ide_opened_file>acme.md</ide_opened_file>"
    );
    let later = claude("user", "What is the weather like in Oslo".into(), false);
    project.write(
        "logs/s1.jsonl",
        log(&[
            (0, claude("user", FIRST.into(), false)),
            (5, claude("user", noted.into(), false)),
            (9, later),
        ]),
    );
    let call = json!([{"type": "tool_use", "name": "mcp__acme__invoice_send", "input": {}}]);
    project.write(
        "logs/s1/subagents/a.jsonl",
        log(&[
            (6, claude("user", "Send them all for me right now".into(), true)),
            (7, claude("assistant", call, true)),
        ]),
    );

    let in_an_editor = format!(
        "# Context from my IDE setup:\n\n## Active file: acme/plan.md\n\n## My request for Codex:\n{THIRD}\n"
    );
    let parent = log(&[
        (0, codex("session_meta", json!({"id": "p"}))),
        (1, codex("event_msg", json!({"type": "user_message", "message": in_an_editor}))),
    ]);
    project.write("logs/parent.jsonl.zst", zstd::encode_all(parent.as_bytes(), 0).unwrap());
    let spawned = |id, parent| {
        codex(
            "session_meta",
            json!({"id": id, "source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}}),
        )
    };
    let call = codex(
        "response_item",
        json!({"type": "function_call", "name": "mcp__acme__invoice_list", "arguments": "{}"}),
    );
    project.write("logs/child.jsonl", log(&[(2, spawned("c", "p"))]));
    project.write("logs/grandchild.jsonl", log(&[(3, spawned("g", "c")), (4, call)]));
    project.write("logs/broken.jsonl.zst", "not compressed");
    project.write("logs/other.jsonl", "{}\n");

    project.run("import logs --subject acme -o found.jsonl").ok().says("2 files could not be read");
    let rows = Vec::from_iter(
        project
            .read("found.jsonl")
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let found = Vec::from_iter(rows.iter().map(|row| [&row["text"], &row["class"]]));
    assert_eq!(found, [[THIRD, "indirect"], [SECOND, "indirect"]]);
}

#[test]
fn a_resumed_sub_agents_call_counts_for_the_prompt_of_its_time_and_no_other_server_does() {
    const TYPED: [&str; 3] = [
        "Look round the project for me please",
        "# Billing\n## My request:\nUse <command-name>x</command-name> and bill them",
        "Read what the manual says of it",
    ];
    let call = |tool: &str| json!([{"type": "tool_use", "name": tool, "input": {}}]);
    let [first, second, third] = TYPED.map(|text| claude("user", text.into(), false));
    let other = claude("assistant", call("mcp__acme_docs__read"), false);
    let project = Project::new();
    project.write("logs/s1.jsonl", log(&[(0, first), (5, second), (8, third), (9, other)]));
    let [early, late] =
        ["Glob", "mcp__acme__invoice_send"].map(|tool| claude("assistant", call(tool), true));
    project.write("logs/s1/subagents/a.jsonl", log(&[(1, early), (6, late)]));
    project.run("import logs --subject acme -o found.jsonl").ok();
    let found = project.read("found.jsonl");
    let rows = found.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let used = Vec::from_iter(rows.filter(|row| row["class"] != "negative"));
    assert!(used.len() == 1 && used[0]["text"] == TYPED[1], "{found}");
}

#[test]
fn a_regex_grader_may_have_its_pattern_as_its_body() {
    let project = Project::new();
    project.write("evals/night/prompt.md", "Keep the export going.\n");
    project.write(
        "evals/night/graders/check.md",
        "---\ntype: regex\nflags: i\n---\n\nticket t-[0-9]+\n",
    );
    project.run("import evals -o found.yaml").ok();
    assert!(project.read("found.yaml").contains("(?i)ticket t-[0-9]+"));
}

#[test]
fn no_notice_or_command_of_the_clients_comes_between_a_request_and_its_call() {
    const REQUEST: &str = "Get last month billed before the weekend";
    let command = |name: &str, args: &str| {
        format!("<command-name>{name}</command-name><command-args>{args}</command-args>")
    };
    let output = || "<local-command-stdout>Done</local-command-stdout>".to_owned();
    let notice =
        "<task-notification>b1</task-notification>\nRead the output file at /tmp/b1.output";
    let said = [
        "Why is $ACME empty in this shell script".to_owned(),
        REQUEST.to_owned(),
        notice.to_owned(),
        command("/model", "large"),
        output(),
        command("/compact", ""),
        output(),
        "continue".to_owned(),
    ];
    let call = json!([{"type": "tool_use", "name": "mcp__acme__invoice_send", "input": {}}]);
    let lines = said.map(|text| claude("user", text.into(), false));
    let lines = lines.into_iter().chain([claude("assistant", call, false)]);
    let project = Project::new();
    project.write("s1.jsonl", log(&Vec::from_iter((0..).zip(lines))));
    project.run("import s1.jsonl --subject acme -o found.yaml").ok().says("Wrote 1 prompt");
    let found = project.read("found.yaml");
    assert!(found.contains(REQUEST) && found.contains(r#"then: ["continue"]"#), "{found}");
}
