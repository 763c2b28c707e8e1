//! One harness and variant: each query's row, from a ranker or from what the harness returned.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::explain::{Explainer, Suggestion};
use super::{Asks, CONTROL, Query, QueryRow, SummaryRow, Wanted, filter};
use crate::discovery::rank::{Index, Ranker, Ranking};
use crate::input::Problem;
use crate::server::ToolRef;
use crate::server::catalog::Server;
use crate::suite::Variant;

#[derive(Clone, Debug)]
pub struct Arm<'a> {
    pub harness: String,
    pub model: Option<String>,
    pub variant: &'a Variant,
    pub decoys: &'a [Server],
    pub ranker: Option<Ranker>,
    /// Whether the harness's own tools compete in the search.
    pub built_ins: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ArmResults {
    pub(super) rows: Vec<QueryRow>,
    pub(super) summary: Vec<SummaryRow>,
    pub(super) suggestions: Vec<Suggestion>,
}

/// The queries that one row of the summary is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct QueryGroup<'a> {
    control: bool,
    name: Option<&'a str>,
}

/// How a group's queries went for one server.
#[derive(Clone, Copy, Default)]
struct Counts {
    queries: usize,
    /// Those that returned any of its tools.
    surfaced: usize,
    /// Those that returned a wanted tool.
    shortlisted: usize,
    /// Those that returned a wanted tool first.
    first: usize,
}

impl<'a> Arm<'a> {
    /// Answers the queries with the offline ranker. Fails on a query that only the real harness could answer.
    pub fn rank(&self, queries: &[&Query]) -> Result<ArmResults, Problem> {
        let regex = |query: &&Query| match query.asks() {
            Asks::Keywords(_) => Ok(None),
            Asks::Regex(source) => {
                filter::offline(source, self.servers()).map(Some).map_err(Problem::new)
            }
            Asks::Script(_) => {
                Err(Problem::new("a `js:` query needs the harness to run it; leave out --offline"))
            }
        };
        Ok(self.results(queries, queries.iter().map(regex).collect::<Result<_, _>>()?))
    }

    /// Builds the results from the tools that the real harness returned for each query, in the
    /// order that the model saw them.
    pub fn observe(&self, queries: &[&Query], returned: Vec<Vec<ToolRef>>) -> ArmResults {
        self.results(queries, returned.into_iter().map(Some).collect())
    }

    fn servers(&self) -> impl Iterator<Item = &'a Server> + use<'a> {
        [&self.variant.server].into_iter().chain(self.decoys)
    }

    pub(super) fn wants(&self, query: &Query, server: &str, tool: &str) -> bool {
        server == self.variant.server.name
            && match &query.wanted {
                Wanted::Tools(tools) => {
                    tools.iter().any(|wanted| wanted == self.variant.control_name(tool))
                }
                Wanted::AnyTool | Wanted::Nothing => true,
            }
    }

    fn results(&self, queries: &[&Query], returned: Vec<Option<Vec<ToolRef>>>) -> ArmResults {
        let index = self.ranker.as_ref().map(|ranker| {
            let built_in = ranker.built_in_tools().filter(|_| self.built_ins);
            Index::new(ranker, self.servers().chain(built_in))
        });
        let refs: Vec<ToolRef> =
            index.iter().flat_map(|index| &index.entries).map(|entry| entry.tool_ref()).collect();
        let places: HashMap<&ToolRef, usize> = refs.iter().zip(0..).collect();
        let entries = index.iter().flat_map(|index| &index.entries).zip(&refs);
        let up_front: Vec<&ToolRef> =
            entries.filter(|(entry, _)| entry.is_loaded_up_front()).map(|(_, tool)| tool).collect();
        let mut explainer = index.as_ref().map(|index| Explainer::new(self, index));
        let mut rows = Vec::new();
        let mut counts = IndexMap::new();
        for (query, returned) in queries.iter().zip(&returned) {
            let ranking = index
                .as_ref()
                .filter(|_| !query.is_filter())
                .map(|index| index.rank(&query.text, None));
            let regroups = ranking.is_some()
                && self.ranker.as_ref().is_some_and(|ranker| ranker.kind.is_unordered());
            let Ranking { hits, tied, scores } = ranking.unwrap_or_default();
            let mut tools: Vec<&ToolRef> = match returned {
                Some(returned) => returned.iter().collect(),
                None => hits.iter().map(|tool| &refs[*tool]).collect(),
            };
            let shown = regroups
                .then(|| if returned.is_some() { tools.clone() } else { by_server(&tools) });
            if regroups && returned.is_some() {
                by_score(&mut tools, |tool| places.get(tool).map(|place| scores[*place]));
            }

            let wants = |tool: &ToolRef| {
                tool.server.as_ref().is_some_and(|server| self.wants(query, server, &tool.name))
            };
            if query.wanted != Wanted::Nothing {
                tools.splice(0..0, up_front.iter().copied().filter(|tool| wants(tool)));
            }
            let tied: Vec<&ToolRef> = tied.iter().map(|tool| &refs[*tool]).collect();
            let names =
                |tools: &[&ToolRef]| tools.iter().map(ToString::to_string).collect::<Vec<_>>();
            let mut row = QueryRow {
                harness: self.harness.clone(),
                model: self.model.clone(),
                variant: self.variant.name.clone(),
                query: query.text.clone(),
                group: query.group.clone(),
                wanted: match &query.wanted {
                    Wanted::Tools(tools) => tools.clone(),
                    Wanted::AnyTool => vec!["*".into()],
                    Wanted::Nothing => vec!["-".into()],
                },
                rank: tools.iter().position(|tool| wants(tool)).map(|place| place + 1),
                shown: shown.filter(|shown| *shown != tools).map(|shown| names(&shown)),
                by_chance: is_left_to_chance(&tools, &tied, wants),
                tools: names(&tools),
                tied: names(&tied),
                why: None,
            };
            if let Some(explainer) = explainer.as_mut().filter(|_| !query.is_filter()) {
                let decisive = tools
                    .get(row.rank.map_or(0, |rank| rank - 1))
                    .and_then(|tool| places.get(tool));
                row.why = explainer.explain(query, row.went_wrong(), decisive.copied(), &scores);
            }
            self.count(query, &row, &tools, &mut counts);
            rows.push(row);
        }
        let suggestions = explainer.map(|explainer| explainer.suggestions()).unwrap_or_default();
        counts.sort_by_key(|&QueryGroup { control, name }, _| {
            (control, name.is_some_and(|name| !control || name != CONTROL))
        });
        ArmResults {
            rows,
            summary: counts
                .into_iter()
                .flat_map(|(group, counts)| self.summary(group, counts))
                .collect(),
            suggestions,
        }
    }

    /// Adds a query to its total and its group, for each server.
    fn count<'q>(
        &self,
        query: &'q Query,
        row: &QueryRow,
        tools: &[&ToolRef],
        counts: &mut IndexMap<QueryGroup<'q>, Vec<Counts>>,
    ) {
        let control = row.is_control();
        let total = control.then_some(CONTROL);
        for group in [total]
            .into_iter()
            .chain(query.group.as_deref().map(Some).filter(|group| *group != total))
        {
            let servers = counts
                .entry(QueryGroup { control, name: group })
                .or_insert_with(|| vec![Counts::default(); 1 + self.decoys.len()]);
            for (place, (server, counts)) in self.servers().zip(servers).enumerate() {
                let best =
                    tools.iter().position(|tool| tool.is_of(&server.name)).map(|place| place + 1);
                let rank = if place == 0 { row.rank } else { best };
                counts.queries += 1;
                counts.surfaced += usize::from(best.is_some());
                counts.shortlisted += usize::from(rank.is_some());
                counts.first += usize::from(rank == Some(1));
            }
        }
    }

    fn summary(&self, group: QueryGroup<'_>, counts: Vec<Counts>) -> Vec<SummaryRow> {
        let row = |(place, (server, counts)): (usize, (&Server, Counts))| SummaryRow {
            harness: self.harness.clone(),
            model: self.model.clone(),
            variant: self.variant.name.clone(),
            group: group.name.map(str::to_owned),
            control: group.control,
            server: server.name.clone(),
            under_test: place == 0,
            queries: counts.queries,
            surfaced: counts.surfaced,
            shortlisted: counts.shortlisted,
            first: counts.first,
        };
        self.servers().zip(counts).enumerate().map(row).collect()
    }
}

impl ArmResults {
    /// Appends `other`, to join an arm's keyword queries with its filter queries, which ran under another model.
    pub fn append(&mut self, other: Self) {
        self.rows.extend(other.rows);
        self.summary.extend(other.summary);
        self.suggestions.extend(other.suggestions);
    }
}

/// Whether a wanted tool is returned or not depending on which of the `tied` tools the harness picks.
fn is_left_to_chance(
    tools: &[&ToolRef],
    tied: &[&ToolRef],
    wants: impl Fn(&ToolRef) -> bool,
) -> bool {
    let (drawn, sure): (Vec<&ToolRef>, Vec<&ToolRef>) =
        tools.iter().partition(|tool| tied.contains(tool));
    let unwanted = tied.iter().filter(|tool| !wants(tool)).count();
    !sure.into_iter().any(&wants) && unwanted < tied.len() && unwanted >= drawn.len()
}

/// Groups the tools by server, with the servers in the order of their best tools.
fn by_server<'t>(tools: &[&'t ToolRef]) -> Vec<&'t ToolRef> {
    let mut grouped = tools.to_vec();
    grouped.sort_by_key(|tool| tools.iter().position(|other| other.server == tool.server));
    grouped
}

/// Undoes [`by_server`] by sorting on score. The first tool is the best in either order, so it
/// stays, and so does any tool with no score.
fn by_score(tools: &mut [&ToolRef], score: impl Fn(&ToolRef) -> Option<f32>) {
    let mut scored: Vec<(f32, &ToolRef)> =
        tools.iter().skip(1).filter_map(|tool| Some((score(tool)?, *tool))).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (place, (_, tool)) in
        tools.iter_mut().skip(1).filter(|tool| score(tool).is_some()).zip(scored)
    {
        *place = tool;
    }
}
