//! Reads a host's `/etc/kubernetes`, without leaking a mount or a container.

use futures::future::try_join_all;

use super::parse_container;
use crate::engine::Session;
use crate::engine::host_access::build_kubernetes_dir_access;
use crate::host_file::HostFile;
use crate::pki::{self, SSL_DIRECTORY};
use crate::plan::observed::{OUTDATED_CONTAINERS_PATH, ObservedContainer};
use crate::plan::paths::{KUBERNETES_DIR, find_bind};
use crate::remote::connection::HostConnection;
use crate::remote::docker::FileAccess;
use crate::render::{self, Component, ContainerSpec};
use crate::{Result, config};

/// The containers that bind `/etc/kubernetes`, those with the fewest other binds first.
pub(super) const CONTAINERS_WITH_FILES: [Component; 6] = [
    Component::KubeScheduler,
    Component::Etcd,
    Component::KubeControllerManager,
    Component::KubeApiserver,
    Component::KubeProxy,
    Component::Kubelet,
];

/// A larger `/etc/kubernetes` has foreign files, such as audit logs. The engine's files are then read individually.
const MAX_DIRECTORY_BYTES: usize = 16 << 20;

/// The first Docker release that serves archive requests in a private mount namespace.
const FIRST_DOCKER_WITH_PRIVATE_ARCHIVE_MOUNTS: u32 = 24;

/// Whether an archive request on this container can leak mounts.
///
/// Older Docker mounts each bind recursively in the host's namespace. The kubelet, which binds Docker's root as a
/// slave, receives those mounts, and receives no unmount for a bind that has mounts below it, as `/run` has.
fn can_leak_mounts(docker_version: &str, container: &ContainerSpec) -> bool {
    let major = docker_version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    container.binds.len() > 1 && major.is_none_or(|major| major < FIRST_DOCKER_WITH_PRIVATE_ARCHIVE_MOUNTS)
}

/// Reads `/etc/kubernetes` as mounted in `container`. Uses a helper container if the binds of `container` could leak.
pub(super) async fn read_files_via_container(
    connection: &HostConnection,
    host: &config::Host,
    container: &ObservedContainer,
) -> Result<Vec<HostFile>> {
    let docker_version = connection.info().server_version.as_deref().unwrap_or_default();
    let bind = find_bind(&container.spec, KUBERNETES_DIR).filter(|_| can_leak_mounts(docker_version, &container.spec));
    if let Some(bind) = bind {
        let helper = FileAccess::Helper { image: container.spec.image.clone(), bind: bind.to_string() };
        // A host that cannot create a container, as with a full disk, must still be readable.
        if let Ok(files) = read_engine_files(connection, host, &helper).await {
            return Ok(files);
        }
    }
    read_engine_files(connection, host, &FileAccess::Container(container.id.clone())).await
}

/// Reads `/etc/kubernetes`, or only the engine's files if it exceeds [`MAX_DIRECTORY_BYTES`].
pub(crate) async fn read_engine_files(
    connection: &HostConnection,
    host: &config::Host,
    via: &FileAccess,
) -> Result<Vec<HostFile>> {
    let docker = connection.docker();
    let container = docker.acquire_file_container(via).await?;
    let read = async {
        if let Some(files) = docker.read_files_up_to(&container, KUBERNETES_DIR, MAX_DIRECTORY_BYTES).await? {
            return Ok(files);
        }
        let access = FileAccess::Container(container.clone());
        let paths = [SSL_DIRECTORY, OUTDATED_CONTAINERS_PATH].into_iter().chain(render::SETTINGS_FILES);
        Ok(try_join_all(paths.map(|path| docker.read_files(&access, path)).collect::<Vec<_>>()).await?.concat())
    };
    let mut files = docker.release_file_container(via, &container, read.await).await?;
    // rke copies every kubelet's key to every host, and in a large cluster those copies would exhaust the memory.
    let kubelet_name = host.get_kubelet_certificate_name();
    files.retain(|file| !file.path.contains(pki::KUBELET_PREFIX) || file.path.contains(&kubelet_name));
    Ok(files)
}

/// Reads the certificates, keys and settings in a host's `/etc/kubernetes`, whether or not it has any container.
pub(crate) async fn read_kubernetes_files(session: &Session, host: &config::Host) -> Result<Vec<HostFile>> {
    let connection = session.hosts.connect(host).await?;
    let component = if host.control_plane { Component::KubeScheduler } else { Component::KubeProxy };
    match connection.docker().inspect_container(component.name()).await? {
        Some(container) => read_files_via_container(&connection, host, &parse_container(container)).await,
        None => {
            read_engine_files(&connection, host, &build_kubernetes_dir_access(session, host, &connection).await?).await
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mount_leak_requires_extra_binds_and_old_docker() {
        let binds = ["/etc/kubernetes:/etc/kubernetes", "/run:/run"].map(String::from);
        let scheduler = ContainerSpec { binds: binds[..1].into(), ..ContainerSpec::default() };
        let proxy = ContainerSpec { binds: binds.into(), ..ContainerSpec::default() };
        for (version, expected) in
            [("1.13.1", true), ("20.10.24+dfsg1", true), ("23.0.6", true), ("", true), ("24.0.0", false)]
        {
            assert_eq!(can_leak_mounts(version, &proxy), expected, "{version}");
            assert!(!can_leak_mounts(version, &scheduler), "{version}");
        }
    }
}
