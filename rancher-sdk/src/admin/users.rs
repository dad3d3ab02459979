//! Local users and their passwords.

use serde::de::IgnoredAny;
use serde_json::json;

use crate::error::build_response_error;
use crate::models::User;
use crate::{Api, ListParams, Result, Secret};

impl Api<User> {
    /// Returns the user that the client is authenticated as.
    pub async fn me(&self) -> Result<User> {
        let user = self.find(ListParams::default().filter("me", true)).await?;
        user.ok_or_else(|| build_response_error("GET /v3/users?me=true did not return the calling user"))
    }

    /// Returns the local user whose login name is `username`, if any.
    pub async fn find_by_username(&self, username: &str) -> Result<Option<User>> {
        self.find(ListParams::default().filter("username", username)).await
    }

    /// Returns the user of an external authentication provider whose display name is `name`, if any.
    #[doc(alias = "is_external")]
    pub async fn find_external(&self, name: &str) -> Result<Option<User>> {
        self.find(ListParams::default().filter("name", name).filter("username", "")).await
    }

    /// Sets the password of the user `id`. Requires the permission to manage users.
    pub async fn set_password(&self, id: &str, password: impl Into<Secret>) -> Result<()> {
        let input = json!({"newPassword": password.into()});
        self.action::<IgnoredAny>(id, "setpassword", &input).await.map(drop)
    }

    /// Changes the caller's own password.
    pub async fn change_password(&self, current: impl Into<Secret>, new: impl Into<Secret>) -> Result<()> {
        super::first_login::change_password(self.client(), &current.into(), &new.into()).await
    }
}
