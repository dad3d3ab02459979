//! Reads client settings from the Terraform provider's environment variables and the Rancher CLI's config file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rancher_sdk_core::http::decode_json;
use rancher_sdk_core::limit::read_file;
use rancher_sdk_core::text::strip_json_comments;
use serde::Deserialize;

use super::ClientBuilder;
use crate::Result;
use crate::error::build_input_error;

/// In bytes. Far above the size of a real file, including its cached kubeconfigs.
const MAX_CLI_CONFIG_BYTES: usize = 32 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CliConfig {
    servers: Option<BTreeMap<String, CliServer>>,
    current_server: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CliServer {
    url: Option<String>,
    token_key: Option<String>,
    access_key: Option<String>,
    secret_key: Option<String>,
    cacert: Option<String>,
    proxy_url: Option<String>,
    http_timeout_seconds: Option<u64>,
}

impl ClientBuilder {
    /// Reads the Terraform provider's environment variables. An empty variable counts as unset.
    ///
    /// | Variable | Content |
    /// | --- | --- |
    /// | `RANCHER_URL` | The server's URL. |
    /// | `RANCHER_TOKEN_KEY` | An API token. |
    /// | `RANCHER_ACCESS_KEY`, `RANCHER_SECRET_KEY` | The token's name and secret, used if `RANCHER_TOKEN_KEY` is unset. |
    /// | `RANCHER_CA_CERTS` | The PEM text of a private CA. |
    /// | `RANCHER_INSECURE` | `true` disables certificate verification. |
    pub fn from_env() -> Result<Self> {
        Self::from_variables(&|name| std::env::var(name).ok())
    }

    fn from_variables(lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let read_variable = |name| trim_non_empty(lookup(name));
        let url = read_variable("RANCHER_URL").ok_or_else(|| build_input_error("RANCHER_URL is not set"))?;
        let token = select_token(
            read_variable("RANCHER_TOKEN_KEY"),
            read_variable("RANCHER_ACCESS_KEY"),
            read_variable("RANCHER_SECRET_KEY"),
        )
        .ok_or_else(|| {
            build_input_error(
                "no token is set: expected RANCHER_TOKEN_KEY, or RANCHER_ACCESS_KEY and RANCHER_SECRET_KEY",
            )
        })?;
        let is_insecure = match read_variable("RANCHER_INSECURE").map(|value| value.to_lowercase()).as_deref() {
            None | Some("false" | "f" | "0") => false,
            Some("true" | "t" | "1") => true,
            Some(value) => {
                return Err(build_input_error(format!("RANCHER_INSECURE is {value:?}, expected true or false")));
            }
        };
        let builder = Self::new(url).token(token).danger_accept_invalid_certs(is_insecure);
        Ok(read_variable("RANCHER_CA_CERTS").into_iter().fold(builder, Self::ca_certs))
    }

    /// Reads the current server from `cli2.json` in `RANCHER_CONFIG_DIR`, by default `~/.rancher`.
    pub fn from_cli_config() -> Result<Self> {
        Self::from_cli_config_file(Self::get_cli_config_path()?, None)
    }

    /// Returns the path of the Rancher CLI's `cli2.json`, which need not exist.
    pub fn get_cli_config_path() -> Result<PathBuf> {
        let directory = std::env::var_os("RANCHER_CONFIG_DIR")
            .filter(|directory| !directory.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".rancher")))
            .ok_or_else(|| build_input_error("the home directory is unknown, and RANCHER_CONFIG_DIR is not set"))?;
        Ok(directory.join("cli2.json"))
    }

    /// Reads the entry named `server`, or else the current one, from a config file of the Rancher CLI.
    pub fn from_cli_config_file(path: impl AsRef<Path>, server: Option<&str>) -> Result<Self> {
        let path = path.as_ref();
        let build_file_error = |message: String| build_input_error(format!("{}: {message}", path.display()));
        let server = read_cli_config(path).and_then(|config| config.into_server(server)).map_err(build_file_error)?;
        let url = trim_non_empty(server.url).ok_or_else(|| build_file_error("the server entry has no url".into()))?;
        let token = select_token(
            trim_non_empty(server.token_key),
            trim_non_empty(server.access_key),
            trim_non_empty(server.secret_key),
        )
        .ok_or_else(|| build_file_error("the server entry has no tokenKey, nor accessKey and secretKey".into()))?;
        let timeout = server.http_timeout_seconds.filter(|&seconds| seconds > 0).map(Duration::from_secs);
        let builder = trim_non_empty(server.cacert).into_iter().fold(Self::new(url).token(token), Self::ca_certs);
        let builder = trim_non_empty(server.proxy_url).into_iter().fold(builder, Self::proxy);
        Ok(timeout.into_iter().fold(builder, Self::timeout))
    }
}

impl CliConfig {
    fn into_server(self, name: Option<&str>) -> Result<CliServer, String> {
        let mut servers = self.servers.unwrap_or_default();
        let current = trim_non_empty(self.current_server);
        let name = name.or(current.as_deref()).ok_or("CurrentServer is not set")?;
        servers.remove(name).ok_or_else(|| format!("server {name:?} not found; Servers has {:?}", servers.keys()))
    }
}

fn read_cli_config(path: &Path) -> Result<CliConfig, String> {
    let bytes = read_file(path, MAX_CLI_CONFIG_BYTES).map_err(|error| error.to_string())?;
    let text = String::from_utf8(bytes).map_err(|error| error.to_string())?;
    decode_json(&strip_json_comments(&text)).map_err(|error| error.message().to_owned())
}

fn trim_non_empty(value: Option<String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn select_token(token_key: Option<String>, access_key: Option<String>, secret_key: Option<String>) -> Option<String> {
    token_key.or_else(|| Some(format!("{}:{}", access_key?, secret_key?)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Client;

    fn from_variables(pairs: &[(&str, &str)]) -> Result<Client> {
        let lookup = |name: &str| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        ClientBuilder::from_variables(&lookup)?.build()
    }

    fn from_file(text: &str) -> Result<Client> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        ClientBuilder::from_cli_config_file(&file, None)?.build()
    }

    async fn get_token(client: &Client) -> String {
        client.session.get_token(client).await.unwrap().unwrap().into_exposed()
    }

    #[tokio::test]
    async fn from_variables_trims_values_and_joins_key_pair() {
        let url = ("RANCHER_URL", "https://example.com/v3/");
        let variables =
            [url, ("RANCHER_TOKEN_KEY", ""), ("RANCHER_ACCESS_KEY", "a\n"), ("RANCHER_SECRET_KEY", "b\r\n")];
        let client = from_variables(&variables).unwrap();
        assert_eq!((client.url(), get_token(&client).await.as_str()), ("https://example.com", "a:b"));
        assert!(from_variables(&[url]).unwrap_err().message().contains("RANCHER_TOKEN_KEY"));
        assert!(from_variables(&[url, ("RANCHER_TOKEN_KEY", "half")]).unwrap_err().message().contains("NAME:SECRET"));
    }

    #[tokio::test]
    async fn cli_config_accepts_bom_crlf_and_comments() {
        let text = "\u{feff}---\r\n// Comment\r\n{\"Servers\": {\"one\": {\"url\": \"https://example.com/v3\",\r\n\"tokenKey\": \"a:b\", \
                    \"cacert\": \"\", \"kubeConfigs\": null}}, \"CurrentServer\": \"one\"}\r\n";
        let client = from_file(text).unwrap();
        assert_eq!((client.url(), get_token(&client).await.as_str()), ("https://example.com", "a:b"));
    }

    #[test]
    fn cli_config_error_names_cause_and_omits_content() {
        let error = from_file("{\"Servers\": {\"one\":\n\"a:hunter2\"}}").unwrap_err().to_string();
        assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
        let error = from_file(r#"{"Servers": {"one": {}}, "CurrentServer": "two"}"#).unwrap_err().to_string();
        assert!(error.ends_with(r#"server "two" not found; Servers has ["one"]"#), "{error}");
    }
}
