//! A real server that runs in the agent's workspace. The worker is its client, and the relay carries the lines.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;

use hyper::client::conn::http2::SendRequest;
use pickrate_core::limits;
use pickrate_core::subject::Inside;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;

use crate::files;
use crate::site::Site;
use crate::tail::Tail;
use crate::tunnel::{self, Body, Said, tell};

/// Where the server's own files are put, below the home folder.
const FILES: &str = ".server";

/// Starts the server when the worker first has a line for it, and serves it until its output ends.
pub(crate) async fn serve(server: Inside, site: Site, worker: SendRequest<Body>) -> io::Result<()> {
    let first = tell(&worker, tunnel::TO_SERVER, &()).await?;
    let last_words =
        carry(&server, &site, &first, &worker).await.unwrap_or_else(|error| error.to_string());
    tell(&worker, tunnel::FROM_SERVER, &Said::Last(last_words)).await.map(drop)
}

/// Returns the end of the server's standard error.
async fn carry(
    server: &Inside,
    site: &Site,
    first: &[u8],
    worker: &SendRequest<Body>,
) -> io::Result<String> {
    let (mut input, output, mut errors) = start(server, site)?;
    let writing = async {
        input.write_all(first).await?;
        loop {
            input.write_all(&tell(worker, tunnel::TO_SERVER, &()).await?).await?;
        }
    };
    // The server may be gone, and then its output says more than the failed write.
    let writing = async {
        let _: io::Result<()> = writing.await;
        std::future::pending().await
    };
    let draining = async {
        while errors.read().await? > 0 {}
        std::future::pending().await
    };
    tokio::select! {
        ended = pass_on(output, worker) => ended,
        never = writing => never,
        failed = draining => failed,
    }?;
    Ok(errors.finish()?.0)
}

async fn pass_on(output: pipe::Receiver, worker: &SendRequest<Body>) -> io::Result<()> {
    let mut output = BufReader::new(output);
    loop {
        let mut line = Vec::new();
        match (&mut output)
            .take(limits::MCP_MESSAGE_BYTES as u64)
            .read_until(b'\n', &mut line)
            .await?
        {
            0 => return Ok(()),
            limits::MCP_MESSAGE_BYTES => {
                return Err(io::Error::other(format!(
                    "a line over the limit of {} MiB",
                    limits::MCP_MESSAGE_BYTES >> 20
                )));
            }
            _ => {
                tell(
                    worker,
                    tunnel::FROM_SERVER,
                    &Said::Line(String::from_utf8_lossy(&line).into_owned()),
                )
                .await?
            }
        };
    }
}

fn start(server: &Inside, site: &Site) -> io::Result<(pipe::Sender, pipe::Receiver, Tail)> {
    let own = site.home.join(FILES);
    server.files.entries().try_for_each(|(path, entry)| files::write(&own.join(path), entry))?;
    let is_its_own = |word: &str| {
        server
            .files
            .entries()
            .any(|(path, _)| Path::new(path).starts_with(word.trim_start_matches("./")))
            && !["", ".", "./"].contains(&word)
    };
    let mut words = server
        .command
        .iter()
        .map(|word| if is_its_own(word) { own.join(word) } else { word.into() });
    let program = words.next().unwrap_or_default();
    let (stdin, input) = io::pipe()?;
    let (output, stdout) = io::pipe()?;
    let (errors, stderr) = io::pipe()?;
    let mut command = site.command(&program.to_string_lossy());
    command.args(words).envs(&server.env).process_group(0);
    // The relay reaps all its children in one place, so nothing waits for this one.
    let started = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn();
    started.map_err(|error| {
        io::Error::other(format!("{} could not be started: {error}", program.display()))
    })?;
    Ok((
        pipe::Sender::from_owned_fd(input.into())?,
        pipe::Receiver::from_owned_fd(output.into())?,
        Tail::of(errors)?,
    ))
}
