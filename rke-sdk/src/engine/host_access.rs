//! The images and binds with which helper containers access a host's directories.

use super::Session;
use super::observe::parse_host_facts;
use crate::config::{self, CheckedConfig};
use crate::plan::paths::{ETCD_DATA_DIR, EtcdStorage, HOST_ETCD_DIR, KUBERNETES_DIR};
use crate::remote::connection::HostConnection;
use crate::remote::docker::FileAccess;
use crate::{Result, render};

/// Returns a tools image that is present on `host`. Pulls the config's image if no previous run's image is present.
pub(crate) async fn ensure_tools_image(session: &Session, host: &HostConnection) -> Result<String> {
    let desired_image = session.config.tools_image();
    for image in session.history.iter_configs().map(CheckedConfig::tools_image).filter(|image| *image != desired_image)
    {
        if host.docker().inspect_image(image).await?.is_some() {
            return Ok(image.into());
        }
    }
    host.docker().ensure_image(desired_image, &session.config).await.map(|_| desired_image.into())
}

/// Returns the bind that mounts `path`, relative to the host's prefix path, at `container_path`.
pub(crate) fn build_bind(
    session: &Session,
    host: &config::Host,
    connection: &HostConnection,
    path: &str,
    container_path: &str,
) -> String {
    if let Some(prefix_path) = session.prefix_paths.get(&host.address) {
        return format_bind(prefix_path, path, container_path);
    }
    let config = [&session.config]
        .into_iter()
        .chain(session.history.iter_configs())
        .find(|config| config.host(&host.address).is_some());
    format_bind(&get_prefix_path(config.unwrap_or(&session.config), connection), path, container_path)
}

/// Returns access to `/etc/kubernetes` through a helper container, which works without any cluster container.
pub(crate) async fn build_kubernetes_dir_access(
    session: &Session,
    host: &config::Host,
    connection: &HostConnection,
) -> Result<FileAccess> {
    let bind = build_bind(session, host, connection, KUBERNETES_DIR, KUBERNETES_DIR);
    Ok(FileAccess::Helper { image: ensure_tools_image(session, connection).await?, bind })
}

/// Returns the prefix path that `config` selects for a host, which can depend on the host's operating system.
pub(crate) fn get_prefix_path(config: &CheckedConfig, connection: &HostConnection) -> String {
    render::get_prefix_path(config, &parse_host_facts(connection.info())).into()
}

/// Returns the bind that mounts `path`, relative to `prefix_path`, at `container_path`.
pub(crate) fn format_bind(prefix_path: &str, path: &str, container_path: &str) -> String {
    // Docker reads a relative path as the name of a volume.
    let prefix_path = if prefix_path.is_empty() { "/" } else { prefix_path };
    format!("{}:{container_path}", render::join_paths(prefix_path, path))
}

/// Returns the storage of the etcd member that `host` has, or had in a previous run.
pub(crate) fn find_etcd_storage(session: &Session, host: &config::Host) -> EtcdStorage {
    let mut members = session.history.iter_configs().filter_map(|config| Some((config, config.host(&host.address)?)));
    let (config, member) = members.find(|(_, host)| host.etcd).unwrap_or((&session.config, host));
    EtcdStorage::from_config(config, member)
}

/// Returns the binds that mount `storage` in a helper container at the same paths as in the etcd container.
pub(crate) fn build_etcd_binds(
    session: &Session,
    host: &config::Host,
    connection: &HostConnection,
    storage: &EtcdStorage,
) -> Vec<String> {
    let default_bind = build_bind(session, host, connection, HOST_ETCD_DIR, ETCD_DATA_DIR);
    [default_bind].into_iter().chain(storage.extra_binds.iter().cloned()).collect()
}
