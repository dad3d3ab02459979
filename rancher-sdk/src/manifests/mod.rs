//! YAML manifests: loads them into an [`ObjectSet`], and exports a server's objects as manifests.
//!
//! A manifest has `kind`, which is a model's name, and that model's own fields. It refers to other objects by name,
//! so one directory can be applied to any server. `rancherctl` is a thin layer over this module.
//!
//! ```no_run
//! use rancher_sdk::manifests::Manifests;
//!
//! # async fn example(client: rancher_sdk::Client) -> Result<(), Box<dyn std::error::Error>> {
//! let set = Manifests::load(["platform/"])?.create_set(&client).await?;
//! print!("{}", set.plan().await);
//! set.apply().await.check()?;
//! # Ok(()) }
//! ```

mod declare;
mod document;
mod error;
mod export;
mod fields;
mod files;
mod helm_release;
mod kind;
mod link;
mod markdown;
mod names;
mod query;
mod read;
mod reference;
mod saved_plan;
mod schema;
mod secrets_file;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use document::Document;
pub use error::{FileDiagnostic, ManifestError};
pub use export::{Export, ExportScope, ExportedSecret, FreeFormValues, TerraformState};
pub use markdown::format_markdown;
pub use query::{ClusterSelection, Query, QueryEvent, QueryResult, QueryRow};
pub use rancher_sdk_core::input::Diagnostic;
use read::ParsedFile;
pub use saved_plan::SavedPlan;
pub use schema::build_json_schema;

use crate::{Client, ObjectSet, Secret};

/// The validated manifests of one set.
#[derive(Clone)]
pub struct Manifests {
    set_name: String,
    /// In dependency order: a document refers only to earlier ones.
    documents: Vec<Document>,
    paths: Vec<PathBuf>,
    variables: BTreeMap<String, Secret>,
}

impl Manifests {
    /// Reads and validates files, and the `*.yaml` and `*.yml` files below directories. The path `-` is standard input.
    ///
    /// It contacts no server, and does not resolve `from_env` or `from_file`.
    ///
    /// # Errors
    ///
    /// [`ManifestError::Invalid`], with the file, line and likely fix of each error.
    pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, ManifestError> {
        let paths: Vec<_> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        Self::from_files(files::read_paths(&paths), paths)
    }

    /// Like [`load`](Self::load), for the `content` of a file at `path`, which need not exist.
    pub fn parse(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<Self, ManifestError> {
        let path = path.as_ref();
        Self::from_files(vec![read::parse_file(path, content.as_ref())], vec![path.to_owned()])
    }

    /// Supplies values for `from_env`, which take precedence over the process's environment.
    #[must_use]
    pub fn with_variables(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<Secret>)>,
    ) -> Self {
        self.variables.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// The name in the manifest of kind `Set`.
    pub fn set_name(&self) -> &str {
        &self.set_name
    }

    /// Returns the number of objects that the set manages.
    pub fn count_objects(&self) -> usize {
        self.documents.iter().filter(|document| !document.options.is_existing).count()
    }

    /// Builds the set for a plan or an apply. It only reads from the server.
    ///
    /// `from_env` and `from_file` read this process's environment and files, so the manifests must be trusted.
    ///
    /// # Errors
    ///
    /// [`ManifestError::Invalid`] if a variable or file is missing, or if the server does not have an object that
    /// the manifests refer to and do not create.
    pub async fn create_set(&self, client: &Client) -> Result<ObjectSet, ManifestError> {
        declare::create_set(self, client, declare::Purpose::Apply).await
    }

    /// Builds the set for a destroy, which needs no `from_env` or `from_file` value.
    pub async fn create_set_for_destroy(&self, client: &Client) -> Result<ObjectSet, ManifestError> {
        declare::create_set(self, client, declare::Purpose::Destroy).await
    }

    fn from_files(files: Vec<ParsedFile>, paths: Vec<PathBuf>) -> Result<Self, ManifestError> {
        let (set_name, documents) = link::link_files(files, paths.first().map_or(Path::new("."), PathBuf::as_path))?;
        Ok(Self { set_name, documents, paths, variables: BTreeMap::new() })
    }
}

/// Omits the objects, which can contain secrets.
impl fmt::Debug for Manifests {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = formatter.debug_struct("Manifests");
        debug.field("set_name", &self.set_name).field("object_count", &self.count_objects()).finish_non_exhaustive()
    }
}
