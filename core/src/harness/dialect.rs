//! How one harness's turns, searches and calls look on the wire.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Discovery, Naming, ToolIndex, dotted, is_name_character};
use crate::input::Pattern;
use crate::limits;
use crate::server::ToolRef;
use crate::wire::{Request, ToolCall, ToolKind, ToolName, ToolResult};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Dialect {
    pub names: Naming,
    pub search_tool: Option<String>,
    /// The arguments that make the search tool describe `${tool}`, for a harness whose search returns only names.
    pub describe_with: Option<Map<String, Value>>,
    pub call_tool: Option<CallTool>,
    pub script_tool: Option<ScriptTool>,
    /// The names of the harness's own tools that run a command line.
    pub shell_tools: Vec<String>,
    /// The names of the harness's own tools that put a question to the user.
    pub ask_tools: Vec<String>,
    /// Regexes for the tools that the harness lists as text. Each has the group `name`, and may
    /// have `description` and `parameters`.
    pub tool_listings: Vec<Listing>,
    /// A regex for a server that is named before any search. It has the group `name`, and may have `instructions`.
    pub server_listing: Option<Listing>,
    /// A regex for skills that are listed by name alone. Its group `name` holds their names, separated by commas.
    pub skill_listing: Option<Listing>,
    pub sub_agent: Option<SubAgent>,
    /// The texts that each named header contains in a main-loop request. If this is empty, every request matches.
    pub main: HeaderMarks,
    /// The header texts that mark a sub-agent's request. A request with neither set of marks is a side request.
    pub subtask: Option<HeaderMarks>,
    /// If set, a request that offers no tools is a side request, whatever its headers.
    pub turns_offer_tools: bool,
    /// Matches system text or a tool name that only the main loop gets, for when no header marks a sub-agent.
    pub main_only: Option<Pattern>,
    /// Matches system text or a tool name that only a sub-agent gets.
    pub subtask_only: Option<Pattern>,
    /// Matches what the harness tells the model while a server is still connecting.
    pub still_connecting: Option<Pattern>,
}

type HeaderMarks = IndexMap<String, Vec<String>>;

/// A regex with the group `name`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Pattern")]
pub struct Listing(Pattern);

impl TryFrom<Pattern> for Listing {
    type Error = &'static str;

    fn try_from(pattern: Pattern) -> Result<Self, Self::Error> {
        let has_a_name = pattern.regex().capture_names().any(|group| group == Some("name"));
        has_a_name.then_some(Self(pattern)).ok_or("a listing's regex needs the group (?<name>…)")
    }
}

impl Listing {
    pub fn regex(&self) -> std::sync::Arc<regex::Regex> {
        self.0.regex()
    }
}

/// One tool through which all the servers' tools are called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallTool {
    pub name: String,
    /// `tool` and `arguments` name the parameters that carry the real tool's name and its arguments.
    pub tool: String,
    pub arguments: String,
}

/// The calls with which a model hands work to a sub-agent, and with which the sub-agent hands it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubAgent {
    /// The call that gives a sub-agent `${prompt}` and waits for it.
    pub start: OwnCall,
    /// The sub-agent's last call, whose result it is never shown. `None` means that it ends with a reply.
    pub end: Option<OwnCall>,
}

/// A call to one of the harness's own tools, as a stand-in model makes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnCall {
    pub tool: String,
    pub arguments: Value,
}

/// The tool that runs the model's scripts, and the scripts that stand-in models write for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptTool {
    pub name: String,
    /// A script that contains one of these texts is a search. If the list is empty, no script is a search.
    #[serde(default)]
    pub searches_with: Vec<String>,
    /// A script that prints what the harness's own search finds for `${query}`. Without one,
    /// scripts search by filtering `ALL_TOOLS`.
    pub search: Option<String>,
    /// A script that calls `${tool}` with `${arguments}` and prints the result.
    pub call: Option<String>,
    /// A script that runs `${command}`, for a harness whose shell is not a tool of its own.
    pub shell: Option<String>,
}

impl ScriptTool {
    pub fn is_search(&self, script: &str) -> bool {
        // `search(` is no search in `tools.crm.search(` or `customer_search(`.
        let stands = |mark: &str, at: usize| {
            !(mark.ends_with('(') && script[..at].ends_with(|c| is_name_character(c) || c == '.'))
        };
        let holds = |mark: &String| script.match_indices(mark).any(|(at, _)| stands(mark, at));
        self.searches_with.iter().any(holds)
    }
}

/// A tool as a harness's text shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub name: String,
    pub description: String,
    /// The tool's parameters, written in TypeScript.
    pub parameters: String,
}

/// The conversation that a request belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Lane {
    Main,
    /// A sub-agent's conversation.
    Subtask,
    /// The harness's own business, such as compaction.
    Side,
}

impl Dialect {
    /// The lane of a request, judged from that request alone. [`Self::main_only`] is not applied
    /// here, since it needs the earlier requests too.
    pub fn lane<'a>(&self, header: impl Fn(&str) -> Option<&'a str>, request: &Request) -> Lane {
        let marked = |marks: &HeaderMarks| {
            marks.iter().all(|(name, texts)| {
                header(name).is_some_and(|value| texts.iter().all(|t| value.contains(t)))
            })
        };
        if self.turns_offer_tools && request.tools.iter().all(|t| t.kind == ToolKind::Hosted) {
            Lane::Side
        } else if self.subtask.as_ref().is_some_and(marked) || shows(request, &self.subtask_only) {
            Lane::Subtask
        } else if marked(&self.main) {
            Lane::Main
        } else {
            Lane::Side
        }
    }

    pub(crate) fn shows_main_only(&self, request: &Request) -> bool {
        shows(request, &self.main_only)
    }

    /// Whether the model was asked, or a search was answered, before every server had connected.
    pub fn is_too_early(&self, request: &Request) -> bool {
        let mut texts = request.system.iter().chain(request.results().map(|result| &result.text));
        self.still_connecting.as_ref().is_some_and(|mark| texts.any(|text| mark.is_match(text)))
    }

    pub(crate) fn ends_a_subtask(&self, tool: &ToolName) -> bool {
        let end = self.sub_agent.as_ref().and_then(|sub_agent| sub_agent.end.as_ref());
        end.is_some_and(|end| end.tool == tool.flat())
    }

    /// Whether `text` has the harness's list of skill names, and `skill` is in that list.
    pub fn lists_skill(&self, text: &str, skill: &str) -> bool {
        let Some(form) = self.skill_listing.as_ref().map(Listing::regex) else { return false };
        let mut lists = form.captures_iter(text).filter_map(|found| found.name("name"));
        lists.any(|list| list.as_str().split(',').any(|name| name.trim() == skill))
    }

    pub fn asks_the_user(&self, tool: &ToolRef) -> bool {
        tool.server.is_none() && self.ask_tools.contains(&tool.name)
    }

    /// Whether a call of `tool` is a choice among the tools, as a script or a question to the user is not.
    pub fn is_a_pick(&self, tool: &ToolRef) -> bool {
        !self.is_script(tool) && !self.asks_the_user(tool)
    }

    pub fn is_script(&self, tool: &ToolRef) -> bool {
        tool.server.is_none()
            && self.script_tool.as_ref().is_some_and(|script| script.name == tool.name)
    }

    /// The name and arguments of the tool that `call` is meant for.
    pub fn target<'a>(&self, call: &'a ToolCall) -> (String, &'a Value) {
        let name = call.name.flat();
        let arguments = &call.arguments;
        let through = self.call_tool.as_ref().filter(|through| through.name == name);
        let inner = through.and_then(|through| {
            Some((arguments[&through.tool].as_str()?.to_owned(), &arguments[&through.arguments]))
        });
        inner.unwrap_or((name, arguments))
    }

    /// The command line of a call, if `tool` is the harness's shell.
    pub fn shell_command(&self, tool: &ToolRef, arguments: &Value) -> Option<String> {
        if tool.server.is_some() || !self.shell_tools.contains(&tool.name) {
            return None;
        }
        let join = |words: &Value, between: &str| match words {
            Value::Array(words) => {
                Some(words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(between))
            }
            line => line.as_str().map(str::to_owned),
        };
        let given = [("command", " "), ("cmd", " "), ("commands", "\n")];
        given.into_iter().find_map(|(key, between)| join(&arguments[key], between))
    }

    /// The mode that `request` is in, by the tools it offers.
    pub fn discovery(&self, request: &Request) -> Discovery {
        let offers = |name: &String| request.tools.iter().any(|tool| tool.name.flat() == *name);
        let script = self.script_tool.as_ref().filter(|script| !script.searches_with.is_empty());
        if script.is_some_and(|script| offers(&script.name)) {
            Discovery::Code
        } else if self.search_tool.as_ref().is_some_and(offers) {
            Discovery::Search
        } else {
            Discovery::Eager
        }
    }

    /// Whether scripts search through the harness's own keyword search, rather than by filtering `ALL_TOOLS`.
    pub fn ranks_in_scripts(&self) -> bool {
        self.script_tool.as_ref().is_some_and(|script| script.search.is_some())
    }

    /// The tools that `text` lists, the harness's own among them.
    pub fn listed(&self, text: &str) -> Vec<Listed> {
        let forms: Vec<_> = self.tool_listings.iter().map(Listing::regex).collect();
        let found = forms.iter().flat_map(|form| form.captures_iter(text));
        let tool = |found: regex::Captures<'_>| {
            let group = |name| found.name(name).map_or("", |group| group.as_str());
            let description = group("description");
            Listed {
                name: dotted(group("name")).trim_start_matches('.').to_owned(),
                description: serde_json::from_str(description).unwrap_or(description.to_owned()),
                parameters: group("parameters").to_owned(),
            }
        };
        found.take(limits::TOOLS_A_SERVER).map(tool).collect()
    }

    /// What a search found: the tools it refers to, or else those that its text lists or names.
    pub fn found(&self, result: &ToolResult, index: &ToolIndex) -> Vec<ToolRef> {
        if !result.tools.is_empty() {
            let tools = result.tools.iter().take(limits::TOOLS_A_SERVER);
            return tools.map(|tool| index.resolve(&tool.name.flat())).collect();
        }
        let listed: IndexSet<ToolRef> =
            self.listed(&result.text).iter().map(|tool| index.resolve(&tool.name)).collect();
        if listed.is_empty() { index.named_in(&result.text) } else { listed.into_iter().collect() }
    }
}

/// Whether `mark` matches the request's system text or the name of one of its tools.
fn shows(request: &Request, mark: &Option<Pattern>) -> bool {
    let mut texts = request.system.iter().chain(request.tools.iter().map(|tool| &tool.name.name));
    mark.as_ref().is_some_and(|mark| texts.any(|text| mark.is_match(text)))
}
