//! Values that rke accepts, and that fail or have no effect on the hosts.

use crate::{try_validate_config, validate_config};

fn list_hazards(text: &str) -> Vec<String> {
    validate_config(text).hazards().iter().map(|hazard| format!("{}: {}", hazard.key, hazard.message)).collect()
}

fn list_warning_keys(text: &str) -> Vec<String> {
    validate_config(text).warnings().iter().map(|warning| warning.key.clone()).collect()
}

#[test]
fn malformed_extras_are_hazards() {
    for (settings, expected) in [
        ("extra_args: {--max-pods: 150}", "extra_args.--max-pods: the flag name starts with a dash"),
        ("extra_args_array: {-v: [2]}", "extra_args_array.-v: the flag name starts with a dash"),
        ("extra_args: {max-pods=150: }", "is not a valid flag name"),
        ("extra_args: {feature-gates: A=true,B=true}", "is not a valid flag name"),
        ("extra_args: {v: \u{201C}2\u{201D}}", "extra_args.v: contains a curly quote"),
        ("extra_args: {max\u{2013}pods: 1}", "contains a typographic dash"),
        ("extra_binds: ['/a:/a\u{A0}']", "extra_binds[0]: contains a non-breaking space"),
        ("extra_binds: ['/a:a']", "extra_binds[0]: is not of the form"),
        ("extra_binds: ['/a:/a:readonly']", "extra_binds[0]: is not of the form"),
        ("extra_binds: ['/lib/modules:/lib/modules']", "extra_binds[0]: has the same target as \"/lib/modules:"),
        ("extra_binds: ['/a:/c', '/b:/c/']", "extra_binds[1]: has the same target as \"/a:/c\""),
        ("extra_env: ['A = 1']", "extra_env[0]: is not of the form NAME=value"),
        ("extra_env: ['A=\u{200B}1']", "extra_env[0]: contains an invisible character"),
    ] {
        let hazards = list_hazards(&format!("services: {{kubeproxy: {{{settings}}}}}"));
        assert!(matches!(&hazards[..], [hazard] if hazard.contains(expected)), "{settings}: {hazards:?}");
    }
    assert_eq!(list_hazards("ingress: {extra_args: {--http-port: 80}}").len(), 1);
}

#[test]
fn valid_extras_are_not_hazards() {
    let text = "services: {kubeproxy: {extra_args: {v: 2, log_file: /é}, extra_env: [A=b c],
                  extra_binds: ['/lib/modules:/lib/modules:ro', '/a:/a:rshared,z', '/a:/a:rshared,z', 'volume:/b']}}
ingress: {extra_args: {http-port=80: , enable-ssl-passthrough: ''}}";
    assert_eq!(list_hazards(text), [""; 0]);
}

#[test]
fn typographic_character_in_value_is_warning() {
    assert_eq!(list_warning_keys("cluster_name: \u{201C}prod\u{201D}"), ["cluster_name"]);
}

#[test]
fn malformed_registry_url_is_error_if_images_use_it() {
    for url in ["https://mirror.example.com", "mirror.example.com/", "user:password@mirror.example.com"] {
        let error =
            try_validate_config(&format!("private_registries: [{{url: '{url}', is_default: true}}]")).unwrap_err();
        assert!(error.to_string().starts_with("line 1: private_registries[0].url: "), "{error}");
        assert_eq!(
            list_warning_keys(&format!("private_registries: [{{url: '{url}'}}]")),
            ["private_registries[0].url"]
        );
    }
}

#[test]
fn image_outside_default_registry_is_warning() {
    let text = "private_registries: [{url: mirror.example.com, is_default: true}]
system_images: {etcd: 'rancher/etcd:v3.5.12', coredns: 'mirror.example.com/coredns:1', weave_node: 'weave:2'}
services: {kubelet: {infra_container_image: 'pause:3'}}";
    assert_eq!(list_warning_keys(text), ["system_images.etcd", "services.kubelet.infra_container_image"]);
}

#[test]
fn backup_config_with_snapshots_disabled_is_warning() {
    let get_keys = |enabled| {
        list_warning_keys(&format!("services: {{etcd: {{snapshot: false, backup_config: {{enabled: {enabled}}}}}}}"))
    };
    assert_eq!(get_keys("true"), ["services.etcd.snapshot"]);
    assert_eq!(get_keys("~"), ["services.etcd.snapshot"]);
    assert_eq!(get_keys("false"), [""; 0]);
}

#[test]
fn s3_endpoint_with_scheme_or_path_is_hazard() {
    for (endpoint, hazard_count) in [("http://minio:9000", 1), ("https://s3", 1), ("s3/bucket", 1), ("minio:9000", 0)] {
        let s3 = format!("{{endpoint: '{endpoint}', bucket_name: b}}");
        let hazards = list_hazards(&format!("services: {{etcd: {{backup_config: {{s3backupconfig: {s3}}}}}}}"));
        assert_eq!(hazards.len(), hazard_count, "{endpoint}");
    }
}
