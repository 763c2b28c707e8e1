//! What has happened in a run so far, and from that, how it ends. Every ending is decided here.

use std::time::Duration;

use pickrate_core::harness::Discovery;
use pickrate_core::suite::Stop;
use pickrate_core::transcript::{
    Cap, Ending, Fault, FaultKind, Lane, Recorder, ToolRef, Transcript,
};
use pickrate_core::wire::{Failure, FailureKind, Reply, Request};
use pickrate_core::workspace::Findings;
use pickrate_core::{limits, text};
use serde_json::Value;
use tokio::time::Instant;

use super::clock::Clock;
use crate::Timing;
use crate::provider::{Halt, SendError};
use crate::tunnel::Exit;

/// A harness that has nothing of its own to do, and is silent for this long or for half the time limit, has hung.
const HANG: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub max_turns: u32,
    pub timeout: Duration,
    pub stop: Option<Stop>,
    /// The run cannot be scored without findings from its workspace.
    pub inspects: bool,
    /// `None` in the set-up check, which is there to find out.
    pub discovery: Option<Discovery>,
    pub timing: Timing,
}

pub(crate) enum Step {
    Ended,
    /// Look again after this long, or when something changes.
    Wait(Duration),
}

/// The last that the main loop heard from the model.
#[derive(Debug, PartialEq)]
enum Heard {
    Nothing,
    Calls,
    Final,
    /// A reply with no calls that ran into its length limit.
    Truncated,
    Refusal(Failure),
}

pub(crate) struct Progress {
    pub(super) clock: Clock,
    rules: Rules,
    pub(super) recorder: Recorder,
    /// Messages that stubs have yet to answer.
    pub(super) serving: usize,
    findings: Option<Result<Findings, String>>,
    unlisted: Vec<String>,
    turns: u32,
    requests: u32,
    in_flight: Vec<Lane>,
    heard: Heard,
    began: Instant,
    last_activity: Instant,
    cuts: Vec<String>,
    exit: Option<Exit>,
    /// The first cause stands.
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
            unlisted: servers,
            turns: 0,
            requests: 0,
            in_flight: Vec::new(),
            heard: Heard::Nothing,
            began: Instant::now(),
            last_activity: Instant::now(),
            cuts: Vec::new(),
            exit: None,
            end: None,
            seconds: 0.0,
        }
    }

    /// Whether every server has now been listed.
    pub(super) fn listed(&mut self, server: &str) -> bool {
        self.unlisted.retain(|name| name != server);
        self.unlisted.is_empty()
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
        if self.end.is_some() {
            return false;
        }
        self.recorder.request(lane, request);
        if lane == Lane::Main {
            self.clock.start();
            let open = self.in_flight.iter().filter(|lane| **lane == Lane::Main).count() as u32;
            self.stop_if_called();
            if self.turns + open >= self.rules.max_turns {
                self.cap(Cap::Turns);
            } else if let Some(fault) = self.setup_fault(mode) {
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

    /// Whether the run may make one more request of any kind. If so, it is in flight until it has landed.
    pub(super) fn take_off(&mut self, lane: Lane) -> bool {
        self.last_activity = Instant::now();
        self.requests += 1;
        if self.requests > (self.rules.max_turns + 1) * limits::REQUESTS_A_TURN {
            self.cap(Cap::Requests);
        }
        self.in_flight.extend(self.end.is_none().then_some(lane));
        self.end.is_none()
    }

    /// After a delay. A harness that was kept waiting has been neither silent nor slow to start.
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

    pub(super) fn answered(&mut self, lane: Lane, reply: &Reply, cost_usd: Option<f64>) {
        if self.end.is_some() {
            return;
        }
        self.recorder.reply(lane, reply, cost_usd);
        if lane == Lane::Main {
            self.turns += 1;
            self.heard = match (reply.is_final(), reply.truncated) {
                (false, _) => Heard::Calls,
                (true, false) => Heard::Final,
                (true, true) => Heard::Truncated,
            };
        }
        self.stop_if_called();
        self.cap_if_full();
    }

    /// The harness is told, since it may recover as it would for its users: by compacting, say.
    pub(super) fn refused(&mut self, lane: Lane, failure: Failure) {
        let compaction_failed = lane == Lane::Side
            && failure.kind == FailureKind::ContextFull
            && self.heard == Heard::Calls;
        if lane == Lane::Main || compaction_failed {
            self.heard = Heard::Refusal(failure);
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

    pub(crate) fn exited(&mut self, exit: Exit) {
        if exit.flooded {
            self.cut(format!(
                "the harness's output was over the limit of {} MiB",
                limits::HARNESS_OUTPUT_BYTES >> 20
            ));
        }
        let crash = FaultKind::Crash
            .because(format!("the harness {} before its final reply", text::brief(&exit.how, 300)));
        let used_up = used_up(&exit);
        self.exit = Some(exit);
        match used_up {
            _ if self.is_settled() => self.settle(),
            Some(cap) => self.cap(cap),
            None if matches!(self.heard, Heard::Refusal(_)) => self.settle(),
            None => self.fail(crash),
        }
    }

    /// The sandbox is gone. A final reply that was already given still stands.
    pub(crate) fn disconnected(&mut self, fault: Fault) {
        if self.is_settled() { self.settle() } else { self.fail(fault) }
    }

    /// Ends the run if it has been quiet or out of time.
    pub(crate) fn step(&mut self) -> Step {
        let Rules { timeout, timing, .. } = self.rules;
        let silence = self.last_activity.elapsed();
        let (time_left, quiet_left) = match self.clock.has_started() {
            _ if self.clock.is_paused() => (timeout, None),
            false => (timing.startup.saturating_sub(self.began.elapsed()), None),
            true => {
                let quiet = (self.is_settled() && self.in_flight.is_empty())
                    .then(|| timing.quiet.saturating_sub(silence));
                (timeout.saturating_sub(self.clock.elapsed()), quiet)
            }
        };
        if quiet_left == Some(Duration::ZERO) {
            self.settle();
        } else if time_left.is_zero() {
            self.time_out(silence);
        }
        if self.end.is_some() {
            Step::Ended
        } else {
            Step::Wait(quiet_left.unwrap_or(time_left).min(time_left))
        }
    }

    fn time_out(&mut self, silence: Duration) {
        let Rules { timeout, timing, .. } = self.rules;
        let spell = humantime::format_duration;
        if !self.clock.has_started() {
            self.fail(FaultKind::Hang.because(format!(
                "the harness asked the model nothing within {}",
                spell(timing.startup)
            )));
        } else if !self.in_flight.is_empty() {
            let cause = format!(
                "the time limit of {} passed while waiting on the provider",
                spell(timeout)
            );
            self.fail(FaultKind::Provider.because(cause));
        } else if self.heard != Heard::Calls {
            self.settle();
        } else if self.serving == 0
            && !self.recorder.awaits_builtin_tool()
            && silence >= HANG.min(timeout / 2)
        {
            self.fail(
                FaultKind::Hang
                    .because(format!("the harness went silent after turn {}", self.turns)),
            );
        } else {
            self.cap(Cap::Time);
        }
    }

    /// Whether the model has had its last word, unless the harness asks again.
    fn is_settled(&self) -> bool {
        matches!(self.heard, Heard::Final | Heard::Truncated)
            && !self.in_flight.contains(&Lane::Main)
    }

    /// Ends the run on what was last heard.
    fn settle(&mut self) {
        match &self.heard {
            Heard::Final => self.finish(Ok(Ending::Finished)),
            Heard::Truncated => self.cap(Cap::Output),
            Heard::Refusal(failure)
                if failure.kind == FailureKind::ContextFull && self.turns > 0 =>
            {
                self.cap(Cap::Context)
            }
            Heard::Refusal(failure) => self.fail(
                FaultKind::Provider.because(format!("the request was refused with {failure}")),
            ),
            Heard::Nothing | Heard::Calls => {
                self.fail(FaultKind::Hang.because("the harness stopped asking the model"))
            }
        }
    }

    /// With no answered turn the agent has used up nothing, so the set-up is at fault and not the wording.
    fn cap(&mut self, cap: Cap) {
        match self.turns {
            0 => {
                self.fail(FaultKind::Crash.because(format!(
                    "the harness ran out of {} before its first turn",
                    cap.name()
                )))
            }
            _ => self.finish(Ok(Ending::Capped { cap })),
        }
    }

    /// A direct call shows in the reply, and one from a script by the next request.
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

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.end, Some(Err(_) | Ok(Ending::Error(_))))
    }

    pub(crate) fn inspected(&mut self, findings: Result<Findings, String>) {
        self.findings = Some(findings);
    }

    pub(crate) fn exit(&self) -> Option<&Exit> {
        self.exit.as_ref()
    }

    pub(crate) fn transcript(&self) -> Result<Transcript, Halt> {
        let unended = || Ok(Ending::Error(FaultKind::Tunnel.because("the run was abandoned")));
        let ending = match (self.end.clone().unwrap_or_else(unended)?, &self.exit) {
            // A harness that is starved of memory or processes often stalls, and is then killed by the clock.
            (Ending::Capped { cap: Cap::Time }, Some(exit)) => {
                Ending::Capped { cap: used_up(exit).unwrap_or(Cap::Time) }
            }
            (
                Ending::Error(Fault { kind: kind @ (FaultKind::Crash | FaultKind::Hang), detail }),
                Some(exit),
            ) if !exit.output.trim().is_empty() => Ending::Error(
                kind.because(format!("{detail}. Its output ended: {}", exit.output.trim())),
            ),
            (ending, _) => ending,
        };
        // A file that was never looked at is missing data, and not a missing file.
        let ending = match (ending, &self.findings) {
            (error @ Ending::Error(_), _) => error,
            (_, Some(Err(cause))) => Ending::Error(FaultKind::Setup.because(cause)),
            (_, None) if self.rules.inspects => Ending::Error(
                FaultKind::Tunnel.because("the sandbox was lost before its workspace was checked"),
            ),
            (ending, _) => ending,
        };
        let mut transcript = self.recorder.transcript(ending, self.seconds);
        transcript.workspace = self.findings.clone().and_then(Result::ok).unwrap_or_default();
        transcript.cuts.extend(self.cuts.clone());
        Ok(transcript)
    }
}

fn used_up(exit: &Exit) -> Option<Cap> {
    let caps = [
        (exit.flooded, Cap::Output),
        (exit.out_of_memory, Cap::Memory),
        (exit.out_of_processes, Cap::Processes),
    ];
    caps.into_iter().find(|(hit, _)| *hit).map(|(_, cap)| cap)
}
