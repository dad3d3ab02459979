//! Reports the health of the cluster.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::engine::converge::create_plan;
use crate::engine::etcd_status::{MemberReport, fetch_member_reports};
use crate::engine::waiting::run_concurrently;
use crate::engine::{ClusterContext, Session, UpOptions, observe};
use crate::etcd_types::DatabaseSize;
use crate::plan::observed::{self, ObservedCluster, ObservedHost};
use crate::plan::{Effect, find_unknown_nodes};
use crate::render::{self, Component};
use crate::snapshot::{StoredSnapshot, on_host};
use crate::state::State;
use crate::table::{format_mebibytes, write_table};
use crate::{Hint, Result, config};

/// The status of a cluster. `Display` prints tables, and `Serialize` produces the JSON of `rke status --output json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The Kubernetes version of the last finished run.
    pub kubernetes_version: Option<String>,
    /// Whether every host, Node, component and etcd member is healthy, and etcd has no alarm. Drift and unknown nodes
    /// are ignored.
    pub healthy: bool,
    /// The hosts, in config order.
    pub hosts: Vec<HostStatus>,
    /// The etcd members. Empty if etcd has no quorum or is external.
    pub etcd_members: Vec<MemberStatus>,
    /// One message for each active alarm of etcd, with its name (such as `NOSPACE`), its member and the fix.
    pub etcd_alarms: Vec<String>,
    /// The names of the cluster's Nodes that belong to no host of the config or the state.
    pub unknown_nodes: Vec<String>,
    /// The steps that `up` would execute, or the error that it would return.
    pub drift: Vec<String>,
    /// The newest snapshot on any etcd host.
    pub last_snapshot: Option<StoredSnapshot>,
    /// The earliest expiry time of any certificate.
    pub certificates_expire: Option<jiff::Timestamp>,
    /// Suggestions for resolving the errors in `hosts` and `drift`. They are not serialized.
    #[serde(skip)]
    pub hints: Vec<Hint>,
}

/// The status of one host.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HostStatus {
    /// The host's address.
    pub address: String,
    /// The name of the host's Node.
    pub name: String,
    /// The host's roles in the config.
    pub roles: Vec<&'static str>,
    /// The error that prevented inspecting the host.
    pub error: Option<String>,
    /// The host's Docker version.
    pub docker_version: Option<String>,
    /// Whether the Node is Ready. `None` if the Node does not exist or the API server is unreachable.
    pub ready: Option<bool>,
    /// Whether the Node is cordoned.
    pub cordoned: bool,
    /// The status of each container that the host's roles require.
    pub components: Vec<ComponentStatus>,
}

/// The status of one component's container.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ComponentStatus {
    /// The component's name, such as `kubelet`.
    pub name: &'static str,
    /// The container's image, or `None` if the container is missing.
    pub image: Option<String>,
    /// The container's health.
    pub health: Health,
}

/// The health of a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Health {
    /// The container is running and passes its health probe.
    Healthy,
    /// The container is running or restarting, and fails its health probe.
    Unhealthy,
    /// The container is stopped.
    Stopped,
    /// The container does not exist.
    Missing,
}

/// The status of one etcd member.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MemberStatus {
    /// The member's name, which is empty until the member has started.
    pub name: String,
    /// The member's ID, in hexadecimal as in `etcdctl`.
    pub id: String,
    /// Whether the member is on a host of the config and passes its health probe.
    pub healthy: bool,
    /// Whether the member is the leader.
    pub leader: bool,
    /// The size of the member's database, or `None` if the member does not respond.
    pub database: Option<DatabaseSize>,
}

pub(crate) async fn get_status(context: ClusterContext) -> Result<Status> {
    let mut session = Session::with_state(&context, State::load_required(context.storage()).await?).await?;
    let mut hints = vec![];
    let (observed, drift) = match create_plan(&mut session, &UpOptions::default()).await {
        Ok(proposal) => {
            let steps = proposal.plan.steps().filter(|step| step.effect() != Effect::Support);
            let steps = steps.map(|step| format!("{}: {}", step.host().unwrap_or("cluster"), step.description()));
            let drift = steps.chain(proposal.plan.deferred().iter().map(ToString::to_string)).collect();
            (proposal.observed, drift)
        }
        Err(error) => {
            hints.extend(error.hints().into_iter().cloned());
            (
                observe::observe_leniently(&session, &session.state.desired.certificates).await?,
                vec![format!("{error:#}")],
            )
        }
    };
    let host_hints = observed.unreachable.values().flat_map(|error| error.hints()).cloned();
    for hint in host_hints.chain(observed.alarms.iter().map(|alarm| alarm.kind.to_hint())) {
        if !hints.contains(&hint) {
            hints.push(hint);
        }
    }
    let hosts: Vec<_> =
        session.config.hosts().iter().map(|host| build_host_status(&session, host, &observed)).collect();
    let (reports, last_snapshot) =
        futures::join!(fetch_member_reports(&session, &observed), find_last_snapshot(&session));
    let etcd_members = build_member_statuses(&session, &observed, &reports?);
    let members = observed.members.as_deref().unwrap_or_default();
    Ok(Status {
        kubernetes_version: session.history.completed.as_ref().map(|config| config.version().to_string()),
        healthy: hosts.iter().all(HostStatus::is_healthy)
            && observed.alarms.is_empty()
            && etcd_members.iter().all(|member| member.healthy)
            && etcd_members.len() == session.config.etcd_hosts().count(),
        last_snapshot,
        certificates_expire: session.state.desired.certificates.list_expiries().first().map(|first| first.not_after),
        etcd_alarms: observed.alarms.iter().map(|alarm| alarm.describe(members)).collect(),
        unknown_nodes: find_unknown_nodes(&session.config, &session.history, &observed),
        hosts,
        etcd_members,
        drift,
        hints,
    })
}

fn build_host_status(session: &Session, host: &config::Host, observed: &ObservedCluster) -> HostStatus {
    let (observed_host, node) = (observed.hosts.get(&host.address), observed.find_node(host));
    let roles = [(host.etcd, "etcd"), (host.control_plane, "controlplane"), (host.worker, "worker")];
    let components = observed_host.into_iter().flat_map(|observed_host| {
        let desired = render::render_host(&session.config, host, &observed_host.facts).containers.into_keys();
        desired
            .filter(|&component| component != Component::Sidekick)
            .map(|component| build_component_status(observed_host, component))
    });
    HostStatus {
        address: host.address.clone(),
        name: host.name.clone(),
        roles: roles.into_iter().filter_map(|(has_role, role)| has_role.then_some(role)).collect(),
        error: observed.unreachable.get(&host.address).map(|error| format!("{error:#}")),
        docker_version: observed_host.map(|observed_host| observed_host.docker_version.clone()),
        ready: node.map(|node| node.ready),
        cordoned: node.is_some_and(|node| node.unschedulable),
        components: components.collect(),
    }
}

fn build_member_statuses(
    session: &Session,
    observed: &ObservedCluster,
    reports: &BTreeMap<String, MemberReport>,
) -> Vec<MemberStatus> {
    let statuses = observed.members.iter().flatten().map(|member| {
        let host = session.config.etcd_hosts().find(|host| member.peer_urls.contains(&host.get_peer_url()));
        let observed_host = host.and_then(|host| observed.hosts.get(&host.address));
        MemberStatus {
            name: member.name.clone(),
            id: format!("{:x}", member.id),
            healthy: observed_host.is_some_and(|observed_host| observed_host.healthy.contains(&Component::Etcd)),
            leader: observed_host.is_some_and(|observed_host| observed_host.is_etcd_leader),
            database: host.and_then(|host| reports.get(&host.address)).map(|report| report.database),
        }
    });
    let mut statuses: Vec<_> = statuses.collect();
    statuses.sort_by(|a, b| a.name.cmp(&b.name));
    statuses
}

async fn find_last_snapshot(session: &Session) -> Option<StoredSnapshot> {
    let lookups = session.config.etcd_hosts().map(|host| async move {
        on_host::find_newest_snapshot(&session.hosts.connect(host).await.ok()?, session.config.tools_image())
            .await
            .ok()?
    });
    run_concurrently(session.context.concurrency, lookups)
        .await
        .into_iter()
        .flatten()
        .max_by_key(|snapshot| snapshot.time)
}

fn build_component_status(observed_host: &ObservedHost, component: Component) -> ComponentStatus {
    let live = observed_host.get_active_container(component);
    let health = match live {
        None => Health::Missing,
        Some(_) if observed_host.healthy.contains(&component) => Health::Healthy,
        Some(live) if live.status == observed::ContainerStatus::Stopped => Health::Stopped,
        Some(_) => Health::Unhealthy,
    };
    ComponentStatus { name: component.name(), image: live.map(|live| live.spec.image.clone()), health }
}

impl HostStatus {
    fn is_healthy(&self) -> bool {
        self.error.is_none()
            && self.ready == Some(true)
            && self.components.iter().all(|component| component.health == Health::Healthy)
    }

    fn to_row(&self) -> [String; 7] {
        let node = match self.ready {
            Some(true) => "Ready",
            Some(false) => "NotReady",
            None => "-",
        };
        let kubelet = self.components.iter().find(|component| component.name == Component::Kubelet.name());
        let version = kubelet.and_then(|kubelet| kubelet.image.as_deref()?.rsplit(':').next());
        let unhealthy = self.components.iter().filter(|component| component.health != Health::Healthy);
        let unhealthy: Vec<_> =
            unhealthy.map(|component| format!("{} {:?}", component.name, component.health).to_lowercase()).collect();
        [
            self.address.clone(),
            self.name.clone(),
            self.roles.join(","),
            format!("{node}{}", if self.cordoned { ",cordoned" } else { "" }),
            version.unwrap_or("-").to_owned(),
            self.docker_version.clone().unwrap_or("-".to_owned()),
            match &self.error {
                Some(error) => error.clone(),
                None if unhealthy.is_empty() => format!("{} healthy", self.components.len()),
                None => unhealthy.join(", "),
            },
        ]
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_table(
            formatter,
            ["HOST", "NAME", "ROLES", "NODE", "KUBELET", "DOCKER", "COMPONENTS"],
            self.hosts.iter().map(HostStatus::to_row),
        )?;
        writeln!(formatter)?;
        if !self.etcd_members.is_empty() {
            let yes_no = |value| if value { "yes" } else { "no" }.to_owned();
            let row = |member: &MemberStatus| {
                let sizes = member.database.map(|database| [database.size, database.size_in_use, database.quota]);
                let [size, size_in_use, quota] =
                    sizes.map_or_else(|| ["-"; 3].map(String::from), |sizes| sizes.map(format_mebibytes));
                let (name, id) = (member.name.clone(), member.id.clone());
                [name, id, yes_no(member.healthy), yes_no(member.leader), size, size_in_use, quota]
            };
            let header = ["ETCD MEMBER", "ID", "HEALTHY", "LEADER", "SIZE", "IN USE", "QUOTA"];
            write_table(formatter, header, self.etcd_members.iter().map(row))?;
            writeln!(formatter)?;
        }
        let or_none = |text: Option<String>| text.unwrap_or("none".to_owned());
        writeln!(formatter, "Healthy:             {}", if self.healthy { "yes" } else { "no" })?;
        self.etcd_alarms.iter().try_for_each(|alarm| writeln!(formatter, "Alarm:               {alarm}"))?;
        writeln!(formatter, "Kubernetes:          {}", or_none(self.kubernetes_version.clone()))?;
        writeln!(formatter, "Certificates expire: {}", or_none(self.certificates_expire.map(|time| time.to_string())))?;
        let snapshot =
            self.last_snapshot.as_ref().map(|last| format!("{} at {} on {}", last.name, last.time, last.host));
        writeln!(formatter, "Last snapshot:       {}", or_none(snapshot))?;
        if !self.unknown_nodes.is_empty() {
            writeln!(formatter, "Unknown nodes:       {}", self.unknown_nodes.join(", "))?;
        }
        write!(formatter, "Drift:{}", if self.drift.is_empty() { "               none" } else { "" })?;
        self.drift.iter().try_for_each(|line| write!(formatter, "\n  {line}"))
    }
}
