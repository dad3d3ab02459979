//! Finds the key of `cluster.yml` that causes a difference in a container or a file.

use super::compare::{Difference, SettingKind};
use crate::config::CheckedConfig;
use crate::config::accessors::get_map_value;
use crate::models::ClusterConfig;
use crate::pki::SIGNER_SUFFIX;
use crate::render::process::Extras;
use crate::render::{Component, is_snapshot_image_outdated, redact_argument};

/// Maps a prefix of a flag, variable or file name to a config key. The first match applies.
const CONFIG_KEYS: &[(&str, &str)] = &[
    ("initial-cluster", "nodes"),
    ("CP_HOSTS", "nodes"),
    ("etcd-servers", "nodes"),
    ("register-with-taints", "nodes.role"),
    ("hostname-override", "nodes.hostname_override"),
    ("name", "nodes.hostname_override"),
    ("node-ip", "nodes.internal_address"),
    ("advertise-", "nodes.internal_address"),
    ("etcd-", "services.etcd.external_urls"),
    ("cluster-cidr", "services.kube-controller.cluster_cidr"),
    ("service-cluster-ip-range", "services.kube-api.service_cluster_ip_range"),
    ("service-node-port-range", "services.kube-api.service_node_port_range"),
    ("cluster-dns", "services.kubelet.cluster_dns_server"),
    ("cluster-domain", "services.kubelet.cluster_domain"),
    ("fail-swap-on", "services.kubelet.fail_swap_on"),
    ("pod-infra-container-image", "services.kubelet.infra_container_image"),
    ("kubelet-certificate-authority", "services.kubelet.generate_serving_certificate"),
    ("tls-cert-file", "services.kubelet.generate_serving_certificate"),
    ("tls-private-key-file", "services.kubelet.generate_serving_certificate"),
    ("audit-", "services.kube-api.audit_log"),
    ("RKE_AUDITLOG", "services.kube-api.audit_log"),
    ("admission", "services.kube-api.admission_configuration"),
    ("RKE_ADMISSION", "services.kube-api.admission_configuration"),
    ("encryption", "services.kube-api.secrets_encryption_config"),
    ("authentication-token-webhook-", "authentication.webhook"),
    ("kube-api-authn-webhook", "authentication.webhook"),
    ("authorization-mode", "authorization.mode"),
    ("cloud-", "cloud_provider"),
    ("RKE_CLOUD", "cloud_provider"),
    ("RKE_KUBELET_DOCKER", "private_registries"),
    ("RKE_KUBELET_CRIDOCKERD", "enable_cri_dockerd"),
    ("container-runtime", "enable_cri_dockerd"),
    ("CRIDOCKERD_STREAM_SERVER_ADDRESS", "cri_dockerd_stream_server_address"),
    ("CRIDOCKERD_STREAM_SERVER_PORT", "cri_dockerd_stream_server_port"),
    ("RKE_KUBE_PROXY_BR_NETFILTER", "network.enable_br_netfilter"),
    ("s3-", "services.etcd.backup_config"),
    ("S3_", "services.etcd.backup_config"),
    ("creation", "services.etcd.backup_config"),
    ("retention", "services.etcd.backup_config"),
];

/// Returns the config key that sets the flag, variable or file `name`.
pub(super) fn find_config_key(name: &str) -> Option<&'static str> {
    CONFIG_KEYS.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|(_, key)| *key)
}

/// The desired config, and the previous one if the cluster exists.
pub(super) struct ConfigComparison<'a> {
    desired: &'a ClusterConfig,
    previous: Option<&'a ClusterConfig>,
}

impl<'a> ConfigComparison<'a> {
    pub(super) fn new(desired: &'a CheckedConfig, previous: Option<&'a CheckedConfig>) -> Self {
        Self { desired: desired.config(), previous: previous.map(CheckedConfig::config) }
    }

    /// Returns the config key that causes `difference` in the container of `component`.
    pub(super) fn find_cause(&self, component: Component, difference: &Difference) -> Option<String> {
        let version_key = self.has_changed(|config| config.kubernetes_version.as_ref()).then_some("kubernetes_version");
        if difference.part == SettingKind::Image {
            let is_configured = component != Component::EtcdSnapshots || self.has_tools_image_changed();
            return is_configured.then(|| version_key.unwrap_or("system_images").into());
        }
        if difference.part == SettingKind::RunOption {
            return (component == Component::Etcd && difference.name == "user").then(|| "services.etcd.uid".into());
        }
        // A CA rotation changes the signer flags, even if `extra_args` sets them.
        if difference.list_values().any(|flag| flag.ends_with(SIGNER_SUFFIX)) {
            return None;
        }
        self.find_extra_key(component, difference)
            .or_else(|| find_config_key(&difference.name).or(version_key).map(Into::into))
    }

    /// Whether `difference` exists only because another release of rke created the container.
    pub(super) fn is_due_to_release(&self, component: Component, difference: &Difference) -> bool {
        match (difference.part, difference.name.as_str()) {
            (SettingKind::Image, _) => {
                let is_outdated = |images: &[String]| images.iter().any(|image| is_snapshot_image_outdated(image));
                component == Component::EtcdSnapshots
                    && !self.has_tools_image_changed()
                    && (!is_outdated(&difference.live) || is_outdated(&difference.desired))
            }
            // etcd reads this flag only at a member's first start.
            (SettingKind::Flag, "initial-cluster-state") => true,
            // One checksum is MD5 and the other SHA-256. The files are compared separately.
            (SettingKind::Variable, "RKE_ADMISSION_CONFIG_CHECKSUM" | "RKE_AUDITLOG_CONFIG_CHECKSUM")
                if difference
                    .live
                    .iter()
                    .zip(&difference.desired)
                    .any(|(live, desired)| live.len() != desired.len()) =>
            {
                true
            }
            (SettingKind::Variable, name) if difference.live.is_empty() => match name {
                // The file is compared separately.
                "RKE_ADMISSION_CONFIG_CHECKSUM" => true,
                "RKE_KUBE_PROXY_BR_NETFILTER" => {
                    self.previous.is_none_or(|previous| previous.network().enable_br_netfilter != Some(false))
                }
                "CRIDOCKERD_STREAM_SERVER_ADDRESS" => {
                    !self.has_changed(|config| config.cri_dockerd_stream_server_address.as_ref())
                }
                "CRIDOCKERD_STREAM_SERVER_PORT" => {
                    !self.has_changed(|config| config.cri_dockerd_stream_server_port.as_ref())
                }
                _ => false,
            },
            _ => false,
        }
    }

    fn has_changed<T: PartialEq>(&self, get_value: impl Fn(&'a ClusterConfig) -> Option<T>) -> bool {
        get_value(self.desired) != self.previous.and_then(&get_value)
    }

    fn has_tools_image_changed(&self) -> bool {
        self.has_changed(|config| config.system_images.as_ref()?.alpine.as_ref())
    }

    /// Returns the `extra_*` key that sets the differing value in either config.
    fn find_extra_key(&self, component: Component, difference: &Difference) -> Option<String> {
        let (component, service_key) = match component {
            Component::Etcd | Component::EtcdSnapshots => (Component::Etcd, "etcd"),
            Component::KubeApiserver => (component, "kube-api"),
            Component::KubeControllerManager => (component, "kube-controller"),
            Component::KubeScheduler => (component, "scheduler"),
            Component::Kubelet => (component, "kubelet"),
            Component::KubeProxy => (component, "kubeproxy"),
            Component::Sidekick | Component::NginxProxy => return None,
        };
        let name = &difference.name;
        // The name of a mistyped entry can contain a secret.
        let is_name_safe = difference.list_values().all(|value| redact_argument(value).contains(name));
        let suffix = if is_name_safe { format!(".{name}") } else { String::new() };
        let contains_value = |entries: &[String]| {
            entries.iter().any(|entry| difference.list_values().any(|value| value == entry.trim()))
        };
        let key = [self.desired].into_iter().chain(self.previous).find_map(|config| {
            let extras = Extras::from_config(config, component);
            match difference.part {
                SettingKind::Flag if get_map_value(extras.args, name).is_some() => Some(format!("extra_args{suffix}")),
                SettingKind::Flag if get_map_value(extras.repeated_args, name).is_some() => {
                    Some(format!("extra_args_array{suffix}"))
                }
                SettingKind::Variable if contains_value(extras.env) => Some("extra_env".into()),
                SettingKind::Bind if contains_value(extras.binds) => Some("extra_binds".into()),
                _ => None,
            }
        });
        key.map(|key| format!("services.{service_key}.{key}"))
    }
}
