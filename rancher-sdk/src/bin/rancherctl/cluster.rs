//! `cluster import` and `kubeconfig`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use rancher_sdk::manifests::Query;
use rancher_sdk::models::{Cluster, ClusterProxyConfigV2};
use rancher_sdk::{Client, ErrorKind, Kubeconfig};
use rancher_sdk_core::input::{MAX_FILE_BYTES, replace_private_file, yaml};
use rancher_sdk_core::limit::read_file;

use crate::CommandResult;
use crate::apply::parse_duration;
use crate::connection::ConnectionArgs;
use crate::output::print_text;
use crate::progress::create_reporting_wait;

#[derive(clap::Subcommand)]
pub enum ClusterCommand {
    /// Register a running cluster with Rancher, and enable its proxy config. It can be repeated
    Import(ImportArgs),
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// The cluster's name in Rancher
    name: String,
    /// Install Rancher's agent through this kubeconfig's current context. Without it, print the command that does
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Wait until the cluster is ready
    #[arg(long)]
    wait: bool,
    /// Do not enable the proxy config, which lets the cluster's service account tokens through Rancher's proxy
    #[arg(long)]
    no_proxy_config: bool,
    /// How long to wait, such as 90s or 1h
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = parse_duration)]
    timeout: Duration,
}

pub async fn run_import(args: &ImportArgs, connection: &ConnectionArgs) -> CommandResult {
    let kubeconfig = args.kubeconfig.as_deref().map(read_text).transpose()?;
    let client = connection.create_client()?;
    let (clusters, cluster) = (client.api::<Cluster>(), Cluster::builder().name(&args.name).build());
    let wait = create_reporting_wait(args.timeout).with_shared_deadline();
    let imported = match &kubeconfig {
        Some(kubeconfig) => clusters.register(&cluster, kubeconfig, wait.clone()).await?,
        None => clusters.import(&cluster, wait.clone()).await?,
    };
    eprintln!("cluster {} ({}): {}", args.name, imported.id, imported.outcome);
    if kubeconfig.is_none() && !imported.cluster.is_ready() {
        eprintln!("Run this command against the cluster. It contains a token:");
        print_text(format!("{}\n", imported.registration.command.unwrap_or_default().expose()))?;
    }
    if !args.no_proxy_config {
        let result = client.api::<ClusterProxyConfigV2>().set_enabled(&imported.id, true).await;
        let applied = result.map_err(|error| match error.kind() {
            ErrorKind::Forbidden | ErrorKind::Unsupported => format!(
                "the cluster is imported, but only an administrator can enable its proxy config; \
                 to do without it, add --no-proxy-config ({error})"
            ),
            _ => format!("cannot enable the proxy config: {error}"),
        })?;
        eprintln!("proxy config: {}", applied.outcome);
    }
    if args.wait {
        let node_count = clusters.sync(&imported.id, wait).await?.nodes.len();
        eprintln!("cluster {} is ready, with {node_count} nodes", args.name);
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub struct KubeconfigArgs {
    /// The cluster's name or ID
    name: String,
    /// Write it to this file, which only its owner can read. A kubeconfig there that still works is kept
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file even if it contains something else
    #[arg(long, requires = "out")]
    force: bool,
}

pub async fn run_kubeconfig(args: &KubeconfigArgs, connection: &ConnectionArgs) -> CommandResult {
    let client = connection.create_client()?;
    let (clusters, id) = (client.api::<Cluster>(), find_cluster_id(&client, &args.name).await?);
    let Some(path) = &args.out else {
        print_text(clusters.kubeconfig(&id, None).await?.expose())?;
        return Ok(ExitCode::SUCCESS);
    };
    let saved =
        path.exists().then(|| read_text(path)).transpose()?.filter(|text| !text.is_empty()).map(Kubeconfig::new);
    if !args.force && saved.as_ref().is_some_and(|saved| !saved.is_only_for_cluster(&id)) {
        let (path, name) = (path.display(), &args.name);
        return Err(
            format!("{path} is not a kubeconfig of only the cluster {name:?}; to replace it, add --force").into()
        );
    }
    let kubeconfig = clusters.kubeconfig(&id, saved.as_ref()).await?;
    if saved.as_ref() != Some(&kubeconfig) {
        replace_private_file(path, kubeconfig.expose().as_bytes())
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn find_cluster_id(client: &Client, name: &str) -> CommandResult<String> {
    let query = Query::new("Cluster").in_clusters(rancher_sdk::manifests::ClusterSelection::Named(name.to_owned()));
    let row = query.list(client).await?.rows.pop();
    Ok(row.ok_or_else(|| format!("the server has no cluster named {name:?}"))?.id)
}

fn read_text(path: &Path) -> CommandResult<String> {
    let content =
        read_file(path, MAX_FILE_BYTES).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(yaml::decode_text(&content).map_err(|error| format!("{}: {error}", path.display()))?.into_owned())
}
