//! A user who is not an administrator. Rancher grants permissions on a new object asynchronously.

use rancher_sdk::models::*;
use rancher_sdk::{Check, Client, Error, ErrorKind, Login, Outcome, Resource};

use crate::error_responses::require_kind;
use crate::provisioning::create_aws_credential;
use crate::suite::{PASSWORD, Suite, TestResult, create_wait, get_id, require};

pub async fn run_cases(suite: &Suite) {
    suite.run_server_only_case("a cluster member's own objects", check_member_objects(suite)).await;
    suite.run_server_only_case("a cluster member's errors and ext tokens", check_errors_and_tokens(suite)).await;
    if suite.mock.is_none() {
        suite
            .run_webhook_case("a cluster member with another user's credential", check_foreign_credential(suite))
            .await;
    }
}

async fn log_in_as_member(suite: &Suite) -> TestResult<Client> {
    suite
        .client
        .api()
        .apply(&GlobalRoleBinding::builder().global_role_id("user").build().with_user_id(&suite.user))
        .await?;
    let binding = ClusterRoleTemplateBinding::builder().cluster_id(&suite.cluster).role_template_id("cluster-member");
    suite.client.api().apply(&binding.build().with_user_id(&suite.user)).await?;
    let member = suite.client.with_login(Login::local("live-suite", PASSWORD));
    let has_permissions = || async {
        let clusters = member.api::<Cluster>().get(&suite.cluster).await;
        let projects = member.request(rancher_sdk::Method::GET, &["v3", "schemas", "project"]).send().await?;
        let may_create = projects.json::<serde_json::Value>()?["collectionMethods"].to_string().contains("POST");
        Ok::<_, Error>(if clusters.is_ok() && may_create {
            Check::Done(())
        } else {
            Check::pending("the permissions are missing")
        })
    };
    create_wait().poll_until("the member's permissions", has_permissions).await?;
    Ok(member)
}

async fn apply_twice<K: Resource>(api: rancher_sdk::Api<K>, desired: K) -> TestResult<String> {
    let first = api.apply(&desired).await?;
    let id = get_id(&first.object);
    api.wait_until(&id, create_wait(), |_| Check::Done(())).await?;
    let outcomes = [first.outcome, api.apply(&desired).await?.outcome];
    require(
        matches!(outcomes, [Outcome::Created, Outcome::Unchanged | Outcome::NotCompared]),
        format!("{id}: {outcomes:?}"),
    )
    .map(|()| id)
}

async fn check_member_objects(suite: &Suite) -> TestResult {
    let member = log_in_as_member(suite).await?;
    let project =
        apply_twice(member.api(), Project::builder().cluster_id(&suite.cluster).name("live-member").build()).await?;
    member.api::<Project>().wait_ready(&project, create_wait()).await?;
    let namespace = Namespace::builder().name("live-member").project_id(&project).build();
    let namespace = apply_twice(member.cluster_api(&suite.cluster), namespace).await?;
    let secret = SecretV2::builder().string_data([("a", "1")]).name("own").build().with_namespace(&namespace);
    apply_twice(member.cluster_api(&suite.cluster), secret).await?;
    crate::pruning::check_project_pruning(&member, &project, &namespace).await?;
    let credential = apply_twice(member.api(), create_aws_credential("live-member", "eu-north-1")).await?;
    let imported = member.api().import(&Cluster::builder().name("live-member").build(), create_wait()).await?;
    // The role `cluster-owner` names this type, but Rancher does not grant it where the objects live.
    let hidden = member.api::<ClusterProxyConfigV2>().set_enabled(&imported.id, true).await;
    require(hidden.is_err_and(|error| error.kind() == ErrorKind::Unsupported), "an owner can see proxy configs")?;

    let forbidden = member.api::<Project>().get(&suite.project).await;
    require(forbidden.is_err_and(|error| error.is_forbidden()), "reading another user's project was not forbidden")?;
    member.api::<Cluster>().delete(&imported.id).await?;
    member.api::<CloudCredential>().delete_and_wait(&credential, create_wait()).await?;
    member.cluster_api::<Namespace>(&suite.cluster).delete_and_wait(&namespace, create_wait()).await?;
    Ok(member.api::<Project>().delete_and_wait(&project, create_wait()).await?)
}

async fn check_errors_and_tokens(suite: &Suite) -> TestResult {
    let member = log_in_as_member(suite).await?;
    let foreign_project = member.api::<Project>().wait_gone(&suite.project, create_wait()).await;
    require_kind("wait_gone of another user's project", foreign_project, ErrorKind::Forbidden)?;
    if suite.is_2_11 { Ok(()) } else { crate::tokens::check_ext_tokens(&member, &suite.cluster).await }
}

async fn check_foreign_credential(suite: &Suite) -> TestResult {
    let member = log_in_as_member(suite).await?;
    let credentials = suite.client.api::<CloudCredential>();
    let credential_id = get_id(&credentials.apply(&create_aws_credential("live-foreign", "eu-north-1")).await?.object);
    let cluster = serde_json::json!({
        "metadata": {"name": "live-foreign", "namespace": "fleet-default"},
        "spec": {"kubernetesVersion": "v1.30.5+rke2r1", "cloudCredentialSecretName": credential_id, "rkeConfig": {}},
    });
    let request = member.request(rancher_sdk::Method::POST, &["v1", "provisioning.cattle.io.clusters"]);
    let denied = request.json(&cluster).send().await;
    credentials.delete(&credential_id).await?;
    let status = denied.as_ref().err().and_then(Error::status);
    require(
        status == Some(rancher_sdk::StatusCode::UNAUTHORIZED),
        format!("expected the webhook's 401, got {status:?}"),
    )?;
    require_kind("another user's cloud credential", denied, ErrorKind::Forbidden)
}
