//! Client-side apply. Objects are sent in waves: each wave concurrently, after those that it depends on.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::discovery::{Discovery, Location};
use super::drift::get_enforced_fields;
use super::object::{get_defined_kind, get_group, get_rank};
use super::patch::{PatchType, create_patch, strip_values};
use super::{
    ApiResponse, Error, JSON, ObjectId, Options, Transport, create_rejection, create_terminating_rejection,
    encode_segment, get_string, parse_manifest, run_concurrently, send, send_get,
};
use crate::wait::{Check, Wait, WaitError};

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// An object's annotations may total 256 KiB. This leaves room for those that controllers add.
const MAX_ANNOTATION_BYTES: usize = 252 * 1024;
const DEFINITION_POLL_INTERVAL: Duration = Duration::from_millis(100);
const DEFINITION_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const MAX_ATTEMPTS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Apply,
    Repair,
}

/// Creates or updates every object of a manifest, with the result of `kubectl apply`: fields that the last apply set
/// and this one omits are removed, and other writers' fields stay. Either tool can follow the other.
///
/// # Errors
/// Names an object that the server rejected. All other objects are still applied.
pub async fn apply<T: Transport>(transport: &T, yaml: &str, options: Options<'_>) -> Result<(), Error<T::Error>> {
    apply_objects(transport, &parse_manifest(yaml)?, options, Mode::Apply).await
}

/// Reverts the drift that [`find_drift`](super::find_drift) reports. Unlike [`apply`], it keeps controllers' values.
///
/// # Errors
/// As [`apply`], and with status 409 for an object that is still being deleted.
pub async fn repair<T: Transport>(transport: &T, yaml: &str, options: Options<'_>) -> Result<(), Error<T::Error>> {
    apply_objects(transport, &parse_manifest(yaml)?, options, Mode::Repair).await
}

async fn apply_objects<T: Transport>(
    transport: &T,
    objects: &[Value],
    options: Options<'_>,
    mode: Mode,
) -> Result<(), Error<T::Error>> {
    let (mut discovery, mut rejections, mut defined_kinds) = (Discovery::default(), vec![], vec![]);
    for wave in group_into_waves(objects, options.default_namespace) {
        discovery.load(transport, &wave).await?;
        wait_for_definitions(transport, &mut discovery, &wave, &defined_kinds).await?;
        let writes = wave.iter().map(|object| apply_object(transport, &discovery, object, options, mode));
        for (object, result) in wave.iter().zip(run_concurrently(writes).await) {
            match result {
                Ok(()) => defined_kinds.extend(get_defined_kind(object)),
                Err(error @ Error::Rejected { .. }) => rejections.push(error),
                Err(error) => return Err(error),
            }
        }
    }
    // An invalid object is reported first: its error is permanent, and can be the cause of the others.
    let is_invalid = |error: &Error<T::Error>| matches!(error, Error::Rejected { status: 400 | 422, .. });
    rejections.into_iter().min_by_key(|error| !is_invalid(error)).map_or(Ok(()), Err)
}

fn group_into_waves<'a>(objects: &'a [Value], default_namespace: &str) -> Vec<Vec<&'a Value>> {
    let mut waves = BTreeMap::<(u8, usize), Vec<&Value>>::new();
    let mut occurrences = BTreeMap::new();
    for object in objects {
        let mut id = ObjectId::from_object(object);
        // Kubernetes deletes a token Secret whose ServiceAccount does not exist yet.
        let rank = get_rank(&id.kind) + u8::from(object["type"] == "kubernetes.io/service-account-token");
        if id.namespace.is_empty() {
            id.namespace = default_namespace.into();
        }
        // An object that is declared twice is applied twice, so that the later declaration wins.
        let occurrence = *occurrences.entry(id).and_modify(|count| *count += 1).or_insert(0);
        waves.entry((rank, occurrence)).or_default().push(object);
    }
    waves.into_values().collect()
}

/// Waits until the server serves each of `defined_kinds` that `wave` uses, which is shortly after it accepts the CRD.
async fn wait_for_definitions<T: Transport>(
    transport: &T,
    discovery: &mut Discovery,
    wave: &[&Value],
    defined_kinds: &[(&str, &str)],
) -> Result<(), Error<T::Error>> {
    let mut pending = wave.to_vec();
    pending.retain(|object| defined_kinds.contains(&(get_group(object), get_string(object, "/kind"))));
    pending.retain(|object| !discovery.has_kind_of(object));
    if pending.is_empty() {
        return Ok(());
    }
    let wait = Wait::new(DEFINITION_TIMEOUT).with_poll_interval(DEFINITION_POLL_INTERVAL, DEFINITION_POLL_INTERVAL);
    let poll = || async {
        let mut latest = Discovery::default();
        latest.load(transport, &pending).await?;
        let is_served = pending.iter().all(|object| latest.has_kind_of(object));
        Ok::<_, Error<T::Error>>(if is_served { Check::Done(latest) } else { Check::pending("not served") })
    };
    match wait.poll_until("the kinds of new CRDs to be served", poll).await {
        Ok(latest) => discovery.extend(latest),
        Err(WaitError::Failed(error)) => return Err(error),
        // The objects whose kind is still missing are rejected individually.
        Err(WaitError::TimedOut(_)) => discovery.load(transport, &pending).await?,
    }
    Ok(())
}

async fn apply_object<T: Transport>(
    transport: &T,
    discovery: &Discovery,
    object: &Value,
    options: Options<'_>,
    mode: Mode,
) -> Result<(), Error<T::Error>> {
    let Some(location) = discovery.locate(object, options.default_namespace)? else {
        let reason = format!("the server has no such kind in {}", get_string(object, "/apiVersion"));
        return Err(create_rejection(&ObjectId::from_object(object), StatusCode::NOT_FOUND, reason));
    };
    let (declared, id) = (normalize_metadata(object, &location.id), &location.id);
    let query = format!("fieldManager={}&fieldValidation=Strict", encode_segment(options.field_manager));
    let mut attempt_count = 0;
    loop {
        let response = match send_get(transport, &location.path).await?.into_optional_body(id)? {
            None => {
                let (path, body) = (
                    format!("{}?{query}", location.collection),
                    annotate_last_applied(declared.clone(), &declared, None),
                );
                send(transport, Method::POST, &path, Some((JSON, &body))).await?
            }
            Some(live) if mode == Mode::Repair && is_terminating(&live) => {
                return Err(create_terminating_rejection(
                    id,
                    StatusCode::CONFLICT,
                    "the object cannot be created because it is being terminated",
                ));
            }
            Some(live) => {
                let mut previous = read_last_applied(&live);
                let fields = match mode {
                    Mode::Apply => declared.clone(),
                    Mode::Repair => get_enforced_fields(transport, id, &declared, &live).await?,
                };
                let target = annotate_last_applied(fields, &declared, Some(&live));
                if mode == Mode::Repair {
                    remove_nulls(&mut previous);
                }
                match send_patch(transport, &location, &query, &previous, &target, &live).await? {
                    Some(response) => response,
                    None => return Ok(()),
                }
            }
        };
        attempt_count += 1;
        if response.status != StatusCode::CONFLICT || attempt_count == MAX_ATTEMPTS {
            return response.into_body(id).map(drop);
        }
    }
}

/// Sends the three-way patch. Returns `None` if it is empty.
pub(super) async fn send_patch<T: Transport>(
    transport: &T,
    location: &Location,
    query: &str,
    previous: &Value,
    declared: &Value,
    live: &Value,
) -> Result<Option<ApiResponse>, Error<T::Error>> {
    let (path, mut patch_type) = (format!("{}?{query}", location.path), PatchType::select(declared));
    loop {
        let patch = create_patch(patch_type, previous, declared, live);
        if patch == json!({}) {
            return Ok(None);
        }
        let response = send(transport, Method::PATCH, &path, Some((patch_type.get_media_type(), &patch))).await?;
        if response.status != StatusCode::UNSUPPORTED_MEDIA_TYPE || patch_type == PatchType::Merge {
            return Ok(Some(response));
        }
        patch_type = PatchType::Merge;
    }
}

pub(super) fn is_terminating(live: &Value) -> bool {
    !live["metadata"]["deletionTimestamp"].is_null()
}

pub(super) fn read_last_applied(live: &Value) -> Value {
    let annotation = live["metadata"]["annotations"][LAST_APPLIED].as_str();
    annotation.and_then(|annotation| serde_json::from_str(annotation).ok()).unwrap_or_default()
}

pub(super) fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

/// Returns `object` as kubectl records it: with its effective namespace, and without the last-applied annotation.
pub(super) fn normalize_metadata(object: &Value, id: &ObjectId) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("namespace");
        metadata.extend((!id.namespace.is_empty()).then(|| ("namespace".to_owned(), id.namespace.as_str().into())));
        match metadata.entry("annotations").or_insert(Value::Null) {
            Value::Object(annotations) => _ = annotations.remove(LAST_APPLIED),
            annotations @ Value::Null => *annotations = json!({}),
            _ => {}
        }
    }
    object
}

/// Records `declared` in the last-applied annotation of `target`.
fn annotate_last_applied(mut target: Value, declared: &Value, live: Option<&Value>) -> Value {
    if live.is_some_and(|live| read_last_applied(live) == *declared) {
        return target;
    }
    let max_length = MAX_ANNOTATION_BYTES.saturating_sub(declared["metadata"]["annotations"].to_string().len());
    let encode = |record: &Value| Some(format!("{record}\n")).filter(|record| record.len() <= max_length);
    // kubectl fails on an object that is too large to record.
    let record = encode(declared).or_else(|| encode(&strip_values("", declared)));
    let annotations = target.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    if let Some(annotations) = annotations.filter(|_| record.is_some() || live.is_some()) {
        annotations.insert(LAST_APPLIED.into(), record.into());
    }
    target
}
