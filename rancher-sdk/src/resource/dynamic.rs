//! An object without a model.

use std::fmt;
use std::ops::{Deref, DerefMut};

use rancher_sdk_core::model::{Model, Shape};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Resource, ResourceType};
use crate::object;

/// An object of any type, as raw JSON. [`Client::dynamic`](crate::Client::dynamic) returns its handle.
///
/// ```no_run
/// use rancher_sdk::ResourceType;
///
/// # async fn example(client: rancher_sdk::Client) -> rancher_sdk::Result<()> {
/// let deployments = client.dynamic(ResourceType::steve("apps.deployment")).in_cluster("c-abc12");
/// deployments.update("shop/web", &serde_json::json!({"spec": {"replicas": 3}}).into()).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DynamicObject(pub Value);

impl Model for DynamicObject {
    fn shape() -> &'static Shape {
        static SHAPE: Shape = Shape { name: "DynamicObject", wire_name: "", fields: &[] };
        &SHAPE
    }
}

impl Resource for DynamicObject {
    /// Not one of the scopes, so that only `Client::dynamic`, which takes the type, can create a handle.
    type Scope = ();

    fn resource_type() -> ResourceType {
        ResourceType::steve("")
    }

    fn id(&self) -> Option<&str> {
        object::get_id(self)
    }
}

impl From<Value> for DynamicObject {
    fn from(value: Value) -> Self {
        Self(value)
    }
}

impl Deref for DynamicObject {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl DerefMut for DynamicObject {
    fn deref_mut(&mut self) -> &mut Value {
        &mut self.0
    }
}

/// Prints only the ID, because no model identifies the secret fields.
impl fmt::Debug for DynamicObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("DynamicObject").field("id", &self.id()).finish_non_exhaustive()
    }
}
