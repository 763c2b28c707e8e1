//! The queue of runs. A run is claimed as a numbered attempt, and only its latest attempt may end it.
//!
//! Whatever ends an attempt locks its row first and its run's second, so no two can deadlock.

use async_trait::async_trait;
use pickrate_core::job::plan::Run;
use pickrate_core::job::{JobId, RunId};
use pickrate_core::scoring::score::{Outcome, Score};
use pickrate_core::transcript::{self, Ending, FaultKind, Transcript};
use pickrate_worker::Twins;
use pickrate_worker::live::Journal;

use super::scores::RunRow;
use super::sql::{Tx, numbers, sql};
use super::{Lease, Result, Store, pack, to_json};

/// Attempts that may end in an error before the run is given up.
const ATTEMPTS: u32 = 3;
/// After this many workers have died on a run it is run alone, and after one more it is given up.
const LOSSES_BEFORE_ALONE: i64 = 2;
/// Whether `twin` is a queued twin of the row in `runs`. A run that has failed or lost its worker has none.
const ARE_TWINS: &str = "twin.job = runs.job AND twin.state = 'queued' AND twin.variant < $3
    AND twin.agent = runs.agent AND twin.prompt = runs.prompt AND twin.repeat = runs.repeat
    AND twin.retries + twin.losses + runs.retries + runs.losses = 0";

#[derive(Clone)]
pub(crate) struct Claim {
    pub id: RunId,
    pub run: Run,
    pub attempt: u32,
    /// Present if it was claimed with twins.
    pub twins: Option<Twins>,
}

impl Claim {
    /// The value of the attempt label on this attempt's container.
    pub(crate) fn label(&self) -> String {
        attempt_label(&self.id, self.attempt)
    }
}

pub(super) fn attempt_label(run: &RunId, attempt: u32) -> String {
    format!("{run}.{attempt}")
}

/// What a worker asks of the queue.
pub(crate) struct Wanted<'a> {
    pub job: &'a JobId,
    pub agents: &'a [usize],
    /// How many of the job's variants the worker knows. A tune adds more as it goes.
    pub variants: usize,
    /// Twins are claimed together, so a claim may pass this number by the rest of a set.
    pub most: usize,
    /// The agents whose twins share their replies.
    pub sharing: &'a [usize],
    /// How far apart two twins stand in the queue at most.
    pub span: usize,
    /// The job has a live server, which may limit the runs at once.
    pub is_live: bool,
    /// The worker has no other run.
    pub idle: bool,
    /// The id of the image that a run would get.
    pub image: &'a (dyn Fn(Run) -> String + Sync),
}

pub(crate) enum Claimed {
    Runs(Vec<Claim>),
    /// A run that workers have died on. It is made alone, so that no other run is put at risk.
    Alone(Claim),
    /// The next run must be made alone, and this worker is not idle, so nothing was claimed.
    WhenIdle,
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

pub(super) async fn append(tx: &mut Tx, job: &JobId, after: usize, runs: &[Run]) -> Result<()> {
    // JSON keeps it one short statement, where a list of values would be parsed and planned anew for each batch.
    let rows = match tx {
        Tx::Sqlite(_) => "SELECT key + 1 AS place, value FROM json_each($3)",
        Tx::Postgres(_) => {
            "SELECT place, value FROM jsonb_array_elements($3::jsonb) WITH ORDINALITY AS items (value, place)"
        }
    };
    let insert = format!(
        "INSERT INTO runs (job, number, agent, variant, prompt, repeat)
         SELECT $1, $2 + place, CAST(value ->> 0 AS BIGINT), CAST(value ->> 1 AS BIGINT), CAST(value ->> 2 AS BIGINT), CAST(value ->> 3 AS BIGINT)
         FROM ({rows}) AS planned"
    );
    const BATCH: usize = 10_000;
    for (batch, runs) in runs.chunks(BATCH).enumerate() {
        let rows: Vec<_> =
            runs.iter().map(|run| (run.agent, run.variant, run.prompt, run.repeat)).collect();
        tx.run(sql!(
            insert.clone(),
            job,
            after + batch * BATCH,
            &*serde_json::json!(rows).to_string()
        ))
        .await?;
    }
    Ok(())
}

/// Adds `runs` to a job that has `after` runs so far. If it has more, a transaction whose answer was lost has added
/// them already, and this returns `false`.
pub(super) async fn append_once(
    tx: &mut Tx,
    job: &JobId,
    after: usize,
    runs: &[Run],
) -> Result<bool> {
    let last = sql!("SELECT coalesce(max(number), 0) FROM runs WHERE job = $1", job);
    let is_new = tx.first(last).await? == Some((after as i64,));
    if is_new {
        append(tx, job, after, runs).await?;
    }
    Ok(is_new)
}

impl Store {
    /// Claims the next queued runs of a running job's open rounds. A coordinator that has lost the lead gets none.
    pub(crate) async fn claim(&self, lease: &Lease, wanted: &Wanted<'_>) -> Result<Claimed> {
        let claim = |mut tx| async move {
            let most = room(&mut tx, wanted).await?;
            // A set of twins is taken by its first run, so that two workers cannot split it.
            let next = format!(
                "SELECT * FROM runs WHERE job = $1 AND state = 'queued' AND agent IN ({}) AND variant < $3
                    AND repeat <= (SELECT open_round FROM jobs WHERE id = $1 AND status = 'running' AND $4 IN (leader, ''))
                    AND NOT (agent IN ({}) AND EXISTS (
                        SELECT 1 FROM runs AS twin WHERE {ARE_TWINS} AND twin.number BETWEEN runs.number - $5 AND runs.number - 1))
                 ORDER BY repeat, failures, number LIMIT $2 FOR UPDATE SKIP LOCKED",
numbers(wanted.agents.iter().copied()), numbers(wanted.sharing.iter().copied()));
            let mut rows: Vec<RunRow> = tx
                .all(sql!(
                    next,
                    wanted.job,
                    most,
                    wanted.variants,
                    lease.coordinator().unwrap_or_default(),
                    wanted.span
                ))
                .await?;
            let suspect = rows.iter().position(|row| row.losses >= LOSSES_BEFORE_ALONE);
            rows.truncate(match suspect {
                Some(0) => usize::from(wanted.idle),
                first => first.unwrap_or(most),
            });
            let mut claims = Vec::new();
            for row in rows {
                if claims.len() >= most {
                    break;
                }
                let mut others = twins_of(&mut tx, &row, wanted).await?;
                // A live server's limit counts every run that is claimed.
                others.truncate(if wanted.is_live { most - claims.len() - 1 } else { usize::MAX });
                let twins = (!others.is_empty()).then(Twins::default);
                for row in [row].iter().chain(&others) {
                    claims.push(Claim {
                        twins: twins.clone(),
                        ..open(&mut tx, row, lease, wanted).await?
                    });
                }
            }
            tx.commit().await?;
            Ok(match suspect {
                Some(0) => claims.pop().map_or(Claimed::WhenIdle, Claimed::Alone),
                _ => Claimed::Runs(claims),
            })
        };
        self.db.transaction(claim).await
    }

    /// Writes an attempt's transcript and its run's score together. Only an error is ever retried.
    pub(crate) async fn record(
        &self,
        claim: &Claim,
        transcript: &Transcript,
        score: &Score,
    ) -> Result<Recorded> {
        let RunId { job, number } = &claim.id;
        let packed = &pack(transcript)?;
        let json = &*to_json(score)?;
        let outcome = &*transcript.ending.to_string();
        let failed = matches!(transcript.ending, Ending::Error(_));
        let judge =
            score.outcomes.values().any(|outcome| *outcome == Outcome::Unjudged).then_some("");
        let recorded = self.db.transaction(|mut tx| async move {
            if !close(&mut tx, &claim.id, claim.attempt, outcome, Some(packed)).await? {
                return Ok(Recorded::TooLate);
            }
            if transcript.may_have_failed_by_its_choices() {
                let count = "UPDATE runs SET discarded = discarded + 1 WHERE job = $1 AND number = $2";
                tx.run(sql!(count, job, *number)).await?;
            }
            let retry = sql!(
                "UPDATE runs SET state = 'queued', failures = failures + 1, retries = retries + 1
                 WHERE job = $1 AND number = $2 AND failures + 1 < $3 AND NOT wrote RETURNING 1",
                job, *number, ATTEMPTS
            );
            if failed && tx.first::<()>(retry).await?.is_some() {
                return tx.commit().await.map(|()| Recorded::Requeued);
            }
            tx.run(sql!(
                "UPDATE runs SET state = $3, score = $4, judge = $5, failures = failures + $6 WHERE job = $1 AND number = $2",
                job, *number, if failed { "failed" } else { "ended" }, json, judge, u32::from(failed)
            )).await?;
            tx.commit().await.map(|()| Recorded::Ended)
        }).await;
        self.endings.send_replace(());
        recorded
    }

    /// Notes that a twin which has waited for a slot begins now.
    pub(crate) async fn begin_late(&self, Claim { id, attempt, .. }: &Claim) -> Result<()> {
        let begin =
            "UPDATE attempts SET started = now_ms() WHERE job = $1 AND run = $2 AND number = $3";
        self.db.run(sql!(begin, &id.job, id.number, *attempt)).await
    }

    /// Puts a run back without using up an attempt. Returns `false` if the run had already been taken from this attempt.
    pub(crate) async fn release(&self, run: &RunId, attempt: u32, why: &str) -> Result<bool> {
        let released = self
            .db
            .transaction(|mut tx| async move {
                let released =
                    put_back(&mut tx, run, attempt, &format!("halted: {why}"), false).await?;
                tx.commit().await.map(|()| released)
            })
            .await;
        self.endings.send_replace(());
        released
    }
}

/// How many runs may be claimed. With a live server, that keeps within the limit of this job and of every job with a
/// run under way there. Other claims for that server wait for this transaction.
async fn room(tx: &mut Tx, &Wanted { job, most, is_live, .. }: &Wanted<'_>) -> Result<usize> {
    const SHARING: &str = "live = (SELECT live FROM jobs WHERE id = $1)";
    if !is_live {
        return Ok(most);
    }
    let lock = format!(
        "SELECT 1 FROM jobs WHERE {SHARING} AND status = 'running' ORDER BY sequence FOR NO KEY UPDATE"
    );
    tx.run(sql!(lock, job)).await?;
    let room = format!(
        "WITH running AS (SELECT job FROM attempts JOIN jobs ON id = job WHERE ended IS NULL AND {SHARING})
         SELECT min(live_limit) - (SELECT count(*) FROM running) FROM jobs
         WHERE id = $1 OR id IN (SELECT job FROM running)"
    );
    let room = tx.first::<(Option<i64>,)>(sql!(room, job)).await?.and_then(|(room,)| room);
    Ok(room.map_or(most, |room| most.min(room.max(0) as usize)))
}

async fn twins_of(tx: &mut Tx, first: &RunRow, wanted: &Wanted<'_>) -> Result<Vec<RunRow>> {
    if !wanted.sharing.contains(&first.run().agent) {
        return Ok(Vec::new());
    }
    let twins = format!(
        "SELECT * FROM runs AS twin WHERE job = $1 AND number BETWEEN $2 + 1 AND $2 + $4
            AND EXISTS (SELECT 1 FROM runs WHERE job = $1 AND number = $2 AND {ARE_TWINS})
         ORDER BY number FOR UPDATE SKIP LOCKED"
    );
    tx.all(sql!(twins, wanted.job, first.number, wanted.variants, wanted.span)).await
}

async fn open(tx: &mut Tx, row: &RunRow, lease: &Lease, wanted: &Wanted<'_>) -> Result<Claim> {
    let job = wanted.job;
    let number = row.number as u32;
    let run = row.run();
    let attempt = row.attempt as u32 + 1;
    let take = "UPDATE runs SET state = 'running', attempt = $3 WHERE job = $1 AND number = $2";
    tx.run(sql!(take, job, number, attempt)).await?;
    let begin = "INSERT INTO attempts (job, run, number, worker, image, started)
        VALUES ($1, $2, $3, $4, $5, now_ms())";
    tx.run(sql!(begin, job, number, attempt, lease.worker(), &*(wanted.image)(run))).await?;
    Ok(Claim { id: RunId { job: job.clone(), number }, run, attempt, twins: None })
}

/// Ends an attempt that has no result. Its run goes back to the queue, unless it has written to a live
/// server, or has `lost` its worker too often.
pub(super) async fn put_back(
    tx: &mut Tx,
    run: &RunId,
    attempt: u32,
    why: &str,
    lost: bool,
) -> Result<bool> {
    let job = &run.job;
    let number = run.number;
    if !close(tx, run, attempt, why, None).await? {
        return Ok(false);
    }
    let requeue = sql!(
        "UPDATE runs SET state = 'queued', losses = losses + $3 WHERE job = $1 AND number = $2 RETURNING wrote, losses",
        job,
        number,
        u32::from(lost)
    );
    let cause = match tx.first::<(bool, i64)>(requeue).await? {
        Some((true, _)) => format!("{why}, after a write to the live server"),
        Some((_, losses)) if lost && losses > LOSSES_BEFORE_ALONE => {
            format!("{why} {losses} times, the last with no other run beside it")
        }
        _ => return Ok(true),
    };
    let fault = FaultKind::Worker.because(cause);
    let packed = pack(&Transcript::failed(fault.clone()))?;
    let score = to_json(&Score::failed(fault))?;
    let keep = "UPDATE attempts SET format = $4, transcript = $5
        WHERE job = $1 AND run = $2 AND number = $3";
    tx.run(sql!(keep, job, number, attempt, transcript::FORMAT, &packed[..])).await?;
    let fail = "UPDATE runs SET state = 'failed', score = $3, failures = failures + 1
        WHERE job = $1 AND number = $2";
    tx.run(sql!(fail, job, number, &*score)).await?;
    Ok(true)
}

/// Marks an attempt as ended. Returns `false` if it had been already, which fences out a worker that has lost the run.
async fn close(
    tx: &mut Tx,
    run: &RunId,
    attempt: u32,
    outcome: &str,
    packed: Option<&[u8]>,
) -> Result<bool> {
    let close = sql!(
        "UPDATE attempts SET ended = now_ms(), outcome = $4, format = $5, transcript = $6
         WHERE job = $1 AND run = $2 AND number = $3 AND ended IS NULL RETURNING 1",
        &run.job,
        run.number,
        attempt,
        outcome,
        packed.map(|_| transcript::FORMAT),
        packed
    );
    Ok(tx.first::<()>(close).await?.is_some())
}

/// Marks a claimed run as having written to the live server, so that it is not retried automatically.
pub(crate) struct ClaimJournal {
    pub store: Store,
    pub claim: Claim,
}

#[async_trait]
impl Journal for ClaimJournal {
    async fn writing(&self) -> Result<(), String> {
        let Claim { id, attempt, .. } = &self.claim;
        let mark = sql!(
            "UPDATE runs SET wrote = true WHERE job = $1 AND number = $2 AND attempt = $3 AND state = 'running' RETURNING 1",
            &id.job,
            id.number,
            *attempt
        );
        let marked = self.store.db.first(mark).await.map_err(|error| error.to_string())?;
        marked.ok_or_else(|| "the run was taken from this worker, so its write was not sent".into())
    }
}
