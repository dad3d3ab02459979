//! Rebuilds the state from the hosts, and the kubeconfig from the state.

use crate::config::ConfigChange;
use crate::engine::running_state::require_running_state;
use crate::engine::stale_state::compare_effective;
use crate::engine::{ClusterContext, Session};
use crate::pki::{self, Bundle};
use crate::state::State;
use crate::storage::Item;
use crate::{Error, ErrorKind, Hint, Result, config};

/// The result of recovering the state or the kubeconfig.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecoveredFile {
    /// The location of the file in the storage.
    pub location: String,
    /// The location of the backup of the previous content, if that content was different.
    pub backup: Option<String>,
    /// For a recovered state: the differences from the running cluster's config, which `up` would apply.
    pub config_changes: Vec<ConfigChange>,
}

pub(crate) async fn recover_state(context: ClusterContext) -> Result<RecoveredFile> {
    let session = Session::open_leniently(&context).await?;
    let state = context.run_activity(None, "read the state from the hosts", require_running_state(&session)).await?;
    let mut recovered = replace_item(&context, Item::State, &state.to_file_bytes()).await?;
    if let Some(running) = state.current.config.map(|stored| stored.parse()).transpose()? {
        let config = context.file.check(&session.metadata, Some(&running))?;
        recovered.config_changes = config.redact_changes(compare_effective(&running, config.config()));
    }
    session.hosts.connector.finish().await?;
    recover_kubeconfig(&context).await.map(|_| recovered)
}

pub(crate) async fn recover_kubeconfig(context: &ClusterContext) -> Result<RecoveredFile> {
    let State { desired, current } = State::load_required(context.storage()).await?;
    let names = [pki::CA, pki::ADMIN];
    let is_expired = |bundle: &Bundle| names.iter().any(|name| pki::rotation::has_expired(bundle, name));
    let certificates = ([&current.certificates, &desired.certificates].into_iter())
        .filter(|bundle| names.iter().all(|name| bundle.get(name).is_some()))
        .min_by_key(|bundle| is_expired(bundle))
        .ok_or_else(|| Error::new(ErrorKind::State, "the state has no kube-ca or no kube-admin certificate"))?;
    if is_expired(certificates) {
        context.warn_with_hints("the state's admin or CA certificate has expired", [&Hint::RotateCertificates]);
    }
    let mut kubeconfig = None;
    for stored in [&current.config, &desired.config].into_iter().flatten() {
        let config = config::CheckedConfig::from_state(&stored.parse()?, &crate::metadata::Metadata::built_in())?;
        kubeconfig = kubeconfig.or_else(|| certificates.render_kubeconfig(&config));
    }
    let kubeconfig = kubeconfig.ok_or_else(|| Error::new(ErrorKind::State, "the state has no control plane"))?;
    replace_item(context, Item::Kubeconfig, kubeconfig.as_bytes()).await
}

async fn replace_item(context: &ClusterContext, item: Item, content: &[u8]) -> Result<RecoveredFile> {
    let mut backup = None;
    if context.storage().load(item).await?.as_deref() != Some(content) {
        backup = context.storage().back_up(item).await?;
        context.storage().save(item, content).await?;
    }
    Ok(RecoveredFile { location: context.storage().location(item), backup, config_changes: vec![] })
}
