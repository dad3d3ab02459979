//! Changes `kubernetes_version` in the text of a `cluster.yml`, and no other byte.

use serde_json::Value;

use super::KubernetesVersion;
use crate::go_compat::yaml;
use crate::{Error, ErrorKind, Result};

const KEY: &str = "kubernetes_version";

/// Returns `content` with `version` as the value of `kubernetes_version`, or `None` if it pins no other version.
///
/// Fails if the value is not written in the file, or if an alias shares it with another key.
pub(crate) fn replace_version(content: &[u8], version: &KubernetesVersion) -> Result<Option<Vec<u8>>> {
    let mut document = parse_document(content)?;
    let create_error = || {
        let message = format!("cannot edit {KEY}: its value is a reference, has an escape, or is shared by an alias");
        Error::new(ErrorKind::Config, message)
    };
    let previous = match document.get_mut(KEY) {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::String(text)) if text.is_empty() || text == version.as_str() => return Ok(None),
        Some(Value::String(text)) => std::mem::replace(text, version.to_string()),
        Some(_) => return Err(create_error()),
    };
    // In UTF-16 of either byte order, a zero byte separates consecutive ASCII characters.
    let separator: &[u8] = if str::from_utf8(content).is_ok() { &[] } else { &[0] };
    let encode = |text: &str| text.as_bytes().chunks(1).collect::<Vec<_>>().join(separator);
    let pattern = encode(&previous);
    let parts = split_bytes(content, &pattern);
    let join_parts = |get_text: &dyn Fn(usize) -> String| {
        let rest = parts[1..].iter().enumerate().flat_map(|(index, part)| [encode(&get_text(index)), part.to_vec()]);
        [parts[0].to_vec()].into_iter().chain(rest).flatten().collect::<Vec<u8>>()
    };

    // The same text can occur in comments and other values. Numbering the occurrences shows which one the parser uses.
    let numbered = parse_document(&join_parts(&|index| format!("v{index}"))).map_err(|_| create_error())?;
    let value_index: usize =
        numbered[KEY].as_str().and_then(|text| text.get(1..)?.parse().ok()).ok_or_else(create_error)?;
    let edited = join_parts(&|index| if index == value_index { version.to_string() } else { previous.clone() });
    if parse_document(&edited)? == document { Ok(Some(edited)) } else { Err(create_error()) }
}

fn parse_document(content: &[u8]) -> Result<Value> {
    let root = yaml::parse_document(&yaml::decode_text(content)?)?.root;
    Ok(root.map(|root| root.to_json()).transpose()?.unwrap_or_default())
}

fn split_bytes<'a>(mut content: &'a [u8], pattern: &[u8]) -> Vec<&'a [u8]> {
    let mut parts = vec![];
    while let Some(index) = content.windows(pattern.len()).position(|window| window == pattern) {
        parts.push(&content[..index]);
        content = &content[index + pattern.len()..];
    }
    parts.push(content);
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const OLD: &str = "v1.20.15-rancher2-2";
    const NEW: &str = "v1.21.4-rancher1-1";

    fn edit(content: &[u8]) -> Result<Option<Vec<u8>>> {
        replace_version(content, &NEW.parse().unwrap())
    }

    #[test]
    fn file_without_other_pinned_version_is_unchanged() {
        for text in ["nodes: []", "kubernetes_version:", "kubernetes_version: ''", &format!("{KEY}: {NEW}")] {
            assert_eq!(edit(text.as_bytes()).unwrap(), None, "{text}");
        }
    }

    #[test]
    fn reference_and_shared_value_are_rejected() {
        for text in [format!("{KEY}: {{from_env: VERSION}}"), format!("{KEY}: &version {OLD}\ncluster_name: *version")]
        {
            assert!(edit(text.as_bytes()).unwrap_err().to_string().contains("cannot edit"), "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        /// `$OTHER` stays the old version, and `$VALUE` is the one that must change.
        #[test]
        fn only_effective_value_changes(
            prefix in prop::collection::vec(select(&[
                "# kubernetes_version: $OTHER", "", "cluster_name: 'é $OTHER'  # ü", "kubernetes_version: $OTHER",
                "addons: |\n  kubernetes_version: $OTHER", "nodes: [{labels: {kubernetes_version: $OTHER}}]",
            ][..]), 0..5),
            entry in select(&[
                "kubernetes_version: $VALUE", "kubernetes_version:   \"$VALUE\"\t# was $OTHER", "'kubernetes_version' : '$VALUE'",
                "kubernetes_version: # $OTHER\n  $VALUE", "kubernetes_version: >-\n  $VALUE", "<<: {kubernetes_version: $VALUE}",
            ][..]),
            suffix in select(&["", "\n", "\n# $OTHER", "\n---\nkubernetes_version: $OTHER\n"][..]),
            line_ending in select(&["\n", "\r\n"][..]),
            encoding in 0..4,
        ) {
            let template = format!("{}\n{entry}{suffix}", prefix.join("\n")).replace("$OTHER", OLD).replace('\n', line_ending);
            let render = |version| {
                let text = format!("\u{FEFF}{}", template.replace("$VALUE", version));
                match encoding {
                    0 => text.as_bytes()[3..].to_vec(),
                    1 => text.into_bytes(),
                    2 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                    _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                }
            };
            prop_assert_eq!(edit(&render(OLD)).unwrap(), Some(render(NEW)));
        }
    }
}
