//! What a harness lets the model see of a server, read from its requests and from nothing else.
//!
//! [`Sights`] is what `see --json` prints and what the library returns: add, and never rename.

mod lines;
mod results;
mod shown;
mod tools;
mod unshown;

pub use lines::Lines;
pub use results::{Cut, ResultProbe, ResultSight};
pub use shown::Shown;

use serde::Serialize;

use crate::harness::{Agent, Installation, ToolIndex, dotted};
use crate::input::File;
use crate::results::SCHEMA;
use crate::server::catalog::Server;
use crate::subject::Page;
use crate::suite::Variant;
use crate::wire::Request;
use tools::{Evidence, size};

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

/// What one harness's first request shows of one variant.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sight {
    pub harness: String,
    /// The model name that the harness was given.
    pub model: String,
    pub variant: String,
    /// The discovery mode of the request: `eager`, `search` or `code`.
    pub discovery: String,
    /// Whether anything in the request names the server.
    pub server_named: bool,
    pub instructions: Shown,
    pub tools: Vec<ToolSight>,
    pub skills: Vec<SkillSight>,
    /// What the harness dropped or cut of the subject. Each is a phrase to follow the harness's name.
    pub subject_unshown: Vec<String>,
    /// The harness's own tools that the request defines.
    pub builtin_tools: Vec<String>,
    /// Estimated at four bytes a token: `tokens` for the whole request, and `server_tokens` for the server's part.
    pub tokens: usize,
    pub server_tokens: usize,
    /// What the model gets of tools' results. Present only if results were probed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<ResultSight>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolSight {
    pub name: String,
    pub visible: Visible,
    /// The name under which the model sees the tool.
    pub shown_as: Option<String>,
    /// How much of the description is shown: in the first request if that defines the tool, or else after a search.
    pub description: Shown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Visible {
    /// The first request has the tool with its description and parameters.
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
    /// How much of the description is shown. If none is, a listed skill appears by its name only.
    pub description: Shown,
}

impl Sight {
    /// Reads what the `first` request shows. `later` are the other requests of a run that searched
    /// for each of the server's tools.
    pub fn read(
        installation: &Installation,
        agent: &Agent,
        variant: &Variant,
        first: &Request,
        later: &[Request],
    ) -> Self {
        let dialect = &agent.harness.manifest.dialect;
        let subject = &variant.server;
        let index = ToolIndex::new(&dialect.names, &installation.servers);
        let text = all_text(first);
        let names = dotted(&text);
        let evidence = Evidence::new(dialect, &index, &names, first, later);
        let served = installation
            .own()
            .iter()
            .flat_map(|server| server.catalog.tools.iter().map(move |tool| (server, tool)));
        let (tools, bytes): (Vec<ToolSight>, Vec<usize>) =
            served.map(|(server, tool)| evidence.sight(&server.name, tool)).unzip();
        let skills = skills(installation, agent, variant, &text);
        let own_skills =
            skills.iter().take(installation.uses.skills.len()).map(|skill| skill.description.shown);
        let bytes: usize = bytes.into_iter().chain(own_skills).sum();
        let instructions = Shown::measure(
            subject
                .catalog
                .instructions
                .as_deref()
                .filter(|_| !variant.without)
                .unwrap_or_default(),
            &text,
        );
        let is_named = |server: &Server| {
            let prefix = dialect.names.wire_name(&server.name, "").flat();
            evidence
                .words
                .iter()
                .any(|word| word.starts_with(&prefix) || *word == dialect.names.group(&server.name))
        };
        let is_builtin = |name: &String| index.resolve(name).server.is_none();
        let mut sight = Self {
            subject_unshown: Vec::new(),
            harness: agent.harness.to_string(),
            model: first.model.clone(),
            variant: variant.name.clone(),
            discovery: dialect.discovery(first).to_string(),
            server_named: instructions.shown > 0
                || tools.iter().any(|tool| tool.visible == Visible::Whole)
                || installation.own().iter().any(is_named)
                || skills.iter().take(installation.uses.skills.len()).any(|skill| skill.listed),
            skills,
            builtin_tools: first
                .tools
                .iter()
                .map(|tool| tool.name.flat())
                .filter(is_builtin)
                .collect(),
            tokens: (first.context().map(str::len).sum::<usize>()
                + first.tools.iter().map(size).sum::<usize>()
                + namespaces(first).map(str::len).sum::<usize>())
            .div_ceil(BYTES_A_TOKEN),
            server_tokens: (bytes + instructions.shown).div_ceil(BYTES_A_TOKEN),
            instructions,
            tools,
            results: None,
        };
        let own_skills =
            sight.skills.iter().take(installation.uses.skills.len()).cloned().collect();
        sight.subject_unshown =
            Self { skills: own_skills, ..sight.clone() }.unshown(&variant.subject, usize::MAX);
        sight.subject_unshown.extend(super::lint::lost_to_yaml(variant));
        sight
    }
}

fn namespaces(request: &Request) -> impl Iterator<Item = &str> {
    request
        .tools
        .chunk_by(|a, b| a.name.namespace == b.name.namespace)
        .map(|tools| tools[0].namespace_description.as_str())
}

fn all_text(request: &Request) -> String {
    let descriptions = request.tools.iter().map(|tool| tool.description.as_str());
    request.context().chain(namespaces(request)).chain(descriptions).collect::<Vec<_>>().join("\n")
}

/// Some harnesses put text in XML.
fn unescaped(text: &str) -> String {
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&apos;", "'"),
        ("&#39;", "'"),
        ("&amp;", "&"),
    ];
    entities.into_iter().fold(text.to_owned(), |text, (entity, mark)| text.replace(entity, mark))
}

/// The subject's skills, and then those that the agent and the variant add.
fn skills(
    installation: &Installation,
    agent: &Agent,
    variant: &Variant,
    text: &str,
) -> Vec<SkillSight> {
    let both = format!("{text}\n{}", unescaped(text));
    let sight = |folder: &str, name: &str, description: &str| {
        let is_its_line = |line: &str| {
            let listed =
                line.trim_start_matches(['-', '*', ' ']).split(' ').next().unwrap_or_default();
            let listed = listed.trim_end_matches(':').rsplit(':').next();
            line.starts_with(['-', '*']) && (listed == Some(folder) || listed == Some(name))
        };
        let description = Shown::measure(description, &both);
        let listed = description.shown > 0
            || text.lines().any(is_its_line)
            || agent.harness.manifest.dialect.lists_skill(text, name);
        SkillSight { name: folder.to_owned(), listed, description }
    };
    let added = agent.setup.skills.files().chain(variant.setup.skills.files()).filter_map(
        |(path, content)| {
            let folder = path.strip_suffix("/SKILL.md").filter(|folder| !folder.contains('/'))?;
            let page =
                Page::read(&File::new(path, str::from_utf8(content.bytes()?).ok()?.trim_start()));
            Some(sight(
                folder,
                Some(page.field("name")).filter(|name| !name.is_empty()).unwrap_or(folder),
                page.field("description"),
            ))
        },
    );
    let own = installation
        .uses
        .skills
        .iter()
        .map(|skill| sight(&skill.name, &skill.name, &skill.description));
    own.chain(added).collect()
}
