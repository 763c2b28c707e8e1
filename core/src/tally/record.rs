//! A run and its score.

use std::collections::BTreeSet;

use crate::job::plan::Run;
use crate::scoring::score::Score;
use crate::suite::Suite;
use crate::transcript::Ending;

/// A run as the store has it.
#[derive(Clone, Debug, PartialEq)]
pub struct RunRecord {
    pub number: u32,
    pub run: Run,
    /// `None` until the run has ended and been scored.
    pub score: Option<Score>,
    /// How many attempts ended in an error and were followed by another.
    pub retries: u32,
    /// How many failed attempts may have failed because of what the model did. Had they finished,
    /// the run's outcome could have been different.
    pub discarded: u32,
}

impl RunRecord {
    /// Whether this is one of a gate's confirming runs, which follow the job's own repeats and never enter its rates.
    pub fn is_rerun(&self, suite: &Suite) -> bool {
        self.run.repeat > suite.repeats
    }

    /// The names that the provider's replies gave an agent's model.
    pub fn served_models(runs: &[Self], agent: usize) -> BTreeSet<String> {
        let names = runs
            .iter()
            .filter(|run| run.run.agent == agent)
            .filter_map(|run| run.score.as_ref()?.model.as_ref());
        names
            .filter(|name| !name.is_empty())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .cloned()
            .collect()
    }

    /// Whether the run has ended, and no question about it is left for the judge.
    pub fn is_scored(&self) -> bool {
        self.score.is_some() && !self.is_unjudged()
    }

    pub fn is_unjudged(&self) -> bool {
        self.score.as_ref().is_some_and(Score::is_unjudged)
    }

    /// Whether the run ended in an error, could not be verified, or still lacks an answer from the judge.
    pub fn is_lost(&self) -> bool {
        self.score.as_ref().is_some_and(|score| {
            matches!(score.ending, Ending::Error(_)) || score.is_unjudged() || score.is_unverified()
        })
    }
}
