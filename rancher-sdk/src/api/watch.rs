//! Watches that reconnect automatically.
//!
//! `/v3` cannot resume a watch, and `/v1` can only for a limited time. Each connection therefore subscribes, then
//! lists, and emits the differences between that list and the objects that were previously reported.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use serde_json::Value;

use super::socket::{Subscription, WatchMessage};
use super::{Endpoint, ListParams, ResourceStream};
use crate::error::from_json;
use crate::{ApiKind, DynamicObject, Error, ErrorKind, Resource, Result, object};

/// The reconnect backoff is reset after a connection has lasted this long.
const BACKOFF_RESET_INTERVAL: Duration = Duration::from_secs(10);

/// Both APIs acknowledge a subscription shortly before it delivers events, so the list is repeated after this delay.
const RELIST_DELAY: Duration = Duration::from_secs(5);

const RESOURCE_VERSION: &str = "/metadata/resourceVersion";

/// An event of a [watch](crate::Api::watch).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event<K> {
    /// The object is new to this watch, or has changed.
    Changed(K),
    /// The object with this ID was deleted, or no longer matches the watch's filters.
    /// A [`reflector`](crate::reflector()) reports the last version of the object instead.
    Deleted(String),
    /// The previous events reflect the server's current state. Emitted once per connection, after its initial list.
    Synced,
    /// The connection failed or was lost. The watch reconnects automatically.
    Interrupted(Error),
}

enum Phase {
    Disconnected,
    Listing { socket: Box<Subscription>, objects: ResourceStream<DynamicObject>, missing: HashSet<String> },
    ReportingDeletions { socket: Box<Subscription>, missing: Vec<String> },
    Streaming(Box<Subscription>),
}

struct Watcher {
    endpoint: Endpoint,
    params: ListParams,
    /// A fingerprint of each object as it was last reported.
    fingerprints: HashMap<String, u64>,
    hasher: RandomState,
    /// The highest `resourceVersion` received so far. `/v3` objects have none.
    latest_version: u64,
    /// The value of `latest_version` when the current list started.
    version_before_list: u64,
    last_attempt: Option<Instant>,
    reconnect_count: usize,
    is_synced: bool,
    relist_time: Option<Instant>,
}

impl Endpoint {
    pub fn watch<K: Resource>(&self, params: ListParams) -> ResourceStream<Event<K>> {
        let watcher = Watcher {
            endpoint: self.clone(),
            params: params.with_namespace_of(self),
            fingerprints: HashMap::new(),
            hasher: RandomState::new(),
            latest_version: 0,
            version_before_list: 0,
            last_attempt: None,
            reconnect_count: 0,
            is_synced: false,
            relist_time: None,
        };
        let events = stream::try_unfold((watcher, Phase::Disconnected), |(mut watcher, phase)| async move {
            let (event, phase) = watcher.read_next_event(phase).await?;
            let event = match event {
                Event::Changed(object) => Event::Changed(from_json(object)?),
                Event::Deleted(id) => Event::Deleted(id),
                Event::Synced => Event::Synced,
                Event::Interrupted(error) => Event::Interrupted(error),
            };
            Ok(Some((event, (watcher, phase))))
        });
        ResourceStream(events.fuse().boxed())
    }
}

impl Watcher {
    async fn read_next_event(&mut self, mut phase: Phase) -> Result<(Event<Value>, Phase)> {
        loop {
            phase = match self.advance_phase(phase).await {
                Ok((Some(event), phase)) => return Ok((event, phase)),
                Ok((None, phase)) => phase,
                Err(error) if error.is_retryable() || error.kind() == ErrorKind::Server => {
                    return Ok((Event::Interrupted(error), Phase::Disconnected));
                }
                Err(error) => return Err(error),
            };
        }
    }

    async fn advance_phase(&mut self, phase: Phase) -> Result<(Option<Event<Value>>, Phase)> {
        Ok(match phase {
            Phase::Disconnected => {
                self.wait_for_backoff().await;
                self.is_synced = false;
                let socket = Box::new(Subscription::subscribe(&self.endpoint).await?);
                (None, self.start_list(socket))
            }
            Phase::Listing { socket, mut objects, mut missing } => match objects.try_next().await? {
                Some(object) => {
                    missing.remove(object.id().unwrap_or_default());
                    (self.report_listed(object.0).await?, Phase::Listing { socket, objects, missing })
                }
                None => (None, Phase::ReportingDeletions { socket, missing: missing.into_iter().collect() }),
            },
            Phase::ReportingDeletions { socket, mut missing } => match missing.pop() {
                Some(id) => (self.report_missing(&id).await?, Phase::ReportingDeletions { socket, missing }),
                None if self.is_synced => (None, Phase::Streaming(socket)),
                None => {
                    (self.is_synced, self.relist_time) = (true, Some(Instant::now() + RELIST_DELAY));
                    (Some(Event::Synced), Phase::Streaming(socket))
                }
            },
            Phase::Streaming(socket) => self.process_next_message(socket).await?,
        })
    }

    /// A `/v1` list comes from the cache of one replica, which can lag behind the events already received. A changed
    /// object that is not newer than those events is therefore verified with a direct read.
    async fn report_listed(&mut self, object: Value) -> Result<Option<Event<Value>>> {
        let id = object::get_id(&object).unwrap_or_default();
        let may_be_stale = parse_version(&object).is_some_and(|version| version <= self.version_before_list);
        if may_be_stale && self.fingerprints.get(id) != Some(&self.compute_fingerprint(&object)) {
            return self.report_current_state(id).await;
        }
        Ok(self.report_change(object))
    }

    /// Reports a known object that the list does not have. `/v3` lists are not cached.
    async fn report_missing(&mut self, id: &str) -> Result<Option<Event<Value>>> {
        match self.endpoint.resource.api_kind {
            ApiKind::Norman => Ok(self.report_deletion(id)),
            ApiKind::Steve => self.report_current_state(id).await,
        }
    }

    async fn report_current_state(&mut self, id: &str) -> Result<Option<Event<Value>>> {
        match self.endpoint.get(id).await {
            Ok(object) if self.params.matches_object(&object) => Ok(self.report_change(object)),
            Err(error) if !error.is_not_found() && !error.is_forbidden() => Err(error),
            Ok(_) | Err(_) => Ok(self.report_deletion(id)),
        }
    }

    fn start_list(&mut self, socket: Box<Subscription>) -> Phase {
        self.version_before_list = self.latest_version;
        let objects = self.endpoint.list(self.params.clone());
        Phase::Listing { socket, objects, missing: self.fingerprints.keys().cloned().collect() }
    }

    async fn process_next_message(&mut self, mut socket: Box<Subscription>) -> Result<(Option<Event<Value>>, Phase)> {
        let timeout = self.relist_time.map_or(Duration::MAX, |time| time.saturating_duration_since(Instant::now()));
        let Ok(message) = tokio::time::timeout(timeout, socket.receive_message()).await else {
            self.relist_time = None;
            return Ok((None, self.start_list(socket)));
        };
        let event = match message? {
            WatchMessage::Changed(object) if self.params.matches_object(&object) => self.report_change(object),
            WatchMessage::Changed(object) | WatchMessage::Removed(object) => {
                self.record_version(&object);
                object::get_id(&object).and_then(|id| self.report_deletion(id))
            }
            WatchMessage::Started => None,
            WatchMessage::Stopped => return Ok((None, Phase::Disconnected)),
        };
        Ok((event, Phase::Streaming(socket)))
    }

    async fn wait_for_backoff(&mut self) {
        if self.last_attempt.is_some_and(|attempt| attempt.elapsed() < BACKOFF_RESET_INTERVAL) {
            let delays = self.endpoint.client.transport.settings().retry.with_retries(usize::MAX).iter_delays();
            tokio::time::sleep(delays.take(self.reconnect_count + 1).last().unwrap_or_default()).await;
            self.reconnect_count = (self.reconnect_count + 1).min(16);
        } else {
            self.reconnect_count = 0;
        }
        self.last_attempt = Some(Instant::now());
    }

    fn compute_fingerprint(&self, object: &Value) -> u64 {
        // `/v1` adds different fields in a list and in an event, and its table cells contain the object's age.
        self.hasher.hash_one(object.pointer(RESOURCE_VERSION).unwrap_or(object))
    }

    fn record_version(&mut self, object: &Value) {
        self.latest_version = self.latest_version.max(parse_version(object).unwrap_or(0));
    }

    fn report_change(&mut self, object: Value) -> Option<Event<Value>> {
        self.record_version(&object);
        let fingerprint = self.compute_fingerprint(&object);
        let previous = self.fingerprints.insert(object::get_id(&object)?.to_owned(), fingerprint);
        (previous != Some(fingerprint)).then_some(Event::Changed(object))
    }

    fn report_deletion(&mut self, id: &str) -> Option<Event<Value>> {
        self.fingerprints.remove_entry(id).map(|(id, _)| Event::Deleted(id))
    }
}

fn parse_version(object: &Value) -> Option<u64> {
    object::get_string(object, RESOURCE_VERSION)?.parse().ok()
}
