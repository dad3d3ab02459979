//! Loads the manifests that `addons_include` lists.

use std::path::Path;

use crate::config::accessors::as_slice_or_empty;
use crate::config::{CheckedConfig, input};
use crate::error::OrError;
use crate::go_compat::yaml::{self, Content};
use crate::remote::download;
use crate::render::{Addon, AddonKind, Manifest};
use crate::{Error, ErrorKind, Result};

/// Reads or downloads the manifests of `addons_include`, and joins them. Paths are relative to the working directory.
///
/// # Errors
/// If a manifest is missing or is not YAML. rke would skip it, and store the add-on without its objects.
pub async fn load_included_addons(config: &CheckedConfig) -> Result<Option<Addon>> {
    let locations = as_slice_or_empty(&config.config().addons_include);
    let entries = locations.iter().enumerate().filter(|(_, location)| !location.is_empty());
    let futures = entries.map(|(index, location)| async move {
        load_manifest(location).await.map_err(|error| error.context(format!("addons_include[{index}]")))
    });
    let futures: Vec<_> = futures.collect();
    let parts = futures::future::try_join_all(futures).await?;
    let manifest = Manifest::Text(parts.concat().into());
    Ok((!parts.is_empty()).then_some(Addon { kind: AddonKind::UserIncludes, manifest }))
}

async fn load_manifest(location: &str) -> Result<String> {
    let (name, bytes) = if download::is_url(location) {
        (
            download::redact_url(location),
            download::download_bytes(location, input::MAX_FILE_BYTES, ErrorKind::Config).await?,
        )
    } else {
        let path = Path::new(location).to_owned();
        let reading = tokio::task::spawn_blocking(move || input::read_file(&path, input::MAX_FILE_BYTES));
        (
            location.to_owned(),
            reading.await.or_error(ErrorKind::Cancelled, format!("reading {location} was cancelled"))??,
        )
    };
    normalize_manifest(&bytes).map_err(|error| error.context(name))
}

/// Returns the text with a leading `---` and a trailing newline, so that it can be appended to another manifest.
fn normalize_manifest(bytes: &[u8]) -> Result<String> {
    let text = yaml::decode_text(bytes)?;
    let is_mapping =
        |root: &yaml::Node| matches!(root.content, Content::Map(_) | Content::Scalar(_, yaml::Scalar::Null));
    if !yaml::parse_document(&text)?.root.is_none_or(|root| is_mapping(&root)) {
        return Err(Error::new(
            ErrorKind::Config,
            "the content is not a manifest: it does not start with a YAML mapping",
        ));
    }
    let start = if text.starts_with("---") { "" } else { "---\n" };
    let end = if text.ends_with('\n') || text.is_empty() { "" } else { "\n" };
    Ok(format!("{start}{text}{end}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metadata::Metadata;
    use crate::models::ClusterConfig;
    use crate::remote::test_server::serve_responses;

    async fn load_locations(locations: &[&str]) -> Result<Option<Addon>> {
        let config = ClusterConfig::default().with_addons_include(locations.iter().copied());
        load_included_addons(&CheckedConfig::new(&config, &Metadata::built_in(), None)?).await
    }

    #[tokio::test]
    async fn includes_join_files_and_downloads_in_order() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{FEFF}kind: A").unwrap();
        let url = serve_responses(vec![(200, "---\nkind: B\n".into())]).await;
        let addon = load_locations(&[&url, file.path().to_str().unwrap()]).await.unwrap().unwrap();
        assert_eq!(addon.manifest, Manifest::Text("---\nkind: B\n---\nkind: A\n".into()));
    }

    #[tokio::test]
    async fn includes_reject_error_page_and_missing_file() {
        let url = serve_responses(vec![(404, "404: Not Found".into()), (200, "<html></html>".into())]).await;
        for (location, cause) in [(&*url, "404"), (&url, "not a manifest"), ("no-such-file.yml", "no-such-file.yml")] {
            let error = load_locations(&[location]).await.unwrap_err();
            assert!(format!("{error:#}").contains(cause), "{error:#}");
        }
    }
}
