//! The table that stands in for `data.json`. `scripts/built_in_metadata.py` writes it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{Data, Metadata, Table};

/// For each version, what differs from the version before it.
type Changes = Vec<(String, BTreeMap<String, Option<String>>)>;

#[derive(Default, Deserialize)]
struct Stored {
    default: String,
    images: Changes,
    flags: Changes,
    docker: Vec<(String, Vec<String>)>,
}

pub(super) static TABLE: LazyLock<Metadata> = LazyLock::new(|| {
    let stored: Stored = serde_json::from_str(include_str!("built_in.json")).unwrap_or_default();
    Metadata(Arc::new(Data {
        defaults: [("default".to_owned(), stored.default)].into(),
        images: replay(stored.images, Table::clone),
        flags: replay(stored.flags, by_service),
        docker: stored.docker.into_iter().collect(),
        ..Data::default()
    }))
});

fn replay<T: Serialize>(versions: Changes, arrange: fn(&Table) -> T) -> BTreeMap<String, Box<RawValue>> {
    let mut table = Table::new();
    let entry = |(version, changes): (String, BTreeMap<String, Option<String>>)| {
        for (key, value) in changes {
            match value {
                Some(value) => table.insert(key, value),
                None => table.remove(&key),
            };
        }
        Some((version, to_raw_value(&arrange(&table)).ok()?))
    };
    versions.into_iter().filter_map(entry).collect()
}

/// The table's keys are `SERVICE FLAG`.
fn by_service(flags: &Table) -> BTreeMap<String, Table> {
    let mut services = BTreeMap::<String, Table>::new();
    for ((service, flag), value) in flags.iter().filter_map(|(key, value)| Some((key.split_once(' ')?, value))) {
        services.entry(service.to_owned()).or_default().insert(flag.to_owned(), value.clone());
    }
    services
}
