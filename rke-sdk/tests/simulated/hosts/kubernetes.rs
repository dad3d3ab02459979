//! A simulated API server that stores any object under its path, and implements pod eviction.

use std::collections::BTreeMap;

use rke_sdk::config::Host;
use serde_json::{Value, json};

use super::server::{Request, Response, respond_error, respond_not_found, respond_ok};

const NODES: &str = "/api/v1/nodes";
const CLUSTER_KINDS: &str = "APIService ClusterRole ClusterRoleBinding CustomResourceDefinition IngressClass \
                             Namespace ValidatingWebhookConfiguration";
const NAMESPACED_KINDS: &str = "ConfigMap DaemonSet Deployment Job NetworkPolicy PodDisruptionBudget Role RoleBinding \
                                Secret Service ServiceAccount";

#[derive(Default)]
pub struct ApiServer {
    pub pods: Vec<Value>,
    /// A budget applies to every pod in its namespace.
    pub disruption_budgets: Vec<Value>,
    /// The evictions that succeeded, in order.
    pub evictions: Vec<Eviction>,
    /// All other objects as JSON text, by path.
    objects: BTreeMap<String, String>,
    kubelet_start_count: usize,
    lease_version: usize,
}

#[derive(Debug, PartialEq)]
pub struct Eviction {
    pub pod_name: String,
    pub was_node_cordoned: bool,
}

impl ApiServer {
    pub fn get_node(&self, name: &str) -> Option<Value> {
        serde_json::from_str(self.objects.get(&format!("{NODES}/{name}"))?).ok()
    }

    /// Sets the response to a GET of `path`, with any query.
    pub fn set_response(&mut self, path: &str, body: impl ToString) {
        self.objects.insert(path.into(), body.to_string());
    }

    pub fn is_cordoned(&self, node_name: &str) -> bool {
        self.get_node(node_name).unwrap()["spec"]["unschedulable"] == true
    }

    /// Registers the Node of `host` if it does not exist, and marks it Ready with a new heartbeat.
    pub(super) fn record_kubelet_start(&mut self, host: &Host) {
        self.kubelet_start_count += 1;
        let node = self.get_node(&host.name).unwrap_or_else(|| create_node(host));
        let ready =
            json!({"type": "Ready", "status": "True", "lastHeartbeatTime": self.kubelet_start_count.to_string()});
        let node = apply_merge_patch(node, json!({"status": {"conditions": [ready]}}));
        self.objects.insert(format!("{NODES}/{}", host.name), node.to_string());
    }

    pub(super) fn handle_request(&mut self, request: &Request) -> Response {
        let (path, mut body) = (request.path.as_str(), request.parse_json());
        let path = match (request.method.as_str(), self.objects.get(path)) {
            ("GET", Some(object)) => return (200, object.clone().into_bytes()),
            // The controller manager renews its Lease between any two requests.
            _ if path.contains("/leases/") => {
                self.lease_version += 1;
                let metadata =
                    json!({"name": "kube-controller-manager", "resourceVersion": self.lease_version.to_string()});
                return respond_ok(&json!({"metadata": metadata}));
            }
            ("GET", _) if path == NODES => return self.list_nodes(request),
            ("GET", _) if path.ends_with("/pods") => return self.list_pods(request),
            ("GET", _) if path.ends_with("/poddisruptionbudgets") => {
                return respond_ok(&json!({"items": self.disruption_budgets}));
            }
            ("GET", _) if path.ends_with("/persistentvolumeclaims") => return respond_ok(&json!({"items": []})),
            // The health endpoints end with `z`, and accept any body.
            ("GET", _) if path.ends_with('z') || path.rsplit('/').next().is_some_and(is_api_version) => {
                return list_api_resources();
            }
            ("DELETE", Some(_)) => return respond_ok(&json!({"deleted": self.objects.remove(path).is_some()})),
            ("POST", _) if path.ends_with("/eviction") => return self.evict_pod(&body["metadata"]),
            ("POST", _) => format!("{path}/{}", body["metadata"]["name"].as_str().unwrap()),
            ("PUT", Some(_)) => path.to_owned(),
            ("PATCH", Some(object)) => {
                body = apply_merge_patch(serde_json::from_str(object).unwrap(), body);
                path.to_owned()
            }
            _ => return respond_not_found(),
        };
        self.objects.insert(path, body.to_string());
        respond_ok(&body)
    }

    fn list_nodes(&self, request: &Request) -> Response {
        let start = request.get_parameter("continue").parse().unwrap_or(0);
        let limit = request.get_parameter("limit").parse().unwrap_or(usize::MAX);
        let mut nodes = self.objects.iter().filter(|(path, _)| path.starts_with(NODES)).skip(start);
        let items: Vec<_> = nodes.by_ref().take(limit).map(|(_, node)| node.as_str()).collect();
        let token = nodes.next().map(|_| (start + limit).to_string()).unwrap_or_default();
        (200, format!(r#"{{"metadata": {{"continue": "{token}"}}, "items": [{}]}}"#, items.join(",")).into_bytes())
    }

    fn list_pods(&self, request: &Request) -> Response {
        let selector = request.get_parameter("fieldSelector");
        let node_name = selector.strip_prefix("spec.nodeName=");
        let pods = self.pods.iter().filter(|pod| node_name.is_none_or(|name| pod["spec"]["nodeName"] == name));
        respond_ok(&json!({"items": pods.collect::<Vec<_>>()}))
    }

    fn evict_pod(&mut self, metadata: &Value) -> Response {
        let is_in_namespace = |object: &Value| object["metadata"]["namespace"] == metadata["namespace"];
        let is_target = |pod: &Value| is_in_namespace(pod) && pod["metadata"]["name"] == metadata["name"];
        let Some(index) = self.pods.iter().position(is_target) else { return respond_not_found() };
        let mut budgets = self.disruption_budgets.iter();
        if budgets.any(|budget| is_in_namespace(budget) && budget["status"]["disruptionsAllowed"] == 0) {
            return respond_error(429, "Cannot evict pod as it would violate the pod's disruption budget.");
        }
        let pod = self.pods.remove(index);
        self.evictions.push(Eviction {
            pod_name: metadata["name"].as_str().unwrap().into(),
            was_node_cordoned: self.is_cordoned(pod["spec"]["nodeName"].as_str().unwrap()),
        });
        respond_ok(&json!({}))
    }
}

/// The Node lists 50 images, which gives it about the size of a real one.
fn create_node(host: &Host) -> Value {
    let create_image = |number| {
        let names = [format!("image-{number}@sha256:{number:064}"), format!("image-{number}:1")];
        json!({"names": names, "sizeBytes": 1})
    };
    json!({
        "metadata": {"name": host.name, "labels": {"kubernetes.io/hostname": host.name}, "resourceVersion": "1"},
        "status": {"images": (0..50).map(create_image).collect::<Value>()},
    })
}

/// The name of an APIService, such as `v1beta1.metrics.k8s.io`, is not a version.
fn is_api_version(segment: &str) -> bool {
    segment.starts_with("v1") && !segment.contains('.')
}

fn list_api_resources() -> Response {
    let resources = [(CLUSTER_KINDS, false), (NAMESPACED_KINDS, true)].into_iter().flat_map(|(kinds, namespaced)| {
        kinds
            .split(' ')
            .map(move |kind| json!({"kind": kind, "name": kind.to_lowercase() + "s", "namespaced": namespaced}))
    });
    respond_ok(&json!({"resources": resources.collect::<Value>()}))
}

fn apply_merge_patch(object: Value, patch: Value) -> Value {
    let Value::Object(changes) = patch else { return patch };
    let mut object = if let Value::Object(object) = object { object } else { Default::default() };
    for (key, change) in changes {
        let previous = object.remove(&key).unwrap_or_default();
        object.extend((!change.is_null()).then(|| (key, apply_merge_patch(previous, change))));
    }
    object.into()
}
