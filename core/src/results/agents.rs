//! One agent of a job against another, paired by prompt.

use serde::Serialize;

use super::{Results, SCHEMA};
use crate::experiment::adoption::{AmountChange, PairedAmounts};
use crate::job::{Job, JobId};
use crate::stats::{ALPHA, Amount, Count, Interval, Ratio, Verdict};
use crate::subject::Subject;
use crate::suite::ArmIndex;
use crate::tally::{Group, RunRecord, Scope, Tallies};
use crate::task::prompt::Class;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AgentComparison {
    pub schema: u32,
    pub job: JobId,
    /// Every pair of figures is in this order.
    pub agents: [String; 2],
    pub comparisons: Vec<AgentRow>,
    pub amount_comparisons: Vec<AgentAmountRow>,
    /// What the average scored run cost. `None` with no price, or no such run.
    pub cost_usd: [Option<f64>; 2],
    /// The change of cost that is shown, in a job of one variant.
    #[serde(skip)]
    pub cost: Option<AmountChange>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AgentRow {
    pub variant: String,
    pub class: Class,
    pub metric: String,
    pub counts: [Count; 2],
    /// The second agent's rate minus the first's.
    pub estimate: Option<f64>,
    pub these_prompts: Interval,
    pub similar_prompts: Interval,
    pub verdict: Verdict,
    /// Whether the verdict survives the correction for the number of rows, and whichever way capped and lost runs went.
    pub firm: bool,
    pub higher_is_better: Option<bool>,
    /// Whether the metric is the one that its class goes by.
    #[serde(skip)]
    pub is_the_headline: bool,
}

/// The second agent's mean over the first's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AgentAmountRow {
    pub variant: String,
    pub class: Option<Class>,
    pub amount: Amount,
    #[serde(flatten)]
    pub ratio: Ratio,
}

impl AgentRow {
    /// Whether the second agent is firmly better, or firmly worse. `None` if it is neither.
    pub fn is_better(&self) -> Option<bool> {
        Some(self.higher_is_better.filter(|_| self.firm)? == (self.verdict == Verdict::Higher))
    }
}

impl AgentComparison {
    /// `agents` are places in the job's suite.
    pub fn new(job: &Job, results: &Results, runs: &[RunRecord], agents: [usize; 2]) -> Self {
        let suite = &job.suite;
        let tallies = Tallies::new(suite, runs.iter().filter(|record| !record.is_rerun(suite)));
        let groups = Vec::from_iter(
            Class::ALL.into_iter().filter_map(|class| Group::of_class(suite, class)),
        );
        // A suite with no subject compares every agent with the first.
        let pairs =
            if suite.variants[0].subject == Subject::Nothing { suite.agents.len() - 1 } else { 1 };
        let among = (groups.len() * suite.variants.len() * pairs) as f64;
        let row = |metric: usize, variant: usize, group: &Group| {
            let [first, second] = agents
                .map(|agent| tallies.column(suite, ArmIndex { agent, variant }, group, metric));
            let first = first?;
            let second = second?;
            let difference = first.compare(&second, ALPHA);
            let open = first.bounds(&second, ALPHA).map(|bounds| Verdict::of(bounds.these_prompts));
            Some(AgentRow {
                variant: suite.variants[variant].name.clone(),
                class: group.class,
                metric: suite.metrics[metric].name.clone(),
                counts: [first.total(), second.total()],
                is_the_headline: metric == suite.headline(group.class),
                estimate: difference.estimate,
                these_prompts: difference.these_prompts,
                similar_prompts: difference.similar_prompts,
                verdict: difference.verdict,
                firm: difference.verdict != Verdict::Inconclusive
                    && first.compare(&second, ALPHA / among).verdict == difference.verdict
                    && open.is_none_or(|verdict| verdict == difference.verdict),
                higher_is_better: suite.metrics[metric].want.higher_is_better(group.class),
            })
        };
        let mut comparisons = Vec::new();
        for metric in 0..suite.metrics.len() {
            for variant in 0..suite.variants.len() {
                comparisons.extend(groups.iter().filter_map(|group| row(metric, variant, group)));
            }
        }
        let of_an_amount = |variant: usize, scope: Scope| {
            let arms = agents.map(|agent| ArmIndex { agent, variant });
            Some(AgentAmountRow {
                variant: suite.variants[variant].name.clone(),
                class: scope.class,
                amount: scope.amount,
                ratio: tallies.amounts.ratio(suite, arms, scope, ALPHA / pairs as f64)?,
            })
        };
        let amount_comparisons = super::amounts::scopes(suite).into_iter().flat_map(|scope| {
            (0..suite.variants.len()).filter_map(move |variant| of_an_amount(variant, scope))
        });
        let names = agents.map(|agent| suite.agents[agent].name.clone());
        let arms = agents.map(|agent| ArmIndex { agent, variant: 0 });
        let paired = PairedAmounts { suite, amounts: &tallies.amounts, arms };
        let scope = Scope::new(Amount::Cost, None);
        let level = ALPHA / pairs as f64;
        let cost = match suite.has_tasks() {
            true => paired.apart_from_giving_up(scope, level),
            false => paired.shown(scope, level),
        };
        Self {
            schema: SCHEMA,
            job: results.job.id.clone(),
            cost_usd: names.each_ref().map(|agent| results.cost_of_a_run(agent, None)),
            cost: cost.filter(|_| suite.variants.len() == 1),
            agents: names,
            comparisons,
            amount_comparisons: amount_comparisons.collect(),
            warnings: results.warnings[..results.grave_warnings].to_vec(),
        }
    }
}

impl Results {
    /// The average over the agent's scored runs of `variant`, or of all variants.
    pub fn cost_of_a_run(&self, agent: &str, variant: Option<&str>) -> Option<f64> {
        let own = || {
            let of_the_agent = self.effort.iter().filter(|row| row.agent == agent);
            of_the_agent.filter(|row| variant.is_none_or(|variant| row.variant == variant))
        };
        let runs = Some(own().map(|row| row.runs).sum::<usize>()).filter(|runs| *runs > 0)?;
        Some(own().map(|row| row.cost_usd).sum::<Option<f64>>()? / runs as f64)
    }
}
