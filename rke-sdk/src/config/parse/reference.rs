//! References to secrets outside the config: `{from_env: NAME}`, `{from_file: PATH}` and `{from_raw_file: PATH}`.
//!
//! rke rejects a mapping where it expects a string, so no valid rke config contains this syntax.

pub(crate) use rancher_sdk_core::input::SecretSource;
use rancher_sdk_core::model::Secret;

/// A secret reference and its resolved value.
#[derive(Clone, Debug)]
pub(crate) struct SecretReference {
    pub source: SecretSource,
    /// The innermost key that contains the reference.
    pub key: String,
    pub value: Secret,
    /// Whether output would show the value if it were written in the file.
    pub is_in_public_field: bool,
}

impl SecretReference {
    pub(crate) fn matches(&self, key: &str, value: &str) -> bool {
        self.key == key && self.value.expose() == value
    }
}
