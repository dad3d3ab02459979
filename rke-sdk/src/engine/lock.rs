//! A distributed lock that allows one run at a time, across all client machines.
//!
//! The lock is a container with a fixed name on each etcd and control-plane host. The container echoes the heartbeats
//! on its standard input, and exits and is removed when the input closes or times out. The lock is therefore released
//! immediately if the holder crashes, and within [`EXPIRY_SECONDS`] if the holder is partitioned.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig};
use futures::future::{join_all, try_join_all};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::waiting::{Check, wait_until};
use crate::error::OrAbsent;
use crate::remote::connection::HostConnection;
use crate::remote::docker::{Docker, disable_tools_volume};
use crate::remote::transport::BoxStream;
use crate::{Error, ErrorKind, Result};

pub(crate) const NAME: &str = "rke-lock";
const HOLDER_LABEL: &str = "io.rancher.rke.lock.holder";
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
const EXPIRY_SECONDS: u64 = 30;
/// A lock container that has not started within this time belongs to a run that crashed after creating it.
const START_TIMEOUT: Duration = Duration::from_secs(5);

/// A host on which to acquire the lock.
pub(crate) struct LockTarget {
    pub host: HostConnection,
    /// An image that has a shell and is present on the host.
    pub image: String,
    /// The binds of the lock container, so that the holder can run commands on host directories with `docker exec`.
    pub binds: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Lock {
    /// Each locked host, with the ID of its lock container.
    containers: Vec<(LockTarget, String)>,
    live_count: Arc<AtomicUsize>,
    /// Dropping these tasks closes the containers' standard input.
    heartbeats: JoinSet<()>,
    /// The locks that replace this one on hosts that may have rebooted.
    renewals: Mutex<Vec<Lock>>,
}

impl Lock {
    /// Acquires the lock on each of `hosts`. Every run must pass the hosts in the same order.
    pub(crate) async fn acquire(hosts: Vec<LockTarget>) -> Result<Self> {
        let mut lock = Self::default();
        match lock.start_containers(hosts).await {
            Ok(()) => Ok(lock),
            Err(error) => {
                lock.release().await;
                Err(error)
            }
        }
    }

    async fn start_containers(&mut self, hosts: Vec<LockTarget>) -> Result<()> {
        let mut hosts = hosts.into_iter();
        // The first host is locked alone and decides the race, so that two concurrent runs do not both fail.
        self.create_containers(hosts.by_ref().take(1).collect()).await?;
        self.create_containers(hosts.collect()).await?;
        let starts = self.containers.iter().map(|(target, id)| async move {
            let docker = target.host.docker();
            let stream = docker.attach_container(id).await?;
            docker.start_container(id).await.map(|()| stream)
        });
        for stream in try_join_all(starts.collect::<Vec<_>>()).await? {
            let alive = self.live_count.clone();
            alive.fetch_add(1, Ordering::Relaxed);
            self.heartbeats.spawn(async move {
                send_heartbeats(stream).await;
                alive.fetch_sub(1, Ordering::Relaxed);
            });
        }
        Ok(())
    }

    async fn create_containers(&mut self, hosts: Vec<LockTarget>) -> Result<()> {
        let claims = join_all(
            hosts.into_iter().map(|target| async move { create_container(&target).await.map(|id| (target, id)) }),
        );
        let mut failures = vec![];
        for claimed in claims.await {
            match claimed {
                Ok(held) => self.containers.push(held),
                Err(error) => failures.push(error),
            }
        }
        Error::join(failures.into_iter().take(1))
    }

    /// Returns the ID of the lock container on the host `address`, if that container has exactly `binds`.
    pub(crate) fn find_container(&self, address: &str, binds: &[String]) -> Option<&str> {
        let (_, id) =
            self.containers.iter().find(|(target, _)| target.host.address() == address && target.binds == binds)?;
        Some(id)
    }

    /// Replaces the lock container on the host of `target`, because a reboot removes it.
    pub(crate) async fn renew(&self, target: LockTarget) -> Result<()> {
        if let Some((_, id)) = self.containers.iter().find(|(held, _)| held.host.address() == target.host.address()) {
            target.host.docker().remove_container(id).await?;
        }
        let renewal = Self::acquire(vec![target]).await?;
        self.lock_renewals().push(renewal);
        Ok(())
    }

    fn lock_renewals(&self) -> MutexGuard<'_, Vec<Lock>> {
        self.renewals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the lock has expired on every host, so that another run may have started.
    pub(crate) fn is_lost(&self) -> bool {
        !self.containers.is_empty()
            && self.live_count.load(Ordering::Relaxed) == 0
            && self.lock_renewals().iter().all(Self::is_lost)
    }

    pub(crate) async fn release(self) {
        // If the removal fails, the container exits and is removed automatically when its input closes.
        let renewals = std::mem::take(&mut *self.lock_renewals());
        let removals = (renewals.iter().chain([&self]).flat_map(|lock| &lock.containers))
            .map(|(target, id)| timeout(START_TIMEOUT, target.host.docker().remove_container(id)));
        join_all(removals.collect::<Vec<_>>()).await;
    }
}

async fn send_heartbeats(mut stream: BoxStream) {
    let mut echo = [0; 256];
    for count in 0_u64.. {
        let exchange = async {
            stream.write_all(format!("{count}\n").as_bytes()).await?;
            stream.flush().await?;
            stream.read(&mut echo).await
        };
        if !matches!(timeout(Duration::from_secs(EXPIRY_SECONDS), exchange).await, Ok(Ok(1..))) {
            return;
        }
        sleep(HEARTBEAT_INTERVAL).await;
    }
}

/// Creates the lock container and returns its ID. If one already exists, waits for it to expire first.
async fn create_container(target: &LockTarget) -> Result<String> {
    let docker = target.host.docker();
    let create = || docker.create_container(NAME, disable_tools_volume(build_container_spec(target)));
    match create().await {
        Err(error) if error.is_conflict() => wait_for_expiry(docker).await?,
        created => return created,
    }
    create().await.map_err(|error| if error.is_conflict() { create_locked_error("another run") } else { error })
}

/// Waits until the host's lock container is removed. Returns `ErrorKind::Locked` if a new heartbeat appears in its log.
pub(crate) async fn wait_for_expiry(docker: &Docker) -> Result<()> {
    let (start_time, first_echo) = (Instant::now(), tokio::sync::OnceCell::new());
    let holder = wait_until(Duration::from_secs(2 * EXPIRY_SECONDS), "a stale lock to expire", || async {
        let Some(container) = docker.inspect_container(NAME).await? else { return Ok(Check::Done(None)) };
        let id = container.id.unwrap_or_default();
        if container.state.and_then(|state| state.running) != Some(true) {
            if start_time.elapsed() > START_TIMEOUT {
                docker.remove_container(&id).await.map_err(|error| error.with_retryable(true))?;
            }
            return Ok(Check::pending("the lock container is not running"));
        }
        // Docker rejects a log request for a container that is being removed.
        let echo = docker.get_logs(&id, 1).await.map_err(|error| error.with_retryable(true)).or_absent()?;
        let Some(echo) = echo else { return Ok(Check::pending("the lock container is being removed")) };
        if *first_echo.get_or_init(|| async { echo.clone() }).await == echo {
            return Ok(Check::pending("the lock container has received no new heartbeat"));
        }
        let holder = container.config.and_then(|config| config.labels?.remove(HOLDER_LABEL));
        Ok(Check::Done(Some(holder.unwrap_or_else(|| "another run".into()))))
    });
    holder.await?.map_or(Ok(()), |holder| Err(create_locked_error(&holder)))
}

fn create_locked_error(holder: &str) -> Error {
    Error::new(ErrorKind::Locked, format!("the cluster is locked by {holder}; retry after that run has finished"))
}

fn build_container_spec(target: &LockTarget) -> ContainerCreateBody {
    let user = std::env::var("USER").unwrap_or_else(|_| "an unknown user".into());
    let holder = format!("process {} of {user}, since {:.0}", std::process::id(), jiff::Timestamp::now());
    let script = format!("while read -r -t {EXPIRY_SECONDS} beat; do echo \"$beat\"; done");
    let host_config = HostConfig {
        auto_remove: Some(true),
        binds: Some(target.binds.clone()),
        // Under SELinux, a confined container may not write to the host's directories.
        security_opt: (!target.binds.is_empty()).then(|| vec!["label=disable".into()]),
        // The mode "none" would be slower, because it creates a network namespace.
        network_mode: Some("host".into()),
        log_config: Some(HostConfigLogConfig { typ: Some("json-file".into()), config: None }),
        ..HostConfig::default()
    };
    ContainerCreateBody {
        image: Some(target.image.clone()),
        entrypoint: Some(vec!["/bin/bash".into(), "-c".into(), script]),
        labels: Some([(HOLDER_LABEL.into(), holder)].into()),
        open_stdin: Some(true),
        stdin_once: Some(true),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        host_config: Some(host_config),
        ..ContainerCreateBody::default()
    }
}
