//! An operator that keeps RKE clusters as their `RkeCluster` resources describe them, with no local file.
//!
//! It needs a Kubernetes cluster to run against (`KUBECONFIG`), and hosts. It installs its definition, and then
//! reconciles all resources of the kubeconfig's namespace at once, every half minute, or with `--once` one time.
//! Each cluster's state and kubeconfig go into the Secret `NAME-rke`. Deleting a resource removes its cluster.
//!
//! ```yaml
//! apiVersion: rke.example.com/v1
//! kind: RkeCluster
//! metadata: {name: edge}
//! spec:
//!   sshKeySecret: ssh
//!   config:
//!     nodes: [{address: 192.0.2.10, user: rke, role: [etcd, controlplane, worker]}]
//! ```

mod resource;
mod storage;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use rancher_sdk_examples::{Arguments, Outcome, exit};
use rke_sdk::metadata::MetadataSource;
use rke_sdk::{Cluster, Event};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::resource::{FINALIZER, Spec};
use crate::storage::SecretStorage;

type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
struct Operator {
    resources: Api<DynamicObject>,
    secrets: Api<Secret>,
    metadata: MetadataSource,
}

#[tokio::main]
async fn main() -> ExitCode {
    exit(run_operator().await)
}

async fn run_operator() -> Outcome {
    let once = Arguments::read("operator [--once]")?.has("--once");
    let client = Client::try_default().await.map_err(|cause| format!("this example needs KUBECONFIG: {cause}"))?;
    let (definitions, apply) =
        (Api::<CustomResourceDefinition>::all(client.clone()), PatchParams::apply("rke-operator"));
    definitions.patch(resource::DEFINITION, &apply, &Patch::Apply(resource::build_definition())).await?;
    let operator = Operator {
        resources: Api::default_namespaced_with(client.clone(), &resource::get_api_resource()),
        secrets: Api::default_namespaced(client),
        // Read once, and shared by all clusters.
        metadata: MetadataSource::from_env().with_cache_directory(None).load().await?.into(),
    };
    loop {
        match operator.resources.list(&ListParams::default()).await {
            Ok(resources) => {
                let runs: JoinSet<_> =
                    resources.into_iter().map(|resource| operator.clone().reconcile_and_report(resource)).collect();
                let failures = runs.join_all().await.into_iter().filter(|succeeded| !succeeded).count();
                if once {
                    return if failures == 0 {
                        Ok(())
                    } else {
                        Err(format!("{failures} of the clusters failed").into())
                    };
                }
                tokio::time::sleep(Duration::from_secs(30)).await;
            }
            // The API server serves a new CRD shortly after it accepts it.
            Err(error) => {
                eprintln!("cannot list the clusters: {error}");
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        }
    }
}

impl Operator {
    /// Reconciles one resource, writes any error to its status, and returns whether it succeeded.
    async fn reconcile_and_report(self, resource: DynamicObject) -> bool {
        let name = resource.name_any();
        let Err(error) = self.reconcile(&resource).await else { return true };
        let is_transient = error.downcast_ref::<rke_sdk::Error>().is_none_or(rke_sdk::Error::is_retryable);
        let status = json!({"phase": if is_transient { "Waiting" } else { "Failed" }, "message": format!("{error:#}")});
        eprintln!("{name}: {error:#}");
        if let Err(error) = self.set_status(&name, status).await {
            eprintln!("{name}: cannot set the status: {error}");
        }
        false
    }

    async fn reconcile(&self, resource: &DynamicObject) -> Result<(), BoxError> {
        let (name, has_finalizer) =
            (resource.name_any(), resource.finalizers().iter().any(|finalizer| finalizer == FINALIZER));
        if resource.metadata.deletion_timestamp.is_some() {
            if has_finalizer {
                self.build_cluster(resource).await?.remove().await?;
                self.set_finalizer(resource, false).await?;
            }
            return Ok(());
        }
        if !has_finalizer {
            self.set_finalizer(resource, true).await?;
        }
        let outputs = self.build_cluster(resource).await?.up().await?;
        self.set_status(&name, json!({"phase": "Ready", "message": null, "apiServerUrl": outputs.api_server_url})).await
    }

    async fn build_cluster(&self, resource: &DynamicObject) -> Result<Cluster, BoxError> {
        let Spec { ssh_key_secret, mut config } = serde_json::from_value(resource.data["spec"].clone())?;
        let key = self.secrets.get(&ssh_key_secret).await?.data.and_then(|mut data| data.remove("ssh-privatekey"));
        let key = String::from_utf8(key.ok_or(format!("the Secret {ssh_key_secret} has no ssh-privatekey"))?.0)?;
        for node in config.nodes_mut() {
            node.ssh_key.get_or_insert_with(|| key.as_str().into());
        }
        let name = resource.name_any();
        let storage = SecretStorage { secrets: self.secrets.clone(), name: format!("{name}-rke") };
        Ok(Cluster::new(config, storage).with_metadata(self.metadata.clone()).on_event(move |event| match event {
            Event::Finished(activity, _) => println!("{name}: {activity}"),
            Event::Warning(warning) => println!("{name}: warning: {warning}"),
            _ => {}
        }))
    }

    async fn set_finalizer(&self, resource: &DynamicObject, is_set: bool) -> Result<(), BoxError> {
        let others = resource.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<_> = others.chain(is_set.then_some(FINALIZER)).collect();
        let patch = json!({"metadata": {"finalizers": finalizers, "resourceVersion": resource.resource_version()}});
        self.resources.patch(&resource.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    async fn set_status(&self, name: &str, status: Value) -> Result<(), BoxError> {
        self.resources.patch_status(name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await?;
        Ok(())
    }
}
