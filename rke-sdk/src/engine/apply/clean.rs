//! Removes the cluster from one host.

use bollard::models::ContainerSummary;
use futures::future::try_join_all;

use super::ConnectedHost;
use super::disk::run_script;
use super::etcd_data::DELETE_FUNCTIONS;
use crate::engine::Session;
use crate::engine::host_access::{build_bind, build_etcd_binds, find_etcd_storage};
use crate::engine::observe::format_backup_name;
use crate::pki::SSL_DIRECTORY;
use crate::plan::paths::{ETCD_DATA_DIR, KUBERNETES_DIR};
use crate::remote::connection::HostConnection;
use crate::remote::docker::Docker;
use crate::render::Component;
use crate::{Result, config};

const POD_LABEL: &str = "io.kubernetes.pod.uid";

/// `$1` and `$2` are `/etc/kubernetes` and the certificate directory, which may be a separate mount. The arguments of
/// `delete_etcd_data` follow, if any. The keys are deleted last, because they identify the host's cluster on a retry.
const DELETE_FILES: &str =
    r#"[ $# -eq 2 ] || delete_etcd_data "$3" "$4" "$5"; delete_contents "$2"; delete_contents "$1"; exit $status"#;
/// Ignores errors: a network plugin's files may be mounted or in use, and contain no secret.
const DELETE_NETWORK_FILES: &str = "find /network/* -xdev -mindepth 1 -delete 2>/dev/null";

/// Removes the cluster's containers and pods, its keys, and etcd's data if the host has or had that role.
pub(crate) async fn clean_host(session: &Session, host: &config::Host) -> Result<()> {
    let target = ConnectedHost { host, connection: session.hosts.connect(host).await? };
    let docker = target.connection.docker();
    let containers = docker.list_containers().await?;
    let is_kubelet = |container: &ContainerSummary| is_component_container(Component::Kubelet, container);
    let is_other = |container: &ContainerSummary| {
        Component::ALL
            .into_iter()
            .any(|component| component != Component::Kubelet && is_component_container(component, container))
    };
    // The kubelet is removed first, or it would restart the pods.
    let kubelet_and_pods = async {
        remove_matching_containers(docker, &containers, is_kubelet).await?;
        remove_matching_containers(docker, &docker.list_containers().await?, is_pod).await
    };
    futures::try_join!(kubelet_and_pods, remove_matching_containers(docker, &containers, is_other))?;

    let storage = session.history.has_had_etcd(host).then(|| find_etcd_storage(session, host));
    let mut arguments = vec![KUBERNETES_DIR, SSL_DIRECTORY];
    arguments
        .extend(storage.iter().flat_map(|storage| storage.to_script_arguments().into_iter().chain([ETCD_DATA_DIR])));
    let binds = build_cleanup_binds(session, host, &target.connection);
    let script = [DELETE_FUNCTIONS, DELETE_NETWORK_FILES, DELETE_FILES].join("\n");
    run_script(session, &target, "clean", binds, &script, &arguments).await
}

pub(crate) fn build_cleanup_binds(session: &Session, host: &config::Host, connection: &HostConnection) -> Vec<String> {
    let storage = session.history.has_had_etcd(host).then(|| find_etcd_storage(session, host));
    let prefixed = [(KUBERNETES_DIR, KUBERNETES_DIR), ("/var/lib/cni", "/network/state")].into_iter();
    let fixed = ["/etc/cni:/network/config", "/opt/cni:/network/programs", "/var/run/calico:/network/calico"];
    prefixed
        .map(|(path, container_path)| build_bind(session, host, connection, path, container_path))
        .chain(storage.iter().flat_map(|storage| build_etcd_binds(session, host, connection, storage)))
        .chain(fixed.map(String::from))
        .collect()
}

pub(crate) fn is_component_container(component: Component, container: &ContainerSummary) -> bool {
    let mut names = container.names.iter().flatten().map(|name| name.trim_start_matches('/'));
    names.any(|name| name == component.name() || name == format_backup_name(component))
}

fn is_pod(container: &ContainerSummary) -> bool {
    container.labels.as_ref().is_some_and(|labels| labels.contains_key(POD_LABEL))
}

async fn remove_matching_containers(
    docker: &Docker,
    containers: &[ContainerSummary],
    should_remove: fn(&ContainerSummary) -> bool,
) -> Result<()> {
    let ids =
        containers.iter().filter(|container| should_remove(container)).filter_map(|container| container.id.as_ref());
    try_join_all(ids.map(|id| docker.remove_container(id)).collect::<Vec<_>>()).await.map(drop)
}
