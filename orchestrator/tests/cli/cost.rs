//! Tokens, dollars, estimates and the budget.

use pickrate_core::wire::Reply;
use pickrate_core::wire::model::Usage;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Answer, Latch, Mock, Outcome, Project, Seen, prompts, say};

const PRICE: &str = "{input: 1, output: 5, cache_read: 0.1, cache_write: 1.25}";

/// Each reply costs 25 cents at [`PRICE`].
fn quarter_a_request() -> Mock {
    let usage =
        Some(Usage { input: 50_000, output: 10_000, cache_read: 1_000_000, cache_write: 40_000 });
    Mock::new(move |seen| {
        Answer::Reply(
            Reply {
                text: if seen.question().is_some() { "0.1" } else { "No." }.into(),
                usage,
                ..Reply::default()
            }
            .into(),
        )
    })
}

fn dollars(value: &Value) -> f64 {
    (value.as_f64().unwrap() * 1e9).round() / 1e9
}

#[test]
fn cached_tokens_and_the_judge_are_counted_in_every_api() {
    let mock = quarter_a_request();
    let agents = "[{name: a, harness: builtin, model: chat/m}, {name: b, harness: builtin, model: messages/m}, {name: c, harness: builtin, model: responses/m}]";
    let rest = format!(
        "prices: {{chat/m: &p {PRICE}, messages/m: *p, responses/m: *p}}\njudge: messages/m\nmetrics: {{m: {{judge: 'Well?'}}}}\n"
    );
    let job =
        Project::with_agents(&mock, agents, &(rest + &prompts([0, 0, 2]))).quick("run").ok().json();
    assert_eq!(
        [&job["job"]["cost_usd"], &job["job"]["judge_spend"]["cost_usd"]].map(dollars),
        [2.0, 0.5]
    );
    assert_eq!(job["effort"].as_array().unwrap().len(), 3);
    for row in job["effort"].as_array().unwrap() {
        assert_eq!(
            row["tokens"],
            json!({"input": 100_000, "output": 20_000, "cache_read": 2_000_000, "cache_write": 80_000})
        );
        assert_eq!(dollars(&row["cost_usd"]), 0.5);
    }
}

#[test(Time)]
fn the_providers_own_figure_is_used_and_a_missing_price_is_never_guessed() {
    let mock = Mock::new(|_| {
        Answer::json(
            200,
            json!({"choices": [{"message": {"content": "No."}}], "usage": {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.125}}),
        )
    });
    assert_eq!(
        Project::on(&mock, &prompts([0, 0, 2])).quick("run").ok().json()["job"]["cost_usd"],
        0.25
    );

    let mock = quarter_a_request();
    let project = Project::on(&mock, &prompts([0, 0, 3]));
    project.quick("run --budget 5").refuses(2, "--budget needs a price for local/m");
    project.write(
        "suite.yaml",
        project.read("suite.yaml") + "prices: {local/m: {input: 1, output: 5}}",
    );
    let job =
        project.quick("run --budget 5 -j 1").exits(3).says("the budget cannot be kept").json();
    assert_eq!((&job["job"]["cost_usd"], mock.seen().len()), (&Value::Null, 1));
    project.run("resume --budget none").ok().says("cost unknown");
}

#[test]
fn a_reply_from_a_model_with_no_price_stops_a_budget_and_is_named() {
    let mock = Mock::new(|_| say("No.").but(|reply| reply.model = "fallback".into()));
    let rest = format!("prices: {{local/m: {PRICE}}}\n{}", prompts([0, 0, 3]));
    let job = Project::on(&mock, &rest).quick("run --budget 5 -j 1").exits(3);
    let job = job.says("a reply from local/fallback used tokens that have no price").json();
    assert_eq!((&job["job"]["cost_usd"], mock.seen().len()), (&Value::Null, 1));
}

#[test(Time)]
fn the_budget_is_a_hard_stop_that_can_be_raised() {
    let mock = quarter_a_request();
    let project =
        Project::on(&mock, &format!("prices: {{local/m: {PRICE}}}\n{}", prompts([0, 0, 20])));
    let job =
        project.quick("run --budget 1.9 -j 3").exits(3).says("the budget of $1.90 is spent").json();
    let requests = mock.seen().len();
    assert!(
        (8..=10).contains(&requests),
        "it overshoots by no more than the requests in flight: {requests}"
    );
    assert_eq!(
        (dollars(&job["job"]["cost_usd"]), &job["job"]["errors"]),
        (requests as f64 / 4.0, &json!(0))
    );
    project.run("resume").exits(3);
    assert_eq!(mock.seen().len(), requests);
    assert_eq!(
        dollars(&project.run("resume --budget 10 --json").ok().json()["job"]["cost_usd"]),
        5.0
    );
}

#[test(Time)]
fn a_dry_run_estimates_from_earlier_jobs_or_says_that_it_has_none() {
    let mock = quarter_a_request();
    let project = Project::on(
        &mock,
        &format!("repeats: 6\nprices: {{local/m: {PRICE}}}\n{}", prompts([0, 40, 0])),
    );
    project
        .run("run --dry-run")
        .ok()
        .says("240 runs: 40 prompts × 1 variant × 1 agent × 6 repeats")
        .says("any rate 13.3")
        .says("there is no earlier job");
    assert!(mock.seen().is_empty() && !project.path(".pickrate").exists());

    project.quick("run --repeats 2").ok();
    let estimate = project.run("run --dry-run --json").ok().json();
    assert_eq!(
        (dollars(&estimate["cost_usd"]), &estimate["detectable"][0]["change"]),
        (60.0, &json!(0.066)),
        "40 pairs of runs that agree do not show that all runs would"
    );
    assert!(estimate["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_dry_run_goes_only_by_a_job_that_ran_in_the_same_way() {
    let mock = quarter_a_request();
    let rest = format!("prices: {{local/m: {PRICE}}}\nprompts: {{direct: [a, b]}}\n");
    let project = Project::on(&mock, &rest);
    project.quick("run").ok();
    let suite = project.read("suite.yaml");
    let cost = |suite: String| {
        project.write("suite.yaml", suite);
        project.run("run --dry-run --json").ok().json()["cost_usd"].as_f64()
    };
    let agent =
        |keys: &str| suite.replace("harness: builtin", &format!("harness: builtin, {keys}"));
    assert_eq!(cost(suite.clone() + "variants: {old: {}, new: {instructions: New.}}"), Some(1.0));
    assert_eq!(cost(suite.replace("[a, b]", "[a, b, c]")), Some(0.75));
    for other in [
        agent("stop: first_call"),
        agent("discovery: search"),
        suite.clone() + "max_turns: 2",
        suite.clone() + "variants: {a: {settings: {stream: true}}}",
        suite.clone() + "judge: local/m\nmetrics: {m: {judge: 'Well?'}}",
        suite.replace("[a, b]", "[a, c, d]"),
        suite.replace("[a, b]", "[a, b], negative: [c]"),
    ] {
        assert_eq!(cost(other.clone()), None, "{other}");
    }
}

#[test]
fn a_dry_run_that_could_show_no_change_says_how_many_repeats_could() {
    let project = Project::on(&quarter_a_request(), &prompts([2, 0, 0]));
    let row = |repeats: u64| {
        project.run(&format!("run --dry-run --json --repeats {repeats}")).ok().json()["detectable"]
            [0]
        .take()
    };
    let needed = row(1)["repeats_needed"].as_u64().unwrap();
    assert!(row(needed - 1)["change"].is_null() && row(needed)["change"].is_f64());
    project.run("run --dry-run --repeats 1").ok().says(&format!("none below {needed} repeats"));
}

#[test]
fn replies_that_break_off_count_towards_the_budget() {
    let begun = json!({"type": "message_start", "message": {"usage": {"input_tokens": 1_000_000}}});
    let mock = Mock::new(move |_| Answer::Status(200, Vec::new(), format!("data: {begun}\n\n")));
    let rest = format!("prices: {{messages/m: {PRICE}}}\n{}", prompts([0, 0, 1]));
    let project = Project::with_agents(&mock, "[{harness: builtin, model: messages/m}]", &rest);
    let job = project.quick("run --budget 1.5").exits(3).json();
    assert_eq!((&job["job"]["cost_usd"], mock.seen().len()), (&json!(2.0), 2));
}

/// The job of one run on `provider`, whose replies are `answer`'s.
fn one_run(provider: &str, answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Outcome {
    let prices =
        format!("prices: {{{provider}/m: {PRICE}, {provider}/big: {{input: 4, output: 20}}}}\n");
    let agents = format!("[{{harness: builtin, model: {provider}/m}}]");
    Project::with_agents(&Mock::new(answer), &agents, &(prices + &prompts([0, 0, 1])))
        .quick("run")
        .ok()
}

#[test]
fn advisors_hour_caches_and_searches_are_charged_and_a_stated_zero_is_not_believed() {
    let own = json!({"input_tokens": 9_000, "output_tokens": 200, "cache_creation_input_tokens": 10_000, "cache_creation": {"ephemeral_1h_input_tokens": 10_000}});
    let advice = json!({"type": "advisor_message", "model": "big", "input_tokens": 5_000, "output_tokens": 1_000});
    let usage = json!({"input_tokens": 9_000, "cost": 0, "iterations": [own, advice], "server_tool_use": {"web_search_requests": 3}});
    let reply = json!({"content": [{"type": "text", "text": "No."}], "stop_reason": "end_turn", "usage": usage});
    let job = one_run("messages", move |_| Answer::json(200, reply.clone()))
        .says("$0.0300 of the cost is an estimate")
        .json();
    assert_eq!(
        dollars(&job["job"]["cost_usd"]),
        0.1,
        "1 cent of tokens, 2 of cache, 4 of advice and 3 of searches"
    );
}

#[test]
fn what_a_provider_never_reported_is_estimated_and_marked() {
    let words = "word ".repeat(8_000);
    let piece = json!({"choices": [{"delta": {"content": words}}]});
    let cut_once = one_run("chat", move |seen| match seen.number {
        0 => Answer::Status(200, Vec::new(), format!("data: {piece}\n\n")),
        _ => say("No.")
            .but(|reply| reply.usage = Some(Usage { input: 1, output: 1, ..Usage::default() })),
    });
    let all_zeros = one_run("chat", move |_| say(&words));
    for job in [cut_once, all_zeros] {
        let spend =
            job.says("of the cost is an estimate, for 1 request").json()["job"]["agent_spend"]
                .take();
        let estimate = dollars(&spend["estimated_usd"]);
        assert!(
            (0.0501..0.051).contains(&estimate) && dollars(&spend["cost_usd"]) >= estimate,
            "10,000 tokens and a prompt: {spend}"
        );
    }
}

#[test]
fn a_request_that_is_abandoned_is_charged_for_its_prompt() {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |_| {
        held.pass();
        say("No.")
    });
    let project =
        Project::on(&mock, &format!("prices: {{local/m: {PRICE}}}\n{}", prompts([0, 0, 1])));
    let running = project.start("run --sandbox process --json");
    latch.wait_until_holding(1);
    running.signal(Signal::INT);
    running.wait_for("Interrupt again");
    running.signal(Signal::INT);
    let spend = running.finish().exits(130).json()["job"]["agent_spend"].take();
    latch.open();
    assert_eq!(
        dollars(&spend["estimated_usd"]),
        mock.seen()[0].body.len().div_ceil(4) as f64 / 1e6
    );
}

#[test]
fn with_no_price_a_broken_reply_makes_a_stated_cost_a_lower_bound() {
    let whole = json!({"choices": [{"message": {"content": "No."}}], "usage": {"prompt_tokens": 9, "cost": 0.5}});
    let mock =
        Mock::new(
            move |seen| {
                if seen.number == 0 { Answer::Cut } else { Answer::json(200, whole.clone()) }
            },
        );
    Project::on(&mock, &prompts([0, 0, 1])).quick("run").ok().says("the cost is a lower bound");
}

#[test]
fn a_known_model_needs_no_price_in_the_suite() {
    let mock = quarter_a_request();
    let project = Project::with_agents(
        &mock,
        "[{harness: builtin, model: messages/claude-haiku-5-5}]",
        &prompts([0, 0, 1]),
    );
    project
        .run("run --dry-run")
        .ok()
        .says("From $0.0001 to $0.0068. That assumes 2 to 6 turns a run");
    project.run("run --budget 1 --sandbox process").ok().says("$0.12 at list prices of 2026-10-26");
}
