//! Replaces the S3 client in a build without the feature `s3`. Opening a bucket returns an error.

use std::convert::Infallible;
use std::io;

use bytes::Bytes;
use futures::Stream;
use futures::stream::BoxStream;

use super::BucketEntry;
use crate::models::S3BackupConfig;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Bucket(Infallible);

impl Bucket {
    pub async fn open(_: &S3BackupConfig) -> Result<Self> {
        Err(Error::new(ErrorKind::Config, "snapshots on S3 need rke-sdk's feature `s3`"))
    }

    pub fn get_url(&self, _: &str) -> String {
        match self.0 {}
    }

    pub async fn has_snapshot(&self, _: &str) -> Result<bool> {
        match self.0 {}
    }

    pub async fn list_snapshots(&self) -> Result<Vec<BucketEntry>> {
        match self.0 {}
    }

    pub async fn delete_snapshot(&self, _: &str) -> Result<()> {
        match self.0 {}
    }

    pub async fn upload(&self, _: &str, _: impl Stream<Item = io::Result<Bytes>>, _: bool) -> Result<()> {
        match self.0 {}
    }

    pub async fn download(&self, _: &str) -> Result<Option<BoxStream<'static, Result<Bytes>>>> {
        match self.0 {}
    }
}
