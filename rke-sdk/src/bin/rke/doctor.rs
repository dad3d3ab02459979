//! `rke doctor`

use std::io::{self, Write};
use std::process::ExitCode;

use rke_sdk::checks::DoctorReport;

use crate::CommandResult;
use crate::args::{GlobalArgs, PlacementArgs};
use crate::hints::append_hints_to_fixes;
use crate::plan::OutputFormat;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    placement: PlacementArgs,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: OutputFormat,
}

pub async fn run(args: Args, global: &GlobalArgs) -> CommandResult {
    let mut report = match args.placement.attach(global).await {
        Ok(cluster) => cluster.doctor().await?,
        Err(error) => DoctorReport::from_config_error(&error),
    };
    append_hints_to_fixes(&mut report.findings);
    match args.output {
        OutputFormat::Json => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&report)?)?,
        OutputFormat::Text => writeln!(io::stdout(), "{report}")?,
    }
    Ok(if report.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
