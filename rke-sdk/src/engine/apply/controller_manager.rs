//! Verifies a changed controller manager by making it the leader.
//!
//! A standby passes its health probe without starting any controller, and most settings are first read when the
//! controllers start. All hosts have the same settings, so one verification per run is enough.

use std::time::{Duration, Instant};

use futures::future::join_all;
use http::Method;
use serde_json::{Value, json};

use super::containers::GRACE_SECONDS;
use super::{ConnectedHost, Run};
use crate::engine::objects::{PartialObject, parse_object};
use crate::engine::observe::format_backup_name;
use crate::engine::waiting::{Check, DEFAULT_TIMEOUT, retry_until_timeout, wait_until};
use crate::error::OrAbsent;
use crate::plan::observed::ContainerStatus;
use crate::plan::{Deploy, DeployMode, has_differences};
use crate::remote::connection::LOOPBACK;
use crate::remote::kubernetes::encode_segment;
use crate::remote::transport::Tls;
use crate::render::{Component, ContainerSpec};
use crate::{Error, ErrorKind, Result, pki};

const COMPONENT: Component = Component::KubeControllerManager;
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// From this minor version on, `/healthz` gains a check for each controller once all of them have started.
const FIRST_MINOR_WITH_CONTROLLER_CHECKS: u64 = 23;
/// How long an older version must stay the leader without exiting. Its controllers take 10 to 20 s to start.
const MIN_LEADERSHIP: Duration = Duration::from_secs(30);

impl Run<'_> {
    pub(super) async fn deploy_controller_manager(&self, target: &ConnectedHost<'_>, deploy: &Deploy) -> Result<()> {
        if self.needs_verification(target, deploy) {
            let mut has_led = self.has_controller_manager_led.write().await;
            if !*has_led {
                self.deploy_and_verify(target, deploy, self.verify_leadership(target, &deploy.spec)).await?;
                *has_led = true;
                return Ok(());
            }
        }
        // No other controller manager may start during a verification, since it would compete for the lock.
        let _guard = self.has_controller_manager_led.read().await;
        self.deploy_and_verify(target, deploy, async { Ok(()) }).await
    }

    /// Whether the container gets settings that no leader is known to have used.
    fn needs_verification(&self, target: &ConnectedHost<'_>, deploy: &Deploy) -> bool {
        let (config, hosts) = (&self.session.config, &self.planned_run.observed.hosts);
        let Some(host) = hosts.get(&target.host.address) else { return false };
        match (deploy.mode, host.get_active_container(COMPONENT)) {
            _ if host.backup_containers.contains_key(&COMPONENT) => true,
            (DeployMode::Start, _) => false,
            // With no container to roll back to, only a cluster's first controller managers are verified, and only if
            // the config has `extra_args`.
            (_, None) => {
                let has_own_flags = config.config().controller().extra_args.iter().flatten().next().is_some();
                has_own_flags && hosts.values().all(|host| host.get_active_container(COMPONENT).is_none())
            }
            (_, Some(live)) => {
                let (previous_ca, ca) =
                    (self.session.state.current.certificates.get(pki::CA), self.get_certificates().get(pki::CA));
                // A client certificate that the engine reissues under the same CA changes no setting.
                let has_same_issuer = previous_ca
                    .zip(ca)
                    .is_some_and(|(previous, ca)| ca.has_key() && previous.certificate_pem == ca.certificate_pem);
                !has_same_issuer || !deploy.files.is_empty() || has_differences(host, live, &deploy.spec)
            }
        }
    }

    async fn verify_leadership(&self, target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<()> {
        let restart_limit = target.inspect_container(COMPONENT.name()).await?.map_or(0, |live| live.restart_count) + 1;
        if spec.get_flag("leader-elect") != Some("false") && !self.take_leadership(target, spec, restart_limit).await? {
            return Ok(());
        }
        let start = Instant::now();
        wait_until(DEFAULT_TIMEOUT, "the controller manager's controllers to start", || async {
            let has_started = match self.session.config.version().is_at_least(FIRST_MINOR_WITH_CONTROLLER_CHECKS) {
                true => get_health_report(target, spec).await.map(|report| has_controller_checks(&report)),
                false => Ok(start.elapsed() > MIN_LEADERSHIP),
            };
            let is_alive = target.check_container_running(COMPONENT, restart_limit).await;
            is_alive.map_err(|error| error.context("kube-controller-manager failed after it became the leader"))?;
            Ok(if has_started? { Check::Done(()) } else { Check::pending("/healthz lists no controller") })
        })
        .await
    }

    /// Stops the other controller managers until this one acquires the leader lock, so that there are never two
    /// leaders. Returns `false`, with a warning, if a control-plane host is unreachable.
    async fn take_leadership(
        &self,
        target: &ConnectedHost<'_>,
        spec: &ContainerSpec,
        restart_limit: i64,
    ) -> Result<bool> {
        let (session, observed) = (self.session, &self.planned_run.observed);
        let mut competitors = vec![];
        for host in session.iter_all_hosts().filter(|host| host.address != target.host.address) {
            match observed.hosts.get(&host.address) {
                None if host.control_plane => {
                    session.context.warn(format!(
                        "the new {COMPONENT} is not verified as the leader: control-plane host {} is unreachable",
                        host.address
                    ));
                    return Ok(false);
                }
                Some(observed_host)
                    if host.control_plane || observed_host.get_active_container(COMPONENT).is_some() =>
                {
                    let other = ConnectedHost { host, connection: session.hosts.connect(host).await? };
                    for name in [COMPONENT.name().to_owned(), format_backup_name(COMPONENT)] {
                        if other
                            .inspect_container(&name)
                            .await?
                            .is_some_and(|live| live.status != ContainerStatus::Stopped)
                        {
                            competitors.push((other.connection.clone(), name));
                        }
                    }
                }
                _ => {}
            }
        }
        let acquisition = async {
            let stops =
                competitors.iter().map(|(connection, name)| connection.docker().stop_container(name, GRACE_SECONDS));
            Error::join(join_all(stops.collect::<Vec<_>>()).await.into_iter().filter_map(Result::err))?;
            self.wait_for_leader_lock(target, spec, restart_limit).await
        };
        let acquired = acquisition.await;
        let starts = competitors.iter().map(|(connection, name)| connection.docker().start_container(name));
        let start_errors =
            join_all(starts.collect::<Vec<_>>()).await.into_iter().filter_map(|result| result.or_absent().err());
        Error::join(acquired.err().into_iter().chain(start_errors)).map(|()| true)
    }

    /// Waits for the next write to the lock, which must come from `target` because the other instances are stopped.
    async fn wait_for_leader_lock(
        &self,
        target: &ConnectedHost<'_>,
        spec: &ContainerSpec,
        restart_limit: i64,
    ) -> Result<()> {
        let (api, path) = (self.api().await?, &get_lock_path(spec, self.session.config.version().minor()));
        let get_version = |lock: Option<Value>| {
            lock.map(|lock| parse_object(&lock).map(|lock: PartialObject| lock.metadata.resource_version)).transpose()
        };
        let initial_lock = retry_until_timeout("the leader lock to be released", || async {
            // A Lease without a holder is available immediately. The older lock kinds expire after 15 s.
            match path.contains("/leases/") {
                true => api.patch(path, &json!({"spec": {"holderIdentity": ""}})).await.or_absent(),
                false => api.get(path).await,
            }
        });
        let initial_version = get_version(initial_lock.await?)?;
        wait_until(DEFAULT_TIMEOUT, "kube-controller-manager to acquire the leader lock", || async {
            if get_version(api.get(path).await?)? != initial_version {
                return Ok(Check::Done(()));
            }
            target
                .check_container_running(COMPONENT, restart_limit)
                .await
                .map(|()| Check::pending(format!("{path} is unchanged")))
        })
        .await
    }
}

/// Returns the API path of the leader election lock.
fn get_lock_path(spec: &ContainerSpec, minor_version: u64) -> String {
    let default_kind = if minor_version >= 20 { "leases" } else { "endpoints" };
    let (group, resource) = match spec.get_flag("leader-elect-resource-lock").unwrap_or(default_kind) {
        "endpoints" | "endpointsleases" => ("api/v1", "endpoints"),
        "configmaps" | "configmapsleases" => ("api/v1", "configmaps"),
        _ => ("apis/coordination.k8s.io/v1", "leases"),
    };
    let namespace = encode_segment(spec.get_flag("leader-elect-resource-namespace").unwrap_or("kube-system"));
    let name = encode_segment(spec.get_flag("leader-elect-resource-name").unwrap_or(COMPONENT.name()));
    format!("/{group}/namespaces/{namespace}/{resource}/{name}")
}

async fn get_health_report(target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<String> {
    let Some(probe) = &spec.health else { return Ok(String::new()) };
    let tls = probe.tls.then(Tls::new_unverified).transpose()?;
    let client = target.connection.create_http_client(LOOPBACK, probe.port, tls, ErrorKind::Unhealthy, PROBE_TIMEOUT);
    let body =
        async { client.send_json(Method::GET, &format!("{}?verbose", probe.path), None).await?.read_bytes().await };
    Ok(String::from_utf8_lossy(&body.await.map_err(|error| error.with_retryable(true))?).into_owned())
}

fn has_controller_checks(health_report: &str) -> bool {
    let mut checks = health_report.lines().filter_map(|line| line.strip_prefix("[+]")?.split(' ').next());
    checks.any(|name| !["ping", "leaderElection"].contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standby_health_report_has_no_controller_checks() {
        assert!(!has_controller_checks("[+]leaderElection ok\nhealthz check passed\n"));
        assert!(!has_controller_checks("[+]ping ok\nhealthz check passed\n"));
        assert!(has_controller_checks("[+]leaderElection ok\n[+]job-controller ok\nhealthz check passed\n"));
    }

    #[test]
    fn lock_path_follows_version_and_flags() {
        let mut spec = ContainerSpec::default();
        assert_eq!(get_lock_path(&spec, 19), "/api/v1/namespaces/kube-system/endpoints/kube-controller-manager");
        spec.set_flag("leader-elect-resource-name", "other");
        assert_eq!(get_lock_path(&spec, 20), "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/other");
    }
}
