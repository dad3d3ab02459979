//! Cleans a host that was removed from the cluster while it was unreachable.

use super::prepared::{PreparedOperation, build_inputs, lock_and_observe, open_session};
use super::remove::{DiskContent, inspect_host};
use crate::config::{Host, SshTarget};
use crate::engine::observe::parse_container;
use crate::engine::{ClusterContext, Session};
use crate::plan::maintenance::plan_cleanup;
use crate::plan::observed::ObservedCluster;
use crate::plan::{Loss, Plan, RiskKind};
use crate::remote::connection::HostConnection;
use crate::render::{Component, ContainerSpec};
use crate::{Error, ErrorKind, Hint, Result};

/// The SSH settings for [`Cluster::prepare_clean_node`](crate::Cluster::prepare_clean_node). Each defaults to that of
/// the config's first host.
#[derive(Clone, Debug, Default)]
pub struct CleanOptions {
    user: Option<String>,
    port: Option<u16>,
    key_path: Option<String>,
}

impl CleanOptions {
    /// Sets the SSH user.
    #[must_use]
    pub fn with_user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// Sets the SSH port.
    #[must_use]
    pub fn with_port(self, port: u16) -> Self {
        Self { port: Some(port), ..self }
    }

    /// Sets the path of the SSH private key.
    #[must_use]
    pub fn with_key_path(self, key_path: impl Into<String>) -> Self {
        Self { key_path: Some(key_path.into()), ..self }
    }

    /// Returns the host at `address`. It has the etcd role, so that any etcd data on it is deleted.
    fn build_host(self, address: String, template: &Host) -> Host {
        let mut ssh = SshTarget { address: address.clone(), ..template.ssh.clone() };
        (ssh.user, ssh.port) = (self.user.unwrap_or(ssh.user), self.port.or(ssh.port));
        if self.key_path.is_some() {
            (ssh.key, ssh.cert, ssh.cert_path, ssh.key_path) = (None, None, None, self.key_path);
        }
        let (name, internal_address) = (address.clone(), address.clone());
        Host { address, name, internal_address, ssh, etcd: true, ..template.clone() }
    }
}

fn create_membership_error(member: &Host) -> Error {
    let message = format!(
        "the machine is the cluster's host {}; to remove it, delete it from `nodes`. Nothing was changed",
        member.address
    );
    Error::new(ErrorKind::Refused, message).with_hint(Hint::Up)
}

pub(crate) async fn prepare_cleanup(
    context: ClusterContext,
    address: String,
    options: CleanOptions,
) -> Result<PreparedOperation> {
    let mut session = open_session(&context).await?;
    let is_same_host = |host: &&Host| [&host.address, &host.internal_address, &host.name].contains(&&address);
    if let Some(member) = session.iter_all_hosts().find(is_same_host) {
        return Err(create_membership_error(member));
    }
    let template = session.config.hosts().first().ok_or_else(|| Error::new(ErrorKind::Config, "`nodes` is empty"))?;
    let mut host = options.build_host(address, template);
    let planned = observe_and_plan(&mut session, &mut host).await;
    let mut operation = PreparedOperation::new(session, planned).await?;
    operation.resources.departed_host = Some(host);
    Ok(operation)
}

/// Also sets the Node name and the internal address of `host` to those that its containers use.
async fn observe_and_plan(session: &mut Session, host: &mut Host) -> Result<(ObservedCluster, Plan)> {
    let observed = lock_and_observe(session, &|_| false).await?;
    let connection = session.hosts.connect(host).await?;
    let (prefix_path, content) = inspect_host(session, host).await?;
    session.prefix_paths.insert(host.address.clone(), prefix_path);
    let kubelet = inspect_spec(&connection, Component::Kubelet).await?;
    let node_name = kubelet.get_flag("hostname-override");
    host.name = node_name.unwrap_or(&host.address).to_lowercase();
    host.internal_address = kubelet.get_flag("node-ip").unwrap_or(&host.address).into();
    reject_current_machine(session, &connection, node_name).await?;

    let (kind, qualifier) = match content {
        DiskContent::Empty => return Ok((observed, Plan::default())),
        DiskContent::OwnCa => (RiskKind::Host, ""),
        DiskContent::OtherCa => (RiskKind::UnknownCluster, ", which has another CA than the state's,"),
        DiskContent::Unidentified => (RiskKind::UnknownCluster, ", whose cluster cannot be identified,"),
    };
    let description = format!("host {}{qualifier} loses its containers, keys and etcd data", host.address);
    let loss = Loss::new(kind, &host.address, description).with_requested(kind == RiskKind::Host);
    let owns_node = kind == RiskKind::Host && session.iter_all_hosts().all(|other| other.name != host.name);
    plan_cleanup(&build_inputs(session, &observed), host, loss, owns_node).map(|plan| (observed, plan))
}

async fn inspect_spec(connection: &HostConnection, component: Component) -> Result<ContainerSpec> {
    let container = connection.docker().inspect_container(component.name()).await?;
    Ok(container.map(|container| parse_container(container).spec).unwrap_or_default())
}

/// Fails if `connection` leads to one of the cluster's hosts under another address.
///
/// A host with the same `node_name` may be the machine's replacement, so the Docker daemons are compared. Without a
/// name, every host is compared.
async fn reject_current_machine(session: &Session, connection: &HostConnection, node_name: Option<&str>) -> Result<()> {
    let candidates = session.iter_all_hosts().filter(|host| node_name.is_none_or(|name| host.name == name));
    for candidate in candidates.collect::<Vec<_>>() {
        let other = session.hosts.connect(candidate).await;
        let other = other.map_err(|error| error.context("cannot rule out that this is the same machine"))?;
        if other.get_machine_id() == connection.get_machine_id() {
            return Err(create_membership_error(candidate));
        }
    }
    Ok(())
}
