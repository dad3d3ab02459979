//! Deletes an object, after checking the approval for its dependents.

use serde_json::Value;

use super::{ApiScope, Endpoint, ListParams};
use crate::error::ignore_not_found;
use crate::resource::{Cascade, cascade};
use crate::{Error, ErrorKind, Loss, LossKind, Method, ResourceType, Result, object};

/// The result of [`Api::delete`](crate::Api::delete).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deletion {
    /// The object no longer exists.
    Finished,
    /// The server is still running finalizers. [`Api::wait_gone`](crate::Api::wait_gone) waits for them.
    Started,
    /// The object did not exist.
    Absent,
}

impl Endpoint {
    /// Deletes the object `id`. The call implicitly approves deleting the object and its own parts, but nothing else.
    pub async fn delete(&self, id: &str) -> Result<Deletion> {
        let deletes_namespaces = self.resource.rules.cascade == Cascade::ProjectNamespaces;
        let losses = if deletes_namespaces { self.list_namespace_losses(id).await? } else { Vec::new() };
        self.delete_with_losses(id, &losses).await
    }

    /// Checks the approval for `losses`, and deletes the object.
    pub async fn delete_with_losses(&self, id: &str, losses: &[Loss]) -> Result<Deletion> {
        self.approval.check(losses)?;
        Ok(match ignore_not_found(self.build_item_request(Method::DELETE, id).send().await)? {
            None => Deletion::Absent,
            Some(response) if response.bytes().is_empty() => Deletion::Finished,
            Some(_) => Deletion::Started,
        })
    }

    /// A namespace's deletion with its project depends on the API that created it, which the caller may not know.
    async fn list_namespace_losses(&self, id: &str) -> Result<Vec<Loss>> {
        if self.approval.allows_entire_kind(LossKind::ForeignObject) {
            return Ok(Vec::new());
        }
        let Some(project) = self.get_opt(id).await? else { return Ok(Vec::new()) };
        let project_id = object::get_id(&project).unwrap_or_default().replace('/', ":");
        let cluster_id = project_id.split(':').next().unwrap_or_default();
        let clusters = Self::new(self.client.clone(), ResourceType::norman("cluster"), ApiScope::Server);
        // A cluster whose agent has never connected has no namespace that Rancher created.
        let has_connected = |cluster: Value| {
            cluster["internal"] == true
                || object::get_string(&cluster, "/driver").is_some()
                || object::is_condition_true(&cluster, "Connected")
        };
        if !clusters.get_opt(cluster_id).await?.is_some_and(has_connected) {
            return Ok(Vec::new());
        }
        // `/v3` lists are uncached, whereas `/v1` responds from a cache.
        let scope = ApiScope::Cluster(cluster_id.to_owned());
        let namespaces = Self::new(self.client.clone(), ResourceType::norman("namespace"), scope);
        let namespaces = namespaces.list_json(ListParams::default().filter("projectId", &project_id)).await;
        let namespaces = namespaces.map_err(|error| describe_list_failure(error, &project_id))?;
        let names = namespaces
            .iter()
            .filter(|namespace| cascade::is_deleted_with_project(namespace, &project_id))
            .filter(|namespace| !object::is_being_deleted(namespace))
            .filter_map(object::get_id);
        let create_loss = |name| {
            let description = format!("deleting project {project_id} deletes the namespace {name} and its contents");
            Loss::new(LossKind::ForeignObject, name, description)
        };
        Ok(names.map(create_loss).collect())
    }
}

fn describe_list_failure(error: Error, project_id: &str) -> Error {
    if error.kind() == ErrorKind::Unauthorized {
        return error;
    }
    let message = format!(
        "cannot list the namespaces that are deleted with project {project_id}; allow {} to skip this check: {}",
        LossKind::ForeignObject,
        error.message()
    );
    error.with_message(message)
}
