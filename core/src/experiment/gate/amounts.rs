//! Amounts under the gate: how they have changed since the baseline, and the thresholds on them.

use serde::Serialize;

use super::Pairing;
use super::differences::is_billed_alike;
use super::pairing::Pair;
use super::threshold::TOLERANCE;
use crate::job::Baseline;
use crate::stats::{self, ALPHA, Amount, GateStatus, Ratio, Sample};
use crate::suite::{AmountThreshold, ArmIndex, Suite};
use crate::tally::{Amounts, Scope};
use crate::task::prompt::Class;

/// Tonight's mean over the baseline's, on all the prompts that they share.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AmountShift {
    pub agent: String,
    pub variant: String,
    pub amount: Amount,
    /// Its intervals are corrected for the number of arms.
    #[serde(flatten)]
    pub ratio: Ratio,
    /// Whether the gate's answer states it, once it is shown: cost, and a reward of which runs earn parts.
    #[serde(skip)]
    pub is_stated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AmountCheck {
    pub agent: String,
    pub variant: String,
    pub class: Option<Class>,
    pub amount: Amount,
    pub floor: Option<f64>,
    pub ceiling: Option<f64>,
    pub rise: Option<f64>,
    pub mean: Option<f64>,
    /// Present for a `rise` that could be measured.
    pub against_baseline: Option<Ratio>,
    /// `invalid` if an amount is unknown, and `blind` if the runs are too few to show any rise.
    pub status: GateStatus,
}

pub(super) struct GatedAmounts<'a> {
    pub suite: &'a Suite,
    pub tonight: &'a Amounts,
    pub baseline: Option<(&'a Baseline, &'a Pairing)>,
}

impl GatedAmounts<'_> {
    pub(super) fn shifts(&self) -> Vec<AmountShift> {
        let shift = |arm: ArmIndex, amount| {
            Some(AmountShift {
                agent: self.suite.agents[arm.agent].name.clone(),
                variant: self.suite.variants[arm.variant].name.clone(),
                amount,
                ratio: self.ratio(arm, Scope::new(amount, None))?,
                is_stated: amount == Amount::Cost
                    || (amount == Amount::Reward && self.has_partial_rewards(arm)),
            })
        };
        self.suite
            .arms()
            .flat_map(|arm| Amount::ALL.map(|amount| shift(arm, amount)))
            .flatten()
            .collect()
    }

    fn has_partial_rewards(&self, arm: ArmIndex) -> bool {
        let arms = self.baseline.iter().flat_map(|(baseline, _)| baseline.amounts.iter().flatten());
        let mut before = arms.filter_map(|amounts| amounts.get(Amount::Reward as usize)).flatten();
        self.tonight.has_partial_rewards(self.suite, arm) || before.any(Sample::has_a_fraction)
    }

    /// One check for each threshold and arm. A threshold is skipped if the job's flags left out its class or variant.
    pub(super) fn checks(&self) -> Vec<AmountCheck> {
        let mut checks = Vec::new();
        for threshold in &self.suite.amount_thresholds {
            let scope = Scope::new(threshold.amount, threshold.class);
            let applies = |arm: &ArmIndex| {
                self.suite.variants[arm.variant].is_held_to(threshold.variant.as_ref())
                    && self.suite.prompts.iter().any(|prompt| scope.has(prompt))
            };
            checks.extend(self.suite.arms().filter(applies).map(|arm| self.check(threshold, arm)));
        }
        checks
    }

    fn check(&self, threshold: &AmountThreshold, arm: ArmIndex) -> AmountCheck {
        let AmountThreshold { amount, class, floor, ceiling, rise, .. } = *threshold;
        let scope = Scope::new(amount, class);
        let mean = stats::mean_amount(&self.tonight.samples(self.suite, arm, scope), ALPHA);
        let mean = mean.map(|mean| mean.estimate);
        let against_baseline = rise.and_then(|_| self.ratio(arm, scope));
        let of_the_mean = floor.or(ceiling).map(|_| match mean {
            None => GateStatus::Invalid,
            Some(mean)
                if mean + TOLERANCE < floor.unwrap_or(mean)
                    || mean - TOLERANCE > ceiling.unwrap_or(mean) =>
            {
                GateStatus::Regressed
            }
            Some(_) => GateStatus::Pass,
        });
        let of_the_rise =
            rise.map(|rise| match against_baseline.map(|ratio| ratio.these_prompts) {
                None => GateStatus::Invalid,
                Some([least, _]) if least > 1.0 + rise => GateStatus::Regressed,
                Some([_, most]) if most.is_infinite() => GateStatus::Blind,
                Some(_) => GateStatus::Pass,
            });
        AmountCheck {
            agent: self.suite.agents[arm.agent].name.clone(),
            variant: self.suite.variants[arm.variant].name.clone(),
            class,
            amount,
            floor,
            ceiling,
            rise,
            mean,
            against_baseline,
            status: of_the_mean.max(of_the_rise).unwrap_or(GateStatus::Invalid),
        }
    }

    fn ratio(&self, arm: ArmIndex, scope: Scope) -> Option<Ratio> {
        let (baseline, pairing) = self.baseline?;
        let was =
            |pairs: &[Pair], place| Some(pairs.iter().find(|pair| pair.tonight == place)?.baseline);
        let old = ArmIndex {
            agent: was(&pairing.agents, arm.agent)?,
            variant: was(&pairing.variants, arm.variant)?,
        };
        let prompts =
            || pairing.prompts.iter().filter(|pair| scope.has(&self.suite.prompts[pair.tonight]));
        let before: Vec<Sample> = prompts()
            .map(|pair| baseline.sample(old, pair.baseline, scope.amount))
            .collect::<Option<_>>()?;
        let now = Vec::from_iter(prompts().map(|pair| self.tonight.get(arm, pair.tonight, scope)));
        let level = ALPHA / (pairing.agents.len() * pairing.variants.len()) as f64;
        let [agent, old_agent] = [&self.suite.agents[arm.agent], &baseline.suite.agents[old.agent]];
        let are_whole = agent.stop.is_none() && old_agent.stop.is_none();
        let ratio = stats::ratio(&before, &now, level).filter(|_| are_whole)?;
        match scope.amount {
            Amount::Cost => {
                let agent = Pair { tonight: arm.agent, baseline: old.agent };
                is_billed_alike(agent, self.suite, baseline).then_some(ratio)
            }
            Amount::Seconds => (agent.tier == old_agent.tier).then_some(ratio),
            Amount::Reward => Some(ratio.of_rewards(before.iter().map(|own| own.sum).sum(), level)),
            Amount::Tokens | Amount::Turns => Some(ratio),
        }
    }
}
