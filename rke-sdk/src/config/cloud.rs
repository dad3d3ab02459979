//! Selection of the cloud provider.

use super::accessors::{AsStr, get_non_empty};
use crate::models::CloudProvider;

/// The providers that have a config file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CloudProviderKind {
    Aws,
    Azure,
    Openstack,
    Vsphere,
    Harvester,
    Custom,
}

impl CloudProviderKind {
    /// Returns the provider that `config` selects by name or by block. If several match, the last variant takes
    /// precedence.
    pub(crate) fn from_config(config: &CloudProvider) -> Option<Self> {
        let named = [Self::Aws, Self::Azure, Self::Openstack, Self::Vsphere, Self::Harvester];
        Some(Self::Custom).filter(|custom| custom.has_block(config)).or_else(|| {
            named.into_iter().rfind(|cloud| cloud.has_block(config) || cloud.name() == config.name.as_str_or_empty())
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Aws => "aws",
            Self::Azure => "azure",
            Self::Openstack => "openstack",
            Self::Vsphere => "vsphere",
            Self::Harvester => "harvester",
            Self::Custom => "custom",
        }
    }

    pub(super) fn has_block(self, config: &CloudProvider) -> bool {
        match self {
            Self::Aws => config.aws_cloud_provider.is_some(),
            Self::Azure => config.azure_cloud_provider.is_some(),
            Self::Openstack => config.openstack_cloud_provider.is_some(),
            Self::Vsphere => config.vsphere_cloud_provider.is_some(),
            Self::Harvester => config.harvester_cloud_provider.is_some(),
            Self::Custom => get_non_empty(&config.custom_cloud_provider).is_some(),
        }
    }
}
