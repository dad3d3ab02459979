//! `export`.

use std::path::PathBuf;
use std::process::ExitCode;

use rancher_sdk::manifests::{Export, ExportScope, FreeFormValues, TerraformState};

use crate::CommandResult;
use crate::connection::ConnectionArgs;
use crate::output::print_text;
use crate::plan::quote_argument;

#[derive(clap::Args)]
pub struct ExportArgs {
    /// The directory for the manifests. It must be empty, or not exist
    #[arg(long, value_name = "DIRECTORY")]
    output_dir: PathBuf,
    /// Export only this cluster and its contents
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Export the objects in this state of the Terraform provider rancher2
    #[arg(long, value_name = "STATE_FILE", conflicts_with = "cluster")]
    terraform: Option<PathBuf>,
    /// The set's name [default: the name of the output directory]
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
    /// Write the variables' values to this new file, for `apply --secrets-file` or for a shell
    #[arg(long, value_name = "FILE")]
    secrets_file: Option<PathBuf>,
    /// Write chart values, ConfigMap data and other free-form values into the manifests. They can contain secrets
    #[arg(long)]
    inline_values: bool,
}

pub async fn run_export(args: &ExportArgs, connection: &ConnectionArgs) -> CommandResult {
    let state = args.terraform.as_ref().map(TerraformState::read).transpose()?;
    let scope = match (&state, &args.cluster) {
        (Some(state), _) => ExportScope::Terraform(state),
        (None, Some(name)) => ExportScope::Cluster(name),
        (None, None) => ExportScope::Server,
    };
    let directory = std::path::absolute(&args.output_dir)?;
    let set_name = args.set.clone().or_else(|| Some(directory.file_name()?.to_string_lossy().into_owned()));
    let set_name = set_name.ok_or("the output directory has no name; add --set NAME")?;
    if let Some(path) = &args.secrets_file {
        if std::path::absolute(path)?.starts_with(&directory) {
            return Err(
                "--secrets-file must be outside --output-dir, so that it is not committed with the manifests".into()
            );
        }
        if path.exists() {
            return Err(format!("cannot write {}: the file exists", path.display()).into());
        }
    }
    let free_form_values = if args.inline_values { FreeFormValues::Inline } else { FreeFormValues::Referenced };
    let export = Export::create_with(&connection.create_client()?, scope, &set_name, free_form_values).await?;
    export
        .write_files(&directory)
        .map_err(|error| format!("cannot write to {}: {error}", args.output_dir.display()))?;
    if let Some(path) = &args.secrets_file {
        export.write_secrets(path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    export.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    if args.inline_values {
        eprintln!("warning: free-form values can contain secrets; review the manifests before you commit them");
    }
    let (object_count, directory) = (export.object_count, quote_argument(&args.output_dir.to_string_lossy()));
    print_text(format!("Exported {object_count} objects to {directory}, as the set {set_name:?}.\n"))?;
    if !export.secrets.is_empty() {
        let unknown_count = export.secrets.iter().filter(|secret| secret.value.is_none()).count();
        print_text(format!(
            "{} values are `from_env` references, because they are or can be secrets, and {unknown_count} of them are \
             unknown. They are needed only to create an object or to change such a value.\n",
            export.secrets.len()
        ))?;
    }
    print_text(format!("Next: rancherctl plan -f {directory}\n"))?;
    Ok(ExitCode::SUCCESS)
}
