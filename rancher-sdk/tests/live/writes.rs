//! The gate, identity, write-only values and the webhook's mutations, checked against what the server stores.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rancher_sdk::models::*;
use rancher_sdk::{Api, ApplyOptions, Check, Error, ErrorKind, Login, Outcome, Resource};
use serde_json::{Value, json};

use crate::lifecycle::require_subset;
use crate::provisioning::create_aws_credential;
use crate::suite::{NAMESPACE, PASSWORD, Suite, TestResult, create_wait, get_id, require};

/// The cases that delete no cluster.
pub async fn run_cases(suite: &Suite) {
    suite.run_case("writes: role identity includes the context", check_role_identity(suite)).await;
    suite
        .run_server_only_case("writes: credential identity includes the creator", check_credential_identity(suite))
        .await;
    suite
        .run_server_only_case("writes: project secret reaches an older namespace", check_project_secret_copy(suite))
        .await;
    suite.run_case("writes: project deletion names its namespaces", check_project_deletion(suite)).await;
    suite.run_case("writes: dependent creates back to back", check_dependent_creates(suite)).await;
    suite.run_case("writes: access mode, account change and disabling", check_auth_provider(suite)).await;
}

pub async fn run_cluster_cases(suite: &Suite) {
    suite.run_case("writes: pod security template converges", check_pod_security_template(suite)).await;
    suite.run_case("writes: machine pools", check_machine_pools(suite)).await;
    suite.run_case("writes: hosted node groups", check_node_groups(suite)).await;
    suite.run_case("writes: clear_annotations converges", check_clear_annotations(suite)).await;
}

fn require_approval_error<T>(result: rancher_sdk::Result<T>, expected_grant: &str) -> TestResult {
    let error = result.err().ok_or(format!("the write succeeded without the approval {expected_grant}"))?;
    require(error.kind() == ErrorKind::Refused && error.message().contains(expected_grant), error.to_string())
}

async fn require_converged<K: Resource>(api: &Api<K>, desired: &K) -> TestResult {
    let diff = api.diff(desired).await?;
    require(diff.is_empty(), format!("a second apply would change:\n{diff}"))
}

async fn read_secret_value(suite: &Suite, id: &str, key: &str) -> TestResult<String> {
    let (namespace, name) = id.split_once(':').ok_or(format!("{id} is not NAMESPACE:NAME"))?;
    let secret = suite.read_stored("local", &format!("api/v1/namespaces/{namespace}/secrets/{name}")).await?;
    Ok(String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap_or_default())?)?)
}

fn create_role(name: &str, context: &str) -> TestResult<RoleTemplate> {
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    Ok(serde_json::from_value(json!({"name": name, "context": context, "rules": rules}))?)
}

async fn check_role_identity(suite: &Suite) -> TestResult {
    let (roles, mut ids) = (suite.client.api::<RoleTemplate>(), Vec::new());
    for context in ["cluster", "project"] {
        let role = create_role("live-viewer", context)?;
        ids.push(get_id(&roles.apply(&role).await?.object));
        require_converged(&roles, &role).await?;
    }
    let first = suite.read_stored("local", &format!("apis/management.cattle.io/v3/roletemplates/{}", ids[0])).await?;
    for id in &ids {
        roles.delete(id).await?;
    }
    require_subset("", &json!({"context": "cluster"}), &first)
}

async fn check_credential_identity(suite: &Suite) -> TestResult {
    let binding = GlobalRoleBinding::builder().global_role_id("user").build().with_user_id(&suite.user);
    suite.client.api().apply(&binding).await?;
    let member = suite.client.with_login(Login::local("live-suite", PASSWORD)).api::<CloudCredential>();
    let create_as_member = || async {
        match member.create(&create_aws_credential("live-shared-name", "eu-north-1")).await {
            Ok(credential) => Ok::<_, Error>(Check::Done(get_id(&credential))),
            Err(error) => Ok(Check::Pending(error.to_string())),
        }
    };
    let member_id = create_wait().poll_until("the member's permissions", create_as_member).await?;

    let keys = Amazonec2CredentialConfig::builder().access_key("admin-key").secret_key("admin-secret").build();
    let desired = CloudCredential::builder().name("live-shared-name").driver_config(keys).build();
    let credentials = suite.client.api::<CloudCredential>();
    let applied = credentials.apply(&desired).await?;
    let repeated = credentials.apply(&desired).await?;
    let member_secret = read_secret_value(suite, &member_id, "amazonec2credentialConfig-secretKey").await?;
    for id in [member_id, get_id(&applied.object)] {
        credentials.delete(&id).await?;
    }
    let outcomes = [applied.outcome, repeated.outcome];
    require(outcomes == [Outcome::Created, Outcome::NotCompared], format!("outcomes: {outcomes:?}"))?;
    require(member_secret == "secret", "the administrator's apply overwrote the member's key")
}

async fn check_project_secret_copy(suite: &Suite) -> TestResult {
    let secrets = suite.client.project_api::<ProjectSecret>(&suite.project);
    let secret = ProjectSecret::builder().data([("key", "dg==")]).name("live-late").project_id(&suite.project).build();
    let id = get_id(&secrets.apply(&secret).await?.object);
    let path = format!("api/v1/namespaces/{NAMESPACE}/secrets/live-late");
    let is_copied = || async {
        let copy = suite.read_stored(&suite.cluster, &path).await;
        Ok::<_, Error>(copy.map_or_else(|error| Check::Pending(error.to_string()), |_| Check::Done(())))
    };
    let result = rancher_sdk::Wait::new(std::time::Duration::from_secs(30)).poll_until("the copy", is_copied).await;
    require_converged(&secrets, &secret).await?;
    secrets.delete(&id).await?;
    Ok(result?)
}

async fn check_project_deletion(suite: &Suite) -> TestResult {
    let (projects, namespaces) = (suite.client.api::<Project>(), suite.client.cluster_api::<Namespace>(&suite.cluster));
    let project = Project::builder().cluster_id(&suite.cluster).name("live-cascade").build();
    let project_id = get_id(&projects.create_and_wait(&project, create_wait()).await?);
    let namespace = Namespace::builder().name("live-cascade").project_id(&project_id).build();
    namespaces.create_and_wait(&namespace, create_wait()).await?;
    require_approval_error(projects.delete(&project_id).await, "foreign-object=live-cascade")?;
    projects.with_approval("foreign-object=live-cascade".parse()?).delete(&project_id).await?;
    Ok(namespaces.wait_gone("live-cascade", create_wait()).await?)
}

/// Each create follows its dependency without a wait, and the last one races Rancher's own binding of the creator.
async fn check_dependent_creates(suite: &Suite) -> TestResult {
    let (client, caller_id) = (&suite.client, get_id(&suite.client.api::<User>().me().await?));
    for index in 0..5 {
        let name = format!("live-race-{index}");
        let role_id = get_id(&client.api().create(&create_role(&name, "project")?).await?);
        let project_id =
            get_id(&client.api().create(&Project::builder().cluster_id(&suite.cluster).name(name).build()).await?);
        let mut binding_ids = Vec::new();
        for (role_id, user_id) in [(role_id.as_str(), &suite.user), ("project-owner", &caller_id)] {
            let binding = ProjectRoleTemplateBinding::builder().project_id(&project_id).role_template_id(role_id);
            binding_ids.push(get_id(&client.api().apply(&binding.build().with_user_id(user_id)).await?.object));
        }
        client.api::<ProjectRoleTemplateBinding>().delete(&binding_ids[0]).await?;
        client.api::<Project>().delete(&project_id).await?;
        client.api::<RoleTemplate>().delete(&role_id).await?;
    }
    Ok(())
}

async fn check_auth_provider(suite: &Suite) -> TestResult {
    let (providers, url) = (suite.client.api::<AuthConfigAzureAd>(), &suite.external_server.uri());
    let create_config = |application_id: &str, secret: &str| {
        let config = AuthConfigAzureAd::builder().application_id(application_id).application_secret(secret);
        let config = config.auth_endpoint(url).graph_endpoint(url).rancher_url(url).tenant_id("tenant");
        config.token_endpoint(url).build().with_endpoint(url)
    };
    let read_config = || suite.read_stored("local", "apis/management.cattle.io/v3/authconfigs/azuread");
    let check_enabled_provider = async {
        let restricted = create_config("first", "first-secret").with_access_mode(AccessMode::Required);
        providers.apply(&restricted.with_enabled(true)).await?;
        providers.apply(&create_config("second", "second-secret")).await?;
        let stored = read_config().await?;
        require_subset("", &json!({"accessMode": "required", "applicationId": "second"}), &stored)?;
        // A real server stores a reference to a Secret.
        let secret = match stored["applicationSecret"].as_str().unwrap_or_default() {
            reference if reference.contains(':') => read_secret_value(suite, reference, "applicationsecret").await?,
            value => value.to_owned(),
        };
        require(secret == "second-secret", "the new application has the previous secret")?;
        require_approval_error(
            providers.update("azuread", &AuthConfigAzureAd::default().with_enabled(false)).await,
            "external-users",
        )
    };
    let result = check_enabled_provider.await;
    let approved = providers.clone().with_approval("external-users=azuread".parse()?);
    approved.update("azuread", &AuthConfigAzureAd::default().with_enabled(false)).await?;
    // The controller treats the update like the action `disable`. The mock has no such controller.
    let is_reset = || async {
        let is_reset = suite.mock.is_some() || read_config().await?["applicationId"].is_null();
        Ok::<_, Error>(if is_reset { Check::Done(()) } else { Check::pending("still configured") })
    };
    result?;
    Ok(create_wait().poll_until("the config to be reset", is_reset).await?)
}

fn create_cluster(name: &str, config: Value) -> TestResult<ClusterV2> {
    let cluster = ClusterV2::builder().kubernetes_version("v1.30.5+rke2r1").name(name).build();
    Ok(cluster.with_rke_config(serde_json::from_value::<RkeConfig>(config)?))
}

async fn check_pod_security_template(suite: &Suite) -> TestResult {
    let defaults = ["enforce", "audit", "warn"]
        .map(|mode| [(mode.to_owned(), "baseline"), (format!("{mode}-version"), "latest")])
        .concat();
    let template = json!({"name": "live-baseline", "configuration": {"defaults": Value::from_iter(defaults)}});
    suite.client.api().apply(&serde_json::from_value::<PodSecurityAdmissionConfigurationTemplate>(template)?).await?;
    let clusters = suite.client.api::<ClusterV2>();
    let file = json!({"fileSources": [{"configMap": {"name": "audit", "items": [{"key": "a", "path": "/a"}]}}]});
    for arguments in [json!(["v=2", "profiling=false"]), json!(["v=3"]), json!([])] {
        let config = json!({"machineGlobalConfig": {"kube-apiserver-arg": arguments}, "machineSelectorFiles": [file]});
        let cluster = create_cluster("live-hardened", config)?;
        let cluster = cluster.with_default_pod_security_admission_configuration_template_name("live-baseline");
        require(!clusters.apply(&cluster).await?.changes.is_empty(), format!("{arguments} was not written"))?;
        require_converged(&clusters, &cluster).await?;
    }
    let cleared = ClusterV2::default().clear_default_pod_security_admission_configuration_template_name();
    require_approval_error(clusters.update("live-hardened", &cleared).await, "security-setting=live-hardened/")?;
    clusters.clone().with_approval("security-setting".parse()?).update("live-hardened", &cleared).await?;
    require_converged(
        &clusters,
        &create_cluster("live-hardened", json!({"machineGlobalConfig": {"kube-apiserver-arg": []}}))?,
    )
    .await?;
    clusters.delete("live-hardened").await?;
    Ok(())
}

/// Every pool has the quantity 0, so the server starts no machine.
async fn check_machine_pools(suite: &Suite) -> TestResult {
    let configs = suite.client.api::<DigitaloceanMachineConfig>();
    configs.apply(&DigitaloceanMachineConfig::builder().name("live-pools").build()).await?;
    let create_desired = |names: &[&str]| {
        let reference = json!({"kind": "DigitaloceanConfig", "name": "live-pools"});
        let create_pool =
            |name| json!({"name": name, "quantity": 0, "workerRole": true, "machineConfigRef": reference});
        create_cluster("live-pools", json!({"machinePools": names.iter().map(create_pool).collect::<Value>()}))
    };
    let clusters = suite.client.api::<ClusterV2>();
    clusters.apply(&create_desired(&["a", "b"])?).await?;
    let remove_pool = |cluster: &mut ClusterV2| cluster.rke_config_mut().machine_pools_mut().truncate(1);
    require_approval_error(clusters.edit("live-pools", remove_pool).await, "machine-deletion=live-pools/b")?;
    clusters.clone().with_approval("machine-deletion=live-pools/b".parse()?).edit("live-pools", remove_pool).await?;
    let stored =
        suite.read_stored("local", "apis/provisioning.cattle.io/v1/namespaces/fleet-default/clusters/live-pools");
    require_subset("", &json!({"spec": {"rkeConfig": {"machinePools": [{"name": "a"}]}}}), &stored.await?)?;
    require_converged(&clusters, &create_desired(&["a"])?).await?;
    clusters.delete("live-pools").await?;
    configs.delete("live-pools").await?;
    Ok(())
}

async fn check_node_groups(suite: &Suite) -> TestResult {
    let credentials = suite.client.api::<CloudCredential>();
    let credential_id = get_id(&credentials.apply(&create_aws_credential("live-groups", "eu-north-1")).await?.object);
    let create_desired = |groups: &[(&str, i64)]| {
        let groups = groups.iter().map(|&(name, size)| {
            EksNodeGroup::builder().nodegroup_name(name).build().with_desired_size(size).with_version("1.31")
        });
        let config = EksClusterConfigSpec::builder().amazon_credential_secret(&credential_id).build();
        let config = config.with_display_name("live-groups").with_region("eu-north-1").with_kubernetes_version("1.31");
        Cluster::builder().name("live-groups").build().with_driver_config(config.with_node_groups(groups))
    };
    let clusters = suite.client.api::<Cluster>();
    let id = get_id(&clusters.apply(&create_desired(&[("a", 2), ("b", 2)])).await?.object);
    let require_groups = async |expected: Value| {
        let stored = suite.read_stored("local", &format!("apis/management.cattle.io/v3/clusters/{id}")).await?;
        require_subset("", &json!({"spec": {"eksConfig": {"nodeGroups": expected}}}), &stored)
    };
    clusters.apply(&create_desired(&[("b", 1)])).await?;
    require_groups(json!([{"nodegroupName": "a", "desiredSize": 2}, {"nodegroupName": "b", "desiredSize": 1}])).await?;
    clusters.apply_with(&create_desired(&[("b", 1)]), ApplyOptions::default().drop_pools()).await?;
    require_groups(json!([{"nodegroupName": "b", "version": "1.31"}])).await?;
    clusters.delete(&id).await?;
    credentials.delete(&credential_id).await?;
    Ok(())
}

async fn check_clear_annotations(suite: &Suite) -> TestResult {
    let (clusters, cluster) = (suite.client.api::<Cluster>(), Cluster::builder().name("live-annotations").build());
    let annotated = cluster.clone().with_annotations([("note", "n")]);
    let id =
        get_id(&clusters.create(&annotated.with_version_management(rancher_sdk::VersionManagement::Disabled)).await?);
    let cleared = cluster.clear_annotations();
    let applied = clusters.apply(&cleared).await?;
    require_converged(&clusters, &cleared).await?;
    clusters.delete(&id).await?;
    require(
        applied.object.get_version_management() == rancher_sdk::VersionManagement::Disabled,
        "the annotation was reset",
    )
}
