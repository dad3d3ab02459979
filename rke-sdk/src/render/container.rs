//! The long-lived containers.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::redact_argument;
use crate::config::redact::redact_text;
use crate::config::{CheckedConfig, Host};

/// A long-lived container of a cluster. The variants are in start order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Component {
    /// Supplies `/opt/rke-tools` to the Kubernetes components. It is created and never started.
    Sidekick,
    /// A member of etcd.
    Etcd,
    /// Takes the recurring snapshots.
    EtcdSnapshots,
    /// Proxies to the API servers on a host that does not run one.
    NginxProxy,
    /// The API server.
    KubeApiserver,
    /// The controller manager.
    KubeControllerManager,
    /// The scheduler.
    KubeScheduler,
    /// The kubelet.
    Kubelet,
    /// The service proxy.
    KubeProxy,
}

impl Component {
    /// Every component, in order.
    pub const ALL: [Self; 9] = [
        Self::Sidekick,
        Self::Etcd,
        Self::EtcdSnapshots,
        Self::NginxProxy,
        Self::KubeApiserver,
        Self::KubeControllerManager,
        Self::KubeScheduler,
        Self::Kubelet,
        Self::KubeProxy,
    ];

    /// Returns the container's name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sidekick => "service-sidekick",
            Self::Etcd => "etcd",
            Self::EtcdSnapshots => "etcd-rolling-snapshots",
            Self::NginxProxy => "nginx-proxy",
            Self::KubeApiserver => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::KubeScheduler => "kube-scheduler",
            Self::Kubelet => "kubelet",
            Self::KubeProxy => "kube-proxy",
        }
    }

    /// Returns the component whose container is called `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|component| component.name() == name)
    }

    pub(crate) fn runs_on(self, config: &CheckedConfig, host: &Host) -> bool {
        match self {
            Self::Sidekick | Self::Kubelet | Self::KubeProxy => true,
            Self::Etcd => host.etcd,
            Self::EtcdSnapshots => host.etcd && config.config().etcd().snapshot != Some(false),
            Self::NginxProxy => !host.control_plane,
            Self::KubeApiserver | Self::KubeControllerManager | Self::KubeScheduler => host.control_plane,
        }
    }

    /// Returns the key of the component's default flags in the metadata.
    pub(super) fn get_service_key(self) -> Option<&'static str> {
        match self {
            Self::Etcd => Some("etcd"),
            Self::KubeApiserver => Some("kubeapi"),
            Self::KubeControllerManager => Some("kubeController"),
            Self::KubeScheduler => Some("scheduler"),
            Self::Kubelet => Some("kubelet"),
            Self::KubeProxy => Some("kubeproxy"),
            Self::Sidekick | Self::EtcdSnapshots | Self::NginxProxy => None,
        }
    }
}

impl fmt::Display for Component {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A container's settings, serialized with Docker's field names. `Debug` redacts secrets; `Serialize` does not.
#[derive(Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ContainerSpec {
    /// The container's name.
    #[serde(skip)]
    pub name: String,
    /// The image reference.
    pub image: String,
    /// Replaces the image's entry point, unless empty. The Kubernetes components have their flags here.
    pub entrypoint: Vec<String>,
    /// Replaces the image's command, unless empty. etcd has its flags here.
    pub cmd: Vec<String>,
    /// `NAME=value` entries, in addition to the image's environment.
    pub env: Vec<String>,
    /// Bind mounts, as `host path:container path[:options]`.
    pub binds: Vec<String>,
    /// The containers whose volumes this container mounts.
    pub volumes_from: Vec<String>,
    /// SELinux labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub security_opt: Vec<String>,
    /// Docker labels.
    pub labels: BTreeMap<String, String>,
    /// `host` or `none`.
    pub network_mode: String,
    /// `host`, or empty.
    pub pid_mode: String,
    /// `always`, or empty.
    pub restart_policy: String,
    /// `uid:gid`, or empty for the image's user.
    pub user: String,
    /// Whether the container runs in privileged mode.
    pub privileged: bool,
    /// The container's health endpoint, if it has one.
    #[serde(skip)]
    pub health: Option<HealthProbe>,
}

/// A health endpoint, as seen from the container's host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HealthProbe {
    /// Whether the endpoint uses HTTPS.
    pub tls: bool,
    /// The listen address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// The URL path.
    pub path: &'static str,
}

impl HealthProbe {
    pub(super) fn on_loopback(tls: bool, port: u16) -> Option<Self> {
        Some(Self { tls, host: "127.0.0.1".to_owned(), port, path: "/healthz" })
    }
}

/// Splits `--name=value`.
pub(super) fn split_flag(argument: &str) -> Option<(&str, &str)> {
    argument.strip_prefix("--")?.split_once('=')
}

impl ContainerSpec {
    /// Returns the value of `--name=value`. If the flag is repeated, the last value applies.
    pub fn get_flag(&self, name: &str) -> Option<&str> {
        let mut flags = self.entrypoint.iter().chain(&self.cmd).filter_map(|argument| split_flag(argument));
        flags.rfind(|(other, _)| *other == name).map(|(_, value)| value)
    }

    /// Sets `--name=value`. An existing flag is replaced at its position.
    pub fn set_flag(&mut self, name: &str, value: impl fmt::Display) {
        let arguments = if self.entrypoint.is_empty() { &mut self.cmd } else { &mut self.entrypoint };
        let flag = format!("--{name}={value}");
        match arguments.iter_mut().rfind(|argument| split_flag(argument).is_some_and(|(other, _)| other == name)) {
            Some(argument) => *argument = flag,
            None => arguments.push(flag),
        }
    }

    /// Returns `user`, or `None` for root in any notation.
    pub(crate) fn get_user(&self) -> Option<&str> {
        Some(self.user.as_str()).filter(|user| !user.split(':').all(|id| ["", "0", "root"].contains(&id)))
    }

    pub(super) fn to_redacted(&self) -> Self {
        let redact = |arguments: &[String]| arguments.iter().map(|text| redact_argument(text).into_owned()).collect();
        Self {
            entrypoint: redact(&self.entrypoint),
            cmd: redact(&self.cmd),
            env: redact(&self.env),
            image: redact_text(&self.image).into(),
            binds: self.binds.iter().map(|bind| redact_text(bind).into()).collect(),
            ..self.clone()
        }
    }
}

impl fmt::Debug for ContainerSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.name, crate::config::state_json::to_json(&self.to_redacted()))
    }
}
