//! How likely each gap between two releases is to hold the fall.

use crate::stats::Count;

/// The weight, in runs, of a class's rate in the estimate of one prompt's.
const SHRINKAGE: f64 = 3.0;
/// The ends' rates are only estimates, so a round's log-odds are halved, and held to this.
const MOST_LOG_ODDS: f64 = 3.0;

pub(super) struct Belief {
    /// Each prompt's rate at the good end and at the bad one.
    rates: Vec<[f64; 2]>,
    /// The chance of the gap after each release but the last.
    gaps: Vec<f64>,
}

impl Belief {
    pub(super) fn new(good: &[Count], bad: &[Count], releases: usize) -> Self {
        let rates = shrunk(good).into_iter().zip(shrunk(bad)).map(<[f64; 2]>::from).collect();
        Self { rates, gaps: vec![1.0 / (releases - 1) as f64; releases - 1] }
    }

    /// Takes in one round at `release`.
    pub(super) fn update(&mut self, release: usize, round: &[Count]) {
        let for_bad = |(count, [good, bad]): (&Count, &[f64; 2])| {
            f64::from(count.successes()) * (bad / good).ln()
                + f64::from(count.failures()) * ((1.0 - bad) / (1.0 - good)).ln()
        };
        let log_odds: f64 = round.iter().zip(&self.rates).map(for_bad).sum();
        let odds = (log_odds / 2.0).clamp(-MOST_LOG_ODDS, MOST_LOG_ODDS).exp();
        self.gaps[..release].iter_mut().for_each(|chance| *chance *= odds);
        let total: f64 = self.gaps.iter().sum();
        self.gaps.iter_mut().for_each(|chance| *chance /= total);
    }

    /// The chance that the fall lies between two releases.
    pub(super) fn between(&self, earlier: usize, later: usize) -> f64 {
        self.gaps[earlier..later].iter().sum()
    }
}

fn shrunk(counts: &[Count]) -> Vec<f64> {
    let mean = |part: fn(Count) -> u32| {
        f64::from(counts.iter().copied().map(part).sum::<u32>()) / counts.len() as f64
    };
    let of_the_class = (mean(Count::successes) + 0.5) / (mean(Count::runs) + 1.0);
    let rate = |own: &Count| {
        (f64::from(own.successes()) + SHRINKAGE * of_the_class)
            / (f64::from(own.runs()) + SHRINKAGE)
    };
    counts.iter().map(rate).collect()
}
