//! Any JSON that a model's shape allows round-trips through the model, and `Debug` never prints its secrets.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rancher_sdk::models::*;
use rancher_sdk_core::model::{Field, Flags, Kind, Model, Shape};
use serde_json::{Value, json};

const MARKER: &str = "secret-marker";
const SAMPLE_STRINGS: &[&str] = &["", "plain", "null", "007", " a\n\"b\"\\ \u{0}é🙂 "];
/// Shapes can contain themselves.
const MAX_DEPTH: u32 = 6;

fn generate_string(is_secret: bool) -> BoxedStrategy<Value> {
    if is_secret { Just(json!(MARKER)).boxed() } else { select(SAMPLE_STRINGS).prop_map(Value::from).boxed() }
}

fn generate_value(kind: Kind, is_secret: bool, depth: u32) -> BoxedStrategy<Value> {
    let integer = || select(&[0, 1, -1, i64::MIN, i64::MAX][..]);
    match kind {
        Kind::String => generate_string(is_secret),
        Kind::Bool => any::<bool>().prop_map(Value::from).boxed(),
        Kind::Int => integer().prop_map(Value::from).boxed(),
        Kind::QuotedInt => integer().prop_map(|number| number.to_string().into()).boxed(),
        Kind::Float => select(&[0.5, -1e-9][..]).prop_map(Value::from).boxed(),
        Kind::IntOrString => prop_oneof![integer().prop_map(Value::from), generate_string(is_secret)].boxed(),
        Kind::Any => {
            generate_string(is_secret).prop_map(|string| json!({"a": [string, null, 1.5, {"b": false}]})).boxed()
        }
        Kind::Enum(variants) => select([variants, &["from-a-newer-server"]].concat()).prop_map(Value::from).boxed(),
        Kind::List(item) => {
            prop::collection::vec(generate_value(*item, is_secret, depth), 0..3).prop_map(Value::from).boxed()
        }
        Kind::Map(item) => {
            let entries =
                prop::collection::vec((select(SAMPLE_STRINGS), generate_value(*item, is_secret, depth)), 0..3);
            entries.prop_map(Value::from_iter).boxed()
        }
        // Built lazily, because a cluster has thousands of nested structs.
        Kind::Struct(shape) => Just(()).prop_flat_map(move |()| generate_object(shape, is_secret, depth + 1)).boxed(),
        _ => panic!("no strategy for {kind:?}"),
    }
}

/// Each field is absent, `null` or set. The object also has a key that is not in the model and contains a secret.
fn generate_object(shape: &'static Shape, is_secret: bool, depth: u32) -> BoxedStrategy<Value> {
    let fields = shape.fields.iter().filter(|_| depth < MAX_DEPTH).map(|field| {
        let value = generate_value(
            field.kind,
            is_secret || field.has_flags(Flags::SECRET) || field.has_flags(Flags::FREE_FORM),
            depth,
        );
        prop::option::of(prop_oneof![1 => Just(Value::Null), 5 => value]).prop_map(|value| Some((field.key, value?)))
    });
    let unknown = ("fromANewerServer", json!({"password": MARKER}));
    fields
        .collect::<Vec<_>>()
        .prop_map(move |fields| fields.into_iter().flatten().chain([unknown.clone()]).collect())
        .boxed()
}

fn assert_round_trip<M: Model>() {
    let config = Config { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&generate_object(M::shape(), false, 0), |original| {
        let model: M = serde_json::from_str(&original.to_string())?;
        prop_assert_eq!(&serde_json::to_value(&model)?, &original);
        prop_assert!(!format!("{model:?}").contains(MARKER), "the Debug output contains a secret");
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{}: {failure}", M::shape().name);
    }
}

/// Lower-case suffixes of the keys that contain a secret.
const SECRET_SUFFIXES: &[&str] = &[
    "accountkey",
    "apikey",
    "passphrase",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "spkey",
    "sshkey",
    "token",
];

/// The fields that have such a suffix but contain a name, in addition to those that [`has_secret_name`] excludes.
const REFERENCE_FIELDS: &[&str] = &["AciNetworkProvider.imagePullSecret", "EksNodeGroup.ec2SshKey"];

fn has_secret_name(field: &Field) -> bool {
    let key = field.key.to_lowercase().replace(['-', '_'], "");
    // These contain the name of a cloud credential, or of a Secret to which Rancher has moved the value.
    let is_reference =
        key.ends_with("credentialsecret") || (key.ends_with("secret") && field.has_flags(Flags::READ_ONLY));
    !is_reference && SECRET_SUFFIXES.iter().any(|suffix| key.ends_with(suffix))
}

/// Lists the string fields below `pending` that have a secret name and that no flag redacts, as `Struct.key`.
fn list_unflagged_secrets(mut pending: Vec<Kind>) -> BTreeSet<String> {
    let (mut visited_shapes, mut unflagged_fields) = (BTreeSet::new(), BTreeSet::new());
    while let Some(kind) = pending.pop() {
        match kind {
            Kind::List(item) | Kind::Map(item) => pending.push(*item),
            Kind::Struct(shape) if visited_shapes.insert(shape.name) => {
                for field in shape
                    .fields
                    .iter()
                    .filter(|field| !field.has_flags(Flags::SECRET) && !field.has_flags(Flags::FREE_FORM))
                {
                    if matches!(field.kind, Kind::String) && has_secret_name(field) {
                        unflagged_fields.insert(format!("{}.{}", shape.name, field.key));
                    }
                    pending.push(field.kind);
                }
            }
            _ => {}
        }
    }
    unflagged_fields
}

macro_rules! map_models {
    ($function:ident) => {
        map_models! {
            $function:
            Amazonec2MachineConfig AppV2 AuthConfig AuthConfigActiveDirectory AuthConfigAdfs AuthConfigAzureAd
            AuthConfigCognito AuthConfigFreeIpa AuthConfigGenericOidc AuthConfigGithub AuthConfigGithubapp
            AuthConfigKeycloak AuthConfigKeycloakOidc AuthConfigOkta AuthConfigOpenLdap AuthConfigPing AzureMachineConfig
            CatalogV2 Certificate ChartOperation CloudCredential Cluster ClusterDriver ClusterProxyConfigV2
            ClusterRegistrationToken ClusterRoleTemplateBinding ClusterTemplate ClusterTemplateRevision ClusterV2
            ConfigMapV2 DigitaloceanMachineConfig EtcdBackup Feature GlobalRole GlobalRoleBinding GoogleMachineConfig
            HarvesterMachineConfig LinodeMachineConfig Namespace NamespacedCertificate NamespacedRegistry NamespacedSecret
            Node NodeDriver NodePool NodeTemplate NutanixMachineConfig OidcClient OpenstackMachineConfig
            PodSecurityAdmissionConfigurationTemplate Principal Project ProjectRoleTemplateBinding ProjectSecret Registry
            RoleTemplate SecretV2 Setting StorageClassV2 Token User VsphereMachineConfig
        }
    };
    ($function:ident: $($model:ident)*) => { [$($function::<$model>()),*] };
}

#[test]
fn models_round_trip_and_redact_secrets() {
    map_models!(assert_round_trip);
}

/// The round-trip test relies on the models' flags, so it cannot detect a missing one.
#[test]
fn fields_with_secret_names_are_flagged() {
    fn get_kind<M: Model>() -> Kind {
        Kind::Struct(M::shape())
    }
    assert_eq!(Vec::from_iter(list_unflagged_secrets(map_models!(get_kind).to_vec())), REFERENCE_FIELDS);
}
