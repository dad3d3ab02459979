//! The resource table: the path, scope, identifying keys and special behaviour of each type.

mod built_in;
pub(crate) mod cascade;
mod dynamic;
pub(crate) mod hosted;
pub(crate) mod kind;
mod quirks;
pub(crate) mod readiness;
mod rules;
pub(crate) mod security;
mod table;
mod untyped;
mod update_class;

use std::borrow::Cow;

pub(crate) use cascade::Cascade;
pub use dynamic::DynamicObject;
pub(crate) use kind::ResourceKind;
use rancher_sdk_core::model::{Model, Shape};
pub(crate) use rules::{DriverSource, Identity, PreWrite, RemovalPhase, Rules};
pub(crate) use table::{ScopeKind, list_resource_types};
pub(crate) use update_class::UpdateClass;

/// A model that the server stores, and that an [`Api`](crate::Api) can therefore handle.
pub trait Resource: Model {
    /// The scope of this type's objects: one of the types in [`scope`].
    type Scope;

    /// Returns the API and the name under which the server serves this type.
    fn resource_type() -> ResourceType;

    /// Returns the ID that the server assigned to this object.
    fn id(&self) -> Option<&str>;
}

/// The scopes of a [`Resource`]. The scope determines which method of the client returns its handle, so that omitting
/// the cluster ID is a compile error and cannot write to Rancher's own cluster.
pub mod scope {
    /// On the Rancher server: [`Client::api`](crate::Client::api).
    #[derive(Debug)]
    pub enum Global {}

    /// In a cluster: [`Client::cluster_api`](crate::Client::cluster_api).
    #[derive(Debug)]
    pub enum InCluster {}

    /// In a project: [`Client::project_api`](crate::Client::project_api).
    #[derive(Debug)]
    pub enum InProject {}
}

/// Rancher's two HTTP APIs, named after the Go frameworks that serve them.
///
/// Each model belongs to one of them, and [`Api`](crate::Api) has the same methods for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ApiKind {
    /// Norman, the API at `/v3`. It converts Kubernetes objects to flat JSON objects without `metadata` or `spec`.
    /// IDs have the form `name` or `namespace:name`, and a `PUT` merges its body into the stored object.
    Norman,
    /// Steve, the API at `/v1`. It serves any Kubernetes type in its own format, with a few added fields.
    /// IDs have the form `name` or `namespace/name`, and a `PUT` replaces the stored object.
    Steve,
}

/// Identifies a type on the server: its API and its schema ID.
#[derive(Clone, Debug)]
pub struct ResourceType {
    pub(crate) api_kind: ApiKind,
    /// The schema's ID, which a watch needs.
    pub(crate) name: Cow<'static, str>,
    /// The path segment of the collection.
    pub(crate) plural: Cow<'static, str>,
    pub(crate) shape: &'static Shape,
    pub(crate) rules: &'static Rules,
}

impl ResourceType {
    /// Returns a [Norman](ApiKind::Norman) type, by its ID in `/v3/schemas`, such as `nodePool`.
    pub fn norman(name: impl Into<Cow<'static, str>>) -> Self {
        Self::from_name(ApiKind::Norman, name.into())
    }

    /// Returns a [Steve](ApiKind::Steve) type, by its group and kind in lower case, such as `pod` or `apps.deployment`.
    pub fn steve(name: impl Into<Cow<'static, str>>) -> Self {
        Self::from_name(ApiKind::Steve, name.into())
    }

    /// Returns the API that serves this type.
    pub fn api_kind(&self) -> ApiKind {
        self.api_kind
    }

    /// Returns the type's schema ID.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn from_name(api_kind: ApiKind, name: Cow<'static, str>) -> Self {
        // A type that has a model keeps its table entry, including its safety checks, when it is used dynamically.
        let matches_name =
            |entry: &Self| [&entry.name, &entry.plural].iter().any(|other| other.eq_ignore_ascii_case(&name));
        let table_entry = list_resource_types()
            .map(|(entry, _)| entry)
            .find(|entry| entry.api_kind == api_kind && matches_name(entry));
        table_entry.unwrap_or_else(|| {
            let rules = untyped::get_rules(api_kind, &name);
            Self { api_kind, plural: name.clone(), name, shape: DynamicObject::shape(), rules }
        })
    }
}
