//! Renders a config into the desired containers, files and manifests, without connecting to any host.
//!
//! The output equals rke's for the same config, including the bytes of each manifest, so either tool can take over a
//! cluster from the other.

mod aci;
mod addon_values;
mod addons;
pub(crate) mod cloud_config;
mod container;
mod control_plane;
mod etcd;
pub(crate) mod files;
mod hazards;
mod live_flags;
mod objects;
mod pod_security_policy;
pub(crate) mod process;
mod report;
mod worker;

use std::collections::BTreeMap;

pub use addons::{Addon, AddonKind, Manifest, has_equal_addon_inputs, render_addons};
pub use container::{Component, ContainerSpec, HealthProbe};
pub(crate) use etcd::{format_initial_cluster, get_etcd_quota, is_snapshot_image_outdated};
pub use files::RenderedFile;
pub(crate) use files::{SETTINGS_FILES, render_custom_encryption_file};
pub(crate) use hazards::SERVICES;
pub(crate) use objects::render_addon_job;
pub use objects::render_rbac_objects;
pub use report::{Secrets, build_report};

use self::process::HostRenderer;
use crate::config::accessors::get_non_empty;
pub(crate) use crate::config::is_role_taint;
pub(crate) use crate::config::redact::redact_argument;
use crate::config::{CONTROL_PLANE_ROLE, CheckedConfig, ETCD_ROLE, Host, ROLE_TAINTS, WORKER_ROLE};
use crate::models::Taint;
pub use crate::remote::includes::load_included_addons;

/// A host's properties from `docker info`. The default is x86-64 Linux with `/var/lib/docker` and no SELinux.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostFacts {
    /// `DockerRootDir`.
    pub docker_root: String,
    /// `Architecture`, such as `x86_64` or `aarch64`.
    pub architecture: String,
    /// `OperatingSystem`, such as `Ubuntu 24.04 LTS`.
    pub operating_system: String,
    /// Whether `SecurityOptions` has SELinux.
    pub selinux: bool,
}

impl Default for HostFacts {
    fn default() -> Self {
        Self {
            docker_root: "/var/lib/docker".to_owned(),
            architecture: "x86_64".to_owned(),
            operating_system: String::new(),
            selinux: false,
        }
    }
}

/// The desired state of one host, except for its certificates and the encryption keys.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HostState {
    /// The directory under which the host keeps `/etc/kubernetes` and the components' data.
    pub prefix_path: String,
    /// The long-lived containers, in start order.
    pub containers: BTreeMap<Component, ContainerSpec>,
    /// The files in `/etc/kubernetes`.
    pub files: Vec<RenderedFile>,
    /// The Node's labels: those of the config, and one for each role.
    pub labels: BTreeMap<String, String>,
    /// The Node's annotations.
    pub annotations: BTreeMap<String, String>,
    /// The Node's taints from the config.
    pub taints: Vec<Taint>,
    /// The taints that keep pods off a host without the worker role.
    pub role_taints: Vec<Taint>,
}

impl HostState {
    /// Returns the host path of a container `path`, such as `/etc/kubernetes`.
    pub fn resolve_host_path(&self, path: &str) -> String {
        join_paths(&self.prefix_path, path)
    }
}

/// Renders the desired state of `host`.
pub fn render_host(config: &CheckedConfig, host: &Host, facts: &HostFacts) -> HostState {
    let target = HostRenderer::new(config, host, facts);
    let components = Component::ALL.into_iter().filter(|component| component.runs_on(config, host));
    let roles = [(ETCD_ROLE, host.etcd), (CONTROL_PLANE_ROLE, host.control_plane), (WORKER_ROLE, host.worker)];
    let mut labels = host.labels.clone();
    labels.extend(
        roles.iter().filter(|(_, has_role)| *has_role).map(|(label, _)| ((*label).to_owned(), "true".to_owned())),
    );
    let role_taints = ROLE_TAINTS.into_iter().filter(|(key, _)| !host.worker && roles.contains(&(key, true)));
    HostState {
        containers: components.map(|component| (component, target.render_container(component))).collect(),
        files: files::render_host_files(config, host),
        labels,
        annotations: BTreeMap::from([
            ("rke.cattle.io/external-ip".to_owned(), host.address.clone()),
            ("rke.cattle.io/internal-ip".to_owned(), host.internal_address.clone()),
        ]),
        taints: host.taints.iter().filter(|taint| !is_role_taint(taint)).cloned().collect(),
        role_taints: role_taints
            .map(|(key, effect)| Taint::default().with_key(key).with_value("true").with_effect(effect))
            .collect(),
        prefix_path: target.prefix.to_owned(),
    }
}

/// An operating system with a read-only root filesystem has a default prefix, which `prefix_path` overrides.
pub(crate) fn get_prefix_path<'a>(config: &'a CheckedConfig, facts: &HostFacts) -> &'a str {
    let is_os = |system| facts.operating_system.contains(system);
    match get_non_empty(&config.config().prefix_path) {
        Some(prefix) if prefix != "/" => prefix,
        _ if is_os("Boot2Docker") => "/mnt/sda1/rke",
        _ if ["RancherOS", "CoreOS", "Flatcar"].into_iter().any(is_os) => "/opt/rke",
        _ => "/",
    }
}

/// Joins and normalizes two host paths like Go's `path.Join`, independently of the local platform.
pub(crate) fn join_paths(prefix: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in prefix.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    format!("{}{}", if prefix.starts_with('/') { "/" } else { "" }, parts.join("/"))
}
