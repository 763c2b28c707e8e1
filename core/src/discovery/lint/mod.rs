//! What is wrong with a catalog's wording, by rules that each have a source. There is no score.

mod instructions;
mod names;
mod pages;
mod rules;
mod schemas;
mod wording;

pub(crate) use pages::lost_to_yaml;
pub use rules::{RULES, Rule, Source};

use serde::Serialize;
use serde_json::Value;

use crate::input::Problem;
use crate::server::catalog::{self, Listing, Server};
use crate::subject::{Part, Subject};
use crate::suite::Variant;
use crate::text;

/// One rule broken by one tool, or by the server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    /// The name of the tool at fault, or `None` if the finding is about the server as a whole.
    pub tool: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// Some client or model cannot use the tool.
    Error,
    /// It is likely to cost calls, or to draw wrong ones.
    Warning,
    /// Advice that many good servers pass over.
    Info,
}

impl Severity {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Rule {
    pub fn named(name: &str) -> Result<&'static Self, Problem> {
        let known = || RULES.iter().map(|rule| rule.name);
        RULES.iter().find(|rule| rule.name == name).ok_or_else(|| {
            Problem::new(format!("there is no rule `{name}`; {}", text::suggest(name, known())))
        })
    }
}

/// Applies every rule to `listing`. Findings come gravest first, and then in the order of the rules
/// and of the tools. `server` is the name that harnesses are given for the server.
pub fn lint(server: &str, listing: &Listing) -> Vec<Finding> {
    let tools: Vec<Tool<'_>> = listing.tools.iter().map(Tool).collect();
    let subject = Linted {
        server,
        instructions: listing.instructions.as_deref().unwrap_or_default(),
        tools: &tools,
        pages: &[],
        program: None,
        instruction_file: None,
    };
    findings(&subject, RULES.iter())
}

/// Applies the rules for its kind to any subject.
pub fn lint_subject(variant: &Variant) -> Vec<Finding> {
    let Server { name, catalog } = &variant.server;
    let pages = pages::of(variant);
    let is_served = |tool: &&catalog::Tool| match &variant.subject {
        Subject::Server => true,
        Subject::Plugin(plugin) => {
            matches!(plugin.parts.get(variant.control_name(tool.name())), Some(Part::Tool { .. }))
        }
        Subject::Skill(_) | Subject::Cli | Subject::AgentsMd | Subject::Nothing => false,
    };
    let served =
        Vec::from_iter(catalog.tools.iter().filter(is_served).map(|tool| tool.json().clone()));
    let mut all = match served.is_empty() {
        true => Vec::new(),
        false => lint(name, &Listing { tools: served, ..catalog.listing() }),
    };
    let described = Vec::from_iter(pages.iter().map(|page| Tool(page.tool.json())));
    let instructions = catalog.instructions.as_deref().unwrap_or_default();
    let program = (variant.subject == Subject::Cli).then_some(&variant.server);
    let subject = Linted {
        server: name,
        instructions: if program.is_some() { instructions } else { "" },
        tools: &described,
        pages: &pages,
        program,
        instruction_file: (variant.subject == Subject::AgentsMd).then_some(instructions),
    };
    let applies = |rule: &&Rule| {
        matches!(rule.test, Test::Page(_) | Test::Program(_) | Test::InstructionFile(_))
            || FOR_ANY_TEXT.contains(&rule.name)
    };
    all.extend(findings(&subject, RULES.iter().filter(applies)));
    all.sort_by_key(|finding| finding.severity);
    all
}

/// The rules for servers that hold for skills and programs too.
const FOR_ANY_TEXT: [&str; 3] = ["short-description", "similar-tools", "steering"];

fn findings(subject: &Linted<'_>, rules: impl Iterator<Item = &'static Rule>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for rule in rules {
        let finding = |tool: Option<&str>, message| Finding {
            rule: rule.name,
            severity: rule.severity,
            tool: tool.map(str::to_owned),
            message,
        };
        match rule.test {
            Test::Page(test) => findings.extend(
                subject
                    .pages
                    .iter()
                    .filter_map(|page| Some(finding(Some(page.tool.name()), test(page)?))),
            ),
            Test::Program(test) => findings
                .extend(subject.program.and_then(test).map(|message| finding(None, message))),
            Test::InstructionFile(test) => findings.extend(
                subject.instruction_file.and_then(test).map(|message| finding(None, message)),
            ),
            Test::Server(test) => findings
                .extend(test(subject).into_iter().map(|(tool, message)| finding(tool, message))),
            Test::Tool(test) => findings.extend(
                subject
                    .named()
                    .filter_map(|tool| Some(finding(Some(tool.name()), test(subject, tool)?))),
            ),
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    findings
}

#[derive(Clone, Copy, Debug)]
enum Test {
    Server(for<'a> fn(&Linted<'a>) -> Found<'a>),
    Tool(fn(&Linted<'_>, Tool<'_>) -> Option<String>),
    Page(fn(&pages::Described<'_>) -> Option<String>),
    Program(fn(&Server) -> Option<String>),
    InstructionFile(fn(&str) -> Option<String>),
}

/// A rule's messages, each with the tool that it is about, or `None` for the server.
type Found<'a> = Vec<(Option<&'a str>, String)>;

/// All the wording that the rules look at.
struct Linted<'a> {
    server: &'a str,
    instructions: &'a str,
    tools: &'a [Tool<'a>],
    pages: &'a [pages::Described<'a>],
    program: Option<&'a Server>,
    instruction_file: Option<&'a str>,
}

impl<'a> Linted<'a> {
    fn named(&self) -> impl Iterator<Item = Tool<'a>> + use<'a> {
        self.tools.iter().copied().filter(|tool| !tool.name().is_empty())
    }
}

/// A tool's JSON as the server sent it, which may be malformed in any way.
#[derive(Clone, Copy)]
struct Tool<'a>(&'a Value);

impl<'a> Tool<'a> {
    fn name(self) -> &'a str {
        self.0["name"].as_str().unwrap_or_default()
    }

    fn description(self) -> &'a str {
        self.0["description"].as_str().unwrap_or_default()
    }

    fn hint(self, name: &str) -> Option<bool> {
        self.0["annotations"][name].as_bool()
    }

    fn parameters(self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.0["inputSchema"]["properties"].as_object().into_iter().flatten()
    }
}

/// Quotes names for a message. A long list is cut after six, and ends as in "and 3 more".
fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<String> =
        names.into_iter().map(|name| format!("`{}`", text::brief(name, 60))).collect();
    match names.split_at_checked(6) {
        Some((first, more @ [_, _, ..])) => format!("{} and {} more", first.join(", "), more.len()),
        _ => names.join(", "),
    }
}
