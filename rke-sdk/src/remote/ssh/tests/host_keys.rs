//! Tests the `known_hosts` check at first contact, and accepting a host key.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use russh::keys::decode_secret_key;
use russh::keys::ssh_key::certificate::{Builder, CertType};
use tempfile::NamedTempFile;

use super::*;
use crate::Cluster;

/// The seeds of the server's key, of an unrelated key and of a certificate authority's.
const HOST_KEY: u8 = 0;
const OTHER_KEY: u8 = 2;
const CA_KEY: u8 = 3;

/// A running server, with the pins and the `known_hosts` file of its client.
struct Fixture {
    server: Server,
    port: u16,
    storage: MemoryStorage,
    known_hosts: NamedTempFile,
}

impl Fixture {
    async fn start(server: Server) -> Self {
        let port = server.listen().await;
        Self { server, port, storage: MemoryStorage::default(), known_hosts: NamedTempFile::new().unwrap() }
    }

    /// `HOST` in `content` stands for the server's name, and `HASHED` for its hash.
    fn write_known_hosts(&self, content: &str) {
        let (name, salt) = (format!("[127.0.0.1]:{}", self.port), [7; 20]);
        let hash = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt), name.as_bytes());
        let hashed = format!("|1|{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(hash));
        std::fs::write(&self.known_hosts, content.replace("HOST", &name).replace("HASHED", &hashed)).unwrap();
    }

    fn create_options(&self) -> SshOptions {
        let files = vec![self.known_hosts.path().with_extension("missing"), self.known_hosts.path().into()];
        SshOptions { known_hosts_files: files, ..create_options(LONG_TIMEOUT) }
    }

    fn create_cluster(&self) -> Cluster {
        Cluster::new(create_config(self.port, &create_key_pem(USER_KEY)), self.storage.clone())
            .with_metadata(Metadata::built_in().into())
            .with_ssh_options(self.create_options())
    }

    async fn connect(&self) -> Result<()> {
        connect_with_options(&create_config(self.port, &create_key_pem(USER_KEY)), &self.storage, self.create_options())
            .await
    }

    /// Checks that the connection fails with `expected_message`, and that no login was attempted.
    async fn assert_rejected(&self, expected_message: &str) {
        let login_count = self.get_login_count();
        let error = self.connect().await.unwrap_err();
        assert_eq!((error.kind(), self.get_login_count()), (ErrorKind::HostKey, login_count), "{error}");
        assert!(error.to_string().contains(expected_message), "{error}");
    }

    fn get_login_count(&self) -> usize {
        *self.server.login_count.lock().unwrap()
    }
}

fn format_public_key(key: &PrivateKey) -> String {
    key.public_key().to_openssh().unwrap()
}

fn get_fingerprint(seed: u8) -> String {
    create_key(seed).fingerprint(HashAlg::Sha256).to_string()
}

fn generate_ecdsa_key() -> PrivateKey {
    decode_secret_key(&rcgen::KeyPair::generate().unwrap().serialize_pem(), None).unwrap()
}

#[tokio::test]
async fn first_contact_is_checked_against_known_hosts() {
    let [actual, other] = [HOST_KEY, OTHER_KEY].map(|seed| format_public_key(&create_key(seed)));
    let ecdsa = format_public_key(&generate_ecdsa_key());
    for (content, expected_error) in [
        (String::new(), None),
        (format!("HOST {actual}"), None),
        (format!("HOST {other}\nHASHED {actual}"), None),
        (format!("127.0.0.1 {other}\n#HOST,HOST {other}\n*,!HOST {other}"), None),
        (format!("@cert-authority * {other}\n@revoked * {other}"), None),
        (format!("\n\n# comment\nHOST {other}"), Some(":4 has another key")),
        (format!("not a record\nHASHED {other}"), Some(":2 has another key")),
        (format!("\u{feff}  name,HOST\t{other} a comment\r\n"), Some(":1 has another key")),
        (format!("[127.0.0.?]:* {other}"), Some(":1 has another key")),
        (format!("HOST {ecdsa}"), Some(":1 has another key")),
        (format!("HOST {actual}\n@revoked * {actual}"), Some("is revoked by")),
    ] {
        println!("{content}");
        let fixture = Fixture::start(Server::default()).await;
        fixture.write_known_hosts(&content);
        match expected_error {
            Some(message) => fixture.assert_rejected(message).await,
            None => fixture.connect().await.unwrap(),
        }
        assert_eq!(fixture.storage.load(Item::HostKeys).await.unwrap().is_some(), expected_error.is_none());
    }
}

#[tokio::test]
async fn listed_key_type_is_negotiated_and_pinned() {
    let ecdsa = generate_ecdsa_key();
    let fixture = Fixture::start(Server { extra_key: Some(ecdsa.clone()), ..Server::default() }).await;
    fixture.write_known_hosts(&format!("HOST {}", format_public_key(&ecdsa)));
    fixture.connect().await.unwrap();
    let pins = String::from_utf8(fixture.storage.load(Item::HostKeys).await.unwrap().unwrap()).unwrap();
    assert!(pins.ends_with(&format!(" {} {}\n", ecdsa.algorithm(), ecdsa.fingerprint(HashAlg::Sha256))), "{pins}");
}

#[tokio::test]
async fn pin_overrides_known_hosts_except_revocation() {
    let fixture = Fixture::start(Server::default()).await;
    fixture.connect().await.unwrap();
    fixture.write_known_hosts(&format!("HOST {}", format_public_key(&create_key(OTHER_KEY))));
    fixture.connect().await.unwrap();
    fixture.write_known_hosts(&format!("@revoked HOST {}", format_public_key(&create_key(HOST_KEY))));
    fixture.assert_rejected("is revoked by").await;
    assert_eq!(fixture.create_cluster().fetch_host_key("127.0.0.1").await.unwrap_err().kind(), ErrorKind::HostKey);
}

#[tokio::test]
async fn only_valid_host_certificate_overrides_stale_record() {
    let [ca, stale] = [CA_KEY, OTHER_KEY].map(|seed| format_public_key(&create_key(seed)));
    let far_future = 1 << 33;
    for (signer, principal, valid_before, extra_record, expected_error) in [
        (CA_KEY, "127.0.0.1", far_future, String::new(), None),
        (CA_KEY, "127.0.0.1", far_future, format!("@revoked * {ca}"), Some("is revoked by")),
        (OTHER_KEY, "127.0.0.1", far_future, String::new(), Some("has another key")),
        (CA_KEY, "other.test", far_future, String::new(), Some("has another key")),
        (CA_KEY, "127.0.0.1", 1, String::new(), Some("has another key")),
    ] {
        let mut builder =
            Builder::new([0; 16], create_key(HOST_KEY).public_key().key_data().clone(), 0, valid_before).unwrap();
        builder.cert_type(CertType::Host).unwrap().valid_principal(principal).unwrap();
        let certificate = Some(builder.sign(&create_key(signer)).unwrap());
        let fixture = Fixture::start(Server { certificate, ..Server::default() }).await;
        fixture.write_known_hosts(&format!("@cert-authority * {ca}\nHOST {stale}\n{extra_record}"));
        match expected_error {
            Some(message) => fixture.assert_rejected(message).await,
            None => fixture.connect().await.unwrap(),
        }
    }
}

#[tokio::test]
async fn bastion_is_checked_against_known_hosts() {
    let fixture = Fixture::start(Server::default()).await;
    fixture.write_known_hosts(&format!("HOST {}", format_public_key(&create_key(OTHER_KEY))));
    let mut config = create_config(Server::default().listen().await, &create_key_pem(USER_KEY));
    let bastion =
        json!({"address": "127.0.0.1", "port": fixture.port, "user": "ops", "ssh_key": create_key_pem(USER_KEY)});
    config.bastion_host = ClusterConfig::from_yaml(&json!({"bastion_host": bastion}).to_string()).unwrap().bastion_host;
    let error = connect_with_options(&config, &fixture.storage, fixture.create_options()).await.unwrap_err();
    assert_eq!((error.kind(), fixture.get_login_count()), (ErrorKind::HostKey, 0));
    assert!(error.to_string().contains("at the bastion"), "{error}");
}

#[tokio::test]
async fn fetch_host_key_neither_logs_in_nor_pins() {
    let fixture = Fixture::start(Server::default()).await;
    fixture.connect().await.unwrap();
    *fixture.server.host_key.lock().unwrap() = OTHER_KEY;

    let presented = fixture.create_cluster().fetch_host_key("127.0.0.1").await.unwrap();
    assert_eq!((&presented.fingerprint, presented.is_in_known_hosts), (&get_fingerprint(OTHER_KEY), false));
    assert_eq!((&presented.pinned_fingerprint, fixture.get_login_count()), (&Some(get_fingerprint(HOST_KEY)), 1));
    fixture.assert_rejected("Accept the new key only if").await;

    presented.pin(&fixture.storage).await.unwrap();
    fixture.connect().await.unwrap();
    assert_eq!(fixture.create_cluster().fetch_host_key("unknown.test").await.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn accept_host_key_overrides_known_hosts_only_for_presented_key() {
    let fixture = Fixture::start(Server::default()).await;
    fixture.write_known_hosts(&format!("HOST {}", format_public_key(&create_key(OTHER_KEY))));
    let cluster = fixture.create_cluster();
    let error = cluster.accept_host_key("127.0.0.1", &get_fingerprint(CA_KEY)).await.unwrap_err();
    assert!(error.to_string().ends_with("nothing was pinned"), "{error}");
    fixture.assert_rejected("has another key").await;

    cluster.accept_host_key("127.0.0.1", &get_fingerprint(HOST_KEY)).await.unwrap();
    fixture.connect().await.unwrap();
}
