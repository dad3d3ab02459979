//! Describes an RKE2 cluster on EC2: a cloud credential, a machine config and two machine pools.
//!
//!     cargo run --example rke2_cluster -- [NAME] [--wait] [--destroy]
//!
//! It reads `EC2_ACCESS_KEY`, `EC2_SECRET_KEY`, `EC2_AMI`, `EC2_VPC_ID`, `EC2_SUBNET_ID` and
//! `RKE2_VERSION`. With real keys, a real Rancher starts five machines, which cost money.
//! Without them it only stores the objects.

use std::process::ExitCode;

use rancher_sdk::models::{
    Amazonec2CredentialConfig, Amazonec2MachineConfig, CloudCredential, ClusterV2, MachinePool, RkeConfig,
};
use rancher_sdk::{ApplyOptions, ObjectSet};
use rancher_sdk_examples::{Arguments, Outcome, Rancher, exit, minutes};

#[tokio::main]
async fn main() -> ExitCode {
    exit(run_example().await)
}

async fn run_example() -> Outcome {
    let arguments = Arguments::read("[NAME] [--wait] [--destroy]")?;
    let name = arguments.first_or("example-rke2");
    let rancher = Rancher::connect().await?;
    let client = &rancher.client;
    let clusters = client.api::<ClusterV2>();

    let mut set = ObjectSet::new(client, format!("rke2 cluster {name}"));
    let credential = set.add(&client.api(), &build_credential(name));
    let machine_config = build_machine_config(name);
    set.add(&client.api(), &machine_config);

    let pool = MachinePool::builder().machine_config_ref(&machine_config);
    let control_plane = pool.clone().name("control-plane").quantity(3).etcd_role(true).control_plane_role(true).build();
    let workers = pool.name("workers").quantity(2).worker_role(true).build();
    let config = RkeConfig::builder()
        .machine_global_config(serde_json::json!({"cni": "calico"}))
        .machine_pools([control_plane.clone(), workers])
        .build();
    let version = read_env_or("RKE2_VERSION", "v1.30.5+rke2r1");
    let cluster = ClusterV2::builder()
        .name(name)
        .kubernetes_version(&version)
        .cloud_credential_secret_name(credential.id())
        .rke_config(config)
        .build();
    set.add(&clusters, &cluster);

    let report = if arguments.has("--destroy") { set.destroy(minutes(30)).await } else { set.apply().await };
    print!("{report}");
    report.check()?;
    if arguments.has("--destroy") {
        return Ok(());
    }

    let smaller = ClusterV2::builder()
        .name(name)
        .kubernetes_version(version)
        .rke_config(RkeConfig::builder().machine_pools([control_plane]).build())
        .build();
    println!(
        "\nWith the workers left out, an apply would leave the cluster {}.",
        clusters.diff(&smaller).await?.outcome
    );
    print!("With drop_pools:\n{}", clusters.diff_with(&smaller, ApplyOptions::default().drop_pools()).await?);

    if arguments.has("--wait") {
        clusters.wait_ready(name, minutes(30)).await?;
        println!("Cluster {name} is ready.");
    }
    Ok(())
}

fn read_env_or(name: &str, default: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| default.to_owned())
}

fn build_credential(name: &str) -> CloudCredential {
    let keys = Amazonec2CredentialConfig::builder()
        .access_key(read_env_or("EC2_ACCESS_KEY", "example-access-key"))
        .secret_key(read_env_or("EC2_SECRET_KEY", "example-secret-key"))
        .build();
    CloudCredential::builder().name(name).driver_config(keys).build()
}

fn build_machine_config(name: &str) -> Amazonec2MachineConfig {
    Amazonec2MachineConfig::builder()
        .name(name)
        .ami(read_env_or("EC2_AMI", "ami-example"))
        .region("eu-north-1")
        .zone("a")
        .vpc_id(read_env_or("EC2_VPC_ID", "vpc-example"))
        .subnet_id(read_env_or("EC2_SUBNET_ID", "subnet-example"))
        .security_group(["rancher-nodes"])
        .instance_type("t3.large")
        .build()
}
