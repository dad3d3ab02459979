//! A Kubernetes watch (`GET ...?watch=true`), without socket I/O.

use serde_json::{Value, json};

use super::{Selector, list_objects};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::message::Request;
use crate::mock::rancher::Rancher;
use crate::mock::store::{Change, Event, Key};

pub(in crate::mock) struct KubernetesWatch {
    collection: Key,
    selectors: [Selector; 2],
    last_revision: u64,
    initial_events: Vec<Value>,
    has_expired: bool,
}

pub(in crate::mock) fn is_watch_request(request: &Request) -> bool {
    matches!(request.get_parameter("watch").as_deref(), Some("true" | "1"))
}

impl KubernetesWatch {
    /// Starts after the request's `resourceVersion`. If that is absent or `0`, first sends the existing objects.
    pub fn open(rancher: &Rancher, request: &Request, collection: Key) -> ApiResult<Self> {
        let get_parameter = |name| request.get_parameter(name).unwrap_or_default();
        let selectors = [
            Selector::parse_labels(&get_parameter("labelSelector"))?,
            Selector::parse_fields(&get_parameter("fieldSelector"))?,
        ];
        let last_revision: u64 = match get_parameter("resourceVersion").as_str() {
            "" => 0,
            version => version
                .parse()
                .map_err(|_| ApiError::new(400, "BadRequest", format!("invalid resource version {version:?}")))?,
        };
        let mut watch = Self { collection, selectors, last_revision, initial_events: Vec::new(), has_expired: false };
        let is_streaming_list = get_parameter("sendInitialEvents") == "true";
        if last_revision == 0 || is_streaming_list {
            watch.last_revision = rancher.store.revision();
            let objects = list_objects(rancher, &watch.collection).filter(|(_, object)| watch.is_selected(object));
            let events = objects.map(|(_, object)| json!({"type": "ADDED", "object": object})).collect();
            watch.initial_events = events;
        }
        if is_streaming_list {
            let resource = watch.collection.resource;
            let metadata = json!({
                "resourceVersion": watch.last_revision.to_string(),
                "annotations": {"k8s.io/initial-events-end": "true"},
            });
            let object =
                json!({"apiVersion": resource.format_api_version(), "kind": resource.kind, "metadata": metadata});
            watch.initial_events.push(json!({"type": "BOOKMARK", "object": object}));
        }
        Ok(watch)
    }

    /// Returns the pending events, or `None` if the server ends the response.
    pub fn poll(&mut self, rancher: &Rancher) -> Option<Vec<Value>> {
        if self.has_expired || !rancher.tunnels.contains(&self.collection.cluster) {
            return None;
        }
        let mut events = std::mem::take(&mut self.initial_events);
        match rancher.store.list_changes_since(self.last_revision) {
            Some(changes) => events.extend(changes.filter_map(|change| self.convert_change(change))),
            None => {
                let message = format!("too old resource version: {}", self.last_revision);
                let status = ApiError::new(410, "Expired", message).into_kubernetes_response().json();
                events.push(json!({"type": "ERROR", "object": status}));
                self.has_expired = true;
            }
        }
        self.last_revision = rancher.store.revision();
        Some(events)
    }

    fn is_selected(&self, object: &Value) -> bool {
        self.selectors.iter().all(|selector| selector.matches(object))
    }

    /// An object that starts or stops matching the selectors is reported as added or deleted.
    fn convert_change(&self, event: &Event) -> Option<Value> {
        if !self.collection.contains_key(&event.key) {
            return None;
        }
        let previous = event.previous_object.as_deref().filter(|object| self.is_selected(object));
        let current = Some(&*event.object).filter(|object| event.change != Change::Removed && self.is_selected(object));
        let (event_type, object) = match (previous, current) {
            (None, None) => return None,
            (None, Some(object)) => ("ADDED", object),
            (Some(_), Some(object)) => ("MODIFIED", object),
            (Some(object), None) => ("DELETED", object),
        };
        let mut object = object.clone();
        object.put(&["metadata", "resourceVersion"], event.revision.to_string());
        Some(json!({"type": event_type, "object": object}))
    }
}
