//! A model as the judge.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use pickrate_core::scoring::judge::{Method, Question};
use pickrate_core::wire::model::{Api, Model};
use pickrate_core::wire::{AnswerForm, Failure, FailureKind, Finish, Reply, Request};
use pickrate_core::{digest, text};
use pickrate_worker::provider::{SendError, Upstream};
use pickrate_worker::{Ledger, Timing};

use super::NoAnswer;
use crate::store::JobLedger;

/// After this many questions in a row were given up, the judge is left alone for a while: otherwise
/// every run of a long job would wait out all the retries.
const GIVE_UPS: u32 = 3;
/// How long the judge is left alone, as a multiple of the first back-off.
const REST: u32 = 120;

pub(super) struct ModelJudge {
    /// The model and where it is served, which is part of every answer's key.
    identity: String,
    name: String,
    api: Api,
    upstream: Upstream,
    /// Whether to ask for log probabilities. It is cleared once the provider shows that it has none.
    has_log_probabilities: AtomicBool,
    rest: Duration,
    /// The give-ups in a row, with the time and cause of the last.
    outage: Mutex<Option<(u32, Instant, String)>>,
}

impl ModelJudge {
    pub(super) fn new(model: &Model, upstream: Upstream, timing: Timing) -> Self {
        let preferred = [Api::OpenaiChat, Api::OpenaiResponses]
            .into_iter()
            .find(|api| model.apis().contains(api));
        let (name, address) = match model {
            Model::Hosted { provider, name } => {
                let set = || std::env::var(provider.address_variable()).ok();
                (name.clone(), provider.base_url.clone().or_else(set))
            }
            Model::Sim { .. } => (model.to_string(), Some(env!("CARGO_PKG_VERSION").to_owned())),
        };
        Self {
            identity: format!("{model} {address:?}"),
            name,
            api: preferred.or(model.apis().first().copied()).unwrap_or(Api::Anthropic),
            upstream,
            has_log_probabilities: AtomicBool::new(preferred.is_some() && !model.is_simulated()),
            rest: timing.backoff * REST,
            outage: Mutex::default(),
        }
    }

    /// Asks the model, unless the store has its answer. Failures are not stored, so `rescore` asks them again.
    pub(super) async fn ask(
        &self,
        question: &Question,
        ledger: &JobLedger,
    ) -> Result<f64, NoAnswer> {
        let shown = self.api.write_request(&question.request(&self.name, Method::Stated));
        let key = digest::hex(&[self.identity.as_bytes(), &shown]);
        if let Some(known) = ledger.store.judgement(&key).await? {
            return Ok(known);
        }
        let probability = self.ask_afresh(question, ledger).await?;
        ledger.store.keep_judgement(&key, probability).await?;
        Ok(probability)
    }

    pub(super) async fn ask_afresh(
        &self,
        question: &Question,
        ledger: &dyn Ledger,
    ) -> Result<f64, NoAnswer> {
        match self.by_log_probabilities(question, ledger).await? {
            Some(probability) => Ok(probability),
            None => self.by_statement(question, ledger).await,
        }
    }

    /// Reads the answer from log probabilities. `None` if that fails: reasoning models refuse to give them, and some
    /// providers drop the request for them.
    async fn by_log_probabilities(
        &self,
        question: &Question,
        ledger: &dyn Ledger,
    ) -> Result<Option<f64>, NoAnswer> {
        if !self.has_log_probabilities.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let reply =
            self.send(&question.request(&self.name, Method::LogProbabilities), ledger).await?;
        let lacks_them = match &reply {
            Ok(reply) => reply.alternatives.iter().all(Vec::is_empty),
            Err(failure) => failure.kind == FailureKind::Rejected,
        };
        self.has_log_probabilities.fetch_and(!lacks_them, Ordering::Relaxed);
        Ok(reply.ok().and_then(|reply| Method::LogProbabilities.read(&reply, question)))
    }

    async fn by_statement(
        &self,
        question: &Question,
        ledger: &dyn Ledger,
    ) -> Result<f64, NoAnswer> {
        let request = question.request(&self.name, Method::Stated);
        let reply = match self.send(&request, ledger).await? {
            // The model may have no structured output. The instructions ask for the same JSON.
            Err(failure) if failure.kind == FailureKind::Rejected => {
                self.send(&Request { form: AnswerForm::Free, ..request }, ledger).await?
            }
            reply => reply,
        };
        let reply = reply.map_err(|failure| {
            NoAnswer::Failed(format!("the judge's request was refused with {failure}"))
        })?;
        Method::Stated.read(&reply, question).ok_or_else(|| {
            NoAnswer::Failed(match (reply.finish == Finish::Length, reply.text.trim()) {
                (true, _) => "the judge's reply was cut off".to_owned(),
                (_, "") => "the judge's reply was empty".to_owned(),
                (_, said) => {
                    format!("the judge's reply gave no probability: {}", text::brief(said, 200))
                }
            })
        })
    }

    async fn send(
        &self,
        request: &Request,
        ledger: &dyn Ledger,
    ) -> Result<Result<Reply, Failure>, NoAnswer> {
        let outage = || self.outage.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((GIVE_UPS.., last, cause)) = &*outage()
            && last.elapsed() < self.rest
        {
            return Err(NoAnswer::Failed(cause.clone()));
        }
        let answer = self.upstream.ask(self.api, request, ledger).await;
        let mut outage = outage();
        let give_ups = outage.take().map_or(0, |(give_ups, ..)| give_ups);
        match answer {
            Ok(answer) => Ok(answer),
            Err(SendError::Halt(halt)) => Err(NoAnswer::Halt(halt)),
            Err(SendError::GaveUp(cause)) => {
                *outage = Some((give_ups + 1, Instant::now(), cause.clone()));
                Err(NoAnswer::Failed(cause))
            }
        }
    }
}
