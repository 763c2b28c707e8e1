//! `ab --sections`: what each section of the wording is worth.

use pickrate_core::experiment::adoption::Ruling;
use pickrate_core::results::{Results, SectionRow};
use pickrate_core::stats::Verdict;
use pickrate_core::tally::Status;

use super::rates::agent_cell;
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

fn worth(results: &Results, row: &SectionRow) -> Worth {
    let is_adopted = results
        .decisions
        .iter()
        .any(|own| own.variant == row.variant && own.ruling() == Ruling::Adopt);
    let is_shown = row.verdict != Verdict::Inconclusive
        && !row.fragile
        && results.job.status == Status::Complete;
    match row
        .higher_is_better
        .filter(|_| is_shown)
        .map(|higher| higher == (row.verdict == Verdict::Higher))
    {
        Some(false) => Worth::Needed,
        Some(true) => Worth::Harmful,
        None if is_adopted => Worth::Needless,
        None => Worth::Open,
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
    [answer(results)].into_iter().chain(table.block()).chain([Block::Note(note)]).collect()
}

fn answer(results: &Results) -> Block {
    let named = |wanted: &dyn Fn(&SectionRow) -> bool| {
        let rows = results.sections.iter().filter(|row| wanted(row));
        let names =
            indexmap::IndexSet::<String>::from_iter(rows.map(|row| format!("`{}`", row.section)));
        Some(Vec::from_iter(names).join(", ")).filter(|names| !names.is_empty())
    };
    let is_adopted = |row: &SectionRow| {
        results
            .decisions
            .iter()
            .any(|own| own.variant == row.variant && own.ruling() == Ruling::Adopt)
    };
    let keep =
        named(&|row| worth(results, row) == Worth::Needed).map(|names| format!("keep {names}"));
    let cut = named(&is_adopted).map(|names| {
        format!("cut {names}, and check what is left with `pickrate ab --instructions FILE`")
    });
    let advice = Vec::from_iter(keep.into_iter().chain(cut)).join("; ");
    match advice.is_empty() {
        true => Block::answer(
            Tone::Neutral,
            "Sections:",
            Repeat::of(&results.job)
                .priced("none is shown to be needed, or safe to cut. Run it with more repeats."),
        ),
        false => Block::answer(Tone::Neutral, "Sections:", format!("{advice}.")),
    }
}
