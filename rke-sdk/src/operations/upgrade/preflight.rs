//! Collects the facts for an upgrade's preflight. It changes nothing.

use std::collections::BTreeSet;

use super::workloads::read_system_workloads;
use super::{edit_config_version, pin_version};
use crate::checks::upgrade::api_usage::{self, RequestedApis};
use crate::checks::upgrade::helm::{DEPLOYED_SELECTORS, Release};
use crate::checks::upgrade::{MinorRange, platform, settings};
use crate::checks::{Check, Finding, Severity, UpgradeReport, format_names, health};
use crate::config::{CheckedConfig, KubernetesVersion};
use crate::engine::converge::create_plan;
use crate::engine::observe::observe_leniently;
use crate::engine::{ClusterContext, Session, UpOptions};
use crate::error::OrAbsent;
use crate::plan::observed::ObservedCluster;
use crate::remote::kubernetes::{Kubernetes, encode_segment};
use crate::remote::transport::Tls;
use crate::{Result, pki, render};

pub(super) struct Preflight {
    pub report: UpgradeReport,
    /// Whether a previous run started to apply another version and did not complete.
    pub is_resuming: bool,
    /// The system workloads that are available before the upgrade, and must therefore be available after each step.
    pub available_workloads: BTreeSet<String>,
}

pub(super) async fn run_preflight(
    context: &ClusterContext,
    running: &CheckedConfig,
    versions: &[KubernetesVersion],
    options: &UpOptions,
) -> Result<Preflight> {
    let first_version = versions.first().unwrap_or(running.version());
    let mut session = match Session::open(&pin_version(context, first_version)).await {
        Ok(session) => session,
        // `check_config` reports why the config is invalid for the first version.
        Err(error) => Session::open(&pin_version(context, running.version())).await.map_err(|_| error)?,
    };
    let is_resuming = session.history.attempted.as_ref().is_some_and(|config| config.version() != running.version());
    let mut report = UpgradeReport {
        running_version: running.version().to_string(),
        versions: versions.iter().map(ToString::to_string).collect(),
        ..UpgradeReport::default()
    };
    let observed = match create_plan(&mut session, options).await {
        Ok(planned_run) => {
            report.risks.extend(planned_run.plan.risks().iter().filter(|_| !versions.is_empty()).cloned());
            planned_run.observed
        }
        Err(error) => {
            report.findings.extend(Finding::from_plan_error(&error));
            observe_leniently(&session, &session.state.desired.certificates).await?
        }
    };
    report.findings.extend(check_health(&session, running, &observed, is_resuming && !versions.is_empty()));

    let mut preflight = Preflight { report, is_resuming, available_workloads: BTreeSet::new() };
    if let Some(target) = versions.last() {
        let range = MinorRange { running: running.version().minor(), target: target.minor() };
        preflight.report.findings.extend(check_config(&session, running, versions, range, &observed).await);
        check_cluster_contents(&session, running, range, &observed, &mut preflight).await?;
    }
    preflight.report.sort_findings();
    Ok(preflight)
}

/// An upgrade needs a healthy cluster, unless it `is_resuming` a step, which can have left components stopped.
fn check_health(
    session: &Session,
    running: &CheckedConfig,
    observed: &ObservedCluster,
    is_resuming: bool,
) -> Vec<Finding> {
    let severity = if is_resuming { Severity::Warning } else { Severity::Error };
    let unhealthy = [
        health::check_etcd_availability(running, observed),
        health::check_components(running, &session.config, observed),
    ];
    let unreachable = session.config.hosts().iter().filter_map(|host| observed.unreachable.get(&host.address));
    let fix = "repair the host, or remove it from `nodes`";
    let unreachable = unreachable.map(|error| Finding::from_error(Check::Health, error, fix));
    unhealthy.into_iter().flatten().map(|finding| Finding { severity, ..finding }).chain(unreachable).collect()
}

async fn check_config(
    session: &Session,
    running: &CheckedConfig,
    versions: &[KubernetesVersion],
    range: MinorRange,
    observed: &ObservedCluster,
) -> Vec<Finding> {
    let (config, file) = (&session.config, &session.context.file);
    let (configs, mut findings) = settings::validate_versions(file, &session.metadata, running, versions);
    let get_etcd_minor =
        |config: &CheckedConfig| KubernetesVersion::from_image(config.etcd_image()).map(|version| version.minor());
    let etcd_range = MinorRange {
        running: get_etcd_minor(running).unwrap_or(u64::MAX),
        target: configs.last().and_then(get_etcd_minor).unwrap_or_default(),
    };
    findings.extend(settings::check_extra_flags(config, range, etcd_range));
    let unchanged_version = file.with_version(running.version()).check(&session.metadata, Some(running.config()));
    findings.extend(settings::check_declared_config(file, running, unchanged_version.as_ref().ok()));
    findings.extend(platform::check_cloud_provider(config, range));
    findings.extend(platform::check_docker_versions(&configs, observed));

    // The plan has already reported an add-on that cannot be loaded.
    let included = render::load_included_addons(config).await.unwrap_or_default();
    let addons: Vec<_> = render::render_addons(config).unwrap_or_default().into_iter().chain(included).collect();
    findings.extend(api_usage::check_user_addons(&addons, range));
    if let Some(error) = versions.iter().find_map(|version| edit_config_version(&session.context, version).err()) {
        findings.push(Finding::from_error(Check::Config, &error, "write the version as a plain value"));
    }
    if config.get_external_etcd().is_some() {
        let message = "etcd is external, so no snapshot is saved before each step";
        findings.push(Finding::new_warning(Check::Snapshot, message, "back up etcd with its own tools first"));
    }
    findings
}

/// Checks the workloads, Helm releases and clients of the cluster.
async fn check_cluster_contents(
    session: &Session,
    running: &CheckedConfig,
    range: MinorRange,
    observed: &ObservedCluster,
    Preflight { report, available_workloads, .. }: &mut Preflight,
) -> Result<()> {
    if observed.api.is_none() {
        let message = "the API is unavailable, so Helm releases, clients and workloads were not checked";
        report.findings.push(Finding::new_warning(Check::Health, message, "repeat the preflight when it is available"));
        return Ok(());
    }
    let api = session.connect_kubernetes(&session.state.desired.certificates).await?;
    let workloads = read_system_workloads(&api).await?;
    *available_workloads = workloads.available;
    if !workloads.unavailable.is_empty() {
        let message = format!("these workloads are unavailable: {}", format_names(&workloads.unavailable));
        let fix = "repair them first, so that the health check after each step can verify them";
        report.findings.push(Finding::new_warning(Check::Health, message, fix));
    }
    if range.crosses(platform::DOCKERSHIM_REMOVAL_MINOR) {
        let clients = api.list_and_convert("/api/v1/pods", |pod| platform::find_dockershim_client(&pod)).await?;
        report.findings.extend(platform::check_dockershim(
            running,
            &session.config,
            &clients.into_iter().flatten().collect(),
        ));
    }
    if api_usage::has_removed_apis(range) {
        list_helm_releases(&api).await?.iter().for_each(|release| report.add_helm_release(release, range));
        let running_addons = render::render_addons(running).unwrap_or_default();
        report.add_requests(&read_requested_apis(session, observed).await?, &running_addons, range);
    }
    Ok(())
}

async fn list_helm_releases(api: &Kubernetes) -> Result<Vec<Release>> {
    let mut releases = vec![];
    for (selector, resource) in
        DEPLOYED_SELECTORS.into_iter().flat_map(|text| [(text, "secrets"), (text, "configmaps")])
    {
        let path = format!("/api/v1/{resource}?labelSelector={}", encode_segment(selector));
        let listed = api.list_and_convert(&path, |object| Release::from_object(&object, resource == "secrets")).await;
        releases.extend(listed.or_absent()?.into_iter().flatten());
    }
    Ok(releases)
}

/// Reads every healthy API server, because each one counts only its own requests.
async fn read_requested_apis(session: &Session, observed: &ObservedCluster) -> Result<RequestedApis> {
    let tls = Tls::from_bundle(&session.state.desired.certificates, pki::ADMIN)?;
    let mut requested = RequestedApis::default();
    for host in session.config.control_plane_hosts() {
        if observed
            .hosts
            .get(&host.address)
            .is_some_and(|host| host.healthy.contains(&render::Component::KubeApiserver))
        {
            let server = Kubernetes::from_hosts(&[session.hosts.connect(host).await?], &tls);
            requested.add_metrics(&server.get_text("/metrics").await.or_absent()?.unwrap_or_default());
        }
    }
    Ok(requested)
}
