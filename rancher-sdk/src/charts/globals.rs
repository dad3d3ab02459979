//! The values under `global` that Rancher's UI passes to every chart.

use serde_json::{Value, json};

use super::Charts;
use super::values::merge_layers;
use crate::api::Endpoint;
use crate::models::{Cluster, Project, Setting};
use crate::object::{get_annotation, get_id, get_string};
use crate::{ErrorKind, ListParams, ResourceType, Result};

const REGISTRY_SETTING: &str = "system-default-registry";
const REGISTRY_POINTERS: [&str; 2] = ["/global/cattle/systemDefaultRegistry", "/global/systemDefaultRegistry"];

pub(super) struct Globals {
    /// The cluster's ID and name, which override the caller's values.
    identity: Value,
    /// The server's URL and the System project's name, where they are known. The caller's values override them.
    pub defaults: Value,
    registry: String,
}

impl Globals {
    /// Returns the registry that `values` sets under either key, or else the cluster's registry.
    pub fn select_registry<'a>(&'a self, values: &'a Value) -> &'a str {
        REGISTRY_POINTERS.iter().find_map(|pointer| values.pointer(pointer)?.as_str()).unwrap_or(&self.registry)
    }

    /// Returns `values` with the global values added. `registry` is the default for both registry keys.
    pub fn add_to(&self, values: &Value, registry: &str) -> Value {
        merge_layers([&self.defaults, &build_registry_values(registry), values, &self.identity])
    }
}

pub(super) fn build_registry_values(registry: &str) -> Value {
    json!({"global": {"cattle": {"systemDefaultRegistry": registry}, "systemDefaultRegistry": registry}})
}

impl Charts {
    pub(super) async fn fetch_globals(&self) -> Result<Globals> {
        let client = self.apps.client();
        let (clusters, projects, settings) =
            (client.api::<Cluster>(), client.api::<Project>(), client.api::<Setting>());
        let system_project = ListParams::default()
            .filter("clusterId", &self.cluster_id)
            .label("authz.management.cattle.io/system-project", "true");
        let (cluster, system_projects, server_registry, url) = tokio::try_join!(
            clusters.endpoint.get(&self.cluster_id),
            projects.endpoint.list_json(system_project),
            settings.value(REGISTRY_SETTING),
            settings.value("server-url"),
        )?;
        let project_name = system_projects.first().and_then(|project| get_id(project)?.rsplit(':').next());
        let defaults = [("url", Some(url.as_str()).filter(|url| !url.is_empty())), ("systemProjectId", project_name)];
        let defaults: serde_json::Map<_, _> =
            defaults.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into()))).collect();
        Ok(Globals {
            identity: json!({"global": {"cattle": {"clusterId": self.cluster_id, "clusterName": cluster["name"]}}}),
            defaults: json!({"global": {"cattle": defaults}}),
            registry: fetch_cluster_registry(&clusters.endpoint, &cluster).await?.unwrap_or(server_registry),
        })
    }
}

/// Reads the registry that is configured for `cluster` itself, whether it is imported, RKE1, RKE2 or K3s.
async fn fetch_cluster_registry(clusters: &Endpoint, cluster: &Value) -> Result<Option<String>> {
    let mut rke1_registries = list_items(&cluster["rancherKubernetesEngineConfig"]["privateRegistries"]);
    let rke1_registry = rke1_registries.find(|registry| registry["isDefault"] == true);
    if let Some(registry) =
        get_string(cluster, "/importedConfig/privateRegistryURL").or_else(|| get_string(rke1_registry?, "/url"))
    {
        return Ok(Some(registry.to_owned()));
    }
    if get_annotation(cluster, "provisioning.cattle.io/administrated") != Some("true") {
        return Ok(None);
    }
    let Some((namespace, name)) = get_string(cluster, "/fleetWorkspaceName").zip(get_string(cluster, "/name")) else {
        return Ok(None);
    };
    let owners = Endpoint { resource: ResourceType::steve("provisioning.cattle.io.cluster"), ..clusters.clone() };
    let owner = match owners.get(&format!("{namespace}/{name}")).await {
        // A user who cannot read it gets the server's registry, as in the UI.
        Err(error) if matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Unsupported) => return Ok(None),
        result => result?,
    };
    let rke_config = &owner["spec"]["rkeConfig"];
    let selector_configs = list_items(&rke_config["machineSelectorConfig"])
        .filter(|entry| entry["machineLabelSelector"].is_null())
        .map(|entry| &entry["config"]);
    let mut configs = [&rke_config["machineGlobalConfig"]].into_iter().chain(selector_configs);
    Ok(configs.find_map(|config| get_string(config, &format!("/{REGISTRY_SETTING}"))).map(str::to_owned))
}

fn list_items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
