//! The webhook's checks that depend on the caller's permissions. They run in every cluster.

use serde_json::Value;

use super::create_denial;
use crate::mock::authentication::Caller;
use crate::mock::authorization::Verb;
use crate::mock::controllers::PROJECT_ID;
use crate::mock::error::ApiResult;
use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{CLUSTER_BINDINGS, NAMESPACES, PROJECT_BINDINGS, PROJECTS};
use crate::mock::store::Key;

fn get_restricted_caller(rancher: &Rancher) -> Option<&Caller> {
    rancher.restricted_caller.as_ref().filter(|_| rancher.options.webhook)
}

pub(super) fn check_write(rancher: &Rancher, key: &Key, object: &Value) -> ApiResult<()> {
    let Some(caller) = get_restricted_caller(rancher) else { return Ok(()) };
    if key.resource == NAMESPACES {
        return check_namespace_assignment(rancher, key, get_project_id(object));
    }
    if [CLUSTER_BINDINGS, PROJECT_BINDINGS].contains(&key.resource) && caller.would_escalate(rancher, object) {
        let reason = format!("user {:?} is attempting to grant RBAC permissions not currently held", caller.user);
        return Err(create_denial(key, 403, "Forbidden", &reason));
    }
    Ok(())
}

/// Fails if the namespace `key` is not yet in the project `project_id`, and the caller may not put it there.
pub(in crate::mock) fn check_namespace_assignment(rancher: &Rancher, key: &Key, project_id: &str) -> ApiResult<()> {
    let Some(caller) = get_restricted_caller(rancher) else { return Ok(()) };
    let project = Key { cluster: key.cluster.clone(), ..Key::new_local(PROJECTS, project_id) };
    let is_unchanged = rancher.store.get(key).is_some_and(|stored| get_project_id(stored) == project_id);
    if project_id.is_empty() || is_unchanged || caller.can_perform(Verb::ManageNamespaces, &project) {
        return Ok(());
    }
    let reason = format!("user {:?} does not have the verb manage-namespaces on project {}", caller.user, project.name);
    Err(create_denial(key, 403, "Forbidden", &reason))
}

fn get_project_id(namespace: &Value) -> &str {
    namespace["metadata"]["annotations"][PROJECT_ID].get_string()
}
