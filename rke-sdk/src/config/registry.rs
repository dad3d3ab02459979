//! Credentials and validation for `private_registries`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rancher_sdk_core::model::{Model as _, Secret};
use serde_json::{Value, json};

use super::accessors::{AsStr, as_slice_or_empty, get_non_empty};
use super::redact::quote_value;
use super::{CheckedConfig, Diagnostic, images};
use crate::go_compat::json as go_json;
use crate::models::{ClusterConfig, PrivateRegistry, SystemImages};
use crate::version::KubernetesVersion;

pub(crate) const DOCKER_HUB: &str = "docker.io";

/// The credentials with which Docker pulls from one registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RegistryCredentials {
    /// The registry's `url` in the config.
    pub server: String,
    /// The user name.
    pub user: String,
    /// The password or token.
    pub password: Secret,
}

pub(crate) fn get_registry_url(registry: &PrivateRegistry) -> &str {
    get_non_empty(&registry.url).unwrap_or(DOCKER_HUB)
}

/// Returns the reason why `text`, a registry `url` or an image, is not valid in an image reference.
fn describe_malformed_reference(text: &str) -> Option<&'static str> {
    if text.contains("://") {
        Some("has a scheme")
    } else if text.split("@sha256:").next().is_some_and(|name| name.contains('@')) {
        Some("contains credentials")
    } else if text.ends_with('/') || text.contains("//") {
        Some("has a trailing or repeated slash")
    } else {
        text.contains(char::is_whitespace).then_some("contains white space")
    }
}

/// Returns the `cluster.yml` key and the name of each image that the cluster uses.
fn list_used_images(config: &ClusterConfig, version: &KubernetesVersion) -> Vec<(String, String)> {
    let all_images = images::get_configured_images(config);
    let get_entry = |key: &str| {
        let field = SystemImages::shape().find_field(key)?;
        Some((format!("system_images.{}", field.yaml_key), all_images.get(key)?.clone()))
    };
    let mut used: Vec<_> = images::list_required_keys(config, version).into_iter().filter_map(get_entry).collect();
    let pause_image = get_non_empty(&config.kubelet().infra_container_image);
    if let Some(image) = pause_image.filter(|image| *image != all_images.get("podInfraContainer").as_str_or_empty()) {
        used.push(("services.kubelet.infra_container_image".to_owned(), image.to_owned()));
    }
    // An image that equals the prefix is one that the version does not have.
    let prefix = images::get_registry_prefix(config);
    used.retain(|(_, image)| *image != prefix);
    used
}

/// Yields the registry and the diagnostic for each malformed `url`.
fn check_urls(config: &ClusterConfig) -> impl Iterator<Item = (&PrivateRegistry, Diagnostic)> {
    as_slice_or_empty(&config.private_registries).iter().enumerate().filter_map(|(index, registry)| {
        let problem = describe_malformed_reference(registry.url.as_str_or_empty())?;
        let message = format!("{problem}, so it is not a valid prefix of an image name");
        let diagnostic = Diagnostic::new(format!("private_registries[{index}].url"), message);
        Some((registry, diagnostic.with_fix("write host[:port][/path], with credentials in `user` and `password`")))
    })
}

/// Returns an error for each image name that Docker cannot parse. rke panics on such names.
pub(super) fn find_errors(config: &ClusterConfig, version: &KubernetesVersion) -> Vec<Diagnostic> {
    let mut used_images = list_used_images(config, version);
    let mut errors = Vec::new();
    for (registry, diagnostic) in check_urls(config).filter(|(registry, _)| registry.is_default == Some(true)) {
        let prefix = format!("{}/", registry.url.as_str_or_empty());
        if used_images.extract_if(.., |(_, image)| image.starts_with(&prefix)).count() > 0 {
            errors.push(diagnostic);
        }
    }
    errors.extend(used_images.into_iter().filter_map(|(key, image)| {
        Some(Diagnostic::new(
            key,
            format!("{}, so it is not a valid image name", describe_malformed_reference(&image)?),
        ))
    }));
    errors
}

/// A malformed `url` that no system image uses is only a warning, since the kubelet accepts it for the images of pods.
pub(super) fn find_warnings(config: &ClusterConfig, version: &KubernetesVersion) -> Vec<Diagnostic> {
    let mut warnings: Vec<_> = check_urls(config).map(|(_, diagnostic)| diagnostic).collect();
    let prefix = images::get_registry_prefix(config);
    if prefix.is_empty() || prefix.starts_with(DOCKER_HUB) {
        return warnings;
    }
    for (key, image) in list_used_images(config, version).into_iter().filter(|(_, image)| !image.starts_with(&prefix)) {
        let warning = Diagnostic::new(key, format!("{} is not pulled from the default registry", quote_value(&image)));
        warnings.push(warning.with_fix("put the registry's `url` before it, or remove the key"));
    }
    warnings
}

impl CheckedConfig {
    /// Builds the `config.json` with which the kubelet pulls pod images.
    pub(crate) fn build_kubelet_docker_config(&self) -> Option<String> {
        let by_url: BTreeMap<_, _> = as_slice_or_empty(&self.config().private_registries)
            .iter()
            .map(|registry| (get_registry_url(registry), registry))
            .collect();
        let mut file = Value::Null;
        for (url, registry) in by_url {
            if registry.ecr_credential_plugin.is_some() {
                file["credHelpers"][url] = "ecr-login".into();
            } else {
                let credentials =
                    format!("{}:{}", registry.user.as_str_or_empty(), registry.password.as_str_or_empty());
                file["auths"][url] = json!({"auth": BASE64_STANDARD.encode(credentials)});
            }
        }
        file.sort_all_objects();
        file.is_object().then(|| go_json::to_string(&file))
    }
}
