//! Plans the repairs of etcd: defragmentation, and recovery from one member's data.

use std::collections::BTreeMap;

use super::MaintenanceAction::{
    CheckMemberData, CompactHistory, CopyMemberData, Defragment, DisarmNoSpaceAlarms, ForceNewCluster, Restart,
    StopMember,
};
use super::{MaintenanceInputs, PlanBuilder, create_refusal, list_running_hosts};
use crate::config::Host;
use crate::etcd_types::AlarmKind;
use crate::plan::etcd::is_member;
use crate::plan::{Loss, Plan, RiskKind};
use crate::render::{self, Component};
use crate::{Error, ErrorKind, Hint, Result};

/// The components whose caches can be newer than the recovered data, in the order of their restart.
const CACHING_COMPONENTS: [&[Component]; 2] = [
    &[Component::KubeApiserver],
    &[Component::KubeControllerManager, Component::KubeScheduler, Component::Kubelet, Component::KubeProxy],
];

/// Defragments one member at a time, the leader last.
///
/// A member serves no request while it is defragmented, so all others must be healthy. The exception is the alarm
/// `NOSPACE`, under which etcd already rejects writes.
pub(crate) fn plan_defragmentation(inputs: &MaintenanceInputs) -> Result<Plan> {
    let observed = inputs.observed;
    let Some(members) = &observed.members else {
        return Err(create_refusal("etcd has no quorum", Hint::Up).with_hint(Hint::RecoverEtcd));
    };
    if let Some(alarm) = observed.alarms.iter().find(|alarm| alarm.kind == AlarmKind::Corrupt) {
        return Err(create_refusal(alarm.describe(members), alarm.kind.to_hint()));
    }
    let (hosts, is_full) = (list_running_hosts(inputs.history), !observed.alarms.is_empty());
    let (mut healthy_hosts, mut skipped_names) = (vec![], vec![]);
    for member in members.iter().filter(|member| !member.is_learner) {
        match hosts.iter().find(|host| is_member(member, host) && inputs.is_healthy(host, Component::Etcd)) {
            Some(&host) => healthy_hosts.push(host),
            None => skipped_names.push(member.name.as_str()),
        }
    }
    if !skipped_names.is_empty() && !is_full {
        let problem = format!("etcd member {} is unhealthy, so the others must keep serving", skipped_names.join(", "));
        return Err(create_refusal(problem, Hint::Up));
    }
    healthy_hosts.sort_by_key(|host| (observed.hosts[&host.address].is_etcd_leader, &host.address));
    let mut builder = PlanBuilder::default();
    builder.add_stage(healthy_hosts.last().copied(), CompactHistory);
    for host in &healthy_hosts {
        builder.add_stage(Some(host), Defragment { waits_for_members: skipped_names.is_empty() });
    }
    if is_full {
        builder.add_stage(healthy_hosts.first().copied(), DisarmNoSpaceAlarms);
    }
    let mut plan = builder.build();
    plan.add_warnings(skipped_names.iter().map(|name| format!("etcd member {name} is unhealthy, and is skipped")));
    Ok(plan)
}

/// Makes the member on `survivor` the only one. `raft_indexes` has the members that respond, by host address.
///
/// If that member is already the only one, an interrupted recovery has done so, and only the restarts remain.
pub(crate) fn plan_recovery(
    inputs: &MaintenanceInputs,
    survivor: &Host,
    raft_indexes: &BTreeMap<String, u64>,
) -> Result<Plan> {
    let (observed, hosts) = (inputs.observed, list_running_hosts(inputs.history));
    inputs.require_reachable(survivor)?;
    if !survivor.etcd || inputs.config.host(&survivor.address).is_none_or(|host| !host.etcd) {
        let message = "the host must have the etcd role both in the state and in the config";
        return Err(Error::new(ErrorKind::Config, message).with_host(&survivor.address));
    }
    let former_members: Vec<_> = hosts.iter().filter(|host| host.etcd && host.address != survivor.address).collect();
    let mut builder = PlanBuilder::default();
    match observed.members.as_deref() {
        Some([member]) if is_member(member, survivor) && !former_members.is_empty() => {}
        Some(_) => return Err(create_refusal("etcd has a quorum, so its failed members can be replaced", Hint::Up)),
        None if observed.api.is_some() => {
            return Err(create_refusal("an API server still reaches an etcd quorum", Hint::Up));
        }
        None => {
            let observed_host = &observed.hosts[&survivor.address];
            let spec = match observed_host.get_active_container(Component::Etcd) {
                Some(container) => container.spec.clone(),
                None => {
                    let config = inputs.history.get_baseline().unwrap_or(inputs.config);
                    let mut containers = render::render_host(config, survivor, &observed_host.facts).containers;
                    containers.remove(&Component::Etcd).unwrap_or_default()
                }
            };
            builder.add_stage(Some(survivor), CheckMemberData(spec.clone()));
            for host in &hosts {
                let container = observed.hosts.get(&host.address).and_then(|o| o.get_active_container(Component::Etcd));
                builder.add_sequence(Some(host), container.map(|_| StopMember.into()));
            }
            builder.add_stage(Some(survivor), CopyMemberData(spec.clone()));
            let losses = former_members.iter().flat_map(|host| list_member_losses(host, survivor, raft_indexes));
            builder.add_stage(Some(survivor), ForceNewCluster { spec, losses: losses.collect() });
        }
    }
    for components in CACHING_COMPONENTS {
        for host in &hosts {
            let Some(observed_host) = observed.hosts.get(&host.address) else { continue };
            // `up` completes an interrupted replacement.
            let is_complete = |component: &&Component| {
                observed_host.containers.contains_key(component)
                    && !observed_host.backup_containers.contains_key(component)
            };
            for &component in components.iter().filter(is_complete) {
                builder.add_sequence(Some(host), [Restart { component, keeps_quorum: false }.into()]);
            }
        }
        builder.end_stage();
    }
    Ok(builder.build())
}

/// The call requests the removal of the member on `host`, but not the loss of writes that it is known to have.
fn list_member_losses(host: &Host, survivor: &Host, raft_indexes: &BTreeMap<String, u64>) -> Vec<Loss> {
    let name = host.get_etcd_member_name();
    let removal = Loss::new(RiskKind::EtcdQuorum, &name, format!("etcd member {name} is removed permanently"));
    let survivor_index = raft_indexes.get(&survivor.address);
    let newer_index = raft_indexes.get(&host.address).filter(|&index| Some(index) > survivor_index);
    let newer_data = newer_index.map(|index| {
        let description = format!(
            "{} has Raft index {index} and {} has {}, so writes that only the former has are lost",
            host.address,
            survivor.address,
            survivor_index.map_or("an unknown one".into(), u64::to_string)
        );
        Loss::new(RiskKind::EtcdData, &host.address, description)
    });
    [removal.with_requested(true)].into_iter().chain(newer_data).collect()
}
