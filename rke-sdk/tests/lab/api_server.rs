//! A standalone kube-apiserver and etcd on loopback, with no controllers.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Request, Response};
use rancher_sdk_core::manifest::Transport;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::lab::{CommandOutput, get_lab_directory};

const TOKEN: &str = "test-token";
const START_TIMEOUT: Duration = Duration::from_secs(240);

pub struct ApiServer {
    url: String,
    client: reqwest::Client,
    kubectl: PathBuf,
    processes: Vec<Child>,
    directory: TempDir,
}

/// The path of a program of a Kubernetes version that `lab/lab install` has installed.
fn get_program_path(version: &str, program: &str) -> PathBuf {
    let path = get_lab_directory().join(format!("cache/conda/kubernetes-{version}/bin/{program}"));
    assert!(path.exists(), "{} does not exist; run `lab/lab install`", path.display());
    path
}

fn spawn_process(directory: &Path, program: &Path, arguments: &str) -> Child {
    let log = File::create(directory.join(program.file_name().unwrap()).with_extension("log")).unwrap();
    let mut command = Command::new(program);
    command.current_dir(directory).args(arguments.split_whitespace()).stdout(log.try_clone().unwrap()).stderr(log);
    command.spawn().unwrap()
}

impl ApiServer {
    pub async fn start(version: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [etcd_port, peer_port, port] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let key = rcgen::KeyPair::generate().unwrap();
        let url = format!("https://127.0.0.1:{port}");
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": url, "insecure-skip-tls-verify": true}}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "kube-system"}}],
        });
        for (name, content) in [
            ("key.pem", key.serialize_pem()),
            ("public.pem", key.public_key_pem()),
            ("tokens.csv", format!("{TOKEN},admin,admin,system:masters")),
            ("kubeconfig", kubeconfig.to_string()),
        ] {
            fs::write(directory.path().join(name), content).unwrap();
        }
        let etcd_url = format!("http://127.0.0.1:{etcd_port}");
        let etcd_arguments = format!(
            "--listen-client-urls={etcd_url} --advertise-client-urls={etcd_url} --unsafe-no-fsync
             --listen-peer-urls=http://127.0.0.1:{peer_port}"
        );
        let arguments = format!(
            "--etcd-servers={etcd_url} --bind-address=127.0.0.1 --advertise-address=192.0.2.1 --secure-port={port} --cert-dir=.
             --token-auth-file=tokens.csv --service-account-key-file=public.pem --service-account-signing-key-file=key.pem
             --service-account-issuer=https://test --service-cluster-ip-range=10.43.0.0/16 --allow-privileged
             --endpoint-reconciler-type=none --disable-admission-plugins=ValidatingAdmissionWebhook"
        );
        let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
        let mut server =
            Self { url, client, kubectl: get_program_path(version, "kubectl"), processes: vec![], directory };
        let path = server.directory.path();
        server.processes.push(spawn_process(
            path,
            &get_lab_directory().join("cache/roots/base/usr/bin/etcd"),
            &etcd_arguments,
        ));
        server.processes.push(spawn_process(path, &get_program_path(version, "kube-apiserver"), &arguments));
        server.wait_until_ready().await;
        server
    }

    async fn wait_until_ready(&mut self) {
        let start = Instant::now();
        for path in ["/healthz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"] {
            while !self
                .send(Request::get(path).body(vec![]).unwrap())
                .await
                .is_ok_and(|response| response.status().is_success())
            {
                let is_running = self.processes.iter_mut().all(|process| process.try_wait().unwrap().is_none());
                let read_log = || fs::read_to_string(self.directory.path().join("kube-apiserver.log")).unwrap();
                assert!(is_running && start.elapsed() < START_TIMEOUT, "the API server did not start:\n{}", read_log());
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }

    /// Runs `kubectl ARGUMENTS -f FILE`, where the file contains `yaml`.
    pub fn run_kubectl(&self, arguments: &str, yaml: &str) -> CommandOutput {
        let directory = self.directory.path();
        fs::write(directory.join("manifest.yml"), yaml).unwrap();
        let mut command = Command::new(&self.kubectl);
        command.current_dir(directory).env_clear().env("HOME", directory).env("KUBECONFIG", "kubeconfig");
        command.args(arguments.split(' ')).args(["-f", "manifest.yml"]).output().unwrap().into()
    }

    pub async fn get_object(&self, path: &str) -> Value {
        self.request_json(Method::GET, path, vec![]).await
    }

    /// Sends a JSON merge patch. `path` can have a query.
    pub async fn patch_object(&self, path: &str, patch: &Value) {
        self.request_json(Method::PATCH, path, patch.to_string().into()).await;
    }

    async fn request_json(&self, method: Method, path: &str, body: Vec<u8>) -> Value {
        let request =
            Request::builder().method(method).uri(path).header("content-type", "application/merge-patch+json");
        let response = self.send(request.body(body).unwrap()).await.unwrap();
        assert!(response.status().is_success(), "{path}: {:?}", response.body());
        serde_json::from_slice(response.body()).unwrap()
    }
}

impl Transport for ApiServer {
    type Error = reqwest::Error;

    async fn send(&self, request: Request<Vec<u8>>) -> reqwest::Result<Response<Bytes>> {
        let (parts, body) = request.into_parts();
        let request = self.client.request(parts.method, format!("{}{}", self.url, parts.uri));
        let response = request.headers(parts.headers).bearer_auth(TOKEN).body(body).send().await?;
        let status = response.status();
        Ok(Response::builder().status(status).body(response.bytes().await?).unwrap())
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        for process in &mut self.processes {
            _ = process.kill();
            _ = process.wait();
        }
    }
}
