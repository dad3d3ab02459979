//! `mock`.

use std::time::Duration;

use rancher_sdk::mock::MockRancher;
use serde_json::json;

use crate::CommandResult;
use crate::output::print_text;

const EXAMPLE_REPOSITORY_URL: &str = "https://charts.example.com";
/// How often the controllers run while no request arrives.
const CONTROLLER_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct MockArgs {
    /// Leave an imported cluster pending, as if its agent had not been installed
    #[arg(long)]
    no_auto_connect: bool,
}

pub async fn run_mock(args: &MockArgs) -> CommandResult {
    let mock = MockRancher::builder().lag(0).auto_connect(!args.no_auto_connect).start().await;
    for version in ["1.0.0", "1.1.0"] {
        mock.publish_chart(
            EXAMPLE_REPOSITORY_URL,
            json!({"name": "hello", "version": version}),
            json!({"replicas": 1}),
        );
    }
    eprintln!("An in-memory Rancher is running until Ctrl-C. Run this in another shell:");
    print_text(format!("export RANCHER_URL={} RANCHER_TOKEN_KEY={}\n", mock.url(), mock.token()))?;
    loop {
        tokio::time::sleep(CONTROLLER_INTERVAL).await;
        mock.step();
        mock.clear_requests();
    }
}
