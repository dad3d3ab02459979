//! The `codegen` command.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, ValueEnum};
use rancher_codegen::{Change, Package, Result};

/// Generates Rust models and builders from Pulumi package definitions.
///
/// A package is a Pulumi schema in JSON or YAML, optionally gzipped, or an npm package as a .tgz or a directory.
/// The exit status is 2 on any error.
#[derive(Parser)]
#[command(name = "codegen", version)]
enum Command {
    /// Writes a crate with a struct and a builder for each resource and type of a package.
    Generate {
        /// The path of the package.
        input: PathBuf,
        /// The output directory of the crate.
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Lists the changes between two packages. Exits with status 1 if code written against OLD can break.
    Diff {
        /// The older package.
        old: PathBuf,
        /// The newer package.
        new: PathBuf,
        /// The output format.
        #[arg(long, visible_alias = "format", value_enum, default_value_t)]
        output: Output,
    },
    /// Updates an SDK's schema directory from the upstream files that its sources.toml lists.
    Import {
        /// The schema directories, such as schema/rancher.
        #[arg(required = true)]
        directories: Vec<PathBuf>,
        /// The directory that contains the upstream files.
        #[arg(long, value_name = "DIR")]
        from: PathBuf,
    },
    /// Prints the completion script for a shell.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Output {
    #[default]
    Text,
    Json,
}

fn main() -> ExitCode {
    run_command(Command::parse()).unwrap_or_else(|error| {
        let cause = std::error::Error::source(&error).map(|source| format!(": {source}"));
        eprintln!("error: {error}{}", cause.unwrap_or_default());
        ExitCode::from(2)
    })
}

fn run_command(command: Command) -> Result<ExitCode> {
    match command {
        Command::Generate { input, out } => {
            let package = load_package(&input)?;
            if package.is_from_typescript() {
                eprintln!(
                    "warning: TypeScript declarations do not mark secrets, so the models' Debug output can print them; \
                     generate from the package's JSON schema to have them redacted"
                );
            }
            rancher_codegen::write_crate(&package, &out)?;
            print_line(&format!("wrote {}", out.display()));
        }
        Command::Diff { old, new, output } => {
            let changes = rancher_codegen::diff(&load_package(&old)?, &load_package(&new)?);
            print_line(&format_changes(&changes, output));
            return Ok(u8::from(changes.iter().any(|change| change.breaking)).into());
        }
        Command::Import { directories, from } => {
            for directory in directories {
                for path in rancher_codegen::import(&directory, &from)? {
                    print_line(&format!("wrote {}", path.display()));
                }
                rancher_codegen::compute_coverage(&directory)?;
            }
        }
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Command::command(), "codegen", &mut std::io::stdout())
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn load_package(path: &Path) -> Result<Package> {
    let package = Package::load(path)?;
    for diagnostic in package.unrepresented() {
        eprintln!("warning: {diagnostic}");
    }
    Ok(package)
}

fn format_changes(changes: &[Change], output: Output) -> String {
    let breaking = changes.iter().filter(|change| change.breaking).count();
    match output {
        Output::Json => format!("{:#}", serde_json::json!({"breaking": breaking > 0, "changes": changes})),
        Output::Text => {
            let lines: String = changes.iter().map(|change| format!("{change}\n")).collect();
            format!("{lines}changes: {}, breaking: {breaking}", changes.len())
        }
    }
}

/// Ignores write errors: a reader such as `head` can close the pipe early, which must not change the exit status.
fn print_line(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}
