//! `apply` and `destroy`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use rancher_sdk::manifests::{Manifests, SavedPlan};
use rancher_sdk::{Plan, PlanMode, Report};

use crate::CommandResult;
use crate::connection::ConnectionArgs;
use crate::output::{ReportFormat, print_json, print_plan, print_text};
use crate::plan::{ManifestArgs, SetArgs};
use crate::progress::create_progress_callback;

#[derive(clap::Args)]
struct ExecutionArgs {
    /// Do not ask for confirmation. This approves no loss: see --allow
    #[arg(short, long)]
    yes: bool,
    /// How long to wait for deletions, such as 90s or 1h
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = parse_duration)]
    timeout: Duration,
    /// The format of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: ReportFormat,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    set: SetArgs,
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    duration.ok_or_else(|| "expected a number and a unit, such as 90s, 10m or 1h".to_owned())
}

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// A plan that `plan --out` saved. It is rejected if the server or the manifests have changed since
    #[arg(value_name = "PLAN_FILE", required_unless_present = "paths")]
    plan_file: Option<PathBuf>,
    /// A manifest file, a directory of them, or `-` for standard input. Can be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also remove the objects that the set owns and the manifests no longer declare
    #[arg(long, conflicts_with = "plan_file")]
    prune: bool,
    #[command(flatten)]
    execution: ExecutionArgs,
}

#[derive(clap::Args)]
pub struct DestroyArgs {
    #[command(flatten)]
    manifests: ManifestArgs,
    #[command(flatten)]
    execution: ExecutionArgs,
}

pub async fn run_apply(args: &ApplyArgs, connection: &ConnectionArgs) -> CommandResult {
    let Some(plan_file) = &args.plan_file else {
        let mode = if args.prune { PlanMode::Prune } else { PlanMode::Apply };
        return args.execution.execute(&Manifests::load(&args.paths)?, mode, None, connection).await;
    };
    let saved = SavedPlan::read(plan_file).map_err(|error| format!("{error}; to apply manifests, use -f PATH"))?;
    let manifests = Manifests::load(if args.paths.is_empty() { &saved.paths } else { &args.paths })?;
    saved.check_manifests(&manifests)?;
    args.execution.execute(&manifests, saved.plan.mode, Some(&saved.plan), connection).await
}

pub async fn run_destroy(args: &DestroyArgs, connection: &ConnectionArgs) -> CommandResult {
    args.execution.execute(&Manifests::load(&args.manifests.paths)?, PlanMode::Destroy, None, connection).await
}

impl ExecutionArgs {
    async fn execute(
        &self,
        manifests: &Manifests,
        mode: PlanMode,
        saved_plan: Option<&Plan>,
        connection: &ConnectionArgs,
    ) -> CommandResult {
        let mut set = self.set.create_set(manifests, &connection.create_client()?, mode).await?;
        if !self.quiet {
            set = set.on_progress(create_progress_callback());
        }
        let report = match saved_plan {
            Some(plan) => {
                self.review_plan(plan)?;
                set.apply_plan(plan, self.timeout).await?
            }
            None => {
                let run = set.prepare(mode).await;
                match self.review_plan(run.plan())? {
                    Review::Prompted => set.apply_plan(run.plan(), self.timeout).await?,
                    Review::Immediate => run.execute(self.timeout).await,
                }
            }
        };
        self.print_report(&report)?;
        report.check()?;
        Ok(ExitCode::SUCCESS)
    }

    /// Shows `plan`, and fails unless its losses are approved and it is confirmed.
    fn review_plan(&self, plan: &Plan) -> CommandResult<Review> {
        match self.output {
            ReportFormat::Text => print_plan(plan)?,
            ReportFormat::Json if self.yes => {}
            ReportFormat::Json => eprint!("{plan}"),
        }
        self.set.check_approvals(plan).map_err(|error| format!("nothing was changed: {error}"))?;
        if self.yes || plan.is_empty() {
            return Ok(Review::Immediate);
        }
        if !io::stdin().is_terminal() {
            return Err("nothing was changed: standard input is not a terminal; to apply the plan, add --yes".into());
        }
        if !rancher_sdk_core::input::prompt_for_confirmation(&format!("Apply this plan to {}?", plan.server))? {
            return Err("nothing was changed: the plan was not confirmed".into());
        }
        Ok(Review::Prompted)
    }

    /// The plan has shown the values already, so the text has only the failures and the counts.
    fn print_report(&self, report: &Report) -> CommandResult<()> {
        match self.output {
            ReportFormat::Json => print_json(report),
            ReportFormat::Text if report.get_plan().is_empty() => Ok(()),
            ReportFormat::Text => {
                let failures: String = report.failures().map(|entry| format!("{entry}\n")).collect();
                print_text(format!("{failures}{}\n", report.format_summary()))
            }
        }
    }
}

enum Review {
    Immediate,
    /// Time has passed at the prompt, so the plan must be checked against the server again.
    Prompted,
}
