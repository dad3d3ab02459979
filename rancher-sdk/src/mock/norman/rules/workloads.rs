//! Namespaces, and the secrets of a project.

use serde_json::Value;

use super::{Rules, Write};
use crate::mock::conditions::{self, UNKNOWN};
use crate::mock::controllers::PROJECT_ID;
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::{Json, to_base64};
use crate::mock::message::Response;
use crate::mock::norman::schemas::StorageLocation;
use crate::mock::norman::{RequestContext, View};
use crate::mock::rancher::{CONTROLLER_FINALIZER, Rancher};
use crate::mock::resources::PROJECTS;
use crate::mock::store::{Key, LOCAL};
use crate::mock::webhook::check_namespace_assignment;

pub(in crate::mock::norman) struct Namespaces;

impl Rules for Namespaces {
    fn admit_write(&self, rancher: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        let Some(project) = write.submitted["projectId"].as_str().filter(|id| !id.is_empty()) else { return Ok(()) };
        let project = rancher.get(&Key::new_local(PROJECTS, project))?;
        let limit = "containerDefaultResourceLimit";
        if write.object[limit].is_null() {
            write.object.put(&[limit], project["spec"][limit].clone());
        }
        Ok(())
    }

    fn after_create(&self, rancher: &mut Rancher, key: &Key) {
        rancher.edit(key, |namespace| {
            conditions::set(namespace, "InitialRolesPopulated", UNKNOWN, "Populating initial roles");
        });
    }

    fn list_actions(&self, _: &Value) -> &'static [&'static str] {
        &["move"]
    }

    fn run_action(&self, rancher: &mut Rancher, call: &RequestContext, key: &Key, action: &str) -> ApiResult {
        if action != "move" {
            return Err(ApiError::invalid_action(action));
        }
        let project = call.request.parse_json_object()?["projectId"].to_plain_string();
        if !project.is_empty() && rancher.get(&Key::new_local(PROJECTS, &project))?["spec"]["resourceQuota"].is_object()
        {
            return Err(ApiError::new(500, "ServerError", "can't move namespace: the project has a resource quota"));
        }
        check_namespace_assignment(rancher, key, &project)?;
        rancher.edit(key, |namespace| {
            namespace.delete(&["metadata", "labels", PROJECT_ID]);
            namespace.delete(&["metadata", "annotations", PROJECT_ID]);
            if !project.is_empty() {
                namespace.put(&["metadata", "annotations", PROJECT_ID], project);
            }
        });
        Ok(Response::from_json(200, ""))
    }
}

pub(in crate::mock::norman) struct Secrets;

impl Rules for Secrets {
    /// 2.11 adds a finalizer to a project's secret, so that a controller can first delete its copies in the namespaces.
    fn after_create(&self, rancher: &mut Rancher, key: &Key) {
        let is_in_project = key.cluster == LOCAL && rancher.find_backed_project(&key.namespace).is_some();
        if is_in_project && rancher.is_2_11() {
            rancher.edit(key, |secret| secret.put(&["metadata", "finalizers"], vec![CONTROLLER_FINALIZER]));
        }
    }

    fn adjust_response(&self, view: &View, _: &Value, object: &mut Value) {
        object.put(
            &["baseType"],
            if view.schema.storage == StorageLocation::Project { "secret" } else { "namespacedSecret" },
        );
    }

    fn admit_write(&self, _: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        for (key, text) in write.object.delete(&["stringData"]).unwrap_or_default().iter_entries() {
            write.object.put(&["data", key], to_base64(text.get_string()));
        }
        if write.object["data"].is_object() && write.object["kind"].is_null() {
            write.object.put(&["kind"], "Opaque");
        }
        for (address, credentials) in write.submitted["registries"].iter_entries() {
            if let Some((user, password)) = credentials["username"].as_str().zip(credentials["password"].as_str()) {
                write.object.put(&["registries", address, "auth"], to_base64(&format!("{user}:{password}")));
            }
        }
        Ok(())
    }
}
