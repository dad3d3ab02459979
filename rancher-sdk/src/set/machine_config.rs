//! Converts machine configs to the references that machine pools contain.

use super::Member;
use crate::models::*;
use crate::resource::Resource;

macro_rules! impl_machine_config_ref {
    ($($model:ident),*) => {$(
        /// Refers to the machine config by its kind and name.
        impl From<&$model> for MachineConfigRef {
            fn from(config: &$model) -> Self {
                let name = config.metadata.as_ref().and_then(|metadata| metadata.name.clone());
                Self { kind: $model::resource_type().format_machine_config_kind(), name, ..Self::default() }
            }
        }

        /// Refers to a machine config that is a member of the same set as the cluster.
        impl From<&Member<$model>> for MachineConfigRef {
            fn from(member: &Member<$model>) -> Self {
                member.to_machine_config_ref()
            }
        }
    )*};
}

impl_machine_config_ref!(
    Amazonec2MachineConfig,
    AzureMachineConfig,
    DigitaloceanMachineConfig,
    GoogleMachineConfig,
    HarvesterMachineConfig,
    LinodeMachineConfig,
    NutanixMachineConfig,
    OpenstackMachineConfig,
    VsphereMachineConfig
);
