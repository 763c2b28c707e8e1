//! The one rule by which `run`, `ab` and `tune` adopt a wording. `docs/ab.md` states it.
//!
//! A wording is adopted only if its gain is shown, and is larger than any harm that the runs leave possible.

mod evidence;
mod finding;
mod shortfall;

pub use finding::{Finding, Measure};
pub use shortfall::Shortfall;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::stats::ALPHA;
use crate::suite::{LeftOut, Suite};
use crate::tally::{Status, Tallies};
use crate::task::prompt::Class;
use evidence::Evidence;

/// One negative prompt that is taken costs as much as this many indirect prompts that are won.
pub const HARM: f64 = 2.0;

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
}

impl Aim {
    /// The headline on indirect prompts, with `gain_level` for the gain.
    pub fn usual(gain_level: f64) -> Self {
        Self { class: Class::Indirect, metric: 0, level: ALPHA, gain_level }
    }

    /// The aim of a job that names none. Each agent and variant is a chance of a lucky gain.
    pub fn of_a_run(suite: &Suite) -> Self {
        let comparisons = suite.agents.len() * (suite.variants.len() - 1);
        Self::usual(ALPHA / comparisons.max(1) as f64)
    }
}

/// What one agent's runs say about adopting a variant.
#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    pub agent: String,
    pub control: String,
    pub variant: String,
    pub reason: Reason,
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
            Reason::Harm { .. } => Ruling::Reject,
            Reason::Gain { .. } if self.objector.is_none() => Ruling::Adopt,
            _ => Ruling::Undecided,
        }
    }
}

impl Reason {
    fn objects(&self) -> bool {
        !matches!(self, Self::NoChange(_) | Self::DoubtfulGain { .. } | Self::Gain { .. })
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
        let best_gain = self.evidence.iter().filter_map(Evidence::firm_gain).reduce(f64::max);
        let reasons = Vec::from_iter(self.evidence.iter().map(|evidence| match status {
            Status::Complete => evidence.reason(best_gain),
            status => Reason::Unfinished(status),
        }));
        let agents = || self.suite.agents.iter().map(|agent| &agent.name).zip(&reasons);
        let objector = |to: &String| {
            let others = agents().filter(|(agent, reason)| *agent != to && reason.objects());
            let objectors = others.map(|(agent, reason)| Objector {
                agent: agent.clone(),
                rejects: matches!(reason, Reason::Harm { .. }),
            });
            objectors.min_by_key(|objector| !objector.rejects)
        };
        let assess = |(agent, reason): (&String, &Reason)| Assessment {
            agent: agent.clone(),
            control: self.suite.variants[0].name.clone(),
            variant: self.suite.variants[self.variant].name.clone(),
            reason: reason.clone(),
            objector: objector(agent),
        };
        agents().map(assess).collect()
    }

    /// The first agent with which harm that rejects the variant is shown at `level`.
    pub(super) fn rejecting_agent(&self, level: f64) -> Option<usize> {
        self.evidence.iter().position(|evidence| evidence.is_rejected_at(level))
    }

    /// The classes that need more runs before harm is ruled out. None does if there is no gain to adopt.
    pub(super) fn unsettled_classes(&self) -> BTreeSet<Class> {
        let best_gain = self.evidence.iter().filter_map(Evidence::shown_gain).reduce(f64::max);
        let with_gains = self.evidence.iter().filter_map(|evidence| {
            Some(evidence.unsettled_classes(evidence.shown_gain().or(best_gain)?))
        });
        with_gains.flatten().collect()
    }
}
