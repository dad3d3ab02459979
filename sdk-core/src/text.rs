//! Normalization of text files that were edited by hand.

use std::io::Read;

use json_comments::StripComments;

/// Removes the byte-order mark from `json`, and replaces its comments and a leading `---` with spaces.
///
/// Malformed input is not rejected here, because the JSON parser reports the error with its position.
pub fn strip_json_comments(json: &str) -> String {
    let json = json.trim_start_matches('\u{feff}');
    let mut bytes = vec![0; json.len()];
    let stripped = StripComments::new(json.as_bytes()).read_exact(&mut bytes).ok();
    let json = stripped.and_then(|()| String::from_utf8(bytes).ok()).unwrap_or_else(|| json.to_owned());
    if json.trim_start().starts_with("---") { json.replacen("---", "   ", 1) } else { json }
}

/// Removes the byte-order mark, carriage returns and indentation from a key or certificate in PEM or OpenSSH format.
pub fn normalize_pem(bytes: &[u8]) -> String {
    let pem = String::from_utf8_lossy(bytes);
    pem.trim_start_matches('\u{feff}').trim().lines().flat_map(|line| [line.trim(), "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn strip_json_comments_preserves_strings_and_error_positions() {
        let parse = |json| serde_json::from_str::<Value>(&strip_json_comments(json));
        let commented = "\u{feff}# é\r\n---\r\n{\"url\": \"https://a/#b\"} // comment";
        assert_eq!(parse(commented).unwrap(), json!({"url": "https://a/#b"}));
        let truncated = parse("# comment\n{\"url\": \"ht").unwrap_err();
        assert!(truncated.is_eof() && truncated.line() == 2, "{truncated}");
        assert_eq!(parse("[\n/1]").unwrap_err().line(), 2);
    }
}
