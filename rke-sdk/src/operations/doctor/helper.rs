//! The helper container through which `doctor` inspects a host.

use std::sync::Mutex;

use bollard::models::{ContainerCreateBody, HostConfig};

use crate::checks::doctor::host::HostRequirements;
use crate::checks::doctor::probe::{HostProbe, PROBE_SCRIPT};
use crate::engine::Session;
use crate::engine::host_access::ensure_tools_image;
use crate::engine::waiting::{Check, DEFAULT_TIMEOUT, wait_until};
use crate::plan::observed::ObservedHost;
use crate::remote::connection::HostConnection;
use crate::remote::transport::BoxStream;
use crate::{Error, ErrorKind, Result};

/// The container exits when its input closes, so it does not outlive a killed process. The timeout covers a partition.
const WAIT_SCRIPT: &str = "read -r -t 1800";
/// Listens on the ports `$@` until the container exits, and returns when each port is bound.
const LISTEN_SCRIPT: &str = r#"for port; do nc -kl -p "$port" -e echo </dev/null >/dev/null 2>&1 & done
for port; do
  attempt=0
  until grep -qs ":$(printf %04X "$port") [0:]* 0A " /proc/net/tcp /proc/net/tcp6; do
    [ $((attempt += 1)) -lt 100 ] || { echo "nc did not bind port $port"; exit 1; }
    sleep 0.05
  done
done"#;

/// A container in the host's network namespace, with the host's root at `/host`. [`Self::remove`] undoes every change.
pub(super) struct Helper {
    pub connection: HostConnection,
    container_name: Option<String>,
    /// The tools image, if the host did not have it.
    pulled_image: Option<String>,
    /// The stream is only kept open. The mutex makes the helper `Sync`.
    stdin: Option<Mutex<BoxStream>>,
}

impl Helper {
    pub(super) fn new(connection: HostConnection) -> Self {
        Self { connection, container_name: None, pulled_image: None, stdin: None }
    }

    pub(super) async fn start(&mut self, session: &Session, observed: &ObservedHost) -> Result<()> {
        let image = ensure_tools_image(session, &self.connection).await?;
        self.pulled_image = Some(image.clone())
            .filter(|image| image == session.config.tools_image() && !observed.images.contains_key(image));
        let host_config = HostConfig {
            auto_remove: Some(true),
            // Docker would create any other bind source that does not exist.
            binds: Some(vec!["/:/host:ro".into()]),
            network_mode: Some("host".into()),
            security_opt: Some(vec!["label=disable".into()]),
            ..HostConfig::default()
        };
        let container = ContainerCreateBody {
            image: Some(image),
            entrypoint: Some(vec!["/bin/bash".into(), "-c".into(), WAIT_SCRIPT.into()]),
            open_stdin: Some(true),
            stdin_once: Some(true),
            attach_stdin: Some(true),
            host_config: Some(host_config),
            ..ContainerCreateBody::default()
        };
        let docker = self.connection.docker();
        let name = self.container_name.insert(docker.create_helper("doctor", container).await?);
        self.stdin = Some(Mutex::new(docker.attach_container(name).await?));
        docker.start_container(name).await
    }

    pub(super) async fn probe_host(&self, requirements: &HostRequirements<'_>) -> Result<HostProbe> {
        let arguments = [requirements.modules.join(" ")].into_iter().chain(requirements.directories.keys().cloned());
        let output = self.run_script(PROBE_SCRIPT, &arguments.collect::<Vec<_>>()).await?;
        HostProbe::parse(&output).ok_or_else(|| Error::new(ErrorKind::Docker, "the probe's output is truncated"))
    }

    pub(super) async fn start_listeners(&self, ports: &[u16]) -> Result<()> {
        self.run_script(LISTEN_SCRIPT, &ports.iter().map(u16::to_string).collect::<Vec<_>>()).await.map(drop)
    }

    async fn run_script(&self, script: &str, arguments: &[String]) -> Result<String> {
        let command: Vec<_> =
            ["sh", "-c", script, "sh"].into_iter().chain(arguments.iter().map(String::as_str)).collect();
        let name = self.container_name.as_deref().unwrap_or_default();
        self.connection.docker().exec_command(name, &command).await?.into_result(name, self.connection.address())
    }

    /// Removes the container, and the image if it was pulled.
    pub(super) async fn remove(self) -> Result<()> {
        let docker = self.connection.docker();
        if let Some(name) = &self.container_name {
            // A conflict is retryable, and means that Docker's automatic removal is in progress.
            let remove = || async { docker.remove_container(name).await.map(Check::Done) };
            wait_until(DEFAULT_TIMEOUT, "the helper container to be removed", remove).await?;
        }
        match &self.pulled_image {
            Some(image) => docker.remove_image(image).await,
            None => Ok(()),
        }
    }
}
