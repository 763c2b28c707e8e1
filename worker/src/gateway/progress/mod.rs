//! What has happened in a run so far, and from that, how it ends.

mod conversation;
mod ending;
mod record;
mod requests;
mod setup;

pub(crate) use ending::Step;

use std::sync::Arc;
use std::time::Duration;

use pickrate_core::harness::{Discovery, Stop};
use pickrate_core::server::ToolRef;
use pickrate_core::transcript::{Cap, Ending, Fault, Recorder, Transcript};
use pickrate_core::wire::Failure;
use serde_json::Value;
use tokio::time::Instant;

use super::clock::Clock;
use crate::Timing;
use crate::provider::Halt;
use conversation::Speaker;
use record::Notes;
use requests::Activity;
use setup::Listings;

/// Says whether a run so far has settled all its metrics.
pub(crate) type Settles = Arc<dyn Fn(&Transcript) -> bool + Send + Sync>;

pub(crate) struct Rules {
    pub max_turns: u32,
    /// How many more times the user is asked to answer.
    pub answers: usize,
    /// How many more of those answers may be messages to the agent.
    pub follow_ups: usize,
    /// The harness need not list the tools again when it goes on with a conversation.
    pub remembers_tools: bool,
    pub timeout: Duration,
    pub stop: Option<Stop>,
    pub is_settled: Option<Settles>,
    /// The harness waits for more input when it is done, so only its silence can end the run.
    pub stays_open: bool,
    /// A command that asks the model nothing, such as a task's solution, runs in the harness's place.
    pub ends_at_its_exit: bool,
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
    rules: Rules,
    pub(super) clock: Clock,
    pub(super) recorder: Recorder,
    pub(super) activity: Activity,
    pub(super) notes: Notes,
    listings: Listings,
    speaker: Speaker,
    turns: u32,
    heard: Heard,
    /// How the run ended. The first ending is kept, and later ones are ignored.
    end: Option<Result<Ending, Halt>>,
}

impl Progress {
    pub(crate) fn new(rules: Rules, recorder: Recorder, servers: Vec<String>) -> Self {
        Self {
            rules,
            clock: Clock::default(),
            recorder,
            activity: Activity::new(),
            notes: Notes::default(),
            listings: Listings::of(servers),
            speaker: Speaker::Agent,
            turns: 0,
            heard: Heard::Nothing,
            end: None,
        }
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
            self.activity.last = Instant::now();
            self.recorder.stub_call(tool, arguments, result, failed);
            self.cap_if_full();
        }
    }

    /// Ends a run that stops at its first call. A direct call shows in the reply, and a script's by the next request.
    fn stop_if_called(&mut self) {
        if self.rules.stop == Some(Stop::FirstCall) && self.recorder.has_a_call() {
            self.finish(Ok(Ending::Finished));
        }
    }

    /// Ends a run that would go on, if nothing more could change its metrics.
    fn stop_if_settled(&mut self) {
        let so_far = || self.recorder.transcript(Ending::Capped { cap: Cap::Turns }, 0.0);
        if self.end.is_none()
            && self.rules.is_settled.as_ref().is_some_and(|is_settled| is_settled(&so_far()))
        {
            self.notes.was_settled_early = true;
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
            self.end = Some(end);
            self.notes.seconds = self.clock.elapsed().as_secs_f64();
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.end, Some(Err(_) | Ok(Ending::Error(_))))
    }
}
