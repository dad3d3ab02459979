//! An HTTP/1.1 client for one service on a host, with a connection pool.

use std::error::Error as StdError;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{Stream, StreamExt, TryStreamExt, future, stream};
use http::{HeaderMap, Method, Request, StatusCode, Uri, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper::upgrade::OnUpgrade;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rancher_sdk_core::limit::{LimitExceeded, LimitedBuffer};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Notify;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use super::{BoxStream, Dialer, Tls};
use crate::error::OrError;
use crate::ports::format_authority;
use crate::{Error, ErrorKind, Result};

/// The size limit of a buffered response body, and of one line of a streamed body.
const MAX_RESPONSE_BYTES: usize = 128 << 20;
const MAX_IDLE_STREAMS: usize = 16;
const MAX_ERROR_MESSAGE_CHARS: usize = 2000;

/// The service that an [`HttpClient`] connects to.
#[derive(Clone)]
pub(crate) enum ServiceAddress {
    Docker,
    Tcp { address: String, port: u16, tls: Option<Tls> },
}

/// A request body.
pub(crate) struct Body {
    content: UnsyncBoxBody<Bytes, io::Error>,
    /// Notified whenever the connection consumes a chunk of a streamed body.
    progress: Arc<Notify>,
}

impl Body {
    pub fn from_stream(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Self {
        let progress = Arc::new(Notify::new());
        let notifier = progress.clone();
        let frames = chunks.inspect_ok(move |_| notifier.notify_one()).map_ok(Frame::data);
        Self { content: StreamBody::new(frames).boxed_unsync(), progress }
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self { content: Full::from(bytes).map_err(|never| match never {}).boxed_unsync(), progress: Arc::default() }
    }
}

/// An HTTP client that never logs, because bodies contain private keys.
#[derive(Clone)]
pub(crate) struct HttpClient {
    client: Client<TunnelConnector, UnsyncBoxBody<Bytes, io::Error>>,
    origin: Arc<str>,
    host: Arc<str>,
    error_kind: ErrorKind,
    timeout: Duration,
}

impl HttpClient {
    /// `error_kind` is the kind of the errors for unsuccessful responses.
    pub fn new(
        host: &str,
        dialer: Arc<dyn Dialer>,
        target: ServiceAddress,
        error_kind: ErrorKind,
        timeout: Duration,
    ) -> Self {
        let origin = match &target {
            ServiceAddress::Docker => "http://docker".to_owned(),
            ServiceAddress::Tcp { address, port, .. } => format!("http://{}", format_authority(address, *port)),
        };
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(MAX_IDLE_STREAMS)
            .build(TunnelConnector { dialer, target });
        Self { client, origin: origin.into(), host: host.into(), error_kind, timeout }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Returns a client with the same pool and another inactivity `timeout`, which does not limit an active transfer.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// Sends `request`, whose URI is a path and query. Returns `Ok` for a response with any status.
    pub async fn send(&self, request: http::Result<Request<Body>>) -> Result<StreamingResponse> {
        let request = request.or_error(ErrorKind::Config, "cannot build the HTTP request")?;
        let (mut head, body) = request.into_parts();
        let context = RequestContext {
            request_line: format!("{} {}", head.method, head.uri.path()),
            host: self.host.clone(),
            error_kind: self.error_kind,
            timeout: self.timeout,
        };
        let uri = format!("{}{}", self.origin, head.uri).parse();
        head.uri = uri.or_error(ErrorKind::Config, format!("`{}` is not a valid URL", self.origin))?;
        let mut response = pin!(self.client.request(Request::from_parts(head, body.content)));
        let (mut head, body) = loop {
            tokio::select! {
                biased;
                // Restarts the timeout.
                () = body.progress.notified() => {}
                response = context.run_with_timeout(&mut response) => break response?.into_parts(),
            }
        };
        Ok(StreamingResponse {
            status: head.status,
            headers: head.headers,
            upgrade: head.extensions.remove(),
            body,
            context,
        })
    }

    /// Sends a request with an optional JSON `body`. Returns an error if the response status is not a success.
    pub async fn send_json(&self, method: Method, path: &str, body: Option<&Value>) -> Result<StreamingResponse> {
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, "application/json");
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        self.send(request.body(body.into())).await?.error_for_status().await
    }
}

/// The timeout of one request, and the values that its errors include.
#[derive(Clone)]
struct RequestContext {
    /// The method and path.
    request_line: String,
    host: Arc<str>,
    error_kind: ErrorKind,
    timeout: Duration,
}

impl RequestContext {
    fn create_error(&self, kind: ErrorKind, message: impl std::fmt::Display) -> Error {
        Error::new(kind, format!("{}: {message}", self.request_line)).with_host(&*self.host)
    }

    fn decode_json<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        serde_json::from_slice(bytes).map_err(|cause| {
            self.create_error(self.error_kind, "cannot decode the response as JSON").with_source(cause)
        })
    }

    async fn run_with_timeout<T, E>(&self, operation: impl Future<Output = Result<T, E>>) -> Result<T>
    where
        E: StdError + Send + Sync + 'static,
    {
        match tokio::time::timeout(self.timeout, operation).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => Err(match error.source().and_then(|cause| cause.downcast_ref::<Error>()) {
                Some(dial_error) => dial_error.clone().with_host(&*self.host),
                None => self.create_error(ErrorKind::Connection, "the connection was lost").with_source(error),
            }),
            Err(_) => {
                Err(self.create_error(ErrorKind::Timeout, format_args!("no response for {} s", self.timeout.as_secs())))
            }
        }
    }
}

/// An HTTP response whose body has not been read yet.
pub(crate) struct StreamingResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    upgrade: Option<OnUpgrade>,
    body: Incoming,
    context: RequestContext,
}

impl StreamingResponse {
    /// Converts an unsuccessful response into an error that contains the server's message.
    pub async fn error_for_status(mut self) -> Result<Self> {
        if self.status.is_success() || self.status == StatusCode::NOT_MODIFIED {
            return Ok(self);
        }
        let body = self.read_bytes().await?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let text = String::from_utf8_lossy(&body);
        let message: String =
            json["message"].as_str().unwrap_or(text.trim()).chars().take(MAX_ERROR_MESSAGE_CHARS).collect();
        let error = self.create_error(format_args!("{message} ({})", self.status)).with_status(self.status.as_u16());
        Err(error.with_grpc_code(json["code"].as_u64().filter(|_| self.context.error_kind == ErrorKind::Etcd)))
    }

    /// Returns the raw stream after an `Upgrade` request.
    pub async fn into_upgraded_stream(mut self) -> Result<BoxStream> {
        match self.upgrade.take() {
            Some(upgrade) => Ok(Box::new(TokioIo::new(self.context.run_with_timeout(upgrade).await?))),
            None => Err(self.error_for_status().await?.create_error("the server did not switch protocols")),
        }
    }

    /// Builds an error for this request, such as for a failure that the server reports in a successful response.
    pub fn create_error(&self, message: impl std::fmt::Display) -> Error {
        self.context.create_error(self.context.error_kind, message)
    }

    async fn read_chunk(&mut self) -> Result<Option<Bytes>> {
        let Self { body, context, .. } = self;
        while let Some(frame) = context.run_with_timeout(async { body.frame().await.transpose() }).await? {
            if let Ok(data) = frame.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    pub fn into_chunks(self) -> impl Stream<Item = Result<Bytes>> {
        stream::try_unfold(self, |mut response| async move {
            Ok(response.read_chunk().await?.map(|chunk| (chunk, response)))
        })
    }

    pub async fn read_bytes(&mut self) -> Result<Bytes> {
        let body = self.read_up_to(MAX_RESPONSE_BYTES).await?;
        body.map_err(|exceeded| self.create_error(format_args!("cannot read the response: {exceeded}")))
    }

    /// Reads the whole body. The inner error is returned as soon as more than `max_bytes` have been received.
    pub async fn read_up_to(&mut self, max_bytes: usize) -> Result<Result<Bytes, LimitExceeded>> {
        let mut buffer = LimitedBuffer::new(max_bytes, None).expect("no size is declared");
        while let Some(chunk) = self.read_chunk().await? {
            if let Err(exceeded) = buffer.push(&chunk) {
                return Ok(Err(exceeded));
            }
        }
        Ok(Ok(buffer.into_bytes().into()))
    }

    pub async fn read_json<T: DeserializeOwned>(mut self) -> Result<T> {
        let bytes = self.read_bytes().await?;
        self.context.decode_json(&bytes)
    }

    /// Streams a body of newline-delimited JSON values, and skips blank lines.
    pub fn into_json_lines<T: DeserializeOwned>(self) -> impl Stream<Item = Result<T>> {
        let context = self.context.clone();
        let reader = StreamReader::new(self.into_chunks().map_err(io::Error::other));
        let lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_RESPONSE_BYTES));
        lines.try_filter(|line| future::ready(!line.trim_ascii().is_empty())).map(move |line| match line {
            Ok(line) => context.decode_json(line.as_bytes()),
            Err(LinesCodecError::Io(error)) => Err(error.downcast::<Error>().unwrap_or_else(|cause| {
                context.create_error(context.error_kind, "the response is not valid UTF-8").with_source(cause)
            })),
            Err(LinesCodecError::MaxLineLengthExceeded) => {
                let message = format!("a line of the response exceeds the limit of {} MiB", MAX_RESPONSE_BYTES >> 20);
                Err(context.create_error(context.error_kind, message))
            }
        })
    }
}

/// The pool's connector: opens a stream to `target` when no idle one is available.
#[derive(Clone)]
struct TunnelConnector {
    dialer: Arc<dyn Dialer>,
    target: ServiceAddress,
}

impl tower_service::Service<Uri> for TunnelConnector {
    type Response = PooledStream;
    type Error = Error;
    type Future = BoxFuture<'static, Result<PooledStream>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let Self { dialer, target } = self.clone();
        Box::pin(async move {
            let stream = match target {
                ServiceAddress::Docker => dialer.docker().await?,
                ServiceAddress::Tcp { address, port, tls: None } => dialer.tcp(&address, port).await?,
                ServiceAddress::Tcp { address, port, tls: Some(tls) } => {
                    let stream = dialer.tcp(&address, port).await?;
                    tls.connect(&address, stream)
                        .await
                        .map_err(|error| error.context(format_authority(&address, port)))?
                }
            };
            Ok(PooledStream(TokioIo::new(stream)))
        })
    }
}

/// Adapts a stream to the traits that hyper's pool requires.
struct PooledStream(TokioIo<BoxStream>);

impl Connection for PooledStream {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl Read for PooledStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl Write for PooledStream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
