//! A baseline's counts, from a job's runs and back.

use super::{JobState, RunRecord, Scope, Status, Tallies};
use crate::job::{Baseline, Job};
use crate::stats::{Amount, Sample, Tally};
use crate::suite::ArmIndex;

impl Baseline {
    pub fn new(job: &Job, state: &JobState, runs: &[RunRecord]) -> Self {
        let suite = &job.suite;
        let tallies = Tallies::new(suite, runs.iter().filter(|record| !record.is_rerun(suite)));
        fn each<T>(length: usize, item: impl Fn(usize) -> T) -> Vec<T> {
            (0..length).map(item).collect()
        }
        let row =
            |arm, metric| each(suite.prompts.len(), |prompt| tallies.get(arm, prompt, metric));
        let samples = |arm, amount| {
            each(suite.prompts.len(), |prompt| {
                tallies.amounts.get(arm, prompt, Scope::new(amount, None))
            })
        };
        let saved_usd = |agent| {
            let own = runs.iter().filter(|record| record.run.agent == agent);
            let saved = own.clone().filter_map(|record| record.score.as_ref()?.sharing?.saved_usd);
            saved.fold(0.0, |sum, own| sum + own) / own.count().max(1) as f64
        };
        Self {
            job: state.id.clone(),
            pooled: Vec::new(),
            created: state.created.clone(),
            complete: state.status == Status::Complete,
            served_models: each(suite.agents.len(), |agent| RunRecord::served_models(runs, agent)),
            bases: job.recipes.iter().map(|recipe| recipe.base.to_string()).collect(),
            counts: each(suite.agents.len(), |agent| {
                each(suite.variants.len(), |variant| {
                    each(suite.metrics.len(), |metric| row(ArmIndex { agent, variant }, metric))
                })
            }),
            amounts: each(suite.agents.len(), |agent| {
                each(suite.variants.len(), |variant| {
                    Amount::ALL.map(|amount| samples(ArmIndex { agent, variant }, amount)).into()
                })
            }),
            saved_usd: each(suite.agents.len(), saved_usd),
            suite: suite.clone(),
        }
    }

    /// `None` if the baseline keeps no amounts.
    pub(crate) fn sample(&self, arm: ArmIndex, prompt: usize, amount: Amount) -> Option<Sample> {
        self.amounts.get(arm.agent)?.get(arm.variant)?.get(amount as usize)?.get(prompt).copied()
    }

    pub(crate) fn tally(&self, arm: ArmIndex, prompt: usize, metric: usize) -> Tally {
        self.counts[arm.agent][arm.variant][metric][prompt]
    }
}
