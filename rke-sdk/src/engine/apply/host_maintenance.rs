//! Restarts a host's components, or stops them for the caller's task and returns the host to service.

use futures::future::try_join_all;

use super::containers::GRACE_SECONDS;
use super::{ConnectedHost, Run};
use crate::config::Host;
use crate::engine::health::ProbeSpecs;
use crate::engine::observe::parse_host_facts;
use crate::engine::waiting::{Check, DEFAULT_TIMEOUT, wait_until};
use crate::plan::maintenance::Resume;
use crate::plan::observed::{ContainerStatus, Node};
use crate::remote::kubernetes::NODES;
use crate::render::Component;
use crate::{Error, ErrorKind, Hint, Result};

/// After a reboot a component exits until its dependencies have started, so only the timeout limits the wait.
const UNLIMITED_RESTARTS: i64 = i64::MAX;

impl Run<'_> {
    pub(super) async fn restart_component(
        &self,
        target: &ConnectedHost<'_>,
        component: Component,
        keeps_quorum: bool,
    ) -> Result<()> {
        let docker = target.connection.docker();
        if component == Component::Etcd && keeps_quorum {
            self.prepare_to_stop_member(target).await?;
        }
        let heartbeat = match component {
            Component::Kubelet => self.fetch_last_heartbeat(target.host).await?,
            _ => None,
        };
        // One request, so that a killed run cannot leave the container stopped.
        docker.restart_container(component.name(), GRACE_SECONDS).await?;
        if let Err(error) = self.wait_for_component(target, component).await {
            return Err(target.attach_log(component, error, "").await);
        }
        match heartbeat {
            Some(heartbeat) => self.wait_for_new_heartbeat(target, &heartbeat, UNLIMITED_RESTARTS).await,
            None => Ok(()),
        }
    }

    async fn wait_for_component(&self, target: &ConnectedHost<'_>, component: Component) -> Result<()> {
        let live = target.inspect_container(component.name()).await?.map(|live| live.spec).unwrap_or_default();
        let specs = ProbeSpecs::new(self.session, target.host, &parse_host_facts(target.connection.info()));
        self.wait_until_healthy(target, component, specs.select_spec(component, &live), UNLIMITED_RESTARTS).await
    }

    /// Waits until every Node and API server that was available at planning time still is. This stops a rollout whose
    /// task breaks hosts some time after they have returned.
    pub(super) async fn wait_for_availability(&self) -> Result<()> {
        let observed = &self.planned_run.observed;
        let Some(observed_api) = &observed.api else { return Ok(()) };
        let was_serving = |host: &&Host| {
            observed.hosts.get(&host.address).is_some_and(|host| host.healthy.contains(&Component::KubeApiserver))
        };
        let servers = self.session.hosts.connect_reachable(self.session.iter_all_hosts().filter(was_serving).collect());
        let (servers, prober) = (servers.await, self.prober()?);
        wait_until(DEFAULT_TIMEOUT, "the other hosts to be available", || async {
            try_join_all(Vec::from_iter(servers.iter().map(|(_, server)| prober.probe_api_server(server)))).await?;
            let nodes = self.api().await?.list_and_convert(NODES, |node| Node::from_json(&node)).await?;
            let was_ready = |node: &Node| observed_api.nodes.values().any(|old| old.ready && old.name == node.name);
            Ok(match nodes.iter().find(|node| !node.ready && was_ready(node)) {
                Some(node) => Check::pending(format!("Node {} has become NotReady", node.name)),
                None => Check::Done(()),
            })
        })
        .await
    }

    /// The host is returned to service also if stopping its components or the task fails.
    pub(super) async fn run_host_task(&self, host: &Host, components: &[Component], resume: Resume) -> Result<()> {
        let mut heartbeat = None;
        let work = async {
            // A host that was already unreachable is passed to the task too, which may be a power cycle.
            if self.planned_run.observed.hosts.contains_key(&host.address) {
                heartbeat = self.stop_components(host, components).await?;
            }
            let task = self.resources.task.as_ref().ok_or_else(|| Error::new(ErrorKind::Config, "no task is set"))?;
            task(host.clone()).await
        };
        let result = work.await;
        let resume = Resume { waits_for_reboot: resume.waits_for_reboot && result.is_ok(), ..resume };
        let resumed = self.resume_host(host, components, resume, heartbeat.as_deref()).await;
        Error::join(result.err().into_iter().chain(resumed.err()))
    }

    /// Stops `components` in reverse start order, and returns the kubelet's last heartbeat.
    ///
    /// If a host loses power while they run, requests to its etcd member and API server hang until they time out.
    async fn stop_components(&self, host: &Host, components: &[Component]) -> Result<Option<String>> {
        let target = ConnectedHost { host, connection: self.session.hosts.connect(host).await? };
        let mut heartbeat = None;
        for &component in components.iter().rev() {
            if component == Component::Etcd {
                self.prepare_to_stop_member(&target).await?;
            }
            target.connection.docker().stop_container(component.name(), GRACE_SECONDS).await?;
            if component == Component::Kubelet {
                heartbeat = self.fetch_last_heartbeat(host).await?;
            }
        }
        Ok(heartbeat)
    }

    /// Retries from the start after any error but a changed SSH key or a missing container, because the host can go
    /// down again at any time while it reboots.
    async fn resume_host(
        &self,
        host: &Host,
        components: &[Component],
        resume: Resume,
        heartbeat: Option<&str>,
    ) -> Result<()> {
        let target = wait_until(resume.timeout, "the host to be healthy again", || async {
            self.session.hosts.clear_error(host);
            let attempt = async {
                let target = ConnectedHost { host, connection: self.session.hosts.connect(host).await? };
                if resume.waits_for_reboot && !has_started_containers(&target).await? {
                    return Ok(Check::pending("the host has not rebooted"));
                }
                self.start_components(&target, components, heartbeat).await.map(|()| Check::Done(target))
            };
            attempt.await.map_err(|error: Error| match error.kind() {
                ErrorKind::HostKey => error,
                ErrorKind::Docker if error.is_not_found() => error.with_hint(Hint::Up),
                _ => error.with_retryable(true),
            })
        });
        let target = target.await?;
        if host.etcd || host.control_plane { self.session.renew_lock(&target.connection).await } else { Ok(()) }
    }

    async fn start_components(
        &self,
        target: &ConnectedHost<'_>,
        components: &[Component],
        heartbeat: Option<&str>,
    ) -> Result<()> {
        for component in components {
            target.connection.docker().start_container(component.name()).await?;
        }
        for &component in components {
            let health = self.wait_for_component(target, component).await;
            health.map_err(|error| error.context(component))?;
        }
        let has_ready_node =
            || self.planned_run.observed.api.iter().flat_map(|api| api.nodes.values()).any(|n| n.ready);
        match heartbeat {
            Some(heartbeat) => self.wait_for_new_heartbeat(target, heartbeat, UNLIMITED_RESTARTS).await,
            None if has_ready_node() => self.wait_for_node(target.host).await,
            None => Ok(()),
        }
    }
}

/// Docker starts a stopped container with the restart policy `always` only when the daemon itself starts.
async fn has_started_containers(target: &ConnectedHost<'_>) -> Result<bool> {
    let kubelet = target.inspect_container(Component::Kubelet.name()).await?;
    Ok(kubelet.is_none_or(|kubelet| kubelet.status != ContainerStatus::Stopped))
}
