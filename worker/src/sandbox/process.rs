//! The relay as a child process, with an empty environment and a scratch folder for its home.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use pickrate_core::transcript::{Fault, FaultKind};
use tempfile::TempDir;
use tokio::process::Command;

use super::{RelayErrors, Stream};
use crate::sandbox::Image;

pub(super) struct Child {
    relay: tokio::process::Child,
    _scratch: TempDir,
}

pub(super) fn start(image: &Image, complaints: RelayErrors) -> Result<(Stream, Child), Fault> {
    spawn(image, complaints).map_err(|error| {
        FaultKind::Engine.because(format!("the relay could not be started: {error}"))
    })
}

fn spawn(image: &Image, complaints: RelayErrors) -> io::Result<(Stream, Child)> {
    let scratch = tempfile::Builder::new().prefix("pickrate-").tempdir()?;
    let home = scratch.path().join("home");
    let temporary = scratch.path().join("tmp");
    [&home, &temporary].into_iter().try_for_each(std::fs::create_dir)?;
    let command = image.internal(&["relay"]);
    let mut relay = Command::new(&command[0])
        .args(&command[1..])
        .env_clear()
        .envs(crate::sandbox::ENVIRONMENT)
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .envs([("HOME", &home), ("TMPDIR", &temporary)])
        .current_dir(&home)
        // Ctrl-C at the terminal is for the coordinator alone, which lets running runs finish.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (Some(input), Some(output), Some(errors)) =
        (relay.stdin.take(), relay.stdout.take(), relay.stderr.take())
    else {
        return Err(io::Error::other("it has no pipes"));
    };
    complaints.listen_to(errors);
    Ok((tokio::io::join(Box::pin(output), Box::pin(input)), Child { relay, _scratch: scratch }))
}

impl Child {
    /// Waits for the relay, which kills what the harness started and exits once its stream is
    /// closed. A relay that lingers is killed.
    pub(super) async fn destroy(mut self) {
        if tokio::time::timeout(Duration::from_secs(10), self.relay.wait()).await.is_err() {
            drop(self.relay.kill().await);
        }
    }
}
