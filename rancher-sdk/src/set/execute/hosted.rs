//! Keeps a cloud credential until the operator of a hosted cluster has finished with it.
//!
//! The operator's config object is only owned by the management cluster, so the deletion of the cloud resources
//! starts after that cluster is deleted. The operator reads the credential on each attempt.

use serde_json::Value;

use crate::resource::ResourceKind;
use crate::resource::hosted::{HOSTED_OPERATORS, OPERATOR_NAMESPACE};
use crate::set::progress::report_waits;
use crate::set::step::Step;
use crate::set::usage::{UsageKey, list_used_keys};
use crate::{Check, Error, ErrorKind, Method, Result, Wait, object};

/// Waits until no operator config refers to the credential of `step`. `steps` are those of the whole run.
pub(super) async fn wait_for_operator(step: &Step, steps: &[Step], wait: &Wait) -> Result<()> {
    let Some(credential) = &step.stored else { return Ok(()) };
    let operator = HOSTED_OPERATORS.iter().find(|operator| credential[operator.credential_key].is_object());
    let Some(operator) = operator else { return Ok(()) };
    let key = UsageKey::Id(step.get_id().unwrap_or_default().to_owned());
    let ((group, plural), operator) = (operator.format_config_type(), operator.name);
    // Unlike `/v1`, the Kubernetes API has no cache, and distinguishes a missing type from a missing permission.
    let path = ["k8s", "clusters", "local", "apis", &group, "v1", "namespaces", OPERATOR_NAMESPACE, &plural];
    let poll = || async {
        let configs: Value = step.endpoint.client.request(Method::GET, &path).send().await?.json()?;
        let mut configs = configs["items"].as_array().into_iter().flatten();
        let config = configs.find(|config| list_used_keys(&step.endpoint, config).contains(&key));
        Ok::<_, Error>(config.map_or(Check::Done(()), |config| {
            Check::Pending(format!(
                "{plural} {} still uses the credential",
                object::get_name(config).unwrap_or_default()
            ))
        }))
    };
    let description = format!("the {operator} operator to delete its cloud resources");
    let Err(error) = report_waits(wait.clone()).poll_until(&description, poll).await.map_err(Error::from) else {
        return Ok(());
    };
    let deleted_cluster = steps
        .iter()
        .find(|other| other.endpoint.resource.get_kind() == ResourceKind::Cluster && other.used_keys.contains(&key));
    match (error.kind(), deleted_cluster) {
        (ErrorKind::NotFound | ErrorKind::Unsupported, _) | (ErrorKind::Forbidden | ErrorKind::Unauthorized, None) => {
            Ok(())
        }
        (ErrorKind::Forbidden | ErrorKind::Unauthorized, Some(cluster)) => Err(Error::new(
            ErrorKind::Skipped,
            format!(
                "the {operator} operator may still need the credential for {}, and the caller cannot list {plural}; \
                 the credential can be deleted once the cloud provider has deleted that cluster",
                cluster.get_name()
            ),
        )),
        _ => Err(error),
    }
}
