//! The tables of rates, and of how the runs went.

use pickrate_core::results::{RateRow, Results};

use super::{Tags, is_a_part};
use crate::Report;
use crate::document::{Block, Plot, Row, Table};
use crate::figures::{self, percent, span};

const LEGEND: &str = "Intervals are 95%. “similar” is for all prompts like these, and only more prompts narrow it; \
    “these” is for exactly these prompts. “lost” runs are errors and unjudged runs, and are not in the count.";
const FIRST_TURN: &str = " “first turn” is the rate before the user's first follow-up.";
const RANGES: &str = " “could be” is where the rate would lie had the capped, stopped, retried and lost runs all gone one way.";

pub(super) fn tables(report: Report<'_>, tags: Tags) -> Vec<Block> {
    let Report { job, results, .. } = report;
    let mut blocks = Vec::new();
    for agent in &results.agents {
        let mut modes: Vec<String> = results
            .arms
            .iter()
            .filter(|arm| arm.agent == agent.name)
            .map(|arm| arm.discovery.to_string())
            .collect();
        modes.dedup();
        blocks.push(Block::Heading(format!(
            "{}: {} with {}, {} discovery",
            agent.name,
            agent.harness,
            agent.model,
            modes.join(" or ")
        )));
        for (place, metric) in job.suite.metrics.iter().enumerate() {
            for (rows, which) in
                [(&results.rates, ""), (&results.holdout.rates, ", on held-out prompts")]
            {
                let headings = [
                    "class",
                    "variant",
                    ">count",
                    ">rate",
                    ">similar",
                    ">these",
                    ">first turn",
                    ">capped",
                    ">lost",
                    ">could be",
                ];
                let mut table = Table::new(format!("{}{which}", metric.name), &headings);
                let rows = rows
                    .iter()
                    .filter(|row| (&row.agent, &row.metric) == (&agent.name, &metric.name));
                let rows = rows.filter(|row| {
                    row.tag.as_ref().is_none_or(|tag| {
                        tags == Tags::All || (place == 0 && is_a_part(report, row.class, tag))
                    })
                });
                table.rows.extend(rows.map(|row| {
                    rate_row(
                        row,
                        results.at_the_first_turn(row).filter(|_| which.is_empty()),
                        &job.suite.variants[0].name,
                    )
                }));
                blocks.extend(table.block());
            }
        }
    }
    let has_ranges =
        results.rates.iter().chain(&results.holdout.rates).any(|row| range(row).is_some());
    let first_turn = if results.first_turn_rates.is_empty() { "" } else { FIRST_TURN };
    blocks.push(Block::Note([LEGEND, first_turn, if has_ranges { RANGES } else { "" }].concat()));
    blocks
}

fn rate_row(row: &RateRow, first_turn: Option<&RateRow>, control: &str) -> Row {
    let cells = vec![
        row.tag.clone().unwrap_or_else(|| row.class.to_string()),
        row.variant.clone(),
        format!("{}/{}", row.successes, row.runs),
        row.estimate.map_or("?".into(), percent),
        span(row.similar_prompts),
        span(row.these_prompts),
        first_turn.map(rate_or_range).unwrap_or_default(),
        row.capped.to_string(),
        (row.errors + row.unjudged).to_string(),
        range(row).unwrap_or_default(),
    ];
    Row { cells, minor: row.tag.is_some(), plot: Some(Plot::of(row, control)) }
}

fn range(row: &RateRow) -> Option<String> {
    let [low, high] = row.bounds?.range;
    Some(span([low?, high?]))
}

/// `None` also if no run's answer is known.
pub(super) fn known_rate(row: &RateRow) -> Option<f64> {
    row.estimate.filter(|_| row.unsettled < row.runs)
}

pub(crate) fn rate_or_range(row: &RateRow) -> String {
    known_rate(row).map(percent).or_else(|| range(row)).unwrap_or_else(|| "no rate".into())
}

/// An agent's name, where there is more than one to tell apart.
pub(super) fn agent_cell(results: &Results, agent: &str) -> String {
    if results.agents.len() > 1 { agent.to_owned() } else { String::new() }
}

pub(super) fn variant_cell(results: &Results, variant: &str) -> String {
    if results.changes.is_empty() { String::new() } else { variant.to_owned() }
}

pub(super) fn effort(results: &Results) -> Option<Block> {
    let headings = [
        "agent",
        "class",
        "variant",
        ">turns",
        ">calls",
        ">tokens in",
        ">cached",
        ">tokens out",
        ">cost",
        ">time",
    ];
    let mut table = Table::new("The average run", &headings);
    for row in &results.effort {
        let mean = |total: f64| total / row.runs as f64;
        let tokens = |total: u64| format!("{:.0}", mean(total as f64));
        table.push([
            agent_cell(results, &row.agent),
            row.class.to_string(),
            row.variant.clone(),
            format!("{:.1}", mean(row.turns as f64)),
            format!("{:.1}", mean(row.tool_calls as f64)),
            tokens(row.tokens.total() - row.tokens.output),
            tokens(row.tokens.cache_read),
            tokens(row.tokens.output),
            figures::dollars(row.cost_usd.map(mean)),
            figures::time(mean(row.seconds)),
        ]);
    }
    table.block()
}

pub(super) fn consistency(results: &Results) -> Option<Block> {
    let headings =
        ["agent", "metric", "class", "variant", ">k", ">pass@k", ">similar", ">pass^k", ">similar"];
    let mut table = Table::new(
        "The chance that any (pass@k) and that all (pass^k) of k runs of a prompt succeed",
        &headings,
    );
    for row in results.consistency.iter().filter(|row| row.k > 1) {
        let mut cells = vec![
            agent_cell(results, &row.agent),
            row.metric.clone(),
            row.class.to_string(),
            row.variant.clone(),
            row.k.to_string(),
        ];
        for chance in [row.pass_at_k, row.pass_all_k] {
            cells.extend([
                chance.estimate.map_or("?".into(), percent),
                span(chance.similar_prompts),
            ]);
        }
        table.push(cells);
    }
    super::folded("pass@k and pass^k", table.block().into_iter().collect())
}

pub(super) fn endings(results: &Results) -> Option<Block> {
    let mut table = Table::new(
        "Runs that did not simply finish",
        &["agent", "variant", "~capped", "~errors", ">retries"],
    );
    for arm in results
        .arms
        .iter()
        .filter(|arm| arm.retries > 0 || !arm.capped.is_empty() || !arm.errors.is_empty())
    {
        let causes = |runs: &std::collections::BTreeMap<&str, usize>| {
            runs.iter()
                .map(|(cause, runs)| format!("{runs} {cause}"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        table.push([
            agent_cell(results, &arm.agent),
            arm.variant.clone(),
            causes(&arm.capped),
            causes(&arm.errors),
            arm.retries.to_string(),
        ]);
    }
    table.block()
}
