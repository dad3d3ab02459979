//! Updates Kubernetes objects after a restore or a CA rotation.

use serde_json::json;

use crate::Result;
use crate::engine::Session;
use crate::engine::objects::{ConfigMap, Workload, get_object, list_objects};
use crate::engine::waiting::{Check, DEFAULT_TIMEOUT, retry_until_timeout, wait_until};
use crate::pki;
use crate::plan::observed::{Node, are_nodes_matched_by_address};
use crate::remote::kubernetes::{CONFIG_MAPS, NODES, encode_segment};

const NAMESPACES: [&str; 3] = ["kube-system", "ingress-nginx", "cattle-system"];
/// The labels of the system pods to restart. `rke` restarts the same pods.
const SYSTEM_PODS: [(&str, &[&str]); 3] = [
    (
        "k8s-app",
        &[
            "flannel",
            "canal",
            "calico-node",
            "calico-kube-controllers",
            "metrics-server",
            "kube-dns",
            "kube-dns-autoscaler",
            "coredns-autoscaler",
        ],
    ),
    ("name", &["weave-net"]),
    ("app", &["ingress-nginx", "kube-api-auth", "cattle-cluster-agent"]),
];

fn is_system_workload(workload: &Workload) -> bool {
    let labels = &workload.spec.template.metadata.labels;
    SYSTEM_PODS.iter().any(|(key, values)| labels.get(*key).is_some_and(|value| values.contains(&value.as_str())))
}

/// Starts a rolling restart, like `kubectl rollout restart`, so that DNS and ingress stay available.
pub(crate) async fn restart_system_pods(session: &Session) -> Result<()> {
    let api = &session.connect_kubernetes(&session.state.desired.certificates).await?;
    let annotations = json!({"kubectl.kubernetes.io/restartedAt": jiff::Timestamp::now().to_string()});
    let patch = &json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
    for (namespace, kind) in
        NAMESPACES.map(|namespace| [(namespace, "deployments"), (namespace, "daemonsets")]).concat()
    {
        let collection = &format!("/apis/apps/v1/namespaces/{namespace}/{kind}");
        let mut workloads =
            retry_until_timeout("the system workloads to be listed", || list_objects::<Workload>(api, collection))
                .await?;
        workloads.retain(is_system_workload);
        for workload in workloads {
            let path = &format!("{collection}/{}", encode_segment(&workload.metadata.name));
            retry_until_timeout("a workload to be restarted", || api.patch(path, patch)).await?;
        }
    }
    Ok(())
}

/// Waits until the `kube-root-ca.crt` ConfigMap contains the state's CAs. Returns immediately if that ConfigMap does
/// not exist, as before Kubernetes 1.20.
pub(crate) async fn wait_for_published_ca(session: &Session) -> Result<()> {
    let certificates = &session.state.desired.certificates;
    let (api, expected_pem) =
        (&session.connect_kubernetes(certificates).await?, certificates.require_entry(pki::CA)?.certificate_pem.trim());
    let path = &format!("{CONFIG_MAPS}/kube-root-ca.crt");
    wait_until(DEFAULT_TIMEOUT, "the controller manager to publish the new CA", || async move {
        Ok(match get_object::<ConfigMap>(api, path).await? {
            Some(config_map) if config_map.data.get("ca.crt").map(|pem| pem.trim()) != Some(expected_pem) => {
                Check::pending("ConfigMap kube-root-ca.crt contains the previous CA")
            }
            _ => Check::Done(()),
        })
    })
    .await
}

/// Deletes the restored Nodes that `rke` created for hosts that are no longer in the config.
pub(crate) async fn delete_orphaned_nodes(session: &Session) -> Result<()> {
    let api = &session.connect_kubernetes(&session.state.desired.certificates).await?;
    for node in retry_until_timeout("the nodes to be listed", || api.list(NODES)).await? {
        let node = Node::from_json(&node);
        let Some(address) = node.annotations.get("rke.cattle.io/external-ip") else { continue };
        let (name, configured) = (node.get_host_name(), session.config.hosts());
        let by_address = are_nodes_matched_by_address(&session.config) && session.config.host(address).is_some();
        if !by_address && !configured.iter().any(|host| host.name == name) {
            let path = &format!("{NODES}/{}", encode_segment(&node.name));
            retry_until_timeout("a node to be deleted", || api.delete(path)).await?;
        }
    }
    Ok(())
}
