//! Client writes, and the admission checks and mutations that rancher-webhook applies to their Kubernetes objects.

mod access;
mod management;
mod provisioning;

use serde_json::Value;

pub(super) use self::access::check_namespace_assignment;
use super::authorization::Verb;
use super::error::{ApiError, ApiResult};
use super::json::Json;
use super::rancher::{Rancher, is_being_deleted};
use super::resources::*;
use super::store::{Key, LOCAL};

impl Rancher {
    /// Creates an object on behalf of a client. Fails if the caller has no permission, the name is in use, the
    /// namespace is missing or terminating, or the webhook rejects the object.
    pub fn create(&mut self, key: &Key, mut object: Value) -> ApiResult<()> {
        if let Some(caller) = &self.restricted_caller {
            caller.require_permission(Verb::Create, key)?;
        }
        if key.resource.namespaced {
            let namespace = self.get(&Key::new(&key.cluster, NAMESPACES, "", &key.namespace))?;
            if is_being_deleted(namespace) {
                return Err(ApiError::from_key(
                    key,
                    403,
                    "Forbidden",
                    "is forbidden: its namespace is being terminated",
                ));
            }
        }
        if self.store.get(key).is_some() {
            return Err(ApiError::from_key(key, 409, "AlreadyExists", "already exists"));
        }
        admit_write(self, key, &mut object)?;
        self.create_if_absent(key, object);
        self.uncached.push_back((self.ticks + u64::from(self.options.webhook_cache_lag), key.clone()));
        // A new cluster changes its creator's permissions.
        self.watch_epoch += u64::from(key.resource == CLUSTERS);
        Ok(())
    }

    /// Replaces an object on behalf of a client, if the webhook admits the new version.
    pub fn update(&mut self, key: &Key, mut object: Value) -> ApiResult<()> {
        admit_write(self, key, &mut object)?;
        self.edit(key, |stored| *stored = object);
        Ok(())
    }

    /// Deletes an object on behalf of a client, if the webhook admits the deletion.
    pub fn request_deletion(&mut self, key: &Key) -> ApiResult<()> {
        self.get(key)?;
        admit_delete(self, key)?;
        self.delete(key);
        Ok(())
    }
}

/// Validates and mutates `object` before it is stored. It is a create if `key` does not exist.
fn admit_write(rancher: &Rancher, key: &Key, object: &mut Value) -> ApiResult<()> {
    access::check_write(rancher, key, object)?;
    if !is_enabled(rancher, key) {
        return Ok(());
    }
    let is_create = rancher.store.get(key).is_none();
    match key.resource {
        resource if resource == CLUSTERS => management::mutate_cluster(object),
        resource if resource == CLUSTERS_V2 => provisioning::mutate_cluster(rancher, key, object)?,
        resource if resource == PROJECTS => {
            management::validate_project(rancher, key, object, is_create)?;
            if is_create {
                object.put(&["status", "backingNamespace"], key.format_id('-'));
            }
        }
        resource if (resource == PROJECT_BINDINGS || resource == CLUSTER_BINDINGS) && is_create => {
            management::validate_binding(rancher, key, object)?;
        }
        _ => {}
    }
    Ok(())
}

/// Validates the deletion of `key`.
fn admit_delete(rancher: &Rancher, key: &Key) -> ApiResult<()> {
    if is_enabled(rancher, key) && key.resource == ROLE_TEMPLATES {
        management::validate_role_template_deletion(rancher, key)?;
    }
    Ok(())
}

fn is_enabled(rancher: &Rancher, key: &Key) -> bool {
    rancher.options.webhook && key.cluster == LOCAL
}

/// The error with which the Kubernetes API server relays a webhook's denial.
fn create_denial(key: &Key, status: u16, code: &'static str, reason: &str) -> ApiError {
    let webhook = format!("rancher.cattle.io.{}", key.resource.append_group(key.resource.plural));
    ApiError::new(status, code, format!("admission webhook {webhook:?} denied the request: {reason}"))
}

fn create_bad_request_denial(key: &Key, reason: &str) -> ApiError {
    create_denial(key, 400, "BadRequest", reason)
}
