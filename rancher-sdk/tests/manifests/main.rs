//! Manifests and `rancherctl`, against the mock.

mod applying;
mod auth_providers;
mod command;
mod export;
mod free_form_values;
mod helm_releases;
mod parser_properties;
mod reading;
#[path = "../support/requests.rs"]
mod requests;
mod terraform;

use std::path::PathBuf;
use std::time::Duration;

use rancher_sdk::manifests::{Export, ManifestError, Manifests};
use rancher_sdk::mock::{MockRancher, ServerVersion};
use rancher_sdk::{Action, ObjectSet, Plan, Wait};
use requests::{create_object, get_json, send_request};
use serde_json::{Value, json};

const SET: &str = "kind: Set\nname: test\n---\n";
const REPOSITORY_URL: &str = "https://charts.example.com";

async fn start_mock() -> MockRancher {
    start_mock_of(ServerVersion::V2_15).await
}

async fn start_mock_of(version: ServerVersion) -> MockRancher {
    let mock = MockRancher::builder().version(version).lag(0).start().await;
    for version in ["1.0.0", "1.1.0"] {
        mock.publish_chart(REPOSITORY_URL, json!({"name": "hello", "version": version}), json!({}));
    }
    mock
}

fn create_wait() -> Wait {
    Wait::new(Duration::from_secs(120))
}

fn get_example_path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../examples/manifests", name].iter().collect()
}

/// Parses `documents` as the set `test`. Their first line is line 4.
#[track_caller]
fn parse_manifests(documents: &str) -> Manifests {
    Manifests::parse("m.yaml", format!("{SET}{documents}")).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn format_errors<T: std::fmt::Debug>(result: Result<T, ManifestError>) -> String {
    result.unwrap_err().to_string()
}

async fn create_set(mock: &MockRancher, manifests: &Manifests) -> ObjectSet {
    manifests.create_set(&mock.client()).await.unwrap_or_else(|error| panic!("{error}"))
}

async fn apply_manifests(mock: &MockRancher, manifests: &Manifests) {
    let report = create_set(mock, manifests).await.apply().await;
    assert!(report.check().is_ok(), "{report}");
}

async fn create_plan(mock: &MockRancher, manifests: &Manifests) -> Plan {
    create_set(mock, manifests).await.plan().await
}

async fn assert_plan_is_empty(mock: &MockRancher, manifests: &Manifests) {
    let plan = create_set(mock, manifests).await.with_pruning(create_wait()).plan().await;
    assert!(plan.is_empty() && plan.check().is_ok(), "{plan}");
}

/// Asserts that `plan` writes only owner annotations.
#[track_caller]
fn assert_only_adopts(plan: &Plan) {
    let is_adoption = |entry: &rancher_sdk::PlanEntry| {
        matches!(entry.action, Action::Adopt | Action::None) && entry.changes.is_empty() && entry.error.is_none()
    };
    assert!(plan.entries.iter().all(is_adoption), "{plan}");
}

/// Loads the files of `export` through a directory, with no variable set.
#[track_caller]
fn load_export(export: &Export) -> Manifests {
    let directory = tempfile::tempdir().unwrap();
    export.write_files(&directory).unwrap();
    Manifests::load([&directory]).unwrap_or_else(|error| panic!("{error}\n{}", join_files(export)))
}

fn join_files(export: &Export) -> String {
    export.files.iter().map(|(path, content)| format!("# {}\n{content}", path.display())).collect()
}

/// Returns each variable of `export`, with a substitute for an unknown value.
fn list_variables(export: &Export) -> Vec<(String, rancher_sdk::Secret)> {
    let secrets = export.secrets.iter().cloned();
    secrets.map(|secret| (secret.variable, secret.value.unwrap_or_else(|| "substitute-password".into()))).collect()
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
