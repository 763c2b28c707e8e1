//! The one rule by which `run`, `ab` and `tune` adopt a wording. `docs/ab.md` states it.
//!
//! A wording is adopted only if its gain is shown, and is larger than any harm that the runs leave possible. On tasks it
//! is also adopted for a saving, if harm past a margin is ruled out.

mod evidence;
mod finding;
mod saving;
mod shortfall;

pub use finding::{Finding, Measure};
pub(crate) use saving::PairedAmounts;
pub use saving::{AmountChange, SavingDoubt};
pub use shortfall::Shortfall;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::stats::{ALPHA, Amount};
use crate::suite::{LeftOut, Suite};
use crate::tally::{Status, Tallies};
use crate::task::prompt::{Class, Prompt};
use evidence::{Best, Evidence};

/// One negative prompt that is taken costs as much as this many indirect prompts that are won.
pub const HARM: f64 = 2.0;
/// The fall in success that a saving may bring, unless the user names another.
pub const MARGIN: f64 = 0.05;

/// The comparison in which a variant is meant to gain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aim {
    pub class: Class,
    /// The metric's place in the suite.
    pub metric: usize,
    /// The level of that comparison's interval.
    pub level: f64,
    /// The level at which a gain must be shown, once all the chances of finding one are allowed for.
    pub gain_level: f64,
    /// The amount in which it is meant to save, if the user has named one. `level` is then that of its ratio.
    pub amount: Option<Amount>,
    pub margin: f64,
}

impl Aim {
    /// The headline on indirect prompts, with `gain_level` for the gain.
    pub fn usual(gain_level: f64) -> Self {
        Self {
            class: Class::Indirect,
            metric: 0,
            level: ALPHA,
            gain_level,
            amount: None,
            margin: MARGIN,
        }
    }

    /// The aim of a job that names none. Each agent and variant is a chance of a lucky gain.
    pub fn of_a_run(suite: &Suite) -> Self {
        let comparisons = suite.agents.len() * (suite.variants.len() - 1);
        let class = suite.main_class();
        Self {
            class,
            metric: Self::usual_metric(suite, class),
            ..Self::usual(ALPHA / comparisons.max(1) as f64)
        }
    }

    /// The class's headline. Beside an arm without the subject, it is the first metric that can tell the two apart.
    pub(super) fn usual_metric(suite: &Suite, class: Class) -> usize {
        let headline = suite.headline(class);
        let can_decide = |place: &usize| {
            let metric = &suite.metrics[*place];
            let has = |prompt: &Prompt| prompt.class == class && metric.applies_to(prompt);
            metric.want.higher_is_better(class).is_some()
                && suite.prompts.iter().any(has)
                && !suite.needs_the_subject(metric, class)
        };
        let has_an_arm_without = suite.variants.iter().any(|variant| variant.without);
        let mut places = [headline].into_iter().chain(0..suite.metrics.len());
        places.find(can_decide).filter(|_| has_an_arm_without).unwrap_or(headline)
    }
}

/// What one agent's runs say about adopting a variant.
#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    pub agent: String,
    pub control: String,
    pub control_is_without: bool,
    pub variant: String,
    pub reason: Reason,
    /// The change of cost, if one is shown.
    pub cost: Option<AmountChange>,
    /// A fall in reward that is shown, where runs earn parts of one.
    pub less_reward: Option<AmountChange>,
    /// Another agent whose runs stand in the way. All agents get the same wording.
    pub objector: Option<Objector>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Objector {
    pub agent: String,
    /// Whether harm is shown with it, and not merely left possible.
    pub rejects: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ruling {
    Reject,
    Adopt,
    Undecided,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Unfinished(Status),
    /// The metric that the job is about does not say which way is better.
    NoDirection {
        metric: String,
    },
    /// The metric that the job is about needs the subject, and one of the two arms lacks it.
    NeedsTheSubject {
        metric: String,
    },
    /// Neither gain nor harm is shown. It holds the comparison that the job is about.
    NoChange(Finding),
    Harm {
        gain: Option<Finding>,
        harm: Finding,
    },
    /// Harm is shown, but open runs could overturn that.
    FragileHarm {
        gain: Option<Finding>,
        harm: Finding,
    },
    /// Harm is shown, and a gain that outweighs it.
    Trade {
        gain: Finding,
        harm: Finding,
    },
    /// Harm that would outweigh the gain is not ruled out. With no `gain` of its own, an agent is held to the best agent's.
    Risk {
        gain: Option<Finding>,
        risk: Risk,
    },
    DoubtfulGain {
        gain: Finding,
        doubt: Doubt,
    },
    Gain {
        gain: Finding,
        negative: Option<Finding>,
    },
    /// It takes less, and a fall in `success` past the margin is ruled out.
    Saving {
        success: Finding,
        saving: AmountChange,
    },
    DoubtfulSaving {
        saving: AmountChange,
        doubt: SavingDoubt,
    },
    /// It takes more, and is not shown to succeed more. It is `useless` once a gain past the margin is ruled out.
    Dearer {
        success: Finding,
        rise: AmountChange,
        is_useless: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    OpenRuns,
    /// The gain is not shown at the aim's `gain_level`.
    Chance,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Risk {
    /// Flags left out an agent or a class of prompts.
    LeftOut(LeftOut),
    NoPrompts(Vec<Class>),
    Harm {
        finding: Finding,
        remedy: Remedy,
    },
}

/// What would rule a harm out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    /// About this many runs of the class in each arm.
    Runs(u32),
    /// Outcomes for the capped, doubtful and lost runs.
    SettleOpenRuns,
    /// No number of runs would, since the harm that was seen is too large.
    Reword,
}

impl Assessment {
    pub fn ruling(&self) -> Ruling {
        match self.reason {
            _ if self.reason.rejects() => Ruling::Reject,
            Reason::Gain { .. } | Reason::Saving { .. } if self.objector.is_none() => Ruling::Adopt,
            _ => Ruling::Undecided,
        }
    }

    /// Whether a gain is shown, and more prompts or runs could rule out the harm that holds it back.
    pub fn lacks_only_evidence(&self) -> bool {
        let Reason::Risk { gain: Some(_), risk } = &self.reason else { return false };
        !matches!(risk, Risk::Harm { remedy: Remedy::Reword, .. })
            && self.objector.as_ref().is_none_or(|objector| !objector.rejects)
    }
}

impl Reason {
    fn objects(&self) -> bool {
        !matches!(
            self,
            Self::NoChange(_)
                | Self::DoubtfulGain { .. }
                | Self::Gain { .. }
                | Self::Saving { .. }
                | Self::DoubtfulSaving { doubt: SavingDoubt::Chance | SavingDoubt::GivingUp, .. }
        )
    }

    fn rejects(&self) -> bool {
        matches!(self, Self::Harm { .. } | Self::Dearer { is_useless: true, .. })
    }
}

/// One variant against the control, with every agent.
pub struct Trial<'a> {
    suite: &'a Suite,
    variant: usize,
    /// One for each agent.
    evidence: Vec<Evidence<'a>>,
}

impl<'a> Trial<'a> {
    pub fn new(suite: &'a Suite, tallies: &Tallies, aim: &'a Aim, variant: usize) -> Self {
        let of_agent = |agent| Evidence::new(suite, tallies, aim, agent, variant);
        Self { suite, variant, evidence: (0..suite.agents.len()).map(of_agent).collect() }
    }

    /// One for each agent. A job that is not complete decides nothing.
    pub fn assessments(&self, status: Status) -> Vec<Assessment> {
        let best = Best {
            gain: self.evidence.iter().filter_map(Evidence::firm_gain).reduce(f64::max),
            has_a_saving: self.evidence.iter().any(Evidence::has_a_saving),
        };
        let reasons = Vec::from_iter(self.evidence.iter().map(|evidence| match status {
            Status::Complete => evidence.reason(best),
            status => Reason::Unfinished(status),
        }));
        let agents = || self.suite.agents.iter().map(|agent| &agent.name).zip(&reasons);
        let objector = |to: &String| {
            let others = agents().zip(&self.evidence).filter(|((agent, reason), evidence)| {
                let pays_for_the_saving =
                    best.gain.is_none() && evidence.fall_in_reward().is_some();
                *agent != to && (reason.objects() || pays_for_the_saving)
            });
            let objectors = others.map(|((agent, reason), _)| Objector {
                agent: agent.clone(),
                rejects: reason.rejects(),
            });
            objectors.min_by_key(|objector| !objector.rejects)
        };
        let assess =
            |((agent, reason), evidence): ((&String, &Reason), &Evidence<'_>)| Assessment {
                cost: evidence.change_of_cost().filter(|_| status == Status::Complete),
                less_reward: evidence.fall_in_reward().filter(|_| status == Status::Complete),
                agent: agent.clone(),
                control: self.suite.variants[0].name.clone(),
                control_is_without: self.suite.variants[0].without,
                variant: self.suite.variants[self.variant].name.clone(),
                reason: reason.clone(),
                objector: objector(agent),
            };
        agents().zip(&self.evidence).map(assess).collect()
    }

    /// The first agent with which harm that rejects the variant is shown at `level`.
    pub(super) fn rejecting_agent(&self, level: f64) -> Option<usize> {
        self.evidence.iter().position(|evidence| evidence.is_rejected_at(level))
    }

    pub(crate) fn is_rejected_with(&self, agent: usize, level: f64) -> bool {
        self.evidence[agent].is_rejected_at(level)
    }

    /// The classes that need more runs before harm is ruled out. None does if there is no gain to adopt.
    pub(super) fn unsettled_classes(&self) -> BTreeSet<Class> {
        let best_gain = self.evidence.iter().filter_map(Evidence::shown_gain).reduce(f64::max);
        let wants_a_saving = self.evidence.iter().any(Evidence::shows_the_named_saving);
        let with_gains =
            self.evidence.iter().map(|evidence| match evidence.shown_gain().or(best_gain) {
                Some(gain) => Vec::from_iter(evidence.unsettled_classes(gain)),
                None => evidence.classes_that_an_amount_waits_for(wants_a_saving),
            });
        with_gains.flatten().collect()
    }
}
