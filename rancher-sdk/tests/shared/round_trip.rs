//! Every object that a real server sent decodes into its model, and encodes to the same JSON.

use std::collections::BTreeSet;

use rancher_sdk::mock::ServerVersion;
use rancher_sdk::models::*;
use rancher_sdk_core::model::Model;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::recordings::{self, Exchange, Frame};

type Codec = fn(&str) -> Result<Value, String>;

/// Decodes from the raw string, because a response can contain a duplicate key.
fn round_trip_model<M: Model>(text: &str) -> Result<Value, String> {
    let model: M = serde_json::from_str(text).map_err(|error| error.to_string())?;
    Ok(serde_json::to_value(model).unwrap())
}

const MODELS: &[(&str, Codec)] = &[
    ("activeDirectoryConfig", round_trip_model::<AuthConfigActiveDirectory>),
    ("adfsConfig", round_trip_model::<AuthConfigAdfs>),
    ("azureADConfig", round_trip_model::<AuthConfigAzureAd>),
    ("catalog.cattle.io.clusterrepo", round_trip_model::<CatalogV2>),
    ("catalog.cattle.io.operation", round_trip_model::<ChartOperation>),
    ("certificate", round_trip_model::<Certificate>),
    ("cloudCredential", round_trip_model::<CloudCredential>),
    ("cluster", round_trip_model::<Cluster>),
    ("clusterRegistrationToken", round_trip_model::<ClusterRegistrationToken>),
    ("clusterRoleTemplateBinding", round_trip_model::<ClusterRoleTemplateBinding>),
    ("clusterTemplate", round_trip_model::<ClusterTemplate>),
    ("clusterTemplateRevision", round_trip_model::<ClusterTemplateRevision>),
    ("cognitoConfig", round_trip_model::<AuthConfigCognito>),
    ("configmap", round_trip_model::<ConfigMapV2>),
    ("dockerCredential", round_trip_model::<Registry>),
    ("feature", round_trip_model::<Feature>),
    ("freeIpaConfig", round_trip_model::<AuthConfigFreeIpa>),
    ("genericOIDCConfig", round_trip_model::<AuthConfigGenericOidc>),
    ("githubAppConfig", round_trip_model::<AuthConfigGithubapp>),
    ("githubConfig", round_trip_model::<AuthConfigGithub>),
    ("globalRole", round_trip_model::<GlobalRole>),
    ("globalRoleBinding", round_trip_model::<GlobalRoleBinding>),
    ("keyCloakConfig", round_trip_model::<AuthConfigKeycloak>),
    ("keyCloakOIDCConfig", round_trip_model::<AuthConfigKeycloakOidc>),
    ("kontainerDriver", round_trip_model::<ClusterDriver>),
    ("management.cattle.io.clusterproxyconfig", round_trip_model::<ClusterProxyConfigV2>),
    ("namespace", round_trip_model::<Namespace>),
    ("namespacedCertificate", round_trip_model::<NamespacedCertificate>),
    ("namespacedDockerCredential", round_trip_model::<NamespacedRegistry>),
    ("namespacedSecret", round_trip_model::<NamespacedSecret>),
    ("node", round_trip_model::<Node>),
    ("nodeDriver", round_trip_model::<NodeDriver>),
    ("nodePool", round_trip_model::<NodePool>),
    ("nodeTemplate", round_trip_model::<NodeTemplate>),
    ("oktaConfig", round_trip_model::<AuthConfigOkta>),
    ("openLdapConfig", round_trip_model::<AuthConfigOpenLdap>),
    ("pingConfig", round_trip_model::<AuthConfigPing>),
    ("podSecurityAdmissionConfigurationTemplate", round_trip_model::<PodSecurityAdmissionConfigurationTemplate>),
    ("principal", round_trip_model::<Principal>),
    ("project", round_trip_model::<Project>),
    ("projectRoleTemplateBinding", round_trip_model::<ProjectRoleTemplateBinding>),
    ("provisioning.cattle.io.cluster", round_trip_model::<ClusterV2>),
    ("rke-machine-config.cattle.io.amazonec2config", round_trip_model::<Amazonec2MachineConfig>),
    ("rke-machine-config.cattle.io.azureconfig", round_trip_model::<AzureMachineConfig>),
    ("rke-machine-config.cattle.io.digitaloceanconfig", round_trip_model::<DigitaloceanMachineConfig>),
    ("rke-machine-config.cattle.io.googleconfig", round_trip_model::<GoogleMachineConfig>),
    ("rke-machine-config.cattle.io.openstackconfig", round_trip_model::<OpenstackMachineConfig>),
    ("rke-machine-config.cattle.io.vmwarevsphereconfig", round_trip_model::<VsphereMachineConfig>),
    ("roleTemplate", round_trip_model::<RoleTemplate>),
    ("secret", round_trip_model::<ProjectSecret>),
    ("setting", round_trip_model::<Setting>),
    ("storage.k8s.io.storageclass", round_trip_model::<StorageClassV2>),
    ("token", round_trip_model::<Token>),
    ("user", round_trip_model::<User>),
    ("v1 secret", round_trip_model::<SecretV2>),
];

/// Response types that are not resources, and resources that the Terraform provider does not support either.
const NO_MODEL: &[&str] = &[
    "chartActionOutput",
    "error",
    "generateKubeConfigOutput",
    "googleOauthConfig",
    "localConfig",
    "localProvider",
    "oidcConfig",
    "shibbolethConfig",
    "subscribe",
    "v1 namespace",
];

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    data: &'a RawValue,
}

/// Returns the raw JSON of each object in a response, a collection or a websocket frame.
fn split_objects(message: &str) -> Vec<&str> {
    let Ok(value) = serde_json::from_str::<Value>(message) else { return Vec::new() };
    let data = || serde_json::from_str::<Envelope>(message).unwrap().data.get();
    if value["data"].is_array() {
        serde_json::from_str::<Vec<&RawValue>>(data()).unwrap().into_iter().map(RawValue::get).collect()
    } else if value["type"].is_null() && value["data"].is_object() {
        vec![data()]
    } else {
        vec![message]
    }
}

fn read_messages(version: ServerVersion, name: &str) -> Vec<String> {
    if name.starts_with("watch-") {
        recordings::read_recording::<Frame>(version, name).into_iter().filter_map(|frame| frame.received).collect()
    } else {
        recordings::read_recording::<Exchange>(version, name).into_iter().map(|exchange| exchange.response).collect()
    }
}

/// Returns the object's key in [`MODELS`]. Both APIs have a `secret` and a `namespace`, so `/v1` ones get a prefix.
fn get_type_name(object: &Value) -> Option<String> {
    let name = object["type"].as_str()?;
    let is_ambiguous = matches!(name, "secret" | "namespace") && object["metadata"].is_object();
    Some(if is_ambiguous { format!("v1 {name}") } else { name.to_owned() })
}

#[test]
#[ignore = "needs the recordings in SHARED_DIR"]
fn recorded_objects_round_trip_unchanged() {
    let (mut count, mut seen, mut failures) = (0, BTreeSet::new(), BTreeSet::new());
    for version in [ServerVersion::V2_11, ServerVersion::V2_15] {
        let messages: Vec<_> =
            recordings::list_names(version).iter().flat_map(|name| read_messages(version, name)).collect();
        for text in messages.iter().flat_map(|message| split_objects(message)) {
            let original: Value = serde_json::from_str(text).unwrap();
            let Some(kind) = get_type_name(&original).filter(|kind| !NO_MODEL.contains(&kind.as_str())) else {
                continue;
            };
            let (name, codec) =
                MODELS.iter().find(|(name, _)| *name == kind).unwrap_or_else(|| panic!("no model for {kind}"));
            match codec(text) {
                Ok(encoded) if encoded == original => {}
                Ok(encoded) => {
                    _ = failures.insert(format!("{kind}: {} changed", find_first_difference(&original, &encoded)));
                }
                Err(error) => _ = failures.insert(format!("{kind}: {error}")),
            }
            seen.insert(name);
            count += 1;
        }
    }
    println!("{count} objects of {} types", seen.len());
    assert_eq!(failures, BTreeSet::new());
    assert_eq!(seen.len(), MODELS.len(), "an entry of MODELS matched no recorded object");
}

fn find_first_difference(before: &Value, after: &Value) -> String {
    let mut keys = [before, after].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys());
    let changed = keys.find(|key| before.get(key) != after.get(key));
    changed.map(|key| format!(".{key}{}", find_first_difference(&before[key], &after[key]))).unwrap_or_default()
}
