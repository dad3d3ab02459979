//! The `filter` and `sort` parameters, whose syntax depends on whether the SQL cache is enabled.

use serde_json::Value;

use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;

/// The fields, besides labels, that the SQL cache indexes for every type.
const INDEXED: &[&str] =
    &["id", "metadata.name", "metadata.namespace", "metadata.state.name", "metadata.creationTimestamp"];

/// A field of an object, written `a.b` or `metadata.labels[key]`.
pub(super) struct Column(Vec<String>);

impl Column {
    pub fn parse(text: &str, sql_cache: bool) -> ApiResult<Self> {
        let (path, subscript) = text.split_once('[').map_or((text, None), |(path, key)| (path, key.strip_suffix(']')));
        if sql_cache && !INDEXED.contains(&text) && path != "metadata.labels" {
            return Err(ApiError::new(422, "InvalidBodyContent", format!("column is invalid [{text}]")));
        }
        Ok(Self(path.split('.').chain(subscript).map(str::to_owned).collect()))
    }

    pub fn get_value(&self, object: &Value) -> String {
        self.0.iter().fold(object, |value, key| &value[key]).to_plain_string()
    }
}

/// One `filter` parameter. An object matches if any of the comparisons is true.
pub(super) struct Filter(Vec<Comparison>);

struct Comparison {
    column: Column,
    value: String,
    exact: bool,
    negated: bool,
}

impl Filter {
    pub fn parse(text: &str, sql_cache: bool) -> ApiResult<Self> {
        let comparison = |term: &str| {
            let create_error =
                || ApiError::new(422, "InvalidBodyContent", "the mock filters only with =, !=, ~ and !~");
            let (column, value) = term.split_once(['=', '~']).ok_or_else(create_error)?;
            Ok(Comparison {
                exact: if sql_cache { term[column.len()..].starts_with('=') } else { value.starts_with('\'') },
                negated: column.ends_with('!'),
                column: Column::parse(column.trim_end_matches('!'), sql_cache)?,
                value: value.trim_matches(['\'', '"']).to_owned(),
            })
        };
        text.split(',').map(comparison).collect::<ApiResult<_>>().map(Self)
    }

    pub fn matches(&self, object: &Value) -> bool {
        self.0.iter().any(|Comparison { column, value, exact, negated }| {
            let actual = column.get_value(object);
            (if *exact { actual == *value } else { actual.contains(value) }) != *negated
        })
    }
}
