//! Computes the query for the next page. Neither API lists from a snapshot, so each needs its own consistency check.

use std::collections::HashMap;

use url::Url;

use super::page::PageMetadata;
use crate::error::build_response_error;
use crate::{ApiKind, Error, ErrorKind, Result};

/// How many times a list may restart before it fails.
const MAX_PASSES: usize = 5;

const DEFAULT_PAGE_SIZE: usize = 1000;
pub(super) const MAX_PAGE_SIZE: usize = 10_000;
/// The page size grows until a page has about this many bytes.
const TARGET_PAGE_BYTES: usize = 8 << 20;

pub(super) type Query = Vec<(&'static str, String)>;

pub(super) enum Pager {
    ByMarker(MarkerPager),
    ByNumber(NumberPager),
}

impl Pager {
    pub fn new(dialect: ApiKind, explicit_size: Option<usize>) -> Self {
        let page_size = explicit_size.unwrap_or(DEFAULT_PAGE_SIZE);
        match dialect {
            ApiKind::Norman => Self::ByMarker(MarkerPager {
                page_size,
                is_adaptive: explicit_size.is_none(),
                marker_counts: HashMap::new(),
            }),
            ApiKind::Steve => Self::ByNumber(NumberPager { page_size, page: 1, pass: 1, ..NumberPager::default() }),
        }
    }

    pub fn build_first_query(&self) -> Query {
        match self {
            Self::ByMarker(markers) => markers.build_query(None),
            Self::ByNumber(numbers) => numbers.build_query(1),
        }
    }

    /// Adjusts the page size after a page of `bytes`. `/v3` lists the whole type for each page, so fewer are faster.
    pub fn adjust_page_size(&mut self, bytes: usize) {
        if let Self::ByMarker(MarkerPager { page_size, is_adaptive: true, .. }) = self {
            *page_size = (TARGET_PAGE_BYTES / (bytes / *page_size).max(1)).clamp(DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE);
        }
    }

    /// Returns the query for the next page if `metadata` alone determines it, for prefetching.
    pub fn peek_next_query(&self, metadata: &PageMetadata) -> Option<Query> {
        match self {
            Self::ByMarker(markers) => Some(markers.build_query(Some(parse_next_marker(metadata).ok()??))),
            // A prefetched page is older when it is used, so its objects are more likely to have shifted.
            Self::ByNumber(_) => None,
        }
    }

    /// Returns the query that follows a page of `object_count` objects, of which `new_object_count` were new.
    pub fn advance_page(
        &mut self,
        metadata: &PageMetadata,
        object_count: usize,
        new_object_count: usize,
    ) -> Result<Option<Query>> {
        match self {
            Self::ByMarker(markers) => markers.advance_page(metadata),
            Self::ByNumber(numbers) => numbers.advance_page(metadata, object_count, new_object_count),
        }
    }
}

/// `/v3` identifies a page by its first object, the marker. If that was deleted, the server returns the first page.
pub(super) struct MarkerPager {
    page_size: usize,
    is_adaptive: bool,
    marker_counts: HashMap<String, usize>,
}

impl MarkerPager {
    fn build_query(&self, marker: Option<String>) -> Query {
        [("limit", self.page_size.to_string())].into_iter().chain(marker.map(|marker| ("marker", marker))).collect()
    }

    fn advance_page(&mut self, metadata: &PageMetadata) -> Result<Option<Query>> {
        let Some(marker) = parse_next_marker(metadata)? else { return Ok(None) };
        let request_count = self.marker_counts.entry(marker.clone()).or_default();
        *request_count += 1;
        if *request_count > MAX_PASSES {
            return Err(build_response_error(format!(
                "the server returned the page marker {marker:?} more than {MAX_PASSES} times"
            )));
        }
        Ok(Some(self.build_query(Some(marker))))
    }
}

/// Uses only the `marker` parameter of the link, whose host may be wrong behind a proxy.
fn parse_next_marker(metadata: &PageMetadata) -> Result<Option<String>> {
    let link = metadata.pagination.as_ref().and_then(|pagination| pagination.next.as_deref());
    let Some(link) = link.filter(|link| !link.is_empty()) else { return Ok(None) };
    let find_marker =
        |url: Url| url.query_pairs().find(|(key, _)| key == "marker").map(|(_, marker)| marker.into_owned());
    let marker = Url::parse(link).ok().and_then(find_marker);
    marker.map(Some).ok_or_else(|| build_response_error("the URL in pagination.next has no marker parameter"))
}

/// `/v1` paginates by page number, so a deletion moves an unread object onto a page that was already read.
/// The direct backend can pin a revision. With the SQL cache, a list that changed is read again.
#[derive(Default)]
pub(super) struct NumberPager {
    page_size: usize,
    page: usize,
    pass: usize,
    first_revision: Option<String>,
    is_pinned: bool,
    has_changed: bool,
    new_object_count: usize,
    /// The `continue` token. The direct backend fetches at most 100,000 objects, and paginates within that chunk.
    chunk: Option<String>,
}

impl NumberPager {
    fn build_query(&self, page: usize) -> Query {
        let revision = self.first_revision.clone().filter(|_| self.is_pinned && self.chunk.is_none());
        [("pagesize", self.page_size.to_string()), ("page", page.to_string())]
            .into_iter()
            .chain(revision.map(|revision| ("revision", revision)))
            .chain(self.chunk.clone().map(|chunk| ("continue", chunk)))
            .collect()
    }

    fn advance_page(
        &mut self,
        metadata: &PageMetadata,
        object_count: usize,
        new_object_count: usize,
    ) -> Result<Option<Query>> {
        if self.page == 1 {
            (self.first_revision, self.is_pinned) = (metadata.revision.clone(), metadata.pages.is_some());
        }
        self.has_changed |= metadata.revision != self.first_revision;
        self.new_object_count += new_object_count;
        if metadata.count.is_none() && object_count > 0 && new_object_count == 0 && self.pass == 1 {
            return Err(build_response_error(format!(
                "page {} of the list contains only objects of previous pages",
                self.page
            )));
        }
        let next_chunk = metadata.continuation.clone().filter(|chunk| self.is_pinned && !chunk.is_empty());
        if object_count == self.page_size && metadata.count.is_none_or(|count| self.page * self.page_size < count) {
            self.page += 1;
        } else if next_chunk.is_some() && next_chunk != self.chunk {
            (self.page, self.chunk) = (1, next_chunk);
        } else if self.has_changed && self.new_object_count > 0 {
            if self.pass == MAX_PASSES {
                let message = format!(
                    "the list may be incomplete: the collection changed during each of {MAX_PASSES} passes; \
                     retry, or raise page_size from {}",
                    self.page_size
                );
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            *self = Self { page_size: self.page_size, page: 1, pass: self.pass + 1, ..Self::default() };
        } else {
            return Ok(None);
        }
        Ok(Some(self.build_query(self.page)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn page_size_grows_for_small_objects_unless_explicit() {
        for (explicit_size, object_bytes, expected_limit) in
            [(None, 500, 10_000), (None, 2048, 4096), (None, 30_000, 1000), (Some(3), 500, 3)]
        {
            let mut pager = Pager::new(ApiKind::Norman, explicit_size);
            pager.adjust_page_size(object_bytes * explicit_size.unwrap_or(DEFAULT_PAGE_SIZE));
            assert_eq!(pager.build_first_query(), [("limit", expected_limit.to_string())]);
        }
    }
}
