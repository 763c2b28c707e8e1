//! Plain HTTP to the relay, which needs no certificates in the image.

use std::io;

use bytes::Bytes;
use hyper::{Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use crate::tunnel::{Body, read, whole};

#[derive(Clone)]
pub(crate) struct Loopback(Client<HttpConnector, Body>);

impl Loopback {
    pub(crate) fn new() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self(Client::builder(TokioExecutor::new()).build(connector))
    }

    pub(crate) async fn post(
        &self,
        url: &str,
        json: impl Into<Bytes>,
    ) -> io::Result<(StatusCode, Bytes)> {
        let request = Request::post(url).header("content-type", "application/json");
        let request = request.body(whole(json)).map_err(io::Error::other)?;
        let reply = self.0.request(request).await.map_err(io::Error::other)?;
        Ok((reply.status(), read(reply).await?))
    }
}
