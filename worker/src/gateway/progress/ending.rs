//! Decides how a run ends when no single event has decided that.

use std::time::Duration;

use pickrate_core::harness::Lane;
use pickrate_core::transcript::{Cap, Ending, Fault, FaultKind};
use pickrate_core::wire::FailureKind;
use pickrate_core::{limits, text};
use pickrate_relay::tunnel::Exit;

use super::{Heard, Progress, Rules, Speaker};

/// A harness that has nothing of its own to do, and is silent for this long or for half the time limit, has hung.
const HANG: Duration = Duration::from_secs(60);

pub(crate) enum Step {
    Ended,
    /// The agent has ended its turn with these words, and the user is to answer.
    Answer(String),
    /// Look again after this long, or when something changes.
    Wait(Duration),
}

impl Progress {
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
        self.notes.exit = Some(exit);
        match used_up {
            _ if self.rules.ends_at_its_exit => self.finish(Ok(Ending::Finished)),
            _ if self.speaker != Speaker::Agent => {}
            _ if self.is_settled() => self.settle(),
            Some(cap) => self.cap(cap),
            None if matches!(self.heard, Heard::Refusal(_) | Heard::TruncatedCalls) => {
                self.settle()
            }
            None => self.fail(crash),
        }
    }

    /// Notes that the sandbox is gone. A final reply that was already given still stands, unless the user may answer it.
    pub(crate) fn disconnected(&mut self, fault: Fault) {
        if self.is_settled() && self.rules.answers == 0 && self.speaker == Speaker::Agent {
            self.settle()
        } else {
            self.fail(fault)
        }
    }

    /// Notes that the sandbox has written too much. It is given up at once, so its workspace goes unchecked.
    pub(crate) fn ran_out_of_disk(&mut self) {
        self.notes.is_out_of_disk = true;
        self.cap(Cap::Disk);
    }

    /// Ends the run if it has gone quiet after its final reply or is out of time. Otherwise says how long to wait.
    pub(crate) fn step(&mut self) -> Step {
        let wait =
            if self.speaker == Speaker::User { Duration::ZERO } else { self.check_the_time() };
        match self.speaker {
            _ if self.end.is_some() => Step::Ended,
            Speaker::User => Step::Answer(self.recorder.last_words()),
            Speaker::Agent | Speaker::Nobody => Step::Wait(wait),
        }
    }

    fn check_the_time(&mut self) -> Duration {
        let Rules { timeout, timing, .. } = self.rules;
        let silence = self.activity.last.elapsed();
        let (time_left, quiet_left) = match self.clock.has_started() {
            _ if self.clock.is_paused() => (timeout, None),
            false => (timing.startup.saturating_sub(self.activity.began.elapsed()), None),
            true => {
                let quiet = self.quiet_time().map(|time| time.saturating_sub(silence));
                // Wait for an answer in flight: only its end shows whether it was slow, which counts as the run's time,
                // or stalled, which does not.
                let is_answering = self.activity.in_flight.iter().any(|lane| *lane != Lane::Side);
                let time_left = timeout.saturating_sub(self.clock.elapsed());
                (if is_answering && time_left.is_zero() { timeout } else { time_left }, quiet)
            }
        };
        if quiet_left == Some(Duration::ZERO) {
            self.settle();
        } else if time_left.is_zero() {
            self.time_out(silence);
        }
        quiet_left.unwrap_or(time_left).min(time_left)
    }

    /// How long a silence ends the agent's turn, if one does.
    fn quiet_time(&self) -> Option<Duration> {
        let Rules { timeout, timing, answers, .. } = self.rules;
        match self.heard {
            _ if !self.is_settled() || !self.activity.in_flight.is_empty() => None,
            // With no user to answer, the harness is left to answer for itself, as it does for a script.
            Heard::Question if answers == 0 => Some(HANG.min(timeout / 2)),
            Heard::Question => Some(timing.quiet).filter(|_| !self.has_work_left()),
            _ => Some(timing.quiet).filter(|_| !self.may_wake()),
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
        } else if matches!(self.heard, Heard::Refusal(_))
            || (self.heard != Heard::Calls && !self.has_work_left())
        {
            self.settle();
        } else if !self.has_work_left()
            && self.activity.in_flight.is_empty()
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
        matches!(self.heard, Heard::Final | Heard::Question | Heard::Truncated)
            && !self.activity.in_flight.contains(&Lane::Main)
    }

    /// Whether a stub or a sub-agent is still at work. A background sub-agent can outlast the main loop's final reply.
    fn has_work_left(&self) -> bool {
        self.activity.serving > 0 || self.recorder.awaits_subtask()
    }

    /// Whether the harness may ask again after the final reply, as when a background command wakes it. A harness with
    /// nothing left to do exits.
    fn may_wake(&self) -> bool {
        self.has_work_left() || (!self.rules.stays_open && self.recorder.has_used_a_builtin_tool())
    }

    /// Ends the run according to the model's last reply or refusal.
    fn settle(&mut self) {
        match &self.heard {
            Heard::Final | Heard::Question => self.end_the_turn(),
            Heard::Truncated | Heard::TruncatedCalls => self.cap(Cap::Output),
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

    /// Ends the run as capped. Before any turn is answered it is an error instead: the agent has used up nothing, so
    /// the set-up is at fault and not the wording.
    pub(super) fn cap(&mut self, cap: Cap) {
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
}

pub(super) fn used_up(exit: &Exit) -> Option<Cap> {
    let caps = [
        (exit.flooded, Cap::Output),
        (exit.out_of_memory, Cap::Memory),
        (exit.out_of_processes, Cap::Processes),
    ];
    caps.into_iter().find(|(hit, _)| *hit).map(|(_, cap)| cap)
}
