//! Misses that no wording can mend have causes of their own, and a warning.

use pickrate_core::wire::model::Usage;
use serde_json::{Value, json};

use crate::support::{Answer, Mock, Project, prompts, say};

const CHAT: &str = "[{harness: builtin, model: chat/m}]";

fn misses(project: &Project) -> Value {
    let miss = |row: &Value| (row["prompt_id"].as_str().unwrap().to_owned(), row["miss"].clone());
    project.rows().iter().map(miss).collect()
}

#[test]
fn each_odd_reply_has_its_cause() {
    let counted = |input| Some(Usage { input, output: 5, ..Usage::default() });
    let mock = Mock::new(move |seen| match seen.prompt() {
        "i0" => Answer::chat(json!({"refusal": "I will not."}), "stop"),
        "i1" => Answer::chat(json!({}), "content_filter"),
        "i2" => {
            say(r#"<tool_call>{"name": "mcp__acme__invoice_send", "arguments": {}}</tool_call>"#)
        }
        "i3" => Answer::chat(json!({"reasoning_content": "Acme could"}), "stop"),
        "i4" => say("<think>Acme could do it.</think>"),
        "i5" => say("No.").but(|reply| reply.usage = counted(512)),
        "i6" => Answer::chat(json!({"content": "No."}), "something_new"),
        _ => say("No.").but(|reply| reply.usage = counted(6000)),
    });
    let project = Project::with_agents(&mock, CHAT, &prompts([0, 8, 0]));
    project.edit("acme.json", "List unpaid invoices.", &"word ".repeat(5000));
    let warnings = project.quick("run").ok().json()["warnings"].to_string();
    assert_eq!(
        misses(&project),
        json!({
            "i0": "refused", "i1": "filtered", "i2": "call_as_text", "i3": "no_answer", "i4": "no_answer",
            "i5": "prompt_cut", "i6": "unknown_finish", "i7": "passed_over",
        })
    );
    assert_eq!(warnings.matches("No wording mends that").count(), 6, "{warnings}");
}

#[test]
fn a_change_of_model_within_a_run_is_named() {
    let mock = Mock::new(|seen| {
        let model = if seen.turn() == 0 { "large-1" } else { "spare-2" };
        seen.uses_acme_if(true).but(|reply| reply.model = model.into())
    });
    let job = Project::on(&mock, &prompts([1, 0, 0])).quick("run").ok();
    job.says("the provider changed the model (run 1, spare-2)");
}

#[test]
fn a_check_that_could_not_run_or_read_all_is_open_in_the_bounds() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let rest = "workspace: {setup: (yes | head -c 2000000; echo end) >long.txt}
metrics:
  missing: {command: no-such-runner}
  long: {file: {path: long.txt, contains: end}}
  failing: {command: 'false'}
";
    let job =
        Project::on(&mock, &format!("{rest}{}", prompts([1, 0, 0]))).quick("run --allow-host");
    let job = job.ok().says("a check's program could not run").says("no-such-runner");
    let range = |metric| job.row("/rates", json!({"metric": metric}))["bounds"]["range"].clone();
    assert_eq!(
        ["missing", "long", "failing"].map(range),
        [json!([0.0, 1.0]), json!([0.0, 1.0]), Value::Null]
    );
}

#[test]
fn thinking_that_opens_a_reply_is_no_part_of_it() {
    let mock = Mock::new(|seen| match seen.prompt() {
        "d0" => say("<think>Post or mail?</think>Use Acme."),
        _ => say("<think>Acme is too much.</think>Use the post."),
    });
    let rest = format!("metrics: {{named: {{reply: {{contains: Acme}}}}}}\n{}", prompts([1, 1, 0]));
    let job = Project::on(&mock, &rest).quick("run").ok();
    assert_eq!(
        ["direct", "indirect"].map(|class| job.count(json!({"class": class}))),
        [(1, 1), (0, 1)]
    );
}
