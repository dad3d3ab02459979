//! The methods of [`Cluster`] for upgrades across several minor versions.

use futures::future::BoxFuture;

use super::Cluster;
use crate::Result;
use crate::engine::spans::instrument_operation;
use crate::engine::{Outputs, UpOptions};
use crate::operations::upgrade::{self, PreparedUpgrade};

/// Upgrades.
impl Cluster {
    /// Upgrades the cluster to `target`, through the newest release of each minor version in between.
    ///
    /// `target` is a release such as `v1.30.5-rancher1-1`, or a prefix such as `1.30` for its newest release. Each step
    /// is an [`up`](Self::up), which saves a snapshot first, followed by a health check. Calling this again resumes an
    /// interrupted upgrade.
    ///
    /// If the config was read from a file that pins `kubernetes_version`, each step updates that value in the file.
    /// This handle keeps the config that it was created with, so create a new one afterwards.
    ///
    /// # Errors
    /// Same as [`prepare_upgrade`](Self::prepare_upgrade) and [`up`](Self::up). Also `Refused`, with nothing changed,
    /// if the preflight has an error or an unapproved risk, and `Timeout` if the cluster is unhealthy after a step.
    pub fn upgrade(&self, target: &str) -> BoxFuture<'static, Result<Outputs>> {
        let prepared = self.prepare_upgrade(target, UpOptions::default());
        Box::pin(async move { prepared.await?.apply().await })
    }

    /// Runs the preflight of an [`upgrade`](Self::upgrade), so that the caller can review and approve its report.
    /// Changes nothing. `options` apply to every step, except for [`UpOptions::with_update_only`], which is ignored.
    ///
    /// # Errors
    /// If the config is invalid, the state records no completed run, or `target` is not in the metadata or is older
    /// than the running version.
    pub fn prepare_upgrade(&self, target: &str, options: UpOptions) -> BoxFuture<'static, Result<PreparedUpgrade>> {
        instrument_operation("prepare_upgrade", upgrade::prepare_upgrade(self.context.clone(), target.into(), options))
    }
}
