//! One Pod a run, with the tunnel over exec. An attached stream would be copied to the node's log.

mod cluster;
mod pod;
mod pod_state;

pub use cluster::{Cluster, ClusterError};

use std::time::Duration;

use kube::api::{AttachParams, AttachedProcess, PostParams};
use pickrate_core::transcript::{Fault, FaultKind};
use tokio::time::{Instant, sleep, timeout};

use super::{Loss, RelayErrors, Request, Stream};
use cluster::explain;
use pod_state::PodState;

/// How long the kubelet is given to report on a Pod whose stream has closed.
const LAST_STATUS: Duration = Duration::from_secs(15);
const PIPE_BYTES: usize = 64 * 1024;

pub(super) struct Running {
    cluster: Cluster,
    name: String,
    /// The exec that carries the tunnel. Dropping it closes the stream.
    exec: AttachedProcess,
}

pub(super) async fn start(
    cluster: &Cluster,
    request: &Request<'_>,
    complaints: RelayErrors,
) -> Result<(Stream, Running), Fault> {
    // The name is chosen here, so that the Pod can be removed even if the answer to its creation never comes.
    let name = format!("pickrate-{}-{:08x}", request.labels.job, rand::random::<u32>());
    let starting = Starting { cluster, request, name: &name, since: Instant::now() };
    let started = async {
        starting.create().await?;
        starting.wait().await?;
        starting.dial(complaints).await
    };
    let stopped = || Err(FaultKind::Worker.because("it was stopped before its Pod had started"));
    match request.abort.run_until_cancelled(started).await.unwrap_or_else(stopped) {
        Ok((stream, exec)) => Ok((stream, Running { cluster: cluster.clone(), name, exec })),
        Err(fault) => {
            drop(cluster.remove_pod(&name).await);
            Err(fault)
        }
    }
}

struct Starting<'a> {
    cluster: &'a Cluster,
    request: &'a Request<'a>,
    name: &'a str,
    since: Instant,
}

impl Starting<'_> {
    /// Creates the Pod. If the namespace's quota is full it waits for room, as it does for a full cluster.
    async fn create(&self) -> Result<(), Fault> {
        let Self { cluster, request, name, .. } = *self;
        let pod = pod::describe(name, request, &cluster.settings, cluster.owner.as_ref());
        loop {
            match cluster.ask("create", cluster.pods.create(&PostParams::default(), &pod)).await {
                Ok(_) => return Ok(()),
                Err(ClusterError::Quota(cause)) => self.pause(self.pending(&cause)).await?,
                Err(error) => return Err(FaultKind::Engine.because(error)),
            }
        }
    }

    async fn wait(&self) -> Result<(), Fault> {
        loop {
            let so_far = match self.cluster.pod_state(self.name).await {
                Ok(PodState::Running) => return Ok(()),
                Ok(PodState::Waiting(cause)) => self.pending(&cause),
                Ok(PodState::Failed(fault)) => return Err(fault),
                Ok(PodState::OutOfDisk) => {
                    let cause =
                        format!("the Pod {} ran out of disk before its run began", self.name);
                    return Err(FaultKind::Evicted.because(cause));
                }
                Ok(PodState::Exited { how, .. }) => {
                    let cause = format!("the Pod {} {how} before its run began", self.name);
                    return Err(FaultKind::Engine.because(cause));
                }
                Err(error @ ClusterError::Unreachable { .. }) => FaultKind::Engine.because(error),
                Err(error) => return Err(FaultKind::Engine.because(error)),
            };
            self.pause(so_far).await?;
        }
    }

    fn pending(&self, cause: &str) -> Fault {
        FaultKind::Pending.because(format!(
            "the Pod {} was still pending after {}: {cause}",
            self.name,
            humantime::format_duration(self.request.patience)
        ))
    }

    /// Waits for the next look, or gives `fault` if the time is up. Most Pods start within a second or two.
    async fn pause(&self, fault: Fault) -> Result<(), Fault> {
        let waited = self.since.elapsed();
        if waited >= self.request.patience {
            return Err(fault);
        }
        sleep((waited / 8).clamp(Duration::from_millis(100), Duration::from_secs(2))).await;
        Ok(())
    }

    async fn dial(&self, complaints: RelayErrors) -> Result<(Stream, AttachedProcess), Fault> {
        let Self { cluster, request, name, .. } = *self;
        let streams = AttachParams::default()
            .container(pod::CONTAINER)
            .stdin(true)
            .max_stdin_buf_size(PIPE_BYTES)
            .max_stdout_buf_size(PIPE_BYTES);
        let exec = cluster.pods.exec(name, request.image.internal(&["dial"]), &streams);
        let cause = match timeout(request.patience, exec).await {
            Ok(Ok(mut exec)) => match (exec.stdin(), exec.stdout(), exec.stderr()) {
                (Some(input), Some(output), Some(errors)) => {
                    complaints.listen_to(errors);
                    return Ok((tokio::io::join(Box::pin(output), Box::pin(input)), exec));
                }
                _ => "it has no streams".to_owned(),
            },
            Ok(Err(error)) => explain(&error),
            Err(_) => "it timed out".to_owned(),
        };
        if let Ok(PodState::Failed(fault)) = cluster.pod_state(name).await {
            return Err(fault);
        }
        Err(FaultKind::Engine.because(format!(
            "exec in the Pod {name} failed ({cause}); it needs `get` and `create` on `pods/exec`"
        )))
    }
}

impl Running {
    /// Asks the cluster why the Pod's stream closed. If the relay simply exited, that is added to `complaints` instead.
    pub(super) async fn loss(&self, complaints: &RelayErrors) -> Option<Loss> {
        // A relay that is still there exits now, so the Pod will come to rest.
        self.exec.abort();
        let deadline = Instant::now() + LAST_STATUS;
        loop {
            match self.cluster.pod_state(&self.name).await {
                Err(error) => return Some(Loss::Fault(FaultKind::Engine.because(error))),
                Ok(PodState::Failed(fault)) => return Some(Loss::Fault(fault)),
                Ok(PodState::OutOfDisk) => return Some(Loss::OutOfDisk),
                Ok(PodState::Exited { out_of_memory: true, .. }) => return Some(Loss::OutOfMemory),
                Ok(PodState::Exited { how, .. }) => {
                    complaints.add(format!(" the Pod {how}").as_bytes());
                    return None;
                }
                Ok(_) if Instant::now() >= deadline => return None,
                Ok(_) => sleep(Duration::from_millis(250)).await,
            }
        }
    }

    pub(super) async fn destroy(self) {
        drop(self.exec);
        // A Pod that cannot be removed now is left for the next sweep of orphans.
        drop(self.cluster.remove_pod(&self.name).await);
    }
}
