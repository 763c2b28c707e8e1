//! Twins: runs in two variants that pay once while they send the model the same request.

use std::collections::HashSet;

use pickrate_core::task::user::UserView;
use pickrate_core::wire::model::Usage;
use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::postgres::Postgres;
use crate::support::{Answer, BOTH, Mock, Project, Seen, call, prompts, say};

const SEARCHING: &str = "[{harness: builtin, model: chat/m, discovery: search}]";
const PRICES: &str = "prices: {chat/m: {input: 1000, output: 0}, local/claude-haiku-5-5: {input: 1000, output: 0}, local/gpt-5.5: {input: 1000, output: 0}}";
const DESCRIBED: &str =
    "variants: {old: {}, new: {tools: {invoice_send: {description: Shiny invoices.}}}}";

/// Each reply costs a dollar.
fn for_a_dollar(answer: Answer) -> Answer {
    answer.but(|reply| reply.usage = Some(Usage { input: 1000, output: 1, ..Usage::default() }))
}

/// Searches on direct prompts, and then calls the tool only if its description is the new one.
fn searches(seen: &Seen) -> Answer {
    let search = [Move::Search("invoice_send".into())];
    for_a_dollar(match seen.prompt().lines().last().is_some_and(|line| line.starts_with('d')) {
        true if seen.mentions("Shiny") => {
            seen.play(&[&search, &[call(seen.api, "acme", "invoice_send")]])
        }
        true => seen.play(&[&search]),
        false if seen.mentions("finds nothing") => seen.play(&[&[Move::Search("zzqx".into())]]),
        false => seen.play(&[]),
    })
}

fn project(mock: &Mock, agents: &str, sizes: [usize; 3], rest: &str) -> Project {
    Project::with_agents(mock, agents, &format!("{PRICES}\n{rest}\n{}", prompts(sizes)))
}

#[test]
fn twins_pay_once_until_they_part_and_each_is_charged_in_full_in_its_own_amounts() {
    for (flags, paid, shared) in [("-j 1", 10, 4), ("-j 3", 10, 4), ("--no-sharing", 14, 0)] {
        let mock = Mock::new(searches);
        let project = project(&mock, SEARCHING, [1, 0, 1], &format!("repeats: 2\n{DESCRIBED}"));
        let outcome = project.quick(&format!("run {flags}")).ok();
        let job = &outcome.json()["job"];
        assert_eq!(mock.seen().len(), paid, "{flags}");
        assert_eq!([&job["cost_usd"], &job["saved_usd"]], [paid as f64, f64::from(shared)]);
        assert_eq!(job["shared_requests"], shared);
        let cost = |variant| {
            outcome.row("/amounts", json!({"variant": variant, "class": null, "amount": "cost"}))
                ["mean"]
                .clone()
        };
        assert_eq!([cost("old"), cost("new")], [1.5, 2.0]);
        let used = |variant| {
            outcome.count(json!({"variant": variant, "class": "direct", "metric": "used"}))
        };
        assert_eq!([used("old"), used("new")], [(0, 2), (2, 2)]);
        assert_eq!(outcome.json()["never_read"], json!([]));
    }
}

#[test]
fn a_change_that_never_reaches_the_model_is_said_so_even_in_a_conversation() {
    let mock = Mock::new(|seen| for_a_dollar(seen.play(&[])));
    let rest = format!(
        "{PRICES}\nrepeats: 2\n{DESCRIBED}\nprompts: {{indirect: [{{text: a, then: [b]}}]}}"
    );
    let project = Project::with_agents(&mock, SEARCHING, &rest);
    project
        .run("run --sandbox process")
        .ok()
        .says("The change never reached the model")
        .says("Twins shared 4 requests, which saved $4.00");
    assert_eq!(mock.seen().len(), 4);
    let report = project.run("report --all").ok().says("Reword what the model reads first");
    assert!(!report.stdout.contains("To settle"), "{}", report.stdout);
}

#[test]
fn a_change_that_the_provider_refuses_has_reached_the_model() {
    let mock = Mock::new(|seen| match seen.mentions("Shiny") {
        true => Answer::error(400, "invalid_request_error", "No"),
        false => searches(seen),
    });
    let outcome = project(&mock, SEARCHING, [1, 0, 5], DESCRIBED).quick("run").ok();
    assert_eq!(
        [&outcome.json()["job"]["errors"], &outcome.json()["never_read"]],
        [&json!(1), &json!([])]
    );
}

#[test(Time)]
fn no_repeats_are_advised_for_a_change_that_twins_have_ruled_out() {
    let mock = Mock::new(searches);
    let outcome = project(&mock, SEARCHING, [0, 60, 0], DESCRIBED).quick("run").ok();
    let row = &outcome.json()["comparisons"][0];
    assert!(
        row["these_prompts"][1].as_f64().unwrap() < 0.05 && row["to_settle"].is_null(),
        "{row}"
    );
}

#[test]
fn a_baselines_file_prices_a_night_with_what_twins_save() {
    let mock = Mock::new(searches);
    let project = project(&mock, SEARCHING, [0, 0, 2], DESCRIBED);
    project.quick("run").ok();
    project.run("baseline set -o baseline.json").ok();
    let fresh = project.env("PICKRATE_DB", "none.db");
    for (flags, cost) in [("", "$2.00"), ("--no-sharing", "$4.00")] {
        let plan =
            fresh.run(&format!("run --gate --dry-run --baseline baseline.json {flags}")).ok();
        plan.says(&format!("About {cost}, going by the baseline."));
    }
}

#[test]
fn twins_hear_the_same_from_a_simulated_user() {
    let mock = Mock::new(|seen| match UserView::within(&seen.request) {
        Some(view) => {
            let message = format!("Customer number {}.", seen.number);
            let done = view.conversation.len() > 1;
            let message = if done { "" } else { &message };
            for_a_dollar(say(&json!({"done": done, "message": message}).to_string()))
        }
        None => for_a_dollar(seen.play(&[&[Move::Say("For whom?".into())]])),
    });
    let prompts = "prompts: {indirect: [{text: a, goal: Bill Oakmere.}]}";
    let rest = format!("{PRICES}\nuser: {{model: chat/m}}\n{DESCRIBED}\n{prompts}");
    let project = Project::with_agents(&mock, SEARCHING, &rest);
    assert_eq!(project.quick("run").ok().json()["never_read"][0]["variant"], "new");
    assert_eq!(mock.seen().len(), 4, "two turns of the agent's, and two of the user's");
    assert_eq!(project.quick("run --dry-run").ok().json()["cost_usd"], 4.0);
}

#[test(Postgres)]
fn twins_go_to_one_remote_worker_together() {
    let mock = Mock::new(searches);
    let server = Postgres::with(&[], |_| {});
    let project = project(&mock, SEARCHING, [0, 0, 6], DESCRIBED)
        .env("PICKRATE_DB", &server.url("127.0.0.1"));
    let workers =
        [1, 3].map(|slots| project.start(&format!("worker --sandbox process -j {slots}")));
    for worker in &workers {
        worker.wait_for("waiting for runs");
    }
    let job = project.quick("run --no-worker").ok().json()["job"].take();
    assert_eq!([&job["done"], &job["shared_requests"]], [12, 6]);
    assert_eq!(mock.seen().len(), 6);
}

#[test(Time)]
fn a_tunes_race_and_final_have_twins() {
    let mock = Mock::new(searches);
    let project = project(&mock, SEARCHING, [0, 4, 4], "");
    for name in ["one", "two"] {
        project.write(&format!("{name}.json"), project.read("acme.json").replace("Email", name));
    }
    let paid = |flags: &str| {
        let before = mock.seen().len();
        let tune = format!("tune --candidate one.json --candidate two.json --repeats 1 {flags}");
        let runs = project.quick(&tune).ok().json()["job"]["done"].as_u64().unwrap() as usize;
        (mock.seen().len() - before) as f64 / runs as f64
    };
    assert_eq!([paid(""), paid("--no-sharing")], [0.5, 1.0]);
}

#[test]
fn a_change_in_the_first_request_shares_nothing() {
    let mock = Mock::new(searches);
    let project = project(
        &mock,
        "[{harness: builtin, model: chat/m}]",
        [0, 0, 2],
        &format!("repeats: 1\n{DESCRIBED}"),
    );
    assert_eq!(project.quick("run").ok().json()["job"]["shared_requests"], 0);
    assert_eq!(mock.seen().len(), 4);
}

#[test]
fn a_refusal_is_not_shared_and_the_retried_run_pays_for_itself() {
    let mock = Mock::new(|seen| match seen.number {
        0 => Answer::error(400, "invalid_request_error", "No"),
        _ => searches(seen),
    });
    let project = project(&mock, SEARCHING, [0, 0, 1], &format!("repeats: 1\n{DESCRIBED}"));
    let job = project.quick("run -j 1").ok().json()["job"].take();
    assert_eq!(
        (mock.seen().len(), &job["shared_requests"], &job["errors"]),
        (3, &json!(0), &json!(0))
    );
}

#[test]
fn a_reply_that_was_asked_for_again_casts_its_doubt_on_both_twins() {
    let mock = Mock::new(|seen| if seen.number == 0 { Answer::Cut } else { searches(seen) });
    let project = project(&mock, SEARCHING, [0, 0, 1], &format!("repeats: 1\n{DESCRIBED}"));
    project.quick("run -j 2").ok();
    let discarded = |run: &serde_json::Value| run["transcript"]["discarded_replies"].clone();
    assert_eq!(Vec::from_iter(project.show_all(|_| true).iter().map(discarded)), [1, 1]);
    assert_eq!(mock.seen().len(), 2);
}

#[test]
fn a_budget_counts_a_shared_reply_once_and_the_job_resumes() {
    let mock = Mock::new(searches);
    let project = project(&mock, SEARCHING, [0, 0, 4], &format!("repeats: 1\n{DESCRIBED}"));
    assert_eq!(project.quick("run -j 1 --budget 2").exits(3).json()["job"]["done"], 4);
    let job = project.run("resume --budget 4 -j 1 --json").ok().json()["job"].take();
    assert_eq!([&job["cost_usd"], &job["saved_usd"]], [4.0, 4.0]);
}

#[test(Time)]
fn a_twin_that_hangs_holds_up_no_other() {
    let mock = Mock::new(|seen| seen.play(&[&[Move::Shell("sh ./wait".into())]]));
    let variants = "variants: {quick: {files: {wait: 'true'}}, stuck: {files: {wait: sleep 100}}}";
    let rest = format!("timeout: 4s\nrepeats: 2\n{variants}");
    let project =
        project(&mock, "[{harness: builtin, model: chat/m, args: [--shell]}]", [0, 0, 1], &rest);
    let outcome = project.quick("run -j 2 --allow-host").ok();
    let capped = |variant| outcome.row("/arms", json!({"variant": variant}))["capped"].clone();
    assert_eq!([capped("quick"), capped("stuck")], [json!({}), json!({"time": 2})]);
    assert_eq!(outcome.json()["job"]["shared_requests"], 2);
}

#[test(Docker, Pip)]
fn claude_code_and_codex_share_until_a_search_shows_the_description() {
    let mock = Mock::new(searches);
    let project = project(&mock, BOTH, [1, 0, 1], &format!("repeats: 1\n{DESCRIBED}"));
    project.edit("suite.yaml", "text: n0", "text: nothing finds nothing");
    let outcome = project.run("run --json").ok();
    assert_eq!((mock.seen().len(), &outcome.json()["job"]["shared_requests"]), (12, &json!(6)));
    for agent in ["claude-code", "codex"] {
        let used = |variant| {
            outcome.count(
                json!({"agent": agent, "variant": variant, "class": "direct", "metric": "used"}),
            )
        };
        assert_eq!([used("old"), used("new")], [(0, 1), (1, 1)]);
    }
    let cache_key = |seen: &Seen| {
        let body: Value = serde_json::from_slice(&seen.body).ok()?;
        Some(body["prompt_cache_key"].as_str()?.to_owned())
    };
    let keys = HashSet::<String>::from_iter(mock.seen().iter().filter_map(cache_key));
    assert_eq!(keys.len(), 2, "Codex has one for each pair of twins");
}

/// Left to itself, it lists this many servers in another order in about one pair of three.
#[test(Release, Docker, Npm, Micromamba)]
fn gemini_cli_keeps_its_servers_in_order_and_the_agents_shell_as_it_was() {
    let mock =
        Mock::new(|seen| seen.play(&[&[Move::Shell("echo threads=$UV_THREADPOOL_SIZE.".into())]]));
    let agents = "[{harness: gemini-cli@0.72.0, model: generate/gemini-2.5-pro}]";
    let decoys = Vec::from_iter((0..20).map(|number| format!("d{number}.json")));
    let rest = format!("decoys: {}\nvariants: {{a: {{}}, b: {{}}}}", json!(decoys));
    let project = project(&mock, agents, [0, 0, 10], &rest);
    decoys.iter().for_each(|name| project.write(name, project.read("acme.json")));
    project.run("run").ok();
    let (first, later): (Vec<_>, Vec<_>) =
        mock.seen().into_iter().partition(|seen| seen.turn() == 0);
    assert_eq!(first.len(), 10);
    assert!(later.len() >= 10 && later.iter().all(|seen| seen.mentions("threads=.")));
}
