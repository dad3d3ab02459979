//! Waits until a cluster is ready for use.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::api::tolerate_server_error;
use crate::error::from_json;
use crate::models::{Cluster, Node, Project};
use crate::resource::readiness;
use crate::{Api, Check, Error, ListParams, ResourceType, Result, Wait, object};

/// The options of [`Api::sync`]. A [`Wait`] or a `Duration` converts into this type.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SyncOptions {
    wait: Wait,
    steady_for: Duration,
    catalogs: bool,
}

impl SyncOptions {
    /// Waits until the cluster has been continuously ready for `steady_for`.
    #[doc(alias = "state_confirm")]
    pub fn steady_for(self, steady_for: Duration) -> Self {
        Self { steady_for, ..self }
    }

    /// Also waits until each of the cluster's chart repositories is downloaded.
    #[doc(alias = "wait_catalogs")]
    pub fn catalogs(self) -> Self {
        Self { catalogs: true, ..self }
    }
}

impl<W: Into<Wait>> From<W> for SyncOptions {
    fn from(wait: W) -> Self {
        Self { wait: wait.into(), ..Self::default() }
    }
}

/// The result of [`Api::sync`]: a ready cluster, its initial projects and its nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "rancher2_cluster_sync")]
pub struct ClusterSync {
    /// The cluster.
    pub cluster: Cluster,
    /// The ID of the project `Default`, unless it was deleted.
    pub default_project_id: Option<String>,
    /// The ID of the project `System`.
    pub system_project_id: String,
    /// The cluster's nodes.
    pub nodes: Vec<Node>,
}

impl Cluster {
    /// Whether the conditions `Connected` and `Ready` are true. `state` and `Updated` can report readiness too early.
    #[doc(alias = "synced")]
    pub fn is_ready(&self) -> bool {
        let cluster = serde_json::json!({"id": self.id, "conditions": self.conditions});
        matches!(readiness::check_cluster(&cluster), Ok(Check::Done(())))
    }
}

impl Api<Cluster> {
    /// Waits until a cluster is connected and ready, and its initial projects exist. It writes nothing.
    ///
    /// # Errors
    ///
    /// If the cluster does not exist, or is not ready before the wait in `options` times out.
    #[doc(alias = "wait_for_cluster")]
    pub async fn sync(&self, id: &str, options: impl Into<SyncOptions>) -> Result<ClusterSync> {
        let SyncOptions { wait, steady_for, catalogs } = options.into();
        let wait = wait.with_shared_deadline();
        let cluster = self.wait_until_stable(id, &wait, steady_for).await?;
        let add_cluster_id = |error| Error::from(error).with_object_id(id);
        let poll = || async { self.poll_projects(id, &cluster).await.or_else(tolerate_server_error) };
        let (default_project_id, system_project_id) =
            wait.poll_until(&format!("the projects of cluster {id}"), poll).await.map_err(add_cluster_id)?;
        if catalogs {
            let poll = || async { self.poll_catalogs(id).await.or_else(tolerate_server_error) };
            wait.poll_until(&format!("the catalogs of cluster {id}"), poll).await.map_err(add_cluster_id)?;
        }
        let nodes = self.client().api::<Node>().list_with(ListParams::default().filter("clusterId", id));
        Ok(ClusterSync {
            cluster: from_json(cluster)?,
            default_project_id,
            system_project_id,
            nodes: nodes.into_vec().await?,
        })
    }

    async fn wait_until_stable(&self, id: &str, wait: &Wait, steady_for: Duration) -> Result<Value> {
        let ready_since = Mutex::new(None);
        let check = |cluster: Value| {
            let mut ready_since = ready_since.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            Ok(match self.endpoint.check_readiness(cluster)? {
                Check::Done(_) if ready_since.get_or_insert_with(Instant::now).elapsed() < steady_for => {
                    Check::pending(format!("ready for less than {steady_for:?}"))
                }
                Check::Done(cluster) => Check::Done(cluster),
                pending => {
                    *ready_since = None;
                    pending
                }
            })
        };
        self.endpoint.wait_until(id, "to be ready", wait, &check).await
    }

    async fn poll_projects(&self, id: &str, cluster: &Value) -> Result<Check<(Option<String>, String)>> {
        let projects = self.client().api::<Project>().endpoint;
        let projects = projects.list_json(ListParams::default().filter("clusterId", id)).await?;
        let find_project_id = |role| {
            let label = format!("authz.management.cattle.io/{role}-project");
            projects.iter().find(|project| object::get_label(project, &label) == Some("true")).and_then(object::get_id)
        };
        Ok(match (find_project_id("default"), find_project_id("system")) {
            (None, _) if !object::is_condition_true(cluster, "DefaultProjectCreated") => {
                Check::pending("no default project")
            }
            (_, None) => Check::pending("no system project"),
            (default, Some(system)) => Check::Done((default.map(str::to_owned), system.to_owned())),
        })
    }

    async fn poll_catalogs(&self, id: &str) -> Result<Check> {
        let repositories = self.client().dynamic(ResourceType::steve("catalog.cattle.io.clusterrepos")).in_cluster(id);
        for repository in repositories.endpoint.list_json(ListParams::default()).await? {
            if let Check::Pending(state) = readiness::check_catalog(&repository)? {
                return Ok(Check::Pending(format!("{}: {state}", object::get_id(&repository).unwrap_or_default())));
            }
        }
        Ok(Check::Done(()))
    }
}
