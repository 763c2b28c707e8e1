//! The final: the race's winner against the control, on the sealed prompts.

use super::plan::{prompts, runs_of};
use crate::experiment::adoption::{Aim, Assessment, Trial};
use crate::job::Tune;
use crate::job::plan::Run;
use crate::suite::Suite;
use crate::tally::{RunRecord, Status, Tallies};
use crate::task::prompt::{Class, Prompt};

/// The final as a job of its own, with only the sealed prompts, the control and the winner.
#[derive(Clone, Debug, PartialEq)]
pub struct Final {
    /// Until the final has begun, it has neither a winner nor prompts.
    pub suite: Suite,
    pub runs: Vec<RunRecord>,
    aim: Aim,
}

impl Final {
    /// One for each agent, once there is a winner.
    pub fn assessments(&self, status: Status) -> Vec<Assessment> {
        let tallies = Tallies::new(&self.suite, &self.runs);
        let of_variant =
            |winner| Trial::new(&self.suite, &tallies, &self.aim, winner).assessments(status);
        (1..self.suite.variants.len()).flat_map(of_variant).collect()
    }
}

impl Tune {
    pub(super) fn runs_of_the_final(&self, suite: &Suite, winner: usize) -> Vec<Run> {
        let sealed =
            Vec::from_iter(Class::ALL.into_iter().flat_map(|class| prompts(suite, class, true)));
        runs_of(
            suite,
            &[0, winner],
            (1..=self.repeats)
                .flat_map(|repeat| sealed.iter().map(move |prompt| (*prompt, repeat))),
        )
    }

    pub fn the_final(&self, suite: &Suite, runs: &[RunRecord]) -> Final {
        let winner = self.finalist(suite, runs);
        let is_sealed = |place: &usize| winner.is_some() && suite.prompts[*place].holdout;
        let sealed = Vec::from_iter((0..suite.prompts.len()).filter(is_sealed));
        let unsealed = |place: &usize| Prompt { holdout: false, ..suite.prompts[*place].clone() };
        let finalists = [0].into_iter().chain(winner);
        let mut reduced = Suite {
            variants: finalists.map(|place| suite.variants[place].clone()).collect(),
            prompts: sealed.iter().map(unsealed).collect(),
            repeats: self.repeats,
            ..suite.clone()
        };
        reduced.metrics.iter_mut().for_each(|metric| metric.is_for_held_out_only = false);
        let own = runs.iter().filter_map(|record| {
            let run = Run {
                prompt: sealed.binary_search(&record.run.prompt).ok()?,
                variant: record.run.variant.min(1),
                ..record.run
            };
            Some(RunRecord { run, ..record.clone() })
        });
        Final { suite: reduced, runs: own.collect(), aim: Aim::usual(self.level(suite)) }
    }
}
