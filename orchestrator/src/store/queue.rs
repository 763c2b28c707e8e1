//! The queue of runs. A run is claimed as a numbered attempt, and only its latest attempt may end it.

use async_trait::async_trait;
use pickrate_core::job::{JobId, RunId};
use pickrate_core::plan::Run;
use pickrate_core::score::Score;
use pickrate_core::transcript::{self, Ending, FaultKind, Transcript};
use pickrate_worker::live::Journal;
use sqlx::{Row, SqliteConnection, sqlite::SqliteRow};

use super::{Lease, Result, Store, StoreError, now, pack, to_json};

/// Attempts that may end in an error before the run is given up.
const ATTEMPTS: u32 = 3;

#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub id: RunId,
    pub run: Run,
    pub attempt: u32,
    /// Its worker has died twice while running it, so no other run is put at risk beside it.
    pub alone: bool,
}

impl Claim {
    /// What its container's attempt label holds.
    pub(crate) fn label(&self) -> String {
        attempt_label(&self.id, self.attempt)
    }
}

pub(super) fn attempt_label(run: &RunId, attempt: u32) -> String {
    format!("{run}.{attempt}")
}

/// What became of a run when an attempt's result was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recorded {
    Ended,
    /// It failed, and has attempts left.
    Requeued,
    /// Its lease had run out, and the run is no longer this attempt's.
    TooLate,
}

pub(super) async fn append(
    connection: &mut SqliteConnection,
    job: &JobId,
    runs: &[Run],
) -> Result<()> {
    for runs in runs.chunks(10_000) {
        let rows: Vec<_> =
            runs.iter().map(|run| (run.agent, run.variant, run.prompt, run.repeat)).collect();
        let last = sqlx::query_scalar("SELECT coalesce(max(number), 0) FROM runs WHERE job = $1");
        let last: u32 = last.bind(&job.0).fetch_one(&mut *connection).await?;
        let insert = sqlx::query(
            "INSERT INTO runs (job, number, agent, variant, prompt, repeat)
             SELECT $1, $2 + key + 1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each($3)",
        );
        insert.bind(&job.0).bind(last).bind(to_json(&rows)?).execute(&mut *connection).await?;
    }
    Ok(())
}

pub(super) fn run_of(row: &SqliteRow) -> Result<Run> {
    let place = |column| row.try_get::<u32, _>(column).map(|place| place as usize);
    Ok(Run {
        agent: place("agent")?,
        variant: place("variant")?,
        prompt: place("prompt")?,
        repeat: row.try_get("repeat")?,
    })
}

impl Store {
    /// Adds `runs` to a job that has `after` of them. If it has more, another process has added them already.
    pub(crate) async fn enqueue(&self, job: &JobId, after: usize, runs: &[Run]) -> Result<()> {
        let mut transaction = self.write().await?;
        let last = sqlx::query_scalar("SELECT max(number) FROM runs WHERE job = $1").bind(&job.0);
        let last: u32 = last.fetch_one(&mut *transaction).await?;
        if last as usize == after {
            append(&mut transaction, job, runs).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The next run of rounds 1 to `last_round`. `image` gives the id of a run's, and `idle` is whether the worker has no other run.
    pub(crate) async fn claim<'a>(
        &self,
        job: &JobId,
        last_round: u32,
        lease: &Lease,
        image: impl Fn(Run) -> &'a str,
        idle: bool,
    ) -> Result<Option<Claim>> {
        let mut transaction = self.write().await?;
        let next = sqlx::query(
            "SELECT * FROM runs INDEXED BY runs_by_state WHERE job = $1 AND state = 'queued' 
             ORDER BY repeat, failures, number LIMIT 1",
        );
        let Some(row) = next.bind(&job.0).fetch_optional(&mut *transaction).await? else {
            return Ok(None);
        };
        let (run, number, attempt) =
            (run_of(&row)?, row.try_get("number")?, row.try_get::<u32, _>("attempt")? + 1);
        let alone = row.try_get::<u32, _>("losses")? >= 2;
        let is_full = sqlx::query_scalar(
            "SELECT coalesce(concurrency <= (SELECT count(*) FROM runs WHERE job = $1 AND state = 'running'), false) FROM jobs WHERE id = $1",
        );
        if is_full.bind(&job.0).fetch_one(&mut *transaction).await?
            || run.repeat > last_round
            || (alone && !idle)
        {
            return Ok(None);
        }
        let take = sqlx::query(
            "UPDATE runs SET state = 'running', attempt = $3 WHERE job = $1 AND number = $2",
        );
        take.bind(&job.0).bind(number).bind(attempt).execute(&mut *transaction).await?;
        sqlx::query("INSERT INTO attempts (job, run, number, worker, image, started) VALUES ($1, $2, $3, $4, $5, $6)")
            .bind(&job.0)
            .bind(number)
            .bind(attempt)
            .bind(lease.worker())
            .bind(image(run))
            .bind(now())
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(Some(Claim { id: RunId { job: job.clone(), number }, run, attempt, alone }))
    }

    /// Writes an attempt's transcript and its run's score together. Only an error is ever retried.
    pub(crate) async fn record(
        &self,
        claim: &Claim,
        transcript: &Transcript,
        score: &Score,
    ) -> Result<Recorded> {
        let (packed, score) = (pack(transcript)?, to_json(score)?);
        let mut transaction = self.write().await?;
        if !close(
            &mut transaction,
            (&claim.id, claim.attempt),
            &transcript.ending.to_string(),
            Some((transcript.format, packed)),
        )
        .await?
        {
            return Ok(Recorded::TooLate);
        }
        let state: String = sqlx::query_scalar(
            "UPDATE runs SET
                state = CASE WHEN NOT $3 THEN 'ended' WHEN failures + 1 < $4 AND NOT wrote THEN 'queued' ELSE 'failed' END,
                score = CASE WHEN $3 AND failures + 1 < $4 AND NOT wrote THEN NULL ELSE $5 END,
                retries = retries + ($3 AND failures + 1 < $4 AND NOT wrote),
                failures = failures + $3
             WHERE job = $1 AND number = $2 RETURNING state",
        )
        .bind(&claim.id.job.0)
        .bind(claim.id.number)
        .bind(matches!(transcript.ending, Ending::Error(_)))
        .bind(ATTEMPTS)
        .bind(score)
        .fetch_one(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(if state == "queued" { Recorded::Requeued } else { Recorded::Ended })
    }

    /// Puts a run back without using up an attempt.
    pub(crate) async fn release(&self, claim: &Claim, why: &str) -> Result<()> {
        let mut transaction = self.write().await?;
        put_back(&mut transaction, &claim.id, claim.attempt, &format!("halted: {why}")).await?;
        Ok(transaction.commit().await?)
    }

    /// Gives every run that has not been scored all its attempts again, unless its prompt is one of `except`.
    pub(crate) async fn requeue_failed(&self, job: &JobId, except: &[usize]) -> Result<()> {
        let requeue = sqlx::query(
            "UPDATE runs SET retries = retries + (state = 'failed'), state = 'queued', failures = 0, score = NULL
             WHERE job = $1 AND state IN ('failed', 'queued') AND failures > 0 AND NOT wrote
                AND prompt NOT IN (SELECT value FROM json_each($2))",
        );
        requeue.bind(&job.0).bind(to_json(&except)?).execute(&self.pool).await?;
        Ok(())
    }

    /// Lets `resume` try again the failed runs that had written to a live server.
    pub(crate) async fn forgive_writes(&self, job: &JobId) -> Result<()> {
        let forgive =
            sqlx::query("UPDATE runs SET wrote = false WHERE job = $1 AND state = 'failed'");
        forgive.bind(&job.0).execute(&self.pool).await?;
        Ok(())
    }

    /// Whether any run of rounds 1 to `last_round` has yet to end.
    pub(crate) async fn has_unfinished(&self, job: &JobId, last_round: u32) -> Result<bool> {
        let any = sqlx::query_scalar(
            "SELECT EXISTS (SELECT 1 FROM runs WHERE job = $1 AND state IN ('queued', 'running') AND repeat <= $2)",
        );
        Ok(any.bind(&job.0).bind(last_round).fetch_one(&self.pool).await?)
    }
}

/// Ends an attempt that has no result. Its run goes back to the queue, unless it has written to a live server.
pub(super) async fn put_back(
    connection: &mut SqliteConnection,
    run: &RunId,
    attempt: u32,
    why: &str,
) -> Result<()> {
    let wrote = sqlx::query_scalar("SELECT wrote FROM runs WHERE job = $1 AND number = $2");
    let wrote: bool = wrote.bind(&run.job.0).bind(run.number).fetch_one(&mut *connection).await?;
    let fault = wrote
        .then(|| FaultKind::Worker.because(format!("{why}, after a write to the live server")));
    let transcript = fault
        .clone()
        .map(|fault| Ok::<_, StoreError>((transcript::FORMAT, pack(&Transcript::failed(fault))?)))
        .transpose()?;
    if close(connection, (run, attempt), why, transcript).await? {
        sqlx::query("UPDATE runs SET state = $3, score = $4, failures = failures + wrote WHERE job = $1 AND number = $2")
            .bind(&run.job.0).bind(run.number)
            .bind(if wrote { "failed" } else { "queued" })
            .bind(fault.map(|fault| to_json(&Score::failed(fault))).transpose()?)
            .execute(connection).await?;
    }
    Ok(())
}

/// Marks a claim's run as one that must not be tried again by itself.
pub(crate) struct ClaimJournal {
    pub store: Store,
    pub claim: Claim,
}

#[async_trait]
impl Journal for ClaimJournal {
    async fn writing(&self) -> Result<(), String> {
        let Claim { id, attempt, .. } = &self.claim;
        let mark = sqlx::query(
            "UPDATE runs SET wrote = true WHERE job = $1 AND number = $2 AND attempt = $3 AND state = 'running'",
        );
        let marked =
            mark.bind(&id.job.0).bind(id.number).bind(attempt).execute(&self.store.pool).await;
        match marked.map_err(|error| StoreError::from(error).to_string())?.rows_affected() {
            1 => Ok(()),
            _ => Err("the run was taken from this worker, so its write was not sent".into()),
        }
    }
}

/// The fence: an attempt that was taken from its worker has been closed already.
async fn close(
    connection: &mut SqliteConnection,
    (run, attempt): (&RunId, u32),
    outcome: &str,
    transcript: Option<(u32, Vec<u8>)>,
) -> Result<bool> {
    let (format, packed) = transcript.unzip();
    let closed = sqlx::query(
        "UPDATE attempts SET ended = $4, outcome = $5, format = $6, transcript = $7
         WHERE job = $1 AND run = $2 AND number = $3 AND ended IS NULL",
    )
    .bind(&run.job.0)
    .bind(run.number)
    .bind(attempt)
    .bind(now())
    .bind(outcome)
    .bind(format)
    .bind(packed)
    .execute(connection)
    .await?;
    Ok(closed.rows_affected() == 1)
}
