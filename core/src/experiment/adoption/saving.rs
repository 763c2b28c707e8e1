//! What one agent's runs show of the amounts that a variant takes.

use super::{Aim, Risk};
use crate::stats::{ALPHA, Amount, Ratio, Verdict};
use crate::suite::{ArmIndex, Suite};
use crate::tally::{Among, Amounts, Scope};
use crate::task::prompt::Class;

/// A change that is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AmountChange {
    pub amount: Amount,
    pub ratio: Ratio,
    pub among: Among,
}

impl AmountChange {
    pub fn is_shown_for_similar_prompts(&self) -> bool {
        Verdict::of(self.ratio.similar_prompts.map(|end| end - 1.0)) == self.ratio.verdict
    }

    pub fn is_a_saving(&self) -> bool {
        self.ratio.verdict
            == if self.amount == Amount::Reward { Verdict::Higher } else { Verdict::Lower }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum SavingDoubt {
    /// It is not shown once all the chances of finding one are allowed for.
    Chance,
    /// It is not shown in the runs that succeeded, so it may come from giving up.
    GivingUp,
    /// Harm past the margin is not ruled out.
    Risk(Risk),
}

/// A shown change in the amount that can decide.
#[derive(Clone, Copy)]
pub(super) struct Deciding {
    pub change: AmountChange,
    pub could_be_chance: bool,
    pub is_shown_in_successes: bool,
}

pub(super) struct AmountEvidence {
    pub cost: Option<AmountChange>,
    pub deciding: Option<Deciding>,
}

impl AmountEvidence {
    pub(super) fn new(suite: &Suite, amounts: &Amounts, aim: &Aim, arm: ArmIndex) -> Self {
        let deciding = aim.amount.or((aim.class == Class::Task).then_some(Amount::Cost));
        let class = deciding.map(|_| aim.class);
        let shown = |amount, among, level| {
            let arms = [ArmIndex { variant: 0, ..arm }, arm];
            let ratio = amounts.ratio(suite, arms, Scope { amount, class, among }, level)?;
            (ratio.verdict != Verdict::Inconclusive).then_some(AmountChange {
                amount,
                ratio,
                among,
            })
        };
        let level = |amount| if aim.amount == Some(amount) { aim.level } else { ALPHA };
        // An amount that was not named is a second chance of a verdict, beside the rate.
        let strict = if aim.amount.is_some() { aim.gain_level } else { aim.gain_level / 2.0 };
        let decide = |amount| {
            let change = shown(amount, Among::AllRuns, level(amount))?;
            // Giving up earns no reward.
            let in_successes = match amount {
                Amount::Reward => Some(change),
                _ => shown(amount, Among::Successes, ALPHA),
            };
            let in_successes = in_successes.filter(|own| own.ratio.verdict == change.ratio.verdict);
            // What failed runs save beyond the others comes from giving up, and is not stated as a saving.
            let is_smaller = |own: &AmountChange| {
                change.is_a_saving() && own.ratio.estimate > change.ratio.these_prompts[1]
            };
            Some(Deciding {
                change: in_successes.filter(is_smaller).unwrap_or(change),
                could_be_chance: shown(amount, Among::AllRuns, strict).is_none(),
                is_shown_in_successes: in_successes.is_some(),
            })
        };
        Self {
            cost: shown(Amount::Cost, Among::AllRuns, level(Amount::Cost)),
            deciding: deciding.and_then(decide),
        }
    }
}
