//! The operations on stored snapshots.

use std::path::PathBuf;

use super::Cluster;
use crate::Result;
use crate::engine::spans::instrument_operation;
use crate::operations::prepared::PreparedOperation;
use crate::operations::prune_snapshots::{self, PruneOptions};
use crate::operations::read_snapshots::{self, LookupOptions, VerifiedCopy};
use crate::snapshot::SnapshotList;

/// Stored snapshots. These operations need neither the state nor a running cluster.
impl Cluster {
    /// Lists the snapshots on the etcd hosts and in the bucket.
    ///
    /// # Errors
    /// If the config or the bucket's settings are invalid. A location that cannot be listed is reported in
    /// [`SnapshotList::errors`] instead.
    pub fn list_snapshots(&self, options: LookupOptions) -> impl Future<Output = Result<SnapshotList>> + Send + use<> {
        instrument_operation("list_snapshots", read_snapshots::list_snapshots(self.context.clone(), options))
    }

    /// Writes the first valid copy of the snapshot `name` to a new file of mode 0600 at `path`. Returns its size.
    ///
    /// # Errors
    /// If `path` exists or cannot be written, or no copy is valid. No partial file remains.
    pub fn download_snapshot(
        &self,
        name: &str,
        path: PathBuf,
        options: LookupOptions,
    ) -> impl Future<Output = Result<u64>> + Send + use<> {
        let download = read_snapshots::download_snapshot(self.context.clone(), name.into(), path, options);
        instrument_operation("download_snapshot", download)
    }

    /// Downloads and verifies every copy of the snapshot `name`. The result also has each unreachable location.
    ///
    /// # Errors
    /// If no location has a copy.
    pub fn verify_snapshot(
        &self,
        name: &str,
        options: LookupOptions,
    ) -> impl Future<Output = Result<Vec<VerifiedCopy>>> + Send + use<> {
        let verification = read_snapshots::verify_snapshot(self.context.clone(), name.into(), options);
        instrument_operation("verify_snapshot", verification)
    }

    /// Plans the deletion of every copy of the snapshots that `options` selects. Deleting the newest snapshot needs the
    /// approval [`RiskKind::Snapshot`](crate::plan::RiskKind::Snapshot).
    ///
    /// # Errors
    /// If a named snapshot does not exist, or another run holds the lock.
    pub fn prepare_prune_snapshots(
        &self,
        options: PruneOptions,
    ) -> impl Future<Output = Result<PreparedOperation>> + Send + use<> {
        instrument_operation("prepare_prune_snapshots", prune_snapshots::prepare_pruning(self.context.clone(), options))
    }
}
