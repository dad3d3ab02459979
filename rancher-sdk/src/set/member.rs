//! The declared objects of a set.

use std::marker::PhantomData;

use serde_json::Value;

use super::external_values::ExternalValues;
use super::reference::{Attribute, ReferenceCodec};
use crate::api::Endpoint;
use crate::{ApplyOptions, Result};

/// A declared object of a set. Later members refer to it through its methods, and are applied after it.
///
/// A reference must be the whole value of a field, or the cluster, project or namespace of a handle.
#[derive(Clone, Debug)]
pub struct Member<K> {
    id_reference: String,
    name_reference: String,
    model: PhantomData<fn() -> K>,
}

impl<K> Member<K> {
    pub(super) fn new(codec: &ReferenceCodec, index: usize) -> Self {
        Self {
            id_reference: codec.encode(index, Attribute::Id),
            name_reference: codec.encode(index, Attribute::Name),
            model: PhantomData,
        }
    }

    /// Returns a reference that resolves to the identifier that its field needs.
    ///
    /// That is the object's ID, except that a Kubernetes-style name field gets the name, a cluster field gets the
    /// management cluster's ID of a `ClusterV2`, and a principal field gets the local principal of a user.
    /// A member of the wrong type for the field, such as a user in `projectId`, is an error.
    pub fn id(&self) -> &str {
        &self.id_reference
    }

    /// Returns a reference that resolves to the object's name.
    pub fn name(&self) -> &str {
        &self.name_reference
    }

    /// Returns a reference that resolves to the kind and name of this machine config, for a machine pool.
    #[cfg(feature = "provisioning")]
    pub fn to_machine_config_ref(&self) -> crate::models::MachineConfigRef {
        crate::models::MachineConfigRef::builder().kind(self.id()).name(self.id()).build()
    }
}

/// The options of one member, for [`ObjectSet::add_with`](crate::ObjectSet::add_with).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MemberOptions {
    pub(super) apply_options: Option<ApplyOptions>,
    pub(super) after: Vec<String>,
    pub(super) is_protected: bool,
    pub(super) allows_unknown_keys: bool,
    pub(crate) external_values: ExternalValues,
    /// The release that the member's App stands for.
    #[cfg(feature = "catalog")]
    pub(super) helm_release: Option<crate::Release>,
}

impl MemberOptions {
    /// Uses `options` for this member instead of the set's.
    pub fn with_apply_options(self, options: ApplyOptions) -> Self {
        Self { apply_options: Some(options), ..self }
    }

    /// Applies this member after `member`.
    pub fn after<K>(mut self, member: &Member<K>) -> Self {
        self.after.push(member.id().to_owned());
        self
    }

    /// Records on the object that no set may delete it, directly or along with its namespace or project.
    /// An apply of the member without this option removes the protection.
    pub fn protect(self) -> Self {
        Self { is_protected: true, ..self }
    }

    /// Accepts keys that the model does not have, such as those of a newer server.
    pub fn allow_unknown_keys(self) -> Self {
        Self { allows_unknown_keys: true, ..self }
    }
}

/// A member as the caller declared it, with unresolved references.
pub(super) struct Declaration {
    pub endpoint: Endpoint,
    pub object: Result<Value>,
    pub options: MemberOptions,
    /// Whether the object is to be released from the set, and not applied.
    pub is_release: bool,
}

impl Declaration {
    /// Returns the endpoint and object with their encoded references. The object is `null` if serialization failed.
    pub fn clone_unresolved(&self) -> (Endpoint, Value) {
        (self.endpoint.clone(), self.object.clone().unwrap_or_default())
    }
}
