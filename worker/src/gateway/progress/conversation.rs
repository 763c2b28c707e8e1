//! Whose turn it is, in a run whose user may speak again.
//!
//! When the agent ends its turn, its harness is stopped. It is then started again with the user's message, and goes on
//! from the conversation that it saved. The run's clock stands still meanwhile.

use pickrate_core::harness::Lane;
use pickrate_core::task::user::Message;
use pickrate_core::transcript::{Cap, Ending, FaultKind};
use tokio::time::Instant;

use super::{Heard, Progress};
use crate::provider::SendError;

#[derive(Debug, PartialEq)]
pub(super) enum Speaker {
    Agent,
    User,
    /// The user has spoken, and the harness has yet to be started again.
    Nobody,
}

impl Progress {
    /// Ends the agent's turn, and with it the run unless the user may speak again.
    pub(super) fn end_the_turn(&mut self) {
        if self.rules.answers == 0 {
            return self.finish(Ok(Ending::Finished));
        }
        self.clock.stop();
        self.speaker = Speaker::User;
    }

    /// Whether a request is to go unanswered because it is the user's turn. With nobody at its terminal, a harness answers
    /// its own tool for asking with an error, which the model must not see in place of the user's answer.
    pub(super) fn holds_for_the_user(&mut self, lane: Lane) -> bool {
        let is_asked = lane == Lane::Main
            && self.speaker == Speaker::Agent
            && self.rules.answers > 0
            && self.has_a_question_open();
        if is_asked {
            self.heard = Heard::Question;
        }
        is_asked || self.speaker != Speaker::Agent
    }

    fn has_a_question_open(&self) -> bool {
        matches!(self.heard, Heard::Question | Heard::Calls)
            && self.recorder.questions().next().is_some()
    }

    /// Takes the user's answer, and returns the message to start the harness with if the run goes on.
    pub(crate) fn user_answered(
        &mut self,
        answer: Result<Option<Message>, SendError>,
    ) -> Option<String> {
        match answer {
            Ok(Some(_)) if self.turns >= self.rules.max_turns => self.cap(Cap::Turns),
            Ok(Some(_)) if self.rules.follow_ups == 0 => self.cap(Cap::Messages),
            Ok(Some(message)) if self.end.is_none() => {
                self.recorder.user_said(&message);
                self.rules.answers = if message.is_closing { 0 } else { self.rules.answers - 1 };
                self.rules.follow_ups -= 1;
                self.speaker = Speaker::Nobody;
                self.activity.began = Instant::now();
                return Some(message.text);
            }
            Ok(_) => self.finish(Ok(Ending::Finished)),
            Err(SendError::Halt(halt)) => self.finish(Err(halt)),
            Err(SendError::GaveUp(cause)) => {
                self.fail(FaultKind::User.because(format!("the simulated user failed: {cause}")))
            }
        }
        None
    }

    pub(crate) fn restarted(&mut self) {
        self.speaker = Speaker::Agent;
        self.heard = Heard::Nothing;
        self.notes.exit = None;
        if !self.rules.remembers_tools {
            self.listings.expect_again();
        }
    }
}
