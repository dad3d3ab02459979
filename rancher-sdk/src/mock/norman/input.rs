//! Parses a `/v3` request body: drops unknown keys, coerces types, applies defaults and checks required fields.

use rancher_sdk_core::model::{Field, Flags, Kind, Shape};
use serde_json::{Value, json};

use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::resources::DYNAMIC_SCHEMAS;
use crate::mock::store::Key;

/// Whether the field is a driver's config. The members of such a config are dynamic too.
pub(super) fn is_driver_config(field: &Field) -> bool {
    field.has_flags(Flags::DYNAMIC) && matches!(field.kind, Kind::Struct(_))
}

/// Returns whether the server's current schema includes `field`.
pub(super) fn is_served(rancher: &Rancher, field: &Field) -> bool {
    // Alibaba's credential schema is built into the server, and does not depend on a driver.
    if is_driver_config(field) && field.key != "alibabacredentialConfig" {
        return rancher.store.get(&Key::new_local(DYNAMIC_SCHEMAS, &field.key.to_lowercase())).is_some();
    }
    rancher.options.version.has_field(field)
}

pub(super) fn get_default_value(field: &Field) -> Option<Value> {
    field.server_default?.parse().ok()
}

pub(in crate::mock) struct InputParser<'a> {
    pub rancher: &'a Rancher,
    pub is_create: bool,
}

impl InputParser<'_> {
    pub fn parse_body(&self, shape: &Shape, submitted: &Value) -> ApiResult<Value> {
        let ignored = if self.is_create { Flags::NO_CREATE } else { Flags::NO_UPDATE };
        let mut parsed = json!({});
        for field in shape.fields.iter().filter(|field| is_served(self.rancher, field) && !field.has_flags(ignored)) {
            let mut value = match submitted.get(field.key) {
                Some(Value::Null) if field.has_flags(Flags::NULLABLE) => Some(Value::Null),
                Some(Value::Null) if field.server_default.is_none() => {
                    return Err(ApiError::from_field("NotNullable", field.key, ""));
                }
                None | Some(Value::Null) => None,
                Some(value) => Some(self.coerce(field, field.kind, value)?),
            };
            if self.is_create && value.as_ref().is_none_or(|value| value == "") {
                value = get_default_value(field).or(value);
            }
            if self.is_create
                && field.has_flags(Flags::REQUIRED)
                && value.as_ref().is_none_or(|value| *value == json!([]))
            {
                return Err(ApiError::from_field("MissingRequired", field.key, ""));
            }
            if let Some(value) = value {
                parsed.put(&[field.key], value);
            }
        }
        Ok(parsed)
    }

    fn coerce(&self, field: &Field, kind: Kind, value: &Value) -> ApiResult<Value> {
        let create_type_error = || ApiError::from_field("InvalidFormat", field.key, "the value has the wrong type");
        match (kind, value) {
            (Kind::Any | Kind::IntOrString, _) | (_, Value::Null) => Ok(value.clone()),
            (Kind::Struct(shape), Value::Object(_)) => self.parse_body(shape, value),
            (Kind::List(_), Value::Array(items)) if items.contains(&Value::Null) => {
                Err(ApiError::from_field("NotNullable", field.key, "Individual array values can not be null"))
            }
            (Kind::List(item), Value::Array(items)) => {
                items.iter().map(|element| self.coerce(field, *item, element)).collect()
            }
            (Kind::Map(item), Value::Object(members)) => {
                members.iter().map(|(key, member)| Ok((key.clone(), self.coerce(field, *item, member)?))).collect()
            }
            (Kind::Struct(_) | Kind::List(_) | Kind::Map(_), _) => Err(create_type_error()),
            (Kind::Bool, _) => {
                Ok(matches!(value.to_plain_string().to_lowercase().as_str(), "true" | "t" | "yes" | "y").into())
            }
            (Kind::Int | Kind::Float, _) => {
                value.to_plain_string().parse().map(Value::Number).map_err(|_| create_type_error())
            }
            _ => Ok(value.to_plain_string().trim().into()),
        }
    }
}
