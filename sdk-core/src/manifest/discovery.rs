//! Finds the URL of an object from its kind.

use std::collections::{BTreeMap, BTreeSet};

use http::StatusCode;
use serde_json::Value;

use super::patch::get_items;
use super::{ApiResponse, Error, ObjectId, Transport, encode_segment, get_string, run_concurrently, send_get};

/// The discovery response of each `apiVersion` that has been requested.
#[derive(Default)]
pub(super) struct Discovery(BTreeMap<String, ApiResponse>);

/// An object's identity on the server, and its URLs.
pub(super) struct Location {
    pub id: ObjectId,
    pub collection: String,
    pub path: String,
}

impl Discovery {
    /// Concurrently requests the API versions of those `objects` whose kind is not known yet.
    pub async fn load<T: Transport>(&mut self, transport: &T, objects: &[&Value]) -> Result<(), Error<T::Error>> {
        let unknown = objects.iter().filter(|object| self.find_resource(object).is_none());
        let versions: BTreeSet<_> = unknown.map(|object| get_string(object, "/apiVersion")).collect();
        let paths: Vec<_> = versions.iter().map(|version| get_api_path(version)).collect();
        let responses = run_concurrently(paths.iter().map(|path| send_get(transport, path))).await;
        for (version, response) in versions.into_iter().zip(responses) {
            self.0.insert(version.to_owned(), response?);
        }
        Ok(())
    }

    /// Adds the responses of `newer`, replacing those for the same API versions.
    pub fn extend(&mut self, newer: Self) {
        self.0.extend(newer.0);
    }

    /// Returns whether the server serves the kind of `object`.
    pub fn has_kind_of(&self, object: &Value) -> bool {
        self.find_resource(object).is_some()
    }

    /// Returns `None` if the server does not have the kind. Fails if discovery failed, as for an unavailable aggregated API.
    pub fn locate<E>(&self, object: &Value, default_namespace: &str) -> Result<Option<Location>, Error<E>> {
        let (mut id, version) = (ObjectId::from_object(object), get_string(object, "/apiVersion"));
        let Some(resource) = self.find_resource(object) else {
            let failure = self.0.get(version).filter(|response| !response.status.is_success());
            let failure = failure.filter(|response| response.status != StatusCode::NOT_FOUND);
            return failure.map_or(Ok(None), |response| Err(response.to_error(&id)));
        };
        if resource["namespaced"] != true {
            id.namespace.clear();
        } else if id.namespace.is_empty() {
            id.namespace = default_namespace.into();
        }
        let collection = get_collection_path(version, &id.namespace, get_string(resource, "/name"));
        Ok(Some(Location { path: format!("{collection}/{}", encode_segment(&id.name)), collection, id }))
    }

    fn find_resource(&self, object: &Value) -> Option<&Value> {
        let resources = get_items(&self.0.get(get_string(object, "/apiVersion"))?.body["resources"]);
        resources
            .iter()
            .find(|resource| resource["kind"] == object["kind"] && !get_string(resource, "/name").contains('/'))
    }
}

pub(super) fn get_api_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", encode_segment(group), encode_segment(version)),
        None => format!("/api/{}", encode_segment(api_version)),
    }
}

/// With an empty `namespace`, the collection spans the cluster.
pub(super) fn get_collection_path(api_version: &str, namespace: &str, plural: &str) -> String {
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", encode_segment(namespace)) };
    format!("{}{scope}/{}", get_api_path(api_version), encode_segment(plural))
}
