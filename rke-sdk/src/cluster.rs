//! The public handle. Each method delegates to a module of `operations`.

mod doctor;
mod maintenance;
mod snapshots;
mod upgrade;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::Result;
use crate::config::ConfigFile;
use crate::engine::spans::instrument_operation;
use crate::engine::{ClusterContext, Event, Outputs, UpOptions};
use crate::metadata::MetadataSource;
use crate::operations::dind::Dind;
use crate::operations::recover_state::{self, RecoveredFile};
use crate::operations::remove::{self, PreparedRemove};
use crate::operations::restore_snapshot::{self, RestoreOptions};
use crate::operations::rotate_certificates::{self, Rotation};
use crate::operations::save_snapshot::{self, SaveOptions, SavedSnapshot};
use crate::operations::status::{self, Status};
use crate::operations::up::{self, PreparedUp};
use crate::operations::{host_keys, rotate_encryption_key};
use crate::pki::Expiry;
use crate::plan::{Approval, Plan};
use crate::remote::ssh::{PresentedKey, SshOptions};
use crate::remote::transport::Connector;
use crate::storage::{FileStorage, Storage};

/// An RKE cluster: its config, and the storage for its state.
///
/// Constructing a `Cluster` contacts no host, and cloning it is cheap. The futures of `plan`, `up` and `remove` are
/// `'static`, so they can be spawned. Dropping a future stops the operation immediately, which is as safe as killing
/// the process: the next run converges. With [`with_cancellation`](Self::with_cancellation), running steps finish
/// first.
///
/// ```no_run
/// # async fn example() -> rke_sdk::Result<()> {
/// use rke_sdk::{Cluster, Event};
///
/// let cluster = Cluster::from_file("cluster.yml")?.on_event(|event| {
///     if let Event::Finished(activity, _) = event {
///         println!("{activity}");
///     }
/// });
/// println!("{}", cluster.plan().await?);
/// let outputs = cluster.up().await?;
/// println!("{:?}", outputs.api_server_url);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Cluster {
    context: ClusterContext,
}

/// Construction and settings.
impl Cluster {
    /// Creates a handle from a [`ClusterConfig`](crate::models::ClusterConfig) or a [`ConfigFile`].
    pub fn new(config: impl Into<ConfigFile>, storage: impl Storage + 'static) -> Self {
        Self { context: ClusterContext::new(config.into(), Arc::new(storage)) }
    }

    /// Reads the `cluster.yml` at `path`. As in `rke`, the state and kubeconfig are stored in the same directory.
    ///
    /// # Errors
    /// Same as [`ConfigFile::read`].
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::new(ConfigFile::read(&path)?, FileStorage::beside(path.as_ref())))
    }

    /// Sets the source of Kubernetes versions and add-on templates. The default is [`MetadataSource::from_env`].
    #[must_use]
    pub fn with_metadata(mut self, metadata: MetadataSource) -> Self {
        self.context.metadata = metadata;
        self
    }

    /// Sets the SSH options that `cluster.yml` has no keys for.
    #[must_use]
    pub fn with_ssh_options(mut self, ssh: SshOptions) -> Self {
        self.context.ssh = ssh;
        self
    }

    /// Connects to the hosts through `connector` instead of SSH.
    #[must_use]
    pub fn with_connector(mut self, connector: impl Connector + 'static) -> Self {
        self.context.connector = Some(Arc::new(connector));
        self
    }

    /// Limits the number of concurrent host inspections and steps. The default is 64, and the minimum is 1. The etcd
    /// members that must start together to form a quorum count as one step.
    #[must_use]
    pub fn with_concurrency(mut self, limit: usize) -> Self {
        self.context.concurrency = limit.max(1);
        self
    }

    /// Sets a cancellation token. After it is cancelled no step starts, and the operation returns
    /// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled) when the running steps have finished.
    #[must_use]
    pub fn with_cancellation(mut self, cancellation: CancellationToken) -> Self {
        self.context.cancellation = cancellation;
        self
    }

    /// Calls `listener` with each [`Event`]. The listener must not block; for slow work, send events on a channel.
    #[must_use]
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.context.listener = Arc::new(listener);
        self
    }

    /// Returns the storage of the state, the kubeconfig and the pinned host keys.
    pub fn storage(&self) -> &dyn Storage {
        self.context.storage()
    }
}

/// Creating, changing, inspecting and removing the cluster.
impl Cluster {
    /// Returns the plan that [`up`](Self::up) would execute. Changes nothing on the hosts or in the storage.
    ///
    /// # Errors
    /// If the config is invalid, the state does not match the hosts, or a change cannot be applied safely.
    pub fn plan(&self) -> impl Future<Output = Result<Plan>> + Send + use<> {
        self.plan_with(UpOptions::default())
    }

    /// Returns the plan that [`up_with`](Self::up_with) would execute for `options`.
    ///
    /// # Errors
    /// Same as [`plan`](Self::plan).
    pub fn plan_with(&self, options: UpOptions) -> impl Future<Output = Result<Plan>> + Send + use<> {
        instrument_operation("plan", up::plan_up(self.context.clone(), options))
    }

    /// Creates the cluster, or updates it to match the config.
    ///
    /// # Errors
    /// The errors of [`plan`](Self::plan), with nothing changed, and these [kinds](crate::Error::kind):
    /// - `Refused`: the plan has unapproved [risks](Plan::risks). Nothing was changed.
    /// - `Locked`: another run is in progress.
    /// - `Unhealthy`: a container failed its health check. The previous container, if any, was restored. The error
    ///   includes the last lines of the log.
    /// - `Incomplete`: hosts are unreachable. All steps that are safe without them were applied.
    pub fn up(&self) -> impl Future<Output = Result<Outputs>> + Send + use<> {
        self.up_with(UpOptions::default())
    }

    /// Runs [`up`](Self::up) with `options`.
    ///
    /// # Errors
    /// Same as [`up`](Self::up).
    pub fn up_with(&self, options: UpOptions) -> impl Future<Output = Result<Outputs>> + Send + use<> {
        let prepared = self.prepare_up(options);
        Box::pin(async move { prepared.await?.apply().await })
    }

    /// Plans an [`up_with`](Self::up_with) without applying it, so that the caller can review and approve the plan.
    ///
    /// # Errors
    /// Same as [`plan`](Self::plan), and `Locked` if another run holds the lock.
    pub fn prepare_up(&self, options: UpOptions) -> impl Future<Output = Result<PreparedUp>> + Send + use<> {
        instrument_operation("prepare_up", up::prepare_up(self.context.clone(), options))
    }

    /// Generates a new cluster's certificates and saves its state, without changing the hosts.
    ///
    /// # Errors
    /// Same as [`plan`](Self::plan), and `Refused` if the state records a completed run.
    pub fn init(&self, options: UpOptions) -> BoxFuture<'_, Result<()>> {
        instrument_operation("init", up::init_state(&self.context, options))
    }

    /// Returns the outputs of the last [`up`](Self::up) from the state, or `None` if there is no state.
    ///
    /// # Errors
    /// If the state cannot be read.
    pub async fn outputs(&self) -> Result<Option<Outputs>> {
        up::load_outputs(&self.context).await
    }

    /// Inspects the hosts, etcd and the Kubernetes API. Changes nothing in the cluster.
    ///
    /// # Errors
    /// If the config is invalid or the state is missing. A host that is unreachable or has a changed SSH key is
    /// reported in [`HostStatus::error`](crate::HostStatus::error) instead.
    pub fn status(&self) -> impl Future<Output = Result<Status>> + Send + use<> {
        instrument_operation("status", status::get_status(self.context.clone()))
    }

    /// Removes the cluster's containers, keys and etcd data from every host, and then deletes the state, the kubeconfig
    /// and the pinned host keys. The storage keeps a backup of the state. Snapshots and images remain on the hosts.
    ///
    /// # Errors
    /// `Refused`, with nothing changed, if a host is in the state but not in the config, or runs a cluster that does
    /// not match the state. [`prepare_remove`](Self::prepare_remove) can approve these losses. If one host cannot be
    /// cleaned, the other hosts are still cleaned, and the state is kept so that a retry can finish.
    pub fn remove(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let prepared = self.prepare_remove();
        Box::pin(async move { prepared.await?.apply().await })
    }

    /// Plans a [`remove`](Self::remove) without applying it, so that the caller can review and approve the losses.
    ///
    /// # Errors
    /// If the config or the state cannot be read.
    pub fn prepare_remove(&self) -> impl Future<Output = Result<PreparedRemove>> + Send + use<> {
        instrument_operation("prepare_remove", remove::prepare_remove(self.context.clone()))
    }
}

/// Certificates and keys.
impl Cluster {
    /// Replaces certificates and restarts the components that use them, one host at a time, so that the API stays
    /// available if there are several control-plane hosts. An interrupted rotation is resumed.
    ///
    /// If certificates have expired, the rotation uses the config in the state and applies no pending config change.
    ///
    /// # Errors
    /// Same as [`up`](Self::up). Also `Refused`, with nothing changed, if the config has pending changes, the CA's key
    /// is not in the state, or a host is unreachable when the CA is to be replaced.
    pub fn rotate_certificates(&self, rotation: Rotation) -> impl Future<Output = Result<Outputs>> + Send + use<> {
        self.rotate_certificates_with(rotation, [])
    }

    /// Runs [`rotate_certificates`](Self::rotate_certificates) with `approvals`. They are needed if rotating expired
    /// certificates must also complete a destructive change that an interrupted `up` started.
    ///
    /// # Errors
    /// Same as [`rotate_certificates`](Self::rotate_certificates).
    pub fn rotate_certificates_with<I: IntoIterator<Item = Approval>>(
        &self,
        rotation: Rotation,
        approvals: I,
    ) -> BoxFuture<'static, Result<Outputs>> {
        self.start_rotation(rotation, approvals.into_iter().fold(UpOptions::default(), UpOptions::allow))
    }

    fn start_rotation(&self, rotation: Rotation, options: UpOptions) -> BoxFuture<'static, Result<Outputs>> {
        instrument_operation(
            "rotate_certificates",
            rotate_certificates::rotate_certificates(self.context.clone(), rotation, options),
        )
    }

    /// Returns the expiry time of each certificate in the state, earliest first. Contacts no host.
    ///
    /// # Errors
    /// If the state is missing or corrupt.
    pub async fn certificate_expiries(&self) -> Result<Vec<Expiry>> {
        rotate_certificates::list_certificate_expiries(&self.context).await
    }

    /// Writes `NAME-key.pem` and `NAME-csr.pem` to `directory` for each certificate that the config needs, for an
    /// external CA to sign. Existing keys are reused. Returns the paths of the signing requests.
    ///
    /// # Errors
    /// If the config is invalid, or `directory` is not writable or contains an invalid key.
    pub async fn generate_csrs(&self, directory: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        self.write_csrs(directory.as_ref()).await
    }

    fn write_csrs<'a>(&'a self, directory: &'a Path) -> BoxFuture<'a, Result<Vec<PathBuf>>> {
        instrument_operation("generate_csrs", rotate_certificates::generate_csrs(&self.context, directory))
    }

    /// Re-encrypts all Secrets with a new key. Every API server can decrypt every Secret throughout. If a previous
    /// rotation was interrupted, this completes that rotation instead.
    ///
    /// # Errors
    /// Same as [`up`](Self::up). Also `Refused` if encryption is disabled or uses `custom_config`, or if the config
    /// has pending changes.
    pub fn rotate_encryption_key(&self) -> BoxFuture<'_, Result<Outputs>> {
        instrument_operation("rotate_encryption_key", rotate_encryption_key::rotate_encryption_key(&self.context))
    }

    /// Returns the SSH key that `host` presents, without authenticating to it or pinning the key.
    ///
    /// `host` is the `ADDRESS` or `ADDRESS:PORT` of a host in the config or the state, or of the bastion.
    ///
    /// # Errors
    /// If the host is unknown or unreachable, or its key is revoked in `known_hosts`.
    pub fn fetch_host_key<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<PresentedKey>> {
        instrument_operation("fetch_host_key", host_keys::fetch_host_key(&self.context, host))
    }

    /// Pins the key with `fingerprint` (`SHA256:...`) for `host` (`ADDRESS` or `ADDRESS:PORT`).
    ///
    /// An existing pin is replaced without contacting the host. A host with no pin must currently present that key.
    ///
    /// # Errors
    /// Same as [`accept_host_key`](crate::ssh::accept_host_key) and [`fetch_host_key`](Self::fetch_host_key). Also
    /// `HostKey` if a host with no pin presents a different key.
    pub fn accept_host_key<'a>(&'a self, host: &'a str, fingerprint: &'a str) -> BoxFuture<'a, Result<()>> {
        instrument_operation("accept_host_key", host_keys::accept_host_key(&self.context, host, fingerprint))
    }
}

/// Snapshots and recovery.
impl Cluster {
    /// Saves etcd's data together with the keys that the hosts use, so that the archive alone can restore the cluster.
    ///
    /// Changes nothing in the cluster and does not acquire the lock. An etcd host that is unreachable, or whose SSH key
    /// has changed, is skipped with a warning. Without a quorum, [one member's data](SavedSnapshot::had_quorum) is saved.
    ///
    /// # Errors
    /// `Refused` if a snapshot with that name exists and [`SaveOptions::with_overwrite`] is not set. Also if no etcd
    /// member's data can be read, or the upload to a reachable host or to the bucket fails.
    pub fn save_snapshot(&self, options: SaveOptions) -> impl Future<Output = Result<SavedSnapshot>> + Send + use<> {
        instrument_operation("save_snapshot", save_snapshot::save_snapshot(self.context.clone(), options))
    }

    /// Restores the snapshot `name` on the hosts of the config. Requires no running API server or etcd, and no state.
    ///
    /// The archive is verified and unpacked on every etcd host before any container stops. The replaced data is kept as
    /// a snapshot named `before-restore-TIME` or, if that snapshot fails, in `/var/lib/etcd/former-member-TIME`.
    ///
    /// # Errors
    /// With nothing changed: if no valid copy of the snapshot exists, an etcd or control-plane host is unreachable, the
    /// hosts run a different cluster than the snapshot's, or a config change needs [approval](UpOptions::allow). Later
    /// errors are those of [`up`](Self::up), and a retry restarts the restore from the beginning.
    #[doc(alias = "restore", alias = "snapshotName", alias = "snapshot_name")]
    pub fn restore_snapshot(
        &self,
        name: &str,
        options: RestoreOptions,
    ) -> impl Future<Output = Result<Outputs>> + Send + use<> {
        instrument_operation(
            "restore_snapshot",
            restore_snapshot::restore_snapshot(self.context.clone(), name.to_owned(), options),
        )
    }

    /// Rebuilds a missing, corrupt or stale state, and the kubeconfig, from the cluster that the hosts run.
    ///
    /// The keys are read from the hosts' disks, so the API server need not be running. Changes nothing on the hosts.
    ///
    /// # Errors
    /// If no reachable control-plane host has a cluster's keys, or the hosts belong to different clusters.
    pub fn recover_state(&self) -> impl Future<Output = Result<RecoveredFile>> + Send + use<> {
        instrument_operation("recover_state", recover_state::recover_state(self.context.clone()))
    }

    /// Rebuilds the kubeconfig from the state. Contacts no host.
    ///
    /// Uses the admin certificate in `currentState`. If that is missing or has expired, as after an interrupted
    /// rotation, uses the one in `desiredState`.
    ///
    /// # Errors
    /// If the state is missing or corrupt, or has no admin certificate or no control-plane host.
    pub fn recover_kubeconfig(&self) -> BoxFuture<'_, Result<RecoveredFile>> {
        instrument_operation("recover_kubeconfig", recover_state::recover_kubeconfig(&self.context))
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Cluster").field("config", &self.context.file.config).finish_non_exhaustive()
    }
}

/// Operations on a [`Cluster`] whose hosts are containers.
impl Dind {
    /// Creates and starts any missing host containers, and returns a handle for the cluster in them.
    ///
    /// # Errors
    /// If the config is invalid, or the local Docker daemon cannot run a container.
    pub fn start<'a>(&'a self, cluster: &'a Cluster) -> BoxFuture<'a, Result<Cluster>> {
        Box::pin(async { Ok(Cluster { context: self.start_hosts(&cluster.context).await? }) })
    }

    /// Returns a handle for the cluster in the existing host containers. Changes nothing.
    ///
    /// # Errors
    /// If a node has no running container.
    pub fn attach<'a>(&'a self, cluster: &'a Cluster) -> BoxFuture<'a, Result<Cluster>> {
        Box::pin(async { Ok(Cluster { context: self.attach_hosts(&cluster.context).await? }) })
    }

    /// Removes the host containers with all of their data, and then deletes the state and the kubeconfig.
    ///
    /// # Errors
    /// Same as [`Cluster::remove`] and [`prepare_remove`](Self::prepare_remove).
    pub async fn remove(&self, cluster: &Cluster) -> Result<()> {
        self.prepare_remove(cluster).await?.apply().await
    }

    /// Plans a [`remove`](Self::remove) without applying it, so that the caller can review and approve the losses.
    ///
    /// # Errors
    /// If the state does not belong to a cluster in these containers.
    pub fn prepare_remove<'a>(&'a self, cluster: &'a Cluster) -> BoxFuture<'a, Result<PreparedRemove>> {
        Box::pin(self.prepare_removal(&cluster.context))
    }
}
