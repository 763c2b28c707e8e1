//! `ab --sections`: what each section of the wording is worth.

use pickrate_core::experiment::adoption::{Assessment, Reason, Ruling};
use pickrate_core::results::{Results, SectionRow};
use pickrate_core::stats::Verdict;
use pickrate_core::tally::Status;

use super::rates::agent_cell;
use crate::decisions::Wording;
use crate::document::{Block, Table, Tone};
use crate::figures::{change, change_span, points, points_span};
use crate::repeats::Repeat;

#[derive(Clone, Copy, PartialEq)]
enum Worth {
    Needed,
    Harmful,
    /// Leaving it out is adopted for the saving.
    Needless,
    Open,
}

fn decision<'a>(results: &'a Results, row: &SectionRow) -> Option<&'a Assessment> {
    results.decisions.iter().find(|own| own.variant == row.variant && own.agent == row.agent)
}

/// Whether leaving the section out is adopted, with this agent or another.
fn is_to_be_cut(results: &Results, row: &SectionRow) -> bool {
    let mut decisions = results.decisions.iter();
    decisions.any(|own| own.variant == row.variant && own.ruling() == Ruling::Adopt)
}

/// Whether the row's own metric is shown to be better without the section, or worse.
fn is_better_without(row: &SectionRow) -> Option<bool> {
    let is_shown = row.verdict != Verdict::Inconclusive && !row.fragile;
    Some(row.higher_is_better.filter(|_| is_shown)? == (row.verdict == Verdict::Higher))
}

fn worth(results: &Results, row: &SectionRow) -> Worth {
    let reason = decision(results, row).map(|own| &own.reason);
    let saves = matches!(reason, Some(Reason::Dearer { is_useless: true, .. }));
    match is_better_without(row) {
        _ if results.job.status != Status::Complete => Worth::Open,
        _ if row.shows_harm || saves => Worth::Needed,
        Some(false) => Worth::Needed,
        Some(true) => Worth::Harmful,
        None if is_to_be_cut(results, row) => Worth::Needless,
        None => Worth::Open,
    }
}

/// Why a section is needed, where its row's own metric does not say.
fn other_reason(results: &Results, row: &SectionRow) -> Option<String> {
    let is_unexplained =
        worth(results, row) == Worth::Needed && is_better_without(row) != Some(false);
    let wording = Wording::of(results, decision(results, row).filter(|_| is_unexplained)?);
    Some(format!("Without {}, {}.", name(results, row), wording.finding))
}

fn name(results: &Results, row: &SectionRow) -> String {
    match results.agents.len() {
        1 => format!("`{}`", row.section),
        _ => format!("`{}` with {}", row.section, row.agent),
    }
}

/// The answer and the table. Empty for any other job.
pub(super) fn blocks(results: &Results) -> Vec<Block> {
    let Some(first) = results.sections.first() else { return Vec::new() };
    let headings =
        ["agent", "section", ">tokens", ">points", ">interval", ">cost", ">interval", "so it is"];
    let caption = format!(
        "What leaving each section out does to {} on {}, and to cost",
        first.metric,
        first.class.plural()
    );
    let mut table = Table::new(caption, &headings);
    for row in &results.sections {
        let worth = match worth(results, row) {
            Worth::Needed => "needed",
            Worth::Harmful => "harmful",
            Worth::Needless => "needless",
            Worth::Open => "undecided",
        };
        table.push([
            agent_cell(results, &row.agent),
            row.section.clone(),
            row.tokens.to_string(),
            row.estimate.map_or("?".into(), points),
            points_span(row.these_prompts),
            row.cost.map_or("?".into(), |cost| format!("{}%", change(cost.estimate))),
            row.cost.map(|cost| change_span(cost.these_prompts)).unwrap_or_default(),
            worth.to_owned(),
        ]);
    }
    let note = format!(
        "Intervals are for these prompts, and are corrected for the {} comparisons. Each section was left out alone, so two that say the same can both look needless.",
        results.sections.len()
    );
    let reasons = results.sections.iter().filter_map(|row| other_reason(results, row));
    let below = reasons.map(Block::Text).chain([Block::Note(note)]);
    [answer(results)].into_iter().chain(table.block()).chain(below).collect()
}

fn answer(results: &Results) -> Block {
    let named = |wanted: &dyn Fn(&SectionRow) -> bool| {
        let rows = results.sections.iter().filter(|row| wanted(row));
        let names =
            indexmap::IndexSet::<String>::from_iter(rows.map(|row| format!("`{}`", row.section)));
        Some(Vec::from_iter(names).join(", ")).filter(|names| !names.is_empty())
    };
    let keep =
        named(&|row| worth(results, row) == Worth::Needed).map(|names| format!("keep {names}"));
    let cut = named(&|row| is_to_be_cut(results, row)).map(|names| {
        format!("cut {names}, and check what is left with `pickrate ab --instructions FILE`")
    });
    let harms = results
        .sections
        .iter()
        .filter(|row| worth(results, row) == Worth::Harmful && !is_to_be_cut(results, row));
    let harms = harms.map(|row| format!("{} does harm", name(results, row)));
    let advice = Vec::from_iter(keep.into_iter().chain(cut).chain(harms)).join("; ");
    let text = if advice.is_empty() { why_none_is_decided(results) } else { advice + "." };
    Block::answer(Tone::Neutral, "Sections:", text)
}

fn why_none_is_decided(results: &Results) -> String {
    const NONE: &str = "none is shown to be needed, or safe to cut.";
    let Results { job, sections, .. } = results;
    match job.status {
        Status::Running => "the job is still running.".into(),
        Status::Complete
            if sections.iter().all(|row| results.was_never_read(&row.agent, &row.variant)) =>
        {
            NONE.into()
        }
        Status::Complete if job.cost_usd.is_none() => {
            format!(
                "{NONE} A section is cut for its cost, so give the model a price under `prices`."
            )
        }
        Status::Complete => Repeat::of(job).priced(&format!("{NONE} Run it with more repeats.")),
        status => {
            format!("the job is {}. Finish it with `pickrate resume {}`.", status.name(), job.id)
        }
    }
}
