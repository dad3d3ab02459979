//! Streams a container's log entries with their times.

use std::io;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use jiff::Timestamp;
use tokio_util::codec::FramedRead;
use tokio_util::io::StreamReader;

use super::Docker;
use super::containers::format_container_path;
use super::frames::create_codec;
use crate::{Error, ErrorKind, Result};

/// A followed container can be silent for any time. SSH keepalives detect a lost host.
const FOLLOW_TIMEOUT: Duration = Duration::from_hours(365 * 24);

#[derive(Clone, Copy)]
pub(crate) struct LogQuery {
    /// The number of existing entries to return. `None` returns all of them.
    pub tail: Option<usize>,
    pub since: Option<Timestamp>,
    pub follows: bool,
}

impl Docker {
    /// Streams the time and text of each entry of the container's stdout and stderr.
    pub async fn stream_logs(
        &self,
        container: &str,
        query: LogQuery,
    ) -> Result<impl Stream<Item = Result<(Timestamp, String)>> + use<>> {
        let LogQuery { tail, since, follows } = query;
        let since = since.unwrap_or(Timestamp::UNIX_EPOCH).max(Timestamp::UNIX_EPOCH);
        let suffix = format!(
            "/logs?stdout=true&stderr=true&timestamps=true&follow={follows}&tail={}&since={}.{:09}",
            tail.map_or("all".into(), |count| count.to_string()),
            since.as_second(),
            since.subsec_nanosecond()
        );
        let client = if follows { self.with_timeout(FOLLOW_TIMEOUT) } else { self.clone() };
        let response = client.get(&format_container_path(container, &suffix)).await?;
        let frames =
            FramedRead::new(StreamReader::new(response.into_chunks().map_err(io::Error::other)), create_codec());
        Ok(frames.map(|frame| match frame {
            Ok(frame) => parse_entry(&String::from_utf8_lossy(&frame)),
            Err(error) => Err(error.downcast::<Error>().unwrap_or_else(|cause| {
                Error::new(ErrorKind::Docker, "the log stream is malformed").with_source(cause)
            })),
        }))
    }
}

/// Docker sends a failure to read the log as an entry without a time.
fn parse_entry(entry: &str) -> Result<(Timestamp, String)> {
    let entry = entry.trim_end_matches(['\r', '\n']);
    let parsed = entry.split_once(' ').and_then(|(time, text)| Some((time.parse().ok()?, text.to_owned())));
    parsed.ok_or_else(|| Error::new(ErrorKind::Docker, format!("cannot read the log: {entry}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entry_is_split_after_its_time() {
        assert_eq!(
            parse_entry("1970-01-01T00:00:01.000000002Z a b\n").unwrap(),
            (Timestamp::constant(1, 2), "a b".into())
        );
        assert_eq!(parse_entry("1970-01-01T00:00:00Z \n").unwrap().1, "");
        assert!(parse_entry("Error grabbing logs: EOF\n").unwrap_err().to_string().contains("Error grabbing logs"));
    }
}
