//! The `rke` command: a thin wrapper around `rke_sdk`, with one module for each subcommand.

mod approval;
mod args;
mod cert;
mod doctor;
mod encrypt;
mod etcd;
mod hints;
mod interrupt;
mod logs;
mod node;
mod offline;
mod operation;
mod plan;
mod progress;
mod remove;
mod s3_args;
mod snapshots;
mod status;
mod up;
mod upgrade;
mod util;
mod version;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The exit code or error of a subcommand.
type CommandResult = Result<ExitCode, Box<dyn std::error::Error + Send + Sync>>;

/// Provisions and runs RKE clusters.
#[derive(Parser)]
#[command(name = "rke", version, disable_version_flag = true)]
struct Cli {
    #[command(flatten)]
    global: args::GlobalArgs,
    /// Print the version
    #[arg(short = 'v', long, action = clap::ArgAction::Version)]
    version: Option<bool>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create the cluster, or update it to match its config
    Up(up::Args),
    /// Show the changes that `up` would apply
    Plan(plan::Args),
    /// Upgrade Kubernetes through each minor version in turn, after a preflight
    Upgrade(upgrade::Args),
    /// Remove the cluster and all of its data from the hosts
    Remove(remove::Args),
    /// Show the version of the cluster's API server
    Version(version::Args),
    /// Show the health of hosts, etcd and components, any drift, and the last snapshot
    Status(status::Args),
    /// Check the config and its hosts for problems, and show the fix for each
    Doctor(doctor::Args),
    /// Show a component's log, merged over its hosts
    Logs(logs::Args),
    /// Drain, restart, patch and clean hosts
    #[command(subcommand)]
    Node(node::Command),
    /// Manage snapshots, and repair etcd
    #[command(subcommand)]
    Etcd(etcd::Command),
    /// Rotate and check certificates
    #[command(subcommand)]
    Cert(cert::Command),
    /// Recover lost files, and accept a changed host key
    #[command(subcommand)]
    Util(util::Command),
    /// Manage the encryption of Secrets
    #[command(subcommand)]
    Encrypt(encrypt::Command),
    #[command(flatten)]
    Offline(offline::Command),
}

async fn run(command: Command, global: &args::GlobalArgs) -> CommandResult {
    match command {
        Command::Up(args) => up::run(args, global).await,
        Command::Plan(args) => plan::run(args, global).await,
        Command::Upgrade(args) => upgrade::run(args, global).await,
        Command::Remove(args) => remove::run(args, global).await,
        Command::Version(args) => version::run(args).await,
        Command::Status(args) => status::run(args, global).await,
        Command::Doctor(args) => doctor::run(args, global).await,
        Command::Logs(args) => logs::run(args, global).await,
        Command::Node(command) => node::run(command, global).await,
        Command::Etcd(command) => etcd::run(command, global).await,
        Command::Cert(command) => cert::run(command, global).await,
        Command::Util(command) => util::run(command, global).await,
        Command::Encrypt(command) => encrypt::run(command, global).await,
        Command::Offline(command) => command.run().await,
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // clap would exit with 2, which `plan --detailed-exitcode` reserves for pending changes.
        Err(usage) => {
            return if usage.print().is_err() || usage.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    run(cli.command, &cli.global).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        error.downcast_ref().into_iter().for_each(hints::print_error_hints);
        ExitCode::FAILURE
    })
}

#[cfg(test)]
#[path = "../../../../doc-tests/support/command_reference.rs"]
mod command_reference;

#[test]
fn command_reference_is_current() {
    let introduction =
        "This page lists every command and flag. For a first cluster, see [Getting started](getting-started-rke.md).";
    command_reference::assert_reference_is_current(<Cli as clap::CommandFactory>::command(), introduction);
}
