//! The create, replace and patch operations that `/v1` and the Kubernetes API share.

use serde_json::Value;

use super::{patch as formats, validation};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::rancher::{Rancher, is_dns_name};
use crate::mock::resources::{NAMESPACES, SECRETS, STORAGE_CLASSES};
use crate::mock::store::Key;

/// The paths that only the server sets, and that a replace preserves.
const SERVER_OWNED: &[&[&str]] = &[
    &["apiVersion"],
    &["kind"],
    &["status"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "uid"],
    &["metadata", "resourceVersion"],
    &["metadata", "creationTimestamp"],
    &["metadata", "deletionTimestamp"],
];

fn create_invalid_error(key: &Key, reason: &str) -> ApiError {
    let message = format!("{} {:?} is invalid: {reason}", key.resource.append_group(key.resource.kind), key.name);
    ApiError::new(422, "Invalid", message)
}

fn validate_object(rancher: &Rancher, key: &Key, submitted: &Value) -> ApiResult<Value> {
    validation::validate_object(key.resource, rancher.options.version, submitted)
        .map_err(|reason| create_invalid_error(key, &reason))
}

/// Creates an object in `collection`, and returns its key.
pub(in crate::mock) fn create(rancher: &mut Rancher, collection: &Key, submitted: Value) -> ApiResult<Key> {
    let metadata = &submitted["metadata"];
    let mut key = Key { name: metadata["name"].get_string().to_owned(), ..collection.clone() };
    if let Some(namespace) = metadata["namespace"].as_str().filter(|_| key.resource.namespaced) {
        namespace.clone_into(&mut key.namespace);
    }
    if let Some(prefix) = metadata["generateName"].as_str().filter(|_| key.name.is_empty()) {
        key = rancher.generate_name(key, prefix);
    }
    // An RBAC role name can contain a colon, so colons are accepted.
    if !is_dns_name(&key.name.replace(':', "-"), key.resource != NAMESPACES) {
        return Err(create_invalid_error(&key, "metadata.name: Invalid value: it must be a lower-case RFC 1123 name"));
    }
    if !metadata["resourceVersion"].get_string().is_empty() {
        return Err(ApiError::new(500, "InternalError", "resourceVersion should not be set on objects to be created"));
    }
    let object = validate_object(rancher, &key, &submitted)?;
    rancher.create(&key, object)?;
    Ok(key)
}

pub(in crate::mock) fn replace(rancher: &mut Rancher, key: &Key, submitted: Value) -> ApiResult<()> {
    let stored = rancher.get(key)?;
    let version = &submitted["metadata"]["resourceVersion"];
    if !version.is_null() && *version != stored["metadata"]["resourceVersion"] {
        return Err(ApiError::from_key(key, 409, "Conflict", "cannot be updated: the object has been modified"));
    }
    let mut object = validate_object(rancher, key, &submitted)?;
    if let Some(field) = list_immutable_fields(key, stored).iter().find(|field| object[field] != stored[field]) {
        return Err(create_invalid_error(key, &format!("{field}: Forbidden: field is immutable")));
    }
    for path in SERVER_OWNED.iter().filter(|path| !stored.get_path(path).is_null()) {
        object.put(path, stored.get_path(path).clone());
    }
    rancher.update(key, object)
}

fn list_immutable_fields(key: &Key, stored: &Value) -> &'static [&'static str] {
    if key.resource == STORAGE_CLASSES {
        &["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"]
    } else if stored["immutable"] == true {
        &["type", "data", "binaryData", "immutable"]
    } else if key.resource == SECRETS {
        &["type"]
    } else {
        &[]
    }
}

pub(in crate::mock) fn patch(rancher: &mut Rancher, key: &Key, media_type: &str, body: &[u8]) -> ApiResult<()> {
    let patch = formats::parse(media_type, body)?;
    if media_type == formats::APPLY && rancher.store.get(key).is_none() {
        return create(rancher, key, patch).map(drop);
    }
    let mut object = rancher.get(key)?.clone();
    formats::apply(&mut object, media_type, &patch, key.resource.is_custom())?;
    replace(rancher, key, object)
}
