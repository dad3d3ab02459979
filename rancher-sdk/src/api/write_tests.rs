//! Three-way merges and the selection of write-only values.

use serde_json::{Value, json};

use super::write::PlannedUpdate;
use super::{ApiScope, Endpoint, UpdateSpec};
use crate::{Client, FieldPath, LossKind, ResourceType};

fn create_endpoint(resource: ResourceType) -> Endpoint {
    Endpoint::new(Client::builder("https://rancher.invalid").build().unwrap(), resource, ApiScope::Server)
}

fn parse_path(path: &str) -> FieldPath {
    path.split('.').map(str::to_owned).collect()
}

/// Plans the update from the declaration `previous` to the declaration `current`.
fn plan_three_way(endpoint: &Endpoint, stored: Value, previous: Value, current: Value) -> PlannedUpdate {
    let [previous, current] = [previous, current].map(|object| endpoint.parse_patch(object).unwrap());
    let removed_fields = &endpoint.list_declared_fields(&previous) - &endpoint.list_declared_fields(&current);
    endpoint.plan_update(stored, &current, &UpdateSpec { removed_fields, ..UpdateSpec::default() }).unwrap()
}

#[test]
fn three_way_merge_keeps_fields_of_other_writers() {
    let endpoint = create_endpoint(ResourceType::norman("project"));
    let quota = json!({"limit": {"pods": "5", "secrets": "5"}});
    let previous = json!({"name": "shop", "description": "d", "labels": {"own": "1"}, "resourceQuota": quota});
    let mut stored = previous.clone();
    stored["labels"]["foreign"] = "1".into();
    stored["resourceQuota"]["usedLimit"] = json!({"pods": "1"});

    let current = json!({"name": "shop", "resourceQuota": {"limit": {"secrets": "5"}}});
    let after = plan_three_way(&endpoint, stored.clone(), previous.clone(), current).after;
    let expected_quota = json!({"limit": {"secrets": "5"}, "usedLimit": {"pods": "1"}});
    assert_eq!(after, json!({"name": "shop", "labels": {"foreign": "1"}, "resourceQuota": expected_quota}));

    let after = plan_three_way(&endpoint, stored, previous, json!({"name": "shop"})).after;
    assert_eq!(after, json!({"name": "shop", "labels": {"foreign": "1"}}));
}

#[test]
fn removing_pool_is_unrequested_loss_and_keeps_config() {
    let endpoint = create_endpoint(ResourceType::steve("provisioning.cattle.io.cluster"));
    let create_cluster = |spec: Value| json!({"metadata": {"name": "edge"}, "spec": spec});
    let previous = create_cluster(json!({"rkeConfig": {"machinePools": [{"name": "a", "quantity": 2}]}}));
    let update = plan_three_way(&endpoint, previous.clone(), previous, create_cluster(json!({})));
    assert_eq!(update.after, create_cluster(json!({"rkeConfig": {"machinePools": []}})));
    let losses: Vec<_> = update.diff.losses.iter().map(|loss| (loss.kind, &*loss.name, loss.is_requested)).collect();
    assert_eq!(losses, [(LossKind::MachineDeletion, "edge/a", false)]);
}

#[test]
fn plan_update_sends_only_changed_secrets() {
    let endpoint = create_endpoint(ResourceType::norman("githubAppConfig"));
    let desired = endpoint.parse_patch(json!({"clientSecret": "one", "privateKey": "two"})).unwrap();
    assert_eq!(endpoint.list_write_only_values(&desired).len(), 2);
    let spec = UpdateSpec { changed_secrets: [parse_path("privateKey")].into(), ..UpdateSpec::default() };
    let update = endpoint.plan_update(json!({"enabled": true}), &desired, &spec).unwrap();
    assert_eq!(update.after, json!({"enabled": true, "privateKey": "two"}));
    assert_eq!(update.diff.to_string(), "+ privateKey: \"<redacted>\"\n? clientSecret: write-only, not compared\n");
}

#[test]
fn removing_registry_sends_remaining_passwords() {
    let endpoint = create_endpoint(ResourceType::norman("dockerCredential"));
    let credentials = json!({"username": "ann", "password": "secret"});
    let stored = json!({"registries": {"a": {"username": "ann"}, "b": {"username": "ann"}}});
    let current = json!({"registries": {"a": credentials}});
    let update =
        plan_three_way(&endpoint, stored, json!({"registries": {"a": credentials, "b": credentials}}), current.clone());
    assert_eq!(update.after, current);
}
