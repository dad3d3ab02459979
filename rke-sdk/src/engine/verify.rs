//! Verifies, before planning, that the hosts run the cluster that the state describes.

use super::{Session, stale_state};
use crate::models::ClusterConfig;
use crate::pki::{self, SSL_DIRECTORY};
use crate::plan::encryption::Encryption;
use crate::plan::observed::{ObservedCluster, ObservedHost};
use crate::plan::paths::CA_PATH;
use crate::render::Component;
use crate::state::{ClusterState, State};
use crate::storage::Item;
use crate::{Error, ErrorKind, Hint, Result, config};

/// The keys that a running control plane uses, and that a stale state would overwrite.
const CONTROL_PLANE_KEYS: [&str; 6] =
    [pki::APISERVER, pki::SERVICE_ACCOUNT, pki::CONTROLLER_MANAGER, pki::SCHEDULER, pki::NODE, pki::PROXY];

/// Returns an error if `observed` does not match the state. A removed host that has since joined another cluster is
/// dropped from `observed`, as if it were unreachable.
pub(crate) fn verify_hosts(session: &Session, observed: &mut ObservedCluster) -> Result<()> {
    for host in session.history.list_removed_hosts(&session.config) {
        if observed.hosts.get(&host.address).is_some_and(|observed_host| has_other_ca(&session.state, observed_host)) {
            observed.hosts.remove(&host.address);
        }
    }
    // Existing hosts are checked first: if they match the state, a mismatch on a new host means a wrong address.
    let (known, added): (Vec<_>, Vec<_>) =
        session.config.hosts().iter().partition(|host| session.history.has_host(&host.address));
    for host in known.into_iter().chain(added) {
        let Some(observed_host) = observed.hosts.get(&host.address) else { continue };
        if let Some(problem) = find_mismatch(&session.state, host, observed_host)? {
            return Err(create_host_mismatch_error(session, host, &problem, observed));
        }
    }
    let changes =
        session.config.redact_changes(stale_state::find_newer_changes(&session.state, observed, &session.metadata));
    if changes.is_empty() {
        return Ok(());
    }
    let lines: String = changes.iter().map(|change| format!("\n  {change}")).collect();
    let problem = "the in-cluster copy of the state has a different config";
    Err(create_state_mismatch_error(session, problem).with_suffix(&format!(". Local state -> cluster:{lines}")))
}

/// Returns a `Config` error if `host` is new and another host runs the state's cluster, and otherwise a `State` error.
pub(super) fn create_host_mismatch_error(
    session: &Session,
    host: &config::Host,
    problem: &str,
    observed: &ObservedCluster,
) -> Error {
    let has_own_ca = |observed_host: &ObservedHost| {
        observed_host.files.contains_key(CA_PATH) && !has_other_ca(&session.state, observed_host)
    };
    let is_foreign = !observed.hosts.get(&host.address).is_some_and(has_own_ca);
    if is_foreign && !session.history.has_host(&host.address) && observed.hosts.values().any(has_own_ca) {
        let message = format!("{problem}, so it cannot be added. Nothing was changed; check its address in `nodes`");
        return Error::new(ErrorKind::Config, message).with_host(&host.address);
    }
    create_state_mismatch_error(session, problem).with_host(&host.address)
}

fn create_state_mismatch_error(session: &Session, problem: &str) -> Error {
    let location = session.context.storage.location(Item::State);
    let diagnosis = if session.state.desired.certificates.is_empty() {
        "is missing"
    } else {
        "is stale or belongs to another cluster"
    };
    Error::new(ErrorKind::State, format!("{problem}, so {location} {diagnosis}. Nothing was changed"))
        .with_hint(Hint::RecoverState)
}

pub(crate) fn is_state_ca(state: &State, pem: &[u8]) -> bool {
    let known = [&state.desired, &state.current].into_iter().filter_map(|section| section.certificates.get(pki::CA));
    known.into_iter().any(|ca| pki::has_common_certificate(&ca.certificate_pem, pem))
}

pub(super) fn has_other_ca(state: &State, host: &ObservedHost) -> bool {
    host.files.get(CA_PATH).is_some_and(|ca| !is_state_ca(state, &ca.content))
}

pub(super) fn find_mismatch(
    state: &State,
    host: &config::Host,
    observed_host: &ObservedHost,
) -> Result<Option<String>> {
    if !observed_host.has_no_containers() && state.desired.certificates.is_empty() {
        return Ok(Some("the host already runs a cluster".into()));
    }
    if has_other_ca(state, observed_host) {
        return Ok(Some("the host runs a cluster with another CA".into()));
    }
    let mut in_use = vec![];
    in_use.extend(observed_host.get_active_container(Component::Etcd).map(|_| host.get_etcd_certificate_name()));
    in_use.extend(
        observed_host
            .get_active_container(Component::KubeApiserver)
            .into_iter()
            .flat_map(|_| CONTROL_PLANE_KEYS.map(String::from)),
    );
    for name in in_use {
        let known: Vec<_> =
            [&state.desired, &state.current].iter().filter_map(|section| section.certificates.get(&name)).collect();
        let key = observed_host
            .get_file_text(&format!("{SSL_DIRECTORY}/{name}-key.pem"))
            .filter(|key| key.trim_end().ends_with("KEY-----"));
        if key.is_some_and(|key| {
            !known.is_empty() && !known.iter().any(|entry| entry.key_pem.expose().trim() == key.trim())
        }) {
            return Ok(Some(format!("the host has a different key for {name}")));
        }
    }
    let stored = |section: &ClusterState| Encryption::from_stored(section.encryption_config.as_ref());
    let known = stored(&state.desired)?.with_readers_of(&stored(&state.current)?);
    // Evaluated lazily: parsing the config for each of a thousand workers would dominate the run time.
    let is_managed = || {
        state
            .desired
            .config
            .as_ref()
            .and_then(|config| config.parse().ok())
            .is_none_or(|config| !has_encryption_provider_flag(&config))
    };
    let has_other_key = observed_host.get_active_container(Component::KubeApiserver).is_some()
        && is_managed()
        && observed_host.parse_encryption()?.is_some_and(|file| !file.has_only_keys_of(&known));
    Ok(has_other_key.then(|| "the host encrypts Secrets with a key that is not in the state".into()))
}

/// Whether the config sets `encryption-provider-config`, so that the user manages the encryption file.
fn has_encryption_provider_flag(config: &ClusterConfig) -> bool {
    let server = config.services.as_ref().and_then(|services| services.kube_api.as_ref());
    server
        .and_then(|server| server.extra_args.as_ref())
        .is_some_and(|flags| flags.contains_key("encryption-provider-config"))
}
