//! `rke status`

use std::io::{self, Write};
use std::process::ExitCode;

use crate::CommandResult;
use crate::args::{GlobalArgs, PlacementArgs};
use crate::hints::print_hints;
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
    let status = args.placement.open(global)?.status().await?;
    match args.output {
        OutputFormat::Json => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&status)?)?,
        OutputFormat::Text => writeln!(io::stdout(), "{status}")?,
    }
    print_hints(&status.hints);
    Ok(if status.healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
