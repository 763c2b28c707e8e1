//! One way to query both databases.
//!
//! Statements are written for PostgreSQL, in SQL that SQLite also reads. The exceptions, `now_ms()`, JSON lists and row locks,
//! are rewritten for SQLite, which needs no locks since it has one writer at a time.

use std::borrow::Cow;
use std::time::Duration;

use pickrate_core::job::JobId;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, FromRow, PgPool, Postgres, Sqlite, SqlitePool, Transaction};
use tokio::time::Instant;

use super::{Result, StoreError};

/// How long to keep retrying while a server restarts or is cut off.
const OUTAGE: Duration = Duration::from_secs(600);
/// The time-out for one try, since a connection that is cut gives no error, only silence.
const SILENCE: Duration = Duration::from_secs(120);

/// A statement and the values of its `$1`, `$2` and so on.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::sql::Sql { text: $text.into(), values: vec![$($value.into()),*] }
    };
}
pub(super) use sql;

/// Declares a struct that is read from a row of either database, by its fields' names.
/// sqlx's own derive would compile its drivers and their TLS a second time, for the macro.
macro_rules! row {
    ($visibility:vis struct $name:ident {
        $($(#[$doc:meta])* $field_visibility:vis $field:ident: $kind:ty,)*
    }) => {
        $visibility struct $name {
            $($(#[$doc])* $field_visibility $field: $kind,)*
        }
        row!(@read $name, sqlx::sqlite::SqliteRow, $($field)*);
        row!(@read $name, sqlx::postgres::PgRow, $($field)*);
    };
    (@read $name:ident, $row:ty, $($field:ident)*) => {
        impl sqlx::FromRow<'_, $row> for $name {
            fn from_row(row: &$row) -> sqlx::Result<Self> {
                Ok(Self { $($field: sqlx::Row::try_get(row, stringify!($field))?),* })
            }
        }
    };
}
pub(super) use row;

/// Two structs that are read from the same row.
pub(super) struct Both<A, B>(pub A, pub B);

impl<'r, R: sqlx::Row, A: FromRow<'r, R>, B: FromRow<'r, R>> FromRow<'r, R> for Both<A, B> {
    fn from_row(row: &'r R) -> sqlx::Result<Self> {
        Ok(Self(A::from_row(row)?, B::from_row(row)?))
    }
}

#[derive(Clone)]
pub(super) struct Sql {
    pub text: Cow<'static, str>,
    pub values: Vec<Value>,
}

#[derive(Clone)]
pub(super) enum Db {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

pub(super) enum Tx {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

pub(super) trait Row:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin
{
}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

/// Runs `$sql` on `$executor`, and gives its rows.
macro_rules! fetch {
    ($sql:expr, $text:expr, $executor:expr) => {{
        let query = $sql.values.iter().fold(
            sqlx::query_as(AssertSqlSafe($text)),
            |query, value| match value {
                Value::Integer(number) => query.bind(number),
                Value::Real(number) => query.bind(number),
                Value::Truth(truth) => query.bind(truth),
                Value::Text(text) => query.bind(text),
                Value::Bytes(bytes) => query.bind(bytes),
            },
        );
        Ok(query.fetch_all($executor).await?)
    }};
}

impl Sql {
    fn for_sqlite(&self) -> String {
        let text = self.text.replace("now_ms()", "CAST(unixepoch('subsec') * 1000 AS INTEGER)");
        let text = text.replace("jsonb_array_elements_text(", "json_each(");
        [" FOR UPDATE SKIP LOCKED", " FOR NO KEY UPDATE", "::jsonb"]
            .into_iter()
            .fold(text, |text, lock| text.replace(lock, ""))
    }
}

impl Db {
    /// Runs one statement outside any transaction. It may be sent again after a failure, so it must be safe to repeat.
    pub(super) async fn all<T: Row>(&self, sql: Sql) -> Result<Vec<T>> {
        self.retrying(|| async {
            match self {
                Self::Sqlite(pool) => fetch!(sql, sql.for_sqlite(), pool),
                Self::Postgres(pool) => fetch!(sql, sql.text.to_string(), pool),
            }
        })
        .await
    }

    pub(super) async fn first<T: Row>(&self, sql: Sql) -> Result<Option<T>> {
        Ok(self.all(sql).await?.into_iter().next())
    }

    pub(super) async fn one<T: Row>(&self, sql: Sql) -> Result<T> {
        Ok(self.first(sql).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// The first column of every row.
    pub(super) async fn column<T>(&self, sql: Sql) -> Result<Vec<T>>
    where
        (T,): Row,
    {
        Ok(self.all(sql).await?.into_iter().map(|(value,)| value).collect())
    }

    pub(super) async fn run(&self, sql: Sql) -> Result<()> {
        self.all::<()>(sql).await.map(drop)
    }

    /// Runs `work` in a transaction. It is begun again if the connection is lost, even if its commit had gone through.
    pub(super) async fn transaction<T, F>(&self, work: impl Fn(Tx) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.retrying(|| async {
            work(match self {
                // Take the write lock at once. A transaction that read first could not wait for the lock later.
                Self::Sqlite(pool) => Tx::Sqlite(pool.begin_with("BEGIN IMMEDIATE").await?),
                Self::Postgres(pool) => Tx::Postgres(pool.begin().await?),
            })
            .await
        })
        .await
    }

    async fn retrying<T, F: Future<Output = Result<T>>>(&self, work: impl Fn() -> F) -> Result<T> {
        if matches!(self, Self::Sqlite(_)) {
            return work().await;
        }
        let began = Instant::now();
        let mut pause = Duration::from_millis(10);
        loop {
            let tried = tokio::time::timeout(SILENCE, work()).await;
            match tried.unwrap_or_else(|_| {
                Err(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()).into())
            }) {
                Err(StoreError::Query(error)) if may_pass(&error) && began.elapsed() < OUTAGE => {
                    tracing::debug!(%error, "the database is tried again");
                }
                result => return result,
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }
}

/// Whether a retry may help: after a lost connection or a deadlock, or on a server that is
/// stopping, starting, full or now a replica.
fn may_pass(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut => true,
        sqlx::Error::Database(error) => error.code().is_some_and(|code| {
            ["08", "57P", "53300", "25006", "25P03", "40"]
                .iter()
                .any(|class| code.starts_with(class))
        }),
        _ => false,
    }
}

impl Tx {
    pub(super) async fn all<T: Row>(&mut self, sql: Sql) -> Result<Vec<T>> {
        match self {
            Self::Sqlite(transaction) => fetch!(sql, sql.for_sqlite(), &mut **transaction),
            Self::Postgres(transaction) => fetch!(sql, sql.text.to_string(), &mut **transaction),
        }
    }

    pub(super) async fn first<T: Row>(&mut self, sql: Sql) -> Result<Option<T>> {
        Ok(self.all(sql).await?.into_iter().next())
    }

    pub(super) async fn run(&mut self, sql: Sql) -> Result<()> {
        self.all::<()>(sql).await.map(drop)
    }

    /// Keeps out every other transaction that calls this, until this one ends. Lock any job's row first.
    pub(super) async fn lock_the_store(&mut self) -> Result<()> {
        self.run(sql!("SELECT 1 FROM store FOR NO KEY UPDATE")).await
    }

    pub(super) async fn commit(self) -> Result<()> {
        Ok(match self {
            Self::Sqlite(transaction) => transaction.commit().await,
            Self::Postgres(transaction) => transaction.commit().await,
        }?)
    }
}

/// Writes a list for `IN (…)`, with -1 added since it cannot be empty. Only numbers are ever written into a statement.
pub(super) fn numbers<T: Into<Value>>(numbers: impl IntoIterator<Item = T>) -> String {
    let written = numbers.into_iter().filter_map(|number| {
        if let Value::Integer(number) = number.into() { number } else { None }
    });
    written.chain([-1]).map(|number| number.to_string()).collect::<Vec<_>>().join(", ")
}

/// A list as one value, whose rows a statement reads with `SELECT value FROM jsonb_array_elements_text($1::jsonb)`.
pub(super) fn texts(texts: impl IntoIterator<Item = impl Into<serde_json::Value>>) -> String {
    serde_json::Value::from_iter(texts).to_string()
}

#[derive(Clone)]
pub(super) enum Value {
    Integer(Option<i64>),
    Real(Option<f64>),
    Truth(Option<bool>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! values {
    ($($kind:ty => $variant:ident($convert:expr),)*) => {$(
        impl From<Option<$kind>> for Value {
            fn from(value: Option<$kind>) -> Self {
                Self::$variant(value.map($convert))
            }
        }

        impl From<$kind> for Value {
            fn from(value: $kind) -> Self {
                Some(value).into()
            }
        }
    )*};
}

values! {
    i64 => Integer(i64::from),
    u32 => Integer(i64::from),
    usize => Integer(|number| number as i64),
    Duration => Integer(|time| time.as_millis() as i64),
    f64 => Real(f64::from),
    bool => Truth(bool::from),
    // PostgreSQL's text cannot hold a NUL, but a harness's output may.
    &str => Text(|text| text.replace('\0', "\u{fffd}")),
    &JobId => Text(|job| job.0.clone()),
    &[u8] => Bytes(<[u8]>::to_vec),
}
