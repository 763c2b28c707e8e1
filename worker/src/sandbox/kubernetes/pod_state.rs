//! What a Pod's status means for its run.

use k8s_openapi::api::core::v1::{ContainerState, Pod, PodStatus};
use pickrate_core::text;
use pickrate_core::transcript::{Fault, FaultKind};

const UNPULLABLE: [&str; 4] =
    ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"];
const UNSTARTABLE: [&str; 2] = ["CreateContainerConfigError", "CreateContainerError"];
/// What the kubelet says when it evicts a Pod for its own limit on disk. It has other words for a node that is full.
const OVER_ITS_DISK: [&str; 2] =
    ["exceeded its local ephemeral storage limit", "ephemeral local storage usage exceeds"];

#[derive(Debug, PartialEq)]
pub(super) enum PodState {
    /// The Pod has not started. The text says what it waits for.
    Waiting(String),
    Running,
    /// The relay has ended, and the cluster had no hand in that.
    Exited {
        how: String,
        out_of_memory: bool,
    },
    /// The kubelet evicted the Pod for what its run wrote.
    OutOfDisk,
    Failed(Fault),
}

impl PodState {
    /// Reads the state from the Pod's status. `pod` is `None` if the Pod no longer exists.
    pub(super) fn of(name: &str, pod: Option<&Pod>) -> Self {
        let failed = |kind: FaultKind, what: &str| {
            Self::Failed(kind.because(format!("the Pod {name} {what}")))
        };
        let deleted = || failed(FaultKind::Evicted, "was evicted or deleted before its run ended");
        let Some(pod) = pod else { return deleted() };
        let status = pod.status.clone().unwrap_or_default();
        let why = said(&status.reason, &status.message);
        let disruption = condition(&status, "DisruptionTarget", "True");
        match (status.reason.as_deref(), disruption) {
            (Some("DeadlineExceeded"), _) => {
                return failed(FaultKind::Engine, "was stopped at its deadline");
            }
            (Some("Evicted"), _) if OVER_ITS_DISK.iter().any(|words| why.contains(words)) => {
                return Self::OutOfDisk;
            }
            (Some("Evicted"), _) => {
                return failed(FaultKind::Evicted, &format!("was evicted: {why}"));
            }
            (_, Some(why)) => return failed(FaultKind::Evicted, &format!("was evicted: {why}")),
            _ if pod.metadata.deletion_timestamp.is_some() => return deleted(),
            // This happens when the node rejects the Pod, or shuts down.
            (Some(_), _) if status.phase.as_deref() == Some("Failed") => {
                return failed(FaultKind::Evicted, &format!("was evicted: {why}"));
            }
            _ => {}
        }
        let mut containers = status.container_statuses.iter().flatten();
        let container = containers.find(|container| container.name == super::pod::CONTAINER);
        let image = container.map_or("", |container| &container.image);
        match container.and_then(|container| container.state.clone()).unwrap_or_default() {
            ContainerState { terminated: Some(end), .. } => Self::Exited {
                how: format!(
                    "exited with status {} ({})",
                    end.exit_code,
                    said(&end.reason, &end.message)
                ),
                out_of_memory: end.reason.as_deref() == Some("OOMKilled"),
            },
            ContainerState { running: Some(_), .. } => Self::Running,
            ContainerState { waiting: Some(waiting), .. } => {
                let why = said(&waiting.reason, &waiting.message);
                match waiting.reason.as_deref().unwrap_or_default() {
                    reason if UNPULLABLE.contains(&reason) => failed(
                        FaultKind::Unpullable,
                        &format!(
                            "could not pull its image {image} ({why}); `pickrate images push` or `pickrate images save` provides it"
                        ),
                    ),
                    reason if UNSTARTABLE.contains(&reason) => {
                        failed(FaultKind::Engine, &format!("could not be started: {why}"))
                    }
                    _ => Self::Waiting(why),
                }
            }
            _ => Self::Waiting(
                condition(&status, "PodScheduled", "False")
                    .unwrap_or_else(|| "no node has started it".to_owned()),
            ),
        }
    }
}

/// The reason and message of the condition `kind`, if its status is `value`.
fn condition(status: &PodStatus, kind: &str, value: &str) -> Option<String> {
    let mut conditions = status.conditions.iter().flatten();
    let found = conditions.find(|one| one.type_ == kind && one.status == value)?;
    Some(said(&found.reason, &found.message))
}

fn said(reason: &Option<String>, message: &Option<String>) -> String {
    let parts: Vec<&str> = reason.iter().chain(message).map(|part| part.trim()).collect();
    text::brief(&parts.join(": "), 600)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The cluster tests cover the states that a one-node cluster can be put in.
    #[track_caller]
    fn check(status: Value, kind: FaultKind, detail: &str) {
        let pod = serde_json::from_value(json!({"metadata": {}, "status": status})).unwrap();
        assert_eq!(PodState::of("p", Some(&pod)), PodState::Failed(kind.because(detail)));
    }

    fn killed(reason: &str) -> Value {
        json!([{
            "name": "run", "image": "i", "imageID": "", "ready": false, "restartCount": 0,
            "state": {"terminated": {"exitCode": 137, "reason": reason}},
        }])
    }

    #[test]
    fn what_the_cluster_did_to_a_pod_outranks_how_its_container_ended() {
        check(
            json!({"phase": "Failed", "reason": "Evicted", "message": "The node was low on memory.", "containerStatuses": killed("OOMKilled")}),
            FaultKind::Evicted,
            "the Pod p was evicted: Evicted: The node was low on memory.",
        );
        check(
            json!({"phase": "Failed", "reason": "DeadlineExceeded", "containerStatuses": killed("Error")}),
            FaultKind::Engine,
            "the Pod p was stopped at its deadline",
        );
        check(
            json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}], "containerStatuses": killed("Error")}),
            FaultKind::Evicted,
            "the Pod p was evicted: PreemptionByScheduler",
        );
        check(
            json!({"phase": "Failed", "reason": "OutOfcpu"}),
            FaultKind::Evicted,
            "the Pod p was evicted: OutOfcpu",
        );
    }

    #[test]
    fn an_eviction_for_its_own_disk_is_the_runs_doing_and_one_for_the_nodes_is_not() {
        let evicted =
            |message: &str| json!({"phase": "Failed", "reason": "Evicted", "message": message});
        for message in [
            "Container run exceeded its local ephemeral storage limit \"8Gi\". ",
            "Pod ephemeral local storage usage exceeds the total limit of containers 8Gi. ",
        ] {
            let pod = serde_json::from_value(json!({"metadata": {}, "status": evicted(message)}));
            assert_eq!(PodState::of("p", Some(&pod.unwrap())), PodState::OutOfDisk);
        }
        check(
            evicted("The node was low on resource: ephemeral-storage."),
            FaultKind::Evicted,
            "the Pod p was evicted: Evicted: The node was low on resource: ephemeral-storage.",
        );
    }

    #[test]
    fn a_container_killed_for_memory_is_no_fault_of_the_cluster() {
        let status = json!({"phase": "Failed", "containerStatuses": killed("OOMKilled")});
        let pod = serde_json::from_value(json!({"metadata": {}, "status": status})).unwrap();
        let how = "exited with status 137 (OOMKilled)".to_owned();
        assert_eq!(PodState::of("p", Some(&pod)), PodState::Exited { how, out_of_memory: true });
    }
}
