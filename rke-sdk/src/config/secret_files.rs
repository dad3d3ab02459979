//! Extraction of a config's secrets into separate files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rancher_sdk_core::model::Secret;
use serde_json::Value;

use super::ConfigFile;
use super::parse::reference::{SecretReference, SecretSource};
use super::redact::{redact_config, truncate_key};
use super::schema::join_key_path;
use super::schema::{CLUSTER_SCHEMA, Type};
use crate::config::state_json::{canonicalize_value, to_json};

/// The maximum length of a file name, without the suffix that makes it unique. File systems allow 255 bytes.
const MAX_FILE_NAME_LENGTH: usize = 200;

impl ConfigFile {
    /// Makes [`to_yaml`](Self::to_yaml) write a reference to a file in `directory` for each text value that
    /// `rke render` would redact. Returns the content of each file by its path. The caller writes them.
    pub fn extract_secrets(&mut self, directory: &Path) -> BTreeMap<PathBuf, Secret> {
        let (config, redacted) =
            (canonicalize_value(&CLUSTER_SCHEMA, to_json(&self.config)), redact_config(&self.config));
        let mut extraction = SecretExtractor { directory, references: &mut self.references, files: BTreeMap::new() };
        extraction.visit_value(&CLUSTER_SCHEMA, "", "", &config, &redacted);
        extraction.files
    }
}

struct SecretExtractor<'a> {
    directory: &'a Path,
    references: &'a mut Vec<SecretReference>,
    files: BTreeMap<PathBuf, Secret>,
}

impl SecretExtractor<'_> {
    /// `key` is the innermost key of `path`, and `redacted` is `value` after redaction.
    fn visit_value(&mut self, kind: &Type, path: &str, key: &str, value: &Value, redacted: &Value) {
        match (kind, value) {
            _ if value == redacted => {}
            (Type::Struct(fields), _) => {
                for field in fields {
                    let path = join_key_path(path, field.yaml);
                    self.visit_value(&field.value, &path, field.yaml, &value[field.json], &redacted[field.json]);
                }
            }
            (Type::Map(item_type), Value::Object(map)) => {
                for (name, item) in map {
                    self.visit_value(item_type, &join_key_path(path, truncate_key(name)), name, item, &redacted[name]);
                }
            }
            (Type::List(item_type), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit_value(item_type, &format!("{path}.{index}"), key, item, &redacted[index]);
                }
            }
            (Type::Text, Value::String(text)) if !text.is_empty() => self.add_file(path, key, text),
            _ => {}
        }
    }

    fn add_file(&mut self, path: &str, key: &str, text: &str) {
        if self.references.iter().any(|reference| reference.matches(key, text)) {
            return;
        }
        let is_portable = |character: &char| character.is_ascii_alphanumeric() || "-_.".contains(*character);
        let name: String = path.chars().filter(is_portable).take(MAX_FILE_NAME_LENGTH).collect();
        let mut file_path = self.directory.join(&name);
        if self.files.contains_key(&file_path) {
            file_path = self.directory.join(format!("{name}~{}", self.files.len()));
        }
        let source = SecretSource::for_file(file_path.display().to_string(), text);
        self.references.push(SecretReference {
            source,
            key: key.to_owned(),
            value: text.into(),
            is_in_public_field: false,
        });
        self.files.insert(file_path, text.into());
    }
}
