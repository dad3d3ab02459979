//! Exports a server's objects as manifests.
//!
//! [`select`] or [`terraform`] chooses the objects, [`convert`] reduces each to a manifest, and [`layout`] assigns
//! the manifests to files.

mod built_in;
mod convert;
mod free_form;
mod helm_release;
mod layout;
mod secrets;
mod select;
pub(super) mod sensitivity;
mod terraform;

use std::collections::BTreeMap;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde_json::Value;

pub use self::free_form::FreeFormValues;
pub use self::secrets::ExportedSecret;
pub use self::terraform::TerraformState;
use super::kind::ManifestKind;
use super::names::StoredNames;
use super::reference::ReferenceType;
use crate::api::ApiScope;
use crate::error::build_input_error;
use crate::resource::ResourceKind;
use crate::{Client, Result, object};

/// The number of requests that an export has in flight.
const CONCURRENCY: usize = 32;

/// The objects that [`Export::create`] exports.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ExportScope<'a> {
    /// What users have created or changed on the server and in its connected clusters.
    Server,
    /// The cluster with this name or ID, and its contents. Users, roles and credentials are only referred to.
    Cluster(&'a str),
    /// The objects of a Terraform state, as the server has them now.
    Terraform(&'a TerraformState),
}

/// Minimal, portable manifests: no status, defaults, built-in objects, generated IDs or secrets.
///
/// ```no_run
/// use rancher_sdk::manifests::{Export, ExportScope};
///
/// # async fn example(client: rancher_sdk::Client) -> Result<(), Box<dyn std::error::Error>> {
/// let export = Export::create(&client, ExportScope::Cluster("edge"), "edge").await?;
/// export.write_files("edge/")?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Export {
    /// The YAML text of each file, by relative path.
    pub files: BTreeMap<PathBuf, String>,
    /// The number of exported objects.
    pub object_count: usize,
    /// The variables that the manifests name with `from_env`.
    pub secrets: Vec<ExportedSecret>,
    /// Each object that is omitted or not portable, with the reason.
    pub warnings: Vec<String>,
}

/// A stored object that is to be exported.
struct SelectedObject {
    kind: ManifestKind,
    scope: ApiScope,
    stored: Value,
    /// The attributes of its Terraform resource, which contain its write-only values. Otherwise `null`.
    terraform_attributes: Value,
}

impl SelectedObject {
    fn new(kind: &ManifestKind, scope: ApiScope, stored: Value) -> Self {
        Self { kind: kind.clone(), scope, stored, terraform_attributes: Value::Null }
    }

    fn get_id(&self) -> &str {
        object::get_id(&self.stored).unwrap_or_default()
    }

    /// Returns the ID of the cluster that the object belongs to or, for a cluster, its own ID.
    fn get_cluster_id(&self) -> Option<&str> {
        let stored = &self.stored;
        match self.kind.get_model_kind() {
            ResourceKind::Cluster => object::get_id(stored),
            ResourceKind::ClusterV2 => object::get_string(stored, "/status/clusterName"),
            _ if self.kind.is_in_cluster_namespace() => object::get_namespace(stored),
            _ => (self.scope.get_cluster_id().or_else(|| object::get_string(stored, "/clusterId")))
                .or_else(|| Some(object::get_string(stored, "/projectId")?.split_once(':')?.0)),
        }
    }
}

impl fmt::Display for SelectedObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind.get_name(), self.get_id())?;
        self.scope.get_cluster_id().iter().try_for_each(|id| write!(formatter, " in cluster {id}"))
    }
}

impl Export {
    /// Reads the objects of `scope`, and converts them to the manifests of a set named `set_name`. It writes nothing.
    pub async fn create(client: &Client, scope: ExportScope<'_>, set_name: &str) -> Result<Self> {
        Self::create_with(client, scope, set_name, FreeFormValues::default()).await
    }

    /// Like [`create`](Self::create), with a choice of whether the manifests contain free-form values.
    pub async fn create_with(
        client: &Client,
        scope: ExportScope<'_>,
        set_name: &str,
        free_form_values: FreeFormValues,
    ) -> Result<Self> {
        let set_name = set_name.trim();
        if set_name.is_empty() {
            return Err(build_input_error("the set's name is empty"));
        }
        let names = StoredNames::fetch(client, ReferenceType::ALL).await?;
        let mut warnings = Vec::new();
        let objects = match scope {
            ExportScope::Server => Box::pin(select::select_objects(client, &names, None, &mut warnings)).await?,
            ExportScope::Cluster(name) => {
                let cluster_id = names.find_cluster_id(name)?;
                Box::pin(select::select_objects(client, &names, Some(cluster_id), &mut warnings)).await?
            }
            ExportScope::Terraform(state) => Box::pin(state.fetch_objects(client, &mut warnings)).await?,
        };
        let objects = Box::pin(helm_release::convert_apps(client, objects, &mut warnings)).await?;
        Ok(layout::build_export(client, set_name, &names, free_form_values, objects, warnings))
    }

    /// Writes the files below `directory`, which is created if it does not exist.
    ///
    /// # Errors
    ///
    /// [`io::ErrorKind::AlreadyExists`], before any write, if `directory` has an entry that is not hidden.
    pub fn write_files(&self, directory: impl AsRef<Path>) -> io::Result<()> {
        let directory = directory.as_ref();
        fs::create_dir_all(directory)?;
        for entry in directory.read_dir()? {
            if !entry?.file_name().as_encoded_bytes().starts_with(b".") {
                return Err(io::Error::new(io::ErrorKind::AlreadyExists, "the directory is not empty"));
            }
        }
        for (path, content) in &self.files {
            let path = directory.join(path);
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::File::create_new(path)?.write_all(content.as_bytes())?;
        }
        Ok(())
    }

    /// Writes the known secret values to a new file that only its owner can read, as a POSIX shell script.
    ///
    /// [`Manifests::with_secrets_file`](super::Manifests::with_secrets_file) reads it.
    pub fn write_secrets(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut options = fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let script: String = self.secrets.iter().map(ExportedSecret::format_shell_line).collect();
        options.write(true).create_new(true).open(path)?.write_all(script.as_bytes())
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = formatter.debug_struct("Export");
        debug.field("files", &self.files.keys()).field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
