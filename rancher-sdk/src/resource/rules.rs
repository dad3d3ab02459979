//! The properties of a type that its schema does not describe.

use serde_json::Value;

use super::{Cascade, UpdateClass, built_in, readiness};
use crate::{Check, Result};

/// Configures the generic code for one type. The table overrides [`Rules::DEFAULT`] where a type differs.
#[derive(Debug)]
pub(crate) struct Rules {
    pub kind: super::ResourceKind,
    pub identity: Identity,
    /// Whether an ID has a namespace part. `None` if that is not known.
    pub namespaced: Option<bool>,
    pub default_namespace: Option<&'static str>,
    /// A controller creates the object's namespace asynchronously, after the parent cluster or project.
    pub has_async_namespace: bool,
    /// Rancher stores the object although its handle is project-scoped, so the cluster need not be connected.
    pub is_stored_in_rancher: bool,
    /// A label that a new object needs, whose value is the name of its project.
    pub project_label: Option<&'static str>,
    /// A controller grants the creator its permissions shortly after the create.
    pub grants_permissions: bool,
    /// The name is unique only among the objects of one creator.
    pub is_per_user: bool,
    /// The server replaces the labels of a new object, so the create is followed by an update that sets them.
    pub loses_labels_on_create: bool,
    /// The keys that every `/v3` update sends in full. Without them, the server rejects the update or resets them.
    /// A leading `*` stands for any prefix.
    pub always_sent: &'static [&'static str],
    /// Whether a stored object may be missing its write-only fields, in which case every update sends them.
    pub is_missing_secrets: fn(&Value) -> bool,
    /// A key that only an action can change.
    pub changed_by_action: Option<ActionField>,
    /// Converts the desired object to the form that the server stores. The first argument is the stored object.
    pub normalize: fn(Option<&Value>, &mut Value),
    /// Edits or rejects a request body just before it is sent. The first argument is the stored object.
    pub finalize_body: fn(Option<&Value>, &mut Value) -> Result<()>,
    pub pre_write: Option<PreWrite>,
    /// For a directory provider, the key of the config in the input of the action `testAndApply`.
    #[cfg(feature = "auth")]
    pub directory_config_key: Option<&'static str>,
    pub check_ready: fn(&Value) -> Result<Check>,
    /// The object is ready only after its `RKEControlPlane` has applied the spec.
    pub has_control_plane: bool,
    /// A deletion is complete only after the hosted operator has deleted its config.
    pub has_hosted_operator: bool,
    /// Applies the mutations of Rancher's webhook to an updated object. The first argument is the stored object.
    pub predict_mutation: fn(&Value, &mut Value),
    pub update: UpdateClass,
    pub cascade: Cascade,
    /// Whether Rancher or Kubernetes created a stored object.
    pub is_built_in: fn(&Value) -> bool,
    /// Resets a built-in object to its defaults when a set releases it.
    pub reset: fn(&mut Value),
    pub removal: RemovalPhase,
}

impl Rules {
    pub const DEFAULT: Self = Self {
        kind: super::ResourceKind::Other,
        identity: Identity::Name,
        namespaced: Some(false),
        default_namespace: None,
        has_async_namespace: false,
        is_stored_in_rancher: false,
        project_label: None,
        grants_permissions: false,
        is_per_user: false,
        loses_labels_on_create: false,
        always_sent: &[],
        is_missing_secrets: |_| false,
        changed_by_action: None,
        normalize: |_, _| {},
        finalize_body: |_, _| Ok(()),
        pre_write: None,
        #[cfg(feature = "auth")]
        directory_config_key: None,
        check_ready: readiness::check_not_transitioning,
        has_control_plane: false,
        has_hosted_operator: false,
        predict_mutation: |_, _| {},
        // Only types that the table does not list get these two: its macro requires both in every row.
        update: UpdateClass::InPlace,
        cascade: Cascade::OwnedObjects,
        is_built_in: built_in::has_built_in_flag,
        reset: |_| {},
        removal: RemovalPhase::Contents,
    };

    pub const NAMESPACED: Self = Self { namespaced: Some(true), ..Self::DEFAULT };

    pub const UNTYPED: Self =
        Self { identity: Identity::Untyped, namespaced: None, always_sent: &["name", "annotations"], ..Self::DEFAULT };

    pub fn is_changed_by_action(&self, path: &[String]) -> bool {
        self.changed_by_action.is_some_and(|field| path == [field.key])
    }

    pub fn is_always_sent(&self, key: &str) -> bool {
        let matches = |pattern: &&str| pattern.strip_prefix('*').map_or(*pattern == key, |end| key.ends_with(end));
        self.always_sent.iter().any(matches)
    }
}

/// A step that runs before each create or update of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PreWrite {
    /// Activates the driver that provides the object's schema.
    ActivateDriver(DriverSource),
    /// Rejects enabling a second authentication provider, or enabling a directory provider without a test login.
    #[cfg(feature = "auth")]
    CheckAuthProvider,
}

/// Determines which driver an object needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "full"), allow(dead_code, reason = "only some families use some variants"))]
pub(crate) enum DriverSource {
    /// The type's name contains that of a node driver. The type is served only while the driver is active.
    TypeName,
    /// A key such as `linodeConfig` or `linodecredentialConfig` names a node driver.
    NodeConfigKey,
    /// A key such as `okeEngineConfig` names a cluster driver.
    ClusterConfigKey,
}

/// The keys by which `apply` matches a desired object to a stored one.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "full"), allow(dead_code, reason = "only some families use some variants"))]
pub(crate) enum Identity {
    /// The name, with the namespace if there is one, is the ID.
    Name,
    /// The server generates the ID, so all these keys are compared.
    Keys(&'static [&'static str]),
    /// `name`, and this key too if the desired object has it.
    NameAndOptional(&'static str),
    /// These keys, and the user or group that the binding is for.
    Binding(&'static [&'static str]),
    /// The only object in its namespace, regardless of its name.
    OnePerNamespace,
    /// There is one object, with this ID.
    Fixed(&'static str),
    /// Only the ID that the server assigned.
    IdOnly,
    /// The name for `/v1`, where it is always the ID, and the key `name` for `/v3`.
    Untyped,
}

impl Identity {
    /// The keys that can name the user or group of a binding, in order of preference.
    pub const SUBJECT_KEYS: &[&str] = &["userId", "userPrincipalId", "groupPrincipalId", "groupId"];

    /// Whether a top-level `/v3` key takes part in identifying an object.
    pub fn uses_key(self, key: &str) -> bool {
        key == "namespaceId"
            || match self {
                Self::Keys(keys) => keys.contains(&key),
                Self::NameAndOptional(optional_key) => key == "name" || key == optional_key,
                Self::Binding(keys) => key == "name" || keys.contains(&key) || Self::SUBJECT_KEYS.contains(&key),
                Self::Untyped => matches!(key, "name" | "clusterId" | "projectId"),
                Self::Name | Self::OnePerNamespace | Self::Fixed(_) | Self::IdOnly => key == "name",
            }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ActionField {
    pub key: &'static str,
    pub action: &'static str,
    /// The key under which the action takes the value.
    pub input: &'static str,
}

/// The phase in which a set deletes a type's objects. The order ensures that dependents are deleted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "full"), allow(dead_code, reason = "only some families use some variants"))]
pub(crate) enum RemovalPhase {
    Contents,
    Namespaces,
    /// Projects, users and roles.
    Owners,
    Clusters,
    /// Machine configs and other templates.
    Templates,
    Credentials,
    Drivers,
    /// The server's own objects, which a set changes but never deletes.
    Never,
}
