//! The admission webhook's denials and mutations.

use rancher_sdk::mock::{MockRancher, Response};
use serde_json::json;

use crate::{create_object, get_json, send_request};

#[track_caller]
fn assert_denied(response: &Response, expected_status: u16, expected_reason: &str) {
    assert_eq!(response.status, expected_status, "{response:?}");
    assert!(
        response.text().contains("denied the request") && response.text().contains(expected_reason),
        "{response:?}"
    );
}

fn bind_role(mock: &MockRancher, project: &str, role: &str) -> Response {
    let binding = json!({"projectId": project, "roleTemplateId": role, "groupPrincipalId": "github_team://1"});
    mock.call("POST", "/v3/projectroletemplatebindings", Some(binding))
}

#[tokio::test]
async fn binding_needs_valid_role_and_unique_subject() {
    let mock = MockRancher::builder().lag(0).start().await;
    let project = create_object(&mock, "/v3/projects", json!({"name": "team", "clusterId": "local"}));
    assert_denied(&bind_role(&mock, &project, "project-membr"), 400, "role template was not found");
    assert_denied(&bind_role(&mock, &project, "cluster-member"), 400, "Unsupported value");
    assert_eq!(bind_role(&mock, &project, "project-member").status, 201);
    assert_denied(&bind_role(&mock, &project, "project-member"), 409, "duplicate prtb not allowed");
}

#[tokio::test]
async fn cache_lag_rejects_reference_to_new_project() {
    let mock = MockRancher::builder().lag(0).webhook_cache_lag(2).start().await;
    let project = create_object(&mock, "/v3/projects", json!({"name": "team", "clusterId": "local"}));
    let statuses = [(); 3].map(|()| bind_role(&mock, &project, "project-member").status);
    assert_eq!(statuses, [400, 400, 201]);
}

#[tokio::test]
async fn inherited_role_template_cannot_be_deleted() {
    let mock = MockRancher::builder().lag(0).start().await;
    let base = create_object(&mock, "/v3/roletemplates", json!({"name": "base", "context": "cluster"}));
    let derived = create_object(&mock, "/v3/roletemplates", json!({"name": "derived", "roleTemplateIds": [base]}));
    let global = create_object(&mock, "/v3/globalroles", json!({"name": "global", "inheritedClusterRoles": [base]}));
    let delete_base = || mock.call("DELETE", &format!("/v3/roletemplates/{base}"), None);
    assert_denied(&delete_base(), 400, "inherited by roletemplate(s)");
    send_request(&mock, "DELETE", &format!("/v3/roletemplates/{derived}"), json!(null));
    assert_denied(&delete_base(), 400, "inherited by globalRole(s)");
    send_request(&mock, "DELETE", &format!("/v3/globalroles/{global}"), json!(null));
    assert_eq!(delete_base().status, 200);
}

#[tokio::test]
async fn pod_security_template_adds_and_removes_argument_and_file() {
    let mock = MockRancher::builder().lag(0).start().await;
    let spec = json!({
        "kubernetesVersion": "v1.33.1+rke2r1", "defaultPodSecurityAdmissionConfigurationTemplateName": "rancher-restricted",
        "rkeConfig": {"machineGlobalConfig": {"kube-apiserver-arg": ["v=2"]}},
    });
    let cluster = json!({"metadata": {"name": "edge", "namespace": "fleet-default"}, "spec": spec});
    create_object(&mock, "/v1/provisioning.cattle.io.clusters", cluster);
    let path = "/v1/provisioning.cattle.io.clusters/fleet-default/edge";
    let mut stored = get_json(&mock, path);
    let expected_arguments =
        json!(["admission-control-config-file=/etc/rancher/rke2/config/rancher-psact.yaml", "v=2"]);
    assert_eq!(stored["spec"]["rkeConfig"]["machineGlobalConfig"]["kube-apiserver-arg"], expected_arguments);
    assert_eq!(stored["spec"]["rkeConfig"]["machineSelectorFiles"].as_array().unwrap().len(), 1);

    stored["spec"]["defaultPodSecurityAdmissionConfigurationTemplateName"] = json!("");
    let rke_config = &send_request(&mock, "PUT", path, stored)["spec"]["rkeConfig"];
    assert_eq!(rke_config["machineGlobalConfig"]["kube-apiserver-arg"], json!(["v=2"]));
    assert_eq!(rke_config["machineSelectorFiles"], json!(null));
}

#[tokio::test]
async fn version_management_annotation_is_restored() {
    let mock = MockRancher::builder().lag(0).start().await;
    let id = create_object(&mock, "/v3/clusters", json!({"name": "edge", "k3sConfig": {}}));
    mock.connect_agent(&id);
    let updated = send_request(&mock, "PUT", &format!("/v3/clusters/{id}"), json!({"name": "edge", "annotations": {}}));
    assert_eq!(updated["annotations"]["rancher.io/imported-cluster-version-management"], "system-default");
}
