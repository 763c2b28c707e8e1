//! One agent, variant, class and metric against the baseline.

use serde::Serialize;

use super::GatedJob;
use super::nights::Nights;
use super::pairing::{Cell, Pair};
use crate::job::{Baseline, JobId};
use crate::stats::{ALPHA, Count, GateStatus, Interval, Tally, Verdict};
use crate::suite::ArmIndex;
use crate::suite::Suite;
use crate::tally::Column;
use crate::task::prompt::Class;

/// The most prompts that a check lists as having moved.
const MOVED: usize = 10;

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
    /// The successes and runs in the baseline. `tonight` has the same for this job.
    pub baseline: Count,
    pub tonight: Count,
    pub lost: u32,
    /// The runs that were capped with their answer open, or are doubtful: in this job, and in the baseline.
    /// The baseline's unjudged runs are among its own.
    pub open: u32,
    pub open_in_baseline: u32,
    /// The count of the fresh runs that were made to confirm a worse result, if any were.
    pub rerun: Option<Count>,
    /// Tonight's rate minus the baseline's, and its interval corrected for the number of checks.
    pub estimate: Option<f64>,
    pub these_prompts: Interval,
    /// The prompts that worsened most. Empty unless the check came out worse than the baseline.
    pub moved: Vec<Moved>,
    /// What the baseline's own configuration did when it was run again.
    pub control: Option<Control>,
    /// Each compared prompt's index in tonight's suite, with its count in the baseline.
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

impl GatedJob<'_> {
    pub(super) fn check(&self, cell: &Cell, nights: &Nights, baseline: &Baseline) -> Check {
        let suite = &self.job.suite;
        let Nights { baseline: before, tonight, rerun, .. } = nights;
        let outcome = nights.decide();
        let worse = matches!(
            outcome.status,
            GateStatus::Suspect | GateStatus::Unconfirmed | GateStatus::Regressed
        );
        let control =
            self.control.zip(rerun.as_ref()).filter(|_| outcome.status == GateStatus::Regressed);
        Check {
            before: cell.prompts.iter().map(|prompt| prompt.tonight).zip(before.scored()).collect(),
            agent: suite.agents[cell.agent.tonight].name.clone(),
            variant: suite.variants[cell.variant.tonight].name.clone(),
            class: cell.class,
            metric: suite.metrics[cell.metric.tonight].name.clone(),
            bad: cell.bad,
            status: outcome.status,
            prompts: cell.prompts.len(),
            baseline: before.total(),
            tonight: tonight.total(),
            lost: nights.lost(tonight),
            open: [tonight].into_iter().chain(rerun).map(|night| night.sum(Tally::open)).sum(),
            open_in_baseline: before.sum(|tally| tally.open() + tally.unjudged),
            rerun: rerun.as_ref().map(Column::total),
            estimate: outcome.estimate,
            these_prompts: outcome.these_prompts,
            moved: if worse { moved(suite, cell, before, tonight) } else { Vec::new() },
            control: control
                .and_then(|(control, rerun)| attribute(cell, baseline, control, before, rerun)),
        }
    }
}

fn moved(suite: &Suite, cell: &Cell, before: &Column, tonight: &Column) -> Vec<Moved> {
    let sign = if cell.bad == Verdict::Lower { -1.0 } else { 1.0 };
    let worsening = |moved: &Moved| sign * (moved.tonight.share() - moved.baseline.share());
    let each = cell.prompts.iter().zip(before.scored().into_iter().zip(tonight.scored()));
    let each = each.filter(|(prompt, _)| !suite.prompts[prompt.tonight].holdout).map(
        |(prompt, (baseline, tonight))| {
            let prompt = &suite.prompts[prompt.tonight];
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

/// Finds the cause of a regression, by comparing the old configuration's fresh runs (`control`)
/// with its old runs (`before`) and with the new configuration's rerun (`again`).
fn attribute(
    cell: &Cell,
    baseline: &Baseline,
    control: &Baseline,
    before: &Column,
    again: &Column,
) -> Option<Control> {
    let old = &baseline.suite;
    let now = &control.suite;
    let agent =
        now.agents.iter().position(|agent| agent.name == old.agents[cell.agent.baseline].name)?;
    let variant = now
        .variants
        .iter()
        .position(|variant| variant.name == old.variants[cell.variant.baseline].name)?;
    let tally = |prompt: &Pair| {
        let prompt =
            now.prompts.iter().position(|other| other.id == old.prompts[prompt.baseline].id)?;
        Some(control.tally(ArmIndex { agent, variant }, prompt, cell.metric.baseline))
    };
    let column: Column = cell.prompts.iter().map(tally).collect::<Option<_>>()?;
    let worse =
        |a: &Column, b: &Column| !column.lost_too_many() && a.compare(b, ALPHA).verdict == cell.bad;
    let cause = match (worse(before, &column), worse(&column, again)) {
        (false, true) => Cause::YourChange,
        (true, false) => Cause::ModelMoved,
        (true, true) => Cause::Both,
        (false, false) => Cause::Unclear,
    };
    Some(Control { job: control.job.clone(), count: column.total(), cause })
}
