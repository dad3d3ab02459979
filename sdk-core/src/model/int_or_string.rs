//! Kubernetes' `IntOrString` type.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An integer such as `3`, or a string such as `"25%"`. It is serialized with the type that it was read with.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "an integer or a string")]
pub enum IntOrString {
    /// A number on the wire.
    Int(i64),
    /// A string on the wire.
    String(String),
}

impl From<i64> for IntOrString {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<&str> for IntOrString {
    fn from(value: &str) -> Self {
        Self::String(value.to_owned())
    }
}

impl From<String> for IntOrString {
    fn from(value: String) -> Self {
        Self::String(value)
    }
}

impl fmt::Display for IntOrString {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(formatter),
            Self::String(value) => value.fmt(formatter),
        }
    }
}
