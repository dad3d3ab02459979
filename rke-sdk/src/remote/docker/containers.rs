//! The container lifecycle: create, start, stop, inspect and remove.

use std::time::Duration;

use bollard::models::{ContainerCreateResponse, ContainerInspectResponse, ContainerSummary, ContainerWaitResponse};
use http::Method;
use rancher_sdk_core::manifest::encode_segment;

use super::frames::decode_output;
use super::spec::IntoCreateBody;
use super::{Docker, LONG_TIMEOUT, TIMEOUT};
use crate::error::{OrAbsent, OrError};
use crate::{ErrorKind, Result};

pub(super) fn format_container_path(container: &str, suffix: &str) -> String {
    format!("/containers/{}{suffix}", encode_segment(container))
}

impl Docker {
    /// Lists all containers, including stopped ones.
    pub async fn list_containers(&self) -> Result<Vec<ContainerSummary>> {
        self.get("/containers/json?all=true").await?.read_json().await
    }

    pub async fn inspect_container(&self, name: &str) -> Result<Option<ContainerInspectResponse>> {
        async { self.get(&format_container_path(name, "/json")).await?.read_json().await }.await.or_absent()
    }

    /// Creates a container and returns its ID.
    pub async fn create_container(&self, name: &str, container: impl IntoCreateBody) -> Result<String> {
        let body = serde_json::to_value(container.into_create_body());
        let body = body.or_error(ErrorKind::Docker, format!("cannot serialize container {name}"))?;
        let response = self.post(&format!("/containers/create?name={}", encode_segment(name)), Some(&body)).await?;
        Ok(response.read_json::<ContainerCreateResponse>().await?.id)
    }

    /// Succeeds if the container is already running.
    pub async fn start_container(&self, name: &str) -> Result<()> {
        self.post(&format_container_path(name, "/start"), None).await.map(drop)
    }

    /// Kills the container if it has not exited after `grace_seconds`. Succeeds if it is already stopped.
    pub async fn stop_container(&self, name: &str, grace_seconds: u32) -> Result<()> {
        self.post_with_grace_period(name, "stop", grace_seconds).await
    }

    pub async fn restart_container(&self, name: &str, grace_seconds: u32) -> Result<()> {
        self.post_with_grace_period(name, "restart", grace_seconds).await
    }

    async fn post_with_grace_period(&self, name: &str, action: &str, grace_seconds: u32) -> Result<()> {
        let client = self.with_timeout(TIMEOUT + Duration::from_secs(grace_seconds.into()));
        client.post(&format_container_path(name, &format!("/{action}?t={grace_seconds}")), None).await.map(drop)
    }

    pub async fn rename_container(&self, name: &str, new_name: &str) -> Result<()> {
        self.post(&format_container_path(name, &format!("/rename?name={}", encode_segment(new_name))), None)
            .await
            .map(drop)
    }

    /// Kills and removes the container with its anonymous volumes. Succeeds if it does not exist.
    pub async fn remove_container(&self, name: &str) -> Result<()> {
        let path = self.prepend_api_version(&format_container_path(name, "?force=true&v=true"));
        self.http.send_json(Method::DELETE, &path, None).await.or_absent().map(drop)
    }

    /// Waits until the container exits, and returns its exit code.
    pub async fn wait_for_exit(&self, name: &str) -> Result<i64> {
        let response = self.with_timeout(LONG_TIMEOUT).post(&format_container_path(name, "/wait"), None).await?;
        Ok(response.read_json::<ContainerWaitResponse>().await?.status_code)
    }

    /// Returns the last `line_count` lines of the container's stdout and stderr.
    pub async fn get_logs(&self, name: &str, line_count: usize) -> Result<String> {
        let mut response =
            self.get(&format_container_path(name, &format!("/logs?stdout=true&stderr=true&tail={line_count}"))).await?;
        Ok(decode_output(response.read_bytes().await?))
    }
}
