//! Plans against a cluster that rke built, by replaying a recording of its hosts.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;
use rke_sdk::config::{ConfigFile, Host};
use rke_sdk::metadata::MetadataSource;
use rke_sdk::plan::Plan;
use rke_sdk::storage::FileStorage;
use rke_sdk::transport::{BoxStream, Connector, Dialer};
use rke_sdk::{Cluster, ErrorKind, Hint, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

const DOCKER_PORT: u16 = 0;
const ETCD_PORT: u16 = 2379;
const API_PORT: u16 = 6443;

#[derive(Clone)]
struct Recording {
    root: PathBuf,
    host: PathBuf,
}

impl Connector for Recording {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Arc<dyn Dialer>>> {
        Box::pin(async { Ok(Arc::new(Self { root: self.root.clone(), host: self.root.join(&host.name) }) as _) })
    }
}

impl Dialer for Recording {
    fn docker(&self) -> BoxFuture<'_, Result<BoxStream>> {
        self.tcp("", DOCKER_PORT)
    }

    fn tcp<'a>(&'a self, _: &'a str, port: u16) -> BoxFuture<'a, Result<BoxStream>> {
        let (client, server) = tokio::io::duplex(1 << 16);
        tokio::spawn(self.clone().serve_connection(port, Box::new(server)));
        Box::pin(async { Ok(Box::new(client) as _) })
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn find_item(list: &Value, matches: impl Fn(&Value) -> bool) -> Option<Value> {
    list.as_array()?.iter().find(|item| matches(item)).cloned()
}

impl Recording {
    async fn serve_connection(self, port: u16, mut stream: BoxStream) -> Option<()> {
        if [ETCD_PORT, API_PORT, 10257, 10259].contains(&port) {
            let name = if port == ETCD_PORT { "kube-etcd-198-18-0-11" } else { "kube-apiserver" };
            let file = |suffix| self.host.join(format!("etc/kubernetes/ssl/{name}{suffix}.pem"));
            let (certificate, key) =
                (CertificateDer::from_pem_file(file("")), PrivateKeyDer::from_pem_file(file("-key")));
            let provider = rustls::crypto::aws_lc_rs::default_provider();
            let tls = rustls::ServerConfig::builder_with_provider(provider.into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_single_cert(vec![certificate.ok()?], key.ok()?);
            stream = Box::new(tokio_rustls::TlsAcceptor::from(Arc::new(tls.ok()?)).accept(stream).await.ok()?);
        }
        let mut stream = BufReader::new(stream);
        loop {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                stream.read_line(&mut head).await.ok().filter(|&read| read > 0)?;
            }
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            stream.read_exact(&mut vec![0; length.unwrap_or(0)]).await.ok()?;
            let path = head.split([' ', '?']).nth(1)?.replace("%3A", ":");
            // etcd's gateway uses POST for reads. Any other request that is not a GET would be a write.
            let body = if head.starts_with("GET") || port == ETCD_PORT {
                self.build_response(port, &path)
            } else {
                return None;
            };
            let (status, body) = body.map_or((404, b"{}".to_vec()), |body| (200, body));
            let head = format!("HTTP/1.1 {status} -\r\napi-version: 1.41\r\ncontent-length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.into_bytes(), body].concat()).await.ok()?;
            stream.flush().await.ok()?;
        }
    }

    fn build_response(&self, port: u16, path: &str) -> Option<Vec<u8>> {
        let value = match (port, path) {
            (DOCKER_PORT, _) if path.ends_with("/archive") => {
                let mut archive = tar::Builder::new(vec![]);
                let parent = self.host.join("etc");
                let entries = ["kubernetes", "kubernetes/ssl"].map(|name| fs::read_dir(parent.join(name)).unwrap());
                for path in
                    entries.into_iter().flatten().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
                {
                    // The files keep their recorded mode. Root owned all of them, regardless of who extracted them.
                    let mut header = tar::Header::new_gnu();
                    header.set_metadata(&path.metadata().unwrap());
                    header.set_uid(0);
                    header.set_gid(0);
                    let content = fs::File::open(&path).unwrap();
                    archive.append_data(&mut header, path.strip_prefix(&parent).unwrap(), content).unwrap();
                }
                return archive.into_inner().ok();
            }
            (_, "/_ping" | "/healthz" | "/readyz" | "/health") => json!({"health": "true"}),
            (DOCKER_PORT, _) => self.get_docker_object(path.strip_prefix("/v1.41")?)?,
            // etcd was not recorded, so this response is the single member that its container's flags describe.
            (ETCD_PORT, _) => {
                json!({"members": [{"ID": "1", "name": "etcd-host1", "peerURLs": ["https://198.18.0.11:2380"]}]})
            }
            (API_PORT, "/api/v1/nodes") => read_json(&self.root.join("nodes.json")),
            _ => ["kube-system.json", "rbac.json"].into_iter().find_map(|file| {
                find_item(&read_json(&self.root.join(file))["items"], |object| {
                    let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
                    path.ends_with(&format!("/{}s/{name}", kind.to_lowercase()))
                })
            })?,
        };
        Some(value.to_string().into_bytes())
    }

    fn get_docker_object(&self, path: &str) -> Option<Value> {
        let containers = read_json(&self.host.join("containers.json"));
        match path {
            "/info" => Some(read_json(&self.host.join("info.json"))),
            "/containers/json" => {
                Some(containers.as_array()?.iter().map(|container| json!({"Names": [container["Name"]]})).collect())
            }
            _ => match path.strip_suffix("/json")?.strip_prefix("/images/") {
                Some(name) => find_item(&read_json(&self.host.join("images.json")), |image| {
                    find_item(&image["RepoTags"], |tag| tag == name).is_some()
                }),
                None => find_item(&containers, |container| {
                    path == format!("/containers{}/json", container["Name"].as_str().unwrap())
                }),
            },
        }
    }
}

/// Plans with the recorded `cluster.yml` after `edit`. Without `has_metadata`, only the built-in metadata is used.
async fn plan_recorded_cluster(has_metadata: bool, edit: impl FnOnce(&Path, String) -> String) -> Result<Plan> {
    let directory = crate::unpack_archive("built-by-rke.tar.xz");
    let root = [directory.path().join("built-by-rke"), directory.path().into()]
        .into_iter()
        .find(|root| root.exists())
        .unwrap();
    let (config, metadata) = (root.join("cluster.yml"), root.join("metadata.json"));
    let unpacked = std::process::Command::new("xz")
        .arg("-dc")
        .arg(crate::get_shared_directory().join("rke/metadata.json.xz"))
        .output();
    fs::write(&metadata, unpacked.unwrap().stdout).unwrap();
    let file = ConfigFile::parse(edit(&root, fs::read_to_string(&config).unwrap()).as_bytes())?;
    Cluster::new(file, FileStorage::beside(&config))
        .with_metadata(if has_metadata { MetadataSource::file(metadata) } else { MetadataSource::built_in() })
        .with_connector(Recording { host: root.clone(), root })
        .plan()
        .await
}

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn plan_is_empty_with_or_without_metadata_and_pinned_version() {
    for (has_metadata, version) in
        [(true, "kubernetes_version"), (true, "# "), (false, "kubernetes_version"), (false, "# ")]
    {
        let plan =
            plan_recorded_cluster(has_metadata, |_, file| file.replace("kubernetes_version", version)).await.unwrap();
        assert!(plan.is_empty() && plan.unreachable().is_empty(), "{plan}");
    }
}

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn unknown_version_uses_flags_of_running_containers() {
    let replace_version = |text: String| text.replace("v1.30.5", "v1.30.99").replace("v1.30.", "v1.45.");
    let plan = plan_recorded_cluster(false, |root, file| {
        let recorded =
            ["containers", "images"].into_iter().flat_map(|name| [1, 2].map(|host| format!("host{host}/{name}.json")));
        for path in recorded.chain(["cluster.rkestate".into()]).map(|name| root.join(name)) {
            fs::write(&path, replace_version(fs::read_to_string(&path).unwrap())).unwrap();
        }
        // The cluster's own copy of the state has the real version.
        let objects = fs::read_to_string(root.join("kube-system.json")).unwrap();
        fs::write(root.join("kube-system.json"), objects.replace("\"Secret\"", "\"Hidden\"")).unwrap();
        replace_version(file)
    });
    let plan = plan.await.unwrap();
    assert!(plan.is_empty() && plan.unreachable().is_empty(), "{plan}");
}

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn changed_flag_restarts_one_container() {
    let flag = "services: {scheduler: {extra_args: {v: 4}}, ";
    let plan = plan_recorded_cluster(true, |_, file| file.replace("services: {", flag)).await.unwrap();
    let restarts: Vec<_> =
        plan.steps().filter_map(|step| Some((step.host()?, step.container()?, step.reasons()))).collect();
    let [("198.18.0.11", "kube-scheduler", [reason])] = restarts[..] else { panic!("{plan}") };
    assert_eq!(reason.to_string(), "--v=2 -> --v=4  (services.scheduler.extra_args.v)");
}

#[tokio::test]
#[ignore = "needs the shared directory"]
async fn plan_rejects_state_with_different_keys() {
    for name in ["kube-ca", "kube-node"] {
        let result = plan_recorded_cluster(true, |root, file| {
            let mut state = read_json(&root.join("cluster.rkestate"));
            for section in ["desiredState", "currentState"] {
                let bundle = &mut state[section]["certificatesBundle"];
                for key in ["certificatePEM", "keyPEM"] {
                    bundle[name][key] = bundle["kube-apiserver-requestheader-ca"][key].clone();
                }
            }
            fs::write(root.join("cluster.rkestate"), state.to_string()).unwrap();
            file
        });
        let error = result.await.unwrap_err();
        assert!(error.kind() == ErrorKind::State && error.hints().contains(&&Hint::RecoverState), "{error}");
    }
}
