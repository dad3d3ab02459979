//! Serializes the JSON of the models as a `cluster.yml`.

use serde_json::Value;

use super::parse::reference::SecretReference;
use super::schema::{CLUSTER_SCHEMA, Type};
use crate::go_compat::yaml::Output;

/// Serializes `config`. A value that was resolved from one of `references` is written as that reference.
pub(super) fn to_yaml(config: &Value, references: &[SecretReference]) -> String {
    build_output(&CLUSTER_SCHEMA, "", config, references).to_yaml()
}

fn build_output<'a>(kind: &Type, name: &str, value: &'a Value, references: &'a [SecretReference]) -> Output<'a> {
    match (kind, value) {
        (Type::Struct(keys), Value::Object(fields)) => {
            let known = keys.iter().filter_map(|key| {
                let value = fields.get(key.json).filter(|value| !value.is_null())?;
                Some((key.yaml, build_output(&key.value, key.yaml, value, references)))
            });
            let unknown =
                fields.iter().filter(|(name, _)| !keys.iter().any(|key| key.json == *name || key.matches(name)));
            Output::Map(known.chain(unknown.map(|(name, value)| (name.as_str(), value.into()))).collect())
        }
        (Type::List(item), Value::Array(items)) => {
            Output::List(items.iter().map(|value| build_output(item, name, value, references)).collect())
        }
        (Type::Map(item), Value::Object(map)) => Output::Map(
            map.iter().map(|(name, value)| (name.as_str(), build_output(item, name, value, references))).collect(),
        ),
        (Type::Text, Value::String(text)) => references
            .iter()
            .find(|reference| reference.matches(name, text))
            .map_or(Output::Text(text), |reference| reference.source.to_output()),
        _ => value.into(),
    }
}
