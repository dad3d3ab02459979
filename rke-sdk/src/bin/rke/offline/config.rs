//! `rke config`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use rke_sdk::metadata::{Metadata, MetadataSource};

use super::questions::Prompter;
use super::{BoxError, create_private_file, print_lines, print_output, print_warnings, reject_existing_path};
use crate::CommandResult;

const EMPTY_CONFIG: &str = "\
# Fill in the hosts, then run `rke validate`. `rke render` shows every other setting with its default.
nodes:
- address: \"\"
  user: \"\"
  role: [etcd, controlplane, worker]
ssh_key_path: ~/.ssh/id_rsa
";

#[derive(Args)]
pub struct Config {
    /// The file to write
    #[arg(short, long, default_value = "cluster.yml", value_name = "FILE")]
    name: PathBuf,
    /// Write a template config without prompting
    #[arg(short, long)]
    empty: bool,
    /// Print the config and write no file
    #[arg(short, long)]
    print: bool,
    /// List the images of the default Kubernetes version
    #[arg(short, long)]
    system_images: bool,
    /// Print the default Kubernetes version
    #[arg(short, long)]
    list_version: bool,
    /// With -s or -l: the newest release of each supported minor version
    #[arg(short, long)]
    all: bool,
    /// With -s: this Kubernetes version
    #[arg(long)]
    version: Option<String>,
}

impl Config {
    pub async fn run(self) -> CommandResult {
        let source = MetadataSource::from_env();
        if self.system_images || self.list_version {
            let metadata = match source.load().await {
                Ok(metadata) => metadata,
                Err(_) => source
                    .load_local()
                    .inspect(|_| print_warnings(["cannot download the metadata; using the built-in table"]))?,
            };
            let versions = self.select_versions(&metadata);
            return if self.system_images {
                print_lines(collect_images(&metadata, &versions)?)
            } else {
                print_lines(versions)
            };
        }
        if !self.print {
            reject_existing_path(&self.name)?;
        }
        let text = if self.empty {
            EMPTY_CONFIG.to_owned()
        } else {
            Prompter::new(std::io::stdin().lock()).prompt_for_config(&source.load_local()?)?.to_yaml()
        };
        if self.print {
            print_output(text)
        } else {
            create_private_file(&self.name, text.as_bytes()).map(|()| ExitCode::SUCCESS)
        }
    }

    fn select_versions(&self, metadata: &Metadata) -> Vec<String> {
        if self.all {
            return metadata.list_current_versions().iter().map(ToString::to_string).collect();
        }
        let requested_version = self.version.as_deref().filter(|_| self.system_images);
        vec![requested_version.unwrap_or(metadata.default_version()).to_owned()]
    }
}

fn collect_images(metadata: &Metadata, versions: &[String]) -> Result<BTreeSet<String>, BoxError> {
    let mut all_images = BTreeSet::new();
    for version in versions {
        let mut images = metadata.images(version).ok_or_else(|| format!("the metadata has no version {version}"))?;
        images.remove("windowsPodInfraContainer");
        all_images.extend(images.into_values());
    }
    Ok(all_images)
}
