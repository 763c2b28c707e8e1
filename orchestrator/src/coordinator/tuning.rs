//! Takes a tune through its stages, each of which is queued when the one before it has ended.

use std::sync::atomic::Ordering;

use pickrate_core::experiment::tune::Stage;
use pickrate_core::job::Tune;
use pickrate_core::tally::Status;

use super::rounds::{Rounds, Stop};
use super::{Event, proposer};
use crate::error::Result;
use crate::store::StoredJob;

/// A later run may cost more than the earlier ones did: one that uses the subject takes more turns than a miss.
const MARGIN: f64 = 1.5;

impl Rounds<'_> {
    /// Returns `None` when the tune is done, or has new variants.
    pub(super) async fn tune(&self, tune: &Tune) -> Result<Option<Stop>> {
        let store = &self.coordinator.store;
        let suite = &self.job.suite;
        loop {
            if let Some(stop) = self.await_all(store.runs(self.id).await?).await? {
                return Ok(Some(stop));
            }
            let stored = store.load(self.id).await?;
            if self.coordinator.signals.drain.is_cancelled()
                && tune.finalist(suite, &stored.runs).is_none()
            {
                return Ok(Some((Status::Interrupted, None)));
            }
            let stage = tune.next(suite, &stored.runs, affordable_runs(&stored));
            let leaders = tune.standings(suite, &stored.runs).pop().unwrap_or_default();
            self.report(Event::Tuning { stage: &stage, suite, leaders: &leaders });
            match &stage {
                Stage::Survey(runs) | Stage::Race(_, runs) => {
                    self.leader.enqueue(stored.runs.len(), runs).await?
                }
                Stage::Final(runs) => {
                    self.leader.begin_the_final(&stored.job, stored.runs.len(), runs).await?
                }
                Stage::Propose => {
                    let stop = proposer::propose(self.coordinator, self.leader, stored).await?;
                    self.has_new_arms.store(stop.is_none(), Ordering::Relaxed);
                    return Ok(stop);
                }
                Stage::Unaffordable => {
                    let runs = tune.final_runs(suite);
                    return Ok(Some((
                        Status::Stopped,
                        Some(format!(
                            "what is left of the budget would not pay for the final's {runs} runs and a race before it; resume with a larger `--budget`"
                        )),
                    )));
                }
                Stage::Done => {
                    self.leader.close_plan().await?;
                    return Ok(None);
                }
            }
        }
    }
}

/// How many more runs the budget would pay for, going by those so far. `None` if it sets no limit.
fn affordable_runs(StoredJob { state, runs, .. }: &StoredJob) -> Option<usize> {
    let left = state.budget_usd? - state.agents.cost_usd? - state.judge.cost_usd?;
    // The proposer's requests are in the job's spend, but in no run's.
    let costs = Vec::from_iter(
        runs.iter()
            .filter(|record| record.is_scored())
            .filter_map(|record| record.score.as_ref()?.cost_usd),
    );
    let each = (costs.iter().sum::<f64>() + state.judge.cost_usd?) / costs.len() as f64;
    (each > 0.0 && each.is_finite()).then_some((left / (MARGIN * each)) as usize)
}
