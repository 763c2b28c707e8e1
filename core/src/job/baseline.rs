//! A job reduced to what a later one is compared with: its suite and its counts, with no transcripts.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::job::JobId;
use crate::stats::{Sample, Tally};
use crate::suite::Suite;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Baseline {
    /// The latest of its jobs.
    pub job: JobId,
    /// The earlier jobs whose runs are counted with it.
    pub pooled: Vec<JobId>,
    pub created: String,
    /// Whether the job finished, and lost no more runs than a result may.
    pub complete: bool,
    /// For each agent, the names that the provider's replies gave its model.
    pub served_models: Vec<BTreeSet<String>>,
    /// The base of each agent's image, in the suite's order of agents.
    pub bases: Vec<String>,
    /// Indexed as `[agent][variant][metric][prompt]`.
    pub counts: Vec<Vec<Vec<Vec<Tally>>>>,
    /// Indexed as `[agent][variant][amount][prompt]`. Empty in a file of format 1.
    pub amounts: Vec<Vec<Vec<Vec<Sample>>>>,
    /// For each agent, what twins saved on an average run of the latest job. Empty in a file of format 1.
    pub saved_usd: Vec<f64>,
    /// The whole suite is kept, so that changes can be named and the baseline's configuration can be run again.
    /// Its file has only the digests of the files that runs got.
    pub suite: Suite,
}

impl Baseline {
    /// The most runs that it has of one prompt in one arm.
    pub fn repeats(&self) -> u32 {
        self.suite.repeats.saturating_mul(1 + self.pooled.len() as u32)
    }
}
