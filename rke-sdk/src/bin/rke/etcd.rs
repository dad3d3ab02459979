//! `rke etcd`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use rke_sdk::UpOptions;
use rke_sdk::snapshot::{RestoreOptions, SaveOptions};

use crate::CommandResult;
use crate::approval::{ApprovalArgs, confirm_losses};
use crate::args::{ClusterArgs, GlobalArgs};
use crate::operation::OperationArgs;
use crate::s3_args::S3Args;
use crate::snapshots;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save a snapshot on every etcd host, and in S3 if a bucket is configured
    SnapshotSave(SaveArgs),
    /// Restore the cluster from a snapshot
    SnapshotRestore(RestoreArgs),
    #[command(flatten)]
    Snapshots(snapshots::Command),
    /// Compact etcd, defragment one member at a time, and clear the alarm NOSPACE
    Defrag(OperationArgs),
    /// Rebuild etcd from one surviving member's data, after the quorum is lost
    Recover {
        /// The address or name of the host whose data is kept
        #[arg(long, value_name = "HOST")]
        from: String,
        #[command(flatten)]
        operation: OperationArgs,
    },
}

#[derive(clap::Args)]
pub struct SaveArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The snapshot's name [default: rke_etcd_snapshot_TIME]
    #[arg(long)]
    name: Option<String>,
    /// Replace an existing snapshot of that name, on the hosts and in S3
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    s3: S3Args,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The snapshot's name
    #[arg(long, required_unless_present = "file")]
    name: Option<String>,
    /// Restore this local archive
    #[arg(long, conflicts_with_all = ["name", "s3"], value_name = "ZIP")]
    file: Option<PathBuf>,
    /// Use the certificates and keys in the state file instead of those in the snapshot
    #[arg(long)]
    use_local_state: bool,
    /// Load all certificates from --cert-dir
    #[arg(long)]
    custom_certs: bool,
    /// The directory for --custom-certs [default: NAME_certs, next to NAME.yml]
    #[arg(long, value_name = "DIRECTORY")]
    cert_dir: Option<PathBuf>,
    #[command(flatten)]
    approvals: ApprovalArgs,
    #[command(flatten)]
    s3: S3Args,
}

pub async fn run(command: Command, global: &GlobalArgs) -> CommandResult {
    match command {
        Command::SnapshotSave(args) => save_snapshot(args, global).await,
        Command::SnapshotRestore(args) => restore_snapshot(args, global).await,
        Command::Snapshots(command) => snapshots::run(command, global).await,
        Command::Defrag(operation) => operation.run(global, |cluster| cluster.prepare_defragment_etcd()).await,
        Command::Recover { from, operation } => {
            operation.run(global, |cluster| cluster.prepare_recover_etcd(&from)).await
        }
    }
}

async fn save_snapshot(args: SaveArgs, global: &GlobalArgs) -> CommandResult {
    let options =
        args.name.into_iter().fold(SaveOptions::default(), SaveOptions::with_name).with_overwrite(args.overwrite);
    let options = args.s3.into_bucket_config(global)?.into_iter().fold(options, SaveOptions::with_s3);
    let saved = args.cluster.open(global)?.save_snapshot(options).await?;
    if !global.quiet {
        let locations: Vec<_> = saved.hosts.into_iter().chain(saved.s3_url).collect();
        writeln!(io::stdout(), "Saved {} ({} bytes) on {}", saved.name, saved.size, locations.join(", "))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn restore_snapshot(args: RestoreArgs, global: &GlobalArgs) -> CommandResult {
    let mut up_options = args.approvals.allow.into_iter().fold(UpOptions::default(), UpOptions::allow);
    if args.custom_certs {
        up_options =
            up_options.with_custom_certificates(args.cluster.get_certificate_directory(args.cert_dir.as_ref()));
    }
    let mut options = RestoreOptions::default().with_local_state(args.use_local_state);
    options = args.s3.into_bucket_config(global)?.into_iter().fold(options, RestoreOptions::with_s3);
    options = args.file.iter().fold(options, RestoreOptions::with_file);
    let name = args.name.or(args.file.map(|file| file.display().to_string())).unwrap_or_default();
    let cluster = args.cluster.open(global)?;
    let restore = |up_options| cluster.restore_snapshot(&name, options.clone().with_up_options(up_options));
    if let Err(error) = restore(up_options.clone()).await {
        let approvals = confirm_losses(&Vec::from_iter(error.unapproved_losses()))?;
        if approvals.is_empty() {
            return Err(error.into());
        }
        restore(approvals.into_iter().fold(up_options, UpOptions::allow)).await?;
    }
    Ok(ExitCode::SUCCESS)
}
