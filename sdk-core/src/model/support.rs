//! The functions that generated code calls. Each struct has only two `match` expressions and a field list of its own.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeOwned, DeserializeSeed, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
pub use serde_with::Same;
use serde_with::de::DeserializeAsWrap;
use serde_with::ser::SerializeAsWrap;
use serde_with::{DeserializeAs, DisplayFromStr, PickFirst, SerializeAs};

pub use super::union::{deserialize_variant, find_best_variant};
use super::{Extra, Field, Flags, Kind, Model, redact_annotation, redact_free_form, redact_url_credentials};
pub use crate::open_enum;

/// A 64-bit integer that is written as a string, and read from a string or a number.
pub type Quoted = PickFirst<(DisplayFromStr, Same)>;

/// Serializes an integral `f64` without a fraction, because Go rejects `3.0` for an integer.
pub struct Number;

impl SerializeAs<f64> for Number {
    fn serialize_as<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        let integer = *number as i64;
        if integer as f64 == *number { serializer.serialize_i64(integer) } else { serializer.serialize_f64(*number) }
    }
}

impl<'de> DeserializeAs<'de, f64> for Number {
    fn deserialize_as<D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        f64::deserialize(deserializer)
    }
}

pub const fn create_field(
    key: &'static str,
    yaml_key: &'static str,
    kind: Kind,
    flags: &[Flags],
    server_default: Option<&'static str>,
    only_in: &'static [&'static str],
) -> Field {
    let (mut bits, mut rest) = (0, flags);
    while let [flag, others @ ..] = rest {
        (bits, rest) = (bits | flag.0, others);
    }
    Field { key, yaml_key, kind, flags: Flags(bits), server_default, only_in }
}

/// The result of deserializing one field.
pub enum ReadResult {
    Stored,
    /// The value cannot be stored in a field, so it belongs in [`Extra`].
    Extra(Value),
}

pub trait ReadFields: Model {
    /// Returns the index of `key` in the shape's fields.
    fn find_field_index(key: &str) -> Option<usize>;
    fn read_field<'de, A: MapAccess<'de>>(&mut self, index: usize, map: &mut A) -> Result<ReadResult, A::Error>;
    fn set_extra(&mut self, extra: Extra);
}

pub fn deserialize_struct<'de, T: ReadFields, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    deserializer.deserialize_map(StructVisitor(PhantomData))
}

struct StructVisitor<T>(PhantomData<T>);

impl<'de, T: ReadFields> Visitor<'de> for StructVisitor<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "an object of type {}", T::shape().name)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<T, A::Error> {
        let mut model = T::default();
        let mut extra_entries = Vec::new();
        while let Some(key) = map.next_key_seed(KeySeed(T::find_field_index))? {
            match key {
                Key::Known(index) => {
                    if let ReadResult::Extra(value) = model.read_field(index, &mut map)? {
                        extra_entries.push((Cow::Borrowed(T::shape().fields[index].key), value));
                    }
                }
                Key::Unknown(key) => extra_entries.push((key, map.next_value()?)),
            }
        }
        model.set_extra(Extra::from_entries(extra_entries));
        Ok(model)
    }
}

enum Key {
    Known(usize),
    Unknown(Cow<'static, str>),
}

struct KeySeed(fn(&str) -> Option<usize>);

impl<'de> DeserializeSeed<'de> for KeySeed {
    type Value = Key;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Key, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl Visitor<'_> for KeySeed {
    type Value = Key;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Key, E> {
        Ok(match (self.0)(key) {
            Some(index) => Key::Known(index),
            // Rancher adds this key to every nested object, so an allocation is worth avoiding.
            None if key == "type" => Key::Unknown(Cow::Borrowed("type")),
            None => Key::Unknown(Cow::Owned(key.to_owned())),
        })
    }
}

fn store_value<T>(slot: &mut Option<T>, value: Option<T>) -> ReadResult {
    *slot = value;
    if slot.is_some() { ReadResult::Stored } else { ReadResult::Extra(Value::Null) }
}

pub fn read_value<'de, T: Deserialize<'de>, A: MapAccess<'de>>(
    slot: &mut Option<T>,
    map: &mut A,
) -> Result<ReadResult, A::Error> {
    Ok(store_value(slot, map.next_value()?))
}

pub fn read_value_as<'de, As: DeserializeAs<'de, T>, T, A: MapAccess<'de>>(
    slot: &mut Option<T>,
    map: &mut A,
) -> Result<ReadResult, A::Error> {
    let value: Option<DeserializeAsWrap<T, As>> = map.next_value()?;
    Ok(store_value(slot, value.map(DeserializeAsWrap::into_inner)))
}

/// Reads one of several mutually exclusive keys. If a server sends two, the second is stored in [`Extra`].
pub fn read_choice<'de, T: Deserialize<'de>, Choice, A: MapAccess<'de>>(
    slot: &mut Option<Choice>,
    variant: fn(T) -> Choice,
    map: &mut A,
) -> Result<ReadResult, A::Error> {
    if slot.is_some() {
        return map.next_value().map(ReadResult::Extra);
    }
    Ok(store_value(slot, map.next_value::<Option<T>>()?.map(variant)))
}

/// Serializes a struct's fields, followed by the entries of its [`Extra`] that no field overrides.
pub struct Writer<'a, M> {
    map: M,
    extra: &'a Extra,
    /// The keys of `extra` that a field has written already.
    shadowed: Vec<&'static str>,
}

impl<'a, M: SerializeMap> Writer<'a, M> {
    pub fn new(map: M, extra: &'a Extra) -> Self {
        Self { map, extra, shadowed: Vec::new() }
    }

    pub fn write_field<T: Serialize>(&mut self, key: &'static str, value: Option<&T>) -> Result<(), M::Error> {
        let Some(value) = value else { return Ok(()) };
        if self.extra.get(key).is_some() {
            self.shadowed.push(key);
        }
        self.map.serialize_entry(key, value)
    }

    pub fn write_field_as<As: SerializeAs<T>, T>(
        &mut self,
        key: &'static str,
        value: Option<&T>,
    ) -> Result<(), M::Error> {
        self.write_field(key, value.map(SerializeAsWrap::<T, As>::new).as_ref())
    }

    pub fn end(mut self) -> Result<M::Ok, M::Error> {
        for (key, value) in self.extra.iter().filter(|(key, _)| !self.shadowed.contains(key)) {
            self.map.serialize_entry(key, value)?;
        }
        self.map.end()
    }
}

/// A field that can be added to a struct's `Debug` output.
pub trait DebugField {
    /// Adds the field to `output` if it is set.
    fn add_to(&self, output: &mut fmt::DebugStruct<'_, '_>, name: &str);
}

impl<T: fmt::Debug + 'static> DebugField for Option<T> {
    fn add_to(&self, output: &mut fmt::DebugStruct<'_, '_>, name: &str) {
        if let Some(value) = self {
            add_plain_field(output, name, value, value);
        }
    }
}

/// Not generic, so that it is compiled only once. `value` and `typed_value` refer to the same value.
fn add_plain_field(output: &mut fmt::DebugStruct<'_, '_>, name: &str, value: &dyn fmt::Debug, typed_value: &dyn Any) {
    if let Some(string) = typed_value.downcast_ref::<String>() {
        output.field(name, &redact_url_credentials(string));
    } else if let Some(strings) = typed_value.downcast_ref::<Vec<String>>() {
        output.field(name, &strings.iter().map(|string| redact_url_credentials(string)).collect::<Vec<_>>());
    } else if let Some(map) = typed_value.downcast_ref::<BTreeMap<String, String>>() {
        output.field(name, &map.iter().map(|(key, value)| (key, redact_annotation(value))).collect::<BTreeMap<_, _>>());
    } else {
        output.field(name, value);
    }
}

/// A field with [`Flags::FREE_FORM`], of which `Debug` prints only the keys.
pub struct FreeForm<'a, T>(pub &'a Option<T>);

impl<T: Serialize> DebugField for FreeForm<'_, T> {
    fn add_to(&self, output: &mut fmt::DebugStruct<'_, '_>, name: &str) {
        if let Some(value) = self.0 {
            output.field(name, &format_args!("{}", redact_free_form(&serde_json::to_value(value).unwrap_or_default())));
        }
    }
}

/// Formats only the fields that are set, because most fields of a large model are `None`.
pub fn format_debug(
    formatter: &mut fmt::Formatter<'_>,
    name: &str,
    fields: &[(&str, &dyn DebugField)],
    extra: &Extra,
) -> fmt::Result {
    let mut output = formatter.debug_struct(name);
    fields.iter().for_each(|(name, field)| field.add_to(&mut output, name));
    if !extra.is_empty() {
        output.field("extra", extra);
    }
    output.finish()
}

/// Sets a field, and removes the `null` of a previous [`clear_field`].
pub fn set_field<T>(slot: &mut Option<T>, extra: &mut Extra, key: &str, value: T) {
    extra.remove(key);
    *slot = Some(value);
}

/// Sets a field to a builder's default unless it is set. The generator has validated `json` against the field's type.
pub fn apply_default<T: DeserializeOwned>(slot: &mut Option<T>, extra: &mut Extra, key: &str, json: &str) {
    if slot.is_none() {
        set_field(slot, extra, key, serde_json::from_str(json).expect("the default matches the type of its field"));
    }
}

pub fn clear_field<T>(slot: &mut Option<T>, extra: &mut Extra, key: &'static str) {
    extra.insert(key, Value::Null);
    *slot = None;
}

/// Returns a mutable reference to a field, inserting the default value if it is unset.
pub fn get_or_insert_field<'a, T: Default>(slot: &'a mut Option<T>, extra: &mut Extra, key: &str) -> &'a mut T {
    extra.remove(key);
    slot.get_or_insert_default()
}

pub fn collect_list<T>(items: impl IntoIterator<Item = impl Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

pub fn collect_map<T>(entries: impl IntoIterator<Item = (impl Into<String>, impl Into<T>)>) -> BTreeMap<String, T> {
    entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}
