//! Tests that each declaration of a package is either generated or reported in a warning.

use std::fs;

use rancher_codegen::Package;
use serde_json::json;

use crate::functions::describe_type;
use crate::write_temp_file;

/// Loads an npm package that has `index.d.ts`, `types/input.d.ts` and `types/output.d.ts`.
fn load_declarations(index: &str, inputs: &str, outputs: &str) -> Package {
    let (directory, _) = write_temp_file("index.d.ts", index);
    fs::create_dir(directory.path().join("types")).unwrap();
    fs::write(directory.path().join("types/input.d.ts"), inputs).unwrap();
    fs::write(directory.path().join("types/output.d.ts"), outputs).unwrap();
    Package::load(directory.path()).unwrap()
}

/// Asserts that the warnings have the lines of `expected`, and contain its strings.
#[track_caller]
fn assert_warnings(package: &Package, expected: &[(usize, &str)]) {
    let warnings = package.unrepresented();
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    for (warning, (line, text)) in warnings.iter().zip(expected) {
        assert!(warning.line == Some(*line) && warning.message.contains(text), "{warning}: expected {line}: {text}");
    }
}

#[test]
fn interface_has_inherited_and_merged_members() {
    let package = load_declarations(
        "export declare function getBook(args: GetBookArgs): Promise<GetBookResult>;
         export interface GetBookArgs extends inputs.Item { isbn: string; }
         export interface GetBookResult extends Counted {}
         export interface Counted { count: number; }",
        "export interface Item { id: string; size: string; }
         export namespace shelf {
             export interface Named extends Book { name: string; }
             export interface Book extends Item, Named { size: number; }
             export interface Book { pages: number; }
         }
         export interface Novel extends shelf.Book {}",
        "",
    );
    assert_eq!(describe_type(&package, "GetBook"), "count: <f64>, id: <String>, isbn: <String>, size: <String>,");
    assert_eq!(describe_type(&package, "Novel"), "id: <String>, name: <String>, pages: <f64>, size: <f64>,");
    assert_warnings(&package, &[]);
}

#[test]
fn nested_type_has_members_of_input_and_output() {
    let package =
        load_declarations("", "export interface Book { title: string; }", "export interface Book { isbn: string; }");
    assert_eq!(describe_type(&package, "Book"), "isbn: <String>, title: <String>,");
}

#[test]
fn function_and_method_of_any_pulumi_form_are_generated() {
    let package = load_declarations(
        "export declare function getBook(): Promise<string>;
         export declare function getBookOutput(): pulumi.Output<string>;
         export declare function countBooks(): pulumi.Output<number>;
         export declare class Room extends pulumi.CustomResource {
             private cache;
             static get(name: string): Room;
             constructor(name: string, props: RoomArgs, opts?: pulumi.CustomResourceOptions);
             lock(force: boolean): void;
             isOpen(): Promise<boolean>;
         }
         export interface RoomArgs { floor: number; }",
        "",
        "",
    );
    assert_eq!(describe_type(&package, "GetBookOutput"), "");
    assert_eq!(describe_type(&package, "CountBooks"), "result: <f64>,");
    assert_eq!(describe_type(&package, "Room"), "floor: <f64>,");
    assert_eq!(describe_type(&package, "RoomLock"), "force: <bool>,");
    assert_eq!(describe_type(&package, "RoomIsOpen"), "result: <bool>,");
    assert_warnings(&package, &[]);
}

#[test]
fn omitted_typescript_declaration_produces_warning() {
    let package = load_declarations(
        "export declare function formatTitle(title: string): string;
         export declare class Attic extends Room {}
         export declare class Room extends pulumi.CustomResource { describe(): string; }
         export declare function getBook(isbn: string): Promise<string>;
         export declare function getBook(index: number): Promise<string>;",
        "export interface Book extends Omit<Item, 'id'>, other.Item {
             [key: string]: string;
             open(): void;
         }",
        "",
    );
    let expected = [
        (1, "`formatTitle` is omitted"),
        (2, "`Attic` is omitted"),
        (3, "`Room_describe` is omitted"),
        (5, "`getBook` is omitted"),
        (1, "the members of `Omit<Item, 'id'>` are omitted"),
        (1, "the members of `other.Item` are omitted"),
        (2, "`[key: string]: string` is omitted"),
        (3, "`open` is omitted"),
    ];
    assert_warnings(&package, &expected);
}

#[test]
fn json_schema_reports_inline_object_and_missing_method() {
    let schema = r#"{"name": "a", "resources": {"a:index:Room": {
        "methods": {"lock": "a:index:Room/lock"},
        "properties": {"door": {"type": "object", "properties": {"width": {"type": "integer"}}}}}}}"#;
    let package = Package::load(&write_temp_file("schema.json", schema).1).unwrap();
    assert_eq!(describe_type(&package, "Room"), "door: <::serde_json::Value>,");
    assert_warnings(&package, &[(2, "the method `lock` is omitted"), (3, "`door`: an object type cannot be inline")]);
}

#[test]
fn json_schema_reports_type_that_is_not_object() {
    let schema = r#"{"name": "a", "resources": {"a:index:Room": {}}, "types": {
        "a:index:Size": {"type": "integer", "enum": [{"value": 1}]},
        "a:index:Book": {"type": "Object", "properties": {"pages": {"type": "integer"}}}}}"#;
    let package = Package::load(&write_temp_file("schema.json", schema).1).unwrap();
    assert_warnings(&package, &[(3, "`a:index:Book` is omitted: its `type` is `Object`")]);
}

#[test]
fn json_schema_function_has_inputs_given_by_reference() {
    let schema = json!({
        "name": "a",
        "types": {"a:index:Query": {"type": "object", "properties": {"isbn": {"type": "string"}}}},
        "functions": {"a:index:getBook": {"inputs": {"$ref": "#/types/a:index:Query"}}},
    });
    let package = Package::load(&write_temp_file("schema.json", &schema.to_string()).1).unwrap();
    assert_eq!(describe_type(&package, "GetBook"), "isbn: <String>,");
}

#[test]
fn yaml_diagnostics_have_lines_of_file() {
    let schema = "# A comment.
name: a
types:
  a:index:Book:
    description: |
      Two
      lines
    properties:
      cover: &asset
        $ref: pulumi.json#/Asset
      tags: {type: array, items: {type: string}, default: [1, -2.5, null, 'a,', [], {}]}

      back: *asset
";
    let package = Package::load(&write_temp_file("schema.yaml", schema).1).unwrap();
    assert_warnings(&package, &[(9, "`cover`"), (13, "`back`")]);

    let error = Package::load(&write_temp_file("schema.yaml", &format!("{schema}    required: 3\n")).1).unwrap_err();
    assert!(error.to_string().ends_with("schema.yaml:14: invalid type: integer `3`, expected a sequence"), "{error}");
}
