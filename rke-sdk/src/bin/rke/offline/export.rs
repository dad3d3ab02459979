//! `rke export`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{ConfigArgs, LoadedConfig, create_private_file, print_lines, print_warnings, reject_existing_path};
use crate::CommandResult;

#[derive(Subcommand)]
pub enum Export {
    /// Write each host's RKE2 config.yaml, and list the settings that are not carried over
    Rke2(Rke2),
}

#[derive(Args)]
pub struct Rke2 {
    #[command(flatten)]
    file: ConfigArgs,
    /// The output directory, which must not exist. It gets one subdirectory per host
    #[arg(short, long, default_value = "rke2", value_name = "DIRECTORY")]
    output: PathBuf,
}

impl Export {
    pub async fn run(self) -> CommandResult {
        let Self::Rke2(Rke2 { file, output }) = self;
        let LoadedConfig { checked, .. } = file.load_config().await?;
        print_warnings(checked.warnings().iter().chain(&checked.hazards()));
        reject_existing_path(&output)?;
        let export = rke_sdk::export::rke2(&checked)?;
        let mut lines = vec!["Copy each directory onto its host's root, and start the hosts in this order:".to_owned()];
        for host in &export.hosts {
            let root = output.join(&host.name);
            for (path, text) in &host.files {
                create_private_file(&root.join(path.trim_start_matches('/')), text.expose().as_bytes())?;
            }
            lines.push(format!(
                "  {:11}  {}",
                if host.is_server { "rke2-server" } else { "rke2-agent" },
                root.display()
            ));
        }
        lines.push("Not carried over:".to_owned());
        print_lines(lines.into_iter().chain(export.omitted_settings.iter().map(|diagnostic| format!("  {diagnostic}"))))
    }
}
