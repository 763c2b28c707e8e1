//! Decides one check, however the runs without a firm outcome might have gone.

use crate::stats::{self, ALPHA, Count, GateCheck, GateStatus, Night, Tally, Verdict};
use crate::tally::Column;

/// The runs of one check.
pub(super) struct Nights {
    pub baseline: Column,
    pub tonight: Column,
    pub rerun: Option<Column>,
    /// The runs that were planned for tonight, and for a rerun.
    pub planned: u32,
    pub bad: Verdict,
    /// How many checks share the gate's chance of a false alarm.
    pub checks: usize,
}

impl Nights {
    pub(super) fn decide(&self) -> GateCheck {
        let yes_is_bad = self.bad == Verdict::Higher;
        // If the judge failed on any run, a check alarms only if it would whichever way the lost runs went.
        let counts = |column: &Column, lost_are_yes: bool| match self.has_unjudged_runs() {
            true => column.0.iter().map(|tally| tally.with_lost_as(lost_are_yes)).collect(),
            false => column.scored(),
        };
        let first = counts(&self.tonight, !yes_is_bad);
        let second = self.rerun.as_ref().map(|rerun| counts(rerun, !yes_is_bad));
        let night = |counts, column: &Column| Night {
            counts,
            scored: column.total().runs(),
            lost: self.lost(column),
        };
        let rerun = second
            .as_deref()
            .zip(self.rerun.as_ref())
            .map(|(counts, column)| night(counts, column));
        let before = counts(&self.baseline, yes_is_bad);
        let outcome =
            stats::gate(&before, night(&first, &self.tonight), rerun, self.bad, self.checks, ALPHA);
        let is_open = match outcome.status {
            GateStatus::Suspect | GateStatus::Regressed => [&self.tonight]
                .into_iter()
                .chain(&self.rerun)
                .any(|night| self.faults_could_explain(night)),
            GateStatus::Pass | GateStatus::Blind => self.could_hide_a_regression(&self.tonight),
            GateStatus::Unconfirmed => {
                self.rerun.iter().any(|rerun| self.could_hide_a_regression(rerun))
            }
            GateStatus::Invalid => false,
        };
        GateCheck {
            status: if is_open { GateStatus::Invalid } else { outcome.status },
            estimate: outcome.estimate.filter(|_| !self.has_unjudged_runs()),
            ..outcome
        }
    }

    /// How many planned runs have no outcome. A run that never ended counts as lost, like one that failed.
    pub(super) fn lost(&self, night: &Column) -> u32 {
        self.planned.saturating_sub(night.total().runs())
    }

    fn has_unjudged_runs(&self) -> bool {
        let mut nights = [&self.baseline, &self.tonight].into_iter().chain(&self.rerun);
        nights.any(|night| night.sum(|tally| tally.unjudged) > 0)
    }

    /// A slow or failing provider is no regression, whether it was so tonight or on the baseline's night.
    fn faults_could_explain(&self, night: &Column) -> bool {
        let yes_is_bad = self.bad == Verdict::Higher;
        !self.alarms(
            &self.with_faults_as(&self.baseline, yes_is_bad),
            &self.with_faults_as(night, !yes_is_bad),
        )
    }

    /// Whether half of the night's runs are open, or it would alarm had its open and lost runs gone the bad way.
    fn could_hide_a_regression(&self, night: &Column) -> bool {
        let open = night.sum(Tally::open);
        if open > 0 && 2 * open >= night.total().runs() {
            return true;
        }
        let yes_is_bad = self.bad == Verdict::Higher;
        let best = self.with_faults_as(&self.baseline, !yes_is_bad);
        let worst = Vec::from_iter(night.0.iter().map(|tally| tally.with_faults_as(yes_is_bad)));
        // The cap on turns is part of what both nights measure, so its runs go the same way in both.
        let with_caps_as_yes = |counts: &[Count], column: &Column| {
            let moved = |(count, tally): (&Count, &Tally)| {
                let capped = tally.unsettled - tally.timed_out;
                Count::new(count.successes() + capped, count.failures() - capped)
            };
            Vec::from_iter(counts.iter().zip(&column.0).map(moved))
        };
        self.alarms(&best, &worst)
            || (yes_is_bad
                && self.alarms(
                    &with_caps_as_yes(&best, &self.baseline),
                    &with_caps_as_yes(&worst, night),
                ))
    }

    /// The counts had the doubtful and timed-out runs all been `yes`. Errors stay out, unless the judge lost runs too.
    fn with_faults_as(&self, night: &Column, yes: bool) -> Vec<Count> {
        let keeps_errors = self.has_unjudged_runs();
        let count = |tally: &Tally| {
            Tally { errors: if keeps_errors { tally.errors } else { 0 }, ..*tally }
                .with_faults_as(yes)
        };
        night.0.iter().map(count).collect()
    }

    fn alarms(&self, baseline: &[Count], night: &[Count]) -> bool {
        stats::compare(baseline, night, 2.0 * ALPHA / self.checks as f64).verdict == self.bad
    }
}
