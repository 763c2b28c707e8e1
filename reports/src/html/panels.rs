//! The funnel and the causes of one class or tag, with a column a variant. Every count leads to its runs.

use std::collections::BTreeSet;

use pickrate_core::results::{Detail, FunnelRow};
use pickrate_core::scoring::funnel::Cause;
use pickrate_core::task::prompt::Class;
use serde::Serialize;

use crate::Report;
use crate::sections::funnel::LOADED;

#[derive(Serialize)]
pub(super) struct Panel<'a> {
    class: Class,
    title: String,
    tag: Option<&'a str>,
    variants: Vec<&'a str>,
    steps: Vec<Line<'a>>,
    causes: Vec<Line<'a>>,
    /// A note shown in place of the search's steps when tools are loaded up front.
    note: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    title: &'static str,
    remedy: &'static str,
    /// One cell for each variant. `None` where the step does not apply, such as a search with tools loaded up front.
    cells: Vec<Option<Cell<'a>>>,
}

#[derive(Serialize)]
struct Cell<'a> {
    runs: usize,
    percent: f64,
    link: String,
    details: &'a [Detail],
}

pub(super) fn of(report: Report<'_>, agent: usize) -> Vec<Panel<'_>> {
    let suite = &report.job.suite;
    let groups = report
        .results
        .funnels
        .chunk_by(|a, b| (&a.agent, a.class, &a.tag) == (&b.agent, b.class, &b.tag));
    let groups = groups.filter(|rows| rows[0].agent == suite.agents[agent].name);
    groups.map(|rows| panel(agent, rows, suite.variants[0].subject.is_a_tool())).collect()
}

fn panel(agent: usize, rows: &[FunnelRow], has_a_tool: bool) -> Panel<'_> {
    let FunnelRow { class, tag, .. } = &rows[0];
    let tag_filter = tag.iter().map(|tag| format!("&tag={}", encoded(tag))).collect::<String>();
    let cell = |variant: usize, filter: &str, runs: usize, details| Cell {
        runs,
        percent: (1000.0 * runs as f64 / rows[variant].runs.max(1) as f64).round() / 10.0,
        link: format!(
            "#view=runs&agent={agent}&variant={variant}&class={class}{tag_filter}&holdout=no&{filter}"
        ),
        details,
    };
    let step = |title, name: &str, runs: fn(&FunnelRow) -> Option<usize>| {
        let cells = rows
            .iter()
            .enumerate()
            .map(|(variant, row)| Some(cell(variant, &format!("step={name}"), runs(row)?, &[])));
        Some(Line { title, remedy: "", cells: cells.collect() })
            .filter(|line| line.cells.iter().any(Option::is_some))
    };
    let steps = [
        step("runs", "scored", |row| Some(row.runs)),
        step("searched", "searched", |row| row.searched),
        step("surfaced", "surfaced", |row| row.surfaced),
        step("called", "called", |row| Some(row.called)).filter(|_| has_a_tool),
        step(if *class == Class::Task { "solved" } else { "correct" }, "correct", |row| {
            row.correct
        }),
    ];
    let cause = |cause: Cause| {
        let filter = format!("cause={}", serde_json::json!(cause).as_str().unwrap_or_default());
        let cells = rows.iter().enumerate().map(|(variant, row)| {
            let found = row.causes.iter().find(|found| found.cause == cause);
            let (runs, details) = found.map_or((0, &[][..]), |found| (found.runs, &found.details));
            Some(cell(variant, &filter, runs, &details[..details.len().min(3)]))
        });
        Line { title: cause.title(), remedy: cause.remedy(), cells: cells.collect() }
    };
    let causes: BTreeSet<Cause> =
        rows.iter().flat_map(|row| &row.causes).map(|row| row.cause).collect();
    Panel {
        class: *class,
        title: class.plural(),
        tag: tag.as_deref(),
        variants: rows.iter().map(|row| &*row.variant).collect(),
        steps: steps.into_iter().flatten().collect(),
        causes: causes.into_iter().map(cause).collect(),
        note: rows
            .iter()
            .all(|row| has_a_tool && row.searched.is_none())
            .then(|| format!("Tools are {LOADED}, so there is no search.")),
    }
}

/// Encodes `text` for use as a value in a URL's query.
fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
