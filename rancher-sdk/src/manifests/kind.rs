//! The values of a manifest's `kind`.

use std::sync::LazyLock;

use rancher_sdk_core::model::Shape;
use rancher_sdk_core::spelling::{find_similar, normalize_key};

use super::helm_release;
use crate::api::{ApiScope, Endpoint};
pub(super) use crate::resource::kind::MACHINE_CONFIG_GROUP;
use crate::resource::{Identity, ResourceKind, ScopeKind, list_resource_types};
use crate::{ApiKind, Client, Resource, ResourceType};

/// The kind of the manifest that names the set.
pub(super) const SET_KIND: &str = "Set";
const TERRAFORM_PREFIX: &str = "rancher2_";

static MODELLED_KINDS: LazyLock<Vec<ManifestKind>> = LazyLock::new(|| {
    let create_kind = |(resource, scope_kind): (ResourceType, ScopeKind)| {
        let shape =
            if resource.get_kind() == ResourceKind::HelmRelease { &helm_release::SHAPE } else { resource.shape };
        ManifestKind { resource, shape, scope_kind }
    };
    list_resource_types().map(create_kind).collect()
});

/// A resource type, and the form of its manifests.
#[derive(Clone, Debug)]
pub(super) struct ManifestKind {
    pub resource: ResourceType,
    /// The model's shape, except for a Helm release. It has no fields if the type has no model.
    pub shape: &'static Shape,
    pub scope_kind: ScopeKind,
}

impl ManifestKind {
    pub fn list_modelled() -> &'static [Self] {
        &MODELLED_KINDS
    }

    pub fn from_model<K: Resource>() -> Self {
        Self::from_resource(K::resource_type())
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        MODELLED_KINDS.iter().find(|kind| kind.shape.name == name)
    }

    /// Finds a kind by its model's name or Terraform resource type, ignoring case and separators.
    pub fn find_normalized(name: &str) -> Option<&'static Self> {
        let name = normalize_key(name.strip_prefix(TERRAFORM_PREFIX).unwrap_or(name));
        let has_name = |shape: &Shape| normalize_key(shape.name) == name;
        MODELLED_KINDS.iter().find(|kind| has_name(kind.shape) || has_name(kind.resource.shape))
    }

    /// Returns the name of the modelled kind that `name` can be a misspelling of.
    pub fn suggest_name(name: &str) -> Option<&'static str> {
        let names = MODELLED_KINDS.iter().map(|kind| kind.shape.name).chain([SET_KIND]);
        let exact = Self::find_normalized(name).or_else(|| Self::find_normalized(&format!("{name}V2")));
        exact.map(|kind| kind.shape.name).or_else(|| Some(find_similar(name, names)?.0))
    }

    /// The kind of a manifest that has an `apiVersion`. The version `v3` selects Rancher's `/v3` API.
    pub fn from_api_version(api_version: &str, kind: &str) -> Self {
        Self::from_resource(match api_version.split_once('/') {
            Some((group, _)) => ResourceType::steve(format!("{group}.{}", kind.to_lowercase())),
            None if api_version == "v3" => ResourceType::norman(kind.to_owned()),
            None => ResourceType::steve(kind.to_lowercase()),
        })
    }

    /// A type that has a model uses it, so that its keys are validated.
    pub fn from_resource(resource: ResourceType) -> Self {
        let modelled = MODELLED_KINDS.iter().find(|kind| std::ptr::eq(kind.resource.shape, resource.shape));
        modelled.cloned().unwrap_or_else(|| {
            let is_global = resource.api_kind == ApiKind::Norman || resource.name().starts_with(MACHINE_CONFIG_GROUP);
            Self {
                shape: resource.shape,
                resource,
                scope_kind: if is_global { ScopeKind::Global } else { ScopeKind::InCluster },
            }
        })
    }

    /// Returns the model's name, or the server's name for a type without a model.
    pub fn get_name(&self) -> &str {
        if self.is_modelled() { self.shape.name } else { self.resource.name() }
    }

    pub fn is_modelled(&self) -> bool {
        !self.shape.fields.is_empty()
    }

    /// Returns [`ResourceKind::Other`] for a type without a model, such as the `/v1` view of a project, since its
    /// keys are not those of the model.
    pub fn get_model_kind(&self) -> ResourceKind {
        if self.is_modelled() { self.resource.get_kind() } else { ResourceKind::Other }
    }

    /// Whether this is a namespace, through either API.
    pub fn is_namespace(&self) -> bool {
        self.resource.get_kind() == ResourceKind::Namespace
    }

    pub fn is_helm_release(&self) -> bool {
        self.get_model_kind() == ResourceKind::HelmRelease
    }

    /// Whether the object's `metadata.namespace` is its cluster's ID.
    pub fn is_in_cluster_namespace(&self) -> bool {
        matches!(self.resource.rules.identity, Identity::OnePerNamespace)
    }

    pub fn is_machine_config(&self) -> bool {
        self.resource.get_kind() == ResourceKind::MachineConfig
    }

    pub fn create_endpoint(&self, client: &Client, scope: ApiScope) -> Endpoint {
        Endpoint::new(client.clone(), self.resource.clone(), scope)
    }
}
