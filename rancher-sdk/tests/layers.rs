//! Checks that the crate's top-level modules have no import cycle.

#[path = "../../sdk-core/tests/support/layers.rs"]
mod layers;

/// The lowest layer is first. A module may import only from the rows above its own.
const LAYERS: &[&[&str]] = &[
    &["error", "models", "object"],
    &["resource", "client"],
    &["change", "kubernetes"],
    &["api"],
    &["admin", "principals", "tokens"],
    &["charts", "cluster"],
    &["set"],
    &["manifests", "mock"],
];

#[test]
fn modules_import_only_from_lower_layers() {
    layers::assert_layers(concat!(env!("CARGO_MANIFEST_DIR"), "/src"), LAYERS);
}
