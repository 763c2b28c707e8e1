//! The one process that coordinates a job, and all that it writes.
//!
//! A process that was suspended or cut off can wake to find that another has taken its job. So each write is a
//! transaction that first locks the job's row, and fails unless the row still names this process as its leader.

use std::time::Duration;

use pickrate_core::job::plan::Run;
use pickrate_core::job::{Job, JobId, Stopped};
use pickrate_core::scoring::score::Score;
use pickrate_core::tally::Status;

use super::rounds::{Remaining, stopping};
use super::scores::{Scorer, scoring};
use super::sql::{Sql, Tx, numbers, sql};
use super::{Lease, Result, Store, StoreError, jobs, queue, to_json};

pub(crate) struct Leader {
    pub(super) store: Store,
    pub(super) job: JobId,
    pub(super) worker: String,
}

impl Store {
    /// Makes the holder of `lease` the job's leader. It fails while another leader is alive.
    pub(crate) async fn take_the_lead(&self, job: &JobId, lease: &Lease) -> Result<Leader> {
        let gone = &self.gone_workers().await?;
        let take = |mut tx: Tx| async move {
            tx.run(sql!("SELECT 1 FROM jobs WHERE id = $1 FOR NO KEY UPDATE", job)).await?;
            let other = sql!(
                "SELECT id FROM workers WHERE id = (SELECT leader FROM jobs WHERE id = $1) AND id <> $2",
                job,
                lease.worker()
            );
            if tx.first::<(String,)>(other).await?.is_some_and(|(other,)| !gone.contains(&other)) {
                return Err(StoreError::StillRunning(job.clone()));
            }
            tx.run(sql!("UPDATE jobs SET leader = $2 WHERE id = $1", job, lease.worker())).await?;
            tx.commit().await
        };
        self.db.transaction(take).await?;
        Ok(Leader { store: self.clone(), job: job.clone(), worker: lease.worker().to_owned() })
    }
}

impl Leader {
    pub(crate) fn job(&self) -> &JobId {
        &self.job
    }

    pub(crate) fn as_a_scorer(&self) -> Scorer<'_> {
        Scorer::Leader(&self.worker)
    }

    /// What is left of rounds 1 to `last_round`. It fails once another process leads the job.
    pub(crate) async fn remaining(&self, last_round: u32) -> Result<Remaining> {
        let remaining = self.store.remaining(&self.job, last_round).await?;
        match remaining.leader.as_ref() == Some(&self.worker) {
            true => Ok(remaining),
            false => Err(StoreError::TakenOver(self.job.clone())),
        }
    }

    pub(crate) async fn open_rounds(&self, last: u32) -> Result<()> {
        self.write(sql!("UPDATE jobs SET open_round = $2 WHERE id = $1", &self.job, last)).await?;
        self.store.announce().await
    }

    /// Adds `runs` to a job that has `after` runs so far.
    pub(crate) async fn enqueue(&self, after: usize, runs: &[Run]) -> Result<()> {
        self.fenced(|mut tx| async move {
            queue::append_once(&mut tx, &self.job, after, runs).await?;
            tx.commit().await
        })
        .await
    }

    /// Takes the runs that are queued now as all that the job plans.
    pub(crate) async fn close_plan(&self) -> Result<()> {
        let close =
            "UPDATE jobs SET planned = (SELECT count(*) FROM runs WHERE job = $1) WHERE id = $1";
        self.write(sql!(close, &self.job)).await
    }

    /// Also clears the gate's status.
    pub(crate) async fn set_status(&self, status: Status, reason: Option<&str>) -> Result<()> {
        let set = "UPDATE jobs SET status = $2, reason = $3, gate = NULL, revision = revision + 1 WHERE id = $1";
        self.write(sql!(set, &self.job, status.name(), reason)).await?;
        self.store.announce().await
    }

    /// Stops the job if it is running, so that no more of its runs are claimed.
    pub(crate) async fn interrupt(&self) -> Result<()> {
        self.write(stopping(&self.job, Status::Interrupted, None)).await?;
        self.store.announce().await
    }

    pub(crate) async fn set_stopped(&self, stopped: Option<&Stopped>) -> Result<()> {
        let stopped = stopped.map(to_json).transpose()?;
        self.write(sql!(
            "UPDATE jobs SET stopped = $2 WHERE id = $1",
            &self.job,
            stopped.as_deref()
        ))
        .await
    }

    pub(crate) async fn set_budget(&self, budget_usd: Option<f64>) -> Result<()> {
        self.write(sql!("UPDATE jobs SET budget_usd = $2 WHERE id = $1", &self.job, budget_usd))
            .await
    }

    pub(crate) async fn add_time(&self, time: Duration) -> Result<()> {
        let add = "UPDATE jobs SET seconds = seconds + $2 WHERE id = $1";
        self.write(sql!(add, &self.job, time.as_secs_f64())).await
    }

    pub(crate) async fn revise(&self) -> Result<()> {
        self.write(jobs::revision(&self.job)).await
    }

    /// Replaces the job's inputs, and in the same transaction the scores that follow from them.
    pub(crate) async fn set_inputs(&self, inputs: &Job, scores: &[(u32, Score)]) -> Result<()> {
        self.fenced(|mut tx| async move {
            self.store.write_inputs(&mut tx, &self.job, inputs).await?;
            for (number, score) in scores {
                tx.run(scoring(&self.job, *number, score, false, self.as_a_scorer())?).await?;
            }
            tx.run(jobs::revision(&self.job)).await?;
            tx.commit().await
        })
        .await
    }

    /// Gives the runs that ended in errors all their attempts again, except those of the prompts in `except` and those
    /// that wrote to a live server.
    pub(crate) async fn requeue_failed(&self, except: &[usize]) -> Result<()> {
        let requeue = format!(
            "UPDATE runs SET retries = retries + CASE WHEN state = 'failed' THEN 1 ELSE 0 END, state = 'queued', failures = 0, score = NULL
             WHERE job = $1 AND state IN ('failed', 'queued') AND failures > 0 AND NOT wrote AND prompt NOT IN ({})",
            numbers(except.iter().copied())
        );
        self.write(sql!(requeue, &self.job)).await
    }

    /// Lets `resume` try again the failed runs that had written to a live server.
    pub(crate) async fn forgive_writes(&self) -> Result<()> {
        self.write(sql!(
            "UPDATE runs SET wrote = false WHERE job = $1 AND state = 'failed'",
            &self.job
        ))
        .await
    }

    pub(crate) async fn queue_for_judging(
        &self,
        runs: impl IntoIterator<Item = u32>,
    ) -> Result<()> {
        let queue = format!(
            "UPDATE runs SET judge = '' WHERE job = $1 AND judge IS NULL AND number IN ({})",
            numbers(runs)
        );
        self.write(sql!(queue, &self.job)).await
    }

    async fn write(&self, statement: Sql) -> Result<()> {
        let statement = &statement;
        self.fenced(|mut tx| async move {
            tx.run(statement.clone()).await?;
            tx.commit().await
        })
        .await
    }

    pub(super) async fn fenced<T, F>(&self, work: impl Fn(Tx) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let work = &work;
        let if_still_leading = |mut tx: Tx| async move {
            let lock = "SELECT 1 FROM jobs WHERE id = $1 AND leader = $2 FOR NO KEY UPDATE";
            match tx.first::<()>(sql!(lock, &self.job, &*self.worker)).await? {
                Some(()) => work(tx).await,
                None => Err(StoreError::TakenOver(self.job.clone())),
            }
        };
        self.store.db.transaction(if_still_leading).await
    }
}
