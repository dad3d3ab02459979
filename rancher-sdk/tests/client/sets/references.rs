//! References between members.

use super::*;

#[tokio::test]
async fn reference_resolves_to_identifier_that_field_needs() {
    let (mock, client) = attach_client(MockRancher::builder().lag(2).start().await);
    let mut set = create_pruning_set(&client);
    let machine = set.add(&client.api(), &Amazonec2MachineConfig::default().with_name("small"));
    let secret = SecretV2::builder().name("registry").string_data([("password", "x")]).build();
    let secret = set.add(&client.cluster_api("local"), &secret.with_namespace("fleet-default"));
    let by_id = MachineConfigRef::builder().kind("Amazonec2Config").name(machine.id()).build();
    let create_pool = |name, config| MachinePool::builder().name(name).machine_config_ref(config).build();
    let registries = json!({"registries": {"configs": {"example.com": {"authConfigSecretName": secret.id()}}}});
    let rke_config = serde_json::from_value::<RkeConfig>(registries)
        .unwrap()
        .with_machine_pools([create_pool("a", by_id), create_pool("b", (&machine).into())]);
    let cluster = ClusterV2::builder().name("edge").kubernetes_version("v1.30.5+rke2r1").build();
    let cluster = set.add(&client.api(), &cluster.with_rke_config(rke_config));
    let project = Project::builder().cluster_id(cluster.id()).name("shop").build().with_description(cluster.name());
    let project = set.add(&client.api(), &project);

    let report = set.apply().await;
    assert_eq!(count_outcomes(&report), [4, 0, 0, 0]);
    let cluster = get_stored(&mock, "/v1/provisioning.cattle.io.clusters/fleet-default/edge");
    let rke_config = &cluster["spec"]["rkeConfig"];
    assert_eq!(rke_config["registries"]["configs"]["example.com"]["authConfigSecretName"], "registry");
    for pool in rke_config["machinePools"].as_array().unwrap() {
        assert_eq!(pool["machineConfigRef"], json!({"kind": "Amazonec2Config", "name": "small"}));
    }
    let project = report.get(&project).unwrap();
    assert_eq!(
        [project.cluster_id.unwrap(), project.description.unwrap()],
        [cluster["status"]["clusterName"].as_str().unwrap(), "edge"]
    );
    mock.settle();
    assert!(set.plan().await.is_empty());
}

#[tokio::test]
async fn reference_to_wrong_type_is_rejected() {
    let (_mock, client) = start_mock().await;
    let mut set = create_pruning_set(&client);
    let user = set.add(&client.api(), &User::builder().username("ann").password("a-long-password").build());
    set.add(&client.cluster_api("local"), &create_namespace("web", user.id()));
    assert_contains(set.diff().await.check().unwrap_err(), "projectId needs a project, but refers to user ann");
}

#[tokio::test]
async fn forbidden_create_is_retried_after_its_parent_was_created() {
    let (mock, client) = start_mock().await;
    let forbidden = json!({"type": "error", "code": "PermissionDenied"}).to_string();
    mock.inject(Fault::status(403).body("application/json", forbidden).on("POST", "/v3/globalrolebindings").times(2));
    let mut set = create_pruning_set(&client);
    let user = set.add(&client.api(), &User::builder().username("ann").password("a-long-password").build());
    set.add(&client.api(), &GlobalRoleBinding::builder().global_role_id("user").build().with_user_id(user.id()));
    assert_eq!(count_outcomes(&set.apply().await), [2, 0, 0, 0]);
}

#[tokio::test]
async fn default_project_of_new_cluster_is_adopted_and_not_duplicated() {
    let (mock, client) = attach_client(MockRancher::builder().lag(2).start().await);
    let mut set = create_pruning_set(&client);
    let edge = set.add(&client.api(), &build_named_cluster("edge"));
    set.add(&client.api(), &Project::builder().cluster_id(edge.id()).name("Default").build());
    assert_eq!(count_outcomes(&set.apply().await), [1, 1, 0, 0]);
    mock.settle();
    assert_eq!(count_outcomes(&set.apply().await), [0, 0, 0, 2]);
}

#[tokio::test]
async fn text_with_form_of_placeholder_is_stored_unchanged() {
    let (_mock, client) = start_mock().await;
    let description = "(known after apply of user ann)";
    let mut set = create_pruning_set(&client);
    let member = set.add(&client.api(), &build_local_project("shop").with_description(description));
    let report = set.apply().await;
    assert_eq!(count_outcomes(&report), [1, 0, 0, 0]);
    assert_eq!(report.get(&member).unwrap().description.unwrap(), description);
}
