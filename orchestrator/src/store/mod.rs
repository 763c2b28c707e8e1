//! The database, SQLite or PostgreSQL: jobs, their files, the queue of their runs, transcripts, spend and baselines.
//!
//! Every change that must not be half made is one transaction, so a kill at any moment leaves a
//! store from which the job can be resumed.

mod baselines;
mod files;
mod finals;
mod housekeeping;
mod jobs;
mod judging;
mod labels;
mod leader;
mod ledger;
mod listing;
mod migrations;
mod open;
mod queue;
mod rounds;
mod scores;
mod sound_tasks;
mod sql;
#[cfg(test)]
mod tests;
mod workers;

pub(crate) use jobs::{NewJob, StoredJob};
pub(crate) use leader::Leader;
pub(crate) use ledger::JobLedger;
pub(crate) use open::{DEFAULT_PATH, Location};
pub(crate) use queue::{Claim, ClaimJournal, Claimed, Recorded, Wanted};
pub(crate) use rounds::{OpenJob, Seen};
pub(crate) use scores::Scorer;
pub(crate) use workers::Lease;

use pickrate_core::job::JobId;
use pickrate_core::stored::Stored;
use serde::Deserialize;
use sqlx::postgres::PgListener;
use sqlx::sqlite::SqliteError;
use tokio::sync::watch;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use sql::{Db, sql};

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error(
        "--db takes the path of a SQLite file, or an address such as postgres://USER:PASSWORD@HOST/DATABASE"
    )]
    Address,
    #[error(
        "there are no jobs yet in {0}; start one with `pickrate run`, or name another database with --db"
    )]
    Empty(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0} is not a pickrate database; name another with --db")]
    Foreign(String),
    #[error("{0} was written by a newer pickrate; upgrade to read it")]
    Newer(String),
    #[error("job {0} is still running; wait for it, or stop it with `pickrate cancel {0}`")]
    StillRunning(JobId),
    #[error(
        "another process took job {0} over while this one was silent, so this one leaves the job to it"
    )]
    TakenOver(JobId),
    #[error("the database {location} cannot be opened: {cause}")]
    Open { location: String, cause: String },
    #[error(
        "the database could not be written ({0}), most likely because its disk is full; what it held is safe, so free some space and resume"
    )]
    Full(String),
    #[error(
        "another process keeps the database locked, such as a pickrate suspended with Ctrl-Z; let it go on or end it, then try again"
    )]
    Locked,
    #[error("the database holds something that cannot be read: {0}")]
    Damaged(String),
    #[error("the database failed: {0}")]
    Query(sqlx::Error),
}

impl StoreError {
    /// Whether the error comes from what the user asked for, and not from the machine.
    pub(crate) fn is_the_users(&self) -> bool {
        matches!(
            self,
            Self::Address
                | Self::Empty(_)
                | Self::NotFound(_)
                | Self::Foreign(_)
                | Self::Newer(_)
                | Self::StillRunning(_)
        )
    }
}

/// SQLite's primary result code.
fn sqlite_code(error: &sqlx::Error) -> Option<u32> {
    let error = error
        .as_database_error()
        .filter(|error| error.try_downcast_ref::<SqliteError>().is_some())?;
    Some(error.code()?.parse::<u32>().ok()? & 0xff)
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        const BUSY: u32 = 5;
        const IO_ERROR: u32 = 10;
        const FULL: u32 = 13;
        const SERVER_FULL: &str = "53100";
        match error.as_database_error() {
            Some(cause)
                if matches!(sqlite_code(&error), Some(FULL | IO_ERROR))
                    || cause.code().is_some_and(|code| code == SERVER_FULL) =>
            {
                Self::Full(cause.message().to_owned())
            }
            _ if sqlite_code(&error) == Some(BUSY) => Self::Locked,
            _ => Self::Query(error),
        }
    }
}

type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone)]
pub(crate) struct Store {
    db: Db,
    location: Location,
    id: String,
    /// `news` signals that workers have something new to look at. `endings` signals that this
    /// process has ended an attempt or a judging.
    news: watch::Sender<()>,
    endings: watch::Sender<()>,
    /// The charges that are still being written.
    charges: TaskTracker,
    held_files: files::HeldFiles,
}

impl Store {
    pub(crate) async fn open(location: &Location) -> Result<Self> {
        let db = location.open().await?;
        let (id,) = db.one(sql!("SELECT id FROM store")).await?;
        Ok(Self {
            db,
            location: location.clone(),
            id,
            news: Default::default(),
            endings: Default::default(),
            charges: TaskTracker::new(),
            held_files: Default::default(),
        })
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    /// Folds SQLite's write-ahead log into its file, so that a copy of the file alone is whole.
    pub(crate) async fn close(&self) {
        match &self.db {
            Db::Sqlite(pool) => pool.close().await,
            Db::Postgres(pool) => {
                drop(tokio::time::timeout(std::time::Duration::from_secs(1), pool.close()).await)
            }
        }
    }

    /// Returns a receiver that wakes when there may be new work, or a job has stopped. News can be missed, so poll as
    /// well. Other processes' news comes only through PostgreSQL, and only while the returned handle lives.
    pub(crate) fn news(&self) -> (watch::Receiver<()>, AbortOnDropHandle<()>) {
        let db = self.db.clone();
        let news = self.news.clone();
        let channel = self.channel();
        let listening = tokio::spawn(async move {
            let Db::Postgres(pool) = db else { return };
            loop {
                if let Ok(mut listener) = PgListener::connect_with(&pool).await
                    && listener.listen(&channel).await.is_ok()
                {
                    while listener.recv().await.is_ok() {
                        news.send_replace(());
                    }
                }
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
        });
        (self.news.subscribe(), AbortOnDropHandle::new(listening))
    }

    pub(crate) fn endings(&self) -> watch::Receiver<()> {
        self.endings.subscribe()
    }

    async fn announce(&self) -> Result<()> {
        self.news.send_replace(());
        match self.db {
            Db::Sqlite(_) => Ok(()),
            Db::Postgres(_) => {
                self.db.run(sql!("SELECT pg_notify($1, '')", &*self.channel())).await
            }
        }
    }

    fn channel(&self) -> String {
        format!("pickrate_{}", self.id)
    }
}

fn damaged(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Damaged(cause.to_string())
}

fn to_json(value: &impl Stored) -> Result<String> {
    serde_json::to_string(&value.to_form()).map_err(damaged)
}

fn from_json<T: Stored>(json: &str) -> Result<T> {
    serde_json::from_str(json).map(T::from_form).map_err(damaged)
}

fn pack(value: &impl Stored) -> Result<Vec<u8>> {
    zstd::encode_all(to_json(value)?.as_bytes(), zstd::DEFAULT_COMPRESSION_LEVEL).map_err(damaged)
}

/// Decompresses and parses a stored value. It was written in `format`, and `newest` is the last that can be read.
fn unpack<T: Stored>(what: &str, format: i64, newest: u32, packed: &[u8]) -> Result<T> {
    if format > newest.into() {
        return Err(StoreError::Newer(what.to_owned()));
    }
    let json = zstd::decode_all(packed).map_err(damaged)?;
    // Arguments may nest as deep as the parser allows, and a transcript adds its own levels round them.
    let mut reader = serde_json::Deserializer::from_slice(&json);
    reader.disable_recursion_limit();
    T::Form::deserialize(&mut reader).map(T::from_form).map_err(damaged)
}

/// Eight hexadecimal digits, the first a letter so that spreadsheets do not take it for a number.
pub(crate) fn new_id() -> String {
    format!("{:08x}", rand::random_range(0xa000_0000..=u32::MAX))
}
