//! Imports an existing cluster.

use serde_json::Value;

use crate::api::{Precondition, tolerate_server_error};
use crate::error::{build_rejection_error, from_json};
use crate::models::{Cluster, ClusterRegistrationToken, Setting};
use crate::object::{self, get_string};
use crate::{Api, ApplyOptions, Check, Error, ErrorKind, ListParams, Outcome, Result, Wait};

const VERSION_MANAGEMENT: &str = "rancher.io/imported-cluster-version-management";

/// Whether Rancher upgrades an imported RKE2 or K3s cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VersionManagement {
    /// Rancher manages the cluster's Kubernetes version.
    Enabled,
    /// Rancher does not manage the cluster's Kubernetes version.
    Disabled,
    /// The server setting `imported-cluster-version-management` applies.
    SystemDefault,
}

impl Cluster {
    /// Sets whether Rancher upgrades this cluster. Applies only to an imported RKE2 or K3s cluster.
    #[must_use]
    pub fn with_version_management(mut self, choice: VersionManagement) -> Self {
        let value = match choice {
            VersionManagement::Enabled => "true",
            VersionManagement::Disabled => "false",
            VersionManagement::SystemDefault => "system-default",
        };
        self.annotations_mut().insert(VERSION_MANAGEMENT.to_owned(), value.to_owned());
        self
    }

    /// Returns whether Rancher upgrades this cluster. Applies only to an imported RKE2 or K3s cluster.
    pub fn get_version_management(&self) -> VersionManagement {
        match self.annotations.as_ref().and_then(|annotations| annotations.get(VERSION_MANAGEMENT)).map(String::as_str)
        {
            Some("true") => VersionManagement::Enabled,
            Some("false") => VersionManagement::Disabled,
            _ => VersionManagement::SystemDefault,
        }
    }
}

/// The result of [`Api::import`]: the cluster object and its registration commands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The cluster's ID.
    pub id: String,
    /// The cluster as Rancher stores it.
    pub cluster: Cluster,
    /// Whether the cluster was created, or an existing one with the same name was adopted.
    pub outcome: Outcome,
    /// The registration token. Its `command` is the `kubectl apply` that installs Rancher's agent.
    pub registration: ClusterRegistrationToken,
}

impl Api<Cluster> {
    /// Creates an imported cluster, or adopts the one with the same name, and waits for its registration commands.
    /// To wait until the agent connects, call [`sync`](Self::sync).
    ///
    /// # Errors
    ///
    /// [`Refused`](ErrorKind::Refused) if the name belongs to a provisioned cluster or to the `local` cluster.
    pub async fn import(&self, cluster: &Cluster, wait: impl Into<Wait>) -> Result<Imported> {
        self.import_with_precondition(cluster, wait.into().with_shared_deadline(), &|_| Ok(())).await
    }

    pub(super) async fn import_with_precondition(
        &self,
        cluster: &Cluster,
        wait: Wait,
        guard: Precondition<'_>,
    ) -> Result<Imported> {
        let guard = |stored: &Value| check_is_imported(stored).and_then(|()| guard(stored));
        let applied = self.apply_with_precondition(cluster, ApplyOptions::default(), &guard).await?;
        let id = applied.object.id.clone().unwrap_or_default();
        let registration = self.registration(&id, wait).await?;
        Ok(Imported { id, cluster: applied.object, outcome: applied.outcome, registration })
    }

    /// Waits until the cluster's registration token and commands are populated, and returns them.
    ///
    /// Rancher creates the token, so this call only reads. Newer servers rotate it, so do not store the commands.
    #[doc(alias = "cluster_registration_token")]
    pub async fn registration(&self, id: &str, wait: impl Into<Wait>) -> Result<ClusterRegistrationToken> {
        let poll = || async { self.poll_registration(id).await.or_else(tolerate_server_error) };
        let token = wait.into().poll_until(&format!("the registration commands of cluster {id}"), poll).await;
        from_json(token.map_err(|error| Error::from(error).with_object_id(id))?)
    }

    async fn poll_registration(&self, id: &str) -> Result<Check<Value>> {
        let endpoint = self.client().api::<ClusterRegistrationToken>().endpoint;
        let mut tokens = match endpoint.get(&format!("{id}:default-token")).await {
            // The token or the caller's permissions do not exist yet, or an old cluster has it under another name.
            Err(error) if error.is_not_found() || error.is_forbidden() => {
                endpoint.list_json(ListParams::default().filter("clusterId", id)).await?
            }
            result => vec![result?],
        };
        tokens.sort_by_key(|token| !is_populated(token));
        match tokens.into_iter().next() {
            Some(token) if is_populated(&token) => Ok(Check::Done(token)),
            Some(_) => {
                self.check_server_url().await.map(|()| Check::pending("the registration token has no commands yet"))
            }
            None => match self.get(id).await {
                Err(error) if !error.is_forbidden() => Err(error),
                _ => Ok(Check::pending("the cluster has no registration token yet")),
            },
        }
    }

    async fn check_server_url(&self) -> Result<()> {
        let setting = self.client().api::<Setting>().get("server-url").await?;
        if setting.value.is_none_or(|url| url.is_empty()) {
            let message = "the setting server-url is empty, so Rancher cannot generate registration commands";
            return Err(Error::new(ErrorKind::Failed, message));
        }
        Ok(())
    }
}

/// Newer servers store the placeholder `{token}`, and replace it once the token's Secret is readable.
fn is_populated(token: &Value) -> bool {
    ["/token", "/manifestUrl", "/command"]
        .iter()
        .all(|pointer| get_string(token, pointer).is_some_and(|value| !value.contains("{token}")))
}

pub(super) fn check_is_imported(cluster: &Value) -> Result<()> {
    let id = object::get_id(cluster).unwrap_or_default();
    let is_provisioned = object::get_annotation(cluster, "provisioning.cattle.io/administrated") == Some("true");
    let has_other_driver = !matches!(get_string(cluster, "/driver"), None | Some("imported" | "k3s" | "rke2"));
    if id == "local" || is_provisioned || has_other_driver {
        let name = object::get_name(cluster).unwrap_or_default();
        return Err(build_rejection_error(format!(
            "the name {name} is in use by cluster {id}, which is not an imported cluster"
        )));
    }
    Ok(())
}
