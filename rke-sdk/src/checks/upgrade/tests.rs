use std::collections::BTreeSet;
use std::io::Write as _;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::api_usage::{RequestedApis, check_user_addons};
use super::helm::Release;
use super::versions::select_versions;
use super::{MinorRange, UpgradeReport, platform, settings};
use crate::checks::{Check, Finding};
use crate::config::{CheckedConfig, ConfigFile, KubernetesVersion};
use crate::metadata::Metadata;
use crate::render::{Addon, AddonKind, Manifest, render_addons};

const NODES: &str = "nodes: [{address: 192.0.2.1, user: deploy, role: [etcd, controlplane, worker]}]";
const INGRESS: &str = "{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: web}}";

fn create_range(running: u64, target: u64) -> MinorRange {
    MinorRange { running, target }
}

fn find_release(minor: u64) -> KubernetesVersion {
    Metadata::built_in().list_versions().into_iter().find(|version| version.minor() == minor).unwrap()
}

fn parse_file(settings: &str) -> ConfigFile {
    ConfigFile::parse(format!("{NODES}\n{settings}").as_bytes()).unwrap()
}

fn create_config(minor: u64, settings: &str) -> CheckedConfig {
    parse_file(settings).with_version(&find_release(minor)).check(&Metadata::built_in(), None).unwrap()
}

fn create_metadata(versions: impl IntoIterator<Item = String>) -> Metadata {
    let images: Value = versions.into_iter().map(|version| (version, json!({"etcd": "etcd"}))).collect();
    let data =
        json!({"RKEDefaultK8sVersions": {}, "K8sVersionRKESystemImages": images, "K8sVersionServiceOptions": {}});
    Metadata::from_json(data.to_string().as_bytes()).unwrap()
}

fn list_messages(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.message.as_str()).collect()
}

fn create_stored_release(content: &[u8], labels: Value, is_secret: bool) -> Release {
    let mut encoder = GzEncoder::new(vec![], Compression::fast());
    encoder.write_all(content).unwrap();
    let encoded = BASE64_STANDARD.encode(encoder.finish().unwrap());
    let data = if is_secret { BASE64_STANDARD.encode(encoded) } else { encoded };
    Release::from_object(
        &json!({"metadata": {"namespace": "shop", "labels": labels}, "data": {"release": data}}),
        is_secret,
    )
}

#[test]
fn target_is_release_or_prefix() {
    let releases = ["v1.2.0", "v1.20.4", "v1.20.15", "v1.21.1", "v1.21.14", "v1.22.9", "v1.24.1"];
    let metadata = create_metadata(releases.map(|version| format!("{version}-rancher1-1")));
    let select = |target| match select_versions(&metadata, &"v1.20.4-rancher1-1".parse().unwrap(), target) {
        Ok(versions) => versions.iter().map(|version| version.as_str().replace("-rancher1-1", " ")).collect(),
        Err(error) => error.to_string(),
    };
    assert_eq!(select("1.22"), "v1.21.14 v1.22.9 ");
    assert_eq!(select(" V1.21.1\r"), "v1.21.1 ");
    assert_eq!(select("v1.20"), "v1.20.15 ");
    assert_eq!(select("v1.20.4-rancher1-1"), "");
    assert!(select("1.2").contains("v1.2.0-rancher1-1 is older"));
    assert!(select("1.24").contains("no release of 1.23"));
    assert!(select("1.25").contains("has no version \"1.25\""));
    assert!(["1", "", "latest"].map(select).iter().all(|message| message.contains("not of the form")));
}

#[test]
fn removed_flags_gates_and_plugins_are_reported_with_line_and_first_version() {
    let config = create_config(
        20,
        "services:
  etcd: {extra_args: {debug: true}}
  kube-api: {extra_args: {enable-admission-plugins: 'NodeRestriction, PodSecurityPolicy', v: 2}}
  scheduler: {extra_args_array: {log_dir: [a, b]}}
  kubelet: {extra_args: {feature-gates: 'TTLAfterFinished=true,RemoveSelfLink=False', network-plugin: cni}}",
    );
    let check = |target, etcd_target| {
        settings::check_extra_flags(&config, create_range(20, target), create_range(4, etcd_target))
    };
    assert_eq!(check(23, 4), []);
    assert_eq!(check(24, 4).len(), 2);
    assert_eq!(
        list_messages(&check(31, 5)),
        [
            "line 3: services.etcd.extra_args.debug: etcd 3.5 removes this flag, so etcd would not start",
            "line 4: services.kube-api.extra_args.enable-admission-plugins: Kubernetes 1.25 removes the admission plugin PodSecurityPolicy",
            "line 5: services.scheduler.extra_args_array.log_dir: Kubernetes 1.26 removes this flag, so kube-scheduler would not start",
            "line 6: services.kubelet.extra_args.feature-gates: Kubernetes 1.25 removes the feature gate TTLAfterFinished",
            "line 6: services.kubelet.extra_args.feature-gates: Kubernetes 1.24 locks the feature gate RemoveSelfLink to true",
            "line 6: services.kubelet.extra_args.network-plugin: Kubernetes 1.24 removes this flag, so kubelet would not start",
        ]
    );
}

#[test]
fn config_is_validated_for_every_version() {
    let validate = |settings: &str| {
        let versions: Vec<_> = (23..=31).map(find_release).collect();
        let (file, running) = (parse_file(settings), create_config(22, settings));
        let (_, findings) = settings::validate_versions(&file, &Metadata::built_in(), &running, &versions);
        findings
            .iter()
            .map(|finding| (finding.check, finding.message[.."with v1.25".len()].to_owned()))
            .collect::<Vec<_>>()
    };
    assert_eq!(validate(""), []);
    for (settings, check, version) in [
        ("services: {kube-api: {pod_security_policy: true}}", Check::PodSecurityPolicy, "with v1.25"),
        ("enable_cri_dockerd: false", Check::Dockershim, "with v1.24"),
        ("cloud_provider: {name: aws}", Check::CloudProvider, "with v1.27"),
        ("network: {plugin: weave}", Check::Config, "with v1.30"),
        ("system_images: {kubernetes: 'rancher/hyperkube:v1.22.17-rancher1'}", Check::Config, "with v1.23"),
    ] {
        assert_eq!(validate(settings), [(check, version.to_owned())], "{settings}");
    }
}

#[test]
fn pinned_images_and_pending_edits_are_warnings() {
    let (settings, running) = ("system_images: {etcd: 'etcd:v3.4.1'}", create_config(22, ""));
    assert_eq!(settings::check_declared_config(&parse_file(""), &running, Some(&running)), []);
    let findings = settings::check_declared_config(&parse_file(settings), &running, Some(&create_config(22, settings)));
    assert!(
        matches!(list_messages(&findings)[..], [images, edits] if images.ends_with(": etcd") && edits.contains("system_images.etcd"))
    );
}

#[test]
fn in_tree_provider_is_error_when_disabled_or_removed() {
    let check = |provider: &str, gates: &str, running, target| {
        let service = format!("{{extra_args: {{cloud-provider: {provider}, feature-gates: '{gates}'}}}}");
        let settings = format!("services: {{kube-api: {service}, kube-controller: {service}, kubelet: {service}}}");
        let findings =
            platform::check_cloud_provider(&create_config(running, &settings), create_range(running, target));
        findings.iter().map(Finding::is_error).collect::<Vec<_>>()
    };
    assert_eq!(check("openstack", "", 20, 25), [false]);
    assert_eq!(check("openstack", "", 25, 26), [true]);
    assert_eq!(check("vsphere", "", 28, 29), [true]);
    assert!(check("vsphere", "DisableCloudProviders=false", 28, 29).is_empty());
    assert_eq!(check("vsphere", "DisableCloudProviders=false", 28, 30), [true]);
    assert!(check("external", "", 20, 31).is_empty());
}

#[test]
fn dockershim_check_reports_runtime_flag_and_socket_mounts() {
    let create_pod = |path: &str| {
        let metadata = json!({"namespace": "monitoring", "name": "agent-x", "ownerReferences": [{"name": "agent"}]});
        json!({"metadata": metadata, "spec": {"volumes": [{"emptyDir": {}}, {"hostPath": {"path": path}}]}})
    };
    assert_eq!(platform::find_dockershim_client(&create_pod("/var/run/docker.sock")), None);
    let clients = platform::find_dockershim_client(&create_pod("/run/dockershim.sock")).into_iter().collect();
    let config = create_config(24, "services: {kubelet: {extra_args: {container-runtime: docker}}}");
    let findings = platform::check_dockershim(&create_config(23, ""), &config, &clients);
    assert_eq!(findings.iter().map(Finding::is_error).collect::<Vec<_>>(), [true, false, false]);
    assert!(findings[2].message.ends_with("monitoring/agent"));
    let migrated = create_config(23, "enable_cri_dockerd: true");
    assert_eq!(platform::check_dockershim(&migrated, &migrated, &BTreeSet::new()), []);
}

#[test]
fn user_addon_with_removed_api_is_error_with_replacement() {
    let cron_job = "{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: report, namespace: shop}}";
    let addons = render_addons(&create_config(20, &format!("addons: |\n  {INGRESS}\n  ---\n  {cron_job}"))).unwrap();
    assert_eq!(check_user_addons(&addons, create_range(20, 21)), []);
    let findings = check_user_addons(&addons, create_range(20, 25));
    assert!(findings.iter().all(Finding::is_error) && findings[1].message.ends_with("shop/report"));
    assert_eq!(findings[0].fix, "change `addons` to networking.k8s.io/v1");
    assert_eq!(findings[1].fix, "upgrade to 1.21 first, and then change `addons` to batch/v1");
}

#[test]
fn helm_release_with_removed_api_needs_approval() {
    let helm_3 =
        json!({"manifest": format!("---\n# Source: a.yaml\n{INGRESS}"), "config": {"password": "marker"}}).to_string();
    // The fields are the name, a chart of 200 bytes, the version and the manifest.
    let helm_2 =
        [b"\x0A\x03old\x1A\xC8\x01", &[0; 200][..], b"\x38\x81\x01\x2A", &[INGRESS.len() as u8], INGRESS.as_bytes()]
            .concat();
    let mut report = UpgradeReport::default();
    for release in [
        create_stored_release(helm_3.as_bytes(), json!({"name": "secret"}), true),
        create_stored_release(helm_3.as_bytes(), json!({"name": "config-map"}), false),
        create_stored_release(&helm_2, json!({"NAME": "tiller"}), false),
        create_stored_release(br#"{"manifest": ""}"#, json!({"name": "empty"}), true),
        create_stored_release(b"marker", json!({"name": "corrupt"}), true),
    ] {
        report.add_helm_release(&release, create_range(21, 22));
    }
    let names: Vec<_> = report.risks.iter().map(|loss| loss.name.as_str()).collect();
    assert_eq!(names, ["shop/secret", "shop/config-map", "shop/tiller"]);
    assert!(report.findings.len() == 4 && report.findings[3].message.contains("shop/corrupt was not checked"));
    assert!(!report.has_errors() && !format!("{report:?}").contains("marker"));
}

#[test]
fn only_requests_of_external_clients_need_approval() {
    let mut requested = RequestedApis::default();
    for (group, resource, verb) in [
        ("extensions", "ingresses", "WATCH"),
        ("batch", "cronjobs", "POST"),
        ("apiextensions.k8s.io", "customresourcedefinitions", "GET"),
        ("storage.k8s.io", "storageclasses", "PUT"),
        ("example.com", "ingresses", "PUT"),
    ] {
        let labels = format!(
            r#"code="200",group="{group}",resource="{resource}",subresource="",verb="{verb}",version="v1beta1""#
        );
        requested.add_metrics(&format!("# HELP apiserver_request_total\napiserver_request_total{{{labels}}} 3\n"));
    }
    let manifest = "{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: a}}";
    let addons = [Addon { kind: AddonKind::Network, manifest: Manifest::Text(manifest.into()) }];
    let mut report = UpgradeReport::default();
    report.add_requests(&requested, &addons, create_range(21, 25));
    assert_eq!(report.findings.len(), 4);
    assert!(matches!(&report.risks[..], [loss] if loss.name == "storage.k8s.io/v1beta1/storageclasses"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn selected_versions_skip_no_minor_and_resume_identically(
        releases in prop::collection::btree_set((18..24_u64, 0..12_u64), 1..30),
        indexes in any::<[Index; 2]>(),
    ) {
        let releases: Vec<_> = releases.iter().map(|(minor, patch)| format!("v1.{minor}.{patch}-rancher1-1")).collect();
        let metadata = create_metadata(releases.clone());
        let [running, target]: [KubernetesVersion; 2] = indexes.map(|index| index.get(&releases).parse().unwrap());
        let has_gap = (running.minor()..target.minor()).any(|minor| !releases.concat().contains(&format!("v1.{minor}.")));
        let result = select_versions(&metadata, &running, target.as_str());
        prop_assert_eq!(result.is_err(), has_gap || target < running);
        let Ok(versions) = result else { return Ok(()) };
        prop_assert_eq!(versions.last().unwrap_or(&running), &target);
        for (index, (previous, version)) in [&running].into_iter().chain(&versions).zip(&versions).enumerate() {
            prop_assert!(previous < version && version.minor() - previous.minor() <= 1);
            prop_assert_eq!(&select_versions(&metadata, version, target.as_str()).unwrap()[..], &versions[index + 1..]);
        }
    }

    #[test]
    fn arbitrary_release_and_metrics_do_not_panic(content in any::<Vec<u8>>(), labels in "[a-z=\",{} ]{0,40}") {
        let mut report = UpgradeReport::default();
        for key in ["name", "NAME"] {
            report.add_helm_release(&create_stored_release(&content, json!({key: "a"}), false), create_range(13, 32));
        }
        let mut requested = RequestedApis::default();
        requested.add_metrics(&format!("apiserver_request_total{{{labels}"));
        report.add_requests(&requested, &[], create_range(13, 32));
        prop_assert!(report.risks.is_empty());
    }
}
