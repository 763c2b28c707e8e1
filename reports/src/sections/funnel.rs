//! Where runs lost the server, why, and what the agents did instead.

use indexmap::IndexMap;
use pickrate_core::harness::Stop;
use pickrate_core::results::{CauseRow, FunnelRow, Results, SolvedByUse, ToolRow};
use pickrate_core::scoring::funnel::ToolUse;
use pickrate_core::text::{brief, first_few};

use super::rates::{agent_cell, variant_cell};
use super::{Tags, is_a_part};
use crate::Report;
use crate::document::{Block, Row, Table};
use crate::figures::fraction;

pub(crate) const LOADED: &str = "loaded up front";

fn rows<'a>(report: Report<'a>, tags: Tags) -> impl Iterator<Item = &'a FunnelRow> {
    report.results.funnels.iter().filter(move |row| {
        row.tag.as_ref().is_none_or(|tag| tags == Tags::All && is_a_part(report, row.class, tag))
    })
}

fn names(results: &Results, row: &FunnelRow) -> Vec<String> {
    let group = row.tag.clone().unwrap_or_else(|| row.class.to_string());
    vec![agent_cell(results, &row.agent), group, variant_cell(results, &row.variant)]
}

pub(super) fn steps(report: Report<'_>) -> Option<Block> {
    let results = report.results;
    report.job.suite.variants.iter().find(|variant| variant.subject.is_a_tool())?;
    let headings =
        ["agent", "class", "variant", ">runs", ">searched", ">surfaced", ">called", ">correct"];
    let mut table = Table::new(
        format!("How far runs got towards the {}", report.job.suite.variants[0].subject.noun()),
        &headings,
    );
    let shown = |runs: Option<usize>| runs.map(|runs| runs.to_string());
    for row in rows(report, Tags::All) {
        let mut cells = names(results, row);
        cells.extend([
            row.runs.to_string(),
            shown(row.searched).unwrap_or(LOADED.into()),
            shown(row.surfaced).unwrap_or_default(),
            row.called.to_string(),
            shown(row.correct).unwrap_or_default(),
        ]);
        table.rows.push(Row { cells, minor: row.tag.is_some(), ..Row::default() });
    }
    table.block()
}

pub(super) fn solved_by_use(results: &Results) -> Option<Block> {
    let caption = "Tasks solved, by whether the run used the subject. Agents chose that themselves, so this shows no effect";
    let mut table = Table::new(caption, &["agent", "variant", ">used it", ">did not"]);
    for row in results.funnels.iter().filter(|row| row.tag.is_none()) {
        let Some(SolvedByUse { used, unused }) = row.solved_by_use else { continue };
        table.push([
            agent_cell(results, &row.agent),
            variant_cell(results, &row.variant),
            fraction(used),
            fraction(unused),
        ]);
    }
    table.block()
}

pub(super) fn causes(report: Report<'_>, tags: Tags) -> Option<Block> {
    let results = report.results;
    let caption = format!("Why runs missed (read one with `pickrate show {}-RUN`)", results.job.id);
    let mut table = Table::new(caption, &["agent", "class", "variant", ">runs", "~cause", ">RUN"]);
    for row in rows(report, tags) {
        for cause in &row.causes {
            let mut cells = names(results, row);
            cells.extend([
                cause.runs.to_string(),
                describe_cause(cause),
                cause.example.to_string(),
            ]);
            table.rows.push(Row { cells, minor: row.tag.is_some(), ..Row::default() });
        }
    }
    table.block()
}

fn describe_cause(row: &CauseRow) -> String {
    let details = row.details.iter().map(|d| format!("{} ({})", brief(&d.detail, 80), d.runs));
    format!("{}: {}", row.cause.title(), first_few(details, 3, "; "))
}

/// One line for the funnel, and one for each cause.
pub(crate) fn describe_funnel(row: &FunnelRow) -> String {
    let steps = [
        ("searched", row.searched),
        ("surfaced", row.surfaced),
        ("called", Some(row.called)),
        ("correct", row.correct),
    ];
    let steps = steps.into_iter().filter_map(|(step, runs)| Some(format!("{} {step}", runs?)));
    let loaded = if row.searched.is_none() { format!(", tools {LOADED}") } else { String::new() };
    let funnel = format!("Of {} runs{loaded}: {}", row.runs, steps.collect::<Vec<_>>().join(" → "));
    let causes =
        row.causes.iter().map(|cause| format!("{} × {}", cause.runs, describe_cause(cause)));
    [funnel].into_iter().chain(causes).collect::<Vec<_>>().join("\n")
}

/// The first `limit` rows of each cell. The table's caption says so if that leaves any out.
fn commonest<'a, T>(
    table: &mut Table,
    cells: impl Iterator<Item = &'a [T]>,
    limit: usize,
) -> Vec<&'a T> {
    let cells = Vec::from_iter(cells);
    if cells.iter().any(|rows| rows.len() > limit) {
        table.caption += &format!(" (the commonest {limit} of each)");
    }
    cells.into_iter().flat_map(|rows| rows.iter().take(limit)).collect()
}

/// The table of searches, with up to `limit` rows for each agent, class and variant.
pub(super) fn queries(results: &Results, limit: usize) -> Option<Block> {
    let headings = ["agent", "class", "variant", "~query", ">runs", ">surfaced", "~results"];
    let mut table = Table::new("What agents searched for", &headings);
    let cells = results
        .tool_usage
        .queries
        .chunk_by(|a, b| (&a.agent, a.class, &a.variant) == (&b.agent, b.class, &b.variant));
    for row in commonest(&mut table, cells, limit) {
        table.push([
            agent_cell(results, &row.agent),
            row.class.to_string(),
            variant_cell(results, &row.variant),
            row.query.clone(),
            row.runs.to_string(),
            row.surfaced.to_string(),
            if row.results.is_empty() { "nothing".into() } else { row.results.join(", ") },
        ]);
    }
    table.block()
}

pub(super) fn instead(results: &Results, limit: usize) -> Option<Block> {
    tools("What runs used instead of the server", results, &results.tool_usage.instead, limit)
}

pub(super) fn picks(results: &Results, limit: usize) -> Option<Block> {
    tools("The first tool called", results, &results.tool_usage.picks, limit)
}

/// The table of first calls for the short reports, if some agent stops at its first call and that is the result.
pub(super) fn picks_if_measured(report: Report<'_>) -> Option<Block> {
    let stops = report.job.suite.agents.iter().any(|agent| agent.stop == Some(Stop::FirstCall));
    picks(report.results, 3).filter(|_| stops)
}

fn tools(caption: &str, results: &Results, rows: &[ToolRow], limit: usize) -> Option<Block> {
    let mut table = Table::new(caption, &["agent", "class", "variant", "tool", ">runs"]);
    let cells =
        rows.chunk_by(|a, b| (&a.agent, a.class, &a.variant) == (&b.agent, b.class, &b.variant));
    for row in commonest(&mut table, cells, limit) {
        table.push([
            agent_cell(results, &row.agent),
            row.class.to_string(),
            variant_cell(results, &row.variant),
            row.tool.clone(),
            row.runs.to_string(),
        ]);
    }
    table.block()
}

/// The table of calls, with a row for each agent and variant. `each_tool` splits those rows by tool.
pub(super) fn calls(results: &Results, each_tool: bool) -> Option<Block> {
    let headings = [
        "agent",
        "tool",
        "variant",
        ">calls",
        ">wrong tool",
        ">failed",
        ">cut",
        ">bytes sent",
        ">bytes seen",
    ];
    let caption =
        format!("Calls{}, and their average result", if each_tool { " of each tool" } else { "" });
    let mut totals: IndexMap<_, ToolUse> = IndexMap::new();
    for row in &results.tool_usage.tools {
        *totals
            .entry((&row.agent, if each_tool { &*row.tool } else { "" }, &row.variant))
            .or_default() += row.totals;
    }
    let mut table = Table::new(caption, &headings);
    for ((agent, tool, variant), used) in totals {
        let means =
            [used.result_bytes.checked_div(used.answered), used.seen_bytes.checked_div(used.seen)];
        let figures =
            [used.calls, used.wrong, used.failed, used.cut].map(Some).into_iter().chain(means);
        let names = [agent_cell(results, agent), tool.to_owned(), variant_cell(results, variant)];
        table.push(Vec::from_iter(
            names.into_iter().chain(figures.map(|n| n.map(|n| n.to_string()).unwrap_or_default())),
        ));
    }
    table.block()
}
