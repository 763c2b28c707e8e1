//! The client of a real server that runs inside a run's own sandbox.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use axum::routing::post;
use axum::{Json, Router};
use pickrate_core::server::catalog::{Listing, Tool};
use pickrate_core::transcript::{Fault, FaultKind};
use pickrate_relay::tunnel::{FROM_SERVER, Said, TO_SERVER};
use pickrate_stubs::live::{Client, Lines, Purpose};
use pickrate_stubs::mcp::{Outcome, Responder};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell, mpsc};

pub(crate) struct InsideServer {
    lines: Lines,
    timeout: Duration,
    renamed_from: BTreeMap<String, String>,
    client: OnceCell<Client>,
    /// Where to put what the server lists, if that is wanted.
    listing: Option<Arc<OnceLock<Listing>>>,
}

impl InsideServer {
    /// Also returns the routes by which the relay carries the server's lines.
    pub(crate) fn new(
        timeout: Duration,
        renamed_from: BTreeMap<String, String>,
        listing: Option<Arc<OnceLock<Listing>>>,
    ) -> (Self, Router) {
        let (to_server, waiting) = mpsc::channel(1);
        let (heard, from_server) = mpsc::channel(1);
        let waiting = Arc::new(Mutex::new(waiting));
        let next = async move || match waiting.lock().await.recv().await {
            Some(line) => line,
            None => std::future::pending::<String>().await,
        };
        let hear = async move |Json(said)| {
            let said = match said {
                Said::Line(line) => Ok(line),
                Said::Last(words) => Err(words),
            };
            drop(heard.send(said).await);
        };
        let routes = Router::new().route(TO_SERVER, post(next)).route(FROM_SERVER, post(hear));
        (
            Self {
                lines: Lines::new(to_server, from_server),
                timeout,
                renamed_from,
                client: OnceCell::new(),
                listing,
            },
            routes,
        )
    }
}

#[async_trait]
impl Responder for InsideServer {
    async fn call(&self, tool: &Tool, arguments: &Value) -> Result<Option<Outcome>, Fault> {
        let name = self.renamed_from.get(tool.name()).map_or(tool.name(), String::as_str);
        let failed = |cause| {
            FaultKind::Server.because(format!("the server inside the sandbox failed: {cause}"))
        };
        let purpose = if self.listing.is_some() { Purpose::Listing } else { Purpose::Calling };
        let client = self
            .client
            .get_or_try_init(|| Client::over(&self.lines, purpose, self.timeout))
            .await
            .map_err(failed)?;
        if let Some(listing) = self.listing.as_ref().filter(|listing| listing.get().is_none()) {
            let listed = client.list().await.map_err(failed)?;
            listing.get_or_init(|| listed);
        }
        client.call(name, arguments).await.map(Some).map_err(failed)
    }
}
