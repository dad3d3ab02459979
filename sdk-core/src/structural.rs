//! Kubernetes structural schemas of the models, so that a custom resource can embed them.
//!
//! A structural schema has no references, and a type at every level. Every field is optional and nullable, as in the
//! models. The schema has no unknown keys, so Kubernetes reports a misspelled key.

use std::borrow::Cow;

pub use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::model::{IntOrString, Kind, Secret, Shape};

/// Implements `JsonSchema` for each type, whose values are of the given kind.
#[doc(hidden)]
#[macro_export]
macro_rules! structural_schemas {
    ($($name:ident: $kind:expr,)*) => {$(
        impl $crate::structural::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> ::std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut $crate::structural::SchemaGenerator) -> $crate::structural::Schema {
                $crate::structural::create_schema($kind)
            }
        }
    )*};
}

structural_schemas!(IntOrString: Kind::IntOrString,);

impl<T: JsonSchema> JsonSchema for Secret<T> {
    fn inline_schema() -> bool {
        T::inline_schema()
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

/// Returns the structural schema of the values of `kind`.
pub fn create_schema(kind: Kind) -> Schema {
    Schema::try_from(build_schema_json(kind, &mut Vec::new())).unwrap_or_default()
}

fn build_schema_json(kind: Kind, enclosing: &mut Vec<&'static Shape>) -> Value {
    match kind {
        // The enums are open, so a list of their values would reject values from a newer server.
        Kind::String | Kind::QuotedInt | Kind::Enum(_) => json!({"type": "string"}),
        Kind::Bool => json!({"type": "boolean"}),
        Kind::Int => json!({"type": "integer", "format": "int64"}),
        Kind::Float => json!({"type": "number"}),
        Kind::IntOrString => json!({"x-kubernetes-int-or-string": true}),
        Kind::Any => json!({"x-kubernetes-preserve-unknown-fields": true}),
        Kind::List(item) => json!({"type": "array", "items": build_schema_json(*item, enclosing)}),
        Kind::Map(item) => json!({"type": "object", "additionalProperties": build_schema_json(*item, enclosing)}),
        // A recursive type cannot be expanded without references.
        Kind::Struct(shape) if enclosing.iter().any(|outer| std::ptr::eq(*outer, shape)) => {
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
        }
        Kind::Struct(shape) => {
            enclosing.push(shape);
            let mut properties = Map::new();
            for field in shape.fields {
                let mut property = build_schema_json(field.kind, enclosing);
                property["nullable"] = true.into();
                properties.insert(field.key.to_owned(), property);
            }
            enclosing.pop();
            json!({"type": "object", "properties": properties})
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::support::create_field;

    static TREE: Shape = Shape {
        name: "Tree",
        wire_name: "tree",
        fields: &[
            create_field("size", "size", Kind::IntOrString, &[], None, &[]),
            create_field("children", "children", Kind::List(&Kind::Struct(&TREE)), &[], None, &[]),
        ],
    };

    #[test]
    fn recursive_type_preserves_unknown_fields() {
        let children = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let properties = json!({
            "size": {"x-kubernetes-int-or-string": true, "nullable": true},
            "children": {"type": "array", "items": children, "nullable": true},
        });
        assert_eq!(create_schema(Kind::Struct(&TREE)).to_value(), json!({"type": "object", "properties": properties}));
    }
}
