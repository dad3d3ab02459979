//! The listener at the mock's address.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::{self, Runtime};

use super::{SharedState, watch_stream, websocket};

// Headers with which a wiremock response instructs the relay to close the connection.
pub(super) const RESET_HEADER: &str = "x-mock-reset";
pub(super) const TRUNCATE_HEADER: &str = "x-mock-cut-off";

const BUFFER_SIZE: usize = 16 << 10;
const BACKLOG: u32 = 4096;

/// Runs on a dedicated thread, so that it responds even while a test blocks its own runtime.
pub(in crate::mock) struct Relay {
    runtime: Option<Runtime>,
    listener: Option<TcpListener>,
    pub address: SocketAddr,
}

impl Relay {
    pub fn bind() -> io::Result<Self> {
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let mut relay = Self { runtime: Some(runtime), listener: None, address: ([127, 0, 0, 1], 0).into() };
        let entered = relay.runtime.as_ref().map(Runtime::enter);
        let socket = TcpSocket::new_v4()?;
        socket.bind(relay.address)?;
        relay.address = socket.local_addr()?;
        relay.listener = Some(socket.listen(BACKLOG)?);
        drop(entered);
        Ok(relay)
    }

    pub fn serve(&mut self, wiremock: SocketAddr, shared: SharedState) {
        let (Some(runtime), Some(listener)) = (&self.runtime, self.listener.take()) else { return };
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay_connection(client, wiremock, shared.clone()));
            }
        });
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Forwards bytes between `client` and wiremock. An HTTP/1 peer writes the head of a message in one call, and does not
/// pipeline, so each head is at the start of a read.
async fn relay_connection(mut client: TcpStream, wiremock: SocketAddr, shared: SharedState) -> io::Result<()> {
    let mut server = TcpStream::connect(wiremock).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut response) = (vec![0; BUFFER_SIZE], vec![0; BUFFER_SIZE]);
    loop {
        tokio::select! {
            length = client.peek(&mut request) => {
                let request = &mut request[..length?];
                if request.is_empty() {
                    return Ok(());
                }
                if has_header(request, "GET ", "sec-websocket-key") {
                    return websocket::serve(client, shared).await.map_err(io::Error::other);
                }
                if let Some((length, watch_request)) = watch_stream::parse_watch_request(request) {
                    client.read_exact(&mut request[..length]).await?;
                    return watch_stream::serve(client, watch_request, shared).await;
                }
                client.read_exact(request).await?;
                server.write_all(request).await?;
            }
            length = server.read(&mut response) => {
                let response = &response[..length?];
                if response.is_empty() || has_header(response, "HTTP/", RESET_HEADER) {
                    return Ok(());
                }
                if has_header(response, "HTTP/", TRUNCATE_HEADER) {
                    return client.write_all(&response[..response.len() - 1]).await;
                }
                client.write_all(response).await?;
            }
        }
    }
}

fn has_header(message: &[u8], start: &str, name: &str) -> bool {
    let mut head = message.split(|byte| *byte == b'\n').take_while(|line| *line != b"\r");
    let has_name =
        |line: &[u8]| line.get(..name.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(name.as_bytes()));
    message.starts_with(start.as_bytes()) && head.any(has_name)
}
