//! What can end a command, and the exit code that says so.

use pickrate_core::input::Problem;
use pickrate_worker::images::ImageError;
use pickrate_worker::live::LiveError;
use pickrate_worker::provider::AccessError;
use pickrate_worker::sandbox::{ClusterError, EngineError};
use pickrate_worker::{PreflightError, ProbeError, TimingError};

use crate::store::StoreError;

/// The process's exit code. Scripts depend on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// A gate, a threshold, a lint or a drift check failed. A failure of the infrastructure never gives this code.
    CheckFailed = 1,
    BadInput = 2,
    Incomplete = 3,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Input(#[from] Problem),
    #[error(transparent)]
    Timing(#[from] TimingError),
    #[error(transparent)]
    Live(#[from] LiveError),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(transparent)]
    Preflight(#[from] PreflightError),
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error(transparent)]
    Render(#[from] pickrate_reports::RenderError),
    #[error("{0}")]
    Machine(String),
    /// A real server has left its saved catalog behind.
    #[error("{0}")]
    Outdated(String),
    #[error("interrupted before any run")]
    Interrupted,
}

impl Error {
    pub(crate) fn exit(&self) -> Exit {
        match self {
            Self::Usage(_)
            | Self::Input(_)
            | Self::Timing(_)
            | Self::Live(_)
            | Self::Access(_)
            | Self::Engine(EngineError::Cluster(ClusterError::Setting(_)))
            | Self::Image(ImageError::Setting(_))
            | Self::Preflight(PreflightError::Mode { .. }) => Exit::BadInput,
            Self::Store(error) if error.is_the_users() => Exit::BadInput,
            Self::Interrupted
            | Self::Preflight(PreflightError::Halted(_))
            | Self::Probe(ProbeError::Halted(_)) => Exit::Interrupted,
            Self::Store(_)
            | Self::Engine(_)
            | Self::Image(_)
            | Self::Preflight(_)
            | Self::Probe(_)
            | Self::Render(_)
            | Self::Outdated(_)
            | Self::Machine(_) => Exit::Incomplete,
        }
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
