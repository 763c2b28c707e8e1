//! Where a run happens. A sandbox starts an image, gives a stream to its relay, and destroys it;
//! nothing above this module knows which kind it has.

mod docker;
mod engine;
mod process;

pub use engine::{Engine, EngineError, Owned};

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pickrate_core::job::SandboxKind;
use pickrate_core::transcript::{Fault, FaultKind};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::images::Image;
use crate::lock;

pub(crate) type Stream =
    tokio::io::Join<Pin<Box<dyn AsyncRead + Send>>, Pin<Box<dyn AsyncWrite + Send>>>;

#[derive(Clone)]
pub enum Sandbox {
    Docker(Engine),
    /// The relay as a child process in a scratch folder, with no isolation.
    Process,
}

/// Whose a container is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels {
    pub store: String,
    pub job: String,
    pub attempt: String,
}

impl Labels {
    /// The store of containers that belong to no job. Their attempt is the second in which they were labelled.
    pub const NO_STORE: &str = "none";

    pub fn of_no_job() -> Self {
        Self {
            store: Self::NO_STORE.into(),
            job: "none".into(),
            attempt: seconds_now().to_string(),
        }
    }
}

fn seconds_now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}

impl Owned {
    /// Whether it is of no job, and older than any such container's work. No lease says when those are dead.
    pub fn is_abandoned(&self) -> bool {
        self.attempt
            .parse::<u64>()
            .is_ok_and(|labelled| seconds_now().saturating_sub(labelled) > 3600)
    }
}

impl Sandbox {
    pub async fn open(kind: SandboxKind) -> Result<Self, EngineError> {
        match kind {
            SandboxKind::Docker => Engine::connect().await.map(Self::Docker),
            SandboxKind::Process => Ok(Self::Process),
        }
    }

    pub fn kind(&self) -> SandboxKind {
        match self {
            Self::Docker(_) => SandboxKind::Docker,
            Self::Process => SandboxKind::Process,
        }
    }

    pub fn engine(&self) -> Option<&Engine> {
        match self {
            Self::Docker(engine) => Some(engine),
            Self::Process => None,
        }
    }

    /// Waits for an engine that is restarting, so that runs do not spend their attempts on it.
    pub async fn wait_until_up(&self, patience: Duration) -> Result<(), EngineError> {
        let deadline = tokio::time::Instant::now() + patience;
        while let Some(engine) = self.engine()
            && let Err(error) = engine.ping().await
        {
            if tokio::time::Instant::now() >= deadline {
                return Err(error);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Ok(())
    }

    pub(crate) async fn start(
        &self,
        image: &Image,
        labels: &Labels,
        network: bool,
    ) -> Result<(Stream, Instance), Fault> {
        let complaints = Complaints::default();
        let (stream, handle) = match self {
            Self::Docker(engine) => {
                let (stream, id) = docker::start(
                    engine,
                    docker::config(image, labels, network),
                    complaints.clone(),
                )
                .await?;
                (stream, Handle::Container(engine.clone(), id))
            }
            Self::Process => {
                let (stream, child) = process::start(image, complaints.clone())?;
                (stream, Handle::Process(child.into()))
            }
        };
        Ok((stream, Instance { handle, complaints }))
    }
}

/// One started sandbox.
pub(crate) struct Instance {
    handle: Handle,
    complaints: Complaints,
}

enum Handle {
    Container(Engine, String),
    Process(Box<process::Child>),
}

impl Instance {
    /// Why its stream closed before the run had ended.
    pub(crate) async fn explain_loss(&self, symptom: String) -> Fault {
        if let Handle::Container(engine, _) = &self.handle
            && let Err(error) = engine.ping().await
        {
            return FaultKind::Engine.because(error);
        }
        match String::from_utf8_lossy(&lock(&self.complaints.0)).trim() {
            "" => FaultKind::Tunnel.because(symptom),
            complaint => FaultKind::Tunnel.because(format!("{symptom}: {complaint}")),
        }
    }

    pub(crate) async fn destroy(self) {
        match self.handle {
            // One that cannot be removed now is an orphan, and goes in the next sweep.
            Handle::Container(engine, id) => drop(engine.remove_container(&id).await),
            Handle::Process(child) => child.destroy().await,
        }
    }
}

/// The start of what the relay itself wrote to standard error.
#[derive(Clone, Default)]
struct Complaints(Arc<Mutex<Vec<u8>>>);

impl Complaints {
    const BYTES: usize = 2_000;

    fn add(&self, bytes: &[u8]) {
        let mut kept = lock(&self.0);
        let room = Self::BYTES - kept.len();
        kept.extend(bytes.iter().take(room));
    }
}
