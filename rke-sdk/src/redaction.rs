//! Redaction of private keys and URL credentials in any string.

use std::borrow::Cow;

pub(crate) use rancher_sdk_core::input::{MAX_ITEM_BYTES, is_key_material};
use rancher_sdk_core::model::REDACTED;

/// Returns the value of a non-secret setting, redacted and quoted, for a diagnostic.
pub(crate) fn quote_value(text: &str) -> String {
    format!("{:?}", redact_text(text))
}

/// Redacts the value of a non-secret setting: a private key pasted instead of a path, the credentials before an `@`,
/// and the path and query of a URL, which can contain a token.
pub(crate) fn redact_text(text: &str) -> Cow<'_, str> {
    if is_key_material(text) {
        return REDACTED.into();
    }
    let digest_index = text.rfind("@sha256:").unwrap_or(text.len());
    let Some(at_index) = text[..digest_index].rfind('@') else { return redact_url_path(text) };
    let scheme = ["https://", "http://"].into_iter().find(|scheme| text.starts_with(scheme)).unwrap_or_default();
    if text[scheme.len()..at_index].contains(['/', '?', '#']) {
        // The `@` can be in a path or a query, so the text after it is not known to be a host name.
        return REDACTED.into();
    }
    redact_url_path(&format!("{scheme}{REDACTED}{}", &text[at_index..])).into_owned().into()
}

/// Truncates `text` after the authority of the first network URL that has more than an authority.
fn redact_url_path(text: &str) -> Cow<'_, str> {
    for (index, separator) in text.match_indices("://") {
        let start = index + separator.len();
        let url = text[start..].split(',').next().unwrap_or_default().trim_end_matches('/');
        let authority = url.split(['/', '?', '#']).next().unwrap_or_default();
        let host_and_port = authority.rsplit([']', '@']).next().unwrap_or_default();
        // `user:password` with no `@` remains of a URL that was split at a comma or a slash in the password.
        if host_and_port.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err()) {
            return format!("{}{REDACTED}", &text[..start]).into();
        }
        // A URL with no authority, such as `unix:///run/docker.sock`, is a local path.
        if let Some(length) = url.find(['/', '?', '#']).filter(|&length| length > 0) {
            return format!("{}/{REDACTED}", &text[..start + length]).into();
        }
    }
    text.into()
}
