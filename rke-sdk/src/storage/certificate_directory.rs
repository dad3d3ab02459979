//! Reads and writes the directory that contains a user's custom certificates, keys and signing requests.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use rancher_sdk_core::text::normalize_pem;

use super::{read_file_with_limit, write_private_file};
use crate::config::CheckedConfig;
use crate::error::OrError;
use crate::pki::Bundle;
use crate::pki::custom::{self, PemFiles};
use crate::{ErrorKind, Result};

/// Writes `NAME-key.pem` and `NAME-csr.pem` for each certificate that `config` needs, and returns the paths of the
/// signing requests. A key that already exists in `directory` is reused.
pub(crate) async fn generate_csrs(config: &CheckedConfig, directory: &Path) -> Result<Vec<PathBuf>> {
    let message = format!("cannot create {}", directory.display());
    tokio::fs::create_dir_all(directory).await.or_error(ErrorKind::Storage, message)?;
    let existing_keys = read_pem_files(directory, custom::list_key_paths(config, directory)).await?;
    let mut request_paths = Vec::new();
    for request in custom::build_signing_requests(config, &existing_keys).await? {
        if let Some((path, key)) = request.new_key {
            write_private_file(path, key.into_exposed().into()).await?;
        }
        write_private_file(request.path.clone(), request.pem.into()).await?;
        request_paths.push(request.path);
    }
    Ok(request_paths)
}

/// Reads the certificates and keys in `directory`, validates them, and returns them as a complete bundle.
pub(crate) async fn load_custom_certificates(
    directory: &Path,
    config: &CheckedConfig,
    existing: &Bundle,
    kubeconfig_location: &str,
) -> Result<Bundle> {
    let files = read_pem_files(directory, custom::list_bundle_paths(config, directory)).await?;
    custom::build_bundle(&files, config, existing, kubeconfig_location)
}

/// Skips the `paths` that do not exist.
async fn read_pem_files(directory: &Path, paths: Vec<PathBuf>) -> Result<PemFiles> {
    let mut files = PemFiles { directory: directory.to_owned(), contents: Default::default() };
    for path in paths {
        let content = match read_file_with_limit(&path).await {
            Err(error) if error.kind() == NotFound => continue,
            result => result.or_error(ErrorKind::Storage, format!("cannot read {}", path.display()))?,
        };
        files.contents.insert(path, normalize_pem(&content).into());
    }
    Ok(files)
}
