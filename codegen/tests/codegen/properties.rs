//! Seeded property tests of the front ends and the emitter.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rancher_codegen::{Package, render_crate};
use serde_json::{Map, json};

use crate::{get_fixture_path, write_temp_file};

fn arbitrary_name() -> impl Strategy<Value = String> {
    prop_oneof![r#"[a-cA-C0-9_ `"*/\n\\é#.:{}-]{0,4}"#, "(type|self|Self|crate|extra|build|gen|Option|with_a|a_mut)"]
}

/// Panics if a struct name or a field name is declared twice in one scope.
fn assert_unique_names(items: &[syn::Item]) {
    let mut types = BTreeSet::new();
    for item in items {
        if let syn::Item::Struct(item) = item {
            assert!(types.insert(item.ident.to_string()), "{}", item.ident);
            let names: Vec<_> = item.fields.iter().flat_map(|field| &field.ident).map(ToString::to_string).collect();
            assert_eq!(BTreeSet::from_iter(&names).len(), names.len());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn arbitrary_names_generate_valid_rust(module in arbitrary_name(), types in prop::collection::btree_set("[abAB_1]{1,2}", 1..4), keys in prop::collection::vec(arbitrary_name(), 0..6)) {
        let properties = Map::from_iter(keys.iter().map(|key| (key.clone(), json!({"type": "string"}))));
        let object = json!({"type": "object", "properties": properties, "required": keys.iter().take(2).collect::<Vec<_>>()});
        let mut types = Map::from_iter(types.iter().map(|name| (format!("p:{module}:{name}"), object.clone())));
        types.insert("p:index:E".into(), json!({"type": "string", "enum": keys.iter().map(|key| json!({"value": key})).collect::<Vec<_>>()}));
        let (_directory, path) = write_temp_file("p.json", &json!({"name": module, "types": types}).to_string());

        for (path, text) in render_crate(&Package::load(path).unwrap()) {
            prop_assert!(path.components().all(|part| matches!(part, std::path::Component::Normal(_))));
            if path.extension().is_some_and(|extension| extension == "rs") && !path.starts_with("src/runtime") {
                assert_unique_names(&syn::parse_file(&text).unwrap().items);
            }
        }
    }

    #[test]
    fn corrupt_input_generates_crate_or_error_with_path(typescript: bool, offset: prop::sample::Index, removed_length in 0..20usize, replacement in r#"[\[\]{}<>|:;,"a ]{0,3}"#) {
        let (source, name) = if typescript { ("awkward-npm/option.d.ts", "corrupt.d.ts") } else { ("awkward.json", "corrupt.json") };
        let mut text = fs::read_to_string(get_fixture_path(source)).unwrap();
        let start = offset.index(text.len());
        text.replace_range(start..(start + removed_length).min(text.len()), &replacement);
        let (directory, path) = write_temp_file(name, &text);

        match Package::load(if typescript { directory.path() } else { &path }) {
            Ok(package) => prop_assert!(render_crate(&package).len() > 1),
            Err(error) => prop_assert!(error.to_string().contains(directory.path().to_str().unwrap()), "{}", error),
        }
    }
}
