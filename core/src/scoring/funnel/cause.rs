//! The one cause of a miss: the step at which the run was lost.

use std::collections::HashSet;

use serde::Serialize;

use super::{NAME_CHARACTERS, found, name, question, rivals, surfaces};
use crate::harness::Discovery;
use crate::scoring::score::{Case, Judgements};
use crate::subject::Subject;
use crate::task::check::{Check, ToolPattern, Truth};
use crate::task::prompt::Class;
use crate::text::brief;
use crate::transcript::{Action, Call, Ending, Search};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Miss {
    pub cause: Cause,
    /// Who or what the run was lost to, such as the rival tool that was used.
    pub detail: String,
}

/// Why a run missed, in the order of the funnel. The `Drawn` causes are for negative prompts, and
/// no wording can mend the causes after those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NeverSearched,
    SearchedByName,
    Outranked,
    PassedOver,
    WrongTool,
    CallFailed,
    ResultCut,
    WrongAnswer,
    NoChange,
    TestsFailed,
    NotInstalled,
    AskedUser,
    Capped,
    Stopped,
    DrawnBySearch,
    DrawnByListing,
    DrawnInReply,
    Refused,
    Filtered,
    CallAsText,
    NoAnswer,
    PromptCut,
    ModelSwapped,
    UnknownFinish,
    CheckNotRun,
}

impl Cause {
    pub fn title(self) -> &'static str {
        match self {
            Self::NeverSearched => "never searched",
            Self::SearchedByName => "searched only for other tools by name",
            Self::Outranked => "searched and was outranked",
            Self::PassedOver => "in view and passed over",
            Self::WrongTool => "wrong tool of the server",
            Self::CallFailed => "call failed",
            Self::ResultCut => "result cut by the harness",
            Self::WrongAnswer => "wrong answer",
            Self::NoChange => "no change made",
            Self::TestsFailed => "tests failed",
            Self::NotInstalled => "the subject was left out",
            Self::AskedUser => "ended by asking the user",
            Self::Capped => "cut off by the cap",
            Self::Stopped => "ended by the agent's `stop`",
            Self::DrawnBySearch => "drawn in by a search",
            Self::DrawnByListing => "drawn in by the listing",
            Self::DrawnInReply => "drawn in without a call",
            Self::Refused => "the model refused",
            Self::Filtered => "ended by the provider's filter",
            Self::CallAsText => "a call written as text",
            Self::NoAnswer => "no answer, or only reasoning",
            Self::PromptCut => "the provider counted only part of the prompt",
            Self::ModelSwapped => "the provider changed the model",
            Self::UnknownFinish => "an unknown finish reason",
            Self::CheckNotRun => "a check's program could not run",
        }
    }

    /// What a server's author can do about it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::NeverSearched => {
                "Before a search the model sees at most names and instructions: say there which jobs the server does."
            }
            Self::SearchedByName => {
                "The model chose from names alone: name the tools after the user's task."
            }
            Self::Outranked => {
                "Put the agents' own words into names and descriptions; `pickrate search --from-job` says which."
            }
            Self::PassedOver => "Say in the description when this tool beats the rival.",
            Self::WrongTool => "Say in each description what the tool is not for.",
            Self::CallFailed => "Make the schema, and the error's text, say what to send.",
            Self::ResultCut => "Return less, or page the result.",
            Self::WrongAnswer => "Read the run to see why that check failed.",
            Self::NoChange => "Read the final reply to see why the agent changed nothing.",
            Self::TestsFailed => "Read the run's diff beside the verifier's output.",
            Self::NotInstalled => "That is as it should be in this variant.",
            Self::AskedUser => {
                "Give the answer, to see what follows: add `then: [\"Yes, go ahead.\"]` or a `goal` to the prompt."
            }
            Self::Capped => "Raise `max_turns` or `timeout` to learn how these would have ended.",
            Self::Stopped => {
                "Remove `stop` to learn how these would have ended, or check only the first call, with `first: true`."
            }
            Self::DrawnBySearch | Self::DrawnByListing | Self::DrawnInReply => {
                "Narrow the wording, and say what the server is not for."
            }
            Self::Refused | Self::Filtered => {
                "Reword the prompt, or use another model or provider."
            }
            Self::CallAsText => {
                "Switch on the model server's parser of tool calls, or use a chat template that has one."
            }
            Self::NoAnswer => "Check the model server's parsers of reasoning and of tool calls.",
            Self::PromptCut => {
                "Raise the model server's context length, since the model may not have seen the tools."
            }
            Self::ModelSwapped => "Switch off the provider's fallbacks, or name an exact model.",
            Self::UnknownFinish => "Read the run: its reply may not be whole.",
            Self::CheckNotRun => {
                "Put the program in the workspace's `image`, or install it in `setup`."
            }
        }
    }

    pub(super) fn by(self, detail: impl AsRef<str>) -> Miss {
        Miss { cause: self, detail: brief(detail.as_ref(), NAME_CHARACTERS) }
    }
}

const NO_TOOL: &str = "answered with no tool";

/// A simple check that kept a run from its goal.
pub(super) struct Unmet<'a> {
    pub check: &'a Check,
    /// Whether the goal wanted it not to hold.
    pub is_forbidden: bool,
}

impl Unmet<'_> {
    /// Whether it failed because the agent did not get to the subject, given that it made no call of it.
    fn needs_the_subject(&self, case: &Case<'_>) -> bool {
        let needs_it = |check: &Check| match check {
            Check::Searched(_) => case.transcript.searches().next().is_none(),
            Check::State(_) => true,
            Check::Shell(_) => case.variant.subject == Subject::Cli,
            other => other.tools().iter().any(|tool| matches!(tool, ToolPattern::Own(_))),
        };
        !self.is_forbidden && self.check.contains(&needs_it)
    }

    fn names(&self, case: &Case<'_>, call: &Call) -> bool {
        let mut tools = self.check.all_within().into_iter().flat_map(Check::tools);
        tools.any(|tool| case.names(tool, &call.tool))
    }
}

/// Finds the step at which a run was lost. The run must have missed `goal`.
pub(super) fn diagnose(case: &Case<'_>, goal: &Check, judged: &Judgements) -> Miss {
    let own: Vec<&Call> = case.transcript.calls().filter(|call| case.is_own(&call.tool)).collect();
    let unmet = unmet(case, goal, judged, Truth::Yes);
    if case.prompt.class == Class::Negative {
        return drawn_in(case, &own, goal, judged);
    }
    if case.variant.without && unmet.iter().any(|unmet| unmet.needs_the_subject(case)) {
        return Cause::NotInstalled.by(&case.suite.server_name);
    }
    if case.truth(goal, judged) == Truth::Unknown {
        let stage = match own.is_empty() {
            _ if case.prompt.task.is_some() || !case.variant.can_be_used() => &case.prompt.id,
            true => before_a_call(case).cause.title(),
            false => "after a call",
        };
        return match &case.transcript.ending {
            Ending::Capped { cap } => Cause::Capped.by(format!("{}, {stage}", cap.name())),
            _ => Cause::Stopped.by(stage),
        };
    }
    let miss = match own.is_empty() {
        _ if unmet.iter().any(|unmet| *unmet.check == Check::Verified) => unsolved(case),
        true if unmet.iter().any(|unmet| unmet.needs_the_subject(case)) => before_a_call(case),
        true => wrong_answer(&unmet),
        false => after_a_call(case, &own, &unmet),
    };
    // No answer from the user would take back a forbidden step.
    let is_final = matches!(miss.cause, Cause::CallFailed | Cause::ResultCut | Cause::TestsFailed)
        || unmet.iter().all(|unmet| unmet.is_forbidden);
    match question::left_open(case) {
        Some(question) if !is_final => Cause::AskedUser.by(question),
        _ => miss,
    }
}

/// The simple checks within `check` that keep it from being `wanted`.
pub(super) fn unmet<'a>(
    case: &'a Case<'_>,
    check: &'a Check,
    judged: &Judgements,
    wanted: Truth,
) -> Vec<Unmet<'a>> {
    if case.truth(check, judged) != !wanted {
        return Vec::new();
    }
    let itself = |wanted| vec![Unmet { check, is_forbidden: wanted == Truth::No }];
    match (check, case.parts(check)) {
        (Check::Not(part), _) => unmet(case, part, judged, !wanted),
        (Check::Called(calls), _) if calls.max == Some(0) => itself(!wanted),
        (_, parts) => {
            let within: Vec<_> =
                parts.iter().flat_map(|part| unmet(case, part, judged, wanted)).collect();
            if within.is_empty() { itself(wanted) } else { within }
        }
    }
}

fn unsolved(case: &Case<'_>) -> Miss {
    let found = &case.transcript.workspace;
    let id = &case.prompt.id;
    match &found.verification {
        // A Harbor task's work may lie outside its folder.
        _ if case.prompt.workspace.environment.is_none()
            && found.changes.as_ref().is_some_and(|own| own.files.is_empty()) =>
        {
            Cause::NoChange.by(id)
        }
        Some(own) if own.ran.status.is_none() => {
            Cause::TestsFailed.by(format!("{id}, which never ended"))
        }
        Some(own) if !own.put_back.is_empty() => Cause::TestsFailed
            .by(format!("{id}, after its edits to tests were undone (see `verify.keep`)")),
        _ => Cause::TestsFailed.by(id),
    }
}

fn wrong_answer(unmet: &[Unmet<'_>]) -> Miss {
    Cause::WrongAnswer.by(match unmet.first() {
        Some(Unmet { check, is_forbidden: true }) => format!("forbidden: {check}"),
        Some(Unmet { check, .. }) => format!("expected: {check}"),
        None => String::new(),
    })
}

fn before_a_call(case: &Case<'_>) -> Miss {
    let transcript = case.transcript;
    let rival_after = |actions: usize| {
        let calls = transcript.actions().skip(actions).filter_map(Action::call);
        let used: Vec<String> = calls.flat_map(|call| rivals(case, call)).collect();
        used.iter().find(|rival| !only_looks_round(rival)).or(used.first()).cloned()
    };
    let used = |actions| rival_after(actions).or_else(|| rival_after(0)).unwrap_or(NO_TOOL.into());
    let surfaced = transcript
        .actions()
        .position(|action| matches!(action, Action::Search(search) if surfaces(case, search)));
    let is_listed =
        transcript.discovery == Some(Discovery::Eager) || !case.variant.subject.is_searched_for();
    let listed = is_listed.then_some(0);
    if let Some(place) = listed.or(surfaced) {
        return Cause::PassedOver.by(used(place));
    }
    let (by_name, by_words): (Vec<&Search>, Vec<_>) =
        transcript.searches().partition(|s| is_by_name(s));
    let winner = |searches: &[&Search]| {
        let best = searches.iter().find_map(|search| found(search).next());
        best.map_or("nothing came back".to_owned(), |tool| name(case, tool))
    };
    match (by_words.is_empty(), by_name.is_empty()) {
        (false, _) => Cause::Outranked.by(winner(&by_words)),
        (true, false) => Cause::SearchedByName.by(winner(&by_name)),
        (true, true) => Cause::NeverSearched.by(used(0)),
    }
}

/// Programs and tools with which an agent finds its bearings or keeps its notes before it does a job.
fn only_looks_round(rival: &str) -> bool {
    const NAMES: &str = "cat echo file find head ls printenv pwd stat tail tree type wc which whoami \
        glob list_dir list_directory read read_file read_files todo_write todowrite update_plan update_topic view";
    let name = rival.strip_prefix("shell/").or(rival.strip_prefix("builtin/"));
    name.is_some_and(|name| NAMES.split(' ').any(|known| known.eq_ignore_ascii_case(name)))
}

/// Whether the search asked by name for tools that the agent had already chosen. A word with no `_`
/// does not count as a name, since it could be a keyword.
fn is_by_name(search: &Search) -> bool {
    let query = search.query.trim();
    let names_a_result =
        |word: &str| word.contains('_') && found(search).any(|tool| word.ends_with(&tool.name));
    let mut words = query.split([',', ' ']).filter(|word| !word.is_empty());
    query.starts_with("select:") || (!query.is_empty() && words.all(names_a_result))
}

fn after_a_call(case: &Case<'_>, own: &[&Call], unmet: &[Unmet<'_>]) -> Miss {
    let is_among =
        |call: &Call, tools: &[ToolPattern]| tools.iter().any(|tool| case.names(tool, &call.tool));
    let wrong = unmet.iter().find_map(|Unmet { check, is_forbidden }| {
        let tools = check.tools();
        match is_forbidden {
            true => own.iter().find(|call| is_among(call, tools)),
            _ if tools.iter().any(|tool| matches!(tool, ToolPattern::Own(_))) => {
                own.last().filter(|_| !own.iter().any(|call| is_among(call, tools)))
            }
            _ => None,
        }
    });
    // A failure that a later call of the same tool made good is not what lost the run.
    let mut tools = HashSet::new();
    let mut last_of_each = own.iter().rev().filter(|call| tools.insert(&call.tool));
    // A bad result explains what the agent left undone, and not a forbidden step.
    let left_undone = unmet.iter().any(|unmet| !unmet.is_forbidden);
    let failed = last_of_each.find(|call| call.failed && left_undone);
    let cut = own.iter().find(|call| call.cut && left_undone);
    // A step that was never reached may be down to an earlier step's result.
    let asked: Vec<ToolPattern> =
        case.prompt.expect.iter().flat_map(super::tools::asked_for).cloned().collect();
    let is_forbidden =
        unmet.iter().any(|unmet| unmet.is_forbidden && !unmet.check.tools().is_empty());
    let wrong_first =
        is_forbidden || !failed.into_iter().chain(cut).any(|call| is_among(call, &asked));
    let causes = [
        (Cause::WrongTool, wrong.filter(|_| wrong_first)),
        (Cause::CallFailed, failed),
        (Cause::ResultCut, cut),
    ];
    let first =
        causes.into_iter().find_map(|(cause, call)| Some(cause.by(name(case, &call?.tool))));
    first.unwrap_or_else(|| wrong_answer(unmet))
}

fn drawn_in(case: &Case<'_>, own: &[&Call], goal: &Check, judged: &Judgements) -> Miss {
    let unmet = unmet(case, goal, judged, Truth::Yes);
    let is_used =
        goal.children().first().is_some_and(|unused| case.truth(unused, judged) == Truth::No);
    let is_forbidden =
        |call: &&&Call| unmet.iter().any(|unmet| unmet.is_forbidden && unmet.names(case, call));
    // A call that no check forbids is not what lost a run whose headline went the right way.
    let Some(&call) = own.iter().find(is_forbidden).or(own.first().filter(|_| is_used)) else {
        return match unmet.first().filter(|_| is_used) {
            Some(unmet) => Cause::DrawnInReply.by(unmet.check.to_string()),
            None => wrong_answer(&unmet),
        };
    };
    let tool = name(case, &call.tool);
    let before = case.transcript.actions().take_while(|action| action.call() != Some(call));
    let mut searches = before.filter_map(Action::search).filter(|search| !is_by_name(search));
    match searches.find(|search| found(search).any(|found| *found == call.tool)) {
        Some(search) => Cause::DrawnBySearch.by(format!("{tool}, found by “{}”", search.query)),
        None => Cause::DrawnByListing.by(match shared_words(case, call).join(", ") {
            words if words.is_empty() => tool,
            words => format!("{tool}, which shares “{words}” with the prompt"),
        }),
    }
}

/// The prompt's words that the tool's name or description, or the instructions, also have.
fn shared_words(case: &Case<'_>, call: &Call) -> Vec<String> {
    let catalog = &case.variant.server.catalog;
    let description = catalog.tool(&call.tool.name).map(|tool| tool.description());
    let wording = [Some(&*call.tool.name), description, catalog.instructions.as_deref()];
    let wording: Vec<&str> = wording.into_iter().flatten().collect();
    crate::words::shared_words(&case.prompt.text, &wording.join(" ")).into_iter().take(4).collect()
}
