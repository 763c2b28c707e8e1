//! All that a harness can reach: its model's endpoint and its stubs.
//!
//! The gateway forwards requests unchanged and records them. It is the only turn cap. Everything
//! that arrives here comes from the sandbox, and is untrusted.

mod clock;
mod progress;
mod stubs;
mod twins;

pub(crate) use progress::{Progress, Rules, Settles, Step};
pub(crate) use stubs::Stubs;
pub(crate) use twins::Twin;
pub use twins::Twins;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use pickrate_core::harness::{Dialect, LISTED, Lane, PROGRAM, Sent};
use pickrate_core::limits;
use pickrate_core::wire::Endpoint;
use pickrate_core::wire::model::Api;
use tokio::sync::{Notify, Semaphore, watch};

use crate::bounded::{self, BodyError};
use crate::delays::Delays;
use crate::lock;
use crate::provider::{Answer, Ledger, Outgoing, Raw, SendError, Upstream};
use twins::Stopwatch;

/// The most commas that a request may hold. Parsed JSON takes many times its size when it is all
/// small values, and each value needs a comma.
const COMMAS_A_REQUEST: usize = 1_000_000;

static LARGE_REQUESTS: Semaphore = Semaphore::const_new(1);

pub(crate) struct Gateway {
    pub api: Api,
    pub dialect: Dialect,
    pub stubs: Stubs,
    pub seed: u64,
    pub upstream: Upstream,
    pub twin: Option<Twin>,
    pub ledger: Arc<dyn Ledger>,
    pub progress: Mutex<Progress>,
    /// Wakes whoever waits for the run's end.
    pub changed: Notify,
    /// Whether the harness, since it last started, has listed the tools of every server.
    pub all_listed: watch::Sender<bool>,
}

impl Gateway {
    pub(crate) fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route(&format!("{}/{{*endpoint}}", Endpoint::root(self.api)), post(model))
            .route("/mcp/{server}", post(stubs::server))
            .route(PROGRAM, post(stubs::program))
            .route(
                LISTED,
                post(async |State(gateway): State<Arc<Self>>| {
                    drop(gateway.all_listed.subscribe().wait_for(|listed| *listed).await)
                }),
            )
            .with_state(self.clone())
    }

    async fn answer(&self, outgoing: &Outgoing<'_>, uri: &Uri) -> Result<Answer, SendError> {
        let Some(twin) = &self.twin else {
            return self.upstream.send(outgoing, &*self.ledger, self).await;
        };
        let target = format!(
            "{} {}",
            uri.path_and_query().map_or("", |own| own.as_str()),
            self.upstream.knows_beside(outgoing)
        );
        let values =
            |name| outgoing.headers.get_all(name).iter().map(|value| value.as_bytes()).collect();
        let headers = outgoing.headers.keys().map(|name| (name.as_str(), values(name))).collect();
        let sent = Sent { target: &target, headers, body: &outgoing.body };
        let watch = Stopwatch::of(self);
        let body = twin.with_the_shared_cache_key(&outgoing.body).unwrap_or(outgoing.body.clone());
        let outgoing = &Outgoing { body, ..outgoing.clone() };
        twin.answer(
            outgoing.lane,
            &sent,
            &watch,
            self.upstream.send(outgoing, &*self.ledger, &watch),
        )
        .await
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> T {
        let result = change(&mut lock(&self.progress));
        self.changed.notify_one();
        result
    }
}

impl Delays for Gateway {
    fn pause(&self) {
        self.update(|progress| progress.clock.pause());
    }

    fn resume(&self) {
        self.update(Progress::resume);
    }

    fn refund(&self, time: Duration) {
        self.update(|progress| progress.clock.refund(time));
    }

    fn discard(&self, lane: Lane) {
        self.update(|progress| progress.notes.discarded_replies += u32::from(lane != Lane::Side));
    }
}

/// Counts a request as waiting on the provider for as long as it lives.
struct InFlight<'a>(&'a Gateway, Lane);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.update(|progress| progress.end_request(self.1));
    }
}

/// Leaves a request unanswered once the run has ended. Any answer, even an error, could change what the harness does.
async fn never() -> Response {
    std::future::pending().await
}

async fn model(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    match Endpoint::at(gateway.api, request.uri().path()) {
        Some(endpoint) if endpoint.counts_tokens => count_tokens(gateway, endpoint, request).await,
        Some(endpoint) => turn(gateway, endpoint, request).await,
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn turn(gateway: Arc<Gateway>, endpoint: Endpoint, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let (body, large) =
        match bounded::read(body, limits::REQUEST_BYTES, &LARGE_REQUESTS, &*gateway).await {
            Ok((body, large))
                if body.iter().filter(|byte| **byte == b',').count() <= COMMAS_A_REQUEST =>
            {
                (body, large)
            }
            Err(BodyError::Broken(..)) => return StatusCode::BAD_REQUEST.into_response(),
            Ok(_) | Err(BodyError::TooLarge) => {
                gateway.update(Progress::request_too_large);
                return never().await;
            }
        };
    let request = match endpoint.read_request(&body) {
        Ok(request) => request,
        Err(error) => {
            return (StatusCode::BAD_REQUEST, format!("the request is not JSON: {error}"))
                .into_response();
        }
    };
    let lane = gateway.update(|progress| {
        progress.recorder.lane(|name| head.headers.get(name)?.to_str().ok(), &request)
    });
    if !gateway.update(|progress| progress.admit(lane, &request, &gateway.dialect)) {
        drop((request, body, large));
        return never().await;
    }
    let in_flight = InFlight(&gateway, lane);
    let api = gateway.api;
    let seed = gateway.seed;
    let outgoing = Outgoing {
        api,
        endpoint,
        request: &request,
        body,
        headers: head.headers,
        query: head.uri.query(),
        dialect: &gateway.dialect,
        installed: gateway.stubs.installed(),
        seed,
        lane,
    };
    let answer = gateway.answer(&outgoing, &head.uri).await;
    let raw = gateway.update(|progress| match answer {
        Ok(Answer::Reply { raw, reply, cost_usd }) => {
            progress.answered(lane, &request, &reply, cost_usd);
            Some(raw)
        }
        Ok(Answer::Refused { raw, failure }) => {
            progress.refused(lane, &request, failure);
            Some(raw)
        }
        Err(error) => {
            progress.failed(error);
            None
        }
    });
    drop((in_flight, large));
    match raw {
        Some(raw) => replay(raw),
        None => never().await,
    }
}

async fn count_tokens(gateway: Arc<Gateway>, endpoint: Endpoint, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok((body, _large)) =
        bounded::read(body, limits::REQUEST_BYTES, &LARGE_REQUESTS, &*gateway).await
    else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    if !gateway.update(|progress| progress.begin_request(Lane::Side)) {
        return never().await;
    }
    let _in_flight = InFlight(&gateway, Lane::Side);
    let api = gateway.api;
    let seed = gateway.seed;
    let request = &Default::default();
    let outgoing = Outgoing {
        api,
        endpoint,
        request,
        body,
        headers: head.headers,
        query: head.uri.query(),
        dialect: &gateway.dialect,
        installed: gateway.stubs.installed(),
        seed,
        lane: Lane::Side,
    };
    replay(gateway.upstream.count_tokens(&outgoing).await)
}

fn replay(raw: Raw) -> Response {
    (
        StatusCode::from_u16(raw.status).unwrap_or(StatusCode::BAD_GATEWAY),
        raw.headers,
        Body::from(raw.body),
    )
        .into_response()
}
