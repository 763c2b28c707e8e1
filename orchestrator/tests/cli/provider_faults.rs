//! Providers that push back, break off or refuse, in the forms that their documentation gives.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Answer, Latch, Mock, Project, Seen, prompts};

fn stream(events: &[Value]) -> Answer {
    Answer::Status(
        200,
        Vec::new(),
        events.iter().map(|event| format!("data: {event}\n\n")).collect(),
    )
}

/// The first try at each turn meets `fault`, and the harness must never know.
#[track_caller]
fn is_retried_unseen(provider: &str, fault: fn() -> Answer) {
    let mock =
        Mock::new(move |seen| if seen.repeat == 0 { fault() } else { seen.uses_acme_if(true) });
    let project = Project::with_agents(
        &mock,
        &format!("[{{harness: builtin, model: {provider}/m}}]"),
        &prompts([1, 0, 0]),
    );
    let job = project.env("PICKRATE_STALL_TIMEOUT", "3s").quick("run").ok();
    assert_eq!((job.count(json!({})), &job.json()["arms"][0]["retries"]), ((1, 1), &json!(0)));
    assert_eq!((&job.json()["effort"][0]["turns"], mock.seen().len()), (&json!(2), 4));
    assert_eq!(mock.seen()[0].body, mock.seen()[1].body);
}

#[test]
fn overload_is_retried_unseen() {
    is_retried_unseen("messages", || Answer::error(529, "overloaded_error", "Overloaded"));
    is_retried_unseen("chat", || {
        Answer::Status(502, Vec::new(), "<html>Bad gateway</html>".into())
    });
    is_retried_unseen("chat", || Answer::error(429, "rate_limit_exceeded", "Slow down"));
}

#[test]
fn a_reset_a_cut_stream_and_an_empty_reply_are_retried_unseen() {
    is_retried_unseen("chat", || Answer::Cut);
    is_retried_unseen("messages", || stream(&[json!({"type": "message_start", "message": {}})]));
    is_retried_unseen("responses", || Answer::Status(200, Vec::new(), String::new()));
}

#[test(Time)]
fn a_stalled_stream_is_retried_unseen() {
    is_retried_unseen("chat", || Answer::Stall);
}

#[test(Time)]
fn an_error_inside_a_200_is_retried_unseen() {
    is_retried_unseen("messages", || {
        stream(&[
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        ])
    });
    is_retried_unseen("responses", || {
        stream(&[
            json!({"type": "response.failed", "response": {"error": {"code": "server_error"}}}),
        ])
    });
    is_retried_unseen("chat", || {
        Answer::json(200, json!({"error": {"code": 502, "message": "Upstream failed"}}))
    });
    is_retried_unseen("chat", || {
        stream(&[json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "error"}]})])
    });
}

#[test(Time)]
fn a_rate_limit_is_waited_out_as_told_and_never_caps_a_run() {
    let mock = Mock::new(|seen| match seen.number {
        0 => Answer::Status(429, vec![("retry-after", "5".into())], "{}".into()),
        _ => seen.uses_acme_if(true),
    });
    let job = Project::on(&mock, &format!("timeout: 4s\n{}", prompts([1, 0, 0]))).quick("run").ok();
    assert!(mock.seen()[1].at - mock.seen()[0].at >= Duration::from_secs(5));
    assert_eq!([&job.json()["job"]["capped"], &job.json()["arms"][0]["retries"]], [0, 0]);
}

#[test(Time)]
fn a_rate_limit_lowers_the_concurrency_which_then_recovers() {
    let all_arrived = Latch::default();
    let after_the_limit = Latch::default();
    let recovered = Latch::default();
    let latches = [all_arrived.clone(), after_the_limit.clone(), recovered.clone()];
    let mock = Mock::new(move |seen| {
        match seen.number {
            0..8 => latches[0].pass(),
            8..50 => latches[1].pass(),
            _ => latches[2].pass(),
        }
        if seen.number < 8 {
            Answer::Status(429, vec![("retry-after-ms", "500".into())], "{}".into())
        } else {
            seen.uses_acme_if(false)
        }
    });
    let project = Project::on(&mock, &prompts([0, 0, 50]));
    let running = project.start("run --sandbox process --json -j 8");
    all_arrived.wait_until_holding(8);
    all_arrived.open();
    after_the_limit.wait_until_holding(4);
    // A whole command's time for a fifth request to show itself.
    project.run("report").ok().says("still running");
    assert_eq!(mock.seen().len(), 8 + 4);
    after_the_limit.open();
    recovered.wait_until_holding(8);
    recovered.open();
    assert_eq!(running.finish().ok().count(json!({})), (0, 50));
}

#[test]
fn retries_are_bounded() {
    let mock = Mock::new(|_| Answer::error(503, "unavailable", "Try later"));
    Project::on(&mock, &prompts([1, 0, 0]))
        .quick("run")
        .exits(3)
        .says("failed 8 times, the last with status 503: Try later");
    assert_eq!(mock.seen().len(), 8 * 3);
}

#[test]
fn an_endless_stream_is_cut_and_the_worker_stays_small() {
    let mock =
        Mock::new(|seen| if seen.repeat == 0 { Answer::Endless } else { seen.uses_acme_if(false) });
    let job = Project::on(&mock, &prompts([0, 0, 12])).quick("run -j 12").ok();
    assert!(job.peak_megabytes() < 300, "{}", job.peak_megabytes());
    assert_eq!(job.count(json!({})), (0, 12));
}

#[test(Time)]
fn a_bad_key_an_unknown_model_or_spent_credit_stops_the_job_resumably() {
    type Refusal = fn() -> Answer;
    let refusals: [(Refusal, &str); 8] = [
        (
            || Answer::error(401, "authentication_error", "invalid x-api-key"),
            "put a valid one in PICKRATE_LOCAL_API_KEY",
        ),
        (|| Answer::error(404, "not_found_error", "model: m"), "check the model's name"),
        (
            || {
                Answer::json(
                    402,
                    json!({"error": {"code": 402, "message": "Insufficient credits"}}),
                )
            },
            "add credit",
        ),
        (
            || Answer::error(429, "insufficient_quota", "You exceeded your current quota"),
            "add credit",
        ),
        (
            || Answer::error(400, "invalid_request_error", "Your credit balance is too low"),
            "add credit",
        ),
        (
            || {
                Answer::error(
                    400,
                    "invalid_request_error",
                    "You have reached your specified API usage limits.",
                )
            },
            "raise the limit",
        ),
        (
            || {
                Answer::json(
                    429,
                    json!({"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}}),
                )
            },
            "raise the limit",
        ),
        (
            || Answer::Status(429, vec![("retry-after", "7200".into())], "{}".into()),
            "asks for a wait of 2h",
        ),
    ];
    for (refusal, remedy) in refusals {
        let mended = Latch::default();
        let is_mended = mended.clone();
        let mock = Mock::new(move |seen| {
            if seen.number < 2 || is_mended.is_open() { seen.uses_acme_if(true) } else { refusal() }
        });
        let project = Project::on(&mock, &prompts([4, 0, 0]));
        let job = project.quick("run -j 1").exits(3).says(remedy).says("pickrate resume").json();
        assert_eq!(
            [&job["job"]["status"], &job["job"]["done"], &job["job"]["errors"]],
            [&json!("stopped"), &json!(1), &json!(0)]
        );
        assert_eq!(mock.seen().len(), 3, "it is not retried");
        mended.open();
        let job = project.run("resume --json").ok();
        assert_eq!((job.count(json!({})), &job.json()["arms"][0]["retries"]), ((4, 4), &json!(0)));
    }
}

#[test]
fn when_the_first_runs_all_fail_alike_the_job_stops_and_shows_why() {
    let mock =
        Mock::new(|_| Answer::error(400, "invalid_request_error", "tools are not supported"));
    let job = Project::on(&mock, &prompts([0, 100, 0]))
        .quick("run -j 2")
        .exits(3)
        .says("the first 5 runs of agent `builtin` all failed alike");
    assert_eq!(job.says("tools are not supported").count(json!({})), (0, 0));
    assert!(mock.seen().len() < 20, "{}", mock.seen().len());
}

#[test]
fn running_out_of_context_or_output_is_the_agents_doing_and_is_capped() {
    let ending =
        |second_turn: fn(&Seen) -> Answer| {
            let mock = Mock::new(move |seen| {
                if seen.turn() == 0 { seen.uses_acme_if(true) } else { second_turn(seen) }
            });
            let job = Project::on(&mock, &prompts([1, 0, 0])).quick("run").ok();
            assert_eq!(job.count(json!({})), (1, 1));
            job.json()["arms"][0]["capped"].take()
        };
    assert_eq!(
        ending(|_| Answer::error(
            400,
            "invalid_request_error",
            "prompt is too long: 210000 tokens"
        )),
        json!({"context": 1})
    );
    let truncated = |_: &Seen| {
        Answer::Reply(
            pickrate_core::wire::Reply {
                finish: pickrate_core::wire::Finish::Length,
                ..Default::default()
            }
            .into(),
        )
    };
    assert_eq!(ending(truncated), json!({"output": 1}));
}

#[test(Time)]
fn a_stall_that_outlasts_the_time_limit_takes_none_of_the_runs_time() {
    let mock = Mock::new(|seen| match (seen.turn(), seen.repeat) {
        (1, 0) => Answer::Stall,
        _ => seen.uses_acme_if(true),
    });
    let project = Project::on(&mock, &format!("timeout: 3s\n{}", prompts([1, 0, 0])));
    let job = project.env("PICKRATE_STALL_TIMEOUT", "4s").quick("run").ok();
    assert_eq!((job.count(json!({})), &job.json()["job"]["capped"]), ((1, 1), &json!(0)));
}

#[test]
fn a_single_500_does_not_lower_the_concurrency() {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        if seen.number == 0 {
            return Answer::error(500, "api_error", "Oops");
        }
        held.pass();
        seen.uses_acme_if(false)
    });
    let project = Project::on(&mock, &prompts([0, 0, 8]));
    let running = project.start("run --sandbox process --json -j 8");
    latch.wait_until_holding(8);
    latch.open();
    assert_eq!(running.finish().ok().count(json!({})), (0, 8));
}

#[test]
fn one_blip_that_fails_every_run_under_way_does_not_stop_the_job() {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        held.pass();
        if seen.number < 8 {
            Answer::error(400, "invalid_request_error", "Blip")
        } else {
            seen.uses_acme_if(false)
        }
    });
    let project = Project::on(&mock, &prompts([0, 0, 12]));
    let running = project.start("run --sandbox process --json -j 8");
    latch.wait_until_holding(8);
    latch.open();
    assert_eq!(running.finish().ok().count(json!({})), (0, 12));
}

#[test(Time)]
fn a_large_request_that_waits_behind_anothers_rate_limit_is_not_capped() {
    let mock = Mock::new(|seen| match seen.number {
        1 => Answer::Status(429, vec![("retry-after", "12".into())], "{}".into()),
        _ => seen.uses_acme_if(true),
    });
    let project = Project::on(&mock, &format!("timeout: 10s\n{}", prompts([2, 0, 0])));
    project.edit("acme.json", "List unpaid invoices.", &"word ".repeat(500_000));
    let job = project.quick("run").ok().json();
    assert_eq!(
        [&job["rates"][0]["successes"], &job["job"]["capped"], &job["arms"][0]["retries"]],
        [2, 0, 0]
    );
}
