//! Typed suggestions for resolving an error.

/// An action that can resolve an [`Error`](crate::Error). The `rke` command prints each hint as a command line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Hint {
    /// Call [`Cluster::up`](crate::Cluster::up).
    Up,
    /// Review the pending changes with [`Cluster::plan`](crate::Cluster::plan), and apply them with `up`.
    ApplyPendingChanges,
    /// Call [`Cluster::remove`](crate::Cluster::remove), which deletes the cluster's data and keeps its snapshots.
    RemoveCluster,
    /// Call [`Dind::start`](crate::Dind::start).
    StartDindHosts,
    /// Disable the port check with [`UpOptions::with_port_check`](crate::UpOptions::with_port_check).
    SkipPortCheck,
    /// Call [`Cluster::recover_state`](crate::Cluster::recover_state).
    RecoverState,
    /// Call [`Cluster::recover_kubeconfig`](crate::Cluster::recover_kubeconfig).
    RecoverKubeconfig,
    /// Call [`Cluster::rotate_certificates`](crate::Cluster::rotate_certificates).
    RotateCertificates,
    /// Rotate the certificates with [`Rotation::Authorities`](crate::Rotation::Authorities).
    RotateCa,
    /// Call [`Cluster::generate_csrs`](crate::Cluster::generate_csrs), and have the external CA sign the requests.
    GenerateCsrs,
    /// Supply certificates with [`UpOptions::with_custom_certificates`](crate::UpOptions::with_custom_certificates).
    UseCustomCertificates,
    /// Call [`Cluster::save_snapshot`](crate::Cluster::save_snapshot).
    SaveSnapshot,
    /// Set [`SaveOptions::with_overwrite`](crate::snapshot::SaveOptions::with_overwrite).
    OverwriteSnapshot,
    /// Call [`Cluster::restore_snapshot`](crate::Cluster::restore_snapshot).
    RestoreSnapshot,
    /// Call [`Cluster::prepare_defragment_etcd`](crate::Cluster::prepare_defragment_etcd).
    DefragmentEtcd,
    /// Call [`Cluster::prepare_recover_etcd`](crate::Cluster::prepare_recover_etcd).
    RecoverEtcd,
    /// Call [`Cluster::prepare_prune_snapshots`](crate::Cluster::prepare_prune_snapshots).
    PruneSnapshots,
    /// Choose a Kubernetes version that the [`Metadata`](crate::metadata::Metadata) lists.
    ListVersions,
    /// Verify the fingerprint on the host, and call [`Cluster::accept_host_key`](crate::Cluster::accept_host_key).
    AcceptHostKey {
        /// The host, as `ADDRESS` or `ADDRESS:PORT`.
        host: String,
        /// The fingerprint of the key that the host presented, as `SHA256:...`.
        fingerprint: String,
    },
}
