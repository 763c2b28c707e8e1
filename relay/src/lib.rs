//! All that runs inside a sandbox: the relay, and the small programs that a harness starts beside it.
//!
//! Every run starts this code at least twice, so it has no TLS, database or command-line parser. It is
//! the whole of the `pickrate-relay` executable, and `pickrate` holds it too.

pub mod shell;
pub mod tunnel;

mod apply;
mod artifacts;
mod bridge;
mod builtin;
mod child;
mod diff;
mod files;
mod inside;
mod installed;
mod loopback;
mod platform;
mod processes;
mod program;
mod site;
mod snapshot;
mod socket;
mod supervisor;
mod tail;
mod verify;
mod warm_up;
mod workspace;

use std::io;
use std::path::Path;
use std::process::ExitCode;

use tokio::runtime::Builder;

/// Names the sources that this was built from. A worker uses a relay only if its file holds the same text.
pub const STAMP: &str =
    concat!("pickrate-relay ", env!("CARGO_PKG_VERSION"), " ", env!("SOURCE_DIGEST"));

/// The entry of `pickrate-relay`.
pub fn main() -> ExitCode {
    let ended = match internal_words() {
        Some(words) => execute(&words),
        None => Err(io::Error::other(format!("this is {STAMP}, which only `pickrate` starts"))),
    };
    ended.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::from(3)
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The arguments after `internal`, if this process was started with that word.
pub fn internal_words() -> Option<Vec<String>> {
    let mut args = std::env::args_os().skip(1);
    args.next().filter(|first| first == "internal")?;
    Some(args.map(|word| word.to_string_lossy().into_owned()).collect())
}

/// Runs the program that `words` name.
pub fn execute(words: &[String]) -> io::Result<()> {
    // One thread: an agent that uses up the container's processes must not keep the relay from saying so.
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(start(&Vec::from_iter(words.iter().map(String::as_str))));
    // A read of stdin must not hold up the exit.
    runtime.shutdown_background();
    ended
}

async fn start(words: &[&str]) -> io::Result<()> {
    match words {
        ["relay"] => supervisor::relay().await,
        ["listen", seconds] => socket::listen(seconds.parse().map_err(io::Error::other)?).await,
        ["dial"] => socket::dial().await,
        ["builtin", config, flags @ ..] => builtin::builtin(Path::new(config), flags).await,
        ["apply", patch] => apply::apply(&std::fs::read(patch)?),
        ["program", url, arguments @ ..] => program::program(url, arguments).await,
        ["bridge", url] => bridge::bridge(url).await,
        ["warm-up"] => warm_up::warm_up().await,
        _ => Err(io::Error::other(format!("there is no internal command `{}`", words.join(" ")))),
    }
}
