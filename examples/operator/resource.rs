//! The custom resource `RkeCluster`, whose `spec.config` is the SDK's own model.

use kube::api::{ApiResource, GroupVersionKind};
use rke_sdk::models::ClusterConfig;
use serde::Deserialize;
use serde_json::{Value, json};

const GROUP: &str = "rke.example.com";
pub const DEFINITION: &str = "rkeclusters.rke.example.com";
pub const FINALIZER: &str = "rke.example.com/remove";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// A Secret of the type `kubernetes.io/ssh-auth`, for the hosts that have no key of their own.
    pub ssh_key_secret: String,
    pub config: ClusterConfig,
}

pub fn get_api_resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", "RkeCluster"))
}

pub fn build_definition() -> Value {
    let mut config = schemars::schema_for!(ClusterConfig);
    config.remove("$schema");
    let text = json!({"type": "string"});
    let spec = json!({
        "type": "object",
        "required": ["sshKeySecret", "config"],
        "properties": {"sshKeySecret": text, "config": config},
    });
    let status = json!({"type": "object", "properties": {"phase": text, "message": text, "apiServerUrl": text}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": DEFINITION},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": "RkeCluster", "plural": "rkeclusters"},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}],
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}},
            }],
        },
    })
}
