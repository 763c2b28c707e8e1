//! The answer that a report opens with, its length, and one agent against another.

use pickrate_core::wire::model::Usage;
use serde_json::json;

use crate::support::cluster::REPOSITORY;
use crate::support::{Mock, Project, Seen, call, prompts};

/// The control wins the direct prompts and `i0` to `i3`. Each variant's instructions say what it wins besides, or loses.
fn uses(seen: &Seen) -> bool {
    let (class, number) = seen.prompt().split_at(1);
    let number: usize = number.parse().unwrap();
    match class {
        "d" => !seen.mentions("NO-DIRECT"),
        "i" => {
            (number < 4
                || seen.mentions("ALL-INDIRECT")
                || (number == 4 && seen.mentions("ONE-MORE")))
                && !seen.mentions("NO-INDIRECT")
        }
        _ => seen.mentions("ALL-NEGATIVE"),
    }
}

#[test(Time)]
fn each_variant_gets_the_decision_that_the_rule_gives() {
    let mock = Mock::new(|seen| seen.uses_acme_if(uses(seen)));
    let cases = [
        (
            "ALL-INDIRECT",
            [8, 8],
            "Adopt `new`: it wins 67 points on indirect prompts, and false calls rise by",
        ),
        (
            "ALL-INDIRECT ALL-NEGATIVE",
            [8, 8],
            "Reject `new`: it wins 67 points on indirect prompts, but also takes 100% of the negative prompts",
        ),
        (
            "ALL-INDIRECT NO-DIRECT",
            [8, 8],
            "Reject `new`: it wins 67 points on indirect prompts, but also loses 100 points on direct prompts.",
        ),
        ("NO-INDIRECT", [1, 1], "Reject `new`: it loses 33 points on indirect prompts."),
        ("ONE-MORE", [1, 1], "Undecided on `new`: no change is shown"),
        (
            "ALL-INDIRECT",
            [1, 0],
            "Undecided on `new`: it wins 67 points on indirect prompts, but no negative prompt shows",
        ),
        (
            "ALL-INDIRECT",
            [2, 1],
            "Undecided on `new`: it wins 67 points on indirect prompts, but a rise of 100 points in false calls is not \
             ruled out. That takes about 8 negative runs of each wording, and there were 2",
        ),
    ];
    for (instructions, [direct, negative], answer) in cases {
        let rest = format!(
            "repeats: 2\nvariants: {{old: {{}}, new: {{instructions: {instructions}}}}}\n{}",
            prompts([direct, 12, negative])
        );
        let project = Project::on(&mock, &rest);
        let verdict = project
            .quick("run")
            .ok()
            .row("/decisions", json!({"control": "old", "variant": "new"}))["verdict"]
            .take();
        assert!(
            answer.to_lowercase().starts_with(verdict.as_str().unwrap()),
            "{instructions}: {verdict}"
        );
        project.run("report").ok().says(answer);
    }
}

#[test(Time)]
fn advice_to_run_more_repeats_has_their_cost_before_a_job_and_after_it() {
    let mock = Mock::new(|seen| {
        let usage = Usage { output: 1_000, ..Usage::default() };
        seen.uses_acme_if(uses(seen)).but(|reply| reply.usage = Some(usage))
    });
    // A repeat makes 50 requests, of a cent each.
    let variants = "variants: {old: {}, new: {instructions: ALL-INDIRECT}}";
    let prices = "prices: {local/m: {input: 0, output: 10}}";
    let rest = format!("repeats: 2\n{prices}\n{variants}\n{}", prompts([2, 12, 1]));
    let project = Project::on(&mock, &rest);
    let before = "needs at least 25: add negative prompts, or run 25 repeats";
    project.run("run --dry-run").ok().says(&format!("{before} ($1.50 to $45.00)."));
    project
        .run("run --sandbox process")
        .ok()
        .says("there were 2: add negative prompts, or run 8 repeats (about $4.00).");
    project.run("run --dry-run").ok().says(&format!("{before} (about $12.50)."));
    // The other classes stop after a round or two, and the negative prompt goes on.
    project
        .run("ab --repeats 5 --sandbox process")
        .ok()
        .says("there were 5: add negative prompts, or run 8 repeats");
}

#[test(Time)]
fn no_next_step_ships_a_wording_that_another_agent_rejects() {
    let mock = Mock::new(|seen| {
        seen.uses_acme_if(
            seen.prompt().starts_with('i') && seen.mentions("New") == (seen.request.model == "m"),
        )
    });
    let agents = "[{name: a, harness: builtin, model: chat/m}, {name: b, harness: builtin, model: chat/other}]";
    let rest =
        format!("variants: {{old: {{}}, new: {{instructions: New}}}}\n{}", prompts([0, 12, 4]));
    let job = Project::with_agents(&mock, agents, &rest).quick("run").ok();
    let [a, b] = ["a", "b"].map(|agent| job.row("/decisions", json!({"agent": agent})));
    assert_eq!(
        [&a["verdict"], &b["verdict"], &a["next_step"]],
        ["undecided", "reject", "Do not ship it while it is rejected with another agent."]
    );
}

#[test(Time)]
fn a_loss_on_held_out_prompts_is_never_outweighed_by_a_gain_on_the_others() {
    let mock = Mock::new(|seen| {
        seen.uses_acme_if(seen.mentions("New") && !seen.prompt().starts_with('n'))
    });
    let held_out = String::from_iter((0..8).map(|n| format!("{{text: h{n}, holdout: true}}, ")));
    let prompts = prompts([0, 12, 4]).replace("negative: [", &format!("negative: [{held_out}"));
    let project = Project::on(
        &mock,
        &format!("variants: {{old: {{}}, new: {{instructions: New}}}}\n{prompts}"),
    );
    project.run("run --sandbox process").ok().says(
        "Reject `new`: it wins 100 points on indirect prompts, but also takes 100% of the held-out",
    );
}

#[test(Time)]
fn a_gain_is_not_adopted_while_capped_negative_runs_could_outweigh_it() {
    let mock = Mock::new(|seen| match (seen.prompt().starts_with('i'), seen.mentions("New")) {
        (_, false) => seen.play(&[]),
        (true, true) => seen.uses_acme_if(true),
        (false, true) => seen.play(&[&[call(seen.api, "chat", "channel_list")][..]; 3]),
    });
    let rest = format!(
        "max_turns: 2\ndecoys: [chat]\nvariants: {{old: {{}}, new: {{instructions: New}}}}\n{}",
        prompts([3, 12, 5])
    );
    Project::on(&mock, &rest).run("run --sandbox process").ok().says(
        "Undecided on `new`: it wins 100 points on indirect prompts, but capped or lost runs \
         could hide a rise",
    );
}

#[test(Time)]
fn two_agents_are_compared_by_prompt_with_their_cost() {
    let mock = Mock::new(|seen| {
        let uses = seen.prompt().starts_with('i') && seen.request.model == "large";
        seen.uses_acme_if(uses)
            .but(|reply| reply.usage = Some(Usage { output: 1_000, ..Usage::default() }))
    });
    let agents = "[{name: large, harness: builtin, model: chat/large}, {name: small, harness: builtin, model: chat/small}]";
    let prices = "prices: {chat/large: {input: 0, output: 10}, chat/small: {input: 0, output: 1}}";
    let project =
        Project::with_agents(&mock, agents, &format!("{prices}\n{}", prompts([0, 12, 4])));
    project.quick("run").ok();
    project
        .run("compare --agents large small")
        .ok()
        .says("small does worse than large on indirect prompts.")
        .says("$0.0175 with large, and $0.0010 with small");
    let job = project.latest_job()["id"].take();
    let reversed =
        project.run(&format!("compare --agents small large {} --json", job.as_str().unwrap())).ok();
    let row = reversed.row("/comparisons", json!({"class": "indirect"}));
    assert_eq!([&row["estimate"], &row["verdict"]], [&json!(1.0), &json!("higher")]);
    project.run("compare --agents large smal").refuses(2, "did you mean `small`");
    project.run("compare --agents large large").refuses(2, "two different agents");
}

#[test]
fn a_variants_row_has_its_own_cost() {
    let mock = Mock::new(|seen| {
        let output = if seen.mentions("Wordy") { 4_000 } else { 1_000 };
        seen.play(&[]).but(|reply| reply.usage = Some(Usage { output, ..Usage::default() }))
    });
    let rest = "prices: {local/m: {input: 0, output: 10}}\nvariants: {lean: {}, wordy: {instructions: Wordy text}}";
    let screen = Project::on(&mock, &format!("{rest}\n{}", prompts([0, 1, 0])))
        .run("run --sandbox process")
        .ok();
    screen.says("lean 0/1 0% (0–98) $0.0100 wordy 0/1 0% (0–98) $0.0400");
}

#[test(Time)]
fn an_ordinary_job_fits_one_screen_and_one_comment() {
    let project = Project::new();
    let agents = "--harness builtin --model sim/a --model sim/b --model sim/c";
    let run = project
        .run(&format!(
            "run {REPOSITORY}/suites/handoff {agents} --filter tag:recurring --filter tag:near-miss --repeats 1 --sandbox process -o r.md"
        ))
        .ok();
    assert!(run.stdout.lines().count() <= 40, "{}", run.stdout);
    assert!(project.run("report --all").ok().stdout.lines().count() > 100);
    let comment = project.read("r.md");
    assert!(
        comment.lines().take_while(|line| !line.starts_with("<details>")).count() <= 30,
        "{comment}"
    );
}

#[test]
fn a_huge_report_still_fits_a_comment_and_says_what_it_left_out() {
    let mock = Mock::new(|seen| seen.uses_acme_if(false));
    let project = Project::on(
        &mock,
        &format!(
            "variants: {{old: {{}}, new: {{instructions: {{file: new.md}}}}}}\n{}",
            prompts([0, 2, 0])
        ),
    );
    project.write(
        "new.md",
        String::from_iter((0..3_000).map(|line| format!("This is line {line} of the new text.\n"))),
    );
    project.quick("run -o r.md").ok();
    let comment = project.read("r.md");
    assert!(
        comment.len() < 65_536
            && comment.contains("Undecided")
            && comment.contains("leaves out 1 part"),
        "{}",
        comment.len()
    );
}

#[test(Time)]
fn nothing_is_shipped_while_flags_leave_out_an_agent_or_a_class() {
    let mock = Mock::new(|seen| {
        seen.uses_acme_if(seen.prompt().starts_with('n') && !seen.mentions("NEW"))
    });
    let agents = "[{name: a, harness: builtin, model: local/m}, {name: b, harness: builtin, model: local/m}]";
    let rest =
        format!("variants: {{old: {{}}, new: {{instructions: NEW}}}}\n{}", prompts([6, 6, 10]));
    let project = Project::with_agents(&mock, agents, &rest);
    let ab = |flags: &str| project.run(&format!("ab --on negative --sandbox process {flags}")).ok();
    ab("").says("Adopt `new`");
    ab("--agent a")
        .says("No wording can be adopted")
        .says("but no run shows whether it harms the agent `b`");
    ab("--filter class:direct --filter class:negative")
        .says("but no run shows whether it harms indirect prompts");
}
