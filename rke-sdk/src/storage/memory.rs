//! In-memory storage.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use rancher_sdk_core::Secret;
use tokio::sync::Mutex;

use super::{Item, Storage};
use crate::Result;

/// Stores the items in memory, for tests and for programs that persist them separately. Clones share the items.
#[derive(Clone, Debug, Default)]
pub struct MemoryStorage(Arc<Mutex<Contents>>);

#[derive(Debug, Default)]
struct Contents {
    items: HashMap<Item, Secret<Vec<u8>>>,
    backups: HashMap<Item, Secret<Vec<u8>>>,
}

impl MemoryStorage {
    /// Returns the content that `item` had before a recovery last replaced it.
    pub async fn get_backup(&self, item: Item) -> Option<Vec<u8>> {
        self.0.lock().await.backups.get(&item).map(|content| content.expose().clone())
    }
}

impl Storage for MemoryStorage {
    fn load(&self, item: Item) -> BoxFuture<'_, Result<Option<Vec<u8>>>> {
        Box::pin(async move { Ok(self.0.lock().await.items.get(&item).map(|content| content.expose().clone())) })
    }

    fn save<'a>(&'a self, item: Item, content: &'a [u8]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.0.lock().await.items.insert(item, content.to_vec().into());
            Ok(())
        })
    }

    fn delete(&self, item: Item) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.0.lock().await.items.remove(&item);
            Ok(())
        })
    }

    fn back_up(&self, item: Item) -> BoxFuture<'_, Result<Option<String>>> {
        Box::pin(async move {
            let mut contents = self.0.lock().await;
            let Some(content) = contents.items.get(&item).cloned() else { return Ok(None) };
            contents.backups.insert(item, content);
            Ok(Some("memory".to_owned()))
        })
    }
}
