//! The looks of an A/B that may stop early, which must share out their chance of error.

use serde::Serialize;

use super::{Interval, Verdict};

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
