//! What runs left behind: scores and transcripts.

use pickrate_core::job::plan::Run;
use pickrate_core::job::{JobId, RunId};
use pickrate_core::scoring::score::Score;
use pickrate_core::tally::RunRecord;
use pickrate_core::transcript::{self, Transcript};

use super::sql::{Sql, row, sql};
use super::{Result, Store, StoreError, from_json, to_json, unpack};

/// How many runs are read at once, which bounds the memory that their JSON takes.
const BATCH: u32 = 5_000;

row! {
    pub(crate) struct AttemptRecord {
        pub image: String,
        /// How the attempt ended. `None` while it runs.
        pub outcome: Option<String>,
    }
}

row! {
    pub(super) struct RunRow {
        pub number: i64,
        agent: i64,
        variant: i64,
        prompt: i64,
        repeat: i64,
        pub attempt: i64,
        retries: i64,
        discarded: i64,
        pub losses: i64,
        score: Option<String>,
    }
}

impl RunRow {
    pub(super) fn run(&self) -> Run {
        Run {
            agent: self.agent as usize,
            variant: self.variant as usize,
            prompt: self.prompt as usize,
            repeat: self.repeat as u32,
        }
    }
}

impl Store {
    pub(super) async fn records(&self, query: Sql) -> Result<Vec<RunRecord>> {
        let record = |row: RunRow| {
            let score = row.score.as_deref().map(from_json).transpose()?;
            Ok(RunRecord {
                number: row.number as u32,
                run: row.run(),
                score,
                retries: row.retries as u32,
                discarded: row.discarded as u32,
            })
        };
        self.db.all(query).await?.into_iter().map(record).collect()
    }

    /// All of a job's runs, in order of their numbers.
    pub(crate) async fn runs(&self, job: &JobId) -> Result<Vec<RunRecord>> {
        let mut runs = self.runs_after(job, 0, BATCH).await?;
        let mut read = runs.len();
        while read == BATCH as usize {
            let batch = self.runs_after(job, runs.len() as u32, BATCH).await?;
            read = batch.len();
            runs.extend(batch);
        }
        Ok(runs)
    }

    pub(crate) async fn runs_after(
        &self,
        job: &JobId,
        after: u32,
        limit: u32,
    ) -> Result<Vec<RunRecord>> {
        self.records(sql!(
            "SELECT * FROM runs WHERE job = $1 AND number > $2 ORDER BY number LIMIT $3",
            job,
            after,
            limit
        ))
        .await
    }

    pub(crate) async fn run(&self, id: &RunId) -> Result<RunRecord> {
        let missing = || {
            StoreError::NotFound(format!(
                "job {} has no run {}; `pickrate report -o runs.csv` lists them",
                id.job, id.number
            ))
        };
        self.records(sql!("SELECT * FROM runs WHERE job = $1 AND number = $2", &id.job, id.number))
            .await?
            .pop()
            .ok_or_else(missing)
    }

    pub(crate) async fn attempts(&self, id: &RunId) -> Result<Vec<AttemptRecord>> {
        self.db
            .all(sql!(
                "SELECT image, outcome FROM attempts WHERE job = $1 AND run = $2 ORDER BY number",
                &id.job,
                id.number
            ))
            .await
    }

    /// The transcript of a run that has ended.
    pub(crate) async fn transcript(&self, id: &RunId) -> Result<Transcript> {
        let (format, packed): (_, Vec<u8>) = self.db.one(sql!(
            "SELECT format, transcript FROM attempts WHERE job = $1 AND run = $2 AND transcript IS NOT NULL ORDER BY number DESC LIMIT 1",
            &id.job, id.number
        )).await?;
        unpack(&format!("the transcript of run {id}"), format, transcript::FORMAT, &packed)
    }

    /// The seconds that an agent's average ended attempt took, with start-up and removal.
    pub(crate) async fn attempt_seconds(&self, job: &JobId, agent: usize) -> Result<Option<f64>> {
        let (mean,) = self.db.one(sql!(
            "SELECT CAST(avg(ended - started) / 1000 AS DOUBLE PRECISION) FROM attempts JOIN runs ON (runs.job, runs.number) = (attempts.job, run)
             WHERE runs.job = $1 AND agent = $2 AND state = 'ended' AND attempts.number = attempt",
            job, agent
        )).await?;
        Ok(mean)
    }

    /// The indices of the agents that have a run that ended without an error.
    pub(crate) async fn working_agents(&self, job: &JobId) -> Result<Vec<usize>> {
        let agents = self.db.column::<i64>(sql!(
            "SELECT DISTINCT agent FROM runs WHERE job = $1 AND state = 'ended'",
            job
        ));
        Ok(agents.await?.into_iter().map(|agent| agent as usize).collect())
    }

    /// Stores a run's score, unless `scorer` has lost the right to. If `again` is set, the run goes back to wait for the judge.
    pub(crate) async fn set_score(
        &self,
        run: &RunId,
        score: &Score,
        again: bool,
        scorer: Scorer<'_>,
    ) -> Result<()> {
        self.db.run(scoring(&run.job, run.number, score, again, scorer)?).await?;
        self.endings.send_replace(());
        Ok(())
    }
}

/// The process that gives an ended run a new score, by its worker's id.
#[derive(Clone, Copy)]
pub(crate) enum Scorer<'a> {
    /// It has claimed the run for judging.
    Worker(&'a str),
    /// It leads the run's job.
    Leader(&'a str),
}

pub(super) fn scoring(
    job: &JobId,
    number: u32,
    score: &Score,
    awaits_judge: bool,
    scorer: Scorer<'_>,
) -> Result<Sql> {
    let (holder, worker) = match scorer {
        Scorer::Worker(worker) => ("judge", worker),
        Scorer::Leader(worker) => ("(SELECT leader FROM jobs WHERE id = $1)", worker),
    };
    let update = format!(
        "UPDATE runs SET score = $3, judge = $4 WHERE job = $1 AND number = $2 AND state = 'ended' AND {holder} = $5"
    );
    Ok(sql!(update, job, number, &*to_json(score)?, awaits_judge.then_some(""), worker))
}
