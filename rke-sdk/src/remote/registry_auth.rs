//! Selects the registry credentials for an image pull.

use crate::Result;
use crate::config::accessors::{AsStr, as_slice_or_empty};
use crate::config::registry::{DOCKER_HUB, get_registry_url};
use crate::config::{CheckedConfig, RegistryCredentials};

/// Returns the domain of `image`, with any path before its last two components.
fn parse_image_registry(image: &str) -> String {
    let mut parts: Vec<_> = image.split('/').collect();
    match parts[..] {
        ["index.docker.io", _, ..] => parts[0] = DOCKER_HUB,
        [first, _, ..] if first.contains(['.', ':']) || first == "localhost" => {}
        _ => parts.insert(0, DOCKER_HUB),
    }
    parts[..parts.len().saturating_sub(2).max(1)].join("/")
}

impl CheckedConfig {
    /// Returns the credentials for pulling `image`, if the config has any. For Amazon ECR, fetches and caches a token.
    ///
    /// # Errors
    /// If the ECR token request fails.
    pub(crate) async fn get_registry_credentials(&self, image: &str) -> Result<Option<RegistryCredentials>> {
        let server = parse_image_registry(image);
        let entry = as_slice_or_empty(&self.config().private_registries)
            .iter()
            .rfind(|registry| get_registry_url(registry) == server);
        let Some(registry) = entry else { return Ok(None) };
        match (registry.user.as_str_or_empty(), registry.password.as_str_or_empty(), &registry.ecr_credential_plugin) {
            #[cfg(not(feature = "s3"))]
            ("", "", Some(_)) => Err(crate::config::Diagnostic::new(
                "private_registries",
                "ECR authentication requires the feature `s3` of rke-sdk",
            )
            .into()),
            #[cfg(feature = "s3")]
            ("", "", Some(keys)) => super::ecr::get_credentials(&server, keys).await.map(Some),
            ("", "", None) => Ok(None),
            (user, password, _) => {
                Ok(Some(RegistryCredentials { server, user: user.to_owned(), password: password.into() }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metadata::Metadata;
    use crate::models::ClusterConfig;

    #[test]
    fn image_registry_matches_rke() {
        for (image, registry) in [
            ("rancher/hyperkube:v1.30.5", "docker.io"),
            ("alpine:3", "docker.io"),
            ("registry.example.com:5000/pause:3", "registry.example.com:5000"),
            ("registry.example.com/rancher/pause:3", "registry.example.com"),
            ("registry.example.com/team/mirror/rancher/pause:3", "registry.example.com/team/mirror"),
        ] {
            assert_eq!(parse_image_registry(image), registry);
        }
    }

    #[tokio::test]
    async fn credentials_are_selected_only_for_matching_registry() {
        let yaml = "private_registries: [{url: a.example, user: one, password: x}, {user: hub, password: y}]";
        let config = CheckedConfig::new(&ClusterConfig::from_yaml(yaml).unwrap(), &Metadata::built_in(), None).unwrap();
        let get_user =
            async |image| config.get_registry_credentials(image).await.unwrap().map(|credentials| credentials.user);
        assert_eq!(get_user("a.example/rancher/pause:3").await.as_deref(), Some("one"));
        assert_eq!(get_user("rancher/pause:3").await.as_deref(), Some("hub"));
        assert_eq!(get_user("a.example.com/rancher/pause:3").await, None);
    }
}
