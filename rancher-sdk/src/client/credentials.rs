//! Obtains a client's token, and renews it when the server rejects it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, OnceCell};

use super::Client;
use super::recent_writes::{RecentCreates, RecentDeletions};
use crate::{Error, Method, Result, Secret, StatusCode};

/// Supplies a client's token, for example from a vault or a mounted file.
///
/// The client calls it before the first request, and once more each time the server rejects the token.
/// Any `Fn() -> impl Future<Output = Result<Secret>>` implements this trait.
pub trait CredentialSource: Send + Sync + 'static {
    /// Returns the token for subsequent requests.
    fn token(&self) -> BoxFuture<'_, Result<Secret>>;
}

impl<F, Token> CredentialSource for F
where
    F: Fn() -> Token + Send + Sync + 'static,
    Token: Future<Output = Result<Secret>> + Send + 'static,
{
    fn token(&self) -> BoxFuture<'_, Result<Secret>> {
        self().boxed()
    }
}

/// A user name, a password, and the authentication provider that verifies them.
#[derive(Clone, Debug)]
pub struct Login {
    provider: &'static str,
    username: String,
    password: Secret,
}

impl Login {
    /// Credentials of a local Rancher user.
    pub fn local(username: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self { provider: "local", username: username.into(), password: password.into() }
    }

    /// Credentials of an Active Directory user.
    pub fn active_directory(username: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self { provider: "activeDirectory", ..Self::local(username, password) }
    }

    /// Credentials of an OpenLDAP user.
    pub fn open_ldap(username: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self { provider: "openLdap", ..Self::local(username, password) }
    }

    /// Credentials of a FreeIPA user.
    pub fn free_ipa(username: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self { provider: "freeIpa", ..Self::local(username, password) }
    }
}

pub(crate) enum Credentials {
    None,
    Token(Secret),
    Login(Login),
    Source(Arc<dyn CredentialSource>),
}

/// The authentication state that a client shares with its clones.
pub(crate) struct AuthSession {
    credentials: Credentials,
    /// Locked while a new token is fetched, so that concurrent requests cause only one login.
    state: Mutex<TokenState>,
    pub(crate) recent_deletions: RecentDeletions,
    pub(crate) recent_creates: RecentCreates,
    /// The ID of the user that the credentials belong to, once it has been read.
    pub(crate) user_id: OnceCell<String>,
}

#[derive(Default)]
struct TokenState {
    token: Option<Secret>,
    last_failure: Option<(Instant, Error)>,
}

impl AuthSession {
    pub(crate) fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            state: Mutex::default(),
            recent_deletions: RecentDeletions::default(),
            recent_creates: RecentCreates::default(),
            user_id: OnceCell::new(),
        }
    }

    pub(crate) async fn get_token(&self, client: &Client) -> Result<Option<Secret>> {
        self.get_or_renew_token(client, None).await
    }

    /// Returns the cached token. Fetches a new one if there is none, or if it equals `rejected_token`.
    pub(crate) async fn get_or_renew_token(
        &self,
        client: &Client,
        rejected_token: Option<&Secret>,
    ) -> Result<Option<Secret>> {
        let start_time = Instant::now();
        let mut state = self.state.lock().await;
        if state.token.is_some() && state.token.as_ref() != rejected_token {
            return Ok(state.token.clone());
        }
        // Requests that queued behind a failed login return its error, because more attempts could lock the account.
        if let Some((_, error)) = state.last_failure.as_ref().filter(|(failure_time, _)| *failure_time > start_time) {
            return Err(error.clone());
        }
        let result = match &self.credentials {
            Credentials::None => return Ok(state.token.clone()),
            Credentials::Token(token) => Ok(state.token.clone().unwrap_or_else(|| token.clone())),
            Credentials::Login(login) => client.log_in(login).await,
            Credentials::Source(source) => source.token().await,
        };
        state.last_failure = result.as_ref().err().map(|error| (Instant::now(), error.clone()));
        state.token = Some(result?.expose().trim().into());
        Ok(state.token.clone())
    }

    pub(crate) async fn replace_token(&self, token: Secret) {
        self.state.lock().await.token = Some(token);
    }
}

impl Client {
    /// Logs in, and returns the session's token. The client's own credentials are neither sent nor changed.
    ///
    /// To make a client log in automatically, use [`ClientBuilder::login`](super::ClientBuilder::login).
    ///
    /// ```no_run
    /// # async fn example(client: rancher_sdk::Client, password: String) -> rancher_sdk::Result<()> {
    /// let token = client.log_in(&rancher_sdk::Login::local("ann", password)).await?;
    /// let user_client = client.with_token(token);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Unauthorized`](crate::ErrorKind::Unauthorized) if the user name or the password is wrong.
    pub async fn log_in(&self, login: &Login) -> Result<Secret> {
        let (id, providers) = (login.provider.to_lowercase(), format!("{}Providers", login.provider));
        let call = async {
            match self.post_login(login, &["v1-public", "login"], None).await {
                // Servers before 2.13 do not have this path, and respond with 404 or 401 depending on the version.
                Err(error) if error.code().is_none() && is_unknown_path(&error) => {
                    self.post_login(login, &["v3-public", &providers, &id], Some("login")).await
                }
                result => result,
            }
        };
        self.start_deadline().run(pin!(call)).await
    }

    async fn post_login(&self, login: &Login, path: &[&str], action: Option<&str>) -> Result<Secret> {
        #[derive(Deserialize)]
        struct LoginResponse {
            token: Secret,
        }
        let body = json!({
            "type": format!("{}Provider", login.provider),
            "username": login.username,
            "password": login.password,
            "description": "rancher-sdk",
        });
        let request = self
            .transport
            .create_request(Method::POST, path)?
            .json(&body)?
            .with_redacted_secret(login.password.expose());
        // A retry is safe: at worst it leaves an unused session, which expires.
        let request =
            action.into_iter().fold(request, |request, name| request.query("action", name)).with_idempotent(true);
        Ok(self.transport.send(&request).await?.json::<LoginResponse>()?.token)
    }
}

fn is_unknown_path(error: &Error) -> bool {
    matches!(error.status(), Some(StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED))
}
