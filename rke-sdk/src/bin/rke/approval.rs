//! `--allow`, and the confirmation prompt that replaces it on a terminal.

use std::io::{self, IsTerminal};

use rancher_sdk_core::input::prompt_for_confirmation;
use rke_sdk::plan::{Approval, Loss, RiskKind};

#[derive(clap::Args)]
pub struct ApprovalArgs {
    #[arg(long, value_name = "KIND[=NAME]", value_delimiter = ',', help = describe_allow_flag())]
    pub allow: Vec<Approval>,
}

fn describe_allow_flag() -> String {
    let kinds: Vec<_> = RiskKind::ALL.iter().map(|kind| kind.name()).collect();
    format!("Approve every loss of a kind, or the single loss NAME [kinds: {}]", kinds.join(", "))
}

impl ApprovalArgs {
    /// Returns the `losses` that are neither requested nor covered by `--allow`.
    pub fn find_unapproved<'a>(&self, losses: &'a [Loss]) -> Vec<&'a Loss> {
        losses
            .iter()
            .filter(|loss| !loss.requested && !self.allow.iter().any(|approval| approval.covers(loss)))
            .collect()
    }
}

/// Prints `losses` and prompts for confirmation. Returns their approvals, or none if the user declines or standard
/// input is not a terminal.
pub fn confirm_losses(losses: &[&Loss]) -> io::Result<Vec<Approval>> {
    if losses.is_empty() || !io::stdin().is_terminal() {
        return Ok(vec![]);
    }
    eprintln!("These losses need approval:");
    losses.iter().for_each(|loss| eprintln!("  {loss}"));
    Ok(if prompt_for_confirmation("Continue?")? {
        losses.iter().copied().map(Approval::from).collect()
    } else {
        vec![]
    })
}
