//! The connection details and settings of a provisioned cluster.

use rancher_sdk_core::Secret;

use crate::config::{CheckedConfig, Host};
use crate::models::SystemImages;
use crate::pki::{self, Bundle};
use crate::ports::{self, format_authority};
use crate::state::State;
use crate::{Error, ErrorKind, Result};

/// The outputs of a provisioned cluster, named as in the Pulumi and Terraform resources.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outputs {
    /// The URL of the first control-plane host's API server. `None` if there is no control-plane host.
    pub api_server_url: Option<String>,
    /// The administrator's kubeconfig. `None` if there is no control-plane host.
    #[doc(alias = "internal_kube_config_yaml", alias = "internalKubeConfigYaml", alias = "kubeconfig")]
    pub kube_config_yaml: Option<Secret>,
    /// The administrator's user name.
    pub kube_admin_user: String,
    /// The cluster's CA certificate, in PEM.
    pub ca_crt: String,
    /// The administrator's certificate, in PEM.
    pub client_cert: String,
    /// The administrator's private key, in PEM.
    pub client_key: Secret,
    /// Every certificate with its key. A certificate's name in the bundle is its `id` in the Terraform resource.
    pub certificates: Bundle,
    /// The CIDR range of pod addresses.
    pub cluster_cidr: String,
    /// The address of the cluster's DNS service.
    pub cluster_dns_server: String,
    /// The cluster's DNS domain.
    pub cluster_domain: String,
    /// The hosts with the role `etcd`.
    pub etcd_hosts: Vec<HostOutput>,
    /// The hosts with the role `controlplane`.
    pub control_plane_hosts: Vec<HostOutput>,
    /// The hosts with the role `worker`.
    pub worker_hosts: Vec<HostOutput>,
    /// The hosts that an unfinished run was adding. Empty after a successful `up`.
    pub inactive_hosts: Vec<HostOutput>,
    /// The images of the Kubernetes version, with the config's overrides.
    pub running_system_images: SystemImages,
    /// The config with all defaults filled in, as a `cluster.yml`.
    pub rke_cluster_yaml: Secret,
    /// The content of the state file.
    pub rke_state: Secret,
}

/// A host, and the name of its Node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostOutput {
    /// The host's address in the config.
    pub address: String,
    /// The host's `hostname_override`, or its address if that is not set.
    pub node_name: String,
}

impl Outputs {
    pub(crate) fn new(config: &CheckedConfig, state: &State) -> Result<Self> {
        let certificates = [&state.current, &state.desired]
            .into_iter()
            .map(|section| &section.certificates)
            .find(|bundle| !bundle.is_empty());
        let entries = certificates.and_then(|bundle| Some((bundle, bundle.get(pki::CA)?, bundle.get(pki::ADMIN)?)));
        let (certificates, ca, admin) =
            entries.ok_or_else(|| Error::new(ErrorKind::State, "the state has no certificates"))?;
        let attempted =
            state.desired.config.as_ref().map(|stored| stored.parse()).transpose()?.and_then(|config| config.nodes);
        let inactive = attempted.into_iter().flatten().filter_map(|node| {
            let address = node.address.filter(|address| config.host(address).is_none())?;
            Some(HostOutput { node_name: node.hostname_override.unwrap_or_else(|| address.clone()), address })
        });
        Ok(Self {
            api_server_url: config
                .control_plane_hosts()
                .next()
                .map(|host| format!("https://{}", format_authority(&host.address, ports::API_SERVER))),
            kube_config_yaml: certificates.render_kubeconfig(config).map(Secret::new),
            kube_admin_user: pki::ADMIN.into(),
            ca_crt: ca.certificate_pem.clone(),
            client_cert: admin.certificate_pem.clone(),
            client_key: admin.key_pem.clone(),
            certificates: certificates.clone(),
            cluster_cidr: config.cluster_cidr().into(),
            cluster_dns_server: config.cluster_dns_server().into(),
            cluster_domain: config.cluster_domain().into(),
            etcd_hosts: build_host_outputs(config.etcd_hosts()),
            control_plane_hosts: build_host_outputs(config.control_plane_hosts()),
            worker_hosts: build_host_outputs(config.worker_hosts()),
            inactive_hosts: inactive.collect(),
            running_system_images: config.config().system_images.clone().unwrap_or_default(),
            rke_cluster_yaml: config.config().to_yaml().into(),
            rke_state: String::from_utf8_lossy(&state.to_file_bytes()).into_owned().into(),
        })
    }
}

fn build_host_outputs<'a>(hosts: impl Iterator<Item = &'a Host>) -> Vec<HostOutput> {
    hosts.map(|host| HostOutput { address: host.address.clone(), node_name: host.name.clone() }).collect()
}
