//! `--dry-run`: what a job would do, detect and cost. It needs no key and no engine.

use pickrate_core::experiment::adoption::Shortfall;
use pickrate_core::harness::Agent;
use pickrate_core::job::{JobId, Purpose};
use pickrate_core::results::SCHEMA;
use pickrate_core::stats::{self, ALPHA, Design, Look};
use pickrate_core::suite::Suite;
use pickrate_core::tally::Group;
use pickrate_core::task::prompt::Class;
use pickrate_core::text::count;
use pickrate_reports::figures::{dollars, percent, tenths, time};
use pickrate_reports::{Block, Document, Repeat, Table, shortfall, terminal};
use serde::Serialize;

use super::gate_costs::{GateCosts, RunPrice};
use super::pilot::{self, Pilot};
use super::{Context, cost_range, output};
use crate::cli::NewJob;
use crate::error::{Exit, Result};

#[derive(Serialize)]
struct Estimate {
    schema: u32,
    dry_run: bool,
    planned: usize,
    detectable: Vec<Detectable>,
    /// `None` unless every agent has an earlier job with a price.
    cost_usd: Option<f64>,
    /// The least and the most by stated assumptions. `None` if a model has no price.
    cost_range_usd: Option<[f64; 2]>,
    seconds: Option<f64>,
    based_on: Vec<JobId>,
    too_few_runs: Vec<Shortfall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gate: Option<GateCosts>,
}

/// The smallest change of the metric that a comparison would show four times in five.
#[derive(Serialize)]
struct Detectable {
    agent: String,
    class: Class,
    metric: String,
    prompts: usize,
    /// The control's rate in an earlier job. Without one, the worst case is taken: a coin toss.
    from_rate: Option<f64>,
    change: Option<f64>,
    /// If no change would show, the number of repeats at which one would.
    repeats_needed: Option<u32>,
}

pub(super) async fn dry_run(
    context: &Context,
    suite: &Suite,
    purpose: &Purpose,
    args: &NewJob,
) -> Result<Exit> {
    let store = context.existing_store().await?;
    let runs_each = (suite.planned_runs() / suite.agents.len()) as f64;
    let planned = suite.planned_runs();

    let mut estimate = Estimate {
        schema: SCHEMA,
        dry_run: true,
        planned,
        detectable: Vec::new(),
        cost_usd: Some(0.0),
        cost_range_usd: cost_range::of_runs(suite, planned),
        seconds: Some(0.0),
        based_on: Vec::new(),
        too_few_runs: Shortfall::of_a_job(suite, purpose),
        gate: None,
    };
    let mut prices = Vec::new();
    for agent in &suite.agents {
        let mut cost = agent.model.is_simulated().then_some(0.0);
        let mut seconds = None;
        let mut pilot = None;
        if let Some(store) = store {
            pilot = Pilot::find(store, suite, agent).await?;
            if let Some(pilot) = &pilot {
                cost = pilot.cost_a_run(suite, !args.no_sharing);
                seconds = pilot.seconds_a_run(store).await?;
                estimate.based_on.push(pilot.id().clone());
            }
        }
        if let Purpose::Gate(gate) = purpose
            && let Some(baseline) = &gate.baseline
        {
            cost = cost.or_else(|| pilot::cost_a_run_in(baseline, suite, agent, !args.no_sharing));
        }
        if matches!(purpose, Purpose::Gate(_)) {
            let until_settled = match pilot.as_ref().zip(store) {
                Some((pilot, store)) => pilot.share_until_settled(store).await?,
                None => None,
            };
            prices.push(RunPrice { usd: cost, until_settled });
        }
        let at_once = f64::from(args.execution.slots.jobs).min(planned as f64);
        estimate.cost_usd = estimate.cost_usd.zip(cost).map(|(sum, each)| sum + each * runs_each);
        estimate.seconds =
            estimate.seconds.zip(seconds).map(|(sum, each)| sum + each * runs_each / at_once);
        estimate.detectable.extend(detectable_changes(suite, purpose, agent, pilot.as_ref()));
    }
    estimate.based_on.dedup();
    if let Purpose::Gate(gate) = purpose {
        estimate.gate = Some(GateCosts::new(suite, gate, &prices));
    }
    output::answer(&context.global, &estimate, || {
        terminal::render(&document(suite, purpose, &estimate, args))
    })?;
    Ok(Exit::Done)
}

fn detectable_changes(
    suite: &Suite,
    purpose: &Purpose,
    agent: &Agent,
    pilot: Option<&Pilot>,
) -> Vec<Detectable> {
    let rule = if let Purpose::Ab(rule) = purpose { rule.as_ref() } else { None };
    let named = rule.and_then(|rule| rule.subject(suite));
    let alpha = match purpose {
        Purpose::Ab(Some(_)) => {
            Look::level(suite.repeats, suite.repeats, ALPHA / suite.agents.len() as f64)
        }
        Purpose::Gate(gate) => gate.level(suite).unwrap_or(ALPHA),
        _ => ALPHA,
    };
    // A gate holds a night and its rerun against the baseline's runs, which is as strong as two arms of their harmonic mean.
    let runs = match purpose {
        Purpose::Gate(gate) if let Some(baseline) = &gate.baseline => {
            let [before, now] = [baseline.repeats(), 2 * suite.repeats].map(u64::from);
            (2 * before * now / (before + now)) as u32
        }
        _ => suite.repeats,
    };
    let detectable = |group: Group| {
        let is_alike =
            |(own, _): &&(Group, usize)| (own.class == Class::Task) == (group.class == Class::Task);
        let metric = named
            .as_ref()
            .filter(is_alike)
            .map_or(suite.headline(group.class), |(_, metric)| *metric);
        let prompts = group
            .prompts
            .iter()
            .filter(|prompt| suite.metrics[metric].applies_to(&suite.prompts[**prompt]))
            .count();
        if prompts == 0 {
            return None;
        }
        let counts = pilot
            .and_then(|pilot| pilot.column(suite, group.class, metric))
            .unwrap_or_default()
            .scored();
        let seen = stats::rate(&counts, 4.0 * ALPHA);
        let noise = stats::noise_at_most(&counts);
        let from_rate = seen.estimate;
        let design =
            |base| Design { prompts: prompts as u32, runs, base, noise, alpha, power: 0.8 };
        // A gate looks only for a change for the worse. Any other job is taken to go towards the side with more room.
        let is_a_gate = matches!(purpose, Purpose::Gate(_));
        let looks_for_a_fall =
            suite.metrics[metric].want.higher_is_better(group.class).filter(|_| is_a_gate);
        // The second design starts from the worst rate that the earlier job leaves likely.
        let designs: Vec<Design> = match from_rate {
            Some(rate) => {
                let [low, high] = seen.these_prompts;
                let falls = looks_for_a_fall.unwrap_or(rate > 0.5);
                let nearest_a_half = high.min(1.0 - low).min(0.5);
                let base = if falls { 1.0 - rate } else { rate };
                [base, nearest_a_half.max(base)].map(design).into()
            }
            None => (0..=50).map(|base| design(f64::from(base) / 100.0)).collect(),
        };
        let change = designs.iter().filter_map(Design::smallest_detectable).max_by(f64::total_cmp);
        let for_the_largest =
            designs.iter().filter_map(|design| design.runs_needed(1.0 - design.base));
        let repeats_needed = change.is_none().then(|| for_the_largest.min()).flatten();
        let agent = agent.name.clone();
        let metric = suite.metrics[metric].name.clone();
        Some(Detectable {
            agent,
            class: group.class,
            metric,
            prompts,
            from_rate,
            change,
            repeats_needed,
        })
    };
    Group::all(suite)
        .into_iter()
        .filter(|group| group.tag.is_none() && !group.holdout)
        .filter_map(detectable)
        .collect()
}

fn document(suite: &Suite, purpose: &Purpose, estimate: &Estimate, args: &NewJob) -> Document {
    let factors = [
        count(suite.prompts.len(), "prompt"),
        count(suite.variants.len(), "variant"),
        count(suite.agents.len(), "agent"),
        count(suite.repeats, "repeat"),
    ];
    let in_all = estimate.cost_usd.map(|usd| [usd; 2]).or(estimate.cost_range_usd);
    let repeat = Repeat {
        runs: suite.runs_a_repeat(),
        usd: in_all.map(|ends| ends.map(|usd| usd / f64::from(suite.repeats))),
    };
    let more = match purpose {
        Purpose::Ab(Some(_)) => " It stops sooner if it gets a verdict.",
        Purpose::Gate(_) => " A class that looks worse is run once more.",
        Purpose::Bisect(bisect) => &format!(
            " That is for the two ends. If they show a fall, the whole job is about as large as {}.",
            repeat.times(suite.repeats + bisect.repeats_after_the_ends(suite.repeats))
        ),
        _ => "",
    };
    let mut table = Table::new(
        "The smallest change that a comparison would show, four times in five",
        &["agent", "class", "metric", ">prompts", ">from", ">points"],
    );
    for row in &estimate.detectable {
        let from = row.from_rate.map_or("any rate".into(), percent);
        let change = match (row.change, row.repeats_needed) {
            (Some(change), _) => tenths(change),
            (None, Some(repeats)) => format!("none below {}", repeat.times(repeats)),
            (None, None) => "none".into(),
        };
        table.push([
            row.agent.clone(),
            row.class.to_string(),
            row.metric.clone(),
            row.prompts.to_string(),
            from,
            change,
        ]);
    }
    let size =
        Block::Text(format!("{}: {}.{more}", count(estimate.planned, "run"), factors.join(" × ")));
    let blocks = [Some(size), table.block(), Some(Block::Text(outlook(suite, estimate, args)))]
        .into_iter()
        .flatten()
        .chain(estimate.gate.iter().flat_map(GateCosts::blocks))
        .chain(estimate.too_few_runs.iter().map(|own| Block::Warning(shortfall(*own, repeat))))
        .collect();
    Document { title: format!("pickrate: {}, a dry run", suite.name), blocks }
}

/// The cost and time, from an earlier job if there is one.
fn outlook(suite: &Suite, estimate: &Estimate, args: &NewJob) -> String {
    let jobs = Vec::from_iter(estimate.based_on.iter().map(ToString::to_string)).join(", ");
    let pace = estimate.seconds.map(|seconds| {
        format!("{} at -j {}, going by job {jobs}", time(seconds), args.execution.slots.jobs)
    });
    let cost = match estimate.cost_range_usd {
        _ if let Some((cost, pace)) = estimate.cost_usd.zip(pace.as_ref()) => {
            return format!("About {} and {pace}.", dollars(Some(cost)));
        }
        _ if let Some(cost) = estimate.cost_usd.filter(|cost| *cost > 0.0 && jobs.is_empty()) => {
            return format!("About {}, going by the baseline.", dollars(Some(cost)));
        }
        None => "The cost is unknown: a model has no list price, and the suite has no `prices` \
                 for it."
            .to_owned(),
        Some([_, 0.0]) => "It costs nothing.".to_owned(),
        Some([low, high]) => format!(
            "From {} to {}. {}",
            dollars(Some(low)),
            dollars(Some(high)),
            cost_range::assumptions(suite)
        ),
    };
    match pace {
        Some(pace) => format!("{cost} It takes about {pace}."),
        None => format!(
            "{cost} To measure cost and time, run it once with `--repeats 1`: there is no earlier job that ran \
             each of these agents in the same way."
        ),
    }
}
