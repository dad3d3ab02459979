//! Tests against files that rke produced. `SHARED_DIR` is the directory that contains them.

mod built_by_rke;
mod cases;
mod released;
mod take_over;

use std::path::{Path, PathBuf};
use std::process::Command;

fn get_shared_directory() -> PathBuf {
    std::env::var_os("SHARED_DIR")
        .map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared"), PathBuf::from)
}

/// Unpacks an archive, whose path is relative to `rke/`.
fn unpack_archive(archive: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let status = Command::new("tar")
        .arg("-xJf")
        .arg(get_shared_directory().join("rke").join(archive))
        .current_dir(&directory)
        .status();
    assert!(status.unwrap().success(), "cannot unpack {archive}");
    directory
}
