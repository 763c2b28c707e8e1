//! An A/B of two wordings, which stops as soon as its runs decide whether to adopt.

mod arms;
mod diff;

pub use arms::{Rewording, ablate, as_it_was, reword, without_each_section};
pub(crate) use diff::changed_files;
pub use diff::{Change, changes, drift, wire_changes};

use std::collections::BTreeSet;

use super::adoption::{Aim, MARGIN, Trial};
use crate::input::Problem;
use crate::job::plan::{self, Run};
use crate::job::{StopRule, Stopped};
use crate::stats::{ALPHA, Amount, Decision, Look, Verdict};
use crate::suite::ArmIndex;
use crate::suite::{Suite, no_such_metric};
use crate::tally::{Group, RunRecord, Scope, Tallies};
use crate::task::prompt::Class;

/// What an A/B does once the runs that it has opened have ended.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// The next round of each class that goes on.
    Round(Vec<Run>),
    Stop(Stopped),
}

/// The last round of `class` in which a run has ended.
fn rounds_made(suite: &Suite, runs: &[RunRecord], class: Class) -> u32 {
    let ended = runs.iter().filter(|record| record.score.is_some()).map(|record| record.run);
    let own = ended.filter(|run| suite.prompts[run.prompt].class == class);
    own.map(|run| run.repeat).max().unwrap_or(0)
}

/// How many rounds an A/B has made of all its classes.
pub fn whole_rounds(suite: &Suite, runs: &[RunRecord]) -> u32 {
    classes(suite).into_iter().map(|class| rounds_made(suite, runs, class)).min().unwrap_or(0)
}

fn classes(suite: &Suite) -> BTreeSet<Class> {
    suite.prompts.iter().map(|prompt| prompt.class).collect()
}

impl StopRule {
    /// Makes a rule from `on`, which is `CLASS:METRIC`, `CLASS:AMOUNT` or `CLASS`. The defaults are the suite's main class
    /// and its headline.
    pub fn new(suite: &Suite, on: Option<&str>, margin: f64) -> Result<Self, Problem> {
        let (class, named) = on.map_or((suite.main_class().name(), None), |on| {
            on.split_once(':').map_or((on, None), |(c, m)| (c, Some(m)))
        });
        let class = class.parse().map_err(Problem::new)?;
        let is_a_metric = |name: &&str| suite.metrics.iter().any(|metric| metric.name == *name);
        let amount = named.filter(|name| !is_a_metric(name)).and_then(|name| name.parse().ok());
        let usual = &suite.metrics[Aim::usual_metric(suite, class)].name;
        let metric = named.filter(|_| amount.is_none()).unwrap_or(usual).to_owned();
        let rule = Self { class, metric, margin, amount };
        if amount.is_some() && suite.agents.iter().any(|agent| agent.stop.is_some()) {
            return Err(Problem::new(
                "an agent has `stop`, so the amounts of its runs are not compared",
            ));
        }
        if amount == Some(Amount::Reward) && class != Class::Task {
            return Err(Problem::new("only tasks have a reward"));
        }
        if !suite.metrics.iter().any(|known| known.name == rule.metric) {
            return Err(Problem::new(no_such_metric(
                &rule.metric,
                suite.metrics.iter().map(|m| &m.name),
            )));
        }
        match rule.subject(suite) {
            Some(_) => Ok(rule),
            None => Err(Problem::new(format!(
                "there are no {} for `{}` to be compared on; name another class",
                rule.class.plural(),
                rule.metric
            ))),
        }
    }

    /// The name of the metric or the amount that it compares.
    pub fn measure(&self) -> &str {
        self.amount.map_or(&self.metric, |amount| amount.name())
    }

    /// The prompts that the rule compares, and the index of its metric. Held-out prompts are left out.
    pub fn subject(&self, suite: &Suite) -> Option<(Group, usize)> {
        let metric = suite.metrics.iter().position(|metric| metric.name == self.metric)?;
        let group = Group::of_class(suite, self.class)?;
        let applies = group
            .prompts
            .iter()
            .any(|prompt| suite.metrics[metric].applies_to(&suite.prompts[*prompt]));
        applies.then_some((group, metric))
    }

    /// The significance level of the look after `round`. It is shared among the agents, since any can stop the job.
    pub fn level(suite: &Suite, round: u32) -> f64 {
        Look::level(round, suite.repeats, ALPHA / suite.agents.len() as f64)
    }

    /// The named comparison as the aim of the job, after a look at `level`.
    pub fn aim(&self, suite: &Suite, level: f64) -> Aim {
        let metric = self.subject(suite).map_or(0, |(_, metric)| metric);
        let margin = if self.margin > 0.0 { self.margin } else { MARGIN };
        Aim { class: self.class, metric, level, gain_level: level, amount: self.amount, margin }
    }

    /// Every class goes on until the named comparison has a verdict, and after that only those in which harm is not
    /// ruled out. A rejection stops them all. It goes by the runs alone, so a resumed job goes on where it stopped.
    pub fn next(&self, suite: &Suite, runs: &[RunRecord]) -> Next {
        let round = rounds_made(suite, runs, self.class);
        let level = Self::level(suite, round.max(1));
        let tallies = Tallies::new(suite, runs);
        let aim = self.aim(suite, level);
        let trial = Trial::new(suite, &tallies, &aim, 1);
        let verdict = self.look(suite, &tallies, round).filter(|_| round > 0);
        let rejecting = trial.rejecting_agent(Self::level(suite, 1));
        let going_on = match (&verdict, rejecting) {
            (_, Some(_)) => BTreeSet::new(),
            (Some(_), None) => trial.unsettled_classes(),
            (None, None) => classes(suite),
        };
        let repeats = Vec::from_iter(
            going_on.into_iter().map(|class| (class, rounds_made(suite, runs, class) + 1)),
        );
        let rounds = BTreeSet::from_iter(repeats.iter().map(|(_, repeat)| *repeat));
        let rounds = rounds.into_iter().filter(|repeat| *repeat <= suite.repeats);
        let mut next = Vec::from_iter(rounds.flat_map(|round| plan::rounds(suite, round..=round)));
        next.retain(|run| repeats.contains(&(suite.prompts[run.prompt].class, run.repeat)));
        if !next.is_empty() {
            return Next::Round(next);
        }
        Next::Stop(verdict.unwrap_or_else(|| Stopped {
            round,
            level,
            decision: Decision::Inconclusive,
            agent: suite.agents[rejecting.unwrap_or(0)].name.clone(),
        }))
    }

    /// The named comparison's verdict after `round`. `None` means go on.
    fn look(&self, suite: &Suite, tallies: &Tallies, round: u32) -> Option<Stopped> {
        let (group, metric) = self.subject(suite)?;
        let level = Self::level(suite, round);
        let last = round == suite.repeats;
        let decide = |agent| {
            let [control, other] = [0, 1].map(|variant| {
                tallies
                    .column(suite, ArmIndex { agent, variant }, &group, metric)
                    .unwrap_or_default()
            });
            let look = |interval| Look::at(level, interval, last, self.margin).decision;
            let of_an_amount = |amount| {
                let arms = [0, 1].map(|variant| ArmIndex { agent, variant });
                let ratio =
                    tallies.amounts.ratio(suite, arms, Scope::new(amount, Some(self.class)), level);
                match ratio.map(|ratio| ratio.verdict) {
                    Some(Verdict::Higher) => Decision::Higher,
                    Some(Verdict::Lower) => Decision::Lower,
                    _ if last => Decision::Inconclusive,
                    _ => Decision::Continue,
                }
            };
            let decision = self
                .amount
                .map_or_else(|| look(control.compare(&other, level).these_prompts), of_an_amount);
            let holds_either_way = control
                .bounds(&other, level)
                .is_none_or(|bounds| look(bounds.these_prompts) == decision);
            // An outage is no reason to stop spending on an answer.
            let is_outage = control.lost_too_many() || other.lost_too_many();
            let rests_on_retries = !holds_either_way && control.doubtful() + other.doubtful() > 0;
            match decision {
                _ if !last && (is_outage || rests_on_retries) => Decision::Continue,
                // Runs with an open answer all count as no, which makes any two arms look alike.
                Decision::Equivalent if !holds_either_way && last => Decision::Inconclusive,
                Decision::Equivalent if !holds_either_way => Decision::Continue,
                decision => decision,
            }
        };
        let decisions: Vec<Decision> = (0..suite.agents.len()).map(decide).collect();
        let verdict = decisions
            .iter()
            .position(|decision| matches!(decision, Decision::Higher | Decision::Lower));
        // One agent's verdict is enough, but only all of them together can show that nothing changed.
        let agent = verdict
            .or_else(|| decisions.iter().position(|decision| *decision != Decision::Equivalent))
            .unwrap_or(0);
        let decision = decisions[agent];
        (decision != Decision::Continue).then(|| Stopped {
            round,
            level,
            decision,
            agent: suite.agents[agent].name.clone(),
        })
    }
}
