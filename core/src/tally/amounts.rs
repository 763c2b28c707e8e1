//! What runs took, and the rewards that they earned, summed by prompt.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::twins::{Runs, Start};
use crate::job::plan::Run;
use crate::scoring::score::{Outcome, Score};
use crate::stats::{self, Amount, Ratio, Sample};
use crate::suite::{ArmIndex, Suite};
use crate::task::prompt::{Class, Prompt};
use crate::transcript::{Cap, Ending};

/// Which runs count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Among {
    AllRuns,
    /// Those whose headline went the right way.
    Successes,
}

/// An amount in the runs of a class, or with no class in those of all the prompts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scope {
    pub amount: Amount,
    pub class: Option<Class>,
    pub among: Among,
}

impl Scope {
    pub fn new(amount: Amount, class: Option<Class>) -> Self {
        Self { amount, class, among: Among::AllRuns }
    }

    /// A class leaves out its held-out prompts, as its rates do.
    pub fn has(self, prompt: &Prompt) -> bool {
        self.class.is_none_or(|class| prompt.class == class && !prompt.holdout)
    }
}

#[derive(Debug, Default)]
pub struct Amounts {
    /// Keyed by the prompt's index. Each entry has a sample of each of [`Amount::ALL`].
    all: HashMap<(ArmIndex, usize, Among), [Runs<Sample>; Amount::ALL.len()]>,
    copies: HashMap<usize, usize>,
}

impl Amounts {
    pub(super) fn new(copies: HashMap<usize, usize>) -> Self {
        Self { all: HashMap::new(), copies }
    }

    /// A run that a fault cut short is left out, since it took less than it would have.
    pub(super) fn add(&mut self, suite: &Suite, run: Run, score: &Score) {
        if matches!(score.ending, Ending::Error(_) | Ending::Capped { cap: Cap::Fault }) {
            return;
        }
        let samples = Amount::ALL.map(|amount| match amount {
            Amount::Cost => Sample::of(score.cost_usd),
            // No turn takes no tokens, so the provider did not count them.
            Amount::Tokens => Sample::of(Some(score.usage.total() as f64).filter(|own| *own > 0.0)),
            Amount::Turns => Sample::of(Some(score.turns as f64)),
            Amount::Seconds => Sample::of(Some(score.seconds)),
            Amount::Reward => score.reward.map(|own| Sample::of(Some(own))).unwrap_or_default(),
        });
        let class = suite.prompts[run.prompt].class;
        let headline = &suite.metrics[suite.headline(class)];
        let is_lower_better = headline.want.higher_is_better(class) == Some(false);
        let wanted = if is_lower_better { Outcome::No } else { Outcome::Yes };
        let succeeded = score.outcomes.get(&headline.name) == Some(&wanted);
        for among in [Among::AllRuns].into_iter().chain(succeeded.then_some(Among::Successes)) {
            let sums = self.all.entry((run.arm(), run.prompt, among)).or_default();
            sums.iter_mut()
                .zip(samples)
                .for_each(|(sum, sample)| sum.add(Start::of(run, score), sample));
        }
    }

    pub fn get(&self, arm: ArmIndex, prompt: usize, scope: Scope) -> Sample {
        let samples = self.all.get(&(arm, prompt, scope.among));
        samples.map(|samples| samples[scope.amount as usize].all).unwrap_or_default()
    }

    /// One sample for each prompt, in an order that is the same for every arm. Copies of a prompt count as one.
    pub fn samples(&self, suite: &Suite, arm: ArmIndex, scope: Scope) -> Vec<Sample> {
        self.runs(suite, arm, scope).iter().map(|runs| runs.all).collect()
    }

    fn runs(&self, suite: &Suite, arm: ArmIndex, scope: Scope) -> Vec<Runs<Sample>> {
        let mut distinct: IndexMap<usize, Runs<Sample>> = IndexMap::new();
        for prompt in (0..suite.prompts.len()).filter(|place| scope.has(&suite.prompts[*place])) {
            let first = self.copies.get(&prompt).unwrap_or(&prompt);
            let runs = distinct.entry(*first).or_default();
            let own = self.all.get(&(arm, prompt, scope.among));
            own.into_iter().for_each(|own| runs.merge(&own[scope.amount as usize]));
        }
        distinct.into_values().collect()
    }

    /// The second arm's mean over the first's. `None` for an agent with `stop`, whose runs take less than its users' do.
    pub fn ratio(
        &self,
        suite: &Suite,
        arms: [ArmIndex; 2],
        scope: Scope,
        level: f64,
    ) -> Option<Ratio> {
        let [control, variant] = arms.map(|arm| self.runs(suite, arm, scope));
        let strata = Vec::from_iter(control.iter().zip(&variant).map(|(a, b)| a.strata(b)));
        let are_whole = arms.iter().all(|arm| suite.agents[arm.agent].stop.is_none());
        let ratio = stats::ratio_in_strata(&strata, level).filter(|_| are_whole)?;
        Some(match scope.amount {
            Amount::Reward => {
                ratio.of_rewards(control.iter().map(|runs| runs.all.sum).sum(), level)
            }
            _ => ratio,
        })
    }
}
