//! Rotates certificates by running `up` with a new bundle. Also lists expiry times and generates signing requests.

use std::path::{Path, PathBuf};

use crate::config::CheckedConfig;
use crate::engine::cleanup::{restart_system_pods, wait_for_published_ca};
use crate::engine::converge::{converge, create_plan};
use crate::engine::stale_state::{compare_effective, with_access_settings};
use crate::engine::{ClusterContext, Outputs, Session, UpOptions};
use crate::pki::rotation::{self, has_new_key};
use crate::pki::{self, Bundle, Expiry, Service};
use crate::plan::{Effect, Step, collect_losses};
use crate::state::State;
use crate::storage::{Item, certificate_directory};
use crate::{Error, ErrorKind, Hint, Result};

/// Selects the certificates to replace. Each gets a new key, and expired certificates are always replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "rotateCertificates", alias = "rotate_certificates")]
pub enum Rotation {
    /// All certificates except the CAs. The service account signing key never changes.
    #[default]
    Leaves,
    /// The certificates of these components.
    Services(Vec<Service>),
    /// Both CAs, and every certificate that they have signed.
    #[doc(alias = "caCertificates", alias = "ca_certificates")]
    Authorities,
}

fn create_rejection(reason: &str) -> Error {
    Error::new(ErrorKind::Refused, format!("cannot rotate certificates: {reason}"))
}

pub(crate) async fn rotate_certificates(
    context: ClusterContext,
    rotation: Rotation,
    options: UpOptions,
) -> Result<Outputs> {
    let options = UpOptions { skip_addons: true, ..options };
    let mut session = Session::open(&context).await?;
    if session.history.completed.is_none() {
        return Err(create_rejection("the state has no running cluster")
            .with_hint(Hint::Up)
            .with_hint(Hint::RecoverState));
    }
    if !session.state.desired.certificates.require_entry(pki::CA)?.has_key() {
        return Err(create_rejection("the CA's key is not in the state").with_hint(Hint::UseCustomCertificates));
    }
    session.lock().await?;
    let outcome = run_rotation(&mut session, &rotation, &options).await;
    session.close(outcome).await?;
    Outputs::new(&session.config, &session.state)
}

pub(crate) async fn list_certificate_expiries(context: &ClusterContext) -> Result<Vec<Expiry>> {
    let State { desired, current } = State::load_required(context.storage()).await?;
    // During a rotation, a host may have the certificate from either section.
    let mut expiries = [current.certificates.list_expiries(), desired.certificates.list_expiries()].concat();
    expiries.sort_by_key(|expiry| expiry.not_after);
    let mut names = std::collections::BTreeSet::new();
    expiries.retain(|expiry| names.insert(expiry.name.clone()));
    Ok(expiries)
}

pub(crate) async fn generate_csrs(context: &ClusterContext, directory: &Path) -> Result<Vec<PathBuf>> {
    certificate_directory::generate_csrs(&context.file.check(&context.metadata.load_local()?, None)?, directory).await
}

async fn run_rotation(session: &mut Session, rotation: &Rotation, options: &UpOptions) -> Result<()> {
    let (old, stored) = (session.state.current.certificates.clone(), session.state.desired.certificates.clone());
    let location = session.context.storage().location(Item::Kubeconfig);
    let was_replacing_ca = rotation::is_replacing_ca(&old) || rotation::is_replacing_ca(&stored);
    let replaces_ca = was_replacing_ca || *rotation == Rotation::Authorities;
    let has_expired = |bundle: &Bundle| bundle.iter().any(|(name, _)| rotation::has_expired(bundle, name));
    // With expired certificates, `up` cannot apply pending edits first, so they stay pending.
    if has_expired(&stored) || has_expired(&old) {
        use_stored_config(session, options).await?;
    } else {
        check_rotatable(session, replaces_ca).await?;
    }

    if rotation::has_expired_ca(&stored) {
        if !replaces_ca {
            return Err(create_rejection("the CA has expired, so it must be replaced too").with_hint(Hint::RotateCa));
        }
        deploy_certificates(
            session,
            rotation::replace_ca_in_one_round(&session.config, &stored, &location).await?,
            options,
        )
        .await?;
        return propagate_new_ca(session).await;
    }
    // The state stores only two generations of keys, so an interrupted rotation must finish before a new one starts.
    let is_interrupted = was_replacing_ca || stored.iter().any(|(name, _)| has_new_key(&old, &stored, name));
    if is_interrupted {
        deploy_certificates(
            session,
            rotation::renew_certificates(&session.config, &stored, &location, |_| false).await?,
            options,
        )
        .await?;
    }
    if replaces_ca {
        let is_done = has_new_key(&old, &stored, pki::CA) || was_replacing_ca;
        return replace_ca(session, is_done && !rotation::is_replacing_ca(&stored), options).await;
    }
    let is_selected = |name: &str| match rotation {
        _ if has_new_key(&old, &stored, name) => false,
        Rotation::Services(services) => services.iter().any(|service| service.owns_certificate(name)),
        _ => true,
    };
    let renewed =
        rotation::renew_certificates(&session.config, &session.state.desired.certificates, &location, is_selected)
            .await?;
    deploy_certificates(session, renewed, options).await
}

async fn replace_ca(session: &mut Session, mut is_done: bool, options: &UpOptions) -> Result<()> {
    let location = session.context.storage().location(Item::Kubeconfig);
    while !is_done {
        let previous = &session.state.desired.certificates;
        let bundle = rotation::advance_ca_rotation(&session.config, previous, &location).await?;
        // Pods read the CA only at startup, so they must restart before the API server presents the new CA.
        if has_new_key(previous, &bundle, pki::CA) {
            propagate_new_ca(session).await?;
        }
        is_done = !rotation::is_replacing_ca(&bundle);
        deploy_certificates(session, bundle, options).await?;
    }
    Ok(())
}

async fn propagate_new_ca(session: &Session) -> Result<()> {
    session.context.warn(
        "pods read the API server's CA only at startup; restart your workloads, and distribute the new kubeconfig",
    );
    let restart = async {
        wait_for_published_ca(session).await?;
        restart_system_pods(session).await
    };
    session.context.run_activity(None, "restart the system pods", restart).await
}

async fn deploy_certificates(session: &mut Session, certificates: Bundle, options: &UpOptions) -> Result<()> {
    let mut target_state = session.state.clone();
    target_state.desired.certificates = certificates;
    converge(session, target_state, options).await
}

/// Replaces the session's config with that of the last completed run, keeping only the file's SSH settings.
async fn use_stored_config(session: &mut Session, options: &UpOptions) -> Result<()> {
    let (Some(completed), Some(attempted)) = (&session.history.completed, &session.history.attempted) else {
        return Ok(());
    };
    let adopt = |stored: &CheckedConfig| {
        let config = with_access_settings(stored.config().clone(), session.config.config());
        let config = CheckedConfig::from_state(&config, &session.metadata)?;
        Ok::<_, Error>(if session.context.in_docker { config.to_dind_config() } else { config })
    };
    let (completed, attempted) = (adopt(completed)?, adopt(attempted)?);
    if !compare_effective(completed.config(), attempted.config()).is_empty() {
        session.config = completed;
        if collect_losses(&create_plan(session, options).await?.plan.steps).is_empty() {
            return Ok(());
        }
        // An interrupted run has added hosts or upgraded a server, and undoing that would be destructive.
    }
    session.config = attempted;
    Ok(())
}

async fn check_rotatable(session: &mut Session, replaces_ca: bool) -> Result<()> {
    let plan = create_plan(session, &UpOptions::default()).await?.plan;
    let follows_edit =
        |step: &Step| step.effect() == Effect::Remove || step.reasons().iter().any(|reason| reason.field.is_some());
    let adds_host = session.history.get_baseline().is_some_and(|previous_config| {
        session.config.hosts().iter().any(|host| previous_config.host(&host.address).is_none())
    });
    if adds_host || plan.steps().any(follows_edit) {
        return Err(create_rejection("the config has changes pending").with_hint(Hint::ApplyPendingChanges));
    }
    match plan.unreachable().first().filter(|_| replaces_ca) {
        Some(unreachable) => Err(create_rejection(&format!(
            "replacing the CA requires every host, and {} is unreachable: {}",
            unreachable.host, unreachable.error
        ))),
        None => Ok(()),
    }
}
