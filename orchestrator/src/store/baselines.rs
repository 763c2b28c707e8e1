//! Which jobs are pinned as a suite's baseline.

use pickrate_core::job::JobId;

use super::sql::{Tx, sql};
use super::{Result, Store};

impl Store {
    /// Pins `jobs`, which are of one suite, in place of its earlier baseline.
    pub(crate) async fn pin_baseline(&self, jobs: &[JobId]) -> Result<()> {
        let pin = |mut tx: Tx| async move {
            for id in jobs {
                let unpin = "DELETE FROM baselines WHERE (suite, source) IN (SELECT suite, source FROM jobs WHERE id = $1)";
                tx.run(sql!(unpin, id)).await?;
            }
            for id in jobs {
                let pin = "INSERT INTO baselines (suite, source, job) SELECT suite, source, id FROM jobs WHERE id = $1";
                tx.run(sql!(pin, id)).await?;
            }
            tx.commit().await
        };
        self.db.transaction(pin).await
    }

    /// The pinned jobs of suites that have this name or this source.
    pub(crate) async fn baselines_like(&self, suite: &str, source: &str) -> Result<Vec<JobId>> {
        let like = "SELECT job FROM baselines WHERE suite = $1 OR source = $2";
        self.job_ids(sql!(like, suite, source)).await
    }

    /// The suite's pinned jobs, the latest first.
    pub(crate) async fn baseline_of(&self, suite: &str, source: &str) -> Result<Vec<JobId>> {
        let pinned = "SELECT id FROM jobs WHERE suite = $1 AND source = $2 AND id IN (SELECT job FROM baselines)
                      ORDER BY sequence DESC";
        self.job_ids(sql!(pinned, suite, source)).await
    }

    /// All the jobs of the suite that `id` is of, the latest first.
    pub(crate) async fn jobs_of_its_suite(&self, id: &JobId) -> Result<Vec<JobId>> {
        let alike = "SELECT id FROM jobs WHERE (suite, source) IN (SELECT suite, source FROM jobs WHERE id = $1)
                     ORDER BY sequence DESC";
        self.job_ids(sql!(alike, id)).await
    }
}
