use rke_sdk::config::CheckedConfig;
use rke_sdk::metadata::Metadata;
use rke_sdk::render::{self, AddonKind, Component, HostFacts, HostState, Manifest};
use serde_json::json;

use crate::{parse_config, validate_config};

fn render_first_host(config: &CheckedConfig) -> HostState {
    render::render_host(config, &config.hosts()[0], &HostFacts::default())
}

#[test]
fn each_role_gets_its_containers_and_taints() {
    let config = validate_config(
        "nodes: [{address: a, user: u, role: [etcd]}, {address: b, user: u, role: [controlplane]},\
         {address: c, user: u, role: [worker], taints: [{key: node-role.kubernetes.io/etcd, effect: NoExecute}]}]",
    );
    let summary = config.hosts().iter().map(|host| {
        let state = render::render_host(&config, host, &HostFacts::default());
        let names: Vec<_> = state.containers.keys().map(|component| component.name()).collect();
        (names[1..names.len() - 2].join(" "), state.files.len(), state.role_taints.len(), state.taints.len())
    });
    let expected = [
        ("etcd etcd-rolling-snapshots nginx-proxy", 0, 1, 0),
        ("kube-apiserver kube-controller-manager kube-scheduler", 2, 1, 0),
        ("nginx-proxy", 0, 0, 0),
    ];
    assert_eq!(summary.collect::<Vec<_>>(), expected.map(|(names, a, b, c)| (names.to_owned(), a, b, c)));
}

#[test]
fn default_file_checksums_match_rke() {
    let env = render_first_host(&validate_config("")).containers[&Component::KubeApiserver].env.clone();
    let checksums = [
        "RKE_ADMISSION_CONFIG_CHECKSUM=69ff71a7958fe5108686fd89fcbff80d",
        "RKE_AUDITLOG_CONFIG_CHECKSUM=856f426399fb14a50b78e721d15c168c",
    ];
    assert_eq!(env, checksums);
}

#[test]
fn host_facts_change_container_specs() {
    let mut facts = HostFacts::default();
    facts.docker_root = "/data/docker".into();
    facts.architecture = "aarch64".into();
    facts.operating_system = "Flatcar Container Linux".into();
    facts.selinux = true;
    let config = validate_config("");
    let state = render::render_host(&config, &config.hosts()[0], &facts);
    let [etcd, api, kubelet] =
        [Component::Etcd, Component::KubeApiserver, Component::Kubelet].map(|name| &state.containers[&name]);
    assert_eq!(state.resolve_host_path("/etc/kubernetes"), "/opt/rke/etc/kubernetes");
    assert!(etcd.env.contains(&"ETCD_UNSUPPORTED_ARCH=arm64".into()));
    assert!(kubelet.binds.contains(&"/data/docker:/data/docker:rw,rslave".into()));
    assert_eq!(etcd.security_opt, ["label=type:rke_container_t"]);
    assert_eq!(api.security_opt, ["label=level:s0:c1000,c1001", "label=type:rke_container_t"]);
    assert!(kubelet.security_opt.is_empty());
}

#[test]
fn ipv6_address_is_bracketed_before_port() {
    let state = render_first_host(&validate_config(
        "nodes: [{address: '2001:db8::1', hostname_override: a, user: u, role: [etcd, controlplane]}]",
    ));
    assert_eq!(
        state.containers[&Component::Etcd].get_flag("initial-cluster"),
        Some("etcd-a=https://[2001:db8::1]:2380")
    );
    assert_eq!(state.containers[&Component::KubeApiserver].get_flag("advertise-address"), Some("2001:db8::1"));
}

#[test]
fn templates_use_go_value_and_yaml_semantics() {
    let template = "{{ .Replicas }} {{ if .Replicas }}set{{ end }} {{ .MetricsServerPriorityClassName | default \"d\" }} \
        [{{ index .Options \"none\" }}]\n{{ toYaml .Tolerations | indent 2 }}\n{{ toYaml .UpdateStrategy }}";
    let data = json!({
        "RKEDefaultK8sVersions": {"default": "v1.30.1-rancher1-1"},
        "K8sVersionRKESystemImages": {"v1.30.1-rancher1-1": {}},
        "K8sVersionServiceOptions": {"v1.30": {"etcd": {}}},
        "K8sVersionedTemplates": {
            "metricsServer": {"< 1.30.1-rancher1-1": "old", ">=1.30.1-rancher1-1": "new"},
            "templateKeys": {"old": "", "new": template},
        },
    });
    let file = parse_config(
        "network: {plugin: none}\ndns: {provider: none}\ningress: {provider: none}\n\
         monitoring: {replicas: 0, update_strategy: {}, tolerations: [{value: yes, key: 'a: b', tolerationseconds: 0}]}",
    );
    let config = file.check(&Metadata::from_json(data.to_string().as_bytes()).unwrap(), None).unwrap();
    let addons = render::render_addons(&config).unwrap();
    let Manifest::Text(text) = &addons[0].manifest else { panic!("no template") };
    assert_eq!(text.expose(), "0 set d []\n  - key: 'a: b'\n    tolerationSeconds: 0\n    value: \"yes\"\n{}");
}

#[test]
fn addon_changes_only_with_its_own_settings() {
    let (before, after) = (validate_config(""), validate_config("dns: {upstreamnameservers: [192.0.2.53]}"));
    let changed = AddonKind::ALL
        .into_iter()
        .filter(|kind| kind.is_enabled(&after) && !render::has_equal_addon_inputs(*kind, &before, &after));
    assert_eq!(changed.collect::<Vec<_>>(), [AddonKind::CoreDns]);
    assert!(render::render_addons(&after).unwrap().iter().all(|addon| addon.manifest == Manifest::NoTemplate));
}

#[test]
fn pod_security_policy_sets_api_server_flags_of_rke_1_4() {
    let config = validate_config(
        "kubernetes_version: v1.24.17-rancher1-1
services: {kube-api: {pod_security_policy: true, always_pull_images: true}}",
    );
    let api_server = &render_first_host(&config).containers[&Component::KubeApiserver];
    assert!(api_server.get_flag("enable-admission-plugins").unwrap().ends_with(",PodSecurityPolicy,AlwaysPullImages"));
    assert_eq!(api_server.get_flag("runtime-config"), Some("policy/v1beta1/podsecuritypolicy=true"));
}
