//! What has happened in a run so far, and from that, how it ends.

mod conversation;
mod ending;

pub(crate) use ending::Step;

use std::collections::BTreeMap;
use std::time::Duration;

use pickrate_core::harness::{Discovery, Lane, Stop};
use pickrate_core::limits;
use pickrate_core::server::ToolRef;
use pickrate_core::task::workspace::Findings;
use pickrate_core::transcript::{Cap, Ending, Fault, FaultKind, Recorder};
use pickrate_core::wire::{Failure, FailureKind, Finish, Reply, Request};
use pickrate_relay::tunnel::Exit;
use serde_json::Value;
use tokio::time::Instant;

use super::clock::Clock;
use crate::Timing;
use crate::provider::{Halt, SendError};
use conversation::Speaker;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub max_turns: u32,
    /// The most messages that the user may send after the prompt.
    pub follow_ups: usize,
    /// The harness need not list the tools again when it goes on with a conversation.
    pub remembers_tools: bool,
    pub timeout: Duration,
    pub stop: Option<Stop>,
    /// The harness waits for more input when it is done, so only its silence can end the run.
    pub stays_open: bool,
    /// The run cannot be scored without findings from its workspace.
    pub inspects: bool,
    /// The discovery mode that every turn must be in. `None` in the set-up check, which is there to find the mode.
    pub discovery: Option<Discovery>,
    pub timing: Timing,
}

/// The last that the main loop heard from the model.
#[derive(Debug, PartialEq)]
enum Heard {
    Nothing,
    Calls,
    /// A reply with calls that ran into its length limit. Some harnesses stop after such a reply.
    TruncatedCalls,
    Final,
    /// A reply that puts a question to the user through one of the harness's tools.
    Question,
    /// A reply with no calls that ran into its length limit.
    Truncated,
    Refusal(Failure),
}

pub(crate) struct Progress {
    pub(super) clock: Clock,
    rules: Rules,
    pub(super) recorder: Recorder,
    /// The number of messages that stubs have yet to answer.
    pub(super) serving: usize,
    findings: Option<Result<Findings, String>>,
    servers: Vec<String>,
    unlisted: Vec<String>,
    /// How many tools the first turn offered the model.
    first_offered: Option<usize>,
    speaker: Speaker,
    turns: u32,
    requests: u32,
    pub(super) discarded_replies: u32,
    in_flight: Vec<Lane>,
    heard: Heard,
    /// Why each sub-agent's last request was refused, keyed by `Request::opening`, which identifies the sub-agent.
    subtask_refusals: BTreeMap<u64, Failure>,
    began: Instant,
    last_activity: Instant,
    cuts: Vec<String>,
    exit: Option<Exit>,
    /// How the run ended. The first ending is kept, and later ones are ignored.
    end: Option<Result<Ending, Halt>>,
    seconds: f64,
}

impl Progress {
    pub(crate) fn new(rules: Rules, recorder: Recorder, servers: Vec<String>) -> Self {
        Self {
            clock: Clock::default(),
            rules,
            recorder,
            serving: 0,
            findings: None,
            unlisted: servers.clone(),
            servers,
            first_offered: None,
            speaker: Speaker::Agent,
            turns: 0,
            requests: 0,
            discarded_replies: 0,
            in_flight: Vec::new(),
            heard: Heard::Nothing,
            subtask_refusals: BTreeMap::new(),
            began: Instant::now(),
            last_activity: Instant::now(),
            cuts: Vec::new(),
            exit: None,
            end: None,
            seconds: 0.0,
        }
    }

    /// Notes that the harness has listed `server`'s tools. Returns whether every server has now been listed.
    pub(super) fn listed(&mut self, server: &str) -> bool {
        self.unlisted.retain(|name| name != server);
        self.unlisted.is_empty()
    }

    pub(super) fn reached(&mut self, tool: &ToolRef, arguments: &Value) {
        if self.end.is_none() {
            self.recorder.stub_reached(tool, arguments);
        }
    }

    pub(super) fn called(
        &mut self,
        tool: &ToolRef,
        arguments: &Value,
        result: &Value,
        failed: bool,
    ) {
        if self.end.is_none() {
            self.last_activity = Instant::now();
            self.recorder.stub_call(tool, arguments, result, failed);
            self.cap_if_full();
        }
    }

    /// Records a request, and says whether it is to be answered.
    pub(super) fn admit(
        &mut self,
        lane: Lane,
        (mode, too_early): (Discovery, bool),
        request: &Request,
    ) -> bool {
        if self.end.is_some() || self.holds_for_the_user(lane) {
            return false;
        }
        self.recorder.request(lane, request);
        if lane == Lane::Main {
            self.clock.start();
            let open = self.in_flight.iter().filter(|lane| **lane == Lane::Main).count() as u32;
            self.stop_if_called();
            if self.turns + open >= self.rules.max_turns {
                self.cap(Cap::Turns);
            } else if let Some(fault) = self.setup_fault(mode).or(self.forgot_tools(request)) {
                self.fail(fault);
            } else if too_early {
                self.fail(
                    FaultKind::Setup
                        .because("the model was told that a server was still connecting"),
                );
            }
        }
        self.take_off(lane)
    }

    fn setup_fault(&self, mode: Discovery) -> Option<Fault> {
        if !self.unlisted.is_empty() {
            let servers = self.unlisted.join(", ");
            return Some(
                FaultKind::Setup
                    .because(format!("the harness never listed the tools of {servers}")),
            );
        }
        let expected = self.rules.discovery.filter(|expected| *expected != mode)?;
        let cause = match &self.heard {
            Heard::Refusal(failure) => {
                format!(", after the provider refused a request with {failure}")
            }
            _ => String::new(),
        };
        Some(FaultKind::Setup.because(format!(
            "turn {} was in {mode} discovery, not {expected}{cause}",
            self.turns + 1
        )))
    }

    /// Counts a request of any kind, and returns whether the run may make it. If so, it is in flight until `landed`.
    pub(super) fn take_off(&mut self, lane: Lane) -> bool {
        self.last_activity = Instant::now();
        self.requests += 1;
        if self.requests > (self.rules.max_turns + 1) * limits::REQUESTS_A_TURN {
            self.cap(Cap::Requests);
        } else if self.turns > 0 && self.clock.elapsed() >= self.rules.timeout && lane != Lane::Side
        {
            self.cap(Cap::Time);
        }
        self.in_flight.extend(self.end.is_none().then_some(lane));
        self.end.is_none()
    }

    /// Restarts the clock after a delay. The silence and start-up timers are reset, since the harness was kept waiting.
    pub(super) fn resume(&mut self) {
        self.clock.resume();
        (self.began, self.last_activity) = (Instant::now(), Instant::now());
    }

    pub(super) fn landed(&mut self, lane: Lane) {
        self.last_activity = Instant::now();
        if let Some(place) = self.in_flight.iter().position(|other| *other == lane) {
            self.in_flight.swap_remove(place);
        }
    }

    pub(super) fn answered(
        &mut self,
        (lane, request): (Lane, &Request),
        reply: &Reply,
        cost_usd: Option<f64>,
    ) {
        if self.end.is_some() {
            return;
        }
        self.recorder.reply(lane, reply, cost_usd);
        if lane == Lane::Subtask {
            self.subtask_refusals.remove(&request.opening());
        }
        if lane == Lane::Main {
            self.turns += 1;
            self.heard = match (reply.is_final(), reply.finish == Finish::Length) {
                (false, false)
                    if self.recorder.questions().count() == reply.client_calls().count() =>
                {
                    Heard::Question
                }
                (false, false) => Heard::Calls,
                (false, true) => Heard::TruncatedCalls,
                (true, false) => Heard::Final,
                (true, true) => Heard::Truncated,
            };
        }
        self.stop_if_called();
        self.cap_if_full();
    }

    /// Notes the provider's refusal without ending the run: the harness may recover as for its users, by compacting, say.
    pub(super) fn refused(&mut self, (lane, request): (Lane, &Request), failure: Failure) {
        if self.end.is_some() {
            return;
        }
        let compaction_failed = lane == Lane::Side
            && failure.kind == FailureKind::ContextFull
            && self.heard == Heard::Calls;
        if lane == Lane::Main || compaction_failed {
            self.heard = Heard::Refusal(failure);
        } else if lane == Lane::Subtask && failure.kind != FailureKind::ContextFull {
            self.subtask_refusals.insert(request.opening(), failure);
        }
    }

    pub(super) fn failed(&mut self, error: SendError) {
        match error {
            SendError::Halt(halt) => self.finish(Err(halt)),
            SendError::GaveUp(cause) => self.fail(FaultKind::Provider.because(cause)),
        }
    }

    pub(super) fn request_too_large(&mut self) {
        self.cut(format!(
            "a request to the model was over the limit of {} MiB",
            limits::REQUEST_BYTES >> 20
        ));
        self.cap(Cap::Context);
    }

    pub(super) fn call_too_large(&mut self) {
        self.cut(format!(
            "a message to a stub was over the limit of {} MiB",
            limits::MCP_MESSAGE_BYTES >> 20
        ));
    }

    /// Ends a run that stops at its first call. A direct call shows in the reply, and a script's by the next request.
    fn stop_if_called(&mut self) {
        if self.rules.stop == Some(Stop::FirstCall) && self.recorder.has_a_call() {
            self.finish(Ok(Ending::Finished));
        }
    }

    fn cap_if_full(&mut self) {
        if self.recorder.is_full() {
            self.cap(Cap::Requests);
        }
    }

    pub(crate) fn fail(&mut self, fault: Fault) {
        self.finish(Ok(Ending::Error(fault)));
    }

    fn finish(&mut self, end: Result<Ending, Halt>) {
        if self.end.is_none() {
            (self.end, self.seconds) = (Some(end), self.clock.elapsed().as_secs_f64());
        }
    }

    fn cut(&mut self, note: String) {
        if !self.cuts.contains(&note) {
            self.cuts.push(note);
        }
    }

    pub(crate) fn has_asked(&self) -> bool {
        self.requests > 0
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.end, Some(Err(_) | Ok(Ending::Error(_))))
    }

    pub(crate) fn inspected(&mut self, findings: Result<Findings, String>) {
        self.findings = Some(findings);
    }

    pub(crate) fn exit(&self) -> Option<&Exit> {
        self.exit.as_ref()
    }
}
