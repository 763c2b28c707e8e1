//! A scratch project, a mock provider, and the checks for what a test needs of the machine.

pub(crate) mod browser;
pub(crate) mod cluster;
pub(crate) mod engine;
pub(crate) mod mcp;
pub(crate) mod mock;
pub(crate) mod needs;
pub(crate) mod postgres;
pub(crate) mod project;
pub(crate) mod sqlite;
pub(crate) mod stand_in;
pub(crate) mod viewer;

pub(crate) use mock::{Answer, Latch, Mock, Seen, call, say};
pub(crate) use needs::Need;
pub(crate) use project::{Outcome, Project, Running};

use std::time::{Duration, Instant};

use pickrate_stubs::Move;

pub(crate) const CLAUDE_CODE: &str =
    "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}]";
pub(crate) const CODEX: &str = "[{harness: codex@0.169.0, model: local/gpt-5.5}]";
pub(crate) const BOTH: &str = "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}, {harness: codex@0.169.0, model: local/gpt-5.5}]";

/// Only a hang should ever come near it.
const PATIENCE: Duration = Duration::from_secs(600);

#[track_caller]
pub(crate) fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// For a condition that starts a program each time it is asked.
#[track_caller]
pub(crate) fn poll_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_until(what, || {
        condition() || {
            std::thread::sleep(Duration::from_millis(300));
            false
        }
    });
}

/// `prompts:` for a suite, with these numbers of direct, indirect and negative ones. Each one's id is its text: `d0`, `i3`.
pub(crate) fn prompts([direct, indirect, negative]: [usize; 3]) -> String {
    let list = |class: &str, count: usize| {
        let entries: Vec<String> =
            (0..count).map(|n| format!("{{id: {0}{n}, text: {0}{n}}}", &class[..1])).collect();
        format!("  {class}: [{}]\n", entries.join(", "))
    };
    format!(
        "prompts:\n{}{}{}",
        list("direct", direct),
        list("indirect", indirect),
        list("negative", negative)
    )
}

/// A mock whose model makes the calls to `acme` that its prompt lists as JSON, `[["tool", {…}], …]`, one a turn.
pub(crate) fn obedient() -> Mock {
    Mock::new(|seen| {
        let start = seen.prompt().find("[[").unwrap_or(0);
        let calls: Vec<(String, serde_json::Value)> =
            serde_json::from_str(&seen.prompt()[start..]).unwrap_or_default();
        let turns: Vec<[Move; 1]> = calls
            .into_iter()
            .map(|(tool, arguments)| match call(seen.api, "acme", &tool) {
                Move::Call { tool, .. } => [Move::Call { tool, arguments }],
                other => [other],
            })
            .collect();
        seen.play(&turns.iter().map(|turn| &turn[..]).collect::<Vec<_>>())
    })
}

/// What the model was shown for each call of a run, as `show --json` has it.
pub(crate) fn seen_by_the_model(run: &serde_json::Value) -> Vec<String> {
    let actions = run["transcript"]["turns"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|turn| turn["actions"].as_array().unwrap());
    actions.filter_map(|action| Some(action["seen"].as_str()?.to_owned())).collect()
}

/// Set for a test that another run of itself has started, in a folder or a network of its own.
const COPY: &str = "PICKRATE_TEST_COPY";

pub(crate) fn is_a_copy() -> bool {
    std::env::var_os(COPY).is_some()
}
