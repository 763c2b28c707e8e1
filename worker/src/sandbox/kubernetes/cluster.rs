//! The cluster: finding it, asking it, and keeping it tidy.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{DeleteParams, ListParams};
use kube::{Api, Client, Config, Resource};

use super::pod::Settings;
use super::pod_state::PodState;
use crate::sandbox::{ATTEMPT_LABEL, Owned, STORE_LABEL};
use crate::{causes, setting};

const ANSWER_WITHIN: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("no Kubernetes cluster is configured ({0}); set KUBECONFIG, or run in a Pod")]
    NotConfigured(String),
    #[error("no Kubernetes cluster answers at {address} ({cause})")]
    Unreachable { address: String, cause: String },
    #[error("the cluster at {0} does not accept these credentials; log in again")]
    Unauthorized(String),
    #[error("the cluster refused to {verb} Pods in the namespace `{namespace}`: {cause}")]
    Refused { verb: &'static str, namespace: String, cause: String },
    #[error("the namespace's quota is full: {0}")]
    Quota(String),
    #[error("{0}")]
    Setting(String),
}

#[derive(Clone)]
pub struct Cluster {
    pub(super) pods: Api<Pod>,
    pub(super) settings: Arc<Settings>,
    /// The Pod that this process runs in. It owns the runs' Pods, so the cluster deletes them along with it.
    pub(super) owner: Option<OwnerReference>,
    address: String,
    namespace: String,
}

impl Cluster {
    /// Finds the cluster as `kubectl` does: by `KUBECONFIG`, the home folder, or the Pod's own service account.
    pub(in crate::sandbox) async fn connect() -> Result<Self, ClusterError> {
        let settings = Settings::from_env().map_err(ClusterError::Setting)?;
        let config = Config::infer().await.map_err(|error| {
            // Show the cause alone: kube's own message starts with the Pod's service account, which
            // few users mean to use.
            ClusterError::NotConfigured(causes(std::error::Error::source(&error).unwrap_or(&error)))
        })?;
        let address = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let namespace =
            setting("PICKRATE_NAMESPACE").unwrap_or_else(|| config.default_namespace.clone());
        let client = Client::try_from(config)
            .map_err(|error| ClusterError::NotConfigured(causes(&error)))?;
        let pods = Api::namespaced(client, &namespace);
        let mut cluster = Self { pods, settings: settings.into(), owner: None, address, namespace };
        cluster.ping().await?;
        if let Some(name) = setting("PICKRATE_OWNER_POD") {
            let own = cluster.ask("get", cluster.pods.get_opt(&name)).await?;
            cluster.owner = Some(own.and_then(|pod| pod.owner_ref(&())).ok_or_else(|| {
                ClusterError::Setting(format!(
                    "PICKRATE_OWNER_POD is `{name}`, and the namespace `{}` has no such Pod; an owner must be in the namespace of the Pods that it owns",
                    cluster.namespace
                ))
            })?);
        }
        Ok(cluster)
    }

    pub(in crate::sandbox) fn describe(&self) -> String {
        let owner = match &self.owner {
            Some(owner) => format!("the Pod {}", owner.name),
            None => "nothing".to_owned(),
        };
        format!(
            "Kubernetes at {}, with runs in the namespace {} and owned by {owner}",
            self.address, self.namespace
        )
    }

    pub(in crate::sandbox) async fn ping(&self) -> Result<(), ClusterError> {
        self.ask("list", self.pods.list_metadata(&ListParams::default().limit(1))).await.map(drop)
    }

    pub(in crate::sandbox) async fn pods_of(
        &self,
        store: &str,
    ) -> Result<Vec<Owned>, ClusterError> {
        let wanted = ListParams::default().labels(&format!("{STORE_LABEL}={store}"));
        let listed = self.ask("list", self.pods.list_metadata(&wanted)).await?.into_iter();
        Ok(listed
            .map(|pod| pod.metadata)
            .filter_map(|pod| {
                Some(Owned { id: pod.name?, attempt: pod.labels?.remove(ATTEMPT_LABEL)? })
            })
            .collect())
    }

    /// Deletes the Pod with no grace period, so that it goes even if its node is gone. A run has nothing to save.
    pub(in crate::sandbox) async fn remove_pod(&self, name: &str) -> Result<(), ClusterError> {
        let removal = async {
            match self.pods.delete(name, &DeleteParams::default().grace_period(0)).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
                removed => removed.map(drop),
            }
        };
        self.ask("delete", removal).await
    }

    pub(super) async fn pod_state(&self, name: &str) -> Result<PodState, ClusterError> {
        Ok(PodState::of(name, self.ask("get", self.pods.get_opt(name)).await?.as_ref()))
    }

    pub(super) async fn ask<T>(
        &self,
        verb: &'static str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ClusterError> {
        let unreachable =
            |cause| ClusterError::Unreachable { address: self.address.clone(), cause };
        Err(match tokio::time::timeout(ANSWER_WITHIN, request).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(status))) if status.code < 500 => match status.code {
                401 => ClusterError::Unauthorized(self.address.clone()),
                403 if status.message.contains("exceeded quota") => {
                    ClusterError::Quota(status.message)
                }
                // Pods that are created at once contend for their quota.
                409 if status.reason == "Conflict" => ClusterError::Quota(status.message),
                _ => ClusterError::Refused {
                    verb,
                    namespace: self.namespace.clone(),
                    cause: status.message,
                },
            },
            Ok(Err(error)) => unreachable(explain(&error)),
            Err(_) => unreachable("it timed out".to_owned()),
        })
    }
}

pub(super) fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => {
            let whole = causes(other);
            whole.rsplit("): ").next().unwrap_or(&whole).to_owned()
        }
    }
}
