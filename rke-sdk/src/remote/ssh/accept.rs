//! Fetches a host's current key.

use super::SshConnector;
use super::connection::SshConnection;
use super::host_keys::PresentedKey;
use crate::Result;
use crate::config::SshTarget;

impl SshConnector {
    /// Returns the key that `target` presents, without authenticating to it or pinning the key.
    pub(crate) async fn fetch_host_key(self, target: &SshTarget) -> Result<PresentedKey> {
        SshConnection::new(target.clone(), self.bastion, self.shared).fetch_host_key().await
    }
}
