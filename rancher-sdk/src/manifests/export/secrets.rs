//! The environment variables that stand for secrets in exported manifests.

use std::collections::HashSet;

use heck::ToShoutySnakeCase;
use rancher_sdk_core::spelling::normalize_key;
use serde_json::Value;

use crate::Secret;

/// A variable that an exported manifest names with `from_env`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExportedSecret {
    /// The variable's name.
    pub variable: String,
    /// Its value. `None` if the server does not return it, and no Terraform state contains it.
    pub value: Option<Secret>,
}

impl ExportedSecret {
    pub(super) fn format_shell_line(&self) -> String {
        match &self.value {
            Some(value) => format!("export {}='{}'\n", self.variable, value.expose().replace('\'', r"'\''")),
            None => format!("# export {}=  (the server does not return this value)\n", self.variable),
        }
    }
}

#[derive(Default)]
pub(super) struct Variables {
    pub secrets: Vec<ExportedSecret>,
    names: HashSet<String>,
}

impl Variables {
    /// Adds a variable that is named after `words`, with a numeric suffix if that name is in use. Returns the name.
    pub fn add(&mut self, words: &[&str], value: Option<String>) -> String {
        let words = words.join(" ").replace(|character: char| !character.is_ascii_alphanumeric(), " ");
        let base_name = words.to_shouty_snake_case();
        let mut variable = base_name.clone();
        for suffix in 2.. {
            if self.names.insert(variable.clone()) {
                break;
            }
            variable = format!("{base_name}_{suffix}");
        }
        self.secrets.push(ExportedSecret { variable: variable.clone(), value: value.map(Secret::from) });
        variable
    }
}

/// Finds the value of the write-only field `wire_key` in the `attributes` of a Terraform resource.
///
/// If several blocks have such a key, as for several registries, `block_names` are strings of the right block.
pub(super) fn find_terraform_secret(attributes: &Value, wire_key: &str, block_names: &[&str]) -> Option<String> {
    let wire_key = normalize_key(wire_key);
    let mut candidates = Vec::new();
    let mut pending = vec![attributes];
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        let Value::Object(block) = value else { continue };
        for (key, value) in block.iter().filter(|(key, _)| !matches!(key.as_str(), "annotations" | "labels")) {
            pending.push(value);
            let (prefix, last_key) = key.rsplit_once('.').unwrap_or(("", key));
            if let Some(text) = value.as_str().filter(|text| !text.is_empty() && normalize_key(last_key) == wire_key) {
                let siblings = block.iter().filter(|(key, _)| key.rsplit_once('.').unwrap_or_default().0 == prefix);
                let match_count = siblings.filter(|(_, value)| block_names.iter().any(|name| *value == name)).count();
                candidates.push((match_count, text));
            }
        }
    }
    candidates.sort_unstable();
    candidates.dedup();
    match candidates[..] {
        [.., (previous_count, _), (best_count, _)] if previous_count == best_count => None,
        [.., (_, text)] => Some(text.to_owned()),
        [] => None,
    }
}
