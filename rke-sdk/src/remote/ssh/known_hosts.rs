//! OpenSSH's `known_hosts` files, which are only read.
//!
//! ssh-key parses the lines. russh's own lookup is not used: it ignores markers, wildcards and negations, and accepts a
//! key of another type than the listed one.

use std::io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
use std::path::PathBuf;

use aws_lc_rs::hmac;
use rancher_sdk_core::text::normalize_pem;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg};
use tokio::sync::OnceCell;

use crate::error::OrError;
use crate::ports::format_authority;
use crate::storage::read_file_with_limit;
use crate::{ErrorKind, Result};

/// Returns the `known_hosts` files that `ssh` reads by default.
pub(super) fn list_default_files() -> Vec<PathBuf> {
    let home = std::env::home_dir();
    let user_files = home.iter().flat_map(|home| [".ssh/known_hosts", ".ssh/known_hosts2"].map(|name| home.join(name)));
    user_files.chain(["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"].map(PathBuf::from)).collect()
}

/// The host key that a server authenticated with, and its certificate if the server sent one.
pub(super) struct ServerKey {
    pub key: KeyData,
    pub certificate: Option<Certificate>,
}

pub(super) struct KnownHosts {
    files: Vec<PathBuf>,
    records: OnceCell<Vec<Record>>,
}

struct Record {
    entry: Entry,
    /// `FILE:LINE`
    location: String,
}

/// The records that apply to one host.
pub(super) struct HostRecords<'a> {
    /// In lower case, without the port.
    address: String,
    records: Vec<&'a Record>,
}

/// The result of looking up a server's key in the files.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Lookup<'a> {
    /// The key is listed, or has a valid certificate from a listed authority.
    Trusted,
    /// No key is listed for the host.
    NotListed,
    /// Only other keys are listed, the first of them at this location.
    Mismatch(&'a str),
    /// The key, or the authority that signed it, is revoked at this location.
    Revoked(&'a str),
}

impl KnownHosts {
    pub fn new(files: Vec<PathBuf>) -> Self {
        Self { files, records: OnceCell::new() }
    }

    /// With `revoked_only`, skips all other records, which saves an HMAC for each hashed one.
    pub async fn find_records(&self, address: &str, port: u16, revoked_only: bool) -> Result<HostRecords<'_>> {
        let address = address.to_lowercase();
        let name = match port {
            22 => address.clone(),
            _ if address.contains(':') => format_authority(&address, port),
            _ => format!("[{address}]:{port}"),
        };
        let records = self.records.get_or_try_init(|| self.read_files()).await?.iter();
        let records = records.filter(|record| !revoked_only || record.entry.marker() == Some(&Marker::Revoked));
        let records = records.filter(|record| matches_host(record.entry.host_patterns(), &name)).collect();
        Ok(HostRecords { address, records })
    }

    /// Like `ssh`, skips files that are missing or not readable by this user, and lines that do not parse.
    async fn read_files(&self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for file in &self.files {
            let content = match read_file_with_limit(file).await {
                Err(error) if matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) => continue,
                content => content.or_error(ErrorKind::Config, format!("cannot read {}", file.display()))?,
            };
            let lines = content.split(|&byte| byte == b'\n').map(normalize_pem).zip(1..);
            records.extend(lines.filter(|(line, _)| !line.starts_with('#')).filter_map(|(line, line_number)| {
                Some(Record { entry: line.parse().ok()?, location: format!("{}:{line_number}", file.display()) })
            }));
        }
        Ok(records)
    }
}

impl<'a> HostRecords<'a> {
    /// Returns the types of the keys that are listed for the host.
    pub fn list_algorithms(&self) -> Vec<Algorithm> {
        self.filter_by_marker(None).map(|record| record.entry.public_key().algorithm()).collect()
    }

    pub fn has_authority(&self) -> bool {
        self.filter_by_marker(Some(Marker::CertAuthority)).next().is_some()
    }

    /// As in OpenSSH, a key whose certificate is not valid is treated as a plain key.
    pub fn look_up_key(&self, server: &ServerKey) -> Lookup<'a> {
        let find = |marker, key: &KeyData| {
            self.filter_by_marker(marker).find(|record| record.entry.public_key().key_data() == key)
        };
        let mut keys = [&server.key].into_iter().chain(server.certificate.as_ref().map(Certificate::signature_key));
        if let Some(record) = keys.find_map(|key| find(Some(Marker::Revoked), key)) {
            return Lookup::Revoked(&record.location);
        }
        if find(None, &server.key).is_some() || server.certificate.as_ref().is_some_and(|cert| self.is_valid(cert)) {
            return Lookup::Trusted;
        }
        self.filter_by_marker(None).next().map_or(Lookup::NotListed, |record| Lookup::Mismatch(&record.location))
    }

    /// russh has already rejected a user certificate.
    fn is_valid(&self, certificate: &Certificate) -> bool {
        let authorities = self.filter_by_marker(Some(Marker::CertAuthority));
        let fingerprints: Vec<_> =
            authorities.map(|record| record.entry.public_key().fingerprint(HashAlg::Sha256)).collect();
        certificate.critical_options().is_empty()
            && certificate.valid_principals().iter().any(|principal| matches_glob(principal, &self.address))
            && certificate.validate(&fingerprints).is_ok()
    }

    fn filter_by_marker(&self, marker: Option<Marker>) -> impl Iterator<Item = &'a Record> {
        self.records.iter().copied().filter(move |record| record.entry.marker().copied() == marker)
    }
}

/// `name` is `ADDRESS`, or `[ADDRESS]:PORT` if the port is not 22, in lower case.
fn matches_host(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), name.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            let mut negated = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!'));
            patterns.iter().any(|pattern| matches_glob(pattern, name))
                && !negated.any(|pattern| matches_glob(pattern, name))
        }
    }
}

/// Matches `*` and `?`, ignoring case. Brackets are literal, unlike in a file glob.
fn matches_glob(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
    let (mut pattern_index, mut name_index, mut last_star) = (0, 0, None);
    while name_index < name.len() {
        match (pattern.get(pattern_index), last_star) {
            (Some(b'*'), _) => (pattern_index, last_star) = (pattern_index + 1, Some((pattern_index, name_index))),
            (Some(byte), _) if *byte == b'?' || byte.eq_ignore_ascii_case(&name[name_index]) => {
                (pattern_index, name_index) = (pattern_index + 1, name_index + 1);
            }
            // Backtrack, and let the last `*` consume one more byte.
            (_, Some((star_index, start_index))) => (pattern_index, name_index) = (star_index, start_index + 1),
            (_, None) => return false,
        }
    }
    pattern[pattern_index..].iter().all(|&byte| byte == b'*')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// The definition of a glob, which takes exponential time.
    fn matches_recursively(pattern: &[u8], name: &[u8]) -> bool {
        match (pattern, name) {
            ([b'*', rest @ ..], _) => (0..=name.len()).any(|index| matches_recursively(rest, &name[index..])),
            ([expected, pattern @ ..], [actual, name @ ..]) => {
                (*expected == b'?' || expected == actual) && matches_recursively(pattern, name)
            }
            _ => pattern.is_empty() && name.is_empty(),
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Config::default() })]

        #[test]
        fn glob_matches_recursive_definition(pattern in "[ab*?]{0,6}", name in "[ab]{0,7}") {
            prop_assert_eq!(matches_glob(&pattern, &name), matches_recursively(pattern.as_bytes(), name.as_bytes()));
        }
    }

    #[test]
    fn patterns_match_as_in_openssh() {
        for (patterns, name, expected) in [
            ("Node1.Example.test,192.0.2.1", "node1.example.test", true),
            ("192.0.2.1", "192.0.2.10", false),
            ("192.0.2.1", "[192.0.2.1]:2222", false),
            ("[192.0.2.?]:2222", "[192.0.2.1]:2222", true),
            ("*.example.test,!db.*", "web.example.test", true),
            ("*.example.test,!db.*", "db.example.test", false),
            ("!db.*", "web.example.test", false),
        ] {
            assert_eq!(matches_host(&patterns.parse().unwrap(), name), expected, "{patterns} {name}");
        }
    }
}
