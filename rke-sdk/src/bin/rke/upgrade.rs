//! `rke upgrade`

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use rke_sdk::{PreparedUpgrade, UpOptions};

use crate::CommandResult;
use crate::approval::{ApprovalArgs, confirm_losses};
use crate::args::{GlobalArgs, PlacementArgs, parse_duration};
use crate::hints::append_hints_to_fixes;
use crate::plan::OutputFormat;

#[derive(clap::Args)]
pub struct Args {
    /// The target: a release such as v1.30.5-rancher1-1, or a minor version such as 1.30 for its newest release
    #[arg(long, value_name = "VERSION")]
    to: String,
    /// Only print the preflight report, and exit with 1 if it has an error
    #[arg(long)]
    dry_run: bool,
    /// The format of the preflight report
    #[arg(short, long, value_enum, default_value_t)]
    output: OutputFormat,
    /// The timeout of the health check after each step
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    health_timeout: Duration,
    #[command(flatten)]
    placement: PlacementArgs,
    #[command(flatten)]
    approvals: ApprovalArgs,
}

pub async fn run(args: Args, global: &GlobalArgs) -> CommandResult {
    let cluster = args.placement.attach(global).await?;
    let options = args.approvals.allow.iter().cloned().fold(UpOptions::default(), UpOptions::allow);
    let prepared = cluster.prepare_upgrade(&args.to, options).await?;
    let mut report = prepared.report().clone();
    append_hints_to_fixes(&mut report.findings);
    match args.output {
        OutputFormat::Json => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&report)?)?,
        OutputFormat::Text if global.quiet && !args.dry_run && !report.has_errors() => {}
        OutputFormat::Text => writeln!(io::stdout(), "{report}")?,
    }
    if report.has_errors() {
        return Err("the preflight has errors, so nothing was changed".into());
    }
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    let approvals = confirm_losses(&args.approvals.find_unapproved(&report.risks))?;
    let prepared = approvals.into_iter().fold(prepared, PreparedUpgrade::allow);
    prepared.with_health_timeout(args.health_timeout).apply().await?;
    if let (Some(version), OutputFormat::Text, false) = (report.versions.last(), args.output, global.quiet) {
        writeln!(io::stdout(), "The cluster runs {version}.")?;
    }
    Ok(ExitCode::SUCCESS)
}
