//! The server under test, the objects that several cases need, and the results.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use rancher_sdk::mock::MockRancher;
use rancher_sdk::mock::wiremock::MockServer;
use rancher_sdk::models::{Namespace, Project, User};
use rancher_sdk::{Client, Method, Resource, Wait};
use serde_json::Value;

pub type TestResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub const NAMESPACE: &str = "live-suite";
pub const PASSWORD: &str = "the-first-password";

pub struct Suite {
    pub client: Client,
    pub mock: Option<MockRancher>,
    pub is_2_11: bool,
    has_webhook: bool,
    pub cluster: String,
    pub project: String,
    pub user: String,
    /// Replaces every external service, so that Rancher makes no other outbound request.
    pub external_server: MockServer,
    /// The value of `LIVE_ONLY`: only the cases whose name contains it run.
    pub name_filter: String,
    case_count: Cell<usize>,
    failures: RefCell<Vec<String>>,
}

pub fn create_wait() -> Wait {
    Wait::new(Duration::from_secs(180)).with_poll_interval(Duration::from_millis(5), Duration::from_millis(500))
}

pub fn get_id(object: &impl Resource) -> String {
    object.id().expect("the server gives each object an ID").to_owned()
}

pub fn require(condition: bool, message: impl Into<String>) -> TestResult {
    if condition { Ok(()) } else { Err(message.into().into()) }
}

impl Suite {
    pub async fn start(client: Client, cluster: String, mock: Option<MockRancher>) -> Self {
        let version = client.server_version().await.unwrap();
        println!("{version}, in cluster {cluster}");
        let project = Project::builder().cluster_id(&cluster).name("live-suite").build();
        let project = get_id(&client.api().apply(&project).await.unwrap().object);
        client.api::<Project>().wait_ready(&project, create_wait()).await.unwrap();
        let namespaces = client.cluster_api::<Namespace>(&cluster);
        namespaces.apply(&Namespace::builder().name(NAMESPACE).project_id(&project).build()).await.unwrap();
        namespaces.wait_ready(NAMESPACE, create_wait()).await.unwrap();
        let user = User::builder().password(PASSWORD).username("live-suite").build();
        let user = get_id(&client.api().apply(&user).await.unwrap().object);
        let (is_2_11, external_server) = (version.starts_with("v2.11."), MockServer::start().await);
        let path =
            ["apis", "admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations", "rancher.cattle.io"];
        let has_webhook = mock.is_some() || client.request(Method::GET, &path).send().await.is_ok();
        let name_filter = std::env::var("LIVE_ONLY").unwrap_or_default();
        Self {
            client,
            mock,
            is_2_11,
            has_webhook,
            cluster,
            project,
            user,
            external_server,
            name_filter,
            case_count: Cell::new(0),
            failures: RefCell::default(),
        }
    }

    /// Runs one case, named after the Terraform resource that it covers.
    pub fn run_case(&self, name: &str, test: impl Future<Output = TestResult>) -> impl Future<Output = ()> {
        self.run_case_if(true, name, Box::pin(test))
    }

    /// `test` is boxed by the caller: unoptimised, the futures of all cases together would overflow the stack.
    async fn run_case_if(&self, is_applicable: bool, name: &str, test: impl Future<Output = TestResult>) {
        if !is_applicable || !name.contains(&self.name_filter) {
            return;
        }
        self.case_count.update(|count| count + 1);
        match test.await {
            Ok(()) => println!("passed {name}"),
            Err(error) => {
                println!("FAILED {name}: {error}");
                self.failures.borrow_mut().push(format!("{name}: {error}"));
            }
        }
    }

    /// Runs a case that would need internet access or a cloud account on a real server.
    pub fn run_mock_only_case(&self, name: &str, test: impl Future<Output = TestResult>) -> impl Future<Output = ()> {
        self.run_case_if(self.mock.is_some(), name, Box::pin(test))
    }

    /// Runs a case that needs a feature that the mock does not have, such as role enforcement.
    pub fn run_server_only_case(&self, name: &str, test: impl Future<Output = TestResult>) -> impl Future<Output = ()> {
        self.run_case_if(self.mock.is_none(), name, Box::pin(test))
    }

    /// Runs a case that needs rancher-webhook, or prints that it is skipped.
    pub fn run_webhook_case(&self, name: &str, test: impl Future<Output = TestResult>) -> impl Future<Output = ()> {
        if !self.has_webhook && name.contains(&self.name_filter) {
            println!("skipped {name}: the server does not run rancher-webhook");
        }
        self.run_case_if(self.has_webhook, name, Box::pin(test))
    }

    /// Reads the object at `path` from the Kubernetes API of `cluster`.
    pub async fn read_stored(&self, cluster: &str, path: &str) -> rancher_sdk::Result<Value> {
        let segments: Vec<_> = ["k8s", "clusters", cluster].into_iter().chain(path.split('/')).collect();
        self.client.request(Method::GET, &segments).send().await?.json()
    }

    pub async fn finish(self) {
        self.client.api::<User>().delete(&self.user).await.unwrap();
        self.client.cluster_api::<Namespace>(&self.cluster).delete(NAMESPACE).await.unwrap();
        self.client.api::<Project>().delete(&self.project).await.unwrap();
        let (case_count, failures) = (self.case_count.get(), self.failures.into_inner());
        assert!(case_count > 0, "LIVE_ONLY={:?} matches no case that runs on this server", self.name_filter);
        println!("{} of {case_count} cases passed", case_count - failures.len());
        assert!(failures.is_empty(), "{} cases failed:\n{}", failures.len(), failures.join("\n"));
    }
}
