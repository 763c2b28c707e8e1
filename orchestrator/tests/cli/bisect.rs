//! `bisect`, and what a release changed on the wire.

use std::sync::atomic::{AtomicBool, Ordering};

use pickrate_core::wire::model::Usage;
use serde_json::json;

use crate::support::{Answer, Mock, Project, Seen, prompts};

const EAGER: &str = "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5, discovery: eager, stop: settled}]";

/// The last number of the version that Claude Code names in its request.
fn release(seen: &Seen) -> u32 {
    let agent = seen.headers["user-agent"].to_str().unwrap();
    agent.split([' ', '.']).nth(2).unwrap().parse().unwrap()
}

/// A model that stops using the server from this release on. Each reply costs a dollar.
fn falling_at(first_bad: u32) -> Mock {
    let usage = Some(Usage { input: 1000, output: 1, ..Usage::default() });
    Mock::new(move |seen| {
        seen.uses_acme_if(release(seen) < first_bad).but(|reply| reply.usage = usage)
    })
}

fn project(mock: &Mock) -> Project {
    let prices = "prices: {local/claude-haiku-5-5: {input: 1000, output: 0}}";
    Project::with_agents(
        mock,
        EAGER,
        &format!(
            "repeats: 1\nmetrics: {{used: {{called: '*'}}}}\n{prices}\n{}",
            prompts([1, 6, 1])
        ),
    )
}

#[test]
fn bad_ends_are_refused_before_anything_is_fetched() {
    let project = project(&falling_at(0));
    for (ends, cause) in [
        ("claude-code@2.1.358 claude-code@2.1.301", "must be older"),
        ("claude-code@2.1.358 claude-code@2.1.358", "two releases of one harness"),
        ("claude-code@2.1.358 codex@0.169.0", "two releases of one harness"),
        ("claude-code claude-code@2.1.358", "needs an exact version"),
    ] {
        project.run(&format!("bisect {ends}")).refuses(2, cause);
    }
}

#[test(Docker, Npm, Pip)]
fn a_planted_fall_is_found_among_real_releases_on_one_budget() {
    let mock = falling_at(357);
    let project = project(&mock);
    let stopped =
        project.run("bisect claude-code@2.1.356 claude-code@2.1.358 --budget 13 -j 1").exits(3);
    stopped.says("Not found yet");
    let done = project.run("resume --budget 100 --json -o page.html").ok();
    let found = &done.json()["bisect"];
    assert_eq!(
        [&found["last_good"], &found["first_bad"], &found["confirmed"]],
        [&json!("2.1.356"), &json!("2.1.357"), &json!(true)]
    );
    assert_eq!(done.json()["job"]["cost_usd"], mock.seen().len() as f64);
    project.run("report").ok().says("The rate fell at 2.1.357");
    project.run("baseline set --force").refuses(2, "is a bisection");
}

#[test(Release, Docker, Npm, Pip)]
fn a_registry_that_is_down_stops_the_job_and_a_release_that_it_lacks_is_passed_over() {
    static IS_UP: AtomicBool = AtomicBool::new(true);
    let registry = Mock::new(|seen| {
        let release = |version| json!({"name": "a", "version": version});
        let versions = json!({"2.1.300": release("2.1.300")});
        match IS_UP.load(Ordering::Relaxed) && !seen.uri.ends_with(".tgz") {
            true => Answer::json(
                200,
                json!({"name": "a", "dist-tags": {"latest": "2.1.300"}, "versions": versions}),
            ),
            false => Answer::error(404, "not_found", "Not found"),
        }
    });
    let mock = falling_at(301);
    let project = project(&mock);
    let cache = project.path("npm").display().to_string();
    let project = project.env("npm_config_cache", &cache).npm_registry(&registry.url);
    project.run("bisect claude-code@2.1.299 claude-code@2.1.301 --budget 3 -j 1").exits(3);

    IS_UP.store(false, Ordering::Relaxed);
    project.run("resume --budget 100").exits(3).says("could not fetch the versions of");
    IS_UP.store(true, Ordering::Relaxed);
    project
        .run("resume")
        .ok()
        .says("The rate fell after 2.1.299, and by 2.1.301")
        .says("2.1.300 could not be run");
}

#[test(Release, Docker, Pip)]
fn after_an_upgrade_the_gate_shows_what_changed_on_the_wire() {
    let mock = falling_at(358);
    let project = project(&mock);
    project.run("run --harness claude-code@2.1.296 --repeats 2").ok();
    project.run("baseline set").ok();
    let night = project.run("run --gate --json").exits(1);
    assert!(!night.json()["gate"]["wire_changes"].as_array().unwrap().is_empty());
    project.run("report --all").ok().says("What the release changed on the wire");
}
