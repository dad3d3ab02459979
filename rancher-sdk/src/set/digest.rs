//! Digests of write-only values, which detect whether a declared value differs from the one that was last sent.
//!
//! The format is `hmac-sha256:KEY_ID:SALT:TAG`, keyed by a random Secret of the set, so that a reader of the
//! annotation cannot test guesses. A caller with no access to that Secret uses `pbkdf2-sha256:SALT:TAG`.

use std::num::NonZeroU32;

use aws_lc_rs::{digest, hmac, pbkdf2, rand};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use serde_json::{Value, json};

use crate::api::{ApiScope, Endpoint};
use crate::error::{build_input_error, build_response_error};
use crate::{Client, Error, ErrorKind, ResourceType, Result, object};

const KEY_NAMESPACE: &str = "cattle-global-data";
const KEY_LENGTH: usize = 32;
const PBKDF2_ITERATIONS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

/// The state of a set's key Secret.
#[derive(Clone)]
pub(super) enum DigestKey {
    Stored(Vec<u8>),
    /// The Secret does not exist.
    Missing,
    /// The caller cannot read or create the Secret.
    Forbidden,
}

/// The result of comparing a declared value with a recorded digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    Different,
    /// The digest is malformed, or its key is not available.
    Unknown,
}

impl DigestKey {
    pub async fn read(client: &Client, set_name: &str) -> Result<Self> {
        let id = get_key_id(set_name);
        match get_secrets_endpoint(client).get_opt(&id).await {
            Ok(Some(secret)) => Self::decode(&id, &secret),
            Ok(None) => Ok(Self::Missing),
            Err(error) if is_access_denied(&error) => Ok(Self::Forbidden),
            Err(error) => Err(error),
        }
    }

    /// Creates the Secret, or reads the one that a concurrent run has created.
    pub async fn create(client: &Client, set_name: &str) -> Result<Self> {
        let (id, key) = (get_key_id(set_name), generate_random_bytes::<KEY_LENGTH>()?);
        let secret = json!({
            "metadata": {
                "namespace": KEY_NAMESPACE,
                "name": get_key_name(set_name),
                "annotations": {"rancher-sdk/key-of-set": set_name},
            },
            "data": {"key": BASE64_STANDARD.encode(key)},
        });
        let endpoint = get_secrets_endpoint(client);
        match endpoint.create_once(&endpoint.parse_desired(secret.clone())?, &secret, &|_| Ok(())).await {
            Ok(created) => Self::decode(&id, &created),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Self::decode(&id, &endpoint.get(&id).await?),
            Err(error) if is_access_denied(&error) => Ok(Self::Forbidden),
            Err(error) => Err(error),
        }
    }

    fn decode(id: &str, secret: &Value) -> Result<Self> {
        let key = object::get_string(secret, "/data/key").and_then(|text| BASE64_STANDARD.decode(text).ok());
        let key = key.filter(|key| key.len() >= KEY_LENGTH).map(Self::Stored);
        key.ok_or_else(|| {
            build_input_error(format!("secret {id} has no `key` of {KEY_LENGTH} bytes; restore or delete it"))
        })
    }

    pub async fn compute_digest(&self, value: &Value) -> Result<String> {
        let salt = BASE64_STANDARD_NO_PAD.encode(generate_random_bytes::<12>()?);
        match self {
            Self::Stored(key) => Ok(compute_hmac(key, &salt, value)),
            Self::Missing | Self::Forbidden => compute_pbkdf2(salt, value).await,
        }
    }

    pub async fn compare(&self, recorded: &str, value: &Value) -> Result<Comparison> {
        let expected = match (recorded.split(':').collect::<Vec<_>>().as_slice(), self) {
            (["hmac-sha256", key_id, salt, _], Self::Stored(key)) if *key_id == compute_fingerprint(key) => {
                compute_hmac(key, salt, value)
            }
            (["pbkdf2-sha256", salt, _], _) => compute_pbkdf2((*salt).to_owned(), value).await?,
            _ => return Ok(Comparison::Unknown),
        };
        Ok(if expected == recorded { Comparison::Equal } else { Comparison::Different })
    }
}

/// Returns the ID of the key Secret of the set `set_name`.
pub(super) fn get_key_id(set_name: &str) -> String {
    format!("{KEY_NAMESPACE}/{}", get_key_name(set_name))
}

/// A set's name is free text, so the Secret's name contains its hash.
fn get_key_name(set_name: &str) -> String {
    format!("rancher-sdk-set-{}", compute_fingerprint(set_name.as_bytes()))
}

fn get_secrets_endpoint(client: &Client) -> Endpoint {
    Endpoint::new(client.clone(), ResourceType::steve("secret"), ApiScope::Server)
}

/// `/v1` responds as for an unknown type if the caller has no permission on any Secret.
fn is_access_denied(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Unsupported)
}

fn compute_fingerprint(bytes: &[u8]) -> String {
    hex::encode(&digest::digest(&digest::SHA256, bytes).as_ref()[..8])
}

/// The salt keeps equal values of different objects from having equal digests.
fn compute_hmac(key: &[u8], salt: &str, value: &Value) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), format!("{salt}:{}", serialize(value)).as_bytes());
    format!("hmac-sha256:{}:{salt}:{}", compute_fingerprint(key), BASE64_STANDARD_NO_PAD.encode(tag))
}

async fn compute_pbkdf2(salt: String, value: &Value) -> Result<String> {
    let text = serialize(value);
    let derive = move || {
        let mut tag = [0; digest::SHA256_OUTPUT_LEN];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, PBKDF2_ITERATIONS, salt.as_bytes(), text.as_bytes(), &mut tag);
        format!("pbkdf2-sha256:{salt}:{}", BASE64_STANDARD_NO_PAD.encode(tag))
    };
    tokio::task::spawn_blocking(derive).await.map_err(|error| build_response_error(format!("PBKDF2 failed: {error}")))
}

/// Sorts the keys, since another crate in the program can enable serde_json's `preserve_order`.
fn serialize(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

fn generate_random_bytes<const LENGTH: usize>() -> Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    rand::fill(&mut bytes).map_err(|_| Error::new(ErrorKind::Failed, "the system's random number generator failed"))?;
    Ok(bytes)
}
