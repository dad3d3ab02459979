//! Manages an etcd member's data and WAL directories, at the paths that its flags configure.

use super::disk::run_script;
use super::{ConnectedHost, Run};
use crate::engine::host_access::{build_bind, build_etcd_binds, ensure_tools_image, find_etcd_storage};
use crate::host_file::HostFile;
use crate::plan::paths::{ETCD_DATA_DIR, EtcdStorage, HOST_ETCD_DIR, find_bind};
use crate::remote::docker::FileAccess;
use crate::render::ContainerSpec;
use crate::{Error, ErrorKind, Hint, Result};

// In these scripts `$1` is the data directory, `$2` the separate WAL directory or nothing, and `$3` is `ETCD_DATA_DIR`.

/// `$4` is the owner. etcd creates its WAL directory by renaming a sibling, so it needs that directory's parent too.
const CHANGE_OWNER: &str = r#"set -e; mkdir -p "$1"; chmod 700 "$3" "$1"; chown -R "$4" "$3" "$1"
[ -z "$2" ] || { mkdir -p "$(dirname "$2")"; chown "$4" "$(dirname "$2")"; [ ! -e "$2" ] || chown -R "$4" "$2"; }"#;
const BACK_UP_DATA: &str = r#"set -e; now=$(date +%s); [ ! -d "$1/member" ] || mv "$1/member" "$1/former-member-$now"
[ ! -d "$2" ] || mv "$2" "$2.former-$now""#;
/// A partial copy is deleted, so that a full disk is not left full.
const COPY_DATA: &str = r#"now=$(date +%s); [ ! -e "$1/former-member-$now" ] || { sleep 1; now=$(date +%s); }
cp -a "$1/member" "$1/former-member-$now" && { [ -z "$2" ] || cp -a "$2" "$2.former-$now"; } && { sync; exit; }
rm -rf "$1/former-member-$now" ${2:+"$2.former-$now"}; exit 1"#;

/// Defines `delete_contents DIRECTORY`, `delete_etcd_data DATA WAL DEFAULT`, and the exit code `$status`.
///
/// A mount point cannot be deleted, so only a remaining file is a failure. A failure does not abort the script. A
/// custom data directory may be shared, so only etcd's own entries in it are deleted.
pub(super) const DELETE_FUNCTIONS: &str = r#"status=0
delete_contents() {
  [ -d "$1" ] || return 0
  find "$1" -xdev -mindepth 1 -delete 2>/dev/null && return
  remaining=$(find "$1" -xdev ! -type d | while read -r file; do grep -qF " $file " /proc/self/mountinfo || echo "$file"; done)
  [ -z "$remaining" ] || { echo "cannot delete $remaining"; status=1; }
}
delete_etcd_data() {
  for directory in "$1/member" "$1"/former-member-* "$1"/restore-* ${2:+"$2" "$2".former-*}; do
    delete_contents "$directory"; rmdir "$directory" 2>/dev/null
  done
  delete_contents "$3"
}"#;

impl Run<'_> {
    /// Whether the host has the data that etcd would load when started with `spec`.
    pub(super) async fn has_etcd_data(&self, target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<bool> {
        let storage = EtcdStorage::from_spec(spec);
        // A separate WAL directory may exist without a database: created manually, or left after the data disk failed.
        let database =
            storage.separate_wal_directory.as_ref().map(|_| format!("{}/member/snap", storage.data_directory));
        for path in [storage.get_wal_directory()].into_iter().chain(database) {
            let Some(bind) = find_bind(spec, &path) else { return Ok(false) };
            let image = ensure_tools_image(self.session, &target.connection).await?;
            if !target
                .connection
                .docker()
                .has_path(&FileAccess::Helper { image, bind: bind.to_string() }, &path)
                .await?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Rejects starting a member of an existing cluster without its data, because it would bootstrap a new cluster.
    pub(super) async fn prepare_first_start(&self, target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<()> {
        if self.session.history.completed.is_some() && !self.has_etcd_data(target, spec).await? {
            let message = "the etcd member's data is missing, and there is no quorum to replicate it from. Retry if the \
                           other members recover; otherwise rebuild etcd from a surviving member or a snapshot, or \
                           remove the cluster";
            return Err(Error::new(ErrorKind::Refused, message)
                .with_hint(Hint::RecoverEtcd)
                .with_hint(Hint::RestoreSnapshot)
                .with_hint(Hint::RemoveCluster));
        }
        self.set_etcd_data_owner(target, spec).await
    }

    pub(super) async fn set_etcd_data_owner(&self, target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<()> {
        let storage = EtcdStorage::from_spec(spec);
        if !spec.user.is_empty() || !storage.is_default() {
            let owner = if spec.user.is_empty() { "0:0" } else { &spec.user };
            return self.run_on_etcd_data(target, &storage, CHANGE_OWNER, owner).await;
        }
        // An upload sets the mode without starting a container.
        let directory = HostFile { mode: 0o700, ..HostFile::new_private(format!("{ETCD_DATA_DIR}/"), []) };
        let parent = ETCD_DATA_DIR.rsplit_once('/').map_or("/", |(parent, _)| parent);
        let access = FileAccess::Helper {
            image: ensure_tools_image(self.session, &target.connection).await?,
            bind: build_bind(self.session, target.host, &target.connection, HOST_ETCD_DIR, ETCD_DATA_DIR),
        };
        target.connection.docker().write_files(&access, parent, &[directory]).await
    }

    /// Renames the data of a previous membership, which would prevent the member from joining. The data is kept.
    pub(super) async fn back_up_etcd_data(&self, target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<()> {
        self.run_on_etcd_data(target, &EtcdStorage::from_spec(spec), BACK_UP_DATA, "").await
    }

    /// Copies the data of a stopped member to the paths that [`back_up_etcd_data`](Self::back_up_etcd_data) uses.
    pub(super) async fn copy_etcd_data(&self, target: &ConnectedHost<'_>, spec: &ContainerSpec) -> Result<()> {
        self.run_on_etcd_data(target, &EtcdStorage::from_spec(spec), COPY_DATA, "").await
    }

    pub(super) async fn delete_etcd_data(&self, target: &ConnectedHost<'_>) -> Result<()> {
        let script = format!("{DELETE_FUNCTIONS}\ndelete_etcd_data \"$@\"; exit $status");
        self.run_on_etcd_data(target, &find_etcd_storage(self.session, target.host), &script, "").await
    }

    async fn run_on_etcd_data(
        &self,
        target: &ConnectedHost<'_>,
        storage: &EtcdStorage,
        script: &str,
        owner: &str,
    ) -> Result<()> {
        let binds = build_etcd_binds(self.session, target.host, &target.connection, storage);
        let arguments = [storage.to_script_arguments(), [ETCD_DATA_DIR, owner]].concat();
        run_script(self.session, target, "etcd-data", binds, script, &arguments).await
    }
}
