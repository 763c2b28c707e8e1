//! The lines of `pickrate jobs`.

use pickrate_core::job::{JobId, Kind};
use pickrate_core::tally::Status;
use serde::Serialize;

use crate::document::{Block, Table};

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
