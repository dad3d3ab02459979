//! The passes that join a package, a wire schema and bindings into the types to emit.

mod bind;
mod boxing;
mod free_form;
mod names;
mod overrides;
mod package_types;
mod select;

use std::collections::BTreeSet;
use std::path::Path;

pub use self::bind::{Coverage, FieldBinding};
use crate::bindings::Bindings;
use crate::model::Types;
use crate::{Error, Package, Result, files, wire};

/// Named types that are ready for the emitter.
pub struct Joined {
    pub types: Types,
    pub clearable: bool,
}

/// The inputs in one subdirectory of `schema/`.
pub struct Inputs {
    pub bindings: Bindings,
    pub package: Package,
    wire: Types,
}

impl Inputs {
    pub fn load(directory: &Path) -> Result<Self> {
        let bindings: Bindings = files::read_toml(&directory.join("bindings.toml"))?;
        let mut package = Package::default();
        for path in &bindings.packages {
            let part = Package::load(directory.join(path))?;
            if let Some(diagnostic) = part.unrepresented().first() {
                return Err(Error::Input(diagnostic.clone()));
            }
            package.merge_missing(part);
        }
        Ok(Self { wire: wire::load_schema(&directory.join("wire.json"))?, bindings, package })
    }

    /// Returns the Cargo features that the bindings refer to.
    pub fn list_features(&self) -> BTreeSet<String> {
        let field_features = self.bindings.types.values().flat_map(|binding| binding.features.keys());
        self.bindings.features.keys().chain(field_features).cloned().collect()
    }

    /// Runs all passes. Validation and naming precede feature selection, so `features` affects no error and no name.
    pub fn join(self, features: &BTreeSet<String>) -> Result<(Joined, Coverage)> {
        let Self { bindings, package, wire: mut types } = self;
        overrides::define_types(&mut types, &package, &bindings)?;
        let coverage = bind::bind_package(&mut types, &package, &bindings)?;
        overrides::apply_overrides(&mut types, &bindings)?;
        free_form::mark_fields(&mut types, bindings.free_form.as_ref());
        select::retain_reachable(&mut types, bindings.list_all_roots())?;
        names::merge_identical_enums(&mut types);
        names::assign_names(&mut types);
        select::retain_enabled_features(&mut types, &bindings, features)?;
        select::assign_families(&mut types, &bindings, features);
        boxing::mark_boxed_fields(&mut types, bindings.box_nested);
        Ok((Joined { types, clearable: bindings.clearable }, coverage))
    }
}

/// Returns the types of a package that has no wire schema, with the package's own structure.
pub fn convert_package(package: &Package) -> Joined {
    let mut types = package_types::convert_definitions(package);
    free_form::mark_fields(&mut types, None);
    names::assign_names(&mut types);
    boxing::mark_boxed_fields(&mut types, false);
    Joined { types, clearable: false }
}
