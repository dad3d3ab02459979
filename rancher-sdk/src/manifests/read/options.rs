//! Reads the mapping `options`.

use rancher_sdk_core::input::yaml::{Content, Scalar};
use rancher_sdk_core::model::Kind;
use rancher_sdk_core::spelling::find_similar;

use super::hints::describe_type_error;
use super::values::{NamedEntry, Reader};
use crate::manifests::Diagnostic;
use crate::manifests::document::{DocumentOptions, Location};

type FlagAccessor = fn(&mut DocumentOptions) -> &mut bool;

/// The key, description and field of each boolean option.
pub(in crate::manifests) const OPTION_FLAGS: [(&str, &str, FlagAccessor); 5] = [
    ("existing", "The set only refers to the object, and never writes to it.", |options| &mut options.is_existing),
    ("protect", "No set can delete the object.", |options| &mut options.is_protected),
    ("release", "The set gives up the object, and leaves it on the server.", |options| &mut options.is_released),
    ("allowUnknownKeys", "Accepts keys that the model does not have.", |options| &mut options.allows_unknown_keys),
    ("sendWriteOnly", "Sends write-only values on every apply.", |options| &mut options.sends_write_only),
];
pub(in crate::manifests) const DEPENDS_ON_KEY: &str = "dependsOn";

pub(super) fn read_options(reader: &mut Reader, block: &NamedEntry<'_>) -> Result<DocumentOptions, Diagnostic> {
    let mut options = DocumentOptions::default();
    let block_location = Location { key: "options".to_owned(), line: block.line };
    match block.value.content {
        Content::Map(_) => {}
        Content::Scalar(_, Scalar::Null) => return Ok(options),
        _ => return Err(describe_type_error(Kind::Map(&Kind::Bool), block.value, &block_location)),
    }
    for entry in reader.list_entries(block.value, "options")? {
        let location = Location { key: format!("options.{}", entry.get_printable_name()), line: entry.line };
        let flag = OPTION_FLAGS.iter().find(|(key, ..)| *key == entry.name);
        match (flag, &entry.value.content) {
            (Some((.., get_flag)), Content::Scalar(_, Scalar::Bool(is_set))) => *get_flag(&mut options) = *is_set,
            (Some(_), _) => return Err(describe_type_error(Kind::Bool, entry.value, &location)),
            (None, Content::List(items)) if entry.name == DEPENDS_ON_KEY => {
                for item in items {
                    let (text, _) =
                        item.as_scalar().ok_or_else(|| describe_type_error(Kind::String, item, &location))?;
                    options.depends_on.push((text.to_owned(), Location { line: item.line, ..location.clone() }));
                }
            }
            (None, _) if entry.name == DEPENDS_ON_KEY => {
                return Err(describe_type_error(Kind::List(&Kind::String), entry.value, &location));
            }
            (None, _) => {
                let keys: Vec<_> = OPTION_FLAGS.iter().map(|(key, ..)| *key).chain([DEPENDS_ON_KEY]).collect();
                let fix = match find_similar(entry.name, keys.iter().copied()) {
                    Some((key, _)) => format!("did you mean `{key}`?"),
                    None => format!("the options are {}", keys.join(", ")),
                };
                return Err(location.create_diagnostic("unknown key").with_fix(fix));
            }
        }
    }
    if [options.is_existing, options.is_protected, options.is_released].into_iter().filter(|is_set| *is_set).count() > 1
    {
        return Err(block_location.create_diagnostic("only one of `existing`, `protect` and `release` can be true"));
    }
    Ok(options)
}
