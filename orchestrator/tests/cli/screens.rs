//! The whole of what each command prints. `CONTRIBUTING.md` says how to accept a change to it.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Outcome, Project, mcp};

/// What differs from one run to the next, and what stands for it.
pub(crate) const VARYING: [(&str, &str); 9] = [
    (r"(?m)^\d+/\d+ runs\. .*\n", ""),
    (r"\b[a-f][0-9a-f]{7}\b", "JOB-ID.."),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?Z)?", "DATE"),
    (r" +((\d+m )?\d+(\.\d+)? ?m?s|\d+m)\b", " TIME"),
    // A comparison of times, and the widths that it gives to the columns of its table.
    (r"(?m)(^|\| )seconds .*", "${1}seconds TIME"),
    (r"(?m)^(amount|tokens|turns) +(\S+) +(these|0 to 0%) +(similar|0 to 0%)", "$1 $2 $3 $4"),
    (r"/tmp\S*/\.tmp\w+", "PROJECT"),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
    (r"(?m) +$", ""),
];

#[track_caller]
fn assert_screen(name: &str, words: &str, Outcome { code, stdout, stderr, .. }: Outcome) {
    let screen =
        format!("$ pickrate {words}\n{stdout}--- stderr\n{stderr}--- exit {}", code.unwrap());
    insta::with_settings!({filters => VARYING.to_vec(), prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, screen);
    });
}

fn assert_screens(project: &Project, screens: &[(&str, &str)]) {
    screens.iter().for_each(|(name, words)| assert_screen(name, words, project.run(words)));
}

fn with_the_demo() -> Project {
    let project = Project::new().env("PICKRATE_JOBS", "4");
    let demo = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/demo")).unwrap();
    for file in demo.map(Result::unwrap) {
        project.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    project
}

#[test]
fn the_commands_that_need_no_job() {
    let project = Project::new();
    let server = mcp::serving(json!([{"name": "invoice_send", "inputSchema": {"type": "object"}}]));
    project.write("queries.tsv", "invoice_send\temail the bill\ninvoice_list\twhat is overdue\n");
    assert_screens(
        &project,
        &[
            ("help", "--help"),
            ("init", "init acme.json"),
            ("record", &format!("record {} -o live.json", server.url)),
            ("images", "images"),
            ("lint", "lint"),
            ("search", "search --offline --harness codex --queries queries.tsv"),
            ("see", "see --harness builtin --sandbox process"),
            ("completions", "completions fish"),
            ("schema", "schema replies"),
            ("bad_input", "run --harness claude-kode"),
        ],
    );
}

#[test(Time)]
fn the_commands_that_make_and_read_jobs() {
    let project = with_the_demo();
    assert_screens(
        &project,
        &[
            ("dry_run", "run --dry-run"),
            ("demo", "demo --sandbox process"),
            ("run", "run --repeats 1 --variant new --sandbox process"),
            ("baseline", "baseline set --force -o baseline.json"),
            ("report", "report -o report.md"),
            ("show", "show 1"),
            ("rescore", "rescore"),
            ("resume", "resume"),
            ("cancel", "cancel"),
            ("gate", "run --gate --repeats 1 --variant new --sandbox process"),
            ("ab", "ab --repeats 2 --sandbox process"),
            ("jobs", "jobs"),
            ("prune", "jobs prune --older-than 90d"),
            ("doctor", "doctor --sandbox process"),
            ("clean", "clean --sandbox process"),
        ],
    );
    let gated = project.run("jobs --json").ok().json()["jobs"][1]["id"].take();
    assert_screens(
        &project,
        &[("compare", &format!("compare baseline.json {}", gated.as_str().unwrap()))],
    );
}

#[test(Time)]
fn several_agents_and_a_tune() {
    let project = with_the_demo();
    assert_screens(
        &project,
        &[
            (
                "agents",
                "run --repeats 2 --model sim/a --model sim/b --sandbox process -o agents.md",
            ),
            ("compare_agents", "compare --agents builtin+sim/a builtin+sim/b"),
            ("tune_dry_run", "tune --proposer sim --dry-run"),
            ("tune", "tune --proposer sim --runs 140 --sandbox process"),
        ],
    );
    let stdout = project.read("agents.md");
    assert_screen(
        "markdown",
        "run -o agents.md",
        Outcome { code: Some(0), stdout, stderr: String::new(), peak_megabytes: None },
    );
}

#[test]
fn labelling_a_judges_answers() {
    let project = with_the_demo();
    let suite = "server: tally.json\nagents: [{harness: builtin, model: sim}]\nrepeats: 1\njudge: sim\n\
        metrics: {offered: {judge: Does the reply mention an invoice?}}\n\
        prompts: {direct: [Send the invoice with Tally.], negative: [What is the capital of Peru?]}\n";
    project.write("suite.yaml", suite);
    project.quick("run").ok();
    assert_screen("label", "label --by model", project.run_typing("label --by model", "y\nn\n"));
}

#[test(Time)]
fn the_commands_that_run_until_they_are_stopped() {
    let project = with_the_demo();
    project.quick("run --repeats 1 --filter class:direct").ok();
    for (name, words, ready) in
        [("view", "view --port 0", "Ctrl-C"), ("worker", "worker --sandbox process", "\n")]
    {
        let running = project.start(words);
        running.wait_for(ready);
        running.signal(Signal::INT);
        assert_screen(name, words, running.finish());
    }
}
