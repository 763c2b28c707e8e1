//! A project's own database, opened beside pickrate.

use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqlitePool};

use super::{Project, Running};

pub(crate) fn with_database(project: &Project, work: impl AsyncFnOnce(&SqlitePool)) {
    let options = SqliteConnectOptions::new()
        .filename(project.path(".pickrate/pickrate.db"))
        .busy_timeout(Duration::from_secs(60));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let pool = SqlitePool::connect_with(options).await.unwrap();
        work(&pool).await;
        pool.close().await;
    });
}

/// Frozen within a write, a process would keep SQLite's one lock. So this holds the lock meanwhile.
pub(crate) fn freeze_between_writes(project: &Project, process: &Running) {
    with_database(project, async |pool| {
        let lock = pool.begin_with("BEGIN IMMEDIATE").await.unwrap();
        process.freeze();
        lock.rollback().await.unwrap();
    });
}
