//! Under network and server faults, no call hangs, no object is created twice, and no list is incomplete.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::join_all;
use rancher_sdk::mock::Fault;
use rancher_sdk::mock::wiremock::{Mock, MockServer, ResponseTemplate, matchers};
use rancher_sdk::{ErrorKind, ListParams, Method, ObjectSet};
use tokio::net::{TcpListener, TcpStream};

use crate::*;

fn list_transient_faults() -> [Fault; 6] {
    let page = Fault::status(502).body("text/html", "<html><h1>Bad Gateway</h1></html>");
    [Fault::reset(), Fault::cut_off(), Fault::status(429), Fault::status(503), page.clone(), page.once_handled()]
}

#[tokio::test]
async fn list_retries_transient_fault_on_each_page() {
    let (mock, client) = start_mock().await;
    (0..5).for_each(|n| _ = seed_cluster(&mock, &format!("edge-{n}")));
    for (fault, page) in
        list_transient_faults().into_iter().flat_map(|fault| [0, 1, 2].map(|page| (fault.clone(), page)))
    {
        mock.inject(fault.after(page).times(2));
        let clusters = client.api::<Cluster>().list_with(ListParams::default().page_size(2));
        assert_eq!(clusters.into_vec().await.unwrap().len(), 6);
    }
}

#[tokio::test]
async fn transient_fault_creates_no_duplicate() {
    let (mock, client) = start_mock().await;
    let projects = client.api::<Project>();
    for (index, fault) in list_transient_faults().into_iter().enumerate() {
        let [created, applied] = ["created", "applied"].map(|method| format!("{method}-{index}"));
        mock.inject(fault.clone().on("POST", "/v3/projects"));
        let result = projects.create(&build_local_project(&created)).await;
        assert!(result.as_ref().err().is_none_or(|error| error.is_retryable()));
        assert!(projects.find_by_name(&created).await.unwrap().is_some() || result.is_err());

        mock.inject(fault.clone().on("POST", "/v3/projects"));
        let result = projects.apply(&build_local_project(&applied)).await;
        assert_eq!(projects.find_by_name(&applied).await.unwrap().is_some(), result.is_ok());

        // If the server would reject a duplicate, an apply can retry the create until it succeeds.
        mock.inject(fault.on("POST", "/v1/configmaps"));
        get_config_map_api(&client).apply(&build_config_map(&applied, &[])).await.unwrap();
    }
}

#[tokio::test]
async fn update_and_delete_retry_transient_faults() {
    let (mock, client) = start_mock().await;
    for fault in list_transient_faults() {
        seed_config_map(&mock, "map");
        mock.inject(fault.clone().on("PUT", "/v1"));
        assert_eq!(
            get_config_map_api(&client)
                .update("map", &build_config_map("map", &[("a", "1")]))
                .await
                .unwrap()
                .data
                .unwrap()["a"],
            "1"
        );
        mock.inject(fault.on("DELETE", "/v1"));
        get_config_map_api(&client).delete_and_wait("map", build_wait()).await.unwrap();
    }
}

#[tokio::test]
async fn stalled_request_times_out() {
    let (mock, _) = start_mock().await;
    let client = create_client_builder(&mock).token(mock.token()).timeout(Duration::from_millis(20)).build().unwrap();
    mock.inject(Fault::delay(Duration::from_secs(3600)).always());
    assert_eq!(client.api::<Cluster>().get("local").await.unwrap_err().kind(), ErrorKind::Transport);
}

#[tokio::test]
async fn retry_honors_retry_after_and_skips_500() {
    let (mock, client) = start_mock().await;
    mock.inject(Fault::status(429).retry_after(1));
    let start = std::time::Instant::now();
    client.api().create(&build_named_cluster("edge")).await.unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1));

    mock.inject(Fault::status(500).body("text/plain", "it broke"));
    let error = client.api::<Cluster>().get("local").await.unwrap_err();
    assert_eq!(error.to_string(), format!("GET {}/v3/clusters/local: 500 Internal Server Error: it broke", mock.url()));
    assert!(!error.is_retryable());
}

#[tokio::test]
async fn html_and_oversized_responses_have_specific_errors() {
    let (mock, client) = start_mock().await;
    mock.inject(Fault::status(200).body("text/html", "<html>Sign in</html>").times(2));
    assert!(client.api::<Cluster>().get("local").await.unwrap_err().message().contains("web page"));
    assert!(client.api::<Cluster>().list().into_vec().await.unwrap_err().message().contains("web page"));
    let limited_client = create_client_builder(&mock).token(mock.token()).max_reply_bytes(100).build().unwrap();
    assert_eq!(limited_client.api::<Cluster>().get("local").await.unwrap_err().kind(), ErrorKind::TooLarge);
}

#[tokio::test]
async fn client_ignores_cross_origin_redirects_and_links() {
    let ((mock, client), other_server) = (start_mock().await, MockServer::builder().start().await);
    let redirect = ResponseTemplate::new(307).insert_header("location", other_server.uri());
    Mock::given(matchers::path("/v3/clusters/moved")).respond_with(redirect).mount(mock.server()).await;
    assert!(client.api::<Cluster>().get("moved").await.unwrap_err().message().contains(&other_server.uri()));

    let page = json!({"pagination": {"next": format!("{}/v3/clusters?marker=local", other_server.uri())}, "data": []});
    let first_page =
        Mock::given(matchers::path("/v3/clusters")).respond_with(ResponseTemplate::new(200).set_body_json(page));
    first_page.up_to_n_times(1).mount(mock.server()).await;
    assert_eq!(client.api::<Cluster>().list().into_vec().await.unwrap().len(), 1);
    assert!(other_server.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn tls_error_is_not_retried() {
    let (mock, _) = start_mock().await;
    let client =
        Client::builder(mock.url().replace("http", "https")).timeout(Duration::from_secs(120)).build().unwrap();
    assert_eq!(client.request(Method::GET, &["ping"]).send().await.unwrap_err().kind(), ErrorKind::Tls);
}

#[tokio::test]
async fn concurrent_requests_use_bounded_connection_count() {
    let (mock, _) = start_mock().await;
    let (listener, connection_count) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (count, upstream) = (connection_count.clone(), mock.url().replace("http://", ""));
    tokio::spawn(async move {
        while let Ok((mut client_stream, _)) = listener.accept().await {
            count.fetch_add(1, Ordering::Relaxed);
            let mut server_stream = TcpStream::connect(&upstream).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client_stream, &mut server_stream).await });
        }
    });
    let client = Client::builder(url).token(mock.token()).max_connections(8).build().unwrap();
    let call = |_| tokio::spawn(client.request(Method::GET, &["ping"]).send());
    assert!(join_all((0..1000).map(call)).await.into_iter().all(|result| result.unwrap().is_ok()));
    // A connection can be opened just before another is returned to the pool.
    assert!(connection_count.load(Ordering::Relaxed) <= 4 * 8, "{connection_count:?}");
}

/// Compiles only if the futures can be spawned.
#[tokio::test]
async fn futures_are_send() {
    let (_mock, client) = start_mock().await;
    let work = async move {
        let clusters = client.api::<Cluster>();
        let id = clusters.import(&build_named_cluster("edge"), build_wait()).await?.id;
        clusters.edit(&id, |cluster| cluster.description = None).await?;
        clusters.kubeconfig(&id, None).await?;
        clusters.sync("local", build_wait()).await?;
        clusters.watch().try_next().await?;
        client.rotate_token(|_| std::future::ready(Ok::<_, rancher_sdk::Error>(()))).await?;
        let set = ObjectSet::new(&client, "empty").with_pruning(build_wait());
        set.apply().await.check()?;
        set.destroy(build_wait()).await.check()
    };
    tokio::spawn(work).await.unwrap().unwrap();
}
