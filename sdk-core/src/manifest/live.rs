//! The objects of a manifest that exist in the cluster: their readiness, and their deletion.

use std::collections::{BTreeMap, BTreeSet};

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::discovery::Discovery;
use super::object::{get_defined_kind, get_rank};
use super::{Error, JSON, ObjectId, Options, Transport, get_string, parse_manifest, run_concurrently, send, send_get};

/// An object that exists in the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveObject {
    /// The kind, namespace and name.
    pub id: ObjectId,
    /// The URL path of the object.
    pub path: String,
    /// `metadata.uid`.
    pub uid: String,
    /// For a Deployment, DaemonSet or StatefulSet, the state of its pods.
    pub workload: Option<Workload>,
    /// For a CRD, the type that it defines.
    pub defined_type: Option<CustomType>,
}

/// The state of a workload's pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    /// Whether any pod is available.
    pub is_serving: bool,
    /// Whether a pod of the current template is available, or the desired pod count is zero.
    pub is_ready: bool,
}

/// The type that a CRD defines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CustomType {
    /// The API group.
    pub group: String,
    /// The kind.
    pub kind: String,
}

/// Reads the objects of a manifest, each once, and omits those that do not exist.
///
/// # Errors
/// If `yaml` is not a manifest, or an object cannot be read.
pub async fn read_objects<T: Transport>(
    transport: &T,
    yaml: &str,
    options: Options<'_>,
) -> Result<Vec<LiveObject>, Error<T::Error>> {
    let (objects, mut discovery) = (parse_manifest(yaml)?, Discovery::default());
    discovery.load(transport, &objects.iter().collect::<Vec<_>>()).await?;
    let (mut seen, mut reads) = (BTreeSet::new(), vec![]);
    for object in &objects {
        let location = discovery.locate(object, options.default_namespace)?;
        reads.extend(location.filter(|location| seen.insert(location.id.clone())).map(|location| async move {
            let live = send_get(transport, &location.path).await?.into_optional_body(&location.id)?;
            Ok(live.map(|live| LiveObject {
                uid: get_string(&live, "/metadata/uid").into(),
                workload: read_workload(&location.id, &live),
                defined_type: get_defined_kind(&live)
                    .map(|(group, kind)| CustomType { group: group.into(), kind: kind.into() }),
                id: location.id,
                path: location.path,
            }))
        }));
    }
    run_concurrently(reads).await.into_iter().filter_map(Result::transpose).collect()
}

fn read_workload(id: &ObjectId, live: &Value) -> Option<Workload> {
    let get_count = |field: &str| live["status"][field].as_i64().unwrap_or_default();
    let replica_count = live["spec"]["replicas"].as_i64().unwrap_or(1);
    let (desired_count, available_count, is_updated) = if id.has_kind("Deployment") {
        (replica_count, get_count("availableReplicas"), get_count("updatedReplicas") == get_count("replicas"))
    } else if id.has_kind("StatefulSet") {
        (replica_count, get_count("readyReplicas"), true)
    } else if id.has_kind("DaemonSet") {
        // A node that is down keeps its outdated pod, so not every pod can be required.
        let is_updated =
            get_count("updatedNumberScheduled") > 0 || live["spec"]["updateStrategy"]["type"] == "OnDelete";
        (get_count("desiredNumberScheduled"), get_count("numberAvailable"), is_updated)
    } else {
        return None;
    };
    let is_observed = Some(get_count("observedGeneration")) >= live["metadata"]["generation"].as_i64();
    let is_serving = available_count > 0;
    Some(Workload { is_serving, is_ready: is_observed && (desired_count == 0 || is_serving && is_updated) })
}

/// Deletes exactly `objects`, in reverse dependency order, without waiting for their dependents.
///
/// An object that no longer exists is skipped. An object that was recreated with another UID is not deleted.
///
/// # Errors
/// Names the first object whose deletion the server rejected. The objects that it depends on are not deleted.
pub async fn delete_objects<T: Transport>(transport: &T, objects: &[LiveObject]) -> Result<(), Error<T::Error>> {
    let mut waves = BTreeMap::<u8, Vec<&LiveObject>>::new();
    objects.iter().for_each(|object| waves.entry(get_rank(&object.id.kind)).or_default().push(object));
    while let Some((_, wave)) = waves.pop_last() {
        let results = run_concurrently(wave.into_iter().map(|object| delete_object(transport, object))).await;
        results.into_iter().collect::<Result<(), _>>()?;
    }
    Ok(())
}

async fn delete_object<T: Transport>(transport: &T, object: &LiveObject) -> Result<(), Error<T::Error>> {
    let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": object.uid}});
    let response = send(transport, Method::DELETE, &object.path, Some((JSON, &options))).await?;
    // 409 is a failed precondition, or a namespace that is already being deleted.
    if response.status == StatusCode::CONFLICT { Ok(()) } else { response.into_optional_body(&object.id).map(drop) }
}
