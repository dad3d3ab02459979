//! Changes to Kubernetes Nodes.

use serde_json::{Map, Value, json};

use super::{ConnectedHost, Run};
use crate::Result;
use crate::config::Host;
use crate::engine::waiting::{Check, DEFAULT_TIMEOUT, retry_until_timeout, wait_until};
use crate::plan::NodeEdit;
use crate::plan::observed::{CORDON_ANNOTATION, Node, are_nodes_matched_by_address};
use crate::remote::kubernetes::{NODES, encode_segment, mark_races_retryable};
use crate::render::Component;

fn format_node_path(name: &str) -> String {
    format!("{NODES}/{}", encode_segment(name))
}

impl Run<'_> {
    pub(super) async fn fetch_node(&self, host: &Host) -> Result<Option<Node>> {
        let (api, config) = (self.api().await?, &self.session.config);
        let name = self.planned_run.observed.find_node(host).map_or(&host.name, |node| &node.name);
        if let Some(node) = api.get(&format_node_path(name)).await? {
            return Ok(Some(Node::from_json(&node)));
        }
        // A Node's name differs from its host's name only with a cloud provider.
        if config.cloud_provider_name().is_empty() {
            return Ok(None);
        }
        let by_address = are_nodes_matched_by_address(config);
        let selector =
            if by_address { String::new() } else { encode_segment(&format!("kubernetes.io/hostname={}", host.name)) };
        let nodes = api.list(&format!("{NODES}?labelSelector={selector}")).await?;
        Ok(nodes
            .iter()
            .map(Node::from_json)
            .find(|node| !by_address || node.internal_ips.contains(&host.internal_address)))
    }

    /// Applies a merge patch, with the `resourceVersion` of `node` as a precondition.
    async fn patch_node(&self, node: &Node, mut patch: Value) -> Result<()> {
        patch["metadata"]["resourceVersion"] = node.resource_version.as_str().into();
        self.api().await?.patch(&format_node_path(&node.name), &patch).await.map(drop).map_err(mark_races_retryable)
    }

    pub(super) async fn edit_node(&self, host: &Host, edit: &NodeEdit) -> Result<()> {
        let previous_owner = edit.previous_name.clone().map(|name| Host { name, ..host.clone() });
        let previous_node = match &previous_owner {
            Some(owner) => retry_until_timeout("the previous node to be read", || self.fetch_node(owner)).await?,
            None => None,
        };
        wait_until(DEFAULT_TIMEOUT, "the node to register", || async {
            let Some(node) = self.fetch_node(host).await? else {
                return Ok(Check::pending(format!("Node {} is not registered", host.name)));
            };
            let edited = edit.apply_to(&node, previous_node.as_ref());
            if edited != node {
                let mut labels: Map<_, _> = node.labels.keys().map(|key| (key.clone(), Value::Null)).collect();
                labels.extend(edited.labels.into_iter().map(|(key, value)| (key, value.into())));
                let metadata = json!({"labels": labels, "annotations": edited.annotations});
                let spec = json!({"taints": edited.taints, "unschedulable": edited.unschedulable});
                self.patch_node(&node, json!({"metadata": metadata, "spec": spec})).await?;
            }
            Ok(Check::Done(()))
        })
        .await
    }

    pub(super) async fn wait_for_node(&self, host: &Host) -> Result<()> {
        wait_until(DEFAULT_TIMEOUT, "the node to be Ready", || async {
            Ok(match self.fetch_node(host).await? {
                Some(node) if node.ready => Check::Done(()),
                Some(_) => Check::pending(format!("Node {} is NotReady", host.name)),
                None => Check::pending(format!("Node {} is not registered", host.name)),
            })
        })
        .await
    }

    pub(super) async fn cordon_node(&self, host: &Host) -> Result<()> {
        self.set_cordon(host, |node| !node.unschedulable, "true".into(), true).await
    }

    pub(super) async fn uncordon_node(&self, host: &Host) -> Result<()> {
        self.set_cordon(host, |node| node.annotations.contains_key(CORDON_ANNOTATION), Value::Null, false).await
    }

    /// Cordons or uncordons as an operator does: without the annotation, so that no later run reverts it.
    pub(super) async fn set_schedulable(&self, host: &Host, is_schedulable: bool) -> Result<()> {
        self.set_cordon(host, |_| true, Value::Null, !is_schedulable).await
    }

    /// Updates `spec.unschedulable` and the annotation that records the engine's cordon in a single write.
    async fn set_cordon(
        &self,
        host: &Host,
        is_needed: fn(&Node) -> bool,
        annotation: Value,
        is_cordoned: bool,
    ) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {CORDON_ANNOTATION: annotation}}, "spec": {"unschedulable": is_cordoned}});
        retry_until_timeout("the node to be changed", || async {
            match self.fetch_node(host).await?.filter(is_needed) {
                Some(node) => self.patch_node(&node, patch.clone()).await,
                None => Ok(()),
            }
        })
        .await
    }

    pub(super) async fn delete_node(&self, host_name: &str) -> Result<()> {
        let observed_node = self.planned_run.observed.api.as_ref().and_then(|api| api.nodes.get(host_name));
        let (api, path) = (self.api().await?, format_node_path(observed_node.map_or(host_name, |node| &node.name)));
        retry_until_timeout("the node to be deleted", || api.delete(&path)).await.map(drop)
    }

    /// Returns the last heartbeat of a stopped kubelet. `None` if its Node was not Ready, so there is nothing to await.
    pub(super) async fn fetch_last_heartbeat(&self, host: &Host) -> Result<Option<String>> {
        if !self.planned_run.observed.find_node(host).is_some_and(|node| node.ready) {
            return Ok(None);
        }
        Ok(retry_until_timeout("the node to be read", || self.fetch_node(host)).await?.map(|node| node.heartbeat))
    }

    /// Waits for a Ready status with a new heartbeat, because a Node stays Ready for a while after its kubelet stops.
    pub(super) async fn wait_for_new_heartbeat(
        &self,
        target: &ConnectedHost<'_>,
        last_heartbeat: &str,
        max_restarts: i64,
    ) -> Result<()> {
        wait_until(DEFAULT_TIMEOUT, "the node to be Ready", || async {
            if self.fetch_node(target.host).await?.is_some_and(|node| node.ready && node.heartbeat != last_heartbeat) {
                return Ok(Check::Done(()));
            }
            target
                .check_container_running(Component::Kubelet, max_restarts)
                .await
                .map(|()| Check::pending("the kubelet has not reported Ready since its restart"))
        })
        .await
    }
}
