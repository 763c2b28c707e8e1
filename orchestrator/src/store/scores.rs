//! What runs left behind: scores, transcripts and the judge's answers.

use futures_util::TryStreamExt;
use pickrate_core::job::{Job, JobId, RunId};
use pickrate_core::results::RunRecord;
use pickrate_core::score::Score;
use pickrate_core::transcript::{self, Transcript};
use sqlx::Row;
use sqlx::sqlite::SqliteRow;

use super::queue::run_of;
use super::{Result, Store, StoreError, from_json, pack, to_json, unpack};

#[derive(sqlx::FromRow)]
pub(crate) struct AttemptRecord {
    pub image: String,
    /// `None` while it runs.
    pub outcome: Option<String>,
}

fn record(row: &SqliteRow) -> Result<RunRecord> {
    let score = row.try_get::<Option<&str>, _>("score")?.map(from_json).transpose()?;
    Ok(RunRecord {
        number: row.try_get("number")?,
        run: run_of(row)?,
        score,
        retries: row.try_get("retries")?,
    })
}

impl Store {
    /// In the order of the queue.
    pub(crate) async fn runs(&self, job: &JobId) -> Result<Vec<RunRecord>> {
        self.runs_after(job, 0, u32::MAX).await
    }

    pub(crate) async fn runs_after(
        &self,
        job: &JobId,
        after: u32,
        limit: u32,
    ) -> Result<Vec<RunRecord>> {
        let rows = sqlx::query(
            "SELECT * FROM runs WHERE job = $1 AND number > $2 ORDER BY number LIMIT $3",
        );
        let rows = rows.bind(&job.0).bind(after).bind(limit).fetch(&self.pool);
        rows.err_into().and_then(async |row| record(&row)).try_collect().await
    }

    pub(crate) async fn run(&self, id: &RunId) -> Result<RunRecord> {
        let row = sqlx::query("SELECT * FROM runs WHERE job = $1 AND number = $2")
            .bind(&id.job.0)
            .bind(id.number);
        let missing = || {
            StoreError::NotFound(format!(
                "job {} has no run {}; `pickrate report -o runs.csv` lists them",
                id.job, id.number
            ))
        };
        record(&row.fetch_optional(&self.pool).await?.ok_or_else(missing)?)
    }

    pub(crate) async fn attempts(&self, id: &RunId) -> Result<Vec<AttemptRecord>> {
        let rows = sqlx::query_as(
            "SELECT image, outcome FROM attempts WHERE job = $1 AND run = $2 ORDER BY number",
        );
        Ok(rows.bind(&id.job.0).bind(id.number).fetch_all(&self.pool).await?)
    }

    /// The transcript of a run that has ended.
    pub(crate) async fn transcript(&self, id: &RunId) -> Result<Transcript> {
        let row = sqlx::query_as(
            "SELECT format, transcript FROM attempts WHERE job = $1 AND run = $2 AND transcript IS NOT NULL ORDER BY number DESC LIMIT 1",
        );
        let (format, packed): (u32, Vec<u8>) =
            row.bind(&id.job.0).bind(id.number).fetch_one(&self.pool).await?;
        unpack(&format!("the transcript of run {id}"), (format, transcript::FORMAT), &packed)
    }

    /// By agent: the seconds that its average ended attempt took, with start-up and removal.
    pub(crate) async fn attempt_seconds(&self, job: &JobId, agent: usize) -> Result<Option<f64>> {
        let mean = sqlx::query_scalar(
            "SELECT avg(ended - started) / 1000 FROM attempts JOIN runs ON (runs.job, runs.number) = (attempts.job, run)
             WHERE runs.job = $1 AND agent = $2 AND state = 'ended' AND attempts.number = attempt",
        );
        Ok(mean.bind(&job.0).bind(agent as u32).fetch_one(&self.pool).await?)
    }

    /// With `inputs`, the job's metrics change in the same transaction as the scores that follow from them.
    pub(crate) async fn set_scores(
        &self,
        job: &JobId,
        inputs: Option<&Job>,
        scores: &[(u32, Score)],
    ) -> Result<()> {
        let mut transaction = self.write().await?;
        if let Some(inputs) = inputs {
            let update =
                sqlx::query("UPDATE job_inputs SET format = $2, inputs = $3 WHERE job = $1");
            update
                .bind(&job.0)
                .bind(inputs.format)
                .bind(pack(inputs)?)
                .execute(&mut *transaction)
                .await?;
        }
        for (number, score) in scores {
            let update = sqlx::query(
                "UPDATE runs SET score = $3 WHERE job = $1 AND number = $2 AND state = 'ended'",
            );
            update
                .bind(&job.0)
                .bind(number)
                .bind(to_json(score)?)
                .execute(&mut *transaction)
                .await?;
        }
        super::jobs::revise(&mut transaction, job).await?;
        Ok(transaction.commit().await?)
    }

    pub(crate) async fn judgement(&self, key: &str) -> Result<Option<f64>> {
        let cached =
            sqlx::query_scalar("SELECT probability FROM judgements WHERE key = $1").bind(key);
        Ok(cached.fetch_optional(&self.pool).await?)
    }

    pub(crate) async fn keep_judgement(&self, key: &str, probability: f64) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO judgements (key, probability) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        );
        insert.bind(key).bind(probability).execute(&self.pool).await?;
        Ok(())
    }
}
