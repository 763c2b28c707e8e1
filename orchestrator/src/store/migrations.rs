//! The files in `migrations/`, in order. A released one is never edited, since databases hold its checksum.
//!
//! They are listed by hand: sqlx's macro would compile its drivers and TLS a second time.

use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

pub(super) fn sqlite() -> Migrator {
    migrator([
        include_str!("../../migrations/sqlite/0001_store.sql"),
        include_str!("../../migrations/sqlite/0002_discarded.sql"),
        include_str!("../../migrations/sqlite/0003_estimates.sql"),
        include_str!("../../migrations/sqlite/0004_listing.sql"),
        include_str!("../../migrations/sqlite/0005_leaders.sql"),
        include_str!("../../migrations/sqlite/0006_files.sql"),
        include_str!("../../migrations/sqlite/0007_tasks.sql"),
        include_str!("../../migrations/sqlite/0008_pools.sql"),
        include_str!("../../migrations/sqlite/0009_flex.sql"),
    ])
}

pub(super) fn postgres() -> Migrator {
    migrator([
        include_str!("../../migrations/postgres/0001_store.sql"),
        include_str!("../../migrations/postgres/0002_discarded.sql"),
        include_str!("../../migrations/postgres/0003_estimates.sql"),
        include_str!("../../migrations/postgres/0004_listing.sql"),
        include_str!("../../migrations/postgres/0005_leaders.sql"),
        include_str!("../../migrations/postgres/0006_files.sql"),
        include_str!("../../migrations/postgres/0007_tasks.sql"),
        include_str!("../../migrations/postgres/0008_pools.sql"),
        include_str!("../../migrations/postgres/0009_flex.sql"),
    ])
}

const NAMES: [&str; 9] =
    ["store", "discarded", "estimates", "listing", "leaders", "files", "tasks", "pools", "flex"];

fn migrator(files: [&'static str; NAMES.len()]) -> Migrator {
    let migration = |((version, name), sql): ((i64, &'static str), &'static str)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    Migrator::with_migrations((1..).zip(NAMES).zip(files).map(migration).collect())
}
