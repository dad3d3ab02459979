//! The S3 client against an in-process HTTPS server. The lab test covers a real server.

use std::sync::Mutex;

use futures::stream;
use rustls::pki_types::PrivateKeyDer;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::TcpListener;

use super::*;

const OK: &str = "200 OK\r\netag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT";

/// The request line and headers of each request.
type RequestLog = Arc<Mutex<Vec<String>>>;

/// Starts a server, and returns the settings of a bucket on it. `respond` maps a request's head to the status and
/// headers of the response, and its body.
async fn start_server(respond: fn(&str) -> (&'static str, &'static str)) -> (S3BackupConfig, RequestLog) {
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::try_from(certified.signing_key.serialize_der()).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = tls.with_single_cert(vec![certified.cert.der().clone()], key).unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();

    let mut config = S3BackupConfig::default();
    (config.endpoint, config.custom_ca) =
        (Some(listener.local_addr().unwrap().to_string()), Some(certified.cert.pem()));
    (config.bucket_name, config.folder) = (Some("backups".into()), Some("/prod/".into()));
    (config.access_key, config.secret_key) = (Some("id".into()), Some("secret".into()));
    let requests = RequestLog::default();
    let log = requests.clone();
    let serve_request = move |socket| {
        let (acceptor, log) = (acceptor.clone(), log.clone());
        async move {
            let (mut stream, mut head) = (BufReader::new(acceptor.accept(socket).await?), String::new());
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            stream.read_exact(&mut vec![0; length.unwrap_or(0)]).await?;
            let (status, body) = respond(&head);
            log.lock().unwrap().push(head);
            let length = body.len();
            let response = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}");
            stream.write_all(response.as_bytes()).await?;
            stream.shutdown().await
        }
    };
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve_request(socket));
        }
    });
    (config, requests)
}

fn list_methods(requests: &RequestLog) -> Vec<String> {
    requests.lock().unwrap().iter().filter_map(|head| head.split(' ').next()).map(Into::into).collect()
}

#[tokio::test]
async fn open_fetches_region_only_if_unconfigured() {
    let (mut config, requests) = start_server(|head| match head {
        _ if head.starts_with("HEAD /backups ") => ("301 Moved\r\nx-amz-bucket-region: eu-west-1", ""),
        _ if head.contains("/eu-west-1/s3/aws4_request") => (OK, "archive"),
        _ => ("400 Bad Request", "AuthorizationHeaderMalformed"),
    })
    .await;
    for region in [None, Some("eu-west-1".to_owned())] {
        config.region = region;
        let archive = Bucket::open(&config).await.unwrap().download("one").await.unwrap();
        assert_eq!(archive.unwrap().try_collect::<Vec<_>>().await.unwrap().concat(), b"archive");
    }
    assert_eq!(list_methods(&requests), ["HEAD", "GET", "GET"]);
}

#[tokio::test]
async fn upload_replaces_an_object_only_with_overwrite() {
    let (config, requests) = start_server(|head| match head {
        _ if head.starts_with("GET /backups/prod/new.zip ") => ("404 Not Found", ""),
        _ if head.starts_with("GET /backups/prod/denied.zip ") => ("403 Forbidden", "AccessDenied"),
        _ => (OK, ""),
    })
    .await;
    let bucket = Bucket::open(&config).await.unwrap();
    assert_eq!(bucket.get_url("old"), "s3://backups/prod/old.zip");
    for (name, expected_error) in [("old", "already exists"), ("denied", "AccessDenied")] {
        let error = bucket.upload(name, stream::empty(), false).await.unwrap_err();
        assert!(error.to_string().contains(expected_error), "{error}");
    }
    assert_eq!(list_methods(&requests), ["HEAD", "GET", "GET"]);

    bucket.upload("new", stream::empty(), false).await.unwrap();
    bucket.upload("old", stream::empty(), true).await.unwrap();
    assert_eq!(list_methods(&requests)[3..], ["GET", "PUT", "PUT"]);
}

#[tokio::test]
async fn failed_multipart_upload_is_aborted() {
    let (config, requests) = start_server(|head| match head {
        _ if head.starts_with("POST") => (OK, "<Result><UploadId>7</UploadId></Result>"),
        _ if head.starts_with("PUT") => ("403 Forbidden", "QuotaExceeded"),
        _ => (OK, ""),
    })
    .await;
    let chunks = stream::repeat(Bytes::from(vec![0; PART_BYTES])).take(CONCURRENT_PARTS + 2).map(Ok);
    let error = Bucket::open(&config).await.unwrap().upload("one", chunks, true).await.unwrap_err();
    assert!(error.to_string().contains("QuotaExceeded"), "{error}");
    assert!(requests.lock().unwrap().iter().any(|head| head.starts_with("DELETE /backups/prod/one.zip?uploadId=7 ")));
}

#[tokio::test]
async fn client_error_is_permanent_and_reports_only_innermost_cause() {
    let (config, _) = start_server(|_| ("403 Forbidden", "")).await;
    let chunks = stream::iter([Ok(Bytes::from("data"))]);
    let error = Bucket::open(&config).await.unwrap().upload("one", chunks, true).await.unwrap_err();
    assert!(format!("{error:#}").starts_with("S3: Server returned non-2xx status code: 403 Forbidden"), "{error:#}");
    assert!(!error.is_retryable());
}

#[test]
fn parse_aws_region_reads_regional_endpoints() {
    let endpoints = ["s3.eu-west-1.amazonaws.com", "s3-us-west-2.amazonaws.com", AWS, "s3.example.test"];
    assert_eq!(endpoints.map(parse_aws_region), [Some("eu-west-1"), Some("us-west-2"), None, None]);
}
