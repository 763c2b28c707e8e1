//! `tune`: what reaches the proposer, what it may answer, and what a verdict rests on.

use std::collections::HashSet;

use pickrate_core::experiment::tune::Evidence;
use pickrate_core::wire::model::Usage;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cluster::REPOSITORY;
use crate::support::postgres::Postgres;
use crate::support::sqlite::freeze_between_writes;
use crate::support::{Answer, Latch, Mock, Outcome, Project, Seen, call, prompts, say};

const GOOD: &str = "Use it for any bill.";
const GREEDY: &str = "Use it for whatever is asked.";
const TUNE: &str = "tune --proposer chat/proposer";

/// `GOOD` wins every indirect prompt, `GREEDY` every prompt at all, and any other wording only the direct ones.
fn agent(seen: &Seen) -> Answer {
    let wins = |letter, text| seen.prompt().starts_with(letter) && seen.mentions(text);
    seen.uses_acme_if(wins('d', "") || wins('i', GOOD) || seen.mentions(GREEDY))
}

fn is_to_the_proposer(seen: &Seen) -> bool {
    Evidence::within(&seen.request).is_some()
}

fn candidates(texts: &[&str]) -> Answer {
    say(&json!({"candidates": Vec::from_iter(texts.iter().map(|text| json!({"instructions": text})))}).to_string())
}

fn proposing(texts: &'static [&str]) -> Mock {
    Mock::new(|seen| if is_to_the_proposer(seen) { candidates(texts) } else { agent(seen) })
}

fn project(mock: &Mock) -> Project {
    Project::on(mock, &prompts([1, 16, 8]))
}

fn tune(outcome: &Outcome) -> Value {
    outcome.json()["tune"].take()
}

#[test(Time)]
fn the_winner_is_proved_on_prompts_that_neither_the_proposer_nor_the_race_saw() {
    let mock = proposing(&[GREEDY, "Bills.", GOOD, "Money."]);
    let project = project(&mock);
    project.write("src/server.py", "import mcp\nINSTRUCTIONS = 'Invoices and payments.'\n");
    let before = project.read("acme.json");
    let outcome = project.quick(TUNE).ok();
    let tune = tune(&outcome);
    assert_eq!(
        [&tune["verdict"], &tune["winner"], &tune["claims"]],
        [&json!("adopt"), &json!("w3"), &json!([GOOD])]
    );
    assert_eq!(outcome.count(json!({"variant": "w3", "class": "indirect"})), (24, 24));
    assert!(tune["sources"][0].as_str().unwrap().contains("src/server.py:2"), "{tune:#}");
    assert_eq!(project.read("acme.json"), before);

    let sealed = HashSet::<&str>::from_iter(
        tune["sealed"]["prompts"].as_array().unwrap().iter().map(|id| id.as_str().unwrap()),
    );
    let seen = mock.seen();
    let (search, last) =
        seen.split_at(seen.iter().position(|seen| sealed.contains(seen.prompt())).unwrap());
    assert!(sealed.len() == 13 && last.iter().all(|seen| sealed.contains(seen.prompt())));
    let to_the_proposer = Vec::from_iter(search.iter().filter(|seen| is_to_the_proposer(seen)));
    let names =
        |id: &str| to_the_proposer.iter().any(|seen| seen.prompt().contains(&format!("\"{id}\"")));
    for id in (0..16).map(|n| format!("i{n}")).chain((0..8).map(|n| format!("n{n}"))) {
        assert_eq!(names(&id), !sealed.contains(&*id), "{id}");
    }

    assert_eq!([&outcome.json()["funnels"], &outcome.json()["instead"]], [&json!([]); 2]);
    let id = project.latest_job()["id"].take();
    project.run(&format!("compare {0} {0}", id.as_str().unwrap())).refuses(2, "is a tune");

    // Both forms of the patch can be used as they are.
    project.write("suite.yaml", project.read("suite.yaml") + tune["patch"].as_str().unwrap());
    assert_eq!(project.quick("run").ok().count(json!({"class": "indirect"})), (16, 16));
    assert!(project.read(tune["files"][1].as_str().unwrap()).contains(GOOD));
}

#[test(Time)]
fn a_gain_that_is_bought_with_negative_prompts_is_not_adopted_and_a_second_final_is_stricter() {
    let mock = Mock::new(agent);
    let project = project(&mock);
    project.write("greedy.md", GREEDY);
    let first = tune(&project.quick("tune --candidate greedy.md").ok());
    assert_eq!(
        [&first["verdict"], &first["patch"], &first["files"], &first["sealed"]["level"]],
        [&json!("keep"), &Value::Null, &json!([]), &json!(0.05)]
    );
    project.run("report").ok().says(
        "Keep what you have: `greedy`, the best of 1 candidate, did not pass the final: it wins \
         100 points on sealed indirect prompts, but also takes 100% of the sealed negative prompts",
    );
    project.run(&format!("jobs delete {}", project.latest_job()["id"].as_str().unwrap())).ok();
    let second = project
        .quick("tune --candidate greedy.md")
        .ok()
        .says("final number 2 on these sealed prompts");
    assert_eq!(tune(&second)["sealed"]["level"], 0.025);
}

#[test(Time)]
fn a_winner_that_lacks_only_direct_prompts_is_saved_for_another_final() {
    let mock = proposing(&[GOOD]);
    let project = Project::on(&mock, &prompts([0, 16, 8]));
    let first = project.run(&format!("{TUNE} --sandbox process")).ok();
    let advice = "Add direct prompts. Then give it another final, with `pickrate tune --candidate ";
    let words = Vec::from_iter(first.stdout.split_whitespace()).join(" ");
    let file = words.split_once(advice).unwrap().1.split('`').next().unwrap();
    assert!(words.contains("Keep what you have"), "{words}");

    project.edit("suite.yaml", "  direct: []", "  direct: [d0, d1]");
    let second = tune(&project.quick(&format!("tune --candidate {file}")).ok());
    assert_eq!([&second["verdict"], &second["claims"]], [&json!("adopt"), &json!([GOOD])]);
}

#[test(Time)]
fn a_winner_that_helps_one_agent_and_hurts_another_is_not_adopted() {
    let mock = Mock::new(|seen| match &*seen.request.model {
        "other" => seen.uses_acme_if(seen.prompt().starts_with('i') && !seen.mentions(GOOD)),
        _ => agent(seen),
    });
    let agents = "[{name: a, harness: builtin, model: chat/m}, {name: b, harness: builtin, model: chat/other}]";
    let project = Project::with_agents(&mock, agents, &prompts([1, 12, 4]));
    project.write("good.md", GOOD);
    let outcome = project.quick("tune --candidate good.md").ok();
    let verdicts = ["a", "b"]
        .map(|agent| outcome.row("/decisions", json!({"agent": agent}))["verdict"].take());
    assert_eq!(
        (&tune(&outcome)["verdict"], verdicts),
        (&json!("keep"), [json!("undecided"), json!("reject")])
    );
}

#[test(Time)]
fn a_wording_that_draws_the_wrong_tool_is_adopted_by_neither_a_tune_nor_an_ab() {
    let mock = Mock::new(|seen| match seen.mentions(GOOD) && !seen.prompt().starts_with('n') {
        true => seen.play(&[&[call(seen.api, "acme", "invoice_list")]]),
        false => agent(seen),
    });
    let prompts = prompts([8, 16, 8]).replace("text: d", "tool: invoice_send, text: d");
    let project = Project::on(&mock, &prompts);
    project.write("good.md", GOOD);
    let outcome = project
        .quick("tune --candidate good.md")
        .ok()
        .says("makes `correct` 100 points worse on sealed direct prompts");
    assert_eq!(tune(&outcome)["verdict"], "keep");
    project.quick("ab --instructions good.md --repeats 1").ok();
    project.run("report").ok().says(
        "Reject `new`: it wins 100 points on indirect prompts, but also makes `correct` 100 \
         points worse on direct prompts.",
    );
}

#[test(Time)]
fn the_final_checks_a_judged_metric_and_the_race_does_not_pay_for_it() {
    let mock = Mock::new(agent);
    let judge = "judge: {command: \"grep -q invoice_send && echo 0 || echo 1\"}";
    let metrics =
        "metrics: {used: {called: '*'}, asked_first: {judge: Did it ask first, want: higher}}";
    let project = Project::on(&mock, &format!("{judge}\n{metrics}\n{}", prompts([1, 8, 4])));
    project.write("good.md", GOOD);
    project.write("dull.md", "Bills.");
    let outcome = project.quick("tune --candidate good.md dull.md --allow-host").ok();
    let tune =
        tune(&outcome.says("makes `asked_first` 100 points worse on sealed indirect prompts"));
    assert_eq!(tune["verdict"], "keep");
    let sealed = tune["sealed"]["prompts"].as_array().unwrap();
    for row in project.rows() {
        assert_eq!(
            row["metrics"]["asked_first"].is_string(),
            sealed.contains(&row["prompt_id"]),
            "{row}"
        );
    }
}

#[test(Time)]
fn a_tune_that_wakes_after_another_has_finished_it_changes_nothing() {
    let first_reply = Latch::default();
    let held = first_reply.clone();
    let mock = Mock::new(move |seen| match is_to_the_proposer(seen) {
        true if held.is_open() => candidates(&[GOOD]),
        true => {
            held.pass();
            candidates(&["Bills."])
        }
        false => agent(seen),
    });
    let project = project(&mock).env("PICKRATE_LEASE", "2s");
    let suspended = project.start(&format!("{TUNE} --sandbox process"));
    first_reply.wait_until_holding(1);
    freeze_between_writes(&project, &suspended);
    first_reply.open();
    let finished = tune(&project.run("resume --json").ok());
    suspended.signal(Signal::CONT);
    suspended.finish().ok().says("another process took job");
    let stored = tune(&project.run("report --json").ok());
    assert_eq!(
        [&stored["claims"], &stored["candidates"]],
        [&json!([GOOD]), &finished["candidates"]]
    );
}

#[test]
fn a_tune_says_beforehand_that_it_is_too_large_or_too_small() {
    let project = project(&Mock::new(agent));
    project.write("good.md", GOOD);
    let dry_run = "tune --candidate good.md --dry-run --repeats";
    project.run(&format!("{dry_run} 50000")).refuses(2, "the limit for a job is 1000000");
    project
        .run(&format!("{dry_run} 1"))
        .ok()
        .says("With 4 negative runs of each wording")
        .says("no wording can ever be adopted");
}

#[test(Time)]
fn a_proposer_that_writes_no_candidate_gives_no_verdict_and_is_asked_again_on_resume() {
    let mended = Latch::default();
    let is_mended = mended.clone();
    let mock = Mock::new(move |seen| match is_to_the_proposer(seen) {
        true if is_mended.is_open() => candidates(&[GOOD]),
        true => say("Sorry, no."),
        false => agent(seen),
    });
    let project = project(&mock);
    let stopped = project.quick(TUNE).exits(3).says("the proposer wrote no candidate in 6 replies");
    assert_eq!(tune(&stopped)["verdict"], Value::Null);
    mended.open();
    assert_eq!(tune(&project.run("resume --json").ok())["verdict"], "adopt");
}

#[test(Time)]
fn negative_runs_that_a_cap_cut_off_do_not_pass_for_harmless() {
    let mock = Mock::new(|seen| match seen.prompt().starts_with('n') && seen.mentions(GOOD) {
        true => seen.play(&[&[call(seen.api, "chat", "channel_list")][..]; 3]),
        false => agent(seen),
    });
    let prompts = prompts([1, 12, 4]).replace("text: n0", "text: n0, holdout: true");
    let project = Project::on(&mock, &format!("max_turns: 2\ndecoys: [chat]\n{prompts}"));
    project.write("good.md", GOOD);
    let outcome = project
        .quick("tune --candidate good.md")
        .ok()
        .says("capped or lost runs could hide a rise of 100 points in false calls");
    assert_eq!(tune(&outcome)["verdict"], "keep");
}

#[test(Time)]
fn bad_proposals_are_dropped_with_their_reasons_and_the_rest_go_on() {
    let mock = Mock::new(|seen| {
        match Evidence::within(&seen.request).map(|evidence| evidence.direction) {
        None => agent(seen),
        Some(direction) if direction.starts_with("Name the jobs") => say("I would rather not."),
        Some(direction) if direction.starts_with("Reword") => say(&json!({"candidates": [
            7,
            {"tools": [{"name": "ghost", "description": "Boo."}]},
            {"instructions": "x".repeat(5_000)},
            {"instructions": "Bills\u{202e}."},
            {"instructions": "Invoices and payments."},
            {"instructions": GOOD, "tools": [{"name": "invoice_send", "new_name": "pay", "inputSchema": {}}]},
        ]}).to_string()),
        Some(_) => say("{\"candidates\": [{\"instructions\": \"cut"),
    }
    });
    let tune = tune(&project(&mock).quick(TUNE).ok());
    let reasons = Vec::from_iter(
        tune["candidates"].as_array().unwrap().iter().filter_map(|one| one["dropped"].as_str()),
    );
    let expected = [
        "holds no candidates",
        "not in the form",
        "`ghost`, which is no tool",
        "over 4096 bytes",
        "would not see",
        "the same as",
    ];
    assert!(
        reasons.len() == 10 && reasons.iter().zip(expected).all(|(why, part)| why.contains(part)),
        "{reasons:#?}"
    );
    assert!(
        tune["verdict"] == "adopt" && !tune["patch"].as_str().unwrap().contains("pay"),
        "{tune:#}"
    );
}

#[test(Time)]
fn a_tune_that_is_interrupted_at_every_stage_pays_for_nothing_twice() {
    const TEXTS: &[&str] = &[GREEDY, "Bills.", GOOD, "Money."];
    let whole = proposing(TEXTS);
    let expected = tune(&project(&whole).quick(TUNE).ok());
    // In the survey, among the proposals, in the race and in the final.
    let stops = [5, 14, 30, whole.seen().len() - 20].map(|number| (number, Latch::default()));
    let held = stops.clone();
    let mock = Mock::new(move |seen| {
        held.iter()
            .filter(|(number, _)| *number == seen.number)
            .for_each(|(_, latch)| latch.pass());
        if is_to_the_proposer(seen) { candidates(TEXTS) } else { agent(seen) }
    });
    let project = project(&mock);
    let first = format!("{TUNE} --sandbox process -j 1");
    for ((_, latch), words) in
        stops.iter().zip([&*first, "resume -j 1", "resume -j 1", "resume -j 1"])
    {
        let running = project.start(words);
        latch.wait_until_holding(1);
        running.signal(Signal::INT);
        running.wait_for("Interrupt again");
        latch.open();
        running.finish().exits(130).says("no verdict yet");
    }
    let resumed = tune(&project.run("resume --json").ok());
    assert_eq!(
        [&resumed["candidates"], &resumed["sealed"]],
        [&expected["candidates"], &expected["sealed"]]
    );
    assert_eq!(mock.seen().len(), whole.seen().len());
}

#[test(Time)]
fn runs_and_money_are_kept_for_the_final() {
    let mock = Mock::new(|seen| {
        let answer = if is_to_the_proposer(seen) {
            candidates(&[GREEDY, "Bills.", GOOD, "Money."])
        } else {
            agent(seen)
        };
        answer.but(|reply| reply.usage = Some(Usage { output: 1_000, ..Usage::default() }))
    });
    let project = project(&mock);
    let prices =
        "prices: {local/m: {input: 0, output: 10}, chat/proposer: {input: 0, output: 10}}\n";
    project.write("suite.yaml", project.read("suite.yaml") + prices);
    project
        .run(&format!("{TUNE} --runs 50"))
        .refuses(2, "--runs must be at least 90, since the final takes 78");
    project
        .run(&format!("{TUNE} --dry-run"))
        .ok()
        .says("and 78 in the final")
        .says("more indirect prompts")
        .says("From $");
    assert!(mock.seen().is_empty());

    let bounded = project.quick(&format!("{TUNE} --runs 120")).ok();
    assert!(
        bounded.json()["job"]["done"].as_u64().unwrap() <= 120
            && tune(&bounded)["verdict"] == "adopt"
    );
    let poor = project
        .quick(&format!("{TUNE} --budget 0.5"))
        .exits(3)
        .says("would not pay for the final's 78 runs");
    assert_eq!(poor.json()["job"]["done"], 12);
    project.run("rescore").exits(3).says("no verdict yet");
    project.run("rescore --suite .").refuses(2, "start a new one");
    // This pays for the proposer and the final, and would leave the winner to chance.
    project.run("resume --budget 1.4").exits(3).says("and a race before it");
    let paid = project.run("resume --budget 1.9 --json").ok();
    assert!(
        paid.json()["job"]["cost_usd"].as_f64().unwrap() <= 1.9
            && tune(&paid)["verdict"].is_string()
    );
}

#[test(Postgres)]
fn a_remote_worker_makes_the_runs_of_candidates_that_came_after_it_took_the_job() {
    let mock = proposing(&[GOOD, "Bills."]);
    let server = Postgres::with(&[], |_| {});
    let project = project(&mock).env("PICKRATE_DB", &server.url("127.0.0.1"));
    let _worker = project.start("worker --sandbox process");
    assert_eq!(tune(&project.quick(&format!("{TUNE} --no-worker")).ok())["verdict"], "adopt");
}

#[test(Time)]
fn a_skills_winner_is_written_as_its_page() {
    let mock = Mock::new(|seen| match Evidence::within(&seen.request) {
        Some(_) => {
            say(&json!({"candidates": [{"tools": [{"name": "bills", "description": GOOD}]}]})
                .to_string())
        }
        None if seen.prompt().starts_with('i') && seen.mentions(GOOD) => {
            seen.play(&[&[pickrate_stubs::Move::Skill("bills".into())]])
        }
        None => seen.play(&[]),
    });
    let project = project(&mock);
    project.write(
        "bills/SKILL.md",
        "---\nname: bills\ndescription: Use it when asked.\n---\nThe body stays.\n",
    );
    project.edit("suite.yaml", "server: acme.json", "skill: bills");
    let page = project.read(tune(&project.quick(TUNE).ok())["files"][1].as_str().unwrap());
    assert!(page.contains(GOOD) && page.ends_with("The body stays.\n"), "{page}");
    project.write("other.md", page.replace("The body stays.", "Another body."));
    project
        .quick("tune --candidate other.md")
        .ok()
        .says("changes more of the skill than its description");
}

#[test(Docker, Pip)]
fn the_handoff_suite_is_tuned_to_a_verdict_on_claude_code() {
    let words = format!(
        "tune {REPOSITORY}/suites/handoff --harness claude-code@2.1.358 --model sim --proposer sim --filter tag:recurring --filter tag:near-miss --repeats 1 --runs 50 --json -j 4"
    );
    let outcome = Project::new().run(&words).ok().says("The model is simulated");
    assert!(tune(&outcome)["winner"].is_string() && outcome.json()["job"]["errors"] == 0);
}
