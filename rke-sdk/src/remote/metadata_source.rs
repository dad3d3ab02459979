//! Loading of the metadata from a file or a URL, with a download cache.

use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest;

use crate::config::accessors::get_non_empty;
use crate::config::{CheckedConfig, input};
use crate::error::OrError;
use crate::metadata::{self, Metadata};
use crate::models::ClusterConfig;
use crate::remote::download;
use crate::render::{self, AddonKind};
use crate::{ErrorKind, Result};

const MAX_BYTES: usize = 128 << 20;
/// The age at which the cache is refreshed. If the download fails, the stale copy is used.
const CACHE_TTL: Duration = Duration::from_secs(24 * 3600);

/// A file or a URL with Rancher's `data.json`.
#[derive(Clone)]
pub struct MetadataSource {
    location: Location,
    cache_directory: Option<PathBuf>,
}

#[derive(Clone)]
enum Location {
    Loaded(Metadata),
    File(PathBuf),
    Url(String),
}

impl MetadataSource {
    /// Where Rancher publishes the last metadata that has versions for RKE.
    pub const DEFAULT_URL: &str = metadata::DEFAULT_URL;

    /// The path or URL in `RANCHER_METADATA_URL`, or else [`DEFAULT_URL`](Self::DEFAULT_URL).
    pub fn from_env() -> Self {
        let location = std::env::var_os("RANCHER_METADATA_URL").filter(|location| !location.is_empty());
        let location = location.unwrap_or_else(|| Self::DEFAULT_URL.into());
        location.to_str().filter(|text| download::is_url(text)).map_or_else(|| Self::file(&location), Self::url)
    }

    /// Creates a source that reads the file at `path`.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { location: Location::File(path.into()), cache_directory: None }
    }

    /// Creates a source that downloads `url`, cached in `rke-sdk` under `XDG_CACHE_HOME` or `~/.cache`.
    pub fn url(url: impl Into<String>) -> Self {
        let cache_root = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let cache_root = cache_root.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        Self {
            location: Location::Url(url.into()),
            cache_directory: cache_root.map(|cache_root| cache_root.join("rke-sdk")),
        }
    }

    /// Creates a source that has only the built-in table.
    pub fn built_in() -> Self {
        Metadata::built_in().into()
    }

    /// Sets the cache directory. `None` disables the cache.
    #[must_use]
    pub fn with_cache_directory(self, cache_directory: Option<PathBuf>) -> Self {
        Self { cache_directory, ..self }
    }

    /// Loads the metadata without network access: the file, or the cached download, or else the built-in table.
    ///
    /// # Errors
    /// If the source is a file that is missing or malformed.
    pub fn load_local(&self) -> Result<Metadata> {
        let read = |path: &Path| Metadata::from_json(&input::read_file(path, MAX_BYTES)?);
        match &self.location {
            Location::Loaded(metadata) => Ok(metadata.clone()),
            Location::File(path) => {
                read(path).or_error(ErrorKind::Metadata, format_args!("cannot use {} as metadata", path.display()))
            }
            Location::Url(_) => {
                Ok(self.get_cache_path().and_then(|path| read(&path).ok()).unwrap_or_else(Metadata::built_in))
            }
        }
    }

    /// Loads the metadata, and downloads it unless the cached copy is less than 24 hours old.
    ///
    /// # Errors
    /// If the metadata cannot be read or downloaded, and no stale copy is cached.
    pub async fn load(&self) -> Result<Metadata> {
        let local = self.load_local_async().await?;
        self.refresh_if_stale(local, None).await
    }

    /// Loads the metadata that applying `config` needs. The network is not used for a `running` cluster whose version
    /// and built-in add-ons are unchanged.
    ///
    /// # Errors
    /// As [`load`](Self::load), if the metadata is needed.
    pub async fn load_for_config(&self, config: &ClusterConfig, running: Option<&ClusterConfig>) -> Result<Metadata> {
        let local = self.load_local_async().await?;
        let pinned_version = get_non_empty(&config.kubernetes_version);
        let keeps_version = running.is_some_and(|running| {
            pinned_version.is_none() || pinned_version == get_non_empty(&running.kubernetes_version)
        });
        match running {
            Some(running)
                if keeps_version && (local.has_templates() || are_addons_unchanged(config, running, &local)) =>
            {
                Ok(local)
            }
            _ => self.refresh_if_stale(local, pinned_version).await,
        }
    }

    async fn load_local_async(&self) -> Result<Metadata> {
        let source = self.clone();
        let task = tokio::task::spawn_blocking(move || source.load_local());
        task.await.or_error(ErrorKind::Cancelled, "the task that reads the metadata was cancelled")?
    }

    async fn refresh_if_stale(&self, local: Metadata, desired_version: Option<&str>) -> Result<Metadata> {
        let Location::Url(url) = &self.location else { return Ok(local) };
        let age = self.get_cache_path().and_then(|path| path.metadata().ok()?.modified().ok()?.elapsed().ok());
        let has_version = desired_version.is_none_or(|version| local.images(version).is_some());
        if local.has_templates() && has_version && age.is_some_and(|age| age < CACHE_TTL) {
            return Ok(local);
        }
        match self.download_and_cache(url).await {
            Err(_) if local.has_templates() => Ok(local),
            Err(cause) => {
                let error = metadata::create_missing_metadata_error(
                    "create or upgrade a cluster, or to change a built-in add-on",
                );
                Err(error.with_retryable(cause.is_retryable()).with_source(cause))
            }
            downloaded => downloaded,
        }
    }

    async fn download_and_cache(&self, url: &str) -> Result<Metadata> {
        let content = download::download_bytes(url, MAX_BYTES, ErrorKind::Metadata).await?;
        let metadata = Metadata::from_json(&content).map_err(|error| error.context(download::redact_url(url)))?;
        if let Err(error) = self.get_cache_path().map_or(Ok(()), |path| write_atomically(&path, &content)) {
            tracing::debug!(%error, "cannot write the metadata cache");
        }
        Ok(metadata)
    }

    fn get_cache_path(&self) -> Option<PathBuf> {
        let Location::Url(url) = &self.location else { return None };
        let name = hex::encode(&digest::digest(&digest::SHA256, url.as_bytes()).as_ref()[..8]);
        Some(self.cache_directory.as_ref()?.join(format!("metadata-{name}.json")))
    }
}

/// Whether no built-in add-on changes. Also `true` for an invalid config, which needs no download.
fn are_addons_unchanged(config: &ClusterConfig, running: &ClusterConfig, metadata: &Metadata) -> bool {
    let (Ok(desired), Ok(running)) =
        (CheckedConfig::new(config, metadata, Some(running)), CheckedConfig::from_state(running, metadata))
    else {
        return true;
    };
    let needs_template = |kind: &AddonKind| !kind.is_user_defined() && kind.is_enabled(&desired);
    AddonKind::ALL
        .into_iter()
        .filter(needs_template)
        .all(|kind| render::has_equal_addon_inputs(kind, &desired, &running))
}

fn write_atomically(path: &Path, content: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    rancher_sdk_core::input::replace_private_file(path, content)
}

impl Default for MetadataSource {
    fn default() -> Self {
        Self::from_env()
    }
}

/// Metadata that is loaded once and shared between clusters.
impl From<Metadata> for MetadataSource {
    fn from(metadata: Metadata) -> Self {
        Self { location: Location::Loaded(metadata), cache_directory: None }
    }
}

impl std::fmt::Debug for MetadataSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.location {
            Location::Loaded(metadata) => metadata.fmt(formatter),
            Location::File(path) => path.fmt(formatter),
            Location::Url(url) => download::redact_url(url).fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::remote::test_server::serve_responses;

    const DATA: &str = r#"{"RKEDefaultK8sVersions": {"default": "v1.40.0-rancher1-1"}, "K8sVersionRKESystemImages": {},
        "K8sVersionServiceOptions": {}, "K8sVersionedTemplates": {"templateKeys": {}}}"#;

    async fn create_source(responses: &[(u16, &str)], cache: &tempfile::TempDir) -> MetadataSource {
        let url = serve_responses(responses.iter().map(|&(status, body)| (status, body.to_owned())).collect()).await;
        MetadataSource::url(url + "data.json?token=marker").with_cache_directory(Some(cache.path().into()))
    }

    #[tokio::test]
    async fn load_caches_download_but_not_error_page() {
        let cache = tempfile::tempdir().unwrap();
        let source = create_source(&[(503, "busy"), (200, "<html>"), (200, DATA)], &cache).await;
        let unavailable_error = source.load().await.unwrap_err();
        assert!(unavailable_error.is_retryable() && unavailable_error.to_string().contains("RANCHER_METADATA_URL"));
        assert!(!format!("{unavailable_error:#} {unavailable_error:?}").contains("marker"));
        assert!(!source.load().await.unwrap_err().is_retryable());
        assert!(!source.load_local().unwrap().has_templates());

        assert_eq!(source.load().await.unwrap().default_version(), "v1.40.0-rancher1-1");
        assert!(source.load_local().unwrap().has_templates());
        assert!(source.load().await.unwrap().has_templates());
    }

    #[tokio::test]
    async fn load_for_config_downloads_only_for_new_version_or_addon() {
        let cache = tempfile::tempdir().unwrap();
        let source = create_source(&[(404, ""), (404, "")], &cache).await;
        let config = |text| ClusterConfig::from_yaml(text).unwrap();
        let running = CheckedConfig::new(&config("{}"), &Metadata::built_in(), None).unwrap();
        for (text, needs_metadata) in [
            ("services: {kubelet: {extra_args: {v: 4}}}", false),
            ("ingress: {provider: none}", false),
            ("ingress: {http_port: 8080}", true),
            ("kubernetes_version: v1.32.1-rancher1-1", true),
        ] {
            assert_eq!(
                source.load_for_config(&config(text), Some(running.config())).await.is_err(),
                needs_metadata,
                "{text}"
            );
        }
    }
}
