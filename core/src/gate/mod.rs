//! The nightly gate: whether these prompts got worse than a baseline, or crossed a fixed threshold.
//!
//! Its report follows from a job's stored runs alone, so it reads the same whenever it is asked for.

mod baseline;
mod pairing;
mod threshold;

pub use baseline::Baseline;
pub use pairing::Pairing;
pub use threshold::{Threshold, ThresholdCheck};

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::job::{Job, JobId};
use crate::plan::{self, Run};
use crate::prompt::Class;
use crate::results::{Column, RunRecord, Status, Tallies};
use crate::stats::{self, ALPHA, Count, GateStatus, Interval, Night, Verdict};
use crate::suite::Suite;
use pairing::Subject;

/// Prompts that a check names as having moved.
const MOVED: usize = 10;

/// What a gated job freezes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    /// `None` leaves only the suite's thresholds.
    pub baseline: Option<Baseline>,
    /// After a regression, the baseline's own configuration is run again.
    pub rerun_baseline: bool,
}

impl Gate {
    /// The two-sided level of each of its checks on `suite`, if it has any.
    pub fn level(&self, suite: &Suite) -> Option<f64> {
        let checks = Pairing::new(suite, &self.baseline.as_ref()?.suite).subjects.len();
        (checks > 0).then(|| 2.0 * ALPHA / checks as f64)
    }
}

/// Whether any of the suite's thresholds applies to what its flags have left of it.
pub fn has_thresholds(suite: &Suite) -> bool {
    !threshold::checks(suite, &Tallies::default()).is_empty()
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GateReport {
    pub status: GateStatus,
    pub baseline: Option<JobId>,
    pub checks: Vec<Check>,
    pub thresholds: Vec<ThresholdCheck>,
    /// What is not as it was in the baseline.
    pub differences: Vec<String>,
    pub left_out: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub agent: String,
    pub variant: String,
    pub class: Class,
    pub metric: String,
    /// The direction that counts as worse.
    pub bad: Verdict,
    pub status: GateStatus,
    pub prompts: usize,
    /// Successes and runs.
    pub baseline: Count,
    pub tonight: Count,
    pub lost: u32,
    /// The fresh runs that confirmed it or did not.
    pub rerun: Option<Count>,
    /// Tonight's rate minus the baseline's, and its interval corrected for the number of checks.
    pub estimate: Option<f64>,
    pub these_prompts: Interval,
    /// Where it was worse, the prompts that moved most.
    pub moved: Vec<Moved>,
    /// What the baseline's own configuration did when it was run again.
    pub control: Option<Control>,
    /// The baseline's count for each compared prompt, by its place in tonight's suite.
    #[serde(skip)]
    pub before: Vec<(usize, Count)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Moved {
    pub id: String,
    pub text: String,
    pub baseline: Count,
    pub tonight: Count,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Control {
    pub job: JobId,
    pub count: Count,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The old configuration still does as it did, and the new one does worse than it.
    YourChange,
    /// The old configuration has got worse too.
    ModelMoved,
    Both,
    Unclear,
}

/// A job under the gate.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub job: &'a Job,
    pub status: Status,
    /// With any reruns.
    pub runs: &'a [RunRecord],
    pub baseline: Option<&'a Baseline>,
    /// The baseline's configuration, run again.
    pub control: Option<&'a Baseline>,
}

impl Trial<'_> {
    pub fn report(&self) -> GateReport {
        let suite = &self.job.suite;
        let (reruns, first): (Vec<&RunRecord>, Vec<_>) =
            self.runs.iter().partition(|record| record.is_rerun(suite));
        let (tonight, again) =
            (Tallies::new(suite, first), Tallies::new(suite, reruns.iter().copied()));
        let rerun: HashSet<_> = reruns
            .iter()
            .map(|record| (record.run.agent, record.run.variant, record.run.prompt))
            .collect();
        let mut report = GateReport {
            status: GateStatus::Invalid,
            baseline: self.baseline.map(|baseline| baseline.job.clone()),
            checks: Vec::new(),
            thresholds: threshold::checks(suite, &tonight),
            differences: Vec::new(),
            left_out: Vec::new(),
        };
        if let Some(baseline) = self.baseline {
            let pairing = Pairing::new(suite, &baseline.suite);
            for subject in &pairing.subjects {
                let was_rerun = subject
                    .prompts
                    .iter()
                    .all(|prompt| rerun.contains(&(subject.agent.0, subject.variant.0, prompt.0)));
                let tallies = (&tonight, was_rerun.then_some(&again));
                report.checks.push(self.check(subject, pairing.subjects.len(), baseline, tallies));
            }
            (report.differences, report.left_out) = (
                pairing.differences(self.job, self.runs, baseline),
                [pairing.unmeasured(baseline), pairing.left_out].concat(),
            );
        }
        report.settle(self.status == Status::Complete);
        report
    }

    /// For two finished jobs, where nothing will be rerun: what is worse is taken as it stands.
    pub fn report_without_rerun(&self) -> GateReport {
        let mut report = self.report();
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
            let subject = (
                &suite.agents[run.agent].name,
                &suite.variants[run.variant].name,
                suite.prompts[run.prompt].class,
            );
            checks.iter().any(|check| {
                check.status == GateStatus::Suspect
                    && (&check.agent, &check.variant, check.class) == subject
            })
        };
        plan::rounds(suite, suite.repeats + 1..=2 * suite.repeats)
            .into_iter()
            .filter(suspect)
            .collect()
    }

    /// The baseline's suite, cut down to what has regressed, with tonight's repeats and new seeds.
    pub fn control_suite(&self) -> Option<Suite> {
        let (baseline, checks) = (self.baseline?, self.report().checks);
        let subjects = Pairing::new(&self.job.suite, &baseline.suite).subjects;
        let regressed: Vec<Subject> = subjects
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
            agents: keep(&baseline.suite.agents, regressed.iter().map(|subject| subject.agent.1)),
            variants: keep(
                &baseline.suite.variants,
                regressed.iter().map(|subject| subject.variant.1),
            ),
            prompts: keep(
                &baseline.suite.prompts,
                regressed.iter().flat_map(|subject| &subject.prompts).map(|prompt| prompt.1),
            ),
            repeats: self.job.suite.repeats,
            seed: crate::digest::derive(baseline.suite.seed, &["control"]),
            ..baseline.suite.clone()
        })
    }

    fn check(
        &self,
        subject: &Subject,
        checks: usize,
        baseline: &Baseline,
        (tonight, again): (&Tallies, Option<&Tallies>),
    ) -> Check {
        let suite = &self.job.suite;
        let Subject { agent, variant, metric, class, ref prompts, bad } = *subject;
        let column = |tallies: &Tallies| {
            Column(
                prompts.iter().map(|p| tallies.get((agent.0, variant.0), p.0, metric.0)).collect(),
            )
        };
        let before = Column(
            prompts.iter().map(|p| baseline.tally((agent.1, variant.1), p.1, metric.1)).collect(),
        );
        let (tonight, again) = (column(tonight), again.map(column));

        // Where the judge failed, a check can alarm only if it would whichever way the lost runs went.
        let unjudged = [&before, &tonight]
            .into_iter()
            .chain(&again)
            .any(|column| column.sum(|tally| tally.unjudged) > 0);
        let counts = |column: &Column, lost_are_yes: bool| match unjudged {
            true => column.0.iter().map(|tally| tally.with_lost_as(lost_are_yes)).collect(),
            false => column.scored(),
        };
        let (first, second) = (
            counts(&tonight, bad == Verdict::Lower),
            again.as_ref().map(|c| counts(c, bad == Verdict::Lower)),
        );
        // Runs that never ended are as lost as those that failed.
        let missing = |column: &Column| {
            (prompts.len() as u32 * suite.repeats).saturating_sub(column.total().runs())
        };
        let night = |counts, column| Night {
            counts,
            scored: Column::total(column).runs(),
            lost: missing(column),
        };
        let rerun =
            second.as_deref().zip(again.as_ref()).map(|(counts, column)| night(counts, column));
        let outcome = stats::gate(
            &counts(&before, bad != Verdict::Lower),
            night(&first, &tonight),
            rerun,
            bad,
            checks,
            ALPHA,
        );

        let worse = matches!(
            outcome.status,
            GateStatus::Suspect | GateStatus::Unconfirmed | GateStatus::Regressed
        );
        Check {
            before: prompts.iter().map(|prompt| prompt.0).zip(before.scored()).collect(),
            agent: suite.agents[agent.0].name.clone(),
            variant: suite.variants[variant.0].name.clone(),
            class,
            metric: suite.metrics[metric.0].name.clone(),
            bad,
            status: outcome.status,
            prompts: prompts.len(),
            baseline: before.total(),
            tonight: tonight.total(),
            lost: missing(&tonight),
            rerun: again.as_ref().map(Column::total),
            estimate: outcome.estimate.filter(|_| !unjudged),
            these_prompts: outcome.these_prompts,
            moved: if worse { moved(suite, subject, &before, &tonight) } else { Vec::new() },
            control: (self
                .control
                .zip(again.as_ref())
                .filter(|_| outcome.status == GateStatus::Regressed))
            .and_then(|(control, again)| attribute(subject, baseline, control, &before, again)),
        }
    }
}

fn moved(suite: &Suite, subject: &Subject, before: &Column, tonight: &Column) -> Vec<Moved> {
    let sign = if subject.bad == Verdict::Lower { -1.0 } else { 1.0 };
    let worsening = |moved: &Moved| sign * (moved.tonight.share() - moved.baseline.share());
    let each = subject.prompts.iter().zip(before.scored().into_iter().zip(tonight.scored())).map(
        |(prompt, (baseline, tonight))| {
            let prompt = &suite.prompts[prompt.0];
            Moved {
                id: prompt.id.clone(),
                text: crate::text::brief(&prompt.text, 200),
                baseline,
                tonight,
            }
        },
    );
    let mut moved: Vec<Moved> = each.filter(|moved| worsening(moved) > 0.0).collect();
    moved.sort_by(|a, b| worsening(b).total_cmp(&worsening(a)));
    moved.truncate(MOVED);
    moved
}

/// Sets the old configuration's new runs between its old runs and the new configuration's rerun.
fn attribute(
    subject: &Subject,
    baseline: &Baseline,
    control: &Baseline,
    before: &Column,
    again: &Column,
) -> Option<Control> {
    let (old, now) = (&baseline.suite, &control.suite);
    let agent =
        now.agents.iter().position(|agent| agent.name == old.agents[subject.agent.1].name)?;
    let variant = now
        .variants
        .iter()
        .position(|variant| variant.name == old.variants[subject.variant.1].name)?;
    let tally = |prompt: &(usize, usize)| {
        let prompt = now.prompts.iter().position(|other| other.id == old.prompts[prompt.1].id)?;
        Some(control.tally((agent, variant), prompt, subject.metric.1))
    };
    let column = Column(subject.prompts.iter().map(tally).collect::<Option<_>>()?);
    let worse = |a: &Column, b: &Column| {
        !column.lost_too_many() && a.compare(b, ALPHA).verdict == subject.bad
    };
    let cause = match (worse(before, &column), worse(&column, again)) {
        (false, true) => Cause::YourChange,
        (true, false) => Cause::ModelMoved,
        (true, true) => Cause::Both,
        (false, false) => Cause::Unclear,
    };
    Some(Control { job: control.job.clone(), count: column.total(), cause })
}

impl GateReport {
    /// The gravest status of any check. A threshold that is met does not hide that every comparison is blind.
    fn settle(&mut self, valid: bool) {
        let thresholds = self.thresholds.iter().map(|check| check.status);
        let thresholds =
            thresholds.filter(|status| *status != GateStatus::Pass || self.checks.is_empty());
        let gravest = self.checks.iter().map(|check| check.status).chain(thresholds).max();
        self.status = gravest.filter(|_| valid).unwrap_or(GateStatus::Invalid);
    }
}
