//! Compares the rendering of config files with rke's recorded output for each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rke_sdk::config::{CheckedConfig, ConfigFile, StateJson};
use rke_sdk::metadata::Metadata;
use rke_sdk::models::ClusterConfig;
use rke_sdk::render::{self, HostFacts, Secrets};
use rke_sdk::state::State;
use serde_json::{Value, json};

use crate::{get_shared_directory, unpack_archive};

static METADATA_JSON: LazyLock<Vec<u8>> = LazyLock::new(|| {
    Command::new("xz").arg("-dc").arg(get_shared_directory().join("rke/metadata.json.xz")).output().unwrap().stdout
});
static METADATA: LazyLock<Metadata> = LazyLock::new(|| Metadata::from_json(&METADATA_JSON).unwrap());

/// Returns the valid cases, parsed and validated. Panics unless exactly the cases that rke's validation rejects fail.
fn load_valid_cases() -> Vec<(PathBuf, ConfigFile, CheckedConfig)> {
    let directory = unpack_archive("cases.tar.xz");
    let paths = std::fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path());
    let mut cases = Vec::new();
    for path in paths.filter(|path| path.extension() == Some("yml".as_ref())) {
        let rke_output = read_json(&path.with_extension("json"));
        let is_invalid = rke_output["error"].as_str().is_some_and(|error| error.starts_with("Failed to validate"));
        let file = ConfigFile::read(&path).unwrap();
        let result = file.check(&METADATA, None);
        assert_eq!(result.is_err(), is_invalid, "{path:?}: {:?}", result.err());
        cases.extend(result.map(|config| (path, file, config)));
    }
    assert!(cases.len() > 140);
    cases
}

fn validate_config(config: &ClusterConfig, metadata: &Metadata) -> CheckedConfig {
    CheckedConfig::new(config, metadata, None).unwrap()
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
#[ignore = "needs the shared directory"]
fn render_matches_rke_on_every_case() {
    let compared =
        Command::new(get_shared_directory().join("rke/compare")).arg(env!("CARGO_BIN_EXE_rke")).output().unwrap();
    assert!(compared.status.success(), "{}", String::from_utf8_lossy(&[compared.stdout, compared.stderr].concat()));
}

#[test]
#[ignore = "needs the shared directory"]
fn cases_round_trip_through_yaml_and_state() {
    for (path, file, config) in load_valid_cases() {
        let reread =
            |file: &ConfigFile| validate_config(&ClusterConfig::from_yaml(&file.to_yaml()).unwrap(), &METADATA);
        assert!(reread(&file).config() == config.config(), "{path:?}");

        let state = json!({"currentState": {"rkeConfig": StateJson(config.config())}, "desiredState": {}});
        let state = State::from_bytes(state.to_string().as_bytes()).unwrap();
        let recovered = reread(&ConfigFile::from_state(&state, &METADATA).unwrap());
        let [before, after] =
            [&config, &recovered].map(|config| render::build_report(config, Secrets::Exposed).unwrap());
        assert!(before["hosts"] == after["hosts"] && before["addons"] == after["addons"], "{path:?}");
        assert_eq!(config.get_upgrade_drain(), recovered.get_upgrade_drain(), "{path:?}");
    }
}

#[test]
#[ignore = "needs the shared directory"]
fn cases_redact_passwords_and_export_only_valid_rke2_keys() {
    let data: Value = serde_json::from_slice(&METADATA_JSON).unwrap();
    let newest = data["rke2"]["releases"].as_array().unwrap().last().unwrap();
    // The metadata lists only the keys that Rancher exposes to its users.
    let unlisted_keys = "token server node-name node-ip node-external-ip node-label node-taint disable-etcd \
        disable-apiserver \
        disable-controller-manager pod-security-admission-config-file etcd-disable-snapshots etcd-snapshot-retention \
        etcd-snapshot-schedule-cron etcd-s3 etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-bucket etcd-s3-region \
        advertise-address ingress-controller etcd-s3-insecure etcd-s3-folder etcd-s3-access-key etcd-s3-secret-key";
    let listed = ["serverArgs", "agentArgs"].iter().flat_map(|side| newest[side].as_object().unwrap().keys());
    let known: BTreeSet<_> = listed.map(String::as_str).chain(unlisted_keys.split_whitespace()).collect();
    for (path, _, config) in load_valid_cases() {
        let redacted = render::build_report(&config, Secrets::Redacted).unwrap().to_string();
        assert!(!redacted.contains("FAKE-PASSWORD") && !redacted.contains("FAKE-SECRET"), "{path:?}");
        for host in rke_sdk::export::rke2(&config).unwrap().hosts {
            let keys: Value = serde_saphyr::from_str(host.files["/etc/rancher/rke2/config.yaml"].expose()).unwrap();
            keys.as_object().unwrap().keys().for_each(|key| assert!(known.contains(key.as_str()), "{path:?}: {key}"));
        }
    }
}

#[test]
#[ignore = "needs the shared directory"]
fn rendered_state_files_and_rbac_match_rke_cluster() {
    let directory = unpack_archive("built-by-rke.tar.xz");
    let stored = State::from_bytes(&std::fs::read(directory.path().join("cluster.rkestate")).unwrap()).unwrap();
    let config = stored.desired.config.as_ref().unwrap().parse().unwrap();
    // The position of this key differs between rke releases.
    let compact = |text: &str| text.split_whitespace().collect::<String>().replace(",\"enableBrNetfilter\":true", "");
    let serialized = serde_json::to_string(&StateJson(&config)).unwrap();
    assert!(compact(str::from_utf8(&stored.to_file_bytes()).unwrap()).contains(&compact(&serialized)));

    let config = validate_config(&ClusterConfig::from_file(directory.path().join("cluster.yml")).unwrap(), &METADATA);
    for file in render::render_host(&config, &config.hosts()[0], &HostFacts::default()).files {
        assert_eq!(file.to_bytes(), std::fs::read(directory.path().join(format!("host1{}", file.path))).unwrap());
    }
    let lists = ["rbac.json", "kube-system.json"].map(|name| read_json(&directory.path().join(name)));
    let live: Vec<_> = lists.iter().flat_map(|list| list["items"].as_array().unwrap()).collect();
    for object in render::render_rbac_objects(&config).iter().filter(|object| object["kind"] != "ServiceAccount") {
        let is_same =
            |live: &&&Value| live["kind"] == object["kind"] && live["metadata"]["name"] == object["metadata"]["name"];
        let live = live.iter().find(is_same).unwrap();
        ["roleRef", "subjects", "rules"].iter().for_each(|part| assert_eq!(live[part], object[part]));
    }
}

#[test]
#[ignore = "needs the shared directory"]
fn built_in_metadata_matches_full_metadata() {
    let versions = Metadata::built_in().list_current_versions();
    assert_eq!((versions.len(), Metadata::built_in().default_version()), (19, METADATA.default_version()));
    for version in versions {
        let text =
            format!("kubernetes_version: {version}\nnodes: [{{address: a, user: u, role: [etcd, controlplane]}}]");
        let config = ClusterConfig::from_yaml(&text).unwrap();
        let [table, full] = [&Metadata::built_in(), &METADATA].map(|metadata| validate_config(&config, metadata));
        assert_eq!((table.config(), table.get_docker_versions()), (full.config(), full.get_docker_versions()));
        let [table, full] =
            [table, full].map(|config| render::render_host(&config, &config.hosts()[0], &HostFacts::default()));
        assert_eq!(table, full);
    }
}

#[test]
#[ignore = "needs the shared directory"]
fn nodelocal_is_omitted_for_unsupported_version() {
    let text = "{kubernetes_version: v1.13.5-rancher1-1, dns: {nodelocal: {ip_address: 169.254.20.10}},
        nodes: [{address: a, user: u, role: [etcd, controlplane, worker]}]}";
    let config = ConfigFile::parse(text.as_bytes()).unwrap().check(&METADATA, None).unwrap();
    assert!(render::render_addons(&config).unwrap().iter().all(|addon| addon.kind != render::AddonKind::Nodelocal));
    assert_eq!(config.warnings()[0].key, "dns.nodelocal");
}

#[test]
#[ignore = "needs the shared directory"]
fn diff_is_empty_between_config_and_rke_state() {
    let directory = unpack_archive("built-by-rke.tar.xz");
    let state = State::from_bytes(&std::fs::read(directory.path().join("cluster.rkestate")).unwrap()).unwrap();
    let config = validate_config(&ClusterConfig::from_file(directory.path().join("cluster.yml")).unwrap(), &METADATA);
    for section in [state.desired, state.current] {
        assert_eq!(section.config.unwrap().parse().unwrap().diff(config.config()), []);
    }
}
