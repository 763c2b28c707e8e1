//! The jobs that a worker knows of, and whose turn it is.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use pickrate_core::job::JobId;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::station::{Outfitter, Station};
use super::streak::Streaks;
use crate::error::Result;
use crate::output;
use crate::store::{OpenJob, Store};

/// Before a job that a worker could not take, or not all of, is looked at again.
const SECOND_LOOK: Duration = Duration::from_secs(300);

/// A job that the worker is equipped for.
pub(super) struct Post {
    pub station: Arc<dyn Station>,
    pub streaks: Streaks,
    /// The queue had no run, or none for the judge, when it was last asked.
    pub no_runs: bool,
    pub none_to_judge: bool,
    pub judge_halted: bool,
}

impl Post {
    pub(super) async fn new(store: &Store, job: &JobId, station: Arc<dyn Station>) -> Result<Self> {
        let streaks = Streaks::new(store.working_agents(job).await?);
        Ok(Self { station, streaks, no_runs: false, none_to_judge: false, judge_halted: false })
    }

    fn is_whole(&self) -> bool {
        let suite = self.station.suite();
        self.station.agents().len() == suite.agents.len()
            && self.station.judges() == suite.judge.is_some()
    }
}

#[derive(Default)]
pub(super) struct Posts {
    /// The one that was served last stands last.
    pub ready: IndexMap<JobId, Post>,
    /// Each open job, as it was when it was looked at, and when that ended.
    looked_at: Vec<(OpenJob, Option<Instant>)>,
    pub preparing: JoinSet<(OpenJob, Result<Post>)>,
}

impl Posts {
    /// Drops the jobs that are no longer open or have changed, and starts to prepare for new ones.
    pub(super) fn follow(
        &mut self,
        open: Vec<OpenJob>,
        store: &Store,
        outfitter: &Arc<dyn Outfitter>,
    ) {
        let ready = &mut self.ready;
        self.looked_at.retain(|(job, when)| {
            if !open.contains(job) {
                ready.shift_remove(&job.id);
                return false;
            }
            when.is_none_or(|when| when.elapsed() < SECOND_LOOK)
                || ready.get(&job.id).is_some_and(Post::is_whole)
        });
        for job in open {
            if self.looked_at.iter().all(|(known, _)| *known != job) {
                self.looked_at.push((job.clone(), None));
                let (store, outfitter) = (store.clone(), outfitter.clone());
                self.preparing.spawn(async move {
                    let post = async {
                        Post::new(&store, &job.id, outfitter.station(&job.id).await?).await
                    }
                    .await;
                    (job, post)
                });
            }
        }
    }

    pub(super) fn prepared(&mut self, (job, post): (OpenJob, Result<Post>)) {
        let Some((_, when)) = self.looked_at.iter_mut().find(|(known, _)| *known == job) else {
            return;
        };
        *when = Some(Instant::now());
        match post {
            Ok(post) => {
                tracing::info!(job = %job.id, "taking a job's runs");
                self.ready.shift_insert(0, job.id, post);
            }
            Err(error) => {
                tracing::warn!(job = %job.id, cause = output::safe(error), "a job is left to other workers")
            }
        }
    }

    /// The job with the fewest of this worker's runs, and of those the one that has waited longest; and how many share with it.
    pub(super) fn next(&mut self, running: impl Fn(&JobId) -> usize) -> Option<(JobId, usize)> {
        let wanting = || self.ready.iter().enumerate().filter(|(_, (_, post))| !post.no_runs);
        let (place, job) = wanting()
            .map(|(place, (job, _))| (place, job.clone()))
            .min_by_key(|(_, job)| running(job))?;
        let sharing = wanting().count();
        self.ready.move_index(place, self.ready.len() - 1);
        Some((job, sharing))
    }

    /// The queue is worth asking again, for one job or for all.
    pub(super) fn wake(&mut self, job: Option<&JobId>) {
        for (_, post) in self.ready.iter_mut().filter(|(id, _)| job.is_none_or(|job| job == *id)) {
            (post.no_runs, post.none_to_judge) = (false, false);
        }
    }
}
