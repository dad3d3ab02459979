//! Runs the hosts as local Docker-in-Docker containers, for testing a config.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bollard::models::{ContainerCreateBody, HostConfig};
use futures::future::{BoxFuture, try_join_all};

use crate::config::accessors::{AsStr, as_slice_or_empty};
use crate::config::{CheckedConfig, ConfigFile, Host};
use crate::engine::ClusterContext;
use crate::engine::waiting::{Check, wait_until};
use crate::metadata::Metadata;
use crate::operations::remove::{HostRemoval, Ownership, PreparedRemove, RemovalTarget};
use crate::remote::docker::Docker;
use crate::remote::transport::{BoxStream, Connector, Dialer, LocalConnector};
use crate::state::State;
use crate::{Error, ErrorKind, Hint, Result};

const NAME_PREFIX: &str = "rke-dind-";
/// Docker listens only on its socket inside the container. `$0` is the storage driver.
const START_SCRIPT: &str = "mount --make-shared / && mount --make-shared /sys && mount --make-shared /var/lib/docker \
    && exec dockerd-entrypoint.sh dockerd --host=unix:///var/run/docker.sock --storage-driver=\"$0\"";

/// Docker in Docker: each node of a config is a privileged container named `rke-dind-ADDRESS`.
///
/// The inner Docker daemons are reached through `docker exec`, so they have no open port.
///
/// ```no_run
/// # async fn example() -> rke_sdk::Result<()> {
/// let cluster = rke_sdk::Cluster::from_file("cluster.yml")?;
/// rke_sdk::Dind::default().start(&cluster).await?.up().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Dind {
    local_connector: LocalConnector,
    storage_driver: Option<String>,
    dns_server: IpAddr,
}

impl Default for Dind {
    fn default() -> Self {
        Self {
            local_connector: LocalConnector::default(),
            storage_driver: None,
            dns_server: Ipv4Addr::new(8, 8, 8, 8).into(),
        }
    }
}

impl Dind {
    /// The image of the hosts.
    pub const IMAGE: &str = "docker:24.0.9-dind";

    /// Sets the storage driver of the inner daemons. The default is the local daemon's driver.
    #[must_use]
    #[doc(alias = "dindStorageDriver", alias = "dind_storage_driver")]
    pub fn with_storage_driver(self, driver: impl Into<String>) -> Self {
        Self { storage_driver: Some(driver.into()), ..self }
    }

    /// Sets the hosts' DNS server, which is used if the local `/etc/resolv.conf` is a symlink. The default is 8.8.8.8.
    #[must_use]
    #[doc(alias = "dindDnsServer", alias = "dind_dns_server")]
    pub fn with_dns_server(self, dns_server: IpAddr) -> Self {
        Self { dns_server, ..self }
    }

    pub(crate) async fn start_hosts(&self, context: &ClusterContext) -> Result<ClusterContext> {
        let config = context.file.check(&Metadata::built_in(), None)?;
        let docker = self.connect_docker().await?;
        docker.ensure_image(Self::IMAGE, &config).await?;
        let starting = config.hosts().iter().map(|host| {
            context.run_activity(
                Some(&host.address),
                "start the host's container",
                self.start_host(&docker, &host.address),
            )
        });
        try_join_all(starting.collect::<Vec<_>>()).await?;
        self.attach_hosts(context).await
    }

    pub(crate) async fn attach_hosts(&self, context: &ClusterContext) -> Result<ClusterContext> {
        let docker = self.connect_docker().await?;
        let addresses = list_container_addresses(&docker).await?;
        let mut file = ConfigFile::clone(&context.file);
        for node in file.config.nodes_mut() {
            let name = format_container_name(node.address.as_str_or_empty());
            let create_missing_error = || {
                Error::new(ErrorKind::Connection, format!("container {name} is not running"))
                    .with_hint(Hint::StartDindHosts)
            };
            let configured_address =
                node.address.replace(addresses.get(&name).cloned().flatten().ok_or_else(create_missing_error)?);
            node.hostname_override =
                node.hostname_override.take().filter(|name| !name.is_empty()).or(configured_address);
        }
        // The conntrack limit is a kernel-wide setting, which a container may not change.
        file.config.services_mut().kubeproxy_mut().extra_args_mut().insert("conntrack-max-per-core".into(), "0".into());
        let mut inner = context.clone();
        inner.connector = Some(Arc::new(DindConnector { docker, addresses }));
        (inner.file, inner.in_docker) = (Arc::new(file), true);
        Ok(inner)
    }

    pub(crate) async fn prepare_removal(&self, context: &ClusterContext) -> Result<PreparedRemove> {
        let docker = self.connect_docker().await?;
        let stored = State::load(context.storage()).await?.and_then(|state| state.desired.config);
        let stored =
            stored.map(|stored| CheckedConfig::from_state(&stored.parse()?, &Metadata::built_in())).transpose()?;
        let configured: Vec<_> = as_slice_or_empty(&context.file.config.nodes)
            .iter()
            .map(|node| format_container_name(node.address.as_str_or_empty()))
            .collect();
        let is_stored = |address: &Option<String>| {
            stored.as_ref().is_some_and(|stored| stored.host(address.as_str_or_empty()).is_some())
        };
        let mut containers = list_container_addresses(&docker).await?;
        containers.retain(|name, address| configured.contains(name) || is_stored(address));
        if stored.is_some() && !containers.values().any(is_stored) {
            let message = "no running container is a host of the state's cluster, so nothing was removed";
            return Err(Error::new(ErrorKind::Refused, message).with_hint(Hint::StartDindHosts));
        }
        let actions = containers.into_iter().map(|(name, address)| {
            let ownership = match (configured.contains(&name), is_stored(&address)) {
                (true, true) => Ownership::Configured,
                (true, false) => Ownership::NoState,
                (false, _) => Ownership::StateOnly,
            };
            HostRemoval { name, ownership, inspection_error: None }
        });
        Ok(PreparedRemove::new(
            RemovalTarget::Containers(Box::new(context.clone()), Box::new(docker)),
            actions.collect(),
        ))
    }

    async fn connect_docker(&self) -> Result<Docker> {
        Docker::connect("localhost", Arc::new(self.local_connector.clone())).await
    }

    async fn start_host(&self, docker: &Docker, address: &str) -> Result<()> {
        let name = format_container_name(address);
        if docker.inspect_container(&name).await?.is_none() {
            let driver = self.storage_driver.clone().or(docker.get_info().await?.driver).unwrap_or_default();
            docker.create_container(&name, self.build_container_spec(address, driver)).await?;
        }
        docker.start_container(&name).await?;
        wait_until(Duration::from_secs(60), "the inner Docker daemon to start", || async {
            let output = docker.exec_command(&name, &["docker", "version"]).await?;
            if output.exit_code == 0 {
                return Ok(Check::Done(()));
            }
            let reason = output.text.lines().last().unwrap_or_default();
            Ok(Check::Pending(format!("{reason}\n{}", docker.get_logs(&name, 5).await?)))
        })
        .await
    }

    fn build_container_spec(&self, address: &str, storage_driver: String) -> ContainerCreateBody {
        let mut binds = vec![
            format!("/var/lib/kubelet-{}:/var/lib/kubelet:shared", format_container_name(address)),
            "/etc/machine-id:/etc/machine-id:ro".to_owned(),
        ];
        // A symlink points to a resolver on the local loopback interface, which a container cannot reach.
        if !Path::new("/etc/resolv.conf").is_symlink() {
            binds.push("/etc/resolv.conf:/etc/resolv.conf:ro".to_owned());
        }
        ContainerCreateBody {
            image: Some(Self::IMAGE.to_owned()),
            hostname: Some(address.to_owned()),
            entrypoint: Some(vec!["sh".to_owned(), "-c".to_owned(), START_SCRIPT.to_owned(), storage_driver]),
            host_config: Some(HostConfig {
                privileged: Some(true),
                binds: Some(binds),
                dns: Some(vec![self.dns_server.to_string()]),
                // Calico does not start without this sysctl.
                sysctls: Some([("net.ipv4.conf.all.rp_filter".to_owned(), "1".to_owned())].into()),
                ..HostConfig::default()
            }),
            ..ContainerCreateBody::default()
        }
    }
}

fn format_container_name(address: &str) -> String {
    format!("{NAME_PREFIX}{address}")
}

/// Returns the IP address of each host container by name. A stopped container has none.
async fn list_container_addresses(docker: &Docker) -> Result<BTreeMap<String, Option<String>>> {
    let containers = docker.list_containers().await?.into_iter().filter_map(|container| {
        let name = container.names?.first()?.trim_start_matches('/').to_owned();
        let address = container.network_settings.and_then(|settings| settings.networks?.remove("bridge")?.ip_address);
        name.starts_with(NAME_PREFIX).then_some((name, address.filter(|address| !address.is_empty())))
    });
    Ok(containers.collect())
}

struct DindConnector {
    docker: Docker,
    addresses: BTreeMap<String, Option<String>>,
}

struct DindDialer {
    docker: Docker,
    name: String,
}

impl Connector for DindConnector {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Arc<dyn Dialer>>> {
        let entry = self.addresses.iter().find(|(_, address)| address.as_str_or_empty() == host.address);
        let dialer =
            entry.map(|(name, _)| Arc::new(DindDialer { docker: self.docker.clone(), name: name.clone() }) as _);
        Box::pin(async {
            dialer.ok_or_else(|| Error::new(ErrorKind::Connection, "no running container has this address"))
        })
    }
}

impl Dialer for DindDialer {
    fn docker(&self) -> BoxFuture<'_, Result<BoxStream>> {
        Box::pin(self.docker.open_exec_stream(&self.name, &["docker", "system", "dial-stdio"]))
    }

    fn tcp<'a>(&'a self, address: &'a str, port: u16) -> BoxFuture<'a, Result<BoxStream>> {
        Box::pin(
            async move { self.docker.open_exec_stream(&self.name, &["nc", "--", address, &port.to_string()]).await },
        )
    }
}
