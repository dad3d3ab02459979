//! Streams the objects of a list.

use std::collections::HashSet;
use std::fmt;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use rancher_sdk_core::http::Deadline;
use serde_json::Value;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::page::Page;
use super::paging::{Pager, Query};
use super::{Endpoint, ListParams};
use crate::error::{build_response_error, from_json};
use crate::{DynamicObject, Error, ErrorKind, Resource, Result};

/// A stream of the objects of a list, or of the events of a watch. It ends after its first error.
///
/// It implements [`Stream`]. Its inherent methods cover the common cases without a dependency on `futures`.
#[must_use = "a stream sends no request until it is polled"]
pub struct ResourceStream<T>(pub(super) BoxStream<'static, Result<T>>);

impl<T> ResourceStream<T> {
    /// Returns the next item, or `None` at the end of the stream.
    pub async fn try_next(&mut self) -> Result<Option<T>> {
        self.0.try_next().await
    }

    /// Collects all remaining items.
    pub async fn into_vec(self) -> Result<Vec<T>> {
        self.0.try_collect().await
    }
}

impl<T> Stream for ResourceStream<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.0.poll_next_unpin(context)
    }
}

impl<T> fmt::Debug for ResourceStream<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ResourceStream").finish_non_exhaustive()
    }
}

impl Endpoint {
    pub fn list<K: Resource>(&self, params: ListParams) -> ResourceStream<K> {
        if let Err(error) = params.validate_keys(&self.resource) {
            return ResourceStream(stream::iter([Err(error)]).boxed());
        }
        let objects = stream::try_unfold(Box::new(ListCursor::new(self, params)), |mut listing| async move {
            Ok(listing.read_next_object().await?.map(|object| (object, listing)))
        });
        ResourceStream(objects.fuse().boxed())
    }

    pub async fn list_json(&self, params: ListParams) -> Result<Vec<Value>> {
        self.list::<DynamicObject>(params).map_ok(|object| object.0).try_collect().await
    }

    /// Returns the single item of `matches`, or an `Ambiguous` error that describes `params` if there are several.
    pub fn select_single_match(&self, mut matches: Vec<Value>, params: &ListParams) -> Result<Option<Value>> {
        if matches.len() < 2 {
            return Ok(matches.pop());
        }
        let ids: Vec<_> = matches.iter().filter_map(crate::object::get_id).take(10).collect();
        let (count, kind, conditions, ids) =
            (matches.len(), &self.resource.name, params.describe_filters(), ids.join(", "));
        Err(Error::new(ErrorKind::Ambiguous, format!("{count} objects of type {kind} match {conditions}: {ids}")))
    }
}

struct ListCursor {
    endpoint: Endpoint,
    params: ListParams,
    pager: Pager,
    page: Option<Page>,
    next_query: Option<Query>,
    prefetch: Option<Prefetch>,
    /// Starts with the first page request, and applies to all pages.
    deadline: Option<Deadline>,
    /// Removes duplicates: pages can overlap, and a list can restart.
    seen_ids: HashSet<Box<str>>,
    new_object_count: usize,
}

/// A page that is fetched while the previous page is decoded.
struct Prefetch {
    query: Query,
    task: JoinHandle<Result<String>>,
}

impl Drop for Prefetch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl ListCursor {
    fn new(endpoint: &Endpoint, params: ListParams) -> Self {
        let pager = Pager::new(endpoint.resource.api_kind, params.page_size);
        Self {
            endpoint: endpoint.clone(),
            params: params.with_namespace_of(endpoint),
            next_query: Some(pager.build_first_query()),
            pager,
            page: None,
            prefetch: None,
            deadline: None,
            seen_ids: HashSet::new(),
            new_object_count: 0,
        }
    }

    async fn read_next_object<K: Resource>(&mut self) -> Result<Option<K>> {
        loop {
            tokio::task::coop::consume_budget().await;
            match self.read_next_match() {
                Ok(Some(object)) => return Ok(Some(object)),
                Ok(None) if self.fetch_next_page().await? => {}
                result => return result,
            }
        }
    }

    fn read_next_match<K: Resource>(&mut self) -> Result<Option<K>> {
        if self.params.is_unfiltered() {
            return self.read_next_unique();
        }
        while let Some(DynamicObject(object)) = self.read_next_unique()? {
            if self.params.matches_object(&object) {
                return from_json(object).map(Some);
            }
        }
        Ok(None)
    }

    fn read_next_unique<K: Resource>(&mut self) -> Result<Option<K>> {
        let Some(page) = &mut self.page else { return Ok(None) };
        while let Some(object) = page.parse_next_object::<K>()? {
            if object.id().is_none_or(|id| self.seen_ids.insert(id.into())) {
                self.new_object_count += 1;
                return Ok(Some(object));
            }
        }
        Ok(None)
    }

    /// Returns `false` if there are no more pages.
    async fn fetch_next_page(&mut self) -> Result<bool> {
        if let Some(page) = self.page.take() {
            self.next_query = self.pager.advance_page(
                &page.metadata,
                page.object_count,
                std::mem::take(&mut self.new_object_count),
            )?;
        }
        let Some(query) = self.next_query.take() else { return Ok(false) };
        let body = match self.prefetch.take().filter(|prefetch| prefetch.query == query) {
            Some(mut prefetch) => {
                (&mut prefetch.task).await.map_err(|error| build_response_error(error.to_string()))??
            }
            None => self.fetch_page(&query).await?,
        };
        self.pager.adjust_page_size(body.len());
        let page = Page::from_body(body)?;
        if let Some(query) = self.pager.peek_next_query(&page.metadata) {
            self.prefetch = Some(Prefetch { task: tokio::spawn(self.fetch_page(&query).in_current_span()), query });
        }
        self.page = Some(page);
        Ok(true)
    }

    fn fetch_page(&mut self, query: &Query) -> impl Future<Output = Result<String>> + use<> {
        let request = query
            .iter()
            .fold(self.params.build_request(&self.endpoint), |request, (key, value)| request.query(key, value));
        let deadline = *self.deadline.get_or_insert_with(|| self.endpoint.client.start_deadline());
        async move { deadline.run(pin!(request.send())).await?.into_text() }
    }
}
