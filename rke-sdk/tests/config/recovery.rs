use rke_sdk::config::ConfigFile;
use rke_sdk::metadata::Metadata;
use rke_sdk::state::State;
use serde_json::{Value, json};

use crate::{build_state, to_state_json, validate_config};

fn recover_config(desired: &Value, current: &Value) -> ConfigFile {
    ConfigFile::from_state(&build_state(desired, current), &Metadata::built_in()).unwrap()
}

const FILE: &str = "\
nodes:
- address: 192.0.2.1
  role:
  - etcd
  user: deploy
- address: 192.0.2.2
  port: \"2222\"
  role:
  - worker
  user: deploy
services:
  etcd:
    extra_args:
      election-timeout: \"1000\"
kubernetes_version: v1.30.5-rancher1-1
";

#[test]
fn recovered_config_omits_defaults_and_per_run_options() {
    let mut config = to_state_json(validate_config(FILE).config());
    config["rotateCertificates"] = json!({"caCertificates": true});
    config["restore"] = json!({"restore": true, "snapshotName": "old"});
    config["services"]["kubeController"]["extraEnv"] = json!(["RKE_CLOUD_CONFIG_CHECKSUM=0"]);
    config["upgradeStrategy"]["nodeDrainInput"] = json!({"ignoreDaemonSets": true, "gracePeriod": -1, "timeout": 120});
    assert_eq!(recover_config(&config, &config).to_yaml(), FILE);
}

#[test]
fn recovered_config_keeps_unreachable_host() {
    let desired = to_state_json(validate_config(FILE).config());
    let mut current = desired.clone();
    current["nodes"].as_array_mut().unwrap().remove(0);
    let recovered = recover_config(&desired, &current);
    assert_eq!(recovered.to_yaml(), FILE);
    assert!(recovered.warnings[0].message.contains("192.0.2.1"));
}

#[test]
fn recovered_config_keeps_unset_keys_disabled() {
    let mut config = to_state_json(validate_config(FILE).config());
    config["network"].as_object_mut().unwrap().remove("enableBrNetfilter");
    assert!(recover_config(&config, &config).to_yaml().contains("network:\n  enable_br_netfilter: false\n"));
}

#[test]
fn from_terraform_requires_address_for_several_clusters() {
    let config = to_state_json(validate_config(FILE).config());
    let state = build_state(&config, &config);
    let attributes = json!({"rke_state": String::from_utf8(state.to_file_bytes()).unwrap()});
    let instances = ["a", "b"].map(|key| json!({"index_key": key, "attributes": attributes}));
    let terraform =
        json!({"resources": [{"module": "module.m", "type": "rke_cluster", "name": "c", "instances": instances}]});
    let read = |address| State::from_terraform(terraform.to_string().as_bytes(), address);
    assert_eq!(read(Some("module.m.rke_cluster.c[\"b\"]")).unwrap(), state);
    assert!(
        read(None).unwrap_err().to_string().ends_with("module.m.rke_cluster.c[\"a\"], module.m.rke_cluster.c[\"b\"]")
    );
}

#[test]
fn terraform_state_is_read_in_each_format_without_deposed_instances() {
    let config = to_state_json(validate_config(FILE).config());
    let state = build_state(&config, &config);
    let attributes = json!({"rke_state": String::from_utf8(state.to_file_bytes()).unwrap()});
    let deposed = json!({"rke_state": "{}"});
    let create_format_4 = |instances: Value| json!({"resources": [{"module": "module.m", "type": "rke_cluster", "name": "c", "instances": instances}]});
    let resource =
        json!({"type": "rke_cluster", "primary": {"attributes": attributes}, "deposed": [{"attributes": deposed}]});
    let shown_resources = json!([
        {"address": "module.m.rke_cluster.c", "type": "rke_cluster", "values": attributes},
        {"address": "module.m.rke_cluster.c", "type": "rke_cluster", "values": deposed, "deposed_key": "1"},
    ]);
    for terraform in [
        create_format_4(json!([{"attributes_flat": attributes}])),
        create_format_4(json!([{"attributes": deposed, "deposed": "1"}, {"attributes": attributes}])),
        json!({"modules": [{"path": ["root", "m"], "resources": {"rke_cluster.c": resource}}]}),
        json!({"values": {"root_module": {"child_modules": [{"resources": shown_resources}]}}}),
    ] {
        for address in [None, Some("module.m.rke_cluster.c")] {
            assert_eq!(State::from_terraform(terraform.to_string().as_bytes(), address).unwrap(), state);
        }
    }
}

#[test]
fn state_is_read_in_utf_16() {
    let config = to_state_json(validate_config(FILE).config());
    let state = build_state(&config, &config);
    let text = format!("\u{FEFF}{}", String::from_utf8(state.to_file_bytes()).unwrap());
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<_> = text.encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(State::from_bytes(&bytes).unwrap(), state);
    }
}

#[test]
fn recovered_config_keeps_pod_security_policy_and_warns_of_unsupported_keys() {
    let mut config = to_state_json(validate_config("kubernetes_version: v1.24.17-rancher1-1").config());
    config["services"]["kubeApi"]["podSecurityPolicy"] = json!(true);
    config["services"]["kubelet"]["retiredSetting"] = json!(true);
    config["retiredBlock"] = json!({"enabled": false});
    let recovered = recover_config(&config, &config);
    assert!(recovered.to_yaml().contains("    pod_security_policy: true\n"));
    let keys: Vec<_> = recovered.warnings.iter().map(|warning| &warning.key).collect();
    assert_eq!(keys, ["services.kubelet.retiredSetting"]);
}
