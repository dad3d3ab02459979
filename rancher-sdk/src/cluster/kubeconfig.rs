//! Generates, reuses and revokes kubeconfigs. Generating one creates a token.

use std::collections::BTreeSet;
use std::pin::pin;

use serde::Deserialize;

use crate::error::build_input_error;
use crate::models::Cluster;
use crate::tokens::parse_token_id;
use crate::{Api, ErrorKind, Result, Secret};

/// A kubeconfig that connects to a cluster through Rancher. It contains a token, so `Debug` redacts it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "kube_config")]
pub struct Kubeconfig(Secret);

impl Kubeconfig {
    /// Wraps the YAML text of a saved kubeconfig.
    pub fn new(yaml: impl Into<Secret>) -> Self {
        Self(yaml.into())
    }

    /// Returns the YAML text, including the token.
    pub fn expose(&self) -> &str {
        self.0.expose()
    }

    /// Returns the ID of the token, or `None` unless the file has exactly one Rancher token.
    pub fn get_token_id(&self) -> Option<String> {
        let [token] = self.list_tokens().try_into().ok()?;
        Some(parse_token_id(&token).to_owned())
    }

    /// Whether every server in it is Rancher's proxy for the cluster `id`, or an endpoint that shares its one token.
    pub fn is_only_for_cluster(&self, id: &str) -> bool {
        self.list_cluster_ids() == [id].into()
            && self.get_token_id().is_some()
            && self.list_values("client-key-data").is_empty()
    }

    fn list_tokens(&self) -> Vec<Secret> {
        self.list_values("token").into_iter().filter(|token| token.contains(':')).map(Secret::from).collect()
    }

    fn list_cluster_ids(&self) -> BTreeSet<&str> {
        self.list_values("server").into_iter().filter_map(|url| Some(url.split_once("/k8s/clusters/")?.1)).collect()
    }

    /// Lists the distinct values of `key`, at any depth.
    ///
    /// Tokens and URLs contain no whitespace in any YAML style, so this avoids a dependency on a YAML parser.
    fn list_values(&self, key: &str) -> BTreeSet<&str> {
        let lines = self.expose().lines().filter(|line| !line.trim_start().starts_with('#'));
        let words =
            lines.flat_map(|line| line.split([' ', '"', '\'', ',', '{', '}'])).map(|word| word.trim_end_matches(':'));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        words.windows(2).filter(|pair| pair[0] == key).map(|pair| pair[1]).collect()
    }
}

impl Api<Cluster> {
    /// Returns `saved` if it is for the cluster `id` and its token is still valid. Otherwise generates a new
    /// kubeconfig, which creates a token. The cluster need not be online.
    #[doc(alias = "generate_kube_config")]
    pub async fn kubeconfig(&self, id: &str, saved: Option<&Kubeconfig>) -> Result<Kubeconfig> {
        let call = async {
            #[derive(Deserialize)]
            struct GenerateResponse {
                config: Secret,
            }
            match saved {
                Some(saved) if self.is_kubeconfig_valid(id, saved).await? => Ok(saved.clone()),
                _ => Ok(Kubeconfig(self.action::<GenerateResponse>(id, "generateKubeconfig", &()).await?.config)),
            }
        };
        self.run_with_deadline(pin!(call)).await
    }

    /// Deletes a kubeconfig's token, for example after its replacement is saved. Returns whether the token existed.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput) if the file has several tokens, as a merged one does.
    pub async fn revoke_kubeconfig(&self, kubeconfig: &Kubeconfig) -> Result<bool> {
        match kubeconfig.list_tokens().as_slice() {
            [] => Ok(false),
            [token] => self.client().delete_token(parse_token_id(token)).await,
            tokens => Err(build_input_error(format!(
                "the kubeconfig has {} tokens, expected 1; none was revoked",
                tokens.len()
            ))),
        }
    }

    async fn is_kubeconfig_valid(&self, id: &str, saved: &Kubeconfig) -> Result<bool> {
        let Ok([token]) = <[Secret; 1]>::try_from(saved.list_tokens()) else { return Ok(false) };
        // Looks the token up by ID first: the file may belong to another server, whose secret must not be sent here.
        if saved.list_cluster_ids() != [id].into() || !self.client().is_token_active(parse_token_id(&token)).await? {
            return Ok(false);
        }
        match self.client().with_token(token).api::<Cluster>().get(id).await {
            Err(error) if error.kind() == ErrorKind::Unauthorized => Ok(false),
            result => result.map(|_| true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn get_token_id_accepts_any_yaml_style_and_requires_single_token() {
        let yaml =
            "clusters:\n- cluster:\n    server: https://r/k8s/clusters/c-1\nusers:\n- user:\n    token: \"one:s\"\n";
        let json = r#"{"clusters":[{"cluster":{"server":"https://r/k8s/clusters/c-1"}}],"users":[{"user":{"token":"one:s"}}]}"#;
        for text in [yaml, json, &yaml.replace('\n', "\r\n"), &format!("# token: old:s\n{yaml}")] {
            assert_eq!(Kubeconfig::new(text).get_token_id().as_deref(), Some("one"), "{text}");
        }
        assert_eq!(Kubeconfig::new(format!("{yaml}- user:\n    token: two:s\n")).get_token_id(), None);
    }
}
