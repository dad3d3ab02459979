//! Property tests on seeded random configs. The generators use the models' shapes, so they cover new fields
//! automatically.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rancher_sdk_core::model::{Kind, Model};
use rke_sdk::config::{CheckedConfig, ConfigFile};
use rke_sdk::metadata::Metadata;
use rke_sdk::models::ClusterConfig;
use rke_sdk::render::{self, Secrets};
use serde_json::Value;

use crate::{ONE_NODE, to_state_json};

fn generate_string() -> BoxedStrategy<String> {
    let ambiguous_strings =
        ["", "~", "yes", "022", "1.10", "1:30", "2001-02-03", "<<", "- a", "a: b", "$(id)", "---", "\n", " a\n\n"];
    prop_oneof![
        proptest::sample::select(ambiguous_strings.to_vec()).prop_map(str::to_owned),
        "[a-c \n\t'\"#:\\\\é-]{0,12}",
        "[a ']{70,140}",
        any::<String>(),
    ]
    .boxed()
}

fn generate_value(kind: Kind) -> BoxedStrategy<Value> {
    match kind {
        Kind::String | Kind::Enum(_) | Kind::IntOrString => generate_string().prop_map(Value::from).boxed(),
        Kind::Bool => any::<bool>().prop_map(Value::from).boxed(),
        Kind::Int | Kind::QuotedInt => prop_oneof![-2..100_i64, any::<i64>()].prop_map(Value::from).boxed(),
        Kind::Float => (0..1000).prop_map(|eighths| Value::from(f64::from(eighths) / 8.0)).boxed(),
        Kind::Any | Kind::List(Kind::Any) => Just(Value::Null).boxed(),
        Kind::List(item) => vec(generate_value(*item), 0..3).prop_map(Value::from).boxed(),
        Kind::Map(item) => btree_map(generate_string(), generate_value(*item), 0..3).prop_map(Value::from_iter).boxed(),
        Kind::Struct(shape) => {
            let probability = (4.0 / shape.fields.len() as f64).min(0.6);
            let fields = shape
                .fields
                .iter()
                .map(|field| (Just(field.key), proptest::option::weighted(probability, generate_value(field.kind))));
            let present =
                |(key, value): (&'static str, Option<Value>)| Some((key, value.filter(|value| !value.is_null())?));
            fields.collect::<Vec<_>>().prop_map(move |fields| fields.into_iter().filter_map(present).collect()).boxed()
        }
        _ => panic!("no strategy for {kind:?}"),
    }
}

fn generate_config() -> impl Strategy<Value = ClusterConfig> {
    generate_value(Kind::Struct(ClusterConfig::shape())).prop_map(|json| serde_json::from_value(json).unwrap())
}

/// Calls every method that follows validation, to detect panics. Returns the report with secrets.
fn render_and_export(config: &CheckedConfig) -> rke_sdk::Result<Value> {
    let _ = (
        config.hazards(),
        config.images(),
        config.get_upgrade_drain(),
        config.addon_timeout(),
        rke_sdk::export::rke2(config),
    );
    render::build_report(config, Secrets::Redacted)?;
    render::build_report(config, Secrets::Exposed)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(96, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn yaml_round_trips(config in generate_config()) {
        let text = config.to_yaml();
        let file = ConfigFile::parse(text.as_bytes()).map_err(|error| TestCaseError::fail(format!("{error}\n{text}")))?;
        prop_assert_eq!(file.warnings, vec![]);
        prop_assert_eq!(serde_json::to_value(file.config).unwrap(), serde_json::to_value(config).unwrap());
    }

    #[test]
    fn state_serialization_is_idempotent(config in generate_config()) {
        let once = to_state_json(&config);
        prop_assert_eq!(to_state_json(&serde_json::from_value(once.clone()).unwrap()), once);
    }

    #[test]
    fn random_config_is_rejected_with_diagnostics_or_rendered(config in generate_config()) {
        let mut config = config.with_kubernetes_version("v1.30.5-rancher1-1");
        config.nodes_mut().extend(ClusterConfig::from_yaml(ONE_NODE).unwrap().nodes.unwrap());
        let stored = CheckedConfig::from_state(&config, &Metadata::built_in()).unwrap();
        prop_assert_eq!(&render_and_export(&stored)?["config"], &to_state_json(stored.config()));
        match CheckedConfig::new(&config, &Metadata::built_in(), None) {
            Ok(checked) => prop_assert_eq!(&render_and_export(&checked)?["config"], &to_state_json(checked.config())),
            Err(error) => prop_assert!(!error.diagnostics().is_empty(), "{error:#}"),
        }
    }

    #[test]
    fn corrupt_yaml_is_parsed_or_rejected_with_line_number(
        config in generate_config(),
        edits in vec((any::<prop::sample::Index>(), "[&*]a|<<: |[-?:] |[\\[\\]{}|>!'\"\t\n ,]|!!binary |\n---\n"), 1..5),
    ) {
        let mut text = config.to_yaml();
        for (index, fragment) in edits {
            text.insert_str(text.floor_char_boundary(index.index(text.len())), &fragment);
        }
        if let Err(error) = ConfigFile::parse(text.as_bytes()) {
            prop_assert!(error.to_string().starts_with("line ") || error.to_string() == "the config is empty", "{error:#}");
        }
    }
}
