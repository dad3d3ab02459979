//! Inspects and pulls images.

use std::pin::pin;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use bollard::models::ImageInspect;
use futures::TryStreamExt;
use http::{Method, Request};
use rancher_sdk_core::manifest::encode_segment;
use serde_json::{Value, json};

use super::{Docker, LONG_TIMEOUT};
use crate::Result;
use crate::config::{CheckedConfig, RegistryCredentials};
use crate::error::OrAbsent;

fn format_image_path(name: &str, suffix: &str) -> String {
    format!("/images/{}{suffix}", name.split('/').map(encode_segment).collect::<Vec<_>>().join("/"))
}

impl Docker {
    pub async fn inspect_image(&self, name: &str) -> Result<Option<ImageInspect>> {
        async { self.get(&format_image_path(name, "/json")).await?.read_json().await }.await.or_absent()
    }

    /// Succeeds if the image does not exist, and fails if a container uses it.
    pub async fn remove_image(&self, name: &str) -> Result<()> {
        let path = self.prepend_api_version(&format_image_path(name, ""));
        self.http.send_json(Method::DELETE, &path, None).await.or_absent().map(drop)
    }

    /// Pulls the image if the host does not have it. Returns whether it was pulled.
    pub async fn ensure_image(&self, name: &str, config: &CheckedConfig) -> Result<bool> {
        let is_missing = self.inspect_image(name).await?.is_none();
        if is_missing {
            self.pull_image(name, config.get_registry_credentials(name).await?.as_ref()).await?;
        }
        Ok(is_missing)
    }

    pub async fn pull_image(&self, name: &str, credentials: Option<&RegistryCredentials>) -> Result<()> {
        self.stream_pull(name, credentials).await.map_err(|error| error.context(format!("cannot pull {name}")))
    }

    async fn stream_pull(&self, name: &str, credentials: Option<&RegistryCredentials>) -> Result<()> {
        // Without a tag, Docker pulls every tag of the image.
        let tag = if name.rsplit('/').next().is_some_and(|last| last.contains(':')) { "" } else { "&tag=latest" };
        let mut request =
            Request::post(self.prepend_api_version(&format!("/images/create?fromImage={}{tag}", encode_segment(name))));
        if let Some(RegistryCredentials { server, user, password }) = credentials {
            let auth = json!({"serveraddress": server, "username": user, "password": password});
            request = request.header("x-registry-auth", URL_SAFE.encode(auth.to_string()));
        }
        let client = self.http.with_timeout(LONG_TIMEOUT);
        let response = client.send(request.body(Vec::new().into())).await?.error_for_status().await?;
        let pull_error = response.create_error("Docker aborted the pull").with_retryable(true);
        let mut progress = pin!(response.into_json_lines::<Value>());
        // After the pull has started, the status is 200 and errors are reported in the body.
        while let Some(line) = progress.try_next().await? {
            if let Some(message) = line["errorDetail"]["message"].as_str().or(line["error"].as_str()) {
                return Err(pull_error.with_source(message));
            }
        }
        Ok(())
    }
}
