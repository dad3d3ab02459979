//! `register` through an HTTP proxy.

use std::process::Command;
use std::sync::{Arc, Mutex};

use rancher_sdk::ErrorKind;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::kubernetes::start_downstream_cluster;
use crate::*;

/// Starts a proxy that tunnels every `CONNECT` to `upstream`. Returns its address and the received header lines.
async fn start_proxy(upstream: &MockRancher) -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, received) = (listener.local_addr().unwrap().to_string(), Arc::new(Mutex::new(String::new())));
    let (upstream, sink) = (upstream.url().replace("http://", ""), received.clone());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut stream, mut head) = (BufReader::new(stream), String::new());
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await.unwrap() > 0 {}
            sink.lock().unwrap().push_str(&head);
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut upstream = TcpStream::connect(&upstream).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut stream, &mut upstream).await });
        }
    });
    (address, received)
}

fn set_proxy_url(kubeconfig: &str, proxy_url: &str) -> String {
    let mut kubeconfig: Value = kubeconfig.parse().unwrap();
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = proxy_url.into();
    kubeconfig.to_string()
}

#[tokio::test]
async fn register_connects_through_proxy_with_credentials() {
    for scheme in ["http://", ""] {
        let ((_mock, client), (downstream, kubeconfig)) = (start_mock().await, start_downstream_cluster().await);
        let (address, received) = start_proxy(&downstream).await;
        let kubeconfig = set_proxy_url(&kubeconfig, &format!("{scheme}user:hunter2@{address}"));
        client.api::<Cluster>().register(&build_named_cluster("edge"), &kubeconfig, build_wait()).await.unwrap();
        let received = received.lock().unwrap();
        assert!(received.starts_with("CONNECT ") && received.contains("Basic dXNlcjpodW50ZXIy"), "{received}");
    }
}

#[tokio::test]
async fn unsupported_proxy_error_omits_password() {
    let ((_mock, client), (downstream, kubeconfig)) = (start_mock().await, start_downstream_cluster().await);
    let (address, _) = start_proxy(&downstream).await;
    let kubeconfig = set_proxy_url(&kubeconfig, &format!("socks5://user:hunter2@{address}"));
    let error =
        client.api::<Cluster>().register(&build_named_cluster("edge"), &kubeconfig, build_wait()).await.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && !error.to_string().contains("hunter2"), "{error}");
}

/// Environment variables are global to a process, so this runs another test with them in a child process.
#[tokio::test]
async fn register_honors_no_proxy_variable() {
    let (mock, _) = start_mock().await;
    let (address, received) = start_proxy(&mock).await;
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "kubernetes::register_identifies_unannotated_cluster_by_agent"]);
    command.env("HTTPS_PROXY", format!("http://user:hunter2@{address}")).env("NO_PROXY", "127.0.0.1");
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("ok. 1 passed"), "{stdout}");
    assert_eq!(*received.lock().unwrap(), "");
}
