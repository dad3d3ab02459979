//! Certificates that an external CA signs: building the signing requests, and validating the signed certificates.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rancher_sdk_core::Secret;

use super::issue::{add_derived_entries, generate_keys};
use super::profiles::build_profiles;
use super::x509::{self, Certificate};
use super::{Bundle, CA, REQUEST_HEADER_CA, SERVICE_ACCOUNT};
use crate::config::CheckedConfig;
use crate::{Error, ErrorKind, Result};

/// The PEM files that were read from a certificate directory.
pub(crate) struct PemFiles {
    pub directory: PathBuf,
    pub contents: BTreeMap<PathBuf, Secret>,
}

/// A certificate signing request, with the path to write it to.
pub(crate) struct SigningRequest {
    pub path: PathBuf,
    pub pem: String,
    /// The path and PEM of the generated private key. `None` if the directory already contains a key.
    pub new_key: Option<(PathBuf, Secret)>,
}

fn get_certificate_path(directory: &Path, name: &str) -> PathBuf {
    directory.join(format!("{name}.pem"))
}

fn get_key_path(directory: &Path, name: &str) -> PathBuf {
    directory.join(format!("{name}-key.pem"))
}

fn list_bundle_names(config: &CheckedConfig) -> impl Iterator<Item = String> {
    let leaf_names = build_profiles(config).into_iter().map(|profile| profile.name);
    [CA, REQUEST_HEADER_CA, SERVICE_ACCOUNT].map(String::from).into_iter().chain(leaf_names)
}

/// Returns the paths of the files that [`build_signing_requests`] uses if they exist.
pub(crate) fn list_key_paths(config: &CheckedConfig, directory: &Path) -> Vec<PathBuf> {
    build_profiles(config).iter().map(|profile| get_key_path(directory, &profile.name)).collect()
}

/// Returns the paths of the files that [`build_bundle`] uses if they exist.
pub(crate) fn list_bundle_paths(config: &CheckedConfig, directory: &Path) -> Vec<PathBuf> {
    let names = list_bundle_names(config);
    names.flat_map(|name| [get_certificate_path(directory, &name), get_key_path(directory, &name)]).collect()
}

/// Builds a signing request for each certificate that `config` needs, and generates the keys that are not in `files`.
pub(crate) async fn build_signing_requests(config: &CheckedConfig, files: &PemFiles) -> Result<Vec<SigningRequest>> {
    let key_paths = list_key_paths(config, &files.directory);
    let missing_key_count = key_paths.iter().filter(|path| !files.contents.contains_key(*path)).count();
    let mut new_keys = generate_keys(missing_key_count).await?;
    let mut requests = Vec::new();
    for (profile, key_path) in build_profiles(config).into_iter().zip(key_paths) {
        let existing_key = files.contents.get(&key_path);
        let key = existing_key.cloned().or_else(|| new_keys.pop()).unwrap_or_default();
        requests.push(SigningRequest {
            path: files.directory.join(format!("{}-csr.pem", profile.name)),
            pem: x509::create_signing_request(&profile, &key).map_err(|error| error.context(key_path.display()))?,
            new_key: existing_key.is_none().then_some((key_path, key)),
        });
    }
    Ok(requests)
}

/// Builds a complete bundle from `files`. Each certificate must be unexpired, match its key and be signed by its CA.
pub(crate) fn build_bundle(
    files: &PemFiles,
    config: &CheckedConfig,
    existing: &Bundle,
    kubeconfig_location: &str,
) -> Result<Bundle> {
    let (mut bundle, directory) = (Bundle::default(), &files.directory);
    for name in list_bundle_names(config) {
        add_key_pair(files, &name, &mut bundle)?;
    }
    let report_missing = |path: &Path| Error::new(ErrorKind::Certificate, format!("{} is missing", path.display()));
    let ca = bundle.get(CA).ok_or_else(|| report_missing(&get_certificate_path(directory, CA)))?;
    if bundle.get(REQUEST_HEADER_CA).is_none() {
        bundle.insert(REQUEST_HEADER_CA, ca.certificate_pem.clone(), Secret::default());
    }
    for leaf in build_profiles(config) {
        let path = get_certificate_path(directory, &leaf.name);
        let entry = bundle.get(&leaf.name).ok_or_else(|| report_missing(&path))?;
        if !entry.has_key() {
            return Err(report_missing(&get_key_path(directory, &leaf.name)));
        }
        check_chain(&entry.certificate_pem, &bundle.require_entry(leaf.signer)?.certificate_pem, leaf.signer)
            .map_err(|error| error.context(path.display()))?;
    }
    // A new key would invalidate every service account token.
    if let (None, Some(entry)) = (bundle.get(SERVICE_ACCOUNT), existing.get(SERVICE_ACCOUNT)) {
        bundle.0.insert(SERVICE_ACCOUNT.to_owned(), entry.clone());
    }
    add_derived_entries(config, &mut bundle, kubeconfig_location)?;
    Ok(bundle)
}

fn add_key_pair(files: &PemFiles, name: &str, bundle: &mut Bundle) -> Result<()> {
    let (path, key_path) = (get_certificate_path(&files.directory, name), get_key_path(&files.directory, name));
    let Some(pem) = files.contents.get(&path).map(Secret::expose) else { return Ok(()) };
    let certificate = Certificate::parse_first(pem).map_err(|error| error.context(path.display()))?;
    let key = files.contents.get(&key_path);
    if let Some(key) = key {
        certificate.check_key(key).map_err(|error| error.context(key_path.display()))?;
    }
    let chain = Certificate::parse_all(pem.as_bytes()).iter().map(Certificate::to_pem).collect();
    bundle.insert(name, chain, key.cloned().unwrap_or_default());
    Ok(())
}

fn check_chain(leaf_pem: &str, ca_pem: &str, ca_name: &str) -> Result<()> {
    let (chain, authorities) = (Certificate::parse_all(leaf_pem.as_bytes()), Certificate::parse_all(ca_pem.as_bytes()));
    if let Some(expired) = chain.iter().find(|certificate| certificate.not_after < Timestamp::now()) {
        return Err(Error::new(ErrorKind::Certificate, format!("the certificate expired at {}", expired.not_after)));
    }
    if !chain.iter().any(|certificate| authorities.iter().any(|ca| certificate.is_signed_by(ca))) {
        return Err(Error::new(ErrorKind::Certificate, format!("the certificate is not signed by {ca_name}")));
    }
    Ok(())
}
