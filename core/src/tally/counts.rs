//! Outcomes counted by prompt, which is the unit of every statistic.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::twins::{Runs, Start};
use super::{Amounts, Column, RunRecord};
use crate::scoring::score::Outcome;
use crate::stats::Tally;
use crate::suite::ArmIndex;
use crate::suite::Suite;
use crate::task::prompt::Class;
use crate::transcript::{Cap, Ending};

#[derive(Debug, Default)]
pub struct Tallies {
    /// Keyed by the arm and the prompt's index. Each entry has one tally for each metric.
    all: HashMap<(ArmIndex, usize), Vec<Runs<Tally>>>,
    /// Maps each repeated prompt to the first with its text, as [`Suite::copies`] does.
    copies: HashMap<usize, usize>,
    pub amounts: Amounts,
}

impl Tallies {
    pub fn new<'a>(suite: &Suite, runs: impl IntoIterator<Item = &'a RunRecord>) -> Self {
        let mut all: HashMap<_, Vec<Runs<Tally>>> = HashMap::new();
        let copies = suite.copies();
        let mut amounts = Amounts::new(copies.clone());
        for RunRecord { run, score, discarded, .. } in runs {
            let Some(score) = score else { continue };
            amounts.add(suite, *run, score);
            let tallies = all.entry((run.arm(), run.prompt));
            let tallies = tallies.or_insert_with(|| vec![Runs::default(); suite.metrics.len()]);
            for (metric, runs) in suite.metrics.iter().zip(tallies) {
                let mut tally = Tally::default();
                let outcome = score.outcomes.get(&metric.name);
                if *discarded > 0 || score.doubtful.contains(&metric.name) {
                    tally.doubtful_yes += u32::from(outcome == Some(&Outcome::Yes));
                    tally.doubtful_no += u32::from(outcome == Some(&Outcome::No));
                }
                let is_timed_out = score.ending == Ending::Capped { cap: Cap::Time };
                tally.timed_out += u32::from(is_timed_out && outcome == Some(&Outcome::Unsettled));
                match outcome {
                    Some(Outcome::Yes) => tally.yes += 1,
                    Some(Outcome::No) => tally.no += 1,
                    Some(Outcome::Unsettled)
                        if score.stopped_for_other_metrics(&suite.agents[run.agent]) =>
                    {
                        tally.unjudged += 1
                    }
                    Some(Outcome::Unsettled) => tally.unsettled += 1,
                    Some(Outcome::Unjudged) => tally.unjudged += 1,
                    Some(Outcome::Unverified) => tally.errors += 1,
                    None => tally.errors += u32::from(matches!(score.ending, Ending::Error(_))),
                }
                tally.capped += u32::from(matches!(score.ending, Ending::Capped { .. }));
                runs.add(Start::of(*run, score), tally);
            }
        }
        amounts.count_the_dear_lost_runs(suite);
        Self { all, copies, amounts }
    }

    pub fn get(&self, arm: ArmIndex, prompt: usize, metric: usize) -> Tally {
        self.all.get(&(arm, prompt)).map(|tallies| tallies[metric].all).unwrap_or_default()
    }

    /// One arm's tallies for a group and a metric, or `None` if the metric applies to none of the
    /// group's prompts. Copies of a prompt count as one prompt with more runs.
    pub fn column(
        &self,
        suite: &Suite,
        arm: ArmIndex,
        group: &Group,
        metric: usize,
    ) -> Option<Column> {
        let prompts = group
            .prompts
            .iter()
            .filter(|prompt| suite.metrics[metric].applies_to(&suite.prompts[**prompt]));
        let mut distinct: IndexMap<usize, Runs<Tally>> = IndexMap::new();
        for prompt in prompts {
            let first = self.copies.get(prompt).unwrap_or(prompt);
            let runs = distinct.entry(*first).or_default();
            self.all.get(&(arm, *prompt)).into_iter().for_each(|own| runs.merge(&own[metric]));
        }
        Some(Column(distinct.into_values().collect())).filter(|column| !column.0.is_empty())
    }
}

/// The prompts of one row: a class, or one tag within it.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub class: Class,
    pub tag: Option<String>,
    pub holdout: bool,
    pub prompts: Vec<usize>,
}

impl Group {
    /// The prompts of a class's own row, which leaves out those that are held out.
    pub fn of_class(suite: &Suite, class: Class) -> Option<Self> {
        let is_its_row =
            |group: &Self| group.class == class && group.tag.is_none() && !group.holdout;
        Self::all(suite).into_iter().find(is_its_row)
    }

    /// Every group of the suite: each class, followed by its tags. Held-out prompts form groups of their own.
    pub fn all(suite: &Suite) -> Vec<Self> {
        let mut groups: IndexMap<(Class, Option<&String>, bool), Vec<usize>> = IndexMap::new();
        for (place, prompt) in suite.prompts.iter().enumerate() {
            for tag in [None].into_iter().chain(prompt.tags.iter().map(Some)) {
                groups.entry((prompt.class, tag, prompt.holdout)).or_default().push(place);
            }
        }
        groups.sort_keys();
        let group = |((class, tag, holdout), prompts): ((Class, Option<&String>, bool), _)| Self {
            class,
            tag: tag.cloned(),
            holdout,
            prompts,
        };
        groups.into_iter().map(group).collect()
    }
}
