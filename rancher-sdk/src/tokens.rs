//! Rotates and revokes a client's own token.

use std::pin::pin;

use serde_json::Value;

use crate::error::{build_input_error, build_response_error, ignore_not_found};
use crate::models::Token;
use crate::{Client, Deletion, ErrorKind, Method, Request, Result, Secret};

/// The ID prefix of a token of the `ext.cattle.io` API, which `/v3/tokens` does not serve.
const EXT_PREFIX: &str = "ext/";

impl Client {
    /// Replaces this client's token by a new one with the same description and lifetime.
    ///
    /// The new token is verified with a request, then passed to `save`. If both succeed, this client and its clones
    /// switch to it, and the previous token is deleted. Otherwise the new token is deleted.
    ///
    /// ```no_run
    /// # async fn write_to_vault(_: rancher_sdk::Secret) -> rancher_sdk::Result<()> { Ok(()) }
    /// # async fn example(client: rancher_sdk::Client) -> rancher_sdk::Result<()> {
    /// client.rotate_token(|token| write_to_vault(token)).await?;
    /// # Ok(()) }
    /// ```
    #[doc(alias = "renew", alias = "token_update")]
    pub async fn rotate_token<E, SaveFuture>(&self, save: impl FnOnce(Secret) -> SaveFuture) -> Result<Token, E>
    where
        E: From<crate::Error>,
        SaveFuture: Future<Output = Result<(), E>>,
    {
        let tokens = self.api::<Token>();
        let previous_secret = self.get_current_token().await?;
        let previous_token = self.get_token(parse_token_id(&previous_secret)).await?;
        let mut desired = Token::default();
        (desired.description, desired.ttl) = (previous_token.description.clone(), previous_token.ttl);
        let new_token = tokens.create(&desired).await?;
        let secret = new_token
            .token
            .clone()
            .ok_or_else(|| build_response_error("the response to POST /v3/tokens has no token"))?;

        let verify_result = self.with_token(secret.clone()).api::<Token>().get(parse_token_id(&secret)).await;
        let save_result = match verify_result {
            Ok(_) => save(secret.clone()).await,
            Err(error) => Err(error.into()),
        };
        if let Err(error) = save_result {
            // Returns the first error. If this deletion also fails, the leftover token's secret was not saved anywhere.
            let _ = tokens.delete(parse_token_id(&secret)).await;
            return Err(error);
        }
        self.session.replace_token(secret).await;
        self.delete_token(parse_token_id(&previous_secret))
            .await
            .map_err(|error| error.with_object_id(parse_token_id(&previous_secret)))?;
        Ok(new_token)
    }

    /// Ends the session or deletes the token that this client sends.
    /// A client that was built with login credentials logs in again on its next request.
    pub async fn log_out(&self) -> Result<()> {
        let call = async {
            let token = self.get_current_token().await?;
            // For an `ext/` token the logout action succeeds and deletes nothing.
            if parse_token_id(&token).starts_with(EXT_PREFIX) {
                return self.with_token(token.clone()).delete_token(parse_token_id(&token)).await.map(drop);
            }
            self.with_token(token)
                .request(Method::POST, &["v3", "tokens"])
                .query("action", "logout")
                .send()
                .await
                .map(drop)
        };
        self.start_deadline().run(pin!(call)).await
    }

    /// Reads a token of either API. For an `ext/` token, only the description, TTL and validity are set.
    pub(crate) async fn get_token(&self, id: &str) -> Result<Token> {
        let Some(request) = self.build_ext_request(Method::GET, id) else { return self.api::<Token>().get(id).await };
        let stored: Value = request.send().await?.json()?;
        Ok(Token {
            description: stored["spec"]["description"].as_str().map(str::to_owned),
            // A token that never expires has a negative TTL in `ext.cattle.io`, and a TTL of 0 in `/v3`.
            ttl: stored["spec"]["ttl"].as_i64().map(|ttl| ttl.max(0)),
            enabled: stored["spec"]["enabled"].as_bool(),
            expired: stored["status"]["expired"].as_bool(),
            ..Token::default()
        })
    }

    /// Whether the server has the token `id`, enabled and not expired.
    pub(crate) async fn is_token_active(&self, id: &str) -> Result<bool> {
        match self.get_token(id).await {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported) => Ok(false),
            result => result.map(|token| token.expired != Some(true) && token.enabled != Some(false)),
        }
    }

    /// Deletes a token of either API, and returns whether it existed.
    pub(crate) async fn delete_token(&self, id: &str) -> Result<bool> {
        match self.build_ext_request(Method::DELETE, id) {
            Some(request) => Ok(ignore_not_found(request.send().await)?.is_some()),
            None => Ok(self.api::<Token>().delete(id).await? != Deletion::Absent),
        }
    }

    /// Returns `None` if `id` is that of a `/v3` token.
    fn build_ext_request(&self, method: Method, id: &str) -> Option<Request> {
        Some(self.request(method, &["apis", "ext.cattle.io", "v1", "tokens", id.strip_prefix(EXT_PREFIX)?]))
    }

    async fn get_current_token(&self) -> Result<Secret> {
        self.session.get_token(self).await?.ok_or_else(|| build_input_error("the client has no credentials"))
    }
}

pub(crate) fn parse_token_id(token: &Secret) -> &str {
    // Without a colon, the whole string may be the secret.
    token.expose().split_once(':').map_or("", |(id, _)| id)
}
