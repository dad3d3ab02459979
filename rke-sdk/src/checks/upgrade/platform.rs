//! Checks what an upgrade changes below Kubernetes: the container runtime and the cloud provider.

use std::collections::BTreeSet;

use serde_json::Value;

use super::MinorRange;
use super::settings::{create_key_error, list_extra_flags};
use crate::checks::finding::format_names;
use crate::checks::{Check, Finding};
use crate::config::CheckedConfig;
use crate::plan::observed::ObservedCluster;
use crate::render::Component;

pub(crate) const DOCKERSHIM_REMOVAL_MINOR: u64 = 24;
/// The gate `DisableCloudProviders` is on by default from this minor version.
const CLOUD_PROVIDERS_DISABLED_MINOR: u64 = 29;

struct InTreeProvider {
    name: &'static str,
    /// The minor version from which the provider's volumes need its CSI driver by default.
    csi_migration_minor: u64,
    removal_minor: u64,
}

const IN_TREE_PROVIDERS: [InTreeProvider; 5] = [
    InTreeProvider { name: "openstack", csi_migration_minor: 21, removal_minor: 26 },
    InTreeProvider { name: "aws", csi_migration_minor: 23, removal_minor: 27 },
    InTreeProvider { name: "azure", csi_migration_minor: 23, removal_minor: 30 },
    InTreeProvider { name: "vsphere", csi_migration_minor: 25, removal_minor: 30 },
    InTreeProvider { name: "gce", csi_migration_minor: 23, removal_minor: 31 },
];

/// Checks the in-tree provider that `cloud_provider` or a `cloud-provider` flag selects.
pub(crate) fn check_cloud_provider(config: &CheckedConfig, range: MinorRange) -> Vec<Finding> {
    let flags = list_extra_flags(config.config());
    let provider_flags = flags.iter().filter(|flag| flag.name == "cloud-provider");
    let mut selections = [("cloud_provider.name", config.cloud_provider_name())]
        .into_iter()
        .chain(provider_flags.map(|flag| (flag.key.as_str(), flag.value)));
    let selection = selections
        .find_map(|(key, name)| Some((key, IN_TREE_PROVIDERS.iter().find(|provider| provider.name == name)?)));
    let Some((key, InTreeProvider { name, csi_migration_minor, removal_minor })) = selection else { return vec![] };

    let mut findings = vec![];
    if range.crosses(*csi_migration_minor) {
        let message = format!("from Kubernetes 1.{csi_migration_minor}, in-tree {name} volumes need a CSI driver");
        findings.push(Finding::new_warning(Check::CloudProvider, message, "install the provider's CSI driver first"));
    }
    let is_kept_enabled =
        [Component::KubeApiserver, Component::KubeControllerManager, Component::Kubelet].map(|component| {
            let mut gates =
                flags.iter().filter(|flag| flag.component == component).flat_map(|flag| flag.iter_feature_gates());
            gates.any(|gate| gate == ("DisableCloudProviders", false))
        });
    let change = if range.crosses(*removal_minor) {
        format!("1.{removal_minor} removes")
    } else if range.crosses(CLOUD_PROVIDERS_DISABLED_MINOR) && is_kept_enabled.contains(&false) {
        format!("1.{CLOUD_PROVIDERS_DISABLED_MINOR} disables")
    } else {
        return findings;
    };
    // The config's validation has its own error for this key.
    if (key, *name) != ("cloud_provider.name", "aws") {
        let message = format!("Kubernetes {change} the in-tree provider {name}");
        let fix = "move to the provider `external`, with the cloud's own controller manager and CSI driver";
        findings.push(create_key_error(config, Check::CloudProvider, key, message, fix));
    }
    findings
}

/// Returns `NAMESPACE/NAME` of the owner of `pod`, or of `pod` itself, if it mounts dockershim's socket.
pub(crate) fn find_dockershim_client(pod: &Value) -> Option<String> {
    let paths = pod["spec"]["volumes"].as_array()?.iter().map(|volume| &volume["hostPath"]["path"]);
    paths.filter_map(Value::as_str).find(|path| path.ends_with("/dockershim.sock"))?;
    let metadata = &pod["metadata"];
    let name = metadata["ownerReferences"][0]["name"].as_str().or(metadata["name"].as_str())?;
    Some(format!("{}/{name}", metadata["namespace"].as_str()?))
}

/// Checks an upgrade that removes dockershim. `clients` are the workloads that mount its socket.
pub(crate) fn check_dockershim(
    running: &CheckedConfig,
    config: &CheckedConfig,
    clients: &BTreeSet<String>,
) -> Vec<Finding> {
    let removal = format!("Kubernetes 1.{DOCKERSHIM_REMOVAL_MINOR} removes dockershim");
    let flags = list_extra_flags(config.config());
    let runtime_flags = flags.iter().filter(|flag| flag.name == "container-runtime" && flag.value == "docker");
    let mut findings: Vec<_> = runtime_flags
        .map(|flag| create_key_error(config, Check::Dockershim, &flag.key, removal.clone(), "remove the flag"))
        .collect();
    if running.config().enable_cri_dockerd != Some(true) {
        let message = format!("{removal}, so each kubelet switches to cri-dockerd");
        let fix = "to try cri-dockerd first, set `enable_cri_dockerd: true` on Kubernetes 1.21 or later";
        findings.push(Finding::new_warning(Check::Dockershim, message, fix));
    }
    if !clients.is_empty() {
        let message = format!("{removal}, whose socket these workloads mount: {}", format_names(clients));
        findings.push(Finding::new_warning(Check::Dockershim, message, "change them to /var/run/cri-dockerd.sock"));
    }
    findings
}

/// Returns a warning for each host whose Docker is not known to work with one of `configs`.
pub(crate) fn check_docker_versions(configs: &[CheckedConfig], observed: &ObservedCluster) -> Vec<Finding> {
    let findings = observed.hosts.iter().filter_map(|(address, host)| {
        let config = configs.iter().find(|config| {
            config.config().ignore_docker_version != Some(true) && !config.supports_docker_version(&host.docker_version)
        })?;
        let message = format!("Docker {} is not known to work with {}", host.docker_version, config.version());
        let fix = format!("install one of Docker {}", config.get_docker_versions()?.join(", "));
        Some(Finding::new_warning(Check::Docker, message, fix).with_host(address))
    });
    findings.collect()
}
