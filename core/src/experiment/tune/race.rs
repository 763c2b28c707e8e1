//! The race: in each round all the survivors meet the same open prompts, and the worse half drop out.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::plan::{prompts, runs_of};
use crate::experiment::adoption::HARM;
use crate::job::Tune;
use crate::job::plan::Run;
use crate::scoring::score::Outcome;
use crate::stats::Count;
use crate::suite::Suite;
use crate::tally::RunRecord;
use crate::task::prompt::Class;

/// The fewest prompts that a candidate meets in a round: two indirect and one negative.
pub(super) const LEAST_EACH: usize = 3;

pub(super) fn rounds_for(candidates: usize) -> usize {
    candidates.next_power_of_two().ilog2() as usize
}

/// A candidate's runs up to the end of a round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Standing {
    #[serde(skip)]
    pub variant: usize,
    pub indirect: Count,
    pub negative: Count,
    /// The indirect rate less twice the negative rate. `None` until it has a scored run in each class.
    pub score: Option<f64>,
}

/// The round that a run of the race is in, from 1. Repeat 1 is the survey's, and each round has `laps` repeats of its own.
pub fn round_of(run: Run, laps: u32) -> u32 {
    run.repeat.saturating_sub(2) / laps + 1
}

impl Tune {
    /// The most times that a candidate can meet one prompt in a round.
    pub fn laps(&self, suite: &Suite) -> u32 {
        let each = self.race_runs / suite.agents.len() / 2;
        let laps = |class, share: usize| {
            (each * share).div_ceil(
                3 * rounds_for(self.field).max(1) * prompts(suite, class, false).len().max(1),
            )
        };
        laps(Class::Indirect, 2).max(laps(Class::Negative, 1)).max(1) as u32 + 1
    }

    /// For each round that has begun, its candidates, the best first.
    pub fn standings(&self, suite: &Suite, runs: &[RunRecord]) -> Vec<Vec<Standing>> {
        let laps = self.laps(suite);
        let mut totals = BTreeMap::<usize, Standing>::new();
        let raced =
            Vec::from_iter(runs.iter().filter(|record| {
                record.run.variant > 0 && !suite.prompts[record.run.prompt].holdout
            }));
        let round = |records: &[&RunRecord]| {
            for RunRecord { run, score, .. } in records {
                let standing = totals
                    .entry(run.variant)
                    .or_insert(Standing { variant: run.variant, ..Standing::default() });
                standing.add(
                    suite.prompts[run.prompt].class,
                    score.as_ref().and_then(|score| score.outcomes.get(&suite.metrics[0].name)),
                );
            }
            let entered = BTreeSet::from_iter(records.iter().map(|record| record.run.variant));
            let mut standings = Vec::from_iter(entered.iter().map(|variant| totals[variant]));
            standings.sort_by(|a, b| {
                b.score.unwrap_or(f64::MIN).total_cmp(&a.score.unwrap_or(f64::MIN))
            });
            standings
        };
        raced.chunk_by(|a, b| round_of(a.run, laps) == round_of(b.run, laps)).map(round).collect()
    }

    /// The next round's number and runs, of which there are at most `spare`. The error is the winner, if the race is over.
    pub(super) fn next_round(
        &self,
        suite: &Suite,
        runs: &[RunRecord],
        spare: Option<usize>,
    ) -> Result<(u32, Vec<Run>), usize> {
        let standings = self.standings(suite, runs);
        let alive = match standings.last() {
            None => Vec::from_iter(1..suite.variants.len()),
            Some(last) => {
                last[..last.len().div_ceil(2)].iter().map(|standing| standing.variant).collect()
            }
        };
        let raced = || runs.iter().map(|record| record.run).filter(|run| run.variant > 0);
        let left = self.race_runs.saturating_sub(raced().count()).min(spare.unwrap_or(usize::MAX));
        let arms = alive.len() * suite.agents.len();
        // A budget too small for every round is spent on the early ones.
        let each = (left / rounds_for(alive.len()).max(1) / arms).max(LEAST_EACH);
        if alive.len() == 1 || each * arms > left {
            return Err(alive[0]);
        }
        let round = standings.len() as u32 + 1;
        let laps = self.laps(suite);
        let meetings = [(Class::Indirect, each - each / 3), (Class::Negative, each / 3)]
            .into_iter()
            .flat_map(|(class, wanted)| {
                let open = prompts(suite, class, false);
                let met = raced()
                    .filter(|run| {
                        (run.agent, run.variant) == (0, alive[0])
                            && suite.prompts[run.prompt].class == class
                    })
                    .count();
                let meeting = move |step: usize| {
                    (
                        open[(met + step) % open.len()],
                        2 + (round - 1) * laps + (step / open.len()) as u32,
                    )
                };
                (0..wanted).map(meeting).take_while(move |(_, repeat)| *repeat < 2 + round * laps)
            });
        Ok((round, runs_of(suite, &alive, meetings)))
    }
}

impl Standing {
    fn add(&mut self, class: Class, outcome: Option<&Outcome>) {
        let count = if class == Class::Negative { &mut self.negative } else { &mut self.indirect };
        *count = match outcome {
            // A negative run that a cap cut off must not earn a candidate anything.
            Some(Outcome::Unsettled) if class == Class::Negative => {
                Count::new(count.successes() + 1, count.failures())
            }
            Some(Outcome::Yes) => Count::new(count.successes() + 1, count.failures()),
            Some(Outcome::No | Outcome::Unsettled) => {
                Count::new(count.successes(), count.failures() + 1)
            }
            Some(Outcome::Unjudged | Outcome::Unverified) | None => *count,
        };
        self.score = Some(self.indirect.share() - HARM * self.negative.share())
            .filter(|score| !score.is_nan());
    }
}
