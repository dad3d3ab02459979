//! Selects the server and the credentials.

use rancher_sdk::{Client, ClientBuilder};

use crate::CommandResult;

#[derive(clap::Args)]
pub struct ConnectionArgs {
    /// Use this server of the Rancher CLI's cli2.json, and ignore RANCHER_URL
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    server: Option<String>,
}

impl ConnectionArgs {
    pub fn create_client(&self) -> CommandResult<Client> {
        let has_url = std::env::var("RANCHER_URL").is_ok_and(|url| !url.trim().is_empty());
        let builder = match &self.server {
            Some(server) => ClientBuilder::from_cli_config_file(ClientBuilder::get_cli_config_path()?, Some(server))?,
            None if has_url => ClientBuilder::from_env()?,
            None => ClientBuilder::from_cli_config().map_err(|error| {
                format!(
                    "no server is configured: set RANCHER_URL and RANCHER_TOKEN_KEY, or run `rancher login` ({error})"
                )
            })?,
        };
        Ok(builder.build()?)
    }
}
