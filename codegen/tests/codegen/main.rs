//! Tests that need nothing outside the repository.

mod bindings;
mod command;
mod front_ends;
mod functions;
mod generated_crate;
mod omissions;
mod properties;

use std::path::{Path, PathBuf};

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Writes a file into a temporary directory, which is deleted when the returned `TempDir` is dropped.
fn write_temp_file(name: &str, content: &str) -> (tempfile::TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, content).unwrap();
    (directory, path)
}
