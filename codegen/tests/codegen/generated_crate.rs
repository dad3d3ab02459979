//! Compiles and runs a generated crate.

use std::fs;
use std::path::Path;
use std::process::Command;

use rancher_codegen::{Package, write_crate};

use crate::get_fixture_path;

#[test]
fn generated_crate_compiles_without_warnings_and_round_trips_json() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("awkward");
    write_crate(&Package::load(get_fixture_path("awkward.json")).unwrap(), &directory).unwrap();
    fs::copy(get_fixture_path("uses_awkward.rs"), directory.join("src/main.rs")).unwrap();
    // The workspace's lock file selects versions that are already downloaded.
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("../Cargo.lock"), directory.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet"])
        .current_dir(&directory)
        .env("CARGO_TARGET_DIR", "target")
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !stderr.contains("warning"), "{stderr}");
}
