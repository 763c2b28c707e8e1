//! A server over streamable HTTP. rmcp keeps the session and sets the protocol's headers.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use indexmap::IndexMap;
use pickrate_core::{limits, text};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Method, Response, StatusCode, Url};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

use super::{Cause, as_served};

const SESSION: &str = "mcp-session-id";

pub(super) type Error = StreamableHttpError<Failure>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Failure(Cause);

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let innermost =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
                .last();
        Self(format!("the connection failed: {}", innermost.unwrap_or(&error)))
    }
}

#[derive(Clone)]
pub(super) struct Http(reqwest::Client);

pub(super) fn transport(
    url: &str,
    headers: &IndexMap<String, String>,
) -> Result<StreamableHttpClientTransport<Http>, Cause> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let parsed = parsed.ok_or("the address must start with http:// or https://")?;
    let header = |(name, value): (&String, &String)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        header.ok_or_else(|| {
            format!(
                "the header `{}` holds a character that HTTP does not allow",
                text::brief(name, 40)
            )
        })
    };
    // Servers redirect `/mcp` to `/mcp/`. A redirect to another origin is not followed: it would
    // take the credentials along.
    let redirects = Policy::custom(|hop| {
        let at_home = hop.previous().len() < 5
            && hop.previous().iter().all(|before| before.origin() == hop.url().origin());
        if at_home && matches!(hop.status().as_u16(), 307 | 308) {
            hop.follow()
        } else {
            hop.stop()
        }
    });
    let mut client = reqwest::Client::builder()
        .redirect(redirects)
        .default_headers(headers.iter().map(header).collect::<Result<HeaderMap, _>>()?);
    if matches!(parsed.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        client = client.no_proxy();
    }
    let client = Http(client.build().map_err(|error| Failure::from(error).0)?);
    Ok(StreamableHttpClientTransport::with_client(
        client,
        StreamableHttpClientTransportConfig::with_uri(url),
    ))
}

impl Http {
    fn request(
        &self,
        method: Method,
        uri: &str,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> reqwest::RequestBuilder {
        let request = self.0.request(method, uri).headers(headers.into_iter().collect());
        session.into_iter().fold(request, |request, session| request.header(SESSION, &*session))
    }
}

/// Streams the body, and fails once its total size is over the limit.
fn bounded(response: Response) -> impl futures_util::Stream<Item = Result<bytes::Bytes, Failure>> {
    let mut bytes = 0;
    response.bytes_stream().map(move |piece| {
        let piece = piece?;
        bytes += piece.len();
        match bytes > limits::LIVE_MESSAGE_BYTES {
            true => Err(Failure(format!(
                "its answer is over the limit of {} MiB",
                limits::LIVE_MESSAGE_BYTES >> 20
            ))),
            false => Ok(piece),
        }
    })
}

/// Reads the response to a message. `post` sends the client's answer to a request that the server makes meanwhile.
async fn read(
    response: Response,
    awaits_an_answer: bool,
    post: impl Fn(Option<Arc<str>>, Vec<u8>) -> reqwest::RequestBuilder,
) -> Result<StreamableHttpPostResponse, Failure> {
    let header = |name| {
        response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned)
    };
    let status = response.status();
    let session = header(SESSION);
    if status.is_success() && !awaits_an_answer {
        return Ok(StreamableHttpPostResponse::Accepted);
    }
    if status.is_success()
        && header(CONTENT_TYPE.as_str()).is_some_and(|kind| kind.starts_with("text/event-stream"))
    {
        let mut events = std::pin::pin!(SseStream::from_bytes_stream(bounded(response)));
        while let Some(event) = events
            .try_next()
            .await
            .map_err(|error| Failure(format!("its stream broke: {error}")))?
        {
            match event.data.and_then(|data| as_served(data.as_bytes())) {
                Some(answer @ (JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))) => {
                    return Ok(StreamableHttpPostResponse::Json(answer, session));
                }
                Some(request @ JsonRpcMessage::Request(_)) => {
                    let answer = answer_to(&json!(request)).to_string();
                    post(session.as_deref().map(Arc::from), answer.into()).send().await?;
                }
                _ => {}
            }
        }
        return Err(Failure("its stream ended before it had answered".into()));
    }
    let body = bounded(response).try_collect::<Vec<_>>().await?.concat();
    let remedy = match (status, as_served(&body)) {
        (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
            ", so it needs valid credentials, or for OAuth a bridge such as `-- npx mcp-remote URL`"
        }
        (_, Some(JsonRpcMessage::Error(error))) if error.id.is_none() => "",
        (_, Some(answer)) => return Ok(StreamableHttpPostResponse::Json(answer, session)),
        (StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED, _) => {
            ", so check the path, which is often /mcp; the old SSE transport is not spoken"
        }
        (status, _) if status.is_redirection() => ", and redirects elsewhere are not followed",
        _ => ", which is not MCP",
    };
    let said = String::from_utf8_lossy(&body);
    // Cut between words, so that a secret which the server echoes stays whole and can be recognised.
    let words = said.split_whitespace().map(|word| if word.len() < 400 { word } else { "…" });
    let said = pickrate_core::text::first_few(words.map(str::to_owned), 40, " ");
    Err(Failure(
        format!("it answered with status {}{remedy}: {said}", status.as_u16())
            .trim_end_matches([':', ' '])
            .to_owned(),
    ))
}

/// The answer of a client that has no roots, no user and no model. Over stdio rmcp gives the same.
fn answer_to(request: &Value) -> Value {
    let (key, value) = match request["method"].as_str() {
        Some("ping") => ("result", json!({})),
        Some("roots/list") => ("result", json!({"roots": []})),
        Some("elicitation/create") => ("result", json!({"action": "decline"})),
        _ => ("error", json!({"code": -32601, "message": "Method not found"})),
    };
    json!({"jsonrpc": "2.0", "id": request["id"], key: value})
}

impl StreamableHttpClient for Http {
    type Error = Failure;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let had_session = session.is_some();
        let post = |new_session: Option<Arc<str>>, body: Vec<u8>| {
            self.request(Method::POST, &uri, new_session.or(session.clone()), headers.clone())
                .header(ACCEPT, "application/json, text/event-stream")
                .header(CONTENT_TYPE, "application/json")
                .body(body)
        };
        let request = post(None, serde_json::to_vec(&message)?);
        match request.send().await.map_err(|error| Error::Client(error.into()))? {
            response if had_session && response.status() == StatusCode::NOT_FOUND => {
                Err(Error::SessionExpired)
            }
            response => read(response, matches!(message, JsonRpcMessage::Request(_)), post)
                .await
                .map_err(Error::Client),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.request(Method::DELETE, &uri, Some(session), headers)
            .send()
            .await
            .map(drop)
            .map_err(|error| Error::Client(error.into()))
    }

    /// Opens no stream, since nothing that a server says unasked matters here.
    async fn get_stream(
        &self,
        _: Arc<str>,
        _: Option<Arc<str>>,
        _: Option<String>,
        _: Option<String>,
        _: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, sse_stream::Error>>, Error> {
        Err(Error::ServerDoesNotSupportSse)
    }
}
