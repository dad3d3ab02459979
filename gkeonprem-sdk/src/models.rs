//! The API's types, generated at build time to match its JSON format.
//!
//! Every field is an `Option`, and in an update `None` leaves the server's value unchanged. A builder takes the fields
//! in any order. On an existing value, the `with_*` methods set a field and the `clear_*` methods make an update clear it.
//!
//! Omitting a required field is a compile error:
//!
//! ```compile_fail
//! let cluster = gkeonprem_sdk::models::VmwareAdminCluster::builder().build();
//! ```

pub use rancher_sdk_core::model::{Extra, Model};

include!(concat!(env!("OUT_DIR"), "/models.rs"));
