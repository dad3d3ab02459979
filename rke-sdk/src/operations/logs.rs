//! Reads one component's logs from many hosts, merged by time.

use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::config::Host;
use crate::engine::apply::redact_log;
use crate::engine::observe::parse_container;
use crate::engine::waiting::run_concurrently;
use crate::engine::{ClusterContext, Session};
use crate::plan::maintenance::select_hosts;
use crate::remote::docker::LogQuery;
use crate::render::Component;
use crate::{Error, ErrorKind, Result};

const DEFAULT_TAIL: usize = 100;
/// The existing lines are sorted in memory.
const MAX_BUFFERED_LINES: usize = 5_000_000;
/// Each followed host keeps a socket open.
const MAX_FOLLOWED_HOSTS: usize = 500;

/// Options for [`Cluster::stream_logs`](crate::Cluster::stream_logs).
#[derive(Clone, Debug, Default)]
pub struct LogOptions {
    hosts: Vec<String>,
    tail: Option<usize>,
    max_age: Option<Duration>,
    follows: bool,
}

impl LogOptions {
    /// Adds a host to read from, by address or Node name. The default is every host that runs the component.
    #[must_use]
    pub fn with_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Returns at most the last `line_count` existing lines of each host. The default is 100, or all lines within
    /// [`with_max_age`](Self::with_max_age).
    #[must_use]
    pub fn with_tail(self, line_count: usize) -> Self {
        Self { tail: Some(line_count), ..self }
    }

    /// Omits the lines that are older than `max_age`.
    #[must_use]
    pub fn with_max_age(self, max_age: Duration) -> Self {
        Self { max_age: Some(max_age), ..self }
    }

    /// Sets whether new lines follow the existing ones, until the containers stop or the operation is cancelled.
    #[must_use]
    pub fn with_follow(self, follows: bool) -> Self {
        Self { follows, ..self }
    }
}

/// One line of a container's log. The secrets in the container's flags and environment are redacted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LogLine {
    /// The time at which Docker received the line, by the host's clock.
    pub time: Timestamp,
    /// The host's address.
    pub host: String,
    /// The line, without its newline.
    pub text: String,
}

type LogStream = BoxStream<'static, Result<LogLine>>;

pub(crate) async fn stream_logs(
    context: ClusterContext,
    component: Component,
    options: LogOptions,
) -> Result<LogStream> {
    let session = &Session::open_leniently(&context).await?;
    let hosts = select_log_hosts(session, component, &options)?;
    let max_age = options.max_age.map(|age| SignedDuration::try_from(age).unwrap_or(SignedDuration::MAX));
    let query = LogQuery {
        tail: options.tail.or(max_age.is_none().then_some(DEFAULT_TAIL)),
        since: max_age.and_then(|age| Timestamp::now().checked_sub(age).ok()),
        follows: false,
    };
    let max_line_count = MAX_BUFFERED_LINES / hosts.len();
    let reads = hosts.iter().map(|host| async move {
        let lines = open_log(session, host, component, query).await?.take(max_line_count + 1);
        let lines: Vec<LogLine> = lines.try_collect().await?;
        if lines.len() > max_line_count {
            let message = format!("the log has over {max_line_count} lines; select fewer lines or hosts");
            return Err(Error::new(ErrorKind::Config, message).with_host(&host.address));
        }
        // Continues after the last line, so that none is repeated or skipped.
        let next_time = lines.iter().map(|line| line.time + SignedDuration::from_nanos(1)).max();
        let query = match next_time {
            Some(_) => LogQuery { tail: None, since: next_time, follows: true },
            None => LogQuery { follows: true, ..query },
        };
        let new_lines = if options.follows { Some(open_log(session, host, component, query).await?) } else { None };
        Ok((lines, new_lines))
    });
    let (mut lines, mut errors, mut followed) = (vec![], vec![], vec![]);
    for result in run_concurrently(context.concurrency, reads).await {
        match result {
            Ok((existing_lines, new_lines)) => _ = (lines.extend(existing_lines), followed.extend(new_lines)),
            Err(error) => errors.push(Err(error)),
        }
    }
    lines.sort_by_key(|line: &LogLine| line.time);
    let existing = stream::iter(lines.into_iter().map(Ok).chain(errors));
    Ok(existing.chain(stream::select_all(followed)).take_until(context.cancellation.cancelled_owned()).boxed())
}

fn select_log_hosts<'a>(session: &'a Session, component: Component, options: &LogOptions) -> Result<Vec<&'a Host>> {
    let mut hosts: Vec<&Host> = session.iter_all_hosts().collect();
    if options.hosts.is_empty() {
        let config = session.history.attempted.as_ref().unwrap_or(&session.config);
        hosts.retain(|host| config.host(&host.address).is_some_and(|host| component.runs_on(config, host)));
    } else {
        hosts = select_hosts(&hosts, &options.hosts)?;
    }
    let problem = match hosts.len() {
        0 => format!("no host runs {component}"),
        count if options.follows && count > MAX_FOLLOWED_HOSTS => {
            format!("cannot follow {count} hosts; the limit is {MAX_FOLLOWED_HOSTS}")
        }
        _ => return Ok(hosts),
    };
    Err(Error::new(ErrorKind::Config, problem))
}

async fn open_log(session: &Session, host: &Host, component: Component, query: LogQuery) -> Result<LogStream> {
    let (connection, address) = (session.hosts.connect(host).await?, host.address.clone());
    let container = connection.docker().inspect_container(component.name()).await?.map(parse_container);
    let container = container.ok_or_else(|| {
        Error::new(ErrorKind::Docker, format!("no container is named {component}")).with_host(&address)
    })?;
    let entries = connection.docker().stream_logs(&container.id, query).await?;
    let lines = entries.map(move |entry| {
        // Owning the connection keeps it open while the log is followed.
        let (time, text) = entry.map_err(|error| error.with_host(connection.address()))?;
        Ok(LogLine { time, host: address.clone(), text: redact_log(text, &container.spec) })
    });
    Ok(lines.boxed())
}
