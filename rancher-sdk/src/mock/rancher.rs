//! The state of the mock server, and the writes that all its APIs share.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use jiff::Timestamp;
use rancher_sdk_core::model::Field;
use serde_json::Value;

use super::authentication::Caller;
use super::error::{ApiError, ApiResult};
use super::helm::Helm;
use super::json::Json;
use super::resources::{CLUSTERS, NAMESPACES, PROJECTS, SETTINGS};
use super::store::{Key, LOCAL, Store};

/// Defers the deletion of one object, as `Resource::finalized` does for all objects of a type.
pub(super) const CONTROLLER_FINALIZER: &str = "controller.cattle.io/cleanup";

/// The Rancher release that the mock simulates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerVersion {
    /// Rancher 2.11, the last release that supports RKE1.
    V2_11,
    /// Rancher 2.15.
    #[default]
    V2_15,
}

impl ServerVersion {
    /// Returns the version as the server reports it, such as `v2.15.0`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V2_11 => "v2.11.1",
            Self::V2_15 => "v2.15.0",
        }
    }

    pub(super) fn has_field(self, field: &Field) -> bool {
        field.only_in.is_empty() || field.only_in.iter().any(|minor| self.as_str()[1..].starts_with(minor))
    }

    pub(super) fn build_kubernetes_version(self) -> Value {
        let minor = if self == Self::V2_11 { "31" } else { "34" };
        serde_json::json!({
            "major": "1", "minor": minor, "gitVersion": format!("v1.{minor}.0"), "gitCommit": "", "gitTreeState": "",
            "buildDate": format_current_time(), "goVersion": "", "compiler": "gc", "platform": "linux/amd64",
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub version: ServerVersion,
    pub sql_cache: Option<bool>,
    pub auto_connect: bool,
    pub lag: u32,
    pub fresh_install: bool,
    pub webhook: bool,
    pub webhook_cache_lag: u32,
}

pub(super) struct Rancher {
    pub options: Options,
    /// The origin of every link.
    pub url: String,
    pub store: Store,
    /// The passwords by user ID.
    pub passwords: BTreeMap<String, String>,
    /// The clusters whose agent has a tunnel open.
    pub tunnels: BTreeSet<String>,
    pub helm: Helm,
    /// Incremented whenever Rancher would end its `/v1` watches.
    pub watch_epoch: u64,
    /// The objects to reconcile, each with the tick at which it is due.
    pub work_queue: VecDeque<(u64, Key)>,
    /// The new objects that are missing from the webhook's cache, each with the last tick at which it is missing.
    pub uncached: VecDeque<(u64, Key)>,
    pub ticks: u64,
    /// The caller of the request that is being handled, for the admission of its writes. `None` for an administrator.
    pub restricted_caller: Option<Caller>,
    random: RandomState,
    sample_count: u64,
}

impl Rancher {
    pub fn new(options: Options, url: String) -> Self {
        Self {
            options,
            url,
            store: Store::default(),
            passwords: BTreeMap::new(),
            tunnels: BTreeSet::new(),
            helm: Helm::default(),
            watch_epoch: 0,
            work_queue: VecDeque::new(),
            uncached: VecDeque::new(),
            ticks: 0,
            restricted_caller: None,
            random: RandomState::new(),
            sample_count: 0,
        }
    }

    pub fn is_2_11(&self) -> bool {
        self.options.version == ServerVersion::V2_11
    }

    pub fn has_sql_cache(&self) -> bool {
        self.options.sql_cache.unwrap_or(!self.is_2_11())
    }

    /// Returns the value of the setting `name`, or its default if the value is empty.
    pub fn get_setting(&self, name: &str) -> &str {
        let Some(setting) = self.store.get(&Key::new_local(SETTINGS, name)) else { return "" };
        Some(setting["value"].get_string()).filter(|value| !value.is_empty()).unwrap_or(setting["default"].get_string())
    }

    pub fn get(&self, key: &Key) -> ApiResult<&Value> {
        self.store.get(key).ok_or_else(|| ApiError::not_found(key))
    }

    /// The namespace that stores the bindings and secrets of `project`. Without the webhook it is the project's name.
    pub fn get_backing_namespace<'a>(&'a self, project: &'a Key) -> &'a str {
        self.store
            .get(project)
            .and_then(|stored| stored["status"]["backingNamespace"].as_str())
            .unwrap_or(&project.name)
    }

    /// The project that has `namespace` as its backing namespace.
    pub fn find_backed_project(&self, namespace: &str) -> Option<Key> {
        let mut projects = self.store.list(LOCAL, PROJECTS).map(|(key, _)| key);
        projects.find(|key| namespace.ends_with(&key.name) && self.get_backing_namespace(key) == namespace)
    }

    /// Returns the object `key` unless it is still missing from the webhook's cache.
    pub fn get_cached(&self, key: &Key) -> Option<&Value> {
        self.store.get(key).filter(|_| !self.uncached.iter().any(|(_, uncached)| uncached == key))
    }

    /// Creates the object `key` unless it exists.
    pub fn create_if_absent(&mut self, key: &Key, mut object: Value) {
        if self.store.get(key).is_some() {
            return;
        }
        let uid = [8, 4, 4, 4, 12].map(|length| self.sample_alphabet(length, b"0123456789abcdef")).join("-");
        object.put(&["apiVersion"], key.resource.format_api_version());
        object.put(&["kind"], key.resource.kind);
        object.put(&["metadata", "name"], key.name.as_str());
        object.put(&["metadata", "uid"], uid);
        object.put(&["metadata", "creationTimestamp"], format_current_time());
        if key.resource.namespaced {
            object.put(&["metadata", "namespace"], key.namespace.as_str());
        }
        if key.resource.is_custom() {
            object.put(&["metadata", "generation"], 1);
        }
        label_namespace(key, &mut object);
        if key.resource == NAMESPACES {
            object.put(&["spec", "finalizers"], vec!["kubernetes"]);
            object.put(&["status", "phase"], "Active");
        }
        self.store.put(key, object);
        self.enqueue(key);
    }

    /// Applies `change` to the object `key` if it exists.
    pub fn edit(&mut self, key: &Key, change: impl FnOnce(&mut Value)) {
        let Some(stored) = self.store.get(key) else { return };
        let mut object = stored.clone();
        change(&mut object);
        label_namespace(key, &mut object);
        if let Some(generation) = stored["metadata"]["generation"].as_i64() {
            let affects_generation = |(key, _): &(&String, &Value)| !matches!(key.as_str(), "metadata" | "status");
            let changed =
                !stored.iter_entries().filter(affects_generation).eq(object.iter_entries().filter(affects_generation));
            object.put(&["metadata", "generation"], generation + i64::from(changed));
        }
        if self.store.put(key, object) {
            self.enqueue(key);
        }
    }

    /// Deletes an object, or marks it for its controller to delete.
    pub fn delete(&mut self, key: &Key) {
        let has_finalizers = |object: &Value| !object["metadata"]["finalizers"].as_slice().is_empty();
        if !key.resource.finalized && !self.store.get(key).is_some_and(has_finalizers) {
            return self.store.remove(key);
        }
        self.edit(key, |object| {
            if !is_being_deleted(object) {
                object.put(&["metadata", "deletionTimestamp"], format_current_time());
            }
        });
    }

    /// Adds `key` to the controllers' work queue, unless it is enqueued already.
    pub fn enqueue(&mut self, key: &Key) {
        if !self.work_queue.iter().any(|(_, queued)| queued == key) {
            self.work_queue.push_back((self.ticks + u64::from(self.options.lag), key.clone()));
        }
    }

    pub fn enqueue_cluster(&mut self, cluster: &str) {
        self.enqueue(&Key::new(LOCAL, CLUSTERS, "", cluster));
    }

    /// Returns `length` random characters from Kubernetes' alphabet for generated names.
    pub fn generate_random_string(&mut self, length: usize) -> String {
        self.sample_alphabet(length, b"bcdfghjklmnpqrstvwxz2456789")
    }

    /// Returns `key` with an unused name that consists of `prefix` and five random characters.
    pub fn generate_name(&mut self, mut key: Key, prefix: &str) -> Key {
        loop {
            key.name = format!("{prefix}{}", self.generate_random_string(5));
            if self.store.get(&key).is_none() {
                return key;
            }
        }
    }

    fn sample_alphabet(&mut self, length: usize, alphabet: &[u8]) -> String {
        let letter = |_| {
            self.sample_count += 1;
            char::from(alphabet[self.random.hash_one(self.sample_count) as usize % alphabet.len()])
        };
        (0..length).map(letter).collect()
    }
}

/// Sets the label `kubernetes.io/metadata.name` on a namespace, as Kubernetes does on every write.
fn label_namespace(key: &Key, object: &mut Value) {
    if key.resource == NAMESPACES {
        object.put(&["metadata", "labels", "kubernetes.io/metadata.name"], key.name.as_str());
    }
}

pub(super) fn is_being_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Returns whether `object` has a finalizer that the mock's controllers do not remove automatically.
pub(super) fn has_blocking_finalizer(object: &Value) -> bool {
    let is_rancher_finalizer = |finalizer: &Value| {
        finalizer == CONTROLLER_FINALIZER || finalizer.get_string().starts_with("wrangler.cattle.io/")
    };
    !object["metadata"]["finalizers"].as_slice().iter().all(is_rancher_finalizer)
}

pub(super) fn format_current_time() -> String {
    format!("{:.0}", Timestamp::now())
}

/// Returns whether `name` is an RFC 1123 label or, with `allows_dots`, an RFC 1123 subdomain.
pub(super) fn is_dns_name(name: &str, allows_dots: bool) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |letter: u8| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == b'-';
        !label.is_empty() && label.bytes().all(is_allowed) && !label.starts_with('-') && !label.ends_with('-')
    };
    if allows_dots { name.len() <= 253 && name.split('.').all(is_label) } else { name.len() <= 63 && is_label(name) }
}
