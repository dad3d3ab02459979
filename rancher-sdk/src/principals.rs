//! Searches the users and groups of an identity provider.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::from_json;
use crate::models::Principal;
use crate::{Api, ListParams, Method, Result};

impl Api<Principal> {
    /// Returns the users whose names partially match `name`.
    pub async fn search_users(&self, name: &str) -> Result<Vec<Principal>> {
        from_json(self.search_principals(name, "user").await?.into())
    }

    /// Returns the groups whose names partially match `name`.
    pub async fn search_groups(&self, name: &str) -> Result<Vec<Principal>> {
        from_json(self.search_principals(name, "group").await?.into())
    }

    /// Returns the user whose login name or display name equals `name`. Several matches are an error.
    #[doc(alias = "exact_match")]
    pub async fn find_user(&self, name: &str) -> Result<Option<Principal>> {
        self.find_exact_match(name, "user").await
    }

    /// Returns the group whose name equals `name`. Several matches are an error.
    pub async fn find_group(&self, name: &str) -> Result<Option<Principal>> {
        self.find_exact_match(name, "group").await
    }

    async fn find_exact_match(&self, name: &str, principal_type: &str) -> Result<Option<Principal>> {
        let mut matches = self.search_principals(name, principal_type).await?;
        matches.retain(|principal| principal["loginName"] == name || principal["name"] == name);
        self.endpoint
            .select_single_match(matches, &ListParams::default().filter("name", name))?
            .map(from_json)
            .transpose()
    }

    async fn search_principals(&self, name: &str, principal_type: &str) -> Result<Vec<Value>> {
        #[derive(Deserialize)]
        struct Collection {
            data: Vec<Value>,
        }
        let request =
            self.endpoint.build_collection_request(Method::POST).query("action", "search").with_idempotent(true);
        Ok(request
            .json(&json!({"name": name, "principalType": principal_type}))
            .send()
            .await?
            .json::<Collection>()?
            .data)
    }
}
