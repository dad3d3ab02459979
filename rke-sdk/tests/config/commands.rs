//! The offline subcommands of `rke`.

use rancher_sdk_core::model::{Flags, Kind, Model};
use rke_sdk::models::ClusterConfig;
use serde_json::{Value, json};

use crate::test_directory::TestDirectory;
use crate::{ONE_NODE, build_state, to_state_json, validate_config};

#[test]
fn validate_fails_on_warnings_only_when_strict_and_always_on_hazards() {
    let directory = TestDirectory::with_files(&[
        ("cluster.yml", &format!("{ONE_NODE}clustername: a")),
        ("hazard.yml", &format!("{ONE_NODE}dns: {{provider: bind}}")),
    ]);
    let lenient = directory.run_command("validate");
    assert!(lenient.succeeded && lenient.stderr.starts_with("warning: line 2: clustername"), "{}", lenient.stderr);
    assert!(!directory.run_command("validate --strict").succeeded);
    assert!(!directory.run_command("validate --config hazard.yml").succeeded);
    let rendered = directory.run_command("render --config hazard.yml");
    assert!(
        rendered.succeeded
            && rendered.stderr.contains("dns.provider")
            && rendered.stderr.contains("add-ons are omitted")
    );
    assert!(directory.run_command("images").stdout.contains("rancher/hyperkube:v1.31.1-rancher1\n"));
}

#[test]
fn referenced_secrets_are_resolved_and_redacted_in_any_field() {
    let text = format!(
        "{ONE_NODE}private_registries: [{{user: a, password: {{from_env: REGISTRY_PASSWORD}}}}]\n\
         services: {{kubelet: {{extra_args: {{custom-flag: {{from_file: value}}}}}}}}"
    );
    let missing = text.replace("REGISTRY_PASSWORD", "UNSET");
    let directory = TestDirectory::with_files(&[
        ("cluster.yml", &text),
        ("missing.yml", &missing),
        ("value", "marker-from-file\n"),
    ]);
    let plaintext_output = directory.run_command("render --show-secrets").stdout;
    assert!(
        plaintext_output.contains("\"marker-from-env\"")
            && plaintext_output.contains("\"--custom-flag=marker-from-file\"")
    );
    assert!(!directory.run_command("render").stdout.contains("marker"));
    let error_output = directory.run_command("plan --config missing.yml").stderr;
    assert!(
        error_output.contains("line 2: private_registries[0].password: the environment variable UNSET is not set"),
        "{error_output}"
    );
}

/// Builds a JSON value with the string `marker` in each field that the models flag as secret.
fn build_secret_markers(kind: Kind, is_secret: bool) -> Option<Value> {
    match kind {
        Kind::String => is_secret.then(|| "marker".into()),
        Kind::List(item) => Some(json!([build_secret_markers(*item, is_secret)?])),
        Kind::Map(item) => Some(json!({"key": build_secret_markers(*item, is_secret)?})),
        Kind::Struct(shape) => {
            let fields = shape.fields.iter().filter_map(|field| {
                Some((field.key, build_secret_markers(field.kind, field.has_flags(Flags::SECRET))?))
            });
            Some(fields.collect()).filter(|block| *block != json!({}))
        }
        _ => None,
    }
}

#[test]
fn secrets_are_printed_only_with_show_secrets() {
    let marked: ClusterConfig =
        serde_json::from_value(build_secret_markers(Kind::Struct(ClusterConfig::shape()), false).unwrap()).unwrap();
    let text = marked.to_yaml().replacen(
        "nodes:\n-",
        "nodes:\n- address: a\n  user: u\n  role: [etcd, controlplane, worker]\n ",
        1,
    ) + "cloud_provider: {name: custom}
addons: 'password: marker'
addons_include: ['https://user:marker@example.com/a.yml', 'https://example.com/a.yml?sig=marker']
ingress: {extra_envs: [{name: API_TOKEN, value: marker}]}
services:
  etcd: {backup_config: {s3backupconfig: {endpoint: e, bucket_name: b}}, extra_env: [AWS_SECRET_ACCESS_KEY=marker]}
  kubelet: {extra_env: ['HTTPS_PROXY=http://user:marker@proxy:3128']}
  kube-api:
    extra_args: {oidc-client-secret: marker}
    secrets_encryption_config:
      enabled: true
      custom_config: {resources: [{providers: [{aescbc: {keys: [{name: k, secret: marker}]}}]}]}
";
    // With a custom encryption config, a duplicate block replaces the first one, so that config is in a separate file.
    let merged = text.split("    secrets_encryption_config:\n      enabled").next().unwrap();
    let encrypted = format!("{ONE_NODE}services:{}", text.rsplit("\nservices:").next().unwrap());
    let directory = TestDirectory::with_files(&[("cluster.yml", merged), ("encrypted.yml", &encrypted)]);
    assert!(directory.run_command("render --show-secrets").stdout.matches("marker").count() > 40);
    for command in ["render", "render --config encrypted.yml", "validate", "images", "export rke2"] {
        let result = directory.run_command(&format!("--debug {command}"));
        let printed = result.stdout + &result.stderr;
        let leaks: Vec<_> =
            printed.lines().filter(|line| line.contains("marker") || line.contains("bWFya2Vy")).collect();
        assert!(!printed.is_empty() && leaks.is_empty(), "{command}: {leaks:#?}");
    }
    assert!(directory.read_private_file("rke2/a/etc/rancher/rke2/config.yaml").contains("etcd-s3-secret-key: marker"));
}

#[test]
fn config_prompts_in_rke_order_and_does_not_overwrite() {
    let directory = TestDirectory::with_files(&[]);
    let answers = format!("\n\n192.0.2.1\n\n\n\n\n\ny\ny\n\n\n\ncalico\n{}", "\n".repeat(8));
    assert!(directory.run_with_input("config", &answers).succeeded);
    let written = directory.read_private_file("cluster.yml");
    assert!(written.contains("plugin: calico") && directory.run_command("validate --strict").succeeded, "{written}");
    assert!(directory.run_command("config --empty").stderr.contains("cluster.yml exists"));
    assert!(directory.run_command("completions bash").stdout.contains("--show-secrets"));
}

#[test]
fn get_config_writes_config_and_state_from_terraform_state() {
    let config = to_state_json(validate_config("cluster_name: prod").config());
    let state = String::from_utf8(build_state(&config, &config).to_file_bytes()).unwrap();
    let resource = json!({"type": "rke_cluster", "name": "c", "instances": [{"attributes": {"rke_state": state}}]});
    let directory = TestDirectory::with_files(&[("terraform.tfstate", &json!({"resources": [resource]}).to_string())]);
    let result = directory.run_command("util get-config --terraform terraform.tfstate");
    assert!(result.succeeded, "{}", result.stderr);
    assert_eq!(directory.read_private_file("cluster.rkestate"), state);
    assert_eq!(to_state_json(validate_config(&directory.read_private_file("cluster.yml")).config()), config);
    assert_eq!(directory.run_command("util get-config --print").stdout, directory.read_private_file("cluster.yml"));
    assert!(directory.run_command("util get-config").stderr.contains("cluster.yml exists"));
}
