//! Tries a task untouched and with its solution, before any run of it is paid for.

use std::sync::Arc;

use pickrate_core::harness::Launch;
use pickrate_core::task::prompt::Prompt;
use pickrate_core::task::verifier::{Solution, Verification};
use pickrate_core::task::workspace::Inspection;
use pickrate_core::text::{clip, one_line};
use pickrate_core::transcript::{Ending, Fault, FaultKind};

use crate::attempt::{Ended, Work};
use crate::sandbox::Image;
use crate::{Attempt, Preflight, PreflightError};

const OUTPUT_BYTES: usize = 400;

/// A task that its verifier can tell solved from unsolved.
#[derive(Clone, Copy, Debug)]
pub struct Sound {
    /// See [`Task::makes_its_program`](pickrate_core::task::verifier::Task::makes_its_program).
    pub makes_its_program: bool,
    /// What its solution earns, if that is not the whole reward.
    pub part_of_the_reward: Option<f64>,
}

/// Why a task is not sound.
#[derive(Clone, Debug)]
pub struct Flaw {
    /// A clause.
    pub why: String,
    pub is_that_the_verifier_cannot_run: bool,
}

impl From<String> for Flaw {
    fn from(why: String) -> Self {
        Self { why, is_that_the_verifier_cannot_run: false }
    }
}

impl Preflight<'_> {
    /// The outer error is no fault of the task.
    pub async fn try_out(
        &self,
        prompt: &Prompt,
        verifier_image: Option<&Image>,
    ) -> Result<Result<Sound, Flaw>, PreflightError> {
        let untouched = match self.verify(prompt, verifier_image, None).await? {
            Ok(untouched) if untouched.is_a_pass() => {
                return Ok(Err("its tests pass before anything is changed".to_owned().into()));
            }
            Ok(untouched) => untouched,
            Err(why) => return Ok(Err(why.into())),
        };
        let sound =
            Sound { makes_its_program: untouched.ran.did_not_start(), part_of_the_reward: None };
        let flaw = |when: &str, found: &Verification, advice: &str| Flaw {
            why: format!("{when}its verifier {}{advice}", failure(found)),
            is_that_the_verifier_cannot_run: found.reward.is_none(),
        };
        let Some(solution) = prompt.task.as_ref().and_then(|task| task.solution.as_ref()) else {
            // With no solution, nothing shows that a verifier which gave no answer ever could.
            let has_answered = untouched.reward.and(untouched.ran.status).is_some();
            return Ok(if has_answered { Ok(sound) } else { Err(flaw("", &untouched, "")) });
        };
        Ok(self.verify(prompt, verifier_image, Some(solution)).await?.map_err(Flaw::from).and_then(
            |solved| {
                let advice = solved.put_back.first().map(|path| {
                    format!(
                        ". Its change to `{path}` was undone, as an agent's would be; if that is \
                         the work, name it under `verify.keep`"
                    )
                });
                match solved.reward {
                    Some(reward) if reward > 1.0 => {
                        Err(format!("its solution earns {reward}, and pickrate takes 1 for solved")
                            .into())
                    }
                    // A Harbor task's own solution may earn only a part of the reward.
                    Some(reward) if reward > untouched.reward.unwrap_or(0.0) => {
                        Ok(Sound { part_of_the_reward: (reward < 1.0).then_some(reward), ..sound })
                    }
                    _ => Err(flaw("with its solution, ", &solved, &advice.unwrap_or_default())),
                }
            },
        ))
    }

    async fn verify(
        &self,
        prompt: &Prompt,
        verifier_image: Option<&Image>,
        solution: Option<&Solution>,
    ) -> Result<Result<Verification, String>, PreflightError> {
        let suite = self.suite;
        let attempt = Attempt {
            workspace: suite.workspace_of(&suite.variants[0], Some(prompt)),
            inspection: Inspection { changes: true, is_of_a_task: true, ..Inspection::default() },
            verifier: prompt.verifier(),
            verifier_image,
            caps: suite.caps(Some(prompt)),
            ..self.attempt(suite, 0)
        };
        let solution = solution.cloned();
        let launch =
            move |places: &_, _: Option<&str>| Ok(Launch::of_a_solution(solution.as_ref(), places));
        let Ended { transcript, exit, .. } =
            attempt.supervise(Arc::default(), Box::new(launch), Work::OfACommand).await?;
        Ok(match (transcript.ending, exit) {
            (Ending::Error(Fault { kind, detail }), _) if kind.is_of_the_sandbox() => {
                return Err(PreflightError::TryOut { task: prompt.id.clone(), cause: detail });
            }
            (Ending::Error(Fault { kind: FaultKind::Hang, .. }), _) => {
                Err("its set-up or its solution took too long".into())
            }
            (Ending::Error(fault), _) => Err(fault.detail),
            (_, Some(exit)) if !exit.succeeded => {
                Err(format!("its solution {}{}", exit.how, quoted(&exit.output)))
            }
            (ending, _) => {
                transcript.workspace.verification.ok_or(format!("its try-out ended as {ending}"))
            }
        })
    }
}

fn failure(Verification { ran, reward, .. }: &Verification) -> String {
    let how = match (reward, ran.status) {
        (None, Some(0)) => "gave no reward".to_owned(),
        (None, _) => "could not run".to_owned(),
        (_, None) => "was killed, or took too long".to_owned(),
        (Some(_), Some(_)) => "fails".to_owned(),
    };
    how + &quoted(&ran.output)
}

fn quoted(output: &str) -> String {
    if output.trim().is_empty() {
        String::new()
    } else {
        format!(": {}", clip(&one_line(output), OUTPUT_BYTES))
    }
}
