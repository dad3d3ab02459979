use rke_sdk::metadata::Metadata;

use crate::{parse_config, validate_config};

const RUNNING: &str = "\
kubernetes_version: v1.30.5-rancher1-1
nodes:
- address: 192.0.2.1
  user: deploy
  role: [etcd, controlplane]
- address: 192.0.2.2
  user: deploy
  role: [worker]
  labels:
    tier: web
  hostname_override: web
addons: |
  kind: Namespace
services:
  kube-api:
    extra_args:
      v: 2
    always_pull_images: true
    audit_log:
      enabled: false
    secrets_encryption_config:
      enabled: true
";

/// Returns `line: key -> intended_key` for each mistyped key of `text`, on a cluster that runs `RUNNING`.
fn find_mistyped_keys(text: &str) -> Vec<String> {
    let running = validate_config(RUNNING);
    let config = parse_config(text).check(&Metadata::built_in(), Some(running.config())).unwrap();
    let keys = config.find_mistyped_keys(running.config());
    keys.iter().map(|key| format!("{}: {} -> {}", key.line, key.key, key.intended_key)).collect()
}

#[test]
fn misspelt_key_of_running_cluster_is_reported() {
    for name in ["addon", "Addons", "add-ons", "addOns", "adons", "addnos", "addons_old"] {
        assert_eq!(find_mistyped_keys(&RUNNING.replace("addons", name)), [format!("12: {name} -> addons")]);
    }
    let intended_key = "services.kube-api.secrets_encryption_config";
    for name in ["secret_encryption_config", "secretsEncryptionConfig", "secrets-encryption-config", "encryption"] {
        let text = RUNNING.replace("secrets_encryption_config", name);
        assert_eq!(find_mistyped_keys(&text), [format!("21: services.kube-api.{name} -> {intended_key}")]);
    }
    for (key, replacement, expected) in [
        ("kube-api", "kube_api", "15: services.kube_api -> services.kube-api"),
        ("services", "service", "14: service -> services"),
        ("labels", "label", "9: nodes[1].label -> nodes[1].labels"),
        ("audit_log", "auditlog", "19: services.kube-api.auditlog -> services.kube-api.audit_log"),
        ("addons: |", "addon: &manifest |", "12: addon -> addons"),
    ] {
        assert_eq!(find_mistyped_keys(&RUNNING.replace(key, replacement)), [expected]);
    }
}

#[test]
fn wrongly_indented_key_of_running_cluster_is_reported() {
    for (line, replacement, expected) in [
        ("      enabled: true", "    enabled: true", "services.kube-api.secrets_encryption_config.enabled"),
        ("    secrets_encryption_config", "  secrets_encryption_config", "services.kube-api.secrets_encryption_config"),
        ("    secrets_encryption_config", "secrets_encryption_config", "services.kube-api.secrets_encryption_config"),
        ("    always_pull_images", "      always_pull_images", "services.kube-api.always_pull_images"),
        ("  hostname_override", "    hostname_override", "nodes[1].hostname_override"),
        ("      v: 2", "    v: 2", "services.kube-api.extra_args.v"),
        ("  kube-api", "  master", "services.kube-api.secrets_encryption_config"),
    ] {
        let keys = find_mistyped_keys(&RUNNING.replace(line, replacement));
        assert!(keys.iter().any(|key| key.ends_with(&format!("-> {expected}"))), "{replacement}: {keys:?}");
    }
}

#[test]
fn unknown_key_that_resembles_no_removed_setting_is_not_reported() {
    let without_addons = RUNNING.replace("addons: |\n  kind: Namespace\n", "");
    for text in [
        format!("{RUNNING}addon: text\n"),
        format!("{RUNNING}ingres: {{provider: none}}\n"),
        format!("{without_addons}x-addons: {{addons: text}}\nowner: team\n"),
        format!("{without_addons}common: &common {{addons: text}}\n"),
        // An upgrade changes the default images, which the file never set.
        format!("{}system_image: {{etcd}}\n", RUNNING.replace("v1.30.5", "v1.31.1")),
        RUNNING.replace("  labels:\n    tier: web\n", "").replace("controlplane]\n", "controlplane]\n  label: {}\n"),
    ] {
        assert_eq!(find_mistyped_keys(&text), [""; 0], "{text}");
    }
}
