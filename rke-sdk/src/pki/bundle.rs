//! The state file's `certificatesBundle`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use rancher_sdk_core::Secret;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::x509::Certificate;
use super::{ADMIN, APISERVER, CA, ETCD_PREFIX, KUBELET_PREFIX, NODE, SERVICE_ACCOUNT, SSL_DIRECTORY};
use crate::config::CheckedConfig;
use crate::ports::{self, format_authority};
use crate::{Error, ErrorKind, Result};

/// A cluster's certificates, by name: `kube-ca`, `kube-admin` and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bundle(pub(crate) BTreeMap<String, Entry>);

/// One certificate with its key, and the names under which `rke` deploys them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Entry {
    /// The certificate. During a CA rotation, it is followed by the other trusted CA certificate.
    #[serde(rename = "certificatePEM")]
    pub certificate_pem: String,
    /// The private key. Empty for an external CA.
    #[serde(rename = "keyPEM")]
    pub key_pem: Secret,
    /// A kubeconfig that uses this certificate, or empty.
    pub config: Secret,
    /// The entry's name in the bundle.
    pub name: String,
    /// A label, which is not always the certificate's own common name.
    pub common_name: String,
    /// The certificate's organization.
    pub ou_name: String,
    /// The environment variable in which `rke` passes the certificate.
    pub env_name: String,
    /// The certificate's path in the containers.
    pub path: String,
    /// The environment variable in which `rke` passes the key.
    pub key_env_name: String,
    /// The key's path in the containers.
    pub key_path: String,
    /// The environment variable in which `rke` passes the kubeconfig.
    pub config_env_name: String,
    /// The kubeconfig's path.
    pub config_path: String,
}

/// The expiry time of a certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expiry {
    /// The certificate's name in the bundle.
    pub name: String,
    /// The end of the certificate's validity period.
    pub not_after: Timestamp,
}

impl Entry {
    pub(crate) fn new(name: &str, certificate_pem: String, key_pem: Secret) -> Self {
        let (common_name, organization) = match name {
            NODE => ("system:node".to_owned(), "system:nodes"),
            ADMIN => (name.to_owned(), "system:masters"),
            SERVICE_ACCOUNT => (name.to_owned(), ""),
            _ => (format!("system:{name}"), ""),
        };
        let env_name = name.to_uppercase().replace('-', "_");
        let mut entry = Self {
            certificate_pem,
            key_pem,
            name: name.to_owned(),
            common_name,
            ou_name: organization.to_owned(),
            path: format!("{SSL_DIRECTORY}/{name}.pem"),
            key_env_name: format!("{env_name}_KEY"),
            key_path: format!("{SSL_DIRECTORY}/{name}-key.pem"),
            env_name,
            ..Self::default()
        };
        let is_per_host = name.starts_with(ETCD_PREFIX) || name.starts_with(KUBELET_PREFIX);
        if !is_per_host && ![CA, APISERVER, SERVICE_ACCOUNT].contains(&name) {
            let credentials = [&format!("{SSL_DIRECTORY}/{CA}.pem"), &entry.path, &entry.key_path];
            entry.config = format_kubeconfig("127.0.0.1", "local", name, "", credentials).into();
            entry.config_env_name = format!("KUBECFG_{}", entry.env_name);
            entry.config_path = format!("{SSL_DIRECTORY}/kubecfg-{name}.yaml");
        }
        entry
    }

    pub(crate) fn has_key(&self) -> bool {
        !self.key_pem.expose().is_empty()
    }

    pub(super) fn parse_certificate(&self) -> Result<Certificate> {
        Certificate::parse_first(&self.certificate_pem).map_err(|error| error.context(&self.name))
    }
}

impl Bundle {
    /// Returns the entry called `name`.
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.0.get(name)
    }

    /// Iterates over the entries, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry))
    }

    /// Whether there are no certificates.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the expiry times in ascending order. The service account certificate is omitted: only its key is used.
    pub fn list_expiries(&self) -> Vec<Expiry> {
        let expiry = |(name, entry): (&str, &Entry)| {
            Some(Expiry { name: name.to_owned(), not_after: entry.parse_certificate().ok()?.not_after })
        };
        let mut expiries: Vec<_> =
            self.iter().filter(|(name, _)| *name != SERVICE_ACCOUNT).filter_map(expiry).collect();
        expiries.sort_by_key(|expiry| expiry.not_after);
        expiries
    }

    pub(crate) fn require_entry(&self, name: &str) -> Result<&Entry> {
        let message = || format!("the certificate bundle has no entry {name}");
        self.get(name).ok_or_else(|| Error::new(ErrorKind::Certificate, message()))
    }

    pub(crate) fn insert(&mut self, name: &str, certificate_pem: String, key_pem: Secret) {
        self.0.insert(name.to_owned(), Entry::new(name, certificate_pem, key_pem));
    }

    /// Returns an error for the first certificate that cannot be parsed.
    pub(crate) fn validate_certificates(&self) -> Result<()> {
        let present = self.0.values().filter(|entry| !entry.certificate_pem.is_empty());
        present.map(Entry::parse_certificate).try_for_each(|certificate| certificate.map(drop))
    }

    /// Renders the admin kubeconfig, with the first control-plane host as the server.
    pub(crate) fn render_kubeconfig(&self, config: &CheckedConfig) -> Option<String> {
        self.render_kubeconfig_for_address(config.cluster_name(), &config.control_plane_hosts().next()?.address)
    }

    pub(crate) fn render_kubeconfig_for_address(&self, cluster: &str, address: &str) -> Option<String> {
        let (ca, admin) = (self.get(CA)?, self.get(ADMIN)?);
        let data =
            [&ca.certificate_pem, &admin.certificate_pem, admin.key_pem.expose()].map(|pem| STANDARD.encode(pem));
        Some(format_kubeconfig(address, cluster, ADMIN, "-data", data.each_ref()))
    }

    /// Stores the complete kubeconfig and its `location` in the admin entry. Other entries refer to files by path.
    pub(crate) fn embed_kubeconfig(&mut self, config: &CheckedConfig, location: &str) {
        if let Some(kubeconfig) = self.render_kubeconfig(config)
            && let Some(admin) = self.0.get_mut(ADMIN)
        {
            admin.config = kubeconfig.into();
            // `location` depends on the working directory, so it is set only once to keep the state stable.
            if admin.config_path.starts_with(SSL_DIRECTORY) {
                location.clone_into(&mut admin.config_path);
            }
        }
    }
}

/// `suffix` is empty when the credentials are paths, and `-data` when they are inline.
fn format_kubeconfig(
    address: &str,
    cluster: &str,
    user: &str,
    suffix: &str,
    [ca, certificate, key]: [&String; 3],
) -> String {
    let server = Value::from(format!("https://{}", format_authority(address, ports::API_SERVER)));
    let (user, cluster) = (Value::from(format!("{user}-{cluster}")), Value::from(cluster));
    format!(
        "apiVersion: v1
kind: Config
clusters:
- cluster:
    api-version: v1
    certificate-authority{suffix}: {ca}
    server: {server}
  name: {cluster}
contexts:
- context:
    cluster: {cluster}
    user: {user}
  name: {cluster}
current-context: {cluster}
users:
- name: {user}
  user:
    client-certificate{suffix}: {certificate}
    client-key{suffix}: {key}"
    )
}
