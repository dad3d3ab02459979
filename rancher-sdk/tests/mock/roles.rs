//! Cluster and project roles determine what a user can read and write.

use rancher_sdk::mock::MockRancher;
use rancher_sdk::models::{Cluster, Project, SecretV2};
use rancher_sdk::{Client, Event, Method, Resource};
use serde_json::{Value, json};

use crate::{create_object, send_request};

/// A downstream cluster with the projects `shop` and `blog`. Each has a namespace of its name with a Secret `key`.
struct Tenants {
    mock: MockRancher,
    cluster: String,
    shop: String,
    blog: String,
}

impl Tenants {
    async fn start() -> Self {
        let mock = MockRancher::builder().lag(0).start().await;
        let cluster = create_object(&mock, "/v3/clusters", json!({"name": "edge"}));
        mock.connect_agent(&cluster);
        mock.settle();
        let [shop, blog] = ["shop", "blog"].map(|name| {
            let project = create_object(&mock, "/v3/projects", json!({"name": name, "clusterId": cluster}));
            create_object(
                &mock,
                &format!("/v3/cluster/{cluster}/namespaces"),
                json!({"name": name, "projectId": project}),
            );
            let secret = json!({"metadata": {"name": "key", "namespace": name}});
            create_object(&mock, &format!("/k8s/clusters/{cluster}/v1/secrets"), secret);
            project
        });
        Self { mock, cluster, shop, blog }
    }

    fn create_user(&self, name: &str) -> String {
        create_object(&self.mock, "/v3/users", json!({"username": name, "password": "a-long-password"}))
    }

    /// Returns the client of a new user with `role` in the project `shop`, and the binding's ID.
    fn bind_project_role(&self, role: &str) -> (Client, String) {
        let user = self.create_user(role);
        let binding = json!({"projectId": self.shop, "roleTemplateId": role, "userId": user});
        (self.mock.client_for_user(&user), create_object(&self.mock, "/v3/projectroletemplatebindings", binding))
    }

    fn bind_cluster_role(&self, role: &str) -> Client {
        let user = self.create_user(role);
        let binding = json!({"clusterId": self.cluster, "roleTemplateId": role, "userId": user});
        create_object(&self.mock, "/v3/clusterroletemplatebindings", binding);
        self.mock.client_for_user(&user)
    }

    /// Sends `METHOD path` and returns whether it was allowed. A 404 is the response for a hidden `/v1` type.
    async fn is_allowed(&self, client: &Client, request_line: &str, body: &Value) -> bool {
        let request_line = request_line.replace("{k8s}", "k8s/clusters/{cluster}").replace("{cluster}", &self.cluster);
        let request_line = request_line.replace("{shop}", &self.shop).replace("{blog}", &self.blog);
        let (method, target) = request_line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let request = client.request(method.parse::<Method>().unwrap(), &path.split('/').collect::<Vec<_>>());
        let request =
            query.split_once('=').into_iter().fold(request, |request, (key, value)| request.query(key, value));
        let request = if body.is_null() { request } else { request.json(body) };
        let Err(error) = request.send().await else { return true };
        assert!(matches!(error.status().map(|status| status.as_u16()), Some(401 | 403 | 404)), "{error}");
        false
    }
}

async fn list_ids<K: Resource>(api: rancher_sdk::Api<K>) -> Vec<String> {
    api.list().into_vec().await.unwrap().iter().map(|object| object.id().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn project_owner_lists_only_own_objects_until_unbound() {
    let tenants = Tenants::start().await;
    let (owner, binding) = tenants.bind_project_role("project-owner");
    assert_eq!(list_ids(owner.api::<Cluster>()).await, [tenants.cluster.as_str()]);
    assert_eq!(list_ids(owner.api::<Project>()).await, [tenants.shop.as_str()]);
    assert_eq!(list_ids(owner.cluster_api::<rancher_sdk::models::Namespace>(&tenants.cluster)).await, ["shop"]);
    assert_eq!(list_ids(owner.cluster_api::<SecretV2>(&tenants.cluster)).await, ["shop/key"]);

    send_request(&tenants.mock, "DELETE", &format!("/v3/projectroletemplatebindings/{binding}"), Value::Null);
    assert_eq!(list_ids(owner.api::<Project>()).await, [""; 0]);
    assert!(!tenants.is_allowed(&owner, "GET {k8s}/v1/secrets/shop/key", &Value::Null).await);
}

#[tokio::test]
async fn built_in_roles_allow_expected_requests() {
    let tenants = Tenants::start().await;
    let clients = [
        tenants.bind_cluster_role("cluster-owner"),
        tenants.bind_cluster_role("cluster-member"),
        tenants.bind_project_role("project-owner").0,
        tenants.bind_project_role("project-member").0,
        tenants.bind_project_role("read-only").0,
        tenants.mock.client_for_user(&tenants.create_user("unbound")),
    ];
    let build_object = |namespace| json!({"metadata": {"generateName": "new-", "namespace": namespace}});
    let build_namespace = |project: &str| json!({"metadata": {"generateName": "new-", "annotations": {"field.cattle.io/projectId": project}}});
    // Each digit is the expected result for the client with the same index.
    let cases = [
        ("111110", "GET v3/clusters/{cluster}", Value::Null),
        ("111110", "POST v3/clusters/{cluster}?action=generateKubeconfig", json!({})),
        ("100000", "PUT v3/clusters/{cluster}", json!({"name": "edge"})),
        ("000000", "GET v3/clusters/local", Value::Null),
        ("101110", "GET v3/projects/{shop}", Value::Null),
        ("101000", "PUT v3/projects/{shop}", json!({"name": "shop"})),
        ("100000", "GET v3/projects/{blog}", Value::Null),
        ("110000", "POST v3/projects", json!({"name": "new", "clusterId": tenants.cluster})),
        ("000000", "POST v3/projects", json!({"name": "new", "clusterId": "local"})),
        ("101100", "POST v3/project/{shop}/secrets", json!({"name": "new-{index}"})),
        ("100000", "POST v3/project/{blog}/secrets", json!({"name": "new-{index}"})),
        ("101100", "GET {k8s}/v1/secrets/shop/key", Value::Null),
        ("100000", "GET {k8s}/v1/secrets/blog/key", Value::Null),
        ("101100", "POST {k8s}/v1/configmaps", build_object("shop")),
        ("100000", "POST {k8s}/v1/configmaps", build_object("blog")),
        ("101110", "GET {k8s}/api/v1/namespaces/shop/configmaps", Value::Null),
        ("101110", "GET {k8s}/api/v1/namespaces/shop", Value::Null),
        ("100000", "GET {k8s}/api/v1/configmaps", Value::Null),
        ("111000", "GET {k8s}/api/v1/nodes", Value::Null),
        ("101100", "POST {k8s}/api/v1/namespaces", build_namespace(&tenants.shop)),
        ("100000", "POST {k8s}/api/v1/namespaces", build_namespace(&tenants.blog)),
    ];
    for (expected, request_line, body) in cases {
        let mut actual = String::new();
        for (index, client) in clients.iter().enumerate() {
            let body: Value = body.to_string().replace("{index}", &index.to_string()).parse().unwrap();
            actual.push(if tenants.is_allowed(client, request_line, &body).await { '1' } else { '0' });
        }
        assert_eq!(actual, expected, "{request_line} {body}");
    }
    let (move_request, target) =
        ("POST v3/cluster/{cluster}/namespaces/shop?action=move", json!({"projectId": tenants.blog}));
    assert!(!tenants.is_allowed(&clients[2], move_request, &target).await);
    assert!(tenants.is_allowed(&clients[0], move_request, &target).await);
}

#[tokio::test]
async fn custom_role_inherits_rules_and_cannot_be_used_to_escalate() {
    let tenants = Tenants::start().await;
    let create_role = |group: &str, resource: &str| {
        let rules = json!([{"apiGroups": [group], "resources": [resource], "verbs": ["get"]}]);
        let role = json!({"name": resource, "context": "project", "rules": rules, "roleTemplateIds": ["read-only"]});
        create_object(&tenants.mock, "/v3/roletemplates", role)
    };
    let (secret_reader_role, widget_reader_role) = (create_role("", "secrets"), create_role("example.com", "widgets"));
    let (reader, _) = tenants.bind_project_role(&secret_reader_role);
    for (request_line, expected) in [
        ("GET {k8s}/api/v1/namespaces/shop/secrets/key", true),
        ("GET {k8s}/api/v1/namespaces/shop/configmaps", true),
        ("GET {k8s}/api/v1/namespaces/shop/secrets", false),
        ("DELETE {k8s}/api/v1/namespaces/shop/secrets/key", false),
        ("GET {k8s}/api/v1/namespaces/blog/secrets?watch=true", false),
    ] {
        assert_eq!(tenants.is_allowed(&reader, request_line, &Value::Null).await, expected, "{request_line}");
    }

    let ((owner, _), user) = (tenants.bind_project_role("project-owner"), tenants.create_user("colleague"));
    for (project, role, expected) in [
        (&tenants.shop, "project-member", true),
        (&tenants.shop, secret_reader_role.as_str(), true),
        (&tenants.shop, widget_reader_role.as_str(), false),
        (&tenants.blog, "read-only", false),
    ] {
        let binding = json!({"projectId": project, "roleTemplateId": role, "userId": user});
        assert_eq!(
            tenants.is_allowed(&owner, "POST v3/projectroletemplatebindings", &binding).await,
            expected,
            "{binding}"
        );
    }
}

#[tokio::test]
async fn tenant_watches_omit_other_projects() {
    let tenants = Tenants::start().await;
    let (member, _) = tenants.bind_project_role("project-member");
    let mut projects = member.api::<Project>().watch();
    let mut secrets = member.cluster_api::<SecretV2>(&tenants.cluster).watch();
    while !matches!(projects.try_next().await.unwrap(), Some(Event::Synced)) {}
    while !matches!(secrets.try_next().await.unwrap(), Some(Event::Synced)) {}
    for (name, project) in [("blog", &tenants.blog), ("shop", &tenants.shop)] {
        send_request(
            &tenants.mock,
            "PUT",
            &format!("/v3/projects/{project}"),
            json!({"name": name, "description": "new"}),
        );
        let path = format!("/k8s/clusters/{}/v1/secrets/{name}/key", tenants.cluster);
        send_request(&tenants.mock, "DELETE", &path, Value::Null);
    }
    let project_event = projects.try_next().await.unwrap().unwrap();
    assert!(
        matches!(&project_event, Event::Changed(project) if project.id() == Some(&tenants.shop)),
        "{project_event:?}"
    );
    assert!(matches!(secrets.try_next().await.unwrap(), Some(Event::Deleted(id)) if id == "shop/key"));
}
