//! The subscription protocols of `/v3/subscribe` and `/v1/subscribe`, without socket I/O.

use serde_json::{Value, json};

use super::authentication::{Caller, authenticate};
use super::error::{ApiError, build_unauthenticated_response};
use super::json::Json;
use super::kubernetes::{self, Selector};
use super::message::{Request, Response};
use super::norman::schemas::{self, Schema};
use super::norman::{RequestContext, View, split_root};
use super::rancher::Rancher;
use super::router::get_path_cluster;
use super::steve;
use super::store::{Change, Key, LOCAL};
use super::tunnel::find_steve_access_error;

pub(super) enum WatchSession {
    Norman(NormanSession),
    Steve(SteveSession),
}

impl WatchSession {
    /// Opens a session for an upgrade request, or returns the error response.
    pub fn open(rancher: &Rancher, request: &Request) -> Result<Self, Response> {
        let segments = request.decode_path_segments();
        let path: Vec<&str> = segments.iter().map(String::as_str).collect();
        let caller =
            authenticate(rancher, request, get_path_cluster(&path)).ok_or_else(build_unauthenticated_response)?;
        let cluster = match &path[..] {
            ["v3", rest @ ..] => return NormanSession::open(rancher, request, caller, rest).map(Self::Norman),
            ["v1", "subscribe"] => LOCAL,
            ["k8s", "clusters", cluster, "v1", "subscribe"] => cluster,
            _ => return Err(Response::route_not_found()),
        };
        if let Some(error_response) = find_steve_access_error(rancher, &caller, cluster) {
            return Err(error_response);
        }
        Ok(Self::Steve(SteveSession { caller, cluster: cluster.to_owned(), subscriptions: Vec::new() }))
    }

    /// Handles a `frame` from the client, and returns the frames to send in response.
    pub fn receive(&mut self, rancher: &Rancher, frame: &Value) -> Vec<Value> {
        match self {
            Self::Norman(_) => Vec::new(),
            Self::Steve(session) => session.receive(rancher, frame),
        }
    }

    /// Returns the pending frames, or `None` if the server closes the socket.
    pub fn poll(&mut self, rancher: &Rancher) -> Option<Vec<Value>> {
        match self {
            Self::Norman(session) => session.poll(rancher),
            Self::Steve(session) => session.poll(rancher),
        }
    }
}

pub(super) struct NormanSession {
    request: Request,
    caller: Caller,
    cluster: String,
    project: String,
    schemas: Vec<&'static Schema>,
    last_revision: u64,
}

impl NormanSession {
    fn open(rancher: &Rancher, request: &Request, caller: Caller, path: &[&str]) -> Result<Self, Response> {
        let (root, cluster, project, _) = split_root(path);
        let requested_types: Vec<_> =
            request.iter_parameters().filter(|(name, _)| name == "resourceTypes").map(|(_, id)| id).collect();
        let is_requested =
            |schema: &&Schema| requested_types.is_empty() || requested_types.iter().any(|id| id == schema.id);
        let schemas = schemas::list_served_schemas(rancher.options.version).filter(|schema| schema.root == root);
        let schemas: Vec<_> = schemas.filter(is_requested).collect();
        if schemas.is_empty() {
            return Err(ApiError::new(404, "NotFound", "no resources types matched").into_norman_response());
        }
        let (cluster, project) = (cluster.to_owned(), project.to_owned());
        Ok(Self {
            request: request.clone(),
            caller,
            cluster,
            project,
            schemas,
            last_revision: rancher.store.revision(),
        })
    }

    fn poll(&mut self, rancher: &Rancher) -> Option<Vec<Value>> {
        if self.last_revision == rancher.store.revision() {
            return Some(Vec::new());
        }
        let current_caller = self.caller.with_current_permissions(rancher);
        let previous_caller = std::mem::replace(&mut self.caller, current_caller);
        let Self { request, caller, cluster, project, .. } = &*self;
        let mut frames = Vec::new();
        for event in rancher.store.list_changes_since(self.last_revision)? {
            for schema in self.schemas.iter().filter(|schema| schema.resource == event.key.resource) {
                // The permissions on an object can be deleted with it.
                let caller = if event.change == Change::Removed { &previous_caller } else { caller };
                let call = RequestContext { request, caller, schema, cluster, project };
                let is_in_scope = event.key.cluster == call.get_storage_cluster()
                    && call.is_in_scope(rancher, &event.key, &event.object);
                if is_in_scope && call.can_read(&event.key, &event.object) {
                    let name = if event.change == Change::Removed { "resource.remove" } else { "resource.change" };
                    let data = View::new(rancher, schema, caller).render_object(&event.key, &event.object);
                    frames.push(json!({"name": name, "data": data}));
                }
            }
        }
        self.last_revision = rancher.store.revision();
        Some(frames)
    }
}

pub(super) struct SteveSession {
    caller: Caller,
    cluster: String,
    subscriptions: Vec<Subscription>,
}

struct Subscription {
    /// The fields of the subscribe frame that are copied into every event.
    topic: Value,
    collection: Key,
    selector: Selector,
    last_revision: u64,
    epoch: u64,
}

fn build_frame(topic: &Value, name: &str, data: Value) -> Value {
    let mut frame = topic.clone();
    frame.put(&["name"], name);
    frame.put(&["data"], data);
    frame
}

fn build_control_frame(topic: &Value, name: &str) -> Value {
    build_frame(topic, name, json!({"type": "subscribe", "links": {}}))
}

fn build_error_frames(topic: &Value, message: &str) -> Vec<Value> {
    vec![build_frame(topic, "resource.error", json!({"error": message})), build_control_frame(topic, "resource.stop")]
}

impl SteveSession {
    fn receive(&mut self, rancher: &Rancher, request_frame: &Value) -> Vec<Value> {
        let is_topic =
            |(key, _): &(&String, &Value)| matches!(key.as_str(), "resourceType" | "namespace" | "id" | "selector");
        let topic: Value =
            request_frame.iter_entries().filter(is_topic).map(|(key, value)| (key.clone(), value.clone())).collect();
        let existing_index = self.subscriptions.iter().position(|subscription| subscription.topic == topic);
        match existing_index {
            Some(index) if request_frame["stop"] == true => {
                vec![build_control_frame(&self.subscriptions.remove(index).topic, "resource.stop")]
            }
            None if request_frame["stop"] != true => {
                self.subscribe(rancher, topic, request_frame["resourceVersion"].get_string().parse().ok())
            }
            _ => Vec::new(),
        }
    }

    fn subscribe(&mut self, rancher: &Rancher, topic: Value, since: Option<u64>) -> Vec<Value> {
        let kind = topic["resourceType"].get_string();
        let Some(resource) = steve::find_type(rancher, &self.caller, &self.cluster, kind) else {
            return build_error_frames(&topic, &format!("failed to find schema {kind}"));
        };
        let Ok(selector) = Selector::parse_labels(topic["selector"].get_string()) else {
            return build_error_frames(
                &topic,
                &format!("the mock does not support the selector {}", topic["selector"]),
            );
        };
        let collection = Key::new(&self.cluster, resource, topic["namespace"].get_string(), "");
        let mut frames = vec![build_control_frame(&topic, "resource.start")];
        let last_revision = since.unwrap_or(rancher.store.revision());
        let subscription = Subscription { topic, collection, selector, last_revision, epoch: rancher.watch_epoch };
        // Without a revision, a Kubernetes watch first sends the existing objects. The SQL cache does not.
        if since.is_none() && !rancher.has_sql_cache() {
            let objects = kubernetes::list_objects(rancher, &subscription.collection)
                .filter(|(key, _)| self.caller.can_view(key));
            frames.extend(objects.filter_map(|(key, object)| {
                subscription.build_event_frame(rancher, Change::Created, &key, object, last_revision)
            }));
        }
        self.subscriptions.push(subscription);
        frames
    }

    fn poll(&mut self, rancher: &Rancher) -> Option<Vec<Value>> {
        let mut frames = Vec::new();
        let caller = self.caller.with_current_permissions(rancher);
        // Steve stops a user's subscriptions when their permissions change.
        let has_new_permissions = caller.permissions != self.caller.permissions;
        self.subscriptions.retain_mut(|subscription| {
            if subscription.epoch != rancher.watch_epoch || has_new_permissions {
                frames.push(build_control_frame(&subscription.topic, "resource.stop"));
                return false;
            }
            let Some(events) = rancher.store.list_changes_since(subscription.last_revision) else {
                frames.extend(build_error_frames(&subscription.topic, "tooOld: too old resource version"));
                return false;
            };
            for event in events.filter(|event| caller.can_view(&event.key)) {
                frames.extend(subscription.build_event_frame(
                    rancher,
                    event.change,
                    &event.key,
                    &event.object,
                    event.revision,
                ));
            }
            subscription.last_revision = rancher.store.revision();
            true
        });
        self.caller = caller;
        rancher.tunnels.contains(&self.cluster).then_some(frames)
    }
}

impl Subscription {
    fn build_event_frame(
        &self,
        rancher: &Rancher,
        change: Change,
        key: &Key,
        object: &Value,
        revision: u64,
    ) -> Option<Value> {
        let is_match = self.collection.contains_key(key)
            && self.topic["id"].as_str().is_none_or(|id| id == key.format_id('/') || id == key.name)
            && self.selector.matches(object);
        let name = match change {
            Change::Created => "resource.create",
            Change::Updated => "resource.change",
            Change::Removed => "resource.remove",
        };
        is_match.then(|| {
            let mut frame = build_frame(&self.topic, name, steve::render_object(rancher, key, object));
            frame.put(&["revision"], revision.to_string());
            if rancher.is_2_11() {
                frame.merge(&json!({"resourceType": null, "namespace": null}));
            }
            frame
        })
    }
}
