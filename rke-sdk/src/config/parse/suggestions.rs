//! Suggested fixes for unknown keys.

use rancher_sdk_core::spelling::{get_max_distance, normalize_key};

use crate::config::schema::{CLUSTER_SCHEMA, Key, Type};

/// Keys of older releases of rke, which later ones ignore.
const OBSOLETE_KEYS: [(&str, &str); 2] = [
    ("auth", "this key is obsolete: rename it to `authentication`"),
    ("enforce_docker_version", "this key is obsolete: remove it"),
];

/// Suggests a fix for the key `name`. `block` is the path of its mapping, and `siblings` are that mapping's valid keys.
pub(crate) fn suggest_fix(name: &str, block: &str, siblings: &[Key]) -> Option<String> {
    let suggest_key = |key: &Key| format!("did you mean `{}`?", key.yaml);
    let normalized_name = normalize_key(name);
    if let Some((_, advice)) = OBSOLETE_KEYS.iter().find(|(key, _)| *key == name) {
        return Some((*advice).to_owned());
    }
    if let Some(key) = siblings
        .iter()
        .find(|key| normalize_key(key.yaml) == normalized_name || normalize_key(key.json) == normalized_name)
    {
        return Some(suggest_key(key));
    }
    let get_distance = |key: &Key| strsim::damerau_levenshtein(&normalized_name, &normalize_key(key.yaml));
    let similar = siblings
        .iter()
        .min_by_key(|key| get_distance(key))
        .filter(|key| get_distance(key) <= get_max_distance(&normalized_name));
    let suggest_other_block = || {
        let mut parent_paths = Vec::new();
        find_parent_paths(&CLUSTER_SCHEMA, "", name, &mut parent_paths);
        let count_shared_segments =
            |parent_path: &str| parent_path.split('.').zip(block.split(['.', '['])).take_while(|(a, b)| a == b).count();
        let nearest = parent_paths.into_iter().min_by_key(|parent_path| {
            (usize::MAX - count_shared_segments(parent_path), parent_path.split_terminator('.').count())
        })?;
        Some(if nearest.is_empty() {
            "it belongs at the top level".to_owned()
        } else {
            format!("it belongs under `{nearest}`")
        })
    };
    match similar {
        Some(key) if get_distance(key) == 1 => Some(suggest_key(key)),
        _ => suggest_other_block().or_else(|| similar.map(suggest_key)),
    }
}

fn find_parent_paths(kind: &Type, path: &str, name: &str, parent_paths: &mut Vec<String>) {
    if let Type::List(item) = kind {
        return find_parent_paths(item, path, name, parent_paths);
    }
    for key in kind.keys() {
        if key.yaml == name {
            parent_paths.push(path.to_owned());
        }
        if matches!(key.value, Type::Struct(_) | Type::List(_)) {
            find_parent_paths(&key.value, &crate::config::schema::join_key_path(path, key.yaml), name, parent_paths);
        }
    }
}
