//! Paths on a host and in its containers, and the mapping between them.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::config::{CheckedConfig, Host};
use crate::render::{self, Component, ContainerSpec, HostFacts};

/// The directory of the certificates and settings, inside the containers.
pub(crate) const KUBERNETES_DIR: &str = "/etc/kubernetes";

/// The cluster's CA certificate, inside the containers.
pub(crate) const CA_PATH: &str = "/etc/kubernetes/ssl/kube-ca.pem";

/// The mount point of [`HOST_ETCD_DIR`] in etcd's container. It is the data directory unless `--data-dir` is set.
pub(crate) const ETCD_DATA_DIR: &str = "/var/lib/rancher/etcd";

/// etcd's directory on the host, below its prefix path.
pub(crate) const HOST_ETCD_DIR: &str = "/var/lib/etcd";

/// A bind of a container, without its options.
#[derive(Clone, Copy)]
pub(crate) struct Bind<'a> {
    source: &'a str,
    target: &'a str,
}

impl fmt::Display for Bind<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.source, self.target)
    }
}

/// Returns the innermost bind of `spec` that contains `path`.
pub(crate) fn find_bind<'a>(spec: &'a ContainerSpec, path: &str) -> Option<Bind<'a>> {
    let binds = spec.binds.iter().filter_map(|bind| {
        let mut parts = bind.split(':');
        Some(Bind { source: parts.next()?, target: parts.next()?.trim_end_matches('/') })
    });
    binds.filter(|bind| Path::new(path).starts_with(bind.target)).max_by_key(|bind| bind.target.len())
}

/// Returns the host path of a container's `path`, or `None` if `path` is in the container's own file system.
pub(crate) fn resolve_host_path(spec: &ContainerSpec, path: &str) -> Option<PathBuf> {
    let bind = find_bind(spec, path)?;
    Some(Path::new(bind.source).join(Path::new(path).strip_prefix(bind.target).ok()?))
}

/// The directories of an etcd member's data, inside its container.
#[derive(Debug, PartialEq)]
pub(crate) struct EtcdStorage {
    pub data_directory: String,
    /// The target of the bind that contains the data directory.
    pub data_bind_target: String,
    /// `--wal-dir`. Without it the write-ahead log is in `member/wal` of the data directory.
    pub separate_wal_directory: Option<String>,
    /// The binds that contain these directories, other than the one at [`ETCD_DATA_DIR`].
    pub extra_binds: Vec<String>,
}

impl EtcdStorage {
    /// Reads the effective flags, environment and binds of etcd's container.
    pub(crate) fn from_spec(spec: &ContainerSpec) -> Self {
        let wal_variable = || spec.env.iter().rev().find_map(|variable| variable.strip_prefix("ETCD_WAL_DIR="));
        let data_directory = spec.get_flag("data-dir").unwrap_or(ETCD_DATA_DIR).trim_end_matches('/');
        let wal_directory = spec.get_flag("wal-dir").or_else(wal_variable).map(|path| path.trim_end_matches('/'));
        let wal_directory = wal_directory.filter(|path| !path.is_empty());
        let binds = [data_directory].into_iter().chain(wal_directory).filter_map(|path| find_bind(spec, path));
        let mut extra_binds: Vec<_> =
            binds.filter(|bind| bind.target != ETCD_DATA_DIR).map(|bind| bind.to_string()).collect();
        extra_binds.dedup();
        Self {
            data_directory: data_directory.into(),
            data_bind_target: find_bind(spec, data_directory).map_or(ETCD_DATA_DIR, |bind| bind.target).into(),
            separate_wal_directory: wal_directory.map(Into::into),
            extra_binds,
        }
    }

    /// Returns the storage that `config` defines for the member on `host`.
    pub(crate) fn from_config(config: &CheckedConfig, host: &Host) -> Self {
        let mut containers = render::render_host(config, host, &HostFacts::default()).containers;
        Self::from_spec(&containers.remove(&Component::Etcd).unwrap_or_default())
    }

    pub(crate) fn is_default(&self) -> bool {
        self.data_directory == ETCD_DATA_DIR && self.separate_wal_directory.is_none()
    }

    /// Returns the extra bind that contains the data directory, if that directory is not under the default bind.
    pub(crate) fn find_extra_data_bind(&self) -> Option<&String> {
        self.extra_binds.iter().find(|bind| bind.ends_with(&format!(":{}", self.data_bind_target)))
    }

    pub(crate) fn get_wal_directory(&self) -> String {
        self.separate_wal_directory.clone().unwrap_or_else(|| format!("{}/member/wal", self.data_directory))
    }

    /// Returns the first two arguments of the data scripts: the data directory, and `--wal-dir` or an empty string.
    pub(crate) fn to_script_arguments(&self) -> [&str; 2] {
        [&self.data_directory, self.separate_wal_directory.as_deref().unwrap_or_default()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_spec(flags: &[&str], extra_binds: &[&str]) -> ContainerSpec {
        let binds = ["/var/lib/etcd:/var/lib/rancher/etcd/:z"].iter().chain(extra_binds);
        let cmd = flags.iter().map(ToString::to_string).collect();
        ContainerSpec { cmd, binds: binds.map(ToString::to_string).collect(), ..ContainerSpec::default() }
    }

    #[test]
    fn etcd_storage_follows_flags_and_binds() {
        assert!(EtcdStorage::from_spec(&create_spec(&["--data-dir=/var/lib/rancher/etcd/"], &[])).is_default());
        let binds = ["/disk1:/var/lib/rancher/etcd/data", "/disk2:/var/lib/rancher/etcd/wal", "/var/log:/logs"];
        let flags = ["--data-dir=/var/lib/rancher/etcd/data/", "--wal-dir=/var/lib/rancher/etcd/wal/wal_dir"];
        let spec = create_spec(&flags, &binds);
        let storage = EtcdStorage::from_spec(&spec);
        assert_eq!(storage.to_script_arguments(), ["/var/lib/rancher/etcd/data", "/var/lib/rancher/etcd/wal/wal_dir"]);
        assert_eq!(storage.extra_binds, binds[..2]);
        assert_eq!(resolve_host_path(&spec, &storage.get_wal_directory()), Some("/disk2/wal_dir".into()));
        assert_eq!(resolve_host_path(&spec, "/var/lib/rancher/etcd/data2"), Some("/var/lib/etcd/data2".into()));
        assert_eq!(resolve_host_path(&spec, "/data"), None);
    }

    #[test]
    fn etcd_storage_reads_wal_directory_from_environment() {
        let spec = ContainerSpec { env: vec!["ETCD_WAL_DIR=/wal/log".into()], ..create_spec(&[], &["/disk:/wal"]) };
        assert_eq!(EtcdStorage::from_spec(&spec).get_wal_directory(), "/wal/log");
    }
}
