//! The method of [`Cluster`] for diagnosis.

use futures::future::BoxFuture;

use super::Cluster;
use crate::Result;
use crate::checks::DoctorReport;
use crate::engine::spans::instrument_operation;
use crate::operations::doctor::run_doctor;

/// Diagnosis.
impl Cluster {
    /// Checks the config and its hosts, before the first [`up`](Self::up) or on a running cluster.
    ///
    /// It runs one helper container on each host, and then removes it, with its image if that had to be pulled. It
    /// does not acquire the lock or write to the storage.
    ///
    /// # Errors
    /// If the operation is cancelled, or etcd or the API fails while it is being read. An invalid config and an
    /// unreachable host are findings of the report instead.
    pub fn doctor(&self) -> BoxFuture<'static, Result<DoctorReport>> {
        instrument_operation("doctor", run_doctor(self.context.clone()))
    }
}
