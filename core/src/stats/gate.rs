//! The test behind one check of a nightly gate, and the looks that may end a quiet night early.

use serde::{Deserialize, Serialize};

use super::{ALPHA, Comparison, Count, Interval, Verdict, compare, too_many_lost};

/// A pooled gate's chance of a false alarm on one night: about one in a year.
const FALSE_ALARMS: f64 = 0.0027;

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
    /// The first runs were worse than the baseline, and the rerun did not bear that out.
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

/// How a rerun confirms a check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rerun {
    /// Each of the two must fail on its own. Two finished jobs are compared so, and so were the gates of job formats 1 and 2.
    #[default]
    Apart,
    /// A hint is enough for a rerun, and the two must then fail together.
    Pooled,
}

/// One check's test. Its levels are one-sided.
#[derive(Clone, Copy, Debug)]
pub struct GateTest {
    pub bad: Verdict,
    /// How many checks share the night's chance of a false alarm.
    pub checks: usize,
    pub rerun: Rerun,
}

impl GateTest {
    pub fn decide(
        self,
        baseline: &[Count],
        tonight: Night<'_>,
        rerun: Option<Night<'_>>,
    ) -> GateCheck {
        let status = match rerun {
            _ if tonight.is_invalid() => GateStatus::Invalid,
            _ if self.is_blind(baseline, tonight.counts) => GateStatus::Blind,
            _ if !self.suspects(baseline, tonight.counts) => GateStatus::Pass,
            None => GateStatus::Suspect,
            Some(rerun) if rerun.is_invalid() => GateStatus::Invalid,
            Some(rerun) if self.confirms(baseline, tonight.counts, rerun.counts) => {
                GateStatus::Regressed
            }
            Some(_) => GateStatus::Unconfirmed,
        };
        let decisive = match (rerun, self.rerun) {
            (Some(rerun), Rerun::Pooled) if status > GateStatus::Pass => {
                self.together(baseline, tonight.counts, rerun.counts)
            }
            _ => self.alone(baseline, tonight.counts),
        };
        GateCheck { status, estimate: decisive.estimate, these_prompts: decisive.these_prompts }
    }

    /// Whether the night is worth a rerun.
    pub fn suspects(self, baseline: &[Count], night: &[Count]) -> bool {
        match self.rerun {
            Rerun::Apart => self.fails_alone(baseline, night),
            Rerun::Pooled => self.is_worse(baseline, night, ALPHA),
        }
    }

    pub fn confirms(self, baseline: &[Count], night: &[Count], rerun: &[Count]) -> bool {
        match self.rerun {
            Rerun::Apart => self.fails_alone(baseline, rerun),
            Rerun::Pooled => self.together(baseline, night, rerun).verdict == self.bad,
        }
    }

    pub fn fails_alone(self, baseline: &[Count], night: &[Count]) -> bool {
        self.alone(baseline, night).verdict == self.bad
    }

    pub fn is_worse(self, baseline: &[Count], night: &[Count], level: f64) -> bool {
        compare(baseline, night, 2.0 * level).verdict == self.bad
    }

    /// The night, had every run gone the bad way.
    pub fn worst(self, night: &[Count]) -> Vec<Count> {
        let worst = |own: &Count| match self.bad {
            Verdict::Lower => Count::new(0, own.runs()),
            _ => Count::new(own.runs(), 0),
        };
        night.iter().map(worst).collect()
    }

    /// The level at which a night and its rerun fail together, in a gate of this many checks.
    pub fn pooled_level(checks: usize) -> f64 {
        FALSE_ALARMS / checks as f64
    }

    /// Whether even the worst night of this size, and the worst rerun, would raise no alarm.
    pub fn is_blind(self, baseline: &[Count], night: &[Count]) -> bool {
        let worst = self.worst(night);
        !(self.suspects(baseline, &worst) && self.confirms(baseline, &worst, &worst))
    }

    fn alone(self, baseline: &[Count], night: &[Count]) -> Comparison {
        compare(baseline, night, 2.0 * ALPHA / self.checks as f64)
    }

    fn together(self, baseline: &[Count], night: &[Count], rerun: &[Count]) -> Comparison {
        let sum = |(a, b): (&Count, &Count)| {
            Count::new(a.successes() + b.successes(), a.failures() + b.failures())
        };
        let both = Vec::from_iter(night.iter().zip(rerun).map(sum));
        compare(baseline, &both, 2.0 * Self::pooled_level(self.checks))
    }
}

/// After `round`, a class goes on only if one of its checks is worse at `level`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuietLook {
    pub round: u32,
    pub level: f64,
}

impl QuietLook {
    /// The looks after a third and after two thirds of `rounds`.
    pub fn all(rounds: u32) -> Vec<Self> {
        let look = |thirds: u32, level| Self { round: (thirds * rounds).div_ceil(3), level };
        let mut looks = vec![look(1, 0.3), look(2, 0.15)];
        looks.retain(|look| look.round < rounds);
        looks
    }

    /// The rounds that a class of this many `checks` makes on a quiet night, reruns included. It errs on the high side.
    pub fn expected_rounds(looks: &[Self], rounds: u32, checks: usize) -> f64 {
        let any = |level: f64| 1.0 - (1.0 - level).powi(checks as i32);
        let ends = looks.iter().map(|look| look.round).chain([rounds]);
        let first = ends.clone().next().unwrap_or(rounds);
        let later = looks
            .iter()
            .zip(ends.skip(1))
            .map(|(look, end)| any(look.level) * f64::from(end - look.round));
        f64::from(first) + later.sum::<f64>() + any(ALPHA) * f64::from(rounds)
    }
}
