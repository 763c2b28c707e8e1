//! The jobs that a worker knows of, and whose turn it is.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use pickrate_core::job::JobId;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::runner::{JobRunner, RunnerFactory};
use super::streak::Streaks;
use crate::error::Result;
use crate::redact;
use crate::store::{OpenJob, Store};

/// How long a worker waits before it looks again at a job that it could not take, or could take only in part.
const RETRY_AFTER: Duration = Duration::from_secs(300);

/// A job that the worker has the keys and images for.
pub(super) struct PreparedJob {
    pub runner: Arc<dyn JobRunner>,
    pub streaks: Streaks,
    /// Set when the queue last came up short of runs to make, so it is not asked again until `wake`. `none_to_judge` is
    /// the same for runs to judge.
    pub no_runs: bool,
    pub none_to_judge: bool,
    pub judge_halted: bool,
}

impl PreparedJob {
    pub(super) async fn new(
        store: &Store,
        job: &JobId,
        runner: Arc<dyn JobRunner>,
    ) -> Result<Self> {
        let streaks = Streaks::new(store.working_agents(job).await?);
        Ok(Self { runner, streaks, no_runs: false, none_to_judge: false, judge_halted: false })
    }

    fn is_whole(&self) -> bool {
        let suite = self.runner.suite();
        self.runner.agents().len() == suite.agents.len()
            && self.runner.judges() == suite.judge.is_some()
    }
}

#[derive(Default)]
pub(super) struct OpenJobs {
    /// The jobs that this worker is prepared for, with the most recently served last.
    pub ready: IndexMap<JobId, PreparedJob>,
    /// The open jobs that this worker has tried to prepare for, and when each try ended (`None` while it goes on).
    looked_at: Vec<(OpenJob, Option<Instant>)>,
    pub preparing: JoinSet<(OpenJob, Result<PreparedJob>)>,
}

impl OpenJobs {
    /// Drops the jobs that are no longer open or have changed, and starts to prepare for new ones.
    pub(super) fn follow(
        &mut self,
        open: Vec<OpenJob>,
        store: &Store,
        factory: &Arc<dyn RunnerFactory>,
    ) {
        let ready = &mut self.ready;
        self.looked_at.retain(|(job, when)| {
            if !open.contains(job) {
                ready.shift_remove(&job.id);
                return false;
            }
            when.is_none_or(|when| when.elapsed() < RETRY_AFTER)
                || ready.get(&job.id).is_some_and(PreparedJob::is_whole)
        });
        for job in open {
            if self.looked_at.iter().all(|(known, _)| *known != job) {
                self.looked_at.push((job.clone(), None));
                let store = store.clone();
                let factory = factory.clone();
                self.preparing.spawn(async move {
                    let prepared = async {
                        PreparedJob::new(&store, &job.id, factory.runner(&job.id).await?).await
                    }
                    .await;
                    (job, prepared)
                });
            }
        }
    }

    pub(super) fn prepared(&mut self, job: OpenJob, prepared: Result<PreparedJob>) {
        let Some((_, when)) = self.looked_at.iter_mut().find(|(known, _)| *known == job) else {
            return;
        };
        *when = Some(Instant::now());
        match prepared {
            Ok(prepared) => {
                tracing::info!(job = %job.id, "taking a job's runs");
                self.ready.shift_insert(0, job.id, prepared);
            }
            Err(error) => {
                tracing::warn!(job = %job.id, cause = redact::safe(error), "a job is left to other workers")
            }
        }
    }

    /// Picks the job to serve next: the one with the fewest runs on this worker, and on a tie the longest waiting. Also
    /// returns how many jobs may have runs to claim.
    pub(super) fn next(&mut self, running: impl Fn(&JobId) -> usize) -> Option<(JobId, usize)> {
        let wanting =
            || self.ready.iter().enumerate().filter(|(_, (_, prepared))| !prepared.no_runs);
        let (place, job) = wanting()
            .map(|(place, (job, _))| (place, job.clone()))
            .min_by_key(|(_, job)| running(job))?;
        let sharing = wanting().count();
        self.ready.move_index(place, self.ready.len() - 1);
        Some((job, sharing))
    }

    /// Marks the queue as worth asking again: for `job`, or for all jobs if that is `None`.
    pub(super) fn wake(&mut self, job: Option<&JobId>) {
        for (_, prepared) in
            self.ready.iter_mut().filter(|(id, _)| job.is_none_or(|job| job == *id))
        {
            prepared.no_runs = false;
            prepared.none_to_judge = false;
        }
    }
}
