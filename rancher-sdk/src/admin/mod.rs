//! Procedures that administer the server itself.

#[cfg(feature = "auth")]
mod auth;
#[cfg(feature = "provisioning")]
mod drivers;
mod first_login;
mod settings;
#[cfg(feature = "rke1")]
mod templates;
#[cfg(feature = "access")]
mod users;

#[cfg(feature = "auth")]
pub use auth::{AuthProvider, DirectoryProvider};
pub use first_login::{Administrator, FirstLogin};
