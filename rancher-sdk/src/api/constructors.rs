//! The methods of [`Client`] that create an [`Api`] handle.

use super::{Api, ApiScope, Endpoint};
use crate::{Client, DynamicObject, Resource, ResourceType, scope};

impl Client {
    /// Returns the handle for a type that the Rancher server stores, such as clusters, projects and users.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(client: rancher_sdk::Client) -> rancher_sdk::Result<()> {
    /// let cluster = client.api::<Cluster>().get("local").await?;
    /// # Ok(()) }
    /// ```
    pub fn api<K: Resource<Scope = scope::Global>>(&self) -> Api<K> {
        self.create_handle(K::resource_type(), ApiScope::Server)
    }

    /// Returns the handle for a cluster-scoped type, such as namespaces. The ID of Rancher's own cluster is `local`.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(client: rancher_sdk::Client) -> rancher_sdk::Result<()> {
    /// let namespaces = client.cluster_api::<Namespace>("c-abc12").list().into_vec().await?;
    /// # Ok(()) }
    /// ```
    pub fn cluster_api<K: Resource<Scope = scope::InCluster>>(&self, cluster_id: impl Into<String>) -> Api<K> {
        self.create_handle(K::resource_type(), ApiScope::Cluster(cluster_id.into()))
    }

    /// Returns the handle for a project-scoped type. `project_id` has the form `c-abc12:p-def34`.
    pub fn project_api<K: Resource<Scope = scope::InProject>>(&self, project_id: impl Into<String>) -> Api<K> {
        self.create_handle(K::resource_type(), ApiScope::Project(project_id.into()))
    }

    /// Returns the handle for a type that has no model. [`Api::in_cluster`] and [`Api::in_project`] change its scope.
    pub fn dynamic(&self, resource_type: ResourceType) -> Api<DynamicObject> {
        self.create_handle(resource_type, ApiScope::Server)
    }

    fn create_handle<K: Resource>(&self, resource_type: ResourceType, scope: ApiScope) -> Api<K> {
        Api::new(Endpoint::new(self.clone(), resource_type, scope))
    }
}
