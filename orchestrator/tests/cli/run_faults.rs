//! Harnesses and engines that fail. Each failure has a named ending, and an error is never a "no".

use std::sync::atomic::Ordering;

use pickrate_core::wire::ToolName;
use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::engine::Line;
use crate::support::{Answer, Latch, Mock, Project, call, prompts, say, wait_until};

/// A project whose harness misbehaves, and the command that runs it.
struct Unruly {
    project: Project,
    mock: Mock,
    command: String,
}

/// Runs one of the ways in which `data/unruly.yaml` misbehaves.
fn unruly(way: &str, timeout: &str, sandbox: &str) -> Unruly {
    let mock = Mock::new(|seen| match seen.prompt() {
        "outlives" => say("Goodbye."),
        "hangs" => seen.play(&[&[call(seen.api, "acme", "invoice_send")]]),
        _ => seen.play(&[&[Move::Call { tool: ToolName::plain("shell"), arguments: json!({}) }]]),
    });
    let rest = format!(
        "harnesses: [unruly.yaml]\ntimeout: {timeout}\nmetrics: {{listed: {{called: invoice_list}}}}\nprompts: {{negative: [{{id: it, text: {way}}}]}}"
    );
    let project = Project::with_agents(&mock, "[{harness: unruly, model: local/m}]", &rest);
    project.write("unruly.yaml", include_str!("../data/unruly.yaml"));
    Unruly {
        project: project.env("PICKRATE_QUIET_TIME", "200ms"),
        mock,
        command: format!("run --json --allow-host --sandbox {sandbox}"),
    }
}

#[track_caller]
fn ends_in_error(unruly: Unruly, kind: &str, detail: &str) {
    let job = unruly.project.run(&unruly.command).exits(3).says(detail);
    let rate = job.row("/rates", json!({}));
    assert_eq!(
        [&rate["runs"], &rate["errors"], &rate["estimate"]],
        [&json!(0), &json!(1), &Value::Null],
        "it must not pass as a negative"
    );
    assert_eq!(
        (&job.json()["arms"][0]["errors"], &job.json()["arms"][0]["retries"]),
        (&json!({kind: 1}), &json!(2))
    );
}

/// Returns the transcript.
#[track_caller]
fn is_capped(Unruly { project, mock, command }: Unruly, cap: &str) -> Value {
    let job = project.run(&command).ok();
    assert_eq!(
        (&job.json()["arms"][0]["capped"], job.count(json!({}))),
        (&json!({cap: 1}), (0, 1))
    );
    assert_eq!(mock.seen().len(), 1, "a capped run is never retried");
    assert!(job.peak_megabytes() < 300, "{}", job.peak_megabytes());
    project.show("it")["transcript"].take()
}

#[test]
fn a_crash_is_an_error_that_quotes_the_harness() {
    ends_in_error(
        unruly("crashes", "1m", "process"),
        "crash",
        "exited with status 7 before its final reply. Its output ended: something broke",
    );
}

#[test(Time)]
fn a_harness_that_never_asks_the_model_has_hung() {
    let Unruly { project, mock, command } = unruly("never-starts", "1m", "process");
    ends_in_error(
        Unruly { project: project.env("PICKRATE_STARTUP_TIMEOUT", "4s"), mock, command },
        "hang",
        "asked the model nothing within 4s",
    );
}

#[test(Time)]
fn a_harness_that_goes_silent_with_nothing_to_do_has_hung() {
    ends_in_error(unruly("hangs", "3s", "process"), "hang", "went silent after turn 1");
}

#[test]
fn a_stub_that_was_never_listed_is_an_error() {
    ends_in_error(
        unruly("never-lists", "1m", "process"),
        "setup",
        "never listed the tools of acme",
    );
}

#[test]
fn a_change_of_discovery_mode_is_an_error() {
    ends_in_error(
        unruly("switches-mode", "1m", "process"),
        "setup",
        "turn 2 was in search discovery, not eager",
    );
}

#[test(Time)]
fn an_agent_that_is_still_at_work_at_the_time_limit_is_capped() {
    is_capped(unruly("works-too-long", "3s", "process"), "time");
}

#[test]
fn a_flood_of_output_is_capped() {
    assert_eq!(
        is_capped(unruly("floods", "5m", "process"), "output")["cuts"],
        json!(["the harness's output was over the limit of 64 MiB"])
    );
}

#[test]
fn a_50_megabyte_tool_result_is_capped_and_the_transcript_says_so() {
    let transcript = is_capped(unruly("huge-result", "5m", "process"), "context");
    assert_eq!(transcript["cuts"], json!(["a request to the model was over the limit of 32 MiB"]));
}

#[test(Docker)]
fn forking_without_end_is_capped() {
    is_capped(unruly("forks", "5m", "docker"), "processes");
}

#[test(Docker)]
fn being_killed_for_memory_is_capped() {
    is_capped(unruly("hoards", "5m", "docker"), "memory");
}

#[test(Docker)]
fn filling_the_disk_is_capped() {
    is_capped(unruly("fills", "5m", "docker"), "disk");
}

/// The files are sparse, which the engine counts at their full size.
#[test(Docker)]
fn no_file_can_take_the_whole_disk_and_a_check_that_fills_it_stays_open() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let rest = "prompts:
  direct:
    - {id: one, text: a, expect: [{command: dd if=/dev/zero of=huge bs=1M count=1 seek=100000}]}
    - {id: fills, text: b, expect: [{command: dd if=/dev/zero of=big bs=1M count=1 seek=9000; sleep 200}]}";
    let project = Project::on(&mock, rest);
    project.run("run").ok().says("1 run hit a cap (disk)");
    let seen = |id| {
        let score = project.show(id)["score"].take();
        json!([score["ending"]["cap"], score["outcomes"]["used"], score["outcomes"]["correct"]])
    };
    assert_eq!(
        [seen("one"), seen("fills")],
        [json!([null, "yes", "no"]), json!(["disk", "yes", "unsettled"])]
    );
    assert_eq!(project.containers(), [""; 0]);
}

#[test]
fn a_harness_that_outlives_its_answer_has_finished() {
    let Unruly { project, mock: _mock, command } = unruly("outlives", "5m", "process");
    project.run(&command).ok();
    assert_eq!(project.show("it")["transcript"]["reply"], "Goodbye.");
}

#[test]
fn a_harness_that_cannot_reach_the_stub_fails_before_any_run_is_paid_for() {
    let Unruly { project, mock, command } = unruly("fine", "1m", "process");
    project.edit("unruly.yaml", "http: \"${url}\"", "http: \"${gateway}/mcp/9\"");
    project.run(&command).refuses(
        3,
        "the set-up check of agent `unruly` with variant `default` failed, so nothing was run",
    );
    assert_eq!(mock.seen().len(), 0);
}

#[test(Time)]
fn three_errors_in_ten_runs_are_a_rate_over_seven_and_resume_repeats_only_those() {
    let mended = Latch::default();
    let is_mended = mended.clone();
    let mock = Mock::new(move |seen| match seen.prompt() {
        "i0" | "i1" | "i2" if !is_mended.is_open() => {
            Answer::error(500, "api_error", "Internal error")
        }
        prompt => seen.uses_acme_if(prompt != "i9"),
    });
    let project = Project::on(&mock, &prompts([0, 10, 0]));
    let job = project.quick("run").exits(3).says("Over 10% of the runs were lost");
    let rate = job.row("/rates", json!({}));
    assert_eq!([&rate["successes"], &rate["runs"], &rate["errors"]], [6, 7, 3]);
    assert_eq!(
        (&rate["bounds"]["range"], &job.json()["job"]["status"]),
        (&json!([0.6, 0.9]), &json!("incomplete"))
    );
    project.run("report --all").ok().says("6/7 85.7%").says("3 60.0–90.0%");

    let before = mock.seen().len();
    mended.open();
    assert_eq!(project.run("resume --json").ok().count(json!({})), (9, 10));
    assert_eq!(mock.seen().len() - before, 6, "the run that scored no is not tried again");
}

#[test]
fn one_error_in_ten_runs_is_shown_and_is_not_a_failure() {
    let mock = Mock::new(|seen| {
        if seen.prompt() == "i0" {
            Answer::error(500, "api_error", "No")
        } else {
            seen.uses_acme_if(true)
        }
    });
    let job =
        Project::on(&mock, &prompts([0, 10, 0])).quick("run").ok().says("1 run ended in an error");
    assert_eq!(job.count(json!({})), (9, 9));
}

#[test(Docker)]
fn a_job_outlasts_a_restart_of_the_engine() {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        held.pass();
        seen.uses_acme_if(true)
    });
    let project = Project::on(&mock, &prompts([4, 0, 0]));
    let line = Line::at(&project.path("engine.sock"));
    let host = format!("unix://{}", project.path("engine.sock").display());
    let project = project.env("DOCKER_HOST", &host);
    let running = project.start("run --json -j 2");
    latch.wait_until_holding(2);
    line.cut();
    wait_until("it has tried the engine several times", || {
        line.refused.load(Ordering::SeqCst) > 12
    });
    line.restore();
    latch.open();
    let job = running.finish().ok();
    assert_eq!((job.count(json!({})), &job.json()["arms"][0]["retries"]), ((4, 4), &json!(2)));
    let earlier: Vec<Value> = project
        .show_all(|row| row["retries"] == 1)
        .iter()
        .map(|run| run["earlier_attempts"][0].clone())
        .collect();
    assert!(
        earlier.iter().all(|ending| ending.as_str().unwrap().starts_with("error (engine)")),
        "{earlier:?}"
    );
    assert_eq!(project.containers(), [""; 0]);
}
