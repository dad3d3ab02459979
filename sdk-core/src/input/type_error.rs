//! The diagnostic for a YAML value of the wrong type. It never quotes the value, which could be a secret.

use super::Diagnostic;
use super::yaml::{Content, Node, Scalar};

/// The type that a key requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpectedType {
    /// `true` or `false`.
    Boolean,
    /// An integer.
    Integer,
    /// Any number.
    Number,
    /// An integer, or a string such as `10%`.
    IntegerOrString,
    /// A string.
    String,
    /// A sequence.
    List,
    /// A struct or a map.
    Mapping,
}

impl ExpectedType {
    /// Describes `node`, which does not have this type, with the likely fix. The result has no key and no line.
    pub fn describe_mismatch(self, node: &Node) -> Diagnostic {
        let expected = match self {
            Self::Boolean => "true or false",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::IntegerOrString => "an integer or a string",
            Self::String => "a string",
            Self::List => "a list",
            Self::Mapping => "a mapping",
        };
        let (actual, fix) = match (&node.content, self) {
            (Content::List(_), Self::Mapping) => ("a list", Some("write `key: value` with no dash")),
            (Content::List(_), _) => ("a list", None),
            (Content::Map(_), Self::List) => ("a mapping", Some("start each item with `- `")),
            (Content::Map(_), Self::String) => {
                ("a mapping", Some("put the string in quotes, or write `{from_env: NAME}` or `{from_file: PATH}`"))
            }
            (Content::Map(_), _) => ("a mapping", None),
            (Content::Scalar(_, Scalar::Null), Self::String) => ("no value", Some("write \"\" for an empty string")),
            (Content::Scalar(_, Scalar::Null), _) => ("no value", None),
            (_, Self::List) => ("a single value", Some("put it in brackets: `[value]`")),
            (_, Self::Mapping) => ("a single value", Some("a key ends in a colon and a space")),
            (Content::Scalar(text, Scalar::Int(_)), Self::Integer) if text.starts_with('0') => {
                ("a number that YAML reads as octal", Some("remove the leading zero"))
            }
            (Content::Scalar(_, Scalar::Int(_) | Scalar::Float(_)), _) => ("a number", None),
            (Content::Scalar(_, Scalar::Bool(_)), _) => ("a boolean", None),
            (Content::MergeKey, _) => ("a string", None),
            (Content::Scalar(text, _), _) => {
                let is_valid_unquoted = matches!(
                    (self, Scalar::from_plain_text(text)),
                    (Self::Boolean, Scalar::Bool(_))
                        | (Self::Integer | Self::Number, Scalar::Int(_))
                        | (Self::Number, Scalar::Float(_))
                );
                ("a string", is_valid_unquoted.then_some("remove the quotes"))
            }
        };
        Diagnostic::new("", format!("expected {expected}, found {actual}")).with_optional_fix(fix)
    }
}
