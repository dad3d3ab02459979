//! The mock's clusters and operations.

use std::collections::BTreeMap;

use rancher_sdk_core::model::{Kind, Model};
use serde_json::{Value, json};

use super::contract::Call;
use crate::OperationFailure;
use crate::changes::normalize_empty_values;
use crate::models::VmwareAdminCluster;

const TYPE_PREFIX: &str = "type.googleapis.com/google.cloud.gkeonprem.v1";

/// An error response: the HTTP status, Google's status name, and a message.
pub struct ErrorResponse(pub u16, pub &'static str, pub String);

impl ErrorResponse {
    pub fn invalid_argument(message: impl Into<String>) -> Self {
        Self(400, "INVALID_ARGUMENT", message.into())
    }

    fn not_found(name: &str) -> Self {
        Self(404, "NOT_FOUND", format!("{name} does not exist"))
    }
}

#[derive(Default)]
pub struct Service {
    clusters: BTreeMap<String, Value>,
    /// For each operation, the response to its next poll and the response to all later polls.
    operations: BTreeMap<String, (Value, Value)>,
    pub next_failure: Option<OperationFailure>,
    pub page_limit: Option<usize>,
}

impl Service {
    pub fn handle_call(&mut self, call: &Call) -> Result<Value, ErrorResponse> {
        let name = &call.resource;
        match call.method.as_str() {
            "vmwareAdminClusters.get" => self.get_cluster(name).map(|cluster| apply_view(call, cluster)),
            "vmwareAdminClusters.list" => Ok(self.list_clusters(call)),
            "vmwareAdminClusters.create" => {
                self.create_cluster(call, call.get_parameter("vmwareAdminClusterId"), call.body.clone())
            }
            "vmwareAdminClusters.enroll" => self.create_cluster(
                call,
                call.body["vmwareAdminClusterId"].as_str(),
                json!({"fleet": {"membership": call.body["membership"]}}),
            ),
            "vmwareAdminClusters.patch" => self.patch_cluster(call),
            "vmwareAdminClusters.unenroll" => {
                if self.clusters.contains_key(name) || !call.has_flag("allowMissing") {
                    check_etag(self.get_cluster(name)?, call.get_parameter("etag"))?;
                }
                Ok(self.start_operation(call, name, None))
            }
            _ => {
                let (next, last) = self.operations.get_mut(name).ok_or_else(|| ErrorResponse::not_found(name))?;
                Ok(std::mem::replace(next, last.clone()))
            }
        }
    }

    fn get_cluster(&self, name: &str) -> Result<&Value, ErrorResponse> {
        self.clusters.get(name).ok_or_else(|| ErrorResponse::not_found(name))
    }

    fn list_clusters(&self, call: &Call) -> Value {
        let prefix = call.resource.split_once("/-/").map_or(call.resource.as_str(), |(before, _)| before);
        let size = call
            .get_parameter("pageSize")
            .and_then(|size| size.parse().ok())
            .unwrap_or(50)
            .min(self.page_limit.unwrap_or(1000));
        let candidates = self.clusters.range(call.get_parameter("pageToken").unwrap_or_default().to_owned()..);
        let mut matching = candidates.filter(|(name, _)| name.starts_with(prefix));
        let clusters: Vec<_> = matching.by_ref().take(size).map(|(_, cluster)| apply_view(call, cluster)).collect();
        let fields = [
            ("vmwareAdminClusters", (!clusters.is_empty()).then(|| json!(clusters))),
            ("nextPageToken", matching.next().map(|(name, _)| json!(name))),
        ];
        fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    fn create_cluster(&mut self, call: &Call, id: Option<&str>, mut cluster: Value) -> Result<Value, ErrorResponse> {
        let id = id.ok_or_else(|| ErrorResponse::invalid_argument("vmwareAdminClusterId is required"))?;
        let name = format!("{}/{id}", call.resource);
        if self.clusters.contains_key(&name) {
            return Err(ErrorResponse(409, "ALREADY_EXISTS", format!("{name} already exists")));
        }
        for (key, value) in [("name", name.as_str()), ("localName", id), ("state", "RUNNING")] {
            cluster[key] = value.into();
        }
        Ok(self.start_operation(call, &name, Some(cluster)))
    }

    fn patch_cluster(&mut self, call: &Call) -> Result<Value, ErrorResponse> {
        let mut cluster = self.get_cluster(&call.resource)?.clone();
        check_etag(&cluster, call.body["etag"].as_str())?;
        let mask = call
            .get_parameter("updateMask")
            .ok_or_else(|| ErrorResponse::invalid_argument("updateMask is required"))?;
        for path in mask.split(',') {
            let value = path.split('.').fold(&call.body, |value, key| &value[key]);
            *path.split('.').fold(&mut cluster, |value, key| &mut value[key]) = value.clone();
        }
        Ok(self.start_operation(call, &call.resource, Some(cluster)))
    }

    /// Starts an operation that replaces the cluster `target` with `updated_cluster`, or deletes it if that is `None`.
    /// The change takes effect immediately.
    fn start_operation(&mut self, call: &Call, target: &str, updated_cluster: Option<Value>) -> Value {
        let number = self.operations.len() + 1;
        let location: Vec<_> = target.split('/').take(4).collect();
        let name = format!("{}/operations/operation-{number}", location.join("/"));
        let create_operation = |stage: &str, state: &str| {
            let stage =
                json!({"stage": stage, "state": state, "metrics": [{"metric": "NODES_TOTAL", "intValue": "3"}]});
            let metadata = json!({"@type": format!("{TYPE_PREFIX}.OperationMetadata"), "target": target, "progress": {"stages": [stage]}});
            json!({"name": name, "metadata": metadata})
        };
        let updated_cluster = updated_cluster.map(|mut cluster| {
            cluster["etag"] = format!("etag-{number}").into();
            normalize_empty_values(Kind::Struct(VmwareAdminCluster::shape()), &cluster)
        });
        let mut final_operation =
            create_operation("PREFLIGHT_CHECK", if self.next_failure.is_some() { "FAILED" } else { "SUCCEEDED" });
        final_operation["done"] = true.into();
        match (self.next_failure.take(), updated_cluster) {
            (Some(failure), updated_cluster) => {
                final_operation["error"] = json!(failure.status);
                self.clusters.extend(
                    updated_cluster
                        .filter(|_| call.has_flag("allowPreflightFailure"))
                        .map(|cluster| (target.to_owned(), cluster)),
                );
                if let Some(cluster) = self.clusters.get_mut(target) {
                    cluster["validationCheck"] = json!({"status": {"result": failure.failed_checks}});
                }
            }
            (None, _) if call.has_flag("validateOnly") => {}
            (None, Some(cluster)) => {
                final_operation["response"] = cluster.clone();
                final_operation["response"]["@type"] = format!("{TYPE_PREFIX}.VmwareAdminCluster").into();
                self.clusters.insert(target.to_owned(), cluster);
            }
            (None, None) => drop(self.clusters.remove(target)),
        }
        self.operations.insert(name.clone(), (create_operation("PREFLIGHT_CHECK", "RUNNING"), final_operation));
        create_operation("PREFLIGHT_CHECK", "PENDING")
    }
}

fn apply_view(call: &Call, cluster: &Value) -> Value {
    let is_visible =
        |key: &String| call.get_parameter("view") != Some("BASIC") || ["name", "fleet"].contains(&key.as_str());
    cluster
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| is_visible(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn check_etag(cluster: &Value, etag: Option<&str>) -> Result<(), ErrorResponse> {
    match etag {
        Some(etag) if cluster["etag"] != etag => {
            Err(ErrorResponse(409, "ABORTED", "the etag does not match the cluster's current etag".to_owned()))
        }
        _ => Ok(()),
    }
}
