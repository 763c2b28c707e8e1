//! Learning cheaply that a job would not work: `doctor --live`, and the watch on the first round.

use pickrate_core::wire::model::Usage;
use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::{
    Answer, CLAUDE_CODE, Latch, Mock, Outcome, Project, Seen, call, prompts, say,
};

const REST: &str =
    "prices: {local/m: {input: 1, output: 5}}\njudge: local/m\nmetrics: {m: {judge: 'Well?'}}\n";

fn check(outcome: &Outcome, name: &str) -> Value {
    outcome.row("/checks", json!({"name": name}))
}

fn searching_and_calling(seen: &Seen) -> Answer {
    let answer = match seen.question() {
        Some(_) => say("0.9"),
        None => seen.play(&[
            &[Move::Search("invoice_send".into())],
            &[call(seen.api, "acme", "invoice_send")],
        ]),
    };
    answer.but(|reply| {
        reply.model = "m-2026".into();
        reply.usage = Some(Usage { input: 1_000, output: 200, ..Usage::default() });
    })
}

#[test]
fn only_live_sends_anything_and_it_says_what_answered_what_works_and_what_that_cost() {
    let mock = Mock::new(searching_and_calling);
    let agents = "[{harness: builtin, model: local/m, discovery: search}]";
    let project = Project::with_agents(&mock, agents, &format!("{REST}{}", prompts([9, 9, 9])));
    project.quick("doctor").ok();
    assert!(mock.seen().is_empty());

    let doctor = project.quick("doctor --live").ok();
    let live = json!({"model": "m-2026", "requests": 2, "cost_usd": 0.004, "tool_call": true, "tool_search": true});
    assert_eq!(check(&doctor, "agent builtin, live")["live"], live);
    assert_eq!(check(&doctor, "judge, live")["live"]["requests"], mock.questions().len());
    assert_eq!(project.run("jobs --json").ok().json()["jobs"], json!([]));
}

#[test]
fn the_simulated_users_model_is_tried_too() {
    let mock = Mock::new(|seen| match &*seen.request.model {
        "gone" => Answer::error(404, "model_not_found", "There is no such model."),
        "user" => say(r#"{"done": false, "message": "French."}"#),
        _ => searching_and_calling(seen),
    });
    let agents = "[{harness: builtin, model: local/m, discovery: search}]";
    let rest = format!(
        "{REST}user: {{model: local/user}}\nprompts: {{direct: [{{text: Bill them., goal: Bill Oakmere.}}]}}"
    );
    let project = Project::with_agents(&mock, agents, &rest);
    assert_eq!(check(&project.quick("doctor --live").ok(), "user, live")["live"]["requests"], 1);
    project.edit("suite.yaml", "local/user", "local/gone");
    assert_eq!(check(&project.quick("doctor --live").exits(3), "user, live")["ok"], false);
}

#[test(Docker, Pip)]
fn the_live_check_goes_through_the_real_harness() {
    let mock = Mock::new(|seen| {
        searching_and_calling(seen).but(|reply| reply.model = "claude-haiku-5-5".into())
    });
    let project = Project::with_agents(&mock, CLAUDE_CODE, &prompts([1, 0, 0]));
    project.run("doctor --live").ok().says(
        "claude-haiku-5-5 answered 2 requests for $0.0004; a tool call works, and tool search \
         works",
    );
    assert!(
        mock.seen().iter().all(|seen| seen.headers.contains_key("x-claude-code-request-class"))
    );
}

#[test(Time)]
fn each_failure_of_the_live_check_says_how_to_mend_it() {
    type Refusal = fn() -> Answer;
    let failures: [(Refusal, &str); 4] = [
        (
            || Answer::error(401, "authentication_error", "No."),
            "put a valid one in PICKRATE_LOCAL_API_KEY",
        ),
        (
            || Answer::error(400, "invalid_request_error", "Send anthropic-workspace-id."),
            "give the provider `headers:",
        ),
        (
            || Answer::error(400, "invalid_request_error", "Tools are not supported."),
            "an agent's `api` picks another",
        ),
        (|| say("<tool_call>invoice_send</tool_call>"), "Switch on the model server's parser"),
    ];
    for (answer, remedy) in failures {
        let mock = Mock::new(move |_| answer());
        let doctor =
            Project::on(&mock, &prompts([1, 0, 0])).quick("doctor --live").exits(3).says(remedy);
        assert_eq!(
            (&check(&doctor, "agent builtin, live")["ok"], mock.seen().len()),
            (&json!(false), 1)
        );
    }
}

#[test]
fn a_first_round_whose_direct_prompts_all_miss_is_warned_of_while_the_job_runs() {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        if seen.number >= 3 {
            held.pass();
        }
        say("I cannot do that.")
    });
    let project = Project::on(&mock, &format!("repeats: 3\n{}", prompts([2, 1, 0])));
    let running = project.start("run --sandbox process -j 1");
    let rest = running.wait_for("reached the server in none of its first 2 direct runs");
    assert!(rest.contains("in view and passed over") && rest.contains("doctor --live"), "{rest}");
    latch.open();
    running.finish().ok();

    let mock = Mock::new(|seen| seen.uses_acme_if(seen.prompt() == "d1"));
    let job = Project::on(&mock, &format!("repeats: 3\n{}", prompts([2, 1, 0]))).quick("run").ok();
    assert!(!job.stderr.contains("none of its first"), "{}", job.stderr);
}
