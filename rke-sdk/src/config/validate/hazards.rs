//! Checks that rke does not make. A hazard is an error that blocks a new cluster; a warning blocks nothing.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use crate::config::accessors::{AsStr, as_slice_or_empty, get_non_empty, iter_entries};
use crate::config::redact::{is_key_material, quote_value, redact_text, truncate_key};
use crate::config::state_json::to_json;
use crate::config::validate::errors::{DiagnosticList, SERVICE_RANGE_KEY, is_dns_subdomain};
use crate::config::{CheckedConfig, Diagnostic, Host, SshTarget, registry};
use crate::models::ClusterConfig;
use crate::version::KubernetesVersion;

const POD_RANGE_KEY: &str = "services.kube-controller.cluster_cidr";

pub(crate) fn find_hazards(checked: &CheckedConfig) -> Vec<Diagnostic> {
    let mut diagnostics = DiagnosticList::default();
    check_roles(checked, &mut diagnostics);
    diagnostics.check_unique("internal_address", checked.hosts().iter().map(|host| host.internal_address.as_str()));
    for (index, host) in checked.hosts().iter().enumerate() {
        check_node(&format!("nodes[{index}]"), host, &mut diagnostics);
    }
    if let Some(bastion) = checked.bastion() {
        check_ssh_target("bastion_host", bastion, &mut diagnostics);
    }
    check_address_ranges(checked, &mut diagnostics);
    check_services(checked, &mut diagnostics);
    check_template_values(checked.config(), &mut diagnostics);
    check_key_paths(checked.config(), &mut diagnostics);
    check_s3_endpoint(checked.config(), &mut diagnostics);
    diagnostics.0.extend(
        [checked.resolve_worker_limit(1), checked.resolve_control_plane_limit(1)].into_iter().filter_map(Result::err),
    );
    diagnostics.0
}

fn check_roles(checked: &CheckedConfig, diagnostics: &mut DiagnosticList) {
    match (checked.etcd_hosts().next(), checked.get_external_etcd()) {
        (None, None) => diagnostics.add_diagnostic("nodes", "no node has the role etcd, and there is no external etcd"),
        (Some(_), Some(_)) => {
            diagnostics.add_diagnostic("services.etcd.external_urls", "cannot be set while a node has the role etcd")
        }
        _ => {}
    }
    if checked.control_plane_hosts().next().is_none() {
        diagnostics.add_diagnostic("nodes", "no node has the role controlplane");
    }
    if checked.worker_hosts().next().is_none() {
        diagnostics.add_diagnostic("nodes", "no node has the role worker, so DNS and other pods cannot run");
    }
}

fn is_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok() || is_dns_subdomain(&text.trim_end_matches('.').to_lowercase().replace('_', "-"))
}

fn check_ssh_target(block: &str, target: &SshTarget, diagnostics: &mut DiagnosticList) {
    if !is_address(&target.address) {
        diagnostics.add_diagnostic(
            format!("{block}.address"),
            format!("{} is neither an IP address nor a host name", quote_value(&target.address)),
        );
    }
    if target.port.is_none() {
        diagnostics.add_diagnostic(format!("{block}.port"), "must be between 1 and 65535");
    }
    if target.user.is_empty() {
        diagnostics.add_diagnostic(format!("{block}.user"), "is required");
    }
}

fn is_label_value(text: &str) -> bool {
    let is_punctuation = |character| "-_.".contains(character);
    text.len() <= 63
        && text.trim_matches(is_punctuation) == text
        && text.chars().all(|character| character.is_ascii_alphanumeric() || is_punctuation(character))
}

fn check_label(key: &str, name: &str, value: &str, diagnostics: &mut DiagnosticList) {
    const RULE: &str = "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
    let (prefix, short_name) = name.split_once('/').unwrap_or(("local", name));
    if !is_dns_subdomain(prefix) || short_name.is_empty() || !is_label_value(short_name) {
        diagnostics.0.push(
            Diagnostic::new(key, format!("{} is not a valid Kubernetes label key", quote_value(name))).with_fix(RULE),
        );
    } else if !is_label_value(value) {
        diagnostics.0.push(
            Diagnostic::new(key, format!("the value of {name:?} is not a valid Kubernetes label value")).with_fix(RULE),
        );
    }
}

fn check_node(block: &str, host: &Host, diagnostics: &mut DiagnosticList) {
    check_ssh_target(block, &host.ssh, diagnostics);
    if host.internal_address != host.address && !is_address(&host.internal_address) {
        diagnostics.add_diagnostic(format!("{block}.internal_address"), "is neither an IP address nor a host name");
    }
    for (name, value) in &host.labels {
        check_label(&format!("{block}.labels"), name, value, diagnostics);
    }
    for (index, taint) in host.taints.iter().enumerate() {
        let key = format!("{block}.taints[{index}]");
        check_label(&key, taint.key.as_str_or_empty(), taint.value.as_str_or_empty(), diagnostics);
        diagnostics.check_one_of(
            &format!("{key}.effect"),
            taint.effect.as_str_or_empty(),
            &["NoSchedule", "PreferNoSchedule", "NoExecute"],
        );
    }
}

fn parse_cidrs(text: &str) -> Option<Vec<IpNet>> {
    text.split(',').map(|range| range.parse().ok()).collect()
}

fn check_address_ranges(checked: &CheckedConfig, diagnostics: &mut DiagnosticList) {
    let services = parse_cidrs(checked.service_cidr()).unwrap_or_default();
    let pods = parse_cidrs(checked.cluster_cidr()).unwrap_or_else(|| {
        diagnostics.add_diagnostic(
            POD_RANGE_KEY,
            format!("{} is not a CIDR, such as 10.42.0.0/16", quote_value(checked.cluster_cidr())),
        );
        Vec::new()
    });
    if pods.iter().any(|pods| services.iter().any(|services| pods.contains(services) || services.contains(pods))) {
        diagnostics.add_diagnostic(
            POD_RANGE_KEY,
            format!("{} overlaps the service range {}", checked.cluster_cidr(), checked.service_cidr()),
        );
    }
    let contains_address = |ranges: &[IpNet], address: &str| {
        address.parse::<IpAddr>().is_ok_and(|address| ranges.iter().any(|range| range.contains(&address)))
    };
    for (key, ranges) in [(POD_RANGE_KEY, &pods), (SERVICE_RANGE_KEY, &services)] {
        if let Some(host) = checked.hosts().iter().find(|host| contains_address(ranges, &host.internal_address)) {
            diagnostics.add_diagnostic(key, format!("the range includes the host {}", host.internal_address));
        }
    }
    if checked.config().dns().provider.as_str_or_empty() != "none"
        && !contains_address(&services, checked.cluster_dns_server())
    {
        let message = format!(
            "{} is not in the service range {}",
            redact_text(checked.cluster_dns_server()),
            checked.service_cidr()
        );
        diagnostics.add_diagnostic("services.kubelet.cluster_dns_server", message);
    }
}

fn check_services(checked: &CheckedConfig, diagnostics: &mut DiagnosticList) {
    let config = checked.config();
    diagnostics.check_one_of("dns.provider", config.dns().provider.as_str_or_empty(), &["coredns", "kube-dns", "none"]);
    diagnostics.check_one_of("authorization.mode", config.authorization().mode.as_str_or_empty(), &["rbac", "none"]);
    if config.enable_cri_dockerd == Some(false) && checked.version().is_at_least(24) {
        diagnostics.add_diagnostic(
            "enable_cri_dockerd",
            "must be true on Kubernetes 1.24 and later, where the kubelet needs cri-dockerd to use Docker",
        );
    }
    let ports = config.kube_api().service_node_port_range.as_str_or_empty().split_once(['-', '+']);
    if !ports.is_some_and(|(first, last)| first.trim().parse::<u16>().is_ok() && last.trim().parse::<u16>().is_ok()) {
        diagnostics.add_diagnostic(
            "services.kube-api.service_node_port_range",
            "is not a range of ports, such as 30000-32767",
        );
    }
    let audit = config.kube_api().audit_log.as_ref();
    if let Some((audit, log)) = audit.and_then(|audit| Some((audit, audit.configuration.as_ref()?))) {
        if audit.enabled != Some(true) && !config.has_api_flag("audit-policy-file") {
            diagnostics.add_diagnostic(
                "services.kube-api.audit_log",
                "has a `configuration` but `enabled` is not true, so the API server's policy file is not written",
            );
        } else if get_non_empty(&log.path).is_some() && !config.has_api_flag("audit-log-format") {
            diagnostics.check_one_of(
                "services.kube-api.audit_log.configuration.format",
                log.format.as_str_or_empty(),
                &["json", "legacy"],
            );
        }
    }
    let etcd = config.etcd();
    if etcd.snapshot == Some(true) && etcd.backup_config.as_ref().is_some_and(|backup| backup.interval_hours.is_none())
    {
        let hazard = Diagnostic::new(
            "services.etcd.backup_config.enabled",
            "is false, which leaves recurring snapshots enabled with no interval",
        );
        diagnostics.0.push(hazard.with_fix("set `services.etcd.snapshot: false` to disable them"));
    }
}

fn check_key_paths(config: &ClusterConfig, diagnostics: &mut DiagnosticList) {
    let mut check_path = |key: &dyn Fn() -> String, path: &Option<String>| {
        if is_key_material(path.as_str_or_empty()) {
            let hazard = Diagnostic::new(key(), "contains a key, not a path");
            diagnostics.0.push(hazard.with_fix("put the key in a node's `ssh_key`, or in a file"));
        }
    };
    check_path(&|| "ssh_key_path".to_owned(), &config.ssh_key_path);
    // A path that equals the top-level one is inherited from it.
    for (index, node) in
        as_slice_or_empty(&config.nodes).iter().enumerate().filter(|(_, node)| node.ssh_key_path != config.ssh_key_path)
    {
        check_path(&|| format!("nodes[{index}].ssh_key_path"), &node.ssh_key_path);
    }
    if let Some(bastion) = config.bastion_host.as_ref().filter(|bastion| bastion.ssh_key_path != config.ssh_key_path) {
        check_path(&|| "bastion_host.ssh_key_path".to_owned(), &bastion.ssh_key_path);
    }
}

/// The S3 client of the snapshot container, minio-go, rejects an endpoint that has more than a host and a port.
fn check_s3_endpoint(config: &ClusterConfig, diagnostics: &mut DiagnosticList) {
    let s3 = config.etcd().backup_config.as_ref().and_then(|backup| backup.s3_backup_config.as_ref());
    let is_malformed =
        s3.is_some_and(|s3| s3.endpoint.as_str_or_empty().trim_end_matches('/').contains(['/', '@', '?', ' ']));
    if is_malformed && config.etcd().snapshot == Some(true) {
        let message = "is not of the form host[:port], so recurring snapshots cannot be uploaded";
        let hazard = Diagnostic::new("services.etcd.backup_config.s3backupconfig.endpoint", message);
        diagnostics.0.push(hazard.with_fix("remove the scheme and the path; the connection always uses HTTPS"));
    }
}

/// Rancher's templates insert these values into YAML unescaped. Escaping them would make the manifest differ from
/// rke's.
fn check_template_values(config: &ClusterConfig, diagnostics: &mut DiagnosticList) {
    let has_unescaped_quote = |text: &str| text.replace("\\\\", "").replace("\\\"", "").contains('"');
    for (name, value) in iter_entries(&config.ingress().options) {
        if has_unescaped_quote(value.as_str_or_empty())
            || value.as_str_or_empty().contains("\n---")
            || name.contains('\n')
        {
            let hazard = Diagnostic::new(
                "ingress.options",
                format!(
                    "{:?} has an unescaped quote or a line break, which corrupts the ingress manifest",
                    truncate_key(name)
                ),
            );
            diagnostics.0.push(hazard.with_fix("write each quote as \\\""));
        }
    }
    let selectors = [
        ("network", &config.network().node_selector),
        ("ingress", &config.ingress().node_selector),
        ("dns", &config.dns().node_selector),
        ("dns.nodelocal", &config.nodelocal().node_selector),
        ("monitoring", &config.monitoring().node_selector),
    ];
    for (block, selector) in selectors {
        iter_entries(selector)
            .for_each(|(name, value)| check_label(&format!("{block}.node_selector"), name, value, diagnostics));
    }
    let mut ingress = to_json(config.ingress());
    for escaped_key in ["options", "extraEnvs", "extraVolumes", "extraVolumeMounts"] {
        ingress[escaped_key] = Value::Null;
    }
    let blocks = [
        ("ingress", ingress),
        ("network", to_json(config.network())),
        ("dns", to_json(config.dns())),
        ("monitoring", to_json(config.monitoring())),
        ("system_images", to_json(&config.system_images)),
        ("services.kubelet.cluster_domain", to_json(&config.kubelet().cluster_domain)),
    ];
    for (key, _) in blocks.iter().filter(|(_, value)| has_line_break(value)) {
        diagnostics
            .add_diagnostic(*key, "a value has a line break, which would change the structure of an add-on's manifest");
    }
}

fn has_line_break(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_end().contains(['\n', '\r']),
        Value::Array(items) => items.iter().any(has_line_break),
        Value::Object(map) => map.iter().any(|(key, value)| key.contains(['\n', '\r']) || has_line_break(value)),
        _ => false,
    }
}

pub(crate) fn find_warnings(config: &ClusterConfig, version: &KubernetesVersion) -> Vec<Diagnostic> {
    let mut diagnostics = DiagnosticList::default();
    if config.network().plugin.as_str_or_empty() == "weave" && version.is_at_least(27) {
        diagnostics.add_diagnostic("network.plugin", "weave is deprecated, and Kubernetes 1.30 cannot use it");
    }
    if config.controller().service_cluster_ip_range != config.kube_api().service_cluster_ip_range {
        diagnostics.add_diagnostic(
            "services.kube-controller.service_cluster_ip_range",
            "differs from `services.kube-api.service_cluster_ip_range`, and does not inherit that value",
        );
    }
    let image_version = KubernetesVersion::from_image(config.kubelet().image.as_str_or_empty());
    if let Some(image) =
        image_version.filter(|image| (image.minor(), image.patch()) != (version.minor(), version.patch()))
    {
        diagnostics.add_diagnostic(
            "system_images.kubernetes",
            format!("the image has Kubernetes {image}, which overrides `kubernetes_version` {version}"),
        );
    }
    let etcd = config.etcd();
    if etcd.snapshot == Some(false) && etcd.backup_config.as_ref().is_some_and(|backup| backup.enabled != Some(false)) {
        let warning =
            Diagnostic::new("services.etcd.snapshot", "is false, so `backup_config` takes no recurring snapshots");
        diagnostics.0.push(warning.with_fix("remove this key, or set `backup_config.enabled: false`"));
    }
    diagnostics.0.extend(registry::find_warnings(config, version));
    if get_non_empty(&config.ssh_cert_path).is_some() {
        diagnostics.add_diagnostic("ssh_cert_path", "has no effect at the top level; set it for each node");
    }
    let plugins = config.kube_api().admission_configuration.as_ref().and_then(|block| block["plugins"].as_array());
    for name in plugins.into_iter().flatten().filter_map(|plugin| plugin["name"].as_str()) {
        if !matches!(name, "EventRateLimit" | "PodSecurity") {
            let message = format!("the plugin {name:?} is ignored: only EventRateLimit and PodSecurity are supported");
            diagnostics.add_diagnostic("services.kube-api.admission_configuration", message);
        }
    }
    for (index, node) in as_slice_or_empty(&config.nodes).iter().enumerate() {
        if as_slice_or_empty(&node.taints).iter().any(crate::config::is_role_taint) {
            diagnostics.add_diagnostic(
                format!("nodes[{index}].taints"),
                "the taints of the etcd and controlplane roles are derived from `role`, and are ignored in `taints`",
            );
        }
    }
    diagnostics.0
}
