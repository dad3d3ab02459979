//! Compares a manifest with the live objects, and changes nothing.
//!
//! An object whose three-way patch is not empty is patched with `dryRun=All`, and the result is compared with the
//! live object. The server thereby applies its own defaults and normal forms, such as `500m` for `0.5`.

use std::collections::BTreeSet;

use http::StatusCode;
use serde_json::Value;

use super::apply::{MAX_ATTEMPTS, is_terminating, normalize_metadata, read_last_applied, remove_nulls, send_patch};
use super::discovery::{Discovery, Location, get_collection_path};
use super::patch::{get_items, iterate_fields};
use super::{Error, ObjectId, Options, Transport, get_string, parse_manifest, run_concurrently, send_get};

/// A field manager whose name contains one of these strings is treated as a controller.
const CONTROLLER_NAME_PARTS: [&str; 5] = ["controller", "operator", "manager", "injector", "autoscaler"];
const IGNORED_PATHS: [&str; 4] =
    ["status", "metadata.managedFields", "metadata.resourceVersion", "metadata.generation"];

/// A declared object that does not match the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    /// The kind, namespace and name of the object.
    pub id: ObjectId,
    /// The index of the object in the result of [parsing](super::parse_manifest) the manifest.
    pub index: usize,
    /// How the live object differs from its declaration.
    pub difference: Difference,
}

/// How a live object differs from its declaration. It contains no field values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// The object does not exist, or is being deleted.
    Deleted,
    /// The fields at these paths have other values.
    Changed(Vec<String>),
    /// The server rejected the read or the dry run with this HTTP status, as it does if an immutable field differs.
    Unknown(u16),
}

/// Returns the objects of a manifest that [`repair`](super::repair) would create or change.
///
/// # Errors
/// If `yaml` is not a manifest, or the API does not respond.
pub async fn find_drift<T: Transport>(
    transport: &T,
    yaml: &str,
    options: Options<'_>,
) -> Result<Vec<Drift>, Error<T::Error>> {
    let (objects, mut discovery) = (parse_manifest(yaml)?, Discovery::default());
    discovery.load(transport, &objects.iter().collect::<Vec<_>>()).await?;
    let (mut seen, mut comparisons) = (BTreeSet::new(), vec![]);
    // The last declaration of an object is the effective one.
    for (index, object) in objects.iter().enumerate().rev() {
        let location = discovery.locate(object, options.default_namespace);
        let id = match &location {
            Ok(Some(location)) => location.id.clone(),
            _ => ObjectId::from_object(object),
        };
        if seen.insert(id.clone()) {
            comparisons.push(async move {
                let difference = match async { compare_object(transport, object, location?).await }.await {
                    Err(Error::Rejected { status, .. }) => Some(Difference::Unknown(status)),
                    result => result?,
                };
                Ok(difference.map(|difference| Drift { id, index, difference }))
            });
        }
    }
    run_concurrently(comparisons).await.into_iter().rev().filter_map(Result::transpose).collect()
}

async fn compare_object<T: Transport>(
    transport: &T,
    object: &Value,
    location: Option<Location>,
) -> Result<Option<Difference>, Error<T::Error>> {
    // The API version may have been removed since the object was applied, so it can be neither read nor created.
    let Some(location) = location else {
        let is_built_in = super::is_built_in_group(super::object::get_group(object));
        return Ok(Some(if is_built_in { Difference::Unknown(404) } else { Difference::Deleted }));
    };
    let (id, declared) = (&location.id, normalize_metadata(object, &location.id));
    for _ in 0..MAX_ATTEMPTS {
        let live = send_get(transport, &location.path).await?.into_optional_body(id)?;
        let Some(live) = live.filter(|live| !is_terminating(live)) else {
            let has_expiry = id.has_kind("Job") && !object["spec"]["ttlSecondsAfterFinished"].is_null();
            return Ok((!has_expiry).then_some(Difference::Deleted));
        };
        let (mut previous, target) =
            (read_last_applied(&live), get_enforced_fields(transport, id, &declared, &live).await?);
        remove_nulls(&mut previous);
        let Some(response) = send_patch(transport, &location, "dryRun=All", &previous, &target, &live).await? else {
            return Ok(None);
        };
        let (patched, mut paths) = (response.into_body(id)?, vec![]);
        collect_changed_paths("", &live, &patched, &mut paths);
        // With another resourceVersion, the difference may be a write that happened between the two requests.
        if paths.is_empty() || patched["metadata"]["resourceVersion"] == live["metadata"]["resourceVersion"] {
            return Ok((!paths.is_empty()).then_some(Difference::Changed(paths)));
        }
    }
    Ok(Some(Difference::Unknown(StatusCode::CONFLICT.as_u16())))
}

fn collect_changed_paths(path: &str, before: &Value, after: &Value, paths: &mut Vec<String>) {
    if before == after || IGNORED_PATHS.contains(&path) {
        return;
    }
    if !before.is_object() || !after.is_object() {
        return paths.push(path.into());
    }
    let fields: BTreeSet<_> = iterate_fields(before).chain(iterate_fields(after)).map(|(field, _)| field).collect();
    for field in fields {
        let nested_path = if path.is_empty() { field.clone() } else { format!("{path}.{field}") };
        collect_changed_paths(&nested_path, &before[field], &after[field], paths);
    }
}

/// Returns `declared` without its nulls, and with the live value of each field that a controller maintains.
pub(super) async fn get_enforced_fields<T: Transport>(
    transport: &T,
    id: &ObjectId,
    declared: &Value,
    live: &Value,
) -> Result<Value, Error<T::Error>> {
    let mut fields = declared.clone();
    remove_nulls(&mut fields);
    for entry in get_items(&live["metadata"]["managedFields"]) {
        let manager = get_string(entry, "/manager");
        if CONTROLLER_NAME_PARTS.iter().any(|part| manager.contains(part)) {
            copy_managed_fields(&entry["fieldsV1"], live, &mut fields);
        }
    }
    // Older servers record no field manager for these fields.
    let is_scaled = fields["spec"].get("replicas").is_some_and(|replicas| *replicas != live["spec"]["replicas"]);
    let maintained = [
        ("/status", true),
        ("/rules", id.has_kind("ClusterRole") && fields["aggregationRule"].is_object()),
        ("/spec/replicas", is_scaled && has_autoscaler(transport, id).await?),
    ];
    for (pointer, _) in maintained.into_iter().filter(|(_, is_maintained)| *is_maintained) {
        if let Some(value) = fields.pointer_mut(pointer) {
            *value = live.pointer(pointer).cloned().unwrap_or_default();
        }
    }
    Ok(fields)
}

/// Overwrites each field of `declared` that is in `field_set`, which has the `FieldsV1` format, with that of `live`.
fn copy_managed_fields(field_set: &Value, live: &Value, declared: &mut Value) {
    for (selector, nested_set) in iterate_fields(field_set) {
        let pair = match selector.split_once(':') {
            Some(("f", field)) => live.get(field).zip(declared.get_mut(field)),
            Some(("k", keys)) => {
                let keys: Value = serde_json::from_str(keys).unwrap_or_default();
                // A declared item can omit a key that has a default, such as a port's protocol.
                let has_keys = |item: &Value| {
                    iterate_fields(&keys).all(|(key, value)| item.get(key).is_none_or(|item_value| item_value == value))
                };
                let declared_item = declared.as_array_mut().into_iter().flatten().find(|item| has_keys(item));
                get_items(live).iter().find(|item| has_keys(item)).zip(declared_item)
            }
            _ => None,
        };
        match pair {
            Some((live, declared)) if iterate_fields(nested_set).next().is_none() => declared.clone_from(live),
            Some((live, declared)) => copy_managed_fields(nested_set, live, declared),
            None => {}
        }
    }
}

async fn has_autoscaler<T: Transport>(transport: &T, id: &ObjectId) -> Result<bool, Error<T::Error>> {
    let path = get_collection_path("autoscaling/v1", &id.namespace, "horizontalpodautoscalers");
    let list = send_get(transport, &path).await?.into_optional_body(id)?.unwrap_or_default();
    let mut targets = get_items(&list["items"]).iter().map(|autoscaler| &autoscaler["spec"]["scaleTargetRef"]);
    Ok(targets.any(|target| target["kind"] == id.kind && target["name"] == id.name))
}
