//! The flags and the review step that all maintenance subcommands share.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use rke_sdk::{Cluster, PreparedOperation};

use crate::CommandResult;
use crate::approval::{ApprovalArgs, confirm_losses};
use crate::args::{ClusterArgs, GlobalArgs};

#[derive(clap::Args)]
pub struct OperationArgs {
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// Print the plan, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    approvals: ApprovalArgs,
}

impl OperationArgs {
    /// Opens the cluster, and [executes](Self::execute) the operation that `prepare` returns.
    pub async fn run<F: Future<Output = rke_sdk::Result<PreparedOperation>>>(
        self,
        global: &GlobalArgs,
        prepare: impl FnOnce(&Cluster) -> F,
    ) -> CommandResult {
        let operation = prepare(&self.cluster.open(global)?).await?;
        self.execute(operation, global).await
    }

    /// Prints the plan for `--dry-run`, and otherwise applies it with the approvals from `--allow` or the prompt.
    pub async fn execute(self, operation: PreparedOperation, global: &GlobalArgs) -> CommandResult {
        if self.dry_run || operation.plan().is_empty() {
            let plan = operation.plan().to_string();
            operation.discard().await;
            if self.dry_run || !global.quiet {
                writeln!(io::stdout(), "{plan}")?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        let unapproved = self.approvals.find_unapproved(operation.plan().risks());
        if !unapproved.is_empty() && io::stdin().is_terminal() {
            eprintln!("{}", operation.plan());
        }
        let approvals = confirm_losses(&unapproved)?.into_iter().chain(self.approvals.allow);
        approvals.fold(operation, PreparedOperation::allow).apply().await?;
        Ok(ExitCode::SUCCESS)
    }
}
