//! Where a store is, and how it is opened and brought up to date.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, fs};

use sqlx::migrate::MigrateError;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};

use super::sql::Db;
use super::{Result, StoreError, migrations};
use crate::paths::folder_of;

pub(crate) const DEFAULT_PATH: &str = ".pickrate/pickrate.db";

/// How long to wait for a write to a SQLite file to end, whether it is this process's or another's.
const PATIENCE: Duration = Duration::from_secs(120);
/// The size of the PostgreSQL pool. One connection is kept for notifications.
const CONNECTIONS: u32 = 4;
const CONNECT_TIME: Duration = Duration::from_secs(15);
/// SQLite's result code for a file that is not a database.
const NOT_A_DATABASE: u32 = 26;

/// Where the database is. Its `Display` leaves out the password.
#[derive(Clone)]
pub(crate) enum Location {
    File(PathBuf),
    Server(Box<PgConnectOptions>),
}

impl Location {
    /// Parses the value of `--db`. No error quotes it, since it may hold a password.
    pub(crate) fn parse(written: &Path) -> Result<Self> {
        let text = written.to_string_lossy();
        match text.split_once("://") {
            None => Ok(Self::File(written.to_owned())),
            Some(("postgres" | "postgresql", _)) => PgConnectOptions::from_str(&text)
                .map(|options| Self::Server(options.into()))
                .map_err(|_| StoreError::Address),
            Some(_) => Err(StoreError::Address),
        }
    }

    /// Whether the database is there already. A server's is taken to be, since opening it makes no file.
    pub(crate) fn exists(&self) -> bool {
        if let Self::File(path) = self { path.exists() } else { true }
    }

    /// What tells a SQLite file from another that was later made at its path. `None` for a server, and for no file.
    pub(crate) fn file_identity(&self) -> Option<(u64, u64)> {
        let Self::File(path) = self else { return None };
        path.metadata().ok().map(|about| (about.dev(), about.ino()))
    }

    /// Whether other projects may keep their jobs in it.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self, Self::Server(_))
    }

    /// The folder for reports that no `-o` names: `reports` beside the SQLite file, or else `.pickrate/reports`.
    pub(crate) fn reports(&self) -> PathBuf {
        let beside = if let Self::File(path) = self { path } else { Path::new(DEFAULT_PATH) };
        beside.with_file_name("reports")
    }

    /// The SQLite file with its logs.
    pub(crate) fn own_files(&self) -> Vec<PathBuf> {
        let Self::File(path) = self else { return Vec::new() };
        let logs =
            ["-wal", "-shm"].map(|ending| PathBuf::from(format!("{}{ending}", path.display())));
        [path.clone()].into_iter().chain(logs).collect()
    }

    pub(super) async fn open(&self) -> Result<Db> {
        match self {
            Self::File(path) => self.open_file(path).await,
            Self::Server(options) => self.open_server(options).await,
        }
    }

    async fn open_file(&self, path: &Path) -> Result<Db> {
        let folder = folder_of(path);
        if !folder.exists() {
            fs::create_dir_all(folder).map_err(|error| self.failed(error))?;
            if path == Path::new(DEFAULT_PATH) {
                fs::write(folder.join(".gitignore"), "*\n").map_err(|error| self.failed(error))?;
            }
        }
        // Two processes must not both find a new database empty. Where folders cannot be locked, one fails.
        let _only_one = fs::File::open(folder).and_then(|folder| folder.lock().map(|()| folder));

        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .busy_timeout(PATIENCE);
        let mut probe = options.connect().await.map_err(|error| self.explain(error))?;
        let tables = sqlx::query_scalar("SELECT name FROM sqlite_master WHERE type = 'table'")
            .fetch_all(&mut probe)
            .await;
        drop(probe.close().await);
        self.refuse_foreign(tables)?;
        // `Full` also keeps a paid run through a power cut.
        let options =
            options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
        // One connection: SQLite has one writer, and a queue here is fairer than its own polling.
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .acquire_timeout(2 * PATIENCE)
            .test_before_acquire(false);
        let pool = pool.connect_with(options).await.map_err(|error| self.explain(error))?;
        self.migrated(migrations::sqlite().run(&pool).await)?;
        Ok(Db::Sqlite(pool))
    }

    async fn open_server(&self, options: &PgConnectOptions) -> Result<Db> {
        // PgBouncer refuses a start-up that sets `extra_float_digits`. Numbers come back in binary, so it changes nothing.
        let options = options.clone().application_name("pickrate").extra_float_digits(None);
        // Connect directly at first, since the pool would hide the cause of a failure behind its own time-out.
        let first = tokio::time::timeout(CONNECT_TIME, options.connect())
            .await
            .map_err(|_| self.failed("it did not answer"))?;
        let mut first = first.map_err(|error| self.failed(error))?;
        let tables = sqlx::query_scalar(
            "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()",
        );
        self.refuse_foreign(tables.fetch_all(&mut first).await)?;
        self.migrated(migrations::postgres().run_direct(None, &mut first, false).await)?;
        drop(first.close().await);
        let pool = PgPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(CONNECT_TIME)
            .test_before_acquire(false);
        // A worker that is frozen or cut off within a transaction must not keep its rows locked.
        let pool = pool.after_connect(|connection, _| {
            Box::pin(async {
                sqlx::query("SET idle_in_transaction_session_timeout = '10s'")
                    .execute(connection)
                    .await
                    .map(drop)
            })
        });
        Ok(Db::Postgres(pool.connect_lazy_with(options)))
    }

    fn refuse_foreign(&self, tables: sqlx::Result<Vec<String>>) -> Result<()> {
        let tables = tables.map_err(|error| self.explain(error))?;
        let is_foreign = tables.iter().any(|table| table != "_sqlx_migrations")
            && !tables.iter().any(|table| table == "job_inputs");
        if is_foreign { Err(StoreError::Foreign(self.to_string())) } else { Ok(()) }
    }

    fn migrated(&self, outcome: Result<(), MigrateError>) -> Result<()> {
        outcome.map_err(|error| match error {
            MigrateError::VersionMissing(_) => StoreError::Newer(self.to_string()),
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                self.explain(error)
            }
            other => self.failed(other),
        })
    }

    fn explain(&self, error: sqlx::Error) -> StoreError {
        match (super::sqlite_code(&error), error.into()) {
            (Some(NOT_A_DATABASE), _) => StoreError::Foreign(self.to_string()),
            (_, StoreError::Query(error)) => self.failed(error),
            (_, other) => other,
        }
    }

    fn failed(&self, cause: impl fmt::Display) -> StoreError {
        StoreError::Open { location: self.to_string(), cause: cause.to_string() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Server(server) => write!(
                f,
                "postgres://{}:{}/{}",
                server.get_host(),
                server.get_port(),
                server.get_database().unwrap_or_default()
            ),
        }
    }
}
