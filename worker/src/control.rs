//! The relay's own routes, by which the worker starts and stops a sandbox's harness.

use std::sync::{Arc, OnceLock};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use pickrate_core::folder::{Content, Entry, Folder};
use pickrate_core::harness::{Launch, Places};
use pickrate_core::input::Problem;
use pickrate_core::task::verifier::Verifier;
use pickrate_core::transcript::FaultKind;
use pickrate_relay::tunnel::{self, Exit, Orders, Ready};
use tokio::sync::{Mutex, mpsc, watch};

use crate::gateway::{Gateway, Progress};
use crate::lock;
use crate::sandbox::Image;

/// Makes the launch of the run's prompt or, if it is given one, of the user's later message.
pub(crate) type Launcher =
    Box<dyn Fn(&Places, Option<&str>) -> Result<Launch, Problem> + Send + Sync>;

pub(crate) struct Control {
    is_stopped: watch::Sender<bool>,
    messages: mpsc::UnboundedSender<String>,
    /// What the relay gathered for a verifier in another container, or why it could not.
    pub artifacts: Arc<OnceLock<Result<Folder, String>>>,
}

struct Shared {
    gateway: Arc<Gateway>,
    image: Image,
    /// All but the launch, which needs `places`.
    orders: Orders,
    verifier: Option<Verifier>,
    launch: Launcher,
    places: OnceLock<Places>,
    /// The orders as the relay got them.
    given: OnceLock<Orders>,
    is_stopped: watch::Sender<bool>,
    messages: Mutex<mpsc::UnboundedReceiver<String>>,
}

impl Control {
    pub(crate) fn new(
        gateway: Arc<Gateway>,
        image: Image,
        orders: Orders,
        verifier: Option<Verifier>,
        launch: Launcher,
    ) -> (Self, Router) {
        let is_stopped = watch::Sender::new(false);
        let (messages, waiting) = mpsc::unbounded_channel();
        let shared = Shared {
            gateway,
            image,
            orders,
            verifier,
            launch,
            places: OnceLock::new(),
            given: OnceLock::new(),
            is_stopped: is_stopped.clone(),
            messages: waiting.into(),
        };
        let stop = async |State(shared): State<Arc<Shared>>| {
            drop(shared.is_stopped.subscribe().wait_for(|stopped| *stopped).await)
        };
        let unready = async |State(shared): State<Arc<Shared>>, Json::<String>(cause)| {
            shared.gateway.update(|run| run.fail(FaultKind::Setup.because(cause)))
        };
        let found = async |State(shared): State<Arc<Shared>>, Json(findings)| {
            shared.gateway.update(|run| run.inspected(findings))
        };
        let artifacts = Arc::new(OnceLock::new());
        let gathered = artifacts.clone();
        let environment = async |State(shared): State<Arc<Shared>>| {
            Json(shared.orders.workspace.environment.clone())
        };
        let routes = Router::new()
            .route(tunnel::ENVIRONMENT, post(environment))
            .route(
                tunnel::ARTIFACTS,
                post(async move |body: Bytes| drop(gathered.set(folder_in(&body)))),
            )
            .route(tunnel::LAUNCH, post(ready))
            .route(tunnel::FILES, post(files))
            .route(
                tunnel::VERIFIER,
                post(async |State(shared): State<Arc<Shared>>| Json(shared.verifier().cloned())),
            )
            .route(tunnel::TESTS, post(tests))
            .route(tunnel::STOP, post(stop))
            .route(tunnel::EXIT, post(exited))
            .route(tunnel::UNREADY, post(unready))
            .route(tunnel::FINDINGS, post(found));
        (Self { is_stopped, messages, artifacts }, routes.with_state(Arc::new(shared)))
    }

    pub(crate) fn stop_the_harness(&self) {
        self.is_stopped.send_replace(true);
    }

    /// Has the harness started with `message`, once it has exited.
    pub(crate) fn start_again(&self, message: String) {
        drop(self.messages.send(message));
    }

    /// Stops the harness for good.
    pub(crate) fn end(self) {
        self.stop_the_harness();
    }
}

impl Shared {
    /// The hidden tests do not leave the worker while the run goes on.
    fn verifier(&self) -> Option<&Verifier> {
        self.verifier.as_ref().filter(|_| lock(&self.gateway.progress).has_ended())
    }

    fn launch(&self, places: &Places, message: Option<&str>) -> Result<Launch, String> {
        let launch = (self.launch)(places, message).map_err(|problem| problem.to_string());
        launch.inspect_err(|cause| {
            self.gateway.update(|run| run.fail(FaultKind::Setup.because(cause)))
        })
    }
}

async fn ready(
    State(shared): State<Arc<Shared>>,
    Json(Ready { port, home }): Json<Ready>,
) -> Result<Json<Orders>, String> {
    let Image { harness, pickrate, .. } = shared.image.clone();
    let places = shared.places.get_or_init(|| Places {
        gateway: format!("http://127.0.0.1:{port}"),
        home,
        harness,
        pickrate,
    });
    let orders = Orders { launch: shared.launch(places, None)?, ..shared.orders.clone() };
    Ok(Json(shared.given.get_or_init(|| orders).clone()))
}

async fn files(State(shared): State<Arc<Shared>>) -> Body {
    bytes_of(shared.given.get().into_iter().flat_map(Orders::contents))
}

async fn tests(State(shared): State<Arc<Shared>>) -> Body {
    bytes_of(
        shared.verifier().into_iter().flat_map(|own| own.files.files()).map(|(_, content)| content),
    )
}

/// Streams the files' bytes, so that runs share them and none has a copy.
fn bytes_of<'a>(contents: impl Iterator<Item = &'a Content>) -> Body {
    let chunks = contents.map(|content| {
        content.bytes().cloned().map(Bytes::from_owner).ok_or("a file's bytes are missing")
    });
    Body::from_stream(futures_util::stream::iter(Vec::from_iter(chunks)))
}

/// Reads a line with a folder's JSON, and then the bytes of its files.
fn folder_in(body: &[u8]) -> Result<Folder, String> {
    let broken = || "the artifacts came broken".to_owned();
    let (line, mut rest) =
        body.split_at(body.iter().position(|byte| *byte == b'\n').ok_or_else(broken)? + 1);
    let listed = serde_json::from_slice::<Result<Folder, String>>(line).map_err(|_| broken())??;
    let mut filled = |entry: &Entry| match entry {
        Entry::File { content, mode } => {
            Some(Entry::file(rest.split_off(..content.size())?, *mode))
        }
        Entry::EmptyFolder | Entry::Link(_) => Some(entry.clone()),
    };
    listed
        .entries()
        .map(|(path, entry)| Ok((path.clone(), filled(entry).ok_or_else(broken)?)))
        .collect()
}

async fn exited(State(shared): State<Arc<Shared>>, Json(exit): Json<Exit>) -> Json<Option<Launch>> {
    shared.gateway.update(|run| run.exited(exit));
    let mut messages = shared.messages.lock().await;
    let message = messages.recv().await.filter(|_| !messages.is_closed());
    let launch = message
        .zip(shared.places.get())
        .and_then(|(message, places)| shared.launch(places, Some(&message)).ok());
    if launch.is_some() {
        shared.is_stopped.send_replace(false);
        shared
            .gateway
            .all_listed
            .send_replace(shared.gateway.stubs.installation.servers.is_empty());
        shared.gateway.update(Progress::restarted);
    }
    Json(launch)
}
