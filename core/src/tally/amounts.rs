//! What runs took, and the rewards that they earned, summed by prompt.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::twins::{Runs, Start};
use crate::job::plan::Run;
use crate::scoring::score::{Outcome, Score};
use crate::stats::{self, ALPHA, Amount, Ratio, Sample};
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
    cut_short: Vec<CutShort>,
}

/// A run that a fault ended, with what it had taken by then.
#[derive(Debug)]
struct CutShort {
    run: Run,
    start: Option<Start>,
    samples: [Sample; Amount::ALL.len()],
}

impl Amounts {
    pub(super) fn new(copies: HashMap<usize, usize>) -> Self {
        Self { copies, ..Self::default() }
    }

    pub(super) fn add(&mut self, suite: &Suite, run: Run, score: &Score) {
        let samples = Amount::ALL.map(|amount| match amount {
            Amount::Cost => Sample::of(score.cost_usd),
            // No turn takes no tokens, so the provider did not count them.
            Amount::Tokens => Sample::of(Some(score.usage.total() as f64).filter(|own| *own > 0.0)),
            Amount::Turns => Sample::of(Some(score.turns as f64)),
            Amount::Seconds => Sample::of(Some(score.seconds)),
            Amount::Reward => score.reward.map(|own| Sample::of(Some(own))).unwrap_or_default(),
        });
        if matches!(score.ending, Ending::Error(_) | Ending::Capped { cap: Cap::Fault }) {
            return self.cut_short.push(CutShort { run, start: Start::of(run, score), samples });
        }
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

    /// A run that a fault cut short took less than it would have, so it is left out. But one that had already taken more
    /// than the usual run counts as it stands, or an arm would seem cheap because its dear runs failed.
    ///
    /// The usual run is the mean of its prompt's whole runs: in its arm, or else in the dearest arm. Where the prompt has
    /// none, it is that of the arm's dearest prompt.
    pub(super) fn count_the_dear_lost_runs(&mut self, suite: &Suite) {
        let mut dearest = HashMap::new();
        let mut dear = Vec::new();
        for CutShort { run, start, samples } in std::mem::take(&mut self.cut_short) {
            // A fault can add time of its own, and earns no reward.
            for amount in [Amount::Cost, Amount::Tokens, Amount::Turns] {
                let mean = |arm, prompt| {
                    let whole = self.get(arm, prompt, Scope::new(amount, None));
                    Some(stats::mean_amount(&[whole], ALPHA)?.estimate)
                };
                let in_other_arms = || {
                    let arms = suite.arms().filter(|arm| arm.agent == run.agent);
                    arms.filter_map(|arm| mean(arm, run.prompt)).reduce(f64::max)
                };
                let of_other_prompts = || {
                    let prompts = 0..suite.prompts.len();
                    prompts.filter_map(|prompt| mean(run.arm(), prompt)).reduce(f64::max)
                };
                let usual = mean(run.arm(), run.prompt).or_else(in_other_arms).or_else(|| {
                    *dearest.entry((run.arm(), amount)).or_insert_with(of_other_prompts)
                });
                let own = samples[amount as usize];
                if usual.is_some_and(|usual| own.sum > usual) {
                    dear.push(((run.arm(), run.prompt, Among::AllRuns), amount, start, own));
                }
            }
        }
        for (place, amount, start, own) in dear {
            self.all.entry(place).or_default()[amount as usize].add(start, own);
        }
    }

    /// Whether some run of the arm earned a part of its reward. If none did, the reward says no more than the rate does.
    pub fn has_partial_rewards(&self, suite: &Suite, arm: ArmIndex) -> bool {
        let rewards = self.samples(suite, arm, Scope::new(Amount::Reward, None));
        rewards.iter().any(Sample::has_a_fraction)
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
