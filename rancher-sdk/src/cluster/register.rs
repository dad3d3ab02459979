//! Imports a cluster and installs Rancher's agent in it, in one call.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::Imported;
use super::import::check_is_imported;
use crate::error::{build_rejection_error, build_response_error, to_json};
use crate::kubernetes::DirectClient;
use crate::models::{Cluster, ClusterRegistrationToken};
use crate::object::{self, get_string};
use crate::{Api, ListParams, Method, Result, Secret, Wait};

/// Links a Rancher cluster object to its downstream cluster. The value is the UID of the `kube-system` namespace.
const UID_ANNOTATION: &str = "rancher-sdk/kube-system-uid";
const KUBE_SYSTEM_PATH: [&str; 4] = ["api", "v1", "namespaces", "kube-system"];
const AGENT_PATH: [&str; 7] =
    ["apis", "apps", "v1", "namespaces", "cattle-system", "deployments", "cattle-cluster-agent"];

/// The downstream cluster that is being registered.
struct DownstreamCluster {
    uid: String,
    agent: Option<Value>,
}

impl Api<Cluster> {
    /// [Imports](Self::import) a cluster and applies the import manifest to it, through the current
    /// context of `kubeconfig`, which is YAML text. The call is idempotent.
    ///
    /// The agent connects asynchronously. [`sync`](Self::sync) waits for that.
    ///
    /// # Errors
    ///
    /// [`Refused`](crate::ErrorKind::Refused), before any change, if the name belongs to another
    /// cluster, or if this cluster is registered under another name or with another Rancher.
    pub async fn register(&self, cluster: &Cluster, kubeconfig: &str, wait: impl Into<Wait>) -> Result<Imported> {
        self.register_through(cluster, DirectClient::connect(kubeconfig).await?, wait).await
    }

    /// Like [`register`](Self::register), with the client `kubernetes` instead of a kubeconfig.
    pub async fn register_through(
        &self,
        cluster: &Cluster,
        kubernetes: kube::Client,
        wait: impl Into<Wait>,
    ) -> Result<Imported> {
        let (wait, direct) = (wait.into().with_shared_deadline(), DirectClient::new(kubernetes, self.client()));
        let namespace = direct.get_object(&KUBE_SYSTEM_PATH).await?.unwrap_or_default();
        let uid = get_string(&namespace, "/metadata/uid")
            .ok_or_else(|| build_response_error("the cluster has no namespace kube-system"))?;
        let downstream = DownstreamCluster { uid: uid.to_owned(), agent: direct.get_object(&AGENT_PATH).await? };

        let stored = self.endpoint.find_stored(&self.endpoint.parse_desired(to_json(cluster)?)?, None).await?;
        self.check_cluster_link(stored.as_ref(), &downstream, &direct).await?;
        let mut cluster = cluster.clone();
        cluster.annotations_mut().insert(UID_ANNOTATION.to_owned(), downstream.uid.clone());
        // Another writer may create a cluster with this name between the check and the create.
        let guard = |current: &Value| match object::get_annotation(current, UID_ANNOTATION) {
            Some(uid) if uid == downstream.uid => Ok(()),
            None if stored.as_ref().and_then(object::get_id) == object::get_id(current) => Ok(()),
            _ => Err(build_name_conflict_error(current)),
        };
        let imported = self.import_with_precondition(&cluster, wait, &guard).await?;

        // Rancher manages an agent that has connected, and would revert a second apply.
        if downstream.agent.is_none() || !imported.cluster.is_ready() {
            let manifest = self.fetch_manifest(&imported.registration).await?;
            direct.apply_manifest(manifest.expose()).await.map_err(|error| error.with_object_id(&imported.id))?;
        }
        Ok(imported)
    }

    /// Fails unless `stored` and `downstream` are linked to each other, or neither is linked to any cluster.
    async fn check_cluster_link(
        &self,
        stored: Option<&Value>,
        downstream: &DownstreamCluster,
        direct: &DirectClient,
    ) -> Result<()> {
        if let Some(stored) = stored {
            check_is_imported(stored)?;
            let id = object::get_id(stored).unwrap_or_default();
            let uid = match object::get_annotation(stored, UID_ANNOTATION) {
                None if object::is_condition_true(stored, "Connected") => Some(self.fetch_downstream_uid(id).await?),
                recorded => recorded.map(str::to_owned),
            };
            let has_never_connected = get_string(stored, "/driver").or_else(|| get_string(stored, "/caCert")).is_none();
            match uid {
                Some(uid) if uid == downstream.uid => return Ok(()),
                None if self.is_agent_registered_to(id, downstream, direct).await? => return Ok(()),
                None if has_never_connected => {}
                _ => return Err(build_name_conflict_error(stored)),
            }
        }
        match downstream.agent {
            Some(_) => Err(build_rejection_error(
                "the kubeconfig's cluster is already registered under another name or with another Rancher: \
                 it has the deployment cattle-system/cattle-cluster-agent, which must be deleted first",
            )),
            None => Ok(()),
        }
    }

    async fn fetch_downstream_uid(&self, id: &str) -> Result<String> {
        let request =
            self.client().request(Method::GET, &[&["k8s", "clusters", id], KUBE_SYSTEM_PATH.as_slice()].concat());
        Ok(get_string(&request.send().await?.json()?, "/metadata/uid").unwrap_or_default().to_owned())
    }

    /// Whether the agent of `downstream` uses a registration token of the Rancher cluster `id`.
    async fn is_agent_registered_to(
        &self,
        id: &str,
        downstream: &DownstreamCluster,
        direct: &DirectClient,
    ) -> Result<bool> {
        let volumes =
            downstream.agent.as_ref().and_then(|agent| agent["spec"]["template"]["spec"]["volumes"].as_array());
        let mut secrets = volumes.into_iter().flatten().filter_map(|volume| get_string(volume, "/secret/secretName"));
        let Some(name) = secrets.find(|name| name.starts_with("cattle-credentials")) else { return Ok(false) };
        let secret = direct
            .get_object(&["api", "v1", "namespaces", "cattle-system", "secrets", name])
            .await?
            .unwrap_or_default();
        let tokens =
            self.client().api::<ClusterRegistrationToken>().list_with(ListParams::default().filter("clusterId", id));
        let mut tokens = tokens.into_vec().await?.into_iter().filter_map(|registration| registration.token);
        Ok(tokens.any(|token| get_string(&secret, "/data/token") == Some(&BASE64_STANDARD.encode(token.expose()))))
    }

    /// Uses only the last path segment of `manifestUrl`, whose host is the one that agents connect to.
    async fn fetch_manifest(&self, registration: &ClusterRegistrationToken) -> Result<Secret> {
        let url = registration.manifest_url.as_ref().map_or("", |url| url.expose());
        let file = url.rsplit('/').next().unwrap_or_default();
        let token = registration.token.as_ref().map_or("", |token| token.expose());
        let request = self
            .client()
            .request(Method::GET, &["v3", "import", file])
            .with_redacted_secret(file)
            .with_redacted_secret(token);
        Ok(request.send().await?.into_text()?.into())
    }
}

fn build_name_conflict_error(cluster: &Value) -> crate::Error {
    let (name, id) = (object::get_name(cluster).unwrap_or_default(), object::get_id(cluster).unwrap_or_default());
    build_rejection_error(format!(
        "the name {name} is in use by Rancher cluster {id}, which is linked to a different downstream cluster"
    ))
}
