//! The settings that all operations on one cluster share, and the reporting of events.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::spans::create_step_span;
use super::{Activity, Event};
use crate::config::ConfigFile;
use crate::metadata::MetadataSource;
use crate::remote::ssh::SshOptions;
use crate::remote::transport::Connector;
use crate::storage::Storage;
use crate::{Error, Hint, Result};

const DEFAULT_CONCURRENCY: usize = 64;

/// The config, storage and settings behind a [`Cluster`](crate::Cluster).
#[derive(Clone)]
pub(crate) struct ClusterContext {
    pub file: Arc<ConfigFile>,
    pub storage: Arc<dyn Storage>,
    pub metadata: MetadataSource,
    pub ssh: SshOptions,
    pub connector: Option<Arc<dyn Connector>>,
    /// Whether the hosts are Docker-in-Docker containers.
    pub in_docker: bool,
    pub concurrency: usize,
    pub cancellation: CancellationToken,
    pub listener: Arc<dyn Fn(&Event) + Send + Sync>,
    next_activity_id: Arc<AtomicU64>,
}

impl ClusterContext {
    pub(crate) fn new(config: ConfigFile, storage: Arc<dyn Storage>) -> Self {
        Self {
            file: Arc::new(config),
            storage,
            metadata: MetadataSource::from_env(),
            ssh: SshOptions::default(),
            connector: None,
            in_docker: false,
            concurrency: DEFAULT_CONCURRENCY,
            cancellation: CancellationToken::new(),
            listener: Arc::new(|_| {}),
            next_activity_id: Arc::default(),
        }
    }

    pub(crate) fn storage(&self) -> &dyn Storage {
        &*self.storage
    }

    pub(crate) fn emit(&self, event: Event) {
        (self.listener)(&event);
    }

    pub(crate) fn warn(&self, warning: impl fmt::Display) {
        self.emit(Event::Warning(warning.to_string()));
    }

    /// Emits `warning`, followed by `hints` for resolving it.
    pub(crate) fn warn_with_hints<'a>(&self, warning: impl fmt::Display, hints: impl IntoIterator<Item = &'a Hint>) {
        self.warn(warning);
        hints.into_iter().for_each(|hint| self.emit(Event::Hint(hint.clone())));
    }

    /// Runs `work` as an [`Activity`], and adds `host` and `description` to its error.
    pub(crate) async fn run_activity<T>(
        &self,
        host: Option<&str>,
        description: impl ToString,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let id = self.next_activity_id.fetch_add(1, Ordering::Relaxed);
        let activity = Activity { id, host: host.map(Into::into), description: description.to_string() };
        let start = Instant::now();
        self.emit(Event::Started(activity.clone()));
        let span = create_step_span(&activity);
        match work.instrument(span.clone()).await {
            Ok(value) => {
                self.emit(Event::Finished(activity, start.elapsed()));
                Ok(value)
            }
            Err(error) => {
                span.record("error_kind", tracing::field::debug(error.kind()));
                let error = error.with_activity(Some(activity.description.clone()));
                let error = host.into_iter().fold(error, Error::with_host);
                self.emit(Event::Failed(activity, error.clone()));
                Err(error)
            }
        }
    }
}
