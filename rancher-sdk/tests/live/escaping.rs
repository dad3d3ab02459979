//! Special characters in user input are escaped in request bodies, filters and paths.

use rancher_sdk::models::*;
use rancher_sdk::{Api, Deletion, ErrorKind, ListParams, Resource};
use serde_json::json;

use crate::lifecycle::{locate_core_type, locate_management_type};
use crate::suite::{NAMESPACE, Suite, TestResult, require};

const SPECIAL_STRINGS: &[&str] =
    &["a/b?c=d&limit=0#e", "100%41 + \"it's\" \\ $(true); a,b", "two\nlines\tand é 中 🙂", "null"];

pub async fn run_cases(suite: &Suite) {
    suite.run_case("text in names and values", check_names_and_values(suite)).await;
    suite.run_case("text in IDs", check_ids(suite)).await;
}

async fn check_names_and_values(suite: &Suite) -> TestResult {
    for text in SPECIAL_STRINGS {
        let roles = suite.client.api::<GlobalRole>();
        let desired = GlobalRole::builder().name(*text).build().with_description(format!(" {text}\n"));
        let expected = json!({"displayName": text, "description": text});
        let role = suite.create_object(roles.clone(), locate_management_type("globalroles"), desired, expected).await?;
        require(
            roles.find_by_name(text).await?.is_some_and(|found| found.id() == Some(&role.id)),
            "find_by_name did not return the created role",
        )?;
        role.delete().await?;

        let maps = suite.client.cluster_api::<ConfigMapV2>(&suite.cluster).in_namespace(NAMESPACE);
        let desired = ConfigMapV2::builder().data([("key", *text)]).name("live-text").build().with_namespace(NAMESPACE);
        let map = suite
            .create_object(
                maps.clone(),
                locate_core_type(&suite.cluster, "configmaps"),
                desired,
                json!({"data": {"key": text}}),
            )
            .await?;
        let count = async |params| maps.list_with(params).into_vec().await.map(|found| found.len());
        require(
            count(ListParams::default().filter("data.key", text)).await? == 1,
            "the filter on data.key did not match the value",
        )?;
        require(count(ListParams::default().filter("metadata.name", text)).await? == 0, "a name filter matches")?;
        require(count(ListParams::default().label("mark", *text)).await? == 0, "a label filter matches")?;
        map.delete().await?;
    }
    Ok(())
}

/// Checks that an ID derived from `id` with URL syntax neither reads nor deletes the object.
async fn check_similar_ids_do_not_match<K: Resource>(api: Api<K>, id: &str) -> TestResult {
    let suffixed = ["?", "?action=remove", "#", "/", "/.", "%00", "\n", " "].map(|suffix| format!("{id}{suffix}"));
    let encoded = format!("{}%{:x}", &id[..id.len() - 1], id.as_bytes()[id.len() - 1]);
    for other in suffixed.into_iter().chain([encoded, format!("x/../{id}"), "..".to_owned(), ".".to_owned()]) {
        let is_not_transport_error = |kind| !matches!(kind, ErrorKind::Transport | ErrorKind::Connect);
        let found = api.get(&other).await.map(drop).map_err(|error| error.kind());
        require(found.is_err_and(is_not_transport_error), format!("reading {other:?}: {found:?}"))?;
        let deleted = api.delete(&other).await.map_err(|error| error.kind());
        require(
            deleted == Ok(Deletion::Absent) || deleted.is_err_and(is_not_transport_error),
            format!("deleting {other:?}: {deleted:?}"),
        )?;
    }
    api.get(id).await?;
    Ok(api.delete(id).await.map(drop)?)
}

async fn check_ids(suite: &Suite) -> TestResult {
    let settings = suite.client.api::<Setting>();
    settings.set("live-text", "one").await?;
    check_similar_ids_do_not_match(settings, "live-text").await?;

    let maps = suite.client.cluster_api::<ConfigMapV2>(&suite.cluster);
    maps.apply(&ConfigMapV2::builder().data([("a", "1")]).name("live-ids").build().with_namespace(NAMESPACE)).await?;
    check_similar_ids_do_not_match(maps, &format!("{NAMESPACE}/live-ids")).await?;

    let classes = suite.client.cluster_api::<StorageClassV2>(&suite.cluster);
    classes.apply(&StorageClassV2::builder().provisioner("example.com/a").name("live-ids").build()).await?;
    check_similar_ids_do_not_match(classes, "live-ids").await
}
