//! etcd and its recurring snapshots.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::process::{Extras, Flags, HostRenderer, format_certificate_path, format_key_path, trim_and_deduplicate};
use super::{Component, ContainerSpec, HealthProbe};
use crate::config::Host;
use crate::config::accessors::{AsStr, as_slice_or_empty, get_map_value, get_non_empty};
use crate::models::S3BackupConfig;
use crate::ports::{ETCD_CLIENT, ETCD_PEER};
use crate::version::KubernetesVersion;

const DATA_DIRECTORY: &str = "/var/lib/rancher/etcd/";
const CIPHER_SUITES: &str = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384";

/// Returns the value of etcd's `--initial-cluster` flag for `members`.
pub(crate) fn format_initial_cluster<'a>(members: impl IntoIterator<Item = &'a Host>) -> String {
    let members = members.into_iter().map(|host| format!("{}={}", host.get_etcd_member_name(), host.get_peer_url()));
    members.collect::<Vec<_>>().join(",")
}

/// Returns the database quota, in bytes, of the etcd container `spec`.
pub(crate) fn get_etcd_quota(spec: &ContainerSpec) -> u64 {
    const DEFAULT_QUOTA: u64 = 2 << 30;
    let variable = || spec.env.iter().rev().find_map(|variable| variable.strip_prefix("ETCD_QUOTA_BACKEND_BYTES="));
    match spec.get_flag("quota-backend-bytes").or_else(variable).and_then(|value| value.parse::<i64>().ok()) {
        None | Some(0) => DEFAULT_QUOTA,
        // A negative value disables the quota.
        Some(quota) => quota.try_into().unwrap_or(u64::MAX),
    }
}

/// Whether the snapshot program in `image` reads the cluster's state from the ConfigMap of older `rke` releases, and
/// not from the Secret. If it finds no state, it logs a warning and writes an archive without one.
pub(crate) fn is_snapshot_image_outdated(image: &str) -> bool {
    image.contains("rke-tools")
        && KubernetesVersion::from_image(image).is_some_and(|tools| tools.is_in_range("<0.1.108"))
}

impl HostRenderer<'_> {
    pub(super) fn render_etcd(&self) -> ContainerSpec {
        let extras = Extras::from_config(self.config, Component::Etcd);
        let mut flags = self.build_etcd_base_flags();
        self.add_default_flags(Component::Etcd, &mut flags);
        let mut cmd = vec!["/usr/local/bin/etcd".to_owned()];
        for flag in ["client-cert-auth", "peer-client-cert-auth"] {
            if !flags.0.contains_key(flag) && get_map_value(extras.args, flag).is_none() {
                cmd.push(format!("--{flag}"));
            }
        }
        cmd.extend(extras.build_arguments(flags));
        let binds = [
            self.format_bind(&self.resolve_host_path("/var/lib/etcd"), DATA_DIRECTORY, ""),
            self.format_kubernetes_bind(),
        ];
        ContainerSpec {
            cmd,
            binds: trim_and_deduplicate(binds.iter().chain(extras.binds)),
            env: [&self.build_etcd_env(), extras.env].concat(),
            // rke uses the UID as the GID too.
            user: self.checked.get_etcd_owner().map(|(user, _)| format!("{user}:{user}")).unwrap_or_default(),
            health: Some(HealthProbe {
                tls: true,
                host: self.host.internal_address.clone(),
                port: ETCD_CLIENT,
                path: "/health",
            }),
            ..Self::build_daemon_container(self.checked.etcd_image())
        }
    }

    /// Only a distinct internal address is bound, because a public address can be behind NAT.
    fn get_etcd_listen_address(&self) -> Option<String> {
        (self.host.address != self.host.internal_address).then(|| self.host.get_url_host().into_owned())
    }

    /// An image whose tag has no version is treated as the newest.
    fn is_etcd_older_than(&self, version: &str) -> bool {
        KubernetesVersion::from_image(self.checked.etcd_image())
            .is_some_and(|etcd| etcd.is_in_range(&format!("<{version}")))
    }

    fn build_etcd_base_flags(&self) -> Flags {
        let listen = self.get_etcd_listen_address().unwrap_or_else(|| "0.0.0.0".to_owned());
        let mut advertised = self.host.get_client_url();
        if self.is_etcd_older_than("3.4.3-rancher99") {
            advertised += &format!(",https://{}:4001", self.host.get_url_host());
        }
        let mut flags = Flags::default();
        flags.set("name", self.host.get_etcd_member_name());
        flags.set("data-dir", DATA_DIRECTORY);
        flags.set("listen-client-urls", format!("https://{listen}:{ETCD_CLIENT}"));
        flags.set("listen-peer-urls", format!("https://{listen}:{ETCD_PEER}"));
        flags.set("advertise-client-urls", advertised);
        flags.set("initial-advertise-peer-urls", self.host.get_peer_url());
        flags.set("initial-cluster-token", "etcd-cluster-1");
        flags.set("initial-cluster", format_initial_cluster(self.checked.etcd_hosts()));
        flags.set("initial-cluster-state", "new");
        flags.set("trusted-ca-file", format_certificate_path("kube-ca"));
        flags.set("peer-trusted-ca-file", format_certificate_path("kube-ca"));
        flags.set_key_pair(["cert-file", "key-file"], &self.host.get_etcd_certificate_name());
        flags.set_key_pair(["peer-cert-file", "peer-key-file"], &self.host.get_etcd_certificate_name());
        if !self.is_etcd_older_than("3.4.14-rancher99") {
            flags.set("cipher-suites", CIPHER_SUITES);
        }
        flags
    }

    fn build_etcd_env(&self) -> Vec<String> {
        let (endpoint, fallback) = if self.is_etcd_older_than("3.2.99") {
            ("ETCDCTL_ENDPOINT", "0.0.0.0")
        } else {
            ("ETCDCTL_ENDPOINTS", "127.0.0.1")
        };
        let certificate_name = self.host.get_etcd_certificate_name();
        vec![
            "ETCDCTL_API=3".to_owned(),
            format!("ETCDCTL_CACERT={}", format_certificate_path("kube-ca")),
            format!("ETCDCTL_CERT={}", format_certificate_path(&certificate_name)),
            format!("ETCDCTL_KEY={}", format_key_path(&certificate_name)),
            format!(
                "{endpoint}=https://{}:{ETCD_CLIENT}",
                self.get_etcd_listen_address().as_deref().unwrap_or(fallback)
            ),
            format!("ETCD_UNSUPPORTED_ARCH={}", self.facts.architecture.replace("aarch64", "arm64")),
        ]
    }

    pub(super) fn render_etcd_snapshots(&self) -> ContainerSpec {
        let etcd = self.config.etcd();
        let tls = [
            "--cacert",
            &format_certificate_path("kube-ca"),
            "--cert",
            &format_certificate_path("kube-node"),
            "--key",
            &format_key_path("kube-node"),
        ];
        let command = ["/opt/rke-tools/rke-etcd-backup", "etcd-backup", "save"].iter().chain(&tls);
        let mut spec = ContainerSpec {
            cmd: command
                .chain(&["--name", Component::EtcdSnapshots.name()])
                .map(|&argument| argument.to_owned())
                .collect(),
            env: as_slice_or_empty(&etcd.extra_env).to_vec(),
            binds: vec![self.format_bind("/opt/rke/etcd-snapshots/", "/backup", ""), self.format_kubernetes_bind()],
            ..Self::build_daemon_container(self.checked.snapshot_image())
        };
        spec.set_flag("endpoints", format!("{}:{ETCD_CLIENT}", self.host.get_url_host()));
        let Some(backup) = &etcd.backup_config else {
            spec.set_flag("retention", etcd.retention.as_str_or_empty());
            spec.set_flag("creation", etcd.creation.as_str_or_empty());
            return spec;
        };
        let interval = backup.interval_hours.unwrap_or_default();
        spec.set_flag("creation", format!("{interval}h"));
        spec.set_flag("retention", format!("{}h", interval.saturating_mul(backup.retention.unwrap_or_default())));
        if let Some(s3) = &backup.s3_backup_config {
            add_s3_settings(&mut spec, s3);
        }
        spec
    }
}

fn add_s3_settings(spec: &mut ContainerSpec, s3: &S3BackupConfig) {
    spec.set_flag("s3-backup", true);
    spec.set_flag("s3-endpoint", s3.endpoint.as_str_or_empty());
    spec.set_flag("s3-bucketName", s3.bucket_name.as_str_or_empty());
    spec.set_flag("s3-region", s3.region.as_str_or_empty());
    if let Some(authority) = get_non_empty(&s3.custom_ca) {
        spec.set_flag("s3-endpoint-ca", BASE64_STANDARD.encode(authority));
    }
    if let Some(folder) = get_non_empty(&s3.folder) {
        spec.set_flag("s3-folder", folder);
    }
    if get_non_empty(&s3.access_key).or(get_non_empty(&s3.secret_key)).is_some() {
        spec.env.push(format!("S3_ACCESS_KEY={}", BASE64_STANDARD.encode(s3.access_key.as_str_or_empty())));
        spec.env.push(format!("S3_SECRET_KEY={}", BASE64_STANDARD.encode(s3.secret_key.as_str_or_empty())));
    }
}
