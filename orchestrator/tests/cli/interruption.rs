//! Signals, kills, full disks and other jobs: no finished run is lost, none is counted twice.

use std::path::Path;
use std::sync::atomic::Ordering;

use rustix::process::Signal;
use serde_json::json;

use crate::support::engine::{Line, docker};
use crate::support::project::EXECUTABLE;
use crate::support::sqlite::{freeze_between_writes, with_database};
use crate::support::{Latch, Mock, Project, Running, prompts, wait_until};

/// A job of ten one-turn runs, two at a time, of which three have ended and two are waiting on the model.
fn under_way(sandbox: &str) -> (Project, Mock, Latch, Running) {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        if seen.number >= 3 {
            held.pass();
        }
        seen.uses_acme_if(false)
    });
    let project = Project::on(&mock, &prompts([0, 0, 10])).env("PICKRATE_LEASE", "8s");
    let running = project.start(&format!("run --json -j 2 --sandbox {sandbox}"));
    latch.wait_until_holding(2);
    (project, mock, latch, running)
}

#[track_caller]
fn resumes(project: &Project, mock: &Mock, requests_in_all: usize) {
    let job = project.run("resume --json").ok();
    assert_eq!((job.count(json!({})), &job.json()["arms"][0]["retries"]), ((0, 10), &json!(0)));
    assert_eq!(mock.seen().len(), requests_in_all);
}

#[test(Time)]
fn the_first_signal_lets_running_runs_finish_and_says_how_to_resume() {
    for signal in [Signal::INT, Signal::TERM] {
        let (project, mock, latch, running) = under_way("process");
        running.signal(signal);
        running.wait_for("letting 2 running runs finish");
        latch.open();
        let job = running
            .finish()
            .exits(130)
            .says("5 of 10 runs have ended. Finish it with `pickrate resume");
        assert_eq!(job.count(json!({})), (0, 5));
        resumes(&project, &mock, 10);
    }
}

#[test(Docker)]
fn the_second_signal_stops_at_once_and_leaves_no_container() {
    let (project, mock, latch, running) = under_way("docker");
    running.signal(Signal::INT);
    running.wait_for("Interrupt again");
    running.signal(Signal::INT);
    assert_eq!(running.finish().exits(130).count(json!({})), (0, 3));
    assert_eq!(project.containers(), [""; 0]);
    latch.open();
    resumes(&project, &mock, 12);
}

#[test(Time)]
fn cancel_stops_a_job_from_another_terminal() {
    let (project, mock, latch, running) = under_way("process");
    for command in ["rescore", "resume"] {
        project.run(command).refuses(2, "is still running");
    }
    project.run("cancel").ok().says("Cancelled job");
    assert_eq!(running.finish().exits(3).json()["job"]["status"], "cancelled");
    latch.open();
    resumes(&project, &mock, 12);
}

#[test(Docker)]
fn after_a_kill_the_containers_go_and_resume_uses_the_frozen_inputs() {
    let (project, mock, latch, running) = under_way("docker");
    // Two runs, and a spare for each.
    project.running_containers(4);
    running.signal(Signal::KILL);
    running.finish();
    wait_until("the containers have removed themselves", || project.containers().is_empty());
    assert_eq!(project.latest_job()["status"], "interrupted");
    project.write("suite.yaml", "no longer a suite");
    std::fs::remove_file(project.path("acme.json")).unwrap();
    latch.open();
    resumes(&project, &mock, 12);
    assert!(mock.seen().iter().all(|seen| seen.mentions("Email an invoice")));
}

#[test(Docker)]
fn the_next_runs_container_is_started_while_this_run_waits_and_one_that_dies_costs_no_attempt() {
    let latches = [Latch::default(), Latch::default(), Latch::default()];
    let held = latches.clone();
    let mock = Mock::new(move |seen| {
        held[seen.number].pass();
        seen.uses_acme_if(false)
    });
    let project = Project::on(&mock, &prompts([0, 0, 3]));
    let running = project.start("run --json -j 1");
    // The engine lists the newest first.
    let while_waiting = |run: usize| {
        latches[run].wait_until_holding(1);
        project.running_containers(2)
    };
    let first = while_waiting(0);
    latches[0].open();
    latches[1].wait_until_holding(1);
    wait_until("the first run's container has gone", || !project.containers().contains(&first[1]));
    let second = while_waiting(1);
    assert_eq!(second[1], first[0]);

    docker(&["rm", "--force", &second[0]]).unwrap();
    latches.iter().for_each(Latch::open);
    let job = running.finish().ok();
    assert_eq!((job.count(json!({})), &job.json()["arms"][0]["retries"]), ((0, 3), &json!(0)));
    assert_eq!(project.containers(), [""; 0]);
}

#[test(Time)]
fn a_kill_at_any_moment_repeats_only_what_was_in_flight() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &prompts([0, 80, 0]));
    let kills = 8;
    for kill in 0..kills {
        let before = mock.seen().len();
        let running =
            project.start(if kill == 0 { "run --sandbox process -j 4" } else { "resume -j 4" });
        wait_until("some more requests have come", || mock.seen().len() > before + 2 + kill);
        running.signal(Signal::KILL);
        running.finish();
    }
    let job = project.run("resume --json").ok();
    assert_eq!(job.count(json!({})), (80, 80));
    let ids: std::collections::HashSet<String> =
        project.rows().iter().map(|row| row["prompt_id"].to_string()).collect();
    assert_eq!(ids.len(), 80);
    assert!(mock.seen().iter().filter(|seen| seen.turn() == 0).count() <= 80 + 4 * kills);
}

#[test(Time)]
fn a_frozen_worker_loses_its_runs_and_cannot_overwrite_them() {
    let (project, mock, latch, frozen) = under_way("process");
    freeze_between_writes(&project, &frozen);
    latch.open();
    resumes(&project, &mock, 12);
    let rows = project.rows();
    frozen.signal(Signal::CONT);
    assert_eq!(frozen.finish().ok().count(json!({})), (0, 10));
    assert_eq!(project.rows(), rows);
}

#[test(Docker)]
fn containers_created_and_never_started_go_with_clean_or_resume_but_not_while_their_job_lives() {
    for command in ["clean", "resume"] {
        let latch = Latch::default();
        let held = latch.clone();
        let mock = Mock::new(move |seen| {
            held.pass();
            seen.uses_acme_if(false)
        });
        let project = Project::on(&mock, &prompts([0, 0, 3]));
        let line = Line::at(&project.path("engine.sock"));
        let host = format!("unix://{}", project.path("engine.sock").display());
        let project =
            project.env("DOCKER_HOST", &host).env("PICKRATE_IMAGE_PREFIX", "pickrate-test-orphans");
        let running = project.start("run -j 1");
        latch.wait_until_holding(1);
        project.running_containers(2);
        line.withhold_attach.store(true, Ordering::SeqCst);
        latch.open();
        wait_until("a container is created and not started", || {
            line.withheld.load(Ordering::SeqCst) == 1
        });
        line.withhold_attach.store(false, Ordering::SeqCst);

        wait_until("the runs before it have gone", || {
            project.latest_job()["done"] == 2 && project.containers().len() == 1
        });
        let orphan = project.containers();
        assert_eq!(project.run("clean --json").ok().json()["containers"], 0);
        running.signal(Signal::KILL);
        running.finish();
        Project::new().env("PICKRATE_IMAGE_PREFIX", "pickrate-test-none").run("clean").ok();
        assert_eq!(
            (orphan.len(), project.containers()),
            (1, orphan),
            "another database's clean leaves it alone"
        );
        project.run(command).ok();
        assert_eq!(project.containers(), [""; 0]);
        project.run("clean").ok();
    }
}

#[test(Docker)]
fn clean_removes_only_its_own_images_and_never_a_live_jobs() {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        held.pass();
        seen.uses_acme_if(false)
    });
    let prefix = "pickrate-test-clean";
    let project = Project::on(&mock, &prompts([0, 0, 2])).env("PICKRATE_IMAGE_PREFIX", prefix);
    let running = project.start("run -j 1");
    latch.wait_until_holding(1);
    let image = docker(&["inspect", "--format", "{{.Image}}", &project.containers()[0]]).unwrap();
    let exists = |name: &str| docker(&["image", "inspect", name.trim()]).is_some();
    project.write("empty.tar", [0; 1024]);
    let strangers = docker(&[
        "import",
        project.path("empty.tar").to_str().unwrap(),
        &format!("{prefix}/not-ours"),
    ])
    .unwrap();

    Project::new().env("PICKRATE_IMAGE_PREFIX", prefix).run("clean").ok();
    assert!(exists(&image));
    latch.open();
    running.finish().ok();
    project.run("clean").ok().says("1 unused image");
    assert_eq!([exists(&image), exists(&strangers)], [false, true]);
    docker(&["rmi", strangers.trim()]).unwrap();
}

#[test(Docker)]
fn two_jobs_share_a_new_database_and_an_engine() {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        held.pass();
        seen.uses_acme_if(seen.prompt().starts_with('d'))
    });
    let project = Project::on(&mock, &prompts([3, 0, 6]));
    let jobs = ["direct", "negative"]
        .map(|class| project.start(&format!("run --json -j 2 --filter class:{class}")));
    latch.wait_until_holding(4);
    latch.open();
    let outcomes = jobs.map(|job| job.finish().ok());
    assert_eq!(outcomes.each_ref().map(|job| job.count(json!({}))), [(3, 3), (0, 6)]);
    assert_eq!(mock.seen().len(), 3 * 2 + 6);
}

#[test(Time)]
fn a_full_disk_is_a_clear_error_and_the_job_can_be_resumed() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &prompts([0, 40, 0]));
    // A limit on the size of files makes writes fail as a full disk does, and needs no privileges.
    let script = "trap '' XFSZ; ulimit -f 1200; exec \"$0\" run --sandbox process -j 2";
    let full = project.spawn(Path::new("/bin/sh"), &["-c", script, EXECUTABLE]).finish();
    full.exits(3).says("its disk is full").says("pickrate resume");
    let done = project.latest_job()["done"].as_u64().unwrap();
    assert!((1..40).contains(&done), "{done}");
    assert_eq!(project.run("resume --json").ok().count(json!({})), (40, 40));
}

#[test]
fn a_database_that_is_not_ours_to_write_is_left_as_it_is() {
    let project = Project::new();
    let notes =
        "These are someone's notes, and long enough to be mistaken for a header. ".repeat(9);
    project.write("notes.db", &notes);
    project.run("jobs --db notes.db").refuses(2, "is not a pickrate database");
    assert_eq!(project.read("notes.db"), notes);

    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &prompts([1, 0, 0]));
    project.quick("run").ok();
    let change = |statement: &'static str| {
        with_database(&project, async |pool| {
            sqlx::query(statement).execute(pool).await.unwrap();
        });
    };
    change("UPDATE attempts SET format = 99");
    project.run("show 1").refuses(2, "was written by a newer pickrate");
    change("UPDATE job_inputs SET format = 99");
    project.run("resume").refuses(2, "was written by a newer pickrate");
    change("UPDATE _sqlx_migrations SET version = version + 99");
    project.run("jobs").refuses(2, "was written by a newer pickrate");
}

#[test]
fn a_run_whose_worker_died_twice_is_retried_alone() {
    let (project, mock, latch, first) = under_way("process");
    first.signal(Signal::KILL);
    first.finish();
    let second = project.start("resume -j 2");
    latch.wait_until_holding(4);
    second.signal(Signal::KILL);
    second.finish();
    let third = project.start("resume --json -j 8");
    latch.wait_until_holding(5);
    // A whole command's time for a second request to show itself.
    project.run("report").ok().says("still running");
    assert_eq!(mock.seen().len(), 3 + 2 + 2 + 1);
    latch.open();
    assert_eq!(third.finish().ok().count(json!({})), (0, 10));
}
