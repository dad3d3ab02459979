//! Converts arbitrary strings to Rust identifiers.

use std::collections::BTreeSet;

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, Span};

/// Sorted, for binary search.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn", "else", "enum",
    "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let", "loop", "macro", "match", "mod", "move",
    "mut", "override", "priv", "pub", "ref", "return", "static", "struct", "trait", "true", "try", "type", "typeof",
    "unsafe", "unsized", "use", "virtual", "where", "while", "yield",
];

/// Replaces non-alphanumeric characters with `_`, and keeps a plural acronym such as `URIs` as one word.
fn separate_words(text: &str) -> String {
    let mut letters: Vec<char> = text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    for end in 2..letters.len() {
        let ends_word = letters.get(end + 1).is_none_or(|next| !next.is_ascii_lowercase());
        if letters[end] == 's' && ends_word && letters[end - 2..end].iter().all(char::is_ascii_uppercase) {
            letters[end] = 'S';
            // The separator keeps the next word from being merged into the acronym.
            letters.insert(end + 1, '_');
        }
    }
    letters.into_iter().collect()
}

pub fn to_snake_case(text: &str) -> String {
    let name = separate_words(text).to_snake_case();
    match name.as_str() {
        "" => "unnamed".to_owned(),
        // These keywords cannot be raw identifiers.
        "self" | "super" | "crate" => format!("{name}_"),
        _ if name.starts_with(|c: char| c.is_ascii_digit()) => format!("n{name}"),
        _ => name,
    }
}

pub fn to_pascal_case(text: &str) -> String {
    let name = separate_words(text).to_upper_camel_case();
    match name.as_str() {
        "" => "Empty".to_owned(),
        "Self" => "Itself".to_owned(),
        _ if name.starts_with(|c: char| c.is_ascii_digit()) => format!("N{name}"),
        _ => name,
    }
}

/// Creates the identifier for a result of [`to_snake_case`] or [`to_pascal_case`]. A keyword becomes a raw identifier.
pub fn to_ident(name: &str) -> Ident {
    match KEYWORDS.binary_search(&name).is_ok() {
        true => Ident::new_raw(name, Span::call_site()),
        false => Ident::new(name, Span::call_site()),
    }
}

/// Formats `text` as a Markdown code span. Characters that could end the span, and so start a doc test or a link, are
/// replaced with spaces.
pub fn to_code_span(text: &str) -> String {
    let sanitize = |c: char| if c == '`' || !(c.is_ascii_graphic() || c.is_alphanumeric()) { ' ' } else { c };
    let text: String = text.chars().map(sanitize).collect();
    format!("`{}`", if text.is_empty() { " " } else { &text })
}

/// Returns the singular of `name`, which Pulumi may have pluralized.
pub fn to_singular(name: &str) -> String {
    match name {
        _ if let Some(stem) = name.strip_suffix("ies") => format!("{stem}y"),
        _ if ["sses", "uses", "xes", "ches", "shes"].iter().any(|ending| name.ends_with(ending)) => {
            name[..name.len() - 2].to_owned()
        }
        _ if name.ends_with("ss") || name.ends_with("us") => name.to_owned(),
        _ => name.strip_suffix('s').unwrap_or(name).to_owned(),
    }
}

/// The set of names that are in use in one scope.
#[derive(Default)]
pub struct Scope(BTreeSet<String>);

impl Scope {
    pub fn with_reserved(names: &[&str]) -> Self {
        Self(names.iter().map(|name| (*name).to_owned()).collect())
    }

    /// Allocates `preferred_name`, with the lowest numeric suffix that makes it unique if it is in use.
    pub fn allocate(&mut self, preferred_name: &str) -> String {
        self.allocate_with_related(preferred_name, |name| vec![name.to_owned()])
    }

    /// Like [`Self::allocate`], but every name that `list_related_names` derives from the result must be free too.
    pub fn allocate_with_related(
        &mut self,
        preferred_name: &str,
        list_related_names: impl Fn(&str) -> Vec<String>,
    ) -> String {
        let mut name = preferred_name.to_owned();
        for number in 2.. {
            if list_related_names(&name).iter().all(|member| !self.0.contains(member)) {
                break;
            }
            name = format!("{preferred_name}{number}");
        }
        self.0.extend(list_related_names(&name));
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_conversion_preserves_acronyms() {
        assert_eq!(to_snake_case("privateRegistryURL"), "private_registry_url");
        assert_eq!(to_snake_case("redirectURIs"), "redirect_uris");
        assert_eq!(to_snake_case("podCIDRsInUse"), "pod_cidrs_in_use");
        assert_eq!(to_pascal_case("KubeAPIService"), "KubeApiService");
    }

    #[test]
    fn snake_case_sanitizes_invalid_identifiers() {
        assert_eq!(
            [to_snake_case("3d"), to_snake_case("self"), to_snake_case("é"), to_snake_case("auth-url")],
            ["n3d", "self_", "unnamed", "auth_url"]
        );
        assert_eq!(to_ident(&to_snake_case("type")).to_string(), "r#type");
        assert!(KEYWORDS.is_sorted());
    }

    #[test]
    fn allocate_appends_number_to_duplicate_name() {
        let mut scope = Scope::with_reserved(&["extra"]);
        assert_eq!(
            [scope.allocate("extra"), scope.allocate("extra"), scope.allocate("id")],
            ["extra2", "extra3", "id"]
        );
    }
}
