//! Static descriptions of the models' wire formats.

use std::fmt;

use serde_json::Value;

use super::secret::REDACTED;

/// The wire format of one struct.
pub struct Shape {
    /// The Rust type's name.
    pub name: &'static str,
    /// The type's name in the wire schema, such as `clusterRegistrationToken`.
    pub wire_name: &'static str,
    /// The fields, in the wire schema's order, which is also the serialization order.
    pub fields: &'static [Field],
}

/// One key of a struct.
#[derive(Debug)]
#[non_exhaustive]
pub struct Field {
    /// The key in JSON.
    pub key: &'static str,
    /// The key in a YAML file such as `cluster.yml`. It usually equals `key`.
    pub yaml_key: &'static str,
    /// The type of the value.
    pub kind: Kind,
    /// The attributes of the field.
    pub flags: Flags,
    /// The value, as JSON, that the server uses if the key is absent.
    pub server_default: Option<&'static str>,
    /// The recorded server versions that have the key, such as `2.15`. Empty if all versions have it.
    pub only_in: &'static [&'static str],
}

/// The type of a value on the wire.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Kind {
    /// A string.
    String,
    /// `true` or `false`.
    Bool,
    /// An integer.
    Int,
    /// A 64-bit integer that is serialized as a string.
    QuotedInt,
    /// Any number.
    Float,
    /// An integer or a string.
    IntOrString,
    /// Any JSON.
    Any,
    /// A string with these known values. Other values are also valid.
    Enum(&'static [&'static str]),
    /// A list.
    List(&'static Kind),
    /// An object with arbitrary keys.
    Map(&'static Kind),
    /// A nested struct.
    Struct(&'static Shape),
}

/// A set of attributes of a [`Field`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(pub(super) u16);

impl Flags {
    /// The value must be redacted in output.
    pub const SECRET: Self = Self(1);
    /// The server rejects a create request without the field.
    pub const REQUIRED: Self = Self(1 << 1);
    /// The server ignores the field on create.
    pub const NO_CREATE: Self = Self(1 << 2);
    /// The server ignores the field on update.
    pub const NO_UPDATE: Self = Self(1 << 3);
    /// Only the server sets the field.
    pub const READ_ONLY: Self = Self(Self::NO_CREATE.0 | Self::NO_UPDATE.0);
    /// The server does not return the field.
    pub const WRITE_ONLY: Self = Self(1 << 4);
    /// `null` is distinct from zero or an empty value.
    pub const NULLABLE: Self = Self(1 << 5);
    /// The upstream implementation serializes the key even if its value is empty.
    pub const ALWAYS_WRITTEN: Self = Self(1 << 6);
    /// The server can filter a list by the field.
    pub const FILTER: Self = Self(1 << 7);
    /// The field exists only while a driver is active.
    pub const DYNAMIC: Self = Self(1 << 8);
    /// The field contains the ID of another object.
    pub const REFERENCE: Self = Self(1 << 9);
    /// The field has only one valid value, which is [`Field::server_default`].
    pub const CONSTANT: Self = Self(1 << 10);
    /// The field has arbitrary user content, such as Helm values or user data, so it can contain a secret.
    pub const FREE_FORM: Self = Self(1 << 11);
}

impl Field {
    /// Returns whether all of `flags` are set.
    pub const fn has_flags(&self, flags: Flags) -> bool {
        self.flags.0 & flags.0 == flags.0
    }
}

impl Shape {
    /// Returns the field whose JSON key is `key`.
    pub fn find_field(&self, key: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.key == key)
    }

    /// Calls `visit` on every JSON object in `value` that represents a struct, in pre-order.
    pub fn visit_structs(
        &'static self,
        value: &mut Value,
        visit: &mut dyn FnMut(&'static Shape, &mut serde_json::Map<String, Value>),
    ) {
        Kind::Struct(self).visit_structs(value, visit);
    }

    /// Replaces the value of each secret field in `value`, at any depth, by [`REDACTED`].
    /// A map keeps its keys. Keys that are not in the shape are left unchanged.
    pub fn redact(&'static self, value: &mut Value) {
        self.visit_structs(value, &mut |shape, object| {
            for field in shape.fields.iter().filter(|field| field.has_flags(Flags::SECRET)) {
                match (field.kind, object.get_mut(field.key)) {
                    (_, None | Some(Value::Null)) => {}
                    (Kind::Map(_), Some(Value::Object(map))) => {
                        map.values_mut().for_each(|item| *item = REDACTED.into())
                    }
                    (_, Some(secret)) => *secret = REDACTED.into(),
                }
            }
        });
    }
}

impl Kind {
    fn visit_structs(
        self,
        value: &mut Value,
        visit: &mut dyn FnMut(&'static Shape, &mut serde_json::Map<String, Value>),
    ) {
        match (self, value) {
            (Self::List(item), Value::Array(items)) => {
                items.iter_mut().for_each(|value| item.visit_structs(value, visit))
            }
            (Self::Map(item), Value::Object(map)) => {
                map.values_mut().for_each(|value| item.visit_structs(value, visit))
            }
            (Self::Struct(shape), Value::Object(object)) => {
                visit(shape, object);
                for (key, value) in object {
                    if let Some(field) = shape.find_field(key) {
                        field.kind.visit_structs(value, visit);
                    }
                }
            }
            _ => {}
        }
    }
}

/// Prints only the name, because shapes can be recursive.
impl fmt::Debug for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
