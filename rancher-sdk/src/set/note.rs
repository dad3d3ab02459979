//! The explanations that a plan shows below an action.

use std::fmt;

use crate::LossKind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Note {
    AddsProtection,
    RemovesProtection,
    MigratesAnnotation,
    UpdatesOnlyAnnotation,
    IsBuiltIn,
    /// The object with this name has a version 0.1 annotation.
    HasUnknownOrigin(String),
    /// The set adopted the object with this name.
    IsAdopted(String),
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, unapproved_name) = match self {
            Self::AddsProtection => ("adds protection against deletion", None),
            Self::RemovesProtection => ("removes the protection against deletion", None),
            Self::MigratesAnnotation => ("migrates the owner annotation of version 0.1", None),
            Self::UpdatesOnlyAnnotation => ("updates only the owner annotation", None),
            Self::IsBuiltIn => ("a built-in object is never deleted", None),
            Self::HasUnknownOrigin(name) => {
                ("the version 0.1 annotation does not record whether the set created the object", Some(name))
            }
            Self::IsAdopted(name) => ("the set adopted the object", Some(name)),
        };
        formatter.write_str(text)?;
        let loss_kind = LossKind::AdoptedObject;
        unapproved_name.map_or(Ok(()), |name| write!(formatter, "; to delete it, approve {loss_kind}={name}"))
    }
}
