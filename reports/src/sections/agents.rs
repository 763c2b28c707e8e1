//! One agent against another.

use pickrate_core::results::{AgentComparison, AgentRow};
use pickrate_core::stats::Verdict;
use pickrate_core::task::prompt::Class;

use super::amounts;
use crate::document::{Block, Document, Table, Tone};
use crate::figures::state_change;
use crate::figures::{dollars, fraction, points, points_span, rough};

const LEGEND: &str = "Changes are in points, paired by prompt, with 95% intervals for these prompts and for similar ones. \
    ~ marks a verdict that could be chance among so many, or that capped or lost runs could overturn.";

/// It has only the first metric, unless `all` are wanted.
pub fn agents(comparison: &AgentComparison, all: bool) -> Document {
    let AgentComparison { agents: [first, second], comparisons, cost_usd, .. } = comparison;
    let rows = Vec::from_iter(comparisons.iter().filter(|row| all || row.is_the_headline));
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
        .chain([Block::Note(LEGEND.into())])
        .chain(amount_table(comparison).block().filter(|_| all));
    let warnings = comparison.warnings.iter().cloned().map(Block::Warning);
    Document {
        title: format!("pickrate: two agents of job {}", comparison.job),
        blocks: blocks.chain(warnings).collect(),
    }
}

fn amount_table(comparison: &AgentComparison) -> Table {
    let mut table = Table::new(
        "The average run",
        &["variant", "amount", ">change", ">these", ">similar", "verdict"],
    );
    for row in comparison.amount_comparisons.iter().filter(|row| row.class.is_none()) {
        table.push(
            [&[row.variant.clone(), row.amount.name().to_owned()][..], &amounts::cells(row.ratio)]
                .concat(),
        );
    }
    table
}

/// It goes by each class's headline.
pub(super) fn answer(comparison: &AgentComparison) -> Block {
    let AgentComparison { agents: [first, second], comparisons, cost, .. } = comparison;
    let rows = || comparisons.iter().filter(|row| row.is_the_headline);
    let classes = |is_better, noun: &str| {
        let found = rows().filter(|row| row.is_better() == Some(is_better)).map(|row| row.class);
        let found = indexmap::IndexSet::<Class>::from_iter(found);
        let of_use = Vec::from_iter(
            found.iter().filter(|class| **class != Class::Task).map(|class| class.name()),
        )
        .join(" and ");
        let named = [
            (!of_use.is_empty()).then(|| format!("{of_use} {noun}")),
            found.get(&Class::Task).map(|class| class.plural()),
        ];
        Vec::from_iter(named.into_iter().flatten()).join(" and ")
    };
    let loss = |row: &AgentRow| {
        if row.higher_is_better == Some(false) {
            row.these_prompts[1]
        } else {
            -row.these_prompts[0]
        }
    };
    let main =
        if rows().any(|row| row.class == Class::Task) { Class::Task } else { Class::Indirect };
    let open = rows()
        .filter(|row| row.class == main)
        .map(loss)
        .reduce(f64::max)
        .filter(|loss| *loss > 0.0);
    let open = open
        .map(|loss| {
            format!("On {} it could still lose up to {} points.", main.plural(), rough(loss))
        })
        .unwrap_or_default();
    let cost = cost.map(|cost| format!(" {}.", state_change(&cost))).unwrap_or_default();
    let open = format!("{open}{cost}").trim_start().to_owned();
    match (&*classes(false, "prompts"), &*classes(true, "prompts")) {
        ("", "") => Block::answer(
            Tone::Neutral,
            "Inconclusive:",
            format!("{second} is not shown to do better or worse than {first}. {open}"),
        ),
        ("", better) => Block::answer(
            Tone::Good,
            format!("{second} does better"),
            format!("than {first} on {better}. {open}"),
        ),
        (worse, "") => Block::answer(
            Tone::Bad,
            format!("{second} does worse"),
            format!("than {first} on {worse}.{cost}"),
        ),
        (worse, _) => Block::answer(
            Tone::Bad,
            format!("{second} does worse"),
            format!("than {first} on {worse}, and better on {}.{cost}", classes(true, "ones")),
        ),
    }
}
