//! Tests against the upstream packages in the shared directory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rancher_codegen::{
    Action, Change, FieldBinding, Package, Subject, compute_coverage, diff, render_imported_files, write_crate,
};

const SDKS: [&str; 3] = ["gkeonprem", "rancher", "rke"];

fn get_workspace_directory() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn get_shared_directory() -> PathBuf {
    env::var_os("SHARED_DIR")
        .map_or_else(|| get_workspace_directory().join("../shared"), PathBuf::from)
        .canonicalize()
        .unwrap()
}

fn load_upstream_package(name: &str) -> Package {
    Package::load(get_shared_directory().join("schemas").join(name)).unwrap()
}

fn run_command(command: &mut Command) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !stderr.contains("warning"), "{command:?}: {stderr}");
}

#[test]
#[ignore = "needs the shared directory"]
fn schema_directories_match_import_output() {
    let upstream_copy = tempfile::tempdir().unwrap();
    run_command(
        Command::new("cp")
            .arg("-R")
            .args(["schemas", "rke"].map(|name| get_shared_directory().join(name)))
            .arg(upstream_copy.path()),
    );
    fs::create_dir(upstream_copy.path().join("rancher")).unwrap();
    run_command(
        Command::new("tar")
            .arg("-xf")
            .arg(get_shared_directory().join("rancher/recordings.tar.xz"))
            .current_dir(upstream_copy.path().join("rancher")),
    );
    run_command(Command::new("chmod").args(["-R", "u+w"]).arg(upstream_copy.path()));

    for directory in SDKS.map(|name| get_workspace_directory().join("schema").join(name)) {
        for (path, text) in render_imported_files(&directory, upstream_copy.path()).unwrap() {
            assert!(
                fs::read_to_string(directory.join(&path)).unwrap() == text,
                "{} is out of date",
                directory.join(path).display()
            );
        }
    }
}

#[test]
#[ignore = "needs the shared directory"]
fn import_preserves_all_resources_and_fields() {
    for (original, imported) in [("rancher2-13.0.0", "rancher/declarations"), ("rke/rke-1.7.5.json", "rke/pulumi.json")]
    {
        let mut changes = diff(
            &load_upstream_package(original),
            &Package::load(get_workspace_directory().join("schema").join(imported)).unwrap(),
        );
        changes.retain(|change| change.name.split('_').next() != Some("Provider"));
        assert_eq!(changes, []);
    }
}

/// Finds the fields by text search in the upstream files, so that a bug in the front end cannot hide one.
#[test]
#[ignore = "needs the shared directory"]
fn coverage_includes_every_upstream_field() {
    let mut fields = BTreeSet::new();
    for entry in fs::read_dir(get_shared_directory().join("schemas/rancher2-13.0.0"))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        let text = fs::read_to_string(entry.path()).unwrap();
        let Some((name, body)) =
            text.split_once("export declare class ").and_then(|(_, rest)| rest.split_once(" extends pulumi.Custom"))
        else {
            continue;
        };
        let keys = body.lines().filter_map(|line| line.trim().strip_prefix("readonly ")?.split(':').next());
        fields.extend(keys.map(|key| ("rancher", format!("{name}.{key}"))));
    }
    assert_eq!(fields.iter().map(|(_, field)| field.split('.').next()).collect::<BTreeSet<_>>().len(), 44);
    let rke: serde_json::Value =
        serde_json::from_slice(&fs::read(get_shared_directory().join("schemas/rke/rke-1.7.5.json")).unwrap()).unwrap();
    let outputs = rke["resources"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|resource| resource["properties"].as_object().unwrap().keys());
    fields.extend(outputs.map(|key| ("rke", format!("Cluster.{key}"))));

    for sdk in ["rancher", "rke"] {
        let bindings = compute_coverage(get_workspace_directory().join("schema").join(sdk)).unwrap();
        for (_, field) in fields.iter().filter(|(owner, _)| *owner == sdk) {
            let binding = bindings.get(field);
            assert!(
                matches!(binding, Some(FieldBinding::Bound { wire_type: text, .. } | FieldBinding::Client(text) | FieldBinding::Unused(text)) if !text.is_empty()),
                "{field}"
            );
        }
    }
}

#[test]
#[ignore = "needs the shared directory"]
fn diff_classifies_rancher2_releases() {
    let diff_versions = |old, new| {
        diff(
            &load_upstream_package(&format!("rancher2-history/{old}.json.gz")),
            &load_upstream_package(&format!("rancher2-history/{new}.json.gz")),
        )
    };
    assert!(diff_versions("5.1.0", "5.1.1").iter().all(|change| !change.breaking));

    let changes = diff_versions("10.4.0-alpha", "11.0.0");
    let find_change = |name| {
        let is_match = |change: &&Change| change.subject == Subject::Resource && change.name == name;
        changes.iter().find(is_match).map(|change| (change.action, change.breaking))
    };
    assert_eq!(find_change("NodeTemplate"), Some((Action::Removed, true)));
    assert_eq!(find_change("ClusterProxyConfigV2"), Some((Action::Added, false)));
}

/// The two packages are one release apart, and that release has only additions and removals.
#[test]
#[ignore = "needs the shared directory"]
fn json_and_typescript_agree_on_common_fields() {
    let changes =
        diff(&load_upstream_package("rancher2-history/12.1.1.json.gz"), &load_upstream_package("rancher2-13.0.0"));
    assert_eq!(changes.iter().find(|change| change.action == Action::Changed), None);
    assert_eq!(changes.iter().filter(|change| change.action == Action::Added).count(), 17);
}

#[test]
#[ignore = "needs the shared directory"]
fn upstream_crates_compile_without_warnings() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("upstream");
    for name in ["gkeonprem", "rancher2-13.0.0", "rke/rke-1.7.5.json"] {
        write_crate(&load_upstream_package(name), &directory).unwrap();
        fs::copy(get_workspace_directory().join("Cargo.lock"), directory.join("Cargo.lock")).unwrap();
        run_command(
            Command::new(env!("CARGO"))
                .args(["check", "--quiet"])
                .current_dir(&directory)
                .env("CARGO_TARGET_DIR", "target"),
        );
    }
}
