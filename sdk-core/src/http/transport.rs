//! Sends requests, with TLS, size limits, retries and tracing spans.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use hyper_util::client::proxy::matcher::Matcher;
use tokio::sync::Semaphore;
use tracing::Instrument;
use url::{Host, Url};

use super::deadline::{record_attempt_end, record_attempt_start};
use super::error::create_input_error;
use super::pool::ConnectionPools;
use super::{Error, ErrorKind, Request, Response, Result, Settings, Trust};
use crate::limit::LimitedBuffer;

/// The maximum number of bytes that are read from the body of an error response.
const MAX_ERROR_BODY_BYTES: usize = 1 << 20;
/// The maximum number of characters that are kept of a server's error message.
const MAX_MESSAGE_CHARS: usize = 2000;
/// A shorter header value, such as `true`, is not redacted in a response, because that would corrupt its JSON.
const MIN_SECRET_HEADER_LENGTH: usize = 16;

/// The connections to one origin. Clones share them. Each Tokio runtime has a separate pool.
#[derive(Clone)]
pub struct Transport(Arc<TransportInner>);

struct TransportInner {
    origin: Url,
    settings: Settings,
    tls: rustls::ClientConfig,
    proxy: Option<reqwest::Proxy>,
    default_headers: HeaderMap,
    /// Filled on first use, because on some systems creating a client reads the proxy settings from disk.
    pools: ConnectionPools,
    request_permits: Semaphore,
}

impl Transport {
    /// Validates `settings` without any I/O. Only the scheme, host and port of `url` are used.
    pub fn new(url: &str, settings: Settings) -> Result<Self> {
        let proxy = settings.proxy.as_ref().map(|proxy| reqwest::Proxy::all(proxy.expose().trim())).transpose();
        Ok(Self(Arc::new(TransportInner {
            origin: parse_origin(url)?,
            tls: Trust::with_system_roots(settings.ca_certs.as_deref())?
                .into_config(settings.client_certificate.as_ref())?,
            proxy: proxy.map_err(|_| create_input_error("the proxy address is not a valid URL"))?,
            default_headers: settings.build_default_headers()?,
            pools: ConnectionPools::default(),
            request_permits: Semaphore::new(settings.max_connections.clamp(1, Semaphore::MAX_PERMITS)),
            settings,
        })))
    }

    /// The scheme, host and port that all requests go to.
    pub fn origin(&self) -> &Url {
        &self.0.origin
    }

    /// The settings that the transport was created with.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Creates a request. Each of `segments` is percent-encoded, so it remains a single path segment.
    pub fn create_request(&self, method: Method, segments: &[&str]) -> Result<Request> {
        let header_values = self.0.settings.headers.iter().map(|(_, value)| value.expose().as_str());
        let secrets = header_values.filter(|value| value.len() >= MIN_SECRET_HEADER_LENGTH);
        Ok(secrets.fold(Request::new(method, &self.0.origin, segments)?, Request::with_redacted_secret))
    }

    /// Sends `request`, and retries it where that is safe. Any status other than 2xx is an error.
    pub async fn send(&self, request: &Request) -> Result<Response> {
        let span = tracing::debug_span!(
            "request",
            method = %request.method,
            url = %request.format_redacted_url(),
            status = tracing::field::Empty
        );
        let mut attempt_count = 0;
        let start_attempt = || {
            attempt_count += 1;
            record_attempt_start(request, attempt_count);
            self.run_attempt(request)
        };
        let attempts = self.0.settings.retry.run_while(|error| request.should_retry(error), start_attempt);
        attempts.instrument(span).await.map_err(|error| error.with_attempt_count(attempt_count))
    }

    /// Converts a failure to send `request` to an [`Error`] that names the proxy, if the connection uses one.
    pub fn convert_send_error(&self, request: &Request, error: reqwest::Error) -> Error {
        let proxy_address = error.is_connect().then(|| self.0.find_proxy_address()).flatten();
        request.convert_transport_error(error, proxy_address.as_deref())
    }

    async fn run_attempt(&self, request: &Request) -> Result<Response> {
        let _permit = self.0.request_permits.acquire().await;
        let result = self.send_once(request).await;
        record_attempt_end(result.as_ref().err());
        if let Some(status) = result.as_ref().map_or_else(Error::status, |response| Some(response.status)) {
            tracing::Span::current().record("status", status.as_u16());
        }
        match &result {
            Ok(response) => tracing::debug!(bytes = response.body.len(), "response received"),
            Err(error) => tracing::debug!(%error, "request failed"),
        }
        result
    }

    async fn send_once(&self, request: &Request) -> Result<Response> {
        let response_future = self.prepare_request(request)?.timeout(self.0.settings.timeout).send();
        let response = response_future.await.map_err(|error| self.convert_send_error(request, error))?;
        let status = response.status();
        if !status.is_success() {
            return Err(self.read_error_response(request, response).await);
        }
        let body = read_body(request, response, self.0.settings.max_response_bytes).await?;
        Ok(Response { method: request.method.clone(), redacted_url: request.format_redacted_url(), status, body })
    }

    /// Converts `request` to a reqwest request without a timeout, for long-lived streams such as a websocket.
    pub fn prepare_request(&self, request: &Request) -> Result<reqwest::RequestBuilder> {
        let client = self.0.pools.get_or_create_client(|| self.0.build_client())?;
        let mut builder =
            client.request(request.method.clone(), request.url.clone()).header(ACCEPT, "application/json");
        if let Some(token) = &request.token {
            let mut header = HeaderValue::try_from(format!("Bearer {}", token.expose().trim()))
                .map_err(|_| create_input_error("the token contains a character that is invalid in an HTTP header"))?;
            header.set_sensitive(true);
            builder = builder.header(AUTHORIZATION, header);
        }
        for (name, value) in &request.headers {
            let value = HeaderValue::try_from(value)
                .map_err(|_| create_input_error(format!("invalid value {value:?} for the header {name}")))?;
            builder = builder.header(*name, value);
        }
        if let Some(body) = &request.body {
            builder = builder.header(CONTENT_TYPE, "application/json").body(body.clone());
        }
        Ok(builder)
    }

    /// Reads an unsuccessful `response`, and converts it to an error.
    pub async fn read_error_response(&self, request: &Request, response: reqwest::Response) -> Error {
        let status = response.status();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let error = request.create_error(ErrorKind::from_status(status), "").with_status(status);
        let error = error.with_retry_after(header(RETRY_AFTER).and_then(parse_retry_after));
        if let Some(target) = header(LOCATION).filter(|_| status.is_redirection()) {
            let target = request.redact(target.split('?').next().unwrap_or_default());
            return error.with_message(format!("the server redirects to {target}, and redirects are not followed"));
        }
        let is_from_proxy = self.0.settings.server_header.is_some_and(|name| !response.headers().contains_key(name));
        // If the body cannot be read, the error is based on the status alone.
        let body = read_body(request, response, MAX_ERROR_BODY_BYTES).await.unwrap_or_default();
        let body = request.redact(&String::from_utf8_lossy(&body));
        let error = (self.0.settings.read_error)(error.with_message(summarize_body(status, &body)), &body);
        if is_from_proxy && status == StatusCode::NOT_FOUND && error.code().is_none() {
            let message = "the response is not from the API: a proxy has no ready backend, or the server URL is wrong";
            return error.with_kind(ErrorKind::Unavailable).with_message(message);
        }
        // Redact again, because JSON escapes in the raw body can prevent a secret from matching.
        let message: String = request.redact(error.message()).chars().take(MAX_MESSAGE_CHARS).collect();
        error.with_message(message)
    }
}

impl TransportInner {
    fn build_client(&self) -> Result<reqwest::Client> {
        let settings = &self.settings;
        let builder = reqwest::Client::builder()
            .default_headers(self.default_headers.clone())
            .redirect(reqwest::redirect::Policy::none())
            // Websockets need HTTP/1, even if another crate enables reqwest's HTTP/2 feature.
            .http1_only()
            .connect_timeout(settings.connect_timeout)
            .pool_max_idle_per_host(settings.max_connections);
        let to_error =
            |error| create_input_error(format!("cannot create the HTTP client: {}", describe_source(&error)));
        let builder = match (settings.accept_invalid_certs, &settings.client_certificate) {
            (false, _) => builder.tls_backend_preconfigured(self.tls.clone()),
            (true, None) => builder.tls_danger_accept_invalid_certs(true),
            (true, Some(certificate)) => {
                let identity = reqwest::Identity::from_pem(certificate.normalize_pem().concat().as_bytes());
                builder.tls_danger_accept_invalid_certs(true).identity(identity.map_err(to_error)?)
            }
        };
        let builder = match (self.origin.scheme(), &self.proxy) {
            // Plain HTTP is allowed only on loopback, and a proxy would receive the token unencrypted.
            ("http", _) => builder.no_proxy(),
            (_, Some(proxy)) => builder.proxy(proxy.clone()),
            (_, None) => builder,
        };
        builder.build().map_err(to_error)
    }

    /// Returns the host and port of the proxy that reqwest selects for the origin, without its credentials.
    fn find_proxy_address(&self) -> Option<String> {
        let matcher = match (self.origin.scheme(), &self.settings.proxy) {
            ("http", _) => return None,
            (_, Some(proxy)) => Matcher::builder().all(proxy.expose().trim()).build_lossy(),
            (_, None) => Matcher::from_system(),
        };
        let proxy = matcher.intercept(&self.origin.as_str().parse().ok()?)?;
        proxy.uri().authority()?.as_str().rsplit('@').next().map(str::to_owned)
    }
}

fn describe_source(error: &reqwest::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

/// The errors do not quote the URL, which can contain a password.
fn parse_origin(text: &str) -> Result<Url> {
    let create_scheme_error = || create_input_error("the server URL must start with https://");
    let mut url = Url::parse(text.trim()).map_err(|error| match error {
        url::ParseError::RelativeUrlWithoutBase => create_scheme_error(),
        error => create_input_error(format!("the server URL is invalid: {error}")),
    })?;
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() {
        "https" => {}
        "http" if is_loopback => {}
        "http" => {
            return Err(create_input_error(
                "the server URL must use https:// unless it is localhost: http:// exposes the token",
            ));
        }
        _ => return Err(create_scheme_error()),
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(create_input_error("the server URL must not contain a user name or password"));
    }
    url.set_path("");
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

fn parse_retry_after(value: &str) -> Option<Duration> {
    let parse_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.trim().parse().ok().map(Duration::from_secs).or_else(parse_date)
}

fn summarize_body(status: StatusCode, body: &str) -> String {
    match body.trim() {
        page if page.starts_with('<') && status.is_server_error() => {
            "the response is an HTML error page, probably from a proxy".to_owned()
        }
        page if page.starts_with('<') => "expected an API response, but received a web page".to_owned(),
        text => text.to_owned(),
    }
}

async fn read_body(request: &Request, mut response: reqwest::Response, limit: usize) -> Result<Vec<u8>> {
    let to_error = |_| request.create_error(ErrorKind::TooLarge, &format!("the response is larger than {limit} bytes"));
    let mut body = LimitedBuffer::new(limit, response.content_length()).map_err(to_error)?;
    while let Some(chunk) = response.chunk().await.map_err(|error| request.convert_transport_error(error, None))? {
        body.push(&chunk).map_err(to_error)?;
    }
    Ok(body.into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::retry::RetryPolicy;

    async fn send_secret_request(url: &str) -> Error {
        let mut settings = Settings::new("test", |error, _| error);
        settings.retry = RetryPolicy::none();
        let transport = Transport::new(url, settings).unwrap();
        let request = transport.create_request(Method::GET, &["hunter2.yaml"]).unwrap().with_redacted_secret("hunter2");
        let error = transport.send(&request).await.unwrap_err();
        for cause in list_causes(&error) {
            assert!(!format!("{cause} {cause:?}").contains("hunter2"), "{cause:?}");
        }
        error
    }

    fn list_causes(error: &Error) -> Vec<&(dyn std::error::Error + 'static)> {
        std::iter::successors(Some(error as &dyn std::error::Error), |&cause| cause.source()).collect()
    }

    #[tokio::test]
    async fn connect_error_chains_reqwest_and_io_errors() {
        // The socket is bound and does not listen, so the kernel refuses connections to it.
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let error = send_secret_request(&format!("http://{}", socket.local_addr().unwrap())).await;
        assert_eq!((error.kind(), error.message()), (ErrorKind::Connect, "cannot connect: connection refused"));
        let causes = list_causes(&error);
        assert!(causes[1].is::<reqwest::Error>() && causes.last().unwrap().is::<std::io::Error>(), "{causes:?}");
    }

    #[tokio::test]
    async fn tls_error_chains_rustls_error() {
        use tokio::io::AsyncWriteExt;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let respond_in_plain_text = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
            stream
        };
        let (error, _stream) = tokio::join!(send_secret_request(&url), respond_in_plain_text);
        assert_eq!(error.kind(), ErrorKind::Tls);
        assert!(list_causes(&error)[1].is::<rustls::Error>(), "{error}");
    }

    #[test]
    fn parse_origin_strips_path_and_query() {
        for url in ["https://example.com", "https://example.com/", " https://example.com/v3/?a#b\n"] {
            assert_eq!(parse_origin(url).unwrap().as_str(), "https://example.com/");
        }
        assert!(parse_origin("http://127.0.0.1:8080").is_ok());
    }

    #[test]
    fn parse_origin_rejects_unsafe_urls_without_quoting_them() {
        for url in ["example.com", "example.com:443", "http://example.com", "https://me:hunter2@example.com", ""] {
            let error = parse_origin(url).unwrap_err();
            assert!(error.kind() == ErrorKind::InvalidInput && !error.to_string().contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn parse_retry_after_accepts_seconds_and_dates() {
        assert_eq!(parse_retry_after("3"), Some(Duration::from_secs(3)));
        assert!(parse_retry_after("Fri, 31 Dec 2100 23:59:59 GMT").is_some());
        assert_eq!(parse_retry_after("soon"), None);
    }
}
