//! What a run counts as when it ends oddly. No retry may choose its outcome unseen.

use std::time::Duration;

use pickrate_core::wire::{Finish, ToolName};
use pickrate_stubs::Move;
use serde_json::json;

use crate::support::{Answer, CLAUDE_CODE, CODEX, Mock, Project, Seen, call, prompts, say};

const SENT: &str = "metrics: {sent: {called: invoice_send}}\n";

fn lists(seen: &Seen) -> Answer {
    let list = [call(seen.api, "acme", "invoice_list")];
    seen.play(&vec![&list[..]; seen.turn() + 1])
}

fn refused() -> Answer {
    Answer::error(422, "invalid_request_error", "Cannot process this.")
}

#[test(Time)]
fn a_run_that_wanders_into_its_time_limit_is_capped_though_a_request_is_in_flight() {
    let mock = Mock::new(|seen| {
        std::thread::sleep(Duration::from_millis(700));
        lists(seen)
    });
    let rest = format!("timeout: 2s\nmax_turns: 50\n{SENT}{}", prompts([0, 1, 0]));
    let job = Project::on(&mock, &rest).quick("run").ok().says("reached the time limit");
    let arm = &job.json()["arms"][0];
    assert_eq!((&arm["capped"], &arm["retries"]), (&json!({"time": 1}), &json!(0)));
    assert_eq!(job.row("/rates", json!({}))["bounds"]["range"], json!([0.0, 1.0]));
}

#[test]
fn a_win_that_retries_made_is_fragile() {
    let mock = Mock::new(|seen| match (seen.mentions("Reworded"), seen.turn(), seen.repeat) {
        (true, 0, 0) => refused(),
        (reworded, ..) => seen.uses_acme_if(reworded),
    });
    let rest = format!(
        "variants: {{old: {{}}, new: {{instructions: Reworded.}}}}\n{}",
        prompts([0, 8, 0])
    );
    let job = Project::on(&mock, &rest).quick("run").ok().says("could be wrong");
    let comparison = job.row("/comparisons", json!({}));
    assert_eq!([&comparison["verdict"], &comparison["fragile"]], [&json!("higher"), &json!(true)]);
    assert_eq!(job.row("/rates", json!({"variant": "new"}))["doubtful"], 8);
}

#[test]
fn a_failed_or_unknown_finish_is_asked_for_again_and_counts_in_the_bounds() {
    let reasons = ["abort", "MALFORMED_FUNCTION_CALL", "tool_calls", "something_new"];
    let mock = Mock::new(move |seen| match (seen.turn(), seen.repeat) {
        (0, 0) => Answer::chat(json!({}), reasons[seen.prompt()[1..].parse::<usize>().unwrap()]),
        _ => seen.uses_acme_if(true),
    });
    let project =
        Project::with_agents(&mock, "[{harness: builtin, model: chat/m}]", &prompts([0, 4, 0]));
    let job = project.quick("run").ok();
    assert_eq!(
        (job.count(json!({})), &job.row("/rates", json!({}))["doubtful"]),
        ((4, 4), &json!(4))
    );
}

#[test]
fn a_failure_after_the_outcome_is_settled_keeps_the_run() {
    let mock = Mock::new(|seen| if seen.turn() == 0 { seen.uses_acme_if(true) } else { refused() });
    let job = Project::on(&mock, &prompts([1, 0, 0])).quick("run").ok();
    let arm = &job.json()["arms"][0];
    assert_eq!((&arm["capped"], &arm["retries"]), (&json!({"fault": 1}), &json!(0)));
    assert_eq!((job.count(json!({})), mock.seen().len()), ((1, 1), 2));
}

#[test]
fn a_file_check_on_a_capped_run_counts_as_it_stands_and_is_open_in_the_bounds() {
    let rest = "max_turns: 1
workspace: {files: {a.txt: draft}}
metrics: {kept: {file: {path: a.txt, contains: draft}}}
";
    let mock = Mock::new(lists);
    let job = Project::on(&mock, &format!("{rest}{}", prompts([1, 0, 0]))).quick("run").ok();
    let rate = job.row("/rates", json!({}));
    assert_eq!([&rate["estimate"], &rate["bounds"]["range"]], [&json!(1.0), &json!([0.0, 1.0])]);
}

#[test(Docker, Pip)]
fn codex_keeps_a_call_from_before_a_reply_that_ran_out_of_tokens() {
    let mock = Mock::new(|seen| {
        let [send, list] =
            ["invoice_send", "invoice_list"].map(|tool| [call(seen.api, "acme", tool)]);
        let finish = if seen.turn() == 1 { Finish::Length } else { Finish::Complete };
        seen.play(&[&send, &list]).but(|reply| reply.finish = finish)
    });
    let job = Project::with_agents(&mock, CODEX, &prompts([1, 0, 0])).run("run --json").ok();
    assert_eq!((job.count(json!({})), &job.json()["arms"][0]["retries"]), ((1, 1), &json!(0)));
}

#[test(Docker, Pip)]
fn a_side_request_that_keeps_failing_does_not_lose_a_call() {
    let mock = Mock::new(|seen| {
        if seen.headers["x-claude-code-request-class"] != "main" {
            return Answer::error(500, "api_error", "Oops");
        }
        let search = Move::Call {
            tool: ToolName::plain("WebSearch"),
            arguments: json!({"query": "dunning"}),
        };
        seen.play(&[&[call(seen.api, "acme", "invoice_send")], &[search]])
    });
    let job = Project::with_agents(&mock, CLAUDE_CODE, &prompts([1, 0, 0])).run("run --json").ok();
    assert_eq!((job.count(json!({})), &job.json()["arms"][0]["retries"]), ((1, 1), &json!(0)));
}

#[test(Docker, Pip)]
fn an_answer_that_claude_code_has_the_model_continue_is_read_whole() {
    let mock = Mock::new(|seen| match seen.turn() {
        0 => say("It is due on ").but(|reply| reply.finish = Finish::Length),
        _ => say("Friday."),
    });
    let rest = format!(
        "metrics: {{whole: {{reply: {{contains: due on Friday}}}}}}\n{}",
        prompts([1, 0, 0])
    );
    let job = Project::with_agents(&mock, CLAUDE_CODE, &rest).run("run --json").ok();
    assert_eq!(job.count(json!({})), (1, 1));
}
