//! What a harness's tool search returns for each query, as it would to a model that asked nothing else.

use futures_util::{StreamExt, stream};
use pickrate_core::discovery::search::{Asks, Query, read_filtered, script_for};
use pickrate_core::harness::{Discovery, ToolIndex};
use pickrate_core::server::ToolRef;
use pickrate_core::text::brief;
use pickrate_core::wire::{Request, ToolResult};
use pickrate_stubs::Move;
use pickrate_stubs::scripted::Script;

use super::ProbeError;
use crate::Preflight;

/// The most searches in one container. With about twice as many, Codex compacts the conversation.
const BATCH: usize = 500;
/// How many containers run at once for one arm, when each query needs its own.
const AT_ONCE: usize = 3;

pub enum Searched {
    /// For each query, the tools in the order that the model saw them, or why its script failed.
    Found(Vec<Result<Vec<ToolRef>, String>>),
    /// The harness was in this discovery mode, which cannot answer these queries.
    OtherMode(Discovery),
}

/// The result of each search, or the mode that the harness was in instead.
type Answers = Result<Vec<ToolResult>, Discovery>;

impl Preflight<'_> {
    /// Puts `queries` to the harness's search. They must be all keywords or all filters.
    pub async fn search(&self, variant: usize, queries: &[&Query]) -> Result<Searched, ProbeError> {
        let dialect = &self.suite.agents[self.agent].harness.manifest.dialect;
        let index =
            ToolIndex::new(&dialect.names, self.suite.servers(&self.suite.variants[variant]));
        let mut found = Vec::new();
        for batch in queries.chunks(BATCH) {
            let results = match self.ask_independently(variant, batch, &index).await? {
                Ok(results) => results,
                Err(mode) => return Ok(Searched::OtherMode(mode)),
            };
            found.extend(batch.iter().zip(results).map(|(query, result)| match query.asks() {
                Asks::Keywords(_) if result.is_error => Err(brief(&result.text, 300)),
                Asks::Keywords(_) => Ok(dialect.found(&result, &index)),
                _ => read_filtered(&result.text, &index).map_err(|printed| printed.0),
            }));
        }
        Ok(Searched::Found(found))
    }

    /// Asks so that no query affects another: in one conversation if the search has no memory, and else in one each.
    /// pi's search, for example, leaves out the tools that it has returned before.
    async fn ask_independently(
        &self,
        variant: usize,
        queries: &[&Query],
        index: &ToolIndex,
    ) -> Result<Answers, ProbeError> {
        let keywords = !queries[0].is_filter();
        let spell = |query: &&Query| {
            script_for(query.asks()).map_or_else(|| Move::Search(query.text.clone()), Move::Script)
        };
        let moves: Vec<Move> = queries.iter().map(spell).collect();
        if !keywords || moves.len() == 1 {
            return self.ask(variant, keywords, vec![moves]).await;
        }
        // Making the same search before and after the queries shows whether the search has a memory.
        let marker = vec![Script::search_for(&self.suite.variants[variant].server)];
        let turns = vec![marker.clone(), moves.clone(), marker];
        let mut results = match self.ask(variant, keywords, turns).await? {
            Ok(results) => results,
            other => return Ok(other),
        };
        let dialect = &self.suite.agents[self.agent].harness.manifest.dialect;
        let [before, after] = [results.remove(0), results.remove(moves.len())]
            .map(|result| dialect.found(&result, index));
        if is_the_same_but_for_ties(&before, &after) {
            return Ok(Ok(results));
        }
        let alone = stream::iter(moves).map(|one| self.ask(variant, keywords, vec![vec![one]]));
        // Let every conversation finish, even after an error, so that its container is removed.
        let answers: Vec<_> = alone.buffered(AT_ONCE).collect().await;
        let answers = answers.into_iter().collect::<Result<Vec<Answers>, _>>()?;
        Ok(answers.into_iter().collect::<Result<Vec<_>, _>>().map(|results| results.concat()))
    }

    /// Runs one conversation. Each entry of `turns` is a set of searches that are made at once.
    async fn ask(
        &self,
        variant: usize,
        keywords: bool,
        turns: Vec<Vec<Move>>,
    ) -> Result<Answers, ProbeError> {
        let manifest = &self.suite.agents[self.agent].harness.manifest;
        let needed = manifest.mode_for(keywords);
        let dialect = manifest.dialect.clone();
        let asked: usize = turns.iter().map(Vec::len).sum();
        let mut turns = turns.into_iter();
        let mut can_ask = None;
        let model = move |request: &Request| {
            let can_ask = *can_ask.get_or_insert(Some(dialect.discovery(request)) == needed);
            turns.next().filter(|_| can_ask).unwrap_or_default()
        };
        let (first, record) = self.play(self.suite, variant, None, model).await?;
        let mode = manifest.dialect.discovery(&first);
        if Some(mode) != needed {
            return Ok(Err(mode));
        }
        let results: Vec<ToolResult> =
            record.calls.iter().flatten().filter_map(|id| record.result(id).cloned()).collect();
        match results.len() == asked {
            true => Ok(Ok(results)),
            false => Err(self.probe_failed("it never answered a search")),
        }
    }
}

/// Some searches break ties at random, which can change the last few tools but not how many there are.
fn is_the_same_but_for_ties(before: &[ToolRef], after: &[ToolRef]) -> bool {
    before.len() == after.len()
        && (before.is_empty() || before.iter().any(|tool| after.contains(tool)))
}
