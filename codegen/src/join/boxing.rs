//! Selects the fields to box, so that no type has infinite size.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Body, Type, Types};

/// Boxes each struct field that transitively contains its owner, or every struct field if `box_all` is set.
/// A union boxes its own variants, and lists and maps are already on the heap.
pub fn mark_boxed_fields(types: &mut Types, box_all: bool) {
    let is_struct = |id: &String| types.get(id).is_some_and(|definition| matches!(definition.body, Body::Struct(_)));
    let mut edges = BTreeMap::<String, Vec<String>>::new();
    for (id, definition) in types.iter() {
        let direct = definition
            .fields()
            .iter()
            .filter_map(|field| if let Type::Named(id) = &field.ty { Some(id) } else { None });
        edges.insert(id.clone(), direct.filter(|id| is_struct(id)).cloned().collect());
    }
    for (owner, definition) in types {
        for field in definition.fields_mut() {
            if let Type::Named(id) = &field.ty {
                field.rust.boxed = edges[owner].contains(id) && (box_all || is_reachable(&edges, id, owner));
            }
        }
    }
}

fn is_reachable(edges: &BTreeMap<String, Vec<String>>, start: &str, target: &str) -> bool {
    let mut visited = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(id) = pending.pop() {
        if id == target {
            return true;
        }
        if visited.insert(id) {
            pending.extend(edges[id].iter().map(String::as_str));
        }
    }
    false
}
