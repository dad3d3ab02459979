//! The successive bundles of a certificate rotation.
//!
//! A CA is replaced in three rounds, so that the components trust each other throughout: add the new CA to the trusted
//! set, reissue the leaf certificates from it, then remove the old CA. Extra bundle entries record the current round,
//! so an interrupted rotation can resume.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use rancher_sdk_core::Secret;

use super::issue::generate_keys;
use super::profiles::build_profiles;
use super::{
    APISERVER, Bundle, CA, CONTROLLER_MANAGER, ETCD_PREFIX, KUBELET_PREFIX, NODE, PROXY, REQUEST_HEADER_CA, SCHEDULER,
    ensure_certificates, x509,
};
use crate::config::CheckedConfig;
use crate::{Error, ErrorKind, Result};

pub(super) const AUTHORITIES: [&str; 2] = [CA, REQUEST_HEADER_CA];

/// A component whose certificates can be rotated separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Service {
    /// Every member's certificate.
    Etcd,
    /// The API server's own certificate.
    KubeApiserver,
    /// The controller manager's client certificate.
    KubeControllerManager,
    /// The scheduler's client certificate.
    KubeScheduler,
    /// kube-proxy's client certificate.
    KubeProxy,
    /// The client certificate that all kubelets share, and their serving certificates.
    Kubelet,
}

impl Service {
    const ALL: [Self; 6] = [
        Self::Etcd,
        Self::KubeApiserver,
        Self::KubeControllerManager,
        Self::KubeScheduler,
        Self::KubeProxy,
        Self::Kubelet,
    ];

    /// Returns the name that `rke cert rotate --service` accepts.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::KubeApiserver => APISERVER,
            Self::KubeControllerManager => CONTROLLER_MANAGER,
            Self::KubeScheduler => SCHEDULER,
            Self::KubeProxy => PROXY,
            Self::Kubelet => "kubelet",
        }
    }

    pub(crate) fn owns_certificate(self, certificate: &str) -> bool {
        match self {
            Self::Etcd => certificate.starts_with(ETCD_PREFIX),
            Self::Kubelet => certificate == NODE || certificate.starts_with(KUBELET_PREFIX),
            _ => certificate == self.name(),
        }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Service {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|service| service.name() == name).ok_or_else(|| {
            let valid_names = Self::ALL.map(Self::name).join(", ");
            Error::new(ErrorKind::Config, format!("unknown service {name:?}; expected one of {valid_names}"))
        })
    }
}

fn format_next_name(authority: &str) -> String {
    format!("{authority}-next")
}

fn format_previous_name(authority: &str) -> String {
    format!("{authority}-previous")
}

pub(crate) fn has_expired(bundle: &Bundle, name: &str) -> bool {
    let certificate = bundle.get(name).and_then(|entry| entry.parse_certificate().ok());
    certificate.is_some_and(|certificate| certificate.not_after < Timestamp::now())
}

pub(crate) fn has_expired_ca(bundle: &Bundle) -> bool {
    AUTHORITIES.iter().any(|name| has_expired(bundle, name))
}

pub(crate) fn is_replacing_ca(bundle: &Bundle) -> bool {
    bundle.get(&format_next_name(CA)).or(bundle.get(&format_previous_name(CA))).is_some()
}

/// Whether both bundles have the certificate `name`, with different keys.
pub(crate) fn has_new_key(old: &Bundle, new: &Bundle, name: &str) -> bool {
    old.get(name).zip(new.get(name)).is_some_and(|(old, new)| old.key_pem != new.key_pem)
}

/// Issues new keys and certificates for the leaves that match `is_selected`, and for those that have expired.
pub(crate) async fn renew_certificates(
    config: &CheckedConfig,
    bundle: &Bundle,
    kubeconfig_location: &str,
    is_selected: impl Fn(&str) -> bool,
) -> Result<Bundle> {
    let mut retained = bundle.clone();
    for leaf in build_profiles(config).iter().filter(|leaf| is_selected(&leaf.name) || has_expired(bundle, &leaf.name))
    {
        retained.0.remove(&leaf.name);
    }
    ensure_certificates(config, &retained, kubeconfig_location).await
}

/// Renews the expired certificates, including the CAs. Returns `bundle` unchanged if it does not have the CA's key.
pub(crate) async fn renew_expired(
    config: &CheckedConfig,
    bundle: &Bundle,
    kubeconfig_location: &str,
) -> Result<Bundle> {
    match bundle.require_entry(CA)?.has_key() {
        false => Ok(bundle.clone()),
        true if has_expired_ca(bundle) => replace_ca_in_one_round(config, bundle, kubeconfig_location).await,
        true => renew_certificates(config, bundle, kubeconfig_location, |_| false).await,
    }
}

/// Replaces the CAs in a single round. For an expired CA, whose certificates no component trusts any more.
pub(crate) async fn replace_ca_in_one_round(
    config: &CheckedConfig,
    bundle: &Bundle,
    kubeconfig_location: &str,
) -> Result<Bundle> {
    let mut bundle = bundle.clone();
    for (name, key) in AUTHORITIES.into_iter().zip(generate_keys(AUTHORITIES.len()).await?) {
        bundle.0.retain(|entry, _| *entry != format_next_name(name) && *entry != format_previous_name(name));
        bundle.insert(name, x509::self_sign_ca(name, &key)?, key);
    }
    renew_certificates(config, &bundle, kubeconfig_location, |_| true).await
}

/// Returns the bundle for the next round of a CA rotation.
pub(crate) async fn advance_ca_rotation(
    config: &CheckedConfig,
    current: &Bundle,
    kubeconfig_location: &str,
) -> Result<Bundle> {
    let mut bundle = current.clone();
    let switches_signer = current.get(&format_next_name(CA)).is_some();
    let mut keys = generate_keys(if is_replacing_ca(current) { 0 } else { AUTHORITIES.len() }).await?;
    for name in AUTHORITIES {
        let signer = current.require_entry(name)?;
        let (certificate, key) = (signer.parse_certificate()?.to_pem(), signer.key_pem.clone());
        if let Some(new) = bundle.0.remove(&format_next_name(name)) {
            bundle.insert(name, new.certificate_pem + &certificate, new.key_pem);
            bundle.insert(&format_previous_name(name), certificate, Secret::default());
        } else if let Some(new_key) = keys.pop() {
            let new = x509::self_sign_ca(name, &new_key)?;
            bundle.insert(name, certificate + &new, key);
            bundle.insert(&format_next_name(name), new, new_key);
        } else {
            bundle.0.remove(&format_previous_name(name));
            bundle.insert(name, certificate, key);
        }
    }
    renew_certificates(config, &bundle, kubeconfig_location, |_| switches_signer).await
}
