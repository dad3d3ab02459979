//! Exports a cluster's settings for RKE2, the successor of RKE.
//!
//! The files configure a new cluster. RKE2 cannot take an RKE cluster over in place.

mod node;
mod server;

use std::collections::BTreeMap;

use rancher_sdk_core::model::Secret;
use serde_json::{Map, Value, json};

use crate::config::accessors::{AsStr, as_slice_or_empty, get_non_empty};
use crate::config::state_json::is_empty;
use crate::config::{CheckedConfig, Diagnostic, Host, minimize};
use crate::error::OrError;
use crate::go_compat::yaml::to_yaml;
use crate::{Error, ErrorKind, Result};

const DIRECTORY: &str = "/etc/rancher/rke2";

/// Key prefixes of the settings for SSH, host restarts and Docker, which do not apply to RKE2.
const NOT_APPLICABLE: [&str; 9] = [
    "ssh_",
    "bastion_host",
    "cluster_name",
    "addon_job_timeout",
    "ignore_docker_version",
    "enable_cri_dockerd",
    "cri_dockerd_",
    "network.enable_br_netfilter",
    "services.kube-controller.service_cluster_ip_range",
];

/// The result of [`rke2`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rke2Export {
    /// The hosts, in start order.
    pub hosts: Vec<Rke2Host>,
    /// Each setting that was not exported, with the reason.
    pub omitted_settings: Vec<Diagnostic>,
}

/// The files of one RKE2 host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rke2Host {
    /// The node's name.
    pub name: String,
    /// Whether the host runs `rke2-server`. Otherwise it runs `rke2-agent`.
    pub is_server: bool,
    /// `/etc/rancher/rke2/config.yaml` and its related files, by their path on the host.
    pub files: BTreeMap<String, Secret>,
}

/// Renders each host's RKE2 configuration, with a new random token that all hosts share.
///
/// # Errors
/// If no host can be the first server.
pub fn rke2(config: &CheckedConfig) -> Result<Rke2Export> {
    let mut hosts: Vec<_> = config.hosts().iter().collect();
    hosts.sort_by_key(|host| (!host.etcd, !host.control_plane));
    let first_server =
        hosts.first().copied().filter(|host| host.etcd || host.control_plane && config.get_external_etcd().is_some());
    let first_server = first_server.ok_or_else(|| Error::new(ErrorKind::Config, "no node has the role etcd"))?;
    let mut token = [0; 32];
    aws_lc_rs::rand::fill(&mut token).or_error(ErrorKind::Certificate, "the system random number generator failed")?;

    let mut ledger = SettingTracker::default();
    let export = |host: &Host| {
        let mut writer =
            HostExporter { checked: config, host, keys: Map::new(), files: BTreeMap::new(), tracker: &mut ledger };
        writer.set_key("token", hex::encode(token));
        if host.address != first_server.address {
            writer.set_key("server", format!("https://{}:9345", first_server.get_url_host()));
        }
        writer.export_host()
    };
    let hosts = hosts.into_iter().map(export).collect();
    Ok(Rke2Export { hosts, omitted_settings: ledger.into_diagnostics(config)? })
}

/// Tracks the settings that were exported or reported. Any other that differs from its default is reported at the end.
#[derive(Default)]
struct SettingTracker {
    handled: std::collections::BTreeSet<String>,
    omitted_settings: Vec<Diagnostic>,
    /// Deduplicates `omitted_settings`, because every host visits the same settings.
    reported: std::collections::HashSet<String>,
}

impl SettingTracker {
    fn mark_handled(&mut self, keys: &str) {
        self.handled.extend(keys.split_whitespace().map(str::to_owned));
    }

    fn report_omitted(&mut self, key: &str, reason: impl Into<String>) {
        self.mark_handled(key);
        let diagnostic = Diagnostic::new(key, reason);
        if self.reported.insert(diagnostic.to_string()) {
            self.omitted_settings.push(diagnostic);
        }
    }

    fn into_diagnostics(mut self, config: &CheckedConfig) -> Result<Vec<Diagnostic>> {
        self.mark_handled("nodes");
        for setting in minimize::list_setting_paths(&minimize::remove_defaults(config.config(), &config.0.metadata)?) {
            let mut blocks = std::iter::successors(Some(setting.as_str()), |key| Some(key.rsplit_once('.')?.0));
            if !blocks.any(|key| self.handled.contains(key)) {
                self.report_omitted(&setting, get_migration_hint(&setting));
            }
        }
        Ok(self.omitted_settings.into_iter().map(|diagnostic| config.locate_diagnostic(diagnostic)).collect())
    }
}

fn get_migration_hint(setting: &str) -> &'static str {
    match setting.split('.').next().unwrap_or_default() {
        _ if NOT_APPLICABLE.iter().any(|prefix| setting.starts_with(prefix)) => "the setting does not apply to RKE2",
        _ if setting.ends_with(".pod_security_policy") => {
            "Kubernetes 1.25 removed PodSecurityPolicy; use Pod Security Admission"
        }
        "kubernetes_version" => "choose the version when you install RKE2",
        "network" => "configure this in a HelmChartConfig for the plugin's chart, such as rke2-canal",
        "ingress" => "configure this in a HelmChartConfig for rke2-ingress-nginx",
        "dns" => "configure this in a HelmChartConfig for rke2-coredns",
        "monitoring" => "configure this in a HelmChartConfig for rke2-metrics-server",
        "addons_include" => "copy the manifests to /var/lib/rancher/rke2/server/manifests on the first server",
        "system_images" => "RKE2 has its own images",
        "upgrade_strategy" => "configure this in the Plans of the system-upgrade-controller",
        _ => "RKE2 has no such setting",
    }
}

/// Splits a URL into its scheme, which can be empty, and the rest without credentials and trailing slashes.
fn split_scheme(url: &str) -> (&str, &str) {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or(("", url.trim()));
    (scheme, rest.rsplit('@').next().unwrap_or(rest).trim_end_matches('/'))
}

/// Collects one host's files.
struct HostExporter<'a> {
    checked: &'a CheckedConfig,
    host: &'a Host,
    keys: Map<String, Value>,
    files: BTreeMap<String, Secret>,
    tracker: &'a mut SettingTracker,
}

impl HostExporter<'_> {
    fn export_host(mut self) -> Rke2Host {
        let is_server = self.host.etcd || self.host.control_plane;
        self.export_node_settings();
        self.export_registries();
        if is_server {
            self.export_server_settings();
        }
        let config = to_yaml(&std::mem::take(&mut self.keys).into());
        self.add_file("config.yaml", config);
        Rke2Host { name: self.host.name.clone(), is_server, files: self.files }
    }

    /// Sets a key of `config.yaml`, unless the value is empty.
    fn set_key(&mut self, key: &str, value: impl Into<Value>) {
        self.keys.extend(Some(value.into()).filter(|value| !is_empty(value)).map(|value| (key.to_owned(), value)));
    }

    fn append_to_key(&mut self, key: &str, item: String) {
        if let Value::Array(items) = self.keys.entry(key).or_insert_with(|| json!([])) {
            items.push(item.into());
        }
    }

    /// Adds a file to the directory of `config.yaml`, and returns its path.
    fn add_file(&mut self, name: &str, text: impl Into<Secret>) -> String {
        let path = format!("{DIRECTORY}/{name}");
        self.files.insert(path.clone(), text.into());
        path
    }

    fn export_registries(&mut self) {
        let mut registry_configs = Map::new();
        for (index, registry) in as_slice_or_empty(&self.checked.config().private_registries).iter().enumerate() {
            let key = format!("private_registries[{index}]");
            let (_, url) = split_scheme(get_non_empty(&registry.url).unwrap_or("docker.io"));
            let domain = url.split('/').next().unwrap_or(url);
            if registry.is_default == Some(true) && domain != url {
                self.tracker.report_omitted(
                    &format!("{key}.is_default"),
                    "RKE2's default registry has no path; use a `rewrite` in registries.yaml",
                );
            } else if registry.is_default == Some(true) && !self.keys.contains_key("system-default-registry") {
                self.set_key("system-default-registry", url);
            }
            if registry.ecr_credential_plugin.is_some() {
                self.tracker.report_omitted(
                    &format!("{key}.ecr_credential_plugin"),
                    "install the kubelet's credential provider for ECR",
                );
            } else if let Some(user) = get_non_empty(&registry.user) {
                let auth = json!({"auth": {"username": user, "password": registry.password.as_str_or_empty()}});
                if registry_configs.insert(domain.to_owned(), auth).is_some() {
                    let reason = format!("RKE2 stores one credential for {domain}, so this replaces the previous one");
                    self.tracker.report_omitted(&key, reason);
                }
            }
        }
        if !registry_configs.is_empty() {
            self.add_file("registries.yaml", to_yaml(&json!({"configs": registry_configs})));
        }
        self.tracker.mark_handled("private_registries");
    }
}
