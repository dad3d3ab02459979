//! `rke version`, which needs only the kubeconfig.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use rke_sdk::storage::FileStorage;

use crate::CommandResult;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's config file. The kubeconfig is read from the same directory
    #[arg(long, env = "RKE_CONFIG", default_value = "cluster.yml", value_name = "FILE")]
    config: PathBuf,
}

pub async fn run(args: Args) -> CommandResult {
    let version = rke_sdk::fetch_server_version(&FileStorage::beside(&args.config)).await?;
    writeln!(io::stdout(), "Server Version: {version}")?;
    Ok(ExitCode::SUCCESS)
}
