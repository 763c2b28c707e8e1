//! The database: jobs, the queue of their runs, transcripts, spend and baselines.
//!
//! Every change that must not be half made is one transaction, so a kill at any moment leaves a
//! store from which the job can be resumed.

mod jobs;
mod labels;
mod ledger;
mod queue;
mod scores;
mod workers;

pub(crate) use jobs::{NewJob, StoredJob};
pub(crate) use ledger::JobLedger;
pub(crate) use queue::{Claim, ClaimJournal, Recorded};
pub(crate) use workers::Lease;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::migrate::MigrateError;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Sqlite, SqlitePool, Transaction};

use crate::output::folder_of;

pub(crate) const DEFAULT_PATH: &str = ".pickrate/pickrate.db";

/// For another process's write, or this one's, to end.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("--db takes the path of a SQLite file; this release cannot use a database server")]
    NotAPath,
    #[error(
        "there are no jobs yet in {0}; start one with `pickrate run`, or name another database with --db"
    )]
    Empty(PathBuf),
    #[error("{0}")]
    NotFound(String),
    #[error("{0} is not a pickrate database; name another with --db")]
    Foreign(PathBuf),
    #[error("{0} was written by a newer pickrate; upgrade to read it")]
    Newer(String),
    #[error("the database {path} cannot be opened: {cause}")]
    Open { path: PathBuf, cause: String },
    #[error(
        "the database could not be written ({0}), most likely because its disk is full; what it held is safe, so free some space and resume"
    )]
    Full(String),
    #[error("the database holds something that cannot be read: {0}")]
    Damaged(String),
    #[error("the database failed: {0}")]
    Query(sqlx::Error),
}

impl StoreError {
    /// Whether it comes of what the user asked for, and not of the machine.
    pub(crate) fn is_the_users(&self) -> bool {
        matches!(
            self,
            Self::NotAPath | Self::Empty(_) | Self::NotFound(_) | Self::Foreign(_) | Self::Newer(_)
        )
    }
}

/// SQLite's primary result codes.
const IO_ERROR: u32 = 10;
const FULL: u32 = 13;
const NOT_A_DATABASE: u32 = 26;

fn result_code(error: &sqlx::Error) -> Option<u32> {
    Some(error.as_database_error()?.code()?.parse::<u32>().ok()? & 0xff)
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match (result_code(&error), error.as_database_error()) {
            (Some(FULL | IO_ERROR), Some(cause)) => Self::Full(cause.message().to_owned()),
            _ => Self::Query(error),
        }
    }
}

type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone)]
pub(crate) struct Store {
    pool: SqlitePool,
    path: PathBuf,
    id: String,
}

impl Store {
    pub(crate) fn exists(path: &Path) -> Result<bool> {
        refuse_url(path).map(|()| path.exists())
    }

    pub(crate) async fn open(path: &Path) -> Result<Self> {
        refuse_url(path)?;
        let failed = |cause: &dyn std::fmt::Display| StoreError::Open {
            path: path.to_owned(),
            cause: cause.to_string(),
        };
        let explain = |error: sqlx::Error| match result_code(&error) {
            Some(NOT_A_DATABASE) => StoreError::Foreign(path.to_owned()),
            Some(FULL | IO_ERROR) => error.into(),
            _ => failed(&error),
        };
        let folder = folder_of(path);
        if !folder.exists() {
            fs::create_dir_all(folder).map_err(|error| failed(&error))?;
            if path == Path::new(DEFAULT_PATH) {
                fs::write(folder.join(".gitignore"), "*\n").map_err(|error| failed(&error))?;
            }
        }
        // Two processes must not both find a new database empty. Where folders cannot be locked, one fails.
        let _only_one = fs::File::open(folder).and_then(|folder| folder.lock().map(|()| folder));

        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .busy_timeout(PATIENCE);
        // One connection: SQLite has one writer, and a queue here is fairer than its own polling.
        let pool = SqlitePoolOptions::new().max_connections(1).acquire_timeout(2 * PATIENCE);
        let probe = pool.clone().connect_with(options.clone()).await.map_err(explain)?;
        let tables = sqlx::query_scalar("SELECT name FROM sqlite_master WHERE type = 'table'")
            .fetch_all(&probe)
            .await;
        probe.close().await;
        let tables: Vec<String> = tables.map_err(explain)?;
        if tables.iter().any(|table| table != "_sqlx_migrations")
            && !tables.iter().any(|table| table == "job_inputs")
        {
            return Err(StoreError::Foreign(path.to_owned()));
        }
        // `Full` also keeps a paid run through a power cut.
        let options =
            options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
        let pool = pool.connect_with(options).await.map_err(explain)?;
        sqlx::migrate!("migrations/sqlite").run(&pool).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => StoreError::Newer(path.display().to_string()),
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                explain(error)
            }
            other => failed(&other),
        })?;
        let id = sqlx::query_scalar("SELECT id FROM store").fetch_one(&pool).await?;
        Ok(Self { pool, path: path.to_owned(), id })
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Folds the write-ahead log into the file, so that a copy of the file alone is whole.
    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }

    /// Takes the write lock at once. A transaction that reads first could not wait for it later.
    async fn write(&self) -> Result<Transaction<'static, Sqlite>> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }
}

fn refuse_url(path: &Path) -> Result<()> {
    if path.to_string_lossy().contains("://") { Err(StoreError::NotAPath) } else { Ok(()) }
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

fn damaged(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Damaged(cause.to_string())
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(damaged)
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(damaged)
}

fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    zstd::encode_all(to_json(value)?.as_bytes(), zstd::DEFAULT_COMPRESSION_LEVEL).map_err(damaged)
}

/// `formats` are the one it was written in and the newest that this release reads.
fn unpack<T: DeserializeOwned>(what: &str, formats: (u32, u32), packed: &[u8]) -> Result<T> {
    if formats.0 > formats.1 {
        return Err(StoreError::Newer(what.to_owned()));
    }
    let json = zstd::decode_all(packed).map_err(damaged)?;
    // Arguments may nest as deep as the parser allows, and a transcript adds its own levels round them.
    let mut reader = serde_json::Deserializer::from_slice(&json);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).map_err(damaged)
}

/// Eight hexadecimal digits, the first a letter so that spreadsheets do not take it for a number.
pub(crate) fn new_id() -> String {
    format!("{:08x}", rand::random_range(0xa000_0000..=u32::MAX))
}
