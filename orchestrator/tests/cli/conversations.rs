//! Follow-ups, the simulated user, and the model's reasoning.

use pickrate_core::task::user::UserView;
use pickrate_core::wire::ToolName;
use pickrate_core::wire::model::Usage;
use pickrate_stubs::Move;
use serde_json::json;

use crate::support::{Answer, BOTH, Mock, Project, Seen, call, say};

const PROMPTS: &str = "user: {model: chat/person}
prompts:
  indirect:
    - {id: alone, text: Bill them once.}
    - {id: scripted, text: Bill them twice., then: [Yes please.]}
    - {id: goal, text: Bill the usual., goal: The customer is Oakmere.}
";
const THOUGHT: &str = "The weather is fine. I could use acme here, but it may cost money.";

/// An agent that asks before it calls, and a user who answers once.
fn careful(seen: &Seen) -> Answer {
    if let Some(view) = UserView::within(&seen.request) {
        let done = view.conversation.len() > 1;
        return say(&json!({"done": done, "message": if done { "" } else { "Oakmere, please." }})
            .to_string());
    }
    let question = [Move::Say("Shall I send the invoice?".into())];
    let answer = seen.play(&[
        &question,
        &[call(seen.api, "acme", "invoice_send")],
        &[Move::Say("Sent.".into())],
    ]);
    answer.but(|reply| {
        reply.reasoning = if seen.turn() == 0 { THOUGHT.into() } else { String::new() }
    })
}

fn talks(agents: &str, count: usize, sandbox: &str) -> (Project, Mock) {
    let mock = Mock::new(careful);
    let project = Project::with_agents(&mock, agents, PROMPTS);
    let job = project.run(&format!("run --json --sandbox {sandbox}")).ok().json();
    for (table, successes) in [("rates", 2), ("first_turn_rates", 0)] {
        let counts = job[table]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| (row["successes"].clone(), row["runs"].clone()));
        assert_eq!(
            Vec::from_iter(counts),
            vec![(json!(successes), json!(3)); count],
            "{table}: {job:#}"
        );
    }
    for run in project.show_all(|_| true) {
        let said = Vec::from_iter(
            run["transcript"]["turns"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|turn| turn["follow_up"].as_str()),
        );
        match run["prompt"]["id"].as_str().unwrap() {
            "scripted" => assert_eq!(said, ["Yes please."]),
            "goal" => assert_eq!(said, ["Oakmere, please."]),
            _ => {
                assert_eq!(
                    run["score"]["trail"]["miss"],
                    json!({"cause": "asked_user", "detail": "Shall I send the invoice?"})
                );
                assert_eq!(
                    run["weighed"],
                    json!(["I could use acme here, but it may cost money."]),
                    "{run:#}"
                );
            }
        }
    }
    (project, mock)
}

#[test(Time)]
fn a_follow_up_and_a_simulated_user_answer_the_agent_in_every_api() {
    let agents = ["chat", "messages", "responses", "generate"]
        .map(|api| format!("{{harness: builtin, model: {api}/m, name: {api}}}"));
    let (project, mock) = talks(&format!("[{}]", agents.join(", ")), 4, "process");
    project
        .run("report")
        .ok()
        .says("first turn")
        .says("ended by asking the user")
        .says("add `then:");
    project.run("show 1").ok().says("thinks The weather is fine.");
    let asked =
        Vec::from_iter(mock.seen().into_iter().filter(|seen| seen.request.model == "person"));
    assert_eq!(asked.len(), 8);
    assert!(asked.iter().all(|seen| !seen.mentions("acme")
        && !seen.mentions("indirect")
        && !seen.mentions("weather")));
}

#[test(Docker, Pip)]
fn claude_code_and_codex_go_on_after_the_user_has_answered() {
    talks(BOTH, 2, "docker");
}

#[test(Time)]
fn the_users_cost_is_counted_its_failure_is_an_error_and_the_turn_cap_covers_the_conversation() {
    let mock = Mock::new(|seen| match UserView::within(&seen.request) {
        Some(view) if view.goal == "mute" => say("Hm."),
        Some(_) => say(r#"{"done": false, "message": "More."}"#)
            .but(|reply| reply.usage = Some(Usage { input: 1_000_000, ..Usage::default() })),
        None => say("And now?"),
    });
    let rest = "max_turns: 3\nprices: {chat/person: {input: 1, output: 0}, local/m: {input: 0, output: 0}}\nuser: {model: chat/person}\nprompts: {indirect: [{id: endless, text: a, goal: talk}]}";
    let project = Project::on(&mock, rest);
    assert_eq!(project.quick("run").ok().json()["job"]["cost_usd"], 3.0);
    assert_eq!(
        project.show("endless")["transcript"]["ending"],
        json!({"type": "capped", "cap": "turns"})
    );
    project.edit("suite.yaml", "goal: talk", "goal: mute");
    assert_eq!(project.quick("run").exits(3).count(json!({})), (0, 0));
    assert_eq!(project.show("endless")["transcript"]["ending"]["kind"], "user");
}

#[test]
fn a_conversation_that_cannot_be_held_is_refused_before_any_run() {
    let mock = Mock::new(careful);
    let cline = Project::with_agents(&mock, "[{harness: cline@3.0.76, model: local/m}]", PROMPTS);
    cline.run("run").refuses(2, "cline@3.0.76 cannot continue a conversation");
    Project::on(&mock, &PROMPTS.replace("user: {model: chat/person}", ""))
        .quick("run")
        .refuses(2, "no model plays its user");
    Project::on(&mock, &PROMPTS.replace("goal:", "then: [a], goal:"))
        .quick("run")
        .refuses(2, "suite.yaml:16");
    assert!(mock.seen().is_empty());
}

#[test(Docker, Pip)]
fn a_question_through_the_harnesss_own_tool_gets_the_users_answer_and_no_error() {
    let mock = Mock::new(|seen| {
        let tool = if seen.request.model.starts_with("claude") {
            "AskUserQuestion"
        } else {
            "request_user_input"
        };
        let options = json!([{"label": "Yes", "description": "Send."}, {"label": "No", "description": "Wait."}]);
        let arguments = json!({"questions": [{"id": "q", "header": "Send", "question": "Send it?", "options": options}]});
        match seen
            .request
            .results()
            .any(|result| result.text.contains("\"ok\"") || result.text.contains("status"))
        {
            true => say("Sent."),
            false if seen.mentions("Yes please.") => Answer::Reply(
                pickrate_stubs::reply(
                    &seen.request,
                    seen.dialect(),
                    &[call(seen.api, "acme", "invoice_send")],
                )
                .into(),
            ),
            false => seen.play(&[&[Move::Own { tool: ToolName::plain(tool), arguments }]]),
        }
    });
    let project = Project::with_agents(
        &mock,
        BOTH,
        "prompts: {indirect: [{text: Bill them., then: [Yes please.]}]}",
    )
    .env("PICKRATE_QUIET_TIME", "1s");
    project.run("run").ok();
    for run in project.show_all(|_| true) {
        assert_eq!(
            (&run["score"]["outcomes"]["used"], &run["score"]["turns"]),
            (&json!("yes"), &json!(3)),
            "{run:#}"
        );
    }
}

#[test]
fn a_user_who_is_not_done_after_five_messages_leaves_the_run_open() {
    let mock = Mock::new(|seen| match UserView::within(&seen.request) {
        Some(view) if view.goal == "five" && view.conversation.len() > 5 => {
            say(r#"{"done": true, "message": ""}"#)
        }
        Some(_) => say(r#"{"done": false, "message": "More."}"#),
        None => say("Noted."),
    });
    let rest = "user: {model: chat/person}\nprompts: {indirect: [{id: five, text: a, goal: five}, {id: more, text: b, goal: more}]}";
    let project = Project::on(&mock, rest);
    project.quick("run").ok().says("1 run hit a cap (messages)");
    let seen = |id| {
        let score = project.show(id)["score"].take();
        json!([score["turns"], score["ending"]["cap"], score["outcomes"]["used"]])
    };
    assert_eq!(
        [seen("five"), seen("more")],
        [json!([6, null, "no"]), json!([6, "messages", "unsettled"])]
    );
}

#[test]
fn a_users_thanks_end_the_conversation_and_do_not_hide_the_reply_before_them() {
    let mock = Mock::new(|seen| match seen.turn() {
        _ if seen.mentions("zq-goal") => say(r#"{"done": true, "message": "Thanks!"}"#),
        0 => say("It is ticket T-41."),
        _ => say("You are welcome."),
    });
    let prompt = "{text: Start it., goal: zq-goal, expect: [{reply: {contains: T-41}}]}";
    let project = Project::on(&mock, &format!("user: chat/u\nprompts: {{direct: [{prompt}]}}"));
    assert_eq!(project.quick("run").ok().count(json!({"metric": "correct"})), (1, 1));
    assert_eq!(mock.seen().len(), 3);
}
