//! Decides one check, however the runs without a firm outcome might have gone.

use crate::stats::{self, Count, GateCheck, GateStatus, GateTest, Night, Tally, Verdict};
use crate::tally::Column;

/// The runs of one check.
pub(super) struct Nights {
    pub baseline: Column,
    pub tonight: Column,
    pub rerun: Option<Column>,
    /// The runs that were planned for tonight, and for a rerun.
    pub planned: u32,
    /// The rounds of a whole night, if the class was ended at an early look.
    pub cut_short_of: Option<u32>,
    pub test: GateTest,
}

/// The counts of a check's nights, with their open runs taken one way or the other.
struct Counts {
    baseline: Vec<Count>,
    tonight: Vec<Count>,
    rerun: Option<Vec<Count>>,
}

impl Nights {
    pub(super) fn decide(&self) -> GateCheck {
        // If the judge failed on any run, a check alarms only if it would whichever way the lost runs went.
        let counts = self.counts(false, |column, yes| match self.has_unjudged_runs() {
            true => column.tallies().map(|tally| tally.with_lost_as(yes)).collect(),
            false => column.scored(),
        });
        let night = |counts, column: &Column| Night {
            counts,
            scored: column.total().runs(),
            lost: self.lost(column),
        };
        let rerun = counts
            .rerun
            .as_deref()
            .zip(self.rerun.as_ref())
            .map(|(counts, column)| night(counts, column));
        let outcome =
            self.test.decide(&counts.baseline, night(&counts.tonight, &self.tonight), rerun);
        let status = match outcome.status {
            GateStatus::Suspect
                if self.faults_could_explain() && self.could_hide_a_regression(None) =>
            {
                GateStatus::Invalid
            }
            GateStatus::Regressed if self.faults_could_explain() => GateStatus::Invalid,
            GateStatus::Pass | GateStatus::Blind if self.could_hide_a_regression(None) => {
                GateStatus::Invalid
            }
            GateStatus::Unconfirmed if self.could_hide_a_regression(self.rerun.as_ref()) => {
                GateStatus::Invalid
            }
            // Had it looked worse, it would have gone on to a whole night.
            GateStatus::Blind if self.a_whole_night_could_alarm() => GateStatus::Pass,
            status => status,
        };
        GateCheck {
            status,
            estimate: outcome.estimate.filter(|_| !self.has_unjudged_runs()),
            ..outcome
        }
    }

    /// Whether the runs so far are no worse than the baseline at `level`, though they could have been, and however
    /// their open and lost runs might have gone.
    pub(super) fn is_quiet(&self, level: f64) -> bool {
        let is_worse =
            |baseline: &[Count], night: &[Count]| self.test.is_worse(baseline, night, level);
        is_worse(&self.baseline.scored(), &self.test.worst(&self.tonight.scored()))
            && !stats::too_many_lost(self.lost(&self.tonight), self.tonight.total().runs())
            && !is_half_open(&self.tonight)
            && !self.worst_cases().iter().any(|worst| is_worse(&worst.baseline, &worst.tonight))
    }

    /// How many planned runs have no outcome. A run that never ended counts as lost, like one that failed.
    pub(super) fn lost(&self, night: &Column) -> u32 {
        self.planned.saturating_sub(night.total().runs())
    }

    fn a_whole_night_could_alarm(&self) -> bool {
        self.cut_short_of.is_some_and(|rounds| {
            let whole = |own: &Count| Count::new(0, rounds.max(own.runs()));
            let night = Vec::from_iter(self.tonight.scored().iter().map(whole));
            !self.test.is_blind(&self.baseline.scored(), &night)
        })
    }

    fn has_unjudged_runs(&self) -> bool {
        let mut nights = [&self.baseline, &self.tonight].into_iter().chain(&self.rerun);
        nights.any(|night| night.sum(|tally| tally.unjudged) > 0)
    }

    /// A slow or failing provider is no regression, whether it was so tonight or on the baseline's night.
    fn faults_could_explain(&self) -> bool {
        let Counts { baseline, tonight, rerun } =
            self.counts(false, |column, yes| self.with_faults_as(column, yes));
        let is_confirmed =
            rerun.is_none_or(|rerun| self.test.confirms(&baseline, &tonight, &rerun));
        !(self.test.suspects(&baseline, &tonight) && is_confirmed)
    }

    /// Whether half of the runs are open, tonight or else in the `rerun`, or the check would alarm had its open and lost
    /// runs gone the bad way.
    fn could_hide_a_regression(&self, rerun: Option<&Column>) -> bool {
        let alarms = |worst: &Counts| match rerun.and(worst.rerun.as_ref()) {
            Some(rerun) => self.test.confirms(&worst.baseline, &worst.tonight, rerun),
            None => self.test.fails_alone(&worst.baseline, &worst.tonight),
        };
        is_half_open(rerun.unwrap_or(&self.tonight)) || self.worst_cases().iter().any(alarms)
    }

    /// The counts had the faults gone the bad way. The cap on turns is part of what all nights measure, so its runs go the
    /// same way in all: as no, and where yes is bad also as yes.
    fn worst_cases(&self) -> Vec<Counts> {
        let counts = |caps_are_yes: bool| {
            self.counts(true, |column, yes| {
                let counts = match std::ptr::eq(column, &self.baseline) {
                    true => self.with_faults_as(column, yes),
                    false => column.tallies().map(|tally| tally.with_faults_as(yes)).collect(),
                };
                let moved = |(count, tally): (&Count, &Tally)| {
                    let capped = if caps_are_yes { tally.unsettled - tally.timed_out } else { 0 };
                    Count::new(count.successes() + capped, count.failures() - capped)
                };
                counts.iter().zip(column.tallies()).map(moved).collect()
            })
        };
        [counts(false)]
            .into_iter()
            .chain((self.test.bad == Verdict::Higher).then(|| counts(true)))
            .collect()
    }

    /// `count` is told whether to take a night's unknown runs as yes: so that they go `towards_an_alarm`, or away from one.
    fn counts(
        &self,
        towards_an_alarm: bool,
        count: impl Fn(&Column, bool) -> Vec<Count>,
    ) -> Counts {
        let yes = (self.test.bad == Verdict::Higher) == towards_an_alarm;
        Counts {
            baseline: count(&self.baseline, !yes),
            tonight: count(&self.tonight, yes),
            rerun: self.rerun.as_ref().map(|rerun| count(rerun, yes)),
        }
    }

    /// The counts had the doubtful and timed-out runs all been `yes`. Errors stay out, unless the judge lost runs too.
    fn with_faults_as(&self, night: &Column, yes: bool) -> Vec<Count> {
        let keeps_errors = self.has_unjudged_runs();
        let count = |tally: &Tally| {
            Tally { errors: if keeps_errors { tally.errors } else { 0 }, ..*tally }
                .with_faults_as(yes)
        };
        night.tallies().map(count).collect()
    }
}

fn is_half_open(night: &Column) -> bool {
    let open = night.sum(Tally::open);
    open > 0 && 2 * open >= night.total().runs()
}
