//! One deadline covers all requests of a call.

use std::time::Instant;

use rancher_sdk::mock::Fault;
use rancher_sdk::models::{CloudCredential, LinodeCredentialConfig};
use rancher_sdk::{Check, ErrorKind, ListParams};

use crate::*;

const DEADLINE: Duration = Duration::from_millis(500);
/// One delayed response arrives before [`DEADLINE`], and two consecutive ones do not.
const RESPONSE_DELAY: Duration = Duration::from_millis(300);

fn create_client_with_deadline(mock: &MockRancher) -> Client {
    create_client_builder(mock).token(mock.token()).deadline(DEADLINE).build().unwrap()
}

#[track_caller]
fn assert_deadline_exceeded<T: std::fmt::Debug>(result: rancher_sdk::Result<T>) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout, "{error}");
    assert!(error.message().contains("500ms after the call started") && error.url().is_some(), "{error}");
}

#[tokio::test]
async fn deadline_covers_all_pages_of_list() {
    let (mock, _) = start_mock().await;
    (0..4).for_each(|index| seed_config_map(&mock, &format!("map-{index}")));
    mock.inject(Fault::delay(RESPONSE_DELAY).always());
    let config_maps = get_config_map_api(&create_client_with_deadline(&mock));
    assert_deadline_exceeded(config_maps.list_with(ListParams::default().page_size(1)).into_vec().await);
}

#[tokio::test]
async fn deadline_covers_read_and_write_of_each_change() {
    let (mock, _) = start_mock().await;
    ["applied", "updated", "edited"].iter().for_each(|name| seed_config_map(&mock, name));
    mock.inject(Fault::delay(RESPONSE_DELAY).always());
    let config_maps = get_config_map_api(&create_client_with_deadline(&mock));

    assert_deadline_exceeded(config_maps.apply(&build_config_map("applied", &[("key", "value")])).await);
    assert_deadline_exceeded(config_maps.update("updated", &build_config_map("updated", &[("key", "value")])).await);
    let add_key = |config_map: &mut ConfigMapV2| drop(config_map.data_mut().insert("key".into(), "value".into()));
    assert_deadline_exceeded(config_maps.edit("edited", add_key).await);
}

#[tokio::test]
async fn deadline_covers_driver_activation() {
    let mock = MockRancher::builder().lag(1_000_000).start().await;
    let config = LinodeCredentialConfig::builder().token("secret").build();
    let credential = CloudCredential::builder().name("linode").driver_config(config).build();
    assert_deadline_exceeded(create_client_with_deadline(&mock).api().create(&credential).await);
}

#[tokio::test]
async fn deadline_does_not_limit_wait() {
    let (mock, _) = start_mock().await;
    let start_time = Instant::now();
    let check =
        |_: &Cluster| if start_time.elapsed() > DEADLINE * 2 { Check::Done(()) } else { Check::pending("early") };
    let cluster = create_client_with_deadline(&mock).api().wait_until("local", build_wait(), check).await.unwrap();
    assert_eq!(cluster.id.as_deref(), Some("local"));
}
