//! The sandbox's first process. It starts the harness, and carries its connections to the worker.

use std::io;
use std::os::fd::AsFd;

use hyper::body::Incoming;
use hyper::client::conn::http2::SendRequest;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::net::unix::pipe;

use crate::child::{self, Child};
use crate::snapshot::Snapshot;
use crate::tunnel::{self, Body, Exit, Orders, Ready, tell};
use crate::{diff, files, inside, platform, processes, verify, workspace};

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
    let listener = TcpListener::bind(("127.0.0.1", 0)).await?;
    let ready = Ready {
        port: listener.local_addr()?.port(),
        home: std::env::var("HOME").map_err(io::Error::other)?,
    };
    let orders: Orders = serde_json::from_slice(&tell(&worker, tunnel::LAUNCH, &ready).await?)?;
    files::fetch(orders.contents().collect(), tunnel::FILES, &worker).await?;
    let Orders { launch, workspace, inspection, inside } = orders;
    let home = std::path::Path::new(&ready.home);
    if let Err(cause) = workspace::prepare(&workspace, home).await {
        return tell(&worker, tunnel::UNREADY, &cause).await.map(drop);
    }
    if let Err(error) = child::install(&launch, home) {
        return tell(
            &worker,
            tunnel::UNREADY,
            &format!("the run's files could not be written: {error}"),
        )
        .await
        .map(drop);
    }
    if workspace.is_a_commit {
        workspace::commit(home).await;
    }
    let given = inspection.changes.then(|| Snapshot::paths_of(&workspace.files));
    drop(workspace);
    let snapshot = given.map(|given| Snapshot::take(&workspace::folder(home), given));
    // What the set-up started, such as a database, is there for the verifier too.
    let spared = if inspection.is_of_a_task { processes::children() } else { Vec::new() };
    tokio::spawn(listen(listener, worker.clone()));
    if let Some(server) = inside {
        tokio::spawn(inside::serve(server, home.to_owned(), worker.clone()));
    }
    let mut next = Some(launch);
    while let Some(launch) = next {
        let exit = match Child::start(&launch, home) {
            Ok(child) => child.wait(tell(&worker, tunnel::STOP, &())).await?,
            Err(error) => Exit { how: format!("could not be started: {error}"), ..Exit::default() },
        };
        next = serde_json::from_slice(&tell(&worker, tunnel::EXIT, &exit).await?)?;
        next.iter().try_for_each(|launch| child::install(launch, home))?;
    }
    if inspection.is_of_a_task {
        processes::kill_all_but(&spared);
    }
    if !inspection.is_empty() {
        let changed = snapshot.as_ref().map(Snapshot::changed);
        let changes = changed.as_deref().map(diff::changes);
        let mut findings = workspace::inspect(&inspection, home).await;
        if let Ok(findings) = &mut findings {
            findings.changes = changes;
            if let Some((snapshot, changed)) =
                snapshot.as_ref().zip(changed).filter(|_| inspection.is_of_a_task)
            {
                findings.verification = verify::verify(snapshot, &changed, &worker).await?;
            }
        }
        tell(&worker, tunnel::FINDINGS, &findings).await?;
    }
    Ok(())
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
