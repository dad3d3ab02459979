//! Redaction of config values. Every output that quotes a config goes through this module.
//!
//! Redaction uses an allow-list. A value is printed only if its key is known to be non-secret (a schema field that is
//! not marked secret, or a name in `non_secret_names.txt`) and the value contains no credential or private key.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use rancher_sdk_core::model::{REDACTED, Secret};
use serde_json::{Map, Value};

use super::parse::reference::SecretReference;
use super::schema::{CLUSTER_SCHEMA, Key, Type};
use super::{CheckedConfig, aci};
use crate::Result;
use crate::config::state_json::{canonicalize_value, from_json, to_json};
use crate::models::ClusterConfig;
use crate::redaction::MAX_ITEM_BYTES;
pub(crate) use crate::redaction::{is_key_material, quote_value, redact_text};

const SECRET_ACI_OPTIONS: [&str; 5] =
    ["aci_token", "aci_apic_user_key", "aci_apic_user_crt", "aci_kafka_client_key", "aci_kafka_client_crt"];

static NON_SECRET_NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let lines = include_str!("non_secret_names.txt").lines().filter(|line| !line.starts_with('#'));
    let aci_options = aci::list_options().map(|option| option.key).filter(|key| !SECRET_ACI_OPTIONS.contains(key));
    lines.flat_map(str::split_whitespace).chain(aci_options).collect()
});

/// How the values under a key are redacted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sensitivity {
    /// Printed, after [`redact_text`].
    Public,
    /// Never printed.
    Secret,
    /// A map whose keys the user chooses. A value is public if its key is on the allow-list.
    ByName,
    /// A list of `NAME=value` entries.
    Arguments,
}

impl Sensitivity {
    /// The sensitivity of a field of a struct that has this sensitivity.
    pub(crate) fn for_field(self, key: &Key) -> Self {
        match (key.json, &key.value) {
            _ if self == Self::Secret || key.is_secret => Self::Secret,
            ("addons", _) => Self::Secret,
            ("extraEnv" | "winExtraEnv", _) => Self::Arguments,
            ("labels" | "nodeSelector" | "stubdomains" | "virtualCenter" | "serviceOverride", _) => Self::Public,
            (_, Type::Map(_) | Type::Raw) => Self::ByName,
            _ => Self::Public,
        }
    }

    /// The sensitivity of the entry `name` of a map that has this sensitivity.
    pub(crate) fn for_entry(self, name: &str) -> Self {
        if self == Self::ByName && NON_SECRET_NAMES.contains(name) { Self::Public } else { self }
    }
}

/// Redacts one `--flag=value`, `VARIABLE=value` or positional argument.
pub(crate) fn redact_argument(argument: &str) -> Cow<'_, str> {
    let Some((prefixed_name, value)) = argument.split_once('=') else {
        return if NON_SECRET_NAMES.contains(argument) { argument } else { REDACTED }.into();
    };
    let name = prefixed_name.trim_start_matches('-');
    let redacted_value = match redact_entry_name(name, value.is_empty()) {
        Cow::Owned(name) => return format!("{}{name}", if prefixed_name.starts_with("--") { "--" } else { "" }).into(),
        Cow::Borrowed(_) => redact_string(value, Sensitivity::ByName.for_entry(name)),
    };
    if redacted_value == value { argument.into() } else { format!("{prefixed_name}={redacted_value}").into() }
}

/// Returns the prefix of `key` before the first invalid character. In `{password:secret}` and `name=secret:`, the
/// remainder is the value.
pub(crate) fn truncate_key(key: &str) -> &str {
    let is_name_character = |character: char| character.is_alphanumeric() || "-_./".contains(character);
    let name = key.split(|character| !is_name_character(character)).next().unwrap_or_default();
    if name.len() > MAX_ITEM_BYTES { "" } else { name }
}

/// Redacts the name of a flag, variable or option, and returns `Cow::Borrowed` only if it is unchanged. An unknown
/// name with no value can be the rest of an unquoted secret after a comma, as in `{password: ab,cd}`.
pub(crate) fn redact_entry_name(name: &str, has_no_value: bool) -> Cow<'_, str> {
    match truncate_key(name) {
        prefix if prefix == name && (!has_no_value || NON_SECRET_NAMES.contains(name.trim_start_matches('-'))) => {
            name.into()
        }
        prefix if name[prefix.len()..].starts_with('=') => format!("{prefix}={REDACTED}").into(),
        _ => REDACTED.to_owned().into(),
    }
}

pub(crate) fn redact_string(text: &str, sensitivity: Sensitivity) -> Cow<'_, str> {
    match sensitivity {
        _ if text.is_empty() => text.into(),
        Sensitivity::Public => redact_text(text),
        Sensitivity::Arguments => redact_argument(text),
        Sensitivity::ByName if matches!(text, "true" | "false") => text.into(),
        Sensitivity::ByName | Sensitivity::Secret => REDACTED.into(),
    }
}

/// Returns the redacted JSON of `config`, without its unknown keys.
pub(crate) fn redact_config(config: &ClusterConfig) -> Value {
    let mut json = canonicalize_value(&CLUSTER_SCHEMA, to_json(config));
    redact_value(&CLUSTER_SCHEMA, &mut json, Sensitivity::Public);
    json
}

/// Redacts, in place, the JSON of a config or of a part of one that has the type `kind`.
pub(crate) fn redact_value(kind: &Type, value: &mut Value, sensitivity: Sensitivity) {
    match (kind, value) {
        (_, Value::String(text)) => *text = redact_string(text, sensitivity).into_owned(),
        (Type::Raw, number @ Value::Number(_)) if sensitivity != Sensitivity::Public => *number = REDACTED.into(),
        (Type::Struct(keys), Value::Object(fields)) => {
            // Of all structs, only a Kubernetes `EnvVar` has both `name` and `value`.
            let variable_name = fields.get("name").and_then(Value::as_str).map(str::to_owned);
            for key in keys {
                let sensitivity = match (key.json, &variable_name) {
                    ("value", Some(name)) => Sensitivity::ByName.for_entry(name),
                    _ => sensitivity.for_field(key),
                };
                fields.get_mut(key.json).into_iter().for_each(|value| redact_value(&key.value, value, sensitivity));
            }
        }
        (_, Value::Object(map)) => {
            let redact_entry = |(name, mut value): (String, Value)| {
                redact_value(kind.get_item_type(), &mut value, sensitivity.for_entry(&name));
                (redact_map_key(&name, &value, sensitivity).into_owned(), value)
            };
            *map = std::mem::take(map).into_iter().map(redact_entry).collect::<Map<_, _>>();
        }
        (_, Value::Array(items)) => {
            items.iter_mut().for_each(|item| redact_value(kind.get_item_type(), item, sensitivity));
        }
        _ => {}
    }
}

/// Redacts the key `name` of a map that has `sensitivity`.
pub(crate) fn redact_map_key<'a>(name: &'a str, value: &Value, sensitivity: Sensitivity) -> Cow<'a, str> {
    match sensitivity {
        Sensitivity::Public => redact_text(name),
        _ => redact_entry_name(name, value.is_null() || value == ""),
    }
}

/// The values that a file resolved from `from_env` and `from_file`. They can be in any field.
#[derive(Clone, Default)]
pub(crate) struct ReferencedSecrets(Vec<Secret>);

impl ReferencedSecrets {
    /// A short value, such as `1`, also occurs in unrelated text, so it is skipped if its field is already redacted.
    pub(crate) fn new(references: &[SecretReference]) -> Self {
        const MIN_DISTINCTIVE_BYTES: usize = 8;
        let is_searched = |reference: &&SecretReference| {
            reference.is_in_public_field || reference.value.expose().len() >= MIN_DISTINCTIVE_BYTES
        };
        Self(references.iter().filter(is_searched).map(|reference| reference.value.clone()).collect())
    }

    /// Replaces each secret in `text`, including the lower-case and escaped forms that defaults and messages produce.
    pub(crate) fn redact_occurrences(&self, text: &str) -> String {
        let secrets = self.0.iter().map(|secret| secret.expose().trim()).filter(|secret| !secret.is_empty());
        let mut forms: Vec<_> = secrets
            .flat_map(|secret| [secret.to_owned(), secret.to_lowercase()])
            .flat_map(|form| [format!("{form:?}").trim_matches('"').to_owned(), form])
            .collect();
        // If one secret contains another, replacing the shorter one first would leave the rest of the longer one.
        forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        forms.iter().fold(text.to_owned(), |text, form| text.replace(form, REDACTED))
    }
}

impl CheckedConfig {
    /// Replaces, anywhere in `text`, the values that the file took from `from_env` and `from_file`.
    pub(crate) fn redact_references(&self, text: &str) -> String {
        self.0.origin.referenced_secrets.redact_occurrences(text)
    }

    /// Returns a copy with a placeholder for each value that is not known to be non-secret.
    pub(crate) fn to_redacted(&self) -> Result<Self> {
        Self::from_state(&from_json(redact_config(self.config()))?, &self.0.metadata)
    }
}
