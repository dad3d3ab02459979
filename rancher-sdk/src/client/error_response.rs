//! Classifies the error responses of the APIs that Rancher serves, each of which has its own body format.

use serde_json::Value;

use crate::{Error, ErrorKind};

const NO_SUCH_TYPE: &str = "the server does not serve this type or path: its version does not support it, its driver is inactive, or the user has no permission for it";

pub(super) fn classify_error(error: Error, body: &str) -> Error {
    // Parsed as a `Value`, because `/v1` sends duplicate keys, which a derived struct rejects.
    match serde_json::from_str::<Value>(body) {
        Ok(body) if body.is_object() => classify_json_error(error, &body),
        _ => classify_text_error(error),
    }
}

fn classify_json_error(error: Error, body: &Value) -> Error {
    // The first pointer is for `/v3` and `/v1`, the second for the cluster router, the third for Kubernetes.
    let find_string = |pointers: &[&str]| {
        pointers.iter().filter_map(|pointer| body.pointer(pointer)?.as_str()).find(|string| !string.is_empty())
    };
    let code = find_string(&["/code", "/Code/Code", "/reason"]);
    let field = find_string(&["/fieldName", "/FieldName", "/details/causes/0/field"]);
    let message = find_string(&["/message", "/Message"]).unwrap_or(match code {
        Some("MissingRequired") => "a value is required",
        Some("NotUnique") => "the value is already in use",
        _ => "",
    });
    let error =
        error.with_code(code).with_field(field).with_message(message).with_details(body.get("details").cloned());
    match (error.kind(), code) {
        (ErrorKind::NotFound, _) if message.starts_with("failed to find schema") => error
            .with_kind(ErrorKind::Unsupported)
            .with_message(format!("this server version does not support the type: {message}")),
        // The Kubernetes proxy treats a request with an unknown token as anonymous.
        (ErrorKind::Forbidden, _) if message.contains("\"system:unauthenticated\"") => {
            error.with_kind(ErrorKind::Unauthorized)
        }
        // The webhook responds with 401 to an authenticated user who may not use a cloud credential or fleet workspace.
        (ErrorKind::Unauthorized, _) if message.contains("admission webhook") => error.with_kind(ErrorKind::Forbidden),
        (ErrorKind::Conflict, _) if is_duplicate_binding(message) => error.with_kind(ErrorKind::AlreadyExists),
        (_, Some("ActionNotAvailable")) => error.with_kind(ErrorKind::Unsupported),
        (_, Some("AlreadyExists" | "NotUnique")) => error.with_kind(ErrorKind::AlreadyExists),
        // `/v3` reports a cluster that does not exist as unavailable.
        (_, Some("ClusterUnavailable"))
            if message.starts_with("clusters.management.cattle.io ") && message.ends_with(" not found") =>
        {
            error.with_kind(ErrorKind::NotFound)
        }
        (_, Some("ClusterUnavailable")) => error.with_kind(ErrorKind::Offline),
        (ErrorKind::Server, _) if is_tunnel_error(message) => error.with_kind(ErrorKind::Offline),
        // `/v1` drops its SQL cache of a type whose definition changes, and fails the calls that were waiting for it.
        (ErrorKind::Server, _) if message.contains("cache context canceled") => error.with_kind(ErrorKind::Unavailable),
        _ => error,
    }
}

fn classify_text_error(error: Error) -> Error {
    let is_downstream = error.url().is_some_and(|url| url.contains("/k8s/clusters/"));
    match error.kind() {
        // A missing object is always reported in JSON.
        ErrorKind::NotFound => error.with_kind(ErrorKind::Unsupported).with_message(NO_SUCH_TYPE),
        // An invalid token is also reported in JSON, so this 401 is a permission error that a new login cannot fix.
        ErrorKind::Unauthorized if is_downstream && error.message().is_empty() => {
            error.with_kind(ErrorKind::Forbidden).with_message("the user has no permission to access this cluster")
        }
        ErrorKind::Server if is_tunnel_error(error.message()) => error.with_kind(ErrorKind::Offline),
        _ => error,
    }
}

fn is_duplicate_binding(message: &str) -> bool {
    ["duplicate prtb not allowed", "duplicate crtb not allowed"].iter().any(|reason| message.contains(reason))
}

fn is_tunnel_error(message: &str) -> bool {
    ["lost connection to cluster", "failed to find Session", "cluster agent disconnected"]
        .iter()
        .any(|pattern| message.contains(pattern))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Method, StatusCode};

    fn classify_response(status: u16, body: &str) -> Error {
        let status = StatusCode::from_u16(status).unwrap();
        let url = "https://example.com/k8s/clusters/c-1/v1/x".to_owned();
        classify_error(
            Error::new(ErrorKind::from_status(status), body).with_status(status).with_request(Method::GET, url),
            body,
        )
    }

    #[test]
    fn classify_error_parses_each_body_format() {
        use ErrorKind::*;
        let cases = [
            (422, r#"{"code":"NotUnique","message":"m","status":422}"#, AlreadyExists, Some("NotUnique")),
            (409, r#"{"type":"error","code":"Conflict","message":"m","type":"error"}"#, Conflict, Some("Conflict")),
            (401, r#"{"type":"error","status":"401","message":"m"}"#, Unauthorized, None),
            (503, r#"{"Code":{"Code":"ClusterUnavailable"},"Message":"m"}"#, Offline, Some("ClusterUnavailable")),
            (404, r#"{"kind":"Status","message":"m","reason":"NotFound","code":404}"#, NotFound, Some("NotFound")),
            (503, "m", Unavailable, None),
        ];
        for (status, body, kind, code) in cases {
            let error = classify_response(status, body);
            assert_eq!((error.kind(), error.code(), error.message()), (kind, code, "m"), "{body}");
        }
    }

    #[test]
    fn classify_error_corrects_misleading_statuses() {
        assert_eq!(classify_response(404, "").kind(), ErrorKind::Unsupported);
        assert_eq!(classify_response(404, r#"{"message":"failed to find schema x"}"#).kind(), ErrorKind::Unsupported);
        assert!(
            classify_response(500, r#"{"message":"cachefor x: cache context canceled while waiting"}"#).is_retryable()
        );
        assert_eq!(classify_response(401, "").kind(), ErrorKind::Forbidden);
        assert_eq!(classify_response(500, "lost connection to cluster: no session").kind(), ErrorKind::Offline);
    }
}
