//! Decisions that are taken more than once, and so must share out their chance of error: the
//! looks of an A/B that may stop early, and the checks of a nightly gate.

use serde::{Deserialize, Serialize};

use super::{Count, Interval, Verdict, compare};

/// Whether over a tenth of the runs were lost, which is more than any result should rest on.
pub fn too_many_lost(lost: u32, scored: u32) -> bool {
    10 * u64::from(lost) > u64::from(lost) + u64::from(scored)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Look {
    pub level: f64,
    pub decision: Decision,
    pub these_prompts: Interval,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Higher,
    Lower,
    /// The difference lies strictly inside the margin.
    Equivalent,
    Inconclusive,
    Continue,
}

impl Look {
    /// The significance level of the look after `round`. Early looks share a fifth of `alpha`, and the last has the rest.
    pub fn level(round: u32, rounds: u32, alpha: f64) -> f64 {
        match (rounds, round == rounds) {
            (1, _) => alpha,
            (_, true) => 0.8 * alpha,
            (_, false) => 0.2 * alpha / f64::from(rounds - 1),
        }
    }

    /// The decision on a difference whose interval, at this look's `level`, is `these_prompts`.
    pub fn at(level: f64, these_prompts: Interval, last: bool, margin: f64) -> Self {
        let decision = match Verdict::of(these_prompts) {
            Verdict::Higher => Decision::Higher,
            Verdict::Lower => Decision::Lower,
            _ if -margin < these_prompts[0] && these_prompts[1] < margin => Decision::Equivalent,
            _ if last => Decision::Inconclusive,
            _ => Decision::Continue,
        };
        Self { level, decision, these_prompts }
    }
}

/// A night's counts, and how many of its runs were scored and lost.
#[derive(Clone, Copy, Debug)]
pub struct Night<'a> {
    pub counts: &'a [Count],
    pub scored: u32,
    pub lost: u32,
}

impl Night<'_> {
    fn is_invalid(&self) -> bool {
        too_many_lost(self.lost, self.scored)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct GateCheck {
    pub status: GateStatus,
    pub estimate: Option<f64>,
    pub these_prompts: Interval,
}

/// A check's status. The variants are in rising order of gravity, and the gravest decides the whole gate.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GateStatus {
    /// Even the worst possible night could not have raised an alarm.
    Blind,
    Pass,
    /// The first runs were worse than the baseline, and the rerun was not.
    Unconfirmed,
    /// The first runs were worse than the baseline, and have not been rerun yet.
    Suspect,
    /// Too little was compared, or too many runs are lost or open, to tell.
    Invalid,
    Regressed,
}

impl GateStatus {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Decides one check, of `checks` that are made that night. Here `alpha` is one-sided, and shared among them all.
pub fn gate(
    baseline: &[Count],
    tonight: Night<'_>,
    rerun: Option<Night<'_>>,
    bad: Verdict,
    checks: usize,
    alpha: f64,
) -> GateCheck {
    let against_baseline =
        |counts: &[Count]| compare(baseline, counts, 2.0 * alpha / checks as f64);
    let first = against_baseline(tonight.counts);
    let status = if tonight.is_invalid() {
        GateStatus::Invalid
    } else if first.verdict != bad {
        let worst = |c: &Count| {
            if bad == Verdict::Lower { Count::new(0, c.runs()) } else { Count::new(c.runs(), 0) }
        };
        let worst: Vec<Count> = tonight.counts.iter().map(worst).collect();
        if against_baseline(&worst).verdict == bad { GateStatus::Pass } else { GateStatus::Blind }
    } else {
        match rerun {
            None => GateStatus::Suspect,
            Some(rerun) if rerun.is_invalid() => GateStatus::Invalid,
            Some(rerun) if against_baseline(rerun.counts).verdict == bad => GateStatus::Regressed,
            Some(_) => GateStatus::Unconfirmed,
        }
    };
    GateCheck { status, estimate: first.estimate, these_prompts: first.these_prompts }
}
