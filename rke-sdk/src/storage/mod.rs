//! Storage of a cluster's state, kubeconfig and pinned host keys.
//!
//! [`FileStorage`] uses the files that `rke` uses. An operator implements [`Storage`] on a Secret.

pub(crate) mod certificate_directory;
mod files;
mod memory;

use futures::future::BoxFuture;

pub use files::FileStorage;
pub(crate) use files::{read_file_with_limit, write_file_with, write_private_file};
pub use memory::MemoryStorage;

use crate::Result;

/// The key of an item in a [`Storage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Item {
    /// The state, in `rke`'s format. It contains the cluster's CA key.
    State,
    /// The administrator's kubeconfig.
    Kubeconfig,
    /// The fingerprints of the hosts' SSH keys.
    HostKeys,
}

impl Item {
    /// A stable name that can be the key of a Secret.
    pub const fn name(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Kubeconfig => "kubeconfig",
            Self::HostKeys => "host-keys",
        }
    }
}

/// Stores the [`Item`]s of one cluster. Errors have the kind [`Storage`](crate::ErrorKind::Storage).
pub trait Storage: Send + Sync {
    /// Returns the content of `item`, or `None` if it was never saved.
    fn load(&self, item: Item) -> BoxFuture<'_, Result<Option<Vec<u8>>>>;

    /// Replaces `item` atomically. The content must be durable when the future completes.
    fn save<'a>(&'a self, item: Item, content: &'a [u8]) -> BoxFuture<'a, Result<()>>;

    /// Deletes `item`. Deleting an absent item succeeds.
    fn delete(&self, item: Item) -> BoxFuture<'_, Result<()>>;

    /// Copies `item` before a recovery replaces it. Returns the location of the copy, or `None` if `item` is absent.
    fn back_up(&self, item: Item) -> BoxFuture<'_, Result<Option<String>>>;

    /// Returns the location of `item`, for messages.
    fn location(&self, item: Item) -> String {
        item.name().to_owned()
    }
}

/// Saves `content` if it differs from the stored item. Returns whether it was written.
pub(crate) async fn save_if_changed(storage: &dyn Storage, item: Item, content: &[u8]) -> Result<bool> {
    let changed = storage.load(item).await?.as_deref() != Some(content);
    if changed {
        storage.save(item, content).await?;
    }
    Ok(changed)
}
