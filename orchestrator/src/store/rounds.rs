//! What a coordinator and the workers tell each other: which rounds are open, how far they are, and when to stop.

use std::collections::BTreeSet;

use pickrate_core::job::JobId;
use pickrate_core::tally::{RunRecord, Status};

use super::jobs::status_named;
use super::sql::{Sql, numbers, sql};
use super::{Result, Store};

/// A job whose runs may be claimed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OpenJob {
    pub id: JobId,
    pub revision: i64,
}

/// What is left of some rounds, all as of one moment.
#[derive(Debug, PartialEq)]
pub(crate) struct Remaining {
    pub status: Status,
    pub reason: Option<String>,
    pub(super) leader: Option<String>,
    pub queued: bool,
    pub awaits_judge: bool,
    /// Some worker is making or judging a run.
    pub in_hand: bool,
}

impl Remaining {
    pub(crate) fn is_done(&self) -> bool {
        !(self.queued || self.awaits_judge || self.in_hand)
    }
}

/// The numbers of the scored runs that a coordinator has seen: all up to `last`, except those in `gaps`.
#[derive(Debug, Default)]
pub(crate) struct Seen {
    last: u32,
    gaps: BTreeSet<u32>,
}

impl Seen {
    pub(crate) fn add(&mut self, number: u32) {
        self.gaps.extend(self.last + 1..number);
        self.gaps.remove(&number);
        self.last = self.last.max(number);
    }
}

pub(super) fn stopping(job: &JobId, status: Status, reason: Option<&str>) -> Sql {
    let stop = "UPDATE jobs SET status = $2, reason = $3 WHERE id = $1 AND status = 'running'";
    sql!(stop, job, status.name(), reason)
}

impl Store {
    /// The jobs that are marked as running, the oldest first.
    pub(crate) async fn open_jobs(&self) -> Result<Vec<OpenJob>> {
        let rows = self
            .db
            .all(sql!("SELECT id, revision FROM jobs WHERE status = 'running' ORDER BY sequence"))
            .await?;
        Ok(rows.into_iter().map(|(id, revision)| OpenJob { id: JobId(id), revision }).collect())
    }

    pub(crate) async fn remaining(&self, job: &JobId, last_round: u32) -> Result<Remaining> {
        let (status, reason, leader, queued, awaits_judge, in_hand): (String, _, _, _, _, _) = self.db.one(sql!(
            "SELECT status, reason, leader,
                EXISTS (SELECT 1 FROM runs WHERE job = $1 AND state = 'queued' AND repeat <= $2),
                EXISTS (SELECT 1 FROM runs WHERE job = $1 AND judge = ''),
                EXISTS (SELECT 1 FROM runs WHERE job = $1 AND judge > '') OR EXISTS (SELECT 1 FROM attempts WHERE job = $1 AND ended IS NULL)
             FROM jobs WHERE id = $1",
            job, last_round
        )).await?;
        Ok(Remaining {
            status: status_named(&status)?,
            reason,
            leader,
            queued,
            awaits_judge,
            in_hand,
        })
    }

    /// The runs that have their final score and were not yet `seen`.
    pub(crate) async fn newly_scored(
        &self,
        job: &JobId,
        seen: &mut Seen,
    ) -> Result<Vec<RunRecord>> {
        let scored =
            "SELECT * FROM runs WHERE job = $1 AND state IN ('ended', 'failed') AND judge IS NULL";
        let gaps = numbers(seen.gaps.iter().copied());
        let runs = self
            .records(sql!(
                format!("{scored} AND number > $2 UNION ALL {scored} AND number IN ({gaps})"),
                job,
                seen.last
            ))
            .await?;
        runs.iter().for_each(|record| seen.add(record.number));
        Ok(runs)
    }

    /// Stops a running job, so that no more of its runs are claimed. A job that has already stopped
    /// keeps its first cause.
    pub(crate) async fn stop(
        &self,
        job: &JobId,
        status: Status,
        reason: Option<&str>,
    ) -> Result<()> {
        self.db.run(stopping(job, status, reason)).await?;
        self.announce().await
    }

    /// Cancels a job. Workers abort its runs within a second. Returns `false` if it had stopped already.
    pub(crate) async fn cancel(&self, job: &JobId) -> Result<bool> {
        let cancel = sql!(
            "UPDATE jobs SET status = 'cancelled' WHERE $1 IN (id, parent)
             AND (status = 'running' OR EXISTS (SELECT 1 FROM attempts WHERE job = jobs.id AND ended IS NULL)) RETURNING id",
            job
        );
        let cancelled = !self.db.column::<String>(cancel).await?.is_empty();
        self.announce().await.map(|()| cancelled)
    }
}
