//! Talks to models: with the right key, with retries, and with every answer charged.
//!
//! The gateway and the judge both go through [`Upstream::send`].

mod access;
mod aliases;
mod flex;
mod hosted;
mod ledger;
mod meter;
mod price_list;
mod prices;
mod secrets;
mod throttle;

pub use access::AccessError;
pub(crate) use flex::LONGEST_QUEUE;
pub use hosted::Providers;
pub use ledger::{Charge, Halt, Ledger, Receipts};
pub use price_list::LIST_DATE;
pub use prices::{Prices, Quote};
pub use secrets::Secrets;

use std::sync::Arc;

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use pickrate_core::harness::{Dialect, Lane};
use pickrate_core::wire::model::{Api, Model};
use pickrate_core::wire::{AnswerForm, Endpoint, Failure, FailureKind, Reply, Request};

use pickrate_stubs::scripted::Script;
use pickrate_stubs::sim;

use crate::delays::{Delays, Paused};
use meter::Meter;

/// Whatever answers one model's requests.
#[derive(Clone)]
pub struct Upstream {
    model: Model,
    prices: Prices,
    answerer: Answerer,
}

#[derive(Clone)]
enum Answerer {
    Sim,
    Scripted(Arc<Scripted>),
    Hosted(Arc<hosted::Client>),
}

/// A model that is played by a function.
type Scripted = dyn Fn(&Request, Lane) -> Reply + Send + Sync;

/// One request for a turn.
#[derive(Clone)]
pub struct Outgoing<'a> {
    pub api: Api,
    pub endpoint: Endpoint,
    /// `body`, parsed.
    pub request: &'a Request,
    pub body: Bytes,
    pub headers: HeaderMap,
    pub query: Option<&'a str>,
    /// `dialect`, `installed` and `seed` are used only by the simulated model.
    pub dialect: &'a Dialect,
    pub installed: sim::Installed<'a>,
    pub seed: u64,
    /// In the main loop, a bad key, an unknown model or spent credit halts the job, and is not just handed back.
    pub lane: Lane,
}

/// A whole HTTP reply, with any secret that the provider echoed taken out.
#[derive(Clone, Debug)]
pub struct Raw {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Reply {
        raw: Raw,
        reply: Box<Reply>,
        cost_usd: Option<f64>,
    },
    /// The provider refused the request, and another try would not help.
    Refused {
        raw: Raw,
        failure: Failure,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error(transparent)]
    Halt(#[from] Halt),
    #[error("{0}")]
    GaveUp(String),
}

impl Upstream {
    pub(crate) fn scripted(
        model: impl Fn(&Request, Lane) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self {
            model: Model::Sim { alias: None },
            prices: Prices::default(),
            answerer: Answerer::Scripted(Arc::new(model)),
        }
    }

    /// A model that plays `script` in the main loop, and gives every other request a plain answer.
    pub(crate) fn playing(script: Script, dialect: Dialect) -> Self {
        let nothing = Script(Vec::new());
        Self::scripted(move |request, lane| {
            if lane == Lane::Main { &script } else { &nothing }.reply(request, &dialect)
        })
    }

    /// What the answerer goes by beside the request. Only the simulated model has anything.
    pub(crate) fn knows_beside(&self, Outgoing { installed, .. }: &Outgoing<'_>) -> String {
        match self.answerer {
            Answerer::Sim => format!("{:?} {:?}", installed.skills, installed.program),
            Answerer::Scripted(_) | Answerer::Hosted(_) => String::new(),
        }
    }

    pub async fn send(
        &self,
        outgoing: &Outgoing<'_>,
        ledger: &dyn Ledger,
        delays: &dyn Delays,
    ) -> Result<Answer, SendError> {
        let meter = Meter { upstream: self, outgoing, ledger };
        let (raw, reply) = match &self.answerer {
            Answerer::Hosted(client) => match client.send(outgoing, &meter, delays).await? {
                (raw, Ok(reply)) => (raw, reply),
                (raw, Err(failure)) => return Ok(Answer::Refused { raw, failure }),
            },
            Answerer::Sim => {
                stand_in(
                    sim::reply(
                        outgoing.request,
                        outgoing.dialect,
                        outgoing.installed,
                        outgoing.seed,
                    ),
                    outgoing,
                    ledger,
                )
                .await?
            }
            Answerer::Scripted(model) => {
                stand_in(model(outgoing.request, outgoing.lane), outgoing, ledger).await?
            }
        };
        // A database that is slow or away must not use up the run's time.
        let _paused = Paused::new(delays);
        let cost_usd = meter.charge(&reply).await?;
        Ok(Answer::Reply { raw, reply: reply.into(), cost_usd })
    }

    /// Sends a request of pickrate's own, such as the judge's. The inner error is the provider's refusal.
    pub async fn ask(
        &self,
        api: Api,
        request: &Request,
        ledger: &dyn Ledger,
    ) -> Result<Result<Reply, Failure>, SendError> {
        let body = api.write_request(request).into();
        let headers = HeaderMap::new();
        let outgoing = Outgoing {
            api,
            endpoint: Endpoint::of(api, request),
            request,
            body,
            headers,
            query: None,
            dialect: &Dialect::default(),
            installed: Default::default(),
            seed: 0,
            lane: Lane::Main,
        };
        Ok(match self.send(&outgoing, ledger, &()).await? {
            Answer::Reply { reply, .. } => Ok(*reply),
            Answer::Refused { failure, .. } => Err(failure),
        })
    }

    /// Asks for JSON. `request` is given the model's name.
    pub async fn ask_for_json(
        &self,
        request: impl FnOnce(&str) -> Request,
        ledger: &dyn Ledger,
    ) -> Result<Reply, SendError> {
        let api = self.model.apis()[0];
        let request = request(self.model.name().unwrap_or("sim"));
        let reply = match self.ask(api, &request, ledger).await? {
            // The model may have no structured output. The instructions ask for the same JSON.
            Err(failure) if failure.kind == FailureKind::Rejected => {
                self.ask(api, &Request { form: AnswerForm::Free, ..request }, ledger).await?
            }
            reply => reply,
        };
        reply.map_err(|failure| SendError::GaveUp(failure.to_string()))
    }

    /// Forwards a request to count tokens, which is free. It is tried once, and whatever comes back is passed on.
    pub(crate) async fn count_tokens(&self, outgoing: &Outgoing<'_>) -> Raw {
        let (status, body) = match &self.answerer {
            Answerer::Hosted(client) => match client.once(outgoing).await {
                Ok(raw) => return raw,
                Err(cause) => (
                    502,
                    serde_json::json!({"type": "error", "error": {"type": "api_error", "message": cause}}),
                ),
            },
            _ => {
                let key = if outgoing.api == Api::Gemini { "totalTokens" } else { "input_tokens" };
                (200, serde_json::json!({key: outgoing.body.len() / 4}))
            }
        };
        let headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        Raw { status, headers, body: body.to_string().into() }
    }
}

async fn stand_in(
    reply: Reply,
    outgoing: &Outgoing<'_>,
    ledger: &dyn Ledger,
) -> Result<(Raw, Reply), Halt> {
    ledger.admit().await?;
    let id = format!("sim{}", outgoing.request.items.len());
    let (content_type, body) = outgoing.api.write_reply(&reply, &id, outgoing.request.stream);
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
    Ok((Raw { status: 200, headers, body: body.into() }, reply))
}
