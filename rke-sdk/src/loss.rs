//! The data or protection that a destructive action loses.

use std::fmt;

use serde::Serialize;

/// One object or protection that a destructive action deletes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// The `KIND` of `--allow KIND=NAME`.
    pub kind: RiskKind,
    /// The `NAME` of `--allow KIND=NAME`: a host's address, an object's name or a key of the config.
    pub name: String,
    /// A description of the loss.
    pub description: String,
    /// Whether the config or the call explicitly requests the loss. If not, the loss needs approval.
    pub requested: bool,
}

/// Declares [`RiskKind`] with each variant's name in `--allow`.
macro_rules! risk_kinds {
    ($($(#[$documentation:meta])* $variant:ident = $name:literal,)*) => {
        /// A kind of [`Loss`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
        #[serde(into = "&str")]
        #[non_exhaustive]
        pub enum RiskKind {
            $($(#[$documentation])* $variant,)*
        }

        impl RiskKind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of the kind in `--allow`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

risk_kinds! {
    /// Half or more of etcd's voting members are removed, or one that is in neither the config nor the state.
    EtcdQuorum = "etcd-quorum",
    /// The API servers switch to another etcd cluster or key prefix.
    EtcdData = "etcd-data",
    /// More than one host is removed, and more than a fifth of them or more than ten; or the last control-plane host.
    ManyNodes = "many-nodes",
    /// The Kubernetes version decreases.
    Downgrade = "downgrade",
    /// The Kubernetes version increases by more than one minor version.
    SkippedMinor = "skipped-minor",
    /// An upgrade removes an API version that a Helm release or a client uses.
    RemovedApi = "removed-api",
    /// The address range of the pods or of the services changes.
    CidrChange = "cidr-change",
    /// A second network plugin is applied in addition to the running one.
    NetworkPlugin = "network-plugin",
    /// A host's containers, keys, etcd member or Node are deleted.
    Host = "host",
    /// `remove` cleans a host that the state has and the config does not.
    UnlistedHost = "unlisted-host",
    /// `remove` cleans a host that runs a cluster for which there is no state.
    UnknownCluster = "unknown-cluster",
    /// An add-on's objects are deleted.
    Addon = "addon",
    /// A namespace is deleted, with every object in it.
    Namespace = "namespace",
    /// A CustomResourceDefinition is deleted, with every object of its type.
    CustomResourceDefinition = "crd",
    /// A PersistentVolume or a PersistentVolumeClaim is deleted.
    Volume = "volume",
    /// A resource is stored unencrypted, or no longer with the user's own keys.
    Encryption = "encryption",
    /// A setting that can protect data or security reverts to its default, because its key is missing from the config.
    DroppedSetting = "dropped-setting",
    /// A snapshot is deleted. Only the newest one needs approval.
    Snapshot = "snapshot",
    /// The Kubernetes API is unavailable while a host is out of service, because the cluster has no redundancy.
    Downtime = "downtime",
}

impl Loss {
    /// Creates a loss that needs approval.
    pub(crate) fn new(kind: RiskKind, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { kind, name: name.into(), description: description.into(), requested: false }
    }

    pub(crate) fn with_requested(self, requested: bool) -> Self {
        Self { requested, ..self }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.description)?;
        if self.requested { Ok(()) } else { write!(out, " (--allow {}={})", self.kind.name(), self.name) }
    }
}

impl From<RiskKind> for &str {
    fn from(kind: RiskKind) -> Self {
        kind.name()
    }
}
