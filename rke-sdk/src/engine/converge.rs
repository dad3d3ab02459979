//! Creates a plan from a session, applies it, and saves the resulting state.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use serde_json::json;

use super::apply::{self, Run};
use super::observe::{self, STATE_SECRET};
use super::verify::verify_hosts;
use super::waiting::retry_until_timeout;
use super::{Session, UpOptions, lock};
use crate::error::OrAbsent;
use crate::pki::{self, Bundle};
use crate::plan::encryption::Encryption;
use crate::plan::observed::ObservedCluster;
use crate::plan::{self, Plan, PlanInputs};
use crate::remote::kubernetes::{CONFIG_MAPS, Kubernetes, SECRETS};
use crate::render::{self, Component};
use crate::state::history::History;
use crate::state::{State, StoredConfig};
use crate::storage::{Item, certificate_directory, save_if_changed};
use crate::{Error, ErrorKind, Event, Hint, Result};

/// A plan, with the observation and the state that it was computed from.
pub(crate) struct PlannedRun {
    pub plan: Plan,
    pub observed: ObservedCluster,
    /// The state to save before any host changes. For a new cluster it has no certificates yet.
    pub state: State,
}

/// Acquires the lock, and applies the session's config with the certificates and encryption key in `target_state`.
pub(crate) async fn converge(session: &mut Session, target_state: State, options: &UpOptions) -> Result<()> {
    session.lock().await?;
    let proposal = create_plan_for(session, target_state, options).await?;
    apply_plan(session, proposal, options).await
}

/// Plans a run with the certificates and encryption key in the session's state. Writes nothing.
pub(crate) async fn create_plan(session: &mut Session, options: &UpOptions) -> Result<PlannedRun> {
    let target_state = session.state.clone();
    create_plan_for(session, target_state, options).await
}

/// Plans a run for `state`: the session's state, with any new certificates or encryption key in `desired`.
pub(crate) async fn create_plan_for(
    session: &mut Session,
    mut state: State,
    options: &UpOptions,
) -> Result<PlannedRun> {
    let certificates = build_desired_certificates(session, &state.desired.certificates, options).await?;
    let (observed, included) =
        futures::join!(observe::observe_cluster(session, &certificates), render::load_included_addons(&session.config));
    let (mut observed, included) = (observed?, included?);
    if !options.trust_state {
        verify_hosts(session, &mut observed)?;
    }
    if session.history.attempted.is_none() {
        session.config.check_for_new_cluster()?;
    }
    infer_default_flags(session, &observed);
    let encryption = Encryption::resolve_desired(&session.config, &state)?;
    let current_encryption = Encryption::from_stored(state.current.encryption_config.as_ref())?;
    let has_data = session.history.completed.is_some() || current_encryption.text().is_some();
    let mut plan = plan::create_plan(&PlanInputs {
        config: &session.config,
        declared: &session.context.file.config,
        history: &session.history,
        observed: &observed,
        certificates: Some(&certificates).filter(|bundle| !bundle.is_empty()),
        encryption: &encryption,
        stored_data_encryption: has_data.then_some(&current_encryption),
        addons: &render::render_addons(&session.config)?.into_iter().chain(included).collect::<Vec<_>>(),
        skip_addons: options.skip_addons,
        update_only: options.update_only && session.history.completed.is_some(),
        check_ports: !options.skip_port_check,
    })?;
    plan.add_warnings(collect_warnings(session, &observed, &certificates));

    // The key of an interrupted encryption change may be in use, so it must remain in the state.
    let pending_encryption = Encryption::from_stored(session.state.desired.encryption_config.as_ref())?;
    if pending_encryption != encryption && !pending_encryption.has_only_keys_of(&current_encryption) {
        state.current.encryption_config = current_encryption.with_readers_of(&pending_encryption).text().cloned();
    }
    // A run that was killed after saving the in-cluster copy, and before saving the local state, had completed. Keep
    // its config in `current`, or the copy would match neither section after this run replaces `desired`.
    let copied_config = observed.api.as_ref().and_then(|api| api.state.as_ref()?.current.config.as_ref());
    if copied_config.is_some()
        && copied_config == session.state.desired.config.as_ref()
        && state.current.config.is_some()
    {
        state.current.config = copied_config.cloned();
    }
    state.desired.config = Some(StoredConfig::new(session.config.config())?);
    state.desired.certificates = certificates;
    state.desired.encryption_config = encryption.text().cloned();
    Ok(PlannedRun { plan, observed, state })
}

/// Returns the certificates to deploy. The bundle is empty for a new cluster, whose plan has a step to generate them.
async fn build_desired_certificates(session: &Session, stored: &Bundle, options: &UpOptions) -> Result<Bundle> {
    let location = session.context.storage.location(Item::Kubeconfig);
    match &options.custom_certificates {
        Some(directory) => {
            certificate_directory::load_custom_certificates(directory, &session.config, stored, &location).await
        }
        None if stored.is_empty() => Ok(Bundle::default()),
        None => pki::ensure_certificates(&session.config, stored, &location).await,
    }
}

/// If the metadata has no default flags for the cluster's version, takes them from the existing containers.
fn infer_default_flags(session: &mut Session, observed: &ObservedCluster) {
    let Some(previous_config) = session.history.get_baseline().filter(|_| !session.config.has_default_flags()) else {
        return;
    };
    for component in Component::ALL {
        if let Some(live) = observed
            .hosts
            .values()
            .find_map(|host| host.backup_containers.get(&component).or(host.get_active_container(component)))
        {
            let flags = if live.spec.entrypoint.is_empty() { &live.spec.cmd } else { &live.spec.entrypoint };
            session.config = session.config.with_inferred_flags(component, flags, previous_config);
        }
    }
}

fn collect_warnings(session: &Session, observed: &ObservedCluster, certificates: &Bundle) -> Vec<String> {
    let config = session.config.config();
    let mut warnings: Vec<_> =
        session.config.warnings().iter().chain(&session.config.hazards()).map(ToString::to_string).collect();
    let unsupported_host =
        observed.hosts.iter().find(|(_, host)| !session.config.supports_docker_version(&host.docker_version));
    if let Some((address, host)) = unsupported_host.filter(|_| config.ignore_docker_version != Some(true)) {
        let version = session.config.version();
        warnings.push(format!(
            "host {address} has Docker {}, which is not known to work with {version}",
            host.docker_version
        ));
    }
    let first_expiry = certificates.list_expiries().into_iter().next();
    if let Some(expiry) =
        first_expiry.filter(|expiry| Timestamp::now().duration_until(expiry.not_after) < pki::EXPIRY_MARGIN)
    {
        warnings
            .push(format!("the certificate {} expires at {}; run `rke cert rotate`", expiry.name, expiry.not_after));
    }
    let one_time_keys = [
        (config.rotate_certificates.is_some(), "rotate_certificates", "cert rotate"),
        (config.rotate_encryption_key == Some(true), "rotate_encryption_key", "encrypt rotate-key"),
        (
            config.restore.as_ref().is_some_and(|restore| restore.restore == Some(true)),
            "restore",
            "etcd snapshot-restore",
        ),
    ];
    let configured_keys = one_time_keys.into_iter().filter(|(is_set, ..)| *is_set);
    warnings
        .extend(configured_keys.map(|(_, key, command)| format!("{key} has no effect in `up`; run `rke {command}`")));
    warnings
}

/// Whether the plan is empty, and a run would change neither the state, its in-cluster copy nor the kubeconfig.
pub(crate) async fn is_up_to_date(
    session: &Session,
    PlannedRun { plan, observed, state }: &PlannedRun,
) -> Result<bool> {
    let final_state = build_final_state(state.clone(), plan);
    let copy_is_current = observed.api.as_ref().is_none_or(|api| api.state.as_ref() == Some(&final_state));
    let kubeconfig = final_state.desired.certificates.render_kubeconfig(&session.config).map(String::into_bytes);
    Ok(plan.steps.is_empty()
        && final_state == session.state
        && copy_is_current
        && session.context.storage.load(Item::Kubeconfig).await? == kubeconfig)
}

/// Returns `ErrorKind::Locked` if another process holds the lock. Waits for a stale lock to expire, and returns `true`
/// if it found one.
pub(crate) async fn wait_for_stale_lock(session: &Session, observed: &ObservedCluster) -> Result<bool> {
    let locked = session
        .iter_all_hosts()
        .find(|host| observed.hosts.get(&host.address).is_some_and(|observed_host| observed_host.locked));
    let Some(host) = locked else { return Ok(false) };
    lock::wait_for_expiry(session.hosts.connect(host).await?.docker()).await.map(|()| true)
}

pub(crate) async fn apply_plan(session: &mut Session, proposal: PlannedRun, options: &UpOptions) -> Result<()> {
    let plan = &proposal.plan;
    let steps = options.approvals.check_actions(&plan.steps)?;
    if !is_up_to_date(session, &proposal).await? {
        session.context.emit(Event::Planned { steps: plan.steps().count() });
        let run = Run::new(session, &proposal);
        if plan.steps.is_empty() {
            proposal.state.save(session.context.storage()).await?;
        }
        apply::execute_plan(&run, &steps).await?;
        let state = build_final_state(run.build_state(), plan);
        session.context.run_activity(None, "save the final state", commit_state(session, &state)).await?;
        session.history = History::from_state(&state, &session.metadata)?;
        session.state = state;
    }
    check_complete(&proposal, options)
}

/// Saves the in-cluster copy before the local state, so that after a crash in between the copy matches `desired`.
async fn commit_state(session: &Session, state: &State) -> Result<()> {
    session.check_not_cancelled()?;
    let certificates = &state.desired.certificates;
    let servers = session.hosts.connect_reachable(session.config.control_plane_hosts().collect()).await;
    if !servers.is_empty() {
        let api = session.connect_kubernetes(certificates).await?;
        let data = json!({STATE_SECRET: BASE64_STANDARD.encode(state.to_compact_bytes())});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": STATE_SECRET}, "data": data});
        retry_until_timeout("the state Secret to be saved", || api.put(SECRETS, &secret)).await?;
        update_state_config_map(session, &api, state).await?;
    }
    state.save(session.context.storage()).await?;
    save_kubeconfig(session, certificates).await
}

/// Older `rke` releases kept the state copy in a ConfigMap, which more users can read than a Secret. This never creates
/// that ConfigMap, and deletes it unless the recurring snapshots still depend on it.
async fn update_state_config_map(session: &Session, api: &Kubernetes, state: &State) -> Result<()> {
    let (path, image) = (format!("{CONFIG_MAPS}/{STATE_SECRET}"), session.config.snapshot_image());
    let has_snapshots =
        session.config.etcd_hosts().next().is_some() && session.config.config().etcd().snapshot != Some(false);
    if !(has_snapshots && render::is_snapshot_image_outdated(image)) {
        return retry_until_timeout("the legacy state ConfigMap to be deleted", || api.delete(&path)).await.map(drop);
    }
    let patch = json!({"data": {STATE_SECRET: String::from_utf8_lossy(&state.to_compact_bytes())}});
    if retry_until_timeout("the legacy state ConfigMap to be updated", || async {
        api.patch(&path, &patch).await.or_absent()
    })
    .await?
    .is_none()
    {
        let warning = format!(
            "recurring snapshots will not contain the state, because {image} is older than v0.1.108; back up the state \
             file, or use newer metadata"
        );
        session.context.warn_with_hints(warning, [&Hint::SaveSnapshot]);
    }
    Ok(())
}

pub(crate) async fn save_kubeconfig(session: &Session, certificates: &Bundle) -> Result<()> {
    match certificates.render_kubeconfig(&session.config) {
        Some(text) => save_if_changed(session.context.storage(), Item::Kubeconfig, text.as_bytes()).await.map(drop),
        None => Ok(()),
    }
}

/// Returns the state after `plan` has been applied. `current` is unchanged if the plan deferred any change.
fn build_final_state(mut state: State, plan: &Plan) -> State {
    if plan.deferred().is_empty() {
        state.current = state.desired.clone();
    }
    state
}

fn check_complete(PlannedRun { plan, observed, .. }: &PlannedRun, options: &UpOptions) -> Result<()> {
    let deferred_lines =
        plan.deferred().iter().filter(|_| !options.update_only).map(|deferred| format!("\n  deferred: {deferred}"));
    let deferred_lines: String = deferred_lines.collect();
    if deferred_lines.is_empty() && plan.unreachable().is_empty() {
        return Ok(());
    }
    let summary = Error::new(
        ErrorKind::Incomplete,
        format!("the run is incomplete: only the safe steps were applied{deferred_lines}"),
    );
    let unreachable = plan.unreachable().iter().filter_map(|host| observed.unreachable.get(&host.host)).cloned();
    Error::join([summary].into_iter().chain(unreachable))
}
