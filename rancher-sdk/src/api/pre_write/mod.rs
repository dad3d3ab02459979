//! Runs the [`PreWrite`] step that the resource table specifies for a type.

#[cfg(feature = "auth")]
pub(crate) mod auth;
pub(crate) mod drivers;

use serde_json::Value;

use super::Endpoint;
use crate::Result;
use crate::resource::PreWrite;

impl Endpoint {
    /// Runs before each create or update. `body` is the body of that request.
    pub(super) async fn run_pre_write(&self, body: &Value) -> Result<()> {
        // Boxed, so that these rare steps do not enlarge the future of every write.
        match self.resource.rules.pre_write {
            None => Ok(()),
            Some(PreWrite::ActivateDriver(source)) => Box::pin(drivers::activate_drivers(self, source, body)).await,
            #[cfg(feature = "auth")]
            Some(PreWrite::CheckAuthProvider) => Box::pin(auth::check_provider_update(self, body)).await,
        }
    }
}
