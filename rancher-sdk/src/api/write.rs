//! Creates and updates.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::{ApplyOptions, DesiredObject, Endpoint};
use crate::change::merge::Merge;
use crate::change::{body, fields, machines};
use crate::resource::Identity;
use crate::{ApiKind, Diff, Error, FieldPath, LossKind, Method, Result, RetryPolicy, object};

/// The inputs of an update, other than the desired and stored objects.
#[derive(Clone, Debug, Default)]
pub(crate) struct UpdateSpec {
    pub options: ApplyOptions,
    /// The fields that were declared before and no longer are. This makes the merge three-way.
    pub removed_fields: BTreeSet<FieldPath>,
    /// The write-only values to send. Others are sent only where the server needs them with another change.
    pub changed_secrets: BTreeSet<FieldPath>,
}

/// An object before and after an update, and the difference.
pub(crate) struct PlannedUpdate {
    pub before: Value,
    pub after: Value,
    pub diff: Diff,
}

/// Controllers write to a new object many times a second, so conflicts occur in bursts.
pub(crate) fn build_conflict_retry_policy() -> RetryPolicy {
    RetryPolicy::default().with_retries(12).with_backoff(Duration::from_millis(10), Duration::from_millis(500))
}

impl Endpoint {
    /// Builds the request body that creates `desired`.
    pub fn build_create_body(&self, desired: &DesiredObject) -> Result<Value> {
        let mut object = self.normalize_desired(None, desired);
        if let Some(label) = self.resource.rules.project_label
            && let super::ApiScope::Project(project_id) = &self.scope
            && matches!(object["labels"], Value::Null | Value::Object(_))
        {
            object["labels"][label] = project_id.rsplit(':').next().into();
        }
        body::build_create_body(&self.resource, &object)
    }

    /// Lists the paths of the updatable values that `desired` sets, excluding those that identify the object.
    pub fn list_declared_fields(&self, desired: &DesiredObject) -> BTreeSet<FieldPath> {
        let mut paths = fields::list_leaf_paths(&self.resource, &self.normalize_desired(None, desired));
        paths.retain(|path| match path.as_slice() {
            [key] if self.resource.api_kind == ApiKind::Steve => !matches!(&**key, "apiVersion" | "kind" | "_type"),
            [key] => !self.resource.rules.identity.uses_key(key),
            [parent, key] => parent != "metadata" || !matches!(&**key, "name" | "namespace" | "generateName"),
            _ => true,
        });
        paths
    }

    /// Lists the updatable values of `desired` that the server does not return.
    pub fn list_write_only_values(&self, desired: &DesiredObject) -> BTreeMap<FieldPath, Value> {
        fields::list_write_only_values(&self.resource, &self.normalize_desired(None, desired))
    }

    /// Merges `desired` into `stored`. This does not check the approval, so that a plan can show the losses.
    pub fn plan_update(&self, stored: Value, desired: &DesiredObject, spec: &UpdateSpec) -> Result<PlannedUpdate> {
        let ApplyOptions { write_only, replace_maps, drop_pools, send_zeros } = spec.options;
        let merge = Merge { api_kind: self.resource.api_kind, write_only, replace_maps, drop_pools, send_zeros };
        let (resource, mut desired, mut stored) =
            (&self.resource, self.normalize_desired(Some(&stored), desired), stored);
        self.keep_stored_name(&mut desired);
        machines::fill_unmanaged_pools(resource, &mut stored, &desired);

        let mut updated = merge.merge_desired(resource, &stored, &desired);
        if updated != stored && (resource.rules.is_missing_secrets)(&stored) {
            updated = Merge { write_only: true, ..merge }.merge_desired(resource, &stored, &desired);
        }
        fields::remove_fields(resource, &desired, &mut updated, &spec.removed_fields);
        let not_compared =
            fields::add_write_only_values(resource, [&stored, &desired], &mut updated, &spec.changed_secrets);

        let mut update = self.compare_versions(stored, updated)?;
        update.diff.not_compared = not_compared;
        if drop_pools {
            let omitted_pools = machines::list_omitted_pools(resource, &update.before, &desired);
            for loss in update.diff.losses.iter_mut().filter(|loss| loss.kind == LossKind::MachineDeletion) {
                loss.is_requested |= loss.name.rsplit('/').next().is_some_and(|pool| omitted_pools.contains(&pool));
            }
        }
        Ok(update)
    }

    fn normalize_desired(&self, stored: Option<&Value>, desired: &DesiredObject) -> Value {
        let mut object = desired.object.clone();
        (self.resource.rules.normalize)(stored, &mut object);
        object
    }

    /// An existing object keeps its namespace, regardless of a builder's default.
    /// One that is identified by something other than its name also keeps the name that it was created with.
    fn keep_stored_name(&self, desired: &mut Value) {
        let identity = self.resource.rules.identity;
        if let Some(Value::Object(metadata)) = desired.get_mut("metadata") {
            metadata.remove("namespace");
            if matches!(identity, Identity::OnePerNamespace) {
                metadata.remove("name");
            }
        }
        if let (Identity::Binding(_), Value::Object(keys)) = (identity, desired) {
            keys.remove("name");
        }
    }

    /// Compares two versions of an object, and classifies each change.
    pub fn compare_versions(&self, mut before: Value, mut after: Value) -> Result<PlannedUpdate> {
        machines::check_pool_names(&self.resource, &after)?;
        machines::fill_unmanaged_pools(&self.resource, &mut before, &after);
        (self.resource.rules.predict_mutation)(&before, &mut after);
        let diff = Diff::from_update(&self.resource, &before, &after);
        for change in &diff.changes {
            body::check_field_is_mutable(&self.resource, &change.path, change.after.is_none())?;
        }
        Ok(PlannedUpdate { before, after, diff })
    }

    /// Reads the object and stores the update that `plan` computes from it. Retries both steps after a conflict.
    pub async fn modify_object(
        &self,
        id: &str,
        is_idempotent: bool,
        plan: &(dyn Fn(Value) -> Result<PlannedUpdate> + Sync),
    ) -> Result<Value> {
        let attempt = || async { self.store_update(&plan(self.get(id).await?)?, is_idempotent).await };
        build_conflict_retry_policy().run_while(|error| self.is_stale_write(error), attempt).await
    }

    /// `/v3` resolves conflicts itself, and responds with 409 for errors that a retry cannot resolve.
    pub fn is_stale_write(&self, error: &Error) -> bool {
        error.is_conflict()
            && (self.resource.api_kind == ApiKind::Steve || error.message().contains("has been modified"))
    }

    /// Checks the approval for `update`, writes it unless it changes nothing, and returns the resulting object.
    ///
    /// If the response to a `/v1` write is lost, the retry conflicts with the first attempt, and the change is applied
    /// a second time. Set `is_idempotent` only if applying the change twice is harmless.
    pub async fn store_update(&self, update: &PlannedUpdate, is_idempotent: bool) -> Result<Value> {
        let PlannedUpdate { before, after, diff } = update;
        self.approval.check(&diff.losses)?;
        let id = object::get_id(before).unwrap_or_default();
        let action = self.resource.rules.changed_by_action.filter(|field| before[field.key] != after[field.key]);
        if let Some(field) = action {
            let input = json!({ field.input: after[field.key].as_str().unwrap_or_default() });
            self.build_item_request(Method::POST, id)
                .query("action", field.action)
                .json(&input)
                .with_idempotent(true)
                .send()
                .await?;
        }
        let after_action = if action.is_some() { Some(self.get(id).await?) } else { None };
        if diff.changes.iter().all(|change| action.is_some_and(|field| change.path == [field.key])) {
            return Ok(after_action.unwrap_or_else(|| before.clone()));
        }
        let mut body = body::build_update_body(&self.resource, before, after)?;
        if let (Some(field), Some(stored)) = (action, &after_action) {
            keep_action_result(&mut body, stored, field.key);
        }
        self.run_pre_write(&body).await?;
        let is_idempotent = is_idempotent || self.resource.api_kind == ApiKind::Norman;
        self.send_write(|| self.build_item_request(Method::PUT, id).with_idempotent(is_idempotent), &body).await
    }
}

/// Prevents `body` from reverting the field `key`, which an action set. `/v3` stores it as a label and an annotation.
fn keep_action_result(body: &mut Value, stored: &Value, key: &str) {
    let metadata_key = format!("field.cattle.io/{key}");
    body.as_object_mut().and_then(|fields| fields.remove(key));
    for map in ["labels", "annotations"] {
        let Some(entries) = body.get_mut(map).and_then(Value::as_object_mut) else { continue };
        entries.remove(&metadata_key);
        entries.extend(stored[map].get(&metadata_key).map(|value| (metadata_key.clone(), value.clone())));
    }
}
