//! Reusable predicates on an object, for [`Api::await_condition`](crate::Api::await_condition) and for controllers.
//!
//! Combine them with [`and`](Condition::and), [`or`](Condition::or) and `!`.
//!
//! ```
//! use rancher_sdk::conditions::{Condition, has_label, is_ready};
//! use rancher_sdk::models::Cluster;
//!
//! let is_managed: Condition<Cluster> = is_ready().and(!has_label("managed", "false"));
//! assert_eq!(is_managed.to_string(), "(is ready and not has label managed=false)");
//! assert!(!is_managed.matches_object(None));
//! ```

use std::sync::Arc;
use std::{fmt, ops};

use serde_json::Value;

use crate::error::to_json;
use crate::{Check, Resource, ResourceType, object};

/// Receives `None` for an object that does not exist. Returns `None` if the result depends on a stale status.
type Predicate<K> = Arc<dyn Fn(Option<&Observation<'_, K>>) -> Option<bool> + Send + Sync>;

/// A predicate on an object that may not exist, with a description for progress reports and timeout errors.
///
/// While `status.observedGeneration` is behind `metadata.generation`, a condition that depends on the status is not
/// true, and neither is its negation.
#[derive(Clone)]
#[must_use]
pub struct Condition<K> {
    description: String,
    predicate: Predicate<K>,
    /// Whether the predicate reads [`Observation::is_ready`], which can cost an additional request.
    pub(super) uses_readiness: bool,
}

/// One version of an object.
pub(super) struct Observation<'a, K> {
    object: &'a K,
    json: &'a Value,
    pub is_ready: bool,
}

impl<'a, K> Observation<'a, K> {
    pub fn new(resource: &ResourceType, object: &'a K, json: &'a Value) -> Self {
        let is_ready =
            !object::is_being_deleted(json) && matches!((resource.rules.check_ready)(json), Ok(Check::Done(())));
        Self { object, json, is_ready }
    }
}

impl<K: Resource> Condition<K> {
    /// Creates a condition that is true if the object exists and `predicate` returns `true` for it.
    ///
    /// `description` is a verb phrase, such as `has a Kubernetes version`.
    pub fn new(description: impl Into<String>, predicate: impl Fn(&K) -> bool + Send + Sync + 'static) -> Self {
        Self::from_status(description.into(), move |observation| predicate(observation.object))
    }

    /// Returns a condition that is true if both `self` and `other` are.
    pub fn and(self, other: Self) -> Self {
        self.combine_with(other, "and", false)
    }

    /// Returns a condition that is true if `self` or `other` is.
    pub fn or(self, other: Self) -> Self {
        self.combine_with(other, "or", true)
    }

    /// Evaluates the condition without a request, for example on the result of [`Store::get`](crate::Store::get).
    #[must_use]
    pub fn matches_object(&self, object: Option<&K>) -> bool {
        let Some(object) = object else { return self.evaluate(None) == Some(true) };
        to_json(object)
            .is_ok_and(|json| self.evaluate(Some(&Observation::new(&K::resource_type(), object, &json))) == Some(true))
    }

    pub(super) fn evaluate(&self, observation: Option<&Observation<'_, K>>) -> Option<bool> {
        (self.predicate)(observation)
    }

    fn from_predicate(
        description: String,
        predicate: impl Fn(Option<&Observation<'_, K>>) -> Option<bool> + Send + Sync + 'static,
    ) -> Self {
        Self { description, predicate: Arc::new(predicate), uses_readiness: false }
    }

    fn from_status(
        description: String,
        predicate: impl Fn(&Observation<'_, K>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self::from_predicate(description, move |observation| match observation {
            Some(observation) => (!object::has_stale_status(observation.json)).then(|| predicate(observation)),
            None => Some(false),
        })
    }

    /// Applies a three-valued `operator`, whose result is `dominant_value` if either operand has that value.
    fn combine_with(self, other: Self, operator: &str, dominant_value: bool) -> Self {
        let uses_readiness = self.uses_readiness || other.uses_readiness;
        let combined = Self::from_predicate(format!("({self} {operator} {other})"), move |observation| {
            let left = self.evaluate(observation);
            if left == Some(dominant_value) {
                return left;
            }
            let right = other.evaluate(observation);
            if right == Some(dominant_value) { right } else { left.and(right) }
        });
        Self { uses_readiness, ..combined }
    }
}

impl<K: Resource> ops::Not for Condition<K> {
    type Output = Self;

    fn not(self) -> Self {
        let uses_readiness = self.uses_readiness;
        let negated = Self::from_predicate(format!("not {self}"), move |observation| {
            self.evaluate(observation).map(|is_true| !is_true)
        });
        Self { uses_readiness, ..negated }
    }
}

impl<K> fmt::Display for Condition<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.description)
    }
}

impl<K> fmt::Debug for Condition<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Condition").field(&self.description).finish()
    }
}

/// True if the object exists, even if it is being deleted.
pub fn exists<K: Resource>() -> Condition<K> {
    Condition::from_predicate("exists".to_owned(), |observation| Some(observation.is_some()))
}

/// True if the object does not exist.
pub fn is_deleted<K: Resource>() -> Condition<K> {
    Condition::from_predicate("is deleted".to_owned(), |observation| Some(observation.is_none()))
}

/// True if the object is ready, as [`Api::wait_ready`](crate::Api::wait_ready) defines it.
///
/// [`Condition::matches_object`] sends no request, so it does not check the control plane of a `ClusterV2`. It applies
/// no type-specific check to a [`DynamicObject`](crate::DynamicObject).
pub fn is_ready<K: Resource>() -> Condition<K> {
    let condition = Condition::from_status("is ready".to_owned(), |observation| observation.is_ready);
    Condition { uses_readiness: true, ..condition }
}

/// True if the object's state, as Rancher's UI shows it, is `state`, such as `active` or `unavailable`.
pub fn has_state<K: Resource>(state: impl Into<String>) -> Condition<K> {
    let state = state.into();
    Condition::from_status(format!("has state {state}"), move |observation| {
        object::get_state(observation.json) == Some(state.as_str())
    })
}

/// True if the object's status condition `name`, such as `Connected`, is `True`.
pub fn has_condition<K: Resource>(name: impl Into<String>) -> Condition<K> {
    let name = name.into();
    Condition::from_status(format!("has condition {name}"), move |observation| {
        object::is_condition_true(observation.json, &name)
    })
}

/// True if the object's label `key` equals `value`.
pub fn has_label<K: Resource>(key: impl Into<String>, value: impl Into<String>) -> Condition<K> {
    let (key, value) = (key.into(), value.into());
    Condition::from_predicate(format!("has label {key}={value}"), move |observation| {
        Some(observation.and_then(|observation| object::get_label(observation.json, &key)) == Some(value.as_str()))
    })
}
