//! Runs a command in a container, with its stdin and stdout as a stream.

use bollard::models::IdResponse;
use http::{Request, header};
use rancher_sdk_core::manifest::encode_segment;
use serde_json::json;
use tokio::io::{self, AsyncWriteExt as _};

use super::Docker;
use super::containers::format_container_path;
use super::frames::copy_payloads;
use crate::Result;
use crate::remote::transport::BoxStream;

const BUFFER_BYTES: usize = 64 << 10;

impl Docker {
    /// Starts `command`, and returns a stream that writes to its stdin and reads from its stdout.
    pub async fn open_exec_stream(&self, container: &str, command: &[&str]) -> Result<BoxStream> {
        let request = json!({"Cmd": command, "AttachStdin": true, "AttachStdout": true});
        let IdResponse { id } =
            self.post(&format_container_path(container, "/exec"), Some(&request)).await?.read_json().await?;
        let start = Request::post(self.prepend_api_version(&format!("/exec/{}/start", encode_segment(&id))))
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "tcp");
        let framed = self.http.send(start.body(b"{}".to_vec().into())).await?.into_upgraded_stream().await?;

        let (caller_side, relay_side) = io::duplex(BUFFER_BYTES);
        let ((output, mut input), (mut requests, responses)) = (io::split(framed), io::split(relay_side));
        tokio::spawn(async move {
            let forward = async {
                io::copy(&mut requests, &mut input).await?;
                input.shutdown().await
            };
            // When either direction ends, the stream closes. The caller sees EOF, so the error is not needed.
            tokio::select! {
                _ = forward => {}
                _ = copy_payloads(output, responses) => {}
            }
        });
        Ok(Box::new(caller_side))
    }
}
