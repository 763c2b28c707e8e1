//! What a worker tells those who watch it: its health, and Prometheus metrics.

use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio_util::task::AbortOnDropHandle;

use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    slots: Gauge,
    pub(super) running: Gauge,
    attempts: Family<[(&'static str, &'static str); 1], Counter>,
    last_poll: Gauge,
}

fn seconds_now() -> i64 {
    UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64)
}

impl Metrics {
    pub(crate) fn new(slots: usize) -> Self {
        let metrics = Self::default();
        metrics.slots.set(slots as i64);
        metrics
    }

    pub(super) fn attempted(&self, ending: &'static str) {
        self.attempts.get_or_create(&[("ending", ending)]).inc();
    }

    pub(super) fn polled(&self) {
        self.last_poll.set(seconds_now());
    }

    /// Serves `/healthz` and `/metrics`. A worker is healthy if it has heard from the database within `lease`.
    pub(crate) async fn serve(
        &self,
        address: SocketAddr,
        lease: Duration,
    ) -> Result<AbortOnDropHandle<std::io::Result<()>>> {
        let mut registry = Registry::with_prefix("pickrate");
        registry.register("slots", "Runs that this worker makes at once", self.slots.clone());
        registry.register("running", "Runs under way", self.running.clone());
        registry.register("attempts", "Attempts by how they ended", self.attempts.clone());
        registry.register(
            "last_poll_seconds",
            "When the database last answered",
            self.last_poll.clone(),
        );
        let registry = std::sync::Arc::new(registry);
        let last_poll = self.last_poll.clone();
        let health =
            async move || match seconds_now() - last_poll.get() <= lease.as_secs() as i64 + 2 {
                true => (StatusCode::OK, "ok\n"),
                false => (StatusCode::SERVICE_UNAVAILABLE, "the database has not answered\n"),
            };
        let metrics = async move || {
            let mut text = String::new();
            let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
            let kind = [(
                header::CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )];
            encoded.map(|()| (kind, text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        };
        let unusable = |error| Error::Usage(format!("--listen {address}: {error}"));
        let listener = tokio::net::TcpListener::bind(address).await.map_err(unusable)?;
        tracing::info!(address = %listener.local_addr().map_err(unusable)?, "serving health and metrics");
        let routes = Router::new().route("/healthz", get(health)).route("/metrics", get(metrics));
        Ok(AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future())))
    }
}
