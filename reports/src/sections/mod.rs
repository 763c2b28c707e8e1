//! What each kind of report says, and in what order.

mod comparisons;
pub(crate) mod funnel;
mod gate;
mod inputs;
pub(crate) mod judging;
mod rates;

pub(crate) use gate::{describe_check, describe_threshold};
pub(crate) use rates::rate_or_range;

use pickrate_core::results::{Results, VariantChanges};
use pickrate_core::tally::Status;
use pickrate_core::task::prompt::Class;
use pickrate_core::text::count;

use crate::Report;
use crate::document::{Block, Document};
use crate::figures;

/// Whether tags are shown for every metric, or for the headline alone.
#[derive(Clone, Copy, PartialEq)]
enum Tags {
    Headline,
    All,
}

/// Whether only some of the class's prompts have `tag`. A tag that all have would only repeat the class's row.
fn is_a_part(report: Report<'_>, class: Class, tag: &String) -> bool {
    report
        .job
        .suite
        .prompts
        .iter()
        .any(|prompt| prompt.class == class && !prompt.tags.contains(tag))
}

/// The short report for the terminal. The conclusions come last, since the last lines are the ones that are read.
pub fn summary(report: Report<'_>) -> Document {
    let results = report.results;
    let mut blocks = vec![overview(results)];
    blocks.extend(rates::tables(report, Tags::Headline));
    blocks.extend(funnel::steps(report));
    blocks.extend(funnel::causes(report, Tags::Headline));
    blocks.push(Block::Note(format!(
        "`pickrate report {} --all` adds each tag's causes, what agents searched for, and what they used instead.",
        results.job.id
    )));
    blocks.extend(funnel::picks_if_measured(report));
    blocks.extend(rates::effort(results));
    let has_replies = report.job.suite.variants.iter().any(|variant| !variant.replies.is_empty());
    blocks.extend(
        funnel::calls(results, false).filter(|_| has_replies || report.job.suite.live.is_some()),
    );
    blocks.extend(judging::agreement(results));
    blocks.extend(comparisons::tables(report, Tags::Headline));
    blocks.extend(comparisons::sentences(report));
    blocks.extend(gate::section(results));
    blocks.extend(warnings(results));
    Document { title: title(results), blocks }
}

/// All the tables of a job's page, in the order of its [`summary`].
pub fn in_full(report: Report<'_>) -> Document {
    let results = report.results;
    let Tabs { conclusions, warnings, tool_usage, rates, inputs } = tabs(report);
    let funnel = [funnel::steps(report), funnel::causes(report, Tags::All)];
    let parts = [
        vec![overview(results)],
        inputs,
        rates,
        vec![Block::Heading("Why".into())],
        funnel.into_iter().flatten().collect(),
        tool_usage,
        judging::agreement(results),
        conclusions,
        warnings,
    ];
    Document { title: title(results), blocks: parts.concat() }
}

/// The report that compares two jobs: the gate, with only the overview and the warnings.
pub fn comparison(results: &Results) -> Document {
    let blocks = [overview(results)]
        .into_iter()
        .chain(gate::section(results))
        .chain(warnings(results))
        .collect();
    Document { title: title(results), blocks }
}

/// The Markdown report for a pull request: the conclusions first, and most tables folded away.
pub(crate) fn pull_request(report: Report<'_>) -> Document {
    let results = report.results;
    let mut blocks = conclusions(report);
    blocks.extend(comparisons::tables(report, Tags::Headline));
    let rates = rates::tables(report, Tags::Headline);
    match results.gate.is_none() && results.comparisons.is_empty() {
        true => blocks.extend(rates),
        false => blocks.extend(folded("Rates", rates)),
    }
    blocks.extend(funnel::picks_if_measured(report));
    let why = [funnel::steps(report), funnel::causes(report, Tags::All)];
    blocks.extend(folded("The funnel, and why runs missed", why.into_iter().flatten().collect()));
    let tool_usage = [funnel::queries(results, 5), funnel::instead(results, 5)];
    blocks.extend(folded("Searches and rivals", tool_usage.into_iter().flatten().collect()));
    blocks.extend(folded("The judge against labels", judging::agreement(results)));
    blocks.extend(folded("What the variants change", changes(&results.changes)));
    blocks.extend(folded(
        "Turns, tokens and cost",
        rates::effort(results).into_iter().chain(funnel::calls(results, false)).collect(),
    ));
    Document { title: title(results), blocks }
}

/// The parts of a job's page that are ordinary blocks, and need no template of their own.
#[derive(serde::Serialize)]
pub(crate) struct Tabs {
    pub conclusions: Vec<Block>,
    pub warnings: Vec<Block>,
    pub tool_usage: Vec<Block>,
    pub rates: Vec<Block>,
    pub inputs: Vec<Block>,
}

pub(crate) fn tabs(report: Report<'_>) -> Tabs {
    let results = report.results;
    let mut rates = rates::tables(report, Tags::All);
    rates.extend(comparisons::tables(report, Tags::All));
    rates.push(Block::Heading("Cost and turns".into()));
    let effort = [
        rates::effort(results),
        funnel::calls(results, false),
        rates::endings(results),
        rates::consistency(results),
    ];
    rates.extend(effort.into_iter().flatten());
    let tool_usage = [
        funnel::queries(results, usize::MAX),
        funnel::instead(results, usize::MAX),
        funnel::picks(results, usize::MAX),
        funnel::calls(results, true),
    ];
    let fold = |block: Option<Block>| match block? {
        Block::Table(mut table) => {
            folded(&std::mem::take(&mut table.caption), vec![Block::Table(table)])
        }
        other => Some(other),
    };
    Tabs {
        conclusions: comparisons::sentences(report)
            .into_iter()
            .chain(gate::section(results))
            .collect(),
        warnings: warnings(results).collect(),
        tool_usage: tool_usage.into_iter().filter_map(fold).collect(),
        rates,
        inputs: changes(&results.changes).into_iter().chain(inputs::section(report)).collect(),
    }
}

/// The diff of each variant's text from the control's.
pub fn changes(variants: &[VariantChanges]) -> Vec<Block> {
    let section = |variant: &VariantChanges| {
        let heading = Block::Heading(format!("What {} changes", variant.variant));
        let nothing = variant
            .changes
            .is_empty()
            .then(|| Block::Text("Nothing: it is the same as the control.".into()));
        [heading]
            .into_iter()
            .chain(nothing)
            .chain(variant.changes.iter().cloned().map(Block::Diff))
            .collect::<Vec<_>>()
    };
    variants.iter().flat_map(section).collect()
}

fn conclusions(report: Report<'_>) -> Vec<Block> {
    let results = report.results;
    [overview(results)]
        .into_iter()
        .chain(warnings(results))
        .chain(gate::section(results))
        .chain(comparisons::sentences(report))
        .collect()
}

fn folded(summary: &str, blocks: Vec<Block>) -> Option<Block> {
    (!blocks.is_empty()).then(|| Block::Folded { summary: summary.to_owned(), blocks })
}

fn title(results: &Results) -> String {
    format!("pickrate: {}", results.job.suite)
}

fn overview(results: &Results) -> Block {
    Block::Text(describe_job(results))
}

pub(crate) fn describe_job(results: &Results) -> String {
    let job = &results.job;
    let status = if job.status == Status::Complete && results.stopped.is_some() {
        "stopped early"
    } else {
        job.status.name()
    };
    let cost = match (job.cost_usd, job.judge_spend.cost_usd) {
        (None, _) => "cost unknown: a model has no price".to_owned(),
        (total, Some(judge)) if judge > 0.0 => {
            format!("{} ({} for the judge)", figures::dollars(total), figures::dollars(Some(judge)))
        }
        (total, _) => figures::dollars(total),
    };
    let date = job.agent_spend.price_date.as_ref().max(job.judge_spend.price_date.as_ref());
    let cost = match date.filter(|_| job.cost_usd.is_some()) {
        Some(date) => format!("{cost} at list prices of {date}"),
        None => cost,
    };
    let (runs, time) = (count(job.planned, "run"), figures::time(job.seconds));
    format!(
        "Job {}, {status}: {} of {runs} in {time}, seed {}, {cost}.",
        job.id, job.done, job.seed
    )
}

fn warnings(results: &Results) -> impl Iterator<Item = Block> {
    results.warnings.iter().cloned().map(Block::Warning)
}
