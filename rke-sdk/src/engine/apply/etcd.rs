//! Changes to etcd's membership. Each step checks the quorum again, because it may have changed since planning.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::join_all;

use super::{ConnectedHost, Run, containers};
use crate::engine::waiting::{Check, DEFAULT_TIMEOUT, retry_until_timeout, wait_until};
use crate::etcd_types::Member;
use crate::plan::paths::EtcdStorage;
use crate::remote::etcd::Etcd;
use crate::render::{Component, ContainerSpec};
use crate::{Error, ErrorKind, Result, config};

/// The timeout for a recently healthy member to become healthy again.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESTARTS: i64 = 3;

/// The member list from a healthy voting member, and a client for each healthy voting member.
struct EtcdClusterStatus {
    members: Vec<Member>,
    healthy: BTreeMap<u64, Etcd>,
    leader: u64,
}

impl EtcdClusterStatus {
    fn find_member(&self, host: &config::Host) -> Option<&Member> {
        self.members.iter().find(|member| member.peer_urls.contains(&host.get_peer_url()))
    }

    fn iter_voters(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| !member.is_learner)
    }

    /// Returns a healthy voting member whose ID is not `id`.
    fn find_other_healthy_member(&self, id: Option<u64>) -> Result<(u64, &Etcd)> {
        let other = self.healthy.iter().find(|(other, _)| Some(**other) != id).map(|(id, etcd)| (*id, etcd));
        other.ok_or_else(|| create_unhealthy_error("no other etcd member is healthy"))
    }

    /// Transfers leadership if member `id` is the leader. This avoids an election, which blocks the API for 5 to 10 s.
    async fn move_leader_from(&self, id: u64) -> Result<()> {
        match (self.healthy.get(&id).filter(|_| self.leader == id), self.find_other_healthy_member(Some(id))) {
            (Some(leader), Ok((successor, _))) => leader.move_leader(successor).await.map_err(mark_retryable),
            _ => Ok(()),
        }
    }
}

fn create_unhealthy_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unhealthy, message).with_retryable(true)
}

/// etcd rejects membership changes for a few seconds after any member starts, and rejects a promotion until the learner
/// has caught up.
fn mark_retryable(error: Error) -> Error {
    error.with_retryable(true)
}

impl Run<'_> {
    async fn fetch_etcd_status(&self) -> Result<EtcdClusterStatus> {
        let (session, prober) = (self.session, self.prober()?);
        let is_or_was_member = |host: &&config::Host| {
            host.etcd
                || self
                    .planned_run
                    .observed
                    .hosts
                    .get(&host.address)
                    .is_some_and(|observed_host| observed_host.get_active_container(Component::Etcd).is_some())
        };
        let hosts = session.iter_all_hosts().filter(is_or_was_member).collect();
        let responses = session.hosts.connect_reachable(hosts).await.into_iter().map(|(host, connection)| async move {
            let etcd = prober.create_etcd_client(host, &connection);
            etcd.check_health().await.ok()?;
            etcd.get_status().await.ok().filter(|status| !status.is_learner).map(|status| (status, etcd))
        });
        let responses: Vec<_> = join_all(responses.collect::<Vec<_>>()).await.into_iter().flatten().collect();
        let (status, etcd) = responses.first().ok_or_else(|| create_unhealthy_error("no etcd member is healthy"))?;
        let (leader, members) = (status.leader, etcd.list_members().await.map_err(mark_retryable)?);
        Ok(EtcdClusterStatus {
            members,
            leader,
            healthy: responses.into_iter().map(|(status, etcd)| (status.member_id, etcd)).collect(),
        })
    }

    /// Waits until all voting members are healthy, and transfers leadership away from the member on `target`.
    pub(super) async fn prepare_to_stop_member(&self, target: &ConnectedHost<'_>) -> Result<()> {
        if self.prober()?.create_etcd_client(target.host, &target.connection).check_health().await.is_err() {
            return Ok(());
        }
        wait_until(RECOVERY_TIMEOUT, "all other etcd members to be healthy", || async {
            let cluster_status = self.fetch_etcd_status().await?;
            if let Some(unhealthy_member) =
                cluster_status.iter_voters().find(|member| !cluster_status.healthy.contains_key(&member.id))
            {
                return Ok(Check::pending(format!("etcd member {} is unhealthy", unhealthy_member.name)));
            }
            match cluster_status.find_member(target.host) {
                Some(member) => cluster_status.move_leader_from(member.id).await.map(Check::Done),
                None => Ok(Check::Done(())),
            }
        })
        .await
    }

    pub(super) async fn remove_member(&self, id: u64) -> Result<()> {
        wait_until(RECOVERY_TIMEOUT, "etcd to keep its quorum without the member", || async {
            let cluster_status = self.fetch_etcd_status().await?;
            if cluster_status.members.iter().all(|member| member.id != id) {
                return Ok(Check::Done(()));
            }
            let remaining: Vec<_> = cluster_status.iter_voters().filter(|member| member.id != id).collect();
            let healthy = remaining.iter().filter(|member| cluster_status.healthy.contains_key(&member.id)).count();
            if healthy <= remaining.len() / 2 {
                return Ok(Check::pending(format!(
                    "only {healthy} of the {} remaining members are healthy",
                    remaining.len()
                )));
            }
            cluster_status.move_leader_from(id).await?;
            cluster_status
                .find_other_healthy_member(Some(id))?
                .1
                .remove_member(id)
                .await
                .map(Check::Done)
                .map_err(mark_retryable)
        })
        .await
    }

    /// Joins as a learner if etcd supports it, so that a member that fails to start does not affect the quorum.
    pub(super) async fn join_etcd(&self, target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<()> {
        let docker = target.connection.docker();
        containers::remove_component(&target.connection, Component::Etcd).await?;
        let (cluster_status, has_data) = futures::try_join!(
            retry_until_timeout("etcd to respond", || self.fetch_etcd_status()),
            self.has_etcd_data(target, spec)
        )?;
        let member = cluster_status.find_member(target.host);
        // Raft forbids a member that has lost its data to rejoin under the same ID, so it is removed and added again.
        if let Some(member) = member.filter(|member| !member.name.is_empty() && !has_data) {
            self.remove_member(member.id).await?;
        }
        // If the data and WAL are on separate disks and one is lost, the other still has stale files.
        let is_split = EtcdStorage::from_spec(spec).separate_wal_directory.is_some();
        let has_stale_data = if has_data { member.is_none() } else { is_split };
        if has_stale_data {
            self.back_up_etcd_data(target, spec).await?;
        }
        let (members, ()) = futures::try_join!(self.add_member(target.host), self.set_etcd_data_owner(target, spec))?;
        let mut spec = spec.clone();
        spec.set_flag("initial-cluster", format_initial_cluster(&members, target.host));
        spec.set_flag("initial-cluster-state", "existing");
        docker.create_container(Component::Etcd.name(), &spec).await?;
        docker.start_container(Component::Etcd.name()).await?;
        let joined = async {
            self.promote_member(target).await?;
            self.wait_until_healthy(target, Component::Etcd, &spec, MAX_RESTARTS).await
        };
        match joined.await {
            Ok(()) => Ok(()),
            Err(failure) => Err(target.attach_log(Component::Etcd, failure, "").await),
        }
    }

    /// Adds the member for `host` if it is missing, and returns all members.
    async fn add_member(&self, host: &config::Host) -> Result<Vec<Member>> {
        wait_until(RECOVERY_TIMEOUT, "etcd to accept the member", || async {
            let mut cluster_status = self.fetch_etcd_status().await?;
            if cluster_status.find_member(host).is_none() {
                let etcd = cluster_status.find_other_healthy_member(None)?.1;
                let version = etcd.get_status().await?.version;
                let has_learners = !["3.0.", "3.1.", "3.2.", "3.3."].iter().any(|old| version.starts_with(old));
                let added = etcd.add_member(&host.get_peer_url(), has_learners).await.map_err(mark_retryable)?;
                cluster_status.members.push(added);
            }
            Ok(Check::Done(cluster_status.members))
        })
        .await
    }

    async fn promote_member(&self, target: &ConnectedHost<'_>) -> Result<()> {
        wait_until(DEFAULT_TIMEOUT, "the new member to catch up", || async {
            target.check_container_running(Component::Etcd, MAX_RESTARTS).await?;
            let cluster_status = self.fetch_etcd_status().await?;
            match cluster_status.find_member(target.host) {
                Some(member) if member.is_learner => cluster_status
                    .find_other_healthy_member(Some(member.id))?
                    .1
                    .promote_member(member.id)
                    .await
                    .map(Check::Done)
                    .map_err(mark_retryable),
                Some(_) => Ok(Check::Done(())),
                None => Ok(Check::pending("the new member is not in etcd's member list")),
            }
        })
        .await
    }

    /// Returns an error if so many members have failed to start that a quorum is impossible.
    pub(super) fn check_quorum_is_possible(&self) -> Result<()> {
        let failed_count = self.failed_member_count.load(Ordering::Relaxed);
        let member_count = self.session.history.completed.as_ref().unwrap_or(&self.session.config).etcd_hosts().count();
        if failed_count == 0 || 2 * failed_count < member_count {
            return Ok(());
        }
        let message =
            format!("etcd cannot reach a quorum: {failed_count} of its {member_count} members failed to start");
        Err(Error::new(ErrorKind::Unhealthy, message))
    }

    /// While an alarm is active the API server rejects writes, so the in-cluster copy of the state cannot be saved.
    async fn check_alarms_are_disarmed(&self) -> Result<()> {
        if self.planned_run.observed.alarms.is_empty() {
            return Ok(());
        }
        let cluster_status = retry_until_timeout("etcd to respond", || self.fetch_etcd_status()).await?;
        let Some(alarm) = cluster_status.find_other_healthy_member(None)?.1.list_alarms().await?.pop() else {
            return Ok(());
        };
        let description = alarm.describe(&cluster_status.members);
        let message = format!("the hosts have the new config, but {description}. Then retry to save the final state");
        Err(Error::new(ErrorKind::Incomplete, message).with_retryable(false).with_hint(alarm.kind.to_hint()))
    }

    /// Waits until etcd has exactly the members in the config, and all of them are healthy.
    pub(super) async fn verify_etcd_membership(&self) -> Result<()> {
        let config = &self.session.config;
        let is_down = |host: &config::Host| !self.planned_run.observed.hosts.contains_key(&host.address);
        if config.get_external_etcd().is_some() || config.etcd_hosts().any(is_down) {
            return Ok(());
        }
        wait_until(RECOVERY_TIMEOUT, "etcd to have the configured members, all healthy", || async {
            let cluster_status = self.fetch_etcd_status().await?;
            let is_healthy_member = |host: &&config::Host| {
                cluster_status.find_member(host).is_some_and(|member| cluster_status.healthy.contains_key(&member.id))
            };
            Ok(match config.etcd_hosts().find(|host| !is_healthy_member(host)) {
                Some(host) => Check::pending(format!("{} is not a healthy member", host.address)),
                None if cluster_status.members.len() > config.etcd_hosts().count() => {
                    Check::pending("etcd has members that are not in the config")
                }
                None => Check::Done(()),
            })
        })
        .await?;
        self.check_alarms_are_disarmed().await
    }
}

/// Builds `--initial-cluster`. etcd matches the entries by peer URL, and a member has no name until it has started.
fn format_initial_cluster(members: &[Member], new_host: &config::Host) -> String {
    let entries =
        members.iter().flat_map(|member| member.peer_urls.iter().map(move |url| (member, url))).map(|(member, url)| {
            match &member.name {
                _ if *url == new_host.get_peer_url() => format!("{}={url}", new_host.get_etcd_member_name()),
                name if name.is_empty() => format!("{:x}={url}", member.id),
                name => format!("{name}={url}"),
            }
        });
    entries.collect::<Vec<_>>().join(",")
}
