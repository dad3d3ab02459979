//! Suggestions for misspelled keys and names.

/// Longer input is truncated, which bounds the cost of an edit distance.
const MAX_COMPARED_LENGTH: usize = 64;

/// Returns `key` in lower case and without separators, so that snake_case, kebab-case and camelCase compare equal.
pub fn normalize_key(key: &str) -> String {
    let letters = key.chars().filter(char::is_ascii_alphanumeric).take(MAX_COMPARED_LENGTH);
    letters.map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Returns the maximum edit distance at which a normalized key counts as a misspelling of another.
pub fn get_max_distance(normalized_key: &str) -> usize {
    normalized_key.len().div_ceil(4)
}

/// Returns the first of the `candidates` closest to `key`, and its edit distance, if `key` can be a misspelling of it.
pub fn find_similar<'a>(key: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let key = normalize_key(key);
    let max_distance = get_max_distance(&key);
    let measure = |candidate: &'a str| {
        let normalized = normalize_key(candidate);
        let has_similar_length = normalized.len().abs_diff(key.len()) <= max_distance;
        has_similar_length.then(|| (candidate, strsim::damerau_levenshtein(&key, &normalized)))
    };
    let closest = candidates.into_iter().filter_map(measure).min_by_key(|(_, distance)| *distance);
    closest.filter(|(_, distance)| *distance <= max_distance)
}
