//! Lists of jobs: all of them, and those of a trend.

use pickrate_core::experiment::gate::Pairing;
use pickrate_core::job::{JobId, Kind};
use pickrate_reports::JobLine;

use super::jobs::JobRow;
use super::sql::{Both, row, sql};
use super::{Result, Store};

row! {
    struct Listed {

        kind: Option<String>,
        simulated: Option<bool>,
        done: i64,
        errors: i64,
        unpriced: bool,
        baseline: bool,
    }
}

row! {
    struct Namesake {
        id: String,
        has_ended: bool,
        is_here: bool,
    }
}

impl Store {
    /// The latest first.
    pub(crate) async fn list_jobs(&self) -> Result<Vec<JobLine>> {
        let live = self.live_jobs().await?;
        let rows = self.db.all(sql!(
            "SELECT *,
                (SELECT count(*) FROM runs WHERE job = jobs.id AND state IN ('ended', 'failed') AND number <= planned) AS done,
                (SELECT count(*) FROM runs WHERE job = jobs.id AND state = 'failed' AND number <= planned) AS errors,
                EXISTS (SELECT 1 FROM ledger WHERE job = jobs.id AND cost_usd IS NULL) AS unpriced,
                EXISTS (SELECT 1 FROM baselines WHERE job = jobs.id) AS baseline
             FROM jobs ORDER BY sequence DESC"
        ));
        let mut lines = Vec::new();
        for Both::<JobRow, Listed>(job, listed) in rows.await? {
            let id = JobId(job.id.clone());
            let known = listed.kind.and_then(|kind| kind.parse().ok()).zip(listed.simulated);
            let (kind, simulated) = match known {
                None => self.classify(&id).await,
                known => known,
            }
            .unzip();
            lines.push(JobLine {
                created: job.created(),
                status: job.status(&live)?,
                id,
                name: job.name,
                kind,
                simulated,
                suite: job.suite,
                planned: job.planned as u32,
                done: listed.done as u32,
                errors: listed.errors as u32,
                cost_usd: (!listed.unpriced).then_some(job.spent_usd),
                gate: job.gate,
                baseline: listed.baseline,
                control_for: job.parent.map(JobId),
            });
        }
        Ok(lines)
    }

    /// Reads an earlier release's job to learn its kind and whether it is simulated, and notes both for the next list.
    /// A job that cannot be read is still listed, and so is one in a database that cannot be written.
    async fn classify(&self, id: &JobId) -> Option<(Kind, bool)> {
        let job = self.inputs(id).await.ok()?;
        let kind = job.kind();
        let simulated = job.is_simulated();
        drop(
            self.db
                .run(sql!(
                    "UPDATE jobs SET kind = $2, simulated = $3 WHERE id = $1",
                    id,
                    <&str>::from(kind),
                    simulated
                ))
                .await,
        );
        Some((kind, simulated))
    }

    /// The latest `limit` jobs for the trend of this job's suite, the oldest first, and the number of other jobs of its name.
    /// A suite at another path is taken for this one, before it moved, in the earlier jobs that the gate would pair with it.
    pub(crate) async fn nights(&self, id: &JobId, limit: usize) -> Result<(Vec<JobId>, usize)> {
        let of_the_name = sql!(
            "SELECT id, status IN ('complete', 'incomplete') AS has_ended,
                source = (SELECT source FROM jobs WHERE id = $1) AS is_here
             FROM jobs WHERE suite = (SELECT suite FROM jobs WHERE id = $1) AND parent IS NULL ORDER BY sequence DESC",
            id
        );
        let all = self.db.all::<Namesake>(of_the_name).await?;
        let suite = self.inputs(id).await?.suite;
        let first_here = all.iter().rposition(|job| job.is_here).unwrap_or(0);
        let mut nights = Vec::new();
        for (place, Namesake { id, has_ended, is_here }) in all.iter().enumerate() {
            if nights.len() == limit || !has_ended || (!is_here && place < first_here) {
                continue;
            }
            let id = JobId(id.clone());
            let job = self.inputs(&id).await?;
            if job.is_in_the_trend() && (*is_here || !Pairing::new(&suite, &job.suite).is_empty()) {
                nights.insert(0, id);
            }
        }
        let left_out = all.len() - nights.len();
        Ok((nights, left_out))
    }
}
