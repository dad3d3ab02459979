//! Fetches the API server's version, using only the kubeconfig.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;

use crate::error::OrError;
use crate::remote::transport::Tls;
use crate::storage::{Item, Storage};
use crate::{Error, ErrorKind, Hint, Result};

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
struct Kubeconfig {
    clusters: Vec<NamedCluster>,
    users: Vec<NamedUser>,
}

#[derive(Deserialize)]
struct NamedCluster {
    cluster: ClusterEntry,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ClusterEntry {
    server: Option<String>,
    certificate_authority_data: Option<String>,
}

#[derive(Deserialize)]
struct NamedUser {
    user: UserEntry,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct UserEntry {
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionInfo {
    git_version: Option<String>,
}

/// Returns the `gitVersion` of the API server in the stored kubeconfig. It connects directly, not over SSH.
///
/// # Errors
/// If the kubeconfig is missing or malformed, or the request fails.
pub async fn fetch_server_version(storage: &dyn Storage) -> Result<String> {
    let invalid = |problem| Error::new(ErrorKind::State, format!("{} {problem}", storage.location(Item::Kubeconfig)));
    let text = storage.load(Item::Kubeconfig).await?;
    let text = text.ok_or_else(|| invalid("is missing").with_hint(Hint::RecoverKubeconfig))?;
    let malformed = || invalid("is not a kubeconfig with an embedded certificate and key");
    let kubeconfig: Kubeconfig = serde_saphyr::from_slice(&text).map_err(|_| malformed())?;
    let (cluster, user) = kubeconfig.clusters.first().zip(kubeconfig.users.first()).ok_or_else(malformed)?;
    let (cluster, user) = (&cluster.cluster, &user.user);
    let decode_pem = |data: &Option<String>| {
        data.as_ref().and_then(|data| String::from_utf8(BASE64_STANDARD.decode(data).ok()?).ok()).ok_or_else(malformed)
    };
    let tls = Tls::new(
        &decode_pem(&cluster.certificate_authority_data)?,
        &decode_pem(&user.client_certificate_data)?,
        &decode_pem(&user.client_key_data)?,
    )?;
    let url = format!("{}/version", cluster.server.as_ref().ok_or_else(malformed)?.trim_end_matches('/'));
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls.to_client_config()).timeout(TIMEOUT);
    let request = async { client.build()?.get(url).send().await?.error_for_status()?.json::<VersionInfo>().await };
    let version = request.await.or_error(ErrorKind::Kubernetes, "cannot get the API server's version")?;
    Ok(version.git_version.unwrap_or_else(|| "unknown".to_owned()))
}
