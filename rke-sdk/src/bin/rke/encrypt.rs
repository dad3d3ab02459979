//! `rke encrypt`

use std::process::ExitCode;

use crate::CommandResult;
use crate::args::{ClusterArgs, GlobalArgs};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Encrypt all Secrets with a new key
    RotateKey(ClusterArgs),
}

pub async fn run(Command::RotateKey(args): Command, global: &GlobalArgs) -> CommandResult {
    args.open(global)?.rotate_encryption_key().await?;
    Ok(ExitCode::SUCCESS)
}
