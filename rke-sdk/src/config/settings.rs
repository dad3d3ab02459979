//! The settings of a validated config. A setting that has a default is not an `Option`.

use std::net::IpAddr;
use std::time::Duration;

use super::accessors::{AsStr, as_slice_or_empty};
use super::defaults::DRAIN_TIMEOUT_SECONDS;
use super::{CheckedConfig, Diagnostic};
use crate::Result;

/// An etcd cluster that rke does not manage.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ExternalEtcd<'a> {
    /// The client URLs.
    pub urls: &'a [String],
    /// The CA certificate, in PEM.
    pub ca_cert: &'a str,
    /// The API server's client certificate, in PEM.
    pub cert: &'a str,
    /// The private key of `cert`, in PEM.
    pub key: &'a str,
    /// The prefix of this cluster's keys.
    pub path: &'a str,
}

/// The options for draining a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DrainOptions {
    /// Whether pods without a controller may be evicted.
    pub force: bool,
    /// Whether DaemonSet pods are skipped. If `false`, they make the drain fail.
    pub ignore_daemon_sets: bool,
    /// Whether pods with an `emptyDir` may be evicted.
    pub delete_local_data: bool,
    /// The termination grace period in seconds. If negative, each pod's own setting applies.
    pub grace_period: i64,
    /// The timeout for draining one node.
    pub timeout: Duration,
}

fn to_duration(field: Option<i64>, default: i64) -> Duration {
    // The cap keeps a deadline from overflowing.
    Duration::from_secs(field.filter(|&seconds| seconds > 0).unwrap_or(default).min(i32::MAX.into()).unsigned_abs())
}

impl CheckedConfig {
    /// The name of the cluster in its kubeconfig.
    pub fn cluster_name(&self) -> &str {
        self.config().cluster_name.as_str_or_empty()
    }

    /// The pod CIDR. A dual-stack cluster has two, separated by a comma.
    pub fn cluster_cidr(&self) -> &str {
        self.config().controller().cluster_cidr.as_str_or_empty()
    }

    /// The service CIDR. A dual-stack cluster has two, separated by a comma.
    pub fn service_cidr(&self) -> &str {
        self.config().kube_api().service_cluster_ip_range.as_str_or_empty()
    }

    /// The DNS domain of services.
    pub fn cluster_domain(&self) -> &str {
        self.config().kubelet().cluster_domain.as_str_or_empty()
    }

    /// The address of the cluster's DNS service.
    pub fn cluster_dns_server(&self) -> &str {
        self.config().kubelet().cluster_dns_server.as_str_or_empty()
    }

    /// The addresses of the service `kubernetes`: the first of each service range.
    pub fn kubernetes_service_ips(&self) -> &[IpAddr] {
        &self.0.service_ips
    }

    /// Additional subject alternative names for the API server's certificate.
    pub(crate) fn extra_sans(&self) -> &[String] {
        as_slice_or_empty(&self.config().authentication().sans)
    }

    /// Whether requests are authorised by RBAC.
    pub fn is_rbac_enabled(&self) -> bool {
        self.config().authorization().mode.as_str_or_empty() == "rbac"
    }

    /// Whether each kubelet serves with a certificate from the cluster's CA.
    pub(crate) fn has_kubelet_serving_certificates(&self) -> bool {
        self.config().kubelet().generate_serving_certificate == Some(true)
    }

    /// Whether Secrets are encrypted in etcd.
    pub fn is_secrets_encryption_enabled(&self) -> bool {
        self.config().kube_api().secrets_encryption_config.as_ref().is_some_and(|block| block.enabled == Some(true))
    }

    /// Returns the external etcd cluster, if `external_urls` is set.
    pub fn get_external_etcd(&self) -> Option<ExternalEtcd<'_>> {
        let etcd = self.config().etcd();
        let urls = as_slice_or_empty(&etcd.external_urls);
        let [ca_cert, cert, key, path] = [
            etcd.ca_cert.as_str_or_empty(),
            etcd.cert.as_str_or_empty(),
            etcd.key.as_str_or_empty(),
            etcd.path.as_str_or_empty(),
        ];
        (!urls.is_empty()).then_some(ExternalEtcd { urls, ca_cert, cert, key, path })
    }

    /// The user and group IDs that own etcd's files, if not root.
    pub(crate) fn get_etcd_owner(&self) -> Option<(i64, i64)> {
        self.config().etcd().uid.zip(self.config().etcd().gid)
    }

    /// The cloud provider's name, or an empty string.
    pub fn cloud_provider_name(&self) -> &str {
        self.config().cloud().name.as_str_or_empty()
    }

    /// The timeout for applying one add-on.
    pub fn addon_timeout(&self) -> Duration {
        to_duration(self.config().addon_job_timeout, 45)
    }

    /// Whether the ingress controller has a default backend.
    pub(crate) fn has_ingress_default_backend(&self) -> bool {
        self.config().ingress().default_backend == Some(true)
    }

    /// The Docker releases that are known to work with this version, such as `24.0.x`.
    pub fn get_docker_versions(&self) -> Option<&[String]> {
        self.0.metadata.get_docker_versions(self.version())
    }

    /// Whether `server_version`, such as `24.0.9`, is a supported Docker release. Returns `true` if the metadata lists
    /// none.
    pub fn supports_docker_version(&self, server_version: &str) -> bool {
        let parse_release =
            |version: &str| version.split('.').take(2).map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>();
        self.get_docker_versions()
            .is_none_or(|supported| supported.iter().any(|line| parse_release(line) == parse_release(server_version)))
    }

    /// Returns how many of `count` workers may be unavailable concurrently: at least 1.
    ///
    /// # Errors
    /// If the limit is not a positive number or percentage.
    pub fn get_max_unavailable_workers(&self, count: usize) -> Result<usize> {
        Ok(self.resolve_worker_limit(count)?)
    }

    /// Returns how many of `count` control-plane hosts may be unavailable concurrently: at least 1.
    ///
    /// # Errors
    /// If the limit is not a positive number or percentage.
    pub fn get_max_unavailable_control_plane(&self, count: usize) -> Result<usize> {
        Ok(self.resolve_control_plane_limit(count)?)
    }

    pub(crate) fn resolve_worker_limit(&self, count: usize) -> Result<usize, Diagnostic> {
        resolve_max_unavailable("worker", &self.config().upgrades().max_unavailable_worker, count)
    }

    pub(crate) fn resolve_control_plane_limit(&self, count: usize) -> Result<usize, Diagnostic> {
        resolve_max_unavailable("controlplane", &self.config().upgrades().max_unavailable_controlplane, count)
    }

    /// Returns the options for draining a node before its components restart, or `None` if draining is disabled.
    pub fn get_upgrade_drain(&self) -> Option<DrainOptions> {
        (self.config().upgrades().drain == Some(true)).then(|| self.get_drain_input())
    }

    /// Returns the options for draining a node before its removal, regardless of `upgrade_strategy.drain`. `timeout`
    /// and `grace_period` come from `node_drain_input`. Every pod is evicted, since its host and local data are
    /// deleted.
    pub fn get_removal_drain(&self) -> DrainOptions {
        DrainOptions { force: true, ignore_daemon_sets: true, delete_local_data: true, ..self.get_drain_input() }
    }

    /// Returns the options of `node_drain_input`, regardless of `upgrade_strategy.drain`.
    pub(crate) fn get_drain_input(&self) -> DrainOptions {
        let input = self.config().upgrades().node_drain_input.clone();
        let grace_period = input.as_ref().map_or(-1, |input| input.grace_period.unwrap_or_default());
        let input = input.unwrap_or_default();
        DrainOptions {
            force: input.force == Some(true),
            ignore_daemon_sets: input.ignore_daemon_sets != Some(false),
            delete_local_data: input.delete_local_data == Some(true),
            grace_period,
            timeout: to_duration(input.timeout, DRAIN_TIMEOUT_SECONDS),
        }
    }
}

fn resolve_max_unavailable(role: &str, setting: &Option<String>, count: usize) -> Result<usize, Diagnostic> {
    let parse_positive = |digits: &str| digits.parse::<usize>().ok().filter(|&number| number > 0);
    let hosts = match setting.as_deref().unwrap_or("1") {
        percentage if percentage.ends_with('%') => {
            parse_positive(&percentage[..percentage.len() - 1]).map(|percentage| percentage.saturating_mul(count) / 100)
        }
        number => parse_positive(number),
    };
    let key = format!("upgrade_strategy.max_unavailable_{role}");
    hosts.map(|hosts| hosts.max(1)).ok_or_else(|| Diagnostic::new(key, "must be a number or a percentage above zero"))
}
