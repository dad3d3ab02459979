//! Reads the rollout status of the Deployments and DaemonSets in the namespaces of the built-in add-ons.

use std::collections::BTreeSet;

use crate::Result;
use crate::checks::health::Workload;
use crate::error::OrAbsent;
use crate::remote::kubernetes::Kubernetes;

const SYSTEM_NAMESPACES: [&str; 2] = ["kube-system", "ingress-nginx"];

/// Each workload as `RESOURCE NAMESPACE/NAME`.
#[derive(Default)]
pub(super) struct SystemWorkloads {
    pub available: BTreeSet<String>,
    pub unavailable: BTreeSet<String>,
}

pub(super) async fn read_system_workloads(api: &Kubernetes) -> Result<SystemWorkloads> {
    let mut workloads = SystemWorkloads::default();
    for (namespace, resource) in
        SYSTEM_NAMESPACES.into_iter().flat_map(|name| [(name, "deployment"), (name, "daemonset")])
    {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/{resource}s");
        for workload in api.list_and_convert(&path, Workload::from_json).await.or_absent()?.into_iter().flatten() {
            let names = if workload.is_rolled_out() { &mut workloads.available } else { &mut workloads.unavailable };
            names.insert(format!("{resource} {}", workload.get_qualified_name()));
        }
    }
    Ok(workloads)
}
