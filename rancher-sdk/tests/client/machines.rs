//! No change replaces or deletes a machine without approval.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rancher_sdk::models::*;
use rancher_sdk::{ApplyOptions, DynamicObject, ErrorKind, Impact, Outcome, ResourceType};

use crate::approvals::{assert_requires_approval, clone_with_approval};
use crate::*;

fn build_pool(name: &str, quantity: i64) -> MachinePool {
    let config = MachineConfigRef::builder().kind("Amazonec2Config").name("small").build();
    MachinePool::builder().name(name).machine_config_ref(config).build().with_quantity(quantity).with_worker_role(true)
}

fn build_cluster_with_pools(pools: impl IntoIterator<Item = MachinePool>) -> ClusterV2 {
    let cluster = ClusterV2::builder().name("pools").kubernetes_version("v1.30.5+rke2r1").build();
    cluster.with_rke_config(RkeConfig::default().with_machine_pools(pools))
}

fn get_pools(cluster: ClusterV2) -> Vec<MachinePool> {
    cluster.spec.unwrap().rke_config.unwrap().machine_pools.unwrap()
}

async fn start_mock_with_two_pools() -> (MockRancher, Api<ClusterV2>) {
    let (mock, client) = start_mock().await;
    client.api().apply(&build_cluster_with_pools([build_pool("a", 3), build_pool("b", 3)])).await.unwrap();
    mock.settle();
    mock.clear_requests();
    (mock, client.api())
}

#[tokio::test]
async fn apply_matches_pools_by_name_and_keeps_server_fields() {
    let (_mock, clusters) = start_mock_with_two_pools().await;
    assert!(
        clusters
            .diff(&build_cluster_with_pools([build_pool("b", 3), build_pool("a", 3).with_etcd_role(false)]))
            .await
            .unwrap()
            .is_empty()
    );
    let pools = get_pools(clusters.apply(&build_cluster_with_pools([build_pool("b", 5)])).await.unwrap().object);
    assert_eq!(pools.iter().map(|pool| pool.quantity.unwrap()).collect::<Vec<_>>(), [3, 5]);
    assert!(pools.iter().all(|pool| pool.dynamic_schema_spec.is_some()));
}

#[tokio::test]
async fn diff_reports_machine_impact() {
    let (_mock, clusters) = start_mock_with_two_pools().await;
    let get_impact = async |pool| clusters.diff(&build_cluster_with_pools([pool])).await.unwrap().get_max_impact();
    assert_eq!(get_impact(build_pool("a", 4)).await, Impact::None);
    assert_eq!(get_impact(build_pool("new", 1)).await, Impact::None);
    assert_eq!(get_impact(build_pool("a", 0)).await, Impact::DeletesMachines);
    assert_eq!(get_impact(build_pool("a", 3).with_labels([("disk", "ssd")])).await, Impact::ReplacesMachines);
}

#[tokio::test]
async fn apply_removes_pool_only_with_drop_pools() {
    let (mock, clusters) = start_mock_with_two_pools().await;
    let only_a = build_cluster_with_pools([build_pool("a", 3)]);
    assert_eq!(clusters.apply(&only_a).await.unwrap().outcome, Outcome::Unchanged);
    for cleared in
        [only_a.clone().clear_rke_config(), only_a.clone().with_rke_config(RkeConfig::default().clear_machine_pools())]
    {
        assert_eq!(clusters.apply(&cleared).await.unwrap_err().kind(), ErrorKind::Refused);
    }
    assert_eq!(
        clusters.apply(&build_cluster_with_pools([build_pool("a", 3), build_pool("a", 1)])).await.unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    assert_no_writes(&mock);

    let dropped = clusters.apply_with(&only_a, ApplyOptions::default().drop_pools()).await.unwrap();
    assert_eq!((dropped.changes[0].impact, get_pools(dropped.object).len()), (Impact::DeletesMachines, 1));
}

#[tokio::test]
async fn machine_config_change_replaces_machines_except_for_labels() {
    let (_mock, client) = start_mock().await;
    let config = DigitaloceanMachineConfig::builder().name("small").build().with_size("s");
    client.api().apply(&config).await.unwrap();
    assert_eq!(
        client.api().diff(&config.clone().with_labels([("a", "b")])).await.unwrap().get_max_impact(),
        Impact::None
    );
    let resized = config.with_size("l");
    assert_eq!(client.api().diff(&resized).await.unwrap().get_max_impact(), Impact::ReplacesMachines);
    assert_requires_approval(client.api().apply(&resized).await, "machine-replacement=small");
    clone_with_approval(&client.api(), "machine-replacement=small").apply(&resized).await.unwrap();
}

#[tokio::test]
async fn replacing_machines_requires_approval_on_every_path() {
    let (mock, clusters) = start_mock_with_two_pools().await;
    let relabelled = build_cluster_with_pools([build_pool("a", 3).with_labels([("disk", "ssd")])]);
    let relabel = |cluster: &mut ClusterV2| {
        cluster.rke_config_mut().machine_pools_mut()[0].labels_mut().insert("disk".into(), "ssd".into());
    };
    for clusters in [clusters.clone(), clone_with_approval(&clusters, "machine-replacement=pools/b, machine-deletion")]
    {
        assert_requires_approval(clusters.apply(&relabelled).await, "machine-replacement=pools/a");
        assert_requires_approval(clusters.update("pools", &relabelled).await, "machine-replacement=pools/a");
        assert_requires_approval(clusters.edit("pools", relabel).await, "machine-replacement=pools/a");
    }
    let with_credential = build_cluster_with_pools([]).with_cloud_credential_secret_name("cattle-global-data:cc-1");
    assert_requires_approval(clusters.apply(&with_credential).await, "machine-replacement=pools/b");
    assert_no_writes(&mock);
    clone_with_approval(&clusters, "machine-replacement=pools/a").apply(&relabelled).await.unwrap();
}

#[tokio::test]
async fn edit_requires_approval_to_remove_pool_or_quantity() {
    let (mock, clusters) = start_mock_with_two_pools().await;
    let remove_pool = |cluster: &mut ClusterV2| cluster.rke_config_mut().machine_pools_mut().truncate(1);
    let remove_quantity = |cluster: &mut ClusterV2| cluster.rke_config_mut().machine_pools_mut()[0].quantity = None;
    assert_requires_approval(clusters.edit("pools", remove_pool).await, "machine-deletion=pools/b");
    assert_requires_approval(clusters.edit("pools", remove_quantity).await, "machine-deletion=pools/a");
    assert_requires_approval(clusters.edit("pools", |cluster| cluster.spec = None).await, "machine-deletion=pools/a");
    assert_no_writes(&mock);
    let edited = clone_with_approval(&clusters, "machine-deletion=pools/b").edit("pools", remove_pool).await.unwrap();
    assert_eq!(get_pools(edited).len(), 1);
}

#[tokio::test]
async fn explicit_quantity_or_version_needs_no_approval() {
    let (_mock, clusters) = start_mock_with_two_pools().await;
    let applied = clusters.apply(&build_cluster_with_pools([build_pool("a", 1)])).await.unwrap();
    assert_eq!(get_pools(applied.object)[0].quantity, Some(1));
    // `update` sends the `false` that the server omits.
    clusters.update("pools", &build_cluster_with_pools([build_pool("a", 0).with_etcd_role(false)])).await.unwrap();
    let upgraded =
        clusters.apply(&build_cluster_with_pools([]).with_kubernetes_version("v1.31.1+rke2r1")).await.unwrap();
    assert_eq!(upgraded.changes.iter().map(|change| change.impact).collect::<Vec<_>>(), [Impact::Restarts]);
}

/// For each hosted provider: the keys of its config, its list, a group's name, its size, and its version.
const HOSTED_KEYS: [[&str; 5]; 3] = [
    ["eksConfig", "nodeGroups", "nodegroupName", "desiredSize", "version"],
    ["aksConfig", "nodePools", "name", "count", "orchestratorVersion"],
    ["gkeConfig", "nodePools", "name", "initialNodeCount", "version"],
];

fn seed_management_cluster(mock: &MockRancher, spec: Value) {
    let cluster = json!({"metadata": {"name": "c-cloud"}, "spec": spec});
    call_mock(mock, "POST", "/apis/management.cattle.io/v3/clusters", cluster);
    mock.settle();
}

#[tokio::test]
async fn hosted_node_groups_match_by_name_and_require_approval() {
    for [config, list, name, size, version] in HOSTED_KEYS {
        let (mock, client) = start_mock().await;
        let groups = ["a", "b"].map(|group| json!({name: group, size: 3, version: "1.30", "config": {}}));
        seed_management_cluster(&mock, json!({"displayName": "cloud", config: {list: groups}}));
        let clusters = client.dynamic(ResourceType::norman("cluster"));
        let declare = |group: Value| DynamicObject(json!({"name": "cloud", config: {list: [group]}}));
        let list_sizes = || -> Vec<Value> {
            let groups = get_stored(&mock, "/v3/clusters/c-cloud")[config][list].clone();
            groups.as_array().unwrap().iter().map(|group| group[size].clone()).collect()
        };

        let only_b = declare(json!({name: "b", size: 2}));
        assert_eq!(clusters.diff(&only_b).await.unwrap().get_max_impact(), Impact::DeletesMachines);
        clusters.apply(&only_b).await.unwrap();
        assert_eq!(list_sizes(), [3, 2], "{config}");
        let upgraded = declare(json!({name: "b", version: "1.31"}));
        assert_requires_approval(clusters.apply(&upgraded).await, "machine-replacement=cloud/b");
        let result = clusters.edit("c-cloud", |cluster| cluster[config][list] = json!([])).await;
        assert_requires_approval(result, "machine-deletion=cloud/a");
        clusters.apply_with(&only_b, ApplyOptions::default().drop_pools()).await.unwrap();
        assert_eq!(list_sizes(), [2], "{config}");
    }
}

#[tokio::test]
async fn first_node_group_list_keeps_upstream_groups() {
    let (mock, client) = start_mock().await;
    seed_management_cluster(&mock, json!({"displayName": "cloud", "eksConfig": {"imported": true}}));
    // The mock has no operator that would fill in the status.
    let mut cluster = get_stored(&mock, "/v3/clusters/c-cloud");
    cluster["eksStatus"] = json!({"upstreamSpec": {"nodeGroups": [{"nodegroupName": "existing"}]}});
    let response = rancher_sdk::mock::Fault::status(200).body("application/json", cluster.to_string());
    mock.inject(response.on("GET", "/v3/clusters/c-cloud").always());
    let clusters = client.dynamic(ResourceType::norman("cluster"));
    let groups = json!([{"nodegroupName": "new"}]);
    let result = clusters.edit("c-cloud", |cluster| cluster["eksConfig"]["nodeGroups"] = groups.clone()).await;
    assert_requires_approval(result, "machine-deletion=cloud/existing");
    let updated = clusters.update("c-cloud", &json!({"eksConfig": {"nodeGroups": groups}}).into()).await.unwrap();
    let groups = updated["eksConfig"]["nodeGroups"].as_array().unwrap();
    assert_eq!(groups.iter().map(|group| &group["nodegroupName"]).collect::<Vec<_>>(), ["existing", "new"]);
}

fn list_pointers(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    let children: Vec<_> = match value {
        Value::Object(entries) => entries.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    children.into_iter().for_each(|(key, child)| list_pointers(child, format!("{pointer}/{key}"), pointers));
    pointers.push(pointer);
}

/// Applies a typical editing mistake: removes, empties, misspells or outdents a key, or corrupts a value.
fn mutate_object(object: &mut Value, pointer: &str, mutation_index: usize) {
    let (parent_pointer, key) = pointer.rsplit_once('/').unwrap();
    let value = match object.pointer_mut(parent_pointer).unwrap() {
        Value::Array(items) => return drop(items.remove(key.parse().unwrap())),
        parent => parent.as_object_mut().unwrap().remove(key).unwrap(),
    };
    let (target_pointer, key, value) = match mutation_index {
        0 => return,
        1 => (parent_pointer, key.to_owned(), Value::Null),
        2 => (parent_pointer, key.chars().rev().collect(), value),
        3 => (parent_pointer.rsplit_once('/').unwrap_or_default().0, key.to_owned(), value),
        _ => (parent_pointer, key.to_owned(), json!("typo")),
    };
    if let Some(Value::Object(target)) = object.pointer_mut(target_pointer) {
        target.insert(key, value);
    }
}

#[tokio::test]
async fn unapproved_write_of_mutated_declaration_keeps_machines() {
    const PATH: &str = "/v1/provisioning.cattle.io.clusters/fleet-default/pools";
    // Without the webhook, which would reject some of these writes itself.
    let (mock, client) = attach_client(MockRancher::builder().lag(0).webhook(false).start().await);
    let declared = build_cluster_with_pools([
        build_pool("a", 3).with_labels([("disk", "ssd")]),
        build_pool("b", 2).with_etcd_role(true),
    ]);
    client.api().apply(&declared).await.unwrap();
    mock.settle();
    let (declared, original_spec) = (json!(declared), get_stored(&mock, PATH)["spec"].clone());
    let mut pointers = Vec::new();
    list_pointers(&declared["spec"], "/spec".to_owned(), &mut pointers);

    let clusters = client.dynamic(ResourceType::steve("provisioning.cattle.io.cluster"));
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() });
    let mut rejection_count = 0;
    for _ in 0..150 {
        let strategy = (prop::sample::select(pointers.clone()), 0..5_usize, 0..4);
        let (pointer, mutation_index, method_index) = strategy.new_tree(&mut runner).unwrap().current();
        let mut mutated = DynamicObject(declared.clone());
        mutate_object(&mut mutated, &pointer, mutation_index);
        let result = match method_index {
            0 => clusters.apply(&mutated).await.map(drop),
            1 => clusters.apply_with(&mutated, ApplyOptions::default().replace_maps()).await.map(drop),
            2 => clusters.update("pools", &mutated).await.map(drop),
            _ => clusters.edit("pools", |cluster| mutate_object(cluster, &pointer, mutation_index)).await.map(drop),
        };
        rejection_count += usize::from(result.is_err_and(|error| error.kind() == ErrorKind::Refused));

        let mut cluster = get_stored(&mock, PATH);
        let pools = cluster["spec"]["rkeConfig"]["machinePools"].as_array().cloned().unwrap_or_default();
        for pool in original_spec["rkeConfig"]["machinePools"].as_array().unwrap() {
            assert!(pools.contains(pool), "method {method_index}, mutation {mutation_index} at {pointer}: {pools:?}");
        }
        cluster["spec"] = original_spec.clone();
        call_mock(&mock, "PUT", PATH, cluster);
    }
    assert!(rejection_count > 30, "{rejection_count} writes were rejected, expected more than 30");
}
