//! Marks the fields whose content the user chooses freely, and which can therefore contain a secret.

use crate::bindings::FreeFormBinding;
use crate::model::{Definition, Flag, Type, Types};

/// Flags every untyped JSON field. With a `binding`, also flags its `keys` and every string map not in `plain_maps`.
pub fn mark_fields(types: &mut Types, binding: Option<&FreeFormBinding>) {
    for field in types.values_mut().flat_map(Definition::fields_mut).filter(|field| !field.has_flag(Flag::Secret)) {
        let is_free_form = match (field.ty.get_leaf(), binding) {
            (Type::Any, _) => true,
            (Type::String, Some(binding)) if matches!(field.ty, Type::Map(_)) => {
                !binding.plain_maps.contains(&field.key)
            }
            (Type::String, Some(binding)) => binding.keys.contains(&field.key),
            _ => false,
        };
        field.flags.extend(is_free_form.then_some(Flag::FreeForm));
    }
}
