//! The subcommands of `rke etcd` that list, download, verify and prune snapshots.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use rancher_sdk_core::input::prompt_for_confirmation;
use rke_sdk::snapshot::{self, LookupOptions, PruneOptions, SnapshotKind};
use rke_sdk::{Cluster, Error};

use crate::CommandResult;
use crate::args::{ClusterArgs, GlobalArgs, parse_duration};
use crate::operation::OperationArgs;
use crate::plan::OutputFormat;
use crate::s3_args::S3Args;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the snapshots on the etcd hosts and in S3
    #[command(name = "snapshot-list")]
    List {
        /// The output format
        #[arg(short, long, value_enum, default_value_t)]
        output: OutputFormat,
        #[command(flatten)]
        locations: LocationArgs,
    },
    /// Download a valid copy of a snapshot
    #[command(name = "snapshot-download")]
    Download {
        /// The snapshot's name
        #[arg(long)]
        name: String,
        /// The file to create [default: NAME.zip]
        #[arg(long, value_name = "ZIP")]
        file: Option<PathBuf>,
        #[command(flatten)]
        locations: LocationArgs,
    },
    /// Verify every copy of a snapshot, or a local archive
    #[command(name = "snapshot-verify")]
    Verify {
        /// The snapshot's name
        #[arg(long, required_unless_present = "file")]
        name: Option<String>,
        /// Verify this local archive
        #[arg(long, conflicts_with_all = ["name", "s3"], value_name = "ZIP")]
        file: Option<PathBuf>,
        #[command(flatten)]
        locations: LocationArgs,
    },
    /// Delete snapshots from the etcd hosts and S3; by default, the expired automatic ones
    #[command(name = "snapshot-prune")]
    Prune(PruneArgs),
}

#[derive(clap::Args)]
pub struct LocationArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    s3: S3Args,
}

#[derive(clap::Args)]
pub struct PruneArgs {
    /// Delete the snapshot with this name; can be repeated
    #[arg(long)]
    name: Vec<String>,
    /// Keep the newest COUNT snapshots of each kind, and delete the rest
    #[arg(long, value_name = "COUNT")]
    keep: Option<usize>,
    /// Delete only snapshots that are older than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    older_than: Option<Duration>,
    /// The kinds to which --keep and --older-than apply [default: automatic]
    #[arg(long, value_enum, value_delimiter = ',')]
    kind: Vec<KindArg>,
    /// Skip the confirmation prompt. Losses that need --allow are not approved
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    operation: OperationArgs,
    #[command(flatten)]
    s3: S3Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum KindArg {
    Automatic,
    Manual,
    Recurring,
}

impl LocationArgs {
    fn open(self, global: &GlobalArgs) -> Result<(Cluster, LookupOptions), Box<dyn std::error::Error + Send + Sync>> {
        let bucket = self.s3.into_bucket_config(global)?;
        Ok((self.cluster.open(global)?, bucket.into_iter().fold(LookupOptions::default(), LookupOptions::with_s3)))
    }
}

pub async fn run(command: Command, global: &GlobalArgs) -> CommandResult {
    match command {
        Command::List { output, locations } => {
            let (cluster, options) = locations.open(global)?;
            let list = cluster.list_snapshots(options).await?;
            match output {
                OutputFormat::Json => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&list.snapshots)?)?,
                OutputFormat::Text => write!(io::stdout(), "{list}")?,
            }
            Error::join(list.errors).map_err(|error| error.context("the list is incomplete"))?;
        }
        Command::Download { name, file, locations } => {
            let path = file.unwrap_or_else(|| format!("{}.zip", name.trim_end_matches(".zip")).into());
            let (cluster, options) = locations.open(global)?;
            let size = cluster.download_snapshot(&name, path.clone(), options).await?;
            if !global.quiet {
                writeln!(io::stdout(), "Downloaded {} ({size} bytes)", path.display())?;
            }
        }
        Command::Verify { name, file, locations } => return verify_copies(name, file, locations, global).await,
        Command::Prune(args) => return prune_snapshots(args, global).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn verify_copies(
    name: Option<String>,
    file: Option<PathBuf>,
    locations: LocationArgs,
    global: &GlobalArgs,
) -> CommandResult {
    let copies = match file {
        Some(path) => vec![snapshot::verify_file(&path).await],
        None => {
            let (cluster, options) = locations.open(global)?;
            cluster.verify_snapshot(&name.unwrap_or_default(), options).await?
        }
    };
    for copy in &copies {
        let result = match &copy.error {
            Some(error) => format!("FAILED: {}", error.to_summary()),
            None if copy.has_state => "valid".into(),
            None => "valid, but a restore also needs the state file".into(),
        };
        writeln!(io::stdout(), "{}: {result}", copy.location)?;
    }
    Ok(if copies.iter().all(|copy| copy.error.is_none()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn prune_snapshots(args: PruneArgs, global: &GlobalArgs) -> CommandResult {
    let kinds = args.kind.iter().map(|kind| match kind {
        KindArg::Automatic => SnapshotKind::Automatic,
        KindArg::Manual => SnapshotKind::Manual,
        KindArg::Recurring => SnapshotKind::Recurring,
    });
    let mut options = kinds.fold(PruneOptions::default(), PruneOptions::with_kind);
    options = args.name.into_iter().fold(options, PruneOptions::with_name);
    options = args.keep.into_iter().fold(options, PruneOptions::with_kept_count);
    options = args.older_than.into_iter().fold(options, PruneOptions::with_min_age);
    options = args.s3.into_bucket_config(global)?.into_iter().fold(options, PruneOptions::with_s3);
    let operation = args.operation.cluster.open(global)?.prepare_prune_snapshots(options).await?;
    if !(args.operation.dry_run || operation.plan().is_empty() || args.force && global.quiet) {
        eprintln!("{}", operation.plan());
        let problem = match args.force {
            true => None,
            false if !io::stdin().is_terminal() => Some("standard input is not a terminal, and --force is not given"),
            false => (!prompt_for_confirmation("Delete these snapshots?")?).then_some("the confirmation was declined"),
        };
        if let Some(problem) = problem {
            operation.discard().await;
            return Err(format!("nothing was deleted: {problem}").into());
        }
    }
    args.operation.execute(operation, global).await
}
