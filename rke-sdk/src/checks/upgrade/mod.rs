//! The preflight of an upgrade: its versions, and what would break in each of them.

pub(crate) mod api_usage;
pub(crate) mod helm;
pub(crate) mod platform;
mod removed_apis;
pub(crate) mod settings;
#[cfg(test)]
mod tests;
pub(crate) mod versions;

use std::fmt;

use serde::Serialize;

use super::Finding;
use super::finding::{sort_findings, write_findings};
use crate::plan::{DeclaresImpact, Impact, Loss};
use crate::{Error, ErrorKind, Result};

/// The result of an upgrade's preflight. `Serialize` produces the JSON of `rke upgrade --dry-run --output json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UpgradeReport {
    /// The Kubernetes version of the last finished run.
    pub running_version: String,
    /// The versions that the upgrade applies, in order. Empty if the cluster already runs the target.
    pub versions: Vec<String>,
    /// The problems, errors first. The upgrade does not start while there is an error.
    pub findings: Vec<Finding>,
    /// The losses that need [approval](crate::PreparedUpgrade::allow).
    pub risks: Vec<Loss>,
}

/// The minor versions of an upgrade: it starts at `running` and ends at `target`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MinorRange {
    pub running: u64,
    pub target: u64,
}

impl MinorRange {
    /// Whether the upgrade starts before `minor` and reaches it.
    pub(crate) fn crosses(self, minor: u64) -> bool {
        self.running < minor && minor <= self.target
    }
}

impl UpgradeReport {
    /// Whether any finding is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    pub(crate) fn sort_findings(&mut self) {
        sort_findings(&mut self.findings);
    }

    /// Fails with [`ErrorKind::Refused`] if any finding is an error.
    pub(crate) fn reject_errors(&self) -> Result<()> {
        let errors = self.findings.iter().filter(|finding| finding.is_error());
        let lines: String = errors.clone().map(|finding| format!("\n  {finding}; {}", finding.fix)).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let error = Error::new(ErrorKind::Refused, format!("the upgrade's preflight has errors:{lines}"));
        Err(errors.flat_map(|finding| finding.hints.clone()).fold(error, Error::with_hint))
    }
}

impl DeclaresImpact for UpgradeReport {
    fn impact(&self) -> Impact {
        Impact::Restart.with_losses(&self.risks)
    }
}

impl fmt::Display for UpgradeReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.versions[..] {
            [] => writeln!(formatter, "The cluster already runs {}.", self.running_version)?,
            versions => writeln!(formatter, "Upgrade: {} -> {}", self.running_version, versions.join(" -> "))?,
        }
        write_findings(formatter, &self.findings)?;
        self.risks.iter().try_for_each(|loss| write!(formatter, "\nNeeds approval: {loss}"))
    }
}
