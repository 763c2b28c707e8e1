//! A rate for each agent, variant, class, tag and metric.

use serde::Serialize;

use crate::stats::{self, ALPHA, Bounds, Chance, Interval};
use crate::suite::ArmIndex;
use crate::suite::Suite;
use crate::tally::{Column, Group, RunRecord, Tallies};
use crate::task::check::Metric;
use crate::task::prompt::Class;
use crate::transcript::Ending;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RateRow {
    pub agent: String,
    pub variant: String,
    pub class: Class,
    pub tag: Option<String>,
    pub metric: String,
    pub successes: u32,
    /// How many runs were scored. Errors and unjudged runs are counted apart, and are not included.
    pub runs: u32,
    pub prompts: usize,
    /// `None` with no scored runs, and with any unjudged ones: see `bounds`.
    pub estimate: Option<f64>,
    pub these_prompts: Interval,
    pub similar_prompts: Interval,
    pub capped: u32,
    /// Runs that were capped or stopped while their answer was still open. They count as no.
    pub unsettled: u32,
    pub errors: u32,
    pub unjudged: u32,
    /// Scored runs that could be wrong, such as those that were tried again after the model had answered.
    pub doubtful: u32,
    /// How far unsettled, doubtful and lost runs could move the rate, if there are any.
    pub bounds: Option<Bounds>,
}

pub(super) fn rows(suite: &Suite, tallies: &Tallies, groups: &[Group]) -> Vec<RateRow> {
    columns(suite, tallies, groups)
        .map(|(names, group, column)| row(names, group, &column))
        .collect()
}

/// The rates as they stood when the user first spoke again, of the metrics that can be read then. Empty with no conversations.
pub(super) fn at_the_first_turn(
    suite: &Suite,
    runs: &[RunRecord],
    groups: &[Group],
) -> Vec<RateRow> {
    if !suite.has_conversations() {
        return Vec::new();
    }
    let mut runs = runs.to_vec();
    for score in runs
        .iter_mut()
        .filter_map(|run| run.score.as_mut())
        .filter(|score| !score.outcomes.is_empty())
    {
        if let Some(then) = score.first_turn.take() {
            score.outcomes = then;
            score.ending = Ending::Finished;
        }
    }
    let is_read =
        |metric: &&Metric| suite.prompts.iter().all(|prompt| metric.can_be_read_midway(prompt));
    let read = Vec::from_iter(suite.metrics.iter().filter(is_read).map(|metric| &metric.name));
    let mut rows = rows(suite, &Tallies::new(suite, &runs), groups);
    rows.retain(|row| read.contains(&&row.metric));
    rows
}

fn row([agent, variant, metric]: [String; 3], group: &Group, column: &Column) -> RateRow {
    let mut rate = stats::rate(&column.scored(), ALPHA);
    let unjudged = column.sum(|tally| tally.unjudged);
    if unjudged > 0 {
        // The judge is asked only where code checks leave a run open, so the runs it failed on are no
        // fair sample: without them, 21 of 240 "used or offered" would read as 21 of 21.
        let open =
            stats::rate_bounds(&column.with_lost(), &column.each(|tally| tally.lost()), ALPHA);
        rate.estimate = None;
        rate.these_prompts = open.these_prompts;
        rate.similar_prompts = open.similar_prompts;
    }
    let (least, unknown) = column.with_unknown();
    RateRow {
        agent,
        variant,
        class: group.class,
        tag: group.tag.clone(),
        metric,
        successes: column.total().successes(),
        runs: column.total().runs(),
        prompts: rate.prompts,
        estimate: rate.estimate,
        these_prompts: rate.these_prompts,
        similar_prompts: rate.similar_prompts,
        capped: column.sum(|tally| tally.capped),
        unsettled: column.sum(|tally| tally.unsettled),
        errors: column.sum(|tally| tally.errors),
        unjudged,
        doubtful: column.doubtful(),
        bounds: unknown
            .iter()
            .any(|runs| *runs > 0)
            .then(|| stats::rate_bounds(&least, &unknown, ALPHA)),
    }
}

/// The chance that any, and that all, of `k` runs of a prompt succeed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ConsistencyRow {
    pub agent: String,
    pub variant: String,
    pub class: Class,
    pub metric: String,
    pub k: u32,
    /// How many prompts have at least `k` scored runs.
    pub prompts: usize,
    pub pass_at_k: Chance,
    pub pass_all_k: Chance,
}

/// Rows for whole classes with no unjudged runs, at k = 3 (if there are that many repeats) and k = all the repeats.
pub(super) fn consistency(
    suite: &Suite,
    tallies: &Tallies,
    groups: &[Group],
) -> Vec<ConsistencyRow> {
    let mut ks = vec![suite.repeats.min(3), suite.repeats];
    ks.dedup();
    let whole = |(_, group, column): &(_, &Group, Column)| {
        group.tag.is_none() && column.sum(|t| t.unjudged) == 0
    };
    let mut rows = Vec::new();
    for (names, group, column) in columns(suite, tallies, groups).filter(whole) {
        for &k in &ks {
            let [agent, variant, metric] = names.clone();
            let pass = stats::pass_k(&column.scored(), k, ALPHA);
            let prompts = pass.prompts;
            let pass_at_k = pass.any;
            let pass_all_k = pass.all;
            rows.push(ConsistencyRow {
                agent,
                variant,
                class: group.class,
                metric,
                k,
                prompts,
                pass_at_k,
                pass_all_k,
            });
        }
    }
    rows
}

/// Every column of tallies, with the names of its agent, variant and metric, in the order of a report's rows.
fn columns<'a>(
    suite: &Suite,
    tallies: &Tallies,
    groups: &'a [Group],
) -> impl Iterator<Item = ([String; 3], &'a Group, Column)> {
    let mut all = Vec::new();
    for (a, agent) in suite.agents.iter().enumerate() {
        for (m, metric) in suite.metrics.iter().enumerate() {
            for group in groups {
                for (v, variant) in suite.variants.iter().enumerate() {
                    let names = [&agent.name, &variant.name, &metric.name].map(String::clone);
                    all.extend(
                        tallies
                            .column(suite, ArmIndex { agent: a, variant: v }, group, m)
                            .map(|column| (names, group, column)),
                    );
                }
            }
        }
    }
    all.into_iter()
}
