//! The losses that a write causes, and the check that the caller approved them.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{build_input_error, build_rejection_error};
use crate::{Error, Result};

/// The category of a [`Loss`]. `Display`, `FromStr` and serde use its name in kebab case, such as `machine-deletion`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LossKind {
    /// Machines are deleted. The name is `CLUSTER/POOL`, or that of an RKE1 node pool.
    MachineDeletion,
    /// Machines are deleted, and new ones are created. The name is `CLUSTER/POOL`, or that of a machine config.
    MachineReplacement,
    /// A security setting is removed, so it reverts to a weaker default.
    /// The name is `OBJECT/FIELD`, where `FIELD` is a dotted path.
    SecuritySetting,
    /// An authentication provider is disabled, which deletes its users and their bindings.
    /// The name is the provider's ID.
    ExternalUsers,
    /// A cluster's etcd data is replaced by a snapshot. The name is the cluster's.
    EtcdData,
    /// A set deletes an object that it adopted and did not create.
    AdoptedObject,
    /// The server deletes an object along with the one that the caller named, such as a namespace with its project.
    ForeignObject,
    /// A persistent volume or its claim is deleted.
    Volume,
}

impl fmt::Display for LossKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for LossKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name))
            .map_err(|error| build_input_error(format!("invalid loss kind: {error}")))
    }
}

/// Something that a write destroys.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loss {
    /// The category of the loss.
    pub kind: LossKind,
    /// The name that [`Approval::allow_named`] takes.
    pub name: String,
    /// Describes the destroyed resource and the change that causes the loss.
    pub description: String,
    /// Whether the caller explicitly requested the loss, as with a lower quantity. If not, it requires an [`Approval`].
    pub is_requested: bool,
}

impl Loss {
    /// A loss that requires approval.
    pub(crate) fn new(kind: LossKind, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { kind, name: name.into(), description: description.into(), is_requested: false }
    }

    pub(crate) fn with_requested(self, is_requested: bool) -> Self {
        Self { is_requested, ..self }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({}={})", self.description, self.kind, self.name.escape_debug())
    }
}

/// The losses that the caller accepts. The default accepts only those that a call explicitly requests.
///
/// [`Api::with_approval`](crate::Api::with_approval) attaches it to a handle.
///
/// ```
/// use rancher_sdk::{Approval, LossKind};
///
/// let approval = Approval::default().allow(LossKind::MachineReplacement);
/// let approval = approval.allow_named(LossKind::MachineDeletion, "edge/gpu");
/// assert_eq!(approval, "machine-replacement, machine-deletion=edge/gpu".parse()?);
/// # Ok::<(), rancher_sdk::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Approval {
    /// A name of `None` matches every name. Shared, since a handle is cloned for each object of a set.
    grants: Arc<[(LossKind, Option<String>)]>,
}

impl Approval {
    /// Also accepts every loss of this `kind`.
    pub fn allow(self, kind: LossKind) -> Self {
        self.merge(&Self { grants: [(kind, None)].into() })
    }

    /// Also accepts the loss of this `kind` whose [`Loss::name`] is `name`.
    pub fn allow_named(self, kind: LossKind, name: impl Into<String>) -> Self {
        self.merge(&Self { grants: [(kind, Some(name.into()))].into() })
    }

    /// Returns the union of the two approvals.
    pub fn merge(&self, other: &Self) -> Self {
        Self { grants: self.grants.iter().chain(&*other.grants).cloned().collect() }
    }

    /// Whether `loss` is requested or accepted.
    pub fn covers(&self, loss: &Loss) -> bool {
        let matches_name = |name: &Option<String>| name.as_ref().is_none_or(|name| *name == loss.name);
        loss.is_requested || self.grants.iter().any(|(kind, name)| *kind == loss.kind && matches_name(name))
    }

    /// Checks that every loss is covered. Each update and deletion calls this before its first write request.
    ///
    /// # Errors
    ///
    /// [`Refused`](crate::ErrorKind::Refused), with each of `losses` that is not [covered](Self::covers).
    pub fn check(&self, losses: &[Loss]) -> Result<()> {
        let unapproved: Vec<_> = losses.iter().filter(|loss| !self.covers(loss)).map(Loss::to_string).collect();
        if unapproved.is_empty() {
            return Ok(());
        }
        Err(build_rejection_error(format!("approval required: {}", unapproved.join("; "))))
    }

    /// Whether every loss of this `kind` is accepted, so that the losses need not be looked up.
    pub(crate) fn allows_entire_kind(&self, kind: LossKind) -> bool {
        self.grants.contains(&(kind, None))
    }
}

/// Parses a comma-separated list of `KIND` and `KIND=NAME`.
impl FromStr for Approval {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let parse_grant = |grant: &str| match grant.split_once('=') {
            Some((kind, name)) => Ok((kind.trim().parse()?, Some(name.trim().to_owned()))),
            None => Ok((grant.parse()?, None)),
        };
        let grants = list.split(',').map(str::trim).filter(|grant| !grant.is_empty()).map(parse_grant);
        Ok(Self { grants: grants.collect::<Result<_>>()? })
    }
}
