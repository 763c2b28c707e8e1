//! The ways to pay less, but for twins: stopping when settled, the flex tier, and a gate that stops early.

use std::time::Duration;

use pickrate_core::wire::ToolName;
use pickrate_core::wire::model::Usage;
use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::{Answer, Mock, Project, Seen, call, prompts};

const PRICES: &str = "prices: {chat/m: {input: 1000, output: 0, cache_read: 0}}";

/// Calls the server three times on a direct prompt. Each reply costs a dollar.
fn thorough(seen: &Seen) -> Answer {
    let send = [call(seen.api, "acme", "invoice_send")];
    let answer = if seen.prompt().starts_with('d') {
        seen.play(&[&send, &send, &send])
    } else {
        seen.play(&[])
    };
    answer.but(|reply| {
        reply.usage = Some(Usage { input: 1000, output: 1, cache_read: 3000, ..Usage::default() })
    })
}

fn with_agent(mock: &Mock, keys: &str, rest: &str) -> Project {
    Project::with_agents(
        mock,
        &format!("[{{harness: builtin, model: chat/m, {keys}}}]"),
        &format!("{PRICES}\n{rest}"),
    )
}

#[test]
fn a_settled_run_ends_there_and_what_it_never_reached_is_unknown() {
    let mock = Mock::new(thorough);
    let rest = format!(
        "repeats: 1\nmetrics: {{used: {{called: '*'}}}}\nvariants: {{a: {{}}, b: {{instructions: B}}}}\n{}",
        prompts([1, 0, 1])
    );
    let project = with_agent(&mock, "stop: settled", &rest);
    let outcome = project.quick("run").ok();
    assert_eq!((mock.seen().len(), &outcome.json()["amount_comparisons"]), (4, &json!([])));
    project.edit("suite.yaml", "metrics: {", "metrics: {listed: {called: invoice_list}, ");
    project
        .run("rescore --suite suite.yaml")
        .ok()
        .says("0/0 0–100%")
        .says("Run the suite again to measure it");
    let metrics = |prompt| {
        project.rows().iter().find(|row| row["prompt_id"] == prompt).unwrap()["metrics"].clone()
    };
    assert_eq!(
        [&metrics("d0")["used"], &metrics("d0")["listed"], &metrics("n0")["listed"]],
        ["yes", "unsettled", "no"]
    );
}

#[test(Time)]
fn a_metric_that_settled_runs_never_reached_has_no_rate_and_decides_no_gate() {
    let mock = Mock::new(|seen| {
        let [send, list] =
            ["invoice_send", "invoice_list"].map(|tool| [call(seen.api, "acme", tool)]);
        match (seen.prompt() < "i3", seen.mentions("Worse")) {
            (true, _) => seen.play(&[]),
            (false, true) => seen.play(&[&send]),
            (false, false) => seen.play(&[&send, &list]),
        }
    });
    // The first is no regression, and the second is one. The baseline can tell neither.
    for (want, instructions) in [("lower", "Bills."), ("higher", "Worse.")] {
        let rest =
            format!("repeats: 2\nmetrics: {{used: {{called: '*'}}}}\n{}", prompts([0, 10, 0]));
        let project = with_agent(&mock, "stop: settled", &rest);
        project.quick("run").ok();
        project.run("baseline set").ok();
        project.edit(
            "suite.yaml",
            "'*'}}",
            &format!("'*'}}, listed: {{called: invoice_list, want: {want}}}}}"),
        );
        let rescored = project.run("rescore --suite suite.yaml --json").ok();
        let rate = rescored.row("/rates", json!({"metric": "listed"}));
        assert_eq!(
            [&rate["estimate"], &rate["bounds"]["range"]],
            [&Value::Null, &json!([0.0, 0.7])]
        );
        project.edit("acme.json", "Invoices and payments.", instructions);
        let night = project.run("run --gate --sandbox process").exits(3);
        night.says(
            "With 14 capped, doubtful or lost indirect runs in the baseline, `listed` is undecided",
        );
    }
}

#[test]
fn a_settled_run_keeps_the_results_of_its_last_reply() {
    let mock = Mock::new(|seen| seen.play(&[&[Move::Search("invoice".into())]]));
    let rest = format!("metrics: {{looked: {{searched: true}}}}\n{}", prompts([1, 0, 0]));
    let outcome = with_agent(&mock, "stop: settled, discovery: search", &rest).quick("run").ok();
    assert_eq!((mock.seen().len(), &outcome.json()["funnels"][0]["surfaced"]), (1, &json!(1)));
}

#[test]
fn a_run_goes_on_while_one_metric_is_open() {
    let mock = Mock::new(thorough);
    let rest = format!(
        "repeats: 1\nmetrics: {{used: {{called: '*'}}, said: {{reply: {{contains: x}}}}}}\n{}",
        prompts([1, 0, 0])
    );
    with_agent(&mock, "stop: settled", &rest).quick("run").ok();
    assert_eq!(mock.seen().len(), 4);
}

fn in_the_flex_tier(served: &str) -> Answer {
    let choice = json!({"message": {"content": "Done."}, "finish_reason": "stop"});
    Answer::json(
        200,
        json!({"choices": [choice], "service_tier": served, "usage": {"prompt_tokens": 1000, "completion_tokens": 1}}),
    )
}

#[test]
fn flex_is_asked_for_and_half_the_price_where_it_was_served_and_no_room_is_no_failure() {
    let mock = Mock::new(|seen| match seen.repeat {
        0..10 => Answer::error(503, "unavailable", "No capacity"),
        10 => Answer::error(408, "timeout", "Timed out"),
        11 => Answer::error(429, "resource_unavailable", "Resource Unavailable"),
        _ => in_the_flex_tier(if seen.prompt() == "d0" { "flex" } else { "default" }),
    });
    let project = with_agent(&mock, "tier: flex", &format!("repeats: 1\n{}", prompts([2, 0, 0])))
        .env("PICKRATE_BACKOFF", "1ms");
    let outcome = project.quick("run").ok().says("`tier: flex` saved nothing on 1 request,");
    assert_eq!(
        (&outcome.json()["job"]["cost_usd"], &outcome.json()["arms"][0]["retries"]),
        (&json!(1.5), &json!(0))
    );
    assert!(
        mock.seen()
            .iter()
            .all(|seen| serde_json::from_slice::<Value>(&seen.body).unwrap()["service_tier"]
                == "flex")
    );
    project.edit("suite.yaml", "model: chat/m", "model: messages/m");
    project.quick("run").refuses(2, "has no `tier: flex`");
}

#[test(Time)]
fn the_wait_in_the_flex_queue_is_neither_a_stall_nor_the_runs_time() {
    let mock = Mock::new(|seen| {
        std::thread::sleep(Duration::from_secs(if seen.turn() == 0 { 5 } else { 0 }));
        thorough(seen)
    });
    let project = with_agent(
        &mock,
        "tier: flex",
        &format!("repeats: 1\ntimeout: 4s\n{}", prompts([1, 0, 0])),
    );
    let outcome = project.env("PICKRATE_STALL_TIMEOUT", "2s").quick("run").ok();
    assert_eq!((mock.seen().len(), &outcome.json()["job"]["capped"]), (4, &json!(0)));
}

#[test(Time)]
fn a_gate_plans_its_cost_pools_nights_and_stops_early() {
    let mock = Mock::new(thorough);
    let project = with_agent(
        &mock,
        "",
        &format!("repeats: 3\nmetrics: {{used: {{called: '*'}}}}\n{}", prompts([5, 0, 0])),
    );
    assert_eq!(project.quick("run").ok().json()["job"]["cached_share"], 0.75);
    project.run("baseline set --last 2").refuses(2, "the suite has 1 complete job");
    project.quick("run").ok();
    project.run("baseline set --last 2 -o baseline.json").ok().says("are now the baseline");

    let plan = project.quick("run --gate --dry-run").ok();
    let month = |change| {
        plan.row("/gate/cheaper", json!({"change": change}))["month_usd"].as_f64().unwrap().round()
    };
    assert_eq!(plan.json()["gate"]["month_usd"].as_f64().unwrap().round(), 1890.0);
    assert_eq!(
        [month("stop: settled"), month("--stop-early"), month("--repeats 2")],
        [473.0, 960.0, 1260.0]
    );
    project.run("run --gate --dry-run").ok().says("A quiet night makes about 16 runs");

    for flags in ["", "--baseline baseline.json"] {
        let night = project.quick(&format!("run --stop-early {flags}")).ok().json();
        assert_eq!((&night["gate"]["status"], &night["job"]["done"]), (&json!("pass"), &json!(5)));
        assert_eq!(night["gate"]["checks"][0]["baseline"], json!([30, 30]));
    }
    project.run("baseline set").refuses(2, "ran with --stop-early");
    project.run("jobs").ok().says("Spent in all: $160.00");

    let night = project.latest_job()["id"].take();
    project.run(&format!("compare {0} {0}", night.as_str().unwrap())).says("ran with --stop-early");
    let fresh = project.env("PICKRATE_DB", "none.db");
    let plan = fresh.quick("run --gate --dry-run --baseline baseline.json").ok().json();
    assert_eq!(plan["gate"]["month_usd"].as_f64().unwrap().round(), 1890.0);
}

#[test(Time)]
fn a_gate_that_could_never_alarm_is_blind_when_it_stops_early_too_and_its_dry_run_says_so() {
    let mock = Mock::new(|seen| seen.uses_acme_if(seen.prompt() == "i0"));
    let project = with_agent(&mock, "", &format!("repeats: 3\n{}", prompts([0, 10, 0])));
    project.quick("run").ok();
    project.run("baseline set").ok();
    assert_eq!(
        project.quick("run --gate --dry-run").ok().json()["detectable"][0]["change"],
        Value::Null
    );
    assert_eq!(project.quick("run --stop-early").exits(3).json()["gate"]["status"], "blind");
}

#[test(Time)]
fn the_list_of_jobs_counts_no_rerun_in_place_of_the_runs_that_were_spared() {
    let mock = Mock::new(|seen| {
        seen.uses_acme_if(!seen.prompt().starts_with('i') || !seen.mentions("Worse"))
    });
    let project = with_agent(
        &mock,
        "",
        &format!("repeats: 3\nmetrics: {{used: {{called: '*'}}}}\n{}", prompts([5, 5, 0])),
    );
    project.quick("run").ok();
    project.run("baseline set").ok();
    project.edit("acme.json", "Invoices and payments.", "Worse.");
    assert_eq!(project.quick("run --stop-early").exits(1).json()["job"]["done"], 20);
    assert_eq!(project.latest_job()["done"], 20);
}

#[test]
fn a_range_of_cost_is_halved_only_where_flex_is_sure_and_never_for_the_judge() {
    let range = |keys: &str, rest: &str| {
        let rest = format!("{rest}\n{}", prompts([1, 0, 0]));
        let plan = with_agent(&Mock::new(thorough), keys, &rest).quick("run --dry-run").ok().json();
        [0, 1].map(|end| plan["cost_range_usd"][end].as_f64().unwrap())
    };
    let [low, high] = range("", "");
    assert_eq!(range("tier: flex", ""), [low / 2.0, high]);
    let judged = "judge: {model: chat/m}\nmetrics: {ok: {judge: Fine?}}";
    let saved = range("", judged)[0] - range("tier: flex", judged)[0];
    assert!((saved - low / 2.0).abs() < 1e-9, "{saved} of {low}");
}

#[test(Time)]
fn a_blind_gate_says_what_a_repeat_costs() {
    let mock = Mock::new(thorough);
    let project = with_agent(&mock, "", &prompts([1, 0, 0]));
    project.quick("run").ok();
    project.run("baseline set").ok();
    let night = project.run("run --gate --sandbox process").exits(3);
    night.says("Add prompts or repeats. Each repeat takes about $4.00.");
}

#[test]
fn a_read_of_a_skill_settles_nothing_until_it_has_worked_and_stop_takes_no_ceiling_on_cost() {
    let arguments = json!({"file_path": "/nowhere/skills/bills/SKILL.md"});
    let read = [Move::Call { tool: ToolName::plain("Read"), arguments }];
    let mock = Mock::new(move |seen| seen.play(&[&read]));
    let project =
        with_agent(&mock, "stop: settled", &format!("repeats: 1\n{}", prompts([1, 0, 0])));
    project.edit("suite.yaml", "server: acme.json", "skill: bills");
    project.write("bills/SKILL.md", crate::plugins::skill("bills"));
    assert_eq!(project.quick("run").ok().count(json!({"metric": "used"})), (0, 1));

    project.write(
        "suite.yaml",
        project.read("suite.yaml") + "\nthresholds: [{amount: cost, ceiling: 1}]",
    );
    project.quick("run").refuses(2, "has `stop`, so its runs do not show their whole cost");
}
