//! Responses whose status alone is misleading.

use rancher_sdk::mock::Fault;
use rancher_sdk::models::ProjectRoleTemplateBinding;
use rancher_sdk::{ErrorKind, Event, FirstLogin, Method, ResourceType};

use crate::*;

/// The responses of Traefik, Envoy and Kong when they have no backend for a route.
fn list_ingress_faults() -> [Fault; 3] {
    [
        ("text/plain", "404 page not found\n"),
        ("text/plain", ""),
        ("application/json", r#"{"message":"no Route matched"}"#),
    ]
    .map(|(content_type, body)| Fault::status(404).body(content_type, body).times(12))
}

#[tokio::test]
async fn ingress_404_does_not_end_wait_or_count_as_deleted() {
    for fault in list_ingress_faults() {
        let (mock, client) = start_mock().await;
        mock.inject(fault.clone());
        client.api::<Cluster>().wait_ready("local", build_wait()).await.unwrap();
        mock.inject(fault.always());
        assert_eq!(client.api::<Cluster>().get_opt("local").await.unwrap_err().kind(), ErrorKind::Unavailable);
    }
}

#[tokio::test]
async fn ingress_404_interrupts_watch() {
    for fault in list_ingress_faults() {
        let (mock, client) = start_mock().await;
        mock.inject(fault);
        let mut events = get_config_map_api(&client).watch();
        assert!(matches!(events.try_next().await, Ok(Some(Event::Interrupted(_)))));
        while !matches!(events.try_next().await.unwrap().unwrap(), Event::Synced) {}
    }
}

#[tokio::test]
async fn first_login_waits_through_ingress_404() {
    let (mock, client) = attach_client(MockRancher::builder().fresh_install().start().await);
    mock.inject(Fault::status(404).times(12));
    let first_login = FirstLogin::new(mock.password(), "a-new-long-password");
    client.first_login(&first_login, build_wait()).await.unwrap();
}

#[tokio::test]
async fn rancher_404_for_unknown_type_is_unsupported() {
    let (mock, client) = start_mock().await;
    let error = client.dynamic(ResourceType::steve("no.such.type")).get("a").await.unwrap_err();
    assert_eq!((error.kind(), mock.requests().len()), (ErrorKind::Unsupported, 1));
}

#[tokio::test]
async fn webhook_401_is_forbidden_and_causes_no_login() {
    let (mock, _) = start_mock().await;
    let client = create_client_builder(&mock).login("admin", mock.password()).build().unwrap();
    let message =
        r#"admission webhook "rancher.cattle.io.clusters.provisioning.cattle.io" denied the request: Unauthorized"#;
    let body = json!({"type": "error", "code": "Unauthorized", "message": message});
    mock.inject(Fault::status(401).body("application/json", body.to_string()).on("POST", "/v1/provisioning"));
    let error = client.request(Method::POST, &["v1", "provisioning.cattle.io.clusters"]).send().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Forbidden);
    assert_eq!(take_writes(&mock), ["POST /v1-public/login", "POST /v1/provisioning.cattle.io.clusters"]);
}

#[tokio::test]
async fn duplicate_binding_is_already_exists() {
    let (_mock, client) = start_mock().await;
    let project_id = client.api().create(&build_local_project("shop")).await.unwrap().id.unwrap();
    let binding = ProjectRoleTemplateBinding::builder().project_id(project_id).role_template_id("read-only").build();
    let binding = binding.with_group_principal_id("github_team://1");
    client.api().create(&binding).await.unwrap();
    assert_eq!(client.api().create(&binding).await.unwrap_err().kind(), ErrorKind::AlreadyExists);
}
