//! The tunnel in a Pod. An exec's streams belong to a second process, which passes them to the relay,
//! so that the relay is still the first process and the Pod ends with it.

use std::io;
use std::time::Duration;

use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{Instant, sleep, timeout};

use super::relay;

/// In the abstract namespace, which is the Pod's own and needs no folder.
const SOCKET: &str = "\0pickrate-tunnel";
/// A Pod counts as running a moment before its relay listens.
const LISTENS_WITHIN: Duration = Duration::from_secs(60);

/// The relay, for the first caller within `seconds`. The socket is closed before any harness starts.
pub async fn listen(seconds: u64) -> io::Result<()> {
    let listener = UnixListener::bind(SOCKET)?;
    let accepted = timeout(Duration::from_secs(seconds), listener.accept()).await;
    drop(listener);
    let (stream, _) = accepted.map_err(|_| io::Error::other("no worker came for this Pod"))??;
    relay::relay_over(stream).await
}

/// Joins stdin and stdout to the relay, until either side closes.
pub async fn dial() -> io::Result<()> {
    // As for the relay: the agent must not open these streams through /proc.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let deadline = Instant::now() + LISTENS_WITHIN;
    let (mut from_relay, mut to_relay) = loop {
        match UnixStream::connect(SOCKET).await {
            Ok(stream) => break stream.into_split(),
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(20)).await,
            Err(error) => return Err(io::Error::other(format!("no relay listens: {error}"))),
        }
    };
    let (mut input, mut output) = relay::standard_streams()?;
    tokio::select! {
        copied = tokio::io::copy(&mut input, &mut to_relay) => copied.map(drop),
        copied = tokio::io::copy(&mut from_relay, &mut output) => copied.map(drop),
    }
}
