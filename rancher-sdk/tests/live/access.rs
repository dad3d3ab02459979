use rancher_sdk::models::*;
use rancher_sdk::{Check, ErrorKind, FirstLogin, Login};
use serde_json::json;

use crate::lifecycle::locate_management_type;
use crate::suite::{Suite, TestResult, create_wait, get_id, require};

pub async fn run_cases(suite: &Suite) {
    suite.run_case("user, custom_user_token", check_user(suite)).await;
    let password = suite.mock.as_ref().map(|mock| mock.password().to_owned());
    if let Some(password) = password.or_else(|| std::env::var("LIVE_ADMIN_PASSWORD").ok()) {
        suite.run_case("bootstrap", check_first_login(suite, &password)).await;
    }
    suite.run_case("principal", check_principal(suite)).await;
    suite.run_case("global_role", check_global_role(suite)).await;
    suite.run_case("role_template", check_role_template(suite)).await;
    suite.run_case("global_role_binding", check_global_binding(suite)).await;
    suite.run_case("cluster_role_template_binding", check_cluster_binding(suite)).await;
    suite.run_case("project_role_template_binding", check_project_binding(suite)).await;
    suite.run_case("pod_security_admission_configuration_template", check_admission_template(suite)).await;
}

async fn check_user(suite: &Suite) -> TestResult {
    let desired = User::builder().password("the-first-password").username("live-user").build().with_name("One");
    let expected = json!({"username": "live-user", "displayName": "One"});
    let user = suite.create_object(suite.client.api(), locate_management_type("users"), desired, expected).await?;
    let changed = json!({"displayName": "Two", "description": "text"});
    let user = user.apply_change(|user| user.with_name("Two").with_description("text"), changed).await?;
    let user = user.apply_change(User::clear_description, json!({"displayName": "Two", "description": null})).await?;
    check_passwords_and_own_token(suite, &user.id).await?;
    user.apply_change(|user| user.with_enabled(false), json!({"enabled": false}))
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}

async fn check_passwords_and_own_token(suite: &Suite, id: &str) -> TestResult {
    let users = suite.client.api::<User>();
    require(
        users.find_by_username("live-user").await?.is_some_and(|user| get_id(&user) == id),
        "find_by_username did not return the created user",
    )?;
    suite.client.api().apply(&GlobalRoleBinding::builder().global_role_id("user").build().with_user_id(id)).await?;
    users.set_password(id, "the-second-password").await?;

    // The server's caches lag behind the password change and the role binding.
    let user_client = suite.client.with_login(Login::local("live-user", "the-second-password"));
    let poll_login = || async {
        Ok::<_, rancher_sdk::Error>(
            user_client.api::<User>().me().await.map_or_else(|error| Check::Pending(error.to_string()), Check::Done),
        )
    };
    require(
        get_id(&create_wait().poll_until("the user's login", poll_login).await?) == id,
        "`me` returned another user",
    )?;
    let token = user_client.api().create(&Token::default().with_description("own")).await?;
    require(token.user_id.as_deref() == Some(id), "the token belongs to another user")?;

    let wrong = user_client.api::<User>().change_password("not-the-password", "the-third-password").await;
    require(
        wrong.is_err_and(|error| error.kind() == ErrorKind::Rejected),
        "change_password accepted a wrong current password",
    )?;
    Ok(user_client.api::<User>().change_password("the-second-password", "the-third-password").await?)
}

async fn check_first_login(suite: &Suite, initial: &str) -> TestResult {
    let desired = FirstLogin::new(initial, "the-changed-password").with_landing_page("ember");
    for _ in 0..2 {
        let admin = suite.client.first_login(&desired, create_wait()).await?;
        require(get_id(&admin.client.api::<User>().me().await?) == admin.user_id, "the token belongs to another user")?;
        suite.client.api::<Token>().delete(&admin.token_id).await?;
    }
    let landing = suite.read_stored("local", "apis/management.cattle.io/v3/settings/ui-default-landing").await?;
    require(landing["value"] == "ember", "the setting ui-default-landing is not `ember`")?;
    suite.client.api::<Setting>().reset("ui-default-landing").await?;
    Ok(suite.client.api::<User>().change_password("the-changed-password", initial).await?)
}

async fn check_principal(suite: &Suite) -> TestResult {
    let principal = suite.client.api::<Principal>().get(&format!("local://{}", suite.user)).await?;
    require(principal.login_name.as_deref() == Some("live-suite"), "the principal's login name is not `live-suite`")
}

fn create_pod_read_rules() -> [PolicyRule; 1] {
    [PolicyRule::default().with_api_groups([""]).with_resources(["pods"]).with_verbs(["get"])]
}

async fn check_global_role(suite: &Suite) -> TestResult {
    let desired = GlobalRole::builder().name("live role").build().with_rules(create_pod_read_rules());
    let expected =
        json!({"displayName": "live role", "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
    let role =
        suite.create_object(suite.client.api(), locate_management_type("globalroles"), desired, expected).await?;
    let role = role.apply_change(|role| role.with_new_user_default(true), json!({"newUserDefault": true})).await?;
    let clear = |role: GlobalRole| role.with_new_user_default(false).clear_rules();
    role.apply_change(clear, json!({"newUserDefault": crate::lifecycle::ZERO_VALUE, "rules": null}))
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}

async fn check_role_template(suite: &Suite) -> TestResult {
    let desired =
        RoleTemplate::builder().name("live role").build().with_context("project").with_rules(create_pod_read_rules());
    let expected = json!({"displayName": "live role", "context": "project", "rules": [{"resources": ["pods"]}]});
    let role =
        suite.create_object(suite.client.api(), locate_management_type("roletemplates"), desired, expected).await?;
    let change = |role: RoleTemplate| role.with_locked(true).with_role_template_ids(["read-only"]);
    let role = role.apply_change(change, json!({"locked": true, "roleTemplateNames": ["read-only"]})).await?;
    let clear = |role: RoleTemplate| role.with_locked(false).clear_role_template_ids();
    role.apply_change(clear, json!({"locked": crate::lifecycle::ZERO_VALUE, "roleTemplateNames": null}))
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}

async fn check_global_binding(suite: &Suite) -> TestResult {
    let desired = GlobalRoleBinding::builder().global_role_id("user-base").build().with_user_id(&suite.user);
    let expected = json!({"globalRoleName": "user-base", "userName": suite.user});
    suite
        .create_object(suite.client.api(), locate_management_type("globalrolebindings"), desired, expected)
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}

async fn check_cluster_binding(suite: &Suite) -> TestResult {
    let desired =
        ClusterRoleTemplateBinding::builder().cluster_id(&suite.cluster).role_template_id("cluster-member").build();
    let expected = json!({"clusterName": suite.cluster, "roleTemplateName": "cluster-member", "userName": suite.user});
    let location = locate_management_type("clusterroletemplatebindings");
    suite
        .create_object(suite.client.api(), location, desired.with_user_id(&suite.user), expected)
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}

async fn check_project_binding(suite: &Suite) -> TestResult {
    let principal = format!("local://{}", suite.user);
    let desired =
        ProjectRoleTemplateBinding::builder().project_id(&suite.project).role_template_id("read-only").build();
    let expected =
        json!({"projectName": suite.project, "roleTemplateName": "read-only", "userPrincipalName": principal});
    let (location, desired) =
        (locate_management_type("projectroletemplatebindings"), desired.with_user_principal_id(&principal));
    suite
        .create_object(suite.client.api(), location, desired, expected)
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}

async fn check_admission_template(suite: &Suite) -> TestResult {
    type Template = PodSecurityAdmissionConfigurationTemplate;
    let defaults = PodSecurityAdmissionConfigurationTemplateDefaults::default()
        .with_enforce("restricted")
        .with_enforce_version("latest");
    let desired = Template::builder().name("live-strict").defaults(defaults).build().with_description("one");
    let expected = json!({"configuration": {"defaults": {"enforce": "restricted", "enforce-version": "latest"}}});
    let location = locate_management_type("podsecurityadmissionconfigurationtemplates");
    let template = suite.create_object(suite.client.api(), location, desired, expected).await?;
    let exempt = |mut template: Template| {
        template.configuration_mut().exemptions_mut().namespaces_mut().push("kube-system".to_owned());
        template
    };
    let changed = json!({"configuration": {"defaults": {"enforce": "restricted"}, "exemptions": {"namespaces": ["kube-system"]}}});
    let template = template.apply_change(exempt, changed).await?;
    template
        .apply_change(Template::clear_description, json!({"description": null}))
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}
