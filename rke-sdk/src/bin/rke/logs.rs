//! `rke logs`

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use futures::StreamExt;
use rke_sdk::LogOptions;
use rke_sdk::render::Component;

use crate::CommandResult;
use crate::args::{GlobalArgs, PlacementArgs, create_component_parser, parse_duration};
use crate::plan::OutputFormat;

#[derive(clap::Args)]
pub struct Args {
    /// The component
    #[arg(value_parser = create_component_parser())]
    component: Component,
    /// The address or name of a host to read from; can be repeated [default: every host that runs the component]
    #[arg(long)]
    host: Vec<String>,
    /// Keep printing new lines
    #[arg(short, long)]
    follow: bool,
    /// The number of existing lines from each host [default: 100, or all lines with --since]
    #[arg(long, value_name = "COUNT")]
    tail: Option<usize>,
    /// Omit lines that are older than this, such as 15m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    since: Option<Duration>,
    /// The output format; json prints one object for each line
    #[arg(short, long, value_enum, default_value_t)]
    output: OutputFormat,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub async fn run(args: Args, global: &GlobalArgs) -> CommandResult {
    let mut options = args.host.iter().fold(LogOptions::default(), LogOptions::with_host).with_follow(args.follow);
    options = args.tail.into_iter().fold(options, LogOptions::with_tail);
    options = args.since.into_iter().fold(options, LogOptions::with_max_age);
    let mut cluster = args.placement.open(global)?;
    if let Some(dind) = args.placement.build_dind() {
        cluster = dind.attach(&cluster).await?;
    }
    let (mut lines, mut exit_code) = (cluster.stream_logs(args.component, options).await?, ExitCode::SUCCESS);
    while let Some(line) = lines.next().await {
        let text = match (line, args.output) {
            (Ok(line), OutputFormat::Json) => serde_json::to_string(&line)?,
            (Ok(line), OutputFormat::Text) => format!("{:.3} {} {}", line.time, line.host, line.text),
            (Err(error), _) => {
                eprintln!("error: {error:#}");
                exit_code = ExitCode::FAILURE;
                continue;
            }
        };
        match writeln!(io::stdout(), "{text}") {
            // The reader, such as `head`, has all the lines that it needs.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            result => result?,
        }
    }
    Ok(exit_code)
}
