//! How far runs got towards the server, and what they took.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{Group, RunRecord};
use crate::harness::Discovery;
use crate::job::Job;
use crate::model::Usage;
use crate::plan::Run;
use crate::prompt::Class;
use crate::score::Score;
use crate::suite::Suite;
use crate::transcript::Ending;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunnelRow {
    pub agent: String,
    pub variant: String,
    pub class: Class,
    pub tag: Option<String>,
    pub runs: usize,
    /// `None` where tools are loaded up front.
    pub searched: Option<usize>,
    /// A search returned one of the server's tools. `None` where tools are loaded up front.
    pub surfaced: Option<usize>,
    /// Any of the server's tools, with or without a search.
    pub called: usize,
}

pub(super) fn funnels(job: &Job, runs: &[RunRecord], groups: &[Group]) -> Vec<FunnelRow> {
    let mut by_prompt: HashMap<_, Vec<&Score>> = HashMap::new();
    for (run, score) in scored(runs) {
        by_prompt.entry((run.agent, run.variant, run.prompt)).or_default().push(score);
    }
    let row = |(agent, variant): (usize, usize), group: &Group| {
        let scores = || {
            group
                .prompts
                .iter()
                .filter_map(|prompt| by_prompt.get(&(agent, variant, *prompt)))
                .flatten()
        };
        let searches = job.discovery[agent][variant] != Discovery::Eager;
        FunnelRow {
            agent: job.suite.agents[agent].name.clone(),
            variant: job.suite.variants[variant].name.clone(),
            class: group.class,
            tag: group.tag.clone(),
            runs: scores().count(),
            searched: searches.then(|| scores().filter(|score| score.searched).count()),
            surfaced: searches.then(|| scores().filter(|score| score.surfaced).count()),
            called: scores().filter(|score| score.called).count(),
        }
    };
    job.suite.arms().flat_map(|arm| groups.iter().map(move |group| row(arm, group))).collect()
}

/// Totals over the scored runs of a class. The judge and failed attempts are in the job's spend alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EffortRow {
    pub agent: String,
    pub variant: String,
    pub class: Class,
    pub runs: usize,
    pub turns: usize,
    pub tool_calls: usize,
    pub tokens: Usage,
    pub cost_usd: Option<f64>,
    pub seconds: f64,
}

pub(super) fn rows(suite: &Suite, runs: &[RunRecord]) -> Vec<EffortRow> {
    let mut rows = BTreeMap::new();
    for (run, score) in scored(runs) {
        let class = suite.prompts[run.prompt].class;
        let row = rows.entry((run.agent, class, run.variant)).or_insert_with(|| EffortRow {
            agent: suite.agents[run.agent].name.clone(),
            variant: suite.variants[run.variant].name.clone(),
            class,
            runs: 0,
            turns: 0,
            tool_calls: 0,
            tokens: Usage::default(),
            cost_usd: Some(0.0),
            seconds: 0.0,
        });
        row.runs += 1;
        row.turns += score.turns;
        row.tool_calls += score.tool_calls;
        row.tokens += score.usage;
        row.cost_usd = row.cost_usd.zip(score.cost_usd).map(|(sum, cost)| sum + cost);
        row.seconds += score.seconds;
    }
    rows.into_values().collect()
}

fn scored(runs: &[RunRecord]) -> impl Iterator<Item = (&Run, &Score)> {
    let ended = runs.iter().filter_map(|record| Some((&record.run, record.score.as_ref()?)));
    ended.filter(|(_, score)| !matches!(score.ending, Ending::Error(_)))
}
