//! The nightly gate, with nights that the mock scripts.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::project::EXECUTABLE;
use crate::support::{Answer, Mock, Project, Seen, call, mcp, prompts};

type Night = Box<dyn FnMut(&Seen) -> Answer + Send>;

/// A project whose baseline is pinned: direct prompts always use the server, and negative ones never.
struct Nightly {
    project: Project,
    mock: Mock,
    night: Arc<Mutex<Night>>,
}

fn as_usual(seen: &Seen) -> Answer {
    seen.uses_acme_if(seen.prompt().starts_with('d'))
}

fn three_collapse(seen: &Seen) -> Answer {
    if ["d2", "d5", "d7"].contains(&seen.prompt()) {
        seen.uses_acme_if(false)
    } else {
        as_usual(seen)
    }
}

impl Nightly {
    fn new(rest: &str) -> Self {
        let night: Arc<Mutex<Night>> = Arc::new(Mutex::new(Box::new(as_usual)));
        let current = night.clone();
        let mock = Mock::new(move |seen| current.lock().unwrap()(seen));
        let project = Project::on(&mock, rest);
        project.quick("run").ok();
        project.run("baseline set -o baseline.json").ok();
        Self { project, mock, night }
    }

    fn tonight(&self, night: impl FnMut(&Seen) -> Answer + Send + 'static) -> &Project {
        *self.night.lock().unwrap() = Box::new(night);
        &self.project
    }

    /// `first` for this many runs, and `then` for the rerun.
    fn changing_after(
        &self,
        mut runs: usize,
        first: fn(&Seen) -> Answer,
        then: fn(&Seen) -> Answer,
    ) -> &Project {
        self.tonight(move |seen| match runs {
            _ if seen.turn() > 0 => seen.uses_acme_if(false),
            0 => then(seen),
            _ => {
                runs -= 1;
                first(seen)
            }
        })
    }
}

fn ten_by_six() -> Nightly {
    Nightly::new(&format!("repeats: 6\n{}", prompts([10, 0, 0])))
}

fn outage(_: &Seen) -> Answer {
    Answer::error(500, "api_error", "Down")
}

#[test(Time)]
fn an_unchanged_night_passes_and_three_collapsing_prompts_are_named() {
    let nightly = ten_by_six();
    let gate = nightly.project.quick("run --gate").ok().json()["gate"].take();
    assert_eq!(
        json!([gate["status"], gate["differences"], gate["left_out"]]),
        json!(["pass", [], []])
    );

    let project = nightly.tonight(three_collapse);
    let job = project.quick("run --gate -o junit.xml -o summary.md").exits(1);
    let check = job.row("/gate/checks", json!({"class": "direct"}));
    assert_eq!(
        json!([job.json()["gate"]["status"], check["baseline"], check["tonight"], check["rerun"]]),
        json!(["regressed", [60, 60], [42, 60], [42, 60]])
    );
    assert_eq!(
        check["moved"].as_array().unwrap().iter().map(|prompt| &prompt["id"]).collect::<Vec<_>>(),
        ["d2", "d5", "d7"]
    );
    assert_eq!(
        (job.count(json!({})), &job.json()["job"]["done"]),
        ((42, 60), &json!(60)),
        "the rerun is not in the rates"
    );
    project.run("report").ok().says("Gate: regressed").says("d5, 6/6 → 0/6");
    assert!(
        project.read("junit.xml").contains("failures=\"1\"")
            && project.read("junit.xml").contains("d7, 6/6 → 0/6")
    );
    assert!(project.read("summary.md").contains("**Gate: regressed.**"));

    let jobs = project.run("jobs --json").ok().json()["jobs"].take();
    assert_eq!(
        json!([0, 1, 2].map(|place| &jobs[place]["gate"])),
        json!(["regressed", "pass", null])
    );
    project.run("jobs").ok().says("gate: regressed");
    let [bad, good] = [0, 1].map(|place| jobs[place]["id"].as_str().unwrap().to_owned());
    project
        .run(&format!("compare {good} {bad}"))
        .exits(1)
        .says("not confirmed by a rerun")
        .says("d2 6/6 0/6");
    project.run(&format!("compare {bad} {good}")).ok().says("42/60 60/60 +30.0 pass");
    project.run(&format!("compare baseline.json {good}")).ok();
}

#[test(Time)]
fn a_bad_night_that_its_rerun_does_not_confirm_raises_no_alarm() {
    let nightly = ten_by_six();
    let one_collapses = |seen: &Seen| seen.uses_acme_if(seen.prompt() != "d2");
    let job = nightly.changing_after(60, one_collapses, as_usual).quick("run --gate").ok();
    assert_eq!(job.json()["gate"]["status"], "unconfirmed");
    // The rerun has a progress of its own.
    assert!(
        job.stderr
            .split_once("60 fresh runs")
            .unwrap()
            .1
            .contains("\n6/60 runs. default used: direct 6/6")
    );
}

#[test(Time)]
fn an_outage_is_invalid_and_never_a_regression_also_during_the_rerun() {
    let nightly = ten_by_six();
    assert_eq!(
        nightly.tonight(outage).quick("run --gate -o junit.xml").exits(3).json()["gate"]["status"],
        "invalid"
    );
    assert!(nightly.project.read("junit.xml").contains("failures=\"0\""));
    nightly.project.run("baseline set").refuses(2, "is stopped");
    let jobs = nightly.project.run("jobs --json").ok().json()["jobs"].take();
    let [down, good] = [0, 1].map(|place| jobs[place]["id"].as_str().unwrap().to_owned());
    nightly
        .project
        .run(&format!("compare {down} {good}"))
        .exits(3)
        .says("Gate: invalid")
        .says("10 prompts with no scored run in the baseline");

    let partly_down = |seen: &Seen| {
        if ["d0", "d1"].contains(&seen.prompt()) { outage(seen) } else { three_collapse(seen) }
    };
    for rerun in [outage, partly_down] {
        let job = nightly.changing_after(60, three_collapse, rerun).quick("run --gate").exits(3);
        assert_eq!(
            (&job.json()["gate"]["status"], job.count(json!({}))),
            (&json!("invalid"), (42, 60))
        );
    }
    nightly.tonight(three_collapse).run("resume").exits(1);
}

#[test(Time)]
fn each_metric_says_which_way_is_bad() {
    let nightly = Nightly::new(
        "repeats: 6\nprompts: {direct: [{text: d0, tool: invoice_list}, {text: d1, tool: invoice_list}], negative: [n0, n1]}",
    );
    let more_correct = |seen: &Seen| {
        if seen.prompt().starts_with('d') {
            seen.play(&[&[call(seen.api, "acme", "invoice_list")]])
        } else {
            as_usual(seen)
        }
    };
    let check = nightly
        .tonight(more_correct)
        .quick("run --gate")
        .ok()
        .row("/gate/checks", json!({"metric": "correct"}));
    assert_eq!(
        json!([check["baseline"], check["tonight"], check["status"]]),
        json!([[0, 12], [12, 12], "blind"]),
        "a rate of zero cannot fall"
    );

    let requests = nightly.mock.seen().len();
    let job = nightly.tonight(|seen| seen.uses_acme_if(true)).quick("run --gate").exits(1);
    assert_eq!(job.row("/gate/checks", json!({"class": "negative"}))["status"], "regressed");
    assert_eq!(
        nightly.mock.seen().len() - requests,
        2 * (24 + 12),
        "only the suspect class is rerun"
    );
}

#[test(Time)]
fn a_baseline_file_needs_no_database_and_what_changed_is_listed() {
    let metrics = "metrics: {used: {called: '*'}, sent: {called: invoice_send, want: use}}";
    let nightly = Nightly::new(&format!("repeats: 6\n{metrics}\n{}", prompts([3, 0, 0])));
    let project = nightly.tonight(|seen| match as_usual(seen) {
        Answer::Reply(reply) => {
            Answer::Reply(pickrate_core::wire::Reply { model: "m-2027".into(), ..*reply }.into())
        }
        other => other,
    });
    std::fs::remove_dir_all(project.path(".pickrate")).unwrap();
    project.quick("run --gate").refuses(2, "the gate has nothing to compare with");
    project.edit("acme.json", "Email an invoice", "Send an invoice");
    project.edit("suite.yaml", "text: d2", "text: d2 reworded");
    project.edit("suite.yaml", "called: invoice_send", "called: invoice_list");
    // Another harness, under the same agent's name.
    project.edit(
        "suite.yaml",
        "agents: [{harness: builtin,",
        "harnesses: unruly.yaml\nagents: [{name: builtin, harness: unruly,",
    );
    project.write("unruly.yaml", include_str!("../data/unruly.yaml"));
    let gate =
        project.quick("run --baseline baseline.json --allow-host").ok().json()["gate"].take();
    assert_eq!(
        (gate["checks"].as_array().unwrap().len(), &gate["checks"][0]["tonight"]),
        (1, &json!([12, 12]))
    );
    assert_eq!(
        gate["left_out"],
        json!(["1 metric that changed: sent", "1 prompt that changed: d2"])
    );
    let differences = [
        "harness of agent builtin: builtin → unruly",
        "model, as the provider names it, of agent builtin: m → m-2027",
        "catalog text of variant default: invoice_send: description",
        "prompts, of which only the unchanged are compared",
    ];
    assert_eq!(gate["differences"], json!(differences));

    project.edit("suite.yaml", "name: builtin", "name: stranger");
    project
        .quick("run --baseline baseline.json")
        .refuses(2, "1 agent not in the baseline: stranger");
    project.edit("baseline.json", "[6,0,0,0],", "");
    project.quick("run --baseline baseline.json").refuses(2, "its counts do not fit its suite");
}

#[test(Time)]
fn rerunning_the_baseline_tells_a_change_of_wording_from_a_move_of_the_model() {
    let nightly = Nightly::new(&format!("repeats: 6\n{}", prompts([2, 0, 0])));
    nightly.project.edit("acme.json", "Invoices and payments.", "Things.");
    let project =
        nightly.tonight(|seen| seen.uses_acme_if(seen.mentions("Invoices and payments.")));
    project
        .run("run --sandbox process --rerun-baseline")
        .exits(1)
        .says("the baseline's configuration gave 12/12, so the cause is your change");
    let job =
        nightly.tonight(|seen| seen.uses_acme_if(false)).quick("run --rerun-baseline").exits(1);
    assert_eq!(job.json()["gate"]["checks"][0]["control"]["cause"], "model_moved");
    assert_eq!(project.run("report --json").ok().json(), job.json());
}

#[test(Time)]
fn a_gate_that_could_never_fire_is_blind_and_does_not_pass() {
    let nightly =
        Nightly::new(&format!("thresholds: {{class: direct, floor: 0.5}}\n{}", prompts([2, 0, 1])));
    assert_eq!(nightly.project.quick("run --gate").exits(3).json()["gate"]["status"], "blind");
    nightly.project.quick("run --filter class:direct").ok();
    nightly.project.run("baseline set").refuses(2, "left out part of its suite");
    nightly.project.run("baseline set --force").ok();
}

#[test(Time)]
fn floors_and_ceilings_need_no_baseline_and_lost_runs_never_fail_them() {
    let mock = Mock::new(|seen| match seen.prompt() {
        "d0" | "n0" => seen.uses_acme_if(seen.prompt() == "n0"),
        "d1" => outage(seen),
        _ => as_usual(seen),
    });
    let project = Project::on(
        &mock,
        &format!(
            "thresholds: [{{class: direct, floor: 0.8}}, {{class: negative, ceiling: 0.1}}]\n{}",
            prompts([10, 0, 10])
        ),
    );
    assert_eq!(project.quick("run --gate").ok().json()["gate"]["status"], "pass");
    // 8 of 9 is under the floor, and 9 of 10 would not have been.
    project.edit("suite.yaml", "floor: 0.8", "floor: 0.9");
    assert_eq!(project.quick("run --gate").exits(3).json()["gate"]["status"], "invalid");
    project.edit("suite.yaml", "floor: 0.9", "floor: 0.5");
    project.edit("suite.yaml", "ceiling: 0.1", "ceiling: 0.05");
    assert_eq!(
        project.quick("run --gate").exits(1).row("/gate/thresholds", json!({"class": "negative"}))
            ["status"],
        "regressed"
    );
}

#[test(Docker)]
fn the_shipped_workflow_and_cron_line_work_as_written() {
    let nightly = Nightly::new(&format!("repeats: 6\n{}", prompts([2, 0, 0])));
    let project = &nightly.project;
    project.write("home/.pickrate.env", "export ANTHROPIC_API_KEY=dummy\n");
    project.write("home/.cargo/bin/.keep", "");
    std::os::unix::fs::symlink(EXECUTABLE, project.path("home/.cargo/bin/pickrate")).unwrap();
    std::os::unix::fs::symlink(project.path(""), project.path("home/my-server")).unwrap();
    let shell = |line: &str| {
        project
            .spawn(
                "/bin/sh".as_ref(),
                &["-c", &format!("HOME=$PWD/home PATH=$PWD/home/.cargo/bin:$PATH; {line}")],
            )
            .finish()
    };
    let tools = serde_json::from_str::<serde_json::Value>(&project.read("acme.json")).unwrap();
    let server = mcp::serving(json!([tools["tools"][0]]));
    project.write("server", format!("#!/bin/sh\nexec {EXECUTABLE} internal bridge {}", server.url));
    shell("chmod +x server").ok();
    let steps = include_str!("../../../examples/nightly.yml")
        .lines()
        .filter_map(|line| line.trim().strip_prefix("run: pickrate "));
    let cron = include_str!("../../../examples/crontab")
        .lines()
        .find_map(|line| line.strip_prefix("17 3 * * * "))
        .unwrap();

    steps.for_each(|step| drop(shell(&format!("pickrate {step}")).ok()));
    let summary = project.read("results/summary.md");
    assert!(summary.contains("Gate: pass") && summary.contains("invoice_list"), "{summary}");
    assert_eq!(shell(cron).ok().stdout, "");
    nightly.tonight(|seen| seen.uses_acme_if(false));
    shell(cron).says("Gate: regressed");
}

#[test]
fn a_threshold_is_on_the_rate_that_is_shown_which_leaves_out_held_out_prompts() {
    let mock = Mock::new(as_usual);
    let prompts = "prompts: {direct: [d0, {text: held, holdout: true}]}";
    let project =
        Project::on(&mock, &format!("thresholds: {{class: direct, floor: 0.9}}\n{prompts}"));
    assert_eq!(project.quick("run --gate").ok().row("/gate/thresholds", json!({}))["runs"], 1);
}

#[test(Time)]
fn pinning_a_job_that_regressed_warns_and_names_the_baseline_that_it_replaces() {
    let nightly = Nightly::new(&format!("repeats: 6\n{}", prompts([2, 0, 0])));
    let project = &nightly.project;
    let old = nightly.project.latest_job()["id"].take();
    nightly.tonight(|seen| seen.uses_acme_if(false));
    project.quick("run --gate").exits(1);
    let replaced = format!("in place of job {}", old.as_str().unwrap());
    project.run("baseline set").ok().says("regressed, and later gates").says(&replaced);
}

#[test]
fn a_real_model_is_not_gated_on_a_simulated_ones_baseline() {
    let mock = Mock::new(as_usual);
    let project = Project::on(&mock, &prompts([2, 0, 0]));
    project.quick("run --model sim").ok();
    project.run("baseline set").ok();
    project.quick("run --gate").refuses(2, "simulated in both or in neither");
    assert!(mock.seen().is_empty());
}

#[test(Time)]
fn a_night_of_aborted_or_slow_replies_is_an_outage_and_no_regression() {
    let nightly = Nightly::new(&format!(
        "repeats: 3\ntimeout: 2s\nmetrics: {{sent: {{called: invoice_send}}}}\n{}",
        prompts([6, 0, 0])
    ));
    let aborting = |_: &Seen| {
        Answer::json(
            200,
            json!({"type": "message", "content": [], "stop_reason": "abort", "choices": [{"message": {}, "finish_reason": "abort"}]}),
        )
    };
    nightly.tonight(aborting).quick("run --gate").exits(3).says("abort");

    let slow = Mock::new(|seen| {
        std::thread::sleep(std::time::Duration::from_millis(2100));
        seen.play(&[
            &[call(seen.api, "acme", "invoice_list")],
            &[call(seen.api, "acme", "invoice_send")],
        ])
    });
    nightly.project.edit("suite.yaml", &nightly.mock.url, &slow.url);
    let night = nightly.project.quick("run --gate -j 18").exits(3).says("reached the time limit");
    assert_eq!(night.json()["gate"]["status"], "invalid");
}

#[test(Time)]
fn a_gate_on_edited_prompts_exits_3_and_says_what_to_do() {
    let nightly = Nightly::new(&format!("repeats: 6\n{}", prompts([3, 0, 0])));
    let project = &nightly.project;
    project.edit("suite.yaml", "text: d1", "text: d1 reworded");
    project.edit("suite.yaml", "text: d2", "text: d2 reworded");
    project
        .run("run --gate --sandbox process -o junit.xml")
        .exits(3)
        .says("Gate: invalid. Only 1 of 3 direct prompts match the baseline's")
        .says("pickrate baseline set");
    assert!(project.read("junit.xml").contains("errors=\"1\""));
}

#[test(Time)]
fn a_baselines_file_is_replaced_whole_or_not_at_all() {
    let nightly = Nightly::new(&prompts([1, 0, 0]));
    let project = &nightly.project;
    let old = project.read("baseline.json");
    project.edit("acme.json", "Invoices and payments.", &"Invoices. ".repeat(200_000));
    project.quick("run").ok();
    let with_little_room =
        r#"trap "" XFSZ; ulimit -f 2048; exec "$0" baseline set -o baseline.json"#;
    let failed = project.spawn("/bin/sh".as_ref(), &["-c", with_little_room, EXECUTABLE]).finish();
    failed.refuses(3, "baseline.json could not be written");
    assert_eq!(project.read("baseline.json"), old);
}

#[test]
fn a_live_server_that_has_left_its_catalog_behind_fails_the_gate_and_is_named_by_a_run() {
    let mock = Mock::new(as_usual);
    let tool = |description| json!([{"name": "invoice_send", "description": description, "inputSchema": {"type": "object"}}]);
    let [same, changed] = ["Sends it.", "Gone."].map(|description| mcp::serving(tool(description)));
    let project = Project::on(
        &mock,
        &format!("thresholds: {{class: direct, floor: 0.5}}\n{}", prompts([1, 0, 0])),
    );
    project.write(
        "acme.json",
        json!({"instructions": "Invoices and payments.", "tools": tool("Sends it.")}).to_string(),
    );
    project.edit(
        "suite.yaml",
        "server: acme.json",
        &format!("server: {{catalog: acme.json, live: '{}'}}", same.url),
    );
    project.quick("run --gate --allow-host").ok();
    project.edit("suite.yaml", &same.url, &changed.url);
    let differs = "differs from its saved catalog (invoice_send: description)";
    project.quick("run --gate --allow-host").refuses(3, differs);
    assert!(
        project.quick("run --allow-host").ok().json()["warnings"].to_string().contains(differs)
    );
}

#[test]
fn a_renamed_suite_does_not_pass_on_its_thresholds_alone() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let rest =
        format!("name: first\nthresholds: [{{class: direct, floor: 0.1}}]\n{}", prompts([2, 0, 0]));
    let project = Project::on(&mock, &rest);
    project.quick("run").ok();
    project.run("baseline set").ok();
    project.write("other.yaml", project.read("suite.yaml"));
    project.run("run other.yaml --gate --dry-run").ok();
    project.edit("suite.yaml", "name: first", "name: second");
    project.run("run --gate --dry-run").refuses(2, "is pinned for `first`");
    std::fs::remove_file(project.path("suite.yaml")).unwrap();
    project.run("run other.yaml --gate --dry-run").refuses(2, "is pinned for `first`");
}
