//! rke's default values. They are stored in the state file, so each must equal rke's exactly.

use std::collections::BTreeMap;

use rancher_sdk_core::model::IntOrString;
use serde_json::{Value, json};

use super::accessors::{AsStr, get_map_value, get_non_empty};
use super::cloud::CloudProviderKind;
use super::images::Images;
use super::{aci, pod_security_policy};
use crate::models::{
    ClusterConfig, DaemonSetUpdateStrategy, DeploymentStrategy, EtcdService, KubeApiService, NetworkConfig,
    NodeDrainInput,
};
use crate::version::KubernetesVersion;

const SERVICE_RANGE: &str = "10.43.0.0/16";
const FLEX_VOLUME_DIRECTORY: &str = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec/nodeagent~uds";
const AUDITED_VERSIONS: &str = ">=1.15.11-rancher0 <=1.15.99 || >=1.16.8-rancher0 <=1.16.99 || >=1.17.4-rancher0";
const ROLLING_UPDATE: &str = "RollingUpdate";
pub(crate) const DRAIN_TIMEOUT_SECONDS: i64 = 120;

/// The kubeconfig for Rancher's `kube-api-auth`. It is stored in the state, so it must equal rke's byte for byte.
const WEBHOOK_KUBECONFIG: &str = "
apiVersion: v1
kind: Config
clusters:
- name: Default
  cluster:
    insecure-skip-tls-verify: true
    server: http://127.0.0.1:6440/v1/authenticate
users:
- name: Default
  user:
    insecure-skip-tls-verify: true
current-context: webhook
contexts:
- name: webhook
  context:
    user: Default
    cluster: Default
";

fn set_if_empty<T: AsStr + for<'a> From<&'a str>>(field: &mut Option<T>, default: &str) {
    if field.as_str_or_empty().is_empty() {
        *field = Some(default.into());
    }
}

/// Applies the defaults that distinguish a missing key from a zero value. Must run before the config is canonicalized.
pub(crate) fn apply_parse_time_defaults(config: &mut ClusterConfig) {
    let drain = config.upgrade_strategy.as_mut().and_then(|strategy| strategy.node_drain_input.as_mut());
    if let Some(drain) = drain
        && (drain.ignore_daemon_sets.is_none() || drain.timeout.is_none() || drain.grace_period.is_none())
    {
        // rke rebuilds an incomplete block and drops this key if it was set. An absent key means `true`, so only an
        // explicit `false` is preserved.
        drain.ignore_daemon_sets = match drain.ignore_daemon_sets {
            None => Some(true),
            Some(true) => None,
            Some(false) => Some(false),
        };
        drain.timeout.get_or_insert(DRAIN_TIMEOUT_SECONDS);
        drain.grace_period.get_or_insert(-1);
    }
}

pub(crate) fn apply_defaults(config: &mut ClusterConfig, version: &KubernetesVersion, images: &Images) {
    config.kubernetes_version = Some(version.to_string());
    config.system_images = serde_json::from_value(json!(images)).ok();
    set_if_empty(&mut config.cluster_name, "local");
    set_if_empty(&mut config.prefix_path, "/");
    set_if_empty(&mut config.authorization_mut().mode, "rbac");
    config.addon_job_timeout.get_or_insert(45);
    config.ignore_docker_version.get_or_insert(false);
    if version.is_at_least(24) {
        config.enable_cri_dockerd.get_or_insert(true);
    }
    pod_security_policy::apply_defaults(config, version);
    apply_host_defaults(config);
    apply_service_defaults(config, version, images);
    apply_network_defaults(config.network_mut());
    apply_authentication_defaults(config);
    apply_upgrade_strategy_defaults(config);
    apply_ingress_defaults(config, version);
    apply_dns_defaults(config, version);
    apply_monitoring_defaults(config);
    apply_cloud_provider_defaults(config);
}

fn apply_host_defaults(config: &mut ClusterConfig) {
    set_if_empty(&mut config.ssh_key_path, "~/.ssh/id_rsa");
    let key_path = config.ssh_key_path.as_str_or_empty();
    if let Some(bastion) = config.bastion_host.as_mut().filter(|bastion| get_non_empty(&bastion.address).is_some()) {
        set_if_empty(&mut bastion.port, "22");
        set_if_empty(&mut bastion.ssh_key_path, key_path);
        bastion.ssh_agent_auth = config.ssh_agent_auth;
    }
    for node in config.nodes.iter_mut().flatten() {
        set_if_empty(&mut node.internal_address, node.address.as_str_or_empty());
        node.hostname_override =
            Some(get_non_empty(&node.hostname_override).unwrap_or(node.address.as_str_or_empty()).to_lowercase());
        set_if_empty(&mut node.port, "22");
        set_if_empty(&mut node.ssh_key_path, key_path);
        node.ssh_agent_auth = config.ssh_agent_auth;
    }
}

fn apply_service_defaults(config: &mut ClusterConfig, version: &KubernetesVersion, images: &Images) {
    let services = config.services_mut();
    let kubernetes = images.get("kubernetes");
    services.kube_api_mut().image = kubernetes.cloned();
    services.kube_controller_mut().image = kubernetes.cloned();
    services.scheduler_mut().image = kubernetes.cloned();
    services.kubelet_mut().image = kubernetes.cloned();
    services.kubeproxy_mut().image = kubernetes.cloned();
    services.etcd_mut().image = images.get("etcd").cloned();

    let controller = services.kube_controller_mut();
    set_if_empty(&mut controller.cluster_cidr, "10.42.0.0/16");
    set_if_empty(&mut controller.service_cluster_ip_range, SERVICE_RANGE);
    let kubelet = services.kubelet_mut();
    set_if_empty(&mut kubelet.cluster_dns_server, "10.43.0.10");
    set_if_empty(&mut kubelet.cluster_domain, "cluster.local");
    set_if_empty(&mut kubelet.infra_container_image, images.get("podInfraContainer").as_str_or_empty());
    apply_etcd_defaults(services.etcd_mut());
    apply_kube_api_defaults(services.kube_api_mut(), version);
    apply_audit_log_defaults(services.kube_api_mut(), version);
}

fn apply_etcd_defaults(etcd: &mut EtcdService) {
    etcd.snapshot.get_or_insert(true);
    set_if_empty(&mut etcd.creation, "12h");
    set_if_empty(&mut etcd.retention, "72h");
    for (flag, value) in [("election-timeout", "5000"), ("heartbeat-interval", "500")] {
        etcd.extra_args_mut().entry(flag.to_owned()).or_insert_with(|| value.into());
    }
    if let Some(backup) = etcd.backup_config.as_mut().filter(|backup| backup.enabled != Some(false)) {
        backup.interval_hours.get_or_insert(12);
        backup.retention.get_or_insert(6);
        backup.timeout.get_or_insert(300);
    }
}

pub(crate) fn build_default_event_rate_limits() -> Value {
    json!({
        "kind": "Configuration",
        "apiVersion": "eventratelimit.admission.k8s.io/v1alpha1",
        "limits": [{"type": "Server", "qps": 5000, "burst": 20000}],
    })
}

fn apply_kube_api_defaults(api: &mut KubeApiService, version: &KubernetesVersion) {
    set_if_empty(&mut api.service_cluster_ip_range, SERVICE_RANGE);
    set_if_empty(&mut api.service_node_port_range, "30000-32767");
    if let Some(encryption) = api.secrets_encryption_config.as_mut().filter(|block| block.enabled != Some(true)) {
        encryption.custom_config = None;
    }
    let writes_admission_file = get_map_value(&api.extra_args, "admission-control-config-file").is_none();
    if writes_admission_file && version.is_at_least(23) {
        set_if_empty(&mut api.pod_security_configuration, "privileged");
    }
    let Some(rate_limit) = &mut api.event_rate_limit else { return };
    match &mut rate_limit.configuration {
        None if writes_admission_file && rate_limit.enabled == Some(true) => {
            rate_limit.configuration = Some(build_default_event_rate_limits());
        }
        // When the rate limit is disabled, rke reads only the lower-case keys.
        Some(Value::Object(configuration)) if rate_limit.enabled != Some(true) => {
            configuration.retain(|key, _| key == "limits");
            let limits = configuration.values_mut().filter_map(Value::as_array_mut).flatten();
            limits.filter_map(Value::as_object_mut).for_each(|limit| drop(limit.remove("cacheSize")));
        }
        _ => {}
    }
}

fn apply_audit_log_defaults(api: &mut KubeApiService, version: &KubernetesVersion) {
    if api.audit_log.is_none() && version.is_in_range(AUDITED_VERSIONS) {
        api.audit_log_mut().enabled = Some(true);
    }
    let Some(audit) = api.audit_log.as_mut().filter(|audit| audit.enabled == Some(true)) else { return };
    if audit.configuration.is_none() {
        let log = audit.configuration_mut();
        (log.max_age, log.max_backup, log.max_size) = (Some(30), Some(10), Some(100));
        set_if_empty(&mut log.path, "/var/log/kube-audit/audit-log.json");
        set_if_empty(&mut log.format, "json");
    }
    let policy = json!({"kind": "Policy", "apiVersion": "audit.k8s.io/v1", "rules": [{"level": "Metadata"}]});
    audit.configuration_mut().policy.get_or_insert(policy);
}

fn apply_network_defaults(network: &mut NetworkConfig) {
    set_if_empty(&mut network.plugin, "canal");
    network.enable_br_netfilter.get_or_insert(true);
    let plugin_options: &[_] = match network.plugin.as_str_or_empty() {
        "calico" => &[("calico_cloud_provider", "none"), ("calico_flex_volume_plugin_dir", FLEX_VOLUME_DIRECTORY)],
        "flannel" => {
            &[("flannel_backend_type", "vxlan"), ("flannel_backend_port", "8472"), ("flannel_backend_vni", "1")]
        }
        "canal" => &[
            ("canal_flannel_backend_type", "vxlan"),
            ("canal_flannel_backend_port", "8472"),
            ("canal_flannel_backend_vni", "1"),
            ("canal_flex_volume_plugin_dir", FLEX_VOLUME_DIRECTORY),
        ],
        _ => &[],
    };
    let mut default_options: BTreeMap<_, _> =
        plugin_options.iter().map(|&(key, value)| (key, value.to_owned())).collect();
    if let Some(calico) = &mut network.calico_network_provider {
        set_if_empty(&mut calico.cloud_provider, "none");
    }
    let provider_options = [
        (
            "calico_cloud_provider",
            network.calico_network_provider.as_ref().map(|calico| calico.cloud_provider.as_str_or_empty()),
        ),
        ("flannel_iface", network.flannel_network_provider.as_ref().map(|flannel| flannel.iface.as_str_or_empty())),
        ("canal_iface", network.canal_network_provider.as_ref().map(|canal| canal.iface.as_str_or_empty())),
        ("WeavePassword", network.weave_network_provider.as_ref().map(|weave| weave.password.as_str_or_empty())),
    ];
    default_options.extend(provider_options.into_iter().filter_map(|(key, value)| Some((key, value?.to_owned()))));
    default_options.extend(aci::apply_defaults(network));
    for (key, value) in default_options {
        network.options_mut().entry(key.to_owned()).or_insert(value);
    }
    apply_daemon_set_strategy_defaults(&mut network.update_strategy);
}

fn apply_authentication_defaults(config: &mut ClusterConfig) {
    set_if_empty(&mut config.authentication_mut().strategy, "x509");
    if config.authentication().webhook.is_some()
        || config.list_authentication_strategies().any(|name| name == "webhook")
    {
        let webhook = config.authentication_mut().webhook_mut();
        set_if_empty(&mut webhook.config_file, WEBHOOK_KUBECONFIG);
        set_if_empty(&mut webhook.cache_timeout, "5s");
    }
}

fn apply_upgrade_strategy_defaults(config: &mut ClusterConfig) {
    let is_configured = config.upgrade_strategy.is_some();
    let strategy = config.upgrade_strategy_mut();
    set_if_empty(&mut strategy.max_unavailable_worker, "10%");
    set_if_empty(&mut strategy.max_unavailable_controlplane, "1");
    if is_configured && strategy.drain != Some(true) && strategy.node_drain_input.is_none() {
        strategy.node_drain_input = Some(create_default_drain_input());
    }
}

fn create_default_drain_input() -> NodeDrainInput {
    NodeDrainInput::default().with_ignore_daemon_sets(true).with_timeout(DRAIN_TIMEOUT_SECONDS).with_grace_period(-1)
}

/// rke adds the default `node_drain_input` on its second pass over a config. It means the same as no block.
pub(crate) fn remove_default_drain_input(config: &mut ClusterConfig) {
    config.upgrade_strategy_mut().node_drain_input.take_if(|drain| *drain == create_default_drain_input());
}

fn apply_ingress_defaults(config: &mut ClusterConfig, version: &KubernetesVersion) {
    let ingress = config.ingress_mut();
    set_if_empty(&mut ingress.provider, "nginx");
    set_if_empty(&mut ingress.network_mode, if version.is_at_least(21) { "hostPort" } else { "hostNetwork" });
    ingress.http_port.get_or_insert(80);
    ingress.https_port.get_or_insert(443);
    ingress.default_backend.get_or_insert(!version.is_at_least(21));
    ingress.default_ingress_class.get_or_insert(true);
    apply_daemon_set_strategy_defaults(&mut ingress.update_strategy);
}

fn apply_dns_defaults(config: &mut ClusterConfig, version: &KubernetesVersion) {
    let dns = config.dns_mut();
    set_if_empty(&mut dns.provider, if version.is_in_range(">=1.14.0") { "coredns" } else { "kube-dns" });
    if dns.linear_autoscaler_params.is_none() {
        let scaling = dns.linear_autoscaler_params_mut();
        (scaling.cores_per_replica, scaling.nodes_per_replica) = (Some(128.0), Some(4.0));
        (scaling.min, scaling.prevent_single_point_failure) = (Some(1), Some(true));
    }
    if dns
        .update_strategy
        .as_ref()
        .is_some_and(|strategy| !matches!(strategy.strategy.as_str_or_empty(), "" | ROLLING_UPDATE))
    {
        return;
    }
    let limits = dns.update_strategy.as_mut().and_then(|strategy| strategy.rolling_update.as_mut());
    match (dns.provider.as_str_or_empty(), limits) {
        ("coredns", Some(limits)) => limits.max_unavailable = limits.max_unavailable.take().or(Some(1.into())),
        ("kube-dns", Some(limits)) => limits.max_surge = limits.max_surge.take().or(Some("10%".into())),
        ("coredns", None) => dns.update_strategy = Some(build_rolling_update_strategy(1.into(), 0.into())),
        ("kube-dns", None) => dns.update_strategy = Some(build_rolling_update_strategy(0.into(), "10%".into())),
        _ => {}
    }
}

fn apply_monitoring_defaults(config: &mut ClusterConfig) {
    let monitoring = config.monitoring_mut();
    set_if_empty(&mut monitoring.provider, "metrics-server");
    monitoring.replicas.get_or_insert(1);
    let strategy =
        monitoring.update_strategy.get_or_insert_with(|| build_rolling_update_strategy("25%".into(), "25%".into()));
    if strategy.strategy.as_str_or_empty() == ROLLING_UPDATE {
        strategy.rolling_update_mut().max_unavailable.get_or_insert("25%".into());
        strategy.rolling_update_mut().max_surge.get_or_insert("25%".into());
    }
}

fn build_rolling_update_strategy(max_unavailable: IntOrString, max_surge: IntOrString) -> DeploymentStrategy {
    let mut strategy = DeploymentStrategy::default().with_strategy(ROLLING_UPDATE);
    strategy.rolling_update_mut().max_unavailable = Some(max_unavailable);
    strategy.rolling_update_mut().max_surge = Some(max_surge);
    strategy
}

fn apply_daemon_set_strategy_defaults(field: &mut Option<DaemonSetUpdateStrategy>) {
    let is_complete = |strategy: &DaemonSetUpdateStrategy| {
        strategy.strategy.as_str_or_empty() != ROLLING_UPDATE
            || strategy.rolling_update.as_ref().is_some_and(|limits| limits.max_unavailable.is_some())
    };
    if !field.as_ref().is_some_and(is_complete) {
        let strategy = field.insert(DaemonSetUpdateStrategy::default().with_strategy(ROLLING_UPDATE));
        strategy.rolling_update_mut().max_unavailable = Some(1.into());
    }
}

fn apply_cloud_provider_defaults(config: &mut ClusterConfig) {
    let cloud = config.cloud_provider_mut();
    if cloud.name.as_str_or_empty() == "aws" {
        cloud.use_instance_metadata_hostname.get_or_insert(false);
    }
    match CloudProviderKind::from_config(cloud) {
        Some(CloudProviderKind::Aws) => cloud.name = Some("aws".into()),
        Some(CloudProviderKind::Harvester) if cloud.harvester_cloud_provider.is_some() => {
            cloud.name = Some("external".into())
        }
        Some(CloudProviderKind::Custom) | None => {}
        Some(other) => set_if_empty(&mut cloud.name, other.name()),
    }
}

/// Removes the settings of a state that do not describe the cluster: per-run options, the variables that rke appends to
/// `extra_env`, and the default `node_drain_input` that rke adds when it reads a state.
pub(crate) fn remove_transient_settings(config: &mut ClusterConfig) {
    (config.restore, config.rotate_certificates) = (None, None);
    (config.rotate_encryption_key, config.ignore_docker_version) = (None, None);
    let is_generated = |entry: &str| {
        let name = entry.split('=').next().unwrap_or_default();
        name.starts_with("RKE_") && name.ends_with("_CONFIG_CHECKSUM") || name.starts_with("RKE_KUBELET_DOCKER_")
    };
    let services = config.services_mut();
    services.kube_api_mut().extra_env_mut().retain(|entry| !is_generated(entry));
    services.kube_controller_mut().extra_env_mut().retain(|entry| !is_generated(entry));
    services.kubelet_mut().extra_env_mut().retain(|entry| !is_generated(entry));
    remove_default_drain_input(config);
}
