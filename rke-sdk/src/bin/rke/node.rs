//! `rke node`

use std::ffi::OsString;
use std::process::{self, Stdio};
use std::time::Duration;

use rke_sdk::config::Host;
use rke_sdk::render::Component;
use rke_sdk::{CleanOptions, Error, ErrorKind, EvictionOptions, HostSelection, MaintainOptions};

use crate::CommandResult;
use crate::args::{GlobalArgs, create_component_parser, parse_duration};
use crate::operation::OperationArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Cordon hosts and evict their pods
    Drain {
        /// The addresses or names of the hosts
        #[arg(required = true, value_name = "HOST")]
        hosts: Vec<String>,
        #[command(flatten)]
        eviction: EvictionArgs,
        #[command(flatten)]
        operation: OperationArgs,
    },
    /// Make hosts schedulable again
    Uncordon {
        #[command(flatten)]
        hosts: HostArgs,
        #[command(flatten)]
        operation: OperationArgs,
    },
    /// Restart the components on hosts, in batches
    Restart {
        #[command(flatten)]
        hosts: HostArgs,
        /// The components to restart [default: all]
        #[arg(long, value_delimiter = ',', value_parser = create_component_parser())]
        component: Vec<Component>,
        #[command(flatten)]
        operation: OperationArgs,
    },
    /// Take hosts out of service in batches, and run a local command for each
    Maintain(MaintainArgs),
    /// Delete the cluster's containers, keys and etcd data from a host that was removed while it was down
    Clean(CleanArgs),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct HostArgs {
    /// The addresses or names of the hosts
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// Select every host
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct EvictionArgs {
    /// Also evict pods that no controller recreates
    #[arg(long)]
    force: bool,
    /// Also evict pods with an emptyDir volume, whose data is deleted
    #[arg(long, visible_alias = "delete-emptydir-data")]
    delete_local_data: bool,
}

#[derive(clap::Args)]
pub struct MaintainArgs {
    /// The addresses or names of the hosts [default: every host]
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// The program and its arguments. It gets the variables RKE_HOST_ADDRESS, RKE_HOST_NAME, RKE_HOST_USER and
    /// RKE_HOST_PORT
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    /// After the command, wait until the host has rebooted. Use this if the command returns before the host goes down
    #[arg(long)]
    wait_for_reboot: bool,
    /// The timeout for a host to be healthy after the command
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = parse_duration)]
    timeout: Duration,
    /// Only cordon each host, and leave its pods on it
    #[arg(long, conflicts_with_all = ["force", "delete_local_data"])]
    no_drain: bool,
    #[command(flatten)]
    eviction: EvictionArgs,
    #[command(flatten)]
    operation: OperationArgs,
}

#[derive(clap::Args)]
pub struct CleanArgs {
    /// The host's SSH address
    address: String,
    /// The SSH user [default: that of the config's first host]
    #[arg(long)]
    user: Option<String>,
    /// The SSH port [default: that of the config's first host]
    #[arg(long)]
    port: Option<u16>,
    /// The SSH private key [default: that of the config's first host]
    #[arg(long, value_name = "FILE")]
    ssh_key_path: Option<String>,
    #[command(flatten)]
    operation: OperationArgs,
}

impl EvictionArgs {
    fn to_options(&self) -> EvictionOptions {
        EvictionOptions::default().with_force(self.force).with_delete_local_data(self.delete_local_data)
    }
}

fn to_selection(hosts: Vec<String>) -> HostSelection {
    if hosts.is_empty() { HostSelection::All } else { HostSelection::Named(hosts) }
}

pub async fn run(command: Command, global: &GlobalArgs) -> CommandResult {
    match command {
        Command::Drain { hosts, eviction, operation } => {
            let (hosts, options) = (HostSelection::Named(hosts), eviction.to_options());
            operation.run(global, |cluster| cluster.prepare_drain_nodes(hosts, options)).await
        }
        Command::Uncordon { hosts, operation } => {
            operation.run(global, |cluster| cluster.prepare_uncordon_nodes(to_selection(hosts.hosts))).await
        }
        Command::Restart { hosts, component, operation } => {
            operation.run(global, |cluster| cluster.prepare_restart_nodes(to_selection(hosts.hosts), &component)).await
        }
        Command::Maintain(args) => {
            let options = MaintainOptions::default()
                .with_eviction((!args.no_drain).then(|| args.eviction.to_options()))
                .with_wait_for_reboot(args.wait_for_reboot)
                .with_timeout(args.timeout);
            let (hosts, command) = (to_selection(args.hosts), args.command);
            let task = move |host| run_local_command(command.clone(), host);
            args.operation.run(global, |cluster| cluster.prepare_maintain_nodes(hosts, options, task)).await
        }
        Command::Clean(args) => {
            let mut options = args.user.into_iter().fold(CleanOptions::default(), CleanOptions::with_user);
            options = args.port.into_iter().fold(options, CleanOptions::with_port);
            options = args.ssh_key_path.into_iter().fold(options, CleanOptions::with_key_path);
            args.operation.run(global, |cluster| cluster.prepare_clean_node(&args.address, options)).await
        }
    }
}

/// Runs `arguments` without a shell. The host is passed only in variables, so no value of the config is interpreted.
async fn run_local_command(arguments: Vec<OsString>, host: Host) -> rke_sdk::Result<()> {
    let mut command = process::Command::new(&arguments[0]);
    command.args(&arguments[1..]).stdin(Stdio::null()).envs([
        ("RKE_HOST_ADDRESS", host.address),
        ("RKE_HOST_NAME", host.name),
        ("RKE_HOST_USER", host.ssh.user),
        ("RKE_HOST_PORT", host.ssh.port.unwrap_or_default().to_string()),
    ]);
    let program = arguments[0].display();
    match tokio::task::spawn_blocking(move || command.status()).await.map_err(std::io::Error::from).flatten() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::new(ErrorKind::Task, format!("{program} failed with {status}"))),
        Err(cause) => Err(Error::new(ErrorKind::Task, format!("cannot run {program}")).with_source(cause)),
    }
}
