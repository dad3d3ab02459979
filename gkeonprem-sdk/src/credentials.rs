//! Sources of access tokens.

use futures::future::BoxFuture;

use crate::{Result, Secret};

/// An OAuth 2 access token for the scope `cloud-platform`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AccessToken {
    /// The bearer token.
    pub token: Secret,
    /// The project whose quota the call uses. User credentials require one.
    pub quota_project: Option<String>,
}

impl AccessToken {
    /// Creates a token without a quota project.
    pub fn new(token: impl Into<Secret>) -> Self {
        Self { token: token.into(), quota_project: None }
    }
}

/// Provides an access token. It is called before each request, so it should cache a token until shortly before expiry.
pub trait TokenSource: Send + Sync + 'static {
    /// Returns a token that is currently valid.
    fn token(&self) -> BoxFuture<'_, Result<AccessToken>>;
}

/// Always returns the same token.
impl TokenSource for AccessToken {
    fn token(&self) -> BoxFuture<'_, Result<AccessToken>> {
        Box::pin(std::future::ready(Ok(self.clone())))
    }
}

#[cfg(feature = "google-auth")]
pub(crate) mod google {
    use std::sync::OnceLock;

    use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials};

    use super::{AccessToken, BoxFuture, TokenSource};
    use crate::{Error, ErrorKind, Result};

    /// Supports any google-cloud-auth credentials, such as a service account key or an impersonated account.
    impl TokenSource for Credentials {
        fn token(&self) -> BoxFuture<'_, Result<AccessToken>> {
            Box::pin(async {
                let headers = self.headers(http::Extensions::new()).await.map_err(|error| {
                    let kind = if error.is_transient() { ErrorKind::Connect } else { ErrorKind::Unauthorized };
                    Error::new(kind, format!("cannot get an access token from the Google credentials: {error}"))
                })?;
                let header = |name| match &headers {
                    CacheableResource::New { data, .. } => data.get(name)?.to_str().ok(),
                    CacheableResource::NotModified => None,
                };
                let token = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
                let token = token.ok_or_else(|| {
                    Error::new(ErrorKind::Unauthorized, "the Google credentials returned no bearer token")
                })?;
                Ok(AccessToken { token: token.into(), quota_project: header("x-goog-user-project").map(str::to_owned) })
            })
        }
    }

    /// Application Default Credentials. They are loaded on first use, so that creating a client does no I/O.
    #[derive(Default)]
    pub struct ApplicationDefault(OnceLock<Result<Credentials>>);

    impl TokenSource for ApplicationDefault {
        fn token(&self) -> BoxFuture<'_, Result<AccessToken>> {
            let to_error = |error| {
                Error::new(ErrorKind::Unauthorized, format!("cannot load Application Default Credentials: {error}"))
            };
            Box::pin(async move {
                self.0.get_or_init(|| Builder::default().build().map_err(to_error)).clone()?.token().await
            })
        }
    }

    #[cfg(test)]
    mod tests {
        use google_cloud_auth::credentials::{CredentialsProvider, EntityTag};
        use google_cloud_auth::errors::CredentialsError;
        use http::{Extensions, HeaderMap};

        use super::*;

        #[derive(Debug)]
        struct StaticProvider;

        impl CredentialsProvider for StaticProvider {
            async fn headers(&self, _: Extensions) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
                let headers = [("authorization", "Bearer abc"), ("x-goog-user-project", "billing")];
                let data =
                    headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
                Ok(CacheableResource::New { entity_tag: EntityTag::new(), data })
            }

            async fn universe_domain(&self) -> Option<String> {
                None
            }
        }

        #[tokio::test]
        async fn credentials_return_token_and_quota_project() {
            let token = Credentials::from(StaticProvider).token().await.unwrap();
            assert_eq!((token.token.expose().as_str(), token.quota_project.as_deref()), ("abc", Some("billing")));
        }
    }
}
