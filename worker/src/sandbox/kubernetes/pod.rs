//! What a run's Pod is, and the little of it that an operator can change.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, Container, EnvVar, LocalObjectReference, Pod, PodDNSConfig,
    PodSecurityContext, PodSpec, ResourceRequirements, SeccompProfile, SecurityContext, Toleration,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::Deserialize;

use crate::sandbox::{DISK_BYTES, ENVIRONMENT, HOME, NO_REGISTRY, Request, Rights, architecture};
use crate::setting;

pub(super) const CONTAINER: &str = "run";
/// Says whether the run may use the network, as `true` or `false`. A NetworkPolicy acts on it.
const NETWORK_LABEL: &str = "pickrate.network";

/// The operator's settings from `PICKRATE_POD`. The fields have the names that they have in a Pod.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Settings {
    requests: BTreeMap<String, Amount>,
    limits: BTreeMap<String, Amount>,
    node_selector: BTreeMap<String, String>,
    affinity: Option<Affinity>,
    tolerations: Option<Vec<Toleration>>,
    priority_class_name: Option<String>,
    runtime_class_name: Option<String>,
    image_pull_policy: Option<String>,
    image_pull_secrets: Option<Vec<LocalObjectReference>>,
}

/// A resource amount, such as `0.5` or `8Gi`. YAML reads a plain number into a `String`, but not into a [`Quantity`].
type Amount = String;

impl Settings {
    pub(super) fn from_env() -> Result<Self, String> {
        setting("PICKRATE_POD").map_or_else(|| Ok(Self::default()), |yaml| Self::parse(&yaml))
    }

    fn parse(yaml: &str) -> Result<Self, String> {
        serde_yaml::from_str(yaml).map_err(|error| format!("PICKRATE_POD cannot be used: {error}"))
    }

    fn resources(&self, rights: Rights) -> ResourceRequirements {
        let with = |defaults: [&str; 3], own: &BTreeMap<String, Amount>| {
            let defaults = ["cpu", "memory", "ephemeral-storage"].into_iter().zip(defaults);
            let own = own.iter().map(|(name, amount)| (name.as_str(), amount.as_str()));
            let all = defaults.chain(own);
            Some(all.map(|(name, amount)| (name.to_owned(), Quantity(amount.into()))).collect())
        };
        ResourceRequirements {
            // A run mostly waits for its model.
            requests: with(["100m", "512Mi", "256Mi"], &self.requests),
            limits: with(
                [
                    "2",
                    &format!("{}Mi", rights.memory_bytes >> 20),
                    &format!("{}Gi", DISK_BYTES >> 30),
                ],
                &self.limits,
            ),
            ..ResourceRequirements::default()
        }
    }
}

pub(super) fn describe(
    name: &str,
    request: &Request<'_>,
    settings: &Settings,
    owner: Option<&OwnerReference>,
) -> Pod {
    let network = (NETWORK_LABEL.to_owned(), request.rights.network.to_string());
    let platform =
        [("kubernetes.io/os", "linux".to_owned()), ("kubernetes.io/arch", architecture())];
    let mut node_selector = settings.node_selector.clone();
    node_selector.extend(platform.map(|(label, value)| (label.to_owned(), value)));
    let spec = PodSpec {
        containers: vec![container(request, settings)],
        restart_policy: Some("Never".into()),
        active_deadline_seconds: Some(request.lifetime.as_secs().min(i32::MAX as u64) as i64),
        termination_grace_period_seconds: Some(1),
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(!request.rights.is_root),
            run_as_user: Some(request.rights.user().into()),
            run_as_group: Some(request.rights.user().into()),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            }),
            ..PodSecurityContext::default()
        }),
        // The NetworkPolicy drops packets, so a DNS look-up would wait for its time-out. On loopback it fails at once.
        dns_policy: (!request.rights.network).then(|| "None".into()),
        dns_config: (!request.rights.network).then(|| PodDNSConfig {
            nameservers: Some(vec!["127.0.0.1".into()]),
            ..PodDNSConfig::default()
        }),
        node_selector: Some(node_selector),
        affinity: settings.affinity.clone(),
        tolerations: settings.tolerations.clone(),
        priority_class_name: settings.priority_class_name.clone(),
        runtime_class_name: settings.runtime_class_name.clone(),
        image_pull_secrets: settings.image_pull_secrets.clone(),
        ..PodSpec::default()
    };
    let metadata = ObjectMeta {
        name: Some(name.to_owned()),
        labels: Some(request.labels.pairs().chain([network]).collect()),
        owner_references: owner.map(|owner| vec![owner.clone()]),
        ..ObjectMeta::default()
    };
    Pod { metadata, spec: Some(spec), status: None }
}

fn container(
    Request { image, patience, rights, .. }: &Request<'_>,
    settings: &Settings,
) -> Container {
    let variable = |(name, value): (&str, &str)| EnvVar {
        name: name.into(),
        value: Some(value.into()),
        value_from: None,
    };
    let is_loaded = image.id.starts_with(&format!("{NO_REGISTRY}/"));
    let pull = if is_loaded { "Never" } else { "IfNotPresent" };
    Container {
        name: CONTAINER.into(),
        image: Some(image.id.clone()),
        image_pull_policy: settings.image_pull_policy.clone().or_else(|| Some(pull.into())),
        command: Some(image.internal(&["listen", &(patience.as_secs() + 1).to_string()])),
        env: Some(ENVIRONMENT.map(variable).into()),
        working_dir: Some(HOME.into()),
        resources: Some(settings.resources(*rights)),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities {
                drop: Some(vec!["ALL".into()]),
                add: rights.capabilities(),
            }),
            ..SecurityContext::default()
        }),
        // This puts the log, which holds only the relay's errors, in the Pod's status, so no right
        // to read logs is needed.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_amount_replaces_its_default_and_leaves_the_others() {
        let settings = Settings::parse("{requests: {cpu: 0.5}, limits: {memory: 8Gi, cpu: 4}}");
        assert_eq!(
            json!(settings.unwrap().resources(Rights::of(&Default::default()))),
            json!({
                "limits": {"cpu": "4", "ephemeral-storage": "8Gi", "memory": "8Gi"},
                "requests": {"cpu": "0.5", "ephemeral-storage": "256Mi", "memory": "512Mi"},
            })
        );
    }
}
