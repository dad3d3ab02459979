//! Converts a package directly to types, for when there is no wire schema to bind it to.

use crate::Package;
use crate::model::{Body, BuilderMode, Definition, Flag, Type, Types};
use crate::naming::{to_code_span, to_pascal_case};

pub fn convert_definitions(package: &Package) -> Types {
    let mut types = Types::new();
    // A resource and a type can have the same name. `#` sorts first, so the resource keeps the name.
    let sections = [
        (&package.resources, "#resource:", "resource"),
        (&package.lookups, "#lookup:", "lookup"),
        (&package.types, "", "type"),
    ];
    for (section, marker, noun) in sections {
        for (id, definition) in section {
            let mut module: Vec<_> = id.split('.').map(str::to_owned).collect();
            let name = to_pascal_case(&module.pop().unwrap_or_default());
            let doc = Some(format!("The {noun} {}.", to_code_span(id)));
            let mut definition = Definition { name, module, doc, ..definition.clone() };
            let id = format!("{marker}{id}");
            let module = definition.module.clone();
            for field in definition.fields_mut() {
                hoist_union(&mut field.ty, &format!("{id}/{}", field.key), &module, &mut types);
                field.rust.builder_mode = match &field.default {
                    Some(constant) if !field.is_read_only() && field.ty.accepts_default(constant, &package.types) => {
                        BuilderMode::Defaulted(constant.clone())
                    }
                    _ if field.has_flag(Flag::Required) => BuilderMode::Required,
                    _ => BuilderMode::Optional,
                };
            }
            types.insert(id, definition);
        }
    }
    types
}

fn hoist_union(ty: &mut Type, id: &str, module: &[String], types: &mut Types) {
    let leaf = ty.get_leaf_mut();
    let Type::Union(variants) = leaf else { return };
    let mut variants = std::mem::take(variants);
    // The variant `Other` of every union contains untyped JSON.
    variants.retain(|variant| *variant != Type::Any);
    for (index, variant) in variants.iter_mut().enumerate() {
        hoist_union(variant, &format!("{id}/item{index}"), module, types);
    }
    types.insert(id.to_owned(), Definition { module: module.to_vec(), ..Definition::new(Body::Union(variants)) });
    *leaf = Type::Named(id.to_owned());
}
