//! `rke cert`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;
use rke_sdk::Rotation;
use rke_sdk::pki::Service;

use crate::CommandResult;
use crate::approval::ApprovalArgs;
use crate::args::{ClusterArgs, GlobalArgs};

const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Replace certificates, and restart the affected components one host at a time
    Rotate {
        #[command(flatten)]
        cluster: ClusterArgs,
        /// Rotate only this service: etcd, kube-apiserver, kube-controller-manager, kube-scheduler, kube-proxy or
        /// kubelet
        #[arg(long)]
        service: Vec<Service>,
        /// Also replace the CAs, and therefore every certificate
        #[arg(long)]
        rotate_ca: bool,
        #[command(flatten)]
        approvals: ApprovalArgs,
    },
    /// Write a key and a signing request for each certificate, for an external CA to sign
    GenerateCsr {
        #[command(flatten)]
        cluster: ClusterArgs,
        /// The output directory [default: NAME_certs, next to NAME.yml]
        #[arg(long, value_name = "DIRECTORY")]
        cert_dir: Option<PathBuf>,
    },
    /// List the certificates' expiry times, and fail if one expires within --days
    Check {
        #[command(flatten)]
        cluster: ClusterArgs,
        /// The minimum remaining validity, in days
        #[arg(long, default_value_t = 30)]
        days: u16,
    },
}

pub async fn run(command: Command, global: &GlobalArgs) -> CommandResult {
    match command {
        Command::Rotate { cluster, service, rotate_ca, approvals } => {
            let rotation = match rotate_ca {
                true => Rotation::Authorities,
                false if service.is_empty() => Rotation::Leaves,
                false => Rotation::Services(service),
            };
            cluster.open(global)?.rotate_certificates_with(rotation, approvals.allow).await?;
        }
        Command::GenerateCsr { cluster, cert_dir } => {
            let requests =
                cluster.open(global)?.generate_csrs(cluster.get_certificate_directory(cert_dir.as_ref())).await?;
            for request in requests.iter().filter(|_| !global.quiet) {
                writeln!(io::stdout(), "{}", request.display())?;
            }
        }
        Command::Check { cluster, days } => return check_expiries(&cluster, days, global).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn check_expiries(cluster: &ClusterArgs, days: u16, global: &GlobalArgs) -> CommandResult {
    let expiries = cluster.open(global)?.certificate_expiries().await?;
    let days_left = |time| Timestamp::now().duration_until(time).as_secs().div_euclid(SECONDS_PER_DAY);
    if !global.quiet {
        let width = expiries.iter().map(|expiry| expiry.name.len()).max().unwrap_or_default();
        writeln!(io::stdout(), "{:width$}  {:20}  DAYS LEFT", "CERTIFICATE", "EXPIRES")?;
        for expiry in &expiries {
            writeln!(io::stdout(), "{:width$}  {}  {}", expiry.name, expiry.not_after, days_left(expiry.not_after))?;
        }
    }
    match expiries.iter().filter(|expiry| days_left(expiry.not_after) < days.into()).count() {
        0 => Ok(ExitCode::SUCCESS),
        expiring_count => {
            Err(format!("{expiring_count} of the certificates expire within {days} days; run `rke cert rotate`").into())
        }
    }
}
