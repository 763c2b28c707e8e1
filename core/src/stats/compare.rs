//! The difference between two arms, paired by prompt.

use serde::{Deserialize, Serialize};
use statrs::function::factorial::ln_binomial;

use super::strata::{self, Stratum, Weighted};
use super::{Count, EPSILON, Interval, hull, mean, normal_quantile, population_interval};

/// The weight of the pseudo-prompt in a difference.
pub(super) const PSEUDO_PROMPT: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Comparison {
    /// How many prompts have runs in both arms.
    pub prompts: usize,
    pub estimate: Option<f64>,
    pub p_up: f64,
    pub p_down: f64,
    pub these_prompts: Interval,
    pub similar_prompts: Interval,
    pub verdict: Verdict,
    pub verdict_similar: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Higher,
    Lower,
    Inconclusive,
}

impl Verdict {
    /// A verdict is always read off its interval, so the two cannot disagree.
    pub fn of([low, high]: Interval) -> Self {
        match (low > 0.0, high < 0.0) {
            (true, _) => Self::Higher,
            (_, true) => Self::Lower,
            _ => Self::Inconclusive,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Compares the rate of `b` minus that of `a`. Both must list the same prompts in the same order.
pub fn compare(a: &[Count], b: &[Count], alpha: f64) -> Comparison {
    compare_in_strata(&strata::by_prompt(a, b), alpha)
}

/// Compares the second arm's rate minus the first's. Where every stratum is a pair of runs, the test is the sign test.
pub fn compare_in_strata(prompts: &[Vec<Stratum<Count>>], alpha: f64) -> Comparison {
    let pairs = strata::weighted(prompts, Count::runs);
    let difference = |own: &Weighted<Count>| own.weight * (own.b.share() - own.a.share());
    let differences =
        Vec::from_iter(pairs.iter().map(|own| own.iter().map(difference).sum::<f64>()));
    let estimate = mean(&differences).map(|d| if d.abs() < EPSILON { 0.0 } else { d });
    let (p_up, p_down) = exact_tails(&pairs);
    let tail = alpha / 2.0;
    let these = estimate.map_or([-1.0, 1.0], |d| {
        let half = Spread::of(&pairs).half_width(tail);
        [lower_bound(d, half, p_up, tail), 0.0 - lower_bound(-d, half, p_down, tail)]
    });
    let similar = hull(these, population_interval(&differences, -1.0, PSEUDO_PROMPT, alpha));
    Comparison {
        prompts: pairs.len(),
        estimate,
        p_up,
        p_down,
        these_prompts: these,
        similar_prompts: similar,
        verdict: Verdict::of(these),
        verdict_similar: Verdict::of(similar),
    }
}

/// The runs in each arm at which the interval for these prompts would be under `half_width` on each
/// side. `None` if that is more than a job could hold.
pub fn runs_for_half_width(
    prompts: &[Vec<Stratum<Count>>],
    half_width: f64,
    alpha: f64,
) -> Option<u32> {
    let pairs = strata::weighted(prompts, Count::runs);
    let now = Spread::of(&pairs);
    let runs: u32 = pairs.iter().flatten().map(|own| own.b.runs()).sum();
    (runs.max(1)..=100_000).find(|more| {
        let share = f64::from(runs) / f64::from(*more);
        let then = Spread { variance: now.variance * share, step: now.step * share };
        then.half_width(alpha / 2.0) < half_width
    })
}

/// The variance between runs of one prompt that would make a difference as uncertain as this one is. Twins leave less
/// than [`noise`](super::noise) finds.
pub fn noise_in_strata(prompts: &[Vec<Stratum<Count>>]) -> f64 {
    let pairs = strata::weighted(prompts, Count::runs);
    let runs: u32 = pairs.iter().flatten().map(|own| own.b.runs()).sum();
    Spread::of(&pairs).variance * f64::from(runs) / 2.0
}

/// The exact test's tails: the chances that B gets at least, and at most, its observed successes if
/// each stratum's successes are dealt between the arms at random.
fn exact_tails(pairs: &[Vec<Weighted<Count>>]) -> (f64, f64) {
    // `chances[i]` is the chance that B has `least + i` successes.
    let mut least = 0;
    let mut chances = vec![1.0];
    for Weighted { a, b, .. } in pairs.iter().flatten() {
        let in_a = u64::from(a.runs());
        let in_b = u64::from(b.runs());
        let total = a.successes() + b.successes();
        let dealt = u64::from(total.saturating_sub(a.runs()))..=u64::from(total.min(b.runs()));
        let total = u64::from(total);
        least += *dealt.start() as usize;
        let ways = ln_binomial(in_a + in_b, total);
        let step: Vec<f64> = dealt
            .map(|j| (ln_binomial(in_b, j) + ln_binomial(in_a, total - j) - ways).exp())
            .collect();
        let mut next = vec![0.0; chances.len() + step.len() - 1];
        for (j, q) in step.iter().enumerate() {
            next[j..].iter_mut().zip(&chances).for_each(|(sum, p)| *sum += p * q);
        }
        // Dropping the ends that have underflowed keeps a large job's convolution narrow.
        let lives = |p: &f64| *p >= f64::MIN_POSITIVE;
        next.truncate(next.iter().rposition(lives).map_or(0, |last| last + 1));
        least += next.drain(..next.iter().position(lives).unwrap_or(0)).len();
        chances = next;
    }
    let observed: usize = pairs.iter().flatten().map(|own| own.b.successes() as usize).sum();
    let tail = |within: fn(&usize, &usize) -> bool| {
        let terms = (least..).zip(&chances).filter(|(successes, _)| within(successes, &observed));
        terms.fold(0.0, |sum, (_, p)| sum + p).min(1.0)
    };
    (tail(usize::ge), tail(usize::le))
}

/// How far a difference could be off by chance.
#[derive(Default)]
struct Spread {
    variance: f64,
    /// How far one run moves the difference.
    step: f64,
}

impl Spread {
    fn of(pairs: &[Vec<Weighted<Count>>]) -> Self {
        let mut sums = Self::default();
        for Weighted { a, b, weight } in pairs.iter().flatten() {
            let square = weight * weight;
            let [in_a, in_b] = [a.runs(), b.runs()].map(f64::from);
            let successes = f64::from(a.successes() + b.successes());
            sums.variance += square * successes * (in_a + in_b - successes)
                / ((in_a + in_b - 1.0) * in_a * in_b);
            sums.step += square / in_a.min(in_b);
        }
        let scale = (pairs.len() as f64).powi(2);
        Self { variance: sums.variance / scale, step: sums.step / scale }
    }

    fn half_width(&self, tail: f64) -> f64 {
        -normal_quantile(tail) * (self.variance + self.step * self.step).sqrt() + self.step / 2.0
    }
}

/// A bound that is above zero exactly when the difference is and the exact test rejects.
fn lower_bound(difference: f64, half_width: f64, p: f64, tail: f64) -> f64 {
    let bound = (difference - half_width).max(-1.0);
    let rejects = difference > 0.0 && p < tail * (1.0 - 1e-9);
    match (rejects, bound > 0.0) {
        (false, _) => bound.min(0.0),
        (true, true) => bound,
        (true, false) => {
            difference * (1.0 - normal_quantile(tail) / normal_quantile(p.max(1e-300)))
        }
    }
}
