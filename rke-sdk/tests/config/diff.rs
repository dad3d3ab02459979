use rke_sdk::models::ClusterConfig;
use serde_json::json;

use crate::{to_state_json, validate_config};

fn format_diff(old: &str, new: &str) -> Vec<String> {
    validate_config(old).config().diff(validate_config(new).config()).iter().map(ToString::to_string).collect()
}

#[test]
fn diff_matches_nodes_by_address() {
    let old = "nodes: [{address: a, user: u, role: [etcd, controlplane]}, {address: b, user: u, role: [worker]}]";
    let new = "nodes: [{address: c, user: u, role: [worker]}, {address: a, user: v, role: [controlplane, etcd]}]";
    let expected = [
        r#"nodes[a].user: "u" -> "v""#,
        r#"nodes[b]: {"role":["worker"]} -> (unset)"#,
        r#"nodes[c]: (unset) -> {"role":["worker"]}"#,
    ];
    assert_eq!(format_diff(old, new), expected);
}

#[test]
fn diff_redacts_secrets_and_summarises_text() {
    let old = "addons: \"a: MARKER\\nb: 1\\n\"\nprivate_registries: [{url: example.com, password: MARKER1}]";
    let new = "private_registries: [{url: example.com, password: MARKER2}]\nauthentication: {sans: [api.example.com]}\n\
               services: {kubelet: {extra_args: {max-pods: 200, login: MARKER}, extra_env: [DB_PWD=MARKER]}}";
    let expected = [
        "services.kubelet.extra_args.login: (unset) -> <redacted>",
        r#"services.kubelet.extra_args.max-pods: (unset) -> "200""#,
        r#"services.kubelet.extra_env: (unset) -> ["DB_PWD=<redacted>"]"#,
        r#"authentication.sans: (unset) -> ["api.example.com"]"#,
        "addons: (2 lines) -> (unset)",
        "private_registries[0].password: changed <redacted>",
    ];
    assert_eq!(format_diff(old, new), expected);
}

#[test]
fn diff_ignores_empty_values_and_transient_settings() {
    let config = validate_config("");
    let mut stored = to_state_json(config.config());
    stored["addonsInclude"] = json!([]);
    stored["addons"] = json!("");
    stored["dns"]["nodelocal"] = json!({"ipAddress": null});
    stored["ignoreDockerVersion"] = json!(true);
    stored["rotateCertificates"] = json!({"caCertificates": true});
    stored["services"]["kubelet"]["extraEnv"] = json!(["RKE_CLOUD_CONFIG_CHECKSUM=0"]);
    stored["upgradeStrategy"]["drain"] = json!(false);
    stored["upgradeStrategy"]["nodeDrainInput"] = json!({"ignoreDaemonSets": true, "gracePeriod": -1, "timeout": 120});
    let stored: ClusterConfig = serde_json::from_value(stored).unwrap();
    assert_eq!(stored.diff(config.config()), []);
}
