//! Every figure in `docs/contributing/performance.md`: `cargo bench --features bench -- [PART…]`.
//!
//! Only the model is simulated. Where there is something to compare with, both are measured in the same run.
#![cfg(test)]

#[path = "../../tests/cli/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

mod gateway;
mod harbor;
mod plugin_eval;
mod queue;
mod reports;
mod runs;
mod search;
mod twins;

use std::fmt::Display;
use std::time::{Duration, Instant};

const PARTS: [(&str, fn()); 11] = [
    ("search", search::measure),
    ("floor", runs::against_the_floor),
    ("harness", runs::against_a_bare_harness),
    ("eval", plugin_eval::measure),
    ("harbor", harbor::measure),
    ("twins", twins::measure),
    ("footprint", runs::footprint),
    ("gateway", gateway::measure),
    ("queue", queue::measure),
    ("report", reports::of_real_runs),
    ("large", reports::of_a_large_job),
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if let [mode, urls @ ..] = &args[..]
        && mode == gateway::PROBE
    {
        return gateway::probe(urls);
    }
    let names = PARTS.map(|(name, _)| name);
    assert!(args.iter().all(|arg| names.contains(&arg.as_str())), "the parts are {names:?}");
    println!("The model is simulated in every part.");
    for (name, measure) in
        PARTS.into_iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name))
    {
        println!("\n{name}");
        measure();
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let began = Instant::now();
    let result = work();
    (began.elapsed(), result)
}

fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2]
}

/// How long pickrate took, and right after it what it is compared with.
struct Pair {
    ours: Duration,
    theirs: Duration,
}

/// Five pairs' median times, with the least and the greatest of their ratios.
struct Compared {
    medians: Pair,
    least: f64,
    greatest: f64,
}

fn compare(ours: impl Fn() -> Duration, theirs: impl Fn() -> Duration) -> Compared {
    let pairs = [(); 5].map(|()| Pair { ours: ours(), theirs: theirs() });
    let ratios = || pairs.iter().map(|pair| pair.ours.div_duration_f64(pair.theirs));
    Compared {
        medians: Pair {
            ours: median(pairs.iter().map(|pair| pair.ours)),
            theirs: median(pairs.iter().map(|pair| pair.theirs)),
        },
        least: ratios().fold(f64::INFINITY, f64::min),
        greatest: ratios().fold(0.0, f64::max),
    }
}

impl Display for Compared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { medians: Pair { ours, theirs }, least, greatest } = self;
        write!(f, "{ours:.1?} against {theirs:.1?}: {least:.2} to {greatest:.2} times")
    }
}

fn show(what: impl Display, figure: impl Display) {
    println!("  {:<64} {figure}", what.to_string());
}

fn suite(name: &str) -> String {
    format!("{}/../suites/{name}", env!("CARGO_MANIFEST_DIR"))
}
