//! The kind `HelmRelease`, which stands for a [`Release`].

use std::time::Duration;

use rancher_sdk_core::model::support::create_field;
use rancher_sdk_core::model::{Field, Flags, Kind, Shape};
use serde_json::Value;

use crate::Release;

type FlagSetter = fn(Release) -> Release;

const fn build_plain_field(key: &'static str, kind: Kind, flags: &[Flags]) -> Field {
    create_field(key, key, kind, flags, None, &[])
}

pub(super) static SHAPE: Shape = Shape {
    name: "HelmRelease",
    wire_name: "",
    fields: &[
        build_plain_field("namespace", Kind::String, &[Flags::REQUIRED]),
        build_plain_field("name", Kind::String, &[Flags::REQUIRED]),
        build_plain_field("repository", Kind::String, &[Flags::REQUIRED]),
        build_plain_field("chart", Kind::String, &[Flags::REQUIRED]),
        build_plain_field("version", Kind::String, &[]),
        build_plain_field("values", Kind::Any, &[Flags::FREE_FORM]),
        build_plain_field("annotations", Kind::Map(&Kind::String), &[]),
        build_plain_field("timeoutSeconds", Kind::Int, &[]),
        create_field("wait", "wait", Kind::Bool, &[], Some("true"), &[]),
        build_plain_field("disableHooks", Kind::Bool, &[]),
        build_plain_field("disableOpenApiValidation", Kind::Bool, &[]),
        build_plain_field("skipSchemaValidation", Kind::Bool, &[]),
        build_plain_field("forceUpgrade", Kind::Bool, &[]),
        build_plain_field("cleanupOnFail", Kind::Bool, &[]),
    ],
};

/// Converts an `object` of [`SHAPE`].
pub(super) fn build_release(object: &Value) -> Release {
    let get_string = |key: &str| object[key].as_str().unwrap_or_default();
    let mut release = Release::new(get_string("repository"), get_string("chart"), get_string("namespace"))
        .with_name(get_string("name"));
    release = object["version"].as_str().into_iter().fold(release, Release::with_version);
    release = object.get("values").cloned().into_iter().fold(release, Release::with_values);
    let timeout = object["timeoutSeconds"].as_u64().map(Duration::from_secs);
    release = timeout.into_iter().fold(release, Release::with_helm_timeout);
    for (key, value) in object["annotations"].as_object().into_iter().flatten() {
        release = release.with_annotation(key, value.as_str().unwrap_or_default());
    }
    let flags: [(&str, bool, FlagSetter); 6] = [
        ("wait", false, Release::without_waiting_for_workloads),
        ("disableHooks", true, Release::without_hooks),
        ("disableOpenApiValidation", true, Release::without_open_api_validation),
        ("skipSchemaValidation", true, Release::without_schema_validation),
        ("forceUpgrade", true, Release::with_force),
        ("cleanupOnFail", true, Release::with_cleanup_on_fail),
    ];
    let set_flags = flags.into_iter().filter(|(key, value, _)| object[*key] == *value);
    set_flags.fold(release, |release, (_, _, set_flag)| set_flag(release))
}
