//! Activates drivers and publishes their dynamic schemas.

use serde_json::{Value, json};

use crate::mock::conditions::{self, TRUE, UNKNOWN, is_true};
use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{DYNAMIC_SCHEMAS, NODE_DRIVERS};
use crate::mock::store::Key;

pub(super) fn reconcile(rancher: &mut Rancher, key: &Key, driver: &Value) {
    let is_active = driver["spec"]["active"] == true;
    let final_conditions: &[&str] = match (is_active, key.resource == NODE_DRIVERS) {
        (true, _) => &["Downloaded", "Installed", "Active", "Inactive"],
        (false, true) => &["Active", "Inactive"],
        (false, false) => &["Inactive"],
    };
    if is_active && conditions::get_status(driver, "Installed").is_empty() {
        rancher.edit(key, |driver| conditions::set_all(driver, &["Active", "Downloaded", "Installed"], UNKNOWN));
    } else if !final_conditions.iter().all(|condition| is_true(driver, condition)) {
        rancher.edit(key, |driver| conditions::set_all(driver, final_conditions, TRUE));
    } else {
        // Rancher publishes the schemas only after the driver's state is `active`.
        publish_schemas(rancher, key, driver, is_active);
    }
}

fn publish_schemas(rancher: &mut Rancher, key: &Key, driver: &Value, is_active: bool) {
    let schemas = if key.resource == NODE_DRIVERS {
        let name = driver["spec"]["displayName"].get_string();
        let has_credential = is_active || driver["spec"]["addCloudCredential"] == true;
        vec![(format!("{name}config"), is_active), (format!("{name}credentialconfig"), has_credential)]
    } else {
        let name = if key.name == "oraclecontainerengine" { "okeengine" } else { &key.name };
        vec![(format!("{name}config"), is_active)]
    };
    for (name, is_published) in schemas {
        let schema = Key::new_local(DYNAMIC_SCHEMAS, &name);
        if is_published { rancher.create_if_absent(&schema, json!({})) } else { rancher.delete(&schema) }
    }
}
