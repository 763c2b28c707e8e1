//! An A/B of two wordings, which may stop as soon as its one named comparison has a verdict.

mod arms;
mod diff;

pub use arms::{Rewording, ablate, as_it_was, reword};
pub(crate) use diff::changed_files;
pub use diff::{Change, changes, drift};

use crate::input::Problem;
use crate::job::{StopRule, Stopped};
use crate::stats::{ALPHA, Decision, Look};
use crate::suite::{Suite, no_such_metric};
use crate::tally::{Group, RunRecord, Tallies};

impl StopRule {
    /// Makes a rule from `on`, which is `CLASS:METRIC` or `CLASS`. The defaults are `indirect` and the headline metric.
    pub fn new(suite: &Suite, on: Option<&str>, margin: f64) -> Result<Self, Problem> {
        let (class, metric) = on.map_or(("indirect", None), |on| {
            on.split_once(':').map_or((on, None), |(c, m)| (c, Some(m)))
        });
        let rule = Self {
            class: class.parse().map_err(Problem::new)?,
            metric: metric.unwrap_or(&suite.metrics[0].name).to_owned(),
            margin,
        };
        if !suite.metrics.iter().any(|known| known.name == rule.metric) {
            return Err(Problem::new(no_such_metric(
                &rule.metric,
                suite.metrics.iter().map(|m| &m.name),
            )));
        }
        match rule.subject(suite) {
            Some(_) => Ok(rule),
            None => Err(Problem::new(format!(
                "there are no {} prompts for `{}` to be compared on; name another class",
                rule.class, rule.metric
            ))),
        }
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

    /// Decides whether to stop, from exactly rounds 1 to `round`, whose runs must all be scored. `None` means go on.
    pub fn look(&self, suite: &Suite, runs: &[RunRecord], round: u32) -> Option<Stopped> {
        let (group, metric) = self.subject(suite)?;
        let tallies = Tallies::new(suite, runs.iter().filter(|record| record.run.repeat <= round));
        let (level, last) = (Self::level(suite, round), round == suite.repeats);
        let decide = |agent| {
            let [control, other] = [0, 1].map(|variant| {
                tallies.column(suite, (agent, variant), &group, metric).unwrap_or_default()
            });
            let look = |interval| Look::at(level, interval, last, self.margin).decision;
            let decision = look(control.compare(&other, level).these_prompts);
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
        // One agent's verdict stops the job, but only all of them together can show that nothing changed.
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
