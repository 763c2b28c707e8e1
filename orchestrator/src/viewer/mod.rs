//! `view`: the store's jobs, served to a browser.

mod api;
mod cache;
mod guard;
mod labelling;
mod pages;
mod replies;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use pickrate_core::job::JobId;
use pickrate_reports::{JobLine, WorkerLine};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

use crate::error::{Error, Result};
use crate::signals::Signals;
use crate::store::{Store, StoreError};
use cache::Cache;
use guard::Guard;
use replies::Failure;

struct Viewer {
    /// The store, and the identity of the file that it was opened from.
    opened: Mutex<(Store, Option<(u64, u64)>)>,
    cache: Cache,
}

type Shared = State<Arc<Viewer>>;

impl Viewer {
    /// The store that is at its location now. A SQLite file can be deleted, and another made, while the viewer runs.
    async fn store(&self) -> Result<Store, StoreError> {
        let mut opened = self.opened.lock().await;
        let location = opened.0.location().clone();
        if !location.exists() {
            return Err(StoreError::Empty(location.to_string()));
        }
        if location.file_identity() != opened.1 {
            opened.0.close().await;
            *opened = (Store::open(&location).await?, location.file_identity());
        }
        Ok(opened.0.clone())
    }

    async fn find(&self, written: &str) -> Result<(Store, JobId)> {
        if written.is_empty() {
            return Err(Error::Usage(
                "the address names no job; choose from the list of jobs".into(),
            ));
        }
        let store = self.store().await?;
        let id = store.find_job(written).await?;
        Ok((store, id))
    }

    async fn lists(&self) -> Result<(Vec<JobLine>, Vec<WorkerLine>)> {
        match self.store().await {
            Ok(store) => Ok((store.list_jobs().await?, store.list_workers().await?)),
            Err(StoreError::Empty(_)) => Ok(Default::default()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Serves until a signal. `listening` is given the address once requests can be made.
pub(crate) async fn serve(
    store: &Store,
    wanted: SocketAddr,
    token: Option<String>,
    listening: impl FnOnce(SocketAddr),
) -> Result<()> {
    let guard = Guard::new(wanted.ip(), token)?;
    let unusable = |error| {
        Error::Usage(format!(
            "{wanted} cannot be listened on: {error}; choose another with --host or --port"
        ))
    };
    let listener = TcpListener::bind(wanted).await.map_err(unusable)?;
    let signals = Signals::listen()?;
    let address = listener.local_addr().map_err(unusable)?;

    let opened = Mutex::new((store.clone(), store.location().file_identity()));
    let viewer = Arc::new(Viewer { opened, cache: Cache::default() });
    tokio::spawn(pages::prepare_latest(viewer.clone()));
    let routes = Router::new()
        .route("/", get(pages::jobs))
        .route("/compare", get(pages::compare))
        .route("/jobs/{job}", get(pages::job))
        .route("/jobs/{job}/trend", get(pages::trend))
        .route("/jobs/{job}/label", get(labelling::form).post(labelling::answer))
        .route("/api/jobs", get(api::jobs))
        .route("/api/jobs/{job}", get(api::results))
        .route("/api/jobs/{job}/runs", get(api::runs))
        .route("/api/jobs/{job}/runs/{run}", get(api::run))
        .fallback(no_such_page)
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::check))
        .layer(middleware::from_fn(replies::finish))
        .route("/healthz", get("ok\n"))
        .with_state(viewer);
    listening(address);
    match signals.drain.run_until_cancelled(axum::serve(listener, routes).into_future()).await {
        Some(Err(error)) => Err(Error::Machine(format!("the viewer failed: {error}"))),
        _ => Ok(()),
    }
}

async fn no_such_page(address: Uri) -> Response {
    let failure = Failure::from(StoreError::NotFound("there is no such page".into()));
    if replies::is_of_the_api(&address) { failure.json() } else { failure.into_response() }
}
