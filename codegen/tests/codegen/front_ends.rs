//! Tests of reading valid and invalid JSON schemas and TypeScript declarations.

use std::fs;

use rancher_codegen::{Package, diff, render_crate};

use crate::{get_fixture_path, write_temp_file};

fn load_fixture(name: &str) -> Package {
    Package::load(get_fixture_path(name)).unwrap()
}

fn get_load_error(name: &str, text: &str) -> String {
    let (directory, path) = write_temp_file(name, text);
    Package::load(if name.ends_with(".ts") { directory.path() } else { &path }).unwrap_err().to_string()
}

#[test]
fn json_and_typescript_produce_same_model() {
    assert_eq!(diff(&load_fixture("awkward.json"), &load_fixture("awkward-npm")), []);
    assert_eq!(load_fixture("awkward-npm").name(), "awkward");
}

#[test]
fn load_reports_unsupported_type_with_line() {
    for (name, position) in [("awkward.json", "awkward.json:29: `photo`"), ("awkward-npm", "cage.d.ts:14: `photo`")] {
        let diagnostics: Vec<_> = load_fixture(name).unrepresented().iter().map(ToString::to_string).collect();
        assert!(matches!(diagnostics.as_slice(), [only] if only.contains(position)), "{diagnostics:?}");
    }
}

#[test]
fn load_accepts_bom_crlf_and_comments() {
    let text = fs::read_to_string(get_fixture_path("awkward.json")).unwrap();
    let (_directory, path) = write_temp_file(
        "awkward.json",
        &format!("\u{feff}# Ours.\r\n---\r\n// Pinned.\r\n{}", text.trim_end().replace('\n', " \r\n")),
    );
    assert_eq!(render_crate(&Package::load(path).unwrap()), render_crate(&load_fixture("awkward.json")));
}

#[test]
fn load_reports_invalid_input_with_line() {
    assert!(get_load_error("a.json", "{\n\"name\": \"a\",\n\"types\": 3}").contains("a.json:3:"));
    let bad_property = "{\"name\": \"a\", \"types\": {\"a:index:T\": {\"properties\": {\n\"x\": {\"type\": 3}}}}}";
    assert!(get_load_error("a.json", bad_property).contains("a.json:2: property `x`"));
    assert!(
        get_load_error("a.d.ts", "export interface A {}\nexport interface B { x: <; }\n").contains("a.d.ts:2: invalid")
    );
    assert!(get_load_error("package.json", "{\"name\": \"left-pad\"}").contains("not a Pulumi package"));
}

#[test]
fn load_rejects_excessive_nesting() {
    assert!(
        get_load_error("a.d.ts", &format!("export interface A {{ x: string{}; }}", "[]".repeat(5000)))
            .contains("nesting depth exceeds")
    );
    let nested = format!("{}{{}}{}", "{\"items\":".repeat(5000), "}".repeat(5000));
    let schema = format!("{{\"name\": \"a\", \"types\": {{\"a:index:T\": {{\"properties\": {{\"x\": {nested}}}}}}}}}");
    assert!(get_load_error("a.json", &schema).contains("recursion limit"));
}

#[test]
fn load_reports_enum_with_mixed_value_types() {
    let directory = tempfile::tempdir().unwrap();
    let types = directory.path().join("types");
    fs::create_dir_all(types.join("enums")).unwrap();
    fs::write(directory.path().join("index.d.ts"), "export {};").unwrap();
    fs::write(types.join("enums/index.d.ts"), "export declare const E: { readonly A: \"a\"; readonly B: 2; };")
        .unwrap();
    fs::write(types.join("input.d.ts"), "export interface T { e?: enums.E; }").unwrap();

    let package = Package::load(directory.path()).unwrap();
    assert!(package.unrepresented()[0].to_string().contains("input.d.ts:1: `e`"));
    assert!(render_crate(&package)[std::path::Path::new("src/lib.rs")].contains("Option<::serde_json::Value>"));
}

#[test]
fn load_decodes_utf16() {
    let text = fs::read_to_string(get_fixture_path("awkward.json")).unwrap();
    let (_directory, path) = write_temp_file("awkward.json", "");
    fs::write(&path, format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert_eq!(render_crate(&Package::load(path).unwrap()), render_crate(&load_fixture("awkward.json")));
}

#[test]
fn yaml_and_json_produce_same_crate() {
    let yaml = "# A comment.\r\nname: a\r\ntypes:\r\n  a:index:Point:\r\n    properties:\r\n      y: {type: integer}\r\n    required: [y]";
    let json =
        r#"{"name": "a", "types": {"a:index:Point": {"properties": {"y": {"type": "integer"}}, "required": ["y"]}}}"#;
    let [from_yaml, from_json] = [("a.yaml", yaml), ("a.json", json)]
        .map(|(name, text)| render_crate(&Package::load(&write_temp_file(name, text).1).unwrap()));
    assert_eq!(from_yaml, from_json);
}

#[test]
fn npm_archive_and_directory_produce_same_crate() {
    let (_directory, path) = write_temp_file("awkward-1.0.0.tgz", "");
    let encoder = flate2::write::GzEncoder::new(fs::File::create(&path).unwrap(), flate2::Compression::fast());
    let mut archive = tar::Builder::new(encoder);
    archive.append_dir_all("package", get_fixture_path("awkward-npm")).unwrap();
    archive.append_dir_all("package/node_modules/other", get_fixture_path("awkward-npm")).unwrap();
    archive.into_inner().unwrap().finish().unwrap();

    let package = Package::load(&path).unwrap();
    assert_eq!(render_crate(&package), render_crate(&load_fixture("awkward-npm")));
    assert!(package.unrepresented()[0].to_string().contains("awkward-1.0.0.tgz/package/zoo/north/cage.d.ts:14"));
}

#[test]
fn load_reports_invalid_yaml_and_archive() {
    assert!(get_load_error("schema.yaml", "name: a\ntypes: {a: 1]\n").contains("line 2"));
    assert!(get_load_error("schema.yaml", "name:").ends_with("schema.yaml:1: invalid type: null, expected a string"));
    assert!(get_load_error("a-1.0.0.tgz", "not an archive").contains("a-1.0.0.tgz: invalid gzipped tar archive"));
}

#[test]
fn json_schema_nesting_limit_is_100() {
    let create_schema = |depth: usize| {
        let nested = format!("{}{{}}{}", "{\"items\":".repeat(depth), "}".repeat(depth));
        format!("{{\"name\": \"a\", \"types\": {{\"a:index:T\": {{\"properties\": {{\"x\": {nested}}}}}}}}}")
    };
    let (_directory, path) = write_temp_file("a.json", &create_schema(100));
    assert!(Package::load(path).is_ok());
    assert!(get_load_error("a.json", &create_schema(101)).contains("nesting depth exceeds the limit of 100"));
}
