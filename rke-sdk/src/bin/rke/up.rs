//! `rke up`

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use rke_sdk::{PreparedUp, UpOptions};

use crate::CommandResult;
use crate::approval::{ApprovalArgs, confirm_losses};
use crate::args::{ChangeArgs, GlobalArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    approvals: ApprovalArgs,
    /// Only generate a new cluster's certificates and state file
    #[arg(long)]
    init: bool,
}

pub async fn run(args: Args, global: &GlobalArgs) -> CommandResult {
    let mut cluster = args.change.placement.open(global)?;
    if let Some(dind) = args.change.placement.build_dind() {
        cluster = dind.start(&cluster).await?;
    }
    let options = args.approvals.allow.iter().cloned().fold(args.change.to_up_options(), UpOptions::allow);
    if args.init {
        cluster.init(options).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let prepared = cluster.prepare_up(options).await?;
    let unapproved = args.approvals.find_unapproved(prepared.plan().risks());
    if !unapproved.is_empty() && io::stdin().is_terminal() {
        eprintln!("{}", prepared.plan());
    }
    let prepared = confirm_losses(&unapproved)?.into_iter().fold(prepared, PreparedUp::allow);
    let is_empty = prepared.plan().is_empty();
    prepared.apply().await?;
    if !global.quiet {
        // Existing scripts match this last line of `rke`'s output.
        writeln!(
            io::stdout(),
            "{}Finished building Kubernetes cluster successfully",
            if is_empty { "No changes.\n" } else { "" }
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
