//! The lines of `pickrate jobs`.

use pickrate_core::job::{JobId, Kind};
use pickrate_core::tally::Status;
use pickrate_core::text::count;
use serde::Serialize;

use crate::document::{Block, Table};
use crate::figures::dollars;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct JobLine {
    pub id: JobId,
    pub name: Option<String>,
    /// This and `simulated` are unknown for a job that this release cannot read.
    pub kind: Option<Kind>,
    pub simulated: Option<bool>,
    pub suite: String,
    pub created: String,
    pub status: Status,
    pub planned: u32,
    pub done: u32,
    pub errors: u32,
    pub cost_usd: Option<f64>,
    /// The status of its gate, once it has one.
    pub gate: Option<String>,
    pub baseline: bool,
    /// The gated job for which this one ran the baseline's configuration again.
    pub control_for: Option<JobId>,
}

impl JobLine {
    /// In UTC, to the minute.
    pub fn started(&self) -> String {
        self.created.chars().take(16).collect::<String>().replace('T', " ")
    }

    /// Its name and its marks.
    pub fn note(&self) -> String {
        Vec::from_iter(self.name.iter().map(|name| format!("“{name}”")).chain(self.marks()))
            .join(", ")
    }

    pub(crate) fn marks(&self) -> Vec<String> {
        let marks = [
            (self.kind == Some(Kind::Ab)).then(|| "A/B".to_owned()),
            (self.kind == Some(Kind::Tune)).then(|| "tune".to_owned()),
            (self.kind == Some(Kind::Bisect)).then(|| "bisect".to_owned()),
            self.gate.as_ref().map(|status| format!("gate: {status}")),
            self.baseline.then(|| "baseline".to_owned()),
            self.control_for.as_ref().map(|parent| format!("control for {parent}")),
            (self.simulated == Some(true)).then(|| "simulated".to_owned()),
        ];
        marks.into_iter().flatten().collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WorkerLine {
    pub id: String,
    pub host: String,
    pub slots: usize,
    pub running: usize,
    /// The jobs that this worker's current runs belong to.
    pub jobs: Vec<JobId>,
}

/// The table of workers. `None` if there are none.
pub fn workers(workers: &[WorkerLine]) -> Option<Block> {
    let mut table = Table::new("Workers", &["worker", "host", ">runs", "of jobs"]);
    for WorkerLine { id, host, slots, running, jobs } in workers {
        let jobs: Vec<&str> = jobs.iter().map(|job| &*job.0).collect();
        table.push([id.clone(), host.clone(), format!("{running}/{slots}"), jobs.join(", ")]);
    }
    table.block()
}

/// What the jobs have cost in all.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TotalSpend {
    /// Of the jobs whose cost is known.
    pub cost_usd: f64,
    pub jobs_without_a_price: usize,
}

impl TotalSpend {
    pub fn of(jobs: &[JobLine]) -> Self {
        let known = || jobs.iter().filter_map(|job| job.cost_usd);
        Self {
            cost_usd: known().fold(0.0, |sum, cost| sum + cost),
            jobs_without_a_price: jobs.len() - known().count(),
        }
    }

    /// `None` if they all cost nothing.
    pub fn block(self) -> Option<Block> {
        let unknown = (self.jobs_without_a_price > 0).then(|| {
            format!(", and an unknown sum for {}", count(self.jobs_without_a_price, "job"))
        });
        (self.cost_usd > 0.0 || unknown.is_some()).then(|| {
            Block::Text(format!(
                "Spent in all: {}{}.",
                dollars(Some(self.cost_usd)),
                unknown.unwrap_or_default()
            ))
        })
    }
}
