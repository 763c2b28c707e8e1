//! A scratch project, a mock provider, and the checks for what a test needs of the machine.

pub(crate) mod browser;
pub(crate) mod engine;
pub(crate) mod mcp;
pub(crate) mod mock;
pub(crate) mod needs;
pub(crate) mod project;
pub(crate) mod viewer;

pub(crate) use mock::{Answer, Latch, Mock, Seen, call, say};
pub(crate) use needs::{Need, lacks};
pub(crate) use project::{Outcome, Project, Running};

use std::time::{Duration, Instant};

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
