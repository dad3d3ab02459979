//! Redaction of values that are not marked as secrets, but can contain one.

use std::borrow::Cow;

use serde_json::Value;

use super::{Flags, Kind, REDACTED, Shape};

/// A shorter free-form string, such as `false`, is too likely to be an ordinary word of an error response.
const MIN_FREE_FORM_LENGTH: usize = 6;
/// A shorter secret is not redacted: it would match all over a message, and the pattern of matches would reveal it.
const MIN_REDACTED_LENGTH: usize = 4;

/// Replaces each of `secrets` in `text` with [`REDACTED`], unless it has fewer than 4 bytes.
pub fn redact_secrets<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let mut secrets: Vec<_> = secrets.into_iter().filter(|secret| secret.len() >= MIN_REDACTED_LENGTH).collect();
    // Replace the longest first, or a secret that contains another would be only partly redacted.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, REDACTED))
}

/// Returns `value` with every string and number replaced by [`REDACTED`]. Keys and booleans are kept.
pub fn redact_free_form(value: &Value) -> Value {
    match value {
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), redact_free_form(value))).collect(),
        Value::Array(items) => items.iter().map(redact_free_form).collect(),
        Value::String(_) | Value::Number(_) => REDACTED.into(),
        Value::Null | Value::Bool(_) => value.clone(),
    }
}

/// Replaces the user name and password of every URL in `string` with [`REDACTED`].
pub fn redact_url_credentials(string: &str) -> Cow<'_, str> {
    list_url_credentials(string).fold(Cow::Borrowed(string), |string, credentials| {
        string.replace(&format!("://{credentials}@"), &format!("://{REDACTED}@")).into()
    })
}

/// Tools such as `kubectl apply` and Rancher's controllers store a copy of the whole object in an annotation,
/// as JSON or as gzip in base64. Such a value is replaced by [`REDACTED`].
pub fn redact_annotation(value: &str) -> Cow<'_, str> {
    if is_serialized_object(value) { REDACTED.into() } else { redact_url_credentials(value) }
}

fn is_serialized_object(value: &str) -> bool {
    value.starts_with("H4sI") || (value.starts_with('{') && value.contains("\"metadata\""))
}

fn list_url_credentials(string: &str) -> impl Iterator<Item = &str> {
    string.split("://").skip(1).filter_map(|rest| {
        // Split at the last `@`, because users leave `@` and `/` unescaped in passwords.
        let (credentials, _) = rest.split(char::is_whitespace).next()?.rsplit_once('@')?;
        let is_path = credentials.split_once('/').is_some_and(|(authority, _)| !authority.contains(':'));
        (!is_path).then_some(credentials)
    })
}

impl Shape {
    /// Returns the strings in `object` that an error must not quote: secrets, free-form values, the values of unknown
    /// keys, and the credentials in URLs.
    pub fn list_sensitive_strings<'a>(&'static self, object: &'a Value) -> Vec<&'a str> {
        let mut strings = Vec::new();
        // The third element is the minimum length at which a string is sensitive.
        let mut pending = vec![(Kind::Struct(self), object, usize::MAX)];
        while let Some((kind, value, min_length)) = pending.pop() {
            let item_kind = if let Kind::List(item) | Kind::Map(item) = kind { *item } else { Kind::Any };
            match (value, kind) {
                (Value::String(string), _) if string.len() >= min_length || is_serialized_object(string) => {
                    strings.push(string.as_str());
                    // A server can quote only the invalid line of a document, or only the credentials of a URL.
                    let lines = string.lines().map(str::trim).filter(|_| string.contains('\n'));
                    strings.extend(lines.filter(|line| line.len() >= 2 * MIN_FREE_FORM_LENGTH));
                    strings.extend(list_url_credentials(string));
                }
                (Value::String(string), _) => strings.extend(list_url_credentials(string)),
                (Value::Array(items), _) => pending.extend(items.iter().map(|item| (item_kind, item, min_length))),
                (Value::Object(entries), Kind::Struct(shape)) => {
                    pending.extend(entries.iter().map(|(key, value)| match shape.find_field(key) {
                        Some(field) if field.has_flags(Flags::SECRET) || field.has_flags(Flags::WRITE_ONLY) => {
                            (field.kind, value, 0)
                        }
                        Some(field) if !field.has_flags(Flags::FREE_FORM) => (field.kind, value, min_length),
                        None if is_identifying_key(key) => (Kind::Any, value, min_length),
                        _ => (Kind::Any, value, min_length.min(MIN_FREE_FORM_LENGTH)),
                    }));
                }
                (Value::Object(entries), _) => {
                    pending.extend(entries.values().map(|value| (item_kind, value, min_length)));
                }
                _ => {}
            }
        }
        strings
    }
}

/// Returns whether `key` identifies an untyped object. Error messages need these values, so they are not redacted.
fn is_identifying_key(key: &str) -> bool {
    matches!(key, "apiVersion" | "id" | "kind" | "metadata" | "name" | "type") || key.ends_with("Id")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redact_url_credentials_keeps_everything_else() {
        for (string, expected) in [
            ("https://ann:pw@git.example/a.git", "https://<redacted>@git.example/a.git"),
            ("https://token@git.example", "https://<redacted>@git.example"),
            ("http://ann:p@s/s@proxy:3128", "http://<redacted>@proxy:3128"),
            ("a://u:1@x, b://v:2@y", "a://<redacted>@x, b://<redacted>@y"),
            ("oci://registry.example/chart@sha256:0", "oci://registry.example/chart@sha256:0"),
            ("https://example.com or ann@example.com", "https://example.com or ann@example.com"),
        ] {
            assert_eq!(redact_url_credentials(string), expected);
        }
    }
}
