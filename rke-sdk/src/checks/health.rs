//! Checks the health of a running cluster's components, Nodes and system workloads.

use serde::Deserialize;
use serde_json::Value;

use super::{Check, Finding};
use crate::Hint;
use crate::config::CheckedConfig;
use crate::etcd_types::AlarmKind;
use crate::plan::observed::{ContainerStatus, ObservedCluster};
use crate::render::Component;

/// Returns a warning for each unhealthy component and Node on the reachable hosts that both configs have.
pub(crate) fn check_components(
    running: &CheckedConfig,
    desired: &CheckedConfig,
    observed: &ObservedCluster,
) -> Vec<Finding> {
    let mut findings = vec![];
    for host in running.hosts().iter().filter(|host| desired.host(&host.address).is_some()) {
        let Some(observed_host) = observed.hosts.get(&host.address) else { continue };
        let unhealthy = Component::ALL.into_iter().filter(|component| {
            *component != Component::Sidekick
                && component.runs_on(running, host)
                && !observed_host.healthy.contains(component)
        });
        let describe_component = |component: Component| {
            let name = component.name();
            match observed_host.get_active_container(component).map(|container| container.status) {
                None => {
                    Finding::new_warning(Check::Health, format!("{name} is missing"), "create it").with_hint(Hint::Up)
                }
                Some(ContainerStatus::Stopped) => {
                    Finding::new_warning(Check::Health, format!("{name} is stopped"), "start it").with_hint(Hint::Up)
                }
                Some(ContainerStatus::Running | ContainerStatus::Crashing) => Finding::new_warning(
                    Check::Health,
                    format!("{name} fails its health check"),
                    format!("resolve the error in the log of the container {name}"),
                ),
            }
        };
        findings.extend(unhealthy.map(|component| describe_component(component).with_host(&host.address)));
        if observed.api.is_some() && !observed.find_node(host).is_some_and(|node| node.ready) {
            let fix = "resolve the error in the Node's conditions or in the kubelet's log";
            findings.push(Finding::new_warning(Check::Health, "the Node is not Ready", fix).with_host(&host.address));
        }
    }
    findings
}

/// Returns an error if the cluster's own etcd has no quorum, and one for each active alarm.
pub(crate) fn check_etcd_availability(running: &CheckedConfig, observed: &ObservedCluster) -> Vec<Finding> {
    let Some(members) = &observed.members else {
        let fix =
            "start a majority of the etcd hosts and their members; if they are lost, recover from a surviving member";
        let finding = Finding::new_error(Check::Etcd, "etcd has no quorum and no leader", fix);
        return running.etcd_hosts().next().map(|_| finding.with_hint(Hint::RecoverEtcd)).into_iter().collect();
    };
    let findings = observed.alarms.iter().map(|alarm| {
        let hint = if alarm.kind == AlarmKind::NoSpace { Hint::DefragmentEtcd } else { Hint::RestoreSnapshot };
        Finding::new_error(Check::Etcd, alarm.describe(members), "clear the alarm").with_hint(hint)
    });
    findings.collect()
}

/// A Deployment or a DaemonSet.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Workload {
    metadata: WorkloadMetadata,
    spec: WorkloadSpec,
    status: WorkloadStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkloadMetadata {
    namespace: String,
    name: String,
    generation: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadSpec {
    replicas: Option<u64>,
    update_strategy: UpdateStrategy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UpdateStrategy {
    r#type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadStatus {
    observed_generation: u64,
    desired_number_scheduled: u64,
    /// A Deployment's pods of all revisions.
    replicas: u64,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: u64,
    #[serde(alias = "numberAvailable")]
    available_replicas: u64,
}

impl Workload {
    pub(crate) fn from_json(object: Value) -> Self {
        Self::deserialize(object).unwrap_or_default()
    }

    pub(crate) fn get_qualified_name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    /// Whether every pod has the current revision and is available, as in `kubectl rollout status`.
    pub(crate) fn is_rolled_out(&self) -> bool {
        let Self { metadata, spec, status } = self;
        let desired_count = spec.replicas.unwrap_or(status.desired_number_scheduled);
        let is_updated =
            spec.update_strategy.r#type == "OnDelete" || status.updated_replicas >= desired_count.max(status.replicas);
        status.observed_generation >= metadata.generation && is_updated && status.available_replicas >= desired_count
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn workload_is_rolled_out_only_when_updated_and_available() {
        let is_rolled_out = |spec: Value, mut status: Value| {
            status["observedGeneration"] = status.get("observedGeneration").cloned().unwrap_or(2.into());
            Workload::from_json(json!({"metadata": {"generation": 2}, "spec": spec, "status": status})).is_rolled_out()
        };
        let deployment = |status| is_rolled_out(json!({"replicas": 1}), status);
        assert!(deployment(json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1})));
        assert!(!deployment(json!({"replicas": 2, "updatedReplicas": 1, "availableReplicas": 1})));
        assert!(!deployment(json!({"replicas": 1, "updatedReplicas": 1})));
        assert!(!deployment(json!({"observedGeneration": 1, "updatedReplicas": 1, "availableReplicas": 1})));

        let outdated = json!({"desiredNumberScheduled": 3, "updatedNumberScheduled": 2, "numberAvailable": 3});
        assert!(!is_rolled_out(json!({}), outdated.clone()));
        assert!(is_rolled_out(json!({"updateStrategy": {"type": "OnDelete"}}), outdated));
    }
}
