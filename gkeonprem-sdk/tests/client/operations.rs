//! Tests of polling, awaiting and resuming operations.

use std::time::Duration;

use gkeonprem_sdk::models::{Status, ValidationCheckResult, VmwareAdminCluster};
use gkeonprem_sdk::{CreateOptions, ErrorKind, OperationFailure, Step, Wait};
use serde_json::{Value, json};
use wiremock::matchers::method;
use wiremock::{Mock, ResponseTemplate};

use crate::{build_cluster, create_wait, get_cluster_name, start_mock};

fn build_check_results() -> Value {
    json!([
        {"state": "STATE_FAILURE", "description": "vCenter login", "reason": "wrong password"},
        {"state": "STATE_WARNING", "description": "disk space"},
    ])
}

#[tokio::test]
async fn resume_continues_operation_from_another_client() {
    let (mock, clusters) = start_mock().await;
    let poller = clusters.create(&get_cluster_name(), &build_cluster(), &CreateOptions::default()).await.unwrap();

    let Step::Running(metadata) = poller.poll().await.unwrap() else { panic!("expected Running on the first poll") };
    assert_eq!(metadata.progress.unwrap().stages.unwrap()[0].metrics.as_ref().unwrap()[0].int_value, Some(3));

    let resumed = mock.client().vmware_admin_clusters().resume::<VmwareAdminCluster>(poller.name().unwrap());
    assert_eq!(tokio::spawn(resumed.into_future()).await.unwrap().unwrap().description.as_deref(), Some("first"));
}

#[tokio::test]
async fn timeout_reports_stage_and_operation_name() {
    let (mock, clusters) = start_mock().await;
    let poller = clusters.create(&get_cluster_name(), &build_cluster(), &CreateOptions::default()).await.unwrap();
    let running = json!({"metadata": {"statusMessage": "2 of 3", "progress": {"stages": [{"stage": "DEPLOY", "state": "RUNNING"}]}}});
    Mock::given(method("GET"))
        .respond_with(ResponseTemplate::new(200).set_body_json(running))
        .mount(mock.server())
        .await;

    let error = poller.wait(&Wait::new(Duration::ZERO)).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.last_state(), error.object_id()),
        (ErrorKind::Timeout, Some("DEPLOY: 2 of 3"), poller.name())
    );
}

#[tokio::test]
async fn failed_operation_reports_status_and_failed_checks() {
    let with_checks = json!([{"@type": "type.googleapis.com/google.cloud.gkeonprem.v1.ValidationCheck", "status": {"result": build_check_results()}}]);
    let without_checks = json!([{"@type": "type.googleapis.com/google.rpc.Help"}]);
    for (details, stored_checks) in [(with_checks, json!([])), (without_checks, build_check_results())] {
        let (mock, clusters) = start_mock().await;
        let status: Status =
            serde_json::from_value(json!({"code": 9, "message": "preflight failed", "details": details})).unwrap();
        mock.fail_next_operation(status.clone(), serde_json::from_value(stored_checks).unwrap());

        let options = CreateOptions::builder().allow_preflight_failure(true).build();
        let error = clusters
            .create(&get_cluster_name(), &build_cluster(), &options)
            .await
            .unwrap()
            .wait(&create_wait())
            .await
            .unwrap_err();
        assert!(
            error.message().ends_with("failed: preflight failed; failed check: vCenter login: wrong password"),
            "{error}"
        );
        let failure = OperationFailure::of(&error).unwrap();
        let failed: ValidationCheckResult = serde_json::from_value(build_check_results()[0].clone()).unwrap();
        assert_eq!((failure.status, failure.failed_checks), (status, vec![failed]));
    }
}

#[tokio::test]
async fn resume_rejects_invalid_operation_name() {
    let (mock, clusters) = start_mock().await;
    for text in
        ["", "operation-1", "projects/p/locations/l/vmwareAdminClusters/n", "projects/p/locations/l/../operations/o"]
    {
        assert_eq!(clusters.resume::<()>(text).poll().await.unwrap_err().kind(), ErrorKind::InvalidInput, "{text}");
    }
    assert!(mock.server().received_requests().await.unwrap().is_empty());
}
