//! Reconstructs the state of a running cluster from its hosts.

use std::time::Duration;

use rancher_sdk_core::text::normalize_pem;

use super::Session;
use super::observe::{read_kubernetes_files, read_state_copy};
use super::waiting::run_concurrently;
use crate::host_file::HostFile;
use crate::pki::{self, Bundle, SSL_DIRECTORY};
use crate::plan::encryption::{self, Encryption};
use crate::plan::paths::CA_PATH;
use crate::remote::kubernetes::Kubernetes;
use crate::remote::transport::Tls;
use crate::render::Component;
use crate::state::{State, StoredConfig};
use crate::storage::Item;
use crate::{Error, ErrorKind, Result, config};

/// An API server whose etcd is down accepts a request and never responds.
const API_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn require_running_state(session: &Session) -> Result<State> {
    let message = "no reachable control-plane host has a cluster's keys";
    read_running_state(session).await?.ok_or_else(|| Error::new(ErrorKind::State, message))
}

/// Returns the state of the cluster on the hosts, or `None` if they have no cluster. The keys are read from the hosts'
/// disks. The rest comes from the in-cluster copy of the state, the stored state or the config, in that order.
pub(crate) async fn read_running_state(session: &Session) -> Result<Option<State>> {
    let disks = read_certificate_directories(session).await?;
    let [on_disk, _] = pki::reassemble_bundles(&Bundle::default(), &disks);
    let Some(identity) = on_disk.get(pki::SERVICE_ACCOUNT) else { return Ok(None) };
    let is_this_cluster = |state: &State| {
        let recorded = state.desired.certificates.get(pki::SERVICE_ACCOUNT);
        state.desired.config.is_some() && recorded.is_some_and(|recorded| recorded.key_pem == identity.key_pem)
    };
    let recorded = fetch_state_copy(session, &on_disk).await.filter(is_this_cluster);
    let mut state = match recorded {
        Some(state) => state,
        None => build_fallback_state(session, Some(&session.state).filter(|state| is_this_cluster(state))).await?,
    };
    state.current.config = state.current.config.or(state.desired.config.clone());

    let [mut newest, mut oldest] = pki::reassemble_bundles(&state.desired.certificates, &disks);
    if newest.get(pki::ADMIN).is_none() {
        newest =
            pki::ensure_certificates(&session.config, &newest, &session.context.storage().location(Item::Kubeconfig))
                .await?;
    }
    for (name, entry) in newest.iter() {
        oldest.0.entry(name.to_owned()).or_insert_with(|| entry.clone());
    }
    (state.desired.certificates, state.current.certificates) = (newest, oldest);
    if !session.config.config().has_api_flag("encryption-provider-config") {
        merge_encryption_keys(&mut state, &disks)?;
    }
    Ok(Some(state))
}

/// Reads the certificate directory of each reachable host that has host-specific keys.
async fn read_certificate_directories(session: &Session) -> Result<Vec<Vec<HostFile>>> {
    let has_own_keys =
        |host: &&config::Host| host.etcd || host.control_plane || session.config.has_kubelet_serving_certificates();
    let reads = session
        .config
        .hosts()
        .iter()
        .filter(has_own_keys)
        .map(|host| async move { (host, read_certificate_directory(session, host).await) });
    let (mut disks, mut failure, mut first_ca) = (Vec::new(), None, None::<(&str, Vec<u8>)>);
    for (host, files) in run_concurrently(session.context.concurrency, reads).await {
        let files = match files {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Connection | ErrorKind::Timeout | ErrorKind::HostKey | ErrorKind::Authentication
                ) =>
            {
                session.context.warn_with_hints(format!("skipping {error:#}"), error.hints());
                failure = Some(error);
                continue;
            }
            files => files?,
        };
        let Some(ca) = files.iter().find(|file| file.path == CA_PATH) else { continue };
        let (other, other_ca) = first_ca.get_or_insert_with(|| (&host.address, ca.content.clone()));
        if *other_ca != ca.content && !pki::has_common_certificate(&ca.content, other_ca) {
            let message = format!("{other} and {} have different CAs, so the config mixes two clusters", host.address);
            return Err(Error::new(ErrorKind::Refused, message));
        }
        disks.push(files);
    }
    failure.filter(|_| disks.is_empty()).map_or(Ok(disks), Err)
}

pub(crate) async fn read_certificate_directory(session: &Session, host: &config::Host) -> Result<Vec<HostFile>> {
    let mut files = read_kubernetes_files(session, host).await?;
    files.retain(|file| file.path.starts_with(SSL_DIRECTORY));
    Ok(files)
}

/// Returns the in-cluster copy of the state, if the API server responds. A node certificate is authorized to read it.
async fn fetch_state_copy(session: &Session, on_disk: &Bundle) -> Option<State> {
    let servers = session.hosts.connect_reachable(session.config.control_plane_hosts().collect()).await;
    let servers: Vec<_> = servers.into_iter().map(|(_, connection)| connection).collect();
    let api = Kubernetes::from_hosts(&servers, &Tls::from_bundle(on_disk, pki::NODE).ok()?).with_timeout(API_TIMEOUT);
    read_state_copy(&api).await.ok()?
}

/// Builds a state from `stored`, or else from the config, with the Kubernetes version that the hosts run.
async fn build_fallback_state(session: &Session, stored: Option<&State>) -> Result<State> {
    let mut state = stored.cloned().unwrap_or_default();
    let expected_config = session.history.get_baseline().filter(|_| stored.is_some()).unwrap_or(&session.config);
    let config = match find_running_image(session).await? {
        Some(image) if image != expected_config.kubernetes_image() => build_config_for_image(session, &image)?,
        _ if stored.is_some() => return Ok(state),
        _ => session.config.clone(),
    };
    state.desired.config = Some(StoredConfig::new(config.config())?);
    state.current.config = None;
    Ok(state)
}

async fn find_running_image(session: &Session) -> Result<Option<String>> {
    for (_, connection) in session.hosts.connect_reachable(session.config.control_plane_hosts().collect()).await {
        if let Some(server) = connection.docker().inspect_container(Component::KubeApiserver.name()).await? {
            return Ok(server.config.and_then(|config| config.image));
        }
    }
    Ok(None)
}

/// Returns the config with the Kubernetes version of `image`. A version is an image tag plus a revision, such as
/// `v1.30.5-rancher1` and `-1`.
fn build_config_for_image(session: &Session, image: &str) -> Result<config::CheckedConfig> {
    let (metadata, mut file) = (session.context.metadata.load_local()?, (*session.context.file).clone());
    let tag = image.rsplit(':').next().unwrap_or_default();
    let version =
        (1..10).rev().map(|revision| format!("{tag}-{revision}")).find(|version| metadata.images(version).is_some());
    let message = format!("the API server is unreachable, and the hosts run {image}; set kubernetes_version to match");
    file.config.kubernetes_version = Some(version.ok_or_else(|| Error::new(ErrorKind::Metadata, message))?);
    file.check(&metadata, None)
}

/// Updates `state` so that it contains every key in the API servers' encryption files.
fn merge_encryption_keys(state: &mut State, disks: &[Vec<HostFile>]) -> Result<()> {
    let files = disks
        .iter()
        .flatten()
        .filter(|file| file.path == encryption::ENCRYPTION_CONFIG_PATH && !normalize_pem(&file.content).is_empty());
    let mut on_disk: Option<Encryption> = None;
    for file in files {
        let encryption_file = Encryption::parse(String::from_utf8_lossy(&file.content).trim_end())?;
        on_disk = Some(on_disk.map(|others| others.with_readers_of(&encryption_file)).unwrap_or(encryption_file));
    }
    let recorded = Encryption::from_stored(state.current.encryption_config.as_ref())?;
    if let Some(on_disk) =
        on_disk.filter(|on_disk| !(on_disk.has_only_keys_of(&recorded) && recorded.has_only_keys_of(on_disk)))
    {
        state.desired.encryption_config = on_disk.text().cloned();
        state.current.encryption_config = on_disk.text().cloned();
    }
    Ok(())
}
