//! What agents searched for, what they picked first, and what they used in the server's place.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use serde::Serialize;

use super::{commonest, scored};
use crate::scoring::funnel::{Funnel, Query, ToolUse};
use crate::suite::Suite;
use crate::tally::RunRecord;
use crate::task::prompt::Class;

/// The most rows that each table has for one agent, class and variant.
const ROWS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ToolUsage {
    pub queries: Vec<QueryRow>,
    /// What the runs that never called the server used.
    pub instead: Vec<ToolRow>,
    /// How many runs chose each tool for their first call.
    pub picks: Vec<ToolRow>,
    pub tools: Vec<ToolUseRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolUseRow {
    pub agent: String,
    pub variant: String,
    pub tool: String,
    #[serde(flatten)]
    pub totals: ToolUse,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct QueryRow {
    pub agent: String,
    pub variant: String,
    pub class: Class,
    pub query: String,
    pub runs: usize,
    /// How many of those runs had the query return one of the server's tools.
    pub surfaced: usize,
    /// The list of tools that the query returned most often, the best first.
    pub results: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolRow {
    pub agent: String,
    pub variant: String,
    pub class: Class,
    pub tool: String,
    pub runs: usize,
}

impl ToolUsage {
    pub(super) fn new(suite: &Suite, runs: &[RunRecord]) -> Self {
        let mut cells: BTreeMap<_, Vec<&Funnel>> = BTreeMap::new();
        // What held-out prompts searched for would leak them into the next wording.
        for (RunRecord { run, .. }, score) in
            scored(runs).filter(|(record, _)| !suite.prompts[record.run.prompt].holdout)
        {
            let class = suite.prompts[run.prompt].class;
            cells.entry((run.agent, class, run.variant)).or_default().push(&score.funnel);
        }
        let mut tool_usage = Self::default();
        for ((agent, class, variant), funnels) in cells {
            let agent = &suite.agents[agent].name;
            let variant = &suite.variants[variant].name;
            let row = |(tool, runs): (&String, usize)| ToolRow {
                agent: agent.clone(),
                variant: variant.clone(),
                class,
                tool: tool.clone(),
                runs,
            };
            let has_rivals = suite.variants[0].subject.is_a_tool();
            let rivals = funnels
                .iter()
                .filter(|funnel| has_rivals && !funnel.called)
                .flat_map(|funnel| &funnel.rivals);
            tool_usage.instead.extend(commonest(rivals, ROWS).map(row));
            tool_usage.picks.extend(
                commonest(funnels.iter().flat_map(|funnel| &funnel.first_call), ROWS).map(row),
            );

            let mut uses: HashMap<&String, Vec<&Query>> = HashMap::new();
            for funnel in &funnels {
                let once_each: IndexMap<_, _> =
                    funnel.queries.iter().rev().map(|q| (&q.text, q)).collect();
                once_each
                    .into_iter()
                    .for_each(|(text, query)| uses.entry(text).or_default().push(query));
            }
            let texts = uses.values().flatten().map(|query| &query.text);
            tool_usage.queries.extend(commonest(texts, ROWS).map(|(text, runs)| {
                QueryRow {
                    agent: agent.clone(),
                    variant: variant.clone(),
                    class,
                    query: text.clone(),
                    runs,
                    surfaced: uses[text].iter().filter(|query| query.surfaced).count(),
                    results: commonest(uses[text].iter().map(|query| &query.results), 1)
                        .flat_map(|(results, _)| results.clone())
                        .collect(),
                }
            }));
        }
        Self { tools: tool_use(suite, runs), ..tool_usage }
    }
}

/// Totals for each agent, tool and variant. A tool's variants are adjacent, so that they can be compared.
fn tool_use(suite: &Suite, runs: &[RunRecord]) -> Vec<ToolUseRow> {
    let mut totals: BTreeMap<_, ToolUse> = BTreeMap::new();
    for (RunRecord { run, .. }, score) in scored(runs) {
        for (tool, used) in &score.funnel.tools {
            *totals.entry((run.agent, tool, run.variant)).or_default() += *used;
        }
    }
    let row = |((agent, tool, variant), totals): ((usize, &String, usize), _)| ToolUseRow {
        agent: suite.agents[agent].name.clone(),
        variant: suite.variants[variant].name.clone(),
        tool: tool.clone(),
        totals,
    };
    totals.into_iter().map(row).collect()
}
