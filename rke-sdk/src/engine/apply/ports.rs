//! Checks that a new host can connect to etcd and the API servers.
//!
//! A closed port is indistinguishable from a firewall's REJECT, and sshd reports every failed connection with the same
//! code. The check therefore requires an established connection, and starts temporary listeners on a target that does
//! not accept connections yet.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};

use super::Run;
use crate::engine::lock;
use crate::error::OrError;
use crate::remote::connection::HostConnection;
use crate::remote::transport::BoxStream;
use crate::{Error, ErrorKind, Hint, Result, config, ports};

/// Listens on the ports `$@` until it reads a line or EOF. The `nc` flags are the same as in `rke`.
const LISTEN_SCRIPT: &str = r#"command -v nc >/dev/null || exit
for port; do nc -kl -p "$port" -e echo >/dev/null 2>&1 & pids="$pids $!"; done
echo started; read -r line; kill $pids; wait"#;
/// The timeout for the listeners to bind their ports, and to exit.
const LISTENER_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// The listeners of each target, by internal address. Concurrent checks share them.
#[derive(Default)]
pub(super) struct PortListeners(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Listeners>>>>);

#[derive(Default)]
struct Listeners {
    user_count: usize,
    /// The input and output of [`LISTEN_SCRIPT`], while it runs.
    stream: Option<BoxStream>,
}

impl Run<'_> {
    /// Connects from `source` to each of `targets`, an internal address and a port.
    pub(super) async fn check_ports(&self, source: &HostConnection, targets: &[(String, u16)]) -> Result<()> {
        let checks: Vec<_> = targets.iter().map(|(address, port)| self.check_port(source, address, *port)).collect();
        let problem = "a firewall, a missing route or an unknown internal_address blocks a port that the cluster needs";
        let result = Error::join(join_all(checks).await.into_iter().filter_map(Result::err));
        result.map_err(|error| error.context(problem).with_hint(Hint::SkipPortCheck))
    }

    async fn check_port(&self, source: &HostConnection, address: &str, port: u16) -> Result<()> {
        let first_attempt = source.check_connection(address, port).await;
        let target = self.session.config.hosts().iter().find(|host| host.internal_address == address);
        let Some(target) = target.filter(|_| is_connect_failure(&first_attempt)) else { return first_attempt };

        let entries = || self.port_listeners.0.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = entries().entry(address.to_owned()).or_default().clone();
        let mut listeners = shared.lock().await;
        if listeners.stream.is_none() {
            match self.start_listeners(target).await {
                Ok(stream) => listeners.stream = Some(stream),
                Err(error) => {
                    self.session.context.warn(format!("port {port} of {address} was not checked: {error:#}"));
                    return Ok(());
                }
            }
        }
        listeners.user_count += 1;
        drop(listeners);

        let deadline = Instant::now() + LISTENER_TIMEOUT;
        let mut attempt = source.check_connection(address, port).await;
        while is_connect_failure(&attempt) && Instant::now() < deadline {
            sleep(RETRY_INTERVAL).await;
            attempt = source.check_connection(address, port).await;
        }

        let mut listeners = shared.lock().await;
        listeners.user_count -= 1;
        if listeners.user_count == 0
            && let Some(stream) = listeners.stream.take()
        {
            stop_listeners(stream).await;
        }
        attempt
    }

    /// Runs the listeners in the lock container, which uses the host network, to avoid starting another container.
    async fn start_listeners(&self, target: &config::Host) -> Result<BoxStream> {
        let etcd_ports = target.etcd.then_some([ports::ETCD_CLIENT, ports::ETCD_PEER]).into_iter().flatten();
        let target_ports: Vec<_> =
            etcd_ports.chain(target.control_plane.then_some(ports::API_SERVER)).map(|port| port.to_string()).collect();
        let mut command = vec!["sh", "-c", LISTEN_SCRIPT, "sh"];
        command.extend(target_ports.iter().map(String::as_str));
        let mut stream =
            self.session.hosts.connect(target).await?.docker().open_exec_stream(lock::NAME, &command).await?;
        let mut output = *b"started\n";
        let started = timeout(LISTENER_TIMEOUT, stream.read_exact(&mut output)).await;
        started.map_err(Into::into).flatten().or_error(ErrorKind::Docker, "cannot start `nc` in the tools image")?;
        Ok(stream)
    }
}

/// Whether a missing listener could have caused the error. `false` after a timeout, or if sshd forbids forwarding.
fn is_connect_failure(attempt: &Result<()>) -> bool {
    attempt.as_ref().is_err_and(|error| error.kind() == ErrorKind::Connection && error.is_retryable())
}

/// Stops the listeners and waits until their ports are free. After an I/O error, the script exits on EOF.
async fn stop_listeners(mut stream: BoxStream) {
    let stop = async {
        stream.write_all(b"\n").await?;
        stream.read_to_end(&mut Vec::new()).await
    };
    _ = timeout(LISTENER_TIMEOUT, stop).await;
}
