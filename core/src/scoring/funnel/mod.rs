//! How far a run got towards the server, what it did instead, and why it missed.

mod cause;
mod flaw;
mod question;
mod tools;

pub use cause::{Cause, Miss};
pub use tools::ToolUse;

use indexmap::IndexSet;
use serde::Serialize;

use crate::command_line::programs;
use crate::harness::skills_loaded_by;
use crate::scoring::score::{Case, Judgements};
use crate::server::ToolRef;
use crate::suite::Suite;
use crate::task::check::{Check, Truth};
use crate::task::prompt::{Class, Prompt};
use crate::text::brief;
use crate::transcript::{Call, Ending, Search};

/// The most searches, and the most rivals, that a score keeps. The transcript has them all.
const KEPT: usize = 10;
const RESULTS_KEPT: usize = 5;
const NAME_CHARACTERS: usize = 200;

/// One run's steps towards the server. Tools are written `server/tool` with the control's names,
/// a shell's programs `shell/program`, and skills `skill/name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Funnel {
    pub searched: bool,
    /// Whether a search returned one of the server's tools.
    pub surfaced: bool,
    /// Whether the agent tried to call one of the server's tools.
    pub called: bool,
    /// Whether the run met its [`Goal`], and called the server unless it is a task or has none. `None` for a negative prompt, or while unjudged.
    pub correct: Option<bool>,
    pub miss: Option<Miss>,
    /// The run's problems that no wording can mend, whether or not it missed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flaws: Vec<Miss>,
    /// The first call that is not a search, a script or a question to the user.
    pub first_call: Option<String>,
    pub queries: Vec<Query>,
    /// The tools and shell programs that the agent used, other than the server's.
    pub rivals: Vec<String>,
    /// Totals of the run's calls to each MCP tool.
    pub tools: Vec<(String, ToolUse)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Query {
    pub text: String,
    /// The first few tools that the search returned, the best first.
    pub results: Vec<String>,
    pub surfaced: bool,
}

/// What a run must do not to be a miss: get the headline right, and meet what its prompt expects.
pub struct Goal(Check);

impl Goal {
    /// The goal for `prompt`. If the headline does not measure use of the server, a call to any of its tools stands in.
    pub fn of(suite: &Suite, prompt: &Prompt) -> Self {
        let headline = &suite.metrics[suite.headline(prompt.class)];
        let is_negative = prompt.class == Class::Negative;
        let measures_use = headline.applies_to(prompt)
            && headline.want.higher_is_better(prompt.class) == Some(!is_negative);
        let has_a_tool = prompt.class != Class::Task
            && suite.variants.iter().any(|variant| variant.subject.is_a_tool());
        let used =
            measures_use.then(|| headline.check.clone()).or(has_a_tool.then(Check::any_call));
        let used = used.map(|used| if is_negative { Check::Not(used.into()) } else { used });
        Self(Check::All(used.into_iter().chain(prompt.expect.iter().cloned()).collect()))
    }

    /// Whether a run could call the server and still miss.
    pub fn asks_more_than_a_call(&self) -> bool {
        fn any_call_meets(check: &Check) -> bool {
            match check {
                Check::All(parts) => parts.iter().all(any_call_meets),
                Check::Any(parts) => parts.iter().any(any_call_meets),
                other => [Check::any_call(), Check::picked_first()].contains(other),
            }
        }
        !any_call_meets(&self.0)
    }
}

impl Funnel {
    pub(crate) fn new(case: &Case<'_>, judged: &Judgements) -> Self {
        let transcript = case.transcript;
        let goal = Goal::of(case.suite, case.prompt);
        let is_negative = case.prompt.class == Class::Negative;
        // A capped or stopped run's open answers count as no: it has not used the server, whatever its class.
        let met = match (case.truth(&goal.0, judged), &transcript.ending) {
            (_, Ending::Error(_)) => None,
            (Truth::Unknown, _) if case.ran_to_its_end() => None,
            (Truth::Unknown, _) => Some(is_negative),
            (truth, _) => Some(truth == Truth::Yes),
        };
        let called = transcript.calls().any(|call| case.is_own(&call.tool));
        let query = |search: &Search| Query {
            text: brief(&search.query, NAME_CHARACTERS),
            results: found(search).take(RESULTS_KEPT).map(|tool| name(case, tool)).collect(),
            surfaced: surfaces(case, search),
        };
        let rivals: IndexSet<String> =
            transcript.calls().flat_map(|call| rivals(case, call)).collect();
        let flaws = flaw::all(case);
        Self {
            searched: transcript.searches().next().is_some(),
            surfaced: transcript.searches().any(|search| surfaces(case, search)),
            called,
            correct: met.filter(|_| !is_negative).map(|met| {
                met && (called || case.prompt.task.is_some() || !case.variant.subject.is_a_tool())
            }),
            miss: (met == Some(false)).then(|| {
                let unmet = cause::unmet(case, &goal.0, judged, Truth::Yes);
                flaw::cause_of_miss(
                    &flaws,
                    cause::diagnose(case, &goal.0, judged),
                    &unmet,
                    transcript,
                )
            }),
            flaws,
            first_call: case.first_call().map(|call| name(case, &call.tool)),
            queries: transcript.searches().take(KEPT).map(query).collect(),
            rivals: rivals.into_iter().take(KEPT).collect(),
            tools: tools::of(case),
        }
    }
}

fn found(search: &Search) -> impl Iterator<Item = &ToolRef> {
    search.results.iter().flatten()
}

fn surfaces(case: &Case<'_>, search: &Search) -> bool {
    found(search).any(|tool| case.is_own(tool))
}

fn name(case: &Case<'_>, tool: &ToolRef) -> String {
    brief(&case.control_name(tool), NAME_CHARACTERS)
}

/// What `call` used in the server's place: a tool, or the programs on a command line.
fn rivals(case: &Case<'_>, call: &Call) -> Vec<String> {
    if case.is_own(&call.tool) || case.is_script(&call.tool) || call.is_a_means {
        return Vec::new();
    }
    let skills = skills_loaded_by(&call.tool, &call.arguments);
    if !skills.is_empty() {
        return skills
            .iter()
            .map(|skill| format!("skill/{}", brief(skill, NAME_CHARACTERS)))
            .collect();
    }
    let command = case
        .agent
        .harness
        .manifest
        .dialect
        .shell_command(&call.tool, &call.arguments)
        .unwrap_or_default();
    match programs(&command).as_slice() {
        [] => vec![name(case, &call.tool)],
        programs => programs.iter().map(|program| format!("shell/{program}")).collect(),
    }
}
