//! A job's scores, summed into the rates and comparisons that every report shows.
//!
//! [`Results`] is what `--json` prints, once the reports have put its decisions into words. So its keys are a promise:
//! add, and never rename.

pub mod labels;
pub mod trend;

mod agents;
mod amounts;
mod comparisons;
mod effort;
mod first_round;
mod funnel;
mod judging;
mod rates;
mod recording;
mod sections;
mod summaries;
mod tool_usage;
mod tuning;
mod twins;
mod validity;
mod warnings;

pub use agents::{AgentAmountRow, AgentComparison, AgentRow};
pub use amounts::{AmountComparison, AmountRow};
pub use comparisons::{ComparisonRow, ToSettle};
pub use effort::EffortRow;
pub use first_round::{FirstRound, likely_cause};
pub use funnel::{CauseRow, Detail, FunnelRow, SolvedByUse};
pub use judging::{JudgeRow, Near};
pub use rates::{ConsistencyRow, RateRow};
pub use recording::Recording;
pub use sections::SectionRow;
pub use summaries::{AgentSummary, ArmSummary, JobSummary};
pub use tool_usage::{QueryRow, ToolRow, ToolUsage, ToolUseRow};
pub use tuning::{Candidate, Sealed, TuneReport, TuneVerdict};
pub use twins::NeverRead;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::experiment::ab::{self, Change};
use crate::experiment::adoption::{Aim, Assessment, Trial};
use crate::experiment::bisect::{BisectReport, Search};
use crate::experiment::gate::{GateReport, GatedJob};
use crate::job::{Baseline, Job, Purpose, StopRule, Stopped};
use crate::scoring::score::Score;
use crate::stats::Amount;
use crate::subject::Subject;
use crate::suite::{LeftOutTask, Variant};
use crate::tally::{Group, JobState, RunRecord, Status, Tallies};
use crate::task::prompt::Class;
use crate::transcript::Ending;

pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Results {
    pub schema: u32,
    pub job: JobSummary,
    pub agents: Vec<AgentSummary>,
    pub arms: Vec<ArmSummary>,
    pub rates: Vec<RateRow>,
    /// The rates before the user's first follow-up. Empty if no prompt has one.
    pub first_turn_rates: Vec<RateRow>,
    pub comparisons: Vec<ComparisonRow>,
    pub amounts: Vec<AmountRow>,
    pub amount_comparisons: Vec<AmountComparison>,
    /// Present for `ab --sections`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<SectionRow>,
    /// Each other agent against the first. Present for a suite with no subject.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agent_comparisons: Vec<AgentComparison>,
    pub tasks_left_out: Vec<LeftOutTask>,
    /// Whether to adopt each variant, for each agent.
    #[serde(skip)]
    pub decisions: Vec<Assessment>,
    /// Rates and comparisons for the prompts marked `holdout`, which `rates` and `comparisons` leave out.
    pub holdout: Holdout,
    pub funnels: Vec<FunnelRow>,
    #[serde(flatten)]
    pub tool_usage: ToolUsage,
    /// One row for each question that the judge answered.
    pub judge: Vec<JudgeRow>,
    pub effort: Vec<EffortRow>,
    pub consistency: Vec<ConsistencyRow>,
    /// What each variant changes from the control.
    pub changes: Vec<VariantChanges>,
    pub warnings: Vec<String>,
    /// How many of the warnings, from the first, no report may leave out.
    #[serde(skip)]
    pub grave_warnings: usize,
    /// Present for an A/B that was allowed to stop early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_rule: Option<StopRule>,
    /// Present for an A/B that stopped early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stopped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateReport>,
    /// Present for a tune, whose other results are those of its final alone.
    #[serde(skip)]
    pub tune: Option<TuneReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bisect: Option<BisectReport>,
    /// Each variant whose runs all sent the model exactly what their twins in the control did.
    pub never_read: Vec<NeverRead>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VariantChanges {
    pub variant: String,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Holdout {
    pub rates: Vec<RateRow>,
    pub comparisons: Vec<ComparisonRow>,
}

impl Results {
    /// Sums up a job's runs. `control` is a gated job's rerun of its baseline's configuration, if it has one.
    pub fn new(
        job: &Job,
        state: &JobState,
        all_runs: &[RunRecord],
        control: Option<&Baseline>,
    ) -> Self {
        if let Some(bisect) = job.bisect() {
            // The rates are those of the two ends.
            let mut ends = Job { purpose: Purpose::Run, ..job.clone() };
            ends.suite.agents.truncate(2);
            let runs = &all_runs[..all_runs.partition_point(|run| !run.is_rerun(&job.suite))];
            let mut results = Self::of_the_runs(&ends, state, runs);
            results.job = JobSummary {
                planned: all_runs.len(),
                runs_a_repeat: ends.suite.runs_a_repeat(),
                ..summaries::job(job, state, all_runs)
            };
            results.bisect = Some(Search { bisect, suite: &job.suite, runs: all_runs }.report(job));
            results.warn(&ends, runs);
            return results;
        }
        let Some(tune) = job.tune() else {
            let runs = &all_runs[..all_runs.partition_point(|run| !run.is_rerun(&job.suite))];
            let mut results = Self::of_the_runs(job, state, runs);
            results.decisions = decisions(job, state, runs);
            results.gate = job.gate().map(|gate| {
                let baseline = gate.baseline.as_ref();
                GatedJob { job, status: state.status, runs: all_runs, baseline, control }.report()
            });
            if job.suite.variants[0].subject == Subject::Nothing {
                let against_the_first =
                    |agent| AgentComparison::new(job, &results, runs, [0, agent]);
                results.agent_comparisons =
                    (1..job.suite.agents.len()).map(against_the_first).collect();
            }
            results.warn(job, runs);
            return results;
        };
        let the_final = tune.the_final(&job.suite, all_runs);
        let reduced = Job { purpose: Purpose::Run, suite: the_final.suite.clone(), ..job.clone() };
        let mut results = Self::of_the_runs(&reduced, state, &the_final.runs);
        if state.status == Status::Complete {
            results.decisions = the_final.assessments(state.status);
        }
        let is_all_queued =
            state.status == Status::Complete || tune.finalist(&job.suite, all_runs).is_some();
        let planned = if is_all_queued { all_runs.len() } else { tune.outlook(&job.suite).runs() };
        results.job = JobSummary {
            planned,
            repeats: tune.repeats,
            runs_a_repeat: reduced.suite.runs_a_repeat(),
            ..summaries::job(job, state, all_runs)
        };
        results.tune = Some(TuneReport::new(job, tune, all_runs, &results));
        results.warn(&reduced, &the_final.runs);
        // The next candidates must not be written from what went wrong on the sealed prompts.
        results.funnels = Vec::new();
        results.tool_usage = ToolUsage::new(&reduced.suite, &[]);
        results
    }

    /// All but the decisions, the gate and the warnings.
    fn of_the_runs(job: &Job, state: &JobState, runs: &[RunRecord]) -> Self {
        let suite = &job.suite;
        let named = job.stop_rule().map(|rule| (rule, level_of_the_look(job, state)));
        let changes = |variant: &Variant| VariantChanges {
            variant: variant.name.clone(),
            changes: ab::changes(&suite.variants[0], variant),
        };
        let tallies = Tallies::new(suite, runs);
        let (held_out, groups): (Vec<Group>, Vec<Group>) =
            Group::all(suite).into_iter().partition(|g| g.holdout);
        Self {
            schema: SCHEMA,
            job: summaries::job(job, state, runs),
            agents: (0..suite.agents.len())
                .map(|agent| summaries::agent(job, agent, runs))
                .collect(),
            arms: suite.arms().map(|arm| summaries::arm(job, arm, runs)).collect(),
            rates: rates::rows(suite, &tallies, &groups),
            first_turn_rates: rates::at_the_first_turn(suite, runs, &groups),
            comparisons: comparisons::rows(
                suite,
                &tallies,
                &groups,
                named.filter(|(rule, _)| rule.amount.is_none()),
            ),
            amounts: amounts::rows(suite, &tallies.amounts),
            amount_comparisons: amounts::comparisons(suite, &tallies.amounts, named),
            sections: sections::rows(suite, &tallies),
            agent_comparisons: Vec::new(),
            tasks_left_out: suite.left_out.tasks.clone(),
            holdout: Holdout {
                rates: rates::rows(suite, &tallies, &held_out),
                comparisons: comparisons::rows(suite, &tallies, &held_out, None),
            },
            funnels: funnel::rows(job, runs, &groups),
            tool_usage: ToolUsage::new(suite, runs),
            judge: judging::rows(suite, &state.id, runs, &state.labels),
            effort: effort::rows(suite, runs),
            consistency: rates::consistency(suite, &tallies, &groups),
            changes: suite.variants[1..].iter().map(changes).collect(),
            warnings: Vec::new(),
            grave_warnings: 0,
            stop_rule: job.stop_rule().cloned(),
            stopped: state.stopped.clone().filter(|stopped| stopped.round < suite.repeats),
            gate: None,
            decisions: Vec::new(),
            tune: None,
            bisect: None,
            never_read: twins::never_read(suite, runs),
        }
    }

    pub fn was_never_read(&self, agent: &str, variant: &str) -> bool {
        self.never_read.iter().any(|row| row.agent == agent && row.variant == variant)
    }

    /// The row of `first_turn_rates` that goes with a row of `rates`.
    pub fn at_the_first_turn(&self, rate: &RateRow) -> Option<&RateRow> {
        let is_it = |row: &&RateRow| {
            (&row.agent, &row.variant, row.class, &row.tag, &row.metric)
                == (&rate.agent, &rate.variant, rate.class, &rate.tag, &rate.metric)
        };
        self.first_turn_rates.iter().find(is_it)
    }

    pub fn amount(
        &self,
        agent: &str,
        variant: &str,
        class: Option<Class>,
        amount: Amount,
    ) -> Option<&AmountRow> {
        let wanted = (agent, variant, class, amount);
        self.amounts
            .iter()
            .find(|row| (&*row.agent, &*row.variant, row.class, row.amount) == wanted)
    }

    /// The row for a whole class.
    pub fn rate(&self, agent: &str, variant: &str, class: Class, metric: &str) -> Option<&RateRow> {
        let wanted = (agent, variant, class, None, metric);
        self.rates
            .iter()
            .find(|r| (&*r.agent, &*r.variant, r.class, r.tag.as_deref(), &*r.metric) == wanted)
    }
}

/// Until its last look an A/B is held to the level of an early one: stopping it by hand is peeking too.
fn level_of_the_look(job: &Job, state: &JobState) -> f64 {
    state.stopped.as_ref().map_or_else(|| StopRule::level(&job.suite, 1), |stopped| stopped.level)
}

fn decisions(job: &Job, state: &JobState, runs: &[RunRecord]) -> Vec<Assessment> {
    let suite = &job.suite;
    let aim = match job.stop_rule() {
        Some(rule) => rule.aim(suite, level_of_the_look(job, state)),
        None => Aim::of_a_run(suite),
    };
    let tallies = Tallies::new(suite, runs);
    let of_variant = |variant| Trial::new(suite, &tallies, &aim, variant).assessments(state.status);
    let mut decisions = Vec::from_iter((1..suite.variants.len()).flat_map(of_variant));
    decisions.sort_by_key(|row| suite.agents.iter().position(|agent| agent.name == row.agent));
    decisions
}

/// The runs that ended with something to score.
fn scored(runs: &[RunRecord]) -> impl Iterator<Item = (&RunRecord, &Score)> {
    let ended = runs.iter().filter_map(|record| Some((record, record.score.as_ref()?)));
    ended.filter(|(_, score)| !matches!(score.ending, Ending::Error(_)))
}

/// The `limit` most frequent of `items`, each with its count, the commonest first.
fn commonest<T: Ord>(
    items: impl IntoIterator<Item = T>,
    limit: usize,
) -> impl Iterator<Item = (T, usize)> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    let mut counts: Vec<(T, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.into_iter().take(limit)
}
