//! What each kind of report says, and in what order.

mod agents;
pub(crate) mod amounts;
mod answer;
mod bisect;
mod by_section;
mod comparisons;
pub(crate) mod funnel;
mod gate;
mod inputs;
pub(crate) mod judging;
mod rates;
mod tune;
mod wire;

pub use agents::agents;
pub(crate) use answer::{CommonCause, commonest_causes};
pub use gate::describe_gap;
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

/// How much of a list a report shows.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Screen,
    All,
}

impl Extent {
    fn or_all(self, on_a_screen: usize) -> usize {
        if self == Self::Screen { on_a_screen } else { usize::MAX }
    }
}

/// A screen shows every grave warning, and others up to this many in all.
const WARNINGS: usize = 3;
/// The rows of a screen's table.
const ROWS: usize = 8;

/// One screen: the answer, the headline table, the commonest causes and the warnings that matter.
pub fn summary(report: Report<'_>) -> Document {
    let results = report.results;
    let (mut blocks, hidden) = screen(report);
    let more = if hidden > 0 {
        format!(", with {}", count(hidden, "more warning"))
    } else {
        String::new()
    };
    blocks.push(Block::Note(format!(
        "{}\n`pickrate report {} --all` has the rest{more}.",
        describe_job(results),
        results.job.id
    )));
    Document { title: title(results), blocks }
}

/// The blocks of one screen, and the number of warnings that they leave out.
fn screen(report: Report<'_>) -> (Vec<Block>, usize) {
    let results = report.results;
    let mut blocks = answer::answers(report, Extent::Screen);
    if results.tune.is_some() {
        blocks.extend(tune::winner(results, Extent::Screen));
    } else if results.bisect.is_some() {
        // What changed is the rest of its answer.
        blocks.extend(wire::changes(results, Extent::All));
    } else {
        let failures = gate::failures(results);
        let has_room = failures.is_empty();
        blocks.extend(failures);
        blocks.extend(wire::changes(results, Extent::Screen).into_iter().filter(|_| !has_room));
        blocks.extend(answer::grid(report, ROWS).filter(|_| results.sections.is_empty()));
        blocks.extend(
            funnel::picks_if_measured(report)
                .or_else(|| answer::causes(results, if has_room { 3 } else { 1 })),
        );
    }
    let shown = results.grave_warnings.max(WARNINGS).min(results.warnings.len());
    blocks.extend(warnings(results).take(shown));
    (blocks, results.warnings.len() - shown)
}

/// The answer, and then all the tables of a job's page.
pub fn in_full(report: Report<'_>) -> Document {
    let results = report.results;
    let Tabs { answers, evidence, conclusions, race, warnings, tool_usage, rates, inputs, .. } =
        tabs(report);
    let funnel =
        [funnel::steps(report), funnel::solved_by_use(results), funnel::causes(report, Tags::All)];
    let parts = [
        answers,
        Vec::from_iter(answer::grid(report, usize::MAX)),
        Vec::from_iter(answer::causes(results, 3)),
        warnings,
        vec![overview(results)],
        evidence,
        conclusions,
        race,
        rates,
        Vec::from_iter((!results.funnels.is_empty()).then(|| Block::Heading("Why".into()))),
        funnel.into_iter().flatten().collect(),
        tool_usage,
        judging::agreement(results),
        inputs,
    ];
    Document { title: title(results), blocks: parts.concat() }
}

/// The report that compares two jobs: the gate, with only the overview and the warnings.
pub fn comparison(results: &Results) -> Document {
    let answer = gate::answer(results).into_iter();
    let blocks =
        answer.chain(gate::section(results)).chain(warnings(results)).chain([overview(results)]);
    Document { title: title(results), blocks: blocks.collect() }
}

/// The Markdown report for a pull request: one screen, and the rest folded away.
pub(crate) fn pull_request(report: Report<'_>) -> Document {
    let results = report.results;
    let (mut blocks, hidden) = screen(report);
    let flat = |blocks: Vec<Option<Block>>| Vec::from_iter(blocks.into_iter().flatten());
    let hidden = warnings(results).skip(results.warnings.len() - hidden);
    let reasons = [
        tune::winner(results, Extent::All),
        gate::section(results),
        wire::changes(results, Extent::All),
        comparisons::evidence(report),
        comparisons::tables(report, Tags::Headline),
    ];
    let parts = [
        ("The job", [overview(results)].into_iter().chain(hidden).collect()),
        ("The evidence", reasons.concat()),
        ("Rates", rates::tables(report, Tags::Headline)),
        ("What the variants change", changes(&results.changes)),
        ("The race", tune::race(results)),
        (
            "The funnel, and why runs missed",
            flat(vec![
                funnel::steps(report),
                funnel::solved_by_use(results),
                funnel::causes(report, Tags::All),
            ]),
        ),
        (
            "Searches and rivals",
            flat(vec![funnel::queries(results, 5), funnel::instead(results, 5)]),
        ),
        ("The judge against labels", judging::agreement(results)),
        (
            "Turns, tokens and cost",
            [
                amounts::against_the_control(results),
                flat(vec![rates::effort(results), funnel::calls(results, false)]),
            ]
            .concat(),
        ),
    ];
    blocks.extend(parts.into_iter().filter_map(|(summary, blocks)| folded(summary, blocks)));
    Document { title: title(results), blocks }
}

/// The parts of a job's page that are ordinary blocks, and need no template of their own.
#[derive(serde::Serialize)]
pub(crate) struct Tabs {
    pub answers: Vec<Block>,
    /// How sure the answers are.
    pub evidence: Vec<Block>,
    pub grid: Vec<Block>,
    pub conclusions: Vec<Block>,
    pub race: Vec<Block>,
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
    rates.extend(amounts::against_the_control(results));
    let effort = [
        rates::effort(results),
        funnel::calls(results, false),
        rates::endings(results),
        rates::consistency(results),
    ];
    rates.extend(effort.into_iter().flatten());
    let tool_usage = [
        funnel::solved_by_use(results),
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
        answers: answer::answers(report, Extent::All),
        grid: Vec::from_iter(answer::grid(report, results.arms.len())),
        evidence: match results.tune {
            Some(_) => Vec::from_iter(tune::runner_up(results)),
            None if !results.sections.is_empty() => Vec::new(),
            None => comparisons::evidence(report),
        },
        conclusions: match results.tune {
            Some(_) => tune::winner(results, Extent::All),
            None if !results.sections.is_empty() => Vec::new(),
            None => [
                gate::section(results),
                results.bisect.as_ref().map(bisect::search).unwrap_or_default(),
                wire::changes(results, Extent::All),
            ]
            .concat(),
        },
        race: tune::race(results),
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
    let has_spared_runs = results.gate.as_ref().is_some_and(|gate| gate.runs_spared > 0);
    let status = if job.status == Status::Complete && (results.stopped.is_some() || has_spared_runs)
    {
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
    // A job's time is added up only when work on it stops, so a job that was killed may have none.
    let time = if job.status == Status::Running || job.seconds == 0.0 {
        String::new()
    } else {
        format!(" in {}", figures::time(job.seconds))
    };
    let runs = count(job.planned, "run");
    format!(
        "Job {}, {status}: {} of {runs}{time}, seed {}, {cost}.{}",
        job.id,
        job.done,
        job.seed,
        savings(results)
    )
}

fn savings(results: &Results) -> String {
    let job = &results.job;
    let saved = job
        .saved_usd
        .filter(|usd| *usd > 0.0)
        .map(|usd| format!(", which saved {}", figures::dollars(Some(usd))));
    let shared = (job.shared_requests > 0).then(|| {
        format!(
            " Twins shared {}{}.",
            count(job.shared_requests, "request"),
            saved.unwrap_or_default()
        )
    });
    let cached = job
        .cached_share
        .filter(|share| *share > 0.0)
        .map(|share| format!(" Caches served {} of the input.", figures::percent(share)));
    shared.into_iter().chain(cached).collect()
}

fn warnings(results: &Results) -> impl Iterator<Item = Block> {
    results.warnings.iter().cloned().map(Block::Warning)
}
