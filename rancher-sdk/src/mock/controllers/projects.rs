//! The project and namespace controllers.

use serde_json::{Value, json};

use super::{CREATOR_ID, bind_creator, delete_where};
use crate::mock::conditions::{self, TRUE};
use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{ALL, NAMESPACES, PROJECT_BINDINGS, PROJECTS};
use crate::mock::store::Key;

/// The key of a namespace's annotation that contains the project ID, and of its label that contains the project name.
pub(in crate::mock) const PROJECT_ID: &str = "field.cattle.io/projectId";
const QUOTA: &str = "field.cattle.io/resourceQuota";

pub(super) fn reconcile_project(rancher: &mut Rancher, key: &Key, project: &Value) {
    let namespace = Key::new_local(NAMESPACES, rancher.get_backing_namespace(key));
    rancher.create_if_absent(&namespace, json!({}));
    if !conditions::is_true(project, "CreatorMadeOwner") {
        bind_creator(
            rancher,
            PROJECT_BINDINGS,
            &namespace.name,
            project,
            "project-owner",
            json!({"projectName": key.format_id(':')}),
        );
    }
    rancher.edit(key, |project| {
        conditions::set_all(project, &["BackingNamespaceCreated", "CreatorMadeOwner", "InitialRolesPopulated"], TRUE);
    });
}

/// Deletes the project's namespaces that were created through `/v3`, and detaches the others.
pub(super) fn finalize_project(rancher: &mut Rancher, project: &Key, _: &Value) {
    rancher.delete(&Key::new_local(NAMESPACES, rancher.get_backing_namespace(project)));
    let namespaces = rancher.store.list(&project.namespace, NAMESPACES);
    let members: Vec<_> = namespaces
        .map(|(key, namespace)| (key, &namespace["metadata"]["annotations"]))
        .filter(|(_, annotations)| annotations[PROJECT_ID] == project.format_id(':'))
        .map(|(key, annotations)| (key, annotations[CREATOR_ID].is_string()))
        .collect();
    for (key, has_creator) in members {
        if has_creator {
            rancher.delete(&key);
        } else {
            rancher.edit(&key, |namespace| drop(namespace.delete(&["metadata", "annotations", PROJECT_ID])));
        }
    }
}

pub(super) fn reconcile_namespace(rancher: &mut Rancher, key: &Key, namespace: &Value) {
    let annotations = &namespace["metadata"]["annotations"];
    let project = Key::new_local(PROJECTS, annotations[PROJECT_ID].get_string());
    let quota = rancher.store.get(&project).map(|project| project["spec"]["namespaceDefaultResourceQuota"].clone());
    rancher.edit(key, |namespace| {
        namespace.delete(&["status", "conditions"]);
        let Some(quota) = quota else { return };
        namespace.put(&["metadata", "labels", PROJECT_ID], project.name);
        if quota.is_object() && annotations[QUOTA].is_null() {
            namespace.put(&["metadata", "annotations", QUOTA], quota.to_string());
        }
    });
}

pub(super) fn finalize_namespace(rancher: &mut Rancher, namespace: &Key, _: &Value) {
    for resource in ALL.iter().filter(|resource| resource.namespaced) {
        delete_where(rancher, &namespace.cluster, *resource, |key, _| key.namespace == namespace.name);
    }
}
