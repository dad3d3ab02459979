//! Drains, uncordons, restarts and services the hosts of a running cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use super::prepared::{PreparedOperation, build_inputs, lock_and_observe, open_session};
use crate::config::{CheckedConfig, DrainOptions, Host};
use crate::engine::ClusterContext;
use crate::engine::apply::HostTask;
use crate::plan::Plan;
use crate::plan::maintenance::{
    self, MaintenanceInputs, MaintenanceSettings, Resume, list_running_hosts, select_hosts,
};
use crate::render::Component;
use crate::{Error, ErrorKind, Result};

const DEFAULT_RESUME_TIMEOUT: Duration = Duration::from_mins(15);
/// The limit keeps a deadline from overflowing.
const MAX_RESUME_TIMEOUT: Duration = Duration::from_hours(365 * 24);

/// The hosts that an operation acts on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostSelection {
    /// Every host of the cluster.
    All,
    /// The hosts with these addresses or Node names.
    Named(Vec<String>),
}

impl HostSelection {
    /// Selects the hosts with these addresses or Node names.
    pub fn named(hosts: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::Named(hosts.into_iter().map(Into::into).collect())
    }
}

/// Permissions for one drain, in addition to those in `upgrade_strategy.node_drain_input`.
#[derive(Clone, Copy, Debug, Default)]
pub struct EvictionOptions {
    force: bool,
    delete_local_data: bool,
}

impl EvictionOptions {
    /// Permits evicting pods that no controller recreates.
    #[must_use]
    pub fn with_force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Permits evicting pods with an `emptyDir` volume, whose data is then deleted.
    #[must_use]
    pub fn with_delete_local_data(self, delete_local_data: bool) -> Self {
        Self { delete_local_data, ..self }
    }

    fn to_drain_options(self, config: &CheckedConfig) -> DrainOptions {
        let configured = config.get_drain_input();
        DrainOptions {
            force: self.force || configured.force,
            delete_local_data: self.delete_local_data || configured.delete_local_data,
            ..configured
        }
    }
}

/// Options for [`Cluster::prepare_maintain_nodes`](crate::Cluster::prepare_maintain_nodes).
#[derive(Clone, Copy, Debug)]
pub struct MaintainOptions {
    eviction: Option<EvictionOptions>,
    resume: Resume,
}

impl Default for MaintainOptions {
    fn default() -> Self {
        let resume = Resume { waits_for_reboot: false, timeout: DEFAULT_RESUME_TIMEOUT };
        Self { eviction: Some(EvictionOptions::default()), resume }
    }
}

impl MaintainOptions {
    /// Sets how each host is drained. With `None` it is only cordoned, and its pods stay on it.
    #[must_use]
    pub fn with_eviction(self, eviction: Option<EvictionOptions>) -> Self {
        Self { eviction, ..self }
    }

    /// Waits after the task until the host has rebooted. Set this if the task returns before the host goes down.
    #[must_use]
    pub fn with_wait_for_reboot(self, waits_for_reboot: bool) -> Self {
        Self { resume: Resume { waits_for_reboot, ..self.resume }, ..self }
    }

    /// Sets the timeout for a host to be healthy after its task. The default is 15 minutes.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { resume: Resume { timeout: timeout.min(MAX_RESUME_TIMEOUT), ..self.resume }, ..self }
    }
}

/// Whether an operation needs to inspect the selected workers, or only their Nodes.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Nodes,
    Hosts,
}

async fn prepare_for_hosts(
    context: ClusterContext,
    selection: HostSelection,
    scope: Scope,
    create_plan: impl for<'a> FnOnce(&MaintenanceInputs<'a>, &[&'a Host]) -> Result<Plan>,
) -> Result<PreparedOperation> {
    let mut session = open_session(&context).await?;
    let all_hosts = list_running_hosts(&session.history);
    let selected = match &selection {
        HostSelection::All => all_hosts,
        HostSelection::Named(selectors) => select_hosts(&all_hosts, selectors)?,
    };
    let addresses: BTreeSet<String> = selected.into_iter().map(|host| host.address.clone()).collect();
    if addresses.is_empty() {
        return Err(Error::new(ErrorKind::Config, "no host is selected"));
    }
    let is_inspected = |host: &Host| scope == Scope::Hosts && addresses.contains(&host.address);
    let planned = lock_and_observe(&mut session, &is_inspected).await.and_then(|observed| {
        let mut hosts = list_running_hosts(&session.history);
        hosts.retain(|host| addresses.contains(&host.address));
        create_plan(&build_inputs(&session, &observed), &hosts).map(|plan| (observed, plan))
    });
    PreparedOperation::new(session, planned).await
}

pub(crate) async fn prepare_drain(
    context: ClusterContext,
    selection: HostSelection,
    options: EvictionOptions,
) -> Result<PreparedOperation> {
    prepare_for_hosts(context, selection, Scope::Nodes, |inputs, hosts| {
        maintenance::plan_drain(inputs, hosts, options.to_drain_options(inputs.config))
    })
    .await
}

pub(crate) async fn prepare_uncordon(context: ClusterContext, selection: HostSelection) -> Result<PreparedOperation> {
    prepare_for_hosts(context, selection, Scope::Nodes, maintenance::plan_uncordon).await
}

pub(crate) async fn prepare_restart(
    context: ClusterContext,
    selection: HostSelection,
    components: Vec<Component>,
) -> Result<PreparedOperation> {
    let components = if components.is_empty() { Component::ALL.into() } else { components };
    prepare_for_hosts(context, selection, Scope::Hosts, |inputs, hosts| {
        maintenance::plan_restart(inputs, hosts, &components)
    })
    .await
}

pub(crate) async fn prepare_maintenance(
    context: ClusterContext,
    selection: HostSelection,
    options: MaintainOptions,
    task: HostTask,
) -> Result<PreparedOperation> {
    let mut operation = prepare_for_hosts(context, selection, Scope::Hosts, |inputs, hosts| {
        let drain = options.eviction.map(|eviction| eviction.to_drain_options(inputs.config));
        maintenance::plan_maintenance(inputs, hosts, &MaintenanceSettings { drain, resume: options.resume })
    })
    .await?;
    operation.resources.task = Some(task);
    Ok(operation)
}
