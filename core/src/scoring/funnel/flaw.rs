//! What went wrong in a run that no wording of the server could mend.

use super::cause::Unmet;
use super::{Cause, Miss};
use crate::model_text;
use crate::scoring::score::Case;
use crate::task::check::Check;
use crate::text;
use crate::transcript::{Flaw, Transcript};

/// The run's flaws, starting with the one most likely to have decided it.
pub(super) fn all(case: &Case<'_>) -> Vec<Miss> {
    let transcript = case.transcript;
    let unverified = transcript.workspace.verification.as_ref().filter(|_| case.reward().is_none());
    let of_a_turn = |flaw: Flaw, cause: Cause| {
        let turn = transcript.main_turns().position(|turn| turn.flaw == Some(flaw))?;
        Some(cause.by(format!("in turn {}", turn + 1)))
    };
    let reply = transcript.reply.as_deref();
    let last_calls = transcript.main_turns().last().map_or(0, |turn| turn.actions.len());
    let not_run = transcript.workspace.commands.iter().find(|(_, ran)| ran.did_not_start());
    let mut models =
        transcript.main_turns().map(|turn| &turn.model).filter(|name| !name.is_empty());
    let other_model = models.next().and_then(|first| models.find(|name| *name != first));
    let flaws = [
        of_a_turn(Flaw::Refusal, Cause::Refused),
        of_a_turn(Flaw::Filter, Cause::Filtered),
        reply
            .filter(|reply| model_text::holds_a_call(reply))
            .map(|_| Cause::CallAsText.by("in the final reply")),
        reply
            .filter(|reply| reply.trim().is_empty() && last_calls == 0)
            .map(|_| Cause::NoAnswer.by("in the final reply")),
        not_run.map(|(line, ran)| {
            Cause::CheckNotRun.by(format!("`{}`: {}", text::brief(line, 60), ran.output))
        }),
        unverified.map(|own| Cause::CheckNotRun.by(format!("the verifier: {}", own.ran.output))),
        other_model.map(|name| Cause::ModelSwapped.by(name)),
        of_a_turn(Flaw::UnknownFinish, Cause::UnknownFinish),
        of_a_turn(Flaw::PromptCut, Cause::PromptCut),
    ];
    flaws.into_iter().flatten().collect()
}

/// The cause to report for a miss: a flaw that can explain it, or else the one from the funnel.
pub(super) fn cause_of_miss(
    flaws: &[Miss],
    funnel: Miss,
    unmet: &[Unmet<'_>],
    transcript: &Transcript,
) -> Miss {
    let did_not_start = |unmet: &Unmet<'_>| match unmet.check {
        Check::Command(line, _) => {
            transcript.workspace.commands.get(line).is_some_and(|ran| ran.did_not_start())
        }
        _ => false,
    };
    let explains = |flaw: &&Miss| match (flaw.cause, funnel.cause) {
        // No flaw makes an agent use the server.
        (_, Cause::DrawnBySearch | Cause::DrawnByListing | Cause::DrawnInReply) => false,
        (Cause::CheckNotRun, stage) => {
            stage == Cause::WrongAnswer && unmet.iter().any(did_not_start)
        }
        // A low token count only hints at a cut prompt, and an agent that used tools was shown some.
        (Cause::PromptCut, _) => transcript.actions().next().is_none(),
        // Models often end in silence after a call, and then the call is what missed.
        (Cause::NoAnswer, stage) => {
            stage == Cause::WrongAnswer || transcript.calls().next().is_none()
        }
        _ => true,
    };
    flaws.iter().find(explains).cloned().unwrap_or(funnel)
}
