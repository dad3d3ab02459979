//! The EKS, AKS and GKE operators. Each has a config object per cluster, which is deleted after that cluster.

use serde_json::{Value, json};

use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{AKS_CONFIGS, EKS_CONFIGS, GKE_CONFIGS, GLOBAL_DATA, Resource, SECRETS};
use crate::mock::store::{Key, LOCAL};

/// The config's resource, the field of the cluster's spec that it copies, and its credential field.
const OPERATORS: [(Resource, &str, &str); 3] = [
    (EKS_CONFIGS, "eksConfig", "amazonCredentialSecret"),
    (AKS_CONFIGS, "aksConfig", "azureCredentialSecret"),
    (GKE_CONFIGS, "gkeConfig", "googleCredentialSecret"),
];
const FINALIZER: &str = "controller.cattle.io/operator-remove";
/// How many controller steps an operator takes to delete the cloud's resources.
const DELETION_STEP_COUNT: u64 = 5;

/// Creates or updates the operator's config of a hosted cluster.
pub(super) fn sync_config(rancher: &mut Rancher, key: &Key, cluster: &Value) {
    for (resource, field, _) in OPERATORS.into_iter().filter(|(_, field, _)| cluster["spec"][field].is_object()) {
        let config = Key::new(LOCAL, resource, GLOBAL_DATA, &key.name);
        rancher.create_if_absent(&config, json!({"metadata": {"finalizers": [FINALIZER]}}));
        rancher.edit(&config, |config| config.put(&["spec"], cluster["spec"][field].clone()));
    }
}

/// Garbage-collects the config of a deleted cluster.
pub(super) fn delete_config(rancher: &mut Rancher, cluster: &Key) {
    for (resource, ..) in OPERATORS {
        rancher.delete(&Key::new(LOCAL, resource, GLOBAL_DATA, &cluster.name));
    }
}

/// Each step reads the cloud credential. If it has been deleted, the config is never finalized.
pub(super) fn finalize_config(rancher: &mut Rancher, key: &Key, config: &Value) {
    let mut credential_ids = OPERATORS.iter().filter_map(|(.., field)| config["spec"][field].as_str());
    let missing_id = credential_ids.find(|id| rancher.store.get(&Key::new_local(SECRETS, id)).is_none());
    let step_count = config["status"]["mockDeletionSteps"].as_u64().unwrap_or(0);
    rancher.edit(key, |config| match missing_id {
        Some(id) => config.put(&["status", "failureMessage"], format!("error getting secret {id}: not found")),
        None if step_count < DELETION_STEP_COUNT => config.put(&["status", "mockDeletionSteps"], step_count + 1),
        None => drop(config.delete(&["metadata", "finalizers"])),
    });
}
