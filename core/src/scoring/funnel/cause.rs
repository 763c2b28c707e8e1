//! The one cause of a miss: the step at which the run was lost.

use std::collections::HashSet;

use serde::Serialize;

use super::{NAME_CHARACTERS, found, name, question, rivals, surfaces};
use crate::harness::Discovery;
use crate::scoring::score::{Case, Judgements};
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
    AskedUser,
    Capped,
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
            Self::AskedUser => "ended by asking the user",
            Self::Capped => "cut off by the cap",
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
            Self::WrongAnswer => "Read the run: the calls went through and a check still failed.",
            Self::AskedUser => {
                "Give the answer, to see what follows: add `then: [\"Yes, go ahead.\"]` or a `goal` to the prompt."
            }
            Self::Capped => "Raise `max_turns` or `timeout` to learn how these would have ended.",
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

/// Finds the step at which a run was lost. The run must have missed `goal`.
pub(super) fn diagnose(case: &Case<'_>, goal: &Check, judged: &Judgements) -> Miss {
    let own: Vec<&Call> = case.transcript.calls().filter(|call| case.is_own(&call.tool)).collect();
    let unmet = unmet(case, goal, judged, Truth::Yes);
    if case.prompt.class == Class::Negative {
        return drawn_in(case, own.first().copied(), goal, judged, &unmet);
    }
    let miss = match own.is_empty() {
        true => before_a_call(case),
        false => after_a_call(case, &own, &unmet),
    };
    match (&case.transcript.ending, case.truth(goal, judged)) {
        (Ending::Capped { cap }, Truth::Unknown) => {
            let stage = if own.is_empty() { miss.cause.title() } else { "after a call" };
            Cause::Capped.by(format!("{}, {stage}", cap.name()))
        }
        _ if matches!(miss.cause, Cause::CallFailed | Cause::ResultCut) => miss,
        _ => question::left_open(case).map_or(miss, |question| Cause::AskedUser.by(question)),
    }
}

/// The simple checks within `check` that keep it from being `wanted`, each with what it should have been.
fn unmet<'a>(
    case: &'a Case<'_>,
    check: &'a Check,
    judged: &Judgements,
    wanted: Truth,
) -> Vec<(&'a Check, Truth)> {
    if case.truth(check, judged) != !wanted {
        return Vec::new();
    }
    match (check, case.parts(check)) {
        (Check::Not(part), _) => unmet(case, part, judged, !wanted),
        (Check::Called(calls), _) if calls.max == Some(0) => vec![(check, !wanted)],
        (_, parts) => {
            let within: Vec<_> =
                parts.iter().flat_map(|part| unmet(case, part, judged, wanted)).collect();
            if within.is_empty() { vec![(check, wanted)] } else { within }
        }
    }
}

fn wrong_answer(unmet: &[(&Check, Truth)]) -> Miss {
    Cause::WrongAnswer.by(match unmet.first() {
        Some((check, Truth::No)) => format!("forbidden: {check}"),
        Some((check, _)) => format!("expected: {check}"),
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

fn after_a_call(case: &Case<'_>, own: &[&Call], unmet: &[(&Check, Truth)]) -> Miss {
    let is_among =
        |call: &Call, tools: &[ToolPattern]| tools.iter().any(|tool| case.names(tool, &call.tool));
    let wrong = unmet.iter().find_map(|(check, wanted)| {
        let tools = check.tools();
        match wanted {
            Truth::No => own.iter().find(|call| is_among(call, tools)),
            _ if tools.iter().any(|tool| matches!(tool, ToolPattern::Own(_))) => {
                own.last().filter(|_| !own.iter().any(|call| is_among(call, tools)))
            }
            _ => None,
        }
    });
    // A failure that a later call of the same tool made good is not what lost the run.
    let mut tools = HashSet::new();
    let mut last_of_each = own.iter().rev().filter(|call| tools.insert(&call.tool));
    let failed = last_of_each.find(|call| call.failed);
    let cut = own.iter().find(|call| call.cut);
    // A step that was never reached may be down to an earlier step's result.
    let asked: Vec<ToolPattern> =
        case.prompt.expect.iter().flat_map(super::tools::asked_for).cloned().collect();
    let is_forbidden =
        unmet.iter().any(|(check, wanted)| *wanted == Truth::No && !check.tools().is_empty());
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

fn drawn_in(
    case: &Case<'_>,
    first: Option<&Call>,
    goal: &Check,
    judged: &Judgements,
    unmet: &[(&Check, Truth)],
) -> Miss {
    let Some(call) = first else {
        let used =
            goal.children().first().is_some_and(|unused| case.truth(unused, judged) == Truth::No);
        return match unmet.first().filter(|_| used) {
            Some((check, _)) => Cause::DrawnInReply.by(check.to_string()),
            None => wrong_answer(unmet),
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
