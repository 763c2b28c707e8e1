//! Naming, deleting and pruning jobs.

use rustix::process::Signal;
use serde_json::json;

use crate::support::postgres::Postgres;
use crate::support::{Latch, Mock, Project, prompts, say};

fn keeps_house(database: &str) {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        if seen.request.model == "slow" {
            held.pass();
        }
        say(r#"{"probability": 1}"#)
    });
    let rest = format!(
        "judge: chat/j\nmetrics: {{polite: {{judge: Is it polite?}}}}\n{}",
        prompts([0, 2, 0])
    );
    let project = Project::on(&mock, &rest).env("PICKRATE_DB", database);
    let ids = || {
        Vec::from_iter(
            project.run("jobs --json").ok().json()["jobs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|job| job["id"].as_str().unwrap().to_owned()),
        )
    };
    (0..3).for_each(|_| drop(project.quick("run").ok()));
    let running = project.start("run --model chat/slow --sandbox process");
    latch.wait_until_holding(1);
    let [live, labelled, old, baseline] = ids().try_into().unwrap();
    project.run(&format!("baseline set {baseline}")).ok();
    project.run_typing(&format!("label {labelled} --by test"), "y\nn\n").ok();

    project.run_with(&["jobs", "name", &old[..6], "'); DROP TABLE jobs; --"]).ok();
    project.run("jobs").ok().says("DROP TABLE");
    project.run_with(&["jobs", "delete", ""]).refuses(2, "at least 4 characters");
    project.run("jobs prune --older-than 3m").refuses(2, "`min` for minutes");
    project
        .run(&format!("jobs delete {old} {baseline}"))
        .refuses(2, "is a baseline, so nothing was deleted");
    project.run(&format!("jobs delete {live}")).refuses(2, "is running");
    project.run("jobs prune --older-than 90d").ok().says("Deleted 0 jobs.");
    project.run("jobs prune --older-than 0s --dry-run").ok().says("Would delete 2 jobs");
    assert_eq!(ids().len(), 4);

    let report = project.path(&format!(".pickrate/reports/{labelled}.html"));
    assert!(report.exists());
    project.run(&format!("jobs delete {labelled}")).ok();
    project.run(&format!("report {labelled}")).refuses(2, "there is no job");
    let pruned = project.run("jobs prune --older-than 0s --json").ok().json();
    assert_eq!(pruned["deleted"], json!([old]));
    assert_eq!(
        pruned["kept"],
        json!([{"job": baseline, "reason": "baseline"}, {"job": live, "reason": "running"}])
    );
    running.signal(Signal::KILL);
    running.finish();
    latch.open();
    project.run(&format!("jobs delete {live}")).ok();
    assert_eq!((ids(), report.exists()), (vec![baseline], false));
    project.run("show 1").ok();
}

#[test(Time)]
fn a_baseline_and_a_running_job_outlive_deleting_and_pruning() {
    keeps_house(".pickrate/pickrate.db");
}

#[test(Postgres)]
fn so_they_do_on_postgres() {
    keeps_house(&Postgres::with(&[], |_| {}).url("127.0.0.1"));
}
