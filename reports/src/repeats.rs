//! What more repeats would cost, for the advice to run them.

use pickrate_core::results::JobSummary;
use pickrate_core::text::count;

use crate::figures::dollars;

/// One repeat of a job: a run of each prompt in each arm.
#[derive(Clone, Copy, Debug)]
pub struct Repeat {
    pub runs: usize,
    /// The least and the most that it costs, which are equal if that was measured. `None` if it has no price.
    pub usd: Option<[f64; 2]>,
}

impl Repeat {
    pub(crate) fn of(job: &JobSummary) -> Self {
        let runs = job.runs_a_repeat;
        let usd = job.cost_usd.map(|cost| cost * runs as f64 / job.done as f64);
        Self { runs, usd: usd.filter(|usd| usd.is_finite()).map(|usd| [usd; 2]) }
    }

    /// As in "9 repeats (about $12.40)".
    pub fn times(self, repeats: u32) -> String {
        count(repeats, "repeat") + &self.in_brackets(repeats)
    }

    /// As in " (about $12.40)".
    pub(crate) fn in_brackets(self, repeats: u32) -> String {
        self.price(repeats).map(|price| format!(" ({price})")).unwrap_or_default()
    }

    /// `advice` names no number of repeats, so the price of one is added.
    pub(crate) fn priced(self, advice: &str) -> String {
        match self.price(1) {
            Some(price) => format!("{advice} Each repeat takes {price}."),
            None => advice.to_owned(),
        }
    }

    /// In dollars, or in runs where those have no price. `None` if they are free.
    fn price(self, repeats: u32) -> Option<String> {
        let in_all = |each: f64| dollars(Some(each * f64::from(repeats)));
        match self.usd {
            Some([_, 0.0]) => None,
            Some([low, high]) if low == high => Some(format!("about {}", in_all(low))),
            Some([low, high]) => Some(format!("{} to {}", in_all(low), in_all(high))),
            None => Some(count(self.runs * repeats as usize, "run")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_is_measured_or_a_range_and_an_unknown_one_is_never_free() {
        let repeats = [Some([0.5; 2]), Some([0.5, 2.0]), None, Some([0.0; 2])]
            .map(|usd| Repeat { runs: 40, usd });
        assert_eq!(
            repeats.map(|repeat| repeat.times(3)),
            [
                "3 repeats (about $1.50)",
                "3 repeats ($1.50 to $6.00)",
                "3 repeats (120 runs)",
                "3 repeats"
            ]
        );
        assert_eq!(
            [repeats[0], repeats[3]].map(|repeat| repeat.priced("Add repeats.")),
            ["Add repeats. Each repeat takes about $0.50.", "Add repeats."]
        );
    }
}
