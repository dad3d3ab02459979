use rancher_sdk::mock::{Fault, MockRancher, ServerVersion};
use rancher_sdk::models::*;
use rancher_sdk::{Client, ErrorKind, FirstLogin, Login, Outcome, RetryPolicy};
use serde_json::json;

use crate::build_wait;

const PASSWORD: &str = "a-password-of-our-own";

fn build_anonymous_client(mock: &MockRancher) -> Client {
    Client::builder(mock.url()).retry(RetryPolicy::none()).build().unwrap()
}

#[tokio::test]
async fn first_login_waits_for_startup_and_creates_one_token() {
    for version in [ServerVersion::V2_11, ServerVersion::V2_15] {
        let mock = MockRancher::builder().version(version).fresh_install().start().await;
        mock.inject(Fault::reset().times(2));
        mock.inject(Fault::status(503).on("GET", "/v3/clusters").body("text/plain", "API Aggregation not ready"));
        let admin = build_anonymous_client(&mock)
            .first_login(&FirstLogin::new(mock.password(), PASSWORD), build_wait())
            .await
            .unwrap();

        assert_eq!(admin.client.api::<Setting>().value("server-url").await.unwrap(), mock.url());
        assert_eq!(admin.client.api::<User>().me().await.unwrap().must_change_password, Some(false));
        let tokens = admin.client.api::<Token>().list().into_vec().await.unwrap();
        assert_eq!(
            tokens.iter().map(|token| token.is_derived).collect::<Vec<_>>(),
            [Some(true); 2],
            "expected the mock's API token and the new API token"
        );
        assert!(admin.client.log_in(&Login::local("admin", mock.password())).await.is_err());
        assert!(!format!("{admin:?}").contains(admin.token.expose()));
    }
}

#[tokio::test]
async fn first_login_keeps_server_url_and_rejects_wrong_passwords() {
    let mock = MockRancher::start().await;
    mock.call("PUT", "/v3/settings/server-url", Some(json!({"value": "https://agents.invalid"})));
    let admin = build_anonymous_client(&mock)
        .first_login(&FirstLogin::new("outdated", mock.password()), build_wait())
        .await
        .unwrap();
    assert_eq!(admin.client.api::<Setting>().value("server-url").await.unwrap(), "https://agents.invalid");

    let error =
        build_anonymous_client(&mock).first_login(&FirstLogin::new("wrong", PASSWORD), build_wait()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized);
}

#[tokio::test]
async fn set_feature_waits_for_server_restart() {
    let mock = MockRancher::start().await;
    mock.inject(Fault::status(502).on("GET", "/ping").after(1));
    mock.inject(Fault::status(503).on("GET", "/v3/features").after(2).times(2));
    let features = mock.client().api::<Feature>();
    assert_eq!(features.set("fleet", false, build_wait()).await.unwrap().outcome, Outcome::Updated);
    let paths: Vec<_> = mock.requests().iter().skip(3).map(|request| request.path().to_owned()).collect();
    assert_eq!(paths, ["/ping", "/ping", "/v3/features/fleet", "/v3/features/fleet", "/v3/features/fleet"]);
}

#[tokio::test]
async fn enabling_provider_sends_secret_and_rejects_second_provider() {
    let mock = MockRancher::start().await;
    let github = AuthConfigGithub::builder().client_id("id").client_secret("secret").build();
    let api = mock.client().api::<AuthConfigGithub>();
    api.apply(&github).await.unwrap();
    api.apply(&github.with_enabled(true)).await.unwrap();
    assert_eq!(mock.writes()[1].json()["clientSecret"], "secret");

    let url = "https://issuer.invalid";
    let oidc = AuthConfigGenericOidc::builder().client_id("id").client_secret("s").issuer(url).rancher_url(url).build();
    let oidc = oidc.with_enabled(true);
    assert_eq!(mock.client().api().apply(&oidc).await.unwrap_err().kind(), ErrorKind::Refused);
    assert!(api.disable().await.unwrap());
    assert_eq!(mock.client().api().apply(&oidc).await.unwrap().outcome, Outcome::Updated);
}

#[tokio::test]
async fn find_external_matches_only_users_without_username() {
    let mock = MockRancher::start().await;
    let users = mock.client().api::<User>();
    users.create(&User::builder().password(PASSWORD).username("ada").build().with_name("Ada")).await.unwrap();
    assert_eq!(users.find_external("Ada").await.unwrap(), None);

    let external = json!({"metadata": {"name": "u-external"}, "displayName": "Ada"});
    mock.call("POST", "/apis/management.cattle.io/v3/users", Some(external));
    assert_eq!(users.find_external("Ada").await.unwrap().unwrap().id.unwrap(), "u-external");
}

#[tokio::test]
async fn apply_after_forbidden_lookup_creates_but_never_adopts() {
    let mock = MockRancher::start().await;
    let forbidden_body = r#"{"type":"error","code":"Forbidden","status":403,"message":"forbidden"}"#;
    mock.inject(
        Fault::status(403).on("GET", "/v1/configmaps/default/a").body("application/json", forbidden_body).always(),
    );
    let (maps, map) = (mock.client().cluster_api("local"), ConfigMapV2::builder().data([("a", "1")]).name("a").build());
    assert_eq!(maps.apply(&map).await.unwrap().outcome, Outcome::Created);
    assert_eq!(maps.apply(&map).await.unwrap_err().kind(), ErrorKind::Forbidden);
}

#[tokio::test]
async fn forbidden_create_is_retried_only_while_permissions_are_pending() {
    let mock = MockRancher::start().await;
    let client = mock.client();
    let build_namespace = |project: &str| Namespace::builder().name("shop").project_id(project).build();
    mock.inject(Fault::status(403).on("POST", "/v3/cluster/local/namespaces").times(3));
    assert!(client.cluster_api("local").create(&build_namespace("local:p-1")).await.unwrap_err().is_forbidden());

    let project = client.api().create(&Project::builder().cluster_id("local").name("shop").build()).await.unwrap();
    client.cluster_api("local").create(&build_namespace(&project.id.unwrap())).await.unwrap();
    assert_eq!(mock.writes().len(), 5);
}
