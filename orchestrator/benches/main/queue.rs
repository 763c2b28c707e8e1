//! The queue on PostgreSQL, with runs that only wait. Every commit is synced to disk.

use std::time::Duration;

use pickrate::bench::Replay;

use crate::show;
use crate::support::Project;
use crate::support::postgres::Postgres;

pub(crate) fn measure() {
    let project = Project::new();
    let postgres = Postgres::with(&["fsync=on", "max_connections=250"], |_| {});
    project.quick("demo").ok();
    let from = &project.path(".pickrate/pickrate.db");
    let into = postgres.url("127.0.0.1");
    let replay = |repeats, workers, slots, wait| {
        Replay { from, into: into.as_ref(), repeats, workers, slots, wait }.run().unwrap()
    };
    let ran = replay(556, 4, 32, Duration::ZERO);
    show(
        format!("{} runs that take no time, 4 workers of 32", ran.runs),
        format!("{:.0} a second", ran.runs as f64 / ran.running.as_secs_f64()),
    );

    let wait = Duration::from_secs(10);
    let workers = 50;
    let slots = 9;
    let ran = replay(75, workers, slots, wait);
    let ideal = wait * (ran.runs / (workers * slots)) as u32;
    show(
        format!("{} runs of 10 s, 50 workers of 9", ran.runs),
        format!(
            "{:.1?}, {:.1}% of the ideal rate",
            ran.running,
            100.0 * ideal.div_duration_f64(ran.running)
        ),
    );
}
