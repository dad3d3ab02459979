//! The `rancherctl` command: arguments and display for `rancher_sdk`, with one module for each group of subcommands.

mod apply;
mod cluster;
mod connection;
mod export;
mod get;
mod mock;
mod output;
mod plan;
mod progress;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use rancher_sdk::manifests::{ManifestError, build_json_schema};

use crate::connection::ConnectionArgs;
use crate::output::{print_json, print_text};

type CommandResult<T = ExitCode> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Manages Rancher from YAML manifests, with no state file.
///
/// The server is that of RANCHER_URL and RANCHER_TOKEN_KEY, or else the Rancher CLI's current one.
#[derive(Parser)]
#[command(name = "rancherctl", version)]
struct Cli {
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check manifests, without a server
    Validate(plan::ValidateArgs),
    /// Show what `apply` would do, and write nothing to the server
    Plan(plan::PlanArgs),
    /// Create and update the objects of the manifests, or execute a saved plan
    Apply(apply::ApplyArgs),
    /// Delete the objects that the set created, and release those that it adopted
    Destroy(apply::DestroyArgs),
    /// Write manifests of a server, of one cluster, or of the objects in a Terraform state
    Export(export::ExportArgs),
    /// List or watch objects
    Get(get::GetArgs),
    /// Import clusters
    #[command(subcommand)]
    Cluster(cluster::ClusterCommand),
    /// Print a kubeconfig that reaches a cluster through Rancher
    Kubeconfig(cluster::KubeconfigArgs),
    /// Print the JSON Schema of a manifest, for an editor
    Schema,
    /// Serve an in-memory Rancher on the loopback interface
    Mock(mock::MockArgs),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

async fn run_command(Cli { connection, command }: Cli) -> CommandResult {
    match command {
        Command::Validate(args) => plan::run_validate(&args),
        Command::Plan(args) => plan::run_plan(&args, &connection).await,
        Command::Apply(args) => apply::run_apply(&args, &connection).await,
        Command::Destroy(args) => apply::run_destroy(&args, &connection).await,
        Command::Export(args) => export::run_export(&args, &connection).await,
        Command::Get(args) => get::run_get(args, &connection).await,
        Command::Cluster(cluster::ClusterCommand::Import(args)) => cluster::run_import(&args, &connection).await,
        Command::Kubeconfig(args) => cluster::run_kubeconfig(&args, &connection).await,
        Command::Schema => print_json(&build_json_schema()).map(|()| ExitCode::SUCCESS),
        Command::Mock(args) => mock::run_mock(&args).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rancherctl", &mut script);
            print_text(String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // clap would exit with 2, which `plan --detailed-exitcode` reserves for a plan with changes.
        Err(usage) => {
            return if usage.print().is_err() || usage.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    Box::pin(run_command(cli)).await.unwrap_or_else(|error| {
        match error.downcast_ref() {
            Some(ManifestError::Invalid(diagnostics)) => {
                diagnostics.iter().for_each(|diagnostic| eprintln!("error: {diagnostic}"))
            }
            _ => eprintln!("error: {error:#}"),
        }
        ExitCode::FAILURE
    })
}

#[cfg(test)]
#[path = "../../../../doc-tests/support/command_reference.rs"]
mod command_reference;

#[test]
fn command_reference_is_current() {
    let introduction = "This page lists every command and flag. [rancherctl](rancherctl.md) explains how to use them.";
    command_reference::assert_reference_is_current(Cli::command(), introduction);
}
