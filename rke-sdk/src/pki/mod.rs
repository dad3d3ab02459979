//! A cluster's certificates and keys, as `rke` names and stores them.

mod bundle;
pub(crate) mod custom;
mod files;
mod issue;
mod profiles;
mod reassemble;
pub(crate) mod rotation;
#[cfg(test)]
mod tests;
mod x509;

pub use self::bundle::{Bundle, Entry, Expiry};
pub(crate) use self::files::{
    PUBLIC_MODE, SIGNER_SUFFIX, SSL_DIRECTORY, has_common_certificate, is_etcd_certificate_usable, is_etcd_file,
};
pub(crate) use self::issue::ensure_certificates;
pub(crate) use self::reassemble::reassemble_bundles;
pub use self::rotation::Service;
pub(crate) use self::x509::CLOCK_SKEW;

/// A certificate that expires within this time causes a warning.
pub(crate) const EXPIRY_MARGIN: jiff::SignedDuration = jiff::SignedDuration::from_hours(30 * 24);

pub(crate) const CA: &str = "kube-ca";
pub(crate) const REQUEST_HEADER_CA: &str = "kube-apiserver-requestheader-ca";
pub(crate) const APISERVER: &str = "kube-apiserver";
pub(crate) const PROXY_CLIENT: &str = "kube-apiserver-proxy-client";
pub(crate) const SERVICE_ACCOUNT: &str = "kube-service-account-token";
pub(crate) const CONTROLLER_MANAGER: &str = "kube-controller-manager";
pub(crate) const SCHEDULER: &str = "kube-scheduler";
pub(crate) const PROXY: &str = "kube-proxy";
pub(crate) const NODE: &str = "kube-node";
pub(crate) const ADMIN: &str = "kube-admin";
pub(crate) const ETCD_CLIENT: &str = "kube-etcd-client";
pub(crate) const ETCD_CLIENT_CA: &str = "kube-etcd-client-ca";
/// The prefix of an etcd member's certificate name, which is followed by the host's internal address.
pub(crate) const ETCD_PREFIX: &str = "kube-etcd-";
pub(crate) const KUBELET_PREFIX: &str = "kube-kubelet-";
