//! Plans the operations on hosts: drain, uncordon, restart, maintenance and cleanup.

use super::MaintenanceAction::{BeginBatch, Restart, RunTask, SetSchedulable};
use super::batches::plan_batches;
use super::{MaintenanceInputs, PlanBuilder, Resume, create_refusal};
use crate::config::{DrainOptions, Host};
use crate::plan::{Action, Loss, Plan};
use crate::render::{self, Component};
use crate::{Error, ErrorKind, Hint, Result};

pub(crate) struct MaintenanceSettings {
    /// `None` leaves the pods on the host.
    pub drain: Option<DrainOptions>,
    pub resume: Resume,
}

fn require_api(inputs: &MaintenanceInputs) -> Result<()> {
    let create_error = || create_refusal("no API server is healthy", Hint::Up);
    inputs.observed.api.as_ref().map(drop).ok_or_else(create_error)
}

fn require_nodes(inputs: &MaintenanceInputs, hosts: &[&Host]) -> Result<()> {
    require_api(inputs)?;
    let unregistered = hosts.iter().filter(|host| inputs.observed.find_node(host).is_none());
    Error::join(unregistered.map(|host| {
        create_refusal(format!("the Node {} does not exist", host.name), Hint::Up).with_host(&host.address)
    }))
}

/// Cordons all `hosts` before it drains any, so that no pod is rescheduled from one to another.
pub(crate) fn plan_drain(inputs: &MaintenanceInputs, hosts: &[&Host], rules: DrainOptions) -> Result<Plan> {
    require_nodes(inputs, hosts)?;
    let mut builder = PlanBuilder::default();
    hosts.iter().for_each(|host| builder.add_sequence(Some(host), [SetSchedulable(false).into()]));
    for host in hosts {
        builder.add_stage(Some(host), Action::Drain { node_name: host.name.clone(), rules });
    }
    Ok(builder.build())
}

pub(crate) fn plan_uncordon(inputs: &MaintenanceInputs, hosts: &[&Host]) -> Result<Plan> {
    require_nodes(inputs, hosts)?;
    let mut builder = PlanBuilder::default();
    let cordoned = hosts.iter().filter(|host| inputs.observed.find_node(host).is_some_and(|node| node.unschedulable));
    cordoned.for_each(|host| builder.add_sequence(Some(host), [SetSchedulable(true).into()]));
    Ok(builder.build())
}

/// Returns the components that run on `host`, in start order.
fn list_components(inputs: &MaintenanceInputs, host: &Host) -> Result<Vec<Component>> {
    let components: Vec<Component> = match inputs.observed.hosts.get(&host.address) {
        Some(observed) if observed.has_no_containers() || !observed.backup_containers.is_empty() => {
            let problem = "the host's containers are missing, or their replacement was interrupted";
            return Err(create_refusal(problem, Hint::Up).with_host(&host.address));
        }
        Some(observed) => observed.containers.keys().copied().collect(),
        None => {
            let config = inputs.history.get_baseline().unwrap_or(inputs.config);
            render::render_host(config, host, &Default::default()).containers.into_keys().collect()
        }
    };
    Ok(components.into_iter().filter(|&component| component != Component::Sidekick).collect())
}

/// Runs the actions that `list_actions` returns for each of `hosts`, in batches within the availability limits.
fn plan_in_batches<'a>(
    inputs: &MaintenanceInputs<'a>,
    hosts: &[&'a Host],
    stopped_components: &[Component],
    list_actions: impl Fn(&Host) -> Result<Vec<Action>>,
) -> Result<Plan> {
    let mut builder = PlanBuilder::default();
    for (batch, number) in plan_batches(inputs, hosts, stopped_components)?.into_iter().zip(1..) {
        let addresses = batch.hosts.iter().map(|host| host.address.clone()).collect();
        builder.add_stage(None, BeginBatch { number, addresses, losses: batch.losses });
        for host in batch.hosts {
            builder.add_sequence(Some(host), list_actions(host)?);
        }
    }
    Ok(builder.build())
}

/// Surrounds `actions` with a cordon, if the host has a Node. A Node that the operator cordoned stays cordoned.
fn add_cordon(
    inputs: &MaintenanceInputs,
    host: &Host,
    drain: Option<DrainOptions>,
    actions: Vec<Action>,
) -> Vec<Action> {
    let Some(node) = inputs.observed.find_node(host) else { return actions };
    let node_name = || host.name.clone();
    // Only a running kubelet can terminate pods.
    let drain = drain.filter(|_| node.ready && inputs.is_healthy(host, Component::Kubelet));
    let before = [Action::Cordon { node_name: node_name() }].into_iter();
    let before = before.chain(drain.map(|rules| Action::Drain { node_name: node_name(), rules }));
    before.chain(actions).chain([Action::Uncordon { node_name: node_name() }]).collect()
}

/// Restarts those of `components` that each of `hosts` has. As in `up`, `upgrade_strategy.drain` applies.
pub(crate) fn plan_restart<'a>(
    inputs: &MaintenanceInputs<'a>,
    hosts: &[&'a Host],
    components: &[Component],
) -> Result<Plan> {
    let list_restarted = |host: &Host| {
        inputs.require_reachable(host)?;
        let mut restarted = list_components(inputs, host)?;
        restarted.retain(|component| components.contains(component));
        Ok::<_, Error>(restarted)
    };
    let mut hosts = hosts.to_vec();
    hosts.retain(|host| !list_restarted(host).is_ok_and(|restarted| restarted.is_empty()));
    if hosts.is_empty() {
        let names: Vec<_> = components.iter().map(|component| component.name()).collect();
        return Err(Error::new(ErrorKind::Config, format!("no selected host runs {}", names.join(" or "))));
    }
    plan_in_batches(inputs, &hosts, components, |host| {
        let restarted = list_restarted(host)?;
        let actions = restarted.iter().map(|&component| Restart { component, keeps_quorum: true }.into()).collect();
        Ok(match restarted.contains(&Component::Kubelet) || restarted.contains(&Component::KubeProxy) {
            true => add_cordon(inputs, host, inputs.config.get_upgrade_drain(), actions),
            false => actions,
        })
    })
}

pub(crate) fn plan_maintenance<'a>(
    inputs: &MaintenanceInputs<'a>,
    hosts: &[&'a Host],
    settings: &MaintenanceSettings,
) -> Result<Plan> {
    require_api(inputs)?;
    plan_in_batches(inputs, hosts, &Component::ALL, |host| {
        let task = RunTask { components: list_components(inputs, host)?, resume: settings.resume };
        Ok(add_cordon(inputs, host, settings.drain, vec![task.into()]))
    })
}

/// Cleans `host`, which is not part of the cluster. With `owns_node`, its kubelet may have registered its Node again.
pub(crate) fn plan_cleanup(inputs: &MaintenanceInputs, host: &Host, loss: Loss, owns_node: bool) -> Result<Plan> {
    if inputs.observed.members.iter().flatten().any(|member| member.peer_urls.contains(&host.get_peer_url())) {
        return Err(create_refusal("the host is still a member of etcd", Hint::Up).with_host(&host.address));
    }
    let (node, name) = (inputs.observed.find_node(host).filter(|_| owns_node), || host.name.clone());
    let mut actions = vec![];
    if node.is_some_and(|node| node.ready) {
        actions.push(SetSchedulable(false).into());
        actions.push(Action::Drain { node_name: name(), rules: inputs.config.get_removal_drain() });
    }
    actions.push(Action::CleanHost(loss.clone()));
    actions.extend(node.map(|_| Action::DeleteNode { name: name(), loss }));
    let mut builder = PlanBuilder::default();
    builder.add_sequence(Some(host), actions);
    Ok(builder.build())
}
