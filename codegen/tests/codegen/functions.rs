//! Tests of function results, and of outputs whose type differs from that of the input.

use std::fs;
use std::path::Path;

use rancher_codegen::{Package, diff, render_crate};
use serde_json::{Value, json};

use crate::write_temp_file;

/// Loads a schema with the type `Book`, and with the top-level keys of `sections`.
fn load_schema(mut sections: Value) -> Package {
    sections["name"] = json!("library");
    sections["types"] = json!({"library:index:Book": {"type": "object", "properties": {"pages": {"type": "integer"}}}});
    Package::load(&write_temp_file("schema.json", &sections.to_string()).1).unwrap()
}

fn load_function(function: Value) -> Package {
    load_schema(json!({"functions": {"library:index:getBook": function}}))
}

/// Returns the fields or variants of the generated type `name` on one line, without paths, `Option` and `extra`.
pub fn describe_type(package: &Package, name: &str) -> String {
    let source = &render_crate(package)[Path::new("src/lib.rs")];
    let is_declaration =
        |line: &str| [format!("pub struct {name} {{"), format!("pub enum {name} {{")].contains(&line.into());
    let body = source.lines().skip_while(|line| !is_declaration(line)).skip(1).take_while(|line| *line != "}");
    let members: Vec<_> =
        body.map(str::trim).filter(|line| !line.starts_with("///") && !line.contains("extra")).collect();
    let prefixes = ["pub ", "::std::option::Option", "::std::string::", "::std::vec::", "::std::boxed::", "__model::"];
    prefixes.iter().fold(members.join(" "), |text, prefix| text.replace(prefix, ""))
}

#[test]
fn json_schema_function_keeps_every_form_of_result() {
    let book = json!({"$ref": "#/types/library:index:Book"});
    let cases = [
        (json!({"type": "object", "properties": {"title": {"type": "string"}}}), "title: <String>,"),
        (book.clone(), "pages: <i64>,"),
        (json!({"type": "boolean"}), "result: <bool>,"),
        (json!({"type": "string", "secret": true}), "result: <Secret>,"),
        (json!({"type": "array", "items": book}), "result: <Vec<Book>>,"),
        (json!({"oneOf": [book, {"type": "string"}]}), "result: <GetBookResult>,"),
    ];
    for (result, expected) in cases {
        for key in ["outputs", "returnType"] {
            assert_eq!(describe_type(&load_function(json!({key: result})), "GetBook"), expected, "{key}");
        }
    }
}

#[test]
fn external_result_type_produces_warning() {
    let package = load_function(json!({"outputs": {"$ref": "/other/v1/schema.json#/types/other:index:Shelf"}}));
    assert_eq!(describe_type(&package, "GetBook"), "result: <::serde_json::Value>,");
    assert!(package.unrepresented()[0].message.contains("other:index:Shelf"));
}

#[test]
fn diff_reports_changed_return_type() {
    let [old, new] = ["string", "integer"].map(|kind| load_function(json!({"returnType": {"type": kind}})));
    let changes: Vec<_> = diff(&old, &new).iter().map(ToString::to_string).collect();
    assert_eq!(changes, ["changed lookup getBook.result: type string is now int (breaking)"]);
}

#[test]
fn json_schema_method_is_generated_without_receiver() {
    let parameters = json!({"__self__": {"$ref": "#/resources/library:index:Room"}, "row": {"type": "integer"}});
    let package = load_schema(json!({
        "resources": {"library:index:Room": {"methods": {"count": "library:index:Room/count"}}},
        "functions": {"library:index:Room/count": {"inputs": {"properties": parameters}, "outputs": {"type": "integer"}}},
    }));
    assert_eq!(describe_type(&package, "RoomCount"), "result: <i64>, row: <i64>,");
    assert_eq!(package.unrepresented(), []);
}

#[test]
fn typescript_function_keeps_every_form_of_result() {
    let (directory, _) = write_temp_file(
        "index.d.ts",
        "export declare function getBook(args: GetBookArgs, opts?: pulumi.InvokeOptions): Promise<outputs.Book>;
         export interface GetBookArgs { isbn: string; }
         export declare function getTitles(shelf: string, opts?: pulumi.InvokeOptions): Promise<Array<string>>;
         export declare function close(force?: boolean): Promise<void>;
         export declare class Room extends pulumi.CustomResource { count(): pulumi.Output<Room.CountResult>; }
         export declare namespace Room { interface CountResult { readonly total: number; } }",
    );
    fs::create_dir(directory.path().join("types")).unwrap();
    fs::write(directory.path().join("types/output.d.ts"), "export interface Book { pages: number; }").unwrap();

    let package = Package::load(directory.path()).unwrap();
    assert_eq!(describe_type(&package, "GetBook"), "isbn: <String>, pages: <f64>,");
    assert_eq!(describe_type(&package, "GetTitles"), "result: <Vec<String>>, shelf: <String>,");
    assert_eq!(describe_type(&package, "Close"), "force: <bool>,");
    assert_eq!(describe_type(&package, "RoomCount"), "total: <f64>,");
    assert_eq!(package.unrepresented(), []);
}

#[test]
fn input_and_output_of_different_types_become_union() {
    let book = json!({"$ref": "#/types/library:index:Book"});
    let cases = [
        (json!({"type": "array", "items": book}), "BookList(Vec<Book>), Book(Box<Book>),"),
        (json!({"$ref": "/other/v1/schema.json#/resources/other:index:Shelf"}), "Book(Box<Book>),"),
    ];
    for (output, expected) in cases {
        let room = json!({"inputProperties": {"stock": book}, "properties": {"stock": output}});
        let package = load_schema(json!({"resources": {"library:index:Room": room}}));
        assert_eq!(describe_type(&package, "Room"), "stock: <RoomStock>,");
        assert_eq!(describe_type(&package, "RoomStock"), format!("{expected} Other(Secret<::serde_json::Value>),"));
    }
}
