use std::time::Duration;

use rke_sdk::ErrorKind;
use rke_sdk::config::CheckedConfig;
use rke_sdk::metadata::Metadata;
use rke_sdk::models::{ClusterConfig, Node, Role};

use crate::{ONE_NODE, parse_config, try_validate_config, validate_config};

#[test]
fn builder_and_yaml_produce_equal_config() {
    let node = Node::builder().address("192.0.2.1").user("deploy").role([Role::Etcd, Role::Controlplane, Role::Worker]);
    let built =
        CheckedConfig::new(&ClusterConfig::default().with_nodes([node.build()]), &Metadata::built_in(), None).unwrap();
    assert_eq!(built.config(), validate_config("").config());
    assert_eq!(
        (built.hosts()[0].ssh.port, built.hosts()[0].ssh.key_path.as_deref()),
        (Some(22), Some("~/.ssh/id_rsa"))
    );
    assert_eq!(built.kubernetes_service_ips()[0].to_string(), "10.43.0.1");
    assert!(built.supports_docker_version("24.0.9") && !built.supports_docker_version("99.0.1"));
}

#[test]
fn validation_rejects_invalid_config_with_key_path() {
    for (text, key) in [
        ("kubernetes_version: 1.30", "kubernetes_version"),
        ("nodes: [{address: a, role: [etcd]}]", "line 1: nodes[0].user"),
        ("nodes: [{address: a, user: u, role: [control-plane]}]", "did you mean `controlplane`"),
        ("nodes: [{address: a, user: u, role: [etcd]}, {address: a, user: u, role: [etcd]}]", "nodes[1].address"),
        ("nodes: [{address: '2001:db8::1', user: u, role: [etcd]}]", "nodes[0].hostname_override"),
        ("network:\n  plugin: weave", "line 2: network.plugin"),
        ("network: {plugin: flannel, mtu: 1400}", "network.mtu"),
        ("network: {plugin: aci, aci_network_provider: {}}", "network.aci_network_provider.system_id: is required"),
        ("services: {kube-controller: {cluster_cidr: '10.42.0.0/16,fd00::/56'}}", "dual stack"),
        ("services: {kube-api: {service_cluster_ip_range: 10.43.0.0}}", "service_cluster_ip_range"),
        ("services: {kube-api: {audit_log: {configuration: {policy: {rules: []}}}}}", "kind: Policy"),
        ("services: {etcd: {external_urls: [a]}}", "services.etcd.ca_cert"),
        (
            "services: {etcd: {backup_config: {s3backupconfig: {custom_ca: x}}}}",
            "custom_ca: contains no PEM certificate",
        ),
        ("authentication: {strategy: webhook}", "must include x509"),
        ("authorization: {mode: none}", "authorization.mode"),
        ("ingress: {http_port: 443}", "ingress.https_port"),
        ("cloud_provider: {name: aws}", "cloud_provider.name"),
        ("cloud_provider: {name: vsphere}", "cloud_provider.vsphereCloudProvider"),
    ] {
        let error = try_validate_config(text).map(drop).expect_err(text);
        assert!(error.to_string().contains(key) && !error.is_retryable(), "{text}: {error}");
        let diagnostics = error.diagnostics();
        assert!(diagnostics.iter().any(|diagnostic| diagnostic.to_string().contains(key)), "{text}: {diagnostics:?}");
    }
}

#[test]
fn hazards_block_only_new_cluster() {
    let node = |rest| format!("nodes: [{{address: 192.0.2.1, user: u, role: [etcd, controlplane, worker], {rest}}}]");
    for (text, key) in [
        ("nodes: [{address: a, user: u, role: [etcd, worker]}]", "nodes"),
        (&node("labels: {a b: c}"), "nodes[0].labels"),
        (&node("taints: [{key: a, effect: Noschedule}]"), "nodes[0].taints[0].effect"),
        (&node("port: 65536"), "nodes[0].port"),
        (&node("internal_address: '$(id)'"), "nodes[0].internal_address"),
        ("services: {kube-controller: {cluster_cidr: 10.0.0.0/8}}", "services.kube-controller.cluster_cidr"),
        ("services: {kube-api: {service_cluster_ip_range: 10.96.0.0/16}}", "services.kubelet.cluster_dns_server"),
        ("services: {etcd: {backup_config: {enabled: false}}}", "services.etcd.backup_config.enabled"),
        ("dns: {provider: core-dns}", "dns.provider"),
        ("enable_cri_dockerd: false", "enable_cri_dockerd"),
        ("upgrade_strategy: {max_unavailable_worker: 0%}", "upgrade_strategy.max_unavailable_worker"),
        ("ingress: {options: {a: 'x\" y'}}", "ingress.options"),
        ("monitoring: {metrics_server_priority_class_name: \"a\\n---\\nkind: Pod\"}", "monitoring"),
    ] {
        let checked = validate_config(text);
        assert_eq!(checked.hazards().iter().map(|hazard| &hazard.key).collect::<Vec<_>>(), [key], "{text}");
        assert_eq!(checked.check_for_new_cluster().unwrap_err().kind(), ErrorKind::Config);
    }
    assert_eq!(validate_config("").check_for_new_cluster().unwrap_err().kind(), ErrorKind::Metadata);
}

/// Returns the stored config of a cluster whose version is not in the built-in table.
fn create_config_with_unknown_version(text: &str) -> ClusterConfig {
    let mut running = validate_config(text).config().clone().with_kubernetes_version("v1.32.4-rancher1-1");
    running.system_images_mut().kubernetes = Some("rancher/hyperkube:v1.32.4-rancher1".into());
    running
}

#[test]
fn running_cluster_keeps_version_and_images() {
    let running = create_config_with_unknown_version("");
    let check = |text: &str| parse_config(&format!("{ONE_NODE}{text}")).check(&Metadata::built_in(), Some(&running));
    for text in ["", "kubernetes_version: v1.32.4-rancher1-1"] {
        let unchanged = check(text).unwrap();
        assert_eq!(
            (unchanged.version().minor(), unchanged.kubernetes_image()),
            (32, "rancher/hyperkube:v1.32.4-rancher1")
        );
    }
    let mirrored = check("private_registries: [{url: mirror.example, is_default: true}]").unwrap();
    assert!(mirrored.images().unwrap().iter().all(|image| image.starts_with("mirror.example/rancher/")));
    assert!(check("kubernetes_version: v1.32.5-rancher1-1").unwrap_err().to_string().contains("RANCHER_METADATA_URL"));
}

#[test]
fn unknown_version_is_warning_without_metadata() {
    let checked = validate_config("kubernetes_version: v1.30.99-rancher1-1");
    assert_eq!((checked.warnings()[0].key.as_str(), checked.warnings()[0].line), ("kubernetes_version", Some(1)));
    assert_eq!(checked.images().unwrap_err().kind(), ErrorKind::Metadata);
}

#[test]
fn max_unavailable_rounds_down_to_minimum_of_one() {
    let checked = validate_config("upgrade_strategy: {max_unavailable_controlplane: 2, drain: true}");
    assert_eq!([5, 29].map(|count| checked.get_max_unavailable_workers(count).unwrap()), [1, 2]);
    assert_eq!(checked.get_max_unavailable_control_plane(3).unwrap(), 2);
    let drain = checked.get_upgrade_drain().unwrap();
    assert_eq!((drain.ignore_daemon_sets, drain.grace_period, drain.timeout), (true, -1, Duration::from_secs(120)));
    assert_eq!(
        validate_config("upgrade_strategy: {drain: true, node_drain_input: {grace_period: 0}}")
            .get_upgrade_drain()
            .unwrap()
            .grace_period,
        0
    );
}

#[test]
fn drain_keeps_explicit_ignore_daemonsets_false() {
    let config = validate_config("upgrade_strategy: {drain: true, node_drain_input: {ignore_daemonsets: false}}");
    assert!(!config.get_upgrade_drain().unwrap().ignore_daemon_sets);
}

#[test]
fn removal_drain_uses_node_drain_input_without_drain_on_upgrades() {
    let config = validate_config(
        "upgrade_strategy: {node_drain_input: {timeout: 900, grace_period: 30, ignore_daemonsets: false}}",
    );
    let drain = config.get_removal_drain();
    assert_eq!(config.get_upgrade_drain(), None);
    assert_eq!((drain.timeout, drain.grace_period), (Duration::from_secs(900), 30));
    assert!(drain.force && drain.ignore_daemon_sets && drain.delete_local_data);
}

#[test]
fn pod_security_policy_is_stored_up_to_1_24_and_blocks_later_upgrade() {
    let get_text =
        |version| format!("kubernetes_version: {version}\nservices: {{kube-api: {{pod_security_policy: true}}}}");
    let running = validate_config(&get_text("v1.24.17-rancher1-1"));
    assert_eq!(crate::to_state_json(running.config())["services"]["kubeApi"]["podSecurityPolicy"], true);
    assert_eq!(running.warnings(), []);
    assert_eq!(running.get_pod_security_policy_objects()[0]["metadata"]["name"], "default-psp");

    let upgrade = get_text("v1.25.16-rancher2-3");
    let error =
        parse_config(&format!("{ONE_NODE}{upgrade}")).check(&Metadata::built_in(), Some(running.config())).unwrap_err();
    assert!(error.to_string().contains("pod_security_policy: is not enforced"), "{error}");
    let new_cluster = validate_config(&upgrade);
    assert_eq!(new_cluster.warnings()[0].key, "services.kube-api.pod_security_policy");
    assert!(new_cluster.get_pod_security_policy_objects().is_empty());
}
