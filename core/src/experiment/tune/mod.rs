//! Finds a better wording on the open prompts, and judges it once on the sealed ones. `docs/statistics.md` has the method.
//!
//! A tune is one job. Its runs are queued a stage at a time, and [`Tune::next`] reads from the runs alone which stage
//! comes next, so a tune that is resumed goes on where it stopped.

mod confirm;
mod patch;
mod plan;
mod proposal;
mod race;

pub use confirm::Final;
pub(crate) use patch::texts;
pub use patch::{Patch, wording_tokens};
pub use plan::{FIELD, Outlook, TuneOptions, seal, sealed_digests};
pub use proposal::{DIRECTIONS, Direction, Edit, Evidence, PromptEvidence, Proposal, ToolWording};
pub use race::{Standing, round_of};

use crate::job::Tune;
use crate::job::plan::Run;
use crate::suite::Suite;
use crate::tally::RunRecord;

/// What a tune does once all the runs that it has queued have ended.
#[derive(Debug, PartialEq)]
pub enum Stage {
    Survey(Vec<Run>),
    /// The proposer is to be asked again.
    Propose,
    /// A round of the race, from 1.
    Race(u32, Vec<Run>),
    Final(Vec<Run>),
    /// The money that is left would not pay for the final and one round of the race.
    Unaffordable,
    Done,
}

impl Tune {
    /// `affordable` is how many more runs the budget would pay for, if there is one.
    pub fn next(&self, suite: &Suite, runs: &[RunRecord], affordable: Option<usize>) -> Stage {
        let asks_more = self.proposer.is_some()
            && suite.variants.len() <= self.field
            && (self.proposals as usize) < DIRECTIONS.len();
        if self.finalist(suite, runs).is_some() || (suite.variants.len() == 1 && !asks_more) {
            return Stage::Done;
        }
        if self.surveys && runs.is_empty() {
            return Stage::Survey(plan::survey(suite));
        }
        let has_raced = runs.iter().any(|record| record.run.variant > 0);
        let spare = affordable.map(|runs| runs.checked_sub(self.final_runs(suite)));
        match spare {
            Some(None) if !has_raced => Stage::Unaffordable,
            _ if asks_more && !has_raced => Stage::Propose,
            _ => match self.next_round(suite, runs, spare.map(Option::unwrap_or_default)) {
                Ok((round, runs)) => Stage::Race(round, runs),
                Err(_) if spare.is_some() && !has_raced && suite.variants.len() > 2 => {
                    Stage::Unaffordable
                }
                Err(winner) => Stage::Final(self.runs_of_the_final(suite, winner)),
            },
        }
    }

    /// The variant that is in the final, once that has begun.
    pub fn finalist(&self, suite: &Suite, runs: &[RunRecord]) -> Option<usize> {
        let sealed = runs
            .iter()
            .rev()
            .map(|record| record.run)
            .take_while(|run| suite.prompts[run.prompt].holdout);
        sealed.map(|run| run.variant).max()
    }
}
