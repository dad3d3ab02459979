//! Resolution of a cluster's system images.

use std::collections::{BTreeMap, BTreeSet};

use rancher_sdk_core::model::Model as _;

use super::CheckedConfig;
use super::accessors::{AsStr, as_slice_or_empty, get_non_empty};
use crate::config::state_json::to_json;
use crate::metadata::Metadata;
use crate::models::{ClusterConfig, SystemImages};
use crate::version::KubernetesVersion;
use crate::version::get_image_tag;

/// Images by their JSON key in `system_images`.
pub(crate) type Images = BTreeMap<String, String>;

pub(crate) fn get_configured_images(config: &ClusterConfig) -> Images {
    serde_json::from_value(to_json(&config.system_images)).unwrap_or_default()
}

pub(super) fn get_registry_prefix(config: &ClusterConfig) -> String {
    let default =
        as_slice_or_empty(&config.private_registries).iter().find(|registry| registry.is_default == Some(true));
    default.and_then(|registry| get_non_empty(&registry.url)).map(|url| format!("{url}/")).unwrap_or_default()
}

/// Merges images in order of precedence: those of `config`, then of `running`, then `version_images`.
pub(super) fn resolve_images(
    config: &ClusterConfig,
    running: Option<&ClusterConfig>,
    version_images: Option<Images>,
) -> Images {
    let prefix = get_registry_prefix(config);
    let mut images = Images::new();
    if let Some(version_images) = version_images {
        // rke adds the prefix even where the version has no such image.
        let add_prefix = |key: &str| (key.to_owned(), format!("{prefix}{}", version_images.get(key).as_str_or_empty()));
        images.extend(SystemImages::shape().fields.iter().map(|field| add_prefix(field.key)));
    }
    if let Some(running) = running {
        let old_prefix = get_registry_prefix(running);
        let replace_prefix =
            |image: String| image.strip_prefix(&old_prefix).map(|name| format!("{prefix}{name}")).unwrap_or(image);
        images.extend(get_configured_images(running).into_iter().map(|(key, image)| (key, replace_prefix(image))));
    }
    images.extend(get_configured_images(config));
    images
}

/// Returns the `system_images` keys that rke requires for a version that is not in its metadata.
pub(super) fn list_required_keys(config: &ClusterConfig, version: &KubernetesVersion) -> Vec<&'static str> {
    let network = match config.network().plugin.as_str_or_empty() {
        "flannel" => "flannel flannelCni",
        "canal" => "canalNode canalCni canalFlannel",
        "calico" => "calicoCni calicoCtl calicoNode calicoControllers",
        "weave" => "weaveCni weaveNode",
        "aci" => {
            "aciCniDeployContainer aciHostContainer aciOpflexContainer aciMcastContainer aciOvsContainer \
             aciControllerContainer"
        }
        _ => "",
    };
    let dns = match config.dns().provider.as_str_or_empty() {
        "kube-dns" => "kubedns dnsmasq kubednsSidecar kubednsAutoscaler",
        "coredns" => "coredns corednsAutoscaler",
        _ => "",
    };
    let has_ingress = config.ingress().provider.as_str_or_empty() != "none";
    let groups = [
        ("etcd kubernetes podInfraContainer alpine nginxProxy certDownloader kubernetesServicesSidecar", true),
        (network, true),
        (dns, true),
        ("nodelocal", config.dns().nodelocal.is_some()),
        ("metricsServer", config.monitoring().provider.as_str_or_empty() != "none"),
        ("ingress ingressBackend", has_ingress),
        ("ingressWebhook", has_ingress && version.is_at_least(21)),
    ];
    groups.into_iter().filter(|(_, is_required)| *is_required).flat_map(|(keys, _)| keys.split_whitespace()).collect()
}

/// Returns the snapshot image. rke uses the rke-tools tag of its default version, regardless of the cluster's version.
pub(super) fn resolve_snapshot_image(images: &Images, metadata: &Metadata) -> String {
    let tools = images.get("alpine");
    let newest = metadata.images(metadata.default_version()).unwrap_or_default();
    match (get_image_tag(tools.as_str_or_empty()), get_image_tag(newest.get("alpine").as_str_or_empty())) {
        (Some(tag), Some(newest)) if tools.as_str_or_empty().contains("rancher/rke-tools") => {
            tools.as_str_or_empty().replacen(&format!(":{tag}"), &format!(":{newest}"), 1)
        }
        _ => tools.as_str_or_empty().to_owned(),
    }
}

impl CheckedConfig {
    pub(crate) fn get_image(&self, key: &str) -> &str {
        self.0.images.get(key).map_or("", String::as_str)
    }

    /// The image of every Kubernetes component.
    pub fn kubernetes_image(&self) -> &str {
        self.get_image("kubernetes")
    }

    /// The image of etcd.
    pub(crate) fn etcd_image(&self) -> &str {
        self.get_image("etcd")
    }

    /// The image of the pod sandbox (pause) container.
    pub(crate) fn pause_image(&self) -> &str {
        self.config().kubelet().infra_container_image.as_str_or_empty()
    }

    /// The image of short-lived helper containers: `system_images.alpine`.
    pub(crate) fn tools_image(&self) -> &str {
        self.get_image("alpine")
    }

    /// The image that takes recurring etcd snapshots.
    pub(crate) fn snapshot_image(&self) -> &str {
        &self.0.snapshot_image
    }

    /// Returns every image of the cluster's components and built-in add-ons. Images in `addons` are not included.
    ///
    /// # Errors
    /// If the metadata does not have the version, so that the list would be incomplete.
    pub fn images(&self) -> crate::Result<BTreeSet<String>> {
        if self.0.is_missing_images() {
            return Err(crate::metadata::create_missing_metadata_error(format_args!(
                "list the images of {}",
                self.version()
            )));
        }
        let optional: &[_] = match self.config().network().plugin.as_str_or_empty() {
            "canal" => &["canalControllers", "canalFlexVol"],
            "calico" => &["calicoFlexVol"],
            _ => &[],
        };
        let keys = list_required_keys(self.config(), self.version()).into_iter().chain(optional.iter().copied());
        let system = keys.filter(|key| *key != "podInfraContainer").map(|key| self.get_image(key));
        Ok(system
            .chain([self.pause_image(), self.snapshot_image()])
            .filter(|image| !image.is_empty() && !image.ends_with('/'))
            .map(str::to_owned)
            .collect())
    }
}
