//! What a job freezes of an A/B, a gate, a bisection or a tune. The logic is in [`experiment`](crate::experiment).

use serde::Serialize;

use super::{Baseline, FirstRequest};
use crate::stats::{Amount, Decision, Rerun};
use crate::task::prompt::Class;
use crate::wire::model::Model;

/// The comparison that may stop the job, named before it starts: the second variant against the first.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StopRule {
    pub class: Class,
    pub metric: String,
    /// The job also stops once the difference is shown to be smaller than this.
    pub margin: f64,
    /// If present, the comparison is of this amount. `metric` then says whether the runs still succeed, and `margin` how
    /// far it may fall.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
}

/// The last look at that comparison. It is stored, since only an interval at its level is valid afterwards.
/// An early one is inconclusive only if harm elsewhere stopped the job.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stopped {
    pub round: u32,
    pub level: f64,
    pub decision: Decision,
    /// The agent whose comparison decided it.
    pub agent: String,
}

/// The gate's settings, frozen with the job.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gate {
    /// The job to compare with. If `None`, only the suite's thresholds are checked.
    pub baseline: Option<Baseline>,
    /// Whether the baseline's own configuration is run again after a regression.
    pub rerun_baseline: bool,
    pub rerun: Rerun,
    /// Whether a class ends once it looks no worse than in the baseline.
    pub stops_early: bool,
    /// The first requests of the baseline's job. Empty unless the database had that job.
    #[serde(skip)]
    pub first_requests: Vec<Vec<FirstRequest>>,
}

/// A search for the release at which a rate fell. The job's first two agents are its ends. Each release that is tried
/// adds an agent.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Bisect {
    /// The versions from the good end to the bad one, both included.
    pub releases: Vec<String>,
    pub class: Class,
    pub metric: String,
    pub passed_over: Vec<PassedOver>,
}

impl Bisect {
    /// About how many rounds of both ends it takes to find a fall and confirm it, after the `repeats` that showed it.
    /// A halving takes two rounds of one release.
    pub fn repeats_after_the_ends(&self, repeats: u32) -> u32 {
        match self.releases.len() - 1 {
            ..=1 => 0,
            gaps => gaps.next_power_of_two().ilog2() + repeats,
        }
    }
}

/// A release that could not be fetched, failed its set-up check, or lost every run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PassedOver {
    pub version: String,
    pub cause: String,
}

/// A tune's plan, and what its proposer has done so far. The job's first variant is the control, and the others are
/// candidates. Its sealed prompts are those marked `holdout`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tune {
    pub proposer: Option<Model>,
    /// Whether candidates may rename tools.
    pub rename: bool,
    /// How many candidates the race is planned for, and how many runs it may make.
    pub field: usize,
    pub race_runs: usize,
    /// Whether the control is first run on the open prompts, for the proposer's evidence or to learn what a run costs.
    pub surveys: bool,
    /// The repeats of each sealed prompt in the final.
    pub repeats: u32,
    /// How many finals these sealed prompts have judged before. It is counted anew when the final begins.
    pub earlier_finals: u32,
    /// How many of the proposer's requests have been answered.
    pub proposals: u32,
    /// Each candidate that was dropped before the race, and why.
    pub dropped: Vec<(String, String)>,
}
