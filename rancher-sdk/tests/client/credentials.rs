//! Logins, credential sources and token rotation.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use rancher_sdk::mock::Fault;
use rancher_sdk::models::{Principal, Token};
use rancher_sdk::{Error, ErrorKind, Secret};

use crate::*;

async fn read_local_cluster(client: &Client) -> Result<(), ErrorKind> {
    client.api::<Cluster>().get("local").await.map(drop).map_err(|error| error.kind())
}

#[tokio::test]
async fn expired_session_causes_one_login_for_concurrent_requests() {
    for version in VERSIONS {
        let (mock, _) = start_mock_version(version).await;
        let client = create_client_builder(&mock).login("admin", mock.password()).build().unwrap();
        read_local_cluster(&client).await.unwrap();
        let one_login = take_writes(&mock);
        client.log_out().await.unwrap();
        mock.clear_requests();
        assert_eq!(join_all((0..20).map(|_| read_local_cluster(&client))).await, [Ok(()); 20]);
        assert_eq!(take_writes(&mock), one_login);
    }
}

#[tokio::test]
async fn wrong_password_causes_one_login_attempt() {
    let (mock, _) = start_mock().await;
    let client = create_client_builder(&mock).login("admin", "wrong").build().unwrap();
    assert_eq!(join_all((0..20).map(|_| read_local_cluster(&client))).await, [Err(ErrorKind::Unauthorized); 20]);
    assert_eq!(take_writes(&mock), ["POST /v1-public/login"]);
}

#[tokio::test]
async fn credential_source_is_called_once_per_rejection() {
    let (mock, _) = start_mock().await;
    let (valid_token, calls) = (format!("{}\n", mock.token()), Arc::new(AtomicUsize::new(0)));
    let count = calls.clone();
    let source = move || {
        let call = count.fetch_add(1, Ordering::Relaxed);
        std::future::ready(Ok(Secret::new(if call < 2 { format!("token-old:{call}") } else { valid_token.clone() })))
    };
    let client = create_client_builder(&mock).credentials(source).build().unwrap();
    assert_eq!(
        [read_local_cluster(&client).await, read_local_cluster(&client).await, read_local_cluster(&client).await],
        [Err(ErrorKind::Unauthorized), Ok(()), Ok(())]
    );
    assert_eq!(calls.load(Ordering::Relaxed), 3);
}

#[tokio::test]
async fn rotate_token_deletes_previous_token_only_after_verify_and_save() {
    let (mock, admin) = start_mock().await;
    let old =
        admin.api().create(&Token::default().with_description("ci").with_ttl(3_600_000)).await.unwrap().token.unwrap();
    let client = admin.with_token(old.clone());
    let count_tokens = async || admin.api::<Token>().list().into_vec().await.unwrap().len();
    let initial_count = count_tokens().await;

    client.rotate_token(async |_| Err(Error::new(ErrorKind::Failed, "the vault is sealed"))).await.unwrap_err();
    mock.inject(Fault::status(401).on("GET", "/v3/tokens/").after(1));
    client
        .rotate_token(async |_| -> Result<(), Error> { panic!("save was called with an invalid token") })
        .await
        .unwrap_err();
    assert_eq!(
        (read_local_cluster(&admin.with_token(old.clone())).await, count_tokens().await),
        (Ok(()), initial_count)
    );

    let saved = Mutex::new(None);
    let save = async |token| {
        *saved.lock().unwrap() = Some(token);
        Ok::<_, Error>(())
    };
    let new = client.rotate_token(save).await.unwrap();
    assert_eq!(
        (new.description.unwrap(), new.ttl, new.token),
        ("ci".into(), Some(3_600_000), saved.into_inner().unwrap())
    );
    assert_eq!(
        [read_local_cluster(&client).await, read_local_cluster(&admin.with_token(old)).await],
        [Ok(()), Err(ErrorKind::Unauthorized)]
    );
}

#[tokio::test]
async fn rotate_token_accepts_session_token() {
    let (mock, admin) = start_mock().await;
    let session = admin.log_in(&rancher_sdk::Login::local("admin", mock.password())).await.unwrap();
    admin.with_token(session.clone()).rotate_token(async |_| Ok::<_, Error>(())).await.unwrap();
    assert_eq!(read_local_cluster(&admin.with_token(session)).await, Err(ErrorKind::Unauthorized));
}

#[tokio::test]
async fn find_user_requires_exact_name() {
    let (_mock, client) = start_mock().await;
    let principals = client.api::<Principal>();
    let id = principals.find_user("admin").await.unwrap().unwrap().id.unwrap();
    assert_eq!(principals.get(&id).await.unwrap().login_name.unwrap(), "admin");
    assert_eq!(
        (principals.search_users("adm").await.unwrap().len(), principals.find_user("adm").await.unwrap()),
        (1, None)
    );
}
