//! Why a reply ended, in every API's words. `docs/endings.md` has the same table.

use super::{Reply, ReplyError};
use crate::model_text;
use crate::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    /// The model had said or called all that it wanted to.
    #[default]
    Complete,
    /// The reply ran into a limit on its length.
    Length,
    Refusal,
    /// The provider's content filter ended the reply.
    Filter,
    /// A reason that is not in the table. The reply has content, and is taken as it is.
    Unknown,
}

#[derive(Clone, Copy)]
enum Meaning {
    Is(Finish),
    /// The model stopped to call tools. The reply is complete if it does hold the calls.
    Calls,
    /// The reply broke off, so what came of it is only a part.
    Failure,
}

/// Reasons are compared in lower case. Compatible servers borrow each other's, so one table serves all four APIs.
const REASONS: [(Meaning, &str); 6] = [
    (
        Meaning::Is(Finish::Complete),
        "stop end_turn stop_sequence pause_turn completed eos eos_token end",
    ),
    (Meaning::Calls, "tool_calls tool_use function_call unexpected_tool_call"),
    (
        Meaning::Is(Finish::Length),
        "length max_tokens max_output_tokens model_length model_context_window_exceeded incomplete",
    ),
    (Meaning::Is(Finish::Refusal), "refusal"),
    (
        Meaning::Is(Finish::Filter),
        "content_filter content_filtered guardrail_intervened sensitive safety recitation language \
         blocklist prohibited_content spii image_safety model_armor",
    ),
    (
        Meaning::Failure,
        "error abort aborted cancelled timeout network_error server_error insufficient_system_resource \
         malformed_function_call malformed_tool_use malformed_response too_many_tool_calls \
         missing_thought_signature",
    ),
];

impl Reply {
    /// Sets `finish` from the provider's `reason`, or fails if that shows a broken reply. Some servers give no reason.
    pub(super) fn ended_by(self, reason: Option<&str>) -> Result<Self, ReplyError> {
        let reason = reason.unwrap_or_default().to_lowercase();
        let listed = REASONS.iter().find(|(_, names)| names.split(' ').any(|name| name == reason));
        let has_content = !self.calls.is_empty() || !self.text.trim().is_empty();
        let finish = match listed.map(|(meaning, _)| *meaning) {
            // A refusal can also come as a field beside an ordinary reason.
            Some(Meaning::Is(Finish::Complete)) => self.finish,
            Some(Meaning::Is(finish)) => finish,
            Some(Meaning::Calls)
                if !self.calls.is_empty() || model_text::holds_a_call(&self.text) =>
            {
                Finish::Complete
            }
            None if has_content && reason.is_empty() => self.finish,
            None if has_content => Finish::Unknown,
            None | Some(Meaning::Calls | Meaning::Failure) => {
                return Err(ReplyError::Unfinished(text::brief(&reason, 100)));
            }
        };
        Ok(Self { finish, ..self })
    }
}
