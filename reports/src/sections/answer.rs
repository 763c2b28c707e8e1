//! What opens every report: the answer, the headline table and the commonest causes.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use pickrate_core::experiment::adoption::{Assessment, Finding, Reason, Ruling};
use pickrate_core::results::{CauseRow, ComparisonRow, Detail, NeverRead, RateRow, Results};
use pickrate_core::scoring::funnel::Cause;
use pickrate_core::tally::Status;
use pickrate_core::task::prompt::Class;
use pickrate_core::text::{brief, count, first_few};

use super::rates::{known_rate, rate_or_range, variant_cell};
use super::{Extent, agents, bisect, by_section, comparisons, gate, tune};
use crate::Report;
use crate::decisions::Wording;
use crate::document::{Block, Table, Tone};
use crate::figures::{dollars, rough, whole};
use crate::repeats::Repeat;

/// The most that a screen shows.
const DECISIONS: usize = 4;
/// From this many on, variants that show no change have one line between them.
const SHARE_A_LINE: usize = 3;

pub(super) fn answers(report: Report<'_>, extent: Extent) -> Vec<Block> {
    let results = report.results;
    if results.tune.is_some() {
        return tune::answer(results);
    }
    if let Some(found) = &results.bisect {
        return vec![bisect::answer(results, found)];
    }
    if !results.sections.is_empty() {
        return by_section::blocks(results).into_iter().chain(never_read(results)).collect();
    }
    let mut blocks = Vec::from_iter(gate::answer(results));
    if blocks.is_empty() || extent == Extent::All {
        blocks.extend(decisions(report, extent));
        blocks.extend(
            results
                .agent_comparisons
                .iter()
                .filter(|_| results.job.status == Status::Complete)
                .map(agents::answer),
        );
    }
    if blocks.is_empty() {
        blocks.push(finding(report));
    }
    blocks.extend(never_read(results));
    blocks
}

fn never_read(results: &Results) -> Option<Block> {
    let name = |row: &NeverRead| match results.agents.len() {
        1 => format!("`{}`", row.variant),
        _ => format!("`{}` with {}", row.variant, row.agent),
    };
    let names = first_few(results.never_read.iter().map(name), DECISIONS, ", ");
    (!names.is_empty() && results.job.status == Status::Complete).then(|| {
        Block::answer(
            Tone::Neutral,
            "The change never reached the model:",
            format!("every run of {names} sent it just what the control's did."),
        )
    })
}

/// What a line says of a variant, for one agent or several.
#[derive(PartialEq, Eq, Hash)]
struct Answer<'a> {
    ruling: Ruling,
    variant: &'a str,
    wording: Wording,
}

fn decisions(report: Report<'_>, extent: Extent) -> Vec<Block> {
    let results = report.results;
    // Agents with the same answer share a line, and the firm answers come first.
    let mut alike: IndexMap<Answer<'_>, Vec<&str>> = IndexMap::new();
    let unchanged = unchanged(results);
    for row in results.decisions.iter().filter(|row| !unchanged.contains(&*row.variant)) {
        let wording = Wording::of(results, row);
        let answer = Answer { ruling: row.ruling(), variant: &row.variant, wording };
        alike.entry(answer).or_default().push(&row.agent);
    }
    alike.sort_by_cached_key(|answer, _| answer.ruling);
    let mut said = IndexSet::new();
    let line = |(answer, agents): (&Answer<'_>, &Vec<&str>)| {
        let Answer { ruling, variant, wording: Wording { finding, next_step } } = answer;
        let with = match agents.len() == results.agents.len() {
            true => String::new(),
            false => format!(" with {}", agents.join(", ")),
        };
        let (tone, lead) = match ruling {
            Ruling::Adopt => (Tone::Good, "Adopt"),
            Ruling::Reject => (Tone::Bad, "Reject"),
            Ruling::Undecided => (Tone::Neutral, "Undecided on"),
        };
        let next = if said.insert(next_step.clone()) { &**next_step } else { "" };
        Block::answer(
            tone,
            format!("{lead} `{variant}`{with}:"),
            format!("{finding}. {next}").trim_end(),
        )
    };
    let mut blocks = Vec::from_iter(alike.iter().take(extent.or_all(DECISIONS)).map(line));
    let more = alike.len() - blocks.len();
    blocks.extend((!unchanged.is_empty()).then(|| no_change(results, &unchanged)));
    let notes = [
        (more > 0).then(|| format!("`--all` has {}.", count(more, "more decision"))),
        comparisons::stopped(results).filter(|_| extent == Extent::Screen),
        why_equal_counts_differ(report),
    ];
    let notes = Vec::from_iter(notes.into_iter().flatten());
    blocks.extend((!notes.is_empty()).then(|| Block::Note(notes.join(" "))));
    blocks
}

/// The variants of which nothing is shown with any agent, if they are enough to share a line.
fn unchanged(results: &Results) -> IndexSet<&str> {
    let shows_nothing = |row: &Assessment| {
        matches!(row.reason, Reason::NoChange(Finding { change: Some(_), .. }))
            && row.cost.or(row.less_reward).is_none()
    };
    let mut variants = IndexSet::from_iter(results.decisions.iter().map(|row| &*row.variant));
    for row in results.decisions.iter().filter(|row| !shows_nothing(row)) {
        variants.shift_remove(&*row.variant);
    }
    if variants.len() < SHARE_A_LINE { IndexSet::new() } else { variants }
}

fn no_change(results: &Results, variants: &IndexSet<&str>) -> Block {
    let own = || results.decisions.iter().filter(|row| variants.contains(&*row.variant));
    let ends = own().flat_map(|row| match &row.reason {
        Reason::NoChange(main) => main.these_prompts,
        _ => [0.0; 2],
    });
    let widest = ends.map(f64::abs).fold(0.0, f64::max);
    let none = format!(
        "no change is shown for any of them, though one could be up to {} points.",
        whole(widest)
    );
    let could_settle = |row: &ComparisonRow| {
        variants.contains(&*row.variant)
            && row.to_settle.is_some()
            && !results.was_never_read(&row.agent, &row.variant)
    };
    let text = match results.comparisons.iter().any(could_settle) {
        true => Repeat::of(&results.job).priced(&format!("{none} More repeats would narrow that.")),
        false => none,
    };
    let names = Vec::from_iter(variants.iter().map(|name| format!("`{name}`"))).join(", ");
    Block::answer(Tone::Neutral, format!("Undecided on {names}:"), text)
}

fn why_equal_counts_differ(Report { job, results, .. }: Report<'_>) -> Option<String> {
    let mut verdicts = HashMap::new();
    let rows = results
        .comparisons
        .iter()
        .filter(|row| row.tag.is_none() && row.metric == job.suite.metrics[0].name);
    for row in rows {
        let counts = comparisons::counts(results, row);
        let first = *verdicts.entry(counts.clone()).or_insert(row);
        if first.verdict != row.verdict {
            let why = match first.level == row.level {
                true => "runs are compared prompt by prompt, so it matters which prompts changed",
                false => "the comparison that may stop the job early must pass a stricter test",
            };
            return Some(format!(
                "{counts} has a verdict in one place and none in another: {why}."
            ));
        }
    }
    None
}

/// The answer of a job that compares nothing: the first metric in each class.
fn finding(Report { job, results, .. }: Report<'_>) -> Block {
    let suite = &job.suite;
    let of_class = |class: Class| {
        let metric = &suite.metrics[suite.headline(class)].name;
        let rows = results
            .rates
            .iter()
            .filter(|row| (row.class, &row.tag, &row.metric) == (class, &None, metric));
        let rates = Vec::from_iter(rows.filter_map(known_rate));
        let [low, high] =
            [f64::min, f64::max].map(|pick| rates.iter().copied().reduce(pick).map(rough));
        let low = low?;
        let high = high?;
        Some(if low == high {
            format!("{low}% of {class}")
        } else {
            format!("{low} to {high}% of {class}")
        })
    };
    let has_prompts = suite.prompts.iter().any(|prompt| prompt.task.is_none());
    let classes = if has_prompts { &Class::OF_USE[..] } else { &[Class::Task] };
    let mut parts = Vec::from_iter(classes.iter().copied().filter_map(of_class));
    let subject = &suite.variants[0];
    let name =
        if subject.subject.is_a_tool() { &subject.server.name } else { suite.subject_name() };
    let lead = format!("{name}, {}:", suite.metrics[suite.headline(classes[0])].name);
    let Some(last) = parts.pop() else {
        return Block::answer(Tone::Neutral, lead, "there is no rate yet.");
    };
    let others = parts.join(", ");
    let and = if parts.is_empty() { "" } else { " and " };
    let by = if results.agents.len() > 1 { ", depending on the agent" } else { "" };
    Block::answer(Tone::Neutral, lead, format!("in {others}{and}{last} runs{by}."))
}

/// Agents and variants by class, in up to `most` rows. A further metric is there only if all its rows fit.
pub(super) fn grid(Report { job, results, .. }: Report<'_>, most: usize) -> Option<Block> {
    let kinds = [
        (&results.rates, ""),
        (&results.first_turn_rates, ", first turn"),
        (&results.holdout.rates, ", held out"),
    ];
    let mut lines: IndexMap<_, Vec<&RateRow>> = IndexMap::new();
    for metric in &job.suite.metrics {
        for (rows, kind) in kinds {
            for row in rows.iter().filter(|row| row.tag.is_none() && row.metric == metric.name) {
                lines
                    .entry((format!("{}{kind}", row.metric), &row.agent, &row.variant))
                    .or_default()
                    .push(row);
            }
        }
    }
    let all = lines.len();
    let arms = results.arms.len();
    if all > most {
        lines.truncate(
            most.checked_div(arms).filter(|whole| *whole > 0).map_or(most, |whole| whole * arms),
        );
    }
    let metrics = IndexSet::<&String>::from_iter(lines.keys().map(|key| &key.0));
    let of =
        if let [only] = &Vec::from_iter(&metrics)[..] { format!("{only}: r") } else { "R".into() };
    let part = if lines.len() < all {
        format!(", in {} of {all} rows", lines.len())
    } else {
        String::new()
    };
    let caption = format!("{of}uns, rate and 95% interval for similar prompts{part}");
    let mut table = Table::new(
        caption,
        &["metric", "agent", "variant", ">direct", ">indirect", ">negative", ">tasks", ">a run"],
    );
    let has_costs = results.arms.len() > 1 && results.job.cost_usd.is_some_and(|cost| cost > 0.0);
    for ((metric, agent, variant), rows) in &lines {
        let shown =
            |text: &String, is_needed: bool| if is_needed { text.clone() } else { String::new() };
        let is_alone = results.changes.is_empty() && metrics.len() == 1;
        let mut cells = vec![
            shown(metric, metrics.len() > 1),
            shown(agent, results.agents.len() > 1 || is_alone),
            variant_cell(results, variant),
        ];
        cells.extend(Class::ALL.map(|class| {
            rows.iter().find(|row| row.class == class).map(|row| cell(row)).unwrap_or_default()
        }));
        cells.push(shown(&dollars(results.cost_of_a_run(agent, Some(variant))), has_costs));
        table.push(cells);
    }
    table.block()
}

fn cell(row: &RateRow) -> String {
    let [low, high] = row.similar_prompts.map(|end| format!("{:.0}", end * 100.0));
    let rate = known_rate(row)
        .map_or_else(|| rate_or_range(row), |rate| format!("{}% ({low}–{high})", rough(rate)));
    format!("{}/{} {rate}", row.successes, row.runs)
}

/// A cause over all arms and classes, with its remedy and a run to read.
#[derive(serde::Serialize)]
pub(crate) struct CommonCause<'a> {
    cause: Cause,
    title: &'a str,
    runs: usize,
    /// Its commonest detail, with the number of runs that have it.
    detail: Option<String>,
    remedy: &'a str,
    example: u32,
}

pub(super) fn causes(results: &Results, most: usize) -> Option<Block> {
    let line = |CommonCause { title, runs, detail, remedy, example, .. }| {
        let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
        format!("{runs} × {title}{detail}. {remedy} `pickrate show {}-{example}`", results.job.id)
    };
    Block::first_of(
        "Why runs missed",
        commonest_causes(results).into_iter().map(line).collect(),
        most,
    )
}

pub(crate) fn commonest_causes(results: &Results) -> Vec<CommonCause<'_>> {
    let mut causes: IndexMap<Cause, Vec<&CauseRow>> = IndexMap::new();
    for row in results
        .funnels
        .iter()
        .filter(|row| row.tag.is_none())
        .flat_map(|row| &row.causes)
        .filter(|row| row.cause != Cause::NotInstalled)
    {
        causes.entry(row.cause).or_default().push(row);
    }
    let runs = |rows: &[&CauseRow]| rows.iter().map(|row| row.runs).sum::<usize>();
    causes.sort_by_cached_key(|_, rows| Reverse(runs(rows)));
    let line = |(cause, rows): (&Cause, &Vec<&CauseRow>)| {
        let largest = rows.iter().max_by_key(|row| row.runs)?;
        let alike = |top: &Detail| {
            rows.iter()
                .flat_map(|row| &row.details)
                .filter(|other| other.detail == top.detail)
                .map(|other| other.runs)
                .sum::<usize>()
        };
        Some(CommonCause {
            cause: *cause,
            title: cause.title(),
            runs: runs(rows),
            detail: largest
                .details
                .first()
                .map(|top| format!("{} ({})", brief(&top.detail, 40), alike(top))),
            remedy: cause.remedy(),
            example: largest.example,
        })
    };
    causes.iter().filter_map(line).collect()
}
