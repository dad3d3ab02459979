//! Write-only values.

use super::*;

const FIRST_PASSWORD: &str = "the-first-password";
const SECOND_PASSWORD: &str = "the-second-password";

async fn apply_passwords(client: &Client, user_password: &str, registry_password: &str) -> Report {
    let mut set = create_pruning_set(client);
    set.add(&client.api(), &User::builder().username("ann").password(user_password).build());
    let project = set.add(&client.api(), &build_local_project("shop"));
    let credential = RegistryCredential::default().with_username("ci").with_password(registry_password);
    let registry = Registry::builder().name("images").registries([("example.com", credential)]);
    set.add(&client.project_api(project.id()), &registry.build());
    set.apply().await
}

/// How many of the writes since the last call contain each of `FIRST` and `SECOND`.
fn take_send_counts(mock: &MockRancher) -> [usize; 2] {
    let bodies: Vec<_> = mock.writes().into_iter().map(|request| String::from_utf8(request.body).unwrap()).collect();
    mock.clear_requests();
    [FIRST_PASSWORD, SECOND_PASSWORD].map(|password| bodies.iter().filter(|body| body.contains(password)).count())
}

fn list_digests(mock: &MockRancher, report: &Report) -> String {
    let user = get_stored(mock, &format!("/v3/users/{}", get_entry_id(report, 0)));
    user["annotations"]["rancher-sdk/set"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn changed_secret_is_sent_once_and_unchanged_secret_never() {
    let (mock, client) = start_mock().await;
    for (passwords, expected_outcomes, expected_sends) in [
        ([FIRST_PASSWORD, FIRST_PASSWORD], [3, 0, 0, 0], [2, 0]),
        ([FIRST_PASSWORD, FIRST_PASSWORD], [0, 0, 0, 3], [0, 0]),
        ([FIRST_PASSWORD, SECOND_PASSWORD], [0, 1, 0, 2], [0, 1]),
        ([SECOND_PASSWORD, SECOND_PASSWORD], [0, 1, 0, 2], [0, 1]),
        ([SECOND_PASSWORD, SECOND_PASSWORD], [0, 0, 0, 3], [0, 0]),
    ] {
        let report = apply_passwords(&client, passwords[0], passwords[1]).await;
        assert_eq!((count_outcomes(&report), take_send_counts(&mock)), (expected_outcomes, expected_sends), "{report}");
        assert_contains(list_digests(&mock, &report), "hmac-sha256:");
    }
    client.with_login(rancher_sdk::Login::local("ann", SECOND_PASSWORD)).api::<User>().me().await.unwrap();
}

#[tokio::test]
async fn secret_is_sent_again_if_its_write_failed() {
    let (mock, client) = start_mock().await;
    let path =
        format!("/v3/users/{}", get_entry_id(&apply_passwords(&client, FIRST_PASSWORD, FIRST_PASSWORD).await, 0));
    for method in ["POST", "PUT"] {
        mock.inject(Fault::status(422).on(method, &path));
        assert!(apply_passwords(&client, SECOND_PASSWORD, FIRST_PASSWORD).await.check().is_err());
    }
    mock.clear_requests();
    assert_eq!(count_outcomes(&apply_passwords(&client, SECOND_PASSWORD, FIRST_PASSWORD).await), [0, 1, 0, 2]);
    assert_eq!(take_send_counts(&mock), [0, 1]);
}

#[tokio::test]
async fn adoption_and_lost_key_record_without_sending() {
    let (mock, client) = start_mock().await;
    call_mock(&mock, "POST", "/v3/users", json!({"username": "ann", "password": "the-chosen-password"}));
    let report = apply_passwords(&client, FIRST_PASSWORD, SECOND_PASSWORD).await;
    assert_contains(&report, "password: not compared");
    assert_eq!(take_send_counts(&mock), [0, 1]);

    call_mock(
        &mock,
        "DELETE",
        &format!("/v1/secrets/{}", report.get_plan().new_digest_key.as_ref().unwrap()),
        Value::Null,
    );
    assert_contains(apply_passwords(&client, FIRST_PASSWORD, SECOND_PASSWORD).await, "password: not compared");
    assert_eq!(take_send_counts(&mock), [0, 0]);
    assert_eq!(count_outcomes(&apply_passwords(&client, SECOND_PASSWORD, SECOND_PASSWORD).await), [0, 1, 0, 2]);
}

#[tokio::test]
async fn caller_without_access_to_key_uses_salted_hash() {
    let (mock, client) = start_mock().await;
    let forbidden = json!({"type": "error", "code": "Forbidden"}).to_string();
    mock.inject(
        Fault::status(403).body("application/json", forbidden).on("GET", "/v1/secrets/cattle-global-data/").always(),
    );
    for (password, expected_sends) in [(FIRST_PASSWORD, [1, 0]), (FIRST_PASSWORD, [0, 0]), (SECOND_PASSWORD, [0, 1])] {
        let mut set = ObjectSet::new(&client, "team");
        set.add(&client.api(), &User::builder().username("ann").password(password).build());
        assert_contains(list_digests(&mock, &set.apply().await), "pbkdf2-sha256:");
        assert_eq!(take_send_counts(&mock), expected_sends);
    }
}
