//! Tokens of the `ext.cattle.io` API, such as the UI puts into a kubeconfig.

use rancher_sdk::models::Cluster;
use rancher_sdk::{Check, Client, Error, ErrorKind, Kubeconfig, Method, Secret};
use serde_json::{Value, json};

use crate::suite::{Suite, TestResult, create_wait, require};

pub async fn run_cases(suite: &Suite) {
    if !suite.is_2_11 {
        suite.run_case("ext tokens", check_ext_tokens(&suite.client, &suite.cluster)).await;
    }
}

async fn create_ext_token(client: &Client) -> TestResult<Secret> {
    let token =
        json!({"apiVersion": "ext.cattle.io/v1", "kind": "Token", "spec": {"description": "live", "ttl": 3_600_000}});
    let request = client.request(Method::POST, &["apis", "ext.cattle.io", "v1", "tokens"]).json(&token);
    let created: Value = request.send().await?.json()?;
    Ok(created["status"]["bearerToken"].as_str().ok_or("the response has no bearerToken")?.into())
}

async fn wait_until_rejected(client: &Client, token: Secret) -> TestResult {
    let clusters = client.with_token(token).api::<Cluster>();
    let poll = || async {
        match clusters.list().into_vec().await {
            Err(error) if error.kind() == ErrorKind::Unauthorized => Ok(Check::Done(())),
            result => result.map(|_| Check::pending("the token is accepted")),
        }
    };
    Ok(create_wait().poll_until("the token to be rejected", poll).await?)
}

pub async fn check_ext_tokens(client: &Client, cluster_id: &str) -> TestResult {
    let (clusters, token) = (client.api::<Cluster>(), create_ext_token(client).await?);
    let saved =
        Kubeconfig::new(format!("server: {}/k8s/clusters/{cluster_id}\ntoken: {}\n", client.url(), token.expose()));
    require(clusters.kubeconfig(cluster_id, Some(&saved)).await? == saved, "a valid kubeconfig was replaced")?;
    require(clusters.revoke_kubeconfig(&saved).await?, "revoke_kubeconfig found no token")?;
    wait_until_rejected(client, token).await?;
    require(!clusters.revoke_kubeconfig(&saved).await?, "the token was revoked twice")?;

    let token = create_ext_token(client).await?;
    let rotated = client.with_token(token.clone()).rotate_token(async |_| Ok::<_, Error>(())).await?;
    let actual = (rotated.description.as_deref(), rotated.ttl);
    require(actual == (Some("live"), Some(3_600_000)), format!("the new token's description and TTL are {actual:?}"))?;
    wait_until_rejected(client, token).await?;

    let token = create_ext_token(client).await?;
    client.with_token(token.clone()).log_out().await?;
    wait_until_rejected(client, token).await
}
