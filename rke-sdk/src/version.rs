//! Kubernetes versions in Rancher's format.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::redaction::quote_value;
use rancher_sdk_core::input::Diagnostic;

/// A version such as `v1.30.5-rancher1-1`, ordered by the rules of semantic versioning.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KubernetesVersion {
    parsed: semver::Version,
    text: String,
}

impl KubernetesVersion {
    /// Returns the original version string.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns the minor version: 30 for `v1.30.5`.
    pub fn minor(&self) -> u64 {
        self.parsed.minor
    }

    /// Returns the patch version: 5 for `v1.30.5`.
    pub fn patch(&self) -> u64 {
        self.parsed.patch
    }

    /// Whether this is Kubernetes 1.`minor` or later.
    pub fn is_at_least(&self, minor: u64) -> bool {
        (self.parsed.major, self.parsed.minor) >= (1, minor)
    }

    /// Whether the version is in a metadata `range`, such as `>=1.16.0-alpha < 1.17.0-alpha || >=1.18.0-rancher0`.
    /// Unlike in Cargo's ranges, a pre-release is compared like any other version.
    pub(crate) fn is_in_range(&self, range: &str) -> bool {
        range.split("||").any(|comparisons| {
            let mut words = comparisons.split_whitespace();
            while let Some(word) = words.next() {
                let bound = word.trim_start_matches(['<', '>', '=', '!']);
                let operator = &word[..word.len() - bound.len()];
                let bound = if bound.is_empty() { words.next().unwrap_or_default() } else { bound };
                if !self.satisfies_bound(operator, bound) {
                    return false;
                }
            }
            true
        })
    }

    fn satisfies_bound(&self, operator: &str, bound: &str) -> bool {
        let Ok(bound) = semver::Version::parse(bound) else { return false };
        let order = self.parsed.cmp_precedence(&bound);
        match operator {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "!" | "!=" => order.is_ne(),
            _ => order.is_eq(),
        }
    }

    /// Parses the version in the tag of `image`, if it has one.
    pub(crate) fn from_image(image: &str) -> Option<Self> {
        format!("v{}", get_image_tag(image)?.trim_start_matches('v')).parse().ok()
    }
}

pub(crate) fn get_image_tag(image: &str) -> Option<&str> {
    let (_, tag) = image.split('@').next()?.rsplit_once(':')?;
    (!tag.contains('/')).then_some(tag)
}

/// Returns the major and minor part of `tag`: `v1.30` for `v1.30.5-rancher1`.
pub(crate) fn get_minor_prefix(tag: &str) -> &str {
    match tag.match_indices('.').nth(1) {
        Some((end, _)) => &tag[..end],
        None if tag.contains('.') => tag,
        None => "",
    }
}

impl FromStr for KubernetesVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parsed = text.strip_prefix('v').and_then(|number| semver::Version::parse(number).ok());
        let create_error = || {
            Diagnostic::new(
                "kubernetes_version",
                format!("{} is not of the form v1.30.5-rancher1-1", quote_value(text)),
            )
        };
        Ok(Self { parsed: parsed.ok_or_else(create_error)?, text: text.to_owned() })
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.text)
    }
}
