//! Storage in files in the directory of a `cluster.yml`.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use rancher_sdk_core::input::replace_private_file;
use rancher_sdk_core::limit::read_file;

use super::{Item, Storage};
use crate::error::OrError;
use crate::{ErrorKind, Result};

/// A state file of 1,000 hosts with a certificate each takes under 10 MiB.
const MAX_FILE_BYTES: usize = 64 << 20;

/// Stores the items in files of mode 0600, which are replaced atomically and synced to disk.
///
/// For `cluster.yml`, the files are `cluster.rkestate`, `kube_config_cluster.yml` and `cluster.hostkeys`.
#[derive(Clone, Debug)]
pub struct FileStorage {
    config: PathBuf,
}

impl FileStorage {
    /// Creates the storage for the config file at the path `config`, which need not exist.
    pub fn beside(config: impl Into<PathBuf>) -> Self {
        Self { config: config.into() }
    }

    /// Returns the path of the file that stores `item`.
    pub fn path(&self, item: Item) -> PathBuf {
        match item {
            Item::State => self.config.with_extension("rkestate"),
            Item::HostKeys => self.config.with_extension("hostkeys"),
            Item::Kubeconfig => {
                let mut name = OsString::from("kube_config_");
                name.push(self.config.file_name().unwrap_or_default());
                self.config.with_file_name(name)
            }
        }
    }
}

impl Storage for FileStorage {
    fn load(&self, item: Item) -> BoxFuture<'_, Result<Option<Vec<u8>>>> {
        Box::pin(async move {
            match read_file_with_limit(&self.path(item)).await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                read => read.map(Some).or_error(ErrorKind::Storage, format!("cannot read {}", self.location(item))),
            }
        })
    }

    fn save<'a>(&'a self, item: Item, content: &'a [u8]) -> BoxFuture<'a, Result<()>> {
        Box::pin(write_private_file(self.path(item), content.to_vec()))
    }

    fn delete(&self, item: Item) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            match tokio::fs::remove_file(self.path(item)).await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed.or_error(ErrorKind::Storage, format!("cannot delete {}", self.location(item))),
            }
        })
    }

    fn back_up(&self, item: Item) -> BoxFuture<'_, Result<Option<String>>> {
        Box::pin(async move {
            let Some(content) = self.load(item).await? else { return Ok(None) };
            let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ");
            let backup_path = self.path(item).with_added_extension(format!("{time}.bak"));
            write_private_file(backup_path.clone(), content).await?;
            Ok(Some(backup_path.display().to_string()))
        })
    }

    fn location(&self, item: Item) -> String {
        self.path(item).display().to_string()
    }
}

/// Reads a file of at most 64 MiB, which far exceeds any real state, key or certificate.
pub(crate) async fn read_file_with_limit(path: &Path) -> io::Result<Vec<u8>> {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || read_file(&path, MAX_FILE_BYTES)).await?
}

/// Atomically replaces the file at `path` with one of mode 0600.
pub(crate) async fn write_private_file(path: PathBuf, content: Vec<u8>) -> Result<()> {
    write_file_with(replace_private_file, path, content).await
}

/// Runs the blocking function `write` on another thread.
pub(crate) async fn write_file_with(
    write: fn(&Path, &[u8]) -> io::Result<()>,
    path: PathBuf,
    content: Vec<u8>,
) -> Result<()> {
    let message = format!("cannot write {}", path.display());
    let result = tokio::task::spawn_blocking(move || write(&path, &content)).await;
    result.map_err(io::Error::from).flatten().or_error(ErrorKind::Storage, message)
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn file_names_match_rke() {
        let storage = FileStorage::beside("prod/a.b.yaml");
        assert_eq!(storage.location(Item::State), "prod/a.b.rkestate");
        assert_eq!(storage.location(Item::Kubeconfig), "prod/kube_config_a.b.yaml");
    }

    #[tokio::test]
    async fn save_sets_mode_0600_and_follows_symlink() {
        let directory = tempfile::tempdir().unwrap();
        let (storage, target) = (FileStorage::beside(directory.path().join("c.yml")), directory.path().join("vault"));
        assert_eq!(storage.load(Item::State).await.unwrap(), None);
        std::fs::write(&target, "old").unwrap();
        symlink(&target, storage.path(Item::State)).unwrap();

        let backup = storage.back_up(Item::State).await.unwrap().unwrap();
        storage.save(Item::State, b"new").await.unwrap();
        for (path, content) in [(target.as_path(), "new"), (Path::new(&backup), "old")] {
            assert_eq!(std::fs::read_to_string(path).unwrap(), content);
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
        assert_eq!(directory.path().read_dir().unwrap().count(), 3);
    }

    #[tokio::test]
    async fn load_rejects_oversized_file_with_its_path() {
        let directory = tempfile::tempdir().unwrap();
        let storage = FileStorage::beside(directory.path().join("c.yml"));
        File::create(storage.path(Item::State)).unwrap().set_len(1 << 30).unwrap();
        let error = format!("{:#}", storage.load(Item::State).await.unwrap_err());
        assert!(error.ends_with("c.rkestate: the size exceeds the limit of 64 MiB"), "{error}");
    }
}
