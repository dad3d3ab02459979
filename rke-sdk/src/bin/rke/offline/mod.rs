//! The subcommands that connect to no host.

mod check;
mod config;
mod export;
mod get_config;
mod questions;

use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, CommandFactory as _, Subcommand};
use rke_sdk::config::{CheckedConfig, ConfigFile};
use rke_sdk::metadata::{Metadata, MetadataSource};
use rke_sdk::models::ClusterConfig;
use rke_sdk::state::State;
use rke_sdk::storage::FileStorage;

pub use self::get_config::GetConfig;
use crate::CommandResult;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Subcommand)]
pub enum Command {
    /// Validate a config offline
    Validate(check::Validate),
    /// Print the defaulted config, each host's containers, files and labels, and the add-ons, as JSON
    Render(check::Render),
    /// List the images that a config needs, for mirroring
    Images(check::Images),
    /// Write a new config, or list versions and their images
    Config(config::Config),
    /// Write the configuration of another distribution
    #[command(subcommand)]
    Export(export::Export),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub async fn run(self) -> CommandResult {
        match self {
            Self::Validate(command) => command.run().await,
            Self::Render(command) => command.run().await,
            Self::Images(command) => command.run().await,
            Self::Config(command) => command.run().await,
            Self::Export(command) => command.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "rke", &mut script);
                print_output(script)
            }
        }
    }
}

#[derive(Args)]
struct ConfigArgs {
    /// The cluster's config file
    #[arg(long, env = "RKE_CONFIG", default_value = "cluster.yml", value_name = "FILE")]
    config: PathBuf,
}

/// A config validated against the local metadata, and against its state file if one exists.
struct LoadedConfig {
    checked: CheckedConfig,
    metadata: Metadata,
    /// Empty if there is no state file.
    state: State,
}

impl ConfigArgs {
    async fn load_config(&self) -> Result<LoadedConfig, BoxError> {
        let mut file = ConfigFile::read(&self.config)?;
        // As in rke, only `--ignore-docker-version` has an effect, not the config key.
        file.config.ignore_docker_version = None;
        let metadata = MetadataSource::from_env().load_local()?;
        let state = State::load(&FileStorage::beside(&self.config)).await?.unwrap_or_default();
        // An upgrade to a version that is not in the built-in table is not an error here: `up` downloads the metadata.
        let needs_download = |running: &ClusterConfig| {
            file.config.kubernetes_version.as_deref().is_some_and(|version| {
                let is_upgrade = !version.is_empty() && running.kubernetes_version.as_deref() != Some(version);
                is_upgrade && !metadata.has_templates() && metadata.images(version).is_none()
            })
        };
        let running = state.get_running_config()?.filter(|running| !needs_download(running));
        // A misspelt key is often the cause of the error.
        let checked = file.check(&metadata, running.as_ref()).inspect_err(|_| print_warnings(&file.warnings))?;
        Ok(LoadedConfig { checked, metadata, state })
    }
}

fn print_warnings(warnings: impl IntoIterator<Item = impl std::fmt::Display>) {
    warnings.into_iter().for_each(|warning| eprintln!("warning: {warning}"));
}

/// Writes `text` to stdout. A broken pipe, as from `head`, is not an error.
fn print_output(text: impl AsRef<[u8]>) -> CommandResult {
    match std::io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn print_lines(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> CommandResult {
    print_output(lines.into_iter().map(|line| format!("{line}\n")).collect::<String>())
}

fn reject_existing_path(path: &Path) -> Result<(), BoxError> {
    if path.exists() { Err(format!("{} exists, and is not overwritten", path.display()).into()) } else { Ok(()) }
}

/// Atomically creates a file of mode 0600. Fails if `path` exists.
fn create_private_file(path: &Path, content: &[u8]) -> Result<(), BoxError> {
    reject_existing_path(path)?;
    let created = rancher_sdk_core::input::create_private_file(path, &mut &content[..]);
    created.map(drop).map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}
