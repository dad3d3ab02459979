//! The errors of requests to a downstream cluster that is not reachable through its agent's tunnel.

use super::authentication::Caller;
use super::conditions;
use super::error::{ApiError, ApiResult};
use super::message::Response;
use super::rancher::Rancher;
use super::resources::CLUSTERS;
use super::store::{Key, LOCAL};

/// Returns the error response if `caller` cannot reach the `/v1` API of `cluster`. Downstream, the agent serves it.
pub(super) fn find_steve_access_error(rancher: &Rancher, caller: &Caller, cluster: &str) -> Option<Response> {
    if cluster != LOCAL && !caller.can_access_cluster(cluster) {
        return Some(Response::from_status(401));
    }
    let message = format!("lost connection to cluster: failed to find Session for client stv-cluster-{cluster}");
    (!rancher.tunnels.contains(cluster)).then(|| Response::from_text(500, message))
}

pub(super) fn check_tunnel(rancher: &Rancher, cluster: &str) -> ApiResult<()> {
    let was_provisioned = conditions::is_true(rancher.get(&Key::new_local(CLUSTERS, cluster))?, "Provisioned");
    if rancher.tunnels.contains(cluster) {
        return Ok(());
    }
    let message = if was_provisioned { "cluster agent disconnected" } else { "cluster not provisioned" };
    Err(ApiError::new(503, "ClusterUnavailable", message))
}

/// Like [`check_tunnel`], for `/v3`, which reports a cluster that does not exist as unavailable.
pub(super) fn check_norman_tunnel(rancher: &Rancher, cluster: &str) -> ApiResult<()> {
    if rancher.store.get(&Key::new_local(CLUSTERS, cluster)).is_none() {
        let message = format!("clusters.management.cattle.io {cluster:?} not found");
        return Err(ApiError::new(503, "ClusterUnavailable", message));
    }
    check_tunnel(rancher, cluster)
}
