//! Evicts a node's pods, following the rules of `kubectl drain`.

use std::collections::BTreeSet;

use serde_json::json;

use super::Run;
use crate::config::{DrainOptions, Host};
use crate::engine::objects::{PartialObject, Pod, PodDisruptionBudget, PodPhase, get_object, list_objects};
use crate::engine::waiting::{Check, retry_until_timeout, run_concurrently, wait_until};
use crate::remote::kubernetes::{Kubernetes, encode_segment};
use crate::{Error, ErrorKind, Result};

const MAX_CONCURRENT_EVICTIONS: usize = 16;

impl Run<'_> {
    pub(super) async fn drain_node(&self, host: &Host, rules: DrainOptions) -> Result<()> {
        let Some(node) = retry_until_timeout("the node to be read", || self.fetch_node(host)).await? else {
            return Ok(());
        };
        let api = self.api().await?;
        let pods_path =
            format!("/api/v1/pods?fieldSelector={}", encode_segment(&format!("spec.nodeName={}", node.name)));
        let mut uids_to_evict = BTreeSet::new();
        for pod in retry_until_timeout("the node's pods to be listed", || list_objects::<Pod>(api, &pods_path)).await? {
            uids_to_evict.extend(should_evict(&pod, &rules)?.then_some(pod.metadata.uid));
        }
        let version = if self.session.config.version().is_at_least(23) { "policy/v1" } else { "policy/v1beta1" };
        let list_remaining_pods = || async {
            let mut pods = list_objects::<Pod>(api, &pods_path).await?;
            pods.retain(|pod| uids_to_evict.contains(&pod.metadata.uid));
            Ok::<_, Error>(pods)
        };
        let description = "the node's pods to terminate (upgrade_strategy.node_drain_input.timeout)";
        let drain = wait_until(rules.timeout, description, || async {
            let pods = list_remaining_pods().await?;
            let running = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
            let evictions =
                run_concurrently(MAX_CONCURRENT_EVICTIONS, running.map(|pod| evict_pod(api, pod, version, &rules)));
            Error::join(evictions.await.into_iter().filter_map(Result::err))?;
            Ok(pods.first().map_or(Check::Done(()), |pod| Check::pending(format!("pod {} still exists", pod.metadata))))
        });
        let Err(error) = drain.await else { return Ok(()) };
        let mut details = String::new();
        for budget in list_exhausted_budgets(api, version, &list_remaining_pods().await.unwrap_or_default()).await {
            details += &format!("; the PodDisruptionBudget {budget} allows no disruption");
        }
        if self.session.config.host(&host.address).is_none() {
            details += &format!("; Node {} stays in the cluster, cordoned", node.name);
        }
        Err(error.with_suffix(&details))
    }
}

/// Lists the budgets that allow no eviction in the namespaces of `pods`. The list only explains a failure, so request
/// errors are ignored.
async fn list_exhausted_budgets(api: &Kubernetes, version: &str, pods: &[Pod]) -> Vec<String> {
    let budgets: Vec<PodDisruptionBudget> =
        list_objects(api, &format!("/apis/{version}/poddisruptionbudgets")).await.unwrap_or_default();
    let is_blocking = |budget: &&PodDisruptionBudget| {
        budget.status.disruptions_allowed == Some(0)
            && pods.iter().any(|pod| pod.metadata.namespace == budget.metadata.namespace)
    };
    budgets.iter().filter(is_blocking).map(|budget| budget.metadata.to_string()).collect()
}

/// Returns `false` for a pod that a drain skips, and an error for a pod that `rules` forbid evicting.
fn should_evict(pod: &Pod, rules: &DrainOptions) -> Result<bool> {
    let controller = pod.metadata.owner_references.iter().find(|owner| owner.controller);
    let is_daemon = controller.is_some_and(|owner| owner.kind == "DaemonSet");
    let is_mirror = pod.metadata.annotations.contains_key("kubernetes.io/config.mirror");
    let has_terminated = matches!(pod.status.phase, Some(PodPhase::Succeeded | PodPhase::Failed));
    let has_local_data = pod.spec.volumes.iter().any(|volume| volume.empty_dir.is_some());
    let (reason, key) = match () {
        () if is_mirror || (is_daemon && rules.ignore_daemon_sets) => return Ok(false),
        () if has_terminated => return Ok(true),
        () if is_daemon => ("belongs to a DaemonSet", "ignore_daemonsets"),
        () if controller.is_none() && !rules.force => ("has no controller to recreate it", "force"),
        () if has_local_data && !rules.delete_local_data => ("has local data", "delete_local_data"),
        () => return Ok(true),
    };
    let message = format!("the pod {} {reason}; upgrade_strategy.node_drain_input.{key} permits that", pod.metadata);
    Err(Error::new(ErrorKind::Refused, message))
}

async fn evict_pod(api: &Kubernetes, pod: &Pod, version: &str, rules: &DrainOptions) -> Result<()> {
    let (name, namespace) = (&pod.metadata.name, &pod.metadata.namespace);
    let options = json!({"gracePeriodSeconds": (rules.grace_period >= 0).then_some(rules.grace_period)});
    let metadata = json!({"name": name, "namespace": namespace});
    let eviction = json!({"apiVersion": version, "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
    let path = format!("/api/v1/namespaces/{}/pods/{}/eviction", encode_segment(namespace), encode_segment(name));
    match api.create(&path, &eviction).await {
        // A terminating namespace rejects evictions, and its controller deletes the pod.
        Err(error) if error.status() == Some(403) && is_terminating(api, namespace).await? => Ok(()),
        Err(error) if !error.is_not_found() => Err(error.context(format!("cannot evict {}", pod.metadata))),
        _ => Ok(()),
    }
}

async fn is_terminating(api: &Kubernetes, namespace: &str) -> Result<bool> {
    let object = get_object::<PartialObject>(api, &format!("/api/v1/namespaces/{}", encode_segment(namespace))).await?;
    Ok(object.is_none_or(|object| object.metadata.deletion_timestamp.is_some()))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::engine::objects::parse_object;

    #[test]
    fn should_evict_follows_kubectl_drain_rules() {
        let rules = DrainOptions {
            force: false,
            ignore_daemon_sets: true,
            delete_local_data: false,
            grace_period: -1,
            timeout: Duration::ZERO,
        };
        let build_metadata = |kind: &str| json!({"ownerReferences": [{"kind": kind, "controller": true}]});
        let build_spec = |source: &str| json!({"volumes": [{"name": "data", source: {}}]});
        for (pod, expected) in [
            (json!({"metadata": build_metadata("ReplicaSet"), "spec": build_spec("secret")}), Some(true)),
            (json!({"metadata": build_metadata("ReplicaSet"), "spec": build_spec("emptyDir")}), None),
            (json!({"metadata": build_metadata("DaemonSet")}), Some(false)),
            (json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "0"}}}), Some(false)),
            (json!({"metadata": {"creationTimestamp": null}, "status": {"phase": "Running"}}), None),
            (json!({"status": {"phase": "Succeeded"}}), Some(true)),
            (json!({"status": {"phase": "Failed"}}), Some(true)),
        ] {
            assert_eq!(should_evict(&parse_object(&pod).unwrap(), &rules).ok(), expected, "{pod}");
        }
    }
}
