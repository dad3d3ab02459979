//! The values of a member that come from outside its manifest: they are redacted, and can be absent.

use std::collections::BTreeSet;

use rancher_sdk_core::model::{redact_free_form, redact_secrets};
use serde_json::Value;

use crate::{Change, Error, FieldPath, Secret};

#[derive(Clone, Debug, Default)]
pub(crate) struct ExternalValues {
    /// The supplied values, which are treated as secrets in any field.
    values: Vec<Secret>,
    /// Each field whose value is not supplied, and the error of creating the object without it.
    /// An update leaves such a field, and the set's record of it, as they are.
    absent_fields: Vec<(FieldPath, String)>,
    /// The absent fields that a plan shows as not compared.
    reported_paths: BTreeSet<FieldPath>,
}

impl ExternalValues {
    #[cfg(feature = "manifests")]
    pub fn add_value(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(entries) => entries.values().for_each(|item| self.add_value(item)),
            _ => self.values.extend(value.as_str().map(Secret::from)),
        }
    }

    #[cfg(feature = "manifests")]
    pub fn add_absent_field(&mut self, mut path: FieldPath, message: String, is_reported: bool) {
        // The server stores `stringData` in `data`.
        path.first_mut().filter(|key| *key == "stringData").into_iter().for_each(|key| "data".clone_into(key));
        self.reported_paths.extend(is_reported.then(|| path.clone()));
        self.absent_fields.push((path, message));
    }

    pub(super) fn list_reported_paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.reported_paths.iter()
    }

    pub(super) fn list_absent_paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.absent_fields.iter().map(|(path, _)| path)
    }

    /// Whether `path` is an absent field, or is inside one.
    pub(super) fn is_absent(&self, path: &[String]) -> bool {
        self.list_absent_paths().any(|absent| path.starts_with(absent))
    }

    pub(super) fn check_is_complete(&self) -> crate::Result<()> {
        self.absent_fields.first().map_or(Ok(()), |(_, message)| Err(crate::error::build_input_error(message)))
    }

    /// Redacts both sides of each change that sets a supplied value.
    pub(super) fn redact_changes(&self, changes: &mut [Change]) {
        for change in changes.iter_mut().filter(|change| change.after.as_ref().is_some_and(|after| self.is_in(after))) {
            [&mut change.before, &mut change.after]
                .into_iter()
                .flatten()
                .for_each(|value| *value = redact_free_form(value));
        }
    }

    pub(super) fn redact_error(&self, error: Error) -> Error {
        let message = redact_secrets(error.message(), self.values.iter().map(|value| value.expose().as_str()));
        error.with_message(message)
    }

    fn is_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.values.iter().any(|secret| secret.expose() == text),
            Value::Array(items) => items.iter().any(|item| self.is_in(item)),
            Value::Object(entries) => entries.values().any(|item| self.is_in(item)),
            _ => false,
        }
    }
}
