//! How many finals a tune's sealed prompts have judged. The count outlives the jobs.

use pickrate_core::experiment::tune::sealed_digests;
use pickrate_core::job::plan::Run;
use pickrate_core::job::{Job, JobId, Purpose};
use pickrate_core::suite::Suite;

use super::sql::{Sql, Tx, sql, texts};
use super::{Leader, Result, Store, queue};

/// The last format of job whose finals were not recorded.
const UNRECORDED: u32 = 2;

fn counting(suite: &Suite, except: &str) -> Sql {
    sql!(
        "SELECT count(DISTINCT job) FROM finals
         WHERE job <> $2 AND prompt IN (SELECT value FROM jsonb_array_elements_text($1::jsonb))",
        &*texts(sealed_digests(suite)),
        except
    )
}

fn recording(job: &JobId, suite: &Suite) -> Sql {
    sql!(
        "INSERT INTO finals (prompt, job) SELECT value, $2 FROM jsonb_array_elements_text($1::jsonb) WHERE true
         ON CONFLICT DO NOTHING",
        &*texts(sealed_digests(suite)),
        job
    )
}

impl Store {
    /// How many finals have begun on any of the suite's sealed prompts.
    pub(crate) async fn finals_on(&self, suite: &Suite) -> Result<u32> {
        self.record_old_finals().await?;
        let (finals,): (i64,) = self.db.one(counting(suite, "")).await?;
        Ok(finals as u32)
    }

    /// Records the finals of tunes that an earlier release made, which only their inputs and runs tell of.
    pub(super) async fn record_old_finals(&self) -> Result<()> {
        let unrecorded = sql!(
            "SELECT id FROM jobs JOIN job_inputs ON job = id
             WHERE kind = 'tune' AND format <= $1 AND id NOT IN (SELECT job FROM finals)",
            UNRECORDED
        );
        for id in self.job_ids(unrecorded).await? {
            let job = self.inputs(&id).await?;
            let runs = self.runs(&id).await?;
            if job.tune().and_then(|tune| tune.finalist(&job.suite, &runs)).is_some() {
                self.db.run(recording(&id, &job.suite)).await?;
            }
        }
        Ok(())
    }
}

impl Leader {
    /// Queues the final of a tune that has `after` runs so far, and gives it its number. Tunes take their numbers one
    /// at a time, so two that run side by side count each other.
    pub(crate) async fn begin_the_final(
        &self,
        job: &Job,
        after: usize,
        runs: &[Run],
    ) -> Result<()> {
        self.store.record_old_finals().await?;
        let begin = |mut tx: Tx| async move {
            tx.lock_the_store().await?;
            if queue::append_once(&mut tx, &self.job, after, runs).await? {
                let earlier = tx.first::<(i64,)>(counting(&job.suite, &self.job.0)).await?;
                let mut numbered = job.clone();
                if let Purpose::Tune(tune) = &mut numbered.purpose {
                    tune.earlier_finals = earlier.map_or(0, |(finals,)| finals as u32);
                }
                self.store.write_inputs(&mut tx, &self.job, &numbered).await?;
                tx.run(recording(&self.job, &job.suite)).await?;
            }
            tx.commit().await
        };
        self.fenced(begin).await
    }
}
