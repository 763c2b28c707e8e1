//! Comparisons of wordings, with rates that the mock scripts.

use serde_json::json;

use crate::support::{Answer, Latch, Mock, Project, Seen, call, prompts};

const NEW: &str = "Use Acme for anything to do with getting paid.";

/// The new wording wins 21 of 240 indirect runs, in eight prompts, and changes nothing else.
fn small_gain(seen: &Seen) -> Answer {
    let (class, number) = seen.prompt().split_at(1);
    let wins = [5, 4, 3, 3, 2, 2, 1, 1].get(number.parse::<usize>().unwrap()).copied().unwrap_or(0);
    seen.uses_acme_if(
        seen.turn() == 0
            && (class == "d" || (class == "i" && seen.mentions(NEW) && seen.repeat < wins)),
    )
}

fn with_new_wording(mock: &Mock, rest: &str) -> Project {
    let project = Project::on(mock, rest);
    project.write("new.md", format!("{NEW}\r\n"));
    project
}

#[test(Time)]
fn a_gain_on_indirect_prompts_is_told_from_no_evidence_on_the_rest() {
    let mock = Mock::new(small_gain);
    let project = with_new_wording(
        &mock,
        &format!(
            "repeats: 6\nvariants: {{old: {{}}, new: {{instructions: {{file: new.md}}}}}}\n{}",
            prompts([10, 40, 40])
        ),
    );
    let job = project.quick("run").ok();
    let outcome = |class| {
        let counts =
            ["old", "new"].map(|variant| job.count(json!({"class": class, "variant": variant})));
        (counts, job.row("/comparisons", json!({"class": class}))["verdict"].take())
    };
    assert_eq!(outcome("direct"), ([(60, 60), (60, 60)], json!("inconclusive")));
    assert_eq!(outcome("indirect"), ([(0, 240), (21, 240)], json!("higher")));
    assert_eq!(outcome("negative"), ([(0, 240), (0, 240)], json!("inconclusive")));
    project.run("report --all").ok().says(
        "On indirect prompts, 0/240 → 21/240: higher for these prompts (+5.1 to +12.4 points), and for similar ones (+0.3 to +17.6). \
         On negative prompts, 0/240 → 0/240: inconclusive; a rise of over 1.0 points is ruled out",
    );
    let three = job.row("/consistency", json!({"class": "indirect", "variant": "new", "k": 3}));
    assert!(
        (three["pass_at_k"]["estimate"].as_f64().unwrap() - 6.5 / 40.0).abs() < 1e-12,
        "{three}"
    );
    assert!(
        (three["pass_all_k"]["estimate"].as_f64().unwrap() - 0.8 / 40.0).abs() < 1e-12,
        "{three}"
    );
}

#[test(Time)]
fn ab_shows_the_diff_and_stops_at_the_first_round_with_a_valid_verdict() {
    let mock = Mock::new(small_gain);
    let project = with_new_wording(&mock, &format!("repeats: 6\n{}", prompts([0, 12, 4])));
    let job = project
        .quick("ab --instructions new.md")
        .ok()
        .says(&format!("- Invoices and payments. + {NEW}"));
    // Round 1's 0 to 8 has p = 1/256, which would do for a single look and not for one of six.
    let stopped = job.json()["stopped"].take();
    let json = job.json();
    assert_eq!((&stopped["round"], &stopped["decision"]), (&json!(2), &json!("higher")));
    assert!((stopped["level"].as_f64().unwrap() - 0.002).abs() < 1e-12);
    // The four negative prompts go on to the last round, and the indirect ones do not.
    assert_eq!((&json["job"]["status"], &json["job"]["done"]), (&json!("complete"), &json!(96)));
    assert_eq!(
        mock.seen().iter().filter(|seen| seen.turn() == 0).count(),
        96,
        "no other run is paid for"
    );
    assert_eq!(job.row("/comparisons", json!({"class": "indirect"}))["level"], stopped["level"]);
    project
        .run("report --all")
        .ok()
        .says("Stopped early, saving 96 runs: indirect used had a verdict after round 2 of 6")
        .says("are 99.8%")
        .says("On negative prompts, 0/24 → 0/24");
    assert_eq!(project.run("resume --json").ok().json()["comparisons"], json["comparisons"]);
    project.run("baseline set").refuses(2, "is an A/B");
}

#[test(Time)]
fn an_inconclusive_ab_exits_0_and_says_what_would_settle_it() {
    let mock = Mock::new(small_gain);
    let project = with_new_wording(&mock, &format!("repeats: 2\n{}", prompts([0, 2, 0])));
    let report = project
        .run("ab --instructions new.md --sandbox process --all")
        .ok()
        .says("0/4 → 4/4: inconclusive");
    report
        .says("To settle a change of 100 points, a new job needs about")
        .says("No negative prompts were run");
    assert!(project.run("report --json").ok().json().get("stopped").is_none());
}

#[test(Time)]
fn with_a_margin_ab_stops_once_the_change_is_shown_to_be_small() {
    let mock = Mock::new(small_gain);
    let project = with_new_wording(&mock, &format!("repeats: 6\n{}", prompts([0, 0, 20])));
    project.quick("ab --instructions new.md").refuses(2, "there are no indirect prompts");
    let stopped = project
        .quick("ab --instructions new.md --on negative:used --margin 10")
        .ok()
        .json()["stopped"]
        .take();
    assert_eq!((&stopped["round"], &stopped["decision"]), (&json!(2), &json!("equivalent")));
}

#[test(Time)]
fn an_ab_that_was_stopped_midway_resumes_to_the_same_verdict() {
    let mended = Latch::default();
    let is_mended = mended.clone();
    let mock = Mock::new(move |seen| match seen.number < 25 || is_mended.is_open() {
        true => seen.uses_acme_if(seen.mentions(NEW)),
        false => Answer::error(402, "billing_error", "No credit"),
    });
    let project = with_new_wording(&mock, &format!("repeats: 6\n{}", prompts([0, 7, 0])));
    let halted = project.quick("ab --instructions new.md -j 1").exits(3);
    assert_eq!(
        halted.row("/comparisons", json!({}))["verdict"],
        "inconclusive",
        "0 of 7 to 7 of 7 is no verdict at an early look's level"
    );
    mended.open();
    assert_eq!(project.run("resume --json").ok().json()["stopped"]["round"], 2);
}

#[test(Time)]
fn ablation_finds_which_part_of_a_variant_did_it() {
    let mock = Mock::new(|seen| match seen.mentions("Shiny") {
        true => seen.play(&[&[call(
            seen.api,
            "acme",
            if seen.mentions("__bill") { "bill" } else { "invoice_send" },
        )]]),
        false => seen.uses_acme_if(false),
    });
    let variants = "variants: {old: {}, new: {instructions: {file: new.md}, tools: {invoice_send: {name: bill, description: Shiny.}}}}";
    let project = with_new_wording(
        &mock,
        &format!("{variants}\nmetrics: {{used: {{called: invoice_send}}}}\n{}", prompts([0, 6, 0])),
    );
    let job = project.quick("ab --ablate").ok();
    let row = |variant| job.row("/comparisons", json!({"variant": variant}));
    assert_eq!(
        ["new", "new:instructions", "new:names", "new:descriptions"]
            .map(|arm| row(arm)["verdict"].take()),
        ["higher", "inconclusive", "inconclusive", "higher"]
    );
    assert_eq!(
        (&row("new")["among"], &row("new")["verdict_corrected"]),
        (&json!(4), &json!("inconclusive"))
    );
    project
        .run("report --all")
        .ok()
        .says("higher *")
        .says("* marks a verdict that does not survive correcting for their number.");
    // A few variants get a paragraph each.
    let three = "variants: {old: {}, same: {}, new: {instructions: Shiny., tools: {invoice_send: {name: bill}}}, too: {}}";
    project.edit("suite.yaml", variants, three);
    project.quick("run").ok();
    project
        .run("report --all")
        .ok()
        .says("It is one of 3 comparisons, and does not survive correcting for that.");
}

#[test]
fn a_new_catalog_must_say_what_became_of_a_checked_tool() {
    let mock = Mock::new(|seen| {
        seen.play(&[&[call(
            seen.api,
            "acme",
            if seen.mentions("__bill") { "bill" } else { "invoice_send" },
        )]])
    });
    let project = Project::on(
        &mock,
        &format!("metrics: {{used: {{called: invoice_send}}}}\n{}", prompts([0, 2, 0])),
    );
    project.write("next.json", project.read("acme.json").replace("invoice_send", "bill"));
    project.quick("ab --catalog next.json").refuses(2, "with `--renamed invoice_send=NEW_NAME`");
    assert_eq!(
        project
            .quick("ab --catalog next.json --renamed invoice_send=bill")
            .ok()
            .count(json!({"variant": "new"})),
        (2, 2)
    );
}

#[test(Time)]
fn held_out_prompts_are_reported_apart() {
    let mock = Mock::new(|seen| {
        seen.uses_acme_if(seen.mentions(NEW) && seen.prompt().starts_with("tuned"))
    });
    let project = with_new_wording(&mock, "prompts: prompts.csv");
    project.write(
        "prompts.csv",
        (0..8).fold("class,text,holdout\n".to_owned(), |rows, n| {
            rows + &format!("indirect,tuned {n},\nindirect,fresh {n},TRUE\n")
        }),
    );
    let job = project.quick("ab --instructions new.md").ok();
    assert_eq!(job.count(json!({"variant": "new"})), (8, 8));
    assert_eq!(job.row("/holdout/rates", json!({"variant": "new"}))["successes"], 0);
    project.run("report --all").ok().says("may fit only the prompts it was tuned on");
}

#[test(Time)]
fn a_verdict_that_capped_runs_could_overturn_says_so() {
    let mock = Mock::new(|seen| {
        seen.play(&[&[call(
            seen.api,
            "acme",
            if seen.mentions(NEW) { "invoice_send" } else { "invoice_list" },
        )]])
    });
    let project = with_new_wording(
        &mock,
        &format!(
            "max_turns: 1\nmetrics: {{used: {{called: invoice_send}}}}\n{}",
            prompts([0, 8, 0])
        ),
    );
    let row = project.quick("ab --instructions new.md").ok().row("/comparisons", json!({}));
    assert_eq!(
        json!([row["verdict"], row["fragile"], row["bounds"]["range"]]),
        json!(["higher", true, [0.0, 1.0]])
    );
    project.run("report --all").ok().says("capped, retried and lost runs could overturn it");
}

#[test(Time)]
fn the_negatives_of_an_ab_that_stopped_early_can_still_be_finished() {
    let mended = Latch::default();
    let is_mended = mended.clone();
    let mock = Mock::new(move |seen| match seen.prompt().starts_with('n') {
        true if !is_mended.is_open() => Answer::error(400, "invalid_request_error", "Not now"),
        negative => seen.uses_acme_if(!negative && seen.mentions(NEW)),
    });
    let project = with_new_wording(&mock, &format!("repeats: 6\n{}", prompts([0, 12, 2])));
    assert_eq!(project.quick("ab --instructions new.md").exits(3).json()["stopped"]["round"], 1);
    mended.open();
    let job = project.run("resume --json").ok();
    assert_eq!(
        (job.count(json!({"class": "negative", "variant": "new"})), &job.json()["job"]["done"]),
        ((0, 12), &json!(48))
    );
}

#[test(Time)]
fn capped_negative_runs_rule_nothing_out() {
    let mock = Mock::new(|seen| seen.play(&[&[call(seen.api, "acme", "invoice_list")]]));
    let project = with_new_wording(
        &mock,
        &format!(
            "max_turns: 1\nmetrics: {{used: {{called: invoice_send}}}}\n{}",
            prompts([0, 1, 4])
        ),
    );
    project
        .run("ab --instructions new.md --sandbox process --all")
        .ok()
        .says("With the capped and lost runs, the rise could be as much as 100.");
}

#[test(Time)]
fn an_early_stop_that_new_scores_would_not_have_made_is_taken_back() {
    let mock = Mock::new(small_gain);
    let metric = "metrics: {used: {called: invoice_send}}";
    let project =
        with_new_wording(&mock, &format!("repeats: 3\n{metric}\n{}", prompts([0, 12, 0])));
    assert_eq!(project.quick("ab --instructions new.md").ok().json()["stopped"]["round"], 2);
    assert_eq!(project.run("rescore --suite . --json").ok().json()["stopped"]["round"], 2);
    project.edit("suite.yaml", "invoice_send", "invoice_list");
    let rescored = project.run("rescore --suite . --json").exits(3).says("has no verdict yet");
    assert!(rescored.json().get("stopped").is_none());
    assert_eq!(project.run("resume --json").ok().json()["job"]["done"], 72);
}
