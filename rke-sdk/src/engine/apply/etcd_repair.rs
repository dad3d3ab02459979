//! Defragments etcd, and rebuilds it from one member's data.

use std::time::Duration;

use super::containers::GRACE_SECONDS;
use super::{ConnectedHost, Run};
use crate::engine::etcd_status::fetch_member_reports;
use crate::engine::observe::format_backup_name;
use crate::engine::waiting::{Check, DEFAULT_TIMEOUT, retry_until_timeout, wait_until};
use crate::error::OrAbsent;
use crate::etcd_types::{AlarmKind, DatabaseSize};
use crate::plan::observed::ContainerStatus;
use crate::remote::docker::IntoCreateBody;
use crate::remote::etcd::Etcd;
use crate::render::{Component, ContainerSpec};
use crate::table::format_mebibytes;
use crate::{Error, ErrorKind, Hint, Result};

/// A running compaction commits a batch every few milliseconds, so a size that is unchanged after this time is final.
const COMPACTION_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A member without a quorum may try to transfer its leadership before it flushes its log and exits.
const STOP_GRACE_SECONDS: u32 = 30;
/// A database above this share of its quota is likely to raise the alarm again soon.
const NEARLY_FULL_PERCENT: u64 = 80;
const LOG_LINES: usize = 20;

impl Run<'_> {
    fn create_member_client(&self, target: &ConnectedHost<'_>) -> Result<Etcd> {
        Ok(self.prober()?.create_etcd_client(target.host, &target.connection))
    }

    pub(super) async fn compact_history(&self, target: &ConnectedHost<'_>) -> Result<()> {
        self.create_member_client(target)?.compact_history().await
    }

    pub(super) async fn defragment_member(&self, target: &ConnectedHost<'_>, waits_for_members: bool) -> Result<()> {
        let etcd = self.create_member_client(target)?;
        // Each member compacts on its own, and a defragmentation keeps the revisions that it has not yet discarded.
        let mut previous_size = u64::MAX;
        while let Some(size) = Some(etcd.get_status().await?.db_size_in_use).filter(|&size| size < previous_size) {
            previous_size = size;
            tokio::time::sleep(COMPACTION_POLL_INTERVAL).await;
        }
        if waits_for_members {
            self.prepare_to_stop_member(target).await?;
        }
        etcd.defragment_database().await?;
        retry_until_timeout("the member to be healthy", || etcd.check_health()).await
    }

    pub(super) async fn disarm_no_space_alarms(&self, target: &ConnectedHost<'_>) -> Result<()> {
        for (address, report) in fetch_member_reports(self.session, &self.planned_run.observed).await? {
            let DatabaseSize { size, quota, .. } = report.database;
            let message = format!(
                "the database still has {}, and its quota is {}; raise services.etcd.extra_args.quota-backend-bytes",
                format_mebibytes(size),
                format_mebibytes(quota)
            );
            if size >= quota {
                let error = Error::new(ErrorKind::Etcd, format!("{message}, apply it, and defragment again"));
                return Err(error.with_host(address).with_hint(Hint::Up));
            }
            if size >= quota / 100 * NEARLY_FULL_PERCENT {
                self.session.context.warn(format!("host {address}: {message}, or delete objects"));
            }
        }
        let etcd = self.create_member_client(target)?;
        for alarm in etcd.list_alarms().await?.into_iter().filter(|alarm| alarm.kind == AlarmKind::NoSpace) {
            retry_until_timeout("the alarm to be cleared", || etcd.disarm_alarm(alarm)).await?;
        }
        Ok(())
    }

    pub(super) async fn check_member_data(&self, target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<()> {
        if self.has_etcd_data(target, spec).await? {
            return Ok(());
        }
        let message = "the host has no etcd data to recover; nothing was changed";
        Err(Error::new(ErrorKind::Refused, message).with_hint(Hint::RestoreSnapshot))
    }

    pub(super) async fn stop_member(&self, target: &ConnectedHost<'_>) -> Result<()> {
        for name in [Component::Etcd.name().to_owned(), format_backup_name(Component::Etcd)] {
            target.connection.docker().stop_container(&name, STOP_GRACE_SECONDS).await.or_absent()?;
        }
        Ok(())
    }

    /// Runs etcd once with `--force-new-cluster`, in a helper container that Docker never restarts: at a later start,
    /// that flag would remove the members that have joined since.
    ///
    /// The flag keeps the cluster's ID and records the other members' IDs as removed. A former member that returns is
    /// therefore rejected by this one and exits, before it can elect a leader with another former member.
    pub(super) async fn force_new_cluster(&self, target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<()> {
        let (docker, etcd) = (target.connection.docker(), self.create_member_client(target)?);
        let mut forced_spec = ContainerSpec { restart_policy: String::new(), ..spec.clone() };
        forced_spec.set_flag("force-new-cluster", true);
        let helper = &docker.create_helper("recover", (&forced_spec).into_create_body()).await?;
        let run_helper = async {
            docker.start_container(helper).await?;
            self.wait_for_member(target, &etcd, helper).await?;
            docker.stop_container(helper, GRACE_SECONDS).await
        };
        docker.remove_helper(helper, run_helper.await).await?;

        let observed_host = self.planned_run.observed.hosts.get(&target.host.address);
        let container = match observed_host.and_then(|host| host.get_active_container(Component::Etcd)) {
            Some(container) => container.id.clone(),
            None => docker.create_container(Component::Etcd.name(), spec).await?,
        };
        docker.start_container(&container).await?;
        self.wait_for_member(target, &etcd, &container).await
    }

    /// Waits until the member in `container` has a quorum. If it exits, the error has the end of its log.
    async fn wait_for_member(&self, target: &ConnectedHost<'_>, etcd: &Etcd, container: &str) -> Result<()> {
        wait_until(DEFAULT_TIMEOUT, "the member to elect itself", || async {
            let health = etcd.check_health().await;
            if target.inspect_container(container).await?.is_none_or(|live| live.status != ContainerStatus::Running) {
                let log = target.connection.docker().get_logs(container, LOG_LINES).await.unwrap_or_default();
                let error = Error::new(ErrorKind::Unhealthy, "etcd has exited").with_log_tail(log.trim_end());
                return Err(error.with_hint(Hint::RestoreSnapshot));
            }
            health.map(Check::Done).map_err(|error| error.with_retryable(true))
        })
        .await
    }
}
