//! Label and field selectors, in their equality and existence forms.

use serde_json::Value;

use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;

pub(in crate::mock) struct Selector(Vec<Requirement>);

struct Requirement {
    path: Vec<String>,
    /// `None` requires only that the key exists.
    value: Option<String>,
    negated: bool,
}

impl Selector {
    pub fn parse_labels(text: &str) -> ApiResult<Self> {
        Self::parse(text, |label| ["metadata", "labels", label].map(str::to_owned).into())
    }

    pub fn parse_fields(text: &str) -> ApiResult<Self> {
        Self::parse(text, |field| field.split('.').map(str::to_owned).collect())
    }

    fn parse(text: &str, build_path: fn(&str) -> Vec<String>) -> ApiResult<Self> {
        if text.contains('(') {
            return Err(ApiError::new(
                400,
                "BadRequest",
                format!("the mock does not support the set-based selector {text:?}"),
            ));
        }
        let requirement = |term: &str| {
            let (key, value) = term.split_once('=').map_or((term, None), |(key, value)| (key, Some(value)));
            Requirement {
                path: build_path(key.trim().trim_matches('!').trim()),
                value: value.map(|value| value.trim_start_matches('=').trim().to_owned()),
                negated: key.contains('!'),
            }
        };
        Ok(Self(text.split(',').filter(|term| !term.is_empty()).map(requirement).collect()))
    }

    pub fn matches(&self, object: &Value) -> bool {
        self.0.iter().all(|Requirement { path, value, negated }| {
            let actual = path.iter().fold(object, |value, key| &value[key]);
            (!actual.is_null() && value.as_ref().is_none_or(|value| actual.to_plain_string() == *value)) != *negated
        })
    }
}
