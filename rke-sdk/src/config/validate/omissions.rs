//! Finds the settings that a running cluster uses and that have disappeared from its config.
//!
//! Every key is guarded unless [`get_policy`] exempts it, so an unclassified key requires approval.

use serde_json::Value;

use crate::config::schema::{CLUSTER_SCHEMA, Key, Type};
use crate::config::state_json::{is_empty, to_json};
use crate::models::ClusterConfig;

/// A flag or option whose name contains one of these affects security.
const SECURITY_TERMS: &[&str] = &[
    "account",
    "admission",
    "audit",
    "auth",
    "cert",
    "cipher",
    "encrypt",
    "oidc",
    "password",
    "pids",
    "privileg",
    "protect",
    "seccomp",
    "secur",
    "ssl",
    "streaming",
    "tls",
    "token",
];

/// A flag whose name has one of these words, and no security term, only tunes performance or logging.
const TUNING_WORDS: &[&str] = &[
    "burst",
    "cache",
    "cgroup",
    "cgroups",
    "compaction",
    "concurrent",
    "conntrack",
    "count",
    "duration",
    "elect",
    "eviction",
    "frequency",
    "gates",
    "gc",
    "grace",
    "interval",
    "ipvs",
    "labels",
    "log",
    "logging",
    "manager",
    "max",
    "metrics",
    "min",
    "mode",
    "period",
    "pulls",
    "qps",
    "reserved",
    "resolv",
    "seconds",
    "size",
    "threshold",
    "timeout",
    "ttl",
    "v",
    "vmodule",
    "workers",
];

/// How the omission of a key is handled.
#[derive(Clone, Copy, PartialEq)]
enum OmissionPolicy {
    /// Omitting the key can lose data or weaken security.
    Guarded,
    /// Omitting the key is safe, or the plan's steps declare the loss.
    Exempt,
    /// The entries are a component's flags, each guarded unless it is a tuning flag.
    Flags,
    /// The entries are an add-on's options, each exempt unless it affects security.
    Options,
}

fn get_policy(path: &[&str]) -> OmissionPolicy {
    match path {
        ["ingress", "options" | "extra_args"] | ["network", "options"] => OmissionPolicy::Options,
        ["network", "weave_network_provider", ..] => OmissionPolicy::Guarded,
        ["services", _, "extra_args" | "extra_args_array"] | ["services", "etcd", "extra_env"] => OmissionPolicy::Flags,
        ["services", "etcd" | "kubelet", "extra_binds"] => OmissionPolicy::Guarded,
        // The steps declare these losses.
        ["nodes" | "addons" | "addons_include" | "kubernetes_version" | "prefix_path"]
        | ["services", "etcd", "external_urls" | "path"]
        | ["services", "kube-api", "secrets_encryption_config" | "service_cluster_ip_range"]
        | ["services", "kube-controller", "cluster_cidr"]
        // Access to the hosts, and the behaviour of a run.
        | ["ssh_key_path" | "ssh_cert_path" | "ssh_agent_auth" | "bastion_host" | "ignore_docker_version"]
        | ["addon_job_timeout" | "upgrade_strategy" | "restore" | "rotate_certificates" | "rotate_encryption_key"]
        // Stateless configuration: adding the key again restores it.
        | ["system_images" | "private_registries" | "cluster_name" | "win_prefix_path" | "dns" | "monitoring"]
        | ["enable_cri_dockerd" | "cri_dockerd_stream_server_address" | "cri_dockerd_stream_server_port"]
        | ["ingress" | "network", _]
        | ["authentication", "sans"]
        | ["services", _, "image" | "extra_binds" | "extra_env"]
        | ["services", _, "win_extra_args" | "win_extra_args_array" | "win_extra_binds" | "win_extra_env"]
        | ["services", "kubelet", "infra_container_image" | "fail_swap_on"] => OmissionPolicy::Exempt,
        _ => OmissionPolicy::Guarded,
    }
}

impl OmissionPolicy {
    fn guards_entry(self, name: &str) -> bool {
        let name = name.to_lowercase();
        let affects_security = SECURITY_TERMS.iter().any(|term| name.contains(term));
        match self {
            Self::Guarded => true,
            Self::Exempt => false,
            Self::Flags => affects_security || !name.split(['-', '_']).any(|word| TUNING_WORDS.contains(&word)),
            Self::Options => affects_security,
        }
    }
}

/// One key's value in each of the three configs.
#[derive(Clone, Copy)]
struct ComparedValues<'a> {
    previous: &'a Value,
    desired: &'a Value,
    declared: &'a Value,
}

impl<'a> ComparedValues<'a> {
    fn get_child(self, key: &str) -> ComparedValues<'a> {
        ComparedValues { previous: &self.previous[key], desired: &self.desired[key], declared: &self.declared[key] }
    }

    /// Whether the value changes although the file does not set it.
    fn is_omitted(self) -> bool {
        self.declared.is_null() && self.previous != self.desired
    }
}

/// Returns the key paths of the guarded settings that `previous` has and that change only because `declared` omits them.
///
/// `previous` and `desired` have their defaults filled in; `declared` is `desired` as the user wrote it.
pub(crate) fn find_omitted_settings(
    previous: &ClusterConfig,
    desired: &ClusterConfig,
    declared: &ClusterConfig,
) -> Vec<String> {
    let [previous, desired, declared] = [previous, desired, declared].map(to_json);
    find_omitted_paths(
        &CLUSTER_SCHEMA,
        &[],
        ComparedValues { previous: &previous, desired: &desired, declared: &declared },
    )
}

fn find_omitted_paths(kind: &Type, path: &[&str], values: ComparedValues) -> Vec<String> {
    let policy = get_policy(path);
    if policy == OmissionPolicy::Exempt || is_empty(values.previous) || values.previous == values.desired {
        return vec![];
    }
    let own_path = |is_omitted: bool| Vec::from_iter(is_omitted.then(|| path.join(".")));
    let entry_path = |name: &str| policy.guards_entry(name).then(|| format!("{}.{name}", path.join(".")));
    match kind {
        // An explicit `enabled: false`, `{}` or `[]` is intentional.
        Type::Struct(_) if values.declared["enabled"] == false => vec![],
        Type::Map(_) | Type::List(_) | Type::Raw if !values.declared.is_null() && is_empty(values.declared) => vec![],
        Type::Struct(keys) => {
            let find_in_key =
                |key: &Key| find_omitted_paths(&key.value, &[path, &[key.yaml]].concat(), values.get_child(key.json));
            let omitted: Vec<String> = keys.iter().flat_map(find_in_key).collect();
            if values.desired.is_null() { own_path(!omitted.is_empty()) } else { omitted }
        }
        Type::Map(_) => {
            let names = values.previous.as_object().into_iter().flat_map(|entries| entries.keys());
            names.filter(|name| values.get_child(name).is_omitted()).filter_map(|name| entry_path(name)).collect()
        }
        Type::List(_) if policy == OmissionPolicy::Flags => {
            let remaining = list_variable_names(values.desired);
            let names = list_variable_names(values.previous).into_iter();
            names.filter(|name| !remaining.contains(name)).filter_map(entry_path).collect()
        }
        Type::List(_) | Type::Raw => {
            own_path(values.is_omitted() || is_strict_subset_of_previous(values.previous, values.desired))
        }
        _ => own_path(values.is_omitted()),
    }
}

fn list_variable_names(variables: &Value) -> Vec<&str> {
    let entries = variables.as_array().into_iter().flatten().filter_map(Value::as_str);
    entries.filter_map(|entry| entry.split('=').next()).collect()
}

/// Whether `desired` equals `previous` with some keys or items removed.
fn is_strict_subset_of_previous(previous: &Value, desired: &Value) -> bool {
    is_subset(desired, previous) && !is_subset(previous, desired)
}

fn is_subset(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, value)| is_subset(value, &whole[key])),
        Value::Array(items) => {
            items.iter().all(|item| whole.as_array().into_iter().flatten().any(|other| is_subset(item, other)))
        }
        _ => part == whole || is_empty(part) && is_empty(whole),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::CheckedConfig;
    use crate::metadata::Metadata;

    fn find_omitted(previous_yaml: &str, declared_yaml: &str) -> Vec<String> {
        let nodes = "nodes: [{address: a, user: u, role: [etcd, controlplane]}]";
        let parse = |yaml: &str| ClusterConfig::from_yaml(&format!("{nodes}\n{yaml}")).unwrap();
        let validate = |yaml: &str| CheckedConfig::new(&parse(yaml), &Metadata::built_in(), None).unwrap();
        find_omitted_settings(validate(previous_yaml).config(), validate(declared_yaml).config(), &parse(declared_yaml))
    }

    #[test]
    fn omitted_security_and_data_settings_are_found() {
        for (service, setting, expected_key) in [
            ("kube-api", "always_pull_images: true", "always_pull_images"),
            ("kube-api", "pod_security_configuration: restricted", "pod_security_configuration"),
            ("kube-api", "event_rate_limit: {enabled: true}", "event_rate_limit"),
            ("kube-api", "extra_args: {encryption-provider-config: /a}", "extra_args.encryption-provider-config"),
            ("kube-api", "extra_args: {audit-log-maxage: 90}", "extra_args.audit-log-maxage"),
            ("kubelet", "extra_args: {root-dir: /data}", "extra_args.root-dir"),
            ("kubelet", "extra_args: {a-future-flag: 1}", "extra_args.a-future-flag"),
            ("etcd", "extra_binds: ['/mnt/wal:/wal']", "extra_binds"),
            ("etcd", "extra_env: [ETCD_CIPHER_SUITES=a]", "extra_env.ETCD_CIPHER_SUITES"),
            ("etcd", "retention: 720h", "retention"),
            ("etcd", "backup_config: {s3backupconfig: {endpoint: e, bucket_name: b}}", "backup_config"),
        ] {
            let omitted = find_omitted(&format!("services: {{{service}: {{{setting}}}}}"), "");
            assert_eq!(omitted, [format!("services.{service}.{expected_key}")]);
        }
    }

    #[test]
    fn omitted_pod_security_policy_is_found() {
        let version = "kubernetes_version: v1.24.17-rancher1-1";
        let enforced = format!("{version}\nservices: {{kube-api: {{pod_security_policy: true}}}}");
        assert_eq!(find_omitted(&enforced, version), ["services.kube-api.pod_security_policy"]);
        assert_eq!(find_omitted(&enforced, &enforced.replace("true", "false")), [""; 0]);
    }

    #[test]
    fn removed_list_item_is_omission() {
        let binds = |list: &str| format!("services: {{etcd: {{extra_binds: [{list}]}}}}");
        assert_eq!(find_omitted(&binds("'/a:/a', '/b:/b'"), &binds("'/a:/a'")), ["services.etcd.extra_binds"]);
        assert_eq!(find_omitted(&binds("'/a:/a'"), &binds("'/c:/a'")), [""; 0]);
    }

    #[test]
    fn explicit_values_and_tuning_flags_are_not_omissions() {
        for (previous, declared) in [
            ("kube-api: {always_pull_images: true}", "kube-api: {always_pull_images: false}"),
            ("kube-api: {event_rate_limit: {enabled: true}}", "kube-api: {event_rate_limit: {enabled: false}}"),
            ("kube-api: {extra_args: {anonymous-auth: false}}", "kube-api: {extra_args: {anonymous-auth: true}}"),
            ("kube-api: {audit_log: {enabled: true}}", ""),
            ("etcd: {extra_binds: ['/a:/a']}", "etcd: {extra_binds: []}"),
            ("kubelet: {extra_args: {max-pods: 200, v: 3, eviction-hard: a}, extra_env: [A=b]}", ""),
        ] {
            let omitted = find_omitted(&format!("services: {{{previous}}}"), &format!("services: {{{declared}}}"));
            assert_eq!(omitted, [""; 0], "{previous}");
        }
    }
}
