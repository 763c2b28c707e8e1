//! What runs inside a sandbox, as hidden subcommands of the `pickrate` executable.
//!
//! Each needs no more than a single-threaded runtime: an agent that uses up the container's
//! processes must not be able to keep the relay from saying so.

mod bridge;
mod builtin;
mod child;
mod relay;
mod socket;
mod warm_up;
mod workspace;

pub use bridge::bridge;
pub use builtin::builtin;
pub use relay::relay;
pub use socket::{dial, listen};
pub use warm_up::warm_up;

use std::io;

use axum::body::Body;
use bytes::Bytes;
use hyper::StatusCode;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

/// Plain HTTP to the relay, which needs no certificates in the image.
#[derive(Clone)]
struct Loopback(Client<HttpConnector, Body>);

impl Loopback {
    fn new() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self(Client::builder(TokioExecutor::new()).build(connector))
    }

    async fn post(&self, url: &str, json: impl Into<Body>) -> io::Result<(StatusCode, Bytes)> {
        let request = hyper::Request::post(url).header("content-type", "application/json");
        let reply = self
            .0
            .request(request.body(json.into()).map_err(io::Error::other)?)
            .await
            .map_err(io::Error::other)?;
        Ok((reply.status(), read(reply).await?))
    }
}

async fn read(reply: hyper::Response<hyper::body::Incoming>) -> io::Result<Bytes> {
    axum::body::to_bytes(Body::new(reply.into_body()), usize::MAX).await.map_err(io::Error::other)
}
