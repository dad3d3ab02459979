//! The command `rancherctl`, with no terminal.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rancher_sdk::mock::Fault;
use tempfile::TempDir;

use super::*;

const TENANT: &str = "{kind: Project, cluster: local, name: shop}\n---\n\
    {kind: Namespace, cluster: local, project: shop, name: web}\n---\n\
    {kind: SecretV2, cluster: local, metadata: {namespace: web, name: login}, stringData: {password: \"it's hunter2\"}}\n";

struct Workspace {
    mock: MockRancher,
    directory: TempDir,
}

impl Workspace {
    async fn new() -> Self {
        let workspace = Self { mock: start_mock().await, directory: tempfile::tempdir().unwrap() };
        workspace.write_manifests(TENANT);
        workspace
    }

    fn write_manifests(&self, documents: &str) {
        std::fs::write(self.directory.path().join("m.yaml"), format!("{SET}{documents}")).unwrap();
    }

    fn read_file(&self, name: &str) -> String {
        std::fs::read_to_string(self.directory.path().join(name)).unwrap()
    }

    fn build_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rancherctl"));
        command.args(arguments.split(' ')).current_dir(&self.directory).stdin(Stdio::null());
        command.env("RANCHER_URL", self.mock.url()).env("RANCHER_TOKEN_KEY", self.mock.token());
        command
    }

    /// Asserts the exit code, and returns standard output followed, if the code is 1, by standard error.
    #[track_caller]
    fn run_command(&self, arguments: &str, expected_code: i32) -> String {
        let output = self.build_command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(expected_code), "{arguments}\n{stdout}{stderr}");
        if expected_code == 1 { stdout + &stderr } else { stdout }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn plan_and_unconfirmed_apply_write_nothing() {
    let workspace = Workspace::new().await;
    assert_eq!(workspace.run_command("validate -f .", 0), "The set \"test\" is valid: 3 objects.\n");
    assert!(
        workspace
            .run_command("plan -f . --detailed-exitcode", 2)
            .ends_with("\n3 to create, 0 to update, 0 to delete\n")
    );
    assert_eq!(workspace.run_command("plan -f . -o json", 0).parse::<Value>().unwrap()["set"], "test");
    assert_contains(&workspace.run_command("apply -f .", 1), "add --yes");
    workspace.run_command("plan --no-such-flag", 1);
    assert!(workspace.mock.writes().is_empty());
    assert_contains(&workspace.run_command("apply -f . --yes", 0), "3 created");
    workspace.run_command("plan -f . --detailed-exitcode", 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn saved_plan_is_rejected_after_server_change() {
    let workspace = Workspace::new().await;
    workspace.run_command("plan -f m.yaml --out plan.json", 0);
    assert!(!workspace.read_file("plan.json").contains("hunter2"));
    create_object(&workspace.mock, "/v3/projects", json!({"name": "shop", "clusterId": "local"}));
    assert_contains(&workspace.run_command("apply plan.json --yes", 1), "the plan is stale");
    assert!(workspace.mock.writes().is_empty());
    workspace.run_command("plan -f m.yaml --out plan.json", 0);
    assert_contains(&workspace.run_command("apply plan.json --yes", 0), "2 created, 1 updated");
    assert_contains(&workspace.run_command("apply m.yaml", 1), "use -f PATH");
}

#[tokio::test(flavor = "multi_thread")]
async fn yes_does_not_approve_collateral_loss() {
    let workspace = Workspace::new().await;
    workspace.run_command("apply -f . --yes", 0);
    create_object(&workspace.mock, "/v1/configmaps", json!({"metadata": {"namespace": "web", "name": "foreign"}}));
    workspace.mock.clear_requests();
    assert_contains(&workspace.run_command("destroy -f . --yes", 1), "add --allow foreign-object=web/foreign");
    workspace.write_manifests("");
    assert_contains(&workspace.run_command("apply -f . --prune --yes", 1), "nothing was changed");
    assert!(workspace.mock.writes().is_empty());
    assert_contains(
        &workspace.run_command("apply -f . --prune --yes --allow foreign-object=web/foreign", 0),
        "3 deleted",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn validate_reports_errors_as_json() {
    let workspace = Workspace::new().await;
    workspace.write_manifests("kind: Projekt\n");
    let report: Value = workspace.run_command("validate -f m.yaml -o json", 1).parse().unwrap();
    assert_eq!((&report["errors"][0]["file"], &report["errors"][0]["line"]), (&json!("m.yaml"), &json!(4)));
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn export_writes_private_secrets_file_for_shell() {
    use std::os::unix::fs::PermissionsExt;
    let workspace = Workspace::new().await;
    workspace.run_command("apply -f . --yes", 0);
    workspace.run_command("export --output-dir test --secrets-file test/secrets.env", 1);
    assert_contains(
        &workspace.run_command("export --output-dir test --secrets-file secrets.env", 0),
        "Exported 3 objects",
    );
    workspace.run_command("plan -f test --detailed-exitcode", 0);
    assert_eq!(workspace.directory.path().join("secrets.env").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let script = ". ./secrets.env; printenv SECRET_LOCAL_WEB_LOGIN_PASSWORD";
    let output = Command::new("sh").args(["-c", script]).current_dir(&workspace.directory).output().unwrap();
    assert_eq!(output.stdout, b"it's hunter2\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn get_redacts_secrets_and_searches_all_clusters() {
    let workspace = Workspace::new().await;
    workspace.run_command("apply -f . --yes", 0);
    let cluster_id = create_object(&workspace.mock, "/v3/clusters", json!({"name": "edge"}));
    assert_contains(&workspace.run_command("get namespaces -A", 1), "cannot search cluster \"edge\"");
    workspace.mock.connect_agent(&cluster_id);
    let table = workspace.run_command("get namespace default -A", 0);
    let first_cells: Vec<_> = table.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(first_cells, ["CLUSTER", "edge", "local"]);
    assert_eq!(workspace.run_command("get namespaces -p shop", 0).lines().count(), 2);
    assert_contains(&workspace.run_command("get secrets login -o yaml", 0), "password: <redacted>");
    let secret: Value = workspace.run_command("get secrets login -n web -o json --show-secrets", 0).parse().unwrap();
    assert_eq!(secret["data"]["password"], "aXQncyBodW50ZXIy");
    assert_contains(&workspace.run_command("get projets", 1), "did you mean Project?");
}

#[tokio::test(flavor = "multi_thread")]
async fn get_watch_prints_changes() {
    let workspace = Workspace::new().await;
    let id =
        create_object(&workspace.mock, "/v1/configmaps", json!({"metadata": {"namespace": "default", "name": "a"}}));
    let mut child = workspace.build_command("get configmaps a --watch -o json").stdout(Stdio::piped()).spawn().unwrap();
    let mut events =
        BufReader::new(child.stdout.take().unwrap()).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
    let first = events.next();
    workspace.mock.call("DELETE", &format!("/v1/configmaps/{id}"), None);
    let deletion = events.find(|event| event["event"] == "deleted");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!([first, deletion].map(|event| event.unwrap()["object"]["id"].clone()), [id.as_str(); 2]);
    let requests = workspace.mock.requests();
    assert_eq!(requests.iter().filter(|request| request.path() == "/v1/configmaps").count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn get_watch_aligns_table_to_initial_rows() {
    let workspace = Workspace::new().await;
    for name in ["a", "b-has-a-long-name"] {
        create_object(&workspace.mock, "/v1/configmaps", json!({"metadata": {"namespace": "default", "name": name}}));
    }
    let expected = workspace.run_command("get configmaps -n default", 0);
    let mut child = workspace.build_command("get configmaps -n default -w").stdout(Stdio::piped()).spawn().unwrap();
    let heading = BufReader::new(child.stdout.take().unwrap()).lines().next();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(heading.unwrap().unwrap(), expected.lines().next().unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn cluster_import_enables_proxy_config_and_kubeconfig_is_reused() {
    let workspace = Workspace::new().await;
    assert!(workspace.run_command("cluster import edge", 0).starts_with("kubectl apply -f "));
    let configs = get_json(&workspace.mock, "/v1/management.cattle.io.clusterproxyconfigs");
    assert_eq!(configs["data"][0]["enabled"], true);
    workspace.mock.connect_agent(configs["data"][0]["metadata"]["namespace"].as_str().unwrap());
    assert_eq!(workspace.run_command("cluster import edge --wait", 0), "");

    workspace.run_command("kubeconfig edge --out config", 0);
    let kubeconfig = workspace.read_file("config");
    workspace.run_command("kubeconfig edge --out config", 0);
    assert_contains(&workspace.run_command("kubeconfig local --out config", 1), "add --force");
    assert_eq!(workspace.read_file("config"), kubeconfig);
}

#[tokio::test(flavor = "multi_thread")]
async fn cluster_import_prints_command_if_proxy_config_is_not_permitted() {
    let workspace = Workspace::new().await;
    workspace.mock.inject(Fault::status(403).on("POST", "/v1/management.cattle.io.clusterproxyconfigs").always());
    let output = workspace.run_command("cluster import edge", 1);
    assert!(output.starts_with("kubectl apply -f "), "{output}");
    assert_contains(&output, "add --no-proxy-config");
}

#[tokio::test(flavor = "multi_thread")]
async fn mock_subcommand_serves_chart_example_through_cli_config() {
    let workspace = Workspace::new().await;
    let mut server = workspace.build_command("mock").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let values: Vec<_> = line.split(' ').filter_map(|word| Some(word.split_once('=')?.1)).collect();
    let config = json!({"CurrentServer": "a", "Servers": {"a": {"url": values[0], "tokenKey": values[1]}}});
    std::fs::write(workspace.directory.path().join("cli2.json"), config.to_string()).unwrap();
    let mut apply = workspace.build_command("apply --yes -f");
    apply.arg(get_example_path("chart")).env_remove("RANCHER_URL").env("HELLO_API_TOKEN", "token");
    let output = apply.env("RANCHER_CONFIG_DIR", workspace.directory.path()).output().unwrap();
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(workspace.mock.requests().is_empty());
    assert_contains(&workspace.run_command("completions bash", 0), "--detailed-exitcode");
}
