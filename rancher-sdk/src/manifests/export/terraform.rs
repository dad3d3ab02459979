//! Selects the objects that a state of the Terraform provider `rancher2` records.

use std::fmt;
use std::path::Path;

use rancher_sdk_core::input::terraform::{ResourceInstance, parse_state};
use rancher_sdk_core::limit::read_file;
use serde_json::Value;

use super::{CONCURRENCY, SelectedObject};
use crate::api::ApiScope;
use crate::error::build_input_error;
use crate::manifests::kind::{MACHINE_CONFIG_GROUP, ManifestKind};
use crate::models::{
    ClusterTemplateRevision, Namespace, NamespacedCertificate, NamespacedRegistry, NamespacedSecret, ProjectSecret,
};
use crate::resource::{Identity, ResourceKind, ScopeKind};
use crate::set::run_concurrently;
use crate::{Client, Error, ErrorKind, ListParams, ResourceType, Result, object};

const MAX_STATE_BYTES: usize = 512 << 20;

/// The `rancher2` resources of a Terraform or OpenTofu state. It contains secrets, which `Debug` does not show.
pub struct TerraformState {
    instances: Vec<ResourceInstance>,
}

impl TerraformState {
    /// Reads a state file. See [`parse`](Self::parse).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let content = read_file(path, MAX_STATE_BYTES)
            .map_err(|error| build_input_error(format!("cannot read {}: {error}", path.display())))?;
        Self::parse(&content).map_err(|error| build_input_error(format!("{}: {}", path.display(), error.message())))
    }

    /// Parses a `terraform.tfstate`, or the output of `terraform state pull` or `terraform show -json`.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput) if `content` is not JSON, or has no `rancher2` resource.
    pub fn parse(content: &[u8]) -> Result<Self> {
        let mut instances = parse_state(content).map_err(|diagnostic| build_input_error(diagnostic.to_string()))?;
        instances.retain(|instance| instance.resource_type.starts_with("rancher2_"));
        if instances.is_empty() {
            return Err(build_input_error("the Terraform state has no managed resource of the provider rancher2"));
        }
        Ok(Self { instances })
    }

    /// Returns the address of each resource, such as `rancher2_project.team[0]`.
    pub fn list_addresses(&self) -> impl Iterator<Item = &str> {
        self.instances.iter().map(|instance| instance.address.as_str())
    }

    pub(super) async fn fetch_objects(
        &self,
        client: &Client,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<SelectedObject>> {
        let reads = self.instances.iter().map(|instance| fetch_resource(client, instance)).collect();
        let mut objects = Vec::new();
        let mut missing_count = 0;
        for (instance, result) in self.instances.iter().zip(run_concurrently(reads, CONCURRENCY).await) {
            let address = &instance.address;
            match result {
                Ok(found) => objects.extend(found),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::InvalidInput | ErrorKind::NotFound | ErrorKind::Unsupported
                    ) =>
                {
                    missing_count += usize::from(error.kind() != ErrorKind::InvalidInput);
                    warnings.push(format!("{address} is not exported: {error}"));
                }
                Err(error) => return Err(Error::clone(&error).with_message(format!("{address}: {}", error.message()))),
            }
        }
        // Settings and features exist on every server.
        let is_on_every_server = |other: &SelectedObject| {
            matches!(other.kind.get_model_kind(), ResourceKind::Feature | ResourceKind::Setting)
        };
        if missing_count > 0 && objects.iter().all(is_on_every_server) {
            let message =
                format!("{} has none of the {missing_count} objects that the Terraform state created", client.url());
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok(objects)
    }
}

impl fmt::Debug for TerraformState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.list_addresses()).finish()
    }
}

fn find_kind(instance: &ResourceInstance) -> Result<ManifestKind> {
    let attributes = &instance.attributes;
    let is_namespaced = object::get_string(attributes, "/namespace_id").is_some();
    Ok(match instance.resource_type.trim_start_matches("rancher2_") {
        "bootstrap" | "cluster_sync" => {
            return Err(build_input_error("it is an operation, and has no object on the server"));
        }
        "custom_user_token" | "token" => {
            return Err(build_input_error("a token cannot be declared, and stays valid as it is"));
        }
        "etcd_backup" => return Err(build_input_error("a backup cannot be declared, and stays on the server")),
        "certificate" if is_namespaced => ManifestKind::from_model::<NamespacedCertificate>(),
        "registry" if is_namespaced => ManifestKind::from_model::<NamespacedRegistry>(),
        "secret" if is_namespaced => ManifestKind::from_model::<NamespacedSecret>(),
        "secret" => ManifestKind::from_model::<ProjectSecret>(),
        "machine_config_v2" => {
            let kind_name = object::get_string(attributes, "/kind")
                .ok_or_else(|| build_input_error("it has no attribute `kind`"))?;
            let type_name = format!("{MACHINE_CONFIG_GROUP}{}", kind_name.to_lowercase());
            ManifestKind::from_resource(ResourceType::steve(type_name))
        }
        name => ManifestKind::find_normalized(name).cloned().ok_or_else(|| {
            build_input_error(format!("no kind corresponds to the resource type {}", instance.resource_type))
        })?,
    })
}

/// Returns the object of `instance` first, and then the objects that the resource includes.
async fn fetch_resource(client: &Client, instance: &ResourceInstance) -> Result<Vec<SelectedObject>> {
    let (kind, attributes) = (find_kind(instance)?, &instance.attributes);
    let get_attribute = |key: &str| attributes[key].as_str().filter(|value| !value.is_empty());
    let require =
        |key: &str| get_attribute(key).ok_or_else(|| build_input_error(format!("it has no attribute `{key}`")));
    let (scope, id) = match (kind.scope_kind, kind.get_model_kind()) {
        (ScopeKind::Global, _) => (ApiScope::Server, require("id")?),
        (ScopeKind::InProject, _) => (ApiScope::Project(require("project_id")?.to_owned()), require("id")?),
        (ScopeKind::InCluster, ResourceKind::Namespace) => {
            (ApiScope::Cluster(require("project_id")?.split(':').next().unwrap_or_default().to_owned()), require("id")?)
        }
        // The provider's ID is `CLUSTER_ID.OBJECT_ID`.
        (ScopeKind::InCluster, _) => {
            let (cluster_id, id) = (require("cluster_id")?, require("id")?);
            (ApiScope::Cluster(cluster_id.to_owned()), id.strip_prefix(&format!("{cluster_id}.")).unwrap_or(id))
        }
    };
    let id = if let Identity::Fixed(fixed_id) = kind.resource.rules.identity { fixed_id } else { id };
    let stored = kind.create_endpoint(client, scope.clone()).get(id).await?;
    if object::is_being_deleted(&stored) {
        return Err(Error::new(ErrorKind::NotFound, "it is being deleted"));
    }
    let included = fetch_included_objects(client, &kind, &scope, &stored, attributes).await?;
    let selected =
        SelectedObject { terraform_attributes: attributes.clone(), ..SelectedObject::new(&kind, scope, stored) };
    Ok([selected].into_iter().chain(included).collect())
}

/// A cluster template includes its revisions, and a release with a `project_id` includes its namespace.
async fn fetch_included_objects(
    client: &Client,
    kind: &ManifestKind,
    scope: &ApiScope,
    stored: &Value,
    attributes: &Value,
) -> Result<Vec<SelectedObject>> {
    let (kind, key, value) = match kind.get_model_kind() {
        ResourceKind::ClusterTemplate => {
            (ManifestKind::from_model::<ClusterTemplateRevision>(), "clusterTemplateId", object::get_id(stored))
        }
        ResourceKind::HelmRelease if object::get_string(attributes, "/project_id").is_some() => {
            (ManifestKind::from_model::<Namespace>(), "name", object::get_namespace(stored))
        }
        _ => return Ok(Vec::new()),
    };
    let Some(value) = value else { return Ok(Vec::new()) };
    let objects =
        kind.create_endpoint(client, scope.clone()).list_json(ListParams::default().filter(key, value)).await?;
    Ok(objects.into_iter().map(|stored| SelectedObject::new(&kind, scope.clone(), stored)).collect())
}
