//! Intervals, tests and planning. `docs/statistics.md` gives the methods in plain words.
//!
//! Every function is deterministic. Each takes one [`Count`] a prompt, because runs of one prompt
//! resemble each other and cannot be pooled. `alpha` is two-sided and must lie in (0, 0.5).

mod agreement;
mod amount;
mod bounds;
mod compare;
mod decide;
mod gate;
mod planning;
mod rate;
mod strata;
mod tally;

pub use agreement::{Agreement, judge};
pub use amount::{Amount, Mean, Ratio, Sample, mean_amount, ratio, ratio_in_strata};
pub use bounds::{Bounds, compare_bounds, rate_bounds};
pub use compare::{
    Comparison, Verdict, compare, compare_in_strata, noise_in_strata, runs_for_half_width,
};
pub use decide::{Decision, Look, too_many_lost};
pub use gate::{GateCheck, GateStatus, GateTest, Night, QuietLook, Rerun};
pub use planning::{Design, noise, noise_at_most};
pub use rate::{Chance, PassK, Rate, pass_k, rate};
pub use strata::Stratum;
pub use tally::Tally;

use serde::{Deserialize, Serialize};
use statrs::distribution::{Beta, ContinuousCDF, Normal};

/// The level of every interval in a report, unless it says otherwise.
pub const ALPHA: f64 = 0.05;

const EPSILON: f64 = 1e-12;

/// Lower and upper bound.
pub type Interval = [f64; 2];

/// One prompt's successes in its runs. It cannot hold more successes than runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(u32, u32)", into = "(u32, u32)")]
pub struct Count {
    successes: u32,
    runs: u32,
}

impl Count {
    pub fn new(successes: u32, failures: u32) -> Self {
        Self { successes, runs: successes + failures }
    }

    pub fn successes(self) -> u32 {
        self.successes
    }

    pub fn failures(self) -> u32 {
        self.runs - self.successes
    }

    pub fn runs(self) -> u32 {
        self.runs
    }

    pub fn share(self) -> f64 {
        f64::from(self.successes) / f64::from(self.runs)
    }
}

impl TryFrom<(u32, u32)> for Count {
    type Error = &'static str;

    fn try_from((successes, runs): (u32, u32)) -> Result<Self, Self::Error> {
        if successes > runs {
            Err("more successes than runs")
        } else {
            Ok(Self { successes, runs })
        }
    }
}

impl From<Count> for (u32, u32) {
    fn from(count: Count) -> Self {
        (count.successes, count.runs)
    }
}

/// The mean of the prompts' own rates. `None` if no prompt has a run.
pub fn mean_rate(counts: &[Count]) -> Option<f64> {
    mean(&Vec::from_iter(counts.iter().filter(|count| count.runs > 0).map(|count| count.share())))
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn hull(a: Interval, b: Interval) -> Interval {
    [a[0].min(b[0]), a[1].max(b[1])]
}

fn normal_quantile(p: f64) -> f64 {
    Normal::standard().inverse_cdf(p)
}

fn beta_quantile(p: f64, a: f64, b: f64) -> f64 {
    Beta::new(a, b).expect("both shapes are positive by construction").inverse_cdf(p)
}

/// Bounds the mean of a population of which `values`, each in `[floor, 1]`, are a sample.
fn population_interval(values: &[f64], floor: f64, weight: f64, alpha: f64) -> Interval {
    let negated: Vec<f64> = values.iter().map(|value| -value).collect();
    let lower = population_lower(values, floor, weight, alpha / 2.0);
    [lower, 0.0 - population_lower(&negated, -1.0, weight, alpha / 2.0)]
}

/// Adds a pseudo-prompt of `weight` at `floor`, and fits a beta to the Bayesian-bootstrap mean.
fn population_lower(values: &[f64], floor: f64, weight: f64, tail: f64) -> f64 {
    let span = values.iter().copied().fold(floor, f64::max) - floor;
    if span < EPSILON {
        return floor;
    }
    let scaled = || values.iter().map(|value| (value - floor) / span);
    let total = values.len() as f64 + weight;
    let mean = scaled().sum::<f64>() / total;
    let squares = scaled().map(|value| (value - mean).powi(2)).sum::<f64>() + weight * mean * mean;
    let concentration = mean * (1.0 - mean) / (squares / (total * (total + 1.0))) - 1.0;
    floor + span * beta_quantile(tail, mean * concentration, (1.0 - mean) * concentration)
}
