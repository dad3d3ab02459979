//! The add-ons' manifests.

use rancher_sdk_core::model::Secret;

use super::addon_values;
use crate::config::CheckedConfig;
use crate::config::accessors::{AsStr, as_slice_or_empty, get_non_empty};
use crate::go_compat::template;
use crate::{Error, ErrorKind, Result};

/// The kind of an add-on. The variants are in the order in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AddonKind {
    /// The network plugin.
    Network,
    /// CoreDNS.
    CoreDns,
    /// kube-dns.
    KubeDns,
    /// The DNS cache on each node.
    Nodelocal,
    /// The metrics server.
    Metrics,
    /// The NGINX ingress controller.
    Ingress,
    /// The config's `addons`.
    User,
    /// The config's `addons_include`.
    UserIncludes,
}

impl AddonKind {
    /// Every add-on, in order.
    pub const ALL: [Self; 8] = [
        Self::Network,
        Self::CoreDns,
        Self::KubeDns,
        Self::Nodelocal,
        Self::Metrics,
        Self::Ingress,
        Self::User,
        Self::UserIncludes,
    ];

    /// Returns the name of the ConfigMap in `kube-system` that contains the add-on's manifest.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Network => "rke-network-plugin",
            Self::CoreDns => "rke-coredns-addon",
            Self::KubeDns => "rke-kube-dns-addon",
            Self::Nodelocal => "rke-nodelocal-addon",
            Self::Metrics => "rke-metrics-addon",
            Self::Ingress => "rke-ingress-controller",
            Self::User => "rke-user-addon",
            Self::UserIncludes => "rke-user-includes-addons",
        }
    }

    /// Whether the manifest comes from the user instead of a template.
    pub const fn is_user_defined(self) -> bool {
        matches!(self, Self::User | Self::UserIncludes)
    }

    /// The network plugin is never removed: with `plugin: none` the user manages it, and every pod depends on it.
    pub(crate) fn is_removable(self) -> bool {
        self != Self::Network
    }

    /// Whether the config enables this add-on.
    pub fn is_enabled(self, checked: &CheckedConfig) -> bool {
        let config = checked.config();
        let dns = config.dns().provider.as_str_or_empty();
        match self {
            Self::Network => config.network().plugin.as_str_or_empty() != "none",
            Self::CoreDns => dns == "coredns",
            Self::KubeDns => dns == "kube-dns",
            Self::Nodelocal => {
                matches!(dns, "coredns" | "kube-dns")
                    && get_non_empty(&config.nodelocal().ip_address).is_some()
                    && !checked.0.predates_nodelocal()
            }
            Self::Metrics => config.monitoring().provider.as_str_or_empty() != "none",
            Self::Ingress => config.ingress().provider.as_str_or_empty() != "none",
            Self::User => get_non_empty(&config.addons).is_some(),
            Self::UserIncludes => as_slice_or_empty(&config.addons_include).iter().any(|location| !location.is_empty()),
        }
    }

    /// Returns the key of the add-on's template in the metadata.
    fn get_template_name(self, config: &CheckedConfig) -> &str {
        match self {
            Self::Network => config.config().network().plugin.as_str_or_empty(),
            Self::CoreDns => "coreDNS",
            Self::KubeDns => "kubeDNS",
            Self::Nodelocal => "nodelocal",
            Self::Metrics => "metricsServer",
            Self::Ingress => "nginxIngress",
            Self::User | Self::UserIncludes => "",
        }
    }
}

/// An enabled add-on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Addon {
    /// The kind of the add-on.
    pub kind: AddonKind,
    /// The add-on's Kubernetes objects.
    pub manifest: Manifest,
}

/// The objects of an add-on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Manifest {
    /// YAML documents.
    Text(Secret),
    /// The manifest is unavailable, because the built-in metadata has no templates.
    NoTemplate,
}

/// Renders the enabled add-ons in order, except for those of [`load_included_addons`](super::load_included_addons).
///
/// # Errors
/// If the metadata has no template for the Kubernetes version, or an add-on option is invalid.
pub fn render_addons(config: &CheckedConfig) -> Result<Vec<Addon>> {
    let kinds = AddonKind::ALL.into_iter().filter(|kind| *kind != AddonKind::UserIncludes && kind.is_enabled(config));
    kinds.map(|kind| Ok(Addon { kind, manifest: render_manifest(kind, config)? })).collect()
}

fn render_manifest(kind: AddonKind, config: &CheckedConfig) -> Result<Manifest> {
    if kind == AddonKind::User {
        return Ok(Manifest::Text(config.config().addons.as_str_or_empty().into()));
    }
    let values = addon_values::build_values(kind, config)?;
    let metadata = &config.0.metadata;
    if !metadata.has_templates() {
        return Ok(Manifest::NoTemplate);
    }
    let (name, version) = (kind.get_template_name(config), config.version());
    let create_error = |message| Error::new(ErrorKind::Metadata, message);
    let source = metadata
        .get_template(name, version)
        .ok_or_else(|| create_error(format!("the metadata has no {name} template for {version}")))?;
    let manifest = template::render_template(source, &values)
        .map_err(|cause| create_error(format!("cannot render the {name} template for {version}: {cause}")))?;
    Ok(Manifest::Text(manifest.into()))
}

/// Whether `left` and `right` render the same manifest for `kind`. It compares the inputs, so it needs no template.
pub fn has_equal_addon_inputs(kind: AddonKind, left: &CheckedConfig, right: &CheckedConfig) -> bool {
    let collect_inputs = |config: &CheckedConfig| {
        let template =
            (!kind.is_user_defined()).then(|| (kind.get_template_name(config).to_owned(), config.version().clone()));
        Some((kind.is_enabled(config), template, addon_values::build_values(kind, config).ok()?))
    };
    collect_inputs(left).is_some_and(|left_inputs| Some(left_inputs) == collect_inputs(right))
}
