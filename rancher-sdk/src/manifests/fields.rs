//! The keys of a manifest, derived from its model's shape. The reader, the JSON Schema and the export all use them.

use rancher_sdk_core::model::{Field, Flags, Kind, Model, Shape};

use super::kind::ManifestKind;
use super::reference::ReferenceType;
use crate::ApiKind;
use crate::models::ObjectMeta;
use crate::resource::{DriverSource, Identity, PreWrite, ScopeKind};

/// One key of a mapping in a manifest.
#[derive(Clone, Copy)]
pub(super) struct ManifestField {
    pub key: &'static str,
    pub wire_key: &'static str,
    pub kind: Kind,
    pub is_required: bool,
    pub reference_type: Option<ReferenceType>,
    /// `None` for a key that only selects the scope, such as the cluster of a namespace.
    pub model_field: Option<&'static Field>,
}

impl ManifestField {
    fn new(wire_key: &'static str, model_field: Option<&'static Field>, is_top_level: bool) -> Self {
        let reference = ReferenceType::from_field(wire_key, is_top_level);
        let is_required =
            |field: &Field| field.has_flags(Flags::REQUIRED) && field.server_default.is_none_or(|json| json == "\"\"");
        Self {
            key: reference.map_or(wire_key, |(_, key)| key),
            wire_key,
            kind: model_field.map_or(Kind::String, |field| field.kind),
            is_required: model_field.is_none_or(is_required),
            reference_type: reference.map(|(reference_type, _)| reference_type),
            model_field,
        }
    }

    pub fn has_flags(&self, flags: Flags) -> bool {
        self.model_field.is_some_and(|field| field.has_flags(flags))
    }

    pub fn is_secret(&self) -> bool {
        self.has_flags(Flags::SECRET) || self.has_flags(Flags::WRITE_ONLY)
    }
}

/// Lists the keys of a nested struct.
pub(super) fn list_nested_fields(shape: &'static Shape) -> Vec<ManifestField> {
    let is_writable = |field: &&Field| {
        let is_server_metadata =
            std::ptr::eq(shape, ObjectMeta::shape()) && matches!(field.key, "generateName" | "resourceVersion");
        !field.has_flags(Flags::READ_ONLY) && !is_server_metadata
    };
    shape.fields.iter().filter(is_writable).map(|field| ManifestField::new(field.key, Some(field), false)).collect()
}

/// Lists the top-level keys of `kind` other than `kind` and `options`, with the scope and the name first.
pub(super) fn list_top_level_fields(kind: &ManifestKind) -> Vec<ManifestField> {
    let (rules, is_norman) = (kind.resource.rules, kind.resource.api_kind == ApiKind::Norman);
    let mut fields = Vec::new();
    for model_field in kind.shape.fields.iter().filter(|field| !field.has_flags(Flags::READ_ONLY)) {
        let mut field = ManifestField::new(model_field.key, Some(model_field), true);
        match model_field.key {
            // A Secret's own type.
            "_type" => field.key = "type",
            "kind" if is_norman => field.key = "type",
            "namespaceId" if field.is_required => field.key = "namespace",
            "apiVersion" | "kind" | "namespaceId" | "type" => continue,
            // The client supplies a default.
            "accessMode" => field.is_required = false,
            "projectId" => field.is_required |= kind.scope_kind == ScopeKind::InProject,
            "metadata" => field.is_required = !kind.is_in_cluster_namespace(),
            "name" | "username" if is_norman => {
                field.is_required = match rules.identity {
                    Identity::Keys(keys) => keys.contains(&field.wire_key),
                    Identity::Name | Identity::NameAndOptional(_) => true,
                    _ => false,
                };
            }
            _ => {}
        }
        fields.push(field);
    }
    let has_field = |fields: &[ManifestField], wire_key: &str| fields.iter().any(|field| field.wire_key == wire_key);
    let needs_cluster =
        kind.scope_kind != ScopeKind::Global || kind.is_in_cluster_namespace() || has_field(&fields, "projectId");
    if needs_cluster && !has_field(&fields, "clusterId") {
        fields.push(ManifestField::new("clusterId", None, true));
    }
    if matches!(rules.identity, Identity::IdOnly) {
        fields.iter_mut().for_each(|field| field.is_required = false);
        fields.push(ManifestField::new("id", None, true));
    }
    let leading_keys = ["cluster", "project", "namespace", "id", "username", "name", "metadata", "type", "user"];
    fields.sort_by_key(|field| leading_keys.iter().position(|key| *key == field.key).unwrap_or(leading_keys.len()));
    fields
}

/// Whether a driver can add a top-level `NAMEConfig` key to `kind`, which the model does not list.
pub(super) fn accepts_driver_config(kind: &ManifestKind) -> bool {
    matches!(
        kind.resource.rules.pre_write,
        Some(PreWrite::ActivateDriver(DriverSource::NodeConfigKey | DriverSource::ClusterConfigKey))
    )
}
