//! rke's validation rules. A config that violates one is rejected for both new and running clusters.

use std::collections::HashMap;

use ipnet::IpNet;
use serde_json::Value;

use crate::config::accessors::{AsStr, as_slice_or_empty, get_non_empty};
use crate::config::cloud::CloudProviderKind;
use crate::config::redact::quote_value;
use crate::config::{Diagnostic, aci, registry};
use crate::models::{ClusterConfig, Role};
use crate::version::KubernetesVersion;

const DUAL_STACK_ACI_VERSIONS: &str =
    ">=1.23.16-rancher2-3 <=1.23.99 || >=1.24.13-rancher2-2 <=1.24.99 || >=1.25.9-rancher2-2";
pub(crate) const SERVICE_RANGE_KEY: &str = "services.kube-api.service_cluster_ip_range";

#[derive(Default)]
pub(crate) struct DiagnosticList(pub Vec<Diagnostic>);

impl DiagnosticList {
    pub(crate) fn add_diagnostic(&mut self, key: impl Into<String>, message: impl Into<String>) {
        self.0.push(Diagnostic::new(key, message));
    }

    pub(crate) fn check_one_of(&mut self, key: &str, value: &str, allowed: &[&str]) {
        if !allowed.contains(&value) {
            let similar = allowed
                .iter()
                .find(|known| strsim::damerau_levenshtein(&known.to_lowercase(), &value.to_lowercase()) < 3);
            let error = Diagnostic::new(key, format!("{} is not one of {}", quote_value(value), allowed.join(", ")));
            self.0.push(error.with_optional_fix(similar.map(|known| format!("did you mean `{known}`?"))));
        }
    }

    fn check_required(&mut self, block: &str, name: &str, value: &impl AsStr) {
        if value.as_str_or_empty().is_empty() {
            self.add_diagnostic(format!("{block}.{name}"), "is required");
        }
    }

    /// Reports each node whose value for `key` duplicates that of a previous node.
    pub(crate) fn check_unique<'a>(&mut self, key: &str, values: impl Iterator<Item = &'a str>) {
        let mut first_indexes = HashMap::new();
        for (index, value) in values.enumerate().filter(|(_, value)| !value.is_empty()) {
            let first = *first_indexes.entry(value).or_insert(index);
            if first != index {
                self.add_diagnostic(
                    format!("nodes[{index}].{key}"),
                    format!("{} duplicates the value in nodes[{first}]", quote_value(value)),
                );
            }
        }
    }
}

pub(crate) fn find_errors(config: &ClusterConfig, version: &KubernetesVersion) -> Vec<Diagnostic> {
    let mut diagnostics = DiagnosticList::default();
    check_nodes(config, &mut diagnostics);
    check_authentication(config, &mut diagnostics);
    check_network(config, version, &mut diagnostics);
    check_ingress(config, &mut diagnostics);
    check_kube_api(config, version, &mut diagnostics);
    check_etcd(config, &mut diagnostics);
    check_cloud_provider(config, version, &mut diagnostics);
    diagnostics.0.extend(registry::find_errors(config, version));
    if config.enable_cri_dockerd == Some(true) && !version.is_at_least(21) {
        diagnostics.add_diagnostic("enable_cri_dockerd", "needs Kubernetes 1.21 or later");
    }
    diagnostics.0
}

pub(crate) fn is_dns_subdomain(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

fn check_nodes(config: &ClusterConfig, diagnostics: &mut DiagnosticList) {
    let nodes = as_slice_or_empty(&config.nodes);
    diagnostics.check_unique("address", nodes.iter().map(|node| node.address.as_str_or_empty()));
    // Nodes with the same address also have the same default name, which is not reported a second time.
    if diagnostics.0.is_empty() {
        diagnostics
            .check_unique("hostname_override", nodes.iter().map(|node| node.hostname_override.as_str_or_empty()));
    }
    for (index, node) in nodes.iter().enumerate() {
        let block = format!("nodes[{index}]");
        diagnostics.check_required(&block, "address", &node.address);
        diagnostics.check_required(&block, "user", &node.user);
        if as_slice_or_empty(&node.role).is_empty() {
            diagnostics.add_diagnostic(format!("{block}.role"), "is required");
        }
        for role in as_slice_or_empty(&node.role).iter().filter(|role| matches!(role, Role::Other(_))) {
            diagnostics.check_one_of(&format!("{block}.role"), role.as_str(), &["etcd", "controlplane", "worker"]);
        }
        if let Some(name) = get_non_empty(&node.hostname_override).filter(|name| !is_dns_subdomain(name)) {
            let error = Diagnostic::new(
                format!("{block}.hostname_override"),
                format!("{} is not a valid node name", quote_value(name)),
            );
            diagnostics.0.push(error.with_fix("set it to letters, digits, `-` and `.`"));
        }
    }
}

fn check_authentication(config: &ClusterConfig, diagnostics: &mut DiagnosticList) {
    for strategy in config.list_authentication_strategies() {
        diagnostics.check_one_of("authentication.strategy", &strategy, &["x509", "webhook"]);
    }
    if !config.list_authentication_strategies().any(|strategy| strategy == "x509") {
        diagnostics.add_diagnostic("authentication.strategy", "must include x509");
    }
}

fn check_network(config: &ClusterConfig, version: &KubernetesVersion, diagnostics: &mut DiagnosticList) {
    let network = config.network();
    let plugin = network.plugin.as_str_or_empty();
    diagnostics.check_one_of("network.plugin", plugin, &["canal", "calico", "flannel", "weave", "aci", "none"]);
    match plugin {
        "flannel" if network.mtu.is_some() => diagnostics.add_diagnostic("network.mtu", "cannot be set for flannel"),
        "weave" if version.is_at_least(30) => {
            diagnostics.add_diagnostic(
                "network.plugin",
                format!("weave was removed in Kubernetes 1.30, and this is {version}"),
            );
        }
        "aci" => diagnostics.0.extend(aci::find_errors(network)),
        _ => {}
    }
    let service_ranges = config.kube_api().service_cluster_ip_range.as_str_or_empty();
    if service_ranges.split(',').any(|range| range.parse::<IpNet>().is_err()) {
        diagnostics.add_diagnostic(
            SERVICE_RANGE_KEY,
            format!("{} is not a CIDR, such as 10.43.0.0/16", quote_value(service_ranges)),
        );
    }
    let is_dual_stack =
        service_ranges.contains(',') || config.controller().cluster_cidr.as_str_or_empty().contains(',');
    if is_dual_stack && plugin != "calico" && !(plugin == "aci" && version.is_in_range(DUAL_STACK_ACI_VERSIONS)) {
        diagnostics.add_diagnostic(
            "network.plugin",
            format!("{plugin} does not support dual stack on {version}; calico does"),
        );
    }
}

fn check_ingress(config: &ClusterConfig, diagnostics: &mut DiagnosticList) {
    let ingress = config.ingress();
    diagnostics.check_one_of("ingress.provider", ingress.provider.as_str_or_empty(), &["nginx", "none"]);
    diagnostics.check_one_of(
        "ingress.network_mode",
        ingress.network_mode.as_str_or_empty(),
        &["hostPort", "hostNetwork", "none"],
    );
    if let Some(policy) = get_non_empty(&ingress.dns_policy) {
        diagnostics.check_one_of(
            "ingress.dns_policy",
            policy,
            &["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"],
        );
    }
    if ingress.network_mode.as_str_or_empty() != "hostPort" {
        return;
    }
    for (key, port) in [("ingress.http_port", ingress.http_port), ("ingress.https_port", ingress.https_port)] {
        if port.is_some_and(|port| u16::try_from(port).is_err()) {
            diagnostics.add_diagnostic(key, "must be between 1 and 65535");
        }
    }
    if ingress.http_port == ingress.https_port {
        diagnostics.add_diagnostic("ingress.https_port", "must differ from http_port");
    }
}

fn check_kube_api(config: &ClusterConfig, version: &KubernetesVersion, diagnostics: &mut DiagnosticList) {
    const POD_SECURITY: &str = "services.kube-api.pod_security_configuration";
    let api = config.kube_api();
    if let Some(level) = get_non_empty(&api.pod_security_configuration) {
        diagnostics.check_one_of(POD_SECURITY, level, &["privileged", "restricted"]);
        if !version.is_at_least(23) {
            diagnostics.add_diagnostic(POD_SECURITY, "needs Kubernetes 1.23 or later");
        } else if config.authorization().mode.as_str_or_empty() != "rbac" {
            diagnostics
                .add_diagnostic("authorization.mode", "must be rbac, which pod security needs from Kubernetes 1.23 on");
        }
    }
    let mut check_type_meta = |key: &str, object: Option<&Value>, api_version: &str, kind: &str| {
        if object.is_some_and(|object| object["apiVersion"] != api_version || object["kind"] != kind) {
            diagnostics.add_diagnostic(
                format!("services.kube-api.{key}"),
                format!("needs `apiVersion: {api_version}` and `kind: {kind}`"),
            );
        }
    };
    let policy = api.audit_log.as_ref().and_then(|audit| audit.configuration.as_ref()?.policy.as_ref());
    // rke accepts a policy that has a `kind` but no `apiVersion`.
    let policy = policy.filter(|policy| policy["kind"] != "Policy" || policy.get("apiVersion").is_some());
    check_type_meta("audit_log.configuration.policy", policy, "audit.k8s.io/v1", "Policy");
    let admission = api.admission_configuration.as_ref();
    check_type_meta("admission_configuration", admission, "apiserver.config.k8s.io/v1", "AdmissionConfiguration");
}

fn check_etcd(config: &ClusterConfig, diagnostics: &mut DiagnosticList) {
    const S3: &str = "services.etcd.backup_config.s3backupconfig";
    let etcd = config.etcd();
    if !as_slice_or_empty(&etcd.external_urls).is_empty() {
        diagnostics.check_required("services.etcd", "ca_cert", &etcd.ca_cert);
        diagnostics.check_required("services.etcd", "cert", &etcd.cert);
        diagnostics.check_required("services.etcd", "key", &etcd.key);
        diagnostics.check_required("services.etcd", "path", &etcd.path);
    }
    let Some(s3) = etcd.backup_config.as_ref().and_then(|backup| backup.s3_backup_config.as_ref()) else { return };
    diagnostics.check_required(S3, "endpoint", &s3.endpoint);
    diagnostics.check_required(S3, "bucket_name", &s3.bucket_name);
    let contains_certificate = |text: &str| {
        x509_parser::pem::Pem::iter_from_buffer(text.as_bytes())
            .map_while(Result::ok)
            .any(|pem| pem.parse_x509().is_ok())
    };
    if get_non_empty(&s3.custom_ca).is_some_and(|text| !contains_certificate(text)) {
        diagnostics.add_diagnostic(format!("{S3}.custom_ca"), "contains no PEM certificate");
    }
}

fn check_cloud_provider(config: &ClusterConfig, version: &KubernetesVersion, diagnostics: &mut DiagnosticList) {
    let block = config.cloud();
    match CloudProviderKind::from_config(block) {
        Some(CloudProviderKind::Custom) => diagnostics.check_required("cloud_provider", "name", &block.name),
        Some(cloud) if cloud != CloudProviderKind::Aws && !cloud.has_block(block) => {
            diagnostics.add_diagnostic(format!("cloud_provider.{}CloudProvider", cloud.name()), "is required");
        }
        _ => {}
    }
    if block.name.as_str_or_empty() == "aws" && version.is_at_least(27) {
        let error = Diagnostic::new("cloud_provider.name", "Kubernetes 1.27 removed the provider aws");
        diagnostics
            .0
            .push(error.with_fix("use `external-aws` with no `awsCloudProvider`, and deploy AWS's controller"));
    }
}
