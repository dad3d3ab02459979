//! Reconciles a bundle with a config. Certificates that are still correct are not changed.

use std::collections::BTreeSet;
use std::num::NonZero;

use futures::{StreamExt, TryStreamExt, stream};
use rancher_sdk_core::Secret;
use rancher_sdk_core::text::normalize_pem;

use super::profiles::{Profile, build_profiles};
use super::x509::{self, Certificate};
use super::{
    APISERVER, Bundle, CA, ETCD_CLIENT, ETCD_CLIENT_CA, ETCD_PREFIX, Entry, KUBELET_PREFIX, NODE, PROXY,
    REQUEST_HEADER_CA, SERVICE_ACCOUNT,
};
use crate::config::CheckedConfig;
use crate::error::OrError;
use crate::{Error, ErrorKind, Hint, Result};

/// Issues each certificate that is missing or has the wrong SANs, reusing its key. An empty bundle gets new CAs.
pub(crate) async fn ensure_certificates(
    config: &CheckedConfig,
    existing: &Bundle,
    kubeconfig_location: &str,
) -> Result<Bundle> {
    if !existing.is_empty() {
        // The hosts trust only the existing CA, so a missing one must not be regenerated.
        existing.require_entry(CA)?;
    }
    let mut bundle = existing.clone();
    let (authorities, leaves) =
        (list_missing_authorities(existing).collect::<Vec<_>>(), list_profiles_to_issue(config, existing));
    let old_key = |name: &str| existing.get(name).filter(|entry| entry.has_key()).map(|entry| entry.key_pem.clone());
    // In a new cluster `rke` uses one key for kube-node and kube-proxy. That is safe, since every host has both.
    let shares_key = |name: &str| name == NODE && existing.is_empty();

    let missing_key_count =
        leaves.iter().filter(|leaf| old_key(&leaf.name).is_none() && !shares_key(&leaf.name)).count();
    let mut keys = generate_keys(authorities.len() + missing_key_count).await?;
    for (name, key) in authorities.into_iter().zip(keys.split_off(missing_key_count)) {
        bundle.insert(name, x509::self_sign_ca(name, &key)?, key);
    }
    let mut requests: Vec<(Profile, Secret, Entry)> = Vec::new();
    for leaf in leaves {
        let shared = requests.iter().find(|(other, ..)| shares_key(&leaf.name) && other.name == PROXY);
        let key = old_key(&leaf.name).or(shared.map(|(_, key, _)| key.clone())).or_else(|| keys.pop());
        let signer = get_signer(&bundle, &leaf)?.clone();
        requests.push((leaf, key.unwrap_or_default(), signer));
    }
    bundle.0.extend(map_in_parallel(requests, issue_certificate).await?);

    remove_obsolete_entries(config, &mut bundle);
    add_derived_entries(config, &mut bundle, kubeconfig_location)?;
    Ok(bundle)
}

/// Adds the derived entries: the service account key (a copy of the API server's), the external etcd certificates
/// from the config, and the admin kubeconfig.
pub(super) fn add_derived_entries(
    config: &CheckedConfig,
    bundle: &mut Bundle,
    kubeconfig_location: &str,
) -> Result<()> {
    if bundle.get(SERVICE_ACCOUNT).is_none_or(|entry| !entry.has_key()) {
        let apiserver = bundle.require_entry(APISERVER)?.clone();
        bundle.insert(SERVICE_ACCOUNT, apiserver.certificate_pem, apiserver.key_pem);
    }
    if let Some(etcd) = config.get_external_etcd() {
        let [ca, certificate, key] = [etcd.ca_cert, etcd.cert, etcd.key].map(|pem| normalize_pem(pem.as_bytes()));
        let key = Secret::new(key);
        Certificate::parse_first(&ca).map_err(|error| error.context("services.etcd.ca_cert"))?;
        let client = Certificate::parse_first(&certificate).map_err(|error| error.context("services.etcd.cert"))?;
        client.check_key(&key).map_err(|error| error.context("services.etcd.key"))?;
        // `rke` stores only the first certificate of a chain and re-encodes the key. Its entries are valid, and
        // replacing them would restart the API server.
        for (name, pem, key) in [(ETCD_CLIENT_CA, ca, Secret::default()), (ETCD_CLIENT, certificate, key)] {
            let chain = Certificate::parse_all(pem.as_bytes());
            let stored = bundle.get(name).map(|entry| Certificate::parse_all(entry.certificate_pem.as_bytes()));
            if stored.is_none_or(|stored| stored != chain && stored != chain[..1]) {
                bundle.insert(name, chain.iter().map(Certificate::to_pem).collect(), key);
            }
        }
    }
    bundle.embed_kubeconfig(config, kubeconfig_location);
    Ok(())
}

fn list_missing_authorities(bundle: &Bundle) -> impl Iterator<Item = &'static str> {
    [CA, REQUEST_HEADER_CA].into_iter().filter(|name| bundle.get(name).is_none())
}

fn list_profiles_to_issue(config: &CheckedConfig, bundle: &Bundle) -> Vec<Profile> {
    let mut profiles = build_profiles(config);
    profiles.retain(|profile| {
        match (bundle.get(&profile.name).map(Entry::parse_certificate), bundle.get(profile.signer)) {
            // A certificate from an external CA cannot be reissued, so its SANs are not checked.
            (Some(Ok(certificate)), Some(signer)) => signer.has_key() && !profile.matches_names(&certificate.names),
            _ => true,
        }
    });
    profiles
}

fn get_signer<'a>(bundle: &'a Bundle, leaf: &Profile) -> Result<&'a Entry> {
    let signer = bundle.require_entry(leaf.signer)?;
    if signer.has_key() {
        return Ok(signer);
    }
    let message = format!("cannot issue {}: the state has no private key for its CA {}", leaf.name, leaf.signer);
    Err(Error::new(ErrorKind::Certificate, message)
        .with_hint(Hint::GenerateCsrs)
        .with_hint(Hint::UseCustomCertificates))
}

fn issue_certificate((profile, key, signer): (Profile, Secret, Entry)) -> Result<(String, Entry)> {
    let pem = x509::sign_certificate(&profile, &key, &signer)
        .map_err(|error| error.context(format!("cannot issue {}", profile.name)))?;
    Ok((profile.name.clone(), Entry::new(&profile.name, pem, key)))
}

fn remove_obsolete_entries(config: &CheckedConfig, bundle: &mut Bundle) {
    let mut desired_names: BTreeSet<_> = build_profiles(config).into_iter().map(|profile| profile.name).collect();
    if config.get_external_etcd().is_some() {
        desired_names.extend([ETCD_CLIENT, ETCD_CLIENT_CA].map(String::from));
    }
    bundle.0.retain(|name, _| {
        desired_names.contains(name) || !(name.starts_with(ETCD_PREFIX) || name.starts_with(KUBELET_PREFIX))
    });
}

pub(super) async fn generate_keys(count: usize) -> Result<Vec<Secret>> {
    map_in_parallel(vec![(); count], |()| x509::generate_key()).await
}

/// Runs `function` on blocking threads, one per CPU. The results are in no particular order.
async fn map_in_parallel<I: Send + 'static, O: Send + 'static>(
    inputs: Vec<I>,
    function: fn(I) -> Result<O>,
) -> Result<Vec<O>> {
    let spawn = |input| async move {
        tokio::task::spawn_blocking(move || function(input))
            .await
            .or_error(ErrorKind::Cancelled, "the async runtime is shutting down")?
    };
    let tasks: Vec<_> = inputs.into_iter().map(spawn).collect();
    let cpu_count = std::thread::available_parallelism().map_or(1, NonZero::get);
    stream::iter(tasks).buffer_unordered(cpu_count).try_collect().await
}
