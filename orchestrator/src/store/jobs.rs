//! Jobs: their frozen inputs, their status, and which of them are baselines.

use std::time::{Duration, UNIX_EPOCH};

use pickrate_core::ab::Stopped;
use pickrate_core::gate::Baseline;
use pickrate_core::job::{self, Job, JobId, Purpose};
use pickrate_core::plan;
use pickrate_core::results::{JobState, Results, RunRecord, Status};
use pickrate_reports::Report;
use pickrate_reports::html::{JobLine, Transcripts};
use sqlx::Row;
use sqlx::sqlite::{SqliteConnection, SqliteRow};

use super::{Result, Store, StoreError, damaged, from_json, now, pack, queue, to_json, unpack};

pub(crate) struct NewJob<'a> {
    pub id: &'a JobId,
    pub job: &'a Job,
    pub source: &'a str,
    pub budget_usd: Option<f64>,
}

/// All that the store has of a job, short of its transcripts.
pub(crate) struct StoredJob {
    pub job: Job,
    pub source: String,
    pub state: JobState,
    pub runs: Vec<RunRecord>,
}

impl StoredJob {
    pub(crate) fn baseline(&self) -> Baseline {
        Baseline::new(&self.job, &self.state, &self.runs)
    }

    pub(crate) fn report<'a>(
        &'a self,
        results: &'a Results,
        transcripts: Transcripts<'a>,
    ) -> Report<'a> {
        Report { job: &self.job, results, runs: &self.runs, transcripts }
    }
}

impl Store {
    /// The job and all its runs, or nothing.
    pub(crate) async fn create_job(&self, new: NewJob<'_>) -> Result<()> {
        let NewJob { id, job, source, budget_usd } = new;
        let suite = &job.suite;
        let (inputs, runs) = (pack(job)?, plan::rounds(suite, 1..=suite.repeats));
        let mut transaction = self.write().await?;
        sqlx::query(
            "INSERT INTO jobs (id, parent, suite, source, created, planned, status, budget_usd, concurrency)
             VALUES ($1, $2, $3, $4, $5, $6, 'running', $7, $8)",
        )
        .bind(&id.0)
        .bind(if let Purpose::Control(parent) = &job.purpose { Some(&parent.0) } else { None })
        .bind(&suite.name)
        .bind(source)
        .bind(now())
        .bind(runs.len() as i64)
        .bind(budget_usd)
.bind(suite.live.as_ref().and_then(|live| live.concurrency))
        .execute(&mut *transaction)
        .await?;
        let store_inputs =
            sqlx::query("INSERT INTO job_inputs (job, format, inputs) VALUES ($1, $2, $3)");
        store_inputs.bind(&id.0).bind(job.format).bind(inputs).execute(&mut *transaction).await?;
        queue::append(&mut transaction, id, &runs).await?;
        Ok(transaction.commit().await?)
    }

    /// The job whose id starts with `wanted`; or else the latest from `source`, or the latest of all.
    pub(crate) async fn find_job(
        &self,
        wanted: Option<&str>,
        source: Option<&str>,
    ) -> Result<JobId> {
        let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) else {
            let latest = sqlx::query_scalar(
                "SELECT id FROM jobs WHERE parent IS NULL ORDER BY source IS $1 DESC, sequence DESC LIMIT 1",
            );
            let latest = latest.bind(source).fetch_optional(&self.pool).await?;
            return latest.map(JobId).ok_or_else(|| StoreError::Empty(self.path.clone()));
        };
        let found =
            sqlx::query_scalar("SELECT id FROM jobs WHERE substr(id, 1, length($1)) = $1 LIMIT 2");
        let found: Vec<String> = found.bind(wanted).fetch_all(&self.pool).await?;
        match found.as_slice() {
            [id] => Ok(JobId(id.clone())),
            [] => Err(StoreError::NotFound(format!(
                "there is no job `{wanted}` in {}; see `pickrate jobs`",
                self.path.display()
            ))),
            _ => Err(StoreError::NotFound(format!(
                "several jobs start with `{wanted}`; see `pickrate jobs`"
            ))),
        }
    }

    pub(crate) async fn inputs(&self, id: &JobId) -> Result<Job> {
        let row = sqlx::query_as("SELECT format, inputs FROM job_inputs WHERE job = $1")
            .bind(&id.0)
            .fetch_one(&self.pool);
        let (format, inputs): (u32, Vec<u8>) = row.await?;
        unpack(&format!("job {id}"), (format, job::FORMAT), &inputs)
    }

    pub(crate) async fn load(&self, id: &JobId) -> Result<StoredJob> {
        let job = self.inputs(id).await?;
        let row = sqlx::query("SELECT * FROM jobs WHERE id = $1")
            .bind(&id.0)
            .fetch_one(&self.pool)
            .await?;
        let (agents, judge) = self.spend(id).await?;
        let state = JobState {
            id: id.clone(),
            created: created(&row)?,
            status: status(&row, &self.live_jobs().await?)?,
            reason: row.try_get("reason")?,
            seconds: row.try_get("seconds")?,
            agents,
            judge,
            budget_usd: row.try_get("budget_usd")?,
            stopped: row.try_get::<Option<&str>, _>("stopped")?.map(from_json).transpose()?,
            labels: self.labels(id).await?,
        };
        Ok(StoredJob { job, source: row.try_get("source")?, state, runs: self.runs(id).await? })
    }

    pub(crate) async fn results(&self, stored: &StoredJob) -> Result<Results> {
        let control = match self.control_of(&stored.state.id).await? {
            Some(id) => Some(self.load(&id).await?)
                .filter(|control| control.state.status == Status::Complete),
            None => None,
        };
        Ok(Results::new(
            &stored.job,
            &stored.state,
            &stored.runs,
            control.map(|control| control.baseline()).as_ref(),
        ))
    }

    pub(crate) async fn control_of(&self, id: &JobId) -> Result<Option<JobId>> {
        let control = sqlx::query_scalar("SELECT id FROM jobs WHERE parent = $1").bind(&id.0);
        Ok(control.fetch_optional(&self.pool).await?.map(JobId))
    }

    pub(crate) async fn list_jobs(&self) -> Result<Vec<JobLine>> {
        let live = self.live_jobs().await?;
        let rows = sqlx::query(
            "SELECT *,
                (SELECT count(*) FROM runs WHERE job = jobs.id AND state IN ('ended', 'failed') AND number <= planned) AS done,
                (SELECT count(*) FROM runs WHERE job = jobs.id AND state = 'failed' AND number <= planned) AS errors,
                EXISTS (SELECT 1 FROM ledger WHERE job = jobs.id AND cost_usd IS NULL) AS unpriced,
                EXISTS (SELECT 1 FROM baselines WHERE job = jobs.id) AS baseline
             FROM jobs ORDER BY sequence DESC",
        );
        let listing = |row: SqliteRow| {
            Ok(JobLine {
                id: JobId(row.try_get("id")?),
                suite: row.try_get("suite")?,
                created: created(&row)?,
                status: status(&row, &live)?,
                planned: row.try_get("planned")?,
                done: row.try_get("done")?,
                errors: row.try_get("errors")?,
                cost_usd: if row.try_get("unpriced")? { None } else { row.try_get("spent_usd")? },
                baseline: row.try_get("baseline")?,
                control_for: row.try_get::<Option<String>, _>("parent")?.map(JobId),
            })
        };
        rows.fetch_all(&self.pool).await?.into_iter().map(listing).collect()
    }

    /// Differs whenever anything in the job's results may. `None` while it is being worked on.
    pub(crate) async fn stamp(&self, id: &JobId) -> Result<Option<String>> {
        if self.live_jobs().await?.contains(id) {
            return Ok(None);
        }
        let row = sqlx::query_as(
            "SELECT status, seconds, revision, (SELECT count(*) FROM attempts WHERE job = $1) FROM jobs WHERE id = $1",
        );
        let stamp: (String, f64, i64, i64) = row.bind(&id.0).fetch_one(&self.pool).await?;
        Ok(Some(format!("{id} {stamp:?}")))
    }

    /// Up to `limit` of the latest jobs of this job's suite that ran to their end, the oldest first.
    pub(crate) async fn jobs_like(&self, id: &JobId, limit: u32) -> Result<Vec<JobId>> {
        let like = sqlx::query_scalar(
            "SELECT id FROM jobs WHERE (suite, source) = (SELECT suite, source FROM jobs WHERE id = $1)
             AND parent IS NULL AND status IN ('complete', 'incomplete') ORDER BY sequence DESC LIMIT $2",
        );
        Ok(like
            .bind(&id.0)
            .bind(limit)
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .rev()
            .map(JobId)
            .collect())
    }

    pub(crate) async fn set_status(
        &self,
        id: &JobId,
        status: Status,
        reason: Option<&str>,
    ) -> Result<()> {
        let update = sqlx::query("UPDATE jobs SET status = $2, reason = $3 WHERE id = $1");
        update.bind(&id.0).bind(status.name()).bind(reason).execute(&self.pool).await?;
        Ok(())
    }

    /// `false` if it had ended already. Its workers see it within a second.
    pub(crate) async fn cancel(&self, id: &JobId) -> Result<bool> {
        let update = sqlx::query(
            "UPDATE jobs SET status = 'cancelled' WHERE $1 IN (id, parent) AND status = 'running'",
        );
        Ok(update.bind(&id.0).execute(&self.pool).await?.rows_affected() > 0)
    }

    pub(crate) async fn is_cancelled(&self, id: &JobId) -> Result<bool> {
        let cancelled = sqlx::query_scalar("SELECT status = 'cancelled' FROM jobs WHERE id = $1");
        Ok(cancelled.bind(&id.0).fetch_one(&self.pool).await?)
    }

    pub(crate) async fn add_time(&self, id: &JobId, time: Duration) -> Result<()> {
        let update = sqlx::query("UPDATE jobs SET seconds = seconds + $2 WHERE id = $1");
        update.bind(&id.0).bind(time.as_secs_f64()).execute(&self.pool).await?;
        Ok(())
    }

    pub(crate) async fn set_stopped(&self, id: &JobId, stopped: Option<&Stopped>) -> Result<()> {
        let update = sqlx::query("UPDATE jobs SET stopped = $2 WHERE id = $1");
        update.bind(&id.0).bind(stopped.map(to_json).transpose()?).execute(&self.pool).await?;
        Ok(())
    }

    pub(crate) async fn pin_baseline(&self, id: &JobId) -> Result<()> {
        let pin = sqlx::query(
            "INSERT INTO baselines (suite, source, job) SELECT suite, source, id FROM jobs WHERE id = $1
             ON CONFLICT (suite, source) DO UPDATE SET job = excluded.job",
        );
        pin.bind(&id.0).execute(&self.pool).await?;
        Ok(())
    }

    pub(crate) async fn baseline_of(&self, suite: &str, source: &str) -> Result<Option<JobId>> {
        let pinned =
            sqlx::query_scalar("SELECT job FROM baselines WHERE suite = $1 AND source = $2");
        Ok(pinned.bind(suite).bind(source).fetch_optional(&self.pool).await?.map(JobId))
    }
}

fn created(row: &SqliteRow) -> Result<String> {
    Ok(humantime::format_rfc3339_seconds(
        UNIX_EPOCH + Duration::from_millis(row.try_get("created")?),
    )
    .to_string())
}

/// A process that was killed could not say so, and its job is still marked as running.
fn status(row: &SqliteRow, live: &[JobId]) -> Result<Status> {
    let (id, name): (&str, &str) = (row.try_get("id")?, row.try_get("status")?);
    match Status::ALL.into_iter().find(|status| status.name() == name) {
        Some(Status::Running) if live.iter().all(|job| job.0 != id) => Ok(Status::Interrupted),
        status => status.ok_or_else(|| damaged(format!("job {id} has the status `{name}`"))),
    }
}

pub(super) async fn revise(connection: &mut SqliteConnection, id: &JobId) -> Result<()> {
    let update = sqlx::query("UPDATE jobs SET revision = revision + 1 WHERE id = $1");
    update.bind(&id.0).execute(connection).await?;
    Ok(())
}
