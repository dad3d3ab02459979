//! The Kubernetes objects that rke creates in addition to the add-ons.

use serde_json::{Value, json};

use super::AddonKind;
use crate::config::CheckedConfig;

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const RBAC_VERSION: &str = "rbac.authorization.k8s.io/v1";
const DEPLOYER: &str = "rke-job-deployer";

fn build_cluster_role_binding(name: &str, role: &str, subject: &Value) -> Value {
    json!({
        "apiVersion": RBAC_VERSION,
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    })
}

/// Renders the add-on Jobs' service account and, with RBAC, the permissions between the API server and the kubelets.
pub fn render_rbac_objects(config: &CheckedConfig) -> Vec<Value> {
    const PROXY_ROLE: &str = "proxy-clusterrole-kubeapiserver";
    let mut objects = vec![
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": DEPLOYER, "namespace": "kube-system"}}),
        build_cluster_role_binding(
            "job-deployer",
            "cluster-admin",
            &json!({"kind": "ServiceAccount", "name": DEPLOYER, "namespace": "kube-system"}),
        ),
    ];
    if !config.is_rbac_enabled() {
        return objects;
    }
    let mut nodes = build_cluster_role_binding(
        "system:node",
        "system:node",
        &json!({"apiGroup": RBAC_GROUP, "kind": "Group", "name": "system:nodes"}),
    );
    nodes["metadata"]["annotations"] = json!({"rbac.authorization.kubernetes.io/autoupdate": "false"});
    nodes["metadata"]["labels"] = json!({"kubernetes.io/bootstrapping": "rbac-defaults"});
    let proxy_role = json!({
        "apiVersion": RBAC_VERSION,
        "kind": "ClusterRole",
        "metadata": {"name": PROXY_ROLE},
        "rules": [{
            "apiGroups": [""],
            "resources": ["nodes/metrics", "nodes/proxy", "nodes/stats", "nodes/log", "nodes/spec"],
            "verbs": ["get", "list", "watch", "create"],
        }],
    });
    let api_server = json!({"apiGroup": RBAC_GROUP, "kind": "User", "name": "kube-apiserver"});
    objects.extend([
        nodes,
        proxy_role,
        build_cluster_role_binding("proxy-role-binding-kubernetes-master", PROXY_ROLE, &api_server),
    ]);
    objects.extend(config.get_pod_security_policy_objects());
    objects
}

/// Renders the Job that applies an add-on's stored manifest. rke considers the add-on installed if this Job exists.
pub(crate) fn render_addon_job(config: &CheckedConfig, addon: AddonKind, node_name: &str) -> Value {
    let name = addon.name();
    let manifest = format!("/etc/config/{name}.yaml");
    let os_label = if config.version().is_at_least(22) { "kubernetes.io/os" } else { "beta.kubernetes.io/os" };
    let not_windows = json!([{"matchExpressions": [{"key": os_label, "operator": "NotIn", "values": ["windows"]}]}]);
    let pod = json!({
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": not_windows}}},
        "tolerations": [{"operator": "Exists"}],
        "hostNetwork": true,
        "serviceAccountName": DEPLOYER,
        "nodeName": node_name,
        "restartPolicy": "Never",
        "containers": [{
            "name": format!("{name}-pod"),
            "image": config.kubernetes_image(),
            "command": ["kubectl", "apply", "-f", manifest],
            "volumeMounts": [{"name": "config-volume", "mountPath": "/etc/config"}],
        }],
        "volumes": [{
            "name": "config-volume",
            "configMap": {"name": name, "items": [{"key": name, "path": format!("{name}.yaml")}]},
        }],
    });
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": format!("{name}-deploy-job"), "namespace": "kube-system"},
        "spec": {"backoffLimit": 10, "template": {"metadata": {"name": "rke-deploy"}, "spec": pod}},
    })
}
