//! Whether a tool search returns the server's tools for the words that agents use.
//!
//! [`SearchResults`] is what `search --json` prints and what the library returns: add, and never rename.

mod arm;
mod explain;
mod filter;
mod queries;

pub use arm::{Arm, ArmResults};
pub use explain::{Suggestion, Why, WordPlace};
pub use filter::{NoAnswer, read_filtered, script_for};
pub use queries::{Asks, CONTROL, FLOOR, Query, Wanted};

use indexmap::IndexMap;
use serde::Serialize;

use crate::results::SCHEMA;

/// What a set of queries found in each harness and variant.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SearchResults {
    pub schema: u32,
    /// The name of the server under test, as the control variant has it.
    pub server: String,
    /// Whether the results come from pickrate's own rankers, and not from the real harnesses.
    pub offline: bool,
    pub results: Vec<QueryRow>,
    pub summary: Vec<SummaryRow>,
    /// The queries whose rank in some variant differs from their rank in the control variant.
    pub changes: Vec<RankChange>,
    pub suggestions: Vec<Suggestion>,
    pub warnings: Vec<String>,
}

/// One query in one harness and variant.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct QueryRow {
    pub harness: String,
    /// The model name that the harness was given, which can decide how it searches.
    pub model: Option<String>,
    pub variant: String,
    pub query: String,
    pub group: Option<String>,
    /// The names of the wanted tools. `*` means any tool of the server, and `-` marks a control query.
    pub wanted: Vec<String>,
    /// The position in `tools`, from 1, of the first wanted tool. For a control query, any tool of the server counts.
    pub rank: Option<usize>,
    /// The tools that the search returned, as `server/tool`, the best first.
    pub tools: Vec<String>,
    /// The same tools in the order that the model sees them. Present only if the harness's grouping changes the order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shown: Option<Vec<String>>,
    /// Tools with equal scores, of which the harness returns only some, at random.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tied: Vec<String>,
    /// Whether the random pick among `tied` decides if a wanted tool is returned.
    pub by_chance: bool,
    /// Why the query missed, or why a control query found the server. Present only if the harness has a ranker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<Why>,
}

impl QueryRow {
    pub fn is_control(&self) -> bool {
        self.wanted == ["-"]
    }

    /// Whether no wanted tool was returned, or a control query found the server.
    pub fn went_wrong(&self) -> bool {
        self.is_control() == self.rank.is_some()
    }
}

/// Counts of queries, for one server. For a decoy, and for controls, any of the server's tools is wanted.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SummaryRow {
    pub harness: String,
    pub model: Option<String>,
    pub variant: String,
    /// The group of queries counted. `None` stands for all but the control queries, and `control` for all of those.
    pub group: Option<String>,
    /// Whether these are control queries, which should not find the server under test.
    pub control: bool,
    pub server: String,
    /// Whether this is the server under test, and not a decoy.
    pub under_test: bool,
    pub queries: usize,
    /// How many queries returned any of the server's tools.
    pub surfaced: usize,
    /// How many queries returned a wanted tool.
    pub shortlisted: usize,
    pub first: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankChange {
    pub harness: String,
    pub model: Option<String>,
    pub control: String,
    pub variant: String,
    pub query: String,
    pub wanted: Vec<String>,
    pub before: Option<usize>,
    pub after: Option<usize>,
    /// Whether a wanted tool moved up or, for a control query, the server moved down.
    pub better: bool,
}

impl SearchResults {
    /// Each of `agents` holds one agent's arms, the control first, with the same queries in each.
    pub fn new(
        server: &str,
        offline: bool,
        agents: Vec<Vec<ArmResults>>,
        mut warnings: Vec<String>,
    ) -> Self {
        let changes =
            agents.iter().filter_map(|arms| arms.split_first()).flat_map(|(control, others)| {
                others.iter().flat_map(|other| {
                    control
                        .rows
                        .iter()
                        .zip(&other.rows)
                        .filter_map(|(before, after)| change(before, after))
                })
            });
        let changes = changes.collect();
        let mut results = Vec::new();
        let mut summary = Vec::new();
        let mut suggestions = Vec::new();
        for arm in agents.into_iter().flatten() {
            results.extend(arm.rows);
            summary.extend(arm.summary);
            suggestions.extend(arm.suggestions);
        }
        let mut by_chance: IndexMap<&str, usize> = IndexMap::new();
        results
            .iter()
            .filter(|row| row.by_chance)
            .for_each(|row| *by_chance.entry(&row.harness).or_default() += 1);
        warnings.extend(by_chance.iter().map(|(harness, rows)| {
            format!(
                "{harness} breaks ties at random, and in {} a tie at the cut-off decides whether the tool comes back.",
                crate::text::count(rows, "result")
            )
        }));
        Self {
            schema: SCHEMA,
            server: server.to_owned(),
            offline,
            results,
            summary,
            changes,
            suggestions,
            warnings,
        }
    }

    /// For each harness and variant, the server's row for all the queries that are not controls.
    pub fn headlines(&self) -> impl Iterator<Item = &SummaryRow> {
        self.summary.iter().filter(|row| row.under_test && row.group.is_none())
    }
}

fn change(before: &QueryRow, after: &QueryRow) -> Option<RankChange> {
    let place = |row: &QueryRow| row.rank.unwrap_or(usize::MAX);
    (before.rank != after.rank).then(|| RankChange {
        harness: after.harness.clone(),
        model: after.model.clone(),
        control: before.variant.clone(),
        variant: after.variant.clone(),
        query: after.query.clone(),
        wanted: after.wanted.clone(),
        before: before.rank,
        after: after.rank,
        better: (place(after) < place(before)) != after.is_control(),
    })
}
