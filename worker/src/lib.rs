//! One attempt at a run, from an empty sandbox to a transcript.
//!
//! [`Attempt`] starts a [`Sandbox`], whose relay carries the harness's requests back through the
//! tunnel to the gateway and the stubs. [`pickrate_relay`] is what runs on the far side. Nothing here knows of
//! the store: spend leaves through a [`Ledger`], and results as return values.

pub mod conformance;
pub mod harnesses;
pub mod images;
pub mod live;
pub mod provider;
pub mod sandbox;

mod apart;
mod attempt;
mod bounded;
mod control;
mod delays;
mod gateway;
mod inside;
mod preflight;
mod probes;
mod timing;
mod trial;
mod try_out;
mod tunnel;
mod user;

pub use attempt::Attempt;
pub use delays::Delays;
pub use gateway::Twins;
pub use preflight::{Preflight, PreflightError, SetupReport};
pub use probes::{ProbeError, Searched};
pub use provider::{Charge, Halt, Ledger};
pub use sandbox::Sandbox;
pub use timing::{Timing, TimingError};
pub use trial::trial_suite;
pub use try_out::{Flaw, Sound};
pub use user::User;

/// An error and its causes on one line. Libraries keep the telling part in the innermost.
fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |error| error.source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// Reads an environment variable and trims it. `None` if it is unset or blank.
fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Locks `mutex` and ignores poisoning. No code panics while it holds one of this crate's locks,
/// and none leaves the data half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
