//! How far runs with an unknown outcome could move a rate or a difference.
//!
//! In these functions a [`Count`] includes its unknown runs, as failures.

use serde::Serialize;

use super::{Comparison, Count, Interval, compare, rate};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bounds {
    /// The lowest and the highest estimate that the unknown runs could lead to.
    pub range: [Option<f64>; 2],
    pub these_prompts: Interval,
    pub similar_prompts: Interval,
}

pub fn rate_bounds(counts: &[Count], unknown: &[u32], alpha: f64) -> Bounds {
    let low = rate(counts, alpha);
    let high = rate(&as_successes(counts, unknown), alpha);
    Bounds {
        range: [low.estimate, high.estimate],
        these_prompts: [low.these_prompts[0], high.these_prompts[1]],
        similar_prompts: [low.similar_prompts[0], high.similar_prompts[1]],
    }
}

/// The bounds on the rate of `b` minus that of `a`.
pub fn compare_bounds(
    a: &[Count],
    unknown_a: &[u32],
    b: &[Count],
    unknown_b: &[u32],
    alpha: f64,
) -> Bounds {
    let low = compare(&as_successes(a, unknown_a), b, alpha);
    let high = compare(a, &as_successes(b, unknown_b), alpha);
    Bounds::between(low, high)
}

impl Bounds {
    /// From the comparison had the unknown runs gone against the second arm, to that had they gone for it.
    pub fn between(low: Comparison, high: Comparison) -> Self {
        Bounds {
            range: [low.estimate, high.estimate],
            these_prompts: [low.these_prompts[0], high.these_prompts[1]],
            similar_prompts: [low.similar_prompts[0], high.similar_prompts[1]],
        }
    }
}

fn as_successes(counts: &[Count], unknown: &[u32]) -> Vec<Count> {
    counts
        .iter()
        .zip(unknown)
        .map(|(c, unknown)| Count::new(c.successes() + unknown, c.failures() - unknown))
        .collect()
}
