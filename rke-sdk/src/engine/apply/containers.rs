//! Creates, restarts and replaces containers, and rolls back a replacement that fails its health check.

use std::sync::atomic::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rancher_sdk_core::model::REDACTED;

use super::{ConnectedHost, Run};
use crate::engine::observe::{self, format_backup_name};
use crate::engine::waiting::{Check, DEFAULT_TIMEOUT, wait_until};
use crate::plan::observed::{ContainerStatus, ObservedContainer};
use crate::plan::{Deploy, DeployMode};
use crate::remote::connection::HostConnection;
use crate::render::{Component, ContainerSpec, redact_argument};
use crate::{Error, ErrorKind, Result};

const LOG_LINES: usize = 20;
/// Enough to include the lines before a dump of all goroutines.
const FETCHED_LOG_LINES: usize = 20_000;
/// Each component closes its port immediately and then waits for open watches, so a longer grace period only adds
/// downtime.
pub(super) const GRACE_SECONDS: u32 = 2;
/// The restart count at which a container is considered failed.
const MAX_RESTARTS: i64 = 2;
/// The restart limit of a container whose dependencies may still be starting.
const MAX_STARTUP_RESTARTS: i64 = 4;

pub(super) async fn remove_component(connection: &HostConnection, component: Component) -> Result<()> {
    let (docker, backup_name) = (connection.docker(), format_backup_name(component));
    futures::try_join!(docker.remove_container(component.name()), docker.remove_container(&backup_name)).map(drop)
}

/// Redacts `log`. The kubelet's startup script prints its registry credentials, and the snapshot tool its access key.
pub(crate) fn redact_log(log: String, spec: &ContainerSpec) -> String {
    let settings = spec.env.iter().chain(&spec.entrypoint).chain(&spec.cmd);
    let secrets =
        settings.filter(|setting| redact_argument(setting) != **setting).filter_map(|setting| setting.split_once('='));
    let decoded = |value: &str| String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok();
    let forms = secrets.flat_map(|(_, value)| [Some(value.to_owned()), decoded(value)]).flatten();
    // A flag with a secret-like name may have a boolean value, which must not be redacted throughout the log.
    forms.filter(|form| form.len() > "false".len()).fold(log, |log, form| log.replace(&form, REDACTED))
}

/// Returns the last [`LOG_LINES`] lines that are not Go stack traces. Older Kubernetes versions print thousands of
/// those after a fatal error.
fn get_log_tail(log: &str) -> String {
    let is_source_location = |line: &str| line.starts_with('\t') && (line.contains(".go:") || line.contains(".s:"));
    let next_lines = log.lines().skip(1).chain([""]);
    let messages = log.lines().zip(next_lines).filter(|&(line, next_line)| {
        !(line.is_empty()
            || line.starts_with("goroutine ")
            || is_source_location(line)
            || is_source_location(next_line))
    });
    let lines: Vec<&str> = messages.map(|(line, _)| line).collect();
    lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
}

impl ConnectedHost<'_> {
    pub(super) async fn inspect_container(&self, name: &str) -> Result<Option<ObservedContainer>> {
        Ok(self.connection.docker().inspect_container(name).await?.map(observe::parse_container))
    }

    /// Returns a non-retryable error if the container is stopped, missing, or has restarted `max_restarts` times.
    pub(super) async fn check_container_running(&self, component: Component, max_restarts: i64) -> Result<()> {
        let name = component.name();
        match self.inspect_container(name).await? {
            Some(live) if live.status == ContainerStatus::Running && live.restart_count < max_restarts => Ok(()),
            Some(live) if live.status == ContainerStatus::Crashing && live.restart_count < max_restarts => {
                Err(Error::new(ErrorKind::Unhealthy, format!("container {name} has exited and is restarting"))
                    .with_retryable(true))
            }
            container => {
                let restart_count = container.map_or(0, |container| container.restart_count);
                let message = format!("container {name} keeps exiting: {restart_count} restarts, limit {max_restarts}");
                Err(Error::new(ErrorKind::Unhealthy, message))
            }
        }
    }

    /// Converts `failure` to an `Unhealthy` error that includes the last lines of the container's log.
    pub(super) async fn attach_log(&self, component: Component, failure: Error, consequence: &str) -> Error {
        let name = component.name();
        match futures::try_join!(
            self.connection.docker().get_logs(name, FETCHED_LOG_LINES),
            self.inspect_container(name)
        ) {
            Ok((log, Some(live))) => {
                let log = get_log_tail(&redact_log(log, &live.spec));
                let problem = failure.without_host(&self.host.address);
                Error::new(ErrorKind::Unhealthy, format!("{problem:#}{consequence}")).with_log_tail(log.trim_end())
            }
            _ => failure,
        }
    }
}

impl Run<'_> {
    pub(super) async fn deploy_component(&self, target: &ConnectedHost<'_>, deploy: &Deploy) -> Result<()> {
        if deploy.component == Component::KubeControllerManager {
            return self.deploy_controller_manager(target, deploy).await;
        }
        let result = self.deploy_and_verify(target, deploy, async { Ok(()) }).await;
        if result.is_err() && deploy.component == Component::Etcd && deploy.mode == DeployMode::Create {
            self.failed_member_count.fetch_add(1, Ordering::Relaxed);
        }
        result
    }

    /// `verification` runs once the container passes its health probe, while a rollback is still possible.
    pub(super) async fn deploy_and_verify(
        &self,
        target: &ConnectedHost<'_>,
        deploy: &Deploy,
        verification: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let (docker, component) = (target.connection.docker(), deploy.component);
        if component == Component::Sidekick {
            if deploy.mode != DeployMode::Create {
                remove_component(&target.connection, component).await?;
            }
            return docker.create_container(component.name(), &deploy.spec).await.map(drop);
        }
        if component == Component::Etcd && deploy.disruptive {
            self.prepare_to_stop_member(target).await?;
        }
        let backup_name = format_backup_name(component);
        let started = match deploy.mode {
            DeployMode::Create => self.create_container(target, deploy).await,
            DeployMode::Start => self.restart_container(target, deploy).await,
            DeployMode::Replace | DeployMode::ResumeReplace => {
                if deploy.mode == DeployMode::Replace {
                    docker.remove_container(&backup_name).await?;
                    docker.rename_container(component.name(), &backup_name).await?;
                } else {
                    docker.remove_container(component.name()).await?;
                }
                self.start_replacement(target, deploy).await
            }
        };
        let verified = match started {
            Ok(()) => verification.await,
            failure => failure,
        };
        match verified {
            Ok(()) if deploy.mode == DeployMode::Create => Ok(()),
            Ok(()) => docker.remove_container(&backup_name).await,
            Err(failure) if matches!(target.inspect_container(&backup_name).await, Ok(Some(_))) => {
                let failure = target.attach_log(component, failure, ", so the container is rolled back").await;
                let rollback =
                    self.roll_back(target, deploy).await.map_err(|error| error.context("the rollback also failed"));
                Error::join([failure].into_iter().chain(rollback.err()))
            }
            Err(failure) => Err(target.attach_log(component, failure, "").await),
        }
    }

    async fn create_container(&self, target: &ConnectedHost<'_>, deploy: &Deploy) -> Result<()> {
        let (docker, name) = (target.connection.docker(), deploy.component.name());
        if deploy.component == Component::Etcd {
            self.prepare_first_start(target, &deploy.spec).await?;
        }
        self.write_files(target, &deploy.files).await?;
        docker.create_container(name, &deploy.spec).await?;
        docker.start_container(name).await?;
        self.wait_until_healthy(target, deploy.component, &deploy.spec, MAX_STARTUP_RESTARTS).await
    }

    async fn restart_container(&self, target: &ConnectedHost<'_>, deploy: &Deploy) -> Result<()> {
        let (docker, name) = (target.connection.docker(), deploy.component.name());
        let restarts = match target.inspect_container(name).await? {
            Some(live) if live.status == ContainerStatus::Running => live.restart_count,
            // A restart also ends Docker's backoff between crashes, which lasts up to a minute.
            _ => docker.restart_container(name, GRACE_SECONDS).await.map(|()| 0)?,
        };
        self.wait_until_healthy(target, deploy.component, &deploy.spec, restarts + MAX_STARTUP_RESTARTS).await
    }

    /// Starts the replacement of a backup container. The backup keeps running until the replacement has been created.
    async fn start_replacement(&self, target: &ConnectedHost<'_>, deploy: &Deploy) -> Result<()> {
        let (docker, component) = (target.connection.docker(), deploy.component);
        let backup_name = format_backup_name(component);
        // etcd reads its key pair at every handshake, so the files keep their owner until it has stopped.
        let is_etcd = component == Component::Etcd;
        self.write_files(target, if is_etcd { &[] } else { &deploy.files }).await?;
        docker.create_container(component.name(), &deploy.spec).await?;
        docker.stop_container(&backup_name, GRACE_SECONDS).await?;
        if is_etcd {
            self.write_files(target, &deploy.files).await?;
            if self.changes_etcd_user(target, deploy) {
                self.set_etcd_data_owner(target, &deploy.spec).await?;
            }
        }
        let heartbeat =
            if component == Component::Kubelet { self.fetch_last_heartbeat(target.host).await? } else { None };
        docker.start_container(component.name()).await?;
        self.wait_until_healthy(target, component, &deploy.spec, MAX_RESTARTS).await?;
        if component == Component::NginxProxy && self.planned_run.observed.api.is_some() {
            wait_until(DEFAULT_TIMEOUT, "the API server to respond through nginx-proxy", || async {
                target.check_container_running(component, MAX_RESTARTS).await?;
                self.prober()?.probe_api_server(&target.connection).await.map(Check::Done)
            })
            .await?;
        }
        match heartbeat {
            Some(heartbeat) => self.wait_for_new_heartbeat(target, &heartbeat, MAX_RESTARTS).await,
            None => Ok(()),
        }
    }

    fn changes_etcd_user(&self, target: &ConnectedHost<'_>, deploy: &Deploy) -> bool {
        let host = self.planned_run.observed.hosts.get(&target.host.address);
        let mut containers = host.into_iter().flat_map(|host| host.list_containers(Component::Etcd));
        containers.any(|live| live.spec.get_user() != deploy.spec.get_user())
    }

    async fn roll_back(&self, target: &ConnectedHost<'_>, deploy: &Deploy) -> Result<()> {
        let (docker, component) = (target.connection.docker(), deploy.component);
        docker.remove_container(component.name()).await?;
        self.write_files(target, &deploy.previous_files).await?;
        docker.rename_container(&format_backup_name(component), component.name()).await?;
        let old = target.inspect_container(component.name()).await?.map(|old| old.spec).unwrap_or_default();
        if component == Component::Etcd && self.changes_etcd_user(target, deploy) {
            self.set_etcd_data_owner(target, &old).await?;
        }
        docker.start_container(component.name()).await?;
        self.wait_until_healthy(target, component, &deploy.spec, MAX_STARTUP_RESTARTS).await
    }

    pub(super) async fn wait_until_healthy(
        &self,
        target: &ConnectedHost<'_>,
        component: Component,
        spec: &ContainerSpec,
        max_restarts: i64,
    ) -> Result<()> {
        let prober = self.prober()?;
        wait_until(DEFAULT_TIMEOUT, "the container to become healthy", || async {
            let probe_result = prober.probe_component(target.host, &target.connection, component, spec).await;
            // Checked after the probe, because another process on the same port could have responded.
            target.check_container_running(component, max_restarts).await?;
            if component == Component::Etcd && probe_result.is_err() {
                self.check_quorum_is_possible()?;
            }
            probe_result.map(Check::Done).map_err(|error| error.with_retryable(true))
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_tail_skips_goroutine_dumps() {
        let dump = "goroutine 1 [select]:\nmain.run(0x1)\n\t/src/main.go:5 +0x8\n\n".repeat(100);
        assert_eq!(get_log_tail(&format!("starting\nfatal error\n{dump}")), "starting\nfatal error");
    }

    #[test]
    fn redact_log_removes_plain_and_base64_secrets() {
        let encoded = BASE64_STANDARD.encode("logins");
        let spec = ContainerSpec {
            env: vec![format!("RKE_KUBELET_DOCKER_CONFIG={encoded}"), "A=echo".into()],
            ..Default::default()
        };
        assert_eq!(redact_log(format!("+ echo {encoded}\nlogins"), &spec), "+ echo <redacted>\n<redacted>");
    }
}
