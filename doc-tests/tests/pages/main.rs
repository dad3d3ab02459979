//! Checks the manual against the repository: its links, its quoted messages and its generated references.

mod config_reference;
#[path = "../../support/generated_page.rs"]
mod generated_page;
mod links;
mod messages;
mod terraform_reference;

use std::fs;
use std::path::{Path, PathBuf};

const REPOSITORY_ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Returns the files with `extension` in `directory` and its subdirectories.
fn list_files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { list_files(&path, extension) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|actual| actual == extension)).collect()
}

/// Returns the anchor that GitHub generates for `heading`.
fn to_anchor(heading: &str) -> String {
    let is_kept = |character: &char| character.is_alphanumeric() || " -_".contains(*character);
    heading.trim().chars().filter(is_kept).collect::<String>().to_lowercase().replace(' ', "-")
}
