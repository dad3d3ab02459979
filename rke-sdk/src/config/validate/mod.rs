//! Config validation.

pub(super) mod errors;
pub(crate) mod hazards;
pub(super) mod mistyped_keys;
pub(crate) mod omissions;

#[cfg(feature = "s3")]
pub(crate) use errors::is_dns_subdomain;

/// Describes the first character of `text` that word processors and web pages substitute for an ASCII one.
pub(crate) fn describe_typographic_character(text: &str) -> Option<String> {
    text.chars().find_map(|character| {
        let name = match character {
            '\u{2018}'..='\u{201F}' => "a curly quote",
            '\u{A0}' | '\u{2007}' | '\u{202F}' => "a non-breaking space",
            '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}' | '\u{AD}' => "an invisible character",
            '\u{2010}'..='\u{2015}' | '\u{2212}' => "a typographic dash",
            _ => return None,
        };
        Some(format!("contains {name} (U+{:04X})", u32::from(character)))
    })
}
