//! The certificates that a config requires, with the subject and SANs of each.

use std::net::{IpAddr, Ipv4Addr};

use super::{
    ADMIN, APISERVER, CA, CONTROLLER_MANAGER, ETCD_PREFIX, NODE, PROXY, PROXY_CLIENT, REQUEST_HEADER_CA, SCHEDULER,
};
use crate::config::{CheckedConfig, Host};

/// The subject, signer and usage of a leaf certificate.
#[derive(Clone)]
pub(super) struct Profile {
    pub name: String,
    pub common_name: String,
    pub organization: Option<&'static str>,
    pub signer: &'static str,
    pub is_server: bool,
    pub names: AltNames,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct AltNames {
    pub dns: Vec<String>,
    pub ips: Vec<IpAddr>,
}

impl Profile {
    fn new_client(name: &str, common_name: &str, organization: Option<&'static str>) -> Self {
        let (name, common_name) = (name.to_owned(), common_name.to_owned());
        Self { name, common_name, organization, signer: CA, is_server: false, names: AltNames::default() }
    }

    fn new_server(name: &str, common_name: &str, names: AltNames) -> Self {
        Self { is_server: true, names, ..Self::new_client(name, common_name, None) }
    }

    /// Whether a certificate with the SANs `names` matches this profile. The order matters for the API server: if it
    /// differs, `rke` reissues the certificate and restarts the server when it takes the cluster over again.
    pub fn matches_names(&self, names: &AltNames) -> bool {
        match self.name.as_str() {
            APISERVER => *names == self.names,
            name if name.starts_with(ETCD_PREFIX) => names.to_sorted() == self.names.to_sorted(),
            _ => true,
        }
    }
}

impl AltNames {
    fn push(&mut self, name: &str) {
        match name.parse() {
            Ok(ip) => self.ips.push(ip),
            Err(_) => self.dns.push(name.to_owned()),
        }
    }

    fn from_hosts<'a>(hosts: impl IntoIterator<Item = &'a Host>) -> Self {
        let mut names = Self::default();
        for host in hosts {
            names.push(&host.address);
            if host.internal_address != host.address {
                names.push(&host.internal_address);
            }
            if host.name != host.address {
                names.dns.push(host.name.clone());
            }
        }
        names
    }

    fn from_service<'a>(config: &CheckedConfig, hosts: impl Iterator<Item = &'a Host>, extra: &[String]) -> Self {
        let mut names = Self::from_hosts(hosts);
        extra.iter().for_each(|name| names.push(name));
        names.ips.push(Ipv4Addr::LOCALHOST.into());
        names.ips.extend(config.kubernetes_service_ips());
        names.dns.extend(["localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc"].map(String::from));
        names.dns.push(format!("kubernetes.default.svc.{}", config.cluster_domain()));
        names
    }

    fn to_sorted(&self) -> Self {
        let mut sorted = self.clone();
        sorted.dns.sort();
        sorted.ips.sort();
        sorted
    }
}

pub(super) fn build_profiles(config: &CheckedConfig) -> Vec<Profile> {
    let api_names = AltNames::from_service(config, config.control_plane_hosts(), config.extra_sans());
    let mut profiles = vec![
        Profile::new_server(APISERVER, APISERVER, api_names),
        Profile::new_client(CONTROLLER_MANAGER, "system:kube-controller-manager", None),
        Profile::new_client(SCHEDULER, "system:kube-scheduler", None),
        Profile::new_client(PROXY, "system:kube-proxy", None),
        Profile::new_client(NODE, "system:node", Some("system:nodes")),
        Profile::new_client(ADMIN, ADMIN, Some("system:masters")),
        Profile { signer: REQUEST_HEADER_CA, ..Profile::new_server(PROXY_CLIENT, PROXY_CLIENT, AltNames::default()) },
    ];
    let etcd_names = AltNames::from_service(config, config.etcd_hosts(), &[]);
    for host in config.etcd_hosts() {
        profiles.push(Profile::new_server(&host.get_etcd_certificate_name(), "kube-etcd", etcd_names.clone()));
    }
    for host in config.hosts().iter().filter(|_| config.has_kubelet_serving_certificates()) {
        let name = host.get_kubelet_certificate_name();
        profiles.push(Profile::new_server(&name, &name, AltNames::from_hosts([host])));
    }
    profiles
}
