//! What a harness lets the model see of a server, read from its requests and from nothing else.
//!
//! [`Sights`] is what `see --json` prints and what the library returns: add, and never rename.

mod results;
mod shown;

pub use results::{Cut, ResultProbe, ResultSight};
pub use shown::Shown;

use serde::Serialize;

use crate::catalog::Tool;
use crate::harness::{Dialect, Listed, Naming, ToolIndex, dotted};
use crate::results::SCHEMA;
use crate::suite::{Agent, Suite, Variant};
use crate::wire::{Item, Request, ToolSpec};

/// No tokenizer is at hand for most models, and English prose averages about this.
const BYTES_A_TOKEN: usize = 4;

/// What each harness shows of each variant.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sights {
    pub schema: u32,
    pub server: String,
    pub sights: Vec<Sight>,
}

impl Sights {
    pub fn new(server: &str, sights: Vec<Sight>) -> Self {
        Self { schema: SCHEMA, server: server.to_owned(), sights }
    }
}

/// One harness's first request.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sight {
    pub harness: String,
    /// The name that the harness was given.
    pub model: String,
    pub variant: String,
    /// `eager`, `search` or `code`.
    pub discovery: String,
    /// Whether anything in it names the server.
    pub server_named: bool,
    pub instructions: Shown,
    pub tools: Vec<ToolSight>,
    pub skills: Vec<SkillSight>,
    /// The harness's own tools, where they are defined in it.
    pub builtin_tools: Vec<String>,
    /// Estimates, at four bytes a token: of all of it, and of what comes from the server.
    pub tokens: usize,
    pub server_tokens: usize,
    /// If they were probed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<ResultSight>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolSight {
    pub name: String,
    pub visible: Visible,
    /// What the model knows it as.
    pub shown_as: Option<String>,
    /// In the first request if it is defined there, and else once a search has loaded it.
    pub description: Shown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Visible {
    /// With its description and parameters.
    Whole,
    NameOnly,
    AfterSearch,
    /// Not in the first request, and not returned by a search for its own name.
    Never,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SkillSight {
    pub name: String,
    pub listed: bool,
    /// With none of it shown, a listed skill has its name only.
    pub description: Shown,
}

impl Sight {
    /// `later` are the other requests of a run that searched for each of the server's tools.
    pub fn read(
        suite: &Suite,
        agent: &Agent,
        variant: &Variant,
        first: &Request,
        later: &[Request],
    ) -> Self {
        let (dialect, server) = (&agent.harness.manifest.dialect, &variant.server);
        let index = ToolIndex::new(&dialect.names, suite.servers(variant));
        let text = all_text(first);
        let names = dotted(&text);
        let words: std::collections::HashSet<&str> = names
            .split(|c| !dialect.names.is_within(c))
            .map(|word| word.strip_prefix("tools.").unwrap_or(word).trim_end_matches('.'))
            .collect();
        let results = || later.iter().flat_map(Request::results);
        let loaded = later
            .iter()
            .flat_map(|request| &request.tools)
            .chain(results().flat_map(|result| &result.tools));
        let loaded: Vec<&ToolSpec> = loaded.filter(|spec| !spec.schema.is_null()).collect();
        let listed = listed(dialect, results().map(|result| &result.text).chain(&first.system));

        let mut bytes = 0;
        let mut tool = |tool: &Tool| {
            let expected = dialect.names.wire_name(&server.name, tool.name()).flat();
            let is_it = |spec: &&ToolSpec| defines(spec, tool, &expected, &dialect.names, &index);
            let (up_front, named) =
                (first.tools.iter().find(is_it), words.contains(expected.as_str()));
            let spec = up_front.or_else(|| loaded.iter().copied().find(is_it));
            let printed =
                || results().find_map(|result| result.text.split_once(&format!("{expected}\n")));
            let found = spec
                .map(|spec| (spec.name.flat(), &*spec.description))
                .or_else(|| {
                    let is_it = |entry: &&Listed| {
                        index.listed(&entry.name).is_some_and(|known| {
                            known.is_of(&server.name) && known.name == tool.name()
                        })
                    };
                    let entry =
                        listed.iter().filter(is_it).max_by_key(|entry| entry.description.len())?;
                    Some((entry.name.clone(), &*entry.description))
                })
                .or_else(|| Some((expected.clone(), printed()?.1)));
            bytes += up_front.map_or(usize::from(named) * expected.len(), size);
            // A listed name that turns out to be another tool's has been lost in a clash.
            let taken = first
                .tools
                .iter()
                .chain(loaded.iter().copied())
                .any(|spec| spec.name.flat() == expected);
            let visible = match (up_front, &found) {
                (Some(_), _) => Visible::Whole,
                (None, found) if named && (found.is_some() || !taken) => Visible::NameOnly,
                (None, Some(_)) => Visible::AfterSearch,
                (None, None) => Visible::Never,
            };
            ToolSight {
                name: tool.name().to_owned(),
                visible,
                description: Shown::measure(
                    tool.description(),
                    found.as_ref().map_or("", |(_, text)| text),
                ),
                shown_as: found
                    .map(|(name, _)| name)
                    .or((visible == Visible::NameOnly).then_some(expected)),
            }
        };
        let tools: Vec<ToolSight> = server.catalog.tools.iter().map(&mut tool).collect();
        let instructions =
            Shown::measure(server.catalog.instructions.as_deref().unwrap_or_default(), &text);
        let prefix = dialect.names.wire_name(&server.name, "").flat();
        let is_builtin = |name: &String| index.resolve(name).server.is_none();
        Self {
            harness: agent.harness.to_string(),
            model: first.model.clone(),
            variant: variant.name.clone(),
            discovery: dialect.discovery(first).to_string(),
            server_named: instructions.shown > 0
                || tools.iter().any(|tool| tool.visible == Visible::Whole)
                || words.iter().any(|word| {
                    word.starts_with(&prefix) || *word == dialect.names.group(&server.name)
                }),
            skills: skills(agent, variant, &text),
            builtin_tools: first
                .tools
                .iter()
                .map(|tool| tool.name.flat())
                .filter(is_builtin)
                .collect(),
            tokens: (context(first).map(str::len).sum::<usize>()
                + first.tools.iter().map(size).sum::<usize>()
                + namespaces(first).map(str::len).sum::<usize>())
            .div_ceil(BYTES_A_TOKEN),
            server_tokens: (bytes + instructions.shown).div_ceil(BYTES_A_TOKEN),
            instructions,
            tools,
            results: None,
        }
    }
}

/// By its description as well as its name, since a harness may rename a tool, or give two the same name.
fn defines(
    spec: &ToolSpec,
    tool: &Tool,
    expected: &str,
    naming: &Naming,
    index: &ToolIndex,
) -> bool {
    let name = spec.name.flat();
    let agrees = || {
        let Shown { shown, length } = Shown::measure(tool.description(), &spec.description);
        shown >= length.min(spec.description.chars().count() / 2).min(200)
            && (shown > 0 || length == 0)
    };
    (name == expected
        || (!index.is_exact(&name)
            && !tool.description().is_empty()
            && naming.split(&name).is_some()))
        && agrees()
}

/// The tools that `texts` list, without the marks of the comments that hold their descriptions.
fn listed<'a>(dialect: &Dialect, texts: impl Iterator<Item = &'a String>) -> Vec<Listed> {
    let texts: indexmap::IndexSet<&String> = texts.collect();
    let uncomment = |entry: Listed| {
        let mark =
            ["//", "*"].into_iter().find(|mark| entry.description.trim_start().starts_with(mark));
        let lines = entry
            .description
            .lines()
            .map(|line| mark.and_then(|mark| line.trim_start().strip_prefix(mark)).unwrap_or(line));
        Listed { description: lines.collect::<Vec<_>>().join("\n"), ..entry }
    };
    texts.into_iter().flat_map(|text| dialect.listed(text)).map(uncomment).collect()
}

fn size(spec: &ToolSpec) -> usize {
    spec.name.flat().len() + spec.description.len() + spec.schema.to_string().len()
}

fn context(request: &Request) -> impl Iterator<Item = &str> {
    let said = request
        .items
        .iter()
        .filter_map(|item| if let Item::User(text) = item { Some(text) } else { None });
    request.system.iter().chain(said).map(String::as_str)
}

fn namespaces(request: &Request) -> impl Iterator<Item = &str> {
    request
        .tools
        .chunk_by(|a, b| a.name.namespace == b.name.namespace)
        .map(|tools| tools[0].namespace_description.as_str())
}

fn all_text(request: &Request) -> String {
    let descriptions = request.tools.iter().map(|tool| tool.description.as_str());
    context(request).chain(namespaces(request)).chain(descriptions).collect::<Vec<_>>().join("\n")
}

fn skills(agent: &Agent, variant: &Variant, text: &str) -> Vec<SkillSight> {
    let skill = |(path, content): (&String, &String)| {
        let folder = path.strip_suffix("/SKILL.md").filter(|folder| !folder.contains('/'))?;
        let front =
            content.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
        let front: serde_json::Value =
            front.and_then(|(yaml, _)| serde_yaml::from_str(yaml).ok()).unwrap_or_default();
        let is_its_line = |line: &str| {
            let name = line.trim_start_matches(['-', '*', ' ']).split([':', ' ']).next();
            line.starts_with(['-', '*']) && (name == Some(folder) || name == front["name"].as_str())
        };
        let description = Shown::measure(front["description"].as_str().unwrap_or_default(), text);
        Some(SkillSight {
            name: folder.to_owned(),
            listed: description.shown > 0 || text.lines().any(is_its_line),
            description,
        })
    };
    agent.setup.skills.iter().chain(&variant.setup.skills).filter_map(skill).collect()
}
