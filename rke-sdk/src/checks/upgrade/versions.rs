//! Selects the versions that an upgrade passes through.

use crate::metadata::Metadata;
use crate::redaction::quote_value;
use crate::version::KubernetesVersion;
use crate::{Error, ErrorKind, Hint, Result};

/// Returns the newest release of each minor version between `running` and `target`, followed by the target.
///
/// `target` is a release, or a prefix such as `1.23` or `v1.23.16` that selects the newest matching release. The result
/// is empty if `running` matches `target` and is not older than that release.
pub(crate) fn select_versions(
    metadata: &Metadata,
    running: &KubernetesVersion,
    target: &str,
) -> Result<Vec<KubernetesVersion>> {
    let available = metadata.list_versions();
    let find_newest = |prefix: &str| available.iter().filter(|version| has_prefix(version, prefix)).max();
    let create_error = |message| Error::new(ErrorKind::Config, message).with_hint(Hint::ListVersions);

    let prefix = format!("v{}", target.trim().trim_start_matches(['v', 'V']));
    if !prefix.contains('.') {
        let message = format!("the target {} is not of the form 1.30 or v1.30.5-rancher1-1", quote_value(target));
        return Err(create_error(message));
    }
    let newest = find_newest(&prefix);
    if has_prefix(running, &prefix) && newest.is_none_or(|newest| newest <= running) {
        return Ok(vec![]);
    }
    let target = newest.ok_or_else(|| create_error(format!("the metadata has no version {}", quote_value(target))))?;
    if target < running {
        let message = format!("the target {target} is older than {running}, which the cluster runs");
        return Err(Error::new(ErrorKind::Config, message));
    }
    let intermediate = (running.minor() + 1..target.minor()).map(|minor| {
        let missing_error =
            || create_error(format!("the metadata has no release of 1.{minor}, which cannot be skipped"));
        find_newest(&format!("v1.{minor}")).ok_or_else(missing_error)
    });
    intermediate.chain([Ok(target)]).map(|version| version.cloned()).collect()
}

/// Whether `version` starts with `prefix`, and `prefix` does not end inside a number.
fn has_prefix(version: &KubernetesVersion, prefix: &str) -> bool {
    version.as_str().strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
}
