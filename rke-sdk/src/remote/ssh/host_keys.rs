//! Pinned host keys: a line of `ADDRESS:PORT ALGORITHM FINGERPRINT` for each host.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use rancher_sdk_core::text::normalize_pem;
use russh::Preferred;
use russh::keys::ssh_key::Fingerprint;
use russh::keys::{Algorithm, HashAlg};
use tokio::sync::{Mutex, OnceCell};

use super::known_hosts::{HostRecords, KnownHosts, Lookup, ServerKey};
use crate::config::SshTarget;
use crate::ports::format_authority;
use crate::storage::{Item, Storage, save_if_changed};
use crate::{Error, ErrorKind, Hint, Result};

#[derive(Clone)]
struct Pin {
    algorithm: String,
    fingerprint: Fingerprint,
}

type Pins = BTreeMap<String, Pin>;

pub(super) struct HostKeys {
    storage: Arc<dyn Storage>,
    stored: OnceCell<Pins>,
    new_pins: Mutex<Pins>,
    known_hosts: KnownHosts,
}

/// The pin and the `known_hosts` records of a host, loaded before connecting to it.
pub(super) struct ExpectedKey<'a> {
    /// `ADDRESS:PORT`
    host: String,
    pin: Option<Pin>,
    /// If there is a pin, only the revocations, because the pin overrides the other records.
    records: HostRecords<'a>,
}

/// The SSH key that a host presents, as returned by [`Cluster::fetch_host_key`](crate::Cluster::fetch_host_key).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PresentedKey {
    /// `ADDRESS:PORT`
    pub host: String,
    /// The key type, such as `ssh-ed25519`.
    pub algorithm: String,
    /// `SHA256:...`
    pub fingerprint: String,
    /// The fingerprint that is pinned for the host, if any.
    pub pinned_fingerprint: Option<String>,
    /// Whether `known_hosts` lists this key for the host.
    pub is_in_known_hosts: bool,
}

impl PresentedKey {
    /// Pins this key. The caller must have verified its fingerprint through another channel.
    ///
    /// # Errors
    /// If the storage fails.
    pub async fn pin(&self, storage: &dyn Storage) -> Result<()> {
        let pin = Pin { algorithm: self.algorithm.clone(), fingerprint: parse_fingerprint(&self.fingerprint)? };
        let mut pins = load_pins(storage).await?;
        pins.insert(self.host.clone(), pin);
        save_pins(storage, &pins).await
    }
}

impl Pin {
    fn from_key(server: &ServerKey) -> Self {
        Self { algorithm: get_key_type(&server.key.algorithm()), fingerprint: server.key.fingerprint(HashAlg::Sha256) }
    }
}

impl ExpectedKey<'_> {
    /// Prefers the known key types, so that a host which also has keys of other types is not rejected.
    pub fn set_preferred_algorithms(&self, preferred: &mut Preferred) {
        let mut known: Vec<_> = self.records.list_algorithms().iter().map(get_key_type).collect();
        known.extend(self.pin.iter().map(|pin| pin.algorithm.clone()));
        let is_known = |algorithm: &Algorithm| known.is_empty() || known.contains(&get_key_type(algorithm));
        preferred.key.to_mut().sort_by_key(|algorithm| !is_known(algorithm));
        if self.records.has_authority() {
            preferred.host_key_certificates = preferred.key.iter().filter(|key| is_known(key)).cloned().collect();
        }
    }
}

impl HostKeys {
    pub fn new(storage: Arc<dyn Storage>, known_hosts_files: Vec<PathBuf>) -> Self {
        let known_hosts = KnownHosts::new(known_hosts_files);
        Self { storage, stored: OnceCell::new(), new_pins: Mutex::default(), known_hosts }
    }

    pub async fn get_expected_key(&self, target: &SshTarget) -> Result<ExpectedKey<'_>> {
        let host = format_authority(&target.address, target.get_port()?);
        let pin = match self.get_stored_pins().await?.get(&host) {
            Some(pin) => Some(pin.clone()),
            None => self.new_pins.lock().await.get(&host).cloned(),
        };
        let records = self.known_hosts.find_records(&target.address, target.get_port()?, pin.is_some()).await?;
        Ok(ExpectedKey { host, pin, records })
    }

    /// Rejects a key that is revoked, differs from the pin or, with no pin, differs from `known_hosts`.
    pub async fn verify_key(&self, expected: &ExpectedKey<'_>, server: &ServerKey) -> Result<()> {
        let (host, presented) = (&expected.host, Pin::from_key(server));
        let conflict = match expected.records.look_up_key(server) {
            Lookup::Revoked(location) => return Err(create_revoked_key_error(&presented, location)),
            Lookup::Mismatch(location) => format!("{location} has another key for the host"),
            Lookup::Trusted | Lookup::NotListed => {
                let pinned = match &expected.pin {
                    Some(pin) => pin.fingerprint,
                    None => self.new_pins.lock().await.entry(host.clone()).or_insert(presented.clone()).fingerprint,
                };
                if pinned == presented.fingerprint {
                    return Ok(());
                }
                format!("{} has {pinned}", self.storage.location(Item::HostKeys))
            }
        };
        let Pin { algorithm, fingerprint } = presented;
        let message = format!(
            "the host's {algorithm} key is {fingerprint}, but {conflict}. Accept the new key only if the host was \
             reinstalled"
        );
        let hint = Hint::AcceptHostKey { host: host.clone(), fingerprint: fingerprint.to_string() };
        Err(Error::new(ErrorKind::HostKey, message).with_hint(hint))
    }

    /// Compares `server`'s key with the pin and with `known_hosts`. Only a revoked key is an error.
    pub async fn describe_key(&self, target: &SshTarget, server: &ServerKey) -> Result<PresentedKey> {
        let (host, presented) = (format_authority(&target.address, target.get_port()?), Pin::from_key(server));
        let lookup =
            self.known_hosts.find_records(&target.address, target.get_port()?, false).await?.look_up_key(server);
        if let Lookup::Revoked(location) = lookup {
            return Err(create_revoked_key_error(&presented, location));
        }
        Ok(PresentedKey {
            pinned_fingerprint: self.get_stored_pins().await?.get(&host).map(|pin| pin.fingerprint.to_string()),
            is_in_known_hosts: lookup == Lookup::Trusted,
            algorithm: presented.algorithm,
            fingerprint: presented.fingerprint.to_string(),
            host,
        })
    }

    pub async fn save_new_pins(&self) -> Result<()> {
        let mut pins = self.new_pins.lock().await.clone();
        if pins.is_empty() {
            return Ok(());
        }
        pins.extend(load_pins(&*self.storage).await?);
        save_pins(&*self.storage, &pins).await
    }

    async fn get_stored_pins(&self) -> Result<&Pins> {
        self.stored.get_or_try_init(|| load_pins(&*self.storage)).await
    }
}

/// Pins a new key for a host whose key has changed. `host` is `ADDRESS` or `ADDRESS:PORT`, and `fingerprint` is
/// `SHA256:...`, as the host key error and `ssh-keygen -l` print it.
///
/// # Errors
/// If the fingerprint is malformed, no key is pinned for that host, or the storage fails.
pub async fn accept_host_key(storage: &dyn Storage, host: &str, fingerprint: &str) -> Result<()> {
    if replace_pin(storage, host, parse_fingerprint(fingerprint)?).await? {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Config, format!("{} has no key for {host}", storage.location(Item::HostKeys))))
}

/// Returns `false` if `host` has no pin. An `ADDRESS` without a port means port 22.
pub(crate) async fn replace_pin(storage: &dyn Storage, host: &str, fingerprint: Fingerprint) -> Result<bool> {
    let mut pins = load_pins(storage).await?;
    let name = if pins.contains_key(host) { host.to_owned() } else { format_authority(host, 22) };
    let Some(pin) = pins.get_mut(&name) else { return Ok(false) };
    pin.fingerprint = fingerprint;
    save_pins(storage, &pins).await.map(|()| true)
}

pub(crate) fn parse_fingerprint(text: &str) -> Result<Fingerprint> {
    let fingerprint = text.trim().parse().ok().filter(|parsed: &Fingerprint| parsed.is_sha256());
    fingerprint.ok_or_else(|| Error::new(ErrorKind::Config, "the fingerprint must have the form `SHA256:...`"))
}

fn create_revoked_key_error(Pin { algorithm, fingerprint }: &Pin, location: &str) -> Error {
    Error::new(ErrorKind::HostKey, format!("the host's {algorithm} key {fingerprint} is revoked by {location}"))
}

/// Returns the key type of `algorithm`. The three RSA signature algorithms share the type `ssh-rsa`.
fn get_key_type(algorithm: &Algorithm) -> String {
    if algorithm.clone().is_rsa() { "ssh-rsa".to_owned() } else { algorithm.to_string() }
}

async fn load_pins(storage: &dyn Storage) -> Result<Pins> {
    let (mut pins, content) = (Pins::new(), storage.load(Item::HostKeys).await?.unwrap_or_default());
    for line in normalize_pem(&content).lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let [host, algorithm, fingerprint] = line.split_whitespace().collect::<Vec<_>>()[..]
            && let Ok(fingerprint) = fingerprint.parse()
        {
            pins.insert(host.to_owned(), Pin { algorithm: algorithm.to_owned(), fingerprint });
        } else {
            let file = storage.location(Item::HostKeys);
            let message = format!("{file}: `{line:.200}` is not `ADDRESS:PORT ALGORITHM FINGERPRINT`");
            return Err(Error::new(ErrorKind::Storage, message));
        }
    }
    Ok(pins)
}

async fn save_pins(storage: &dyn Storage, pins: &Pins) -> Result<()> {
    let lines = pins.iter().map(|(host, pin)| format!("{host} {} {}\n", pin.algorithm, pin.fingerprint));
    save_if_changed(storage, Item::HostKeys, lines.collect::<String>().as_bytes()).await.map(drop)
}
