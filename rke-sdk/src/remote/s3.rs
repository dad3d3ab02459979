//! An S3 client for snapshots. Transfers run on the local machine, not on the hosts.

#[cfg(test)]
mod tests;

use std::error::Error as StdError;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::buffered::BufWriter;
use object_store::client::{HttpConnector, HttpRequestBody, ReqwestConnector};
use object_store::path::Path;
use object_store::{Certificate, ClientOptions, GetResult, ObjectStore, ObjectStoreExt, RetryConfig, RetryError};
use rancher_sdk_core::error_chain::iterate_causes;
use rancher_sdk_core::text::normalize_pem;
use tokio::io::AsyncWriteExt;

use super::BucketEntry;
use crate::error::OrError;
use crate::models::S3BackupConfig;
use crate::{Error, ErrorKind, Result};

const AWS: &str = "s3.amazonaws.com";
const READ_TIMEOUT: Duration = Duration::from_secs(300);
/// reqwest counts sending a request's body against the read timeout, so uploads use small parts and a long timeout.
const PART_TIMEOUT: Duration = Duration::from_mins(30);
/// S3's minimum part size. The limit of 10,000 parts still covers the largest archive.
const PART_BYTES: usize = 5 << 20;
const CONCURRENT_PARTS: usize = 4;
const REGION_LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// The snapshots under one key prefix of a bucket.
pub(crate) struct Bucket {
    store: AmazonS3,
    /// The settings of `store` with a longer timeout. A client is built from them only for an upload.
    upload_builder: AmazonS3Builder,
    name: String,
    prefix: Path,
}

fn get_non_empty(value: Option<&String>) -> Option<&str> {
    value.map(|text| text.trim()).filter(|text| !text.is_empty())
}

impl Bucket {
    /// Validates the settings. If they do not determine the region, requests it from the server.
    pub async fn open(config: &S3BackupConfig) -> Result<Self> {
        let invalid = |problem: &str| Error::new(ErrorKind::Config, format!("S3: {problem}"));
        let name = get_non_empty(config.bucket_name.as_ref()).ok_or_else(|| invalid("`bucket_name` is not set"))?;
        if !name.chars().all(|character| character.is_ascii_alphanumeric() || "-._".contains(character)) {
            return Err(invalid("`bucket_name` may only contain letters, digits, `-`, `.` and `_`"));
        }
        let prefix = Path::parse(get_non_empty(config.folder.as_ref()).unwrap_or_default().trim_matches('/'));
        let prefix = prefix.or_error(ErrorKind::Config, "S3: `folder` is not a valid key prefix")?;
        let keys =
            [&config.access_key, &config.secret_key].map(|key| get_non_empty(key.as_ref().map(|key| key.expose())));
        let builder = match keys {
            [Some(id), Some(secret)] => AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(secret),
            [None, None] => AmazonS3Builder::from_env(),
            _ => return Err(invalid("set both `access_key` and `secret_key`, or neither")),
        };
        let endpoint = get_non_empty(config.endpoint.as_ref()).unwrap_or(AWS);
        let endpoint = endpoint.trim_start_matches("https://").trim_end_matches('/');
        let (builder, bucket_url) = match endpoint {
            AWS => {
                let from_env = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
                let origin = from_env.iter().find_map(|key| builder.get_config_value(key));
                let origin = origin.unwrap_or_else(|| format!("https://{AWS}"));
                (builder, format!("{}/{name}", origin.trim_end_matches('/')))
            }
            _ if endpoint.contains('/') => {
                return Err(invalid("the endpoint must be a host and port, served over HTTPS"));
            }
            // Aliyun supports only virtual-hosted-style requests.
            _ if endpoint.ends_with(".aliyuncs.com") => {
                let url = format!("https://{name}.{endpoint}");
                (builder.with_endpoint(&url).with_virtual_hosted_style_request(true), url)
            }
            _ => (builder.with_endpoint(format!("https://{endpoint}")), format!("https://{endpoint}/{name}")),
        };
        let options = build_client_options(config)?;
        let region = match get_non_empty(config.region.as_ref()).or_else(|| parse_aws_region(endpoint)) {
            Some(region) => Some(region.to_owned()),
            None => fetch_region(&bucket_url, &options).await,
        };
        let builder = region.into_iter().fold(builder, AmazonS3Builder::with_region);
        let builder = builder.with_bucket_name(name).with_retry(RetryConfig { max_retries: 4, ..Default::default() });
        let store = build_store(builder.clone().with_client_options(options.clone()))?;
        let upload_builder = builder
            .with_client_options(options.with_read_timeout(PART_TIMEOUT))
            .with_credentials(store.credentials().clone());
        Ok(Self { store, upload_builder, name: name.to_owned(), prefix })
    }

    /// Returns the snapshot's URL, such as `s3://bucket/folder/NAME.zip`.
    pub fn get_url(&self, snapshot_name: &str) -> String {
        format!("s3://{}/{}", self.name, self.format_key(snapshot_name))
    }

    pub async fn has_snapshot(&self, snapshot_name: &str) -> Result<bool> {
        // Not HEAD, whose error responses have no body that names the cause.
        Ok(self.get_object(snapshot_name).await?.is_some())
    }

    /// Lists the snapshots, oldest first.
    pub async fn list_snapshots(&self) -> Result<Vec<BucketEntry>> {
        let listing = self.store.list_with_delimiter(Some(&self.prefix)).await;
        let mut objects = listing.map_err(|error| convert_error(&error))?.objects;
        objects.sort_by_key(|object| object.last_modified);
        let entries = objects.iter().filter_map(|object| {
            Some(BucketEntry {
                name: object.location.filename()?.strip_suffix(".zip")?.into(),
                time: jiff::Timestamp::from_second(object.last_modified.timestamp()).ok()?,
                size: object.size,
            })
        });
        Ok(entries.collect())
    }

    pub async fn delete_snapshot(&self, snapshot_name: &str) -> Result<()> {
        self.store.delete(&self.get_key(snapshot_name)?).await.map_err(|error| convert_error(&error))
    }

    /// Fails if the object exists, unless `overwrite` is set.
    pub async fn upload(
        &self,
        snapshot_name: &str,
        chunks: impl Stream<Item = io::Result<Bytes>>,
        overwrite: bool,
    ) -> Result<()> {
        if !overwrite && self.has_snapshot(snapshot_name).await? {
            return Err(Error::new(ErrorKind::Snapshot, "the object already exists"));
        }
        let store = Arc::new(build_store(self.upload_builder.clone())?);
        let mut writer = BufWriter::with_capacity(store, self.get_key(snapshot_name)?, PART_BYTES)
            .with_max_concurrency(CONCURRENT_PARTS);
        let sent = async {
            let mut chunks = pin!(chunks);
            while let Some(chunk) = chunks.try_next().await? {
                writer.put(chunk).await?;
            }
            writer.shutdown().await
        };
        let Err(error) = sent.await else { return Ok(()) };
        // S3 keeps, and bills, the parts of a multipart upload until it is aborted.
        _ = writer.abort().await;
        Err(convert_error(&error))
    }

    pub async fn download(&self, snapshot_name: &str) -> Result<Option<BoxStream<'static, Result<Bytes>>>> {
        let Some(object) = self.get_object(snapshot_name).await? else { return Ok(None) };
        Ok(Some(object.into_stream().map_err(|error| convert_error(&error)).boxed()))
    }

    async fn get_object(&self, snapshot_name: &str) -> Result<Option<GetResult>> {
        match self.store.get(&self.get_key(snapshot_name)?).await {
            Ok(object) => Ok(Some(object)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(convert_error(&error)),
        }
    }

    fn format_key(&self, snapshot_name: &str) -> String {
        format!("{}/{snapshot_name}.zip", self.prefix).trim_start_matches('/').to_owned()
    }

    fn get_key(&self, snapshot_name: &str) -> Result<Path> {
        Path::parse(self.format_key(snapshot_name)).or_error(ErrorKind::Config, "S3: the object key is invalid")
    }
}

fn build_store(builder: AmazonS3Builder) -> Result<AmazonS3> {
    builder.build().or_error(ErrorKind::Config, "S3: the settings are invalid")
}

/// S3 names a bucket's region in its response to HeadBucket, also when it redirects or denies an unsigned request.
///
/// After a failure `AWS_REGION` or `us-east-1` applies, and the first signed request reports any permanent error.
async fn fetch_region(bucket_url: &str, options: &ClientOptions) -> Option<String> {
    let client = ReqwestConnector::default().connect(&options.clone().with_timeout(REGION_LOOKUP_TIMEOUT)).ok()?;
    let response = client.execute(http::Request::head(bucket_url).body(HttpRequestBody::empty()).ok()?).await.ok()?;
    let region = response.headers().get("x-amz-bucket-region")?.to_str().ok()?;
    // The region becomes part of a host name.
    let is_valid = !region.is_empty() && region.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_valid.then(|| region.to_owned())
}

/// Reports only the innermost cause, because each object_store error repeats the text of its source.
fn convert_error(error: &(dyn StdError + 'static)) -> Error {
    let cause = iterate_causes(error).last().unwrap_or(error);
    let is_permanent = iterate_causes(error).any(|cause| {
        let status = cause.downcast_ref::<RetryError>().and_then(RetryError::status);
        status.is_some_and(|status| status.is_client_error())
            || matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
    });
    Error::new(ErrorKind::Snapshot, format!("S3: {cause}")).with_retryable(!is_permanent)
}

fn parse_aws_region(endpoint: &str) -> Option<&str> {
    endpoint.strip_suffix(".amazonaws.com")?.strip_prefix("s3")?.strip_prefix(['.', '-'])?.rsplit('.').next()
}

fn build_client_options(config: &S3BackupConfig) -> Result<ClientOptions> {
    let options = ClientOptions::new().with_timeout_disabled().with_read_timeout(READ_TIMEOUT);
    let Some(pem) = get_non_empty(config.custom_ca.as_ref()) else { return Ok(options) };
    let authorities = Certificate::from_pem_bundle(normalize_pem(pem.as_bytes()).as_bytes()).unwrap_or_default();
    if authorities.is_empty() {
        return Err(Error::new(ErrorKind::Config, "S3: `custom_ca` is not a PEM certificate"));
    }
    Ok(authorities.into_iter().fold(options.with_no_system_certificates(true), ClientOptions::with_root_certificate))
}
