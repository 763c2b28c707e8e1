//! Naming jobs, and deleting them.

use std::time::Duration;

use pickrate_core::job::JobId;

use super::sql::{Tx, sql};
use super::{Result, Store, files};

/// Why a job may not be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Protection {
    #[strum(to_string = "is a baseline")]
    Baseline,
    #[strum(to_string = "is running")]
    Running,
}

/// A job and its rerun of the baseline, if it made one. They are kept and deleted together.
const FAMILY: &str = "(SELECT id FROM jobs WHERE id = $1 OR parent = $1)";

impl Store {
    pub(crate) async fn name_job(&self, id: &JobId, name: Option<&str>) -> Result<()> {
        self.db
            .run(sql!("UPDATE jobs SET name = $2, revision = revision + 1 WHERE id = $1", id, name))
            .await
    }

    /// The oldest first.
    pub(crate) async fn jobs_older_than(&self, age: Duration) -> Result<Vec<JobId>> {
        let age = age.min(Duration::from_secs(u32::MAX.into()));
        self.job_ids(sql!("SELECT id FROM jobs WHERE parent IS NULL AND created < now_ms() - $1 ORDER BY sequence", age)).await
    }

    pub(crate) async fn protection(&self, id: &JobId) -> Result<Option<Protection>> {
        let gone = &self.gone_workers().await?.join(" ");
        self.db.transaction(|mut tx| async move { protection(&mut tx, id, gone).await }).await
    }

    /// Deletes the job with all that belongs to it, or else returns why not.
    pub(crate) async fn delete_job(&self, id: &JobId) -> Result<Option<Protection>> {
        self.record_old_finals().await?;
        let gone = &self.gone_workers().await?.join(" ");
        let delete = |mut tx: Tx| async move {
            if let Some(protection) = protection(&mut tx, id, gone).await? {
                return Ok(Some(protection));
            }
            // The job whose baseline this one ran again no longer has that evidence.
            tx.run(sql!("UPDATE jobs SET revision = revision + 1 WHERE id = (SELECT parent FROM jobs WHERE id = $1)", id)).await?;
            for table in ["labels", "attempts", "runs", "ledger", "job_inputs", "job_files"] {
                tx.run(sql!(format!("DELETE FROM {table} WHERE job IN {FAMILY}"), id)).await?;
            }
            tx.run(sql!("DELETE FROM jobs WHERE id = $1 OR parent = $1", id)).await?;
            files::delete_unused(&mut tx).await?;
            tx.commit().await.map(|()| None)
        };
        self.db.transaction(delete).await
    }
}

/// It locks the job's row, so that the answer holds until the transaction ends. `gone` has the ids of dead workers.
async fn protection(tx: &mut Tx, id: &JobId, gone: &str) -> Result<Option<Protection>> {
    tx.run(sql!("SELECT id FROM jobs WHERE id = $1 FOR NO KEY UPDATE", id)).await?;
    let query = format!(
        "SELECT EXISTS (SELECT 1 FROM baselines WHERE job IN {FAMILY}),
            EXISTS (SELECT 1 FROM workers WHERE $2 NOT LIKE '%' || id || '%' AND (job IN {FAMILY}
                OR job = (SELECT parent FROM jobs WHERE id = $1)
                OR id IN (SELECT worker FROM attempts WHERE job IN {FAMILY} AND ended IS NULL)))"
    );
    Ok(match tx.first(sql!(query, id, gone)).await? {
        Some((true, _)) => Some(Protection::Baseline),
        Some((_, true)) => Some(Protection::Running),
        _ => None,
    })
}
