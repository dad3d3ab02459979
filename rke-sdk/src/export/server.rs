//! The settings that apply only to RKE2 servers.

use std::collections::HashSet;
use std::time::Duration;

use rancher_sdk_core::manifest;

use super::{HostExporter, split_scheme};
use crate::config::accessors::{AsStr, as_slice_or_empty, get_non_empty};
use crate::go_compat::yaml::to_yaml;
use crate::models::S3BackupConfig;
use crate::render::{AddonKind, Component, files};

impl HostExporter<'_> {
    pub(super) fn export_server_settings(&mut self) {
        self.export_cluster_settings();
        self.export_addons();
        if self.host.etcd {
            self.export_extras(Component::Etcd, "etcd");
            self.export_snapshots();
        } else if self.checked.get_external_etcd().is_none() {
            self.set_key("disable-etcd", true);
        }
        if !self.host.control_plane {
            ["apiserver", "controller-manager", "scheduler"]
                .iter()
                .for_each(|component| self.set_key(&format!("disable-{component}"), true));
            return;
        }
        self.export_extras(Component::KubeApiserver, "kube-api");
        self.export_extras(Component::KubeControllerManager, "kube-controller");
        self.export_extras(Component::KubeScheduler, "scheduler");
        self.export_admission();
        self.export_audit_log();
        self.export_external_etcd();
    }

    /// Exports the settings that must be equal on all servers; otherwise a server cannot join.
    fn export_cluster_settings(&mut self) {
        let checked = self.checked;
        let ports = checked.config().kube_api().service_node_port_range.as_str_or_empty();
        for (key, value, setting) in [
            ("cluster-cidr", checked.cluster_cidr(), "kube-controller.cluster_cidr"),
            ("service-cidr", checked.service_cidr(), "kube-api.service_cluster_ip_range"),
            ("service-node-port-range", ports, "kube-api.service_node_port_range"),
            ("cluster-dns", checked.cluster_dns_server(), "kubelet.cluster_dns_server"),
            ("cluster-domain", checked.cluster_domain(), "kubelet.cluster_domain"),
        ] {
            self.set_key(key, value);
            self.tracker.mark_handled(&format!("services.{setting}"));
        }
        // Hosts join through a server's internal address, and by default RKE2's certificate has only the node's own
        // name and IPs.
        let servers = checked.control_plane_hosts().chain([self.host]);
        let addresses = servers.flat_map(|host| [&host.address, &host.internal_address]).chain(checked.extra_sans());
        let mut seen = HashSet::new();
        self.set_key("tls-san", addresses.filter(|address| seen.insert(*address)).cloned().collect::<Vec<_>>());
        self.set_key("disable-cloud-controller", !checked.cloud_provider_name().is_empty());
        // RKE2 always encrypts Secrets, and always signs the kubelets' certificates.
        self.tracker.mark_handled(
            "authentication.sans services.kube-api.secrets_encryption_config.enabled \
             services.kubelet.generate_serving_certificate",
        );
    }

    fn export_addons(&mut self) {
        let checked = self.checked;
        match checked.config().network().plugin.as_str_or_empty() {
            plugin @ ("weave" | "aci") => {
                self.set_key("cni", "none");
                self.tracker.report_omitted(
                    "network.plugin",
                    format!("RKE2 does not ship {plugin}; install it, or choose another `cni`"),
                );
            }
            plugin => self.set_key("cni", plugin),
        }
        if AddonKind::KubeDns.is_enabled(checked) {
            self.tracker.report_omitted("dns.provider", "RKE2 runs CoreDNS");
        }
        for (chart, is_enabled) in [
            ("rke2-coredns", AddonKind::CoreDns.is_enabled(checked) || AddonKind::KubeDns.is_enabled(checked)),
            ("rke2-ingress-nginx", AddonKind::Ingress.is_enabled(checked)),
            ("rke2-metrics-server", AddonKind::Metrics.is_enabled(checked)),
        ] {
            if !is_enabled {
                self.append_to_key("disable", chart.to_owned());
            }
        }
        // From 1.36 RKE2 deploys Traefik unless this key is set. Releases that do not have the key skip it.
        self.set_key(
            "ingress-controller",
            if AddonKind::Ingress.is_enabled(checked) { "ingress-nginx" } else { "none" },
        );
        if let Some(text) = get_non_empty(&checked.config().addons) {
            let text = set_default_namespace(text).unwrap_or_else(|error| {
                self.tracker
                    .report_omitted("addons", format!("copied unchanged ({error}); give each object its namespace"));
                text.to_owned()
            });
            self.files.insert("/var/lib/rancher/rke2/server/manifests/rke-user-addon.yaml".to_owned(), text.into());
        }
        self.tracker.mark_handled("network.plugin dns.provider ingress.provider monitoring.provider addons");
    }

    fn export_admission(&mut self) {
        let api = self.checked.config().kube_api();
        let limits_events = api.event_rate_limit.as_ref().is_some_and(|limit| limit.enabled == Some(true));
        let plugins = [("AlwaysPullImages", api.always_pull_images == Some(true)), ("EventRateLimit", limits_events)];
        let plugins: Vec<_> = plugins.into_iter().filter_map(|(name, is_enabled)| is_enabled.then_some(name)).collect();
        // In rke, this flag in `extra_args` overrides `always_pull_images` and `event_rate_limit`.
        if !plugins.is_empty() && !self.checked.config().has_api_flag("enable-admission-plugins") {
            self.append_to_key(
                "kube-apiserver-arg",
                format!("enable-admission-plugins=NodeRestriction,{}", plugins.join(",")),
            );
        }
        self.tracker.mark_handled("services.kube-api.always_pull_images");
        let is_custom = limits_events
            || api.admission_configuration.is_some()
            || api.pod_security_configuration.as_str_or_empty() == "restricted";
        if let Some(text) = files::render_admission_config(self.checked).filter(|_| is_custom) {
            let path = self.add_file(
                "admission.yaml",
                text.replace("pod-security.admission.config.k8s.io/v1beta1", "pod-security.admission.config.k8s.io/v1"),
            );
            self.set_key("pod-security-admission-config-file", path);
            for setting in ["event_rate_limit", "admission_configuration", "pod_security_configuration"] {
                self.tracker.mark_handled(&format!("services.kube-api.{setting}"));
            }
        }
    }

    fn export_audit_log(&mut self) {
        let log = self.checked.config().kube_api().audit_log.as_ref().and_then(|audit| audit.configuration.as_ref());
        let Some((log, policy)) = log.zip(files::render_audit_policy(self.checked)) else {
            return self.tracker.mark_handled("services.kube-api.audit_log");
        };
        let path = self.add_file("audit-policy.yaml", policy);
        self.set_key("audit-policy-file", path);
        let limits = [("maxage", log.max_age), ("maxbackup", log.max_backup), ("maxsize", log.max_size)];
        let string_options = [
            ("path", get_non_empty(&log.path).map(str::to_owned)),
            ("format", get_non_empty(&log.format).map(str::to_owned)),
        ];
        for (name, value) in
            limits.map(|(name, limit)| (name, limit.map(|limit| limit.to_string()))).into_iter().chain(string_options)
        {
            let flag = format!("audit-log-{name}");
            if let Some(value) = value.filter(|_| !self.checked.config().has_api_flag(&flag)) {
                self.append_to_key("kube-apiserver-arg", format!("{flag}={value}"));
            }
        }
        self.tracker.mark_handled("services.kube-api.audit_log");
    }

    fn export_external_etcd(&mut self) {
        let Some(etcd) = self.checked.get_external_etcd() else { return };
        self.set_key("datastore-endpoint", as_slice_or_empty(&self.checked.config().etcd().external_urls).join(","));
        for (part, pem) in [("ca", etcd.ca_cert), ("cert", etcd.cert), ("key", etcd.key)] {
            let path = self.add_file(&format!("datastore-{part}.pem"), pem);
            self.set_key(&format!("datastore-{part}file"), path);
        }
        self.tracker.mark_handled("services.etcd.ca_cert services.etcd.cert services.etcd.key");
        let reason = "exported, but the old cluster must stop using this etcd: RKE2 always writes under /registry";
        self.tracker.report_omitted("services.etcd.external_urls", reason);
    }

    fn export_snapshots(&mut self) {
        let etcd = self.checked.config().etcd();
        self.set_key("etcd-disable-snapshots", etcd.snapshot == Some(false));
        self.tracker.mark_handled("services.etcd.snapshot");
        let parse_duration =
            |text: &str| text.parse::<jiff::SignedDuration>().ok().map(|duration| duration.unsigned_abs());
        let (interval, count, settings) = match &etcd.backup_config {
            Some(backup) => (
                backup
                    .interval_hours
                    .and_then(|hours| Some(Duration::from_secs(u64::try_from(hours).ok()?.checked_mul(3600)?))),
                backup.retention.map(i64::unsigned_abs),
                ["backup_config.interval_hours", "backup_config.retention"],
            ),
            None => {
                let (interval, retention) =
                    (parse_duration(etcd.creation.as_str_or_empty()), parse_duration(etcd.retention.as_str_or_empty()));
                let count = interval
                    .zip(retention)
                    .and_then(|(interval, retention)| retention.as_secs().checked_div(interval.as_secs()));
                (interval, count, ["creation", "retention"])
            }
        };
        let [interval_key, count_key] = settings.map(|setting| format!("services.etcd.{setting}"));
        match interval.map(to_cron_schedule) {
            Some(Some(schedule)) => self.set_key("etcd-snapshot-schedule-cron", schedule),
            _ if etcd.snapshot == Some(false) => {}
            _ => self
                .tracker
                .report_omitted(&interval_key, "no cron schedule has this interval; RKE2's default is every 12 hours"),
        }
        self.set_key("etcd-snapshot-retention", count);
        self.tracker.mark_handled(&format!("{interval_key} {count_key} services.etcd.backup_config.enabled"));
        if let Some(s3) = etcd.backup_config.as_ref().and_then(|backup| backup.s3_backup_config.as_ref()) {
            self.export_s3(s3);
        }
    }

    fn export_s3(&mut self, s3: &S3BackupConfig) {
        self.set_key("etcd-s3", true);
        let (scheme, endpoint) = split_scheme(s3.endpoint.as_str_or_empty());
        self.set_key("etcd-s3-endpoint", endpoint);
        self.set_key("etcd-s3-insecure", scheme.eq_ignore_ascii_case("http"));
        self.set_key("etcd-s3-bucket", s3.bucket_name.as_str_or_empty());
        self.set_key("etcd-s3-region", s3.region.as_str_or_empty());
        self.set_key("etcd-s3-access-key", s3.access_key.as_str_or_empty());
        self.set_key("etcd-s3-secret-key", s3.secret_key.as_str_or_empty());
        self.set_key("etcd-s3-folder", s3.folder.as_str_or_empty());
        if let Some(authority) = get_non_empty(&s3.custom_ca) {
            let path = self.add_file("s3-ca.pem", authority);
            self.set_key("etcd-s3-endpoint-ca", path);
        }
        self.tracker.mark_handled("services.etcd.backup_config.s3backupconfig");
    }
}

/// Sets the namespace `kube-system` on objects that have none, as rke does. RKE2 would use `default`.
fn set_default_namespace(text: &str) -> Result<String, manifest::ParseError> {
    // RKE2 ignores the namespace of any other cluster-scoped object.
    const CLUSTER_SCOPED_KINDS: [&str; 7] = [
        "Namespace",
        "ClusterRole",
        "ClusterRoleBinding",
        "CustomResourceDefinition",
        "StorageClass",
        "PersistentVolume",
        "PriorityClass",
    ];
    let mut objects = manifest::parse_manifest(text)?;
    let mut is_changed = false;
    for object in &mut objects {
        let has_namespace = object["metadata"]["namespace"].as_str().is_some_and(|namespace| !namespace.is_empty());
        if !has_namespace && !CLUSTER_SCOPED_KINDS.iter().any(|kind| object["kind"] == *kind) {
            object["metadata"]["namespace"] = "kube-system".into();
            is_changed = true;
        }
    }
    Ok(if is_changed { objects.iter().map(to_yaml).collect::<Vec<_>>().join("---\n") } else { text.to_owned() })
}

/// Returns `None` unless `interval` divides an hour or a day evenly, because cron cannot express other intervals.
fn to_cron_schedule(interval: Duration) -> Option<String> {
    match (interval.as_secs() / 60, interval.as_secs() % 60) {
        (1440, 0) => Some("0 0 * * *".to_owned()),
        (minutes @ 1..60, 0) if 60 % minutes == 0 => Some(format!("*/{minutes} * * * *")),
        (minutes @ 60.., 0) if minutes % 60 == 0 && 1440 % minutes == 0 => Some(format!("0 */{} * * *", minutes / 60)),
        _ => None,
    }
}
