//! Exports of a server and of a cluster.

use std::collections::BTreeSet;

use rancher_sdk::manifests::ExportScope;

use super::*;

const EVERY_KIND: &str = include_str!("every_kind.yaml");
const KINDS_OF_2_15: &str = "{kind: OidcClient, name: app, redirectURIs: ['https://app.example.com']}\n";
const KINDS_OF_2_11: &str = "\
    {kind: NodeTemplate, name: small, cloudCredential: aws, amazonec2Config: {ami: a, region: r, zone: z, vpcId: v, subnetId: s}}\n---\n\
    {kind: Cluster, name: old, rancherKubernetesEngineConfig: {network: {plugin: canal}}}\n---\n\
    {kind: NodePool, cluster: old, name: workers, hostnamePrefix: w, nodeTemplate: small, worker: true}\n---\n\
    {kind: ClusterTemplate, name: standard}\n---\n\
    {kind: ClusterTemplateRevision, name: v1, clusterTemplate: standard, clusterConfig: {rancherKubernetesEngineConfig: {network: {plugin: canal}}}}\n";

/// Creates the objects of `documents`, and then removes their owner annotations, as if another tool had created them.
pub async fn seed_unowned_objects(mock: &MockRancher, documents: &str) {
    apply_manifests(mock, &parse_manifests(documents)).await;
    let add_option = |document: &str| match document
        .trim_end()
        .strip_suffix('}')
        .filter(|_| document.contains("{kind: ") && !document.starts_with("kind:"))
    {
        Some(rest) => format!("{rest}, options: {{release: true}}}}\n"),
        None => format!("{document}options: {{release: true}}\n"),
    };
    let released: Vec<_> = documents.split("---\n").map(add_option).collect();
    apply_manifests(mock, &parse_manifests(&released.join("---\n"))).await;
    mock.clear_requests();
}

pub async fn export_scope(mock: &MockRancher, scope: ExportScope<'_>) -> Export {
    Export::create(&mock.client(), scope, "exported").await.unwrap()
}

fn list_kinds(text: &str) -> BTreeSet<&str> {
    let kinds = text.lines().filter_map(|line| line.trim_start_matches('{').strip_prefix("kind: "));
    kinds.filter_map(|rest| rest.split(',').next()).filter(|kind| *kind != "Set").collect()
}

async fn check_round_trip(version: ServerVersion, extra_documents: &str) {
    let (source, documents) = (start_mock_of(version).await, format!("{EVERY_KIND}---\n{extra_documents}"));
    seed_unowned_objects(&source, &documents).await;
    let export = export_scope(&source, ExportScope::Server).await;
    let text = join_files(&export);
    assert!(source.writes().is_empty());
    assert_eq!(list_kinds(&text), list_kinds(&documents), "{text}");
    assert_eq!(export.object_count, parse_manifests(&documents).count_objects(), "{text}");
    for excluded in ["hunter2", "id:", "cattle.io/", "rancher-sdk", "status", "cattle-global"] {
        assert!(!text.contains(excluded), "unexpected {excluded:?} in:\n{text}");
    }

    // Adoption needs no secret, and changes nothing when the secrets are supplied later.
    let manifests = load_export(&export);
    let with_secrets = manifests.clone().with_variables(list_variables(&export));
    assert_only_adopts(&create_plan(&source, &with_secrets).await);
    assert_only_adopts(&create_plan(&source, &manifests).await);
    apply_manifests(&source, &manifests).await;
    assert_plan_is_empty(&source, &manifests).await;
    let plan = create_plan(&source, &with_secrets).await;
    assert!(plan.entries.iter().all(|entry| entry.changes.is_empty()), "{plan}");

    let target = start_mock_of(version).await;
    apply_manifests(&target, &with_secrets).await;
    assert_plan_is_empty(&target, &with_secrets).await;
    assert_eq!(join_files(&export_scope(&target, ExportScope::Server).await), text);
    let get_data = |mock| get_json(mock, "/v1/secrets/web/login")["data"].clone();
    assert_eq!(get_data(&target), get_data(&source));
}

#[tokio::test]
async fn every_kind_round_trips_on_2_15() {
    check_round_trip(ServerVersion::V2_15, KINDS_OF_2_15).await;
}

#[tokio::test]
async fn every_kind_round_trips_on_2_11() {
    check_round_trip(ServerVersion::V2_11, KINDS_OF_2_11).await;
}

#[test]
fn round_trips_cover_every_exported_kind() {
    let documents = [EVERY_KIND, KINDS_OF_2_15, KINDS_OF_2_11, super::terraform::NAMESPACED_KINDS].concat();
    let (schema, covered_kinds) = (rancher_sdk::manifests::build_json_schema(), list_kinds(&documents));
    let kinds = schema["else"]["properties"]["kind"]["enum"].as_array().unwrap().iter().filter_map(Value::as_str);
    // The module `auth_providers` covers these.
    let is_provider = |kind: &str| kind.strip_prefix("AuthConfig").is_some_and(|provider| !provider.is_empty());
    let other_kinds: BTreeSet<_> = kinds.filter(|kind| !covered_kinds.contains(kind) && !is_provider(kind)).collect();
    let unexported_kinds =
        ["AuthConfig", "ChartOperation", "ClusterRegistrationToken", "EtcdBackup", "Node", "Principal", "Set", "Token"];
    assert_eq!(other_kinds, unexported_kinds.into());
}

#[tokio::test]
async fn fresh_server_exports_only_set_name() {
    let export = export_scope(&start_mock().await, ExportScope::Server).await;
    assert_eq!(join_files(&export), "# set.yaml\nkind: Set\nname: exported\n");
}

#[tokio::test]
async fn cluster_export_refers_to_shared_objects() {
    let mock = start_mock().await;
    seed_unowned_objects(&mock, EVERY_KIND).await;
    let export = export_scope(&mock, ExportScope::Cluster("pools")).await;
    let existing = &export.files[&PathBuf::from("existing.yaml")];
    assert_eq!(list_kinds(existing), ["CloudCredential", "RoleTemplate"].into());
    let plan = create_plan(&mock, &load_export(&export)).await;
    assert_only_adopts(&plan);
    // The cluster, its machine config, its registry's Secret and its binding.
    assert_eq!(plan.count(Action::Adopt), 4, "{plan}");
}

#[tokio::test]
async fn ambiguous_name_is_omitted_with_warning() {
    let mock = start_mock().await;
    let [id, _] = [(); 2].map(|()| create_object(&mock, "/v3/projects", json!({"name": "shop", "clusterId": "local"})));
    create_object(&mock, "/v3/cluster/local/namespaces", json!({"name": "web", "projectId": id}));
    let export = export_scope(&mock, ExportScope::Server).await;
    assert_eq!((export.object_count, export.warnings.len()), (1, 3), "{export:?}");
    assert_only_adopts(&create_plan(&mock, &load_export(&export)).await);
}

#[tokio::test]
async fn write_files_rejects_non_empty_directory() {
    let (export, directory) =
        (export_scope(&start_mock().await, ExportScope::Server).await, tempfile::tempdir().unwrap());
    std::fs::write(directory.path().join("notes.txt"), "").unwrap();
    assert_eq!(export.write_files(&directory).unwrap_err().kind(), std::io::ErrorKind::AlreadyExists);
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}
