//! A config with defaults applied that has passed rke's validation.

use std::collections::HashMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::accessors::{AsStr, as_slice_or_empty, get_non_empty};
use super::images::{self, Images};
use super::parse::lines::KeyLines;
use super::redact::ReferencedSecrets;
use super::validate::mistyped_keys::UnknownKey;
use super::{Diagnostic, Host, SshTarget, defaults, pod_security_policy, validate};
use crate::config::state_json::canonicalize_config;
use crate::metadata::{DefaultFlags, Metadata};
use crate::models::ClusterConfig;
use crate::version::KubernetesVersion;
use crate::{Error, Hint, Result};

/// A config with every default applied that has passed rke's validation. Clones are cheap.
#[derive(Clone)]
pub struct CheckedConfig(pub(crate) Arc<CheckedConfigInner>);

#[derive(Clone)]
pub(crate) struct CheckedConfigInner {
    config: ClusterConfig,
    version: KubernetesVersion,
    hosts: Vec<Host>,
    /// Indexes into `hosts`, so that per-host lookups take constant time.
    index_by_address: HashMap<String, usize>,
    etcd_indexes: Vec<usize>,
    control_plane_indexes: Vec<usize>,
    bastion: Option<SshTarget>,
    pub(super) service_ips: Vec<IpAddr>,
    pub(super) images: Images,
    pub(super) snapshot_image: String,
    pub(super) origin: SourceInfo,
    pub metadata: Metadata,
    pub flags: DefaultFlags,
    pub is_dind: bool,
}

/// The source information of a config that was parsed from a file.
#[derive(Clone, Default)]
pub(crate) struct SourceInfo {
    pub lines: KeyLines,
    pub warnings: Vec<Diagnostic>,
    pub unknown_keys: Vec<UnknownKey>,
    pub referenced_secrets: ReferencedSecrets,
}

impl SourceInfo {
    /// Adds the line to a diagnostic, and redacts the referenced values in its message.
    fn locate_diagnostic(&self, diagnostic: Diagnostic) -> Diagnostic {
        let mut located = self.lines.locate_diagnostic(diagnostic);
        located.message = self.referenced_secrets.redact_occurrences(&located.message);
        located
    }
}

impl CheckedConfig {
    /// Applies the defaults to `config` and runs rke's validation.
    ///
    /// `running` is the config in the state of an existing cluster. The cluster keeps its version and images if
    /// `config` pins no version, or pins the running version and `metadata` does not have that version.
    ///
    /// # Errors
    /// If rke would reject the config. [`Error::diagnostics`] lists every problem.
    pub fn new(config: &ClusterConfig, metadata: &Metadata, running: Option<&ClusterConfig>) -> Result<Self> {
        Self::from_origin(config, metadata, running, SourceInfo::default())
    }

    pub(super) fn from_origin(
        config: &ClusterConfig,
        metadata: &Metadata,
        running: Option<&ClusterConfig>,
        origin: SourceInfo,
    ) -> Result<Self> {
        let defaulted = resolve_defaults(config, metadata, running).map_err(|error| match error.diagnostics()[..] {
            [diagnostic] => origin.locate_diagnostic(diagnostic.clone()).into(),
            _ => Error::new(error.kind(), origin.referenced_secrets.redact_occurrences(&format!("{error:#}"))),
        })?;
        let mut checked = CheckedConfigInner::new(defaulted, metadata, origin)?;
        let mut errors = validate::errors::find_errors(&checked.config, &checked.version);
        let mut warnings = validate::hazards::find_warnings(&checked.config, &checked.version);
        let keeps_version =
            running.is_some_and(|running| running.kubernetes_version == checked.config.kubernetes_version);
        let missing_metadata = checked.diagnose_missing_metadata(keeps_version);
        let is_unknown_version = missing_metadata.is_some() && metadata.has_templates();
        if let Some(diagnostic) = missing_metadata {
            // The built-in table omits many valid versions, so without metadata this is a warning. Creating or
            // upgrading a cluster still fails.
            if metadata.has_templates() || running.is_some() {
                errors.push(diagnostic)
            } else {
                warnings.push(diagnostic)
            }
        }
        if let Some(ignored) = pod_security_policy::diagnose_ignored_key(config, &checked.config) {
            let is_enforced = running.is_some_and(ClusterConfig::has_pod_security_policy);
            if is_enforced { errors.push(ignored) } else { warnings.push(ignored) }
        }
        if get_non_empty(&checked.config.nodelocal().ip_address).is_some() && checked.predates_nodelocal() {
            warnings.push(Diagnostic::new("dns.nodelocal", format!("has no effect with {}", checked.version)));
        }
        Error::check_diagnostics(errors.into_iter().map(|error| checked.origin.locate_diagnostic(error)))
            .map_err(|error| if is_unknown_version { error.with_hint(Hint::ListVersions) } else { error })?;
        let warnings: Vec<_> = warnings.into_iter().map(|warning| checked.origin.locate_diagnostic(warning)).collect();
        checked.origin.warnings.extend(warnings);
        Ok(Self(Arc::new(checked)))
    }

    /// Wraps a config from a state file without validation, since its defaults are applied and its cluster exists.
    ///
    /// # Errors
    /// If `kubernetes_version` is malformed.
    pub fn from_state(config: &ClusterConfig, metadata: &Metadata) -> Result<Self> {
        Ok(Self(Arc::new(CheckedConfigInner::new(canonicalize_config(config)?, metadata, SourceInfo::default())?)))
    }

    /// Returns the settings that have no effect, or probably not the intended effect.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.origin.warnings
    }

    pub(crate) fn locate_diagnostic(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.0.origin.locate_diagnostic(diagnostic)
    }

    /// Returns the config with defaults applied, as it is stored in the state.
    pub fn config(&self) -> &ClusterConfig {
        &self.0.config
    }

    /// The Kubernetes version.
    pub fn version(&self) -> &KubernetesVersion {
        &self.0.version
    }

    /// All hosts, in the config's order.
    pub fn hosts(&self) -> &[Host] {
        &self.0.hosts
    }

    /// The host with this `address`.
    pub fn host(&self, address: &str) -> Option<&Host> {
        self.0.index_by_address.get(address).map(|&index| &self.0.hosts[index])
    }

    /// The hosts with the role `etcd`.
    pub fn etcd_hosts(&self) -> impl Iterator<Item = &Host> + Clone {
        self.0.etcd_indexes.iter().map(|&index| &self.0.hosts[index])
    }

    /// The hosts with the role `controlplane`.
    pub fn control_plane_hosts(&self) -> impl Iterator<Item = &Host> + Clone {
        self.0.control_plane_indexes.iter().map(|&index| &self.0.hosts[index])
    }

    /// The hosts with the role `worker`.
    pub fn worker_hosts(&self) -> impl Iterator<Item = &Host> + Clone {
        self.0.hosts.iter().filter(|host| host.worker)
    }

    /// The jump host through which all hosts are reached.
    pub fn bastion(&self) -> Option<&SshTarget> {
        self.0.bastion.as_ref()
    }

    /// Whether the metadata has the version's default flags. If not, those of the nearest older version are used until
    /// [`with_flags_of`](Self::with_flags_of) infers them from the running containers.
    pub(crate) fn has_default_flags(&self) -> bool {
        self.0.flags.are_exact
    }

    /// Returns a copy for Docker-in-Docker hosts, whose health endpoints must listen on all interfaces.
    pub(crate) fn to_dind_config(&self) -> Self {
        self.clone_with(|checked| checked.is_dind = true)
    }

    pub(crate) fn clone_with(&self, change: impl FnOnce(&mut CheckedConfigInner)) -> Self {
        let mut copy = self.clone();
        change(Arc::make_mut(&mut copy.0));
        copy
    }
}

impl CheckedConfigInner {
    fn new(config: ClusterConfig, metadata: &Metadata, origin: SourceInfo) -> Result<Self> {
        let version: KubernetesVersion = config.kubernetes_version.as_str_or_empty().parse()?;
        let hosts: Vec<_> = as_slice_or_empty(&config.nodes).iter().map(Host::from_node).collect();
        let find_indexes =
            |has_role: fn(&Host) -> bool| (0..hosts.len()).filter(|&index| has_role(&hosts[index])).collect();
        let images = images::get_configured_images(&config);
        let service_ranges = config.kube_api().service_cluster_ip_range.as_str_or_empty().split(',');
        Ok(Self {
            index_by_address: hosts.iter().enumerate().map(|(index, host)| (host.address.clone(), index)).collect(),
            etcd_indexes: find_indexes(|host| host.etcd),
            control_plane_indexes: find_indexes(|host| host.control_plane),
            bastion: config.bastion_host.as_ref().and_then(SshTarget::from_bastion),
            service_ips: service_ranges
                .filter_map(|range| Some(offset_address(range.parse::<IpNet>().ok()?.network(), 1)))
                .collect(),
            snapshot_image: images::resolve_snapshot_image(&images, metadata),
            flags: metadata.get_default_flags(&version, images.get("kubernetes").as_str_or_empty()),
            metadata: metadata.clone(),
            is_dind: false,
            config,
            version,
            hosts,
            images,
            origin,
        })
    }

    /// Whether the version has no `nodelocal` template. rke then skips that add-on instead of failing.
    pub(crate) fn predates_nodelocal(&self) -> bool {
        self.metadata.has_templates() && self.metadata.get_template("nodelocal", &self.version).is_none()
    }

    pub(super) fn is_missing_images(&self) -> bool {
        let Self { version, metadata, .. } = self;
        metadata.images(version.as_str()).is_none()
            && images::list_required_keys(&self.config, version).iter().any(|key| !self.images.contains_key(*key))
    }

    fn diagnose_missing_metadata(&self, keeps_version: bool) -> Option<Diagnostic> {
        let Self { version, metadata, .. } = self;
        let lacks_images = self.is_missing_images();
        if !lacks_images && (self.flags.are_exact || keeps_version) {
            return None;
        }
        let missing_data = if lacks_images { "images" } else { "default flags" };
        let (source, fix) = if metadata.has_templates() {
            ("metadata", "use a version that the metadata has, or set RANCHER_METADATA_URL to other metadata")
        } else {
            ("built-in table", "set RANCHER_METADATA_URL to a data.json that has the version")
        };
        Some(
            Diagnostic::new("kubernetes_version", format!("the {source} has no {missing_data} for {version}"))
                .with_fix(fix),
        )
    }
}

pub(super) fn resolve_defaults(
    config: &ClusterConfig,
    metadata: &Metadata,
    running: Option<&ClusterConfig>,
) -> Result<ClusterConfig> {
    let mut config = config.clone();
    defaults::apply_parse_time_defaults(&mut config);
    let mut config = canonicalize_config(&config)?;

    let pinned_version = get_non_empty(&config.kubernetes_version);
    let running_version = running.and_then(|running| get_non_empty(&running.kubernetes_version));
    let version: KubernetesVersion =
        pinned_version.or(running_version).unwrap_or(metadata.default_version()).parse()?;
    let keeps_version = running_version == Some(version.as_str());
    let version_images = metadata.images(version.as_str());
    let image_source = running.filter(|_| keeps_version && (pinned_version.is_none() || version_images.is_none()));
    let images = images::resolve_images(&config, image_source, version_images);
    defaults::apply_defaults(&mut config, &version, &images);
    canonicalize_config(&config)
}

/// Returns `address` plus `delta`, wrapping on overflow.
pub(crate) fn offset_address(address: IpAddr, delta: i32) -> IpAddr {
    match address {
        IpAddr::V4(address) => IpAddr::V4(address.to_bits().wrapping_add_signed(delta).into()),
        IpAddr::V6(address) => IpAddr::V6(address.to_bits().wrapping_add_signed(delta.into()).into()),
    }
}

/// Prints only a summary, because flags, variables and options can contain secrets under any name.
impl fmt::Debug for CheckedConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut summary = formatter.debug_struct("CheckedConfig");
        summary.field("name", &self.cluster_name()).field("version", &self.version().as_str());
        summary.field("hosts", &self.hosts().len()).finish_non_exhaustive()
    }
}
