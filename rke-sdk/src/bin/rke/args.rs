//! Flags that several subcommands share.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures::future::BoxFuture;
use jiff::SpanRelativeTo;
use rke_sdk::config::{ConfigFile, Host};
use rke_sdk::models::{ClusterConfig, Node, Role};
use rke_sdk::render::Component;
use rke_sdk::storage::FileStorage;
use rke_sdk::transport::{Connector, Dialer, LocalConnector};
use rke_sdk::{Cluster, Dind, Error, ErrorKind, UpOptions};

use crate::{interrupt, progress};

const LOCALHOST: &str = "127.0.0.1";

/// Parses a duration such as `90s`, `15m` or `30d`. A day has 24 hours.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<jiff::Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    duration.and_then(Duration::try_from).map_err(|_| "expected a duration such as 90s, 15m, 12h or 30d".into())
}

/// Returns a parser of the container names of the components that run.
pub fn create_component_parser() -> impl TypedValueParser<Value = Component> {
    let names = Component::ALL.into_iter().filter(|&component| component != Component::Sidekick).map(Component::name);
    PossibleValuesParser::new(names).try_map(|name| Component::from_name(&name).ok_or("unknown component"))
}

/// Flags that apply to every subcommand.
#[derive(Args)]
pub struct GlobalArgs {
    /// Also report the start of each step
    #[arg(short, long, global = true, visible_alias = "trace")]
    pub debug: bool,
    /// Report only errors
    #[arg(short, long, global = true)]
    pub quiet: bool,
}

/// Flags that select the cluster.
#[derive(Args)]
pub struct ClusterArgs {
    /// The cluster's config file
    #[arg(long, env = "RKE_CONFIG", default_value = "cluster.yml", value_name = "FILE")]
    pub config: PathBuf,
    /// Use the SSH keys of the agent at SSH_AUTH_SOCK
    #[arg(long)]
    pub ssh_agent_auth: bool,
    /// Do not warn about an unsupported Docker version
    #[arg(long)]
    pub ignore_docker_version: bool,
}

/// Flags that select the cluster, and optionally run its hosts on the local machine.
#[derive(Args)]
pub struct PlacementArgs {
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// Use this machine's Docker as the only host, with all roles
    #[arg(long)]
    local: bool,
    /// Run each host as a container on this machine
    #[arg(long, conflicts_with = "local")]
    dind: bool,
    /// The Docker storage driver in the --dind containers [default: the local daemon's driver]
    #[arg(long, value_name = "DRIVER")]
    dind_storage_driver: Option<String>,
    /// The DNS server of the --dind containers, if /etc/resolv.conf is a symlink [default: 8.8.8.8]
    #[arg(long, value_name = "ADDRESS")]
    dind_dns_server: Option<IpAddr>,
}

/// The flags that `plan` and `up` share.
#[derive(Args)]
pub struct ChangeArgs {
    #[command(flatten)]
    pub placement: PlacementArgs,
    /// Only add and remove workers, and change labels and add-ons
    #[arg(long)]
    update_only: bool,
    /// Do not check that new hosts can reach etcd and the API
    #[arg(long)]
    disable_port_check: bool,
    /// Load all certificates from --cert-dir
    #[arg(long)]
    custom_certs: bool,
    /// The directory for --custom-certs [default: NAME_certs, next to NAME.yml]
    #[arg(long, value_name = "DIRECTORY")]
    cert_dir: Option<PathBuf>,
}

impl ClusterArgs {
    /// Opens the cluster with a progress display and cancellation on Ctrl-C.
    pub fn open(&self, global: &GlobalArgs) -> rke_sdk::Result<Cluster> {
        Ok(self.build_cluster(ConfigFile::read(&self.config)?, global))
    }

    /// Returns `cert_dir`, or else `rke`'s default directory for custom certificates.
    pub fn get_certificate_directory(&self, cert_dir: Option<&PathBuf>) -> PathBuf {
        cert_dir.cloned().unwrap_or_else(|| {
            let mut directory = self.config.with_extension("").into_os_string();
            directory.push("_certs");
            directory.into()
        })
    }

    fn build_cluster(&self, mut file: ConfigFile, global: &GlobalArgs) -> Cluster {
        if self.ssh_agent_auth {
            file.config.ssh_agent_auth = Some(true);
        }
        if self.ignore_docker_version {
            file.config.ignore_docker_version = Some(true);
        }
        Cluster::new(file, FileStorage::beside(&self.config))
            .on_event(progress::create_listener(global))
            .with_cancellation(interrupt::create_cancellation_token())
    }
}

impl PlacementArgs {
    pub fn open(&self, global: &GlobalArgs) -> rke_sdk::Result<Cluster> {
        if !self.local {
            return self.cluster.open(global);
        }
        let path = &self.cluster.config;
        let mut file = if path.exists() { ConfigFile::read(path)? } else { ClusterConfig::default().into() };
        let node = Node::builder()
            .address(LOCALHOST)
            .user("root")
            .role([Role::Controlplane, Role::Worker, Role::Etcd])
            .build();
        file.config.nodes = Some(vec![node.with_hostname_override("localhost")]);
        Ok(self.cluster.build_cluster(file, global).with_connector(LocalhostConnector(LocalConnector::default())))
    }

    /// Like [`open`](Self::open), and with `--dind` connects to the existing host containers.
    pub async fn attach(&self, global: &GlobalArgs) -> rke_sdk::Result<Cluster> {
        let cluster = self.open(global)?;
        match self.build_dind() {
            Some(dind) => dind.attach(&cluster).await,
            None => Ok(cluster),
        }
    }

    pub fn build_dind(&self) -> Option<Dind> {
        let dind = self.dind_storage_driver.iter().fold(Dind::default(), Dind::with_storage_driver);
        self.dind.then(|| self.dind_dns_server.into_iter().fold(dind, Dind::with_dns_server))
    }
}

/// The connector of `--local`. It rejects the remote hosts of a state, so that their steps never run on this machine.
struct LocalhostConnector(LocalConnector);

impl Connector for LocalhostConnector {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, rke_sdk::Result<Arc<dyn Dialer>>> {
        if host.address == LOCALHOST {
            return self.0.connect(host);
        }
        let message = "the state belongs to a cluster with remote hosts, which --local does not connect to";
        Box::pin(async move { Err(Error::new(ErrorKind::Config, message)) })
    }
}

impl ChangeArgs {
    pub fn to_up_options(&self) -> UpOptions {
        let options = UpOptions::default().with_update_only(self.update_only).with_port_check(!self.disable_port_check);
        match self.custom_certs {
            true => options
                .with_custom_certificates(self.placement.cluster.get_certificate_directory(self.cert_dir.as_ref())),
            false => options,
        }
    }
}
