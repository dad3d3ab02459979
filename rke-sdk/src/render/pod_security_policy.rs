//! The objects that rke 1.4 creates for `services.kube-api.pod_security_policy`.

use serde_json::{Value, json};

use super::AddonKind;
use crate::config::CheckedConfig;

impl CheckedConfig {
    /// With `pod_security_policy`, rke's unrestricted policy `default-psp` and the RBAC objects that let the pods of
    /// `kube-system` and of the ingress controller use it. Otherwise empty.
    pub fn get_pod_security_policy_objects(&self) -> Vec<Value> {
        const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
        const POLICY_NAME: &str = "default-psp";
        const ROLE_NAME: &str = "default-psp-role";
        if !self.config().has_pod_security_policy() {
            return Vec::new();
        }
        let any_id = json!({"rule": "RunAsAny"});
        let annotations = json!({"seccomp.security.alpha.kubernetes.io/allowedProfileNames": "*"});
        let policy = json!({
            "apiVersion": "policy/v1beta1",
            "kind": "PodSecurityPolicy",
            "metadata": {"name": POLICY_NAME, "annotations": annotations},
            "spec": {
                "privileged": true, "allowPrivilegeEscalation": true, "allowedCapabilities": ["*"], "volumes": ["*"],
                "hostNetwork": true, "hostIPC": true, "hostPID": true, "hostPorts": [{"min": 0, "max": 65535}],
                "runAsUser": any_id, "seLinux": any_id, "supplementalGroups": any_id, "fsGroup": any_id,
            },
        });
        let create_object = |kind: &str, name: &str| {
            let mut object =
                json!({"apiVersion": format!("{RBAC_GROUP}/v1"), "kind": kind, "metadata": {"name": name}});
            if !kind.starts_with("Cluster") {
                object["metadata"]["namespace"] = "kube-system".into();
            }
            object
        };
        let create_role = |kind| {
            let mut role = create_object(kind, ROLE_NAME);
            role["rules"] = json!([{
                "apiGroups": ["extensions"], "resources": ["podsecuritypolicies"],
                "resourceNames": [POLICY_NAME], "verbs": ["use"],
            }]);
            role
        };
        let create_binding = |role_kind: &str, groups: &[&str]| {
            let mut binding = create_object(&format!("{role_kind}Binding"), "default-psp-rolebinding");
            binding["roleRef"] = json!({"apiGroup": RBAC_GROUP, "kind": role_kind, "name": ROLE_NAME});
            binding["subjects"] =
                groups.iter().map(|name| json!({"apiGroup": RBAC_GROUP, "kind": "Group", "name": name})).collect();
            binding
        };
        let system_binding = create_binding("Role", &["system:serviceaccounts", "system:authenticated"]);
        let mut objects = vec![policy, create_role("Role"), system_binding, create_role("ClusterRole")];
        // rke uses a RoleBinding in `ingress-nginx`. That namespace does not exist yet when these objects are applied.
        if AddonKind::Ingress.is_enabled(self) {
            objects.push(create_binding("ClusterRole", &["system:serviceaccounts:ingress-nginx"]));
        }
        objects
    }
}
