//! Tests of network faults: no call hangs, no cluster is created twice, and no list is silently truncated.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::TryStreamExt;
use gkeonprem_sdk::mock::MockGkeOnPrem;
use gkeonprem_sdk::{CreateOptions, ErrorKind, RetryPolicy, VmwareAdminClusters};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use wiremock::{Mock, ResponseTemplate, matchers};

use crate::{build_cluster, create_cluster, get_cluster_name, list_requests, start_mock};

/// The bytes that the proxy sends instead of the server's response, before it closes the connection.
const FAULTY_RESPONSES: [&str; 4] = [
    "",
    "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{\"vmwareAdminClusters\": [",
    "HTTP/1.1 502 Bad Gateway\r\nconnection: close\r\n\r\n<html>Bad Gateway</html>",
    "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n\r\n",
];

/// Returns a client behind a proxy, and a flag. The proxy replaces the first response after the flag is set, by which
/// time the server has processed the request.
async fn start_faulty_proxy(
    mock: &MockGkeOnPrem,
    faulty_response: &'static str,
) -> (VmwareAdminClusters, Arc<AtomicBool>) {
    let (listener, inject_fault) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::new(false)));
    let (url, upstream, flag) =
        (format!("http://{}", listener.local_addr().unwrap()), *mock.server().address(), inject_fault.clone());
    tokio::spawn(async move {
        while let Ok((downstream, _)) = listener.accept().await {
            let (mut client_reader, mut client_writer) = downstream.into_split();
            let (mut server_reader, mut server_writer) = TcpStream::connect(upstream).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut client_reader, &mut server_writer).await });
            let inject_fault = inject_fault.clone();
            tokio::spawn(async move {
                let mut chunk = Vec::new();
                while server_reader.read_buf(&mut chunk).await? > 0 && !inject_fault.swap(false, Ordering::SeqCst) {
                    client_writer.write_all(&std::mem::take(&mut chunk)).await?;
                }
                client_writer.write_all(faulty_response.as_bytes()).await
            });
        }
    });
    let retry = RetryPolicy::default().with_backoff(Duration::ZERO, Duration::ZERO);
    (mock.client_builder().endpoint(url).retry(retry).build().unwrap().vmware_admin_clusters(), flag)
}

#[tokio::test]
async fn faulty_response_retries_list_but_not_create() {
    for faulty_response in FAULTY_RESPONSES {
        let (mock, direct) = start_mock().await;
        let (clusters, inject_fault) = start_faulty_proxy(&mock, faulty_response).await;
        inject_fault.store(true, Ordering::SeqCst);
        let error =
            clusters.create(&get_cluster_name(), &build_cluster(), &CreateOptions::default()).await.unwrap_err();
        assert!(error.is_retryable() && list_requests(&mock, "POST").await.len() == 1, "{error}");

        create_cluster(&direct, &"us-west1/second".parse().unwrap()).await;
        mock.limit_pages(1);
        let list =
            clusters.list(&"us-west1".parse().unwrap()).inspect_ok(|_| inject_fault.store(true, Ordering::SeqCst));
        assert_eq!(list.try_collect::<Vec<_>>().await.unwrap().len(), 2);
    }
}

#[tokio::test]
async fn client_retries_status_429_and_times_out_stalled_request() {
    let (mock, clusters) = start_mock().await;
    Mock::given(matchers::method("POST"))
        .respond_with(ResponseTemplate::new(429))
        .up_to_n_times(2)
        .mount(mock.server())
        .await;
    create_cluster(&clusters, &get_cluster_name()).await;

    let delayed_response = ResponseTemplate::new(200).set_delay(Duration::from_secs(3600));
    Mock::given(matchers::method("GET")).respond_with(delayed_response).mount(mock.server()).await;
    let short_timeout_client =
        mock.client_builder().timeout(Duration::from_millis(20)).retry(RetryPolicy::none()).build().unwrap();
    assert_eq!(
        short_timeout_client.vmware_admin_clusters().get(&get_cluster_name()).await.unwrap_err().kind(),
        ErrorKind::Transport
    );
}
