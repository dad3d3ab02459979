//! Kubernetes versions with their images, default flags and add-on templates, from Rancher's `data.json`.

mod built_in;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

pub use crate::remote::metadata_source::MetadataSource;

use crate::error::OrError;
use crate::version::KubernetesVersion;
use crate::version::{get_image_tag, get_minor_prefix};
use crate::{Error, ErrorKind, Result};

/// The rke release whose supported versions [`Metadata::list_current_versions`] returns.
const RKE_RELEASE: semver::Version = semver::Version::new(1, 8, 0);

pub(crate) const DEFAULT_URL: &str = "https://releases.rancher.com/kontainer-driver-metadata/release-v2.11/data.json";

type Table = BTreeMap<String, String>;

/// The images, default flags and add-on templates of each Kubernetes version. Clones are cheap.
#[derive(Clone)]
pub struct Metadata(Arc<MetadataFile>);

/// The parts of `data.json`. Most of its 10 MB concern other versions, so entries are parsed lazily.
#[derive(Default, Deserialize)]
struct MetadataFile {
    #[serde(rename = "RKEDefaultK8sVersions")]
    defaults: Table,
    #[serde(rename = "K8sVersionRKESystemImages")]
    images: BTreeMap<String, Box<RawValue>>,
    #[serde(rename = "K8sVersionServiceOptions")]
    flags: BTreeMap<String, Box<RawValue>>,
    #[serde(rename = "K8sVersionedTemplates", default)]
    templates: BTreeMap<String, BTreeMap<String, Box<RawValue>>>,
    #[serde(rename = "K8sVersionDockerInfo", default)]
    docker: BTreeMap<String, Vec<String>>,
    #[serde(rename = "K8sVersionInfo", default)]
    support: BTreeMap<String, Table>,
}

/// The default flags of each service for one version.
#[derive(Clone, Default)]
pub(crate) struct DefaultFlags {
    pub by_service: BTreeMap<String, Table>,
    /// `false` if the flags are those of an older version.
    pub are_exact: bool,
}

/// Returns the error for an operation that needs more than the built-in table.
pub(crate) fn create_missing_metadata_error(purpose: impl fmt::Display) -> Error {
    let fix = format!("copy {DEFAULT_URL} to this machine and set RANCHER_METADATA_URL to its path");
    Error::new(ErrorKind::Metadata, format!("Rancher's metadata is needed to {purpose}; {fix}"))
}

fn parse_entry<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

impl Metadata {
    /// The newest release of each Kubernetes minor from 1.13 to 1.31, with images and flags but no templates.
    pub fn built_in() -> Self {
        built_in::TABLE.clone()
    }

    /// Parses the content of a `data.json`.
    ///
    /// # Errors
    /// If `content` is not UTF-8, or not JSON with the structure of `data.json`.
    pub fn from_json(content: &[u8]) -> Result<Self> {
        const MESSAGE: &str = "the content is not a valid Rancher data.json";
        let text = str::from_utf8(content).or_error(ErrorKind::Metadata, MESSAGE)?.trim_start_matches('\u{FEFF}');
        serde_json::from_str(text).map(|data| Self(Arc::new(data))).or_error(ErrorKind::Metadata, MESSAGE)
    }

    /// Whether the built-in add-ons can be rendered.
    pub fn has_templates(&self) -> bool {
        !self.0.templates.is_empty()
    }

    /// The version of a new cluster whose config pins none.
    pub fn default_version(&self) -> &str {
        self.0.defaults.get("default").map_or("", String::as_str)
    }

    /// The newest release of each minor version that is still supported, oldest first.
    pub fn list_current_versions(&self) -> Vec<KubernetesVersion> {
        let is_current = |version: &KubernetesVersion| {
            let max_rke_version = self.get_version_info(get_minor_prefix(version.as_str()), "maxRKEVersion");
            max_rke_version
                .and_then(|max_rke_version| max_rke_version.parse::<semver::Version>().ok())
                .is_none_or(|max_rke_version| max_rke_version >= RKE_RELEASE)
        };
        let mut versions: Vec<_> =
            self.0.images.keys().filter_map(|text| text.parse().ok()).filter(is_current).collect();
        versions.sort_by(|a, b| b.cmp(a));
        versions.dedup_by_key(|version| version.minor());
        versions.reverse();
        versions
    }

    /// Returns every release that has images, in no particular order.
    pub(crate) fn list_versions(&self) -> Vec<KubernetesVersion> {
        self.0.images.keys().filter(|text| self.images(text).is_some()).filter_map(|text| text.parse().ok()).collect()
    }

    /// A version's images, by their key in the state's `systemImages`.
    pub fn images(&self, version: &str) -> Option<BTreeMap<String, String>> {
        let raw =
            self.0.images.get(version).filter(|_| self.get_version_info(version, "deprecateRKEVersion").is_none())?;
        Some(parse_entry::<Table>(raw)?.into_iter().filter(|(_, image)| !image.is_empty()).collect())
    }

    fn get_version_info(&self, version: &str, key: &str) -> Option<&String> {
        self.0.support.get(version)?.get(key)
    }

    pub(crate) fn get_docker_versions(&self, version: &KubernetesVersion) -> Option<&[String]> {
        self.0.docker.get(&get_minor_prefix(version.as_str())[1..]).map(Vec::as_slice)
    }

    /// Returns the default flags of the exact `version`, or else of the minor version in the tag of `kubernetes_image`.
    pub(crate) fn get_default_flags(&self, version: &KubernetesVersion, kubernetes_image: &str) -> DefaultFlags {
        let image_minor = get_image_tag(kubernetes_image).map(get_minor_prefix).filter(|minor| !minor.is_empty());
        let flags = &self.0.flags;
        let exact = flags
            .get(version.as_str())
            .or_else(|| flags.get(image_minor.unwrap_or(get_minor_prefix(version.as_str()))));
        let find_older = || (0..=version.minor().min(99)).rev().find_map(|minor| flags.get(&format!("v1.{minor}")));
        let services: BTreeMap<String, Option<Table>> =
            exact.or_else(find_older).and_then(|raw| parse_entry(raw)).unwrap_or_default();
        DefaultFlags {
            are_exact: exact.is_some() && !services.is_empty(),
            by_service: services.into_iter().filter_map(|(service, flags)| Some((service, flags?))).collect(),
        }
    }

    pub(crate) fn get_template(&self, addon: &str, version: &KubernetesVersion) -> Option<String> {
        let (_, id) = self.0.templates.get(addon)?.iter().find(|(range, _)| version.is_in_range(range))?;
        parse_entry(self.0.templates.get("templateKeys")?.get(&parse_entry::<String>(id)?)?)
    }
}

impl fmt::Debug for Metadata {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut summary = formatter.debug_struct("Metadata");
        summary.field("default_version", &self.default_version()).field("has_templates", &self.has_templates());
        summary.finish_non_exhaustive()
    }
}
