//! The gate's status, its checks, and what to make of each that did not pass.

use indexmap::IndexSet;
use pickrate_core::experiment::gate::{Cause, Check, Gap, GateReport, ThresholdCheck};
use pickrate_core::results::Results;
use pickrate_core::stats::GateStatus;
use pickrate_core::tally::Status;
use pickrate_core::text::{brief, count, first_few};

use super::amounts;
use super::rates::{agent_cell, variant_cell};
use crate::document::{Block, Table, Tone};
use crate::figures::{fraction, percent, points, points_span};
use crate::repeats::Repeat;

/// The most that a screen shows.
const FAILURES: usize = 2;
const MOVED: usize = 3;
const DIFFERENCES: usize = 3;

const BLIND: &str = "There are too few runs for any check to raise an alarm, whatever they did. Add prompts or repeats.";
const NEW_BASELINE: &str = "Once a job's rates are right, pin it with `pickrate baseline set`.";

pub(super) fn answer(results: &Results) -> Option<Block> {
    let gate = results.gate.as_ref()?;
    if results.job.status == Status::Running {
        return Some(Block::answer(
            Tone::Neutral,
            "Gate: pending.",
            "It decides when the last run has ended.",
        ));
    }
    let tone = match gate.status {
        GateStatus::Pass => Tone::Good,
        GateStatus::Regressed => Tone::Bad,
        _ => Tone::Neutral,
    };
    let shifts = first_few(amounts::shifts(results, gate), FAILURES, " ");
    let text = format!("{} {shifts}", meaning(results, gate));
    Some(Block::answer(tone, format!("Gate: {}.", gate.status.name()), text.trim_end()))
}

/// The gate's report, once the job is no longer running.
fn decided(results: &Results) -> Option<&GateReport> {
    results.gate.as_ref().filter(|_| results.job.status != Status::Running)
}

/// For one screen: the gravest checks, the prompts that moved most, and what has changed since the baseline.
pub(super) fn failures(results: &Results) -> Vec<Block> {
    let Some(gate) = decided(results) else { return Vec::new() };
    let mut checks = Vec::from_iter(gate.checks.iter().filter(|check| !check.moved.is_empty()));
    checks.sort_by_key(|check| std::cmp::Reverse(check.status));
    let thresholds =
        gate.thresholds.iter().filter(|check| check.status != GateStatus::Pass).map(|check| {
            format!(
                "{} {} ({}, {}) is {}.",
                check.class,
                check.metric,
                check.agent,
                check.variant,
                describe_threshold(check)
            )
        });
    let failed = checks.iter().map(|check| describe_check(check).remove(0)).chain(thresholds);
    let of_amounts = gate.amount_thresholds.iter().filter(|check| check.status != GateStatus::Pass);
    let failed = failed.chain(of_amounts.map(amounts::describe_check));
    let moved = checks
        .first()
        .map(|check| Vec::from_iter(describe_check(check)[1..].iter().map(|line| brief(line, 96))));
    let changed = gate.differences.iter().chain(&gate.left_out).map(|line| brief(line, 96));
    let lists = [
        Block::first_of("What did not pass", failed.collect(), FAILURES),
        Block::first_of("The prompts that moved most", moved.unwrap_or_default(), MOVED),
        Block::first_of("Not as in the baseline", changed.collect(), DIFFERENCES),
    ];
    lists.into_iter().flatten().collect()
}

pub(super) fn section(results: &Results) -> Vec<Block> {
    let Some(gate) = decided(results) else { return Vec::new() };
    let mut blocks = Vec::from_iter(
        [
            checks(results, gate),
            thresholds(results, gate),
            amounts::against_the_baseline(results, gate),
        ]
        .into_iter()
        .filter_map(Table::block),
    );
    let of_amounts = gate.amount_thresholds.iter().map(amounts::describe_check).collect();
    blocks.extend(Block::first_of("Thresholds on amounts", of_amounts, usize::MAX));
    for check in gate.checks.iter().filter(|check| !check.moved.is_empty()) {
        let mut moved = Table::new("", &["prompt", ">baseline", ">now", "~text"]);
        for prompt in &check.moved {
            moved.push([
                prompt.id.clone(),
                fraction(prompt.baseline),
                fraction(prompt.tonight),
                prompt.text.clone(),
            ]);
        }
        blocks.extend(
            [Block::Text(describe_check(check).remove(0))].into_iter().chain(moved.block()),
        );
    }
    for (title, items) in [
        ("Not as in the baseline:", &gate.differences),
        ("Left out of the comparison:", &gate.left_out),
    ] {
        if !items.is_empty() {
            blocks.extend([Block::Text(title.into()), Block::List(items.clone())]);
        }
    }
    blocks
}

fn checks(results: &Results, gate: &GateReport) -> Table {
    let headings = [
        "agent",
        "variant",
        "class",
        "metric",
        ">baseline",
        ">now",
        ">change",
        ">rerun",
        ">status",
    ];
    let mut checks = Table::new("Against the baseline", &headings);
    for check in &gate.checks {
        checks.push([
            agent_cell(results, &check.agent),
            variant_cell(results, &check.variant),
            check.class.to_string(),
            check.metric.clone(),
            fraction(check.baseline),
            fraction(check.tonight),
            check.estimate.map_or("?".into(), points),
            check.rerun.map(fraction).unwrap_or_default(),
            check.status.name().to_owned(),
        ]);
    }
    checks
}

fn thresholds(results: &Results, gate: &GateReport) -> Table {
    let mut thresholds = Table::new(
        "Thresholds",
        &[
            "agent", "variant", "class", "metric", ">count", ">rate", ">floor", ">ceiling",
            ">status",
        ],
    );
    for check in &gate.thresholds {
        thresholds.push([
            agent_cell(results, &check.agent),
            variant_cell(results, &check.variant),
            check.class.to_string(),
            check.metric.clone(),
            format!("{}/{}", check.successes, check.runs),
            check.estimate.map_or("?".into(), percent),
            check.floor.map(percent).unwrap_or_default(),
            check.ceiling.map(percent).unwrap_or_default(),
            check.status.name().to_owned(),
        ]);
    }
    thresholds
}

fn meaning(results: &Results, gate: &GateReport) -> String {
    let regressed = gate.checks.iter().filter(|check| check.status == GateStatus::Regressed);
    let worse = IndexSet::<String>::from_iter(
        regressed.map(|check| format!("`{}` on {}", check.metric, check.class.plural())),
    );
    let worse = match worse.first() {
        Some(first) => {
            format!("{first} is worse{}.", if worse.len() > 1 { ", among others" } else { "" })
        }
        None => "A threshold is not met.".to_owned(),
    };
    let meaning = match gate.status {
        GateStatus::Pass if !amounts::shifts(results, gate).is_empty() => {
            "No rate is shown to be worse."
        }
        GateStatus::Pass => "Nothing is shown to be worse.",
        GateStatus::Blind => &Repeat::of(&results.job).priced(BLIND),
        GateStatus::Unconfirmed => "A class looked worse, and its rerun did not confirm that.",
        GateStatus::Suspect => "A class looks worse, and has not been rerun yet.",
        GateStatus::Invalid => &why_invalid(results, gate),
        GateStatus::Regressed => &worse,
    };
    let pooled = (!gate.pooled.is_empty())
        .then(|| format!(" with {}", count(gate.pooled.len(), "earlier job")));
    match gate.baseline.as_ref().map(|job| format!("{job}{}", pooled.unwrap_or_default())) {
        Some(job) if gate.differences.is_empty() && gate.left_out.is_empty() => {
            format!("{meaning} The baseline is job {job}, whose inputs were the same.")
        }
        Some(job) => format!("{meaning} The baseline is job {job}."),
        None => format!("{meaning} There is no baseline, so only the thresholds were checked."),
    }
}

/// What keeps the gate from deciding, and what to do about it.
fn why_invalid(results: &Results, gate: &GateReport) -> String {
    const LOST: &str =
        "Too many runs were lost or never ran to tell. This says nothing about the server.";
    const SETTLE: &str = "Raise `max_turns` or `timeout`, or `resume` the lost runs.";
    let undecided = |runs: u32, whose: &str, metric: &str, class, advice: &str| {
        let runs = count(runs, &format!("capped, doubtful or lost {class} run"));
        format!("With {runs}{whose}, `{metric}` is undecided. {advice}")
    };
    let of_check = |check: &Check| match check.open + check.lost {
        _ if check.open + check.open_in_baseline == 0 => None,
        tonight if tonight >= check.open_in_baseline => {
            Some(undecided(tonight, "", &check.metric, check.class, SETTLE))
        }
        _ => Some(undecided(
            check.open_in_baseline,
            " in the baseline",
            &check.metric,
            check.class,
            NEW_BASELINE,
        )),
    };
    let of_threshold = |check: &ThresholdCheck| {
        (check.open > 0)
            .then(|| undecided(check.open + check.lost, "", &check.metric, check.class, SETTLE))
    };
    let checks = gate.checks.iter().filter(|check| check.status == GateStatus::Invalid);
    let thresholds = gate.thresholds.iter().filter(|check| check.status == GateStatus::Invalid);
    let mut causes = (gate.gaps.iter().map(describe_gap))
        .chain(checks.filter_map(of_check))
        .chain(thresholds.filter_map(of_threshold))
        .chain(
            gate.amount_thresholds
                .iter()
                .filter_map(|check| amounts::why_undecided(results, check)),
        );
    causes.next().filter(|_| results.job.status == Status::Complete).unwrap_or_else(|| LOST.into())
}

pub fn describe_gap(gap: &Gap) -> String {
    let what = match gap {
        Gap::Metric { name } => format!("The metric `{name}` is new or has changed"),
        Gap::BaselineMetric { name } => {
            format!("The baseline's metric `{name}` is no longer checked")
        }
        Gap::Prompts { class, compared, of } => {
            format!(
                "Only {compared} of {} match the baseline's",
                count(of, class.plural().trim_end_matches('s'))
            )
        }
        Gap::Agent { name } => format!("The baseline has no agent like `{name}`"),
        Gap::Variant { name } => format!("The baseline has no variant `{name}`"),
    };
    format!("{what}, so too little is compared for a pass. {NEW_BASELINE}")
}

/// A sentence, and then a line for each prompt that moved.
pub(crate) fn describe_check(check: &Check) -> Vec<String> {
    let Check { agent, variant, class, metric, .. } = check;
    let rerun = match (check.rerun, check.status) {
        (Some(rerun), _) => format!(", and {} in the rerun", fraction(rerun)),
        (None, GateStatus::Regressed) => ", not confirmed by a rerun".to_owned(),
        (None, _) => String::new(),
    };
    let mut sentence = format!(
        "{class} {metric} ({agent}, {variant}) is {}: {} → {} ({} points){rerun}.",
        check.status.name(),
        fraction(check.baseline),
        fraction(check.tonight),
        points_span(check.these_prompts)
    );
    if let Some(control) = &check.control {
        let cause = match control.cause {
            Cause::YourChange => "so the cause is your change",
            Cause::ModelMoved => "so the model moved",
            Cause::Both => "so the model moved, and your change made it worse still",
            Cause::Unclear => "which does not tell your change from a move of the model",
        };
        sentence += &format!(
            " Run again as job {}, the baseline's configuration gave {}, {cause}.",
            control.job,
            fraction(control.count)
        );
    }
    let moved = check.moved.iter().map(|p| {
        format!("{}, {} → {}: {}", p.id, fraction(p.baseline), fraction(p.tonight), p.text)
    });
    [sentence].into_iter().chain(moved).collect()
}

pub(crate) fn describe_threshold(check: &ThresholdCheck) -> String {
    let limits = [("floor", check.floor), ("ceiling", check.ceiling)];
    let limits: Vec<String> = limits
        .into_iter()
        .filter_map(|(name, limit)| Some(format!("{name} {}", percent(limit?))))
        .collect();
    format!(
        "{}: {}/{}, with {}",
        check.status.name(),
        check.successes,
        check.runs,
        limits.join(" and ")
    )
}
