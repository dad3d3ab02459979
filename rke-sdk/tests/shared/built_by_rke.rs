//! The state, kubeconfig, certificates and snapshot of a cluster that rke built.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use futures::future::BoxFuture;
use rke_sdk::Cluster;
use rke_sdk::config::Host;
use rke_sdk::metadata::Metadata;
use rke_sdk::pki::{Bundle, Entry};
use rke_sdk::state::State;
use rke_sdk::transport::{BoxStream, Connector, Dialer};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

fn read_text(root: &Path, file: &str) -> String {
    fs::read_to_string(root.join(file)).unwrap()
}

#[test]
#[ignore = "needs the shared directory"]
fn state_round_trips_despite_bom_and_crlf() {
    let directory = crate::unpack_archive("built-by-rke.tar.xz");
    let root = directory.path();
    let text = read_text(root, "cluster.rkestate");
    for saved in [text.clone(), format!("\u{feff}{}\r\n \r\n", text.replace('\n', "\r\n"))] {
        assert!(State::from_bytes(saved.as_bytes()).unwrap().to_file_bytes() == text.as_bytes());
    }
}

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn recovered_kubeconfig_matches_rke() {
    let directory = crate::unpack_archive("built-by-rke.tar.xz");
    let root = directory.path();
    let expected = read_text(root, "kube_config_cluster.yml");
    fs::remove_file(root.join("kube_config_cluster.yml")).unwrap();
    Cluster::from_file(root.join("cluster.yml")).unwrap().recover_kubeconfig().await.unwrap();
    assert!(read_text(root, "kube_config_cluster.yml") == expected);
}

/// Hosts whose Docker has no container and no image.
struct EmptyHosts;

impl Connector for EmptyHosts {
    fn connect<'a>(&'a self, _: &'a Host) -> BoxFuture<'a, rke_sdk::Result<Arc<dyn Dialer>>> {
        Box::pin(async { Ok(Arc::new(EmptyHosts) as _) })
    }
}

impl Dialer for EmptyHosts {
    fn docker(&self) -> BoxFuture<'_, rke_sdk::Result<BoxStream>> {
        let (client, mut server) = tokio::io::duplex(4096);
        tokio::spawn(async move {
            let mut request = String::new();
            BufReader::new(&mut server).read_line(&mut request).await?;
            let status = if request.contains("/images/") { 404 } else { 200 };
            let body = if request.contains("/containers/") { "[]" } else { "{}" };
            server.write_all(format!("HTTP/1.0 {status} X\r\nApi-Version: 1.41\r\n\r\n{body}").as_bytes()).await
        });
        Box::pin(async { Ok(Box::new(client) as _) })
    }

    fn tcp<'a>(&'a self, _: &'a str, _: u16) -> BoxFuture<'a, rke_sdk::Result<BoxStream>> {
        unreachable!("these hosts run no service to connect to")
    }
}

/// Formats all fields of `entry` except its key, serial number and dates.
fn summarize_entry(entry: &Entry) -> String {
    let (_, pem) = x509_parser::pem::parse_x509_pem(entry.certificate_pem.as_bytes()).unwrap();
    let certificate = pem.parse_x509().unwrap();
    let mut extensions: Vec<_> =
        certificate.extensions().iter().map(|extension| format!("{:?}", extension.parsed_extension())).collect();
    extensions.retain(|extension| !extension.contains("KeyIdentifier"));
    extensions.sort();
    let mut entry = entry.clone();
    let (key, config) = (entry.key_pem.expose().lines().next().map(String::from), entry.config.expose().clone());
    let config: Vec<_> = config.lines().filter(|line| !line.contains("-data: ")).collect();
    entry.certificate_pem.clear();
    entry.config_path = entry.config_path.rsplit('/').next().unwrap().into();
    let algorithm = &certificate.signature_algorithm.algorithm;
    format!(
        "{} {} {algorithm} {extensions:?} {key:?} {config:?} {entry:?}",
        certificate.subject(),
        certificate.issuer()
    )
}

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn new_bundle_matches_rke_bundle() {
    let directory = crate::unpack_archive("built-by-rke.tar.xz");
    let root = directory.path();
    let bundle = || State::from_bytes(read_text(root, "cluster.rkestate").as_bytes()).unwrap().desired.certificates;
    let rke_bundle = bundle();
    fs::remove_file(root.join("cluster.rkestate")).unwrap();
    let metadata =
        Command::new("xz").arg("-dc").arg(crate::get_shared_directory().join("rke/metadata.json.xz")).output().unwrap();
    let cluster = Cluster::from_file(root.join("cluster.yml")).unwrap().with_connector(EmptyHosts);
    cluster
        .with_metadata(Metadata::from_json(&metadata.stdout).unwrap().into())
        .init(Default::default())
        .await
        .unwrap();
    let summarize_bundle = |bundle: &Bundle| bundle.iter().map(|(_, entry)| summarize_entry(entry)).collect::<Vec<_>>();
    assert_eq!(summarize_bundle(&bundle()), summarize_bundle(&rke_bundle));
}

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn read_state_extracts_state_from_snapshot() {
    let directory = crate::unpack_archive("built-by-rke.tar.xz");
    let root = directory.path();
    let state = rke_sdk::snapshot::read_state(&root.join("one.zip")).await.unwrap().unwrap();
    assert!(state.to_file_bytes() == read_text(root, "cluster.rkestate").as_bytes());
}
