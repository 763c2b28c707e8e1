//! The nightly gate: whether these prompts got worse than a baseline, or crossed a fixed threshold.
//!
//! Its report follows from a job's stored runs alone, so it reads the same whenever it is asked for.

mod amounts;
mod check;
mod differences;
mod gaps;
mod nights;
mod pairing;
mod pool;
mod quiet;
mod threshold;

pub use amounts::{AmountCheck, AmountShift};
pub use check::{Cause, Check, Control, Moved};
pub use gaps::Gap;
pub use pairing::Pairing;
pub use pool::{PoolError, pool};
pub use threshold::ThresholdCheck;

use std::collections::HashSet;

use serde::Serialize;

use super::ab::{self, Change};
use crate::job::plan::{self, Run};
use crate::job::{Baseline, Gate, Job, JobId};
use crate::stats::{GateStatus, GateTest, Rerun};
use crate::suite::Suite;
use crate::tally::{RunRecord, Status, Tallies};
use amounts::GatedAmounts;
use nights::Nights;
use pairing::Cell;

impl Gate {
    /// The two-sided significance level of each of the gate's checks on `suite`. `None` if there are no checks.
    pub fn level(&self, suite: &Suite) -> Option<f64> {
        let checks = Pairing::new(suite, &self.baseline.as_ref()?.suite).cells.len();
        (checks > 0).then(|| 2.0 * GateTest::pooled_level(checks))
    }
}

/// Whether any threshold applies to the prompts and variants that the command's flags left in the suite.
pub fn has_thresholds(suite: &Suite) -> bool {
    let none = Tallies::default();
    let amounts = GatedAmounts { suite, tonight: &none.amounts, baseline: None };
    !(threshold::checks(suite, &none).is_empty() && amounts.checks().is_empty())
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GateReport {
    pub status: GateStatus,
    pub baseline: Option<JobId>,
    /// When that job was started.
    pub baseline_created: Option<String>,
    /// The earlier jobs that the baseline counts too.
    pub pooled: Vec<JobId>,
    pub checks: Vec<Check>,
    pub thresholds: Vec<ThresholdCheck>,
    pub amounts: Vec<AmountShift>,
    pub amount_thresholds: Vec<AmountCheck>,
    /// How this job's inputs differ from the baseline's, one line for each difference.
    pub differences: Vec<String>,
    /// What another release of a harness changed in its system prompt and its tools.
    pub wire_changes: Vec<Change>,
    /// How many planned runs an early stop spared.
    pub runs_spared: usize,
    pub left_out: Vec<String>,
    /// What was left out that a pass cannot do without.
    pub gaps: Vec<Gap>,
}

/// A job under the gate.
#[derive(Clone, Copy)]
pub struct GatedJob<'a> {
    pub job: &'a Job,
    pub status: Status,
    /// All the job's runs, including any reruns.
    pub runs: &'a [RunRecord],
    pub baseline: Option<&'a Baseline>,
    /// The counts from running the baseline's configuration again, if that was done.
    pub control: Option<&'a Baseline>,
}

impl GatedJob<'_> {
    pub fn report(&self) -> GateReport {
        self.report_with(self.job.gate().map_or(Rerun::Apart, |gate| gate.rerun))
    }

    fn report_with(&self, confirmation: Rerun) -> GateReport {
        let suite = &self.job.suite;
        let (reruns, first): (Vec<&RunRecord>, Vec<_>) =
            self.runs.iter().partition(|record| record.is_rerun(suite));
        let tonight = Tallies::new(suite, first);
        let again = Tallies::new(suite, reruns.iter().copied());
        let rerun: HashSet<_> = reruns
            .iter()
            .map(|record| (record.run.agent, record.run.variant, record.run.prompt))
            .collect();
        let pairing = self.baseline.map(|baseline| Pairing::new(suite, &baseline.suite));
        let amounts = GatedAmounts {
            suite,
            tonight: &tonight.amounts,
            baseline: self.baseline.zip(pairing.as_ref()),
        };
        let mut report = GateReport {
            status: GateStatus::Invalid,
            baseline: self.baseline.map(|baseline| baseline.job.clone()),
            baseline_created: self.baseline.map(|baseline| baseline.created.clone()),
            checks: Vec::new(),
            thresholds: threshold::checks(suite, &tonight),
            amounts: amounts.shifts(),
            amount_thresholds: amounts.checks(),
            differences: Vec::new(),
            wire_changes: Vec::new(),
            runs_spared: self.runs_spared(),
            pooled: self.baseline.map(|baseline| baseline.pooled.clone()).unwrap_or_default(),
            left_out: Vec::new(),
            gaps: Vec::new(),
        };
        if let Some((baseline, pairing)) = self.baseline.zip(pairing) {
            for cell in &pairing.cells {
                let was_rerun = cell.prompts.iter().all(|prompt| {
                    rerun.contains(&(cell.agent.tonight, cell.variant.tonight, prompt.tonight))
                });
                let nights = Nights {
                    rerun: was_rerun.then(|| cell.tonight(&again)),
                    ..self.nights(
                        cell,
                        baseline,
                        &tonight,
                        GateTest {
                            bad: cell.bad,
                            checks: pairing.cells.len(),
                            rerun: confirmation,
                        },
                    )
                };
                report.checks.push(self.check(cell, &nights, baseline));
            }
            let knows_its_filters = !self.job.filtered
                || self.job.has_every_prompt
                || !suite.left_out.filters.is_empty();
            report.gaps = pairing.gaps(suite, knows_its_filters, baseline);
            report.differences = pairing.differences(self.job, self.runs, baseline);
            report.wire_changes = self.wire_changes(&pairing, baseline);
            report.left_out = [pairing.unmeasured(baseline), pairing.left_out].concat();
        }
        report.settle(self.status == Status::Complete);
        report
    }

    /// A check's runs, short of any rerun.
    fn nights(
        &self,
        cell: &Cell,
        baseline: &Baseline,
        tonight: &Tallies,
        test: GateTest,
    ) -> Nights {
        let rounds = self.rounds_planned(cell);
        Nights {
            baseline: cell.in_the_baseline(baseline),
            tonight: cell.tonight(tonight),
            rerun: None,
            planned: cell.prompts.len() as u32 * rounds,
            cut_short_of: Some(self.job.suite.repeats).filter(|whole| rounds < *whole),
            test,
        }
    }

    fn wire_changes(&self, pairing: &Pairing, baseline: &Baseline) -> Vec<Change> {
        let of_agent = |pair: &pairing::Pair| {
            let agent = &self.job.suite.agents[pair.tonight];
            let variant = pairing.variants.first()?;
            let before =
                self.job.gate()?.first_requests.get(pair.baseline)?.get(variant.baseline)?;
            let now = self.job.first_requests.get(pair.tonight)?.get(variant.tonight)?;
            let is_upgraded =
                agent.harness.version != baseline.suite.agents[pair.baseline].harness.version;
            let named = |change: Change| Change {
                what: format!("{}: {}", agent.harness, change.what),
                ..change
            };
            is_upgraded.then(|| ab::wire_changes(before, now).into_iter().map(named))
        };
        pairing.agents.iter().filter_map(of_agent).flatten().collect()
    }

    /// The report for two finished jobs. Nothing will be rerun, so a suspect check counts as a regression.
    pub fn report_without_rerun(&self) -> GateReport {
        let mut report = self.report_with(Rerun::Apart);
        for check in report.checks.iter_mut().filter(|check| check.status == GateStatus::Suspect) {
            check.status = GateStatus::Regressed;
        }
        report.settle(
            self.status == Status::Complete
                && self.baseline.is_some_and(|baseline| baseline.complete),
        );
        report
    }

    /// The runs that would confirm each suspect check: its whole class again, with new seeds.
    pub fn reruns_needed(&self) -> Vec<Run> {
        let suite = &self.job.suite;
        let checks = self.report().checks;
        let suspect = |run: &Run| {
            let cell = (
                &suite.agents[run.agent].name,
                &suite.variants[run.variant].name,
                suite.prompts[run.prompt].class,
            );
            checks.iter().any(|check| {
                check.status == GateStatus::Suspect
                    && (&check.agent, &check.variant, check.class) == cell
            })
        };
        plan::rounds(suite, suite.repeats + 1..=2 * suite.repeats)
            .into_iter()
            .filter(suspect)
            .collect()
    }

    /// The baseline's suite, cut down to what has regressed, with tonight's repeats and new seeds.
    pub fn control_suite(&self) -> Option<Suite> {
        let baseline = self.baseline?;
        let checks = self.report().checks;
        let cells = Pairing::new(&self.job.suite, &baseline.suite).cells;
        let regressed: Vec<Cell> = cells
            .into_iter()
            .zip(checks)
            .filter(|(_, c)| c.status == GateStatus::Regressed)
            .map(|(s, _)| s)
            .collect();
        fn keep<T: Clone>(items: &[T], places: impl Iterator<Item = usize>) -> Vec<T> {
            places
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .map(|place| items[place].clone())
                .collect()
        }
        (!regressed.is_empty()).then(|| Suite {
            agents: keep(&baseline.suite.agents, regressed.iter().map(|cell| cell.agent.baseline)),
            variants: keep(
                &baseline.suite.variants,
                regressed.iter().map(|cell| cell.variant.baseline),
            ),
            prompts: keep(
                &baseline.suite.prompts,
                regressed.iter().flat_map(|cell| &cell.prompts).map(|prompt| prompt.baseline),
            ),
            repeats: self.job.suite.repeats,
            seed: crate::digest::derive(baseline.suite.seed, &["control"]),
            ..baseline.suite.clone()
        })
    }
}

impl GateReport {
    /// Sets the report's status to the gravest of any check's, or to invalid unless `valid`. A
    /// threshold that is met does not hide that every comparison is blind.
    fn settle(&mut self, valid: bool) {
        // A rise that nothing could have shown has not been kept to.
        let of_amounts = self.amount_thresholds.iter().map(|check| match check.status {
            GateStatus::Blind => GateStatus::Invalid,
            status => status,
        });
        let thresholds = self.thresholds.iter().map(|check| check.status).chain(of_amounts);
        let thresholds =
            thresholds.filter(|status| *status != GateStatus::Pass || self.checks.is_empty());
        let gaps = self.gaps.iter().map(|_| GateStatus::Invalid);
        let gravest =
            self.checks.iter().map(|check| check.status).chain(thresholds).chain(gaps).max();
        self.status = gravest.filter(|_| valid).unwrap_or(GateStatus::Invalid);
    }
}
