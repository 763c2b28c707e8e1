//! The queue of runs that wait for the judge, and the judge's answers.

use pickrate_core::job::JobId;
use pickrate_core::tally::RunRecord;

use super::sql::sql;
use super::{Lease, Result, Store};

impl Store {
    /// Claims up to `most` of the runs that wait for the judge, in the job's first `variants`.
    /// Storing a run's new score releases its claim.
    pub(crate) async fn claim_for_judging(
        &self,
        job: &JobId,
        variants: usize,
        lease: &Lease,
        most: usize,
    ) -> Result<Vec<RunRecord>> {
        self.records(sql!(
            "WITH next AS MATERIALIZED (SELECT number FROM runs WHERE job = $1 AND judge = '' AND variant < $4 ORDER BY number LIMIT $3 FOR UPDATE SKIP LOCKED)
             UPDATE runs SET judge = $2 WHERE job = $1 AND number IN (SELECT number FROM next) RETURNING *",
            job, lease.worker(), most, variants
        )).await
    }

    /// Puts back all that `lease` holds for judging.
    pub(crate) async fn release_judging(&self, job: &JobId, lease: &Lease) -> Result<()> {
        self.db
            .run(sql!(
                "UPDATE runs SET judge = '' WHERE job = $1 AND judge = $2",
                job,
                lease.worker()
            ))
            .await
    }

    pub(crate) async fn judgement(&self, key: &str) -> Result<Option<f64>> {
        Ok(self
            .db
            .column(sql!("SELECT probability FROM judgements WHERE key = $1", key))
            .await?
            .pop())
    }

    pub(crate) async fn keep_judgement(&self, key: &str, probability: f64) -> Result<()> {
        self.db
            .run(sql!(
                "INSERT INTO judgements (key, probability) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                key,
                probability
            ))
            .await
    }
}
