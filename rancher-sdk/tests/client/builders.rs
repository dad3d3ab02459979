//! The models' builders, and the fields that a handle or a type supplies.

use rancher_sdk::Outcome;
use rancher_sdk::models::*;

use crate::*;

#[test]
fn builder_accepts_optional_and_required_fields_in_any_order() {
    let expected = ClusterV2::builder().name("edge").kubernetes_version("v1").build();
    let expected = expected.with_labels([("env", "prod")]).with_enable_network_policy(true);
    let builder = ClusterV2::builder().labels([("env", "prod")]).kubernetes_version("v1");
    assert_eq!(builder.enable_network_policy(true).name("edge").build(), expected);
}

#[test]
fn builder_applies_default_only_to_unset_field() {
    let builder = ClusterProxyConfigV2::builder().cluster_id("c-abc12").enabled(true);
    let get_metadata = |config: ClusterProxyConfigV2| json!(config)["metadata"].clone();
    assert_eq!(get_metadata(builder.clone().name("proxy").build()), json!({"name": "proxy", "namespace": "c-abc12"}));

    let with_parent = builder.metadata(ObjectMeta::builder().labels([("env", "prod")]).build()).build();
    assert_eq!(
        get_metadata(with_parent),
        json!({"name": "clusterproxyconfig", "namespace": "c-abc12", "labels": {"env": "prod"}})
    );
}

#[tokio::test]
async fn object_without_namespace_gets_namespace_of_handle_or_default() {
    let (mock, client) = start_mock().await;
    let config_maps = client.cluster_api::<ConfigMapV2>("local");
    for (api, namespace) in [(config_maps.clone().in_namespace("kube-system"), "kube-system"), (config_maps, "default")]
    {
        let applied = api.apply(&build_config_map("applied", &[])).await.unwrap();
        assert_eq!(applied.object.id, Some(format!("{namespace}/applied")));

        let mut set = rancher_sdk::ObjectSet::new(&client, namespace);
        set.add(&api, &build_config_map("member", &[]));
        let report = set.apply().await;
        assert!(report.to_string().contains(&format!("{namespace}/member")), "{report}");
        get_stored(&mock, &format!("/v1/configmaps/{namespace}/member"));
    }
}

#[tokio::test]
async fn apply_sends_project_id_of_handle() {
    let (mock, client) = start_mock().await;
    let project_id = client.api().create(&build_local_project("shop")).await.unwrap().id.unwrap();
    let credential = RegistryCredential::builder().username("deploy").password("secret").build();
    let registry = Registry::builder().name("images").registries([("example.com", credential)]).build();
    let registries = client.project_api(&project_id);

    assert_eq!(registries.apply(&registry).await.unwrap().outcome, Outcome::Created);
    assert_eq!(mock.writes().last().unwrap().json()["projectId"], project_id);
    // The second apply finds the object. It cannot compare the password, which is write-only.
    assert_eq!(registries.apply(&registry).await.unwrap().outcome, Outcome::NotCompared);
    assert!(registries.apply(&registry.with_project_id("local:p-other")).await.is_err());
}

#[test]
fn machine_config_converts_to_reference_with_its_kind() {
    let pool =
        MachinePool::builder().name("all").machine_config_ref(&Amazonec2MachineConfig::default().with_name("small"));
    assert_eq!(json!(pool.build())["machineConfigRef"], json!({"kind": "Amazonec2Config", "name": "small"}));
    let reference = MachineConfigRef::from(&VsphereMachineConfig::default().with_name("large"));
    assert_eq!(json!(reference), json!({"kind": "VmwarevsphereConfig", "name": "large"}));
}
