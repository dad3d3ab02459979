//! Tests authentication against an in-process server. Lab tests cover OpenSSH, other key types, agents and bastions.

mod host_keys;

use std::sync::Mutex;

use russh::keys::ssh_key::LineEnding;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{Certificate, HashAlg, PrivateKey};
use russh::server::{self, Auth};
use serde_json::json;
use tokio::net::TcpListener;

use super::*;
use crate::config::CheckedConfig;
use crate::metadata::Metadata;
use crate::models::ClusterConfig;
use crate::storage::{Item, MemoryStorage};
use crate::{ErrorKind, Hint};

const USER_KEY: u8 = 1;

fn create_key(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

fn create_key_pem(seed: u8) -> String {
    create_key(seed).to_openssh(LineEnding::LF).unwrap().to_string()
}

#[derive(Clone, Default)]
struct Server {
    host_key: Arc<Mutex<u8>>,
    login_count: Arc<Mutex<usize>>,
    extra_key: Option<PrivateKey>,
    certificate: Option<Certificate>,
}

impl server::Handler for Server {
    type Error = russh::Error;

    async fn auth_publickey(&mut self, _: &str, offered: server::VerifiedPublicKey<'_>) -> Result<Auth, Self::Error> {
        *self.login_count.lock().unwrap() += 1;
        Ok(if offered.public_key.key_data() == create_key(USER_KEY).public_key().key_data() {
            Auth::Accept
        } else {
            Auth::reject()
        })
    }
}

impl Server {
    async fn listen(&self) -> u16 {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), self.clone());
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let mut config = server::Config::default();
                config.keys = vec![create_key(*server.host_key.lock().unwrap())];
                config.keys.extend(server.extra_key.clone());
                config.certificates.extend(server.certificate.clone());
                config.auth_rejection_time = Duration::ZERO;
                let _ = server::run_stream(Arc::new(config), stream, server.clone()).await;
            }
        });
        port
    }
}

fn create_config(port: u16, key: &str) -> ClusterConfig {
    let node = json!({"address": "127.0.0.1", "port": port, "user": "ops", "role": ["etcd"], "ssh_key": key});
    ClusterConfig::from_yaml(&json!({"nodes": [node]}).to_string()).unwrap()
}

fn create_options(connect_timeout: Duration) -> SshOptions {
    SshOptions { passphrase: None, agent_socket: None, connect_timeout, known_hosts_files: Vec::new() }
}

async fn connect(port: u16, key: &str, storage: &MemoryStorage, connect_timeout: Duration) -> Result<()> {
    connect_with_options(&create_config(port, key), storage, create_options(connect_timeout)).await
}

async fn connect_with_options(config: &ClusterConfig, storage: &MemoryStorage, options: SshOptions) -> Result<()> {
    let config = CheckedConfig::new(config, &Metadata::built_in(), None).unwrap();
    let connector = SshConnector::new(config.bastion().cloned(), Arc::new(storage.clone()), options);
    connector.connect(&config.hosts()[0]).await?;
    connector.finish().await
}

const LONG_TIMEOUT: Duration = Duration::from_secs(120);

#[tokio::test]
async fn changed_host_key_is_rejected_until_accepted() {
    let (server, storage, user_key) = (Server::default(), MemoryStorage::default(), create_key_pem(USER_KEY));
    let port = server.listen().await;
    connect(port, &user_key, &storage, LONG_TIMEOUT).await.unwrap();

    *server.host_key.lock().unwrap() = 9;
    let (host, new_fingerprint) = (format!("127.0.0.1:{port}"), create_key(9).fingerprint(HashAlg::Sha256).to_string());
    let error = connect(port, &user_key, &storage, LONG_TIMEOUT).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.is_retryable(), *server.login_count.lock().unwrap()),
        (ErrorKind::HostKey, false, 1)
    );
    let expected_hint = Hint::AcceptHostKey { host: host.clone(), fingerprint: new_fingerprint.clone() };
    assert_eq!(error.hints(), [&expected_hint], "{error}");

    accept_host_key(&storage, &host, &new_fingerprint).await.unwrap();
    connect(port, &user_key, &storage, LONG_TIMEOUT).await.unwrap();
}

#[tokio::test]
async fn malformed_pin_file_is_storage_error() {
    let storage = MemoryStorage::default();
    storage.save(Item::HostKeys, b"127.0.0.1:22 ssh-ed25519 SHA256:cut").await.unwrap();
    let error =
        connect(Server::default().listen().await, &create_key_pem(USER_KEY), &storage, LONG_TIMEOUT).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Storage);
}

#[tokio::test]
async fn key_with_bom_crlf_and_indentation_is_accepted() {
    let pasted = format!("\u{feff}{}", create_key_pem(USER_KEY).replace('\n', " \r\n  "));
    let server = Server::default();
    connect(server.listen().await, &pasted, &MemoryStorage::default(), LONG_TIMEOUT).await.unwrap();
    assert_eq!(*server.login_count.lock().unwrap(), 1);
}

#[tokio::test]
async fn authentication_error_names_host_user_and_key() {
    let port = Server::default().listen().await;
    let error = connect(port, &create_key_pem(2), &MemoryStorage::default(), LONG_TIMEOUT).await.unwrap_err();
    let expected = format!("host 127.0.0.1: SSH to ops@127.0.0.1:{port}: the host rejected the key in ssh_key");
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Authentication, expected));

    let error = connect(port, "ssh-ed25519 AAAA", &MemoryStorage::default(), LONG_TIMEOUT).await.unwrap_err();
    assert!(error.to_string().ends_with("the content is not an RSA, ECDSA or ed25519 private key"), "{error}");
}

#[tokio::test]
async fn unresponsive_host_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, timeout) = (listener.local_addr().unwrap().port(), Duration::from_millis(50));
    let error = connect(port, &create_key_pem(USER_KEY), &MemoryStorage::default(), timeout).await.unwrap_err();
    assert!(error.is_retryable() && error.to_string().ends_with("no response within 50ms"), "{error}");
}
