//! The steps that the suite runs for every resource type: create, read, change, clear, apply again, delete.

use rancher_sdk::{Api, ApiKind, Outcome, Resource};
use serde_json::{Value, json};

use crate::suite::{Suite, TestResult, create_wait, get_id, require};

/// In an expected value, matches any non-empty string.
pub const ANY_NONEMPTY_STRING: &str = "<any non-empty string>";

/// In an expected value, matches `false`, `0` or no value, since Go omits zero values. `null` matches only a missing or
/// empty value.
pub const ZERO_VALUE: &str = "<zero value>";

/// The Kubernetes collection that stores the objects of a type.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub cluster: &'a str,
    /// Such as `apis/storage.k8s.io/v1`.
    pub api: &'a str,
    pub plural: &'a str,
}

pub fn locate_management_type(plural: &str) -> Location<'_> {
    Location { cluster: "local", api: "apis/management.cattle.io/v3", plural }
}

pub fn locate_core_type<'a>(cluster: &'a str, plural: &'a str) -> Location<'a> {
    Location { cluster, api: "api/v1", plural }
}

/// An applied object, with the desired state that each step changes and checks.
pub struct TrackedObject<'a, K> {
    suite: &'a Suite,
    api: Api<K>,
    location: Location<'a>,
    desired: K,
    pub id: String,
    /// Whether the object has the label and annotation `mark`, which later applies omit and must preserve.
    is_marked: bool,
}

impl Suite {
    /// Creates `desired`, checks `get` and `list`, and checks that the Kubernetes object contains `expected`.
    pub async fn create_object<'a, K: Resource>(
        &'a self,
        api: Api<K>,
        location: Location<'a>,
        desired: K,
        expected: Value,
    ) -> TestResult<TrackedObject<'a, K>> {
        let marks = json!({"labels": {"mark": "kept"}, "annotations": {"mark": "kept"}});
        let applied = api.apply(&with_metadata(&api, &desired, marks)?).await?;
        require(
            applied.outcome == Outcome::Created,
            format!("the first apply returned {}, expected Created", applied.outcome),
        )?;
        let tracked =
            TrackedObject { suite: self, id: get_id(&applied.object), api, location, desired, is_marked: true };
        require(
            get_id(&tracked.api.get(&tracked.id).await?) == tracked.id,
            "`get` returned an object with another ID",
        )?;
        create_wait().poll_until("the object to be listed", || tracked.is_listed()).await?;
        tracked.check(&expected).await?;
        Ok(tracked)
    }

    /// Tracks the built-in object `id` without creating it.
    pub fn track_object<'a, K: Resource>(
        &'a self,
        api: Api<K>,
        location: Location<'a>,
        id: &str,
        desired: K,
    ) -> TrackedObject<'a, K> {
        TrackedObject { suite: self, api, location, desired, id: id.to_owned(), is_marked: false }
    }
}

fn with_metadata<K: Resource>(api: &Api<K>, object: &K, metadata: Value) -> TestResult<K> {
    let mut object = serde_json::to_value(object)?;
    let parent = if api.resource_type().api_kind() == ApiKind::Steve { &mut object["metadata"] } else { &mut object };
    for (key, value) in metadata.as_object().into_iter().flatten() {
        parent[key] = value.clone();
    }
    Ok(serde_json::from_value(object)?)
}

impl<K: Resource> TrackedObject<'_, K> {
    async fn is_listed(&self) -> rancher_sdk::Result<rancher_sdk::Check> {
        let is_listed = self.api.list().into_vec().await?.iter().any(|object| object.id() == Some(&self.id));
        Ok(if is_listed { rancher_sdk::Check::Done(()) } else { rancher_sdk::Check::pending("absent") })
    }

    /// Waits until the object is ready, and checks that a second apply changes nothing.
    pub async fn wait_until_ready(self) -> TestResult<Self> {
        self.api.wait_ready(&self.id, create_wait()).await?;
        self.check(&json!({})).await.map(|()| self)
    }

    /// Applies a changed object, and checks that the Kubernetes object then contains `expected`.
    pub async fn apply_change(mut self, change: impl FnOnce(K) -> K, expected: Value) -> TestResult<Self> {
        self.desired = change(self.desired);
        let outcome = self
            .api
            .apply(&self.desired)
            .await
            .map_err(|error| format!("applying the change to {expected}: {error}"))?
            .outcome;
        require(outcome == Outcome::Updated, format!("applying the change to {expected}: {outcome}"))?;
        self.check(&expected).await.map(|()| self)
    }

    /// Adds a label and then clears all labels, which is all that some types allow.
    /// No other field may change.
    pub async fn check_label_changes(mut self) -> TestResult<Self> {
        let mut before = self.read_stored().await?;
        before["metadata"] = json!({"annotations": get_user_annotations(&before)});
        before["status"] = json!({});
        let labelled = with_metadata(&self.api, &self.desired, json!({"labels": {"tier": "two"}}))?;
        self = self.apply_change(|_| labelled, json!({"metadata": {"labels": {"tier": "two"}}})).await?;
        let cleared = with_metadata(&self.api, &self.desired, json!({"labels": null}))?;
        self.is_marked = false;
        let expected = json!({"metadata": {"labels": {"tier": null, "mark": null}, "annotations": {"mark": "kept"}}});
        self = self.apply_change(|_| cleared, expected).await?;
        require_subset("", &before, &self.read_stored().await?).map(|()| self)
    }

    pub async fn check(&self, expected: &Value) -> TestResult {
        let stored = self.read_stored().await?;
        require_subset("", expected, &stored)?;
        if self.is_marked {
            require_subset(
                "",
                &json!({"metadata": {"labels": {"mark": "kept"}, "annotations": {"mark": "kept"}}}),
                &stored,
            )?;
        }
        let again = self.api.apply(&self.desired).await?;
        require(
            matches!(again.outcome, Outcome::Unchanged | Outcome::NotCompared),
            format!("a second apply changed {:?}", again.changes),
        )
    }

    async fn read_stored(&self) -> rancher_sdk::Result<Value> {
        let Location { cluster, api, plural } = self.location;
        let path = match self.id.split_once([':', '/']) {
            Some((namespace, name)) => format!("{api}/namespaces/{namespace}/{plural}/{name}"),
            None => format!("{api}/{plural}/{}", self.id),
        };
        self.suite.read_stored(cluster, &path).await
    }

    pub async fn delete(self) -> TestResult {
        self.api.delete_and_wait(&self.id, create_wait()).await?;
        require(
            self.read_stored().await.is_err_and(|error| error.is_not_found()),
            "the Kubernetes object still exists after delete_and_wait",
        )
    }

    /// Deletes without waiting, for an object whose finalizers need a running pod.
    pub async fn start_deletion(self) -> TestResult {
        self.api.delete(&self.id).await?;
        match self.read_stored().await {
            Ok(stored) => require_subset("", &json!({"metadata": {"deletionTimestamp": ANY_NONEMPTY_STRING}}), &stored),
            Err(error) => require(error.is_not_found(), error.to_string()),
        }
    }
}

/// Returns the annotations that no controller writes. Those of `field.cattle.io` are fields of the `/v3` object.
fn get_user_annotations(stored: &Value) -> Value {
    let annotations = stored["metadata"]["annotations"].as_object().into_iter().flatten();
    let is_own = |key: &str| {
        // After a move, a controller updates this annotation asynchronously.
        let is_field = key.starts_with("field.cattle.io/") && !key.ends_with("/resourceQuotaProjectId");
        is_field || !key.contains("cattle.io/")
    };
    // The server writes a cleared field as "null", and later as "{}".
    annotations
        .filter(|(key, value)| is_own(key) && *value != "null")
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// Requires every field of `expected` in `stored`. A string that contains JSON is compared as JSON.
pub fn require_subset(path: &str, expected: &Value, stored: &Value) -> TestResult {
    let is_match = match (expected, stored) {
        (Value::Object(_), Value::String(text)) => {
            return require_subset(path, expected, &text.parse().unwrap_or_default());
        }
        (Value::Object(members), _) => {
            return members
                .iter()
                .try_for_each(|(key, member)| require_subset(&format!("{path}/{key}"), member, &stored[key]));
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            return items.iter().zip(others).try_for_each(|(item, other)| require_subset(path, item, other));
        }
        (Value::Null, _) => {
            let is_cleared_annotation = path.contains("/annotations/") && stored == "null";
            is_cleared_annotation || [json!(null), json!(""), json!([]), json!({})].contains(stored)
        }
        _ if expected == ZERO_VALUE => [json!(null), json!(false), json!(0)].contains(stored),
        (_, Value::String(text)) if expected == ANY_NONEMPTY_STRING => !text.is_empty(),
        _ => expected == stored,
    };
    require(is_match, format!("Kubernetes has {stored} at {path}, not {expected}"))
}
