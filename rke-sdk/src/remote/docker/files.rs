//! Reads and writes a host's files with Docker's archive API, on a container that bind-mounts them.
//!
//! The container does not have to run, so a private key never appears in an environment, a command line or a log.

use std::io::{self, Read};
use std::path::Path;

use bollard::models::{ContainerCreateBody, HostConfig};
use http::{Method, Request, header};
use rancher_sdk_core::manifest::encode_segment;
use tar::{EntryType, Header};

use super::containers::format_container_path;
use super::{Docker, LONG_TIMEOUT};
use crate::error::OrError;
use crate::host_file::HostFile;
use crate::remote::transport::{Body, StreamingResponse};
use crate::{ErrorKind, Result};

const MALFORMED_ARCHIVE: &str = "the tar archive is malformed";

impl HostFile {
    /// Returns the tar header for this file's mode and owner, with a content length of `size` bytes.
    pub fn build_tar_header(&self, size: u64) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(if self.path.ends_with('/') { EntryType::Directory } else { EntryType::Regular });
        header.set_size(size);
        header.set_mode(self.mode);
        header.set_uid(self.uid.into());
        header.set_gid(self.gid.into());
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        header
    }
}

/// The container through which a host's files are accessed.
#[derive(Clone, Debug)]
pub(crate) enum FileAccess {
    /// An existing container. Docker mounts all of its binds for each request, so avoid the kubelet, which has many.
    Container(String),
    /// A temporary container with `bind`, which is created for the call, never started, and then removed.
    Helper { image: String, bind: String },
}

impl Docker {
    /// Reads every file under `directory`, or the single file at that path. Returns no files if it does not exist.
    pub async fn read_files(&self, access: &FileAccess, directory: &str) -> Result<Vec<HostFile>> {
        let container = self.acquire_file_container(access).await?;
        let result = async {
            let Some(mut response) = self.download_archive(&container, directory).await? else { return Ok(Vec::new()) };
            let archive = response.read_bytes().await?;
            unpack_archive(&archive, directory)
                .map_err(|cause| response.create_error(MALFORMED_ARCHIVE).with_source(cause))
        };
        self.release_file_container(access, &container, result.await).await
    }

    /// Like [`read_files`](Self::read_files), but returns `None` as soon as the archive exceeds `max_bytes`.
    pub async fn read_files_up_to(
        &self,
        container: &str,
        directory: &str,
        max_bytes: usize,
    ) -> Result<Option<Vec<HostFile>>> {
        let Some(mut response) = self.download_archive(container, directory).await? else {
            return Ok(Some(Vec::new()));
        };
        let Ok(archive) = response.read_up_to(max_bytes).await? else { return Ok(None) };
        unpack_archive(&archive, directory)
            .map(Some)
            .map_err(|cause| response.create_error(MALFORMED_ARCHIVE).with_source(cause))
    }

    /// Writes `files`, which must be under `directory`, in one upload. Missing directories are created.
    pub async fn write_files(&self, access: &FileAccess, directory: &str, files: &[HostFile]) -> Result<()> {
        let archive =
            pack_archive(files, directory).or_error(ErrorKind::Config, format!("cannot write under {directory}"))?;
        let container = self.acquire_file_container(access).await?;
        let result = self.upload_archive(&container, directory, archive.into()).await;
        self.release_file_container(access, &container, result).await
    }

    /// Whether the path `target` exists.
    pub async fn has_path(&self, access: &FileAccess, target: &str) -> Result<bool> {
        let container = self.acquire_file_container(access).await?;
        let result = self.request_archive(Method::HEAD, &container, target).await.map(|response| response.is_some());
        self.release_file_container(access, &container, result).await
    }

    /// Returns a tar stream of the path `source`, or `None` if it does not exist.
    pub async fn download_archive(&self, container: &str, source: &str) -> Result<Option<StreamingResponse>> {
        self.request_archive(Method::GET, container, source).await
    }

    async fn request_archive(
        &self,
        method: Method,
        container: &str,
        source: &str,
    ) -> Result<Option<StreamingResponse>> {
        let path = self.prepend_api_version(&format_container_path(
            container,
            &format!("/archive?path={}", encode_segment(source)),
        ));
        match self.http.send_json(method, &path, None).await {
            // A missing container also gives 404, and must not be mistaken for an empty directory.
            Err(error) if error.is_not_found() && self.inspect_container(container).await?.is_some() => Ok(None),
            response => response.map(Some),
        }
    }

    /// Extracts the tar stream `archive` in `directory`.
    pub async fn upload_archive(&self, container: &str, directory: &str, archive: Body) -> Result<()> {
        let path = self.prepend_api_version(&format_container_path(
            container,
            &format!("/archive?path={}", encode_segment(directory)),
        ));
        let request = Request::put(path).header(header::CONTENT_TYPE, "application/x-tar").body(archive);
        self.http.with_timeout(LONG_TIMEOUT).send(request).await?.error_for_status().await.map(drop)
    }

    /// Returns the container's name, after creating it if it is a helper. The caller must call
    /// [`release_file_container`](Self::release_file_container) afterwards.
    pub async fn acquire_file_container(&self, access: &FileAccess) -> Result<String> {
        let (image, bind) = match access {
            FileAccess::Container(name) => return Ok(name.clone()),
            FileAccess::Helper { image, bind } => (image.clone(), bind.clone()),
        };
        let host_config =
            HostConfig { binds: Some(vec![bind]), network_mode: Some("none".into()), ..Default::default() };
        let helper = ContainerCreateBody {
            image: Some(image),
            cmd: Some(vec!["true".into()]),
            host_config: Some(host_config),
            ..Default::default()
        };
        self.create_helper("files", helper).await
    }

    pub async fn release_file_container<T>(
        &self,
        access: &FileAccess,
        container: &str,
        result: Result<T>,
    ) -> Result<T> {
        match access {
            FileAccess::Container(_) => result,
            FileAccess::Helper { .. } => self.remove_helper(container, result).await,
        }
    }
}

fn pack_archive(files: &[HostFile], directory: &str) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for file in files {
        let report_outside = |_| io::Error::other(format!("{} is outside {directory}", file.path));
        let name = Path::new(&file.path).strip_prefix(directory).map_err(report_outside)?;
        let mut header = file.build_tar_header(file.content.len() as u64);
        archive.append_data(&mut header, name, &file.content[..])?;
    }
    archive.into_inner()
}

/// Docker's entry names start with the last component of `source`.
fn unpack_archive(archive: &[u8], source: &str) -> io::Result<Vec<HostFile>> {
    let parent = Path::new(source).parent().unwrap_or(Path::new("/"));
    let mut files = Vec::new();
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let header = entry.header();
        if header.entry_type() != EntryType::Regular {
            continue;
        }
        let mut file = HostFile {
            path: parent.join(entry.path()?).to_string_lossy().into_owned(),
            content: Vec::new(),
            mode: header.mode()? & 0o7777,
            uid: header.uid()?.try_into().map_err(io::Error::other)?,
            gid: header.gid()?.try_into().map_err(io::Error::other)?,
        };
        entry.read_to_end(&mut file.content)?;
        files.push(file);
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn archive_round_trip_preserves_content_mode_and_owner() {
        let long_path = format!("/etc/kubernetes/ssl/{}.pem", "x".repeat(150));
        let files = [
            HostFile { mode: 0o644, uid: 52034, gid: 7, ..HostFile::new_private(long_path, "key") },
            HostFile::new_private("/etc/kubernetes/empty", ""),
        ];
        assert_eq!(unpack_archive(&pack_archive(&files, "/etc").unwrap(), "/etc/kubernetes").unwrap(), files);
    }

    #[test]
    fn trailing_slash_creates_directory_entry() {
        assert_eq!(HostFile::new_private("/var/lib/etcd/", "").build_tar_header(0).entry_type(), EntryType::Directory);
    }

    #[test]
    fn pack_archive_rejects_path_outside_directory() {
        for path in ["/etc/kubernetes/../shadow", "/etc/kubernetes-other/a", "/root/a"] {
            assert!(pack_archive(&[HostFile::new_private(path, "")], "/etc/kubernetes").is_err(), "{path}");
        }
    }
}
