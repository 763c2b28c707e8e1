//! Puts to the judge the questions that a run's code checks leave open.

mod command;
mod model;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use pickrate_core::job::{JobId, RunId};
use pickrate_core::scoring::judge::Question;
use pickrate_core::scoring::score::{Case, Judgement, Judgements};
use pickrate_core::suite::{JudgeBy, Suite};
use pickrate_core::tally::RunRecord;
use pickrate_core::{digest, text};
use pickrate_worker::provider::{AccessError, Providers, Secrets};
use pickrate_worker::{Halt, Ledger, Timing};
use tokio_util::sync::CancellationToken;

use crate::store::{JobLedger, Scorer, Store, StoreError};
use model::ModelJudge;

pub(crate) struct Judge {
    by: By,
    secrets: Secrets,
    /// The answers so far, keyed by a hash of the question. Two runs that are alike share an
    /// answer, and cost one request.
    answers: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<f64>>>>>,
}

enum By {
    Model(Box<ModelJudge>),
    Command { words: Vec<String>, folder: PathBuf, timing: Timing },
}

/// Why there is no probability.
enum NoAnswer {
    /// The run stays unjudged.
    Failed(String),
    Halt(Halt),
}

impl From<StoreError> for NoAnswer {
    fn from(error: StoreError) -> Self {
        Self::Halt(Halt(error.to_string()))
    }
}

/// The means to judge one job's stored runs.
pub(crate) struct Judging<'a> {
    pub store: &'a Store,
    pub id: &'a JobId,
    pub suite: &'a Suite,
    pub judge: Option<&'a Judge>,
    pub scorer: Scorer<'a>,
}

impl Judging<'_> {
    /// Judges a run, and stores its score with the answers so far. After a halt, the run goes back to wait for the judge.
    pub(crate) async fn run(
        &self,
        record: &RunRecord,
        abort: &CancellationToken,
    ) -> Result<Option<Halt>, StoreError> {
        let run = RunId { job: self.id.clone(), number: record.number };
        let transcript = self.store.transcript(&run).await?;
        let case = Case::new(self.suite, record.run, &transcript);
        let mut judgements =
            record.score.iter().flat_map(|score| score.judgements.clone()).collect();
        let ledger = JobLedger { store: self.store.clone(), job: self.id.clone(), run: None };
        let halt = match self.judge {
            None => None,
            Some(judge) => match abort
                .run_until_cancelled(judge.complete(&case, &mut judgements, &ledger))
                .await
            {
                Some(completed) => completed.err(),
                None => Some(Halt("the judging was stopped".into())),
            },
        };
        self.store.set_score(&run, &case.score(judgements), halt.is_some(), self.scorer).await?;
        Ok(halt)
    }
}

impl Judge {
    /// Returns `None` if the suite has no question for a judge.
    pub(crate) fn new(
        suite: &Suite,
        folder: &str,
        providers: &mut Providers,
        timing: Timing,
    ) -> Result<Option<Self>, AccessError> {
        let by = match suite.judge.as_ref().map(|judge| &judge.by) {
            None => return Ok(None),
            Some(JudgeBy::Model(model)) => {
                By::Model(ModelJudge::new(model, providers.upstream(model)?, timing).into())
            }
            Some(JudgeBy::Command(words)) => {
                By::Command { words: words.clone(), folder: folder.into(), timing }
            }
        };
        Ok(Some(Self { by, secrets: Secrets::from_env(), answers: Mutex::default() }))
    }

    /// Asks one question that belongs to no job, and uses no stored answer. The error is the cause of a failure.
    pub(crate) async fn ask_afresh(
        &self,
        question: &Question,
        ledger: &dyn Ledger,
    ) -> Result<f64, String> {
        let answer = match &self.by {
            By::Model(judge) => judge.ask_afresh(question, ledger).await,
            By::Command { words, folder, timing } => {
                return command::ask(words, folder, question, timing.stall).await;
            }
        };
        answer.map_err(|(NoAnswer::Failed(cause) | NoAnswer::Halt(Halt(cause)))| cause)
    }

    /// Adds to `judgements` until no answer could change a metric. Questions that failed before are asked again.
    async fn complete(
        &self,
        case: &Case<'_>,
        judgements: &mut Judgements,
        ledger: &JobLedger,
    ) -> Result<(), Halt> {
        judgements.retain(|_, judgement| matches!(judgement, Judgement::Probability(_)));
        while let Some(question) = case.next_question(judgements) {
            let judgement = match self.ask(&Question::new(case, question), ledger).await {
                Ok(probability) => Judgement::Probability(probability),
                Err(NoAnswer::Failed(cause)) => {
                    Judgement::Failed(text::brief(&self.secrets.scrub_text(&cause), 500))
                }
                Err(NoAnswer::Halt(halt)) => return Err(halt),
            };
            judgements.insert(question.to_owned(), judgement);
        }
        Ok(())
    }

    async fn ask(&self, question: &Question, ledger: &JobLedger) -> Result<f64, NoAnswer> {
        let key = digest::hex(&[question.to_json().as_bytes()]);
        let slot = self
            .answers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        let mut answer = slot.lock().await;
        let probability = match (*answer, &self.by) {
            (Some(known), _) => known,
            (None, By::Model(judge)) => judge.ask(question, ledger).await?,
            // A command's answers are not kept in the store: the program can change while its
            // command line stays the same.
            (None, By::Command { words, folder, timing }) => {
                command::ask(words, folder, question, timing.stall)
                    .await
                    .map_err(NoAnswer::Failed)?
            }
        };
        Ok(*answer.insert(probability))
    }
}
