//! Builds a transcript from what the gateway and the stubs see, as they see it.
//!
//! The wire shows what the model attempted and what it was shown. The stubs show what arrived, which
//! is the only evidence of a call made from a script. A call seen by both is recorded once.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Value, json};

use super::allowance::Allowance;
use super::attribution::attribute;
use super::sent::Sent;
use super::{Action, Call, Ending, FORMAT, Flaw, Receipt, Search, Transcript, Turn, script};
use crate::harness::{
    Dialect, Discovery, Installation, Lane, ToolIndex, Uses, dotted, is_name_character,
};
use crate::model_text;
use crate::server::ToolRef;
use crate::server::catalog::Server;
use crate::task::user::Message;
use crate::wire::{Finish, Item, Reply, Request, ToolCall, ToolKind, ToolName};
use crate::{limits, text};

/// The most calls that `arrived` holds while they wait for a stub's answer.
const UNANSWERED: usize = 100;
/// The most calls that are read from the text of one script.
const CALLS_A_SCRIPT: usize = 100;

#[derive(Debug)]
pub struct Recorder {
    dialect: Dialect,
    index: ToolIndex,
    discovery: Option<Discovery>,
    turns: Vec<Turn>,
    /// The text of the last main-loop reply, unclipped, after the text of any cut-off replies that it continues.
    last_text: String,
    /// Whether that reply was cut short at its length limit, so that a harness may ask for the rest.
    is_continued: bool,
    /// The bytes of text in the latest main-loop request.
    request_bytes: usize,
    /// The calls whose results have not been seen yet, in their order.
    awaited: Vec<Awaited>,
    /// Whether some request has matched the dialect's `main_only`. From then on, one that does not is a sub-agent's.
    main_is_marked: bool,
    /// Results that the model has not been shown yet, keyed by the call's turn and its index in that turn.
    sent: HashMap<(usize, usize), Sent>,
    /// Calls that have reached a stub and have no answer yet, each with its turn and its index in that turn.
    arrived: Vec<((usize, usize), Call)>,
    actions: usize,
    allowance: Allowance,
    cost_usd: Option<f64>,
    uses: Uses,
    /// Each of the subject's skills whose body reached the model, with the number of turns before that.
    shown: Vec<(usize, ToolRef)>,
    /// The servers' tools that each script names, with the script's turn and its index in that turn.
    scripted: Vec<((usize, usize), ToolRef)>,
    /// Whether some script named more calls than are read.
    has_cut_a_script: bool,
    /// The user's message that the next main-loop turn answers.
    follow_up: Option<String>,
    /// The reply that a simulated user's closing message answered, unless the agent has made a call since.
    before_the_closing: Option<String>,
}

#[derive(Debug)]
struct Awaited {
    id: String,
    name: ToolName,
    turn: usize,
    /// The indexes of the turn's actions that this call's result will complete.
    actions: Range<usize>,
}

impl Recorder {
    pub fn new<'a>(dialect: &Dialect, servers: impl IntoIterator<Item = &'a Server>) -> Self {
        Self {
            dialect: dialect.clone(),
            index: ToolIndex::new(&dialect.names, servers),
            discovery: None,
            turns: Vec::new(),
            last_text: String::new(),
            is_continued: false,
            request_bytes: 0,
            awaited: Vec::new(),
            main_is_marked: false,
            sent: HashMap::new(),
            arrived: Vec::new(),
            actions: 0,
            allowance: Allowance::default(),
            cost_usd: Some(0.0),
            uses: Uses::default(),
            shown: Vec::new(),
            scripted: Vec::new(),
            has_cut_a_script: false,
            follow_up: None,
            before_the_closing: None,
        }
    }

    /// A recorder for a run that has `installation`.
    pub fn of(dialect: &Dialect, installation: &Installation) -> Self {
        Self { uses: installation.uses.clone(), ..Self::new(dialect, &installation.servers) }
    }

    pub fn user_said(&mut self, message: &Message) {
        self.follow_up = Some(self.allowance.text(&message.text));
        self.before_the_closing = message.is_closing.then(|| self.last_reply().to_owned());
    }

    fn last_reply(&self) -> &str {
        model_text::without_thinking(&self.last_text)
    }

    /// "You are welcome" does not take the place of the reply for which the user gave thanks.
    fn final_reply(&self) -> String {
        let earlier = self.before_the_closing.as_deref().into_iter();
        Vec::from_iter(earlier.chain([self.last_reply()])).join("\n\n")
    }

    /// What the user reads of the last main-loop reply: its text, and any question that it put through a tool.
    pub fn last_words(&self) -> String {
        let questions = self.questions().map(|call| call.arguments.to_string());
        let said = [self.last_reply().to_owned()].into_iter().chain(questions);
        Vec::from_iter(said).join("\n").trim().to_owned()
    }

    /// The last main-loop reply's calls of the harness's tool for asking the user.
    pub fn questions(&self) -> impl Iterator<Item = &Call> {
        let last = self.turns.iter().rfind(|turn| turn.lane == Lane::Main);
        let calls = last.into_iter().flat_map(|turn| &turn.actions).filter_map(Action::call);
        calls.filter(|call| self.dialect.asks_the_user(&call.tool))
    }

    pub fn lane<'a>(
        &mut self,
        header: impl Fn(&str) -> Option<&'a str>,
        request: &Request,
    ) -> Lane {
        let lane = self.dialect.lane(header, request);
        let marked = lane == Lane::Main && self.dialect.shows_main_only(request);
        self.main_is_marked |= marked;
        if lane == Lane::Main && self.main_is_marked && !marked { Lane::Subtask } else { lane }
    }

    /// Takes the awaited call that a result with this id answers. A harness may give calls ids of its own, as
    /// Gemini CLI does, so the calls of the request's `last` reply are also matched by name and order.
    fn answered(&mut self, lane: Lane, id: &str, last: &[ToolCall]) -> Option<Awaited> {
        // A sub-agent's ids may repeat the main loop's. Compaction can hold the results of either.
        let is_near = |call: &Awaited| lane == Lane::Side || self.turns[call.turn].lane == lane;
        let by_name = || {
            let name = &last.iter().find(|call| call.id == id)?.name;
            self.awaited.iter().rposition(|call| call.name == *name && is_near(call))
        };
        let place = self
            .awaited
            .iter()
            .rposition(|call| call.id == id && is_near(call))
            .or_else(by_name)?;
        Some(self.awaited.remove(place))
    }

    /// Takes the results of earlier calls from a request, whether or not it will be answered.
    pub fn request(&mut self, lane: Lane, request: &Request) {
        if lane == Lane::Main && self.discovery.is_none() {
            self.discovery = Some(self.dialect.discovery(request));
        }
        if lane == Lane::Main {
            self.request_bytes = request.text_bytes();
        }
        let is_new = |skill: &ToolRef| self.shown.iter().all(|(_, known)| known != skill);
        let shown = Vec::from_iter(self.uses.shown_in(request).into_iter().filter(is_new));
        self.shown.extend(shown.into_iter().map(|skill| (self.turns.len(), skill)));
        let last = request.items.iter().rev().find_map(|item| match item {
            Item::Reply(reply) => Some(&reply.calls[..]),
            _ => None,
        });
        // Results are read from the end, because some servers use the same call id in every reply.
        for item in request.items.iter().rev() {
            if let Item::Result(result) = item
                && let Some(Awaited { turn, actions, .. }) =
                    self.answered(lane, &result.call_id, last.unwrap_or_default())
            {
                for place in actions {
                    match &mut self.turns[turn].actions[place] {
                        Action::Search(search) => {
                            let found = self.dialect.found(result, &self.index);
                            search.results = Some(found.into_iter().map(bounded).collect());
                        }
                        Action::Call(call) => {
                            call.seen = Some(self.allowance.text(&result.text));
                            // A harness that never delivered a call may report that as a plain result.
                            let is_undelivered =
                                call.tool.server.is_some() && call.result.is_none();
                            call.failed |= result.is_error || is_undelivered;
                            call.seen_bytes = Some(result.text.len());
                            let sent = self.sent.remove(&(turn, place));
                            call.cut = sent.is_some_and(|sent| sent.was_cut_to(&result.text));
                        }
                    }
                }
            }
        }
    }

    pub fn reply(&mut self, lane: Lane, reply: &Reply, receipt: Receipt) {
        let mut actions = Vec::new();
        // A side request may offer the tools, as compaction does, and nothing runs the calls in its reply.
        for call in
            reply.calls.iter().filter(|call| lane != Lane::Side || call.kind == ToolKind::Hosted)
        {
            if self.is_full() {
                break;
            }
            let before = actions.len();
            actions.extend(self.actions_of(call, before));
            self.actions += actions.len() - before;
            if call.kind != ToolKind::Hosted {
                let id = call.id.clone();
                let name = call.name.clone();
                self.awaited.push(Awaited {
                    id,
                    name,
                    turn: self.turns.len(),
                    actions: before..actions.len(),
                });
            }
        }
        if lane == Lane::Main {
            if !self.is_continued {
                self.last_text.clear();
            }
            self.last_text += &reply.text;
            self.before_the_closing.take_if(|_| !actions.is_empty());
            self.is_continued = reply.finish == Finish::Length && reply.is_final();
        }
        self.cost_usd = self.cost_usd.zip(receipt.cost_usd).map(|(sum, cost)| sum + cost);
        let model = text::brief(&reply.model, 200);
        let text = self.allowance.text(&reply.text);
        self.turns.push(Turn {
            lane,
            model,
            follow_up: self.follow_up.take_if(|_| lane == Lane::Main),
            reasoning: self.allowance.text(&reply.reasoning),
            text,
            actions,
            usage: reply.usage.unwrap_or_default(),
            receipt: Some(receipt),
            flaw: flaw(reply, if lane == Lane::Main { self.request_bytes } else { 0 }),
        });
    }

    /// Records that a call has reached a stub. It then counts even if the run ends before the stub answers.
    pub fn stub_reached(&mut self, tool: &ToolRef, arguments: &Value) {
        let turn = self.turns.iter().rposition(|turn| turn.lane != Lane::Side);
        if let Some(turn) = turn.filter(|_| self.arrived.len() < UNANSWERED) {
            let call =
                Call::attempt(bounded(tool.clone()), self.allowance.clone().arguments(arguments));
            self.arrived.push(((turn, self.turns[turn].actions.len()), call));
        }
    }

    /// Records a call that a stub has answered. One made before any reply is not the model's, and is passed over.
    pub fn stub_call(&mut self, tool: &ToolRef, arguments: &Value, result: &Value, failed: bool) {
        let arrived = || self.arrived.iter().map(|(_, call)| call).enumerate();
        let waiting = || arrived().filter(|(_, call)| call.tool == *tool);
        let alike = waiting().find(|(_, call)| call.arguments == *arguments);
        if let Some((place, _)) = alike.or_else(|| waiting().next()) {
            self.arrived.remove(place);
        }
        // Where the wire showed the call, its arguments have been kept and counted already.
        let clipped = self.allowance.clone().arguments(arguments);
        let answered = Call {
            result: Some(self.allowance.value(result)),
            result_bytes: Some(result.to_string().len()),
            failed,
            ..Call::attempt(bounded(tool.clone()), clipped)
        };
        let mut attempts: Vec<((usize, usize), &mut Call)> = Vec::new();
        for (number, turn) in self.turns.iter_mut().enumerate() {
            for (place, action) in turn.actions.iter_mut().enumerate() {
                if let Action::Call(call) = action
                    && call.result.is_none()
                    && call.seen.is_none()
                    && self.index.same_on_the_wire(&call.tool, tool)
                {
                    attempts.push(((number, place), call));
                }
            }
        }
        let closest = attempts.iter().position(|(_, call)| call.arguments == answered.arguments);
        if let Some((at, call)) = attempts.get_mut(closest.unwrap_or(0)) {
            **call = Call { arguments: call.arguments.take(), ..answered };
            self.sent.insert(*at, Sent::new(result));
        } else if !self.is_full()
            && let Some(turn) = self.turns.iter_mut().rfind(|turn| turn.lane != Lane::Side)
        {
            self.actions += 1;
            let arguments = self.allowance.arguments(arguments);
            turn.actions.push(Action::Call(Call { arguments, ..answered }));
        }
    }

    /// Whether the run has made as many calls as a transcript holds. It must then be ended as capped.
    pub fn is_full(&self) -> bool {
        self.actions >= limits::ACTIONS_A_RUN
    }

    /// Whether any tool has been called, apart from those that search, run a script or ask the user.
    pub fn has_a_call(&self) -> bool {
        let mut actions = self.turns.iter().flat_map(|turn| &turn.actions);
        !self.arrived.is_empty()
            || actions.any(
                |action| matches!(action, Action::Call(call) if self.dialect.is_a_pick(&call.tool)),
            )
    }

    /// Whether the last main-loop reply set one of the harness's own tools to work, which can take any time.
    pub fn awaits_builtin_tool(&self) -> bool {
        let mut actions = self
            .turns
            .iter()
            .rfind(|turn| turn.lane == Lane::Main)
            .into_iter()
            .flat_map(|t| &t.actions);
        let search_tool = self.dialect.search_tool.as_ref();
        actions.any(|action| {
            action.tool().server.is_none() && Some(&action.tool().name) != search_tool
        })
    }

    /// Whether the run has used a tool of the harness's own, which may have left work in the background.
    pub fn has_used_a_builtin_tool(&self) -> bool {
        let mut calls = self.turns.iter().flat_map(|turn| &turn.actions).filter_map(Action::call);
        calls.any(|call| call.tool.server.is_none() && !self.dialect.is_script(&call.tool))
    }

    /// Whether a sub-agent has made a call whose result it has not been shown.
    pub fn awaits_subtask(&self) -> bool {
        // Nothing is shown to it after the reply that holds its closing call, which may hold others too.
        let is_closing = |turn: usize| {
            self.awaited
                .iter()
                .any(|call| call.turn == turn && self.dialect.ends_a_subtask(&call.name))
        };
        let mut turns = self.awaited.iter().map(|call| call.turn);
        turns.any(|turn| self.turns[turn].lane == Lane::Subtask && !is_closing(turn))
    }

    /// The turns so far, plus the calls from scripts that no stub has answered, which the wire does not show.
    fn turns(&self) -> Vec<Turn> {
        let calls = self.turns.iter().flat_map(|turn| &turn.actions).filter_map(Action::call);
        let mut known: Vec<&Call> = calls.filter(|call| call.result.is_none()).collect();
        let is_new = |(_, call): &&(_, Call)| {
            let same = |other: &&Call| self.index.same_on_the_wire(&other.tool, &call.tool);
            known.iter().position(same).map(|place| known.remove(place)).is_none()
        };
        let mut turns = self.turns.clone();
        // Calls are inserted from the last to the first, so that the earlier indexes stay right.
        for ((turn, place), call) in
            Vec::from_iter(self.arrived.iter().filter(is_new)).into_iter().rev()
        {
            turns[*turn].actions.insert(*place, Action::Call(call.clone()));
        }
        for ((turn, place), tool) in &self.scripted {
            let actions = &mut turns[*turn].actions;
            let failure = self.turns[*turn].actions[*place].call().and_then(script::failure);
            // A harness checks a script's arguments itself, and a call that it refuses was still the agent's choice.
            if let Some(seen) = failure.filter(|_| {
                !actions.iter().any(|action| self.index.same_on_the_wire(action.tool(), tool))
            }) {
                let seen = Some(text::brief(seen, 300));
                actions.push(Action::Call(Call {
                    seen,
                    failed: true,
                    ..Call::attempt(tool.clone(), Value::Null)
                }));
            }
        }
        attribute(&mut turns, &self.uses, &self.dialect, &self.shown);
        turns
    }

    pub fn transcript(&self, ending: Ending, seconds: f64) -> Transcript {
        let usage = self.turns.iter().map(|turn| turn.usage).sum();
        let cuts = [
            self.allowance.cuts(),
            self.has_cut_a_script.then(|| {
                format!("only the first {CALLS_A_SCRIPT} calls in a script's text were read")
            }),
            self.is_full().then(|| {
                format!("calls after the first {} were not recorded", limits::ACTIONS_A_RUN)
            }),
        ];
        Transcript {
            format: FORMAT,
            discovery: self.discovery,
            turns: self.turns(),
            reply: (ending == Ending::Finished).then(|| self.final_reply()),
            ending,
            usage,
            cost_usd: self.cost_usd,
            seconds,
            cuts: cuts.into_iter().flatten().collect(),
            state: Default::default(),
            workspace: Default::default(),
            discarded_replies: 0,
            sharing: None,
            was_settled_early: false,
        }
    }

    /// `place` is the index in its turn that the first of the actions gets.
    fn actions_of(&mut self, call: &ToolCall, place: usize) -> Vec<Action> {
        let attempt = |tool, arguments| Action::Call(Call::attempt(tool, arguments));
        // What the provider ran is neither the server's tool nor the harness's search, whatever its name.
        if call.kind == ToolKind::Hosted {
            let tool = bounded(ToolRef::builtin(&call.name.flat()));
            return vec![attempt(tool, self.allowance.arguments(&call.arguments))];
        }
        let (name, arguments) = self.dialect.target(call);
        let tool = bounded(self.index.resolve(&name));
        if self.dialect.search_tool.as_ref() == Some(&name) {
            let query =
                arguments["query"].as_str().map_or_else(|| arguments.to_string(), str::to_owned);
            return vec![Action::Search(Search {
                tool,
                query: self.allowance.text(&query),
                results: None,
            })];
        }
        let Some(script_tool) =
            self.dialect.script_tool.as_ref().filter(|script| script.name == name)
        else {
            return vec![attempt(tool, self.allowance.arguments(arguments))];
        };
        let script = arguments.as_str().or(arguments["code"].as_str()).unwrap_or_default();
        let mut actions = vec![if script_tool.is_search(script) {
            Action::Search(Search { tool, query: self.allowance.text(script), results: None })
        } else {
            attempt(tool, self.allowance.arguments(arguments))
        }];
        // No stub sees a script's calls to the harness's own tools, so those are read from its text.
        let script = &*dotted(script);
        let named = script.match_indices("tools.").filter_map(|(at, mark)| {
            let rest = &script[at + mark.len()..];
            let end = rest.find(|c| !is_name_character(c) && c != '.')?;
            Some((&rest[..end], rest[end..].strip_prefix('(')?))
        });
        let named = named.filter(|(name, _)| !name.is_empty());
        let named = named.map(|(name, rest)| (self.index.resolve(name), rest));
        let mut named = Vec::from_iter(named.take(CALLS_A_SCRIPT + 1));
        self.has_cut_a_script |= named.len() > CALLS_A_SCRIPT;
        named.truncate(CALLS_A_SCRIPT);
        for (tool, rest) in named {
            if tool.server.is_some() {
                self.scripted.push(((self.turns.len(), place), bounded(tool)));
                continue;
            }
            let command = script::command(rest, script)
                .map(|line| json!({"cmd": self.allowance.text(&line)}));
            actions.push(attempt(bounded(tool), command.unwrap_or_default()));
        }
        actions
    }
}

fn flaw(reply: &Reply, request_bytes: usize) -> Option<Flaw> {
    // No tokenizer averages more bytes a token than this over a whole request. Short requests prove nothing.
    const MOST_BYTES_A_TOKEN: u64 = 7;
    const LEAST_BYTES: usize = 8_000;
    let counted = reply.usage.map_or(0, |usage| usage.prompt());
    let was_cut = counted > 0
        && request_bytes >= LEAST_BYTES
        && counted.saturating_mul(MOST_BYTES_A_TOKEN) < request_bytes as u64;
    match reply.finish {
        Finish::Refusal => Some(Flaw::Refusal),
        Finish::Filter => Some(Flaw::Filter),
        Finish::Unknown => Some(Flaw::UnknownFinish),
        Finish::Complete | Finish::Length => was_cut.then_some(Flaw::PromptCut),
    }
}

fn bounded(tool: ToolRef) -> ToolRef {
    ToolRef { name: text::clip(&tool.name, 1024), ..tool }
}
