//! The cluster lifecycle: initialization, agent connection, readiness, disconnection and deletion.

use serde_json::{Value, json};

use super::{PROJECT_ID, bind_creator, hosted, provisioning};
use crate::mock::conditions::{self, FALSE, TRUE, UNKNOWN, is_true};
use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{CLUSTER_BINDINGS, CLUSTERS, NAMESPACES, NODES, PROJECTS, REGISTRATION_TOKENS};
use crate::mock::store::{Key, LOCAL};

/// The name, label and namespaces of each project that a new cluster gets.
const INITIAL_PROJECTS: [(&str, &str, &[&str]); 2] = [
    ("Default", "authz.management.cattle.io/default-project", &["default"]),
    ("System", "authz.management.cattle.io/system-project", &["cattle-system", "kube-public", "kube-system"]),
];

/// Opens the tunnel of `cluster` and enqueues it for reconciliation. Returns `false` if the cluster does not exist.
pub(in crate::mock) fn connect_agent(rancher: &mut Rancher, cluster: &str) -> bool {
    let exists = rancher.store.get(&Key::new_local(CLUSTERS, cluster)).is_some();
    if exists && rancher.tunnels.insert(cluster.to_owned()) {
        for name in INITIAL_PROJECTS.iter().flat_map(|(.., namespaces)| *namespaces) {
            rancher.create_if_absent(&Key::new(cluster, NAMESPACES, "", name), json!({}));
        }
        rancher.enqueue_cluster(cluster);
    }
    exists
}

pub(in crate::mock) fn disconnect_agent(rancher: &mut Rancher, cluster: &str) -> bool {
    let exists = cluster != LOCAL && rancher.store.get(&Key::new_local(CLUSTERS, cluster)).is_some();
    if exists {
        rancher.tunnels.remove(cluster);
        rancher.enqueue_cluster(cluster);
    }
    exists
}

pub(super) fn reconcile(rancher: &mut Rancher, key: &Key, cluster: &Value) {
    let is_connected = rancher.tunnels.contains(&key.name);
    if !is_true(cluster, "BackingNamespaceCreated") {
        add_namespace_and_token(rancher, key);
    } else if !is_true(cluster, "SystemProjectCreated") {
        add_projects_and_defaults(rancher, key);
        bind_creator(rancher, CLUSTER_BINDINGS, &key.name, cluster, "cluster-owner", json!({"clusterName": key.name}));
    } else if conditions::get_status(cluster, "Waiting").is_empty() {
        rancher.edit(key, |cluster| {
            conditions::set_all(cluster, &["Pending", "Provisioned"], UNKNOWN);
            conditions::set(cluster, "Waiting", UNKNOWN, "Waiting for API to be available");
        });
    } else if is_connected && cluster["status"]["version"].is_null() {
        complete_registration(rancher, key);
    } else if is_connected && !is_true(cluster, "Provisioned") {
        rancher.edit(key, |cluster| conditions::set_all(cluster, &["Pending", "Provisioned"], TRUE));
    } else if is_connected && rancher.is_2_11() && !is_true(cluster, "Updated") {
        // 2.11 sets `Updated` long before the cluster is ready. 2.15 does not set it.
        rancher.edit(key, |cluster| conditions::set_all(cluster, &["Updated"], TRUE));
    } else if is_connected && !is_true(cluster, "Connected") {
        rancher.edit(key, |cluster| conditions::set_all(cluster, &["Connected"], TRUE));
    } else if is_connected {
        rancher.edit(key, |cluster| {
            conditions::set_all(cluster, &["Waiting", "Ready"], TRUE);
            cluster.put(&["status", "nodeCount"], 1);
        });
    } else if is_true(cluster, "Provisioned") {
        rancher.edit(key, |cluster| {
            conditions::set_all(cluster, &["Connected"], FALSE);
            conditions::set(cluster, "Ready", FALSE, "Cluster agent is not connected");
        });
    }
    hosted::sync_config(rancher, key, cluster);
    if let Some(owner) = provisioning::find_owner(cluster) {
        rancher.enqueue(&owner);
    }
}

fn add_namespace_and_token(rancher: &mut Rancher, key: &Key) {
    let id = key.name.as_str();
    rancher.create_if_absent(&Key::new_local(NAMESPACES, id), json!({}));
    rancher.create_if_absent(
        &Key::new(LOCAL, REGISTRATION_TOKENS, id, "default-token"),
        json!({"spec": {"clusterName": id}}),
    );
    rancher.edit(key, |cluster| conditions::set_all(cluster, &["BackingNamespaceCreated"], TRUE));
}

fn add_projects_and_defaults(rancher: &mut Rancher, key: &Key) {
    let id = key.name.as_str();
    for (name, label, _) in INITIAL_PROJECTS {
        let project = rancher.generate_name(Key::new(LOCAL, PROJECTS, id, ""), "p-");
        let spec = json!({"clusterName": id, "displayName": name, "description": format!("The {name} project")});
        rancher.create_if_absent(&project, json!({"metadata": {"labels": {label: "true"}}, "spec": spec}));
    }
    rancher.edit(key, |cluster| {
        conditions::set_all(cluster, &["DefaultProjectCreated", "SystemProjectCreated"], TRUE);
        // A controller's Go structs serialize the zero value of each field that has no `omitempty`.
        let mut spec = json!({
            "agentImageOverride": "", "desiredAgentImage": "", "desiredAuthImage": "", "description": "",
            "fleetWorkspaceName": "fleet-default", "clusterSecrets": {}, "localClusterAuthEndpoint": {"enabled": false},
        });
        spec.merge(&cluster["spec"]);
        let driver = if spec["rancherKubernetesEngineConfig"].is_object() { "rancherKubernetesEngine" } else { "" };
        cluster.merge(
            &json!({"spec": spec, "status": {"driver": driver, "provider": "", "agentImage": "", "authImage": ""}}),
        );
    });
}

/// Assigns the initial namespaces, creates a node and sets the version, after the agent's first connection.
fn complete_registration(rancher: &mut Rancher, key: &Key) {
    let id = key.name.as_str();
    for (_, label, namespaces) in INITIAL_PROJECTS {
        let mut projects = rancher.store.list(LOCAL, PROJECTS);
        let project =
            projects.find(|(key, project)| key.namespace == id && project["metadata"]["labels"][label] == "true");
        let project = project.map(|(key, _)| key.format_id(':'));
        drop(projects);
        for name in namespaces {
            let assign =
                |namespace: &mut Value| namespace.merge(&json!({"metadata": {"annotations": {PROJECT_ID: project}}}));
            rancher.edit(&Key::new(id, NAMESPACES, "", name), assign);
        }
    }
    let version = rancher.options.version.build_kubernetes_version();
    let node = rancher.generate_name(Key::new(LOCAL, NODES, id, ""), "machine-");
    rancher.create_if_absent(&node, build_node(id, version["gitVersion"].get_string()));
    rancher.edit(key, |cluster| {
        let endpoint = (id != LOCAL).then(|| format!("https://{id}.example:6443"));
        cluster.merge(&json!({"status": {"version": version, "apiEndpoint": endpoint}}));
        if cluster["status"]["driver"] == "" {
            let is_configured = |driver: &&str| cluster["spec"][format!("{driver}Config")].is_object();
            let driver = ["rke2", "k3s"].into_iter().find(is_configured).unwrap_or("imported");
            cluster.put(&["status", "driver"], driver);
        }
    });
}

fn build_node(cluster: &str, version: &str) -> Value {
    let info = json!({
        "cpu": {"count": 2}, "memory": {"memTotalKiB": 4 << 20},
        "kubernetes": {"kubeletVersion": version, "kubeProxyVersion": version},
        "os": {"dockerVersion": "containerd://2.0.0", "kernelVersion": "6.1.0", "operatingSystem": "Linux"},
    });
    json!({
        "spec": {
            "clusterName": cluster, "displayName": "", "requestedHostname": "node1",
            "etcd": true, "controlPlane": true, "worker": true,
        },
        "status": {"nodeName": "node1", "info": info, "conditions": [{"type": "Ready", "status": TRUE}]},
    })
}

pub(super) fn finalize(rancher: &mut Rancher, key: &Key, cluster: &Value) {
    hosted::delete_config(rancher, key);
    if let Some(owner) = provisioning::find_owner(cluster) {
        rancher.delete(&owner);
    }
    rancher.tunnels.remove(&key.name);
    rancher.store.remove_cluster(&key.name);
    rancher.delete(&Key::new_local(NAMESPACES, &key.name));
}
