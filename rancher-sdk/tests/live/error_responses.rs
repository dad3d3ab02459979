//! The `ErrorKind` of the error responses of Rancher and its webhook.

use rancher_sdk::models::*;
use rancher_sdk::{ErrorKind, ListParams, Method, ResourceType};

use crate::suite::{Suite, TestResult, create_wait, get_id, require};

pub async fn run_cases(suite: &Suite) {
    suite.run_case("errors: unknown type, path and cluster", check_unknown_targets(suite)).await;
    if !suite.is_2_11 {
        suite.run_webhook_case("errors: duplicate binding", check_duplicate_binding(suite)).await;
    }
}

pub fn require_kind<T>(description: &str, result: rancher_sdk::Result<T>, expected: ErrorKind) -> TestResult {
    let error = result.err().ok_or(format!("{description}: succeeded, expected {expected:?}"))?;
    require(error.kind() == expected, format!("{description}: expected {expected:?}, got {error:?}"))
}

/// A 404 from Rancher itself must not be classified as that of a proxy.
async fn check_unknown_targets(suite: &Suite) -> TestResult {
    let client = &suite.client;
    let unknown_type = client.dynamic(ResourceType::steve("no.such.type")).in_cluster(&suite.cluster);
    require_kind("/v1 type", unknown_type.get("a").await, ErrorKind::Unsupported)?;
    require_kind("/v1 watch", unknown_type.watch().try_next().await, ErrorKind::Unsupported)?;
    require_kind(
        "/v3 type",
        client.dynamic(ResourceType::norman("noSuchType")).get("a").await,
        ErrorKind::Unsupported,
    )?;
    let unknown_group = client.request(Method::GET, &["apis", "no.such.group", "v1", "things"]).send().await;
    require_kind("API group", unknown_group, ErrorKind::Unsupported)?;
    let unknown_key = client.api::<Project>().find(ListParams::default().filter("cluster_id", "local")).await;
    require_kind("filter key", unknown_key, ErrorKind::InvalidInput)?;
    let namespaces = client.cluster_api::<Namespace>("locl").list().into_vec().await;
    require_kind("cluster", namespaces, ErrorKind::NotFound)
}

async fn check_duplicate_binding(suite: &Suite) -> TestResult {
    let bindings = suite.client.api::<ProjectRoleTemplateBinding>();
    let binding = ProjectRoleTemplateBinding::builder().project_id(&suite.project).role_template_id("read-only");
    let binding = binding.build().with_user_id(&suite.user);
    let id = get_id(&bindings.create(&binding).await?);
    // Once a controller has seen the binding, so has the webhook's cache.
    let has_principal = |stored: &ProjectRoleTemplateBinding| match stored.user_principal_id {
        Some(_) => rancher_sdk::Check::Done(()),
        None => rancher_sdk::Check::pending("userPrincipalId is not set"),
    };
    bindings.wait_until(&id, create_wait(), has_principal).await?;
    let duplicate = bindings.create(&binding).await;
    bindings.delete_and_wait(&id, create_wait()).await?;
    require_kind("second create", duplicate, ErrorKind::AlreadyExists)
}
