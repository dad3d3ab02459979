//! The options of `up`, which rotations and restores also use.

use std::path::PathBuf;

use crate::plan::{Approval, Approvals};

/// Options for [`Cluster::up_with`](crate::Cluster::up_with).
#[derive(Clone, Debug, Default)]
pub struct UpOptions {
    pub(crate) approvals: Approvals,
    pub(crate) skip_addons: bool,
    pub(crate) update_only: bool,
    pub(crate) skip_port_check: bool,
    pub(crate) custom_certificates: Option<PathBuf>,
    /// Skips the check that the hosts match the state. Only a restore sets this, after it has reset the hosts.
    pub(crate) trust_state: bool,
}

impl UpOptions {
    /// Approves all losses of a [`RiskKind`](crate::plan::RiskKind), or the single loss that an [`Approval`] names.
    #[must_use]
    pub fn allow(mut self, approval: impl Into<Approval>) -> Self {
        self.approvals.add_approval(approval);
        self
    }

    /// Limits the run to adding and removing workers and changing labels and add-ons. No container is restarted.
    #[doc(alias = "updateOnly")]
    #[must_use]
    pub fn with_update_only(self, update_only: bool) -> Self {
        Self { update_only, ..self }
    }

    /// Sets whether to check that each new host can connect to the etcd and API server ports. The default is `true`.
    #[doc(alias = "disablePortCheck", alias = "disable_port_check")]
    #[must_use]
    pub fn with_port_check(self, check: bool) -> Self {
        Self { skip_port_check: !check, ..self }
    }

    /// Loads all certificates and keys from `directory` instead of generating them.
    #[doc(alias = "customCerts", alias = "certDir", alias = "custom_certs", alias = "cert_dir")]
    #[must_use]
    pub fn with_custom_certificates(self, directory: impl Into<PathBuf>) -> Self {
        Self { custom_certificates: Some(directory.into()), ..self }
    }
}
