//! Values that no model describes, any of which can be a secret.

use rancher_sdk::manifests::{ExportScope, FreeFormValues, Query};

use super::export::{export_scope, seed_unowned_objects};
use super::*;

/// Neither the key nor the form of a secret here suggests one. Each contains `swordfish` or `4815162342`.
const UNMARKED_SECRETS: &str = "\
    {kind: ConfigMapV2, cluster: local, metadata: {namespace: default, name: a, annotations: {note: swordfish}}, \
      data: {a: swordfish, line: \"swordfish\\n\", text: \"a\\r\\nswordfish\", return: \"a\\rswordfish\", debug: 'true'}, binaryData: {b: swordfish000}}\n---\n\
    {kind: StorageClassV2, cluster: local, metadata: {name: a}, provisioner: example.com/a, parameters: {a: swordfish}}\n---\n\
    {kind: Amazonec2MachineConfig, metadata: {name: a}, userdata: echo swordfish}\n---\n\
    {kind: ClusterV2, metadata: {name: a}, spec: {kubernetesVersion: v1.30.5+rke2r1, agentEnvVars: [{name: A, value: swordfish}], rkeConfig: {\
      additionalManifest: 'a: swordfish', chartValues: {rke2-calico: {}, other: {a: swordfish}}, \
      machineGlobalConfig: {cni: calico, datastore-endpoint: swordfish, kubelet-arg: [a=swordfish]}, \
      machinePools: [{name: all, quantity: 1, etcdRole: true, controlPlaneRole: true, workerRole: true, \
        machineDeploymentAnnotations: {note: swordfish}, machineConfigRef: {kind: Amazonec2Config, name: a}}]}}}\n---\n\
    {kind: CatalogV2, cluster: local, metadata: {name: example}, spec: {url: 'https://charts.example.com'}}\n---\n\
    {kind: HelmRelease, cluster: local, namespace: default, name: hello, repository: example, chart: hello, \
      values: {a: swordfish, b: 4815162342, roles: {swordfish: admin}, replicas: 2, c: '010'}}\n";
const CLUSTER_PATH: &str = "/v1/provisioning.cattle.io.clusters/fleet-default/a";

async fn start_seeded_mock() -> MockRancher {
    let mock = start_mock().await;
    seed_unowned_objects(&mock, UNMARKED_SECRETS).await;
    mock
}

async fn read_free_form_values(mock: &MockRancher) -> Value {
    let values = mock.client().charts("local").values("default/hello").await.unwrap();
    let mut values = values.expose().clone();
    values["global"].take();
    let (config_map, cluster) = (get_json(mock, "/v1/configmaps/default/a"), get_json(mock, CLUSTER_PATH));
    json!([values, config_map["data"], config_map["binaryData"], cluster["spec"]])
}

#[track_caller]
fn assert_has_no_secret(text: &str) {
    assert!(!text.to_lowercase().contains("swordfish") && !text.contains("4815162342"), "{text}");
}

#[tokio::test]
async fn export_writes_no_free_form_value_and_round_trips() {
    let source = start_seeded_mock().await;
    let export = export_scope(&source, ExportScope::Server).await;
    let text = join_files(&export);
    assert_has_no_secret(&text);
    for public_value in ["cni: calico", "rke2-calico: {}", "debug: \"true\""] {
        assert_contains(&text, public_value);
    }

    let manifests = load_export(&export);
    let with_values = manifests.clone().with_variables(list_variables(&export));
    assert_only_adopts(&create_plan(&source, &with_values).await);
    let expected = read_free_form_values(&source).await;
    apply_manifests(&source, &manifests).await;
    assert_plan_is_empty(&source, &manifests).await;
    assert_eq!(read_free_form_values(&source).await, expected);

    let target = start_mock().await;
    apply_manifests(&target, &with_values).await;
    assert_plan_is_empty(&target, &with_values).await;
    assert_plan_is_empty(&target, &manifests).await;
    assert_eq!(read_free_form_values(&target).await, expected);
}

#[tokio::test]
async fn pool_with_unset_variable_can_be_edited() {
    let mock = start_seeded_mock().await;
    let mut export = export_scope(&mock, ExportScope::Server).await;
    apply_manifests(&mock, &load_export(&export).with_variables(list_variables(&export))).await;
    export.files.values_mut().for_each(|text| *text = text.replace("quantity: 1", "quantity: 3"));
    apply_manifests(&mock, &load_export(&export)).await;
    let pool = &get_json(&mock, CLUSTER_PATH)["spec"]["rkeConfig"]["machinePools"][0];
    assert_eq!((&pool["quantity"], &pool["machineDeploymentAnnotations"]["note"]), (&json!(3), &json!("swordfish")));
}

#[tokio::test]
async fn plan_reports_list_that_has_unset_variable() {
    let mock = start_seeded_mock().await;
    let export = export_scope(&mock, ExportScope::Server).await;
    assert_contains(&create_plan(&mock, &load_export(&export)).await.to_string(), "? spec.agentEnvVars: not compared");
}

#[tokio::test]
async fn query_redacts_free_form_fields() {
    let mock = start_seeded_mock().await;
    let rows = Query::new("Amazonec2MachineConfig").list(&mock.client()).await.unwrap().rows;
    assert_has_no_secret(&rows[0].to_yaml());
}

#[tokio::test]
async fn inline_export_references_only_likely_secrets() {
    let mock = start_mock().await;
    seed_unowned_objects(&mock, &UNMARKED_SECRETS.replace("b: 4815162342", "mode: fast, password: 4815162342")).await;
    let export =
        Export::create_with(&mock.client(), ExportScope::Server, "exported", FreeFormValues::Inline).await.unwrap();
    let text = join_files(&export);
    assert_contains(&text, "  mode: fast\n  password:\n    from_env: HELM_RELEASE_LOCAL_DEFAULT_HELLO_PASSWORD\n");
    assert_only_adopts(&create_plan(&mock, &load_export(&export).with_variables(list_variables(&export))).await);
}

#[tokio::test]
async fn yaml_reference_is_checked_against_its_field() {
    let mock = start_mock().await;
    let documents = "{kind: Project, cluster: local, name: shop, labels: {from_env: TEST_LABELS, format: yaml}}";
    let with_labels = |text: &str| parse_manifests(documents).with_variables([("TEST_LABELS", text)]);
    let errors = format_errors(with_labels("[swordfish]").create_set(&mock.client()).await);
    assert_contains(&errors, "m.yaml:4: labels: invalid YAML value: line 1: expected a mapping, found a list");
    let plan = create_plan(&mock, &with_labels("a: swordfish")).await.to_string();
    assert_contains(&plan, "+ labels.a: \"<redacted>\"");
    let errors = format_errors(Manifests::parse("m.yaml", format!("{SET}{}", documents.replace(", format: yaml", ""))));
    assert_contains(&errors, "add `format: yaml`");
}

#[tokio::test]
async fn secrets_file_round_trips_and_rejects_invalid_lines() {
    let (source, directory) = (start_seeded_mock().await, tempfile::tempdir().unwrap());
    let (export, path) = (export_scope(&source, ExportScope::Server).await, directory.path().join("secrets.env"));
    export.write_secrets(&path).unwrap();
    let text = std::fs::read_to_string(&path).unwrap();
    let read_variant = |content: &str| {
        std::fs::write(&path, content).unwrap();
        load_export(&export).with_secrets_file(&path)
    };
    for content in [
        text.clone(),
        text.replace('\n', "\r"),
        format!("\u{FEFF}# A comment.\n\n{text}").replace("export ", "").replace('\n', "\r\n"),
    ] {
        let plan = create_plan(&source, &read_variant(&content).unwrap()).await;
        assert_only_adopts(&plan);
        assert!(plan.entries.iter().all(|entry| entry.not_compared.is_empty()), "{plan}");
    }
    for (content, expected) in
        [("A=a\nB = swordfish\n", ":2: expected NAME=VALUE"), ("A='swordfish\n", ":1: a quote is not closed")]
    {
        let errors = format_errors(read_variant(content));
        assert_contains(&errors, expected);
        assert_has_no_secret(&errors);
    }
}
