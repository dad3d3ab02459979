//! The export round trip of each authentication provider. A server can enable only one at a time.

use rancher_sdk::manifests::{ExportScope, build_json_schema};
use rancher_sdk::models::{AuthConfigActiveDirectory, AuthConfigFreeIpa, AuthConfigOpenLdap};
use rancher_sdk::{DirectoryProvider, ErrorKind};

use super::export::export_scope;
use super::*;

/// Returns the kind of each provider, with a config that sets its required keys and its secrets.
fn list_provider_configs() -> Vec<(String, Value)> {
    let schema = build_json_schema();
    let build_config = |case: &Value| {
        let kind = case["if"]["properties"]["kind"]["const"].as_str()?;
        kind.strip_prefix("AuthConfig").filter(|provider| !provider.is_empty())?;
        let required_keys = case["then"]["else"]["required"].as_array()?;
        let mut config = json!({});
        for (key, property) in case["then"]["properties"].as_object()? {
            let is_secret = property["description"].as_str().is_some_and(|text| text.starts_with("A secret"));
            let property = property.pointer("/allOf/0").unwrap_or(property);
            config[key] = match property.pointer("/anyOf/0").unwrap_or(property)["type"].as_str() {
                Some("array") if is_secret => json!(["hunter2.example.com"]),
                None if is_secret => json!(format!("hunter2-{key}")),
                _ if !required_keys.contains(&json!(key)) => continue,
                Some("array") => json!(["a.example.com"]),
                Some("boolean") => json!(true),
                Some("integer") => json!(7),
                _ => json!(format!("example-{key}")),
            };
        }
        (config["enabled"], config["accessMode"]) = (json!(true), json!("restricted"));
        config["allowedPrincipalIds"] = json!(["example_group://admins"]);
        Some((kind.to_owned(), config))
    };
    schema["else"]["allOf"].as_array().unwrap().iter().filter_map(build_config).collect()
}

async fn enable_directory<K: DirectoryProvider>(mock: &MockRancher, config: &Value) {
    let config: K = serde_json::from_value(config.clone()).unwrap();
    mock.client().api::<K>().test_and_enable(&config, "ann", "password").await.unwrap();
}

/// Applies `manifests`, which declare `config`. A directory provider rejects that until a login has verified it.
async fn enable_provider(mock: &MockRancher, manifests: &Manifests, kind: &str, config: &Value) {
    let Err(error) = create_set(mock, manifests).await.apply().await.check() else { return };
    assert_eq!(error.kind(), ErrorKind::Refused, "{kind}: {error}");
    match kind {
        "AuthConfigActiveDirectory" => enable_directory::<AuthConfigActiveDirectory>(mock, config).await,
        "AuthConfigFreeIpa" => enable_directory::<AuthConfigFreeIpa>(mock, config).await,
        "AuthConfigOpenLdap" => enable_directory::<AuthConfigOpenLdap>(mock, config).await,
        _ => panic!("{kind}: {error}"),
    }
}

#[tokio::test]
async fn every_provider_round_trips() {
    let configs = list_provider_configs();
    assert_eq!(configs.len(), 13);
    for (kind, config) in configs {
        let (source, mut document) = (start_mock().await, config.clone());
        document["kind"] = json!(kind);
        enable_provider(&source, &parse_manifests(&document.to_string()), &kind, &config).await;
        let export = export_scope(&source, ExportScope::Server).await;
        let text = join_files(&export);
        assert_eq!(export.object_count, 1, "{kind}: {text}");
        assert_contains(&text, &format!("kind: {kind}\n"));
        assert!(!text.contains("hunter2"), "{text}");
        assert_plan_is_empty(&source, &load_export(&export)).await;

        // Each secret needs a variable, or the target would be enabled without it.
        let secret_keys = config.as_object().unwrap().iter().filter(|(_, value)| value.to_string().contains("hunter2"));
        secret_keys.for_each(|(key, _)| assert_contains(&text, &format!("\n{key}:\n")));
        let (target, manifests) = (start_mock().await, load_export(&export).with_variables(list_variables(&export)));
        enable_provider(&target, &manifests, &kind, &config).await;
        assert_plan_is_empty(&target, &manifests).await;
        assert_eq!(join_files(&export_scope(&target, ExportScope::Server).await), text);
    }
}

#[tokio::test]
async fn plan_names_provider() {
    let manifests = parse_manifests("{kind: AuthConfigGithub, enabled: true, clientId: a, clientSecret: b}");
    assert_contains(&create_plan(&start_mock().await, &manifests).await.to_string(), "update githubConfig github\n");
}
