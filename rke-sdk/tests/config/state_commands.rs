//! The offline commands in a directory that has a state file.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::test_directory::TestDirectory;
use crate::{ONE_NODE, to_state_json, validate_config};

const OLD_VERSION: &str = "kubernetes_version: v1.24.17-rancher1-1\n";

fn create_state(settings: &str) -> Value {
    let section = json!({"rkeConfig": to_state_json(validate_config(settings).config())});
    json!({"desiredState": section, "currentState": section})
}

fn create_directory(state: &Value, settings: &str) -> TestDirectory {
    TestDirectory::with_files(&[
        ("cluster.rkestate", &state.to_string()),
        ("cluster.yml", &format!("{ONE_NODE}{settings}")),
    ])
}

#[test]
fn offline_commands_use_version_from_state() {
    // This plugin is an error on the default version.
    let settings = "network: {plugin: weave}\n";
    let directory = create_directory(&create_state(&format!("{OLD_VERSION}{settings}")), settings);
    for command in ["validate --strict", "render", "images"] {
        let output = directory.run_command(command);
        assert!(output.succeeded && output.stdout.contains("v1.24.17-rancher1"), "{command}: {}", output.stderr);
    }
    assert!(directory.run_command("export rke2").succeeded);

    directory.write_file("cluster.yml", &format!("{ONE_NODE}kubernetes_version: v1.40.1-rancher1-1"));
    assert!(directory.run_command("validate").succeeded, "`up` would download the metadata for this version");
    directory.write_file("cluster.rkestate", "{");
    assert!(directory.run_command("images").stderr.contains("cluster.rkestate is corrupt"));
}

#[test]
fn validate_reports_mistyped_key_of_running_cluster_as_error() {
    let output = create_directory(&create_state("addons: text"), "addon: text\nowner: team").run_command("validate");
    let lines: Vec<_> = output.stderr.lines().collect();
    assert!(!output.succeeded && lines.len() == 2, "{lines:?}");
    assert!(lines[0].starts_with("warning: line 3: owner") && lines[1].starts_with("error: line 2: addon: "));
}

#[test]
fn validate_fails_only_on_hazard_new_to_running_cluster() {
    let settings = "dns: {provider: bind}\n";
    let output = create_directory(&create_state(settings), settings).run_command("validate");
    assert!(output.succeeded && output.stderr.starts_with("warning: line 2: dns.provider"), "{}", output.stderr);
    assert!(!create_directory(&create_state(""), settings).run_command("validate").succeeded);
}

#[test]
fn get_config_extracts_secrets_to_files_losslessly() {
    let settings = r#"private_registries: [{url: a.example, user: u, password: "marker\n"}, {user: u, password: marker2}]
addons: "kind: marker\r\nname: a\r\n"
ingress: {options: {retry-count: 1}}
services: {kubelet: {extra_env: [DB_PWD=marker3], extra_args: {max-pods: 200, login: "\uFEFFmarker4"}}}"#;
    let directory = TestDirectory::with_files(&[("cluster.rkestate", &create_state(settings).to_string())]);
    assert!(!directory.run_command("util get-config --print").stdout.contains("marker"));
    assert!(directory.run_command("util get-config --print --show-secrets").stdout.contains("password: marker2"));

    let output = directory.run_command("util get-config");
    assert_eq!(output.stdout, "wrote cluster.yml\nwrote cluster.secrets\n", "{}", output.stderr);
    let text = directory.read_private_file("cluster.yml");
    assert!(!text.contains("marker") && text.contains("max-pods: \"200\""), "{text}");
    assert_eq!(directory.read_private_file("cluster.secrets/private_registries.1.password"), "marker2");
    let report: Value = serde_json::from_str(&directory.run_command("render --show-secrets").stdout).unwrap();
    assert_eq!(report["config"], to_state_json(validate_config(settings).config()));
    assert!(directory.run_command("render").stdout.contains("--advertise-address=192.0.2.1"));
}

/// Returns a bundle with a self-signed certificate that expires in `year`, and that certificate in base64.
fn create_bundle(year: i32) -> (Value, String) {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut parameters = rcgen::CertificateParams::default();
    parameters.not_after = rcgen::date_time_ymd(year, 1, 1);
    let certificate = parameters.self_signed(&key).unwrap();
    let pem = pem::encode(&pem::Pem::new("CERTIFICATE", certificate.der().to_vec()));
    let entry = json!({"certificatePEM": pem, "keyPEM": "key"});
    (json!({"kube-ca": entry, "kube-admin": entry}), BASE64_STANDARD.encode(pem))
}

#[test]
fn get_kubeconfig_uses_desired_certificate_if_current_is_missing_or_expired() {
    let [(desired, desired_data), (valid, valid_data), (expired, _)] = [3001, 3000, 2000].map(create_bundle);
    for (current, expected) in [(json!({}), &desired_data), (expired, &desired_data), (valid, &valid_data)] {
        let mut state = create_state("");
        state["desiredState"]["certificatesBundle"] = desired.clone();
        state["currentState"]["certificatesBundle"] = current;
        let directory = create_directory(&state, "");
        let output = directory.run_command("util get-kubeconfig");
        assert!(output.succeeded, "{}", output.stderr);
        assert!(directory.read_private_file("kube_config_cluster.yml").contains(expected));
    }
    let output = create_directory(&create_state(""), "").run_command("util get-kubeconfig");
    assert!(output.stderr.contains("no kube-admin certificate"), "{}", output.stderr);
}
