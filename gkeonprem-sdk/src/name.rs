//! The names of locations and clusters.

use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind, Result};

pub(crate) const COLLECTION: &str = "vmwareAdminClusters";

/// A region of a project. It parses from `projects/P/locations/L`, from `P/L`, and from `L`, which uses the client's
/// default project.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    project: Option<String>,
    region: String,
}

/// A cluster's name. It parses from `projects/P/locations/L/vmwareAdminClusters/N`, from `P/L/N`,
/// and from `L/N`, which uses the client's default project.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClusterName {
    location: Location,
    id: String,
}

impl Location {
    /// The project, or `None` if the client's default project applies.
    pub fn project(&self) -> Option<&str> {
        self.project.as_deref()
    }

    /// The region, such as `us-west1`.
    pub fn region(&self) -> &str {
        &self.region
    }

    fn from_parts(parts: &[&str]) -> Option<Self> {
        let (project, region) = match *parts {
            ["projects", project, "locations", region] | [project, region] => (Some(project), region),
            [region] => (None, region),
            _ => return None,
        };
        // A domain-scoped project is `example.com:name`. In any other segment, a colon would start a custom method.
        let is_project_valid = project.is_none_or(|project| project.split(':').all(is_valid_id));
        (is_project_valid && is_valid_id(region))
            .then(|| Self { project: project.map(str::to_owned), region: region.to_owned() })
    }
}

impl ClusterName {
    /// The project and region.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The cluster ID, which is the last segment of the name.
    pub fn id(&self) -> &str {
        &self.id
    }
}

fn is_valid_id(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('.')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

fn create_format_error(text: &str, forms: &str) -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        format!("{text:?} is not of the form {forms}, with letters, digits and dashes in each part"),
    )
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.trim().split('/').collect();
        Self::from_parts(&parts).ok_or_else(|| create_format_error(text, "projects/P/locations/L, P/L or L"))
    }
}

impl FromStr for ClusterName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.trim().split('/').collect();
        let (location, id) = match parts.as_slice() {
            [location @ .., COLLECTION, id] if location.len() == 4 => (Location::from_parts(location), *id),
            [location @ .., id] if location.len() <= 2 => (Location::from_parts(location), *id),
            _ => (None, ""),
        };
        let name = location.filter(|_| is_valid_id(id)).map(|location| Self { location, id: id.to_owned() });
        name.ok_or_else(|| create_format_error(text, "projects/P/locations/L/vmwareAdminClusters/N, P/L/N or L/N"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.project {
            Some(project) => write!(formatter, "projects/{project}/locations/{}", self.region),
            None => formatter.write_str(&self.region),
        }
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.location.project {
            Some(_) => write!(formatter, "{}/{COLLECTION}/{}", self.location, self.id),
            None => write!(formatter, "{}/{}", self.location, self.id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cluster_name_parses_all_three_forms() {
        let full = "projects/example.com:p/locations/l/vmwareAdminClusters/n";
        for (text, expected) in [(full, full), ("example.com:p/l/n\n", full), ("l/n", "l/n")] {
            assert_eq!(text.parse::<ClusterName>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn cluster_name_rejects_invalid_paths() {
        let wrong_kind = "projects/p/locations/l/vmwareClusters/n";
        for text in [
            "",
            "n",
            "l/",
            "l/..",
            "l/n:unenroll",
            "l/n?a=b",
            "projects/p/locations/l",
            "projects/p/locations/l/n",
            wrong_kind,
        ] {
            assert_eq!(text.parse::<ClusterName>().unwrap_err().kind(), ErrorKind::InvalidInput, "{text}");
        }
    }
}
