//! Lists, stores and fetches the snapshots in a host's `/opt/rke/etcd-snapshots`.

use std::io;

use bollard::models::{ContainerCreateBody, HostConfig};
use bytes::Bytes;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use super::spool::{Spool, run_blocking};
use crate::error::OrError;
use crate::host_file::HostFile;
use crate::random::generate_random_u64;
use crate::remote::connection::HostConnection;
use crate::remote::docker::{Docker, FileAccess};
use crate::remote::transport::Body;
use crate::render::Component;
use crate::{Error, ErrorKind, Result};

pub(crate) const DIRECTORY: &str = "/opt/rke/etcd-snapshots";
const MOUNT: &str = "/backup";
const TAR_BLOCK: u64 = 512;

/// Prints the modification time, size and name of the files `$2...` in the directory `$1`, oldest first.
/// With no file names it lists the archives.
const LIST_SCRIPT: &str = r#"cd "$1" || exit; shift; [ $# -gt 0 ] || set -- *.zip
stat -c '%Y %s %n' -- "$@" 2>/dev/null | sort -n"#;

/// In the directory `$1`, renames the upload `$2` to `$3` if it has `$4` bytes, and deletes it otherwise. `$5` is
/// `mv`'s flag `-f` or `-n`, and `$6` the modification time, if any. It also deletes the uploads that killed runs left
/// over an hour ago.
const COMMIT_SCRIPT: &str = r#"cd "$1" || exit; trap 'rm -f -- "$2"' EXIT
find . -maxdepth 1 -name '.*.part' ! -name "$2" -mmin +60 -delete
[ "$(stat -c %s -- "$2")" = "$4" ] || { echo "the upload does not have the expected $4 bytes"; exit 1; }
mv "$5" -- "$2" "$3"
[ -e "$2" ] || { [ -z "$6" ] || touch -d "@$6" -- "$3"; exit; }
[ "$5" = -n ] && [ -e "$3" ] || exit 1
echo "$3 already exists"; exit 17"#;
const ALREADY_EXISTS_EXIT_CODE: i64 = 17;

/// Deletes the archives of the snapshots `$2...` in the directory `$1`.
const DELETE_SCRIPT: &str = r#"set -e; cd "$1"; shift; for name; do rm -f -- "$name.zip"; done"#;
const MAX_NAMES_PER_COMMAND: usize = 500;

/// How [`store_archive`] treats an existing file and the modification time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StoreMode {
    Create,
    Overwrite,
    /// Like `Create`, for a copy of a snapshot that was saved at this time.
    Copy(Timestamp),
}

/// A snapshot on a host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StoredSnapshot {
    /// The name to pass to `restore_snapshot`.
    pub name: String,
    /// The address of the host.
    pub host: String,
    /// The archive's modification time.
    pub time: Timestamp,
    /// The archive's size in bytes.
    pub size: u64,
}

/// Returns the host's newest archive.
pub(crate) async fn find_newest_snapshot(host: &HostConnection, image: &str) -> Result<Option<StoredSnapshot>> {
    Ok(list_snapshots(host, image, &[]).await?.pop())
}

/// Whether the host has the snapshot `name`, as an archive or as a raw database.
pub(crate) async fn has_snapshot(host: &HostConnection, image: &str, name: &str) -> Result<bool> {
    Ok(!list_snapshots(host, image, &[name, &format!("{name}.zip")]).await?.is_empty())
}

/// Lists the existing files among `file_names` or, if that is empty, all archives, oldest first.
pub(crate) async fn list_snapshots(
    host: &HostConnection,
    image: &str,
    file_names: &[&str],
) -> Result<Vec<StoredSnapshot>> {
    let listing = run_in_directory(host, image, LIST_SCRIPT, file_names).await?;
    Ok(listing.lines().filter_map(|line| parse_listing_line(line, host.address())).collect())
}

/// Deletes the archives of the snapshots `names`.
pub(crate) async fn delete_snapshots(host: &HostConnection, image: &str, names: &[String]) -> Result<()> {
    for batch in names.chunks(MAX_NAMES_PER_COMMAND) {
        run_in_directory(host, image, DELETE_SCRIPT, &Vec::from_iter(batch.iter().map(String::as_str))).await?;
    }
    Ok(())
}

/// Runs the idempotent `script` with the snapshot directory as `$1`, followed by `arguments`. Returns its output.
async fn run_in_directory(host: &HostConnection, image: &str, script: &str, arguments: &[&str]) -> Result<String> {
    let (docker, command) = (host.docker(), [&["sh", "-c", script, "sh", MOUNT], arguments].concat());
    match docker.exec_command(Component::EtcdSnapshots.name(), &command).await {
        Ok(output) if output.exit_code == 0 => Ok(output.text),
        // Recurring snapshots are off, or their container is not running.
        _ => {
            let helper = build_helper_container(image, format_snapshot_bind(), &command);
            docker.run_temporary_container("snapshots", helper).await
        }
    }
}

fn parse_listing_line(line: &str, host_address: &str) -> Option<StoredSnapshot> {
    let (time, rest) = line.split_once(' ')?;
    let (size, file_name) = rest.split_once(' ')?;
    Some(StoredSnapshot {
        name: file_name.strip_suffix(".zip").unwrap_or(file_name).to_owned(),
        host: host_address.to_owned(),
        time: Timestamp::from_second(time.parse().ok()?).ok()?,
        size: size.parse().ok()?,
    })
}

/// Returns a container that runs `command` with one bind and no network.
pub(crate) fn build_helper_container(image: &str, bind: String, command: &[&str]) -> ContainerCreateBody {
    let host_config = HostConfig {
        binds: Some(vec![bind]),
        network_mode: Some("none".into()),
        // Under SELinux, a confined container may not write to the host's directories.
        security_opt: Some(vec!["label=disable".into()]),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image.to_owned()),
        entrypoint: Some(command.iter().map(|&word| word.to_owned()).collect()),
        user: Some("0:0".into()),
        host_config: Some(host_config),
        ..Default::default()
    }
}

/// Uploads an archive under a temporary name and renames it, so that `NAME.zip` is never partially written.
///
/// Fails if `NAME.zip` exists, unless `mode` is `Overwrite`. The temporary file is deleted after any failure.
pub(crate) async fn store_archive(
    host: &HostConnection,
    image: &str,
    name: &str,
    archive: &Spool,
    mode: StoreMode,
) -> Result<()> {
    let docker = host.docker();
    let (part_name, file_name) = (format!(".{name}.{:08x}.part", generate_random_u64()? >> 32), format!("{name}.zip"));
    let (size, mv_flag) = (archive.get_size()?.to_string(), if mode == StoreMode::Overwrite { "-f" } else { "-n" });
    let time = if let StoreMode::Copy(time) = mode { time.as_second().to_string() } else { String::new() };
    let commit = ["sh", "-c", COMMIT_SCRIPT, "sh", MOUNT, &part_name, &file_name, &size, mv_flag, &time];

    // Starting a container is the slowest part, so reuse the recurring snapshot container if it is running.
    let snapshot_container = Component::EtcdSnapshots.name();
    if docker.inspect_container(snapshot_container).await?.and_then(|container| container.state?.running) == Some(true)
    {
        let uploaded = upload_part(docker, snapshot_container, &part_name, archive).await;
        match (uploaded, docker.exec_command(snapshot_container, &commit).await) {
            (_, Ok(output)) if output.exit_code == 0 => return Ok(()),
            (_, Ok(output)) if output.exit_code == ALREADY_EXISTS_EXIT_CODE => {
                return Err(Error::new(ErrorKind::Snapshot, output.text.trim_end()));
            }
            // The container still runs, so a helper's upload would fail in the same way.
            (Err(error), Ok(_)) => return Err(error),
            _ => {}
        }
    }
    let container =
        docker.create_helper("snapshot", build_helper_container(image, format_snapshot_bind(), &commit)).await?;
    let uploaded = upload_part(docker, &container, &part_name, archive).await;
    let committed = docker.run_helper(&container).await.map(drop);
    docker.remove_helper(&container, committed.map_err(|error| uploaded.err().unwrap_or(error))).await
}

/// Truncates the file if the upload fails: on a full disk, Docker cannot start the command that deletes it.
async fn upload_part(docker: &Docker, container: &str, part_name: &str, archive: &Spool) -> Result<()> {
    let uploaded = docker.upload_archive(container, MOUNT, build_tar_stream(part_name, archive)?).await;
    if uploaded.is_err() {
        _ = docker.upload_archive(container, MOUNT, build_tar_stream(part_name, &Spool::new()?)?).await;
    }
    uploaded
}

/// Downloads the host's `NAME.zip`, or else the raw database `NAME` that older `rke` releases wrote.
pub(crate) async fn fetch_archive(host: &HostConnection, image: &str, name: &str) -> Result<Option<Spool>> {
    let (docker, access) =
        (host.docker(), FileAccess::Helper { image: image.to_owned(), bind: format_snapshot_bind() });
    let container = docker.acquire_file_container(&access).await?;
    let result = async {
        for file in [format!("{MOUNT}/{name}.zip"), format!("{MOUNT}/{name}")] {
            if let Some(content) = download_file(docker, &container, &file).await? {
                return Ok(Some(content));
            }
        }
        Ok(None)
    };
    docker.release_file_container(&access, &container, result.await).await
}

/// Downloads the file at `path` in `container`, or returns `None` if it does not exist.
pub(crate) async fn download_file(docker: &Docker, container: &str, path: &str) -> Result<Option<Spool>> {
    let Some(response) = docker.download_archive(container, path).await? else { return Ok(None) };
    let tar = Spool::collect(response.into_chunks()).await?;
    run_blocking(move || extract_first_entry(&tar)).await.map(Some)
}

fn format_snapshot_bind() -> String {
    format!("{DIRECTORY}:{MOUNT}")
}

/// Returns a tar stream with one private file, without loading the file into memory.
pub(crate) fn build_tar_stream(name: &str, content: &Spool) -> Result<Body> {
    let size = content.get_size()?;
    let mut head = tar::Builder::new(Vec::new());
    let written = head.append_data(&mut HostFile::new_private(name, []).build_tar_header(size), name, io::empty());
    written.or_error(ErrorKind::Config, format!("`{name}` is not a valid file name"))?;
    let head = Bytes::from(head.get_ref().clone());
    let tail = Bytes::from(vec![0; (size.next_multiple_of(TAR_BLOCK) - size + 2 * TAR_BLOCK) as usize]);
    Ok(Body::from_stream(stream::iter([Ok(head)]).chain(content.stream_chunks()).chain(stream::iter([Ok(tail)]))))
}

fn extract_first_entry(tar: &Spool) -> Result<Spool> {
    let content = Spool::new()?;
    let copy = || {
        let mut archive = tar::Archive::new(tar.open_at_start()?);
        let mut entry = archive.entries()?.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        io::copy(&mut entry, &mut content.open_at_start()?)
    };
    copy().or_error(ErrorKind::Snapshot, "cannot unpack the downloaded tar archive")?;
    Ok(content)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::path::Path;
    use std::process::{Command, Output};
    use std::time::{Duration, SystemTime};

    use super::*;

    fn run_script(script: &str, directory: &Path, arguments: &[&str]) -> Output {
        Command::new("sh").args(["-c", script, "sh"]).arg(directory).args(arguments).output().unwrap()
    }

    fn write_file(path: &Path, content: &str, age_minutes: u64) {
        fs::write(path, content).unwrap();
        let modified = SystemTime::now() - Duration::from_mins(age_minutes);
        fs::File::open(path).unwrap().set_modified(modified).unwrap();
    }

    fn list_file_names(directory: &Path) -> Vec<String> {
        let entries = fs::read_dir(directory).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn commit_requires_overwrite_and_removes_upload() {
        let temporary = tempfile::tempdir().unwrap();
        let directory = temporary.path();
        for (upload, mv_flag, expected_code, expected_content) in [
            ("first", "-n", 0, "first"),
            ("other", "-n", ALREADY_EXISTS_EXIT_CODE, "first"),
            ("cut", "-f", 1, "first"),
            ("other", "-f", 0, "other"),
        ] {
            write_file(&directory.join(".one.0.part"), upload, 0);
            let output = run_script(COMMIT_SCRIPT, directory, &[".one.0.part", "one.zip", "5", mv_flag]);
            assert_eq!(output.status.code().map(i64::from), Some(expected_code), "{output:?}");
            assert_eq!(fs::read_to_string(directory.join("one.zip")).unwrap(), expected_content);
            assert_eq!(list_file_names(directory), ["one.zip"]);
        }
    }

    #[test]
    fn commit_deletes_only_stale_uploads_of_other_runs() {
        let temporary = tempfile::tempdir().unwrap();
        let directory = temporary.path();
        for (name, age_minutes) in [(".slow.part", 90), (".killed.part", 90), (".running.part", 1), ("old.zip", 90)] {
            write_file(&directory.join(name), "x", age_minutes);
        }
        assert!(run_script(COMMIT_SCRIPT, directory, &[".slow.part", "slow.zip", "1", "-n"]).status.success());
        assert_eq!(list_file_names(directory), [".running.part", "old.zip", "slow.zip"]);
    }

    #[test]
    fn commit_sets_modification_time_of_copy() {
        let temporary = tempfile::tempdir().unwrap();
        write_file(&temporary.path().join(".a.part"), "x", 0);
        run_script(COMMIT_SCRIPT, temporary.path(), &[".a.part", "a.zip", "1", "-n", "1000000"]);
        assert_eq!(run_script(LIST_SCRIPT, temporary.path(), &[]).stdout, b"1000000 1 a.zip\n");
    }

    #[test]
    fn delete_treats_names_as_text() {
        let temporary = tempfile::tempdir().unwrap();
        for name in ["*.zip", "-r.zip", "a b.zip", "a.zip"] {
            write_file(&temporary.path().join(name), "x", 0);
        }
        assert!(run_script(DELETE_SCRIPT, temporary.path(), &["*", "-r", "a b", "absent"]).status.success());
        assert_eq!(list_file_names(temporary.path()), ["a.zip"]);
    }

    #[test]
    fn listing_sorts_by_time_and_finds_raw_databases() {
        let temporary = tempfile::tempdir().unwrap();
        let list_names = |file_names: &[&str]| -> Vec<String> {
            let output = String::from_utf8(run_script(LIST_SCRIPT, temporary.path(), file_names).stdout).unwrap();
            output.lines().map(|line| parse_listing_line(line, "host").unwrap().name).collect()
        };
        assert!(list_names(&[]).is_empty());
        for (name, age_minutes) in [("a.zip", 1), ("b c.zip", 2), ("bare", 3), (".d.part", 4)] {
            write_file(&temporary.path().join(name), "x", age_minutes);
        }
        assert_eq!(list_names(&[]), ["b c", "a"]);
        assert_eq!(list_names(&["bare", "bare.zip"]), ["bare"]);
    }
}
