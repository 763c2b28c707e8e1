//! The sandbox's first process. It starts the harness, and carries its connections to the worker.

use std::io;
use std::os::fd::AsFd;

use hyper::body::Incoming;
use hyper::client::conn::http2::SendRequest;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use pickrate_core::task::workspace::{Findings, Inspection};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::net::unix::pipe;

use crate::child::{self, Child};
use crate::installed::{Installed, InstructionFiles};
use crate::site::Site;
use crate::snapshot::Snapshot;
use crate::tunnel::{self, Body, Exit, Orders, Ready, tell};
use crate::{artifacts, diff, files, inside, platform, processes, verify, workspace};

/// Returns when the worker has acknowledged the harness's exit, or has gone.
pub(crate) async fn relay() -> io::Result<()> {
    let (input, output) = standard_streams()?;
    relay_over(tokio::io::join(input, output)).await
}

pub(crate) fn standard_streams() -> io::Result<(pipe::Receiver, pipe::Sender)> {
    Ok((
        pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?,
        pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?,
    ))
}

pub(crate) async fn relay_over(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<()> {
    platform::hide_streams()?;
    platform::adopt_orphans()?;
    let (worker, alive) = tunnel::connect(stream).await?;
    let result = tokio::select! {
        result = run(worker) => result,
        () = alive => Ok(()),
    };
    // In a container the kernel does this when the relay exits.
    if !rustix::process::getpid().is_init() {
        processes::kill_all_but(&[]);
    }
    result
}

async fn run(worker: SendRequest<Body>) -> io::Result<()> {
    let unready = async |cause: String| tell(&worker, tunnel::UNREADY, &cause).await.map(drop);
    let site =
        match Site::new(serde_json::from_slice(&tell(&worker, tunnel::ENVIRONMENT, &()).await?)?) {
            Ok(site) => site,
            Err(error) => return unready(error.to_string()).await,
        };
    let listener = TcpListener::bind(("127.0.0.1", 0)).await?;
    let ready = Ready {
        port: listener.local_addr()?.port(),
        home: site.home.to_string_lossy().into_owned(),
    };
    let orders: Orders = serde_json::from_slice(&tell(&worker, tunnel::LAUNCH, &ready).await?)?;
    files::fetch(orders.contents().collect(), tunnel::FILES, &worker).await?;
    let Orders { launch, workspace, inspection, inside } = orders;
    if let Err(cause) = workspace::prepare(&workspace, &site).await {
        return unready(cause).await;
    }
    let before = InstructionFiles::at(&site);
    if let Err(error) = child::install(&launch, &site).and_then(|()| site.act_as_its_user()) {
        return unready(format!("the run's files could not be written: {error}")).await;
    }
    // In a repository they are part of its one commit, and the verifier would see them as deleted.
    let installed = (inspection.is_of_a_task && !workspace.is_a_commit)
        .then(|| Installed { before, after: InstructionFiles::at(&site) });
    if workspace.is_a_commit {
        workspace::commit(&site).await;
    }
    // A Harbor task may work in the root folder, which is not to be walked.
    let is_compared = inspection.changes && site.folder.parent().is_some();
    let given = is_compared.then(|| Snapshot::paths_of(&workspace.files));
    drop(workspace);
    let snapshot = given.map(|given| Snapshot::take(&site, given, &inspection.watched));
    // What the set-up started, such as a database, is there for the verifier too. So is all that a Harbor task's agent did.
    let spared = (inspection.is_of_a_task && !site.is_of_a_harbor_task()).then(processes::children);

    tokio::spawn(listen(listener, worker.clone()));
    if let Some(server) = inside {
        tokio::spawn(inside::serve(server, site.clone(), worker.clone()));
    }
    let mut next = Some(launch);
    while let Some(launch) = next {
        let exit = match Child::start(&launch, &site) {
            Ok(child) => child.wait(tell(&worker, tunnel::STOP, &())).await?,
            Err(error) => Exit { how: format!("could not be started: {error}"), ..Exit::default() },
        };
        next = serde_json::from_slice(&tell(&worker, tunnel::EXIT, &exit).await?)?;
        next.iter().try_for_each(|launch| child::install(launch, &site))?;
    }
    spared.iter().for_each(|spared| processes::kill_all_but(spared));
    if inspection.is_empty() {
        return Ok(());
    }
    let findings = inspect(&inspection, &site, snapshot, installed, &worker).await?;
    tell(&worker, tunnel::FINDINGS, &findings).await.map(drop)
}

/// The inner error is why the workspace could not be checked.
async fn inspect(
    inspection: &Inspection,
    site: &Site,
    snapshot: Option<Snapshot>,
    installed: Option<Installed>,
    worker: &SendRequest<Body>,
) -> io::Result<Result<Findings, String>> {
    let changed = snapshot.as_ref().map(Snapshot::changed);
    let changes = changed.as_deref().map(diff::changes);
    let mut findings = match workspace::inspect(inspection, site).await {
        Ok(findings) => Findings { changes, ..findings },
        failed => return Ok(failed),
    };
    site.act_as_root()?;
    installed.inspect(|installed| installed.undo(site));
    if !inspection.artifacts.is_empty() {
        files::send(&artifacts::gather(&inspection.artifacts), tunnel::ARTIFACTS, worker).await?;
    } else if inspection.is_of_a_task {
        findings.verification = verify::verify(site, &changed.unwrap_or_default(), worker).await?;
    }
    Ok(Ok(findings))
}

async fn listen(listener: TcpListener, worker: SendRequest<Body>) {
    loop {
        let Ok((connection, _)) = listener.accept().await else {
            // Out of file descriptors, which passes when a connection closes.
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            continue;
        };
        let worker = worker.clone();
        let service = hyper::service::service_fn(move |request| forward(worker.clone(), request));
        drop(connection.set_nodelay(true));
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(connection), service),
        );
    }
}

async fn forward(
    mut worker: SendRequest<Body>,
    request: Request<Incoming>,
) -> io::Result<Response<Incoming>> {
    let (mut head, body) = request.into_parts();
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    head.uri =
        format!("http://worker{}{path}", tunnel::HARNESS).parse().map_err(io::Error::other)?;
    head.version = hyper::Version::HTTP_2;
    head.headers.remove(hyper::header::HOST);
    worker
        .send_request(Request::from_parts(head, Body::Right(body)))
        .await
        .map_err(io::Error::other)
}
