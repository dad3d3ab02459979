//! Admission of `management.cattle.io` objects.

use serde_json::Value;

use super::{create_bad_request_denial, create_denial};
use crate::mock::error::ApiResult;
use crate::mock::json::Json;
use crate::mock::rancher::{Rancher, is_being_deleted};
use crate::mock::resources::{CLUSTERS, GLOBAL_ROLES, PROJECT_BINDINGS, PROJECTS, ROLE_TEMPLATES};
use crate::mock::store::{Key, LOCAL};

const VERSION_MANAGEMENT: [&str; 3] = ["metadata", "annotations", "rancher.io/imported-cluster-version-management"];
const SUBJECT_KEYS: [&str; 4] = ["userName", "userPrincipalName", "groupName", "groupPrincipalName"];

/// Restores the version management annotation of an imported RKE2 or K3s cluster.
pub(super) fn mutate_cluster(cluster: &mut Value) {
    let is_rke2_or_k3s = matches!(cluster["status"]["driver"].get_string(), "rke2" | "k3s");
    if is_rke2_or_k3s && cluster.get_path(&VERSION_MANAGEMENT).get_string().is_empty() {
        cluster.put(&VERSION_MANAGEMENT, "system-default");
    }
}

pub(super) fn validate_project(rancher: &Rancher, key: &Key, project: &Value, is_create: bool) -> ApiResult<()> {
    if is_create && rancher.get_cached(&Key::new_local(CLUSTERS, &key.namespace)).is_none() {
        let reason = format!("project.spec.clusterName: Invalid value: {:?}: cluster not found", key.namespace);
        return Err(create_bad_request_denial(key, &reason));
    }
    let list_limit_keys = |quota: &str| -> Vec<&String> {
        let limits = project["spec"][quota]["limit"].iter_entries();
        let mut keys: Vec<_> =
            limits.filter(|(_, limit)| !limit.to_plain_string().is_empty()).map(|(key, _)| key).collect();
        keys.sort();
        keys
    };
    if list_limit_keys("resourceQuota") != list_limit_keys("namespaceDefaultResourceQuota") {
        let reason = "project.spec.resourceQuota: Invalid value: \
                      resource quota and namespace default quota do not have the same resources defined";
        return Err(create_bad_request_denial(key, reason));
    }
    Ok(())
}

/// Validates a new cluster or project role binding.
pub(super) fn validate_binding(rancher: &Rancher, key: &Key, binding: &Value) -> ApiResult<()> {
    let is_project_binding = key.resource == PROJECT_BINDINGS;
    let (context, abbreviation) = if is_project_binding { ("project", "prtb") } else { ("cluster", "crtb") };
    let reject =
        |reason: String| Err(create_bad_request_denial(key, &format!("{context}roletemplatebinding.{reason}")));

    let role_name = binding["roleTemplateName"].get_string();
    let Some(role) = rancher.get_cached(&Key::new_local(ROLE_TEMPLATES, role_name)) else {
        let cause = "the referenced role template was not found";
        return reject(format!("roleTemplateName: Invalid value: {role_name:?}: {cause}"));
    };
    if role["locked"] == true {
        let name = role["displayName"].get_string();
        return reject(format!("roleTemplate: Forbidden: referenced role '{name}' is locked and cannot be assigned"));
    }
    if role["context"] != context {
        let actual = role["context"].get_string();
        return reject(format!("roleTemplate.context: Unsupported value: {actual:?}: supported values: {context:?}"));
    }

    let target = binding[format!("{context}Name")].get_string();
    let (cluster, project) = target.split_once(':').unwrap_or((target, ""));
    let invalid_target = format!("{context}Name: Invalid value: {target:?}");
    if rancher.get_cached(&Key::new_local(CLUSTERS, cluster)).is_none() {
        return reject(format!("{invalid_target}: specified cluster {cluster} not found"));
    }
    if is_project_binding && rancher.get_cached(&Key::new_local(PROJECTS, target)).is_none() {
        return reject(format!("{invalid_target}: specified project {project} not found in {cluster}"));
    }

    let is_duplicate = |(other_key, other): (Key, &Value)| {
        other_key.namespace == key.namespace
            && !is_being_deleted(other)
            && other["roleTemplateName"] == role_name
            && SUBJECT_KEYS
                .iter()
                .any(|subject| !binding[subject].get_string().is_empty() && other[subject] == binding[subject])
    };
    // The webhook that ships with 2.11 does not have this check.
    if !rancher.is_2_11() && rancher.store.list(LOCAL, key.resource).any(is_duplicate) {
        return Err(create_denial(key, 409, "Conflict", &format!("duplicate {abbreviation} not allowed")));
    }
    Ok(())
}

/// Rejects the deletion while another role inherits from `key`, even one that is itself being deleted.
pub(super) fn validate_role_template_deletion(rancher: &Rancher, key: &Key) -> ApiResult<()> {
    let referrers =
        [(ROLE_TEMPLATES, "roleTemplateNames", "roletemplate"), (GLOBAL_ROLES, "inheritedClusterRoles", "globalRole")];
    for (resource, field, kind) in referrers {
        let roles = rancher.store.list(LOCAL, resource);
        let inheriting = roles.filter(|(_, role)| role[field].as_slice().iter().any(|name| *name == *key.name));
        let names = inheriting.map(|(key, _)| key.name).collect::<Vec<_>>().join(", ");
        if !names.is_empty() {
            let reason =
                format!("roletemplate {:?} cannot be deleted because it is inherited by {kind}(s) {names:?}", key.name);
            return Err(create_bad_request_denial(key, &reason));
        }
    }
    Ok(())
}
