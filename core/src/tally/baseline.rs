//! A baseline's counts, from a job's runs and back.

use super::{JobState, RunRecord, Status, Tallies};
use crate::job::{Baseline, Job};
use crate::stats::Tally;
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
        Self {
            job: state.id.clone(),
            created: state.created.clone(),
            complete: state.status == Status::Complete,
            served_models: each(suite.agents.len(), |agent| RunRecord::served_models(runs, agent)),
            bases: job.recipes.iter().map(|recipe| recipe.base.to_string()).collect(),
            counts: each(suite.agents.len(), |agent| {
                each(suite.variants.len(), |variant| {
                    each(suite.metrics.len(), |metric| row(ArmIndex { agent, variant }, metric))
                })
            }),
            suite: suite.clone(),
        }
    }

    pub(crate) fn tally(&self, arm: ArmIndex, prompt: usize, metric: usize) -> Tally {
        self.counts[arm.agent][arm.variant][metric][prompt]
    }
}
