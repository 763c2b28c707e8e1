//! Jobs: their frozen inputs and their state.

use std::collections::HashSet;
use std::time::{Duration, UNIX_EPOCH};

use pickrate_core::folder::Folder;
use pickrate_core::job::{self, Baseline, FirstRequest, Job, JobId, Purpose, plan};
use pickrate_core::results::Results;
use pickrate_core::stats::GateStatus;
use pickrate_core::suite::Variant;
use pickrate_core::tally::{JobState, RunRecord, Status};
use pickrate_reports::Report;
use pickrate_reports::html::Transcripts;

use super::sql::{Db, Sql, Tx, row, sql};
use super::{Leader, Lease, Result, Store, StoreError, damaged, from_json, pack, queue, unpack};

/// For a job with this many runs, PostgreSQL's planner is told at once that the queue has grown.
const LARGE: usize = 5_000;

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
        Report {
            job: &self.job,
            results,
            runs: &self.runs,
            labels: &self.state.labels,
            transcripts,
        }
    }
}

row! {
    pub(super) struct JobRow {
        pub id: String,
        pub parent: Option<String>,
        pub name: Option<String>,
        pub suite: String,
        pub source: String,
        pub created: i64,
        pub planned: i64,
        pub status: String,
        pub reason: Option<String>,
        pub seconds: f64,
        pub budget_usd: Option<f64>,
        pub spent_usd: f64,
        pub stopped: Option<String>,
        pub gate: Option<String>,
    }
}

impl JobRow {
    pub(super) fn created(&self) -> String {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(self.created as u64))
            .to_string()
    }

    /// The job's status. A job marked as running with no live process was killed, and is given as interrupted.
    pub(super) fn status(&self, live: &HashSet<JobId>) -> Result<Status> {
        Ok(match status_named(&self.status)? {
            Status::Running if !live.contains(&JobId(self.id.clone())) => Status::Interrupted,
            status => status,
        })
    }
}

pub(super) fn status_named(name: &str) -> Result<Status> {
    Status::ALL
        .into_iter()
        .find(|status| status.name() == name)
        .ok_or_else(|| damaged(format!("a job has the status `{name}`")))
}

/// A statement that raises the job's revision, which makes workers and viewers drop what they hold of the job.
pub(super) fn revision(job: &JobId) -> Sql {
    sql!("UPDATE jobs SET revision = revision + 1 WHERE id = $1", job)
}

impl Store {
    /// Stores the job and queues its runs, in one transaction. None of its rounds is open yet.
    pub(crate) async fn create_job(&self, new: NewJob<'_>, lease: &Lease) -> Result<Leader> {
        let NewJob { id, job, source, budget_usd } = new;
        let suite = &job.suite;
        // A tune, and a job that may stop early, queue their runs a stage at a time.
        let runs = &match &job.purpose {
            Purpose::Tune(_) => Vec::new(),
            Purpose::Ab(Some(_)) => plan::rounds(suite, 1..=1),
            Purpose::Gate(gate) => plan::rounds(suite, 1..=gate.first_rounds(suite)),
            _ => plan::rounds(suite, 1..=suite.repeats),
        };
        let planned = job.tune().map_or(suite.planned_runs(), |tune| tune.outlook(suite).runs());
        let parent = if let Purpose::Control(parent) = &job.purpose { Some(parent) } else { None };
        let live = suite.live.as_ref().map(|live| live.address.digest());
        let (live, limit) =
            (live.as_deref(), suite.live.as_ref().and_then(|live| live.concurrency));
        let create = move |mut tx: Tx| async move {
            // A leader that was replaced while it prepared a baseline's rerun must not pay for a second one.
            if let Some(parent) = parent {
                tx.run(sql!("SELECT 1 FROM jobs WHERE id = $1 FOR NO KEY UPDATE", parent)).await?;
                if tx
                    .first::<()>(sql!("SELECT 1 FROM jobs WHERE parent = $1", parent))
                    .await?
                    .is_some()
                {
                    return Err(StoreError::TakenOver(parent.clone()));
                }
            }
            let row = "INSERT INTO jobs (id, parent, suite, source, created, planned, status, budget_usd, live, live_limit, kind, simulated, leader)
                VALUES ($1, $2, $3, $4, now_ms(), $5, 'running', $6, $7, $8, $9, $10, $11)";
            let (kind, simulated): (&str, _) = (job.kind().into(), job.is_simulated());
            tx.run(sql!(
                row,
                id,
                parent,
                &*suite.name,
                source,
                planned,
                budget_usd,
                live,
                limit,
                kind,
                simulated,
                lease.worker()
            ))
            .await?;
            self.write_inputs(&mut tx, id, job).await?;
            queue::append(&mut tx, id, 0, runs).await?;
            tx.commit().await
        };
        self.db.transaction(create).await?;
        if matches!(self.db, Db::Postgres(_)) && runs.len() >= LARGE {
            self.db.run(sql!("ANALYZE runs")).await?;
        }
        Ok(Leader { store: self.clone(), job: id.clone(), worker: lease.worker().to_owned() })
    }

    pub(super) async fn write_inputs(&self, tx: &mut Tx, id: &JobId, job: &Job) -> Result<()> {
        let write = "INSERT INTO job_inputs (job, format, inputs) VALUES ($1, $2, $3)
            ON CONFLICT (job) DO UPDATE SET format = excluded.format, inputs = excluded.inputs";
        tx.run(sql!(write, id, job::FORMAT, &pack(job)?[..])).await?;
        self.write_files(tx, id, job).await
    }

    /// The job whose id starts with `wanted`.
    pub(crate) async fn find_job(&self, wanted: &str) -> Result<JobId> {
        match self
            .job_ids(sql!(
                "SELECT id FROM jobs WHERE substr(id, 1, length($1)) = $1 LIMIT 2",
                wanted
            ))
            .await?
            .as_slice()
        {
            [id] => Ok(id.clone()),
            [] => Err(StoreError::NotFound(format!(
                "there is no job `{wanted}` in {}; see `pickrate jobs`",
                self.location
            ))),
            _ => Err(StoreError::NotFound(format!(
                "several jobs start with `{wanted}`; see `pickrate jobs`"
            ))),
        }
    }

    /// Finds the latest job of the suite at `source`, or else of all. On a server, two repositories can have a suite at
    /// the same path, and one suite can be run from two paths, so there it goes by `name` first and never guesses.
    pub(crate) async fn latest_job(
        &self,
        source: Option<&str>,
        name: Option<&str>,
    ) -> Result<JobId> {
        let latest = sql!(
            "SELECT id, suite, source FROM jobs WHERE sequence IN
                (SELECT max(sequence) FROM jobs WHERE parent IS NULL GROUP BY suite, source)
             ORDER BY sequence DESC"
        );
        let all: Vec<(String, String, String)> = self.db.all(latest).await?;
        let mut fitting =
            Vec::from_iter(all.iter().filter(|(_, its, _)| name.is_none_or(|name| name == its)));
        let is_here =
            |(.., its): &&(String, String, String)| source.is_none_or(|source| source == its);
        if name.is_none() || fitting.iter().any(is_here) {
            fitting.retain(is_here);
        }
        let unclear = |why| {
            let location = &self.location;
            Err(StoreError::NotFound(format!(
                "{location} is shared, and {why}; name a job from `pickrate jobs`"
            )))
        };
        match (&fitting[..], &all[..]) {
            (_, []) => Err(StoreError::Empty(self.location.to_string())),
            ([], _) if self.location.is_shared() => unclear("has no job of this folder's suite"),
            ([_, _, ..], _) if self.location.is_shared() => unclear("has jobs of several suites"),
            (&[(id, ..), ..], _) | ([], [(id, ..), ..]) => Ok(JobId(id.clone())),
        }
    }

    pub(super) async fn job_ids(&self, query: Sql) -> Result<Vec<JobId>> {
        Ok(self.db.column(query).await?.into_iter().map(JobId).collect())
    }

    /// The job's frozen inputs, whose files have only their digests.
    pub(crate) async fn inputs(&self, id: &JobId) -> Result<Job> {
        let (format, inputs): (_, Vec<u8>) =
            self.db.one(sql!("SELECT format, inputs FROM job_inputs WHERE job = $1", id)).await?;
        unpack(&format!("job {id}"), format, job::FORMAT, &inputs)
    }

    /// Empty if the database does not have the job.
    pub(crate) async fn first_requests(&self, id: &JobId) -> Result<Vec<Vec<FirstRequest>>> {
        match self.db.first::<()>(sql!("SELECT 1 FROM jobs WHERE id = $1", id)).await? {
            Some(()) => Ok(self.inputs(id).await?.first_requests),
            None => Ok(Vec::new()),
        }
    }

    /// Of the job's files, only its variants' have their bytes, since a report shows their changes.
    pub(crate) async fn load(&self, id: &JobId) -> Result<StoredJob> {
        let job = self.inputs(id).await?;
        let folders = job.suites().flat_map(|suite| &suite.variants).flat_map(Variant::folders);
        let contents = Vec::from_iter(folders.flat_map(Folder::files).map(|(_, content)| content));
        self.fill(contents).await?;
        // Read the live jobs before the job's row, so that a job which ends in between is not taken for a killed one.
        let live = self.live_jobs().await?;
        let row: JobRow = self.db.one(sql!("SELECT * FROM jobs WHERE id = $1", id)).await?;
        let (agents, judge) = self.spend(id).await?;
        let state = JobState {
            id: id.clone(),
            created: row.created(),
            status: row.status(&live)?,
            name: row.name,
            reason: row.reason,
            seconds: row.seconds,
            agents,
            judge,
            budget_usd: row.budget_usd,
            stopped: row.stopped.as_deref().map(from_json).transpose()?,
            labels: self.labels(id).await?,
        };
        Ok(StoredJob { job, source: row.source, state, runs: self.runs(id).await? })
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
        Ok(self.job_ids(sql!("SELECT id FROM jobs WHERE parent = $1", id)).await?.pop())
    }

    /// A cache key that changes whenever the job's results may have. `None` while the job is being worked on.
    pub(crate) async fn stamp(&self, id: &JobId) -> Result<Option<String>> {
        let is_live = self.live_jobs().await?.contains(id);
        let stamp: (String, f64, i64) = self
            .db
            .one(sql!("SELECT status, seconds, revision FROM jobs WHERE id = $1", id))
            .await?;
        Ok((!is_live && stamp.0 != Status::Running.name()).then(|| format!("{id} {stamp:?}")))
    }

    /// Stores the gate's status. `set_status` clears it again.
    pub(crate) async fn set_gate(&self, id: &JobId, status: GateStatus) -> Result<()> {
        self.db.run(sql!("UPDATE jobs SET gate = $2 WHERE id = $1", id, status.name())).await
    }
}
