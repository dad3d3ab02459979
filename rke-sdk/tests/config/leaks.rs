//! No output of the offline commands contains a secret or a part of one.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rke_sdk::config::ConfigFile;
use rke_sdk::metadata::Metadata;
use rke_sdk::render::{self, Secrets};

use crate::ONE_NODE;
use crate::test_directory::TestDirectory;

const PRIVATE_KEY: &str = r#""-----BEGIN OPENSSH PRIVATE KEY-----\nMARKER\n-----END OPENSSH PRIVATE KEY-----\n""#;

fn assert_no_leak(settings: &str) {
    let nodes = if settings.contains("nodes:") { "" } else { ONE_NODE };
    let text = format!("{nodes}{}\n", settings.replace("PRIVATE_KEY", PRIVATE_KEY));
    let directory = TestDirectory::with_files(&[("cluster.yml", &text), ("secret", "MARKER\"+Marker\n")]);
    for command in ["validate", "render", "images", "export rke2"] {
        let output = directory.run_command(command);
        let printed = (output.stdout + &output.stderr).to_lowercase();
        let leaks: Vec<_> = printed.lines().filter(|line| line.contains("marker")).collect();
        assert!(!printed.is_empty() && leaks.is_empty(), "{command} with {settings}: {leaks:#?}");
    }
}

#[test]
fn variable_with_unknown_name_is_redacted() {
    assert_no_leak(
        "services: {kubelet: {extra_env: ['HTTP_PROXY=svc:MARKER@proxy:3128', 'HTTPS_PROXY=http://svc:MARKER,MARKER@proxy',
           DB_PWD=MARKER, REGISTRY_AUTH=MARKER,MARKER, 'LOGIN: MARKER', A=/etc/kubernetes/MARKER]}}
ingress: {extra_envs: [{name: LOGIN, value: MARKER}]}",
    );
}

#[test]
fn flag_or_option_with_unknown_name_is_redacted() {
    assert_no_leak(
        "services: {kube-api: {extra_args: {login: MARKER,MARKER, oidc-client-secret=MARKER: , '--pin MARKER': },
           extra_args_array: {header: [MARKER]}}, etcd: {extra_args: {file=MARKER: /etc/kubernetes/a}}}
ingress: {options: {auth: MARKER}, extra_args: {maxmind-license=MARKER: }}
network: {options: {shared: MARKER}}
authorization: {options: {login: MARKER}}",
    );
}

#[test]
fn credentials_in_public_field_are_redacted() {
    for settings in [
        "ssh_key_path: PRIVATE_KEY",
        "nodes: [{address: a, user: u, role: [etcd, controlplane], ssh_key_path: PRIVATE_KEY, ssh_cert_path: PRIVATE_KEY}]",
        "nodes: [{address: 'root:MARKER@host', user: u, role: [etcd, controlplane]}]",
        "bastion_host: {address: 'root:MARKER@host', user: u}",
        "private_registries: [{url: 'user:MARKER@registry.example.com'}]",
        "private_registries: [{url: 'https://user:MARKER/MARKER@registry.example.com', is_default: true}]",
        "system_images: {etcd: 'user:MARKER@registry.example.com/etcd:v3.5.12'}",
        "addons_include: ['https://rancher.example.com/v3/import/MARKER.yaml', 'https://a.example/?t=MARKER@MARKER']",
        "addons_include: [https://user:MARKER,MARKER@example.com/a.yml]",
        "services: {kube-api: {extra_args: {oidc-issuer-url: 'https://u:MARKER,MARKER@example.com/MARKER'}}}",
        "services: {etcd: {backup_config: {s3backupconfig: {endpoint: 'https://u:MARKER@s3', bucket_name: b}}}}",
    ] {
        assert_no_leak(settings);
    }
}

#[test]
fn diagnostic_does_not_quote_partial_value() {
    for settings in [
        "private_registries: [{url: example.com, password: MARKER,MARKER,MARKER, user: u}]",
        "private_registries: [{url: example.com, password: a,MARKER:MARKER}]",
        "private_registries: [{url: example.com, password=MARKER}]",
        "private_registries:\n- password: *MARKER",
        "private_registries:\n- password: !MARKER!MARKER a",
        "private_registries:\n- password: \"a\\MARKER\"",
        "private_registries:\n- password: {MARKER}",
        "private_registries:\n- password: {from_file: PRIVATE_KEY}",
        "private_registries:\n- password: {from_env: MARKER+MARKER}",
        "nodes: [{address: a, hostname_override: {from_file: secret}, user: u, role: [etcd]}]",
        "kubernetes_version: {from_file: secret}",
        "network: {plugin: {from_file: secret}}",
    ] {
        assert_no_leak(settings);
    }
}

#[test]
fn render_shows_known_flags_and_default_containers() {
    let settings =
        "services: {kubelet: {extra_args: {max-pods: 200, new-switch: true}, extra_env: [NO_PROXY=localhost]}}";
    let directory = TestDirectory::with_files(&[("cluster.yml", &format!("{ONE_NODE}{settings}"))]);
    let [redacted, complete] = ["render", "render --show-secrets"].map(|command| directory.run_command(command).stdout);
    let redacted_lines: Vec<_> = redacted.lines().filter(|line| !complete.contains(line)).collect();
    assert!(redacted.contains("--max-pods=200") && redacted_lines.is_empty(), "{redacted_lines:#?}");
}

/// Returns everything that the library can print about a config: errors, `Debug`, diagnostics, the report and the diff.
fn collect_output(text: &str) -> rke_sdk::Result<String> {
    let file = ConfigFile::parse(text.as_bytes())?;
    let config = file.check(&Metadata::built_in(), None)?;
    let report = render::build_report(&config, Secrets::Redacted)?;
    Ok(format!(
        "{file:?} {:?} {report} {:?}",
        config.hazards(),
        crate::validate_config("").config().diff(config.config())
    ))
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn unquoted_password_with_punctuation_is_never_printed(
        password in "(MARKER[,,,:@/?#&*!%]){1,3}MARKER",
        template in prop::sample::select(&[
            "private_registries: [{url: example.com, password: PASSWORD, user: u}]",
            "services: {kubelet: {extra_env: [HTTP_PROXY=http://user:PASSWORD@proxy]}}",
            "services: {kubelet: {extra_args: {login: PASSWORD}}}",
            "services:\n  kube-api:\n    extra_args:\n      oidc-issuer-url: https://user:PASSWORD@example.com",
            "addons_include:\n- https://user:PASSWORD@example.com/a.yml",
        ][..]),
    ) {
        let text = format!("{ONE_NODE}{}\n", template.replace("PASSWORD", &password));
        let output = collect_output(&text).unwrap_or_else(|error| format!("{error:#}"));
        prop_assert!(!output.contains("MARKER"), "{}", output.split(',').find(|part| part.contains("MARKER")).unwrap());
    }
}
