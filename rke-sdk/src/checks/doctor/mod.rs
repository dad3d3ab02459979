//! The checks of a config's hosts and of the cluster that they run.

pub(crate) mod clock;
pub(crate) mod cluster;
pub(crate) mod host;
pub(crate) mod ports;
pub(crate) mod probe;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::Serialize;

use super::Finding;
use super::finding::{sort_findings, write_findings};

/// The result of [`Cluster::doctor`](crate::Cluster::doctor). `Serialize` produces the JSON of `rke doctor`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DoctorReport {
    /// The problems, errors first.
    pub findings: Vec<Finding>,
}

impl DoctorReport {
    pub(crate) fn new(mut findings: Vec<Finding>) -> Self {
        sort_findings(&mut findings);
        Self { findings }
    }

    /// Creates the report for a config that could not be read or validated, with one finding for each problem.
    pub fn from_config_error(error: &crate::Error) -> Self {
        Self::new(Finding::from_plan_error(error))
    }

    /// Whether any finding stops `up` or endangers data now.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }
}

impl fmt::Display for DoctorReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_findings(formatter, &self.findings)
    }
}
