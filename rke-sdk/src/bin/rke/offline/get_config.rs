//! `rke util get-config`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use rke_sdk::config::ConfigFile;
use rke_sdk::metadata::MetadataSource;
use rke_sdk::state::State;
use rke_sdk::storage::{FileStorage, Item};

use super::{
    BoxError, ConfigArgs, create_private_file, print_lines, print_output, print_warnings, reject_existing_path,
};
use crate::CommandResult;

const MAX_STATE_BYTES: usize = 256 << 20;

#[derive(Args)]
pub struct GetConfig {
    #[command(flatten)]
    file: ConfigArgs,
    /// Read this state file instead of the one in the config's directory
    #[arg(long, group = "source", value_name = "FILE")]
    state: Option<PathBuf>,
    /// Read the state in this etcd snapshot
    #[arg(long, group = "source", value_name = "ZIP")]
    snapshot: Option<PathBuf>,
    /// Read the state of Terraform's rke provider, as `terraform state pull` prints it
    #[arg(long, group = "source", value_name = "FILE")]
    terraform: Option<PathBuf>,
    /// The address of the rke_cluster, if the Terraform state has several
    #[arg(long, requires = "terraform", value_name = "ADDRESS")]
    resource: Option<String>,
    /// Print the config, and write no file
    #[arg(long)]
    print: bool,
    /// Write secrets into the config in plaintext instead of separate files. The original rke requires this
    #[arg(long)]
    show_secrets: bool,
}

impl GetConfig {
    pub async fn run(self) -> CommandResult {
        let config_path = &self.file.config;
        let storage = FileStorage::beside(config_path);
        let state = self.read_state(&storage).await?;
        let mut file = ConfigFile::from_state(&state, &MetadataSource::from_env().load_local()?)?;
        print_warnings(&file.warnings);
        let secrets_directory = config_path.with_extension("secrets");
        let secret_files = if self.show_secrets { BTreeMap::new() } else { file.extract_secrets(&secrets_directory) };
        if self.print {
            if !secret_files.is_empty() {
                print_warnings([
                    "the config refers to secret files that --print does not write; --show-secrets prints the values",
                ]);
            }
            return print_output(file.to_yaml());
        }
        reject_existing_path(config_path)?;
        if !secret_files.is_empty() {
            reject_existing_path(&secrets_directory)?;
        }
        let state_path = storage.path(Item::State);
        let mut written_paths = vec![config_path];
        match State::load(&storage).await? {
            Some(existing) if existing == state => {}
            Some(_) => {
                return Err(format!(
                    "{} contains a different state; pass another path to --config",
                    state_path.display()
                )
                .into());
            }
            None => {
                create_private_file(&state_path, &state.to_file_bytes())?;
                written_paths.push(&state_path);
            }
        }
        if !secret_files.is_empty() {
            create_private_file(&secrets_directory.join(".gitignore"), b"*\n")?;
            written_paths.push(&secrets_directory);
        }
        for (path, secret) in &secret_files {
            create_private_file(path, secret.expose().as_bytes())?;
        }
        create_private_file(config_path, file.to_yaml().as_bytes())?;
        print_lines(written_paths.iter().map(|path| format!("wrote {}", path.display())))
    }

    async fn read_state(&self, storage: &FileStorage) -> Result<State, BoxError> {
        if let Some(path) = &self.snapshot {
            return rke_sdk::snapshot::read_state(path)
                .await?
                .ok_or_else(|| format!("{} contains no state file", path.display()).into());
        }
        if let Some(path) = &self.terraform {
            return Ok(State::from_terraform(&read_input_file(path)?, self.resource.as_deref())?);
        }
        let path = self.state.clone().unwrap_or_else(|| storage.path(Item::State));
        Ok(State::from_bytes(&read_input_file(&path)?).map_err(|error| error.context(path.display()))?)
    }
}

fn read_input_file(path: &Path) -> Result<Vec<u8>, BoxError> {
    let result = rancher_sdk_core::limit::read_file(path, MAX_STATE_BYTES);
    result.map_err(|error| format!("cannot read {}: {error}", path.display()).into())
}
