//! The client of a real MCP server.
//!
//! rmcp speaks the protocol. Its own transports would read results into its types, and so drop the
//! fields it does not know and refuse the tools that `lint` is there to find. The transports
//! here hand it each result as it was served.

mod http;
mod lines;
mod oauth;
mod stdio;

pub use lines::{Heard, Lines};
pub use oauth::{Login, Registration, TokenFile};

use std::collections::HashSet;
use std::time::Duration;

use pickrate_core::server::catalog::Listing;
use pickrate_core::server::endpoint::Endpoint;
use pickrate_core::{limits, text};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientConfig, ClientRequest, CustomRequest,
    CustomResult, Implementation, ListToolsRequest, PaginatedRequestParams, ProtocolVersion,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::{RoleClient, ServiceError};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;

/// What is wrong, in words that may quote the server and so may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ClientError(Cause);

type Cause = String;

/// What a transport learnt that rmcp's own error would not say.
#[derive(Clone, Default)]
struct Clues(std::sync::Arc<std::sync::Mutex<Vec<u8>>>);

impl Clues {
    const BYTES: usize = 600;

    /// Appends `bytes`, and keeps only the most recent output.
    fn add(&self, bytes: &[u8]) {
        if let Ok(mut kept) = self.0.lock() {
            kept.extend_from_slice(bytes);
            let over = kept.len().saturating_sub(2 * Self::BYTES);
            kept.drain(..over);
        }
    }

    fn after(&self, cause: impl std::fmt::Display) -> Cause {
        let kept = self
            .0
            .lock()
            .map(|kept| String::from_utf8_lossy(&kept).into_owned())
            .unwrap_or_default();
        // A first line that was cut could hold the end of a secret, which nothing would then recognise.
        let whole = if kept.len() < 2 * Self::BYTES {
            kept
        } else {
            format!("…\n{}", kept.split_once('\n').map_or("", |(_, rest)| rest))
        };
        match whole.trim() {
            "" => cause.to_string(),
            said => format!("{cause}. It printed:\n  {}", said.replace('\n', "\n  ")),
        }
    }
}

/// What a client connects for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It declares all that real clients do, since a server may keep some tools for those.
    Listing,
    /// It declares nothing, so that a tool never waits for an answer that nobody is there to give.
    Calling,
}

/// How long a server that may add tools is given to do so, and how many times in a row.
const SETTLING: Duration = Duration::from_secs(1);
const SETTLINGS: usize = 5;

#[derive(Clone, Copy)]
enum Peer<'a> {
    At(&'a Endpoint),
    Behind(&'a Lines),
}

pub struct Client {
    service: RunningService<RoleClient, ClientConfig>,
    clues: Clues,
    timeout: Duration,
    /// The server's tools, once a call has needed them.
    tools: OnceCell<Vec<Value>>,
}

impl Client {
    pub async fn connect(
        endpoint: &Endpoint,
        purpose: Purpose,
        timeout: Duration,
    ) -> Result<Self, ClientError> {
        Self::greet(Peer::At(endpoint), purpose, timeout).await
    }

    /// Connects to a server that runs elsewhere, in order to call its tools.
    pub async fn over(
        lines: &Lines,
        purpose: Purpose,
        timeout: Duration,
    ) -> Result<Self, ClientError> {
        Self::greet(Peer::Behind(lines), purpose, timeout).await
    }

    /// Opens with `initialize`, which most servers know. A server that refuses it is tried with `server/discover`.
    async fn greet(
        peer: Peer<'_>,
        purpose: Purpose,
        timeout: Duration,
    ) -> Result<Self, ClientError> {
        match Self::open(peer, purpose, timeout, ClientLifecycleMode::Initialize).await {
            Err((cause, true)) => {
                let newer = ClientLifecycleMode::Discover {
                    preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                };
                Self::open(peer, purpose, timeout, newer).await.map_err(|_| ClientError(cause))
            }
            opened => opened.map_err(|(cause, _)| ClientError(cause)),
        }
    }

    /// Connects with one kind of handshake. In an error, the `bool` is `true` if the server answered and refused.
    async fn open(
        peer: Peer<'_>,
        purpose: Purpose,
        timeout: Duration,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self, (Cause, bool)> {
        let clues = Clues::default();
        let declared = match purpose {
            Purpose::Listing => json!({"roots": {}, "elicitation": {}, "sampling": {}}),
            Purpose::Calling => json!({}),
        };
        let info = ClientConfig::new(
            serde_json::from_value(declared).unwrap_or_default(),
            Implementation::new("pickrate", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::V_2025_11_25);
        let unstarted = |cause| (cause, false);
        let opening = async {
            Ok(match peer {
                Peer::Behind(lines) => {
                    info.serve_with_lifecycle(lines.transport(clues.clone()), lifecycle).await
                }
                Peer::At(Endpoint::Stdio { command, env, inherits, folder }) => {
                    let transport = stdio::Stdio::start(
                        command,
                        env,
                        *inherits,
                        folder.as_deref(),
                        clues.clone(),
                    )
                    .map_err(unstarted)?;
                    info.serve_with_lifecycle(transport, lifecycle).await
                }
                Peer::At(Endpoint::Http { url, headers }) => {
                    info.serve_with_lifecycle(
                        http::transport(url, headers, purpose).await.map_err(unstarted)?,
                        lifecycle,
                    )
                    .await
                }
            })
        };
        match tokio::time::timeout(timeout, opening).await {
            Err(_) => Err((clues.after(too_slow(timeout)), false)),
            Ok(Err(unstarted)) => Err(unstarted),
            Ok(Ok(Ok(service))) => Ok(Self { service, clues, timeout, tools: OnceCell::new() }),
            Ok(Ok(Err(error))) => {
                let (cause, refused) = match error {
                    ClientInitializeError::JsonRpcError(error) => {
                        (format!("it refused the handshake: {}", error.message), true)
                    }
                    ClientInitializeError::TransportError { error, .. } => {
                        let cause = transport_cause(&*error.error);
                        (cause.clone(), cause.contains("status 400"))
                    }
                    ClientInitializeError::ConnectionClosed(_) => (CLOSED.to_owned(), false),
                    other => (text::brief(&other.to_string(), 400), false),
                };
                Err((clues.after(cause), refused))
            }
        }
    }

    /// The name that the server gives itself.
    pub fn name(&self) -> Option<String> {
        Some(self.service.peer_info()?.server_info.as_ref()?.name.clone())
    }

    /// The instructions and every page of tools. It calls none of them. A server that says that its tools may change is
    /// asked again until they stay the same.
    pub async fn list(&self) -> Result<Listing, ClientError> {
        let mut listing = self.all_pages().await.map_err(ClientError)?;
        let may_change = self
            .service
            .peer_info()
            .and_then(|info| info.capabilities.tools.as_ref()?.list_changed);
        for _ in (0..SETTLINGS).filter(|_| may_change == Some(true)) {
            tokio::time::sleep(SETTLING).await;
            match self.all_pages().await.map_err(ClientError)? {
                later if later.tools == listing.tools => break,
                later => listing = later,
            }
        }
        Ok(listing)
    }

    async fn all_pages(&self) -> Result<Listing, Cause> {
        let mut tools = Vec::new();
        let mut cursor = None;
        let mut cursors = HashSet::new();
        loop {
            let follows_an_empty_cursor = cursor.as_ref().is_some_and(String::is_empty);
            let params =
                cursor.map(|cursor| PaginatedRequestParams::default().with_cursor(Some(cursor)));
            let request = ListToolsRequest { params, ..Default::default() };
            let page = self.request(ClientRequest::ListToolsRequest(request)).await?;
            // An empty cursor is a cursor. Some servers mean the end by it, and then refuse it or start again.
            let is_new = |page: &Value| {
                tools.iter().all(|tool: &Value| tool["name"] != page["tools"][0]["name"])
                    && !page["tools"][0].is_null()
            };
            if follows_an_empty_cursor && !page.as_ref().is_ok_and(is_new) {
                break;
            }
            let mut page = page.map_err(|error| {
                format!(
                    "it refused to list its tools: {}",
                    error["message"].as_str().unwrap_or_default()
                )
            })?;
            tools.append(
                page.get_mut("tools")
                    .and_then(Value::as_array_mut)
                    .ok_or("its answer to `tools/list` has no list of tools")?,
            );
            if tools.len().max(cursors.len()) > limits::TOOLS_A_SERVER {
                return Err(format!(
                    "it lists over {} tools or pages, which is the limit",
                    limits::TOOLS_A_SERVER
                ));
            }
            cursor = match page["nextCursor"].as_str() {
                Some("") if cursors.contains("") => break,
                Some(next) if !cursors.insert(next.to_owned()) => {
                    return Err("its pages of tools go round in a loop".into());
                }
                Some(next) => Some(next.to_owned()),
                None => break,
            };
        }
        let instructions = self.service.peer_info().and_then(|info| info.instructions.clone());
        Ok(Listing { instructions, tools, other: Map::new() })
    }

    /// Calls a tool. The inner error is the server's own JSON-RPC error.
    pub async fn call(
        &self,
        tool: &str,
        arguments: &Value,
    ) -> Result<Result<Value, Value>, ClientError> {
        // In the protocol of 2026, rmcp sends some arguments as headers too, once it has seen their tool's schema.
        if self
            .service
            .peer_info()
            .is_some_and(|info| info.protocol_version >= ProtocolVersion::V_2026_07_28)
        {
            self.tools().await?;
        }
        let params = CallToolRequestParams::new(tool.to_owned())
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params.clone()));
        let answer = self.request(request).await.map_err(ClientError)?;
        let needs_a_task =
            |own: &Value| own["name"] == tool && own["execution"]["taskSupport"] == "required";
        // Some servers refuse with an error of the protocol, and others with a failed result.
        let is_refused = answer.as_ref().ok().is_none_or(|result| result["isError"] == true);
        if is_refused && self.tools().await.is_ok_and(|tools| tools.iter().any(needs_a_task)) {
            return self.call_as_a_task(json!(params)).await.map_err(ClientError);
        }
        Ok(answer)
    }

    async fn tools(&self) -> Result<&Vec<Value>, ClientError> {
        self.tools
            .get_or_try_init(async || Ok(self.all_pages().await.map_err(ClientError)?.tools))
            .await
    }

    /// `tasks/result` answers once the task has ended.
    async fn call_as_a_task(&self, mut params: Value) -> Result<Result<Value, Value>, Cause> {
        let send = |method, params| {
            self.request(ClientRequest::CustomRequest(CustomRequest::new(method, Some(params))))
        };
        params["task"] = json!({});
        match send("tools/call", params).await? {
            Ok(created) if created["task"].is_object() => {
                send("tasks/result", json!({"taskId": created["task"]["taskId"]})).await
            }
            answer => Ok(answer),
        }
    }

    async fn request(&self, request: ClientRequest) -> Result<Result<Value, Value>, Cause> {
        match tokio::time::timeout(self.timeout, self.service.send_request(request)).await {
            Err(_) => Err(too_slow(self.timeout)),
            Ok(Ok(result)) => Ok(Ok(json!(result))),
            Ok(Err(ServiceError::McpError(error))) => Ok(Err(json!(error))),
            Ok(Err(ServiceError::TransportSend(error))) => Err(transport_cause(&*error.error)),
            Ok(Err(ServiceError::TransportClosed)) => Err(CLOSED.to_owned()),
            Ok(Err(other)) => Err(other.to_string()),
        }
        .map_err(|cause| self.clues.after(cause))
    }

    /// Ends the session, and stops the server if this client started it.
    pub async fn close(self) {
        drop(tokio::time::timeout(Duration::from_secs(5), self.service.cancel()).await);
    }
}

const CLOSED: &str = "it ended before it had answered";

fn too_slow(timeout: Duration) -> Cause {
    format!("it gave no answer within {}", humantime::format_duration(timeout))
}

fn transport_cause(error: &(dyn std::error::Error + 'static)) -> Cause {
    match error.downcast_ref::<http::Error>() {
        Some(http::Error::Client(failure)) => failure.to_string(),
        _ if error.is::<std::io::Error>() => CLOSED.to_owned(),
        _ => error.to_string(),
    }
}

/// Parses a JSON-RPC message, and leaves any result but a handshake's as raw JSON. `None` if it is not JSON-RPC.
fn as_served(json: &[u8]) -> Option<ServerJsonRpcMessage> {
    let mut message: Value = serde_json::from_slice(json).ok()?;
    let is_handshake = ["protocolVersion", "supportedVersions"]
        .iter()
        .any(|key| message["result"].get(key).is_some());
    match message.get_mut("result").filter(|_| !is_handshake).map(Value::take) {
        Some(result) => Some(ServerJsonRpcMessage::response(
            ServerResult::CustomResult(CustomResult(result)),
            Deserialize::deserialize(message.get("id").filter(|_| message["jsonrpc"] == "2.0")?)
                .ok()?,
        )),
        None => serde_json::from_value(message).ok(),
    }
}

/// The message in a line of a server's output. A line with none is kept as a clue.
fn message_in(line: &[u8], clues: &Clues) -> Option<ServerJsonRpcMessage> {
    // Noise that ends in no line break shares a line with the message after it.
    let starts = line.iter().enumerate().filter(|(_, byte)| **byte == b'{').take(8);
    let message = starts.into_iter().find_map(|(start, _)| as_served(&line[start..]));
    if message.is_none() {
        clues.add(&[line, b"\n"].concat());
    }
    message
}
