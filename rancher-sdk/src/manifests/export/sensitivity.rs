//! Recognizes secrets in values that no model marks as one, such as a chart's values or a ConfigMap's data.

use rancher_sdk_core::model::redact_url_credentials;
use rancher_sdk_core::spelling::normalize_key;
use serde_json::Value;

/// A key that contains one of these names a secret.
const SECRET_WORDS: [&str; 11] =
    ["credential", "dsn", "kubeconfig", "license", "pass", "privatekey", "pwd", "salt", "secret", "token", "webhook"];
/// A key that ends in one of these names a secret.
const SECRET_SUFFIXES: [&str; 5] = ["auth", "authorization", "key", "keys", "pw"];
/// A key that ends in one of these names another object, or a setting.
const PUBLIC_SUFFIXES: [&str; 8] =
    ["existingsecret", "file", "name", "names", "namespace", "path", "publickey", "topologykey"];
/// The minimum length of a word that is treated as a generated token.
const MIN_TOKEN_LENGTH: usize = 20;

/// Whether the scalar `value` under `key` can be a secret.
pub(in crate::manifests) fn is_sensitive_entry(key: &str, value: &Value) -> bool {
    match value {
        Value::String(text) if matches!(text.as_str(), "" | "true" | "false") => false,
        Value::String(text) => is_secret_key(key) || contains_secret(text),
        Value::Number(_) => {
            ["password", "pin", "secret", "token"].iter().any(|word| normalize_key(key).ends_with(word))
        }
        _ => false,
    }
}

fn is_secret_key(key: &str) -> bool {
    // The prefix of a label or annotation is a domain name.
    let key = normalize_key(key.rsplit('/').next().unwrap_or(key));
    let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| key.ends_with(suffix));
    // `key` alone is that of a label selector or toleration.
    (SECRET_WORDS.iter().any(|word| key.contains(word)) || has_suffix(&SECRET_SUFFIXES) && key != "key")
        && !has_suffix(&PUBLIC_SUFFIXES)
}

/// Whether `text` has a private key, a URL with credentials, a generated token, or an assignment to a secret key.
fn contains_secret(text: &str) -> bool {
    let has_assignment = || {
        let mut assignments = text.split(['\n', ',', ';', '&', '?', '{']).flat_map(|part| {
            part.match_indices([':', '='])
                .filter_map(move |(index, _)| Some((part[..index].split_whitespace().last()?, &part[index + 1..])))
        });
        // An image or a host has a colon too, but no space behind it.
        assignments.any(|(key, rest)| {
            is_secret_key(key) && (text.contains(['=', '"']) || rest.is_empty() || rest.starts_with(' '))
        })
    };
    let is_certificate = text.trim_start().starts_with("-----BEGIN CERTIFICATE-----");
    text.contains("PRIVATE KEY")
        || redact_url_credentials(text) != text
        || !is_certificate
            && (has_assignment() || text.split(|character: char| !character.is_ascii_alphanumeric()).any(is_token))
}

/// Whether `word` mixes upper case, lower case and digits, as no name or hexadecimal digest does.
fn is_token(word: &str) -> bool {
    word.len() >= MIN_TOKEN_LENGTH
        && [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit]
            .iter()
            .all(|is_in_class| word.as_bytes().iter().any(is_in_class))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn is_sensitive_entry_separates_secrets_from_settings() {
        let secrets = [
            ("adminPassword", json!("a")),
            ("AWS_SECRET_ACCESS_KEY", json!("a")),
            ("api-key", json!("a")),
            ("password", json!(123456)),
            ("proxy", json!("http://ann:pw@proxy:3128")),
            ("userdata", json!("#cloud-config\npassword: a\n")),
            ("args", json!("--token=a")),
            ("config", json!(r#"{"user":"a","password":"b"}"#)),
            ("url", json!("https://chat.example/hooks/T0aB1cD2eF3gH4iJ5kL6mN")),
            ("pem", json!("-----BEGIN RSA PRIVATE KEY-----")),
        ];
        let settings = [
            ("cni", json!("calico")),
            ("secretName", json!("login")),
            ("key", json!("node-role")),
            ("tokenTtl", json!(60)),
            ("image", json!("registry.example/external-secrets:v1")),
            ("secrets-encryption", json!(true)),
            ("secret.example.com/owner", json!("ann")),
        ];
        secrets.iter().for_each(|(key, value)| assert!(is_sensitive_entry(key, value), "{key}"));
        settings.iter().for_each(|(key, value)| assert!(!is_sensitive_entry(key, value), "{key}"));
    }
}
