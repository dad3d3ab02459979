//! The operations that repair etcd and service hosts.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::BoxStream;

use super::Cluster;
use crate::Result;
use crate::config::Host;
use crate::engine::apply::HostTask;
use crate::engine::spans::instrument_operation;
use crate::operations::clean_node::{self, CleanOptions};
use crate::operations::logs::{self, LogLine, LogOptions};
use crate::operations::nodes::{self, EvictionOptions, HostSelection, MaintainOptions};
use crate::operations::prepared::PreparedOperation;
use crate::operations::repair_etcd;
use crate::render::Component;

type Preparation = BoxFuture<'static, Result<PreparedOperation>>;

/// Maintenance. Each `prepare_` method fails if the state is missing or does not match the hosts, or if another run
/// holds the lock.
impl Cluster {
    /// Plans to compact etcd, defragment one member at a time, and clear the alarm `NOSPACE`. It needs no approval.
    ///
    /// # Errors
    /// `Refused` if etcd has no quorum or a `CORRUPT` alarm, or if a member is unhealthy and there is no alarm.
    pub fn prepare_defragment_etcd(&self) -> Preparation {
        instrument_operation("prepare_defragment_etcd", repair_etcd::prepare_defragmentation(self.context.clone()))
    }

    /// Plans to rebuild etcd, after its quorum is lost, from the data of the member on `host` (an address or a Node
    /// name). The former members are removed permanently, and every Kubernetes component restarts.
    ///
    /// Applying the plan ends with an [`up`](Self::up), which joins the config's other etcd hosts. That is skipped,
    /// with a warning, if the config has pending changes besides `nodes`.
    ///
    /// # Errors
    /// `Refused` if etcd has a quorum. If another member is known to have newer data, the plan needs the approval
    /// [`RiskKind::EtcdData`](crate::plan::RiskKind::EtcdData).
    pub fn prepare_recover_etcd(&self, host: &str) -> Preparation {
        instrument_operation("prepare_recover_etcd", repair_etcd::prepare_recovery(self.context.clone(), host.into()))
    }

    /// Plans to cordon `hosts` and evict their pods. They stay cordoned, also after `up`, until they are uncordoned.
    ///
    /// # Errors
    /// If a host is unknown or has no Node, or no API server is healthy.
    pub fn prepare_drain_nodes(&self, hosts: HostSelection, options: EvictionOptions) -> Preparation {
        instrument_operation("prepare_drain_nodes", nodes::prepare_drain(self.context.clone(), hosts, options))
    }

    /// Plans to make `hosts` schedulable.
    ///
    /// # Errors
    /// Same as [`prepare_drain_nodes`](Self::prepare_drain_nodes).
    pub fn prepare_uncordon_nodes(&self, hosts: HostSelection) -> Preparation {
        instrument_operation("prepare_uncordon_nodes", nodes::prepare_uncordon(self.context.clone(), hosts))
    }

    /// Plans a rolling restart of `components` on `hosts`, or of all components if that is empty.
    ///
    /// # Errors
    /// Same as [`prepare_maintain_nodes`](Self::prepare_maintain_nodes), and if one of `hosts` is unreachable.
    pub fn prepare_restart_nodes(&self, hosts: HostSelection, components: &[Component]) -> Preparation {
        let preparation = nodes::prepare_restart(self.context.clone(), hosts, components.into());
        instrument_operation("prepare_restart_nodes", preparation)
    }

    /// Plans to take `hosts` out of service in batches, within etcd's quorum and `upgrade_strategy`'s limits.
    ///
    /// Each host is drained, and its components are stopped. `task` then patches or reboots it. The next batch starts
    /// when the host is healthy again, and none starts after a failure.
    ///
    /// ```no_run
    /// # async fn reboot(address: &str) -> rke_sdk::Result<()> { Ok(()) }
    /// # async fn example(cluster: rke_sdk::Cluster) -> rke_sdk::Result<()> {
    /// use rke_sdk::{HostSelection, MaintainOptions};
    ///
    /// let options = MaintainOptions::default().with_wait_for_reboot(true);
    /// let task = |host: rke_sdk::config::Host| async move { reboot(&host.address).await };
    /// cluster.prepare_maintain_nodes(HostSelection::All, options, task).await?.apply().await
    /// # }
    /// ```
    ///
    /// # Errors
    /// `Refused` if other hosts are unavailable, so that a limit would be exceeded. If the cluster has no redundancy
    /// for a host, the plan needs the approval [`RiskKind::Downtime`](crate::plan::RiskKind::Downtime).
    pub fn prepare_maintain_nodes<F: Future<Output = Result<()>> + Send + 'static>(
        &self,
        hosts: HostSelection,
        options: MaintainOptions,
        task: impl Fn(Host) -> F + Send + Sync + 'static,
    ) -> Preparation {
        self.prepare_maintenance(hosts, options, Arc::new(move |host| Box::pin(task(host))))
    }

    fn prepare_maintenance(&self, hosts: HostSelection, options: MaintainOptions, task: HostTask) -> Preparation {
        let preparation = nodes::prepare_maintenance(self.context.clone(), hosts, options, task);
        instrument_operation("prepare_maintain_nodes", preparation)
    }

    /// Plans to delete the cluster's containers, keys and etcd data from the machine at `address`, which was removed
    /// from the cluster while it was unreachable. Its snapshots remain.
    ///
    /// # Errors
    /// `Refused` if the machine is a host of the config or the state. If it has another cluster's CA, the plan needs
    /// the approval [`RiskKind::UnknownCluster`](crate::plan::RiskKind::UnknownCluster).
    pub fn prepare_clean_node(&self, address: &str, options: CleanOptions) -> Preparation {
        let preparation = clean_node::prepare_cleanup(self.context.clone(), address.into(), options);
        instrument_operation("prepare_clean_node", preparation)
    }

    /// Streams the log of `component` from its hosts: the existing lines sorted by time, and then any followed lines as
    /// they arrive. It needs neither the state nor the lock.
    ///
    /// # Errors
    /// If no selected host runs the component. A host that fails yields an error in the stream, which then continues.
    pub fn stream_logs(
        &self,
        component: Component,
        options: LogOptions,
    ) -> BoxFuture<'static, Result<BoxStream<'static, Result<LogLine>>>> {
        instrument_operation("stream_logs", logs::stream_logs(self.context.clone(), component, options))
    }
}
