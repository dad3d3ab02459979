//! API errors, and their response format in each of Rancher's APIs.

use serde_json::{Value, json};

use super::json::Json;
use super::message::{Request, Response};
use super::store::Key;

pub(super) type ApiResult<T = Response> = Result<T, ApiError>;

#[derive(Debug)]
pub(super) struct ApiError {
    status: u16,
    code: &'static str,
    message: String,
    from_field: Option<String>,
    /// The object's name and resource plural. Only the Kubernetes API reports them, under `details`.
    details: Option<(String, &'static str)>,
}

impl ApiError {
    pub fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), from_field: None, details: None }
    }

    /// Creates a `/v3` validation error for `field`.
    pub fn from_field(code: &'static str, field: &str, message: impl Into<String>) -> Self {
        Self { from_field: Some(field.to_owned()), ..Self::new(422, code, message) }
    }

    pub fn not_found(key: &Key) -> Self {
        Self::from_key(key, 404, "NotFound", "not found")
    }

    pub fn from_key(key: &Key, status: u16, code: &'static str, reason: &str) -> Self {
        let message = format!("{} {:?} {reason}", key.resource.append_group(key.resource.plural), key.name);
        Self { details: Some((key.name.clone(), key.resource.plural)), ..Self::new(status, code, message) }
    }

    pub fn forbidden(key: &Key, user: &str) -> Self {
        Self::from_key(key, 403, "Forbidden", &format!("is forbidden to user {user:?}"))
    }

    pub fn method_not_allowed(method: &http::Method) -> Self {
        Self::new(405, "MethodNotAllow", format!("Method {method} not supported"))
    }

    pub fn invalid_action(action: &str) -> Self {
        Self::new(422, "InvalidAction", format!("Invalid action: {action}"))
    }

    pub fn into_norman_response(self) -> Response {
        let Self { status, code, message, .. } = self;
        let mut body =
            json!({"baseType": "error", "type": "error", "status": status, "code": code, "message": message});
        if let Some(field) = self.from_field {
            body.put(&["fieldName"], field);
        }
        Response::from_json(status, body)
    }

    /// Steve writes the key `type` twice, which a `Value` cannot represent, so the body is formatted as a string.
    pub fn into_steve_response(self) -> Response {
        let (status, code, message) = (self.status, json!(self.code), json!(self.message));
        let rest = format!(r#""code":{code},"message":{message},"status":{status},"type":"error""#);
        Response::from_json(status, format!(r#"{{"type":"error","links":{{}},{rest}}}"#))
    }

    pub fn into_kubernetes_response(self) -> Response {
        let mut body = json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
            "message": self.message, "reason": self.code, "code": self.status,
        });
        if let Some((name, kind)) = self.details {
            body.put(&["details"], json!({"name": name, "kind": kind}));
        }
        Response::from_json(self.status, body)
    }

    /// The proxy to downstream clusters sends a JSON body with the content type `text/plain`.
    pub fn into_proxy_response(self) -> Response {
        let code = json!({"Code": self.code, "Status": self.status});
        let body = json!({"Code": code, "Message": self.message, "Cause": null, "FieldName": ""});
        Response::from_text(self.status, body.to_string())
    }
}

/// Returns the 401 response of Rancher's authentication filter, in which `status` is a string.
pub(super) fn build_unauthenticated_response() -> Response {
    Response::from_json(
        401,
        json!({"type": "error", "status": "401", "message": "Unauthorized 401: must authenticate"}),
    )
}

impl Request {
    /// Parses the body, and fails unless it is a JSON object.
    pub(super) fn parse_json_object(&self) -> ApiResult<Value> {
        let create_error = || ApiError::new(422, "InvalidBodyContent", "the body is not a JSON object");
        Some(self.json()).filter(Value::is_object).ok_or_else(create_error)
    }
}
