//! The classes of updates. The `change` module maps each changed field of a class to its impact.

use super::security::Protection;

/// How updates of a type are classified. Every row of the resource table must name one.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "full"), allow(dead_code, reason = "only some families use some variants"))]
pub(crate) enum UpdateClass {
    /// No field restarts or destroys anything.
    InPlace,
    /// Like `InPlace`, except that removing one of these fields lowers security.
    Protected(&'static [Protection]),
    /// A management cluster: imported, hosted or RKE1.
    Cluster,
    /// A cluster that Rancher provisions with RKE2 or K3s.
    ClusterV2,
    MachineConfig,
    NodePool,
    AuthProvider,
}
