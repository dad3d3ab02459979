//! Reads and sets the proxy config of a cluster, which has at most one.

use crate::error::{from_json, to_json};
use crate::models::ClusterProxyConfigV2;
use crate::{Api, Applied, Result};

impl Api<ClusterProxyConfigV2> {
    /// Returns the proxy config of a cluster, regardless of its name. `None` means that the proxy is disabled.
    pub async fn for_cluster(&self, cluster_id: &str) -> Result<Option<ClusterProxyConfigV2>> {
        let desired = self.endpoint.parse_desired(to_json(&build_proxy_config(cluster_id, false))?)?;
        self.endpoint.find_stored(&desired, None).await?.map(from_json).transpose()
    }

    /// Sets whether Rancher's Kubernetes proxy accepts the cluster's own service account tokens.
    pub async fn set_enabled(&self, cluster_id: &str, enabled: bool) -> Result<Applied<ClusterProxyConfigV2>> {
        self.apply(&build_proxy_config(cluster_id, enabled)).await
    }
}

fn build_proxy_config(cluster_id: &str, enabled: bool) -> ClusterProxyConfigV2 {
    ClusterProxyConfigV2::builder().cluster_id(cluster_id).enabled(enabled).build()
}
