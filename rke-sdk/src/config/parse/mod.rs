//! Parsing of `cluster.yml` into the JSON form of the models.

pub(super) mod lines;
pub(super) mod reader;
pub(super) mod reference;
pub(super) mod suggestions;
