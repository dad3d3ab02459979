//! A cluster's state, kubeconfig and pinned host keys, as the keys of one Secret.

use futures::future::BoxFuture;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{Patch, PatchParams, PostParams};
use rke_sdk::storage::{Item, Storage};
use rke_sdk::{Error, ErrorKind, Result};
use serde_json::json;

pub struct SecretStorage {
    pub secrets: Api<Secret>,
    pub name: String,
}

impl SecretStorage {
    fn wrap_error(&self, cause: kube::Error) -> Error {
        Error::new(ErrorKind::Storage, format!("cannot use the Secret {}", self.name))
            .with_source(cause)
            .with_retryable(true)
    }

    /// A patch of one key is atomic, and does not change the other keys. `None` deletes the key.
    async fn write_key(&self, key: &str, content: Option<&[u8]>) -> Result<()> {
        let data = json!({key: content.map(|bytes| ByteString(bytes.to_vec()))});
        let patch = Patch::Merge(json!({"data": data}));
        let send = async {
            if self.secrets.get_opt(&self.name).await?.is_none() {
                let mut empty = Secret::default();
                empty.metadata.name = Some(self.name.clone());
                self.secrets.create(&PostParams::default(), &empty).await?;
            }
            self.secrets.patch(&self.name, &PatchParams::default(), &patch).await
        };
        send.await.map(drop).map_err(|cause| self.wrap_error(cause))
    }
}

impl Storage for SecretStorage {
    fn load(&self, item: Item) -> BoxFuture<'_, Result<Option<Vec<u8>>>> {
        Box::pin(async move {
            let secret = self.secrets.get_opt(&self.name).await.map_err(|cause| self.wrap_error(cause))?;
            Ok(secret.and_then(|secret| secret.data?.remove(item.name())).map(|content| content.0))
        })
    }

    fn save<'a>(&'a self, item: Item, content: &'a [u8]) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.write_key(item.name(), Some(content)))
    }

    fn delete(&self, item: Item) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.write_key(item.name(), None))
    }

    fn back_up(&self, item: Item) -> BoxFuture<'_, Result<Option<String>>> {
        Box::pin(async move {
            let (Some(content), key) = (self.load(item).await?, format!("{}.bak", item.name())) else {
                return Ok(None);
            };
            self.write_key(&key, Some(&content))
                .await
                .map(|()| Some(format!("the key {key} of the Secret {}", self.name)))
        })
    }

    fn location(&self, item: Item) -> String {
        format!("the key {} of the Secret {}", item.name(), self.name)
    }
}
