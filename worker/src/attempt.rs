//! Starts a sandbox, serves it until the run has ended, and destroys it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use pickrate_core::harness::{Discovery, Launch, Places};
use pickrate_core::suite::{Agent, Suite, Variant};
use pickrate_core::transcript::{FaultKind, Recorder, Transcript};
use pickrate_stubs::mcp::Responder;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::gateway::{Gateway, Progress, Rules, Step};
use crate::images::Image;
use crate::provider::{Halt, Ledger, Upstream};
use crate::sandbox::{Labels, Sandbox};
use crate::tunnel::{self, Exit, Ready};
use crate::{Timing, causes, lock};

/// For the relay to kill the harness and report how it stood.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// One try at a run.
pub struct Attempt<'a> {
    pub suite: &'a Suite,
    pub agent: &'a Agent,
    pub variant: &'a Variant,
    pub prompt: &'a str,
    pub seed: u64,
    /// The mode that every turn must be in, once it is known.
    pub discovery: Option<Discovery>,
    pub upstream: Upstream,
    /// Answers the calls to the server under test.
    pub responder: Option<Arc<dyn Responder>>,
    pub ledger: Arc<dyn Ledger>,
    pub sandbox: &'a Sandbox,
    pub image: &'a Image,
    pub labels: Labels,
    pub timing: Timing,
    /// Ends the attempt at once, with a [`Halt`].
    pub abort: CancellationToken,
}

impl Attempt<'_> {
    /// A failure of the sandbox, harness or provider is a transcript that ends in an error.
    pub async fn run(&self) -> Result<Transcript, Halt> {
        let (agent, setup, prompt) =
            (self.agent.clone(), self.variant.setup.clone(), self.prompt.to_owned());
        let servers: Vec<String> =
            self.suite.servers(self.variant).map(|server| server.name.clone()).collect();
        let seed = self.seed;
        let launch = move |places: &Places| {
            Launch::new(
                &agent,
                &setup,
                &servers.iter().map(String::as_str).collect::<Vec<_>>(),
                places,
                (&prompt, seed),
            )
        };
        self.supervise(launch).await.map(|(transcript, _)| transcript)
    }

    pub(crate) async fn supervise(
        &self,
        launch: impl Fn(&Places) -> Result<Launch, String> + Send + Sync + 'static,
    ) -> Result<(Transcript, Option<Exit>), Halt> {
        let (stream, instance) = match self.sandbox.start(self.image, &self.labels).await {
            Ok(started) => started,
            Err(fault) => return Ok((Transcript::failed(fault), None)),
        };
        let (gateway, stop) = (self.gateway(), CancellationToken::new());
        let routes = relay_routes(&gateway, self.image.clone(), launch, stop.clone())
            .nest(tunnel::HARNESS, gateway.routes());
        let mut tunnel = Box::pin(tunnel::serve(stream, routes, self.timing.lease));
        let (mut open, mut aborted) = (true, false);
        while !aborted && let Step::Wait(time) = { lock(&gateway.progress).step() } {
            tokio::select! {
                () = self.abort.cancelled() => aborted = true,
                () = gateway.changed.notified() => {}
                () = sleep(time) => {}
                closed = &mut tunnel, if open => {
                    open = false;
                    let cause = closed.err().map(|error| format!(" ({})", causes(&error))).unwrap_or_default();
                    let fault = instance.explain_loss(format!("the sandbox closed its tunnel early{cause}")).await;
                    lock(&gateway.progress).disconnected(fault);
                }
            }
        }
        if open && !aborted {
            stop.cancel();
            drop(timeout(LAST_WORDS, &mut tunnel).await);
        }
        drop(tunnel);
        instance.destroy().await;
        let progress = lock(&gateway.progress);
        if aborted {
            Err(Halt("the run was stopped".into()))
        } else {
            Ok((progress.transcript()?, progress.exit().cloned()))
        }
    }

    fn gateway(&self) -> Arc<Gateway> {
        let dialect = self.agent.harness.manifest.dialect.clone();
        let servers: Vec<_> = self.suite.servers(self.variant).cloned().collect();
        let Suite { max_turns, timeout, .. } = *self.suite;
        let rules = Rules {
            max_turns,
            timeout,
            stop: self.agent.stop,
            discovery: self.discovery,
            timing: self.timing,
        };
        let names = servers.iter().map(|server| server.name.clone()).collect();
        Arc::new(Gateway {
            progress: Mutex::new(Progress::new(rules, Recorder::new(&dialect, &servers), names)),
            api: self.agent.api,
            dialect,
            servers,
            seed: self.seed,
            responder: self.responder.clone(),
            upstream: self.upstream.clone(),
            ledger: self.ledger.clone(),
            changed: tokio::sync::Notify::new(),
            all_listed: tokio::sync::SetOnce::new(),
        })
    }
}

fn relay_routes(
    gateway: &Arc<Gateway>,
    image: Image,
    launch: impl Fn(&Places) -> Result<Launch, String> + Send + Sync + 'static,
    stop: CancellationToken,
) -> Router {
    let (launch, starting, ending) = (Arc::new(launch), gateway.clone(), gateway.clone());
    let ready = async move |Json(Ready { port, home })| {
        let places = Places {
            gateway: format!("http://127.0.0.1:{port}"),
            home,
            harness: image.harness,
            pickrate: image.pickrate,
        };
        launch(&places).map(Json).inspect_err(|cause| {
            starting.update(|run| run.disconnected(FaultKind::Setup.because(cause)))
        })
    };
    Router::new()
        .route(tunnel::LAUNCH, post(ready))
        .route(tunnel::STOP, post(async move || stop.cancelled_owned().await))
        .route(tunnel::EXIT, post(async move |Json(exit)| ending.update(|run| run.exited(exit))))
}
