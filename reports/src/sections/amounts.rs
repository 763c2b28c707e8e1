//! Cost, tokens, turns, seconds and reward: against the control, against the baseline, and in words.

use pickrate_core::experiment::gate::{AmountCheck, GateReport};
use pickrate_core::results::{AmountComparison, Results};
use pickrate_core::stats::{Amount, GateStatus, Ratio, Verdict};

use super::rates::{agent_cell, variant_cell};
use crate::document::{Block, Table};
use crate::figures::{change, change_span, describe_change, mean, whole};
use crate::repeats::Repeat;

/// The last four cells of a table's row.
pub(super) fn cells(ratio: Ratio) -> [String; 4] {
    [
        format!("{}%", change(ratio.estimate)),
        change_span(ratio.these_prompts),
        change_span(ratio.similar_prompts),
        ratio.verdict.name().to_owned(),
    ]
}

/// Each variant against the control, on all the prompts.
pub(super) fn against_the_control(results: &Results) -> Vec<Block> {
    let headings = [
        "agent", "variant", "amount", ">control", ">variant", ">change", ">these", ">similar",
        "verdict",
    ];
    let mut table = Table::new("The average run against the control's", &headings);
    let mut rows =
        Vec::from_iter(results.amount_comparisons.iter().filter(|row| row.class.is_none()));
    rows.sort_by_key(|row| {
        results.arms.iter().position(|arm| (&arm.agent, &arm.variant) == (&row.agent, &row.variant))
    });
    for AmountComparison { agent, control, variant, amount, ratio, .. } in rows {
        let [before, after] = [control, variant].map(|variant| {
            mean(*amount, results.amount(agent, variant, None, *amount).and_then(|row| row.mean))
        });
        let names =
            [agent_cell(results, agent), variant.clone(), amount.name().to_owned(), before, after];
        table.push([&names[..], &cells(*ratio)].concat());
    }
    let capped = results.arms.iter().filter(|arm| !arm.capped.is_empty()).map(|arm| {
        let runs =
            results.amount(&arm.agent, &arm.variant, None, Amount::Turns).map_or(0, |row| row.runs);
        let name = [agent_cell(results, &arm.agent), arm.variant.clone()].join(" ");
        format!("{} of {runs} in {}", arm.capped.values().sum::<usize>(), name.trim())
    });
    let capped = Vec::from_iter(capped).join(", ");
    let note = (!capped.is_empty() && !table.rows.is_empty()).then(|| {
        Block::Note(format!(
            "A capped run counts with what it had taken by then. Capped: {capped}."
        ))
    });
    table.block().into_iter().chain(note).collect()
}

/// A sentence for each arm whose cost or reward is shown to have changed since the baseline.
pub(super) fn shifts(results: &Results, gate: &GateReport) -> Vec<String> {
    let shown = gate
        .amounts
        .iter()
        .filter(|row| row.is_stated && row.ratio.verdict != Verdict::Inconclusive);
    let sentences = shown.map(|row| {
        let arm = [agent_cell(results, &row.agent), variant_cell(results, &row.variant)];
        let arm = Vec::from_iter(arm.into_iter().filter(|name| !name.is_empty())).join(", ");
        let of = if arm.is_empty() { arm } else { format!(" of {arm}") };
        format!("A run{of} now {}.", describe_change(row.amount, row.ratio))
    });
    sentences.collect()
}

pub(super) fn against_the_baseline(results: &Results, gate: &GateReport) -> Table {
    let headings = ["agent", "variant", "amount", ">change", ">these", ">similar", "verdict"];
    let mut table = Table::new("The average run against the baseline's", &headings);
    for row in &gate.amounts {
        let names = [
            agent_cell(results, &row.agent),
            variant_cell(results, &row.variant),
            row.amount.name().to_owned(),
        ];
        table.push([&names[..], &cells(row.ratio)].concat());
    }
    table
}

/// As in "cost (a, full) is regressed: $0.14 a run, with ceiling $0.10".
pub(crate) fn describe_check(check: &AmountCheck) -> String {
    let AmountCheck { agent, variant, amount, status, .. } = check;
    let limits = [
        check.floor.map(|floor| format!("floor {}", mean(*amount, Some(floor)))),
        check.ceiling.map(|ceiling| format!("ceiling {}", mean(*amount, Some(ceiling)))),
        check.rise.map(|rise| format!("a rise of {}% allowed", whole(rise))),
    ];
    let rise = check
        .against_baseline
        .map(|own| format!(" and {} since the baseline", change_span(own.these_prompts)));
    format!(
        "{}{} ({agent}, {variant}) is {}: {} a run{}, with {}.",
        check.class.map(|class| format!("{class} ")).unwrap_or_default(),
        amount.name(),
        status.name(),
        mean(*amount, check.mean),
        rise.unwrap_or_default(),
        Vec::from_iter(limits.into_iter().flatten()).join(" and ")
    )
}

/// Why a threshold is undecided, if it is.
pub(super) fn why_undecided(results: &Results, check: &AmountCheck) -> Option<String> {
    let amount = check.amount.name();
    match (check.status, check.mean) {
        (GateStatus::Blind, _) => Some(Repeat::of(&results.job).priced(&format!(
            "There are too few runs to show a rise in {amount}. Add prompts or repeats."
        ))),
        (GateStatus::Invalid, None) => Some(format!(
            "The {amount} of some run is unknown, so its threshold is undecided. A model with no price needs one under `prices`."
        )),
        (GateStatus::Invalid, Some(_)) => Some(format!(
            "No baseline has a known {amount}, at this price and tier, to measure a rise from. Pin a job with `pickrate baseline set`."
        )),
        _ => None,
    }
}
