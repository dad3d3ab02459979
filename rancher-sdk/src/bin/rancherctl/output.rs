//! Writes results to standard output.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

use crate::CommandResult;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
}

/// A closed pipe, as after `| head`, is not an error.
pub fn print_text(text: impl Display) -> CommandResult<()> {
    match io::stdout().write_all(text.to_string().as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> CommandResult<()> {
    print_text(serde_json::to_string_pretty(value)? + "\n")
}

/// Prints a plan. On a terminal, unless `NO_COLOR` is set, each line has the colour of its action.
pub fn print_plan(plan: &rancher_sdk::Plan) -> CommandResult<()> {
    if !io::stdout().is_terminal() || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        return print_text(plan);
    }
    let format_line = |line: &str| {
        let style = match line.split_whitespace().next() {
            Some("create" | "+") => AnsiColor::Green.on_default(),
            Some("adopt" | "update" | "release" | "~") => AnsiColor::Yellow.on_default(),
            Some("delete" | "-") => AnsiColor::Red.on_default(),
            Some("cannot" | "!") => AnsiColor::Red.on_default().bold(),
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    print_text(plan.to_string().lines().map(format_line).collect::<String>())
}
