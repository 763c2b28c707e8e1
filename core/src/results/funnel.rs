//! How far runs got towards the server, and why those that missed did.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{commonest, scored};
use crate::harness::Discovery;
use crate::job::Job;
use crate::scoring::funnel::{Cause, Funnel, Goal};
use crate::stats::Count;
use crate::tally::{Group, RunRecord};
use crate::task::prompt::Class;

/// The most details that are listed for one cause.
const DETAILS: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunnelRow {
    pub agent: String,
    pub variant: String,
    pub class: Class,
    pub tag: Option<String>,
    pub runs: usize,
    /// How many runs made a search. `None` where tools are loaded up front.
    pub searched: Option<usize>,
    /// How many runs had a search return one of the server's tools. `None` where tools are loaded up front.
    pub surfaced: Option<usize>,
    /// How many runs called any of the server's tools, with or without a search.
    pub called: usize,
    /// How many runs called the server and did not miss. `None` for negative prompts, or if only a call is checked.
    pub correct: Option<usize>,
    /// For tasks with a tool, how many were solved in the runs that called it, and in the others. The agents chose which
    /// those are, so this describes the runs and shows no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solved_by_use: Option<SolvedByUse>,
    /// Why runs missed, with the causes in the order of the funnel.
    pub causes: Vec<CauseRow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SolvedByUse {
    pub used: Count,
    pub unused: Count,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CauseRow {
    pub cause: Cause,
    pub runs: usize,
    /// The number of one run that missed for this cause.
    pub example: u32,
    /// Who or what the runs were lost to, the commonest first.
    pub details: Vec<Detail>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Detail {
    pub detail: String,
    pub runs: usize,
}

pub(super) fn rows(job: &Job, runs: &[RunRecord], groups: &[Group]) -> Vec<FunnelRow> {
    let suite = &job.suite;
    let mut by_prompt: HashMap<_, Vec<(u32, &Funnel)>> = HashMap::new();
    for (RunRecord { number, run, .. }, score) in scored(runs) {
        by_prompt
            .entry((run.agent, run.variant, run.prompt))
            .or_default()
            .push((*number, &score.funnel));
    }
    let row = |agent: usize, variant: usize, group: &Group| {
        let funnels =
            group.prompts.iter().filter_map(|prompt| by_prompt.get(&(agent, variant, *prompt)));
        let funnels: Vec<(u32, &Funnel)> = funnels.flatten().copied().collect();
        let count =
            |step: fn(&Funnel) -> bool| funnels.iter().filter(|(_, funnel)| step(funnel)).count();
        let searches = job.discovery[agent][variant] != Discovery::Eager
            && !suite.variants[variant].without
            && suite.variants[variant].subject.is_searched_for();
        let mut goals = group.prompts.iter().map(|prompt| Goal::of(suite, &suite.prompts[*prompt]));
        let is_checked =
            group.class != Class::Negative && goals.any(|goal| goal.asks_more_than_a_call());
        let solved = |called: bool| {
            let known = funnels
                .iter()
                .filter(|(_, own)| own.called == called)
                .filter_map(|(_, own)| own.correct);
            let (solved, failed): (Vec<bool>, Vec<bool>) = known.partition(|solved| *solved);
            Count::new(solved.len() as u32, failed.len() as u32)
        };
        let is_split = group.class == Class::Task && suite.variants[variant].can_be_used();
        FunnelRow {
            solved_by_use: is_split
                .then(|| SolvedByUse { used: solved(true), unused: solved(false) }),
            agent: suite.agents[agent].name.clone(),
            variant: suite.variants[variant].name.clone(),
            class: group.class,
            tag: group.tag.clone(),
            runs: funnels.len(),
            searched: searches.then(|| count(|funnel| funnel.searched)),
            surfaced: searches.then(|| count(|funnel| funnel.surfaced)),
            called: count(|funnel| funnel.called),
            correct: is_checked.then(|| count(|funnel| funnel.correct == Some(true))),
            causes: causes(&funnels),
        }
    };
    let mut rows = Vec::new();
    for agent in 0..suite.agents.len() {
        for group in groups {
            rows.extend((0..suite.variants.len()).map(|variant| row(agent, variant, group)));
        }
    }
    rows
}

fn causes(funnels: &[(u32, &Funnel)]) -> Vec<CauseRow> {
    let mut details: BTreeMap<Cause, (u32, Vec<&str>)> = BTreeMap::new();
    for (number, miss) in
        funnels.iter().filter_map(|(number, funnel)| Some((number, funnel.miss.as_ref()?)))
    {
        details.entry(miss.cause).or_insert((*number, Vec::new())).1.push(&miss.detail);
    }
    let row = |(cause, (example, details)): (Cause, (u32, Vec<&str>))| CauseRow {
        cause,
        runs: details.len(),
        example,
        details: commonest(details, DETAILS)
            .map(|(detail, runs)| Detail { detail: detail.to_owned(), runs })
            .collect(),
    };
    details.into_iter().map(row).collect()
}
