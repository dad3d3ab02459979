//! Compares applying a manifest with `kubectl apply`, on a real API server.
//!
//! The expected result is that of `kubectl apply --dry-run=server` over the same live objects.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;

use rancher_sdk_core::manifest::{self, Difference, ObjectId, Options};
use rke_sdk::config::{CheckedConfig, KubernetesVersion};
use rke_sdk::metadata::Metadata;
use rke_sdk::models::ClusterConfig;
use rke_sdk::render::{self, AddonKind, Manifest};
use serde_json::{Value, json};

use crate::api_server::ApiServer;
use crate::lab::get_lab_directory;

const OPTIONS: Options = Options { field_manager: "rke", default_namespace: "kube-system" };
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const NEWEST_SERVER: &str = "1.31.4";

/// Each built-in template, with the config that selects it.
const TEMPLATES: [(AddonKind, &str); 10] = [
    (AddonKind::Network, "network: {plugin: canal}"),
    (AddonKind::Network, "network: {plugin: calico}"),
    (AddonKind::Network, "network: {plugin: flannel}"),
    (AddonKind::Network, "network: {plugin: weave}"),
    (AddonKind::Network, ACI),
    (AddonKind::CoreDns, "dns: {provider: coredns}"),
    (AddonKind::KubeDns, "dns: {provider: kube-dns}"),
    (AddonKind::Nodelocal, "dns: {provider: coredns, nodelocal: {ip_address: 169.254.20.10}}"),
    (AddonKind::Metrics, ""),
    (AddonKind::Ingress, ""),
];
const ACI: &str = "network: {plugin: aci, aci_network_provider: {system_id: test, apic_hosts: [192.0.2.2], token: test,
  apic_user_name: test, apic_user_key: dGVzdA==, apic_user_crt: dGVzdA==, encap_type: vxlan, mcast_range_start: 225.1.1.1,
  mcast_range_end: 225.1.255.255, aep: test, vrf_name: test, vrf_tenant: test, l3out: test, l3out_external_networks: [test],
  node_subnet: 10.1.0.1/16, extern_dynamic: 10.3.0.1/24, extern_static: 10.4.0.1/24, node_svc_subnet: 10.5.0.1/24,
  kube_api_vlan: '4001', service_vlan: '4003', infra_vlan: '4093'}}";

/// The client that created the objects that a manifest is applied over.
#[derive(Clone, Copy, Debug)]
enum Creator {
    Kubectl,
    /// kubectl, on a server before 1.18, which records no `managedFields`.
    OldServer,
    Engine,
    /// Server-side apply with the last-applied annotation, as release 0.1.0 did it.
    ServerSideApply,
}

fn create_list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

async fn create_objects(server: &ApiServer, creator: Creator, yaml: &str) {
    match creator {
        Creator::Kubectl | Creator::OldServer => {
            _ = server.run_kubectl("apply --validate=false", yaml).expect_success()
        }
        Creator::Engine => manifest::apply(server, yaml, OPTIONS).await.unwrap(),
        Creator::ServerSideApply => {
            let mut objects = manifest::parse_manifest(yaml).unwrap();
            for object in &mut objects {
                object["metadata"]["annotations"][LAST_APPLIED] = object.to_string().into();
            }
            server.run_kubectl("apply --server-side --field-manager=rke", &create_list(&objects)).expect_success();
        }
    }
    if matches!(creator, Creator::OldServer) {
        for object in manifest::read_objects(server, yaml, OPTIONS).await.unwrap() {
            server.patch_object(&object.path, &json!({"metadata": {"managedFields": [{}]}})).await;
        }
    }
}

/// Deletes the objects of `yaml` whose kind passes `is_selected`.
async fn delete_objects(server: &ApiServer, yaml: &str, is_selected: impl Fn(&str) -> bool) {
    let mut objects = manifest::read_objects(server, yaml, OPTIONS).await.unwrap();
    objects.retain(|object| is_selected(&object.id.kind));
    manifest::delete_objects(server, &objects).await.unwrap();
}

/// Removes what the server generates anew for each request, and parses the last-applied annotation.
fn normalize_object(mut object: Value, is_new: bool) -> Value {
    let generated =
        ["managedFields", "resourceVersion", "generation", "selfLink"].map(|field| format!("/metadata/{field}"));
    let allocated = ["/metadata/uid", "/metadata/creationTimestamp", "/spec/clusterIP", "/spec/clusterIPs"];
    let allocated = allocated.into_iter().filter(|_| is_new);
    for pointer in generated.iter().map(String::as_str).chain(allocated).chain(["/status"]) {
        let (parent, field) = pointer.rsplit_once('/').unwrap();
        object.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
    }
    if object["kind"] == "Job" {
        // These contain the Job's UID.
        for pointer in ["/spec/selector", "/spec/template/metadata/labels", "/metadata/labels"] {
            object.pointer_mut(pointer).map(Value::take);
        }
    }
    let annotation = &mut object["metadata"]["annotations"][LAST_APPLIED];
    *annotation = serde_json::from_str(annotation.as_str().unwrap()).unwrap();
    object
}

fn list_differences(path: &str, expected: &Value, actual: &Value) -> Vec<String> {
    match (expected, actual) {
        _ if expected == actual => vec![],
        (Value::Object(left), Value::Object(right)) => {
            let fields: BTreeSet<_> = left.keys().chain(right.keys()).collect();
            let compare =
                |field: &String| list_differences(&format!("{path}.{field}"), &expected[field], &actual[field]);
            fields.into_iter().flat_map(compare).collect()
        }
        _ => vec![format!("{path}: expected kubectl's {expected}, got {actual}")],
    }
}

/// Applies `yaml`, and returns how the result differs from kubectl's.
async fn compare_with_kubectl(server: &ApiServer, yaml: &str) -> Vec<String> {
    let existing = manifest::read_objects(server, yaml, OPTIONS).await.unwrap();
    let dry_run = server.run_kubectl("apply --validate=false --dry-run=server -o json", yaml);
    let result = manifest::apply(server, yaml, OPTIONS).await;
    if dry_run.code != Some(0) || result.is_err() {
        let errors = dry_run.text.strip_suffix(&dry_run.stdout).unwrap();
        return vec![format!("kubectl exits with {:?}: {errors}\nwe return {result:?}", dry_run.code)];
    }
    let expected = manifest::parse_manifest(&dry_run.stdout).unwrap();
    let applied = manifest::read_objects(server, yaml, OPTIONS).await.unwrap();
    let mut differences = vec![];
    for object in applied {
        let is_new = existing.iter().all(|other| other.id != object.id);
        let expected = expected.iter().rfind(|other| ObjectId::from_object(other) == object.id).unwrap().clone();
        let [expected, actual] =
            [expected, server.get_object(&object.path).await].map(|object| normalize_object(object, is_new));
        differences.extend(list_differences(&object.id.to_string(), &expected, &actual));
    }
    let drift = manifest::find_drift(server, yaml, OPTIONS).await.unwrap();
    differences.extend(drift.iter().map(|drift| format!("false drift: {drift:?}")));
    differences
}

struct TemplateChange {
    description: String,
    manifests: [String; 2],
}

/// Each distinct change of a template from a version in `minors` to the next release, or to the next minor's last.
fn list_template_changes(minors: RangeInclusive<u64>) -> Vec<TemplateChange> {
    let content = fs::read(get_lab_directory().join("cache/metadata.json")).unwrap();
    let (metadata, data) = (Metadata::from_json(&content).unwrap(), serde_json::from_slice::<Value>(&content).unwrap());
    let names =
        data["K8sVersionRKESystemImages"].as_object().unwrap().keys().filter(|name| metadata.images(name).is_some());
    let mut versions: Vec<KubernetesVersion> = names.map(|name| name.parse().unwrap()).collect();
    versions.sort();
    let last_releases: Vec<_> = versions.chunk_by(|a, b| a.minor() == b.minor()).filter_map(<[_]>::last).collect();
    let pairs = versions.windows(2).map(|pair| [&pair[0], &pair[1]]);
    let pairs = pairs.chain(last_releases.windows(2).map(|pair| [pair[0], pair[1]]));
    let pairs: Vec<_> = pairs.filter(|[old, _]| minors.contains(&old.minor())).collect();
    let (mut changes, mut seen) = (vec![], BTreeSet::new());
    for (kind, settings) in TEMPLATES {
        let render_manifest = |version: &KubernetesVersion| {
            let nodes = "nodes: [{address: 192.0.2.1, user: rke, role: [etcd, controlplane, worker]}]";
            let config =
                ClusterConfig::from_yaml(&format!("{nodes}\nkubernetes_version: {version}\n{settings}")).unwrap();
            // Not every version supports every add-on.
            let addons = render::render_addons(&CheckedConfig::new(&config, &metadata, None).ok()?).ok()?;
            let Manifest::Text(yaml) = addons.into_iter().find(|addon| addon.kind == kind)?.manifest else {
                return None;
            };
            Some(yaml.expose().clone())
        };
        let in_range = pairs.iter().flatten().copied().collect::<BTreeSet<_>>();
        let manifests: std::collections::BTreeMap<_, _> =
            in_range.into_iter().filter_map(|version| Some((version, render_manifest(version)?))).collect();
        for [old, new] in &pairs {
            let (Some(before), Some(after)) = (manifests.get(old), manifests.get(new)) else { continue };
            let [left, right] =
                [before, after].map(|yaml| yaml.lines().filter(|line| !line.contains("image:")).collect::<String>());
            if left != right && seen.insert([left, right]) {
                let description = format!("{kind:?} ({settings:.26}) from {old} to {new}");
                changes.push(TemplateChange { description, manifests: [before.clone(), after.clone()] });
            }
        }
    }
    changes
}

async fn compare_template_changes(server_version: &str, minors: RangeInclusive<u64>) {
    let (changes, server) = (list_template_changes(minors), ApiServer::start(server_version).await);
    let (mut failures, mut skipped_count) = (vec![], 0);
    let creators = [Creator::Kubectl, Creator::OldServer, Creator::Engine].into_iter().cycle();
    for (TemplateChange { description, manifests: [old, new] }, creator) in changes.iter().zip(creators) {
        println!("{description}, created by {creator:?}");
        // A dry run creates no namespace.
        let mut namespaces = [old, new].map(|yaml| manifest::parse_manifest(yaml).unwrap()).concat();
        namespaces.retain(|object| object["kind"] == "Namespace");
        manifest::apply(&server, &create_list(&namespaces), OPTIONS).await.unwrap();
        // A few templates have CRDs that this version of the server rejects, whoever applies them.
        let is_rejected = |yaml| server.run_kubectl("apply --validate=false --dry-run=server", yaml).code != Some(0);
        if is_rejected(old) || is_rejected(new) {
            println!("skipped, because kubectl cannot apply it either");
            skipped_count += 1;
            continue;
        }
        create_objects(&server, creator, old).await;
        // The engine deletes the ingress add-on's Jobs before it applies them.
        delete_objects(&server, old, |kind| kind == "Job").await;
        failures.extend(
            compare_with_kubectl(&server, new)
                .await
                .into_iter()
                .map(|difference| format!("{description}: {difference:.1500}")),
        );
        // With no controllers, a namespace's deletion never ends. That of a CRD is slow.
        for yaml in [old, new] {
            delete_objects(&server, yaml, |kind| !["Namespace", manifest::DEFINITION].contains(&kind)).await;
        }
    }
    assert!(skipped_count <= changes.len() / 3, "{skipped_count} of {} changes were skipped", changes.len());
    assert!(!changes.is_empty() && failures.is_empty(), "in {} changes:\n{}", changes.len(), failures.join("\n"));
}

#[tokio::test]
#[ignore = "needs the lab's programs"]
async fn template_changes_from_1_16_match_kubectl() {
    compare_template_changes("1.21.2", 16..=21).await;
}

#[tokio::test]
#[ignore = "needs the lab's programs"]
async fn template_changes_from_1_22_match_kubectl() {
    compare_template_changes("1.24.3", 22..=24).await;
}

#[tokio::test]
#[ignore = "needs the lab's programs"]
async fn template_changes_from_1_25_match_kubectl() {
    compare_template_changes(NEWEST_SERVER, 25..=u64::MAX).await;
}

const WIDGET_DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.test.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: test.k8s.io
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
";
const BEFORE: &str = include_str!("manifests/before.yml");
const AFTER: &str = include_str!("manifests/after.yml");
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/kube-system/deployments/web";

async fn list_drift(server: &ApiServer, yaml: &str) -> Vec<(String, Difference)> {
    let drift = manifest::find_drift(server, yaml, OPTIONS).await.unwrap();
    drift.into_iter().map(|drift| (drift.id.to_string(), drift.difference)).collect()
}

async fn check_user_edits(server: &ApiServer) {
    for creator in [Creator::Kubectl, Creator::OldServer, Creator::Engine, Creator::ServerSideApply] {
        delete_objects(server, AFTER, |_| true).await;
        create_objects(server, creator, BEFORE).await;
        let mut template = server.get_object(DEPLOYMENT).await["spec"]["template"].take();
        template["metadata"]["labels"]["foreign"] = "kept".into();
        template["spec"]["containers"].as_array_mut().unwrap().insert(0, json!({"name": "foreign", "image": "kept"}));
        server.patch_object(DEPLOYMENT, &json!({"spec": {"template": template}})).await;
        assert_eq!(list_drift(server, BEFORE).await, [], "{creator:?}");
        assert_eq!(compare_with_kubectl(server, AFTER).await, [""; 0], "{creator:?}");
    }
}

async fn check_drift(server: &ApiServer) {
    let scale = |replica_count: u32| json!({"spec": {"replicas": replica_count}});
    server.patch_object(&format!("{DEPLOYMENT}?fieldManager=web-operator"), &scale(5)).await;
    let aggregated = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
    server.patch_object("/apis/rbac.authorization.k8s.io/v1/clusterroles/aggregated", &aggregated).await;
    assert_eq!(list_drift(server, AFTER).await, []);

    server
        .patch_object("/api/v1/namespaces/kube-system/secrets/web", &json!({"stringData": {"password": "other"}}))
        .await;
    server.patch_object(DEPLOYMENT, &json!({"spec": {"strategy": {"type": "RollingUpdate"}}})).await;
    delete_objects(server, AFTER, |kind| kind == "Widget").await;
    let create_change = |path: &str| Difference::Changed(vec![path.into()]);
    let drift = list_drift(server, AFTER).await;
    let expected = [
        (
            "Deployment kube-system/web",
            Difference::Changed(vec!["spec.strategy.rollingUpdate".into(), "spec.strategy.type".into()]),
        ),
        ("Secret kube-system/web", create_change("data.password")),
        ("Widget kube-system/web", Difference::Deleted),
    ];
    assert_eq!(drift, expected.map(|(id, difference)| (id.to_owned(), difference)));
    manifest::repair(server, AFTER, OPTIONS).await.unwrap();
    assert_eq!(
        (list_drift(server, AFTER).await, &server.get_object(DEPLOYMENT).await["spec"]["replicas"]),
        (vec![], &json!(5))
    );

    server.patch_object(&format!("{DEPLOYMENT}?fieldManager=kubectl"), &scale(6)).await;
    assert_eq!(
        list_drift(server, AFTER).await,
        [("Deployment kube-system/web".into(), create_change("spec.replicas"))]
    );
    let autoscaler = "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
                       spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}";
    manifest::apply(server, autoscaler, OPTIONS).await.unwrap();
    assert_eq!(list_drift(server, AFTER).await, []);
}

/// kubectl fails on these, or corrupts the object.
async fn check_kubectl_unsupported_cases(server: &ApiServer) {
    let create_service = |tcp_target: u16| {
        let ports = json!([{"name": "udp", "port": 53, "protocol": "UDP", "targetPort": 53},
                           {"name": "tcp", "port": 53, "protocol": "TCP", "targetPort": tcp_target}]);
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"}, "spec": {"ports": ports}})
    };
    for service in [create_service(53), create_service(5353)] {
        manifest::apply(server, &service.to_string(), OPTIONS).await.unwrap();
        let live = server.get_object("/api/v1/namespaces/kube-system/services/dns").await;
        assert_eq!(live["spec"]["ports"], service["spec"]["ports"]);
    }
    let create_config_map =
        |data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "large"}, "data": data});
    for key in ["first", "second"] {
        let config_map = create_config_map(json!({key: "x".repeat(300_000)}));
        manifest::apply(server, &config_map.to_string(), OPTIONS).await.unwrap();
        assert!(
            server.get_object("/api/v1/namespaces/kube-system/configmaps/large").await["data"] == config_map["data"]
        );
    }
}

async fn check_errors_quote_no_secret(server: &ApiServer) {
    for name in ["web", "new"] {
        let secret = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{a: hunter2, pin: 424242}}}}"
        );
        let error = manifest::apply(server, &secret, OPTIONS).await.unwrap_err();
        assert!(matches!(error, manifest::Error::Rejected { status: 400 | 422, .. }), "{error:?}");
        assert!(["hunter2", "424242"].iter().all(|value| !error.to_string().contains(value)), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs the lab's programs"]
async fn ci_user_manifests_match_kubectl_and_show_only_real_drift() {
    for version in ["1.21.2", NEWEST_SERVER] {
        let server = ApiServer::start(version).await;
        let widget = "{apiVersion: test.k8s.io/v1, kind: Widget, metadata: {name: first}}";
        manifest::apply(&server, &format!("{widget}\n---{WIDGET_DEFINITION}"), OPTIONS).await.unwrap();
        check_user_edits(&server).await;
        check_drift(&server).await;
        check_kubectl_unsupported_cases(&server).await;
        check_errors_quote_no_secret(&server).await;
    }
}
