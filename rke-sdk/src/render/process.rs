//! The settings that the containers of all components share.

use std::collections::{BTreeMap, HashSet};

use super::{Component, ContainerSpec, HostFacts};
use crate::config::accessors::{as_slice_or_empty, iter_entries};
use crate::config::{CheckedConfig, Host};
use crate::models::ClusterConfig;
use crate::version::KubernetesVersion;

/// Renders the containers of one host.
pub(super) struct HostRenderer<'a> {
    pub checked: &'a CheckedConfig,
    pub config: &'a ClusterConfig,
    pub version: &'a KubernetesVersion,
    pub host: &'a Host,
    pub facts: &'a HostFacts,
    pub prefix: &'a str,
}

/// A component's flags. A later value replaces an earlier one.
#[derive(Default)]
pub(super) struct Flags(pub BTreeMap<String, String>);

/// The `extra_args`, `extra_args_array`, `extra_binds` and `extra_env` of a service.
pub(crate) struct Extras<'a> {
    pub args: &'a Option<BTreeMap<String, String>>,
    pub repeated_args: &'a Option<BTreeMap<String, Vec<String>>>,
    pub binds: &'a [String],
    pub env: &'a [String],
}

impl<'a> Extras<'a> {
    pub(crate) fn from_config(config: &'a ClusterConfig, component: Component) -> Self {
        macro_rules! extras {
            ($service:expr) => {
                Self {
                    args: &$service.extra_args,
                    repeated_args: &$service.extra_args_array,
                    binds: as_slice_or_empty(&$service.extra_binds),
                    env: as_slice_or_empty(&$service.extra_env),
                }
            };
        }
        match component {
            Component::Etcd => extras!(config.etcd()),
            Component::KubeApiserver => extras!(config.kube_api()),
            Component::KubeControllerManager => extras!(config.controller()),
            Component::KubeScheduler => extras!(config.scheduler()),
            Component::Kubelet => extras!(config.kubelet()),
            Component::KubeProxy => extras!(config.kubeproxy()),
            _ => Self { args: &None, repeated_args: &None, binds: &[], env: &[] },
        }
    }

    /// Returns `flags` overridden by `extra_args`, followed by `extra_args_array`, which overrides nothing.
    pub(super) fn build_arguments(&self, mut flags: Flags) -> Vec<String> {
        iter_entries(self.args).for_each(|(name, value)| flags.set(name, value));
        let repeated =
            iter_entries(self.repeated_args).flat_map(|(name, values)| values.iter().map(move |value| (name, value)));
        flags.0.iter().chain(repeated).map(|(name, value)| format!("--{name}={value}")).collect()
    }
}

impl Flags {
    pub(super) fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    pub(super) fn set_key_pair(&mut self, [certificate_flag, key_flag]: [&str; 2], name: &str) {
        self.set(certificate_flag, format_certificate_path(name));
        self.set(key_flag, format_key_path(name));
    }
}

pub(super) fn format_certificate_path(name: &str) -> String {
    format!("/etc/kubernetes/ssl/{name}.pem")
}

pub(super) fn format_key_path(name: &str) -> String {
    format!("/etc/kubernetes/ssl/{name}-key.pem")
}

pub(super) fn format_kubeconfig_path(name: &str) -> String {
    format!("/etc/kubernetes/ssl/kubecfg-{name}.yaml")
}

/// Trims each item, and removes empty items and duplicates.
pub(super) fn trim_and_deduplicate<'a>(items: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    items
        .into_iter()
        .map(|item| item.trim())
        .filter(|item| !item.is_empty() && seen.insert(*item))
        .map(str::to_owned)
        .collect()
}

impl<'a> HostRenderer<'a> {
    pub(super) fn new(checked: &'a CheckedConfig, host: &'a Host, facts: &'a HostFacts) -> Self {
        let prefix = super::get_prefix_path(checked, facts);
        Self { checked, config: checked.config(), version: checked.version(), host, facts, prefix }
    }

    pub(super) fn render_container(&self, component: Component) -> ContainerSpec {
        let mut spec = match component {
            Component::Sidekick => self.render_sidekick(),
            Component::Etcd => self.render_etcd(),
            Component::EtcdSnapshots => self.render_etcd_snapshots(),
            Component::NginxProxy => self.render_nginx_proxy(),
            Component::KubeApiserver => self.render_kube_apiserver(),
            Component::KubeControllerManager => self.render_kube_controller_manager(),
            Component::KubeScheduler => self.render_kube_scheduler(),
            Component::Kubelet => self.render_kubelet(),
            Component::KubeProxy => self.render_kube_proxy(),
        };
        spec.name = component.name().to_owned();
        if component != Component::EtcdSnapshots {
            spec.labels.insert("io.rancher.rke.container.name".to_owned(), spec.name.clone());
        }
        if self.facts.selinux && !spec.privileged {
            // Containers can share the sidekick's volume only if they have the same SELinux level.
            if component == Component::Sidekick || !spec.volumes_from.is_empty() {
                spec.security_opt.push("label=level:s0:c1000,c1001".to_owned());
            }
            if self.version.is_at_least(22) {
                spec.security_opt.push("label=type:rke_container_t".to_owned());
            }
        }
        spec
    }

    pub(super) fn build_daemon_container(image: &str) -> ContainerSpec {
        ContainerSpec {
            image: image.to_owned(),
            network_mode: "host".to_owned(),
            restart_policy: "always".to_owned(),
            ..ContainerSpec::default()
        }
    }

    /// Builds a container of the Kubernetes image, with the config's extras added to `flags`, `binds` and `env`.
    pub(super) fn build_kubernetes_container(
        &self,
        component: Component,
        flags: Flags,
        binds: &[String],
        env: &[String],
    ) -> ContainerSpec {
        let tools = KubernetesVersion::from_image(self.checked.get_image("kubernetesServicesSidecar"));
        let tools_directory = if tools.is_some_and(|tools| tools.is_in_range("<0.1.13")) { "rke" } else { "rke-tools" };
        let extras = Extras::from_config(self.config, component);
        let mut entrypoint = vec![format!("/opt/{tools_directory}/entrypoint.sh"), component.name().to_owned()];
        entrypoint.extend(extras.build_arguments(flags));
        ContainerSpec {
            entrypoint,
            binds: trim_and_deduplicate([&self.format_kubernetes_bind()].into_iter().chain(binds).chain(extras.binds)),
            env: trim_and_deduplicate(env.iter().chain(extras.env)),
            volumes_from: vec![Component::Sidekick.name().to_owned()],
            ..Self::build_daemon_container(self.checked.kubernetes_image())
        }
    }

    /// Overrides `flags` with the version's default flags. An empty default removes the flag.
    pub(super) fn add_default_flags(&self, component: Component, flags: &mut Flags) {
        let defaults = component.get_service_key().and_then(|service| self.checked.0.flags.by_service.get(service));
        for (name, value) in defaults.into_iter().flatten() {
            match value.strip_prefix("[PREFIX_PATH]") {
                Some(path) => flags.set(name, self.resolve_host_path(path)),
                None if value.is_empty() => drop(flags.0.remove(name)),
                None if value == "''" => flags.set(name, ""),
                None => flags.set(name, value),
            }
        }
    }

    pub(super) fn resolve_host_path(&self, path: &str) -> String {
        super::join_paths(self.prefix, path)
    }

    /// Formats a bind mount, with SELinux relabelling before Kubernetes 1.22. Later versions use a policy instead.
    pub(super) fn format_bind(&self, source: &str, destination: &str, options: &str) -> String {
        let options = match (options, self.version.is_at_least(22)) {
            ("", true) => String::new(),
            ("", false) => ":z".to_owned(),
            (_, true) => format!(":{options}"),
            (_, false) => format!(":{options},z"),
        };
        format!("{source}:{destination}{options}")
    }

    pub(super) fn format_kubernetes_bind(&self) -> String {
        self.format_bind(&self.resolve_host_path("/etc/kubernetes"), "/etc/kubernetes", "")
    }

    /// Sets the cloud provider's flags. Returns the checksum variable, which causes a restart when its config changes.
    pub(super) fn add_cloud_provider(&self, flags: &mut Flags) -> Vec<String> {
        let name = self.checked.cloud_provider_name();
        flags.set("cloud-provider", if name == "external-aws" { "external" } else { name });
        let Some(text) = super::cloud_config::render_cloud_config(self.config.cloud()) else { return Vec::new() };
        flags.set("cloud-config", super::files::CLOUD_CONFIG);
        vec![self.format_checksum_variable("RKE_CLOUD_CONFIG_CHECKSUM", &text)]
    }

    pub(super) fn format_checksum_variable(&self, variable: &str, text: &str) -> String {
        if self.version.is_in_range(">=1.31.6-rancher0") {
            format!(
                "{variable}={}",
                hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes()))
            )
        } else {
            format!("{variable}={:x}", md5::compute(text))
        }
    }
}
