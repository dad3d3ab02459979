//! A node of a validated config.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use rancher_sdk_core::model::{REDACTED, Secret};

use super::accessors::{AsStr, as_slice_or_empty, get_non_empty};
use super::redact::is_key_material;
use crate::models::{BastionHost, Node, Role, Taint, TaintEffect};
use crate::{Error, ErrorKind, Result, ports};

pub(crate) const ETCD_ROLE: &str = "node-role.kubernetes.io/etcd";
pub(crate) const CONTROL_PLANE_ROLE: &str = "node-role.kubernetes.io/controlplane";
pub(crate) const WORKER_ROLE: &str = "node-role.kubernetes.io/worker";
pub(crate) const ROLE_TAINTS: [(&str, TaintEffect); 2] =
    [(ETCD_ROLE, TaintEffect::NoExecute), (CONTROL_PLANE_ROLE, TaintEffect::NoSchedule)];

/// Whether `taint` is the one that the `etcd` or the `controlplane` role implies.
pub(crate) fn is_role_taint(taint: &Taint) -> bool {
    ROLE_TAINTS.iter().any(|(key, effect)| taint.key.as_str_or_empty() == *key && taint.effect.as_ref() == Some(effect))
}

/// A node with its defaults applied.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Host {
    /// The SSH address. It also identifies the host: changing it replaces the host.
    pub address: String,
    /// The address that the other hosts connect to.
    pub internal_address: String,
    /// The Kubernetes node name: `hostname_override`, or else `address`.
    pub name: String,
    /// Whether the host has the role `etcd`.
    pub etcd: bool,
    /// Whether the host has the role `controlplane`.
    pub control_plane: bool,
    /// Whether the host has the role `worker`.
    pub worker: bool,
    /// The path of the Docker socket on the host.
    pub docker_socket: String,
    /// The SSH address and credentials.
    pub ssh: SshTarget,
    /// The configured labels, excluding role labels.
    pub labels: BTreeMap<String, String>,
    /// The configured taints, excluding role taints.
    pub taints: Vec<Taint>,
}

/// An SSH server and the credentials for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SshTarget {
    /// A host name or an IP address.
    pub address: String,
    /// The TCP port. `None` if the config's `port` is not a number from 1 to 65535.
    pub port: Option<u16>,
    /// The user to log in as.
    pub user: String,
    /// A private key, which is preferred to the one at `key_path`.
    pub key: Option<Secret>,
    /// The file of a private key. It may start with `~/`.
    pub key_path: Option<String>,
    /// An OpenSSH certificate for the key.
    pub cert: Option<String>,
    /// The path of an OpenSSH certificate for the key.
    pub cert_path: Option<String>,
    /// Whether keys come from the SSH agent.
    pub use_agent: bool,
}

/// Returns the path in `field`. A private key pasted instead of a path is redacted, since errors quote the path.
fn get_path(field: &Option<String>) -> Option<String> {
    get_non_empty(field).map(|path| if is_key_material(path) { REDACTED } else { path }.to_owned())
}

/// `Node` and `BastionHost` have the same SSH fields, but share no type.
macro_rules! build_ssh_target {
    ($block:expr) => {
        SshTarget {
            address: $block.address.as_str_or_empty().to_owned(),
            port: $block.port.as_str_or_empty().parse().ok().filter(|&port| port != 0),
            user: $block.user.as_str_or_empty().to_owned(),
            key: get_non_empty(&$block.ssh_key).map(Secret::from),
            key_path: get_path(&$block.ssh_key_path),
            cert: get_non_empty(&$block.ssh_cert).map(str::to_owned),
            cert_path: get_path(&$block.ssh_cert_path),
            use_agent: $block.ssh_agent_auth == Some(true),
        }
    };
}

impl SshTarget {
    pub(crate) fn get_port(&self) -> Result<u16> {
        self.port.ok_or_else(|| Error::new(ErrorKind::Config, "the SSH `port` must be between 1 and 65535"))
    }

    pub(super) fn from_bastion(bastion: &BastionHost) -> Option<Self> {
        get_non_empty(&bastion.address).map(|_| build_ssh_target!(bastion))
    }
}

impl Host {
    pub(super) fn from_node(node: &Node) -> Self {
        let address = node.address.as_str_or_empty();
        Self {
            address: address.to_owned(),
            internal_address: get_non_empty(&node.internal_address).unwrap_or(address).to_owned(),
            name: get_non_empty(&node.hostname_override).unwrap_or(address).to_owned(),
            etcd: as_slice_or_empty(&node.role).contains(&Role::Etcd),
            control_plane: as_slice_or_empty(&node.role).contains(&Role::Controlplane),
            worker: as_slice_or_empty(&node.role).contains(&Role::Worker),
            docker_socket: get_non_empty(&node.docker_socket).unwrap_or("/var/run/docker.sock").to_owned(),
            ssh: build_ssh_target!(node),
            labels: node.labels.clone().unwrap_or_default(),
            taints: as_slice_or_empty(&node.taints).to_vec(),
        }
    }

    /// Returns `internal_address` as the host part of a URL: an IPv6 address is in brackets.
    pub(crate) fn get_url_host(&self) -> Cow<'_, str> {
        match self.internal_address.parse::<Ipv6Addr>() {
            Ok(_) => format!("[{}]", self.internal_address).into(),
            Err(_) => self.internal_address.as_str().into(),
        }
    }

    /// Returns the host's etcd member name.
    pub fn get_etcd_member_name(&self) -> String {
        format!("etcd-{}", self.name)
    }

    /// Returns the host's etcd peer URL.
    pub fn get_peer_url(&self) -> String {
        format!("https://{}:{}", self.get_url_host(), ports::ETCD_PEER)
    }

    /// Returns the host's etcd client URL.
    pub(crate) fn get_client_url(&self) -> String {
        format!("https://{}:{}", self.get_url_host(), ports::ETCD_CLIENT)
    }

    /// Returns the name of the host's etcd certificate, such as `kube-etcd-192-0-2-1`.
    pub fn get_etcd_certificate_name(&self) -> String {
        self.format_certificate_name("kube-etcd")
    }

    /// Returns the name of the kubelet's serving certificate.
    pub(crate) fn get_kubelet_certificate_name(&self) -> String {
        self.format_certificate_name("kube-kubelet")
    }

    fn format_certificate_name(&self, prefix: &str) -> String {
        format!("{prefix}-{}", self.internal_address.replace('.', "-").to_lowercase())
    }
}
