//! Activates and deactivates node drivers and cluster drivers.

use crate::api::pre_write::drivers::set_driver_active;
use crate::models::{ClusterDriver, NodeDriver};
use crate::{Api, Result, Wait};

impl Api<NodeDriver> {
    /// Activates or deactivates the driver `id`, and waits until its status reports the change.
    ///
    /// Writing a cloud credential, machine config or node template does not require this call: the write activates
    /// the driver and waits for its schema.
    pub async fn set_active(&self, id: &str, active: bool, wait: impl Into<Wait>) -> Result<NodeDriver> {
        set_driver_active(&self.endpoint, id, active).await?;
        self.wait_ready(id, wait).await
    }
}

impl Api<ClusterDriver> {
    /// Activates or deactivates the driver `id`, and waits until its status reports the change.
    pub async fn set_active(&self, id: &str, active: bool, wait: impl Into<Wait>) -> Result<ClusterDriver> {
        set_driver_active(&self.endpoint, id, active).await?;
        self.wait_ready(id, wait).await
    }
}
