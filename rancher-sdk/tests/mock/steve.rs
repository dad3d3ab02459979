use rancher_sdk::mock::MockRancher;
use serde_json::json;

use crate::{create_config_map, get_json, list_ids, send_request};

async fn start_with_config_maps(sql_cache: bool) -> MockRancher {
    let mock = MockRancher::builder().sql_cache(sql_cache).start().await;
    for name in ["a", "ab", "c"] {
        create_config_map(&mock, name);
    }
    mock
}

#[tokio::test]
async fn uncached_list_honours_continue_and_matches_substrings() {
    let mock = start_with_config_maps(false).await;
    let first = get_json(&mock, "/v1/configmaps?limit=2");
    let next = first["pagination"]["next"].as_str().unwrap().trim_start_matches(&mock.url());
    assert_eq!(list_ids(&get_json(&mock, next)), ["default/c"]);
    assert_eq!(list_ids(&get_json(&mock, "/v1/configmaps?filter=metadata.name=a")), ["default/a", "default/ab"]);
    assert_eq!(list_ids(&get_json(&mock, "/v1/configmaps?filter=metadata.name='a'")), ["default/a"]);
}

#[tokio::test]
async fn sql_cache_links_to_same_page_and_matches_exactly() {
    let mock = start_with_config_maps(true).await;
    let first = get_json(&mock, "/v1/configmaps?pagesize=2&page=1");
    let next = first["pagination"]["next"].as_str().unwrap().trim_start_matches(&mock.url());
    assert_eq!(list_ids(&get_json(&mock, next)), list_ids(&first));
    assert_eq!(list_ids(&get_json(&mock, "/v1/configmaps?filter=metadata.name=a")), ["default/a"]);
    assert_eq!(list_ids(&get_json(&mock, "/v1/configmaps?sort=-metadata.name&pagesize=2&page=2")), ["default/a"]);
}

#[tokio::test]
async fn put_removes_omitted_fields() {
    let mock = MockRancher::start().await;
    let metadata = json!({"name": "a", "namespace": "default", "labels": {"a": "1"}});
    let created =
        send_request(&mock, "POST", "/v1/secrets", json!({"metadata": metadata, "stringData": {"k": "v"}, "typo": 1}));
    assert_eq!((&created["data"]["k"], created.get("typo")), (&json!("dg=="), None));

    let metadata = json!({"resourceVersion": created["metadata"]["resourceVersion"]});
    let replaced = send_request(&mock, "PUT", "/v1/secrets/default/a", json!({"metadata": metadata}));
    assert_eq!((replaced.get("data"), replaced["metadata"].get("labels")), (None, None));
}
