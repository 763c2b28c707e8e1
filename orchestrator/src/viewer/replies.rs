//! What all the viewer's replies share: their errors, and the tag by which an open page asks whether it has changed.

use axum::Json;
use axum::body::{Bytes, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use pickrate_core::digest;
use pickrate_reports::html::{self, Place};
use pickrate_reports::{Block, Document};
use serde_json::json;

use crate::error::{Error, Exit};
use crate::redact;
use crate::store::StoreError;

pub(super) type Page = Result<Html<Bytes>, Failure>;

/// An error, as a page.
pub(super) struct Failure(pub Error);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl Failure {
    fn status(&self) -> StatusCode {
        match (&self.0, self.0.exit()) {
            (Error::Store(StoreError::NotFound(_) | StoreError::Empty(_)), _) => {
                StatusCode::NOT_FOUND
            }
            (_, Exit::BadInput) => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    pub(super) fn json(self) -> Response {
        (self.status(), Json(json!({"error": redact::safe(&self.0)}))).into_response()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let blocks =
            redact::safe(&self.0).lines().map(|line| Block::Text(line.to_owned())).collect();
        let title = self.status().canonical_reason().unwrap_or_default().to_owned();
        match html::document(&Document { title, blocks }, Place::Viewer) {
            Ok(page) => (self.status(), Html(page)).into_response(),
            Err(_) => self.json(),
        }
    }
}

pub(super) fn is_of_the_api(address: &Uri) -> bool {
    address.path().split('/').nth(1) == Some("api")
}

/// Turns any error below `/api/` into JSON, and a bad address elsewhere into a page.
/// It answers 304 to a page that is still as its reader has it.
pub(super) async fn finish(request: Request, next: Next) -> Response {
    let is_api = is_of_the_api(request.uri());
    let known = request.headers().get(header::IF_NONE_MATCH).cloned();
    let (mut head, body) = next.run(request).await.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let is_json =
        head.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_api && head.status.as_u16() >= 400 && !is_json {
        let text = String::from_utf8_lossy(&body);
        let cause =
            Some(text.trim()).filter(|text| !text.is_empty()).or(head.status.canonical_reason());
        head.headers.remove(header::CONTENT_LENGTH);
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        return (head, json!({"error": cause}).to_string()).into_response();
    }
    // These are the router's own refusals of an address, in plain text.
    if head.status == StatusCode::BAD_REQUEST && !is_json && !html::is_a_page(&body) {
        let cause = format!(
            "This address is not one that the viewer knows.\n{}",
            String::from_utf8_lossy(&body)
        );
        let (page, body) = Failure(Error::Usage(cause)).into_response().into_parts();
        head.headers.remove(header::CONTENT_LENGTH);
        head.headers.extend(page.headers);
        return (head, body).into_response();
    }
    if let Some(known) = known.filter(|_| head.status == StatusCode::OK) {
        let tag = format!("\"{}\"", digest::hex(&[&body]));
        // A proxy that compresses the page marks its tag as weak.
        if known.as_bytes().ends_with(tag.as_bytes()) {
            return StatusCode::NOT_MODIFIED.into_response();
        }
        head.headers.extend(HeaderValue::from_str(&tag).map(|tag| (header::ETAG, tag)));
    }
    (head, body).into_response()
}
