//! The flags that select an S3 bucket.

use std::path::PathBuf;

use rancher_sdk_core::text::normalize_pem;
use rke_sdk::models::S3BackupConfig;

use crate::args::GlobalArgs;

#[derive(clap::Args)]
#[command(next_help_heading = "S3")]
pub struct S3Args {
    /// Use the bucket that the following flags specify instead of the config's bucket
    #[arg(long, requires = "bucket_name")]
    s3: bool,
    /// The S3 endpoint, as HOST or HOST:PORT
    #[arg(long, default_value = "s3.amazonaws.com", value_name = "HOST")]
    s3_endpoint: String,
    /// A PEM file with the only CA to trust for the endpoint
    #[arg(long, value_name = "FILE")]
    s3_endpoint_ca: Option<PathBuf>,
    /// The access key ID [default: the AWS_* variables, or this machine's IAM role]
    #[arg(long)]
    access_key: Option<String>,
    /// The secret key. Visible to other users in the process list; prefer --secret-key-file or the AWS_* variables
    #[arg(long)]
    secret_key: Option<String>,
    /// A file with the secret key, such as /dev/stdin
    #[arg(long, value_name = "FILE", conflicts_with = "secret_key")]
    secret_key_file: Option<PathBuf>,
    /// The bucket, which must exist
    #[arg(long, requires = "s3")]
    bucket_name: Option<String>,
    /// The bucket's region
    #[arg(long)]
    region: Option<String>,
    /// The key prefix in the bucket
    #[arg(long)]
    folder: Option<String>,
}

impl S3Args {
    pub fn into_bucket_config(self, global: &GlobalArgs) -> Result<Option<S3BackupConfig>, String> {
        if self.secret_key.is_some() && !global.quiet {
            eprintln!(
                "warning: --secret-key is visible to other users in the process list; use --secret-key-file, or \
                 AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            );
        }
        if !self.s3 {
            return Ok(None);
        }
        let read = |path: PathBuf| {
            let content = std::fs::read(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()));
            content.map(|content| normalize_pem(&content))
        };
        let secret_key = self.secret_key_file.map(read).transpose()?.or(self.secret_key);
        let mut bucket = S3BackupConfig::default();
        bucket.custom_ca = self.s3_endpoint_ca.map(read).transpose()?;
        (bucket.access_key, bucket.secret_key) = (self.access_key.map(Into::into), secret_key.map(Into::into));
        (bucket.endpoint, bucket.bucket_name) = (Some(self.s3_endpoint), self.bucket_name);
        (bucket.region, bucket.folder) = (self.region, self.folder);
        Ok(Some(bucket))
    }
}
