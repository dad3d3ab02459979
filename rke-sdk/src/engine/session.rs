//! The state, validated config, host connections and lock of one operation.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;

use super::ClusterContext;
use super::host_access::ensure_tools_image;
use super::hosts::ConnectionPool;
use super::lock::{Lock, LockTarget};
use crate::config::{self, CheckedConfig};
use crate::metadata::Metadata;
use crate::pki::{self, Bundle};
use crate::remote::connection::HostConnection;
use crate::remote::kubernetes::Kubernetes;
use crate::remote::ssh::SshConnector;
use crate::remote::transport::Tls;
use crate::state::State;
use crate::state::history::History;
use crate::storage::Item;
use crate::{Error, ErrorKind, Result};

/// Returns the binds of the lock container on a host.
type BindBuilder = fn(&Session, &config::Host, &HostConnection) -> Vec<String>;

pub(crate) struct Session {
    pub context: ClusterContext,
    pub config: CheckedConfig,
    /// The state as it was loaded or last committed. The hosts are verified against it.
    pub state: State,
    /// The configs in `state`.
    pub history: History,
    pub hosts: ConnectionPool,
    /// The prefix paths detected on the hosts, by address. They override the config's prefix path.
    pub prefix_paths: BTreeMap<String, String>,
    pub(crate) metadata: Metadata,
    /// The stored state when the session was opened, to detect a run that finished before the lock was acquired.
    loaded_state: Option<Vec<u8>>,
    lock: Option<Lock>,
}

impl Session {
    /// Loads the state, which is empty for a new cluster, and validates the config. Contacts no host.
    pub(crate) async fn open(context: &ClusterContext) -> Result<Self> {
        let state = State::load(context.storage()).await?.unwrap_or_default();
        Self::with_state(context, state).await
    }

    /// Opens a session that tolerates a corrupt state, and that downloads no metadata.
    pub(crate) async fn open_leniently(context: &ClusterContext) -> Result<Self> {
        let mut offline = context.clone();
        offline.metadata = context.metadata.load_local()?.into();
        let stored = context.storage().load(Item::State).await?;
        Self::with_state(&offline, stored.and_then(|bytes| State::from_bytes(&bytes).ok()).unwrap_or_default()).await
    }

    /// Opens a session with `state`, for example from a snapshot. The stored state is not parsed.
    pub(crate) async fn with_state(context: &ClusterContext, state: State) -> Result<Self> {
        let loaded_state = context.storage.load(Item::State).await?;
        let running = state.get_running_config()?;
        let metadata = context.metadata.load_for_config(&context.file.config, running.as_ref()).await?;
        let config = context.file.check(&metadata, running.as_ref())?;
        let config = if context.in_docker { config.to_dind_config() } else { config };
        let connector = context.connector.clone().unwrap_or_else(|| {
            Arc::new(SshConnector::new(config.bastion().cloned(), context.storage.clone(), context.ssh.clone()))
        });
        Ok(Self {
            hosts: ConnectionPool::new(connector, config.hosts().len() <= 2 * context.concurrency),
            history: History::from_state(&state, &metadata)?,
            prefix_paths: BTreeMap::new(),
            loaded_state,
            context: context.clone(),
            lock: None,
            config,
            state,
            metadata,
        })
    }

    /// Iterates over the hosts of the config, followed by the hosts that are only in the state.
    pub(crate) fn iter_all_hosts(&self) -> impl Iterator<Item = &config::Host> {
        self.config.hosts().iter().chain(self.history.list_removed_hosts(&self.config))
    }

    /// Acquires the cluster's lock, unless this session holds it. [`close`](Self::close) or a drop releases it.
    pub(crate) async fn lock(&mut self) -> Result<()> {
        self.lock_with(|_, _, _| Vec::new()).await
    }

    /// Like [`lock`](Self::lock), and adds binds to the lock containers. Scripts that need exactly those binds then run
    /// in the lock container.
    pub(crate) async fn lock_with(&mut self, build_binds: BindBuilder) -> Result<()> {
        if self.lock.is_some() {
            return Ok(());
        }
        let lock = self.context.run_activity(None, "acquire the lock", self.acquire_lock(build_binds)).await?;
        if self.context.storage.load(Item::State).await? != self.loaded_state {
            lock.release().await;
            return Err(Error::new(
                ErrorKind::Locked,
                "another run changed the state before the lock was acquired; retry",
            ));
        }
        self.lock = Some(lock);
        self.hosts.connector.finish().await
    }

    async fn acquire_lock(&self, build_binds: BindBuilder) -> Result<Lock> {
        let configs = self.history.iter_configs().chain([&self.config]);
        let lock_hosts = configs.flat_map(CheckedConfig::hosts).filter(|host| host.etcd || host.control_plane);
        let lock_hosts = lock_hosts.map(|host| (&host.address, self.config.host(&host.address).unwrap_or(host)));
        let lock_hosts = lock_hosts.collect::<BTreeMap<_, _>>().into_values().collect();
        let mut hosts = self.hosts.connect_reachable(lock_hosts).await;
        // A machine whose address changes in the config is listed twice.
        let mut machines = std::collections::BTreeSet::new();
        hosts.retain(|(_, host)| machines.insert(host.get_machine_id()));
        let targets = hosts.into_iter().map(|(configured, host)| async move {
            Ok::<_, Error>(LockTarget {
                image: ensure_tools_image(self, &host).await?,
                binds: build_binds(self, configured, &host),
                host,
            })
        });
        Lock::acquire(try_join_all(targets.collect::<Vec<_>>()).await?).await
    }

    /// Locks an etcd or control-plane `host` again after it was out of service.
    pub(crate) async fn renew_lock(&self, host: &HostConnection) -> Result<()> {
        let Some(lock) = &self.lock else { return Ok(()) };
        let image = ensure_tools_image(self, host).await?;
        lock.renew(LockTarget { host: host.clone(), image, binds: vec![] }).await?;
        if self.context.storage.load(Item::State).await? != self.loaded_state {
            return Err(Error::new(ErrorKind::Locked, "another run changed the state while the host was down"));
        }
        Ok(())
    }

    pub(crate) fn find_lock_container(&self, host: &config::Host, binds: &[String]) -> Option<&str> {
        self.lock.as_ref()?.find_container(&host.address, binds)
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.lock.is_some()
    }

    /// Returns an error if the operation was cancelled or the lock was lost, so that no further step starts.
    pub(crate) fn check_not_cancelled(&self) -> Result<()> {
        if self.context.cancellation.is_cancelled() {
            return Err(Error::new(ErrorKind::Cancelled, "the operation was cancelled; the next run resumes it"));
        }
        if self.lock.as_ref().is_some_and(Lock::is_lost) {
            return Err(Error::new(
                ErrorKind::Locked,
                "the cluster's lock was lost; the next run resumes the operation",
            ));
        }
        Ok(())
    }

    /// Releases the lock and returns `result`.
    pub(crate) async fn close<T>(&mut self, result: Result<T>) -> Result<T> {
        if let Some(lock) = self.lock.take() {
            lock.release().await;
        }
        result
    }

    /// Returns a client that fails over among the reachable control-plane hosts.
    pub(crate) async fn connect_kubernetes(&self, certificates: &Bundle) -> Result<Kubernetes> {
        let hosts = self.hosts.connect_reachable(self.config.control_plane_hosts().collect()).await;
        let hosts: Vec<HostConnection> = hosts.into_iter().map(|(_, host)| host).collect();
        Ok(Kubernetes::from_hosts(&hosts, &Tls::from_bundle(certificates, pki::ADMIN)?))
    }
}
