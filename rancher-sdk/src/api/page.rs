//! Decodes one page of a list incrementally.
//!
//! A page of 1,000 clusters is 10 MB of JSON, and larger once decoded. Yielding each object as it is parsed keeps only
//! one decoded object in memory and in the CPU cache.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::error::build_response_error;
use crate::{Error, Result};

/// The pagination fields of a collection. Servers send them before `data`.
#[derive(Debug, Default)]
pub(super) struct PageMetadata {
    pub pagination: Option<Pagination>,
    pub count: Option<usize>,
    pub pages: Option<usize>,
    pub revision: Option<String>,
    pub continuation: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Pagination {
    pub next: Option<String>,
}

pub(super) struct Page {
    text: String,
    position: usize,
    has_more: bool,
    pub metadata: PageMetadata,
    /// The number of objects that have been read.
    pub object_count: usize,
}

impl Page {
    /// Parses `text` up to the first object.
    pub fn from_body(text: String) -> Result<Self> {
        let mut page = Self { text, position: 0, has_more: false, metadata: PageMetadata::default(), object_count: 0 };
        page.expect_delimiter('{')?;
        loop {
            match page.parse_key()?.as_str() {
                "data" => break,
                key => page.parse_metadata_field(key)?,
            }
            page.expect_delimiter(',')?;
        }
        if page.consume_delimiter('[') {
            page.has_more = !page.consume_delimiter(']');
        } else {
            page.parse_value::<()>()?;
        }
        if !page.has_more {
            page.parse_trailer()?;
        }
        Ok(page)
    }

    pub fn parse_next_object<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        if !self.has_more {
            return Ok(None);
        }
        let object = self.parse_value()?;
        self.object_count += 1;
        if !self.consume_delimiter(',') {
            self.has_more = false;
            self.expect_delimiter(']')?;
            self.parse_trailer()?;
        }
        Ok(Some(object))
    }

    fn parse_trailer(&mut self) -> Result<()> {
        while self.consume_delimiter(',') {
            let key = self.parse_key()?;
            self.parse_metadata_field(&key)?;
        }
        self.expect_delimiter('}')
    }

    fn parse_metadata_field(&mut self, key: &str) -> Result<()> {
        match key {
            "pagination" => self.metadata.pagination = self.parse_value()?,
            "count" => self.metadata.count = self.parse_value()?,
            "pages" => self.metadata.pages = self.parse_value()?,
            "revision" => self.metadata.revision = self.parse_value()?,
            "continue" => self.metadata.continuation = self.parse_value()?,
            _ => _ = self.parse_value::<IgnoredAny>()?,
        }
        Ok(())
    }

    fn parse_key(&mut self) -> Result<String> {
        let key = self.parse_value()?;
        self.expect_delimiter(':').map(|()| key)
    }

    fn parse_value<T: DeserializeOwned>(&mut self) -> Result<T> {
        let remaining = &self.text[self.position..];
        let mut values = serde_json::Deserializer::from_str(remaining).into_iter();
        let value = values
            .next()
            .ok_or_else(|| self.build_parse_error())?
            .map_err(|error| Error::from_json_error(remaining, &error))?;
        self.position += values.byte_offset();
        Ok(value)
    }

    fn consume_delimiter(&mut self, delimiter: char) -> bool {
        let remaining = self.text[self.position..].trim_ascii_start().strip_prefix(delimiter);
        self.position = remaining.map_or(self.position, |remaining| self.text.len() - remaining.len());
        remaining.is_some()
    }

    fn expect_delimiter(&mut self, delimiter: char) -> Result<()> {
        if self.consume_delimiter(delimiter) { Ok(()) } else { Err(self.build_parse_error()) }
    }

    fn build_parse_error(&self) -> Error {
        match serde_json::from_str::<IgnoredAny>(&self.text) {
            Ok(_) => build_response_error("the response is not a collection: expected an object with a data array"),
            Err(error) => Error::from_json_error(&self.text, &error),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};

    use super::*;

    fn parse_page(text: &str) -> Result<(Vec<Value>, PageMetadata)> {
        let mut page = Page::from_body(text.to_owned())?;
        let objects = std::iter::from_fn(|| page.parse_next_object().transpose()).collect::<Result<_>>()?;
        Ok((objects, page.metadata))
    }

    #[test]
    fn page_rejects_non_collection() {
        for text in ["", "{}", r#"{"id":"a"}"#, r#"{"data":{}}"#, "[]", "<html>"] {
            assert!(parse_page(text).is_err(), "{text}");
        }
        assert!(parse_page(r#"{"data":null}"#).unwrap().0.is_empty());
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, failure_persistence: None, ..Config::default() })]

        #[test]
        fn page_matches_serde_and_rejects_truncation(ids in prop::collection::vec(r#"[\]\[{}",:\\é ]{0,6}"#, 0..4), pretty: bool) {
            let objects: Vec<_> = ids.iter().map(|id| json!({"id": id, "data": [id]})).collect();
            let page = json!({"count": 3, "data": objects, "links": {"data": []}, "revision": "7"});
            let text = if pretty { format!("{page:#}") } else { page.to_string() };
            let (read_objects, metadata) = parse_page(&text).unwrap();
            prop_assert_eq!((read_objects, metadata.count, metadata.revision.as_deref()), (objects, Some(3), Some("7")));
            for (prefix_length, _) in text.char_indices() {
                prop_assert!(parse_page(&text[..prefix_length]).is_err());
            }
        }
    }
}
