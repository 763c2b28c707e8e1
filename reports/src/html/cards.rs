//! A page's first screen: the headline metric for each agent and class, variants side by side.

use pickrate_core::results::RateRow;
use pickrate_core::stats::{GateStatus, Verdict};
use pickrate_core::tally::Status;
use pickrate_core::task::prompt::Class;
use serde::Serialize;

use crate::Report;
use crate::document::Plot;
use crate::figures::{change_in_points, span};
use crate::sections::rate_or_range;

#[derive(Serialize)]
pub(super) struct Card {
    title: String,
    meaning: &'static str,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    variant: String,
    rate: String,
    count: String,
    interval: String,
    lost: u32,
    plot: Plot,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    text: String,
    /// `good`, `bad`, or empty if the change is neither.
    tone: &'static str,
}

pub(super) fn of(report: Report<'_>, agent: &str) -> Vec<Card> {
    let suite = &report.job.suite;
    let card = |class: Class| {
        let rates = suite.variants.iter().filter_map(|variant| {
            report.results.rate(
                agent,
                &variant.name,
                class,
                &suite.metrics[suite.headline(class)].name,
            )
        });
        let meaning = match class {
            Class::Task => "are solved or not",
            _ if !suite.variants[0].subject.is_a_tool() => "",
            Class::Direct => "name it",
            Class::Indirect => "fit it without naming it",
            Class::Negative => "must not go to it",
        };
        Card {
            title: class.plural(),
            meaning,
            lines: rates.map(|rate| line(report, rate)).collect(),
        }
    };
    Class::ALL.map(card).into_iter().filter(|card| !card.lines.is_empty()).collect()
}

fn line(Report { job, results, .. }: Report<'_>, rate: &RateRow) -> Line {
    let subject = (&rate.agent, &rate.variant, rate.class, &rate.metric);
    let against_control = results.comparisons.iter().filter(|row| {
        row.tag.is_none() && (&row.agent, &row.variant, row.class, &row.metric) == subject
    });
    let against_control = against_control.map(|row| {
        let headline = &job.suite.metrics[job.suite.headline(row.class)];
        let is_given = job
            .suite
            .variants
            .iter()
            .any(|own| own.without && [&row.control, &row.variant].contains(&&own.name))
            && job.suite.needs_the_subject(headline, row.class);
        let higher_is_better = headline.want.higher_is_better(row.class).filter(|_| !is_given);
        let tone = match (row.verdict, higher_is_better) {
            (Verdict::Inconclusive, _) | (_, None) => "",
            (verdict, Some(higher)) if higher == (verdict == Verdict::Higher) => "good",
            _ => "bad",
        };
        let doubt = match row.verdict != row.verdict_corrected || row.fragile {
            true => ", with doubts",
            false => "",
        };
        let size = change_in_points(row.estimate);
        Change {
            text: format!("{size} against {}: {}{doubt}", row.control, row.verdict.name()),
            tone,
        }
    });
    let gate = results.gate.iter().filter(|_| results.job.status != Status::Running);
    let checks = gate.flat_map(|gate| &gate.checks);
    let against_baseline = checks
        .filter(|check| (&check.agent, &check.variant, check.class, &check.metric) == subject);
    let against_baseline = against_baseline.map(|check| Change {
        text: format!(
            "{} against the baseline: {}",
            change_in_points(check.estimate),
            check.status.name()
        ),
        tone: if check.status == GateStatus::Regressed { "bad" } else { "" },
    });
    let first_turn = results.at_the_first_turn(rate).map(|row| Change {
        text: format!("{} at the first user turn", rate_or_range(row)),
        tone: "",
    });
    Line {
        variant: rate.variant.clone(),
        rate: rate_or_range(rate),
        count: format!("{}/{}", rate.successes, rate.runs),
        interval: span(rate.similar_prompts),
        lost: rate.errors + rate.unjudged,
        plot: Plot::of(rate, &job.suite.variants[0].name),
        changes: first_turn.into_iter().chain(against_control).chain(against_baseline).collect(),
    }
}
