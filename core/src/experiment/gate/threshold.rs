//! Fixed floors and ceilings, which need no baseline.

use serde::Serialize;

use crate::stats::{self, ALPHA, GateStatus, Tally};
use crate::suite::ArmIndex;
use crate::suite::{Suite, Threshold};
use crate::tally::{Column, Group, Tallies};
use crate::task::prompt::Class;

/// Slack for rounding, so that 9 of 10 meets a floor of 0.9 however the mean was computed.
pub(super) const TOLERANCE: f64 = 1e-9;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ThresholdCheck {
    pub agent: String,
    pub variant: String,
    pub class: Class,
    pub metric: String,
    pub floor: Option<f64>,
    pub ceiling: Option<f64>,
    pub successes: u32,
    pub runs: u32,
    pub estimate: Option<f64>,
    pub lost: u32,
    /// The runs that were capped with their answer open, or are doubtful.
    pub open: u32,
    /// `pass`, `regressed`, or `invalid` if those runs leave it undecided.
    pub status: GateStatus,
}

/// One check for each threshold and arm. A threshold is skipped if the job's flags left out its class or variant.
pub(super) fn checks(suite: &Suite, tallies: &Tallies) -> Vec<ThresholdCheck> {
    let mut checks = Vec::new();
    for threshold in &suite.thresholds {
        let Some(metric) = suite.metrics.iter().position(|metric| metric.name == threshold.metric)
        else {
            continue;
        };
        let Some(group) = Group::of_class(suite, threshold.class) else { continue };
        for arm @ ArmIndex { agent, variant } in suite.arms() {
            let name = &suite.variants[variant].name;
            let column = tallies.column(suite, arm, &group, metric);
            let Some(column) =
                column.filter(|_| suite.variants[variant].is_held_to(threshold.variant.as_ref()))
            else {
                continue;
            };
            let estimate = stats::rate(&column.scored(), ALPHA)
                .estimate
                .filter(|_| column.sum(|tally| tally.unjudged) == 0);
            checks.push(ThresholdCheck {
                agent: suite.agents[agent].name.clone(),
                variant: name.clone(),
                class: threshold.class,
                metric: threshold.metric.clone(),
                floor: threshold.floor,
                ceiling: threshold.ceiling,
                successes: column.total().successes(),
                runs: column.total().runs(),
                estimate,
                lost: column.sum(Tally::lost),
                open: column.sum(Tally::open),
                status: threshold.status(&column),
            });
        }
    }
    checks
}

impl Threshold {
    /// It is met only if it would be whichever way the open and lost runs went. Infrastructure never fails it: it must
    /// be missed whichever way the lost, retried and timed-out runs went.
    fn status(&self, column: &Column) -> GateStatus {
        let floor = self.floor.unwrap_or(0.0) - TOLERANCE;
        let ceiling = self.ceiling.unwrap_or(1.0) + TOLERANCE;
        let (counts, unknown) = column.with_unknown();
        let [Some(low), Some(high)] = stats::rate_bounds(&counts, &unknown, ALPHA).range else {
            return GateStatus::Invalid;
        };
        let with_faults_as = |yes| {
            stats::mean_rate(&Vec::from_iter(
                column.tallies().map(|tally| tally.with_faults_as(yes)),
            ))
        };
        if column.lost_too_many() {
            GateStatus::Invalid
        } else if floor <= low && high <= ceiling {
            GateStatus::Pass
        } else if with_faults_as(true) < Some(floor) || with_faults_as(false) > Some(ceiling) {
            GateStatus::Regressed
        } else {
            GateStatus::Invalid
        }
    }
}
