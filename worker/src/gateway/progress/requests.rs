//! The harness's requests to the model, from their arrival to their answer.

use pickrate_core::harness::{Dialect, Lane};
use pickrate_core::limits;
use pickrate_core::transcript::{Cap, FaultKind, Receipt};
use pickrate_core::wire::{Failure, FailureKind, Finish, Reply, Request};
use tokio::time::Instant;

use super::{Heard, Progress};
use crate::provider::SendError;

/// What the harness has asked for, and when it last did anything.
pub(in crate::gateway) struct Activity {
    requests: u32,
    pub(super) in_flight: Vec<Lane>,
    /// The number of messages that stubs have yet to answer.
    pub serving: usize,
    /// When the harness's time to start up began.
    pub(super) began: Instant,
    pub(super) last: Instant,
}

impl Activity {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self { requests: 0, in_flight: Vec::new(), serving: 0, began: now, last: now }
    }
}

impl Progress {
    /// Records a request, and says whether it is to be answered.
    pub(in crate::gateway) fn admit(
        &mut self,
        lane: Lane,
        request: &Request,
        dialect: &Dialect,
    ) -> bool {
        if self.end.is_some() || self.holds_for_the_user(lane) {
            return false;
        }
        self.recorder.request(lane, request);
        // A request brings the results of the reply before it, and waiting for those costs no tokens.
        if lane != Lane::Side {
            self.stop_if_settled();
        }
        if lane == Lane::Main {
            self.clock.start();
            let open =
                self.activity.in_flight.iter().filter(|lane| **lane == Lane::Main).count() as u32;
            self.stop_if_called();
            if self.turns + open >= self.rules.max_turns {
                self.cap(Cap::Turns);
            } else if let Some(fault) =
                self.setup_fault(dialect.discovery(request)).or(self.forgot_tools(request))
            {
                self.fail(fault);
            } else if dialect.is_too_early(request) {
                self.fail(
                    FaultKind::Setup
                        .because("the model was told that a server was still connecting"),
                );
            }
        }
        self.begin_request(lane)
    }

    /// Counts a request of any kind, and returns whether the run may make it. If so, it is in flight until `end_request`.
    pub(in crate::gateway) fn begin_request(&mut self, lane: Lane) -> bool {
        self.activity.last = Instant::now();
        self.activity.requests += 1;
        if self.activity.requests > (self.rules.max_turns + 1) * limits::REQUESTS_A_TURN {
            self.cap(Cap::Requests);
        } else if self.turns > 0 && self.clock.elapsed() >= self.rules.timeout && lane != Lane::Side
        {
            self.cap(Cap::Time);
        }
        self.activity.in_flight.extend(self.end.is_none().then_some(lane));
        self.end.is_none()
    }

    /// Restarts the clock after a delay. The silence and start-up timers are reset, since the harness was kept waiting.
    pub(in crate::gateway) fn resume(&mut self) {
        self.clock.resume();
        self.activity.began = Instant::now();
        self.activity.last = Instant::now();
    }

    pub(in crate::gateway) fn end_request(&mut self, lane: Lane) {
        self.activity.last = Instant::now();
        if let Some(place) = self.activity.in_flight.iter().position(|other| *other == lane) {
            self.activity.in_flight.swap_remove(place);
        }
    }

    pub(in crate::gateway) fn answered(
        &mut self,
        lane: Lane,
        request: &Request,
        reply: &Reply,
        cost_usd: Option<f64>,
    ) {
        if self.end.is_some() {
            return;
        }
        let time = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64);
        self.recorder.reply(
            lane,
            reply,
            Receipt { time, cost_usd, conversation: request.opening() },
        );
        if lane == Lane::Subtask {
            self.notes.subtask_refusals.remove(&request.opening());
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
    pub(in crate::gateway) fn refused(&mut self, lane: Lane, request: &Request, failure: Failure) {
        if self.end.is_some() {
            return;
        }
        let compaction_failed = lane == Lane::Side
            && failure.kind == FailureKind::ContextFull
            && self.heard == Heard::Calls;
        if lane == Lane::Main || compaction_failed {
            self.heard = Heard::Refusal(failure);
        } else if lane == Lane::Subtask && failure.kind != FailureKind::ContextFull {
            self.notes.subtask_refusals.insert(request.opening(), failure);
        }
    }

    pub(in crate::gateway) fn failed(&mut self, error: SendError) {
        match error {
            SendError::Halt(halt) => self.finish(Err(halt)),
            SendError::GaveUp(cause) => self.fail(FaultKind::Provider.because(cause)),
        }
    }

    pub(in crate::gateway) fn request_too_large(&mut self) {
        self.cut(format!(
            "a request to the model was over the limit of {} MiB",
            limits::REQUEST_BYTES >> 20
        ));
        self.cap(Cap::Context);
    }

    pub(crate) fn has_asked(&self) -> bool {
        self.activity.requests > 0
    }
}
