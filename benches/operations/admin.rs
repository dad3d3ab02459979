//! Settings, tokens, drivers and providers. Only a setting and the caller's tokens grow with the size.

use futures::future::try_join_all;
use rancher_sdk::models::*;
use rancher_sdk::{Error, FirstLogin, Login, Wait};

use crate::{Bench, BenchResult};

const PASSWORD: &str = "the-bench-password";

pub async fn measure_admin(bench: &Bench) -> BenchResult {
    let Bench { client, size, timer, .. } = bench;
    let version = timer.time("server_version", client.server_version()).await?;
    let settings = client.api::<Setting>();
    timer.time("setting: set", settings.set("bench", &"x".repeat(size * 100))).await?;
    timer.time("setting: value", settings.value("bench")).await?;
    timer.time("setting: reset", settings.reset("bench")).await?;

    let (features, drivers) = (client.api::<Feature>(), client.api::<NodeDriver>());
    for on in [true, false] {
        timer
            .time(&format!("feature: set {on}"), features.set("unsupported-storage-drivers", on, Wait::default()))
            .await?;
    }
    for on in [false, true] {
        timer
            .time(&format!("driver: set_active {on}"), drivers.set_active("digitalocean", on, Wait::default()))
            .await?;
    }
    let github = client.api::<AuthConfigGithub>();
    let config = AuthConfigGithub::builder().client_id("id").client_secret("secret").build();
    timer.time("provider: apply", github.apply(&config)).await?;
    timer.time("provider: config", github.config()).await?;
    timer.time("provider: disable", github.disable()).await?;

    measure_tokens(bench).await?;
    if version.starts_with("v2.11.") {
        measure_templates(bench).await?;
    }
    match &bench.mock {
        Some(mock) => measure_mock_only_operations(bench, mock.password()).await,
        None => Ok(()),
    }
}

async fn measure_tokens(Bench { client, size, timer, .. }: &Bench) -> BenchResult {
    let user = client.api().create(&User::builder().username("bench-tokens").password(PASSWORD).build()).await?;
    let id = user.id.unwrap_or_default();
    let binding = GlobalRoleBinding::builder().global_role_id("user").build().with_user_id(&id);
    client.api().create_and_wait(&binding, Wait::default()).await?;

    let session =
        client.with_token(timer.time("log_in", client.log_in(&Login::local("bench-tokens", PASSWORD))).await?);
    let (tokens, blank) = (session.api::<Token>(), Token::default());
    let mut created = timer.time("create tokens", try_join_all((0..*size).map(|_| tokens.create(&blank)))).await?;
    timer.time("list tokens", tokens.list().into_vec()).await?;
    let own = client.with_token(created.pop().and_then(|token| token.token).ok_or("no token")?);
    timer.time("rotate_token", own.rotate_token(async |_| Ok::<_, Error>(()))).await?;
    timer.time("change_password", own.api::<User>().change_password(PASSWORD, "another-bench-password")).await?;
    timer.time("log_out", session.log_out()).await?;
    Ok(client.api::<User>().delete_and_wait(&id, Wait::default()).await?)
}

async fn measure_templates(Bench { client, timer, .. }: &Bench) -> BenchResult {
    let nodes = client.api::<NodeTemplate>();
    let machine = DigitaloceanConfig::default().with_access_token("secret");
    let node = nodes.create(&NodeTemplate::builder().name("bench").driver_config(machine).build()).await?;
    timer.time("delete_when_unused", nodes.delete_when_unused(&node.id.unwrap_or_default(), Wait::default())).await?;

    let (templates, revisions) = (client.api::<ClusterTemplate>(), client.api::<ClusterTemplateRevision>());
    let template = templates.create(&ClusterTemplate::builder().name("bench").build()).await?.id.unwrap_or_default();
    let config = ClusterSpecBase::builder().rancher_kubernetes_engine_config(Rke1Config::default()).build();
    let revision = ClusterTemplateRevision::builder().cluster_config(config).cluster_template_id(&template);
    let revision = revisions.create(&revision.name("one").build()).await?.id.unwrap_or_default();
    timer.time("make_default", revisions.make_default(&revision)).await?;
    Ok(templates.delete_and_wait(&template, Wait::default()).await?)
}

/// These need the administrator's password, a directory, or a feature that takes a restart.
async fn measure_mock_only_operations(Bench { client, timer, .. }: &Bench, password: &str) -> BenchResult {
    timer.time("first_login", client.first_login(&FirstLogin::new(password, PASSWORD), Wait::default())).await?;

    let config = AuthConfigOpenLdap::builder().servers(["localhost"]).service_account_distinguished_name("cn=bench");
    let config = config.service_account_password("secret").user_search_base("dc=example").build();
    timer.time("test_and_enable", client.api().test_and_enable(&config, "bench", PASSWORD)).await?;

    let clients = client.api::<OidcClient>();
    let created = clients.create(&OidcClient::builder().redirect_uris(["https://localhost"]).build()).await?;
    timer.time("client_secret", clients.client_secret(&created.id.unwrap_or_default(), Wait::default())).await?;
    Ok(())
}
