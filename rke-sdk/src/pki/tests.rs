use std::path::Path;

use tokio::sync::OnceCell;

use super::x509::Certificate;
use super::*;
use crate::config::CheckedConfig;
use crate::metadata::Metadata;
use crate::models::ClusterConfig;
use crate::storage::certificate_directory::{generate_csrs, load_custom_certificates};

const FIRST_NODE: &str = "{address: 10.0.0.1, user: u, role: [etcd, controlplane]}";
const SECOND_NODE: &str = "{address: b.test, internal_address: 10.0.0.2, hostname_override: b, user: u, role: [etcd]}";
const ETCD_1: &str = "kube-etcd-10-0-0-1";

fn create_config(nodes: &[&str], extra_yaml: &str) -> CheckedConfig {
    let config = ClusterConfig::from_yaml(&format!("nodes: [{}]\n{extra_yaml}", nodes.join(","))).unwrap();
    CheckedConfig::new(&config, &Metadata::built_in(), None).unwrap()
}

/// Key generation is slow, so the tests share one bundle.
async fn get_shared_bundle() -> &'static Bundle {
    static BUNDLE: OnceCell<Bundle> = OnceCell::const_new();
    BUNDLE
        .get_or_init(async || {
            ensure_certificates(&create_config(&[FIRST_NODE], ""), &Bundle::default(), "kubeconfig").await.unwrap()
        })
        .await
}

fn list_changed_names<'a>(old: &Bundle, new: &'a Bundle) -> Vec<&'a str> {
    new.iter().filter(|(name, entry)| old.get(name) != Some(entry)).map(|(name, _)| name).collect()
}

#[tokio::test]
async fn ensure_certificates_is_idempotent() {
    let (config, bundle) = (create_config(&[FIRST_NODE], ""), get_shared_bundle().await);
    assert_eq!(&ensure_certificates(&config, bundle, "elsewhere").await.unwrap(), bundle);
}

#[tokio::test]
async fn new_san_reissues_one_certificate_with_same_key() {
    let old = get_shared_bundle().await;
    let new =
        ensure_certificates(&create_config(&[FIRST_NODE], "authentication: {sans: ['fd00::1', api.test]}"), old, "")
            .await
            .unwrap();
    assert_eq!(list_changed_names(old, &new), [APISERVER]);
    assert_eq!(new.0[APISERVER].key_pem, old.0[APISERVER].key_pem);
    let names = new.0[APISERVER].parse_certificate().unwrap().names;
    assert_eq!((names.dns[0].as_str(), names.ips[1].to_string().as_str()), ("api.test", "fd00::1"));
}

#[tokio::test]
async fn membership_change_keeps_other_etcd_certificates_usable() {
    let old = get_shared_bundle().await;
    let extended = ensure_certificates(&create_config(&[FIRST_NODE, SECOND_NODE], ""), old, "").await.unwrap();
    assert_eq!(list_changed_names(old, &extended), [ETCD_1, "kube-etcd-10-0-0-2"]);
    assert!(is_etcd_certificate_usable(&old.0[ETCD_1].certificate_pem, &extended, ETCD_1));

    let mut without_first_member = extended.clone();
    without_first_member.0.remove(ETCD_1);
    let rotated = ensure_certificates(&create_config(&[FIRST_NODE], ""), &without_first_member, "").await.unwrap();
    assert!(rotated.get("kube-etcd-10-0-0-2").is_none());
    assert!(!is_etcd_certificate_usable(&old.0[ETCD_1].certificate_pem, &rotated, ETCD_1));
}

#[tokio::test]
async fn ensure_certificates_rejects_bundle_without_ca() {
    let mut bundle = get_shared_bundle().await.clone();
    bundle.0.remove(CA);
    assert!(ensure_certificates(&create_config(&[FIRST_NODE], ""), &bundle, "").await.is_err());
}

#[tokio::test]
async fn etcd_host_files_exclude_ca_key_and_use_etcd_owner() {
    let config = create_config(&[FIRST_NODE, SECOND_NODE], "services: {etcd: {uid: 7, gid: 8}}");
    let files = get_shared_bundle().await.list_host_files(&config, &config.hosts()[1]);
    let find =
        |name: &str| files.iter().find(|file| file.path.ends_with(name)).map(|file| (file.mode, file.uid, file.gid));
    assert_eq!((find("/kube-ca-key.pem"), find("/kube-admin.pem")), (None, None));
    assert_eq!(find("/kube-ca.pem"), Some((0o644, 0, 0)));
    assert_eq!(find("/kube-etcd-10-0-0-1-key.pem"), Some((0o600, 7, 8)));
    assert_eq!(find("/kube-node-key.pem"), Some((0o600, 0, 0)));
}

#[tokio::test]
async fn kubeconfig_escapes_cluster_name() {
    let name = "a\"\nusers: $(b)";
    let text = get_shared_bundle().await.render_kubeconfig_for_address(name, "fd00::1").unwrap();
    let parsed: serde_json::Value = serde_saphyr::from_str(&text).unwrap();
    assert_eq!(parsed["current-context"], name);
    assert_eq!(parsed["clusters"][0]["cluster"]["server"], "https://[fd00::1]:6443");
}

#[tokio::test]
async fn external_etcd_uses_configured_client_certificate() {
    let old = get_shared_bundle().await;
    let external = |key: &str| {
        let etcd = serde_json::json!({
            "external_urls": ["https://etcd.test:2379"], "path": "/registry", "ca_cert": old.0[CA].certificate_pem,
            "cert": old.0[NODE].certificate_pem.replace('\n', "\r\n"), "key": old.0[key].key_pem,
        });
        create_config(&["{address: 10.0.0.1, user: u, role: [controlplane]}"], &format!("services: {{etcd: {etcd}}}"))
    };
    let new = ensure_certificates(&external(NODE), old, "").await.unwrap();
    assert_eq!(list_changed_names(old, &new), [ETCD_CLIENT, ETCD_CLIENT_CA]);
    assert_eq!(new.0[ETCD_CLIENT].certificate_pem, old.0[NODE].certificate_pem);
    let error = ensure_certificates(&external(ADMIN), old, "").await.unwrap_err();
    assert_eq!(error.to_string(), "services.etcd.key: the private key does not match the certificate");
}

/// Writes the files with a BOM and CRLF, as a Windows editor does, and omits the CAs' keys.
fn write_certificate_directory(bundle: &Bundle, directory: &Path) {
    let save = |file: String, pem: &str| {
        std::fs::write(directory.join(file), format!("\u{feff}{}", pem.trim().replace('\n', "\r\n"))).unwrap();
    };
    for (name, entry) in bundle.iter().filter(|(name, _)| *name != SERVICE_ACCOUNT) {
        save(format!("{name}.pem"), &entry.certificate_pem);
        if !name.ends_with("-ca") {
            save(format!("{name}-key.pem"), entry.key_pem.expose());
        }
    }
}

#[tokio::test]
async fn custom_certificates_are_validated_and_not_reissued() {
    let (directory, config, generated) =
        (tempfile::tempdir().unwrap(), create_config(&[FIRST_NODE], ""), get_shared_bundle().await);
    let load = async || load_custom_certificates(directory.path(), &config, &Bundle::default(), "kubeconfig").await;
    write_certificate_directory(generated, directory.path());
    let custom = load().await.unwrap();
    assert_eq!(list_changed_names(generated, &custom), [REQUEST_HEADER_CA, CA]);
    assert_eq!(ensure_certificates(&config, &custom, "").await.unwrap(), custom);
    let error =
        ensure_certificates(&self::create_config(&[FIRST_NODE, SECOND_NODE], ""), &custom, "").await.unwrap_err();
    assert!(error.to_string().starts_with("cannot issue kube-etcd-10-0-0-2: the state has no private key"), "{error}");

    std::fs::remove_file(directory.path().join(format!("{REQUEST_HEADER_CA}.pem"))).unwrap();
    assert!(load().await.unwrap_err().to_string().contains("proxy-client.pem: the certificate is not signed by"));
    std::fs::copy(directory.path().join("kube-admin-key.pem"), directory.path().join("kube-node-key.pem")).unwrap();
    assert!(
        load().await.unwrap_err().to_string().ends_with("node-key.pem: the private key does not match the certificate")
    );
}

#[tokio::test]
async fn signing_requests_reuse_existing_keys() {
    let (directory, bundle) = (tempfile::tempdir().unwrap(), get_shared_bundle().await);
    write_certificate_directory(bundle, directory.path());
    assert_eq!(generate_csrs(&create_config(&[FIRST_NODE, SECOND_NODE], ""), directory.path()).await.unwrap().len(), 9);
    let request = std::fs::read_to_string(directory.path().join("kube-apiserver-csr.pem")).unwrap();
    let request = rcgen::CertificateSigningRequestParams::from_pem(&request).unwrap();
    let issued = Certificate::parse_first(&bundle.0[APISERVER].certificate_pem).unwrap();
    assert_eq!(rcgen::PublicKeyData::der_bytes(&request.public_key), issued.public_key);
    assert_eq!(request.params.subject_alt_names.len(), issued.names.dns.len() + issued.names.ips.len());
}
