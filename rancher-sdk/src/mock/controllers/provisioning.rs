//! Creates the management cluster of a `provisioning.cattle.io` cluster, and simulates rollouts.

use serde_json::{Value, json};

use super::connect_agent;
use crate::mock::conditions::{self, TRUE, UNKNOWN, is_true};
use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{CLUSTERS, CLUSTERS_V2, CONTROL_PLANES};
use crate::mock::store::{Key, LOCAL};

const OWNER_NAMESPACE: &str = "objectset.rio.cattle.io/owner-namespace";
const OWNER_NAME: &str = "objectset.rio.cattle.io/owner-name";
const ADMINISTRATED: &str = "provisioning.cattle.io/administrated";
const ROLLOUT: [&str; 3] = ["Updated", "Provisioned", "Ready"];

/// A cluster with machine pools becomes ready automatically. A custom cluster waits for [`connect_agent`].
pub(super) fn reconcile(rancher: &mut Rancher, key: &Key, cluster: &Value) {
    let id = cluster["status"]["clusterName"].get_string();
    let has_pools = !cluster["spec"]["rkeConfig"]["machinePools"].as_slice().is_empty();
    let control_plane = Key { resource: CONTROL_PLANES, ..key.clone() };
    let control_plane_spec = build_control_plane_spec(&cluster["spec"]);
    if id.is_empty() {
        create_management_cluster(rancher, key, cluster);
    } else if cluster["status"]["observedGeneration"] != cluster["metadata"]["generation"] {
        observe_generation(rancher, key);
    } else if rancher.store.get(&control_plane).is_none_or(|stored| stored["spec"] != control_plane_spec) {
        rancher.create_if_absent(&control_plane, json!({}));
        rancher.edit(&control_plane, |stored| stored.put(&["spec"], control_plane_spec));
        begin_rollout(rancher, key);
        rancher.enqueue(key);
    } else if rancher.store.get(&Key::new_local(CLUSTERS, id)).is_some_and(|managed| is_true(managed, "Ready")) {
        rancher.edit(&control_plane, |stored| stored.put(&["status", "appliedSpec"], control_plane_spec));
        rancher.edit(key, |cluster| {
            conditions::set_all(cluster, &ROLLOUT, TRUE);
            cluster.put(&["status", "ready"], true);
        });
    } else if has_pools && !is_true(cluster, "Provisioned") {
        connect_agent(rancher, id);
    }
}

fn create_management_cluster(rancher: &mut Rancher, key: &Key, cluster: &Value) {
    let is_administrated = cluster["spec"]["rkeConfig"].is_object().to_string();
    let id = format!("c-m-{}", rancher.generate_random_string(8));
    let managed = json!({
        "metadata": {"annotations": {OWNER_NAMESPACE: key.namespace, OWNER_NAME: key.name, ADMINISTRATED: is_administrated}},
        "spec": {"displayName": key.name, "fleetWorkspaceName": key.namespace},
    });
    rancher.create_if_absent(&Key::new_local(CLUSTERS, &id), managed);
    rancher.edit(key, |cluster| {
        cluster.merge(&json!({"status": {"clusterName": id, "fleetWorkspaceName": key.namespace}}));
        conditions::set_all(cluster, &["Created"], TRUE);
    });
    observe_generation(rancher, key);
    begin_rollout(rancher, key);
}

/// The real control plane has no `machinePools`. Here they stay, so that a change to them also starts a rollout.
fn build_control_plane_spec(spec: &Value) -> Value {
    let mut control_plane_spec = json!({});
    for key in ["kubernetesVersion", "agentEnvVars", "localClusterAuthEndpoint"] {
        control_plane_spec.merge(&json!({key: spec[key]}));
    }
    for (key, value) in spec["rkeConfig"].iter_entries() {
        control_plane_spec.put(&[key], value.clone());
    }
    control_plane_spec
}

/// Updates `observedGeneration`. The conditions describe the previous spec until the next step.
fn observe_generation(rancher: &mut Rancher, key: &Key) {
    rancher.edit(key, |cluster| {
        let pools = cluster.pointer_mut("/spec/rkeConfig/machinePools").and_then(Value::as_array_mut);
        for pool in pools.into_iter().flatten().filter(|pool| pool["dynamicSchemaSpec"].is_null()) {
            pool.put(&["dynamicSchemaSpec"], r#"{"resourceFields":{}}"#);
        }
    });
    rancher.edit(key, |cluster| {
        cluster.put(&["status", "observedGeneration"], cluster["metadata"]["generation"].clone());
    });
}

fn begin_rollout(rancher: &mut Rancher, key: &Key) {
    rancher.edit(key, |cluster| {
        let pending_conditions = if is_true(cluster, "Provisioned") { &ROLLOUT[..1] } else { &ROLLOUT };
        for condition in pending_conditions {
            conditions::set(cluster, condition, UNKNOWN, "waiting for the machines");
        }
    });
}

/// The provisioning cluster that created the management cluster `managed`.
pub(super) fn find_owner(managed: &Value) -> Option<Key> {
    let annotations = &managed["metadata"]["annotations"];
    Some(Key::new(LOCAL, CLUSTERS_V2, annotations[OWNER_NAMESPACE].get_string(), annotations[OWNER_NAME].as_str()?))
}

pub(super) fn finalize(rancher: &mut Rancher, key: &Key, cluster: &Value) {
    rancher.delete(&Key { resource: CONTROL_PLANES, ..key.clone() });
    rancher.delete(&Key::new_local(CLUSTERS, cluster["status"]["clusterName"].get_string()));
}
