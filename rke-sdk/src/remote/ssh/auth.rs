//! Public-key authentication, with a key from the config, a file or the SSH agent.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rancher_sdk_core::Secret;
use rancher_sdk_core::text::normalize_pem;
use russh::client::Handle;
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, decode_secret_key};
use tokio::sync::Mutex;

use super::SshOptions;
use super::connection::HostKeyHandler;
use crate::config::SshTarget;
use crate::error::OrError;
use crate::storage::read_file_with_limit;
use crate::{Error, ErrorKind, Result};

pub(super) const PASSPHRASE_VARIABLE: &str = "RKE_SSH_KEY_PASSPHRASE";
const CONNECTION_LOST: &str = "the connection was lost during authentication";

pub(super) struct Credentials {
    options: SshOptions,
    /// Decoded keys by their PEM. Decrypting a key is slow by design, and most hosts share one.
    decoded: Mutex<HashMap<Secret, Result<Arc<PrivateKey>>>>,
}

pub(super) enum Identity {
    Agent(PathBuf),
    Key { key: Arc<PrivateKey>, certificate: Option<Box<Certificate>>, source: String },
}

impl Credentials {
    pub fn new(options: SshOptions) -> Self {
        Self { options, decoded: Mutex::default() }
    }

    /// Uses `rke`'s precedence: the agent if it is enabled and available, then the inline key, then the key file.
    pub async fn load_identity(&self, target: &SshTarget) -> Result<Identity> {
        let (pem, source) = match (&self.options.agent_socket, &target.key, &target.key_path) {
            (Some(socket), ..) if target.use_agent => return Ok(Identity::Agent(socket.clone())),
            (_, Some(key), _) => (normalize_pem(key.expose().as_bytes()), "the key in ssh_key".to_owned()),
            (.., Some(path)) => (read_pem_file(path, target).await?, format!("the key {path}")),
            _ => return Err(Error::new(ErrorKind::Config, "no ssh_key, ssh_key_path or SSH agent is configured")),
        };
        let key = self.decode_key(pem.into()).await.map_err(|error| error.context(format!("cannot use {source}")))?;
        let certificate = match (&target.cert, &target.cert_path) {
            (Some(pem), _) => Some(parse_certificate(&normalize_pem(pem.as_bytes()), "ssh_cert")?),
            (None, Some(path)) => Some(parse_certificate(&read_pem_file(path, target).await?, path)?),
            (None, None) => None,
        };
        Ok(Identity::Key { key, certificate, source })
    }

    async fn decode_key(&self, pem: Secret) -> Result<Arc<PrivateKey>> {
        let mut decoded = self.decoded.lock().await;
        if let Some(cached) = decoded.get(&pem) {
            return cached.clone();
        }
        let (pem_copy, passphrase) = (pem.clone(), self.options.passphrase.clone());
        let key = tokio::task::spawn_blocking(move || decrypt_key(pem_copy.expose(), passphrase)).await;
        let key = key.or_error(ErrorKind::Config, "the key is malformed")?.map(Arc::new);
        decoded.insert(pem, key.clone());
        key
    }
}

fn decrypt_key(pem: &str, passphrase: Option<Secret>) -> Result<PrivateKey> {
    let is_encrypted = |error| matches!(error, russh::keys::Error::KeyIsEncrypted) || pem.contains("ENCRYPTED");
    let message = match (decode_secret_key(pem, None).map_err(is_encrypted), passphrase) {
        (Ok(key), _) => return Ok(key),
        (Err(false), _) => "the content is not an RSA, ECDSA or ed25519 private key".to_owned(),
        (Err(true), None) => format!("the key is encrypted; set {PASSPHRASE_VARIABLE}, or use ssh_agent_auth"),
        (Err(true), Some(passphrase)) => match decode_secret_key(pem, Some(passphrase.expose())) {
            Ok(key) => return Ok(key),
            Err(_) => "the passphrase does not decrypt the key".to_owned(),
        },
    };
    Err(Error::new(ErrorKind::Config, message))
}

async fn read_pem_file(path: &str, target: &SshTarget) -> Result<String> {
    let file = match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    };
    let hint = if target.use_agent { "SSH_AUTH_SOCK is not set, and " } else { "" };
    let bytes = read_file_with_limit(&file)
        .await
        .or_error(ErrorKind::Config, format!("{hint}cannot read {}", file.display()))?;
    Ok(normalize_pem(&bytes))
}

fn parse_certificate(openssh: &str, source: &str) -> Result<Box<Certificate>> {
    let certificate = Certificate::from_openssh(openssh).map(Box::new);
    certificate.or_error(ErrorKind::Config, format!("{source} is not a valid SSH certificate"))
}

impl Identity {
    pub async fn authenticate(self, handle: &mut Handle<HostKeyHandler>, user: &str) -> Result<()> {
        let (is_accepted, description) = match self {
            Self::Agent(socket) => {
                (authenticate_with_agent(handle, user, &socket).await?, "every key of the agent".to_owned())
            }
            Self::Key { key, certificate, source } => {
                let hash = select_rsa_hash(handle, key.algorithm().is_rsa()).await?;
                let key = PrivateKeyWithHashAlg::new(key, hash);
                let (result, description) = match certificate {
                    None => (handle.authenticate_publickey_direct(user, key).await, source),
                    Some(certificate) => (
                        handle.authenticate_openssh_cert(user, key, *certificate).await,
                        source + " with its certificate",
                    ),
                };
                (result.or_error(ErrorKind::Connection, CONNECTION_LOST)?.success(), description)
            }
        };
        if is_accepted {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::Authentication, format!("the host rejected {description}")))
        }
    }
}

async fn authenticate_with_agent(handle: &mut Handle<HostKeyHandler>, user: &str, socket: &Path) -> Result<bool> {
    let message = &format!("cannot use the SSH agent at {}", socket.display());
    let mut agent = AgentClient::connect_uds(socket).await.or_error(ErrorKind::Config, message)?;
    let identities = agent.request_identities().await.or_error(ErrorKind::Config, message)?;
    if identities.is_empty() {
        return Err(Error::new(ErrorKind::Config, format!("{message}: the agent has no keys")));
    }
    for identity in identities {
        let hash = select_rsa_hash(handle, identity.public_key().algorithm().is_rsa()).await?;
        let result = match identity {
            AgentIdentity::PublicKey { key, .. } => {
                handle.authenticate_publickey_with(user, key, hash, &mut agent).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                handle.authenticate_certificate_with(user, certificate, hash, &mut agent).await
            }
        };
        if result.or_error(ErrorKind::Authentication, "authentication with the SSH agent's keys failed")?.success() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the strongest RSA hash that the host advertises. A host that advertises none predates SHA-2 signatures.
async fn select_rsa_hash(handle: &Handle<HostKeyHandler>, is_rsa: bool) -> Result<Option<HashAlg>> {
    if !is_rsa {
        return Ok(None);
    }
    Ok(handle.best_supported_rsa_hash().await.or_error(ErrorKind::Connection, CONNECTION_LOST)?.flatten())
}
