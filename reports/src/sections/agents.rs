//! One agent against another.

use pickrate_core::results::{AgentComparison, AgentRow};
use pickrate_core::stats::Verdict;
use pickrate_core::task::prompt::Class;

use crate::document::{Block, Document, Table, Tone};
use crate::figures::{dollars, fraction, points, points_span, rough};

const LEGEND: &str = "Changes are in points, paired by prompt, with 95% intervals for these prompts and for similar ones. \
    ~ marks a verdict that could be chance among so many, or that capped or lost runs could overturn.";

/// It has only the first metric, unless `all` are wanted.
pub fn agents(comparison: &AgentComparison, all: bool) -> Document {
    let AgentComparison { agents: [first, second], comparisons, cost_usd, .. } = comparison;
    let rows =
        Vec::from_iter(comparisons.iter().filter(|row| all || row.metric == comparisons[0].metric));
    let headings = [
        "metric", "variant", "class", ">before", ">after", ">change", ">these", ">similar",
        "verdict",
    ];
    let mut table = Table::new(format!("From {first} to {second}"), &headings);
    let unless_alike = |row: &AgentRow, name: fn(&AgentRow) -> &String| {
        if rows.iter().all(|other| name(other) == name(row)) {
            String::new()
        } else {
            name(row).clone()
        }
    };
    for row in &rows {
        let doubt = if row.firm || row.verdict == Verdict::Inconclusive { "" } else { " ~" };
        table.push([
            unless_alike(row, |row| &row.metric),
            unless_alike(row, |row| &row.variant),
            row.class.to_string(),
            fraction(row.counts[0]),
            fraction(row.counts[1]),
            row.estimate.map_or("?".into(), points),
            points_span(row.these_prompts),
            points_span(row.similar_prompts),
            format!("{}{doubt}", row.verdict.name()),
        ]);
    }
    let [before, after] = cost_usd.map(dollars);
    let cost = Block::Text(format!(
        "The cost of a run: {before} with {first}, and {after} with {second}."
    ));
    let blocks = [answer(comparison), cost]
        .into_iter()
        .chain(table.block())
        .chain([Block::Note(LEGEND.into())]);
    let warnings = comparison.warnings.iter().cloned().map(Block::Warning);
    Document {
        title: format!("pickrate: two agents of job {}", comparison.job),
        blocks: blocks.chain(warnings).collect(),
    }
}

/// It goes by the first metric.
fn answer(AgentComparison { agents: [first, second], comparisons, .. }: &AgentComparison) -> Block {
    let rows = || comparisons.iter().filter(|row| row.metric == comparisons[0].metric);
    let classes = |is_better| {
        let found = rows()
            .filter(|row| row.is_better() == Some(is_better))
            .map(|row| row.class.to_string());
        Vec::from_iter(indexmap::IndexSet::<String>::from_iter(found)).join(" and ")
    };
    let loss = |row: &AgentRow| {
        if row.higher_is_better == Some(false) {
            row.these_prompts[1]
        } else {
            -row.these_prompts[0]
        }
    };
    let open = rows()
        .filter(|row| row.class == Class::Indirect)
        .map(loss)
        .reduce(f64::max)
        .filter(|loss| *loss > 0.0);
    let open = open
        .map(|loss| {
            format!("On indirect prompts it could still lose up to {} points.", rough(loss))
        })
        .unwrap_or_default();
    match (&*classes(false), &*classes(true)) {
        ("", "") => Block::answer(
            Tone::Neutral,
            "Inconclusive:",
            format!("{second} is not shown to do better or worse than {first}. {open}"),
        ),
        ("", better) => Block::answer(
            Tone::Good,
            format!("{second} does better"),
            format!("than {first} on {better} prompts. {open}"),
        ),
        (worse, "") => Block::answer(
            Tone::Bad,
            format!("{second} does worse"),
            format!("than {first} on {worse} prompts."),
        ),
        (worse, better) => Block::answer(
            Tone::Bad,
            format!("{second} does worse"),
            format!("than {first} on {worse} prompts, and better on {better} ones."),
        ),
    }
}
