//! The JSON entries of a struct that are not stored in its fields.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

/// The unknown keys of a struct, and the fields that are `null` on the wire.
///
/// Both are serialized again, so that a read followed by a write loses nothing. A `clear_*` method also stores its
/// `null` here. A field that is set takes precedence over an entry with the same key.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Extra {
    // Sorted by key. Most instances have one or two entries, for which a `BTreeMap` would allocate ten times as much.
    entries: Vec<(Cow<'static, str>, Value)>,
}

impl Extra {
    /// Returns the value of the wire key `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.find_index(key).ok().map(|index| &self.entries[index].1)
    }

    /// Sets the value of the wire key `key`.
    pub fn insert(&mut self, key: impl Into<Cow<'static, str>>, value: impl Into<Value>) {
        let key = key.into();
        match self.find_index(&key) {
            Ok(index) => self.entries[index].1 = value.into(),
            Err(index) => self.entries.insert(index, (key, value.into())),
        }
    }

    /// Removes the wire key `key`, and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.find_index(key).ok().map(|index| self.entries.remove(index).1)
    }

    /// Iterates over the entries, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entries.iter().map(|(key, value)| (key.as_ref(), value))
    }

    /// Returns whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Accepts `entries` in any order. Rancher sends some keys twice, and then the last value is used.
    pub(super) fn from_entries(mut entries: Vec<(Cow<'static, str>, Value)>) -> Self {
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Self { entries }
    }

    fn find_index(&self, key: &str) -> Result<usize, usize> {
        self.entries.binary_search_by(|(other, _)| other.as_ref().cmp(key))
    }
}

/// Prints only the keys, because any unknown value can be a secret.
impl fmt::Debug for Extra {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter().map(|(key, _)| key)).finish()
    }
}
