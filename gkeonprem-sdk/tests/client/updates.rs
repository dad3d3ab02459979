//! Tests of field masks, annotations and `etag`s.

use std::collections::BTreeMap;

use gkeonprem_sdk::mock::MockGkeOnPrem;
use gkeonprem_sdk::models::{VmwareAdminCluster, VmwareAdminControlPlaneNodeConfig};
use gkeonprem_sdk::{UpdateOptions, VmwareAdminClusters};
use serde_json::{Value, json};
use wiremock::matchers::method;
use wiremock::{Mock, ResponseTemplate};

use crate::{build_cluster, create_cluster, create_wait, get_cluster_name, list_requests, start_mock};

async fn update_cluster(clusters: &VmwareAdminClusters, patch: VmwareAdminCluster) -> VmwareAdminCluster {
    clusters
        .update(&get_cluster_name(), &patch, &UpdateOptions::default())
        .await
        .unwrap()
        .wait(&create_wait())
        .await
        .unwrap()
}

async fn list_update_masks(mock: &MockGkeOnPrem) -> Vec<String> {
    let patches = list_requests(mock, "PATCH").await;
    patches
        .iter()
        .flat_map(|request| request.url.query_pairs())
        .filter(|(key, _)| key == "updateMask")
        .map(|(_, mask)| mask.into())
        .collect()
}

#[tokio::test]
async fn update_sends_field_mask_and_etag() {
    let (mock, clusters) = start_mock().await;
    let created = create_cluster(&clusters, &get_cluster_name()).await;
    let control_plane = VmwareAdminControlPlaneNodeConfig::default().with_cpus(8);
    let updated =
        update_cluster(&clusters, build_cluster().with_control_plane_node(control_plane).clear_description()).await;

    assert_eq!(list_update_masks(&mock).await, ["controlPlaneNode.cpus,description"]);
    assert_eq!(list_requests(&mock, "PATCH").await[0].body_json::<Value>().unwrap()["etag"], created.etag.unwrap());
    let control_plane = updated.control_plane_node.unwrap();
    assert_eq!((updated.description, control_plane.cpus, control_plane.memory), (None, Some(8), Some(16384)));
}

#[tokio::test]
async fn unchanged_update_sends_no_patch() {
    let (mock, clusters) = start_mock().await;
    let created = create_cluster(&clusters, &get_cluster_name()).await;
    // The server omits `false`, so it must not count as a difference.
    assert_eq!(update_cluster(&clusters, build_cluster().with_enable_advanced_cluster(false)).await, created);
    assert!(list_update_masks(&mock).await.is_empty());
}

#[tokio::test]
async fn update_merges_annotations_and_edit_removes_them() {
    let (_mock, clusters) = start_mock().await;
    create_cluster(&clusters, &get_cluster_name()).await;
    update_cluster(&clusters, VmwareAdminCluster::default().with_annotations([("foreign", "1")])).await;
    let merged = update_cluster(&clusters, VmwareAdminCluster::default().with_annotations([("local", "")])).await;
    assert_eq!(json!(merged.annotations), json!({"local": "", "foreign": "1"}));

    let options = UpdateOptions::default();
    let edit = clusters
        .edit(&get_cluster_name(), &options, |cluster| drop(cluster.annotations_mut().remove("local")))
        .await
        .unwrap();
    assert_eq!(
        edit.wait(&create_wait()).await.unwrap().annotations,
        Some(BTreeMap::from([("foreign".into(), "1".into())]))
    );
}

#[tokio::test]
async fn update_with_stale_etag_fails_with_conflict() {
    let (mock, clusters) = start_mock().await;
    let stale = create_cluster(&clusters, &get_cluster_name()).await;
    update_cluster(&clusters, VmwareAdminCluster::default().with_description("foreign")).await;

    let error = clusters
        .update(&get_cluster_name(), &stale.with_image_type("cos"), &UpdateOptions::default())
        .await
        .unwrap_err();
    assert_eq!((error.is_conflict(), error.code(), list_update_masks(&mock).await.len()), (true, Some("ABORTED"), 2));
    assert_eq!(clusters.get(&get_cluster_name()).await.unwrap().description.as_deref(), Some("foreign"));
}

#[tokio::test]
async fn update_retries_after_concurrent_write() {
    let (mock, clusters) = start_mock().await;
    let stale = create_cluster(&clusters, &get_cluster_name()).await;
    update_cluster(&clusters, VmwareAdminCluster::default().with_annotations([("foreign", "1")])).await;
    Mock::given(method("GET"))
        .respond_with(ResponseTemplate::new(200).set_body_json(stale))
        .up_to_n_times(1)
        .mount(mock.server())
        .await;

    let updated = update_cluster(&clusters, VmwareAdminCluster::default().with_annotations([("local", "2")])).await;
    assert_eq!(json!(updated.annotations), json!({"local": "2", "foreign": "1"}));
    assert_eq!(list_update_masks(&mock).await.len(), 3);
}

#[tokio::test]
async fn validate_only_update_changes_nothing() {
    let (_mock, clusters) = start_mock().await;
    let created = create_cluster(&clusters, &get_cluster_name()).await;
    let options = UpdateOptions::builder().validate_only(true).skip_validations(["all"]).build();
    clusters
        .update(&get_cluster_name(), &build_cluster().with_description("second"), &options)
        .await
        .unwrap()
        .wait(&create_wait())
        .await
        .unwrap();
    assert_eq!(clusters.get(&get_cluster_name()).await.unwrap(), created);
}
