//! `rke validate`, `rke render` and `rke images`.

use std::process::ExitCode;

use clap::Args;
use rke_sdk::config::{CheckedConfig, Diagnostic};
use rke_sdk::render::{self, Secrets};

use super::{ConfigArgs, LoadedConfig, print_lines, print_output, print_warnings};
use crate::CommandResult;

#[derive(Args)]
pub struct Validate {
    #[command(flatten)]
    file: ConfigArgs,
    /// Treat warnings as errors
    #[arg(long)]
    strict: bool,
}

impl Validate {
    pub async fn run(self) -> CommandResult {
        let LoadedConfig { checked, metadata, state } = self.file.load_config().await?;
        render::render_addons(&checked)?;
        let mistyped_keys = state.get_running_config()?.map(|running| checked.find_mistyped_keys(&running));
        let mut errors: Vec<_> = mistyped_keys.into_iter().flatten().map(Diagnostic::from).collect();
        let mut warnings = checked.warnings().to_vec();
        warnings.retain(|warning| !errors.iter().any(|error| error.key == warning.key));
        // A hazard that the cluster already runs with is a warning, as it is for `up`.
        let existing_hazards = match &state.current.config {
            Some(current) => CheckedConfig::from_state(&current.parse()?, &metadata)?.hazards(),
            None => Vec::new(),
        };
        for hazard in checked.hazards() {
            let exists = existing_hazards.iter().any(|old| old.key == hazard.key && old.message == hazard.message);
            if exists { warnings.push(hazard) } else { errors.push(hazard) }
        }
        if self.strict {
            errors.append(&mut warnings);
        }
        print_warnings(warnings);
        errors.iter().for_each(|error| eprintln!("error: {error}"));
        if !errors.is_empty() {
            return Ok(ExitCode::FAILURE);
        }
        let (path, host_count, version) = (self.file.config.display(), checked.hosts().len(), checked.version());
        print_output(format!(
            "{path} is valid: {host_count} host{}, Kubernetes {version}\n",
            if host_count == 1 { "" } else { "s" }
        ))
    }
}

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    file: ConfigArgs,
    /// Print passwords and keys in plaintext
    #[arg(long)]
    show_secrets: bool,
}

impl Render {
    pub async fn run(self) -> CommandResult {
        let LoadedConfig { checked, metadata, .. } = self.file.load_config().await?;
        print_warnings(checked.warnings().iter().chain(&checked.hazards()));
        if !metadata.has_templates() {
            print_warnings(["the built-in add-ons are omitted: their templates need RANCHER_METADATA_URL"]);
        }
        let report =
            render::build_report(&checked, if self.show_secrets { Secrets::Exposed } else { Secrets::Redacted })?;
        print_output(serde_json::to_string_pretty(&report)? + "\n")
    }
}

#[derive(Args)]
pub struct Images {
    #[command(flatten)]
    file: ConfigArgs,
}

impl Images {
    pub async fn run(self) -> CommandResult {
        let LoadedConfig { checked, .. } = self.file.load_config().await?;
        print_warnings(checked.warnings());
        print_lines(checked.images()?)
    }
}
