//! An index over all objects of a type, shared by the lookups of many members.

use std::collections::HashMap;

use serde_json::Value;

use crate::ListParams;

pub(in crate::set) struct Index {
    objects: Vec<Value>,
    /// For each string, the positions of the objects that have it under a top-level key.
    positions_by_value: HashMap<String, Vec<usize>>,
}

impl Index {
    pub fn new(objects: Vec<Value>) -> Self {
        let mut positions_by_value = HashMap::<_, Vec<_>>::new();
        for (position, object) in objects.iter().enumerate() {
            for text in object.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()) {
                let positions = positions_by_value.entry(text.to_owned()).or_default();
                positions.extend((positions.last() != Some(&position)).then_some(position));
            }
        }
        Self { objects, positions_by_value }
    }

    pub fn get_objects(&self) -> &[Value] {
        &self.objects
    }

    /// Returns the objects that match the filters of `identity`, each of which is a string under a top-level key.
    pub fn search(&self, identity: &ListParams) -> Vec<Value> {
        let candidates = identity
            .list_values()
            .filter(|text| !text.is_empty())
            .map(|text| self.positions_by_value.get(text).map_or(&[][..], Vec::as_slice));
        let smallest_bucket = candidates.min_by_key(|positions| positions.len()).unwrap_or_default();
        smallest_bucket
            .iter()
            .map(|&position| &self.objects[position])
            .filter(|object| identity.matches_object(object))
            .cloned()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn search_equals_linear_scan(pairs in prop::collection::vec(("[a-c]", "[a-c]"), 0..12), name in "[a-d]", parent in "[a-d]") {
            let objects: Vec<_> = pairs.iter().map(|(name, parent)| json!({"name": name, "clusterId": parent})).collect();
            let identity = ListParams::default().filter("name", name).filter("clusterId", parent);
            let scanned: Vec<_> = objects.iter().filter(|object| identity.matches_object(object)).cloned().collect();
            prop_assert_eq!(Index::new(objects).search(&identity), scanned);
        }
    }
}
