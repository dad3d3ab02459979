//! Bootstraps a newly installed server.

use std::time::Duration;

use serde_json::json;

use crate::api::tolerate_server_error;
use crate::client::Credentials;
use crate::error::build_response_error;
use crate::models::{Setting, Token};
use crate::{Check, Client, Error, ErrorKind, Login, Method, Result, Secret, Wait};

const ADMIN_USERNAME: &str = "admin";

/// The arguments of [`Client::first_login`].
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias = "rancher2_bootstrap", alias = "Bootstrap")]
pub struct FirstLogin {
    initial_password: Secret,
    password: Secret,
    server_url: Option<String>,
    landing_page: Option<String>,
    token_ttl: Duration,
}

impl FirstLogin {
    /// `initial_password` is the server's bootstrap password, and `password` is the new password for `admin`.
    pub fn new(initial_password: impl Into<Secret>, password: impl Into<Secret>) -> Self {
        let (initial_password, password) = (initial_password.into(), password.into());
        Self { initial_password, password, server_url: None, landing_page: None, token_ttl: Duration::ZERO }
    }

    /// Sets `server-url`, the URL that the clusters' agents connect to.
    /// By default, an empty `server-url` is set to the client's URL.
    pub fn with_server_url(self, url: impl Into<String>) -> Self {
        Self { server_url: Some(url.into()), ..self }
    }

    /// Sets `ui-default-landing`.
    #[doc(alias = "ui_default_landing")]
    pub fn with_landing_page(self, page: impl Into<String>) -> Self {
        Self { landing_page: Some(page.into()), ..self }
    }

    /// Sets the TTL of the API token. The default is the server's maximum.
    #[doc(alias = "token_ttl")]
    pub fn with_token_ttl(self, token_ttl: Duration) -> Self {
        Self { token_ttl, ..self }
    }
}

/// The result of [`Client::first_login`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Administrator {
    /// A client that authenticates with `token`.
    pub client: Client,
    /// A new API token of `admin`. The server does not return it again.
    pub token: Secret,
    /// The token's ID, which is needed to revoke it.
    pub token_id: String,
    /// The ID of the user `admin`.
    pub user_id: String,
}

impl Client {
    /// Waits for a new server, changes the password of `admin`, sets `server-url`, and creates an API token.
    ///
    /// The client needs no credentials. If the password is already changed, the call only creates another token.
    ///
    /// ```no_run
    /// use rancher_sdk::{Client, FirstLogin, Wait};
    ///
    /// # async fn example(initial: &str, password: &str) -> rancher_sdk::Result<()> {
    /// let server = Client::builder("https://rancher.example.com").build()?;
    /// let admin = server.first_login(&FirstLogin::new(initial, password), Wait::default()).await?;
    /// println!("{}", admin.client.server_version().await?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If the server rejects both passwords or the new password, or accepts no login before `wait` times out.
    pub async fn first_login(&self, options: &FirstLogin, wait: impl Into<Wait>) -> Result<Administrator> {
        let anonymous = self.with_credentials(Credentials::None);
        let (session, current_password) =
            wait.into().poll_until("the server to accept a login", || try_login(&anonymous, options)).await?;
        let result = configure_server(&session, options, current_password).await;
        log_out(&session).await;
        result
    }
}

/// Returns a logged-in client, and the password that the server accepted.
async fn try_login<'a>(anonymous: &Client, options: &'a FirstLogin) -> Result<Check<(Client, &'a Secret)>> {
    // Read before the login: once `first-login` is false, the user `admin` exists, so a rejected login is permanent.
    let is_new = match anonymous.api::<Setting>().value("first-login").await {
        Ok(value) => value != "false",
        Err(error) if error.is_not_found() => true,
        Err(error) => return tolerate_server_error(error),
    };
    for password in [&options.password, &options.initial_password] {
        let session = match anonymous.log_in(&Login::local(ADMIN_USERNAME, password.clone())).await {
            Ok(token) => anonymous.with_token(token),
            Err(error) if error.kind() == ErrorKind::Unauthorized => continue,
            Err(error) => return tolerate_server_error(error),
        };
        // A starting server accepts logins before it accepts their tokens or has granted `admin` its permissions.
        let Err(error) = session.request(Method::GET, &["v3", "clusters", "local"]).send().await else {
            return Ok(Check::Done((session, password)));
        };
        log_out(&session).await;
        return Ok(Check::Pending(error.to_string()));
    }
    let message = "the server accepts neither the initial nor the new password of admin";
    if is_new { Ok(Check::pending(message)) } else { Err(Error::new(ErrorKind::Unauthorized, message)) }
}

async fn configure_server(session: &Client, options: &FirstLogin, current_password: &Secret) -> Result<Administrator> {
    if *current_password != options.password {
        change_password(session, current_password, &options.password).await?;
    }
    let settings = session.api::<Setting>();
    if options.server_url.is_some() || settings.value("server-url").await?.is_empty() {
        settings.set("server-url", options.server_url.as_deref().unwrap_or(session.url())).await?;
    }
    if let Some(page) = &options.landing_page {
        settings.set("ui-default-landing", page).await?;
    }
    let ttl = i64::try_from(options.token_ttl.as_millis()).unwrap_or(0);
    let token = Token::default().with_description("Created at the first login").with_ttl(ttl);
    match session.api::<Token>().create(&token).await? {
        Token { token: Some(token), id: Some(token_id), user_id: Some(user_id), .. } => {
            Ok(Administrator { client: session.with_token(token.clone()), token, token_id, user_id })
        }
        _ => Err(build_response_error("the response to POST /v3/tokens is missing token, id or userId")),
    }
}

pub(super) async fn change_password(client: &Client, current_password: &Secret, new_password: &Secret) -> Result<()> {
    let request = client.request(Method::POST, &["v3", "users"]).query("action", "changepassword");
    request.json(&json!({"currentPassword": current_password, "newPassword": new_password})).send().await.map(drop)
}

/// Ignores a failure, because the session expires anyway and the caller must still get the new token.
async fn log_out(session: &Client) {
    let request = session.request(Method::POST, &["v3", "tokens"]).query("action", "logout");
    if let Err(error) = request.with_idempotent(true).send().await {
        tracing::debug!(%error, "failed to log out of the bootstrap session");
    }
}
