//! Checks the config against each version of an upgrade.

use std::collections::BTreeSet;

use super::MinorRange;
use crate::checks::finding::format_names;
use crate::checks::{Check, Finding, Severity};
use crate::config::accessors::iter_entries;
use crate::config::images::get_configured_images;
use crate::config::{CheckedConfig, ConfigFile, Diagnostic, KubernetesVersion};
use crate::metadata::Metadata;
use crate::models::ClusterConfig;
use crate::render::process::Extras;
use crate::render::{self, Component, SERVICES};

const REMOVED_SETTINGS: &str = include_str!("removed_settings.txt");

/// Returns the first minor version in `range` that rejects `name`, among the rows of `subject`.
fn find_removal(subject: &str, name: &str, range: MinorRange) -> Option<u64> {
    REMOVED_SETTINGS.lines().find_map(|row| {
        let mut words = row.strip_prefix(subject)?.strip_prefix(' ')?.split(' ');
        let minor = words.next()?.parse().ok()?;
        (range.crosses(minor) && words.any(|word| word == name)).then_some(minor)
    })
}

/// A flag in `extra_args` or `extra_args_array`.
pub(super) struct ExtraFlag<'a> {
    pub component: Component,
    /// The flag's path in the config.
    pub key: String,
    /// The name with dashes. Kubernetes' components treat an underscore as a dash.
    pub name: String,
    pub value: &'a str,
}

pub(super) fn list_extra_flags(config: &ClusterConfig) -> Vec<ExtraFlag<'_>> {
    let flags = SERVICES.into_iter().flat_map(|(component, service)| {
        let extras = Extras::from_config(config, component);
        let single = iter_entries(extras.args).map(|(name, value)| ("extra_args", name, value));
        let repeated = iter_entries(extras.repeated_args)
            .flat_map(|(name, values)| values.iter().map(move |value| ("extra_args_array", name, value)));
        single.chain(repeated).map(move |(block, name, value)| ExtraFlag {
            component,
            key: format!("services.{service}.{block}.{name}"),
            name: name.replace('_', "-"),
            value,
        })
    });
    flags.collect()
}

impl ExtraFlag<'_> {
    fn iter_items(&self) -> impl Iterator<Item = &str> {
        self.value.split(',').map(str::trim)
    }

    /// Returns the name and value of each gate, if this flag is `feature-gates`.
    pub(super) fn iter_feature_gates(&self) -> impl Iterator<Item = (&str, bool)> {
        let pairs = self.iter_items().filter(|_| self.name == "feature-gates").filter_map(|item| item.split_once('='));
        pairs.map(|(name, value)| (name.trim(), ["1", "t", "true"].contains(&value.trim().to_lowercase().as_str())))
    }
}

/// Creates an error about `key`, with its line in the file of `config`.
pub(super) fn create_key_error(config: &CheckedConfig, check: Check, key: &str, message: String, fix: &str) -> Finding {
    let diagnostic = config.locate_diagnostic(Diagnostic::new(key, message).with_fix(fix));
    Finding::from_diagnostic(Severity::Error, check, diagnostic)
}

/// Returns an error for each flag, feature gate and admission plugin of `config` that the upgrade removes.
///
/// `etcd_range` has the minor versions of etcd 3.
pub(crate) fn check_extra_flags(config: &CheckedConfig, range: MinorRange, etcd_range: MinorRange) -> Vec<Finding> {
    let mut findings = vec![];
    for flag in list_extra_flags(config.config()) {
        let (product, flag_range) =
            if flag.component == Component::Etcd { ("etcd 3", etcd_range) } else { ("Kubernetes 1", range) };
        let mut add_error = |check, minor: u64, change: String, fix: &str| {
            findings.push(create_key_error(config, check, &flag.key, format!("{product}.{minor} {change}"), fix));
        };
        if let Some(minor) = find_removal(flag.component.name(), &flag.name, flag_range) {
            let change = format!("removes this flag, so {} would not start", flag.component.name());
            add_error(Check::RemovedSetting, minor, change, "remove the flag");
        }
        for (gate, value) in flag.iter_feature_gates() {
            let lock = find_removal("feature-gate-value", &format!("{gate}={value}"), range);
            let lock = lock.map(|minor| (minor, format!("locks the feature gate {gate} to {}", !value)));
            let removal = find_removal("feature-gate", gate, range);
            if let Some((minor, change)) =
                lock.or(removal.map(|minor| (minor, format!("removes the feature gate {gate}"))))
            {
                add_error(Check::RemovedSetting, minor, change, &format!("remove {gate} from the flag"));
            }
        }
        let lists_plugins = flag.name.ends_with("-admission-plugins") || flag.name == "admission-control";
        for plugin in flag.iter_items().filter(|_| lists_plugins) {
            let Some(minor) = find_removal("admission-plugin", plugin, range) else { continue };
            let (check, fix) = match plugin {
                "PodSecurityPolicy" => {
                    (Check::PodSecurityPolicy, "move to `pod_security_configuration`, then remove it")
                }
                _ => (Check::RemovedSetting, "remove it from the flag"),
            };
            add_error(check, minor, format!("removes the admission plugin {plugin}"), fix);
        }
    }
    // Each value of a repeated flag gives the same finding.
    findings.dedup();
    findings
}

/// Validates `file` for each of `versions`, as `up` would after the previous one.
///
/// Returns the config of each valid version, and an error for the first version that rejects each key.
pub(crate) fn validate_versions(
    file: &ConfigFile,
    metadata: &Metadata,
    running: &CheckedConfig,
    versions: &[KubernetesVersion],
) -> (Vec<CheckedConfig>, Vec<Finding>) {
    let (mut configs, mut findings) = (Vec::<CheckedConfig>::new(), vec![]);
    // A hazard that the cluster already has does not block a run.
    let mut reported_keys: BTreeSet<_> = running.hazards().into_iter().map(|hazard| hazard.key).collect();
    for version in versions {
        let previous = configs.last().unwrap_or(running).config();
        let result = file.with_version(version).check(metadata, Some(previous));
        let diagnostics = match result.and_then(|config| render::render_addons(&config).map(|_| config)) {
            Ok(config) => {
                let diagnostics = config.hazards().into_iter().chain(diagnose_pinned_version(&config)).collect();
                configs.push(config);
                diagnostics
            }
            Err(error) if error.diagnostics().is_empty() => vec![Diagnostic::new("", format!("{error:#}"))],
            Err(error) => error.diagnostics().into_iter().cloned().collect(),
        };
        for diagnostic in diagnostics.into_iter().filter(|diagnostic| reported_keys.insert(diagnostic.key.clone())) {
            let check = match diagnostic.key.as_str() {
                "services.kube-api.pod_security_policy" => Check::PodSecurityPolicy,
                "enable_cri_dockerd" => Check::Dockershim,
                "cloud_provider.name" => Check::CloudProvider,
                _ => Check::Config,
            };
            let finding = Finding::from_diagnostic(Severity::Error, check, diagnostic);
            findings.push(Finding { message: format!("with {version}: {}", finding.message), ..finding });
        }
    }
    (configs, findings)
}

fn diagnose_pinned_version(config: &CheckedConfig) -> Option<Diagnostic> {
    let pinned = KubernetesVersion::from_image(config.kubernetes_image())?;
    let message = format!("pins Kubernetes {pinned}, which overrides `kubernetes_version`");
    let diagnostic = Diagnostic::new("system_images.kubernetes", message).with_fix("remove this key");
    (pinned.minor() != config.version().minor()).then(|| config.locate_diagnostic(diagnostic))
}

/// Returns warnings for the images that `file` pins, and for its edits that no run has applied.
///
/// `unchanged_version` is `file` validated for the running version, if it is valid for that version.
pub(crate) fn check_declared_config(
    file: &ConfigFile,
    running: &CheckedConfig,
    unchanged_version: Option<&CheckedConfig>,
) -> Vec<Finding> {
    let images = format_names(
        get_configured_images(&file.config).iter().filter(|(_, image)| !image.is_empty()).map(|(key, _)| key),
    );
    let changes = unchanged_version.map(|config| config.redact_changes(running.config().diff(config.config())));
    let edited_keys = format_names(changes.iter().flatten().map(|change| &change.path));
    let warnings = [
        ("`system_images` pins images, which the upgrade does not change", images, "remove these keys"),
        ("the first step also applies the config's edits", edited_keys, "to apply them separately, do so first"),
    ];
    let warnings = warnings.into_iter().filter(|(_, names, _)| !names.is_empty());
    warnings
        .map(|(message, names, fix)| Finding::new_warning(Check::Config, format!("{message}: {names}"), fix))
        .collect()
}
