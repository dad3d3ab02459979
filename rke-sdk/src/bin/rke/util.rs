//! `rke util`

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use rancher_sdk_core::input::prompt_for_confirmation;
use rke_sdk::{Cluster, RecoveredFile};

use crate::CommandResult;
use crate::args::{ClusterArgs, GlobalArgs};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Rebuild the state file and the kubeconfig from the hosts
    GetStateFile(ClusterArgs),
    /// Write the kubeconfig from the state file
    GetKubeconfig(ClusterArgs),
    /// Write a cluster.yml from a state file, a snapshot or Terraform's state
    GetConfig(crate::offline::GetConfig),
    /// Trust a host's new SSH key
    AcceptHostKey {
        #[command(flatten)]
        cluster: ClusterArgs,
        /// The host, as ADDRESS or ADDRESS:PORT
        host: String,
        /// The new key's fingerprint, as SHA256:... [default: show the current key and prompt for confirmation]
        fingerprint: Option<String>,
    },
}

pub async fn run(command: Command, global: &GlobalArgs) -> CommandResult {
    match command {
        Command::GetStateFile(cluster) => print_recovered_file(&cluster.open(global)?.recover_state().await?, global)?,
        Command::GetKubeconfig(cluster) => {
            print_recovered_file(&cluster.open(global)?.recover_kubeconfig().await?, global)?
        }
        Command::GetConfig(command) => return command.run().await,
        Command::AcceptHostKey { cluster, host, fingerprint: Some(fingerprint) } => {
            cluster.open(global)?.accept_host_key(&host, &fingerprint).await?;
        }
        Command::AcceptHostKey { cluster, host, fingerprint: None } => {
            return accept_current_key(&cluster.open(global)?, &host, global).await;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Pins the key that `host` presents, if `known_hosts` lists it or the operator confirms its fingerprint.
async fn accept_current_key(cluster: &Cluster, host: &str, global: &GlobalArgs) -> CommandResult {
    let key = cluster.fetch_host_key(host).await?;
    let description = format!("the {} key {} of {}", key.algorithm, key.fingerprint, key.host);
    let is_pinned = key.pinned_fingerprint.as_ref() == Some(&key.fingerprint);
    if !is_pinned && !key.is_in_known_hosts {
        let instructions = format!(
            "{} presents the {} key {} (pinned: {}).\nCheck that this command lists it on the host's console:\n  \
             cat /etc/ssh/ssh_host_*_key.pub | ssh-keygen -lf -",
            key.host,
            key.algorithm,
            key.fingerprint,
            key.pinned_fingerprint.as_deref().unwrap_or("none")
        );
        if !io::stdin().is_terminal() {
            let command = format!("rke util accept-host-key '{}' {}", key.host, key.fingerprint);
            return Err(format!("nothing was pinned. {instructions}\nThen run:\n  {command}").into());
        }
        if !prompt_for_confirmation(&format!("{instructions}\nPin this key?"))? {
            return Err("nothing was pinned".into());
        }
    }
    key.pin(cluster.storage()).await?;
    if !global.quiet {
        writeln!(io::stdout(), "{} {description}", if is_pinned { "Already pinned:" } else { "Pinned" })?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print_recovered_file(recovered: &RecoveredFile, global: &GlobalArgs) -> io::Result<()> {
    if global.quiet {
        return Ok(());
    }
    match &recovered.backup {
        Some(backup) => writeln!(io::stdout(), "Wrote {}; the previous file is {backup}", recovered.location)?,
        None => writeln!(io::stdout(), "Wrote {}", recovered.location)?,
    }
    if !recovered.config_changes.is_empty() {
        writeln!(
            io::stdout(),
            "The config differs from the cluster's, and `rke up` would apply it. Cluster -> config:"
        )?;
    }
    recovered.config_changes.iter().try_for_each(|change| writeln!(io::stdout(), "  {change}"))
}
