//! Amounts, such as cost: each arm's mean, and the ratio of two arms' means.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::strata::{self, Stratum, Weighted};
use super::{Interval, Verdict, hull, mean, normal_quantile};

const UNBOUNDED: Interval = [0.0, f64::INFINITY];
/// A ratio this near to 1 differs from it by rounding alone.
const ROUNDING: f64 = 1e-9;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Amount {
    Cost,
    Tokens,
    Turns,
    Seconds,
    /// What a task's verifier gave. It is the one amount of which more is better.
    Reward,
}

impl Amount {
    pub const ALL: [Self; 5] = [Self::Cost, Self::Tokens, Self::Turns, Self::Seconds, Self::Reward];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One amount in one prompt's runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Sample {
    /// The runs whose amount is known, with its sum and the sum of its squares.
    pub runs: u32,
    pub sum: f64,
    pub squares: f64,
    /// The runs whose amount is not, such as those with no price.
    pub unknown: u32,
}

impl Sample {
    pub fn of(amount: Option<f64>) -> Self {
        match amount {
            Some(amount) => Self { runs: 1, sum: amount, squares: amount * amount, unknown: 0 },
            None => Self { unknown: 1, ..Self::default() },
        }
    }

    /// For amounts from 0 to 1: whether some run's lies between the two.
    pub fn has_a_fraction(&self) -> bool {
        self.sum != self.squares
    }

    fn mean(&self) -> f64 {
        self.sum / f64::from(self.runs)
    }

    /// The sum of the squared distances from the mean.
    fn spread(&self) -> f64 {
        (self.squares - self.sum * self.mean()).max(0.0)
    }
}

impl std::ops::AddAssign for Sample {
    fn add_assign(&mut self, other: Self) {
        self.runs += other.runs;
        self.sum += other.sum;
        self.squares += other.squares;
        self.unknown += other.unknown;
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    /// The mean of the prompts' own means.
    pub estimate: f64,
    pub similar_prompts: Interval,
}

/// `None` with no runs, and if any run's amount is unknown.
pub fn mean_amount(samples: &[Sample], alpha: f64) -> Option<Mean> {
    let means = Vec::from_iter(samples.iter().filter(|own| own.runs > 0).map(Sample::mean));
    let estimate = mean(&means).filter(|_| samples.iter().all(|own| own.unknown == 0))?;
    let prompts = means.len() as f64;
    let squares: f64 = means.iter().map(|own| (own - estimate).powi(2)).sum();
    let similar_prompts = t_quantile(means.len(), alpha).map_or(UNBOUNDED, |quantile| {
        let half = quantile * (squares / (prompts - 1.0) / prompts).sqrt();
        [(estimate - half).max(estimate.min(0.0)), estimate + half]
    });
    Some(Mean { estimate, similar_prompts })
}

/// A variant's mean over the control's. An end that is not bounded is infinite, which JSON has as `null`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Ratio {
    #[serde(rename = "ratio")]
    pub estimate: f64,
    pub these_prompts: Interval,
    pub similar_prompts: Interval,
    pub verdict: Verdict,
}

/// Both must list the same prompts in the same order. `None` if an amount is unknown or below zero, or the control's
/// are all zero.
pub fn ratio(control: &[Sample], variant: &[Sample], alpha: f64) -> Option<Ratio> {
    ratio_in_strata(&strata::by_prompt(control, variant), alpha)
}

/// Like [`ratio`], with each prompt's runs split into strata.
pub fn ratio_in_strata(prompts: &[Vec<Stratum<Sample>>], alpha: f64) -> Option<Ratio> {
    if prompts.iter().flatten().flatten().any(|own| own.unknown > 0 || own.sum < 0.0) {
        return None;
    }
    let mut between_runs = Sums::default();
    let mut between_prompts = Sums::default();
    let prompts = strata::weighted(prompts, |own| own.runs);
    for strata in &prompts {
        for Weighted { a, b, weight } in strata {
            let [n, m] = [a.runs, b.runs].map(f64::from);
            let scale = weight * weight * (n + m) / (n * m * (n + m - 1.0));
            between_runs.add(weight * a.mean(), weight * b.mean(), 1.0 / (n + m - 1.0));
            between_runs.variance_a += scale * a.spread();
            between_runs.variance_b += scale * b.spread();
        }
        let mean = |arm: fn(&Weighted<Sample>) -> Sample| {
            strata.iter().map(|own| own.weight * arm(own).mean()).sum()
        };
        between_prompts.add(mean(|own| own.a), mean(|own| own.b), 1.0);
    }
    let these_prompts = between_runs.fieller(normal_quantile(1.0 - alpha / 2.0));
    let similar =
        t_quantile(prompts.len(), alpha).map_or(UNBOUNDED, |t| between_prompts.fieller(t));
    (between_runs.a > 0.0).then(|| Ratio {
        estimate: between_runs.b / between_runs.a,
        these_prompts,
        similar_prompts: hull(these_prompts, similar),
        verdict: verdict_of(these_prompts),
    })
}

impl Ratio {
    /// Rewards are often all the same, which shows no spread. This allows for one more run that earns nothing, as the
    /// interval of a rate does. `total` is the reward of all the control's runs.
    pub fn of_rewards(self, total: f64, alpha: f64) -> Self {
        let half = normal_quantile(1.0 - alpha / 2.0) / total.max(1.0);
        let least = [(self.estimate - half).max(0.0), self.estimate + half];
        let these_prompts = hull(self.these_prompts, least);
        Self {
            these_prompts,
            similar_prompts: hull(self.similar_prompts, least),
            verdict: verdict_of(these_prompts),
            ..self
        }
    }
}

fn verdict_of([low, high]: Interval) -> Verdict {
    Verdict::of([low - 1.0 - ROUNDING, high - 1.0 + ROUNDING])
}

/// Two arms' sums. The variances are taken about the ratio under test and not about the estimate, so one huge run cannot
/// make a verdict.
#[derive(Default)]
struct Sums {
    a: f64,
    b: f64,
    variance_a: f64,
    variance_b: f64,
    covariance: f64,
}

impl Sums {
    fn add(&mut self, a: f64, b: f64, weight: f64) {
        self.a += a;
        self.b += b;
        self.variance_a += weight * a * a;
        self.variance_b += weight * b * b;
        self.covariance += weight * a * b;
    }

    /// The ratios r for which b − r × a lies within `quantile` standard errors of zero.
    fn fieller(&self, quantile: f64) -> Interval {
        let square = quantile * quantile;
        let lead = self.a * self.a - square * self.variance_a;
        let half = self.a * self.b - square * self.covariance;
        let last = self.b * self.b - square * self.variance_b;
        if lead <= 0.0 {
            return UNBOUNDED;
        }
        let root = (half * half - lead * last).max(0.0).sqrt();
        [((half - root) / lead).max(0.0), (half + root) / lead]
    }
}

/// `None` for fewer than two prompts.
fn t_quantile(prompts: usize, alpha: f64) -> Option<f64> {
    let distribution = StudentsT::new(0.0, 1.0, prompts.checked_sub(1)? as f64).ok()?;
    Some(distribution.inverse_cdf(1.0 - alpha / 2.0))
}
