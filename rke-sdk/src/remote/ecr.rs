//! Fetches credentials for Amazon Elastic Container Registry (ECR).

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use object_store::aws::{AmazonS3Builder, AwsAuthorizer, AwsCredential};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use crate::config::RegistryCredentials;
use crate::config::accessors::{AsStr, get_non_empty};
use crate::error::OrError;
use crate::models::EcrCredentialPlugin;
use crate::remote::download::create_client_builder;
use crate::{Error, ErrorKind, Result};

/// How long a token is cached. It is valid for 12 hours.
const TOKEN_CACHE_TTL: Duration = Duration::from_secs(3600);
const REQUEST_BODY: &str = "{}";

/// A registry and the AWS keys that its token was requested with. Configs with different keys never share a token.
struct CacheEntry {
    server: String,
    plugin: EcrCredentialPlugin,
    created_at: Instant,
    credentials: Arc<OnceCell<RegistryCredentials>>,
}

static CACHE: Mutex<Vec<CacheEntry>> = Mutex::const_new(Vec::new());

/// Returns the cached credentials for `server`, or fetches them. Concurrent pulls share one request.
pub(super) async fn get_credentials(server: &str, plugin: &EcrCredentialPlugin) -> Result<RegistryCredentials> {
    let fetch_credentials = || async {
        let (api_host, region) =
            parse_api_endpoint(server).ok_or_else(|| create_config_error("the URL is not that of an ECR registry"))?;
        fetch_token(&format!("https://{api_host}/"), region, &*resolve_aws_credential(plugin, region).await?, server)
            .await
    };
    let cell = get_cache_cell(server, plugin).await;
    let result = cell.get_or_try_init(fetch_credentials).await;
    result.cloned().map_err(|error| error.context(format_args!("cannot log in to {server}")))
}

async fn get_cache_cell(server: &str, plugin: &EcrCredentialPlugin) -> Arc<OnceCell<RegistryCredentials>> {
    let mut cache = CACHE.lock().await;
    cache.retain(|entry| entry.created_at.elapsed() < TOKEN_CACHE_TTL);
    if let Some(entry) = cache.iter().find(|entry| entry.server == server && entry.plugin == *plugin) {
        return Arc::clone(&entry.credentials);
    }
    let cell = Arc::default();
    let (server, plugin) = (server.to_owned(), plugin.clone());
    cache.push(CacheEntry { server, plugin, created_at: Instant::now(), credentials: Arc::clone(&cell) });
    cell
}

fn create_config_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}

/// Returns the keys in `plugin`, or else those of the `AWS_*` variables or of this machine's IAM role.
async fn resolve_aws_credential(plugin: &EcrCredentialPlugin, region: &str) -> Result<Arc<AwsCredential>> {
    if let Some((id, secret)) =
        get_non_empty(&plugin.aws_access_key_id).zip(get_non_empty(&plugin.aws_secret_access_key))
    {
        let token = get_non_empty(&plugin.aws_access_token).map(str::to_owned);
        return Ok(Arc::new(AwsCredential { key_id: id.to_owned(), secret_key: secret.to_owned(), token }));
    }
    const NO_KEYS: &str = "`ecr_credential_plugin` has no keys, and neither the AWS_* variables nor a role supply any";
    // `object_store` exposes its credential provider chain only through a store. The bucket is never accessed.
    let store = AmazonS3Builder::from_env().with_region(region).with_bucket_name("unused").build();
    store
        .or_error(ErrorKind::Config, NO_KEYS)?
        .credentials()
        .get_credential()
        .await
        .or_error(ErrorKind::Config, NO_KEYS)
}

/// Parses the API host and the region from `ACCOUNT.dkr.ecr.REGION.amazonaws.com`.
fn parse_api_endpoint(server: &str) -> Option<(String, &str)> {
    let labels: Vec<_> = server.split('/').next()?.splitn(5, '.').collect();
    let [_, "dkr", "ecr" | "ecr-fips", region, domain @ ("amazonaws.com" | "amazonaws.com.cn")] = labels[..] else {
        return None;
    };
    crate::config::validate::is_dns_subdomain(region).then(|| (format!("api.ecr.{region}.{domain}"), region))
}

async fn fetch_token(url: &str, region: &str, credential: &AwsCredential, server: &str) -> Result<RegistryCredentials> {
    let request = http::Request::post(url)
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken");
    let mut signed =
        request.body(REQUEST_BODY.to_owned().into()).or_error(ErrorKind::Config, "cannot build the ECR request")?;
    let signer = AwsAuthorizer::new(credential, "ecr", region);
    signer
        .try_authorize(&mut signed, None)
        .or_error(ErrorKind::Config, "cannot sign the ECR request with the AWS keys")?;

    let client = create_client_builder().redirect(reqwest::redirect::Policy::none()).build();
    let request = client
        .or_error(ErrorKind::Config, "cannot create the HTTPS client for ECR")?
        .post(url)
        .headers(signed.headers().clone());
    let response = request
        .body(REQUEST_BODY)
        .send()
        .await
        .or_error(ErrorKind::Connection, "the ECR GetAuthorizationToken request failed")?;
    let status = response.status();
    let response_body: Value = response.json().await.unwrap_or_default();
    let token = response_body["authorizationData"][0]["authorizationToken"].as_str();
    let credentials = token.and_then(|token| String::from_utf8(BASE64_STANDARD.decode(token).ok()?).ok());
    let Some((user, password)) = credentials.as_str_or_empty().split_once(':') else {
        // The response's `message` is omitted, since it can quote the request with its session token.
        let cause = response_body["__type"].as_str().unwrap_or("no token");
        let is_transient = status.is_server_error() || cause.contains("Throttling");
        return Err(create_config_error(format!("ECR returned {status}: {cause}")).with_retryable(is_transient));
    };
    Ok(RegistryCredentials { server: server.to_owned(), user: user.to_owned(), password: password.into() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::remote::test_server::serve_responses;

    fn create_test_credential() -> AwsCredential {
        AwsCredential { key_id: "id".into(), secret_key: "secret".into(), token: None }
    }

    #[test]
    fn api_endpoint_is_parsed_only_from_amazon_domains() {
        let api = parse_api_endpoint("111122223333.dkr.ecr.eu-north-1.amazonaws.com/team");
        assert_eq!(api, Some(("api.ecr.eu-north-1.amazonaws.com".to_owned(), "eu-north-1")));
        assert_eq!(parse_api_endpoint("1.dkr.ecr.eu-north-1.amazonaws.com.example.com"), None);
    }

    #[tokio::test]
    async fn fetch_token_returns_credentials_or_error_type() {
        let token =
            format!(r#"{{"authorizationData": [{{"authorizationToken": "{}"}}]}}"#, BASE64_STANDARD.encode("AWS:a:b"));
        let error_body = r#"{"__type": "InvalidSignatureException", "message": "marker"}"#;
        let url = serve_responses(vec![(200, token), (400, error_body.to_owned())]).await;
        let credentials = fetch_token(&url, "eu-north-1", &create_test_credential(), "registry").await.unwrap();
        assert_eq!((credentials.user.as_str(), credentials.password.as_str_or_empty()), ("AWS", "a:b"));
        let error = fetch_token(&url, "eu-north-1", &create_test_credential(), "registry").await.unwrap_err();
        assert_eq!(error.to_string(), "ECR returned 400 Bad Request: InvalidSignatureException");
    }

    #[tokio::test]
    async fn token_cache_is_shared_only_by_same_registry_and_keys() {
        let get_cell = async |server, key_id: &str| {
            get_cache_cell(server, &EcrCredentialPlugin::default().with_aws_access_key_id(key_id)).await
        };
        let cell = get_cell("a.example", "first").await;
        assert!(Arc::ptr_eq(&cell, &get_cell("a.example", "first").await));
        assert!(!Arc::ptr_eq(&cell, &get_cell("a.example", "second").await));
        assert!(!Arc::ptr_eq(&cell, &get_cell("b.example", "first").await));
    }
}
