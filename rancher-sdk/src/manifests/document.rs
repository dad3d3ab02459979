//! One parsed manifest.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rancher_sdk_core::input::SecretSource;
use rancher_sdk_core::model::Kind;
use serde_json::Value;

use super::kind::ManifestKind;
use super::reference::ReferenceType;
use super::{Diagnostic, FileDiagnostic};
use crate::object;
use crate::resource::ResourceKind;

/// The location of a value in a manifest file.
#[derive(Clone, Default)]
pub(super) struct Location {
    /// The path of keys as it is written, such as `spec.rkeConfig.machinePools[0].name`.
    pub key: String,
    pub line: usize,
}

impl Location {
    pub fn create_diagnostic(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(&self.key, message).with_line(self.line)
    }
}

/// What a [`Reference`] resolves to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Referent {
    /// The name is an ID: that of a built-in object, or one that is written as `{id: ...}`.
    Id,
    /// An object that is looked up by name on the server.
    Stored,
    /// The document with this index.
    Document(usize),
}

/// The name of another object, in a field that needs its ID.
#[derive(Clone)]
pub(super) struct Reference {
    pub location: Location,
    /// The JSON pointer of the field in [`Document::object`].
    pub pointer: String,
    pub reference_type: ReferenceType,
    pub name: String,
    pub referent: Referent,
}

/// A `from_env`, `from_file` or `from_raw_file` value.
#[derive(Clone)]
pub(super) struct ExternalValue {
    pub location: Location,
    pub pointer: String,
    pub source: SecretSource,
    /// Whether an unset variable leaves the stored value as it is.
    pub is_optional: bool,
    /// The type that the text is parsed as, if it is YAML and not a literal string.
    pub yaml_kind: Option<Kind>,
}

/// The mapping `options`.
#[derive(Clone, Default)]
pub(super) struct DocumentOptions {
    pub is_existing: bool,
    pub is_protected: bool,
    pub is_released: bool,
    pub allows_unknown_keys: bool,
    pub sends_write_only: bool,
    /// Each entry of `dependsOn`, in the form `KIND/NAME`.
    pub depends_on: Vec<(String, Location)>,
}

#[derive(Clone)]
pub(super) struct Document {
    pub file: Arc<Path>,
    pub line: usize,
    pub kind: ManifestKind,
    /// The fields under their wire keys. A reference is the referent's name, and an external value is `null`.
    pub object: Value,
    pub references: Vec<Reference>,
    pub external_values: Vec<ExternalValue>,
    pub options: DocumentOptions,
    /// The location of the object's namespace.
    pub namespace_location: Option<Location>,
    /// The location of each `machineConfigRef`, by JSON pointer.
    pub machine_config_locations: Vec<(String, Location)>,
    /// The indexes of the documents that are applied first, in addition to those that it refers to.
    pub dependencies: BTreeSet<usize>,
}

impl Document {
    pub fn get_name(&self) -> &str {
        object::get_string(&self.object, "/username").or_else(|| object::get_name(&self.object)).unwrap_or_default()
    }

    pub fn get_cluster_name(&self) -> Option<&str> {
        object::get_string(&self.object, "/clusterId")
    }

    pub fn get_namespace(&self) -> Option<&str> {
        let release_namespace = self.object["namespace"].as_str().filter(|_| self.kind.is_helm_release());
        object::get_namespace(&self.object).or(release_namespace).or(self.kind.resource.rules.default_namespace)
    }

    pub fn get_directory(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    /// Returns the `context` of the role templates that this document can refer to.
    pub fn get_role_context(&self) -> Option<&str> {
        match self.kind.get_model_kind() {
            ResourceKind::Binding if self.kind.shape.find_field("projectId").is_some() => Some("project"),
            ResourceKind::RoleTemplate => object::get_string(&self.object, "/context"),
            _ => Some("cluster"),
        }
    }

    pub fn locate(&self, diagnostic: Diagnostic) -> FileDiagnostic {
        let line = diagnostic.line.unwrap_or(self.line);
        FileDiagnostic::new(&self.file, diagnostic.with_line(line))
    }
}
