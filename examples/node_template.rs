//! Creates a cloud credential and an RKE1 node template for Amazon EC2. It needs Rancher 2.11 or older.
//!
//! `cargo run --example node_template [NAME] [--destroy]`
//!
//! The keys come from `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. No machine is created.

use std::process::ExitCode;

use rancher_sdk::mock::{MockRancher, ServerVersion};
use rancher_sdk::models::{Amazonec2Config, Amazonec2CredentialConfig, CloudCredential, NodeTemplate};
use rancher_sdk::{Client, Resource};
use rancher_sdk_examples::{Arguments, Outcome, Rancher, exit, minutes};

#[tokio::main]
async fn main() -> ExitCode {
    exit(run_example().await)
}

async fn run_example() -> Outcome {
    let arguments = Arguments::read("[NAME] [--destroy]")?;
    let name = arguments.first_or("small");
    let rancher = Rancher::connect_or(MockRancher::builder().version(ServerVersion::V2_11)).await?;
    if arguments.has("--destroy") {
        delete_template(&rancher.client, name).await
    } else {
        create_template(&rancher.client, name).await
    }
}

async fn create_template(client: &Client, name: &str) -> Outcome {
    let templates = client.api::<NodeTemplate>();
    // On a server without node templates this call fails, before the credential is created.
    templates.find_by_name(name).await?;

    let key = |variable| std::env::var(variable).unwrap_or_else(|_| "example".to_owned());
    let keys = Amazonec2CredentialConfig::builder()
        .access_key(key("AWS_ACCESS_KEY_ID"))
        .secret_key(key("AWS_SECRET_ACCESS_KEY"));
    let credential =
        client.api().apply(&CloudCredential::builder().name(name).driver_config(keys.build()).build()).await?;
    let credential_id = credential.object.id().unwrap_or_default();
    println!("cloud credential {credential_id} {}", credential.outcome);

    let machine = Amazonec2Config::builder()
        .ami("ami-0123456789abcdef0")
        .region("eu-north-1")
        .security_group(["rancher-nodes"])
        .subnet_id("subnet-01234567")
        .vpc_id("vpc-01234567")
        .zone("a")
        .instance_type("t3.medium")
        .root_size("32")
        .build();
    let template = NodeTemplate::builder().name(name).driver_config(machine).cloud_credential_id(credential_id).build();
    let template = templates.apply(&template).await?;
    println!("node template {} {}", template.object.id().unwrap_or_default(), template.outcome);
    Ok(())
}

async fn delete_template(client: &Client, name: &str) -> Outcome {
    let (templates, credentials) = (client.api::<NodeTemplate>(), client.api::<CloudCredential>());
    if let Some(id) = templates.find_by_name(name).await?.and_then(|template| template.id) {
        templates.delete_when_unused(&id, minutes(10)).await?;
        println!("node template {id} deleted");
    }
    if let Some(id) = credentials.find_by_name(name).await?.and_then(|credential| credential.id) {
        credentials.delete_and_wait(&id, minutes(1)).await?;
        println!("cloud credential {id} deleted");
    }
    Ok(())
}
