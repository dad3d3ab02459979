//! Diagnoses a config, its hosts and the cluster that they run. It takes no lock, and leaves the hosts as they were.

mod helper;
mod hosts;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::BoxFuture;
use jiff::Timestamp;

use crate::checks::doctor::clock::check_clocks;
use crate::checks::doctor::cluster;
use crate::checks::upgrade::platform::check_docker_versions;
use crate::checks::{Check, DoctorReport, Finding, Severity, health};
use crate::config::Host;
use crate::engine::converge::create_plan;
use crate::engine::etcd_status::{MemberReport, fetch_member_reports};
use crate::engine::observe::observe_leniently;
use crate::engine::snapshot_inventory::list_snapshots_on_hosts;
use crate::engine::{ClusterContext, Session, UpOptions};
use crate::plan::observed::ObservedCluster;
use crate::remote::transport::{Connector, Dialer};
use crate::snapshot::open_bucket;
use crate::{ErrorKind, Hint, Result, pki};

pub(crate) async fn run_doctor(context: ClusterContext) -> Result<DoctorReport> {
    let (mut session, mut findings) = match Session::open(&context).await {
        Ok(session) => (session, vec![]),
        // The hosts can be checked with a corrupt state or without metadata, but not with an invalid config.
        Err(error) => match Session::open_leniently(&context).await {
            Ok(session) => (session, Finding::from_plan_error(&error)),
            Err(_) => return Ok(DoctorReport::from_config_error(&error)),
        },
    };
    let logins = Arc::new(LoginRecorder { connector: session.hosts.connector.clone(), addresses: Mutex::default() });
    session.hosts.connector = logins.clone();

    let observed = context.run_activity(None, "inspect the cluster", check_plan(&mut session, &mut findings)).await?;
    findings.extend(check_access(&session, &observed, &logins));
    findings.extend(check_docker_versions(std::slice::from_ref(&session.config), &observed));
    let expiries = session.state.desired.certificates.list_expiries();
    findings.extend(cluster::check_certificates(&expiries, Timestamp::now()));

    // Without valid certificates of this cluster, every health probe fails.
    let can_probe = !findings
        .iter()
        .any(|finding| finding.is_error() && matches!(finding.check, Check::State | Check::Certificates));
    let running = session.history.completed.as_ref().filter(|_| can_probe);
    let mut database_bytes = 0;
    if let Some(running) = running {
        findings.extend(health::check_components(running, &session.config, &observed));
        findings.extend(health::check_etcd_availability(running, &observed));
        for (address, MemberReport { database, .. }) in fetch_member_reports(&session, &observed).await? {
            database_bytes = database.size.max(database_bytes);
            findings.extend(
                cluster::check_database_size(database.size, database.quota).map(|finding| finding.with_host(&address)),
            );
        }
    }
    let check_hosts = async {
        let results = hosts::check_hosts(&session, &observed, database_bytes).await;
        session.check_not_cancelled().map(|()| results)
    };
    let mut hosts = context.run_activity(None, "check the hosts", check_hosts).await?;
    if let Some(completed) = session.history.completed.as_ref().filter(|config| config.get_external_etcd().is_none()) {
        hosts.snapshot_hosts.retain(|host| completed.host(&host.address).is_some());
        findings.extend(check_stored_snapshots(&session, hosts.snapshot_hosts).await);
    }
    let now = Timestamp::now();
    let validity = match expiries.first() {
        Some(earliest) => Timestamp::MIN..earliest.not_after,
        None => now - pki::CLOCK_SKEW..Timestamp::MAX,
    };
    findings.extend(check_clocks(&hosts.clocks, now, validity));
    findings.extend(hosts.findings);
    Ok(DoctorReport::new(findings))
}

/// Plans an `up`, adds what would stop it to `findings`, and returns the observation.
async fn check_plan(session: &mut Session, findings: &mut Vec<Finding>) -> Result<ObservedCluster> {
    let can_plan = findings.is_empty();
    let mut warnings = session.config.warnings().to_vec();
    // The hazards of a new cluster are errors of the plan.
    warnings.extend(session.history.attempted.iter().flat_map(|_| session.config.hazards()));
    findings.extend(
        warnings.into_iter().map(|warning| Finding::from_diagnostic(Severity::Warning, Check::Config, warning)),
    );

    let plan_error = match create_plan(session, &UpOptions::default()).await {
        Ok(planned_run) => {
            findings.extend(planned_run.plan.risks().iter().map(|loss| {
                let message = format!("the next run needs approval, because {}", loss.description);
                Finding::new_warning(Check::Config, message, "approve the loss, or revert the edit")
                    .with_hint(Hint::ApplyPendingChanges)
            }));
            return Ok(planned_run.observed);
        }
        Err(error) => error,
    };
    let observed = observe_leniently(session, &session.state.desired.certificates).await?;
    if can_plan && !plan_error.host().is_some_and(|address| observed.unreachable.contains_key(address)) {
        findings.extend(Finding::from_plan_error(&plan_error));
    }
    Ok(observed)
}

/// Returns an error for each host of the config that could not be inspected.
fn check_access(session: &Session, observed: &ObservedCluster, logins: &LoginRecorder) -> Vec<Finding> {
    let logged_in = logins.addresses.lock().unwrap_or_else(PoisonError::into_inner);
    let findings = session.config.hosts().iter().filter_map(|host| {
        let error = observed.unreachable.get(&host.address)?;
        let (check, fix) = match error.kind() {
            _ if logged_in.contains(&host.address) => {
                (Check::Docker, "start Docker, give the SSH user access to `docker_socket`, and let sshd forward to it")
            }
            ErrorKind::HostKey => (Check::Ssh, "verify the fingerprint on the host's console"),
            ErrorKind::Authentication => {
                (Check::Ssh, "add the public key to the user's authorized_keys, or correct `user`")
            }
            ErrorKind::Config => (Check::Ssh, "correct the host's SSH settings"),
            _ => (Check::Ssh, "start the host and its sshd, or correct `address` and `port`"),
        };
        Some(Finding::from_error(check, error, fix))
    });
    findings.collect()
}

async fn check_stored_snapshots(session: &Session, hosts: Vec<&Host>) -> Vec<Finding> {
    let bucket = open_bucket(None, &session.config).await;
    let list = list_snapshots_on_hosts(session, hosts, bucket.as_ref().ok().and_then(Option::as_ref)).await;
    let errors = list.errors.iter().chain(bucket.as_ref().err()).map(|error| {
        let error = error.clone().context("cannot list the snapshots");
        let finding = Finding::from_error(Check::Snapshot, &error, "restore access to the host or the bucket");
        Finding { severity: Severity::Warning, ..finding }
    });
    errors.chain(cluster::check_snapshots(&session.config, &list.snapshots, Timestamp::now())).collect()
}

/// Records each successful login, which distinguishes a Docker failure from an SSH failure.
struct LoginRecorder {
    connector: Arc<dyn Connector>,
    addresses: Mutex<BTreeSet<String>>,
}

impl Connector for LoginRecorder {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Arc<dyn Dialer>>> {
        Box::pin(async move {
            let dialer = self.connector.connect(host).await?;
            self.addresses.lock().unwrap_or_else(PoisonError::into_inner).insert(host.address.clone());
            Ok(dialer)
        })
    }
}
