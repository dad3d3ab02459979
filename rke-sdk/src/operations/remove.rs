//! Removes the cluster from all of its hosts.

use std::fmt;

use bollard::models::ContainerSummary;
use futures::future::BoxFuture;

use crate::engine::apply::{build_cleanup_binds, clean_host, is_component_container};
use crate::engine::host_access::{ensure_tools_image, find_etcd_storage, format_bind, get_prefix_path};
use crate::engine::observe::read_engine_files;
use crate::engine::spans::instrument_operation;
use crate::engine::verify::is_state_ca;
use crate::engine::waiting::run_concurrently;
use crate::engine::{ClusterContext, Session};
use crate::plan::paths::{CA_PATH, ETCD_DATA_DIR, HOST_ETCD_DIR, KUBERNETES_DIR};
use crate::plan::{Approval, Approvals, Approved, CLEAN_HOST, DeclaresImpact, Impact, Loss, RiskKind, collect_losses};
use crate::remote::docker::{Docker, FileAccess};
use crate::render::Component;
use crate::storage::Item;
use crate::{Error, Result, config};

/// A planned removal. The hosts have been inspected, and nothing has been changed.
///
/// ```no_run
/// # async fn example(cluster: rke_sdk::Cluster) -> rke_sdk::Result<()> {
/// let removal = cluster.prepare_remove().await?;
/// removal.losses().iter().for_each(|loss| println!("{loss}"));
/// removal.allow(rke_sdk::plan::RiskKind::UnlistedHost).apply().await
/// # }
/// ```
pub struct PreparedRemove {
    target: RemovalTarget,
    actions: Vec<HostRemoval>,
    approvals: Approvals,
}

/// The kind of hosts that a removal cleans.
pub(crate) enum RemovalTarget {
    Machines(Box<Session>),
    /// Containers of `--dind`, each named by [`HostRemoval::name`].
    Containers(Box<ClusterContext>, Box<Docker>),
}

/// The removal of the cluster from one host.
pub(crate) struct HostRemoval {
    /// The host's address, or the name of its container.
    pub name: String,
    pub ownership: Ownership,
    /// The error that prevented inspecting the host. Such a host is never cleaned.
    pub inspection_error: Option<Error>,
}

/// How a host relates to the config and the state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ownership {
    /// The host is in the config, and runs the state's cluster or no cluster.
    Configured,
    /// The host is in the state but not in the config.
    StateOnly,
    /// The host has a cluster's files, and no state matches them.
    NoState,
    /// The host has a different CA than the state.
    OtherCa,
}

impl DeclaresImpact for HostRemoval {
    fn impact(&self) -> Impact {
        let (kind, qualifier) = match self.ownership {
            Ownership::Configured => (RiskKind::Host, ""),
            Ownership::StateOnly => (RiskKind::UnlistedHost, ", which the state has and the config does not,"),
            Ownership::NoState => (RiskKind::UnknownCluster, ", which runs a cluster for which there is no state,"),
            Ownership::OtherCa => {
                (RiskKind::UnknownCluster, ", which runs a cluster with another CA than the state's,")
            }
        };
        let description = format!("host {}{qualifier} loses its containers, keys and etcd data", self.name);
        Impact::Destructive(vec![Loss::new(kind, &self.name, description).with_requested(kind == RiskKind::Host)])
    }
}

/// The cluster data found on a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DiskContent {
    Empty,
    OwnCa,
    OtherCa,
    /// Containers, files or etcd data, and no CA that identifies their cluster.
    Unidentified,
}

/// Returns `None` if the host must not be cleaned. `content` is `None` if the host could not be inspected.
fn classify_host(
    is_configured: bool,
    is_in_state: bool,
    has_state: bool,
    content: Option<DiskContent>,
) -> Option<Ownership> {
    match content {
        // The host has already been removed from the cluster.
        Some(DiskContent::Empty | DiskContent::OtherCa) if !is_configured => None,
        _ if !is_configured => Some(Ownership::StateOnly),
        None | Some(DiskContent::Empty | DiskContent::OwnCa) => Some(Ownership::Configured),
        Some(DiskContent::OtherCa) if has_state => Some(Ownership::OtherCa),
        // An interrupted creation or restore leaves a host of the state without its CA.
        Some(DiskContent::Unidentified) if is_in_state => Some(Ownership::Configured),
        Some(DiskContent::OtherCa | DiskContent::Unidentified) => Some(Ownership::NoState),
    }
}

pub(crate) async fn prepare_remove(context: ClusterContext) -> Result<PreparedRemove> {
    let mut session = Session::open(&context).await?;
    let actions = plan_removal(&mut session).await;
    Ok(PreparedRemove::new(RemovalTarget::Machines(Box::new(session)), actions))
}

impl PreparedRemove {
    pub(crate) fn new(target: RemovalTarget, mut actions: Vec<HostRemoval>) -> Self {
        actions.sort_by(|left, right| left.name.cmp(&right.name));
        Self { target, actions, approvals: Approvals::default() }
    }

    /// Returns one loss for each host to clean. A loss that is not [requested](Loss::requested) needs approval.
    pub fn losses(&self) -> Vec<Loss> {
        collect_losses(&self.actions)
    }

    /// Approves all losses of a [`RiskKind`], or the single loss that an [`Approval`] names.
    #[must_use]
    pub fn allow(mut self, approval: impl Into<Approval>) -> Self {
        self.approvals.add_approval(approval);
        self
    }

    /// Removes the cluster.
    ///
    /// # Errors
    /// Same as [`Cluster::remove`](crate::Cluster::remove).
    pub fn apply(self) -> BoxFuture<'static, Result<()>> {
        instrument_operation("apply_remove", self.execute_plan())
    }

    async fn execute_plan(self) -> Result<()> {
        let actions = self.approvals.check_actions(&self.actions)?;
        match self.target {
            RemovalTarget::Machines(mut session) => {
                session.lock_with(build_cleanup_binds).await?;
                let result = async {
                    clean_hosts(&session, &actions).await?;
                    delete_stored_items(&session.context).await
                };
                let result = result.await;
                session.close(result).await
            }
            RemovalTarget::Containers(context, docker) => {
                let removals = actions.iter().map(|action| {
                    context.run_activity(None, format!("remove {}", action.name), docker.remove_container(&action.name))
                });
                Error::join(run_concurrently(context.concurrency, removals).await.into_iter().filter_map(Result::err))?;
                delete_stored_items(&context).await
            }
        }
    }
}

impl fmt::Debug for PreparedRemove {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PreparedRemove").field("losses", &self.losses()).finish_non_exhaustive()
    }
}

/// Inspects every host, and records each host's prefix path in `session`.
async fn plan_removal(session: &mut Session) -> Vec<HostRemoval> {
    let shared = &*session;
    let inspections =
        shared.iter_all_hosts().map(|host| async move { (host.clone(), inspect_host(shared, host).await) });
    let mut actions = vec![];
    for (host, inspection) in run_concurrently(shared.context.concurrency, inspections).await {
        let ownership = classify_host(
            session.config.host(&host.address).is_some(),
            session.history.has_host(&host.address),
            !session.state.desired.certificates.is_empty(),
            inspection.as_ref().ok().map(|(_, content)| *content),
        );
        let inspection_error = match inspection {
            Ok((prefix_path, _)) => session.prefix_paths.insert(host.address.clone(), prefix_path).and(None),
            Err(error) => Some(error),
        };
        actions.extend(ownership.map(|ownership| HostRemoval { name: host.address, ownership, inspection_error }));
    }
    actions
}

/// Returns the prefix path in use on the host, and the cluster data under it.
pub(super) async fn inspect_host(session: &Session, host: &config::Host) -> Result<(String, DiskContent)> {
    let connection = session.hosts.connect(host).await?;
    let docker = connection.docker();
    let mut containers = docker.list_containers().await?;
    containers
        .retain(|container| Component::ALL.into_iter().any(|component| is_component_container(component, container)));
    let prefix_path = containers.iter().find_map(get_mounted_prefix_path).unwrap_or_else(|| {
        let config = session.history.iter_configs().find(|config| config.host(&host.address).is_some());
        get_prefix_path(config.unwrap_or(&session.config), &connection)
    });
    let image = ensure_tools_image(session, &connection).await?;
    let mount = |path: &str, container_path: &str| FileAccess::Helper {
        image: image.clone(),
        bind: format_bind(&prefix_path, path, container_path),
    };
    // The scheduler has no other bind, so reading through it is safe and saves creating a container.
    let scheduler = containers.iter().find(|container| is_component_container(Component::KubeScheduler, container));
    let access = scheduler.and_then(|container| container.id.clone()).map(FileAccess::Container);
    let files =
        read_engine_files(&connection, host, &access.unwrap_or_else(|| mount(KUBERNETES_DIR, KUBERNETES_DIR))).await?;
    let storage = find_etcd_storage(session, host);
    let etcd_member = format!("{}/member", storage.data_directory);
    let etcd_mount = match storage.find_extra_data_bind() {
        Some(bind) => FileAccess::Helper { image: image.clone(), bind: bind.clone() },
        None => mount(HOST_ETCD_DIR, ETCD_DATA_DIR),
    };
    let content = match files.iter().find(|file| file.path == CA_PATH) {
        Some(ca) if is_state_ca(&session.state, &ca.content) => DiskContent::OwnCa,
        Some(_) => DiskContent::OtherCa,
        None if !files.is_empty() || !containers.is_empty() => DiskContent::Unidentified,
        None if docker.has_path(&etcd_mount, &etcd_member).await? => DiskContent::Unidentified,
        None => DiskContent::Empty,
    };
    Ok((prefix_path, content))
}

fn get_mounted_prefix_path(container: &ContainerSummary) -> Option<String> {
    let mount = container.mounts.iter().flatten().find(|mount| mount.destination.as_deref() == Some(KUBERNETES_DIR))?;
    mount.source.as_ref()?.strip_suffix(KUBERNETES_DIR).map(Into::into)
}

async fn clean_hosts(session: &Session, actions: &Approved<'_, HostRemoval>) -> Result<()> {
    let cleanups = session.iter_all_hosts().filter_map(|host| {
        let action = &actions[actions.binary_search_by(|action| action.name.cmp(&host.address)).ok()?];
        Some(session.context.run_activity(Some(&host.address), CLEAN_HOST, async move {
            session.check_not_cancelled()?;
            Error::join(action.inspection_error.clone())?;
            clean_host(session, host).await
        }))
    });
    Error::join(run_concurrently(session.context.concurrency, cleanups).await.into_iter().filter_map(Result::err))
}

async fn delete_stored_items(context: &ClusterContext) -> Result<()> {
    if let Some(backup) = context.storage.back_up(Item::State).await? {
        context.warn(format!("a copy of the state, which contains the cluster's keys, is kept in {backup}"));
    }
    for item in [Item::Kubeconfig, Item::HostKeys, Item::State] {
        context.storage.delete(item).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removal_requires_approval_for_unlisted_and_foreign_hosts() {
        use DiskContent::{Empty, OtherCa, OwnCa, Unidentified};
        for (is_configured, is_in_state, has_state, content, expected_kind) in [
            (true, true, true, Some(OwnCa), Some(RiskKind::Host)),
            (true, true, true, Some(Unidentified), Some(RiskKind::Host)),
            (true, false, false, Some(Empty), Some(RiskKind::Host)),
            (true, true, true, Some(OtherCa), Some(RiskKind::UnknownCluster)),
            (true, false, false, Some(OtherCa), Some(RiskKind::UnknownCluster)),
            (true, false, true, Some(Unidentified), Some(RiskKind::UnknownCluster)),
            (false, true, true, Some(OwnCa), Some(RiskKind::UnlistedHost)),
            (false, true, true, None, Some(RiskKind::UnlistedHost)),
            (false, true, true, Some(OtherCa), None),
            (false, true, true, Some(Empty), None),
        ] {
            let ownership = classify_host(is_configured, is_in_state, has_state, content);
            let actions = Vec::from_iter(ownership.map(|ownership| HostRemoval {
                name: "a".into(),
                ownership,
                inspection_error: None,
            }));
            assert_eq!(collect_losses(&actions).first().map(|loss| loss.kind), expected_kind, "{content:?}");
            let is_rejected = Approvals::default().check_actions(&actions).is_err();
            assert_eq!(is_rejected, expected_kind.is_some_and(|kind| kind != RiskKind::Host));
        }
    }

    #[test]
    fn mounted_prefix_path_gives_absolute_binds() {
        for (source, expected) in
            [("/etc/kubernetes", "/var/lib/etcd:/data"), ("/opt/rke/etc/kubernetes", "/opt/rke/var/lib/etcd:/data")]
        {
            let container = serde_json::json!({"Mounts": [{"Source": source, "Destination": KUBERNETES_DIR}]});
            let prefix_path = get_mounted_prefix_path(&serde_json::from_value(container).unwrap()).unwrap();
            assert_eq!(format_bind(&prefix_path, "/var/lib/etcd", "/data"), expected);
        }
    }
}
