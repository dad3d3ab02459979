//! Tests of joining a package with a wire schema.

use std::fs;

use rancher_codegen::{FieldBinding, compute_coverage, render_sdk_models};

use crate::get_fixture_path;

/// Replaces `old` with `new` in `file` of the `sdk` fixture, and returns the resulting error message.
fn get_error_after_edit(file: &str, old: &str, new: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    for name in ["bindings.toml", "pulumi.json", "wire.json"] {
        let text = fs::read_to_string(get_fixture_path("sdk").join(name)).unwrap();
        assert!(name != file || text.contains(old));
        fs::write(directory.path().join(name), if name == file { text.replace(old, new) } else { text }).unwrap();
    }
    compute_coverage(directory.path()).unwrap_err().to_string()
}

#[test]
fn generated_models_match_snapshot() {
    insta::assert_snapshot!(render_sdk_models(get_fixture_path("sdk"), &[]).unwrap()["models/core.rs"]);
}

#[test]
fn feature_enables_its_fields() {
    let render_core =
        |features| render_sdk_models(get_fixture_path("sdk"), features).unwrap()["models/core.rs"].clone();
    assert!(!render_core(&[]).contains("gift_note"));
    assert!(render_core(&["gifts"]).contains("gift_note"));
}

#[test]
fn each_family_is_written_to_its_own_file() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../schema/rancher");
    let sources = render_sdk_models(directory, &["access", "hosted"]).unwrap();
    assert!(sources.keys().eq(["models.rs", "models/access.rs", "models/core.rs", "models/hosted.rs"]));
    for (family, name) in [("core", "Project"), ("access", "User"), ("hosted", "EksNodeGroup")] {
        assert!(sources[&format!("models/{family}.rs")].contains(&format!("\npub struct {name} {{\n")), "{name}");
        assert!(sources["models.rs"].contains(&format!("/models/{family}.rs")), "{family}");
    }
}

#[test]
fn coverage_lists_binding_of_every_field() {
    let bound = |path: &str| FieldBinding::Bound {
        wire_type: "order".to_owned(),
        path: path.split('.').map(str::to_owned).collect(),
    };
    let expected = [
        ("Order.callbackUrl", bound("callbackURI")),
        ("Order.items", bound("item")),
        ("Order.name", bound("metadata.name")),
        ("Order.wait", FieldBinding::Client("An argument of the call.".to_owned())),
    ];
    assert_eq!(
        compute_coverage(get_fixture_path("sdk")).unwrap(),
        expected.map(|(field, binding)| (field.to_owned(), binding)).into()
    );
}

#[test]
fn join_reports_unbound_field() {
    let error =
        get_error_after_edit("pulumi.json", "\"items\": {\"type\": \"array\"", "\"goods\": {\"type\": \"array\"");
    assert!(error.contains("Order.goods matches no wire field"), "{error}");
    let error = get_error_after_edit("bindings.toml", "\"callbackURI\"", "\"callback\"");
    assert!(error.contains("Order.callbackUrl matches no wire field at `callback`"), "{error}");
}

#[test]
fn join_reports_stale_binding() {
    let error = get_error_after_edit("bindings.toml", "[\"wait\"]", "[\"wait\", \"removed\"]");
    assert!(error.contains("no such type or field `removed`"), "{error}");
    let error = get_error_after_edit("bindings.toml", "giftNote", "giftCard");
    assert!(error.contains("`order` has no field `giftCard`"), "{error}");
}

#[test]
fn join_rejects_default_of_wrong_type() {
    let error = get_error_after_edit("bindings.toml", "[types.order]", "[types.order]\ndefaults = { giftNote = 3 }");
    assert!(error.contains("`giftNote` of a compatible type"), "{error}");
}
