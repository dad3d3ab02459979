//! `rke plan`

use std::io::{self, Write};
use std::process::ExitCode;

use crate::CommandResult;
use crate::args::{ChangeArgs, GlobalArgs};

const HAS_CHANGES: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    change: ChangeArgs,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: OutputFormat,
    /// Exit with 0 if there is nothing to do, 1 on an error or an unreachable host, and 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum OutputFormat {
    #[default]
    Text,
    Json,
}

pub async fn run(args: Args, global: &GlobalArgs) -> CommandResult {
    let cluster = args.change.placement.attach(global).await?;
    let plan = cluster.plan_with(args.change.to_up_options()).await?;
    match args.output {
        OutputFormat::Json => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&plan)?)?,
        OutputFormat::Text => {
            plan.warnings().iter().filter(|_| !global.quiet).for_each(|warning| eprintln!("warning: {warning}"));
            writeln!(io::stdout(), "{plan}")?;
        }
    }
    if let Some(host) = plan.unreachable().first() {
        return Err(format!("the plan is incomplete: {}", host.error).into());
    }
    Ok(if args.detailed_exitcode && !plan.is_empty() { HAS_CHANGES.into() } else { ExitCode::SUCCESS })
}
