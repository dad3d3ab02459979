use rke_sdk::export::{self, Rke2Host};
use serde_json::{Value, json};

use crate::validate_config;

fn parse_rke2_config(host: &Rke2Host) -> Value {
    serde_saphyr::from_str(host.files["/etc/rancher/rke2/config.yaml"].expose()).unwrap()
}

#[test]
fn export_maps_roles_to_servers_and_agents_joining_first_etcd_host() {
    let export = export::rke2(&validate_config(
        "nodes:
- {address: 192.0.2.3, user: u, role: [worker], labels: {tier: web}, taints: [{key: a, value: b, effect: NoSchedule}]}
- {address: 192.0.2.2, user: u, role: [controlplane]}
- {address: 192.0.2.1, internal_address: 10.0.0.1, hostname_override: first, user: u, role: [etcd]}
ingress: {provider: none}
services:
  etcd: {backup_config: {interval_hours: 6, retention: 4}}
  kubelet: {extra_args: {max-pods: 200}}
  kube-api: {extra_binds: ['/a:/b:ro,z']}",
    ))
    .unwrap();
    let [etcd, control_plane, agent] = [0, 1, 2].map(|index| parse_rke2_config(&export.hosts[index]));
    assert_eq!(
        agent,
        json!({
            "server": "https://10.0.0.1:9345", "token": etcd["token"], "node-name": "192.0.2.3",
            "node-ip": "192.0.2.3",
            "node-label": ["tier=web"], "node-taint": ["a=b:NoSchedule"], "kubelet-arg": ["max-pods=200"],
        })
    );
    assert_eq!(
        (&etcd["server"], &etcd["disable-apiserver"], &etcd["node-ip"]),
        (&json!(null), &json!(true), &json!("10.0.0.1"))
    );
    assert_eq!(
        (&etcd["etcd-snapshot-schedule-cron"], &etcd["etcd-snapshot-retention"]),
        (&json!("0 */6 * * *"), &json!(4))
    );
    assert_eq!(
        (&control_plane["disable-etcd"], &control_plane["disable"]),
        (&json!(true), &json!(["rke2-ingress-nginx"]))
    );
    assert_eq!(control_plane["kube-apiserver-extra-mount"], json!(["/a:/b:ro"]));
    assert_eq!(
        export.omitted_settings.iter().map(|diagnostic| &diagnostic.key).collect::<Vec<_>>(),
        ["kubernetes_version"]
    );
}

#[test]
fn export_lists_unsupported_settings() {
    let export = export::rke2(&validate_config(
        "nodes: [{address: a, user: u, role: [etcd], labels: {node-role.kubernetes.io/db: ''}}]
prefix_path: /opt/rke
network: {mtu: 1400}
services: {etcd: {creation: 7h, uid: 52034}, kubelet: {extra_binds: ['/a:/a']}}",
    ))
    .unwrap();
    let mut keys: Vec<_> = export.omitted_settings.iter().map(|diagnostic| diagnostic.key.as_str()).collect();
    keys.sort_unstable();
    let expected = "kubernetes_version network.mtu nodes nodes prefix_path services.etcd.creation services.etcd.uid services.kubelet.extra_binds";
    assert_eq!(keys.join(" "), expected);
}

fn export_first_host(text: &str) -> Rke2Host {
    export::rke2(&validate_config(text)).unwrap().hosts.remove(0)
}

#[test]
fn export_selects_ingress_controller() {
    assert_eq!(parse_rke2_config(&export_first_host(""))["ingress-controller"], "ingress-nginx");
    assert_eq!(parse_rke2_config(&export_first_host("ingress: {provider: none}"))["ingress-controller"], "none");
}

#[test]
fn export_keeps_addon_objects_in_kube_system() {
    let host = export_first_host(
        "addons: |
  {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  ---
  {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}
  ---
  {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {enabled: 'yes', mode: '0644'}}",
    );
    let manifest = host.files["/var/lib/rancher/rke2/server/manifests/rke-user-addon.yaml"].expose();
    let objects = rancher_sdk_core::manifest::parse_manifest(manifest).unwrap();
    let namespaces: Vec<_> = objects.iter().map(|object| object["metadata"]["namespace"].as_str()).collect();
    assert_eq!(namespaces, [None, Some("shop"), Some("kube-system")]);
    assert_eq!(objects[2]["data"], json!({"enabled": "yes", "mode": "0644"}));
}

#[test]
fn export_adds_join_address_to_tls_san() {
    let export = export::rke2(&validate_config(
        "nodes: [{address: etcd.example.com, internal_address: etcd.internal, hostname_override: etcd, user: u, role: [etcd]},
                 {address: 192.0.2.2, user: u, role: [controlplane]}]",
    ))
    .unwrap();
    assert_eq!(parse_rke2_config(&export.hosts[1])["server"], "https://etcd.internal:9345");
    assert_eq!(
        parse_rke2_config(&export.hosts[0])["tls-san"],
        json!(["192.0.2.2", "etcd.example.com", "etcd.internal"])
    );
}

#[test]
fn export_advertises_internal_address_and_omits_external_ip_with_cloud_provider() {
    let nodes = "nodes: [{address: 192.0.2.1, internal_address: 10.0.0.1, user: u, role: [etcd, controlplane]}]";
    let get_addresses = |text: &str| {
        let config = parse_rke2_config(&export_first_host(text));
        json!([config["node-ip"], config["advertise-address"], config["node-external-ip"]])
    };
    assert_eq!(get_addresses(nodes), json!(["10.0.0.1", "10.0.0.1", "192.0.2.1"]));
    let with_cloud_provider = format!("{nodes}\ncloud_provider: {{name: external}}");
    assert_eq!(get_addresses(&with_cloud_provider), json!(["10.0.0.1", "10.0.0.1", null]));
}

#[test]
fn export_removes_schemes_from_registries_and_s3_endpoint() {
    let host = export_first_host(
        "private_registries: [{url: 'https://registry.example.com/', user: deploy, password: x}]
services: {etcd: {backup_config: {s3backupconfig: {endpoint: 'http://minio.example.com:9000/', bucket_name: b}}}}",
    );
    let config = parse_rke2_config(&host);
    assert_eq!(
        json!([config["etcd-s3-endpoint"], config["etcd-s3-insecure"]]),
        json!(["minio.example.com:9000", true])
    );
    assert!(host.files["/etc/rancher/rke2/registries.yaml"].expose().contains("\n  registry.example.com:\n"));
}
