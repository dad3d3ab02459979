//! Activates the drivers that a write needs, and waits for their schemas.
//!
//! `/v3` drops the config of an inactive driver as an unknown key. It then rejects a credential with a misleading
//! error, and creates a cluster as an imported one. Each write therefore checks first that the schema has its config.

use std::time::Duration;

use rancher_sdk_core::model::{Field, Flags, Kind};
use serde_json::Value;

use crate::api::{ApiScope, Endpoint, report_waits, tolerate_server_error};
use crate::resource::DriverSource;
use crate::resource::kind::format_machine_config_type;
use crate::{Check, Client, Error, ErrorKind, ListParams, Method, ResourceType, Result, Wait, object};

/// Long enough for the server to download and install a driver.
const ACTIVATION_TIMEOUT: Duration = Duration::from_secs(180);

enum Driver {
    /// The name of a node driver. It equals the ID only for a built-in driver.
    Node(String),
    /// The ID of a cluster driver.
    Cluster(String),
}

/// Activates each inactive driver that is needed to write `body`.
pub(super) async fn activate_drivers(endpoint: &Endpoint, source: DriverSource, body: &Value) -> Result<()> {
    let ResourceType { name, shape, .. } = &endpoint.resource;
    let select_driver = match source {
        DriverSource::TypeName => {
            let driver = endpoint.resource.get_machine_config_kind().unwrap_or_default().trim_end_matches("config");
            let schema = format_machine_config_type(driver);
            return ensure_schema(endpoint, &schema, None, Driver::Node(driver.to_owned())).await;
        }
        DriverSource::NodeConfigKey => |prefix: &str| Driver::Node(prefix.to_owned()),
        DriverSource::ClusterConfigKey => |prefix: &str| match prefix {
            "okeEngine" => Driver::Cluster("oraclecontainerengine".to_owned()),
            _ => Driver::Cluster(prefix.to_lowercase()),
        },
    };
    for (key, _) in body.as_object().into_iter().flatten().filter(|(_, value)| value.is_object()) {
        let prefix = key.strip_suffix("credentialConfig").or_else(|| key.strip_suffix("Config"));
        let Some(prefix) = prefix.filter(|_| shape.find_field(key).is_none_or(may_be_absent)) else { continue };
        ensure_schema(endpoint, name, Some(key), select_driver(prefix)).await?;
    }
    Ok(())
}

fn may_be_absent(field: &Field) -> bool {
    matches!(field.kind, Kind::Struct(_)) && (field.has_flags(Flags::DYNAMIC) || !field.only_in.is_empty())
}

/// Activates `driver` if necessary, and waits until the server has `schema`, with the field `key` if that is set.
async fn ensure_schema(endpoint: &Endpoint, schema: &str, key: Option<&str>, driver: Driver) -> Result<()> {
    if is_served(endpoint, schema, key).await? {
        return Ok(());
    }
    let missing_name = key.unwrap_or(schema);
    let (drivers, stored_driver) = find_driver(&endpoint.client, &driver).await?;
    let (Driver::Node(name) | Driver::Cluster(name)) = &driver;
    let Some(id) = stored_driver.as_ref().and_then(object::get_id) else {
        let message = format!("the server's schema has no {missing_name}, and its driver {name} is not installed");
        return Err(Error::new(ErrorKind::Unsupported, message));
    };
    set_driver_active(&drivers, id, true).await?;
    let poll = || async {
        match is_served(endpoint, schema, key).await {
            Ok(true) => Ok(Check::Done(())),
            Ok(false) => Ok(Check::Pending(object::format_status(&drivers.get(id).await?))),
            Err(error) => tolerate_server_error(error),
        }
    };
    let description = format!("driver {name} to register {missing_name}");
    Ok(report_waits(Wait::new(ACTIVATION_TIMEOUT)).poll_until(&description, poll).await?)
}

async fn is_served(endpoint: &Endpoint, schema: &str, key: Option<&str>) -> Result<bool> {
    match (endpoint.build_request(Method::GET, &["schemas", schema]).send().await, key) {
        (Ok(response), Some(key)) => Ok(response.json::<Value>()?["resourceFields"][key].is_object()),
        (Ok(_), None) => Ok(true),
        (Err(error), None) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported) => Ok(false),
        (Err(error), Some(_)) if error.is_not_found() => {
            Err(error.with_kind(ErrorKind::Unsupported).with_message(format!("this server has no type {schema}")))
        }
        (Err(error), _) => Err(error),
    }
}

/// Returns the endpoint for the type of `driver`, and the driver's object if it exists.
async fn find_driver(client: &Client, driver: &Driver) -> Result<(Endpoint, Option<Value>)> {
    let create_endpoint = |name| Endpoint::new(client.clone(), ResourceType::norman(name), ApiScope::Server);
    match driver {
        Driver::Cluster(id) => {
            let drivers = create_endpoint("kontainerDriver");
            drivers.get_opt(id).await.map(|stored_driver| (drivers, stored_driver))
        }
        Driver::Node(name) => {
            let (drivers, params) = (create_endpoint("nodeDriver"), ListParams::default().filter("name", name));
            let stored_driver = drivers.select_single_match(drivers.list_json(params.clone()).await?, &params)?;
            Ok((drivers, stored_driver))
        }
    }
}

/// Runs the action `activate` or `deactivate`, unless the driver's `active` field already has the desired value.
pub(crate) async fn set_driver_active(drivers: &Endpoint, id: &str, active: bool) -> Result<()> {
    if (drivers.get(id).await?["active"] == true) != active {
        let action = if active { "activate" } else { "deactivate" };
        let send_action =
            || drivers.build_item_request(Method::POST, id).query("action", action).with_idempotent(true).send();
        // The action is a read-modify-write of the driver, which can conflict with the driver's controller.
        crate::api::build_post_create_retry_policy().run_while(Error::is_conflict, send_action).await?;
    }
    Ok(())
}
