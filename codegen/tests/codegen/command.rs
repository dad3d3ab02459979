//! Tests of the command's output and exit status.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::{get_fixture_path, write_temp_file};

fn run_codegen(arguments: &[&dyn AsRef<OsStr>]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_codegen")).args(arguments).output().unwrap();
    let status = output.status.code().unwrap();
    (status, String::from_utf8(if status == 2 { output.stderr } else { output.stdout }).unwrap())
}

fn run_diff_after_edit(edit: impl FnOnce(&mut Value), format: &str) -> (i32, String) {
    let old = get_fixture_path("sdk/pulumi.json");
    let mut schema: Value = serde_json::from_slice(&fs::read(&old).unwrap()).unwrap();
    edit(&mut schema["resources"]["shop:index:Order"]);
    let (_directory, new) = write_temp_file("new.json", &schema.to_string());
    run_codegen(&[&"diff", &old, &new, &"--output", &format])
}

#[test]
fn diff_ignores_order_and_descriptions() {
    let result =
        run_diff_after_edit(|order| order["inputProperties"]["name"]["description"] = json!("New words."), "text");
    assert_eq!(result, (0, "changes: 0, breaking: 0\n".to_owned()));
}

#[test]
fn diff_marks_only_source_incompatible_changes_as_breaking() {
    type Edit = fn(&mut Value);
    let cases: [(Edit, i32, &str); 7] = [
        (|order| order["inputProperties"]["note"] = json!({"type": "string"}), 0, "added   resource Order.note\n"),
        (
            |order| order["inputProperties"]["wait"]["deprecationMessage"] = json!("x"),
            0,
            "Order.wait: now deprecated\n",
        ),
        (
            |order| order["inputProperties"]["wait"]["type"] = json!("integer"),
            1,
            "Order.wait: type bool is now int (breaking)",
        ),
        (|order| order["inputProperties"]["name"]["secret"] = json!(true), 1, "Order.name: now secret (breaking)"),
        (|order| order["requiredInputs"] = json!(["name", "wait"]), 1, "Order.wait: now required (breaking)"),
        (|order| order["requiredInputs"] = json!([]), 0, "Order.name: no longer required\n"),
        (|order| order["inputProperties"] = json!({}), 1, "removed resource Order.items (breaking)"),
    ];
    for (edit, expected_status, line) in cases {
        let (status, output) = run_diff_after_edit(edit, "text");
        assert!(status == expected_status && output.contains(line), "{line}: {status} {output}");
    }
}

#[test]
fn diff_supports_json_output() {
    let (status, output) = run_diff_after_edit(|order| order["requiredInputs"] = json!(["name", "wait"]), "json");
    let change = json!({"action": "changed", "subject": "resource", "name": "Order", "member": "wait", "detail": "now required", "breaking": true});
    assert_eq!(
        (status, serde_json::from_str::<Value>(&output).unwrap()),
        (1, json!({"breaking": true, "changes": [change]}))
    );
}

#[test]
fn command_exits_with_status_2_on_error() {
    let (status, output) = run_codegen(&[&"diff", &"missing.json", &get_fixture_path("awkward.json")]);
    assert!(status == 2 && output.contains("missing.json"), "{output}");
}

#[test]
fn generate_replaces_only_generated_files() {
    let (directory, user_file) = write_temp_file("Cargo.toml", "mine");
    let generate = |input| run_codegen(&[&"generate", &get_fixture_path(input), &"--out", &directory.path()]);
    assert_eq!(generate("awkward.json").0, 2);
    assert_eq!(fs::read_to_string(&user_file).unwrap(), "mine");

    fs::remove_file(user_file).unwrap();
    assert_eq!(generate("awkward.json").0, 0);
    let (stale, added) = (directory.path().join("src/zoo/mod.rs"), directory.path().join("src/main.rs"));
    assert!(stale.exists());
    fs::write(&added, "fn main() {}").unwrap();
    assert_eq!(generate("sdk/pulumi.json").0, 0);
    assert!(added.exists() && !stale.exists());
}

#[test]
fn generate_warns_that_typescript_marks_no_secrets() {
    for (input, expects_warning) in [("awkward-npm", true), ("awkward.json", false)] {
        let output_directory = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_codegen"));
        let output =
            command.arg("generate").arg(get_fixture_path(input)).arg("--out").arg(output_directory.path()).output();
        let stderr = String::from_utf8(output.unwrap().stderr).unwrap();
        assert_eq!(stderr.contains("do not mark secrets"), expects_warning, "{input}: {stderr}");
    }
}
