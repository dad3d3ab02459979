//! Runs commands in containers, and manages helper containers, which exist for a single task.

use bollard::models::{ContainerCreateBody, ContainerSummary, ExecInspectResponse, HostConfigLogConfig, IdResponse};
use futures::future::try_join_all;
use http::{Request, header};
use rancher_sdk_core::manifest::encode_segment;
use serde_json::json;

use super::containers::format_container_path;
use super::frames::decode_output;
use super::spec::IntoCreateBody;
use super::{Docker, LONG_TIMEOUT};
use crate::random::generate_random_u64;
use crate::remote::transport::BoxStream;
use crate::{Error, ErrorKind, Result};

/// The label of helper containers, which identifies those that a killed process left behind.
pub(crate) const HELPER_LABEL: &str = "io.rancher.rke.helper";
/// More than the longest listing that a helper prints.
const MAX_OUTPUT_LINES: usize = 1_000_000;
const MAX_ERROR_LINES: usize = 100;

/// The exit code and output of a command.
pub(crate) struct CommandOutput {
    pub exit_code: i64,
    pub text: String,
}

impl CommandOutput {
    /// Returns the output, or an error that includes it if the exit code is not 0.
    pub fn into_result(self, name: &str, host: &str) -> Result<String> {
        if self.exit_code == 0 {
            return Ok(self.text);
        }
        let lines: Vec<&str> = self.text.trim_end().lines().collect();
        let tail = lines[lines.len().saturating_sub(MAX_ERROR_LINES)..].join("\n");
        let message = format!("{name} exited with {}:\n{tail}", self.exit_code);
        Err(Error::new(ErrorKind::Docker, message).with_host(host))
    }
}

/// Mounts a tmpfs over the volume of rke-tools. Otherwise Docker copies all of its binaries into a new volume, although
/// the container needs only the image's shell.
pub(crate) fn disable_tools_volume(mut container: ContainerCreateBody) -> ContainerCreateBody {
    container.host_config.get_or_insert_default().tmpfs = Some([("/opt/rke-tools".into(), String::new())].into());
    container
}

impl Docker {
    /// Runs a command in a running container.
    pub async fn exec_command(&self, container: &str, command: &[&str]) -> Result<CommandOutput> {
        let request = json!({"Cmd": command, "AttachStdout": true, "AttachStderr": true});
        let IdResponse { id } =
            self.post(&format_container_path(container, "/exec"), Some(&request)).await?.read_json().await?;
        let exec_path = format!("/exec/{}", encode_segment(&id));
        let client = self.with_timeout(LONG_TIMEOUT);
        let output =
            client.post(&format!("{exec_path}/start"), Some(&json!({"Detach": false}))).await?.read_bytes().await?;
        let inspection: ExecInspectResponse = self.get(&format!("{exec_path}/json")).await?.read_json().await?;
        Ok(CommandOutput { exit_code: inspection.exit_code.unwrap_or(-1), text: decode_output(output) })
    }

    /// Returns a stream that writes to the container's stdin and reads its multiplexed stdout. With `StdinOnce`, stdin
    /// closes when the stream is dropped or this process exits.
    pub async fn attach_container(&self, container: &str) -> Result<BoxStream> {
        let path =
            self.prepend_api_version(&format_container_path(container, "/attach?stream=true&stdin=true&stdout=true"));
        let request = Request::post(path).header(header::CONNECTION, "Upgrade").header(header::UPGRADE, "tcp");
        self.http.send(request.body(Vec::new().into())).await?.into_upgraded_stream().await
    }

    /// Runs a helper container until it exits, removes it, and returns its output. A non-zero exit is an error.
    pub async fn run_temporary_container(&self, purpose: &str, container: impl IntoCreateBody) -> Result<String> {
        let name = self.create_helper(purpose, container.into_create_body()).await?;
        let result = self.run_helper(&name).await;
        self.remove_helper(&name, result).await
    }

    /// Starts a helper container and waits until it exits. The container is not removed.
    pub async fn run_helper(&self, name: &str) -> Result<String> {
        self.start_container(name).await?;
        let exit_code = self.wait_for_exit(name).await?;
        let text = self.get_logs(name, MAX_OUTPUT_LINES).await?;
        CommandOutput { exit_code, text }.into_result(name, self.http.host())
    }

    /// Creates a helper container with [`HELPER_LABEL`] and a unique name, and returns the name.
    pub async fn create_helper(&self, purpose: &str, mut container: ContainerCreateBody) -> Result<String> {
        let name = format!("rke-{purpose}-{:012x}", generate_random_u64()? >> 16);
        container.labels.get_or_insert_default().insert(HELPER_LABEL.to_owned(), purpose.to_owned());
        // The daemon's default log driver may not support reading.
        container.host_config.get_or_insert_default().log_config =
            Some(HostConfigLogConfig { typ: Some("json-file".into()), config: None });
        self.create_container(&name, disable_tools_volume(container)).await?;
        Ok(name)
    }

    /// Removes `helper` and returns `result`. An error in `result` takes precedence over a failed removal.
    pub async fn remove_helper<T>(&self, helper: &str, result: Result<T>) -> Result<T> {
        let removal = self.remove_container(helper).await;
        result.and_then(|value| removal.map(|()| value))
    }

    /// Removes the helper containers that a killed process left behind. The caller must hold the cluster lock.
    pub async fn remove_stale_helpers(&self) -> Result<()> {
        let filters = encode_segment(&json!({"label": [HELPER_LABEL]}).to_string());
        let stale: Vec<ContainerSummary> =
            self.get(&format!("/containers/json?all=true&filters={filters}")).await?.read_json().await?;
        let ids: Vec<_> = stale.into_iter().filter_map(|container| container.id).collect();
        try_join_all(ids.iter().map(|id| self.remove_container(id))).await.map(drop)
    }
}
