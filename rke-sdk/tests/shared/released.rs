//! The state, pinned host keys and snapshot that the first release stored must still open.

use std::fs;
use std::io::Read as _;

use aws_lc_rs::cipher::{AES_256, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use rke_sdk::config::ConfigFile;
use rke_sdk::metadata::Metadata;
use rke_sdk::state::State;
use rke_sdk::storage::FileStorage;
use serde_json::Value;

const ARCHIVE: &str = "../released/d321025.tar.xz";

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn released_state_opens_unchanged_and_matches_config() {
    let directory = crate::unpack_archive(ARCHIVE);
    let config_path = directory.path().join("cluster.yml");
    let state = State::load(&FileStorage::beside(&config_path)).await.unwrap().unwrap();
    assert!(state.to_file_bytes() == fs::read(directory.path().join("cluster.rkestate")).unwrap());

    let running = state.get_running_config().unwrap().unwrap();
    let config = ConfigFile::read(&config_path).unwrap().check(&Metadata::built_in(), Some(&running)).unwrap();
    assert_eq!(running.diff(config.config()), []);

    let kubeconfig = rke_sdk::Cluster::from_file(&config_path).unwrap().recover_kubeconfig().await.unwrap();
    let admin_certificate = &state.current.certificates.get("kube-admin").unwrap().certificate_pem;
    assert!(fs::read_to_string(kubeconfig.location).unwrap().contains(&BASE64_STANDARD.encode(admin_certificate)));
}

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn released_host_keys_preserve_pins() {
    let directory = crate::unpack_archive(ARCHIVE);
    let read_pins = || fs::read_to_string(directory.path().join("cluster.hostkeys")).unwrap();
    let original = read_pins();
    let fingerprints: Vec<_> = original.split_whitespace().filter(|field| field.starts_with("SHA256:")).collect();
    // Replacing one pin parses the whole file and writes it back.
    let storage = FileStorage::beside(directory.path().join("cluster.yml"));
    rke_sdk::ssh::accept_host_key(&storage, "198.18.0.12", fingerprints[0]).await.unwrap();
    assert_eq!(read_pins(), original.replace(fingerprints[1], fingerprints[0]));
}

fn find_bytes(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    haystack.windows(needle.len()).position(|window| window == needle)
}

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn released_snapshot_state_key_decrypts_secret() {
    let directory = crate::unpack_archive(ARCHIVE);
    let path = directory.path().join("released.zip");
    let state = rke_sdk::snapshot::read_state(&path).await.unwrap().unwrap();
    assert!(state == State::from_bytes(&fs::read(directory.path().join("cluster.rkestate")).unwrap()).unwrap());

    let encryption: Value = serde_saphyr::from_str(state.current.encryption_config.unwrap().expose()).unwrap();
    let key = &encryption["resources"][0]["providers"][0]["aescbc"]["keys"][0];
    let mut database = Vec::new();
    let mut archive = zip::ZipArchive::new(fs::File::open(path).unwrap()).unwrap();
    archive.by_name("/backup/released").unwrap().read_to_end(&mut database).unwrap();

    // etcd stores the key, then the value's length as a two-byte varint, then the value: prefix, IV and ciphertext.
    let record = &database[find_bytes(&database, b"/registry/secrets/default/marker").unwrap()..];
    let prefix = format!("k8s:enc:aescbc:v1:{}:", key["name"].as_str().unwrap());
    let start = find_bytes(record, prefix.as_bytes()).unwrap();
    let length = usize::from(record[start - 2] & 0x7F) | usize::from(record[start - 1]) << 7;
    let (iv, ciphertext) = record[start + prefix.len()..start + length].split_first_chunk::<16>().unwrap();
    let key = UnboundCipherKey::new(&AES_256, &BASE64_STANDARD.decode(key["secret"].as_str().unwrap()).unwrap());
    let mut buffer = ciphertext.to_vec();
    let cipher = PaddedBlockDecryptingKey::cbc_pkcs7(key.unwrap()).unwrap();
    let secret = cipher.decrypt(&mut buffer, DecryptionContext::Iv128(iv.into())).unwrap();
    assert!(find_bytes(secret, b"released").is_some());
}
