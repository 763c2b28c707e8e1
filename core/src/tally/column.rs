//! One arm's outcomes for some prompts, and their comparison with another arm's.

use super::twins::Runs;
use crate::stats::{self, Bounds, Comparison, Count, Stratum, Tally, Verdict};

/// The tallies of some prompts, in an order that is the same for every arm.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column(pub(super) Vec<Runs<Tally>>);

/// A column whose runs have no twins.
impl FromIterator<Tally> for Column {
    fn from_iter<I: IntoIterator<Item = Tally>>(tallies: I) -> Self {
        Self(tallies.into_iter().map(Runs::from).collect())
    }
}

impl Column {
    pub fn tallies(&self) -> impl Iterator<Item = &Tally> {
        self.0.iter().map(|runs| &runs.all)
    }

    pub fn sum(&self, part: impl Fn(&Tally) -> u32) -> u32 {
        self.tallies().map(part).sum()
    }

    pub fn each(&self, part: impl Fn(&Tally) -> u32) -> Vec<u32> {
        self.tallies().map(part).collect()
    }

    pub fn scored(&self) -> Vec<Count> {
        self.tallies().map(Tally::scored).collect()
    }

    /// The successes and runs of all the prompts added together, counting only scored runs.
    pub fn total(&self) -> Count {
        Count::new(self.sum(|tally| tally.yes), self.sum(|tally| tally.no + tally.unsettled))
    }

    pub fn lost_too_many(&self) -> bool {
        stats::too_many_lost(self.sum(Tally::lost), self.total().runs())
    }

    /// Each prompt's count, with its lost runs included as failures.
    pub fn with_lost(&self) -> Vec<Count> {
        self.tallies().map(|tally| tally.with_lost_as(false)).collect()
    }

    /// How many of the scored runs could be wrong.
    pub fn doubtful(&self) -> u32 {
        self.sum(|tally| tally.doubtful_yes + tally.doubtful_no)
    }

    /// Two lists: each prompt's count with its unknown runs included as failures, and how many of its runs are unknown.
    pub fn with_unknown(&self) -> (Vec<Count>, Vec<u32>) {
        (
            self.tallies().map(|tally| tally.with_unknown_as(false)).collect(),
            self.each(Tally::unknown),
        )
    }

    /// The rate of `other` minus that of `self`. With unjudged runs there is no estimate, and there
    /// is a verdict only if it holds whichever way every lost run went.
    pub fn compare(&self, other: &Self, level: f64) -> Comparison {
        let scored = stats::compare_in_strata(&self.scored_with(other), level);
        if self.sum(|tally| tally.unjudged) + other.sum(|tally| tally.unjudged) == 0 {
            return scored;
        }
        let open = self.extremes(other, level, Tally::with_lost_as);
        Comparison {
            estimate: None,
            these_prompts: open.these_prompts,
            similar_prompts: open.similar_prompts,
            verdict: Verdict::of(open.these_prompts),
            verdict_similar: Verdict::of(open.similar_prompts),
            ..scored
        }
    }

    /// How far runs with an unknown outcome could move the difference. `None` if every outcome is known.
    pub fn bounds(&self, other: &Self, level: f64) -> Option<Bounds> {
        let any = self.sum(Tally::unknown) + other.sum(Tally::unknown) > 0;
        any.then(|| self.extremes(other, level, Tally::with_unknown_as))
    }

    /// The scored runs of both columns, with twins paired.
    pub fn scored_with(&self, other: &Self) -> Vec<Vec<Stratum<Count>>> {
        self.strata(other, |stratum| stratum.map(|tally| tally.scored()))
    }

    /// `count` says what a tally comes to if its unknown runs were all yes, or all no.
    fn extremes(&self, other: &Self, level: f64, count: fn(&Tally, bool) -> Count) -> Bounds {
        let [low, high] = [false, true].map(|for_the_other| {
            let strata =
                self.strata(other, |[a, b]| [count(&a, !for_the_other), count(&b, for_the_other)]);
            stats::compare_in_strata(&strata, level)
        });
        Bounds::between(low, high)
    }

    fn strata(
        &self,
        other: &Self,
        count: impl Fn(Stratum<Tally>) -> Stratum<Count>,
    ) -> Vec<Vec<Stratum<Count>>> {
        assert_eq!(self.0.len(), other.0.len(), "both arms list the same prompts");
        let prompts = self.0.iter().zip(&other.0);
        prompts.map(|(a, b)| a.strata(b).into_iter().map(&count).collect()).collect()
    }
}
