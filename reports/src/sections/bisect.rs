//! Where a bisection found the fall, and what that release changed.

use pickrate_core::experiment::bisect::{BisectReport, Contrast};
use pickrate_core::results::Results;
use pickrate_core::tally::Status;
use pickrate_core::text::{brief, first_few};

use crate::document::{Block, Table, Tone};
use crate::figures::{fraction, points_span};
use crate::repeats::Repeat;

pub(super) fn answer(results: &Results, bisect: &BisectReport) -> Block {
    let rate = format!("`{}` on {}", bisect.metric, bisect.class.plural());
    let ends = describe(&bisect.ends);
    let Some(neighbours) = &bisect.neighbours else {
        return match results.job.status {
            Status::Complete if bisect.ends.looks_worse => Block::answer(
                Tone::Neutral,
                "No fall is shown:",
                format!("{rate} is {ends}, but lost or timed-out runs could explain that."),
            ),
            Status::Complete => Block::answer(
                Tone::Neutral,
                "No fall is shown:",
                Repeat::of(&results.job)
                    .priced(&format!("{rate} is {ends}. More repeats would show a smaller one.")),
            ),
            _ => Block::answer(
                Tone::Neutral,
                "Not found yet:",
                format!("so far, {rate} is {ends}. `pickrate resume {}` goes on.", results.job.id),
            ),
        };
    };
    let [good, bad] = [&neighbours.good, &neighbours.bad].map(|own| &own.version);
    let (place, untested) = match bisect.untested.is_empty() {
        true => (format!("at {bad}"), String::new()),
        false => (
            format!("after {good}, and by {bad}"),
            format!(
                " Between them, {} could not be run.",
                first_few(bisect.untested.clone(), 5, ", ")
            ),
        ),
    };
    let fresh = describe(neighbours);
    match bisect.confirmed {
        true => Block::answer(
            Tone::Bad,
            format!("The rate fell {place}:"),
            format!("{rate} is {fresh}.{untested}"),
        ),
        false => Block::answer(
            Tone::Neutral,
            "Not confirmed:",
            format!(
                "{rate} is {ends}. The search put the fall {place}, where fresh runs gave {fresh}. It may have been gradual.{untested}"
            ),
        ),
    }
}

/// The rounds of the search, and the releases that it passed over.
pub(super) fn search(bisect: &BisectReport) -> Vec<Block> {
    let mut steps = Table::new("The search", &[">round", "release", ">count"]);
    for (round, step) in (1..).zip(&bisect.steps) {
        steps.push([u32::to_string(&round), step.version.clone(), fraction(step.count)]);
    }
    let passed_over =
        bisect.passed_over.iter().map(|own| format!("{}: {}", own.version, brief(&own.cause, 400)));
    steps
        .block()
        .into_iter()
        .chain(Block::first_of("Passed over", passed_over.collect(), usize::MAX))
        .collect()
}

fn describe(Contrast { good, bad, these_prompts, .. }: &Contrast) -> String {
    format!(
        "{} on {} and {} on {} ({} points)",
        fraction(good.count),
        good.version,
        fraction(bad.count),
        bad.version,
        points_span(*these_prompts)
    )
}
