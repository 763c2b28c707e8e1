//! Where a run happens. A sandbox starts an image, gives a stream to its relay, and destroys it;
//! an attempt does not know which kind it has.

mod disk;
mod docker;
mod engine;
mod image;
mod kubernetes;
mod process;
mod rights;
mod spares;

pub use engine::{Engine, EngineError};
pub use image::Image;
pub(crate) use image::{ENVIRONMENT, HOME, NO_REGISTRY, USER};
pub use kubernetes::{Cluster, ClusterError};
pub(crate) use rights::Rights;
pub use spares::Spares;

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pickrate_core::job::SandboxKind;
use pickrate_core::text::Excerpt;
use pickrate_core::transcript::{Fault, FaultKind};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::lock;

const STORE_LABEL: &str = "pickrate.store";
const JOB_LABEL: &str = "pickrate.job";
const ATTEMPT_LABEL: &str = "pickrate.attempt";

/// What a sandbox may write, beside its image. It leaves room to install and build a large project.
const DISK_BYTES: i64 = 8 << 30;

pub(crate) type Stream =
    tokio::io::Join<Pin<Box<dyn AsyncRead + Send>>, Pin<Box<dyn AsyncWrite + Send>>>;

#[derive(Clone)]
pub enum Sandbox {
    Docker(Engine),
    Kubernetes(Box<Cluster>),
    /// The relay as a child process in a scratch folder, with no isolation.
    Process,
}

/// What a sandbox is started with.
pub(crate) struct Request<'a> {
    pub image: &'a Image,
    pub labels: &'a Labels,
    pub rights: Rights,
    /// How long the sandbox may wait for room in the cluster, and for its image.
    pub patience: Duration,
    /// The longest that its run can need the sandbox.
    pub lifetime: Duration,
    /// Cancels the wait for the sandbox to start.
    pub abort: &'a CancellationToken,
}

/// The store, job and attempt that a container or a Pod belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels {
    pub store: String,
    pub job: String,
    pub attempt: String,
}

impl Labels {
    /// The store label of containers that belong to no job. Their attempt label is the Unix time of their labelling.
    pub const NO_STORE: &str = "none";

    pub fn of_no_job() -> Self {
        Self {
            store: Self::NO_STORE.into(),
            job: "none".into(),
            attempt: seconds_now().to_string(),
        }
    }

    fn pairs(&self) -> impl Iterator<Item = (String, String)> {
        [(STORE_LABEL, &self.store), (JOB_LABEL, &self.job), (ATTEMPT_LABEL, &self.attempt)]
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.clone()))
    }
}

/// This executable's architecture, as engines and clusters spell it: `amd64` or `arm64`.
fn architecture() -> String {
    std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64")
}

fn seconds_now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}

/// A container or a Pod that carries a store's label.
#[derive(Clone, Debug)]
pub struct Owned {
    pub id: String,
    pub attempt: String,
}

impl Owned {
    /// Whether it belongs to no job and is over an hour old, which is longer than any such container works. These
    /// containers have no lease to say when they are dead.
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
            SandboxKind::Kubernetes => Ok(Self::Kubernetes(Cluster::connect().await?.into())),
            SandboxKind::Process => Ok(Self::Process),
        }
    }

    pub fn kind(&self) -> SandboxKind {
        match self {
            Self::Docker(_) => SandboxKind::Docker,
            Self::Kubernetes(_) => SandboxKind::Kubernetes,
            Self::Process => SandboxKind::Process,
        }
    }

    /// The Docker engine that builds and keeps the images. `None` for the other kinds of sandbox.
    pub fn engine(&self) -> Option<&Engine> {
        match self {
            Self::Docker(engine) => Some(engine),
            Self::Kubernetes(_) | Self::Process => None,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Docker(engine) => engine.describe(),
            Self::Kubernetes(cluster) => cluster.describe(),
            Self::Process => "not needed by the process sandbox".to_owned(),
        }
    }

    /// The containers or Pods of `store`, in any state.
    pub async fn containers_of(&self, store: &str) -> Result<Vec<Owned>, EngineError> {
        match self {
            Self::Docker(engine) => engine.containers_of(store).await,
            Self::Kubernetes(cluster) => Ok(cluster.pods_of(store).await?),
            Self::Process => Ok(Vec::new()),
        }
    }

    /// Returns once the container or Pod is gone, even if something else is removing it.
    pub async fn remove_container(&self, id: &str) -> Result<(), EngineError> {
        match self {
            Self::Docker(engine) => engine.remove_container(id).await,
            Self::Kubernetes(cluster) => Ok(cluster.remove_pod(id).await?),
            Self::Process => Ok(()),
        }
    }

    /// Waits for the container starts and removals that [`Spares`] left running in the background.
    pub async fn settle(&self) {
        if let Some(engine) = self.engine() {
            engine.background.close();
            engine.background.wait().await;
        }
    }

    async fn ping(&self) -> Result<(), EngineError> {
        match self {
            Self::Docker(engine) => engine.ping().await,
            Self::Kubernetes(cluster) => Ok(cluster.ping().await?),
            Self::Process => Ok(()),
        }
    }

    /// Waits for an engine that is restarting, so that runs do not spend their attempts on it.
    pub async fn wait_until_up(&self, patience: Duration) -> Result<(), EngineError> {
        let deadline = tokio::time::Instant::now() + patience;
        while let Err(error) = self.ping().await {
            if tokio::time::Instant::now() >= deadline {
                return Err(error);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Ok(())
    }

    pub(crate) async fn start(&self, request: &Request<'_>) -> Result<(Stream, Instance), Fault> {
        let complaints = RelayErrors::default();
        let (stream, handle) = match self {
            Self::Docker(engine) => {
                return docker::start(engine.clone(), docker::Container::of(request)).await;
            }
            Self::Kubernetes(cluster) => {
                let (stream, pod) = kubernetes::start(cluster, request, complaints.clone()).await?;
                (stream, Handle::Pod(pod.into()))
            }
            Self::Process => {
                let (stream, child) = process::start(request.image, complaints.clone())?;
                (stream, Handle::Process(child.into()))
            }
        };
        Ok((stream, Instance { handle, complaints }))
    }
}

/// One started sandbox.
pub(crate) struct Instance {
    handle: Handle,
    complaints: RelayErrors,
}

enum Handle {
    Container(Engine, String),
    Pod(Box<kubernetes::Running>),
    Process(Box<process::Child>),
}

/// Why a sandbox's stream closed before its run had ended.
pub(crate) enum Loss {
    Fault(Fault),
    /// The relay was killed along with the harness, as Kubernetes does it under cgroup v2.
    OutOfMemory,
    /// The Pod was evicted for passing its own limit on disk.
    OutOfDisk,
}

impl Instance {
    pub(crate) async fn explain_loss(&self, symptom: String) -> Loss {
        let known = match &self.handle {
            Handle::Container(engine, _) => {
                engine.ping().await.err().map(|error| Loss::Fault(FaultKind::Engine.because(error)))
            }
            Handle::Pod(pod) => pod.loss(&self.complaints).await,
            Handle::Process(_) => None,
        };
        known.unwrap_or_else(|| {
            Loss::Fault(match lock(&self.complaints.0).to_string().trim() {
                "" => FaultKind::Tunnel.because(symptom),
                complaint => FaultKind::Tunnel.because(format!("{symptom}: {complaint}")),
            })
        })
    }

    /// Returns only if the sandbox passes its limit on disk. The kubelet watches a Pod, which then shows as a [`Loss`].
    pub(crate) async fn runs_out_of_disk(&self) {
        match &self.handle {
            Handle::Container(engine, id) => {
                disk::until_full(disk::SHORTEST_WAIT, || engine.bytes_written(id)).await
            }
            Handle::Pod(_) | Handle::Process(_) => std::future::pending().await,
        }
    }

    pub(crate) async fn destroy(self) {
        match self.handle {
            // A container that cannot be removed now is left for the next sweep of orphans.
            Handle::Container(engine, id) => drop(engine.await_removal(&id).await),
            Handle::Pod(pod) => pod.destroy().await,
            Handle::Process(child) => child.destroy().await,
        }
    }
}

/// What the relay itself wrote to standard error.
#[derive(Clone)]
struct RelayErrors(Arc<Mutex<Excerpt>>);

impl Default for RelayErrors {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Excerpt::new(1_500, 500))))
    }
}

impl RelayErrors {
    fn listen_to(self, mut errors: impl AsyncRead + Unpin + Send + 'static) {
        tokio::spawn(async move {
            let mut buffer = [0; 1024];
            while let Ok(read @ 1..) = errors.read(&mut buffer).await {
                self.add(&buffer[..read]);
            }
        });
    }

    fn add(&self, bytes: &[u8]) {
        lock(&self.0).add(bytes);
    }
}
