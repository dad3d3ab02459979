//! The TCP ports of a cluster's components, and `address:port` formatting.

pub(crate) const API_SERVER: u16 = 6443;
pub(crate) const ETCD_CLIENT: u16 = 2379;
pub(crate) const ETCD_PEER: u16 = 2380;
pub(crate) const KUBELET: u16 = 10250;
pub(crate) const KUBELET_HEALTH: u16 = 10248;
pub(crate) const KUBE_PROXY_HEALTH: u16 = 10256;
pub(crate) const CONTROLLER_MANAGER_HTTP: u16 = 10252;
pub(crate) const CONTROLLER_MANAGER_HTTPS: u16 = 10257;
pub(crate) const SCHEDULER_HTTP: u16 = 10251;
pub(crate) const SCHEDULER_HTTPS: u16 = 10259;

/// Returns `address:port`, with an IPv6 `address` in brackets.
pub(crate) fn format_authority(address: &str, port: u16) -> String {
    if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") }
}
