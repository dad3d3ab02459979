//! `validate` and `plan`.

use std::path::PathBuf;
use std::process::ExitCode;

use rancher_sdk::manifests::{ManifestError, Manifests, SavedPlan, format_markdown};
use rancher_sdk::{Approval, Client, ObjectSet, Plan, PlanMode};
use serde_json::json;

use crate::CommandResult;
use crate::connection::ConnectionArgs;
use crate::output::{ReportFormat, print_json, print_plan, print_text};

/// The exit code of `plan --detailed-exitcode` for a plan with writes.
const EXIT_CODE_CHANGES: u8 = 2;

#[derive(clap::Args)]
pub struct ManifestArgs {
    /// A manifest file, a directory of them, or `-` for standard input. Can be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct SetArgs {
    /// Approve every loss of a kind, or the one with a name [kinds: machine-deletion, machine-replacement,
    /// security-setting, external-users, etcd-data, adopted-object, foreign-object, volume]
    #[arg(long, value_name = "KIND[=NAME]")]
    allow: Vec<Approval>,
    /// Read `from_env` values from this file of NAME=VALUE lines, such as that of `export --secrets-file`
    #[arg(long, value_name = "FILE")]
    secrets_file: Option<PathBuf>,
    /// The number of objects that are read or written concurrently
    #[arg(long, value_name = "COUNT", default_value_t = 32)]
    concurrency: usize,
}

impl SetArgs {
    pub async fn create_set(&self, manifests: &Manifests, client: &Client, mode: PlanMode) -> CommandResult<ObjectSet> {
        let set = match (mode, &self.secrets_file) {
            (PlanMode::Destroy, _) => manifests.create_set_for_destroy(client).await?,
            (_, Some(path)) => manifests.clone().with_secrets_file(path)?.create_set(client).await?,
            (_, None) => manifests.create_set(client).await?,
        };
        Ok(set.with_approval(self.merge_approvals()).with_concurrency(self.concurrency))
    }

    fn merge_approvals(&self) -> Approval {
        self.allow.iter().fold(Approval::default(), |merged, approval| merged.merge(approval))
    }

    /// Fails, with the flags that are missing, if `plan` has a loss that is neither requested nor approved.
    pub fn check_approvals(&self, plan: &Plan) -> CommandResult<()> {
        let approval = self.merge_approvals();
        let losses = plan.entries.iter().flat_map(|entry| &entry.losses).filter(|loss| !approval.covers(loss));
        let format_flag = |loss: &rancher_sdk::Loss| format!("--allow {}={}", loss.kind, quote_argument(&loss.name));
        let flags: std::collections::BTreeSet<_> = losses.map(format_flag).collect();
        if flags.is_empty() {
            return Ok(());
        }
        Err(format!(
            "the plan has losses that are not approved; to approve them, add {}",
            Vec::from_iter(flags).join(" ")
        )
        .into())
    }
}

/// Quotes `text` for a POSIX shell, if it needs that.
pub fn quote_argument(text: &str) -> String {
    let is_plain = text.chars().all(|character| character.is_ascii_alphanumeric() || "-./:_".contains(character));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[derive(clap::Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    manifests: ManifestArgs,
    /// The format of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: ReportFormat,
}

pub fn run_validate(args: &ValidateArgs) -> CommandResult {
    match (Manifests::load(&args.manifests.paths), args.output) {
        (Ok(manifests), ReportFormat::Text) => {
            print_text(format!(
                "The set {:?} is valid: {} objects.\n",
                manifests.set_name(),
                manifests.count_objects()
            ))?;
        }
        (Ok(manifests), ReportFormat::Json) => {
            print_json(&json!({"set": manifests.set_name(), "object_count": manifests.count_objects(), "errors": []}))?;
        }
        (Err(ManifestError::Invalid(errors)), ReportFormat::Json) => {
            return print_json(&json!({"errors": errors})).map(|()| ExitCode::FAILURE);
        }
        (Err(error), _) => return Err(error.into()),
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PlanFormat {
    Text,
    Json,
    Markdown,
}

#[derive(clap::Args)]
pub struct PlanArgs {
    #[command(flatten)]
    manifests: ManifestArgs,
    /// Also remove the objects that the set owns and the manifests no longer declare
    #[arg(long)]
    prune: bool,
    /// Show what `destroy` would do
    #[arg(long, conflicts_with = "prune")]
    destroy: bool,
    /// Save the plan for `apply FILE`. The file contains no secret
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Exit with 0 for no changes, 2 for changes and 1 for an error
    #[arg(long)]
    detailed_exitcode: bool,
    /// The format of the plan
    #[arg(short, long, value_enum, default_value = "text")]
    output: PlanFormat,
    #[command(flatten)]
    set: SetArgs,
}

pub async fn run_plan(args: &PlanArgs, connection: &ConnectionArgs) -> CommandResult {
    let manifests = Manifests::load(&args.manifests.paths)?;
    let mode = match (args.destroy, args.prune) {
        (true, _) => PlanMode::Destroy,
        (false, true) => PlanMode::Prune,
        (false, false) => PlanMode::Apply,
    };
    let set = args.set.create_set(&manifests, &connection.create_client()?, mode).await?;
    let run = set.prepare(mode).await;
    let plan = run.plan();
    match args.output {
        PlanFormat::Text => print_plan(plan)?,
        PlanFormat::Json => print_json(plan)?,
        PlanFormat::Markdown => print_text(format_markdown(plan))?,
    }
    args.set.check_approvals(plan)?;
    // A plan with a blocked object is saved too, since an offline cluster must not stop the changes to the others.
    if let Some(path) = &args.out {
        let json = serde_json::to_vec(&SavedPlan::new(&manifests, plan.clone()))?;
        std::fs::write(path, json).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    plan.check()?;
    Ok(if args.detailed_exitcode && !plan.is_empty() { EXIT_CODE_CHANGES.into() } else { ExitCode::SUCCESS })
}
