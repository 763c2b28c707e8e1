//! `--stop-early`: a class ends once its checks look no worse than in the baseline.

use std::collections::HashMap;

use super::pairing::Cell;
use super::{GatedJob, Pairing};
use crate::job::Gate;
use crate::job::plan::{self, Run};
use crate::stats::{GateTest, QuietLook};
use crate::suite::{ArmIndex, Suite};
use crate::tally::{Status, Tallies};
use crate::task::prompt::Class;

/// The runs that stop or go on together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Part {
    arm: ArmIndex,
    class: Class,
}

impl Part {
    fn of_run(suite: &Suite, run: Run) -> Self {
        Self { arm: run.arm(), class: suite.prompts[run.prompt].class }
    }

    fn of_cell(cell: &Cell) -> Self {
        Self {
            arm: ArmIndex { agent: cell.agent.tonight, variant: cell.variant.tonight },
            class: cell.class,
        }
    }

    /// A threshold is held against the rate itself, which needs all its runs.
    fn has_a_threshold(self, suite: &Suite) -> bool {
        let variant = &suite.variants[self.arm.variant];
        let of_rates = suite.thresholds.iter().map(|own| (Some(own.class), &own.variant));
        let of_amounts = suite.amount_thresholds.iter().map(|own| (own.class, &own.variant));
        of_rates.chain(of_amounts).any(|(class, named)| {
            class.is_none_or(|class| class == self.class) && variant.is_held_to(named.as_ref())
        })
    }
}

impl Gate {
    /// The last round that is made before anything is looked at.
    pub fn first_rounds(&self, suite: &Suite) -> u32 {
        self.looks(suite).first().map_or(suite.repeats, |look| look.round)
    }

    /// The runs of a night on which nothing has changed, reruns included. It errs on the high side.
    pub fn runs_on_a_quiet_night(&self, suite: &Suite) -> f64 {
        let cells =
            self.baseline.as_ref().map(|baseline| Pairing::new(suite, &baseline.suite).cells);
        let rounds = |run: Run| {
            let part = Part::of_run(suite, run);
            let checks = cells.iter().flatten().filter(|cell| Part::of_cell(cell) == part).count();
            let may_stop = checks > 0 && !part.has_a_threshold(suite);
            QuietLook::expected_rounds(
                &if may_stop { self.looks(suite) } else { Vec::new() },
                suite.repeats,
                checks,
            )
        };
        plan::rounds(suite, 1..=1).into_iter().map(rounds).sum()
    }

    fn looks(&self, suite: &Suite) -> Vec<QuietLook> {
        if self.stops_early { QuietLook::all(suite.repeats) } else { Vec::new() }
    }
}

impl GatedJob<'_> {
    /// The runs up to the next look, of each class that goes on. It goes by the runs alone, so a resumed job goes on
    /// where it stopped.
    pub fn runs_to_the_next_look(&self) -> Vec<Run> {
        let suite = &self.job.suite;
        let Some(gate) = self.job.gate().filter(|gate| gate.stops_early) else { return Vec::new() };
        let looks = gate.looks(suite);
        let tonight = Tallies::new(suite, self.runs.iter().filter(|run| !run.is_rerun(suite)));
        let cells = self
            .baseline
            .map(|baseline| Pairing::new(suite, &baseline.suite).cells)
            .unwrap_or_default();
        let is_quiet = |part: Part, level| {
            let mut own = cells.iter().filter(|cell| Part::of_cell(cell) == part).peekable();
            let is_quiet = |cell: &Cell| {
                let test = GateTest { bad: cell.bad, checks: cells.len(), rerun: gate.rerun };
                self.baseline.is_some_and(|baseline| {
                    self.nights(cell, baseline, &tonight, test).is_quiet(level)
                })
            };
            !part.has_a_threshold(suite) && own.peek().is_some() && own.all(is_quiet)
        };
        let next_rounds = |(part, made): (Part, u32)| {
            let place = looks.iter().position(|look| look.round == made)?;
            let last = looks.get(place + 1).map_or(suite.repeats, |look| look.round);
            (!is_quiet(part, looks[place].level)).then_some((part, made + 1..=last))
        };
        let next: HashMap<_, _> =
            self.rounds_queued().into_iter().filter_map(next_rounds).collect();
        let mut runs = plan::rounds(suite, 1..=suite.repeats);
        runs.retain(|run| {
            next.get(&Part::of_run(suite, *run)).is_some_and(|rounds| rounds.contains(&run.repeat))
        });
        runs
    }

    pub(super) fn rounds_planned(&self, cell: &Cell) -> u32 {
        let queued = self.stops_early().then(|| self.rounds_queued().remove(&Part::of_cell(cell)));
        queued.flatten().unwrap_or(self.job.suite.repeats)
    }

    pub(super) fn runs_spared(&self) -> usize {
        let suite = &self.job.suite;
        let queued = self.runs.iter().filter(|run| !run.is_rerun(suite)).count();
        if self.stops_early() && self.status == Status::Complete {
            suite.planned_runs() - queued
        } else {
            0
        }
    }

    fn stops_early(&self) -> bool {
        self.job.gate().is_some_and(|gate| gate.stops_early)
    }

    fn rounds_queued(&self) -> HashMap<Part, u32> {
        let suite = &self.job.suite;
        let mut rounds = HashMap::new();
        for record in self.runs.iter().filter(|run| !run.is_rerun(suite)) {
            let last = rounds.entry(Part::of_run(suite, record.run)).or_default();
            *last = record.run.repeat.max(*last);
        }
        rounds
    }
}
