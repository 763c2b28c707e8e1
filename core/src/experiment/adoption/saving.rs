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
    /// The class that it is about, unless that has all the job's prompts.
    pub class: Option<Class>,
    /// Whether it is a saving that the runs which succeeded do not show.
    pub may_be_giving_up: bool,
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

/// Two arms' amounts, the second against the first.
pub(crate) struct PairedAmounts<'a> {
    pub suite: &'a Suite,
    pub amounts: &'a Amounts,
    pub arms: [ArmIndex; 2],
}

impl PairedAmounts<'_> {
    /// The change in the runs of `scope`. `None` unless it is shown at `level`.
    pub(crate) fn shown(&self, scope: Scope, level: f64) -> Option<AmountChange> {
        let ratio = self.amounts.ratio(self.suite, self.arms, scope, level)?;
        (ratio.verdict != Verdict::Inconclusive).then(|| AmountChange {
            amount: scope.amount,
            ratio,
            among: scope.among,
            class: scope.class.filter(|_| !self.suite.prompts.iter().all(|own| scope.has(own))),
            may_be_giving_up: false,
        })
    }

    /// The same, less what failed runs save beyond the others. That comes from giving up, and is no saving.
    pub(crate) fn apart_from_giving_up(&self, scope: Scope, level: f64) -> Option<AmountChange> {
        let in_all = self.shown(scope, level)?;
        // Giving up earns no reward.
        if scope.amount == Amount::Reward || !in_all.is_a_saving() {
            return Some(in_all);
        }
        let successes = Scope { among: Among::Successes, ..scope };
        Some(match self.shown(successes, ALPHA).filter(AmountChange::is_a_saving) {
            Some(own) if own.ratio.estimate > in_all.ratio.these_prompts[1] => own,
            Some(_) => in_all,
            None => AmountChange { may_be_giving_up: true, ..in_all },
        })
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
    /// The reward is shown to fall, though as many tasks may be solved.
    LessReward,
    /// The job's other prompts take it back. It holds the ratio in all the prompts.
    NoneInAll(f64),
}

/// A shown change in the amount that can decide.
#[derive(Clone, Copy)]
pub(super) struct Deciding {
    pub change: AmountChange,
    pub could_be_chance: bool,
    /// The ratio in all the job's prompts, if that is no saving.
    pub outweighed_in_all: Option<f64>,
}

pub(super) struct AmountEvidence {
    pub cost: Option<AmountChange>,
    /// A fall in reward, where runs earn parts of one.
    pub less_reward: Option<AmountChange>,
    pub deciding: Option<Deciding>,
}

impl AmountEvidence {
    pub(super) fn new(suite: &Suite, amounts: &Amounts, aim: &Aim, arm: ArmIndex) -> Self {
        let deciding = aim.amount.or((aim.class == Class::Task).then_some(Amount::Cost));
        let arms = [ArmIndex { variant: 0, ..arm }, arm];
        let scope = |amount| Scope::new(amount, deciding.map(|_| aim.class));
        let paired = PairedAmounts { suite, amounts, arms };
        let stated = |amount| {
            let level = if aim.amount == Some(amount) { aim.level } else { ALPHA };
            match deciding {
                Some(_) => paired.apart_from_giving_up(scope(amount), level),
                None => paired.shown(scope(amount), level),
            }
        };
        // An amount that was not named is a second chance of a verdict, beside the rate.
        let strict = if aim.amount.is_some() { aim.gain_level } else { aim.gain_level / 2.0 };
        let decide = |amount| {
            let in_all = amounts.ratio(suite, arms, Scope::new(amount, None), ALPHA);
            Some(Deciding {
                change: stated(amount)?,
                could_be_chance: paired.shown(scope(amount), strict).is_none(),
                outweighed_in_all: in_all
                    .map(|ratio| ratio.estimate)
                    .filter(|ratio| amount != Amount::Reward && *ratio >= 1.0),
            })
        };
        let is_partial = arms.iter().any(|arm| amounts.has_partial_rewards(suite, *arm));
        let reward = paired.shown(Scope::new(Amount::Reward, None), ALPHA);
        Self {
            cost: stated(Amount::Cost),
            less_reward: reward.filter(|reward| is_partial && !reward.is_a_saving()),
            deciding: deciding.and_then(decide),
        }
    }
}
