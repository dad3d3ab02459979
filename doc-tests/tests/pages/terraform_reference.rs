//! Generates `docs/terraform-arguments.md` from the bindings of the Rancher models.

use rancher_codegen::{TerraformArgument, list_terraform_arguments};

use crate::generated_page::{assert_page_is_current, format_table};

const INTRODUCTION: &str = "# Terraform arguments and their builder methods

This page lists every block of a `rancher2` resource with its Rust type, and every argument whose builder method has
another name, type or unit. Any other argument is the method of the same name. [Terraform resources and their
types](resources.md) has the type of each resource, and [Porting from Terraform](models.md#porting-from-terraform) has an
example.

The method is on the builder of the enclosing block, unless the table names a type. `a` > `b` means that `a` takes a
value whose builder has the method `b`, or a map with the key `b`. The name of a repeated block can be singular in
Terraform and plural here.
";

fn format_code_list<'a>(items: impl Iterator<Item = &'a String>) -> String {
    items.filter(|item| !item.is_empty()).map(|item| format!("`{item}`")).collect::<Vec<_>>().join(" > ")
}

fn format_row(argument: &TerraformArgument) -> [String; 4] {
    let methods = format_code_list(argument.setters.iter().map(|(method, _)| method));
    let types = format_code_list(argument.setters.iter().map(|(_, ty)| ty));
    let (methods, types) = match &argument.owner {
        Some(owner) if methods.is_empty() => (methods, format!("`{owner}`")),
        Some(owner) => (format!("On `{owner}`: {methods}"), types),
        None => (methods, types),
    };
    [format!("`{}`", argument.path), methods, types, argument.note.clone().unwrap_or_default()]
}

#[test]
fn terraform_reference_is_current() {
    let mut page = INTRODUCTION.to_owned();
    for (resource, arguments) in list_terraform_arguments(rancher_sdk_schema::RANCHER_DIRECTORY).unwrap() {
        let rows: Vec<_> = arguments.iter().map(format_row).collect();
        if !rows.is_empty() {
            page += &format!("\n## `{resource}`\n{}", format_table(["Argument", "Method", "Type", "Note"], &rows));
        }
    }
    assert_page_is_current("terraform-arguments.md", &page);
}
