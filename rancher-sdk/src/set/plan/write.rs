//! The create or update that makes one object match its declaration.

use std::collections::{BTreeMap, BTreeSet};

use rancher_sdk_core::model::Flags;
use serde_json::Value;

use crate::api::{DesiredObject, Endpoint, Lookup, PlannedUpdate, UpdateSpec};
use crate::change::{FieldPath, FieldSchema};
use crate::error::build_rejection_error;
use crate::resource::ResourceKind;
use crate::set::digest::{Comparison, DigestKey};
use crate::set::external_values::ExternalValues;
use crate::set::member::Declaration;
use crate::set::note::Note;
use crate::set::ownership::{self, ObjectIdentity, Origin, Owner, OwnerRecord, format_pointer, parse_pointer};
use crate::set::step::Step;
use crate::set::usage::list_used_keys;
use crate::set::{Action, ObjectName, ObjectSet};
use crate::{ApplyOptions, Diff, Error, ErrorKind, Result, object};

/// A member with its references resolved.
pub(in crate::set) struct DesiredMember<'a> {
    set_name: &'a str,
    pub endpoint: Endpoint,
    pub desired: DesiredObject,
    options: ApplyOptions,
    is_protected: bool,
    external_values: &'a ExternalValues,
    /// Whether Helm has created the stored object for this member in this run.
    pub is_created_by_helm: bool,
}

/// How the declared write-only values of an object compare with its recorded digests.
#[derive(Default)]
pub(in crate::set) struct SecretState {
    /// The digests to record, by JSON pointer. One that is yet to be computed is empty.
    digests: BTreeMap<String, String>,
    /// The values whose digests are yet to be computed.
    pub undigested: BTreeMap<FieldPath, Value>,
    changed: BTreeSet<FieldPath>,
}

impl SecretState {
    pub async fn compute_digests(&mut self, key: &DigestKey) -> Result<()> {
        for (path, value) in &self.undigested {
            self.digests.insert(format_pointer(path), key.compute_digest(value).await?);
        }
        Ok(())
    }
}

pub(in crate::set) enum Write {
    Create { desired: DesiredObject, body: Value },
    Update(PlannedUpdate),
}

impl<'a> DesiredMember<'a> {
    pub fn new(set: &'a ObjectSet, declaration: &'a Declaration, endpoint: Endpoint, object: Value) -> Result<Self> {
        let mut desired = endpoint.parse_desired(object)?;
        // An object that was read from a server can have an owner annotation of its own.
        ownership::remove_record(&endpoint, &mut desired.object);
        let options = declaration.options.apply_options.unwrap_or(set.options);
        Ok(Self {
            set_name: &set.name,
            endpoint,
            desired,
            options,
            is_protected: declaration.options.is_protected,
            external_values: &declaration.options.external_values,
            is_created_by_helm: false,
        })
    }

    pub fn get_identity(&self, stored: Option<&Value>) -> Result<ObjectIdentity> {
        Ok(ObjectIdentity::new(&self.endpoint, &self.endpoint.build_lookup(&self.desired)?, stored))
    }

    /// Returns the declared write-only values that the set keeps digests of.
    pub fn list_secrets(&self) -> BTreeMap<FieldPath, Value> {
        match ownership::supports_annotation(&self.endpoint) {
            true => self.endpoint.list_write_only_values(&self.desired),
            false => BTreeMap::new(),
        }
    }

    /// Compares the declared write-only values with the digests on `stored`, without I/O.
    pub async fn compare_secrets(&self, stored: Option<&Value>, key: &Result<DigestKey>) -> Result<SecretState> {
        let record = stored.and_then(|stored| self.read_record(stored));
        let mut state = SecretState { digests: self.list_absent_digests(record.as_ref()), ..SecretState::default() };
        for (path, value) in self.list_secrets() {
            let (key, pointer) = (key.as_ref().map_err(Error::clone)?, format_pointer(&path));
            let recorded = record.as_ref().and_then(|record| record.secrets.get(&pointer));
            let comparison = match (&record, recorded) {
                (None, _) => Comparison::Unknown,
                (Some(_), None) => Comparison::Different,
                (Some(_), Some(digest)) => key.compare(digest, &value).await?,
            };
            state
                .digests
                .insert(pointer, recorded.filter(|_| comparison == Comparison::Equal).cloned().unwrap_or_default());
            if comparison == Comparison::Different {
                state.changed.insert(path.clone());
            }
            if comparison != Comparison::Equal {
                state.undigested.insert(path, value);
            }
        }
        Ok(state)
    }

    /// Returns the digests to record for the write-only values that are not supplied. An adoption records an empty
    /// one, so that the first supplied value is not sent, as if the adoption had recorded it.
    fn list_absent_digests(&self, record: Option<&OwnerRecord>) -> BTreeMap<String, String> {
        let Some(record) = record else {
            let root = FieldSchema::from_shape(self.endpoint.resource.shape);
            let is_write_only = |path: &&FieldPath| {
                path.iter().fold(root, |schema, key| schema.get_entry(key)).has_flag(Flags::WRITE_ONLY)
            };
            let paths = self.external_values.list_absent_paths().filter(is_write_only);
            return paths.map(|path| (format_pointer(path), String::new())).collect();
        };
        let mut digests = record.secrets.clone();
        digests.retain(|pointer, _| self.external_values.is_absent(&parse_pointer(pointer)));
        digests
    }

    /// Returns the set's record on `stored`, if its field paths are those of this member's API.
    fn read_record(&self, stored: &Value) -> Option<OwnerRecord> {
        let record = Owner::read(&self.endpoint, stored)?.get_record()?.clone();
        (record.set == self.set_name && record.object.has_type_of(&self.endpoint)).then_some(record)
    }

    /// Fails if the set must not write to `stored`.
    pub fn check_can_own(&self, stored: &Value) -> Result<()> {
        let owner = Owner::read(&self.endpoint, stored);
        if let Some(other) = owner.as_ref().map(Owner::get_set_name).filter(|&name| name != self.set_name) {
            let annotation = ownership::ANNOTATION;
            return Err(build_rejection_error(format!(
                "{} belongs to the set {other:?}; release it from that set, or remove its annotation {annotation}",
                ObjectName::new(&self.endpoint, stored)
            )));
        }
        if self.endpoint.resource.get_kind() == ResourceKind::Cluster
            && super::losses::is_generated_from_cluster_v2(stored)
        {
            let id = object::get_id(stored).unwrap_or_default();
            return Err(build_rejection_error(format!(
                "the name matches cluster {id}, which belongs to a ClusterV2; declare the ClusterV2, or use the ID"
            )));
        }
        Ok(())
    }

    /// Computes the three-way merge of the declaration, `stored`, and the fields that its record lists.
    pub fn plan_write(&self, stored: Option<&Value>, secrets: &SecretState) -> Result<Write> {
        let (endpoint, mut desired) = (&self.endpoint, self.desired.clone());
        let mut fields = endpoint.list_declared_fields(&desired);
        let previous_fields = stored.and_then(|stored| self.read_record(stored)).map(|record| record.fields);
        let previous_fields = previous_fields.iter().flatten().map(|pointer| parse_pointer(pointer));
        // A struct that has only absent values is empty, and would count as a field of its own.
        fields.retain(|path| !self.external_values.list_absent_paths().any(|absent| absent.starts_with(path)));
        fields.extend(previous_fields.clone().filter(|path| self.external_values.is_absent(path)));
        let removed_fields = previous_fields.filter(|path| !fields.contains(path)).collect();
        // A password that is dropped from the declaration is not cleared.
        for (path, _) in self.list_secrets().iter().filter(|(_, value)| !value.is_array()) {
            fields.remove(path);
        }
        if ownership::supports_annotation(endpoint) {
            let is_created =
                stored.is_none_or(|stored| Owner::read(endpoint, stored).is_some_and(|owner| owner.is_creator()));
            let record = OwnerRecord {
                set: self.set_name.to_owned(),
                object: self.get_identity(stored)?,
                origin: if is_created || self.is_created_by_helm { Origin::Created } else { Origin::Adopted },
                protected: self.is_protected,
                fields: fields.iter().map(|path| format_pointer(path)).collect(),
                secrets: secrets.digests.clone(),
            };
            ownership::write_record(endpoint, &mut desired.object, &record)?;
        }
        match (stored, endpoint.build_lookup(&desired)?) {
            (Some(stored), _) if object::is_being_deleted(stored) => {
                Err(endpoint.build_terminating_error(object::get_id(stored).unwrap_or_default()))
            }
            (Some(stored), _) => {
                self.check_can_own(stored)?;
                let spec =
                    UpdateSpec { options: self.options, removed_fields, changed_secrets: secrets.changed.clone() };
                endpoint.plan_update(stored.clone(), &desired, &spec).map(Write::Update)
            }
            // The server would generate another ID, so each apply would create one more object.
            (None, Lookup::Id(id)) if !endpoint.is_identified_by_name() => {
                Err(Error::new(ErrorKind::NotFound, format!("there is no {} {id}", endpoint.resource.name())))
            }
            (None, _) => {
                self.external_values.check_is_complete()?;
                Ok(Write::Create { body: endpoint.build_create_body(&desired)?, desired })
            }
        }
    }

    /// Records `write` in `step`, without the change to the owner annotation.
    pub fn describe_write(&self, write: &Write, secrets: &SecretState, step: &mut Step) {
        let (diff, owner) = match write {
            Write::Create { body, .. } => (Diff::from_creation(&self.endpoint.resource, body), None),
            Write::Update(revision) => {
                step.used_keys = list_used_keys(&self.endpoint, &revision.after);
                (revision.diff.clone(), Owner::read(&self.endpoint, &revision.before))
            }
        };
        step.action = match (write, &owner) {
            (Write::Create { .. }, _) => Action::Create,
            _ if diff.changes.is_empty() => Action::None,
            (_, None | Some(Owner::Legacy { .. })) if ownership::supports_annotation(&self.endpoint) => Action::Adopt,
            _ => Action::Update,
        };
        let annotation_path = ownership::get_annotation_path(&self.endpoint);
        step.changes = diff.changes.into_iter().filter(|change| change.path != annotation_path).collect();
        self.external_values.redact_changes(&mut step.changes);
        step.losses = diff.losses;
        let is_equal = |path: &FieldPath| {
            secrets.digests.contains_key(&format_pointer(path)) && !secrets.undigested.contains_key(path)
        };
        step.not_compared = diff.not_compared.into_iter().filter(|path| !is_equal(path)).collect();
        step.not_compared.extend(self.external_values.list_reported_paths().cloned());
        step.note = match (owner.as_ref().is_some_and(Owner::is_protected), self.is_protected) {
            (false, true) if step.action != Action::None => Some(Note::AddsProtection),
            (true, false) => Some(Note::RemovesProtection),
            _ if matches!(owner, Some(Owner::Legacy { .. })) => Some(Note::MigratesAnnotation),
            _ if step.action == Action::Update && step.changes.is_empty() => Some(Note::UpdatesOnlyAnnotation),
            _ => None,
        };
    }
}
