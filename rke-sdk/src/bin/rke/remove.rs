//! `rke remove`

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use rancher_sdk_core::input::prompt_for_confirmation;
use rke_sdk::PreparedRemove;

use crate::CommandResult;
use crate::approval::{ApprovalArgs, confirm_losses};
use crate::args::{GlobalArgs, PlacementArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    placement: PlacementArgs,
    /// Skip the confirmation prompt. Losses that need --allow are not approved
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    approvals: ApprovalArgs,
}

pub async fn run(args: Args, global: &GlobalArgs) -> CommandResult {
    let cluster = args.placement.open(global)?;
    let mut removal = match args.placement.build_dind() {
        Some(dind) => dind.prepare_remove(&cluster).await?,
        None => cluster.prepare_remove().await?,
    };
    let losses = removal.losses();
    if !(args.force && global.quiet) {
        eprintln!("Removing the cluster of {}:", args.placement.cluster.config.display());
        losses.iter().for_each(|loss| eprintln!("  {loss}"));
    }
    if !args.force {
        if !io::stdin().is_terminal() {
            return Err("nothing was removed: standard input is not a terminal, and --force is not given".into());
        }
        if !prompt_for_confirmation("Remove the cluster and all of its data?")? {
            return Err("nothing was removed: the confirmation was declined".into());
        }
        removal =
            confirm_losses(&args.approvals.find_unapproved(&losses))?.into_iter().fold(removal, PreparedRemove::allow);
    }
    args.approvals.allow.into_iter().fold(removal, PreparedRemove::allow).apply().await?;
    if !global.quiet {
        writeln!(io::stdout(), "Cluster removed successfully")?;
    }
    Ok(ExitCode::SUCCESS)
}
