//! Tests of create, get, list, enroll and unenroll, including their errors.

use futures::{StreamExt, TryStreamExt};
use gkeonprem_sdk::models::{VmwareAdminCluster, VmwareAdminClusterState};
use gkeonprem_sdk::{AccessToken, CreateOptions, ErrorKind, ReadOptions, UnenrollOptions};
use serde_json::{Value, json};
use wiremock::matchers::{method, query_param_is_missing};
use wiremock::{Mock, ResponseTemplate};

use crate::{build_cluster, create_cluster, create_wait, get_cluster_name, list_requests, start_mock};

#[tokio::test]
async fn create_round_trips_and_sends_int64_as_string() {
    let (mock, clusters) = start_mock().await;
    let created = create_cluster(&clusters, &get_cluster_name()).await;

    assert_eq!(created.name.as_deref(), Some("projects/mock-project/locations/us-west1/vmwareAdminClusters/admin"));
    assert_eq!(
        (&created.state, &created.control_plane_node),
        (&Some(VmwareAdminClusterState::Running), &build_cluster().control_plane_node)
    );
    assert_eq!(clusters.get(&get_cluster_name()).await.unwrap(), created);
    assert_eq!(
        list_requests(&mock, "POST").await[0].body_json::<Value>().unwrap()["controlPlaneNode"],
        json!({"cpus": "4", "memory": "16384"})
    );
    assert_eq!(
        clusters
            .get_with(&get_cluster_name(), &ReadOptions::builder().basic_view(true).build())
            .await
            .unwrap()
            .description,
        None
    );
}

#[tokio::test]
async fn create_omits_output_only_fields() {
    let (_mock, clusters) = start_mock().await;
    let fetched = create_cluster(&clusters, &get_cluster_name()).await;
    let copy = clusters.create(&"us-west1/copy".parse().unwrap(), &fetched, &CreateOptions::default()).await.unwrap();
    assert_eq!(copy.wait(&create_wait()).await.unwrap().local_name.as_deref(), Some("copy"));
}

#[tokio::test]
async fn validate_only_sends_options_and_creates_nothing() {
    let (mock, clusters) = start_mock().await;
    let options = CreateOptions::builder()
        .validate_only(true)
        .allow_preflight_failure(true)
        .skip_validations(["a", "b&c"])
        .build();
    clusters.create(&get_cluster_name(), &build_cluster(), &options).await.unwrap().wait(&create_wait()).await.unwrap();

    let query = "vmwareAdminClusterId=admin&skipValidations=a&skipValidations=b%26c&validateOnly=true&allowPreflightFailure=true";
    assert_eq!(list_requests(&mock, "POST").await[0].url.query(), Some(query));
    assert!(clusters.get(&get_cluster_name()).await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn list_fetches_all_pages() {
    let (mock, clusters) = start_mock().await;
    for name in ["us-west1/a", "us-west1/b", "us-west1/c", "us-west1/d", "us-west1/e", "us-east1/f"] {
        create_cluster(&clusters, &name.parse().unwrap()).await;
    }
    mock.limit_pages(2);
    let ids = |location: &str| {
        clusters.list(&location.parse().unwrap()).map_ok(|cluster| cluster.local_name.unwrap()).try_collect::<String>()
    };
    assert_eq!(ids("us-west1").await.unwrap(), "abcde");
    assert_eq!(ids("mock-project/-").await.unwrap(), "fabcde");
    assert_eq!(ids("europe-west1").await.unwrap(), "");
}

#[tokio::test]
async fn incomplete_list_ends_with_error() {
    let first_page = |rest: (&str, Value)| json!({"vmwareAdminClusters": [{"name": "a"}], rest.0: rest.1});
    for page in [first_page(("unreachable", json!(["us-east1"]))), first_page(("nextPageToken", json!("next")))] {
        let (mock, clusters) = start_mock().await;
        Mock::given(query_param_is_missing("pageToken"))
            .respond_with(ResponseTemplate::new(200).set_body_json(page))
            .mount(mock.server())
            .await;
        Mock::given(method("GET"))
            .respond_with(ResponseTemplate::new(502).set_body_string("<html>"))
            .mount(mock.server())
            .await;

        let items: Vec<_> = clusters.list(&"-".parse().unwrap()).collect().await;
        assert!(matches!(items.as_slice(), [Ok(_), Err(error)] if error.kind() == ErrorKind::Unavailable), "{items:?}");
    }
}

#[tokio::test]
async fn enroll_and_unenroll_honour_options() {
    let (_mock, clusters) = start_mock().await;
    let membership = "projects/p/locations/global/memberships/m";
    let enrolled = clusters.enroll(&get_cluster_name(), membership).await.unwrap().wait(&create_wait()).await.unwrap();
    assert_eq!(enrolled.fleet.unwrap().membership.as_deref(), Some(membership));

    assert!(
        clusters
            .unenroll(&get_cluster_name(), &UnenrollOptions::builder().etag("stale").build())
            .await
            .unwrap_err()
            .is_conflict()
    );
    let options = UnenrollOptions::builder().etag(enrolled.etag.unwrap()).ignore_errors(true).build();
    clusters.unenroll(&get_cluster_name(), &options).await.unwrap().wait(&create_wait()).await.unwrap();
    assert!(clusters.unenroll(&get_cluster_name(), &UnenrollOptions::default()).await.unwrap_err().is_not_found());
    clusters
        .unenroll(&get_cluster_name(), &UnenrollOptions::builder().allow_missing(true).build())
        .await
        .unwrap()
        .wait(&create_wait())
        .await
        .unwrap();
}

#[tokio::test]
async fn error_contains_request_and_server_message() {
    let (mock, clusters) = start_mock().await;
    create_cluster(&clusters, &get_cluster_name()).await;
    let error = clusters.create(&get_cluster_name(), &build_cluster(), &CreateOptions::default()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.code(), error.is_retryable()),
        (ErrorKind::AlreadyExists, Some("ALREADY_EXISTS"), false)
    );
    assert!(error.to_string().starts_with("POST http://") && error.message().ends_with("already exists"), "{error}");

    let unauthorized_client = mock.client_builder().token_source(AccessToken::new("hunter2")).build().unwrap();
    let error = unauthorized_client.vmware_admin_clusters().get(&get_cluster_name()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized);
    assert!(!format!("{error:?} {unauthorized_client:?}").contains("hunter2"));
}

#[tokio::test]
async fn status_503_retries_get_but_not_create() {
    let (mock, clusters) = start_mock().await;
    create_cluster(&clusters, &get_cluster_name()).await;
    for verb in ["GET", "POST"] {
        Mock::given(method(verb)).respond_with(ResponseTemplate::new(503)).up_to_n_times(1).mount(mock.server()).await;
    }
    assert_eq!(clusters.get(&get_cluster_name()).await.unwrap().description.as_deref(), Some("first"));
    let error = clusters
        .create(&"us-west1/other".parse().unwrap(), &build_cluster(), &CreateOptions::default())
        .await
        .unwrap_err();
    assert_eq!((error.kind(), list_requests(&mock, "POST").await.len()), (ErrorKind::Unavailable, 2));
}

#[tokio::test]
async fn mock_rejects_body_that_violates_discovery_document() {
    let (_mock, clusters) = start_mock().await;
    for (key, value, expected_message) in [
        ("descripton", json!("typo"), "body has no field descripton"),
        ("controlPlaneNode", json!({"cpus": 4}), "body.controlPlaneNode.cpus is not a valid string"),
        ("enableAdvancedCluster", json!("yes"), "body.enableAdvancedCluster is not a valid boolean"),
    ] {
        let mut invalid_cluster = VmwareAdminCluster::default();
        invalid_cluster.extra.insert(key, value);
        assert_eq!(
            clusters
                .create(&get_cluster_name(), &invalid_cluster, &CreateOptions::default())
                .await
                .unwrap_err()
                .message(),
            expected_message
        );
    }
}
