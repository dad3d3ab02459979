//! The fields of Kubernetes objects that the engine reads. All other fields are ignored.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::error::OrError;
use crate::remote::kubernetes::Kubernetes;
use crate::{ErrorKind, Result};

pub(super) fn parse_object<T: DeserializeOwned>(object: &Value) -> Result<T> {
    T::deserialize(object).or_error(ErrorKind::Kubernetes, "the API server returned a malformed object")
}

/// Returns the object at `path`, or `None` if it does not exist.
pub(super) async fn get_object<T: DeserializeOwned>(api: &Kubernetes, path: &str) -> Result<Option<T>> {
    api.get(path).await?.as_ref().map(parse_object).transpose()
}

pub(super) async fn list_objects<T: DeserializeOwned>(api: &Kubernetes, path: &str) -> Result<Vec<T>> {
    api.list_and_convert(path, |object| parse_object(&object)).await?.into_iter().collect()
}

/// An object of any kind, of which only the metadata is read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PartialObject {
    pub metadata: ObjectMeta,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ObjectMeta {
    pub name: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, IgnoredAny>,
    pub owner_references: Vec<OwnerReference>,
}

impl fmt::Display for ObjectMeta {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct OwnerReference {
    pub kind: String,
    pub controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pod {
    pub metadata: ObjectMeta,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodSpec {
    pub volumes: Vec<Volume>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Volume {
    pub empty_dir: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
pub(super) struct PodStatus {
    pub phase: Option<PodPhase>,
}

#[derive(Deserialize)]
pub(super) enum PodPhase {
    Succeeded,
    Failed,
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodDisruptionBudget {
    pub metadata: ObjectMeta,
    pub status: PodDisruptionBudgetStatus,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PodDisruptionBudgetStatus {
    pub disruptions_allowed: Option<i64>,
}

/// A Deployment or a DaemonSet.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Workload {
    pub metadata: ObjectMeta,
    pub spec: WorkloadSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WorkloadSpec {
    pub template: PartialObject,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ConfigMap {
    pub data: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ApiGroup {
    pub preferred_version: Option<GroupVersion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct GroupVersion {
    pub group_version: String,
}
