//! The builder's deadline, connect timeout, headers, proxy and client certificate.

use std::sync::Arc;

use rancher_sdk::mock::Fault;
use rancher_sdk::{Error, ErrorKind, Method, Secret};
use rcgen::{CertifiedKey, KeyPair};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::*;

const GATEWAY_KEY: &str = "gateway-secret-marker";
const SHORT_TIMEOUT: Duration = Duration::from_millis(100);

async fn send_ping(builder: ClientBuilder) -> Result<String, Error> {
    builder.build()?.request(Method::GET, &["ping"]).send().await?.into_text()
}

/// Returns a listener that never responds, and its address.
async fn bind_listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[tokio::test]
async fn deadline_ends_stalled_request_login_and_credential_source() {
    let (_listener, address) = bind_listener().await;
    let create_builder = || Client::builder(format!("http://{address}")).deadline(SHORT_TIMEOUT);
    let stalled_source = std::future::pending::<rancher_sdk::Result<Secret>>;
    for builder in
        [create_builder(), create_builder().login("ann", "password"), create_builder().credentials(stalled_source)]
    {
        let error = send_ping(builder).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout);
        assert_eq!(error.message(), "the request exceeded its deadline, 100ms after the call started");
    }
}

#[tokio::test]
async fn deadline_ends_retries_and_reports_last_error() {
    let mock = MockRancher::start().await;
    mock.inject(Fault::status(503).always());
    let retry = RetryPolicy::default().with_retries(usize::MAX).with_backoff(SHORT_TIMEOUT, SHORT_TIMEOUT);
    let error = send_ping(Client::builder(mock.url()).retry(retry).deadline(Duration::from_secs(3))).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(error.message().contains("3s after the call started; last error: 503"), "{error}");
}

#[tokio::test]
async fn error_reports_attempt_count() {
    let mock = MockRancher::start().await;
    mock.inject(Fault::status(503).always());
    let error = send_ping(create_client_builder(&mock)).await.unwrap_err();
    assert_eq!((error.attempt_count(), mock.requests().len()), (Some(6), 6));
    assert!(error.to_string().ends_with(" (after 6 attempts)"), "{error}");

    let error = send_ping(create_client_builder(&mock).retry(RetryPolicy::none())).await.unwrap_err();
    assert!(error.attempt_count() == Some(1) && !error.to_string().contains("attempts"), "{error}");
}

#[cfg(feature = "kube")]
#[tokio::test]
async fn headers_and_user_agent_are_sent_on_every_kind_of_request() {
    let mock = MockRancher::start().await;
    let builder = create_client_builder(&mock).login("admin", mock.password()).user_agent("onboarding/1.4");
    let builder = builder.header("X-Gateway-Key", "previous").header("x-gateway-key", format!("{GATEWAY_KEY}\n"));
    assert!(!format!("{builder:?}").contains(GATEWAY_KEY));
    let client = builder.build().unwrap();
    client.api::<Cluster>().watch().try_next().await.unwrap();
    client.kube_client("local").unwrap().apiserver_version().await.unwrap();

    let requests = mock.requests();
    let paths: Vec<_> = requests.iter().map(|request| request.path()).collect();
    assert_eq!(paths, ["/v1-public/login", "/v3/subscribe", "/v3/clusters", "/k8s/clusters/local/version"]);
    for request in &requests {
        assert_eq!(request.headers.get_all("x-gateway-key").iter().collect::<Vec<_>>(), [GATEWAY_KEY]);
        assert_eq!(request.headers["user-agent"], "onboarding/1.4");
    }

    mock.inject(Fault::status(400).body("text/plain", format!("invalid key {GATEWAY_KEY}")));
    let error = client.api::<Cluster>().get("local").await.unwrap_err();
    assert_eq!(error.message(), "invalid key <redacted>");
    assert!(!format!("{client:?}").contains(GATEWAY_KEY));
}

#[test]
fn build_rejects_reserved_and_malformed_headers() {
    let (line, injected_value) = (format!("X-Key: {GATEWAY_KEY}"), format!("{GATEWAY_KEY}\r\nHost: other"));
    for (name, value, expected_message) in [
        ("Authorization", GATEWAY_KEY, "authorization is reserved"),
        (" proxy-AUTHORIZATION", GATEWAY_KEY, "proxy-authorization is reserved"),
        (line.as_str(), "", "header 1 does not have a valid"),
        ("X-Key", injected_value.as_str(), "x-key has a control character"),
    ] {
        let error = Client::builder("https://localhost").header(name, value).build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.message().contains(expected_message) && !error.message().contains(GATEWAY_KEY), "{error}");
    }
    assert!(Client::builder("https://localhost").user_agent("a\nb").build().is_err());
}

#[tokio::test]
async fn proxy_errors_name_proxy_without_credentials() {
    // The socket is bound and does not listen, so the kernel refuses connections to it.
    let closed_socket = TcpSocket::new_v4().unwrap();
    closed_socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed_address = closed_socket.local_addr().unwrap().to_string();
    let ((_stalled_proxy, stalled_address), (rejecting_proxy, rejecting_address)) =
        (bind_listener().await, bind_listener().await);
    tokio::spawn(async move {
        let (mut stream, _) = rejecting_proxy.accept().await.unwrap();
        stream.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await.unwrap();
        _ = stream.read_to_end(&mut Vec::new()).await;
    });
    let long_timeout = Duration::from_secs(120);
    for (address, connect_timeout, preposition, expected_cause) in [
        (&closed_address, long_timeout, "to", "connection refused"),
        (&rejecting_address, long_timeout, "through", "proxy authorization required"),
        (&stalled_address, SHORT_TIMEOUT, "through", "timed out"),
    ] {
        let builder =
            Client::builder(format!("https://{closed_address}")).proxy(format!("http://ann:hunter2@{address}"));
        let error = send_ping(builder.connect_timeout(connect_timeout).retry(RetryPolicy::none())).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Connect, "{error}");
        assert!(error.message().starts_with(&format!("cannot connect {preposition} the proxy {address}: ")), "{error}");
        assert!(error.message().contains(expected_cause), "{error}");
        for cause in std::iter::successors(Some(&error as &dyn std::error::Error), |&cause| cause.source()) {
            assert!(!format!("{cause} {cause:?}").contains("hunter2"), "{cause:?}");
        }
    }
}

fn create_certificate() -> CertifiedKey<KeyPair> {
    rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap()
}

/// Starts a TLS gateway to `mock` that requires `client`'s certificate. Returns its URL and its PEM certificate.
async fn start_gateway(mock: &MockRancher, client: &CertifiedKey<KeyPair>) -> (String, String) {
    let (server, mut roots) = (create_certificate(), RootCertStore::empty());
    roots.add(client.cert.der().clone()).unwrap();
    let key = PrivatePkcs8KeyDer::from(server.signing_key.serialize_der());
    let provider = Arc::new(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![server.cert.der().clone()], key.into());
    let (acceptor, upstream) = (TlsAcceptor::from(Arc::new(config.unwrap())), mock.url().replace("http://", ""));
    let (listener, address) = bind_listener().await;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (handshake, upstream) = (acceptor.accept(stream).into_fallible(), upstream.clone());
            tokio::spawn(async move {
                match handshake.await {
                    Ok(mut stream) => {
                        _ = copy_bidirectional(&mut stream, &mut TcpStream::connect(upstream).await.unwrap()).await;
                    }
                    // Closing with unread data would reset the connection before the client reads the alert.
                    Err((_, mut stream)) => _ = stream.read_to_end(&mut Vec::new()).await,
                }
            });
        }
    });
    (format!("https://{address}"), server.cert.pem())
}

#[tokio::test]
async fn client_certificate_is_presented_to_gateway() {
    let (mock, identity) = (MockRancher::start().await, create_certificate());
    let (url, ca_certificate) = start_gateway(&mock, &identity).await;
    let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let combined_file = format!("\u{feff}{key}{certificate}").replace('\n', "\r\n");
    let create_builder = || Client::builder(&url).ca_certs(&ca_certificate);
    for builder in [
        create_builder().client_certificate(&certificate, &key),
        create_builder().client_certificate(&combined_file, &combined_file),
        Client::builder(&url).danger_accept_invalid_certs(true).client_certificate(&certificate, &key),
    ] {
        assert_eq!(send_ping(builder).await.unwrap(), "pong");
    }
    let error = send_ping(create_builder()).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Tls && error.message().contains("requires a valid client certificate"),
        "{error}"
    );
}

#[test]
fn build_rejects_invalid_client_certificate() {
    let (certificate, other_key) = (create_certificate().cert.pem(), create_certificate().signing_key.serialize_pem());
    for (certificate, key, expected_message) in [
        ("client.pem", other_key.as_str(), "expected a certificate"),
        (certificate.as_str(), &other_key[..100], "expected an unencrypted private key"),
        (certificate.as_str(), other_key.as_str(), "KeyMismatch"),
    ] {
        let error = Client::builder("https://localhost").client_certificate(certificate, key).build().unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.message().contains(expected_message), "{error}");
    }
}
