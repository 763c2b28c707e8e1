//! The one stream between worker and relay.
//!
//! The worker speaks first, with a line that gives the version and the lease. After it the stream is
//! HTTP/2, with the relay as the client. The harness's requests travel below [`HARNESS`], so nothing
//! it sends can pass for the relay's own. HTTP/2's pings are the heartbeat.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::Incoming;
use hyper::client::conn::http2::SendRequest;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use pickrate_core::folder::{Content, Folder};
use pickrate_core::harness::Launch;
use pickrate_core::subject::Inside;
use pickrate_core::task::harbor::Variables;
use pickrate_core::task::workspace::{Inspection, Workspace};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

pub const VERSION: u32 = 3;

pub const HARNESS: &str = "/harness";
/// The relay's first request. It is answered with a Harbor task's environment, or with `null`.
pub const ENVIRONMENT: &str = "/environment";
/// The relay posts [`Ready`] here, and is answered with [`Orders`].
pub const LAUNCH: &str = "/launch";
/// The worker answers this request with the bytes of [`Orders::contents`], one after another.
pub const FILES: &str = "/files";
/// Once the agent and all that it started have ended, the worker answers this request with the task's verifier, or with
/// `null`. [`TESTS`] then gives the bytes of its files.
pub const VERIFIER: &str = "/verifier";
pub const TESTS: &str = "/tests";
/// The relay posts here a line with the JSON of a folder or of why there is none, and then the bytes of its files.
pub const ARTIFACTS: &str = "/artifacts";
/// The worker answers this request only when the harness is to be killed.
pub const STOP: &str = "/stop";
/// The relay posts here why the workspace could not be set up. No harness is started.
pub const UNREADY: &str = "/unready";
/// The relay posts [`Exit`] here. It is answered with the [`Launch`] that holds the user's next message, or with
/// `null`. After `null` it inspects the workspace, and exits.
pub const EXIT: &str = "/exit";
/// The relay posts here what the inspection found, or why it failed.
pub const FINDINGS: &str = "/findings";
/// The worker answers this request with the next line for the server inside the sandbox.
pub const TO_SERVER: &str = "/to-server";
/// The relay posts here each thing that this server has [`Said`].
pub const FROM_SERVER: &str = "/from-server";

/// Where an image that is built on a workspace's own has that one's [`Origin`].
pub const ORIGIN_FILE: &str = "/opt/pickrate/origin.json";

/// How an image would start by itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    pub user: String,
    pub folder: String,
    pub entry_point: Vec<String>,
    /// Those of its variables that pickrate's own would hide.
    pub variables: Variables,
}

/// The loopback port that the relay listens on, and the sandbox's home folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ready {
    pub port: u16,
    pub home: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Orders {
    pub launch: Launch,
    pub workspace: Workspace,
    pub inspection: Inspection,
    pub inside: Option<Inside>,
}

impl Orders {
    /// Every file that is to be written. The orders' JSON has only their digests and sizes.
    pub fn contents(&self) -> impl Iterator<Item = &Content> {
        let of_the_server = self.inside.iter().map(|inside| &inside.files);
        let folders =
            [&self.workspace.files, &self.launch.installed].into_iter().chain(of_the_server);
        folders.flat_map(Folder::files).map(|(_, content)| content)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Said {
    Line(String),
    /// The server's output has ended. This is why, or the end of its standard error.
    Last(String),
}

/// The gateway's answer to a command-line tool's stand-in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Printed {
    pub text: String,
    pub failed: bool,
}

/// How the harness ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exit {
    /// Such as `exited with status 1`.
    pub how: String,
    pub succeeded: bool,
    /// The end of what it printed.
    pub output: String,
    /// It was killed for printing too much.
    pub flooded: bool,
    /// The kernel killed something in the container for memory.
    pub out_of_memory: bool,
    /// The kernel refused the container a new process.
    pub out_of_processes: bool,
}

/// A message of the relay's own, or a request that it passes on for the harness.
pub type Body = Either<Full<Bytes>, Incoming>;

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Either::Left(Full::new(bytes.into()))
}

/// The line with which the worker opens the stream.
pub fn greeting(lease: Duration) -> String {
    format!("pickrate {VERSION} {}\n", lease.as_millis())
}

/// Opens the relay's end. Returns a way to send requests, and a future that ends when the worker is gone or silent.
pub async fn connect(
    mut stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<(SendRequest<Body>, impl Future<Output = ()>)> {
    let mut line = Vec::new();
    while line.last() != Some(&b'\n') && line.len() < 64 {
        line.push(stream.read_u8().await?);
    }
    let lease = String::from_utf8_lossy(&line);
    let lease = lease
        .strip_prefix(&format!("pickrate {VERSION} "))
        .and_then(|millis| millis.trim().parse().ok());
    let lease = Duration::from_millis(
        lease.ok_or_else(|| io::Error::other("the worker speaks another tunnel version"))?,
    );
    let (sender, connection) = hyper::client::conn::http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(lease / 4)
        .keep_alive_timeout(lease - lease / 4)
        .keep_alive_while_idle(true)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(io::Error::other)?;
    Ok((sender, async { drop(connection.await) }))
}

/// Posts `message` to one of the paths above, and returns the worker's answer.
pub(crate) async fn tell(
    worker: &SendRequest<Body>,
    path: &str,
    message: &impl Serialize,
) -> io::Result<Bytes> {
    read(post(worker, path, message).await?).await
}

pub(crate) async fn post(
    worker: &SendRequest<Body>,
    path: &str,
    message: &impl Serialize,
) -> io::Result<Response<Incoming>> {
    post_bytes(worker, path, serde_json::to_vec(message)?).await
}

pub(crate) async fn post_bytes(
    worker: &SendRequest<Body>,
    path: &str,
    bytes: Vec<u8>,
) -> io::Result<Response<Incoming>> {
    let request =
        Request::post(format!("http://worker{path}")).header("content-type", "application/json");
    let request = request.body(whole(bytes)).map_err(io::Error::other)?;
    worker.clone().send_request(request).await.map_err(io::Error::other)
}

pub(crate) async fn read(reply: Response<Incoming>) -> io::Result<Bytes> {
    Ok(reply.into_body().collect().await.map_err(io::Error::other)?.to_bytes())
}
