//! Converts YAML to JSON in which each key is on its original line, so that diagnostics have the file's line numbers.

use std::fmt;
use std::path::Path;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::{Error, Result, files};

pub fn read_as_json(path: &Path) -> Result<String> {
    // Pulumi reads YAML 1.2, in which a property can be named `y` or `on`.
    let options = serde_saphyr::options! { strict_booleans: true, strict_indentation: false, with_snippet: false };
    let mut writer = JsonWriter { text: String::new(), line: 1 };
    serde_saphyr::with_deserializer_from_str_with_options(&files::read_text(path)?, options, |deserializer| {
        (&mut writer).deserialize(deserializer)
    })
    .map_err(|error| Error::from_invalid_input(path, None, error))?;
    Ok(writer.text)
}

struct JsonWriter {
    text: String,
    /// The line on which `text` ends.
    line: u64,
}

impl JsonWriter {
    fn write_scalar<E>(&mut self, value: impl Into<Value>) -> Result<(), E> {
        self.text += &value.into().to_string();
        Ok(())
    }

    /// Ends a list or an object, each of whose elements is followed by a comma.
    fn close_collection<E>(&mut self, bracket: char) -> Result<(), E> {
        self.text.truncate(self.text.trim_end_matches(',').len());
        self.text.push(bracket);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut JsonWriter {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut JsonWriter {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value that JSON can represent")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.write_scalar(())
    }

    fn visit_none<E>(self) -> Result<(), E> {
        self.write_scalar(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.write_scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.write_scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.write_scalar(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.write_scalar(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.write_scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.text.push('[');
        while items.next_element_seed(&mut *self)?.is_some() {
            self.text.push(',');
        }
        self.close_collection(']')
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.text.push('{');
        while let Some(key) = entries.next_key::<Spanned<String>>()? {
            // The keys of an alias stay on the line of the alias.
            while self.line < key.referenced.line() {
                self.text.push('\n');
                self.line += 1;
            }
            self.write_scalar(key.value)?;
            self.text.push(':');
            entries.next_value_seed(&mut *self)?;
            self.text.push(',');
        }
        self.close_collection('}')
    }
}
